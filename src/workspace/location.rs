//! Where Belay finds a path. In a fork, that is not where a command finds it.

use std::path::{Path, PathBuf};

/// An overlay that commands see at `target`, and that Belay reaches through `access`.
#[derive(Clone, Debug)]
pub struct Mount {
    pub target: PathBuf,
    pub access: PathBuf,
}

/// A path in two parts: links are followed on the way to the anchor, and never below it.
#[derive(Clone, Debug)]
pub struct Location {
    anchor: PathBuf,
    below: PathBuf,
}

impl Location {
    pub fn folder(anchor: impl Into<PathBuf>) -> Self {
        Self { anchor: anchor.into(), below: PathBuf::new() }
    }

    /// For an absolute path outside any overlay.
    pub fn direct(absolute: &Path) -> Self {
        Self::folder("/").join(absolute.strip_prefix("/").unwrap_or(absolute))
    }

    pub fn join(&self, relative: impl AsRef<Path>) -> Self {
        // Collected anew, because joining the empty path would leave a slash at the end.
        Self { anchor: self.anchor.clone(), below: self.below.iter().chain(relative.as_ref()).collect() }
    }

    pub fn with_file_name(&self, name: &str) -> Self {
        Self { anchor: self.anchor.clone(), below: self.below.with_file_name(name) }
    }

    pub fn anchor(&self) -> &Path {
        &self.anchor
    }

    pub fn below(&self) -> &Path {
        &self.below
    }

    /// For the calls that take a plain path.
    pub fn path(&self) -> PathBuf {
        self.anchor.join(&self.below)
    }
}
