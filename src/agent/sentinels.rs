//! The files whose change would let a command act later, outside the sandbox, and that no mount protects.

use std::path::{Path, PathBuf};

use crate::protocol::SandboxLevel;
use crate::sandbox::{Grants, git_controls};
use crate::workspace::repository::Repository;

/// `had_git` says whether there was a repository before the command.
pub fn list(level: SandboxLevel, root: &Path, grants: &Grants, had_git: bool) -> Vec<PathBuf> {
    let is_protected = level == SandboxLevel::Full && had_git && !grants.git;
    // `git init` writes the first settings.
    if level == SandboxLevel::None || is_protected || (grants.git && !had_git) {
        return Vec::new();
    }
    let mut folders = Repository::around(root).map_or_else(Vec::new, |found| vec![found.git_dir, found.common_dir]);
    folders.push(root.join(".git"));
    folders.dedup();
    let mut paths = Vec::new();
    for folder in folders {
        paths.extend(git_controls(folder.clone()));
        let hooks = folder.join("hooks");
        let entries = hooks.read_dir().into_iter().flatten().flatten().filter(|_| !hooks.is_symlink());
        paths.extend(
            entries.map(|entry| entry.path()).filter(|hook| hook.extension().is_none_or(|ending| ending != "sample")),
        );
    }
    paths
}
