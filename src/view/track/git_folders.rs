//! The folders that a repository holds for its submodules and linked work trees, and the paths
//! that lead git to them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::view::files::Tree;
use crate::workspace::{Unwritable, Workspace};

const HOLDERS: [&str; 2] = ["modules", "worktrees"];
/// Git's own data, which is too large to search.
const NOT_SEARCHED: [&str; 6] = ["objects", "refs", "logs", "hooks", "lfs", "rr-cache"];

/// By their names inside the repository's folder.
#[derive(Default)]
pub struct Nested {
    /// Each has hooks and settings of its own.
    pub git_folders: BTreeSet<PathBuf>,
    /// Any of them could stand in for such a folder.
    pub links: Vec<PathBuf>,
}

impl Nested {
    pub fn find(tree: &Tree, repository: &Path) -> Self {
        let mut nested = Self::default();
        let mut pending = HOLDERS.map(PathBuf::from).to_vec();
        while let Some(inner) = pending.pop() {
            let name = repository.join(&inner);
            if tree.metadata(&name).is_ok_and(|found| found.is_symlink()) {
                nested.links.push(inner);
                continue;
            }
            for entry in tree.entries(&name).into_iter().flatten() {
                // One that has work trees gives them its hooks even without a HEAD.
                if entry.name == "HEAD" || entry.name == "worktrees" {
                    nested.git_folders.insert(inner.clone());
                }
                pending.extend(Some(inner.join(entry.name)).filter(|inner| is_searched(inner)));
            }
        }
        nested
    }
}

fn is_holder(folder: &Path) -> bool {
    HOLDERS.iter().any(|holder| folder.ends_with(holder))
}

fn is_searched(inner: &Path) -> bool {
    inner.parent().is_some_and(is_holder) || !NOT_SEARCHED.iter().any(|name| inner.ends_with(name))
}

/// Whether the `.git` file `name`, with this text, leads to what `Nested` finds in one of the `repositories`.
pub fn leads_into(workspace: &Workspace, name: &Path, text: &[u8], repositories: &[PathBuf]) -> bool {
    let Some(path) = text.strip_prefix(b"gitdir: ") else { return false };
    let Some(target) = resolve(workspace, name, path.strip_suffix(b"\n").unwrap_or(path)) else { return false };
    repositories.iter().any(|repository| {
        let Ok(inner) = target.strip_prefix(workspace.absolute(repository)) else { return false };
        let is_held = inner.parent().is_some_and(|above| HOLDERS.iter().any(|holder| above.starts_with(holder)));
        is_held && inner.ancestors().all(is_searched)
    })
}

/// Whether the `commondir` file `name` leads to the folder that holds its work tree, as git writes it.
pub fn is_usual_common_folder(name: &Path, text: &[u8]) -> bool {
    text == b"../..\n" && name.ancestors().nth(2).is_some_and(|holder| holder.ends_with("worktrees"))
}

/// Whether the settings file `name` is a submodule's, and `path` a place in the project for its files.
pub fn is_submodules_work_tree(workspace: &Workspace, name: &Path, path: &[u8]) -> bool {
    let is_submodule = name.iter().skip_while(|part| *part != ".git").any(|part| part == "modules");
    let Some(target) = resolve(workspace, name, path).filter(|_| is_submodule) else { return false };
    let is_in_repository = workspace.repository().is_some_and(|repository| target.starts_with(repository.top));
    let why_unwritable = workspace.why_unwritable(workspace.name(&target));
    (is_in_repository || workspace.contains(&target))
        && !matches!(why_unwritable, Some(Unwritable::Git | Unwritable::Settings))
}

/// Where a path in the file `name` leads. `None` if a link could change that, now or later.
fn resolve(workspace: &Workspace, name: &Path, path: &[u8]) -> Option<PathBuf> {
    if path.iter().any(u8::is_ascii_control) {
        return None;
    }
    let mut target = workspace.absolute(name.parent()?);
    let mut has_descended = false;
    for part in Path::new(OsStr::from_bytes(path)).components() {
        match part {
            Component::ParentDir if has_descended => return None,
            Component::ParentDir => _ = target.pop(),
            Component::CurDir => {}
            _ => {
                has_descended = true;
                target.push(part);
            }
        }
    }
    workspace.follow(&target, true).filter(|real| *real == target)
}
