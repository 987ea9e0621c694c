//! What Belay and a warden say to each other.
//!
//! Belay sends a `Briefing`, whose handles come on the socket, and, once the command may start, a `Launch`. Each is a
//! line on the warden's standard input. The warden answers with an `Account`, as a line on its standard error.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use rustix::process::WaitStatus;
use serde::{Deserialize, Serialize};

use super::witness::Written;
use crate::sandbox::{Contained, Spec};

/// How long a warden gets to end its tree.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// Between SIGTERM and SIGKILL, so that a stopped command can remove its lock files.
pub const GRACE: Duration = Duration::from_millis(300);

/// Nothing may wait for a person, and nothing needs colours.
const UNATTENDED: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHON_BASIC_REPL", "1"),
    // A search for a newer version would raise a question about a connection that the command does not need.
    ("npm_config_update_notifier", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
];

#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub folder: Word,
    pub environment: Vec<(Word, Word)>,
    pub spec: Option<Spec>,
}

impl Briefing {
    pub fn new(folder: &Path, contained: &Contained) -> Self {
        let mut environment = Vec::new();
        for (name, value) in &contained.environment {
            environment.push((Word::of(name), Word::of(value)));
        }
        environment.extend(UNATTENDED.iter().map(|(name, value)| (Word::of(name), Word::of(value))));
        environment.push((Word::of("PWD"), Word::of(folder)));
        Self { folder: Word::of(folder), environment, spec: contained.spec().cloned() }
    }

    pub fn sample() -> Self {
        let environment = vec![(Word::of("PWD"), Word::of("/"))];
        Self { folder: Word::of("/"), environment, spec: Some(Spec::sample()) }
    }
}

/// An `OsString` alone would always travel as a list of numbers, which is slow to write and to read.
#[derive(Serialize, Deserialize)]
pub enum Word {
    Text(String),
    Bytes(OsString),
}

impl Word {
    fn of(word: impl AsRef<OsStr>) -> Self {
        word.as_ref().to_owned().into_string().map_or_else(Self::Bytes, Self::Text)
    }
}

impl From<Word> for OsString {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text.into(),
            Word::Bytes(bytes) => bytes,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ended {
    pub code: i32,
    /// What came on the side channel.
    pub side: String,
    /// `None` where that was not asked for, or is not known.
    pub written: Option<Written>,
    /// The command lines of the processes that it left running, and that were ended.
    pub left_behind: Vec<String>,
}

/// As a shell would give it: 128 and the number, for a signal.
pub fn exit_code(status: WaitStatus) -> i32 {
    status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or_default())
}

/// How the command ended, or why nothing ran.
pub type Account = Result<Ended, String>;
