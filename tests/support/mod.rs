mod cast;
pub mod machine;
pub mod model;
pub mod terminal;
mod wire;
pub mod world;

use std::time::{Duration, Instant};

pub use cast::*;
pub use machine::has_sandbox;
pub use model::*;
pub use serde_json::json;
pub use world::*;

/// The limit is only there to end a test that would hang.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool, describe: impl Fn() -> String) {
    let limit = Instant::now() + Duration::from_secs(40);
    while !holds() {
        assert!(Instant::now() < limit, "gave up waiting for {}", describe());
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// How often a seeded test goes round: `BELAY_ROUNDS` times, for a long run.
pub fn rounds(usual: u64) -> u64 {
    std::env::var("BELAY_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

pub fn numbered(lines: usize) -> String {
    (1..=lines).map(|number| format!("line {number}\n")).collect()
}
