//! Inputs for fuzzing the parsers: seeded mutations of good examples. `BELAY_ROUNDS` says how many.

use fastrand::Rng;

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

fn mutate(bytes: &mut Vec<u8>, examples: &[&str], random: &mut Rng) {
    let start = random.usize(..=bytes.len());
    let end = (start + random.usize(..[1, 2, 12, 200][random.clone().usize(..4)])).min(bytes.len());
    let other = examples[random.usize(..examples.len())].as_bytes();
    let replacement = match random.u8(..6) {
        0 => Vec::new(),
        1 => vec![random.u8(..)],
        2 => bytes[start..end].repeat(random.usize(2..5)),
        3 => other[random.usize(..=other.len())..].iter().take(random.usize(..120)).copied().collect(),
        _ => SPLINTERS[random.usize(..SPLINTERS.len())].into(),
    };
    bytes.splice(start..end, replacement);
}

/// Names the input when `test` panics.
pub fn each_case(examples: &[&str], test: impl Fn(&[u8], &mut Rng) + std::panic::RefUnwindSafe) {
    for seed in 0..std::env::var("BELAY_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        let mut bytes = examples[random.usize(..examples.len())].as_bytes().to_vec();
        (0..random.u8(..6)).for_each(|_| mutate(&mut bytes, examples, &mut random));
        let passed = std::panic::catch_unwind(|| test(&bytes, &mut Rng::with_seed(seed))).is_ok();
        assert!(passed, "seed {seed}: {:?}", String::from_utf8_lossy(&bytes));
    }
}
