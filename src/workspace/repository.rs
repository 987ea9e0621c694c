//! Finds the git repository around a folder. Belay only ever reads it.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use super::reftable;

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the work tree, which may lie above the project.
    pub top: PathBuf,
    /// Holds this work tree's HEAD and index.
    pub git_dir: PathBuf,
    /// Holds the objects, hooks and config; it differs from `git_dir` in a linked work tree.
    pub common_dir: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(|top| {
            let marker = top.join(".git");
            let git_dir = if marker.is_file() {
                top.join(read_to_string(&marker).ok()?.strip_prefix("gitdir:")?.trim())
            } else {
                marker
            };
            let git_dir = git_dir.canonicalize().ok().filter(|found| found.join("HEAD").is_file())?;
            let common_dir = match read_to_string(git_dir.join("commondir")) {
                Ok(common) => git_dir.join(common.trim()).canonicalize().ok()?,
                Err(_) => git_dir.clone(),
            };
            common_dir.join("objects").is_dir().then(|| Self { top: top.to_owned(), git_dir, common_dir })
        })
    }

    pub fn branch(&self) -> Option<String> {
        let head = read_to_string(self.git_dir.join("HEAD")).ok()?;
        let target = match head.strip_prefix("ref: ")?.trim() {
            "refs/heads/.invalid" => reftable::head_target(&self.git_dir.join("reftable"))?,
            target => target.into(),
        };
        target.strip_prefix("refs/heads/").map(String::from)
    }
}
