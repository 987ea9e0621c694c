//! Seeded property tests, whose failures shrink. `BELAY_ROUNDS` says how many cases each one tries.

use std::fmt;

use fastrand::Rng;
use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

const SPLINTERS: [&str; 24] = [
    "\n",
    "\r\n",
    "\r",
    "\t",
    " ",
    "\"",
    "'",
    "\\",
    "é",
    "日",
    "\u{feff}",
    "\0",
    "{",
    "}",
    "[",
    "(",
    ")",
    "*",
    "$(",
    "`",
    "null",
    "-1",
    "18446744073709551615",
    "“",
];

/// How many cases a test tries.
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

/// Fuzzes a parser with mutations of good `examples`. The generator is for the test's further choices.
#[track_caller]
pub fn each_case(examples: &[&str], test: impl Fn(&[u8], &mut Rng)) {
    let parts = (0..examples.len(), vec(mutations(), 0..6), any::<u64>().no_shrink());
    let cases = parts.prop_map(|(example, mutations, seed)| {
        let mut bytes = examples[example].as_bytes().to_vec();
        for mutation in mutations {
            mutation.apply(&mut bytes, examples);
        }
        Case { bytes, seed }
    });
    check(1500, cases, |case| test(&case.bytes, &mut Rng::with_seed(case.seed)));
}

struct Case {
    bytes: Vec<u8>,
    seed: u64,
}

impl fmt::Debug for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "b\"{}\" with seed {}", self.bytes.escape_ascii(), self.seed)
    }
}

/// Replaces up to `length` bytes.
#[derive(Debug)]
struct Mutation {
    start: Index,
    length: usize,
    replacement: Replacement,
}

#[derive(Clone, Debug)]
enum Replacement {
    Nothing,
    Splinter(&'static str),
    Byte(u8),
    Repeated { times: usize },
    Excerpt { example: Index, start: Index, length: usize },
}

fn mutations() -> impl Strategy<Value = Mutation> {
    let lengths = prop_oneof![Just(0), 0..2_usize, 0..12_usize, 0..200_usize];
    let excerpts = (any::<Index>(), any::<Index>(), 0..120_usize);
    let replacements = prop_oneof![
        1 => Just(Replacement::Nothing),
        2 => select(&SPLINTERS[..]).prop_map(Replacement::Splinter),
        1 => any::<u8>().prop_map(Replacement::Byte),
        1 => (2..5_usize).prop_map(|times| Replacement::Repeated { times }),
        1 => excerpts.prop_map(|(example, start, length)| Replacement::Excerpt { example, start, length }),
    ];
    (any::<Index>(), lengths, replacements).prop_map(|(start, length, replacement)| Mutation {
        start,
        length,
        replacement,
    })
}

impl Mutation {
    fn apply(&self, bytes: &mut Vec<u8>, examples: &[&str]) {
        let start = self.start.index(bytes.len() + 1);
        let end = bytes.len().min(start + self.length);
        let replacement = match self.replacement {
            Replacement::Nothing => Vec::new(),
            Replacement::Splinter(splinter) => splinter.into(),
            Replacement::Byte(byte) => vec![byte],
            Replacement::Repeated { times } => bytes[start..end].repeat(times),
            Replacement::Excerpt { example, start, length } => {
                let example = example.get(examples);
                example.bytes().skip(start.index(example.len() + 1)).take(length).collect()
            }
        };
        bytes.splice(start..end, replacement);
    }
}

#[test]
#[should_panic(expected = r#"input: b"\x00" with seed"#)]
fn a_failure_names_the_smallest_input() {
    each_case(&[""], |bytes, _| assert!(!bytes.contains(&0)));
}
