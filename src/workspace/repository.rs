//! Finds the git repository around a folder. Belay only ever reads it.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use super::reftable::{self, Ref};
use crate::git::config::GitConfig;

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

    /// The index and objects of a SHA-256 repository cannot be read, so its files are treated as untracked.
    pub fn is_readable(&self) -> bool {
        let text = std::fs::read(self.common_dir.join("config")).unwrap_or_default();
        let config = GitConfig::parse(&text);
        let format = config.settings().iter().rfind(|setting| setting.name() == ("extensions", None, "objectformat"));
        format.is_none_or(|format| format.value == b"sha1")
    }

    pub fn branch(&self) -> Option<String> {
        let Ref::Names(target) = read_ref(&self.git_dir, "HEAD")? else { return None };
        target.strip_prefix("refs/heads/").map(String::from)
    }

    /// Whether it has a branch or a tag of this name.
    pub fn has_ref(&self, name: &str) -> bool {
        let is_plain = !name.split('/').any(|part| part.is_empty() || part.starts_with('.'));
        is_plain
            && ["heads", "tags"].iter().any(|kind| read_ref(&self.common_dir, &format!("refs/{kind}/{name}")).is_some())
    }

    /// In hexadecimal. `None` before the first commit.
    pub fn head_commit(&self) -> Option<String> {
        let tip = match read_ref(&self.git_dir, "HEAD")? {
            Ref::Names(branch) => read_ref(&self.common_dir, &branch)?,
            detached => detached,
        };
        if let Ref::Id(id) = tip { Some(id) } else { None }
    }
}

fn read_ref(git_dir: &Path, name: &str) -> Option<Ref> {
    let tables = git_dir.join("reftable");
    if tables.is_dir() {
        return reftable::find(&tables, name);
    }
    if let Ok(text) = read_to_string(git_dir.join(name)) {
        let text = text.trim();
        return Some(text.strip_prefix("ref: ").map_or_else(|| Ref::Id(text.into()), |name| Ref::Names(name.into())));
    }
    let packed = read_to_string(git_dir.join("packed-refs")).ok()?;
    let mut refs = packed.lines().filter_map(|line| line.split_once(' '));
    refs.find(|(_, each)| *each == name).map(|(id, _)| Ref::Id(id.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_object_format_makes_a_repository_unreadable() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        let repository = Repository { top: path.into(), git_dir: path.into(), common_dir: path.into() };
        for (config, is_readable) in [
            ("[branch \"use-sha256\"]\n\tremote = origin\n", true),
            ("[remote \"origin\"]\n\turl = https://example.com/sha256.git\n", true),
            ("[extensions]\n\tobjectformat = sha1\n", true),
            ("[extensions]\n\tobjectFormat = sha256\n", false),
        ] {
            std::fs::write(path.join("config"), config).unwrap();
            assert_eq!(repository.is_readable(), is_readable, "{config}");
        }
    }
}
