//! The draft's own copy of git's folder, which holds its index and its stash.

use std::fs;
use std::path::{Path, PathBuf};

use super::folder::remove_entry;
use super::staged::Staged;
use crate::view::files::upper;
use crate::view::track::controls::changed_at;
use crate::workspace::repository::Repository;

/// What stays when the rest is let go, with the folders on the way to it: the stash, and the submodules' own.
const KEPT: [&str; 4] = ["objects", "refs/stash", "logs/refs/stash", "modules"];

#[derive(Clone)]
pub struct OwnGit {
    real: Repository,
    upper_git_dir: PathBuf,
    upper_common_dir: PathBuf,
}

impl OwnGit {
    pub fn new(real: Repository, upper_of: impl Fn(&Path) -> Option<PathBuf>) -> Option<Self> {
        Some(Self { upper_git_dir: upper_of(&real.git_dir)?, upper_common_dir: upper_of(&real.common_dir)?, real })
    }

    /// That of a nested repository or a submodule, which has no linked work tree.
    pub fn in_folder(real: PathBuf, upper: PathBuf) -> Self {
        let real = Repository { top: real.clone(), git_dir: real.clone(), common_dir: real };
        Self { real, upper_git_dir: upper.clone(), upper_common_dir: upper }
    }

    /// With those of its submodules that the draft has written in, however deep.
    pub fn with_submodules(self) -> Vec<Self> {
        let mut found = Vec::new();
        let mut pending = vec![PathBuf::from("modules")];
        while let Some(inner) = pending.pop() {
            let upper = self.upper_git_dir.join(&inner);
            let real = self.real.git_dir.join(&inner);
            if !upper::entry(&upper).is_some_and(|entry| entry.is_dir()) {
                continue;
            }
            if real.join("HEAD").is_file() {
                found.extend(Self::in_folder(real, upper).with_submodules());
            } else {
                pending.extend(upper::names_in(&upper).unwrap_or_default().iter().map(|name| inner.join(name)));
            }
        }
        found.push(self);
        found
    }

    /// Once the user has committed or switched, the draft's index would show that as its own change.
    pub fn follow_head(&self) {
        let Ok(index) = self.upper_git_dir.join("index").metadata() else { return };
        let has_moved =
            |name| self.real.git_dir.join(name).metadata().is_ok_and(|head| changed_at(&head) > changed_at(&index));
        if has_moved("HEAD") || has_moved("logs/HEAD") {
            release(&self.upper_common_dir, Path::new(""));
        }
    }

    pub fn staged(&self, is_there: impl Fn(&Path) -> bool) -> Option<Staged> {
        Staged::read(&self.upper_git_dir.join("index"), &self.real, is_there)
    }

    /// Whether something was stashed in the draft, and is still there.
    pub fn has_own_stash(&self) -> bool {
        let own = fs::read(self.upper_common_dir.join("refs/stash")).ok();
        own.is_some() && own != fs::read(self.real.common_dir.join("refs/stash")).ok()
    }
}

fn release(top: &Path, folder: &Path) {
    for each in upper::names_in(&top.join(folder)).unwrap_or_default() {
        let name = folder.join(each);
        if KEPT.iter().any(|kept| name == Path::new(kept)) {
            continue;
        }
        let is_folder = upper::entry(&top.join(&name)).is_some_and(|found| found.is_dir());
        if is_folder && KEPT.iter().any(|kept| Path::new(kept).starts_with(&name)) {
            release(top, &name);
        } else {
            remove_entry(&top.join(name));
        }
    }
}
