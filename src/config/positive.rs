//! The numbers that limits on time and money are given in.

use std::str::FromStr;

use serde::Deserialize;

/// A number above zero, and small enough to do arithmetic with.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "f64")]
pub struct Positive(pub f64);

#[derive(Debug, thiserror::Error)]
#[error("expected a number above 0, up to 1e9")]
pub struct NotPositive;

impl TryFrom<f64> for Positive {
    type Error = NotPositive;

    fn try_from(number: f64) -> Result<Self, NotPositive> {
        if number > 0.0 && number <= 1e9 { Ok(Self(number)) } else { Err(NotPositive) }
    }
}

impl FromStr for Positive {
    type Err = NotPositive;

    fn from_str(text: &str) -> Result<Self, NotPositive> {
        let number: f64 = text.parse().map_err(|_| NotPositive)?;
        number.try_into()
    }
}
