//! What to run, and how its input and side channel are wired.

use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Where a command writes lines for the harness, apart from its output.
pub const SIDE_DESCRIPTOR: i32 = 97;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub input: Input,
    pub side: Side,
    /// The folders in which to note what it writes, if it runs in a sandbox.
    pub witnessed: Vec<OsString>,
    /// What it leaves running goes on, also after Belay has ended. It takes no input.
    pub may_outlive: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Input {
    #[default]
    Nothing,
    Text(String),
    /// Whatever is written to the lifeline.
    Stream,
    /// The same, as keys on a terminal of its own, to which its output goes too.
    Terminal,
}

/// What is collected apart from the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Side {
    #[default]
    Nothing,
    StandardError,
    Descriptor,
}

pub fn bash() -> Option<&'static str> {
    let places = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"];
    places.into_iter().find(|path| Path::new(path).exists())
}

impl Launch {
    /// Runs `line` in bash, or in `sh` where there is no bash.
    pub fn shell(line: &str) -> Self {
        Self { argv: vec![bash().unwrap_or("/bin/sh").into(), "-c".into(), line.into()], ..Self::default() }
    }
}
