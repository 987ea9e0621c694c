//! How hard a model reasons.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    pub const ALL: [Self; 7] = [Self::None, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    /// Of two that are as near, the higher.
    pub fn nearest_of(self, levels: &[Self]) -> Option<Self> {
        let distance = |level: Self| (level as u8).abs_diff(self as u8);
        levels.iter().copied().min_by_key(|&level| (distance(level), level < self))
    }

    /// For a model that takes a number of thinking tokens in place of a level.
    pub fn thinking_tokens(self) -> u64 {
        match self {
            Self::None => 0,
            Self::Minimal => 1024,
            Self::Low => 2048,
            Self::Medium => 8192,
            Self::High => 16_384,
            Self::Xhigh | Self::Max => 24_576,
        }
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What the user asked for, and what the model is sent. `None` leaves it to the provider.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EffortInUse {
    pub asked: Option<Effort>,
    pub sent: Option<Effort>,
}

impl fmt::Display for EffortInUse {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.asked, self.sent) {
            (None, _) => write!(out, "The effort is now the provider's default."),
            (Some(_), None) => write!(out, "This model takes no effort level, so none is sent."),
            (Some(asked), Some(sent)) if asked == sent => write!(out, "The effort is now {sent}."),
            (Some(asked), Some(sent)) => write!(out, "This model has no effort `{asked}`, so it gets `{sent}`."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Effort;

    #[test]
    fn a_missing_level_becomes_the_nearest() {
        let levels = [Effort::Low, Effort::High];
        let rounded = Effort::ALL.map(|asked| asked.nearest_of(&levels).unwrap().to_string());
        assert_eq!(rounded, ["low", "low", "low", "high", "high", "high", "high"]);
        assert_eq!(Effort::High.nearest_of(&[]), None);
    }
}
