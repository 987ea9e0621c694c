//! Tests on made-up input: seeded properties, whose failures shrink, and the targets of `tests/fuzz/run`.

mod targets;

use proptest::prelude::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Divides an input for a parser that takes several.
const NEXT: u8 = 0x1e;

pub struct Target {
    /// Good inputs, from which the fuzzer starts.
    pub seeds: &'static [&'static [u8]],
    /// Panics where the parser does, or breaks a promise. It starts no program and makes no connection.
    pub run: fn(&[u8]),
}

/// The parts between `NEXT`s. Missing ones are empty.
pub fn parts<const COUNT: usize>(input: &[u8]) -> [&[u8]; COUNT] {
    let mut parts = input.splitn(COUNT, |&byte| byte == NEXT);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

pub fn texts<const COUNT: usize>(input: &[u8]) -> [String; COUNT] {
    parts(input).map(|part| String::from_utf8_lossy(part).into())
}

/// How much of `input` a stream delivers at once. A long input comes in at most 64 pieces.
pub fn piece_size(input: &[u8]) -> usize {
    1 + input.len() % 7 + input.len() / 64
}

/// Where each piece of `text` ends.
pub fn cuts(text: &str) -> impl Iterator<Item = usize> {
    let inner = (0..text.len()).step_by(piece_size(text.as_bytes()));
    inner.map(|at| text.floor_char_boundary(at)).chain([text.len()])
}

/// How many cases a test tries, unless `BELAY_ROUNDS` says otherwise.
pub fn rounds(usual: u32) -> u32 {
    match std::env::var("BELAY_ROUNDS") {
        Ok(rounds) => rounds.parse().expect("BELAY_ROUNDS is a number"),
        Err(_) => usual,
    }
}

/// Runs `test` on the same inputs every time. If it panics, the smallest input that makes it panic is named.
#[track_caller]
pub fn check<S: Strategy>(usual_rounds: u32, inputs: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases: rounds(usual_rounds),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 2000,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

#[test]
#[should_panic(expected = "input: 7")]
fn a_failure_names_the_smallest_input() {
    check(100, 0..1000, |number| assert!(number < 7));
}
