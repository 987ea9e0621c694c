//! The draft's own copy of git's folder, which holds its index and its stash.

use std::path::{Path, PathBuf};

use super::folder::remove_entry;
use super::index_base::IndexBase;
use super::staged::Staged;
use crate::config::text_at;
use crate::view::files::{disk, upper};
use crate::workspace::Location;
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

    /// For right after a command, which may have given the draft an index of its own. `bases` is a private folder.
    pub fn note_base(&self, bases: &Path) {
        let base = IndexBase::new(bases, &self.real);
        if self.upper_git_dir.join("index").exists() && !base.exists() {
            let _ = base.take();
        }
    }

    /// Keeps the draft from showing as its own change what the user has committed, staged or stashed.
    pub fn follow(&self, bases: &Path) {
        let index = self.upper_git_dir.join("index");
        if !index.exists() {
            return;
        }
        self.note_base(bases);
        let base = IndexBase::new(bases, &self.real);
        // A stash goes back onto the index that it was taken from.
        if self.has_own_stash() {
            return;
        }
        let stash_in = |folder: &Path| text_at(&folder.join("refs/stash")).ok();
        if stash_in(&self.upper_common_dir).is_some_and(|own| Some(own) == stash_in(&self.real.common_dir)) {
            for name in ["refs/stash", "logs/refs/stash"] {
                // A command may have put a link on the way there.
                let _ = disk::remove(&Location::folder(&self.upper_common_dir).join(name), false);
            }
        }
        if base.has_head_moved() {
            base.remove();
            release(&self.upper_common_dir, Path::new(""));
        } else {
            base.merge_into(&index);
        }
    }

    pub fn staged(&self, is_there: impl Fn(&Path) -> bool) -> Option<Staged> {
        Staged::read(&self.upper_git_dir.join("index"), &self.real, is_there)
    }

    /// Whether something was stashed in the draft, and is still there.
    pub fn has_own_stash(&self) -> bool {
        let newest = text_at(&self.upper_common_dir.join("refs/stash")).unwrap_or_default();
        let object =
            newest.trim().split_at_checked(2).map(|(folder, name)| Path::new("objects").join(folder).join(name));
        object.is_some_and(|object| {
            self.upper_common_dir.join(&object).exists() && !self.real.common_dir.join(object).exists()
        })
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
