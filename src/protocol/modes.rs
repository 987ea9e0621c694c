//! How much may run unasked, and how well it is contained.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Reads only; tools that write are not offered
    ReadOnly,
    /// Reads run unasked; all else asks
    #[default]
    Ask,
    /// Edits and sandboxed commands run unasked too
    Auto,
    /// All runs unasked on a copy-on-write draft, which you review and apply once
    Draft,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Ask => "ask",
            Self::Auto => "auto",
            Self::Draft => "draft",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxLevel {
    #[default]
    None,
    Partial,
    Full,
}

impl SandboxLevel {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Partial => "partial",
            Self::Full => "full",
        }
    }
}
