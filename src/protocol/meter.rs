//! How much of a task's budget is used.

use std::fmt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub used: u64,
    pub limit: Option<u64>,
}

/// What the current task has used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub turns: Gauge,
    pub calls: Gauge,
    pub tokens: Gauge,
    /// Prompt tokens that came from the provider's cache, of all prompt tokens.
    #[serde(default)]
    pub cached: Gauge,
    /// In US dollars; `None` where the price is unknown.
    #[serde(default)]
    pub cost: Option<f64>,
    #[serde(skip)]
    pub cost_limit: Option<f64>,
    #[serde(rename = "time_ms", with = "milliseconds")]
    pub time: Duration,
    #[serde(skip)]
    pub time_limit: Option<Duration>,
    /// When `time` was read, if the clock is still running.
    #[serde(skip)]
    pub running_since: Option<Instant>,
}

mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u64(time.as_millis() as u64)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        u64::deserialize(from).map(Duration::from_millis)
    }
}

impl Meter {
    pub fn elapsed(&self) -> Duration {
        self.time + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Turns,
    Calls,
    Tokens,
    Cost,
    Time,
}

/// A limit that has been reached, and how much it allowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exhausted {
    Turns(u64),
    Calls(u64),
    Tokens(u64),
    Cost(f64),
    Time(Duration),
}

impl fmt::Display for Exhausted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (amount, flag) = match *self {
            Self::Turns(turns) => (text::count(turns as usize, "turn"), "turns"),
            Self::Calls(calls) => (text::count(calls as usize, "call"), "calls"),
            Self::Tokens(tokens) => (text::count(tokens as usize, "token"), "tokens"),
            Self::Cost(dollars) => (text::dollars(dollars), "cost"),
            Self::Time(time) => (text::duration(time), "time"),
        };
        write!(out, "The budget of {amount} is used up (--max-{flag}).")
    }
}
