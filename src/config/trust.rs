//! Which of a project's files the user has read and accepted. A changed file needs trusting again.

use std::io;
use std::path::{Path, PathBuf};

use super::{Dirs, PROJECT_SERVERS, PROJECT_SETTINGS};
use crate::change::ContentId;

/// The whole text is kept rather than a hash of it, so nothing can collide with it.
fn copy_of(dirs: &Dirs, root: &Path, file: &str) -> PathBuf {
    dirs.project_state(root).join(match file {
        PROJECT_SETTINGS => "trusted-settings".into(),
        PROJECT_SERVERS => "trusted-servers".into(),
        other => format!("trusted-{}", ContentId::of(other.as_bytes())),
    })
}

pub fn is_trusted(dirs: &Dirs, root: &Path, file: &str, text: &str) -> bool {
    std::fs::read_to_string(copy_of(dirs, root, file)).is_ok_and(|accepted| accepted == text)
}

pub fn accept(dirs: &Dirs, root: &Path, file: &str, text: &str) -> io::Result<()> {
    Dirs::create_private(&dirs.project_state(root))?;
    std::fs::write(copy_of(dirs, root, file), text)
}
