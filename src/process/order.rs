//! What Belay and a warden say to each other.
//!
//! Belay sends an `Approach` and, perhaps much later, an `Order`. Each is a line on the warden's standard input, with
//! its handles on the socket. The warden answers with an `Account`, as a line on its standard error.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::launch::Launch;
use crate::sandbox::handles::Handle;
use crate::sandbox::{Contained, Spec};

/// How long a warden gets to end its tree.
pub const PATIENCE: Duration = Duration::from_secs(3);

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
];

#[derive(Serialize, Deserialize)]
pub struct Approach {
    pub domain: Option<Handle>,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub launch: Launch,
    pub folder: OsString,
    pub environment: Vec<(OsString, OsString)>,
    pub spec: Option<Spec>,
}

impl Order {
    pub fn new(launch: Launch, folder: &Path, contained: &Contained) -> Self {
        let mut environment = contained.environment.clone();
        environment.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
        Self { launch, folder: folder.into(), environment, spec: contained.spec().cloned() }
    }
}

/// The exit status and the side channel, or why nothing ran.
pub type Account = Result<(i32, String), String>;
