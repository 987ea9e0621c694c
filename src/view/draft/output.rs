//! Which of a draft's paths are build output. Nothing has been scanned, so git's index is asked, when it matters.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::change::Change;
use crate::redact::known;
use crate::view::files::Tree;
use crate::view::files::ignored::{self, Ignores};
use crate::view::track::{Index, IndexVersion};
use crate::workspace::Workspace;
use crate::workspace::repository::Repository;

pub struct Output {
    draft: Tree,
    real: Tree,
    ignores: Option<Ignores>,
    users_ignores: Option<Ignores>,
    /// By the name of each repository's top. That of the project's own is empty.
    indexes: HashMap<PathBuf, KnownIndex>,
}

#[derive(Default)]
struct KnownIndex {
    index: Option<Index>,
    version: Option<IndexVersion>,
    is_current: bool,
}

impl Output {
    pub fn new(draft: Tree, real: Tree) -> Self {
        Self { draft, real, ignores: None, users_ignores: None, indexes: HashMap::new() }
    }

    /// For when a `.gitignore` or the index may have changed.
    pub fn forget_rules(&mut self) {
        self.ignores = None;
        self.users_ignores = None;
        for known in self.indexes.values_mut() {
            known.is_current = false;
        }
    }

    /// Whether a folder is carried over as it is, without being recorded or shown.
    pub fn is_bulk(&mut self, name: &Path, upper: Option<&Path>) -> bool {
        // A marker that the draft puts into a folder of the user's must not hide its changes there.
        let looks_like_cache = |upper| ignored::is_cache(upper) || ignored::is_rest_of_cache(upper);
        let is_new_cache = || !self.real.workspace().has_entry(name) && upper.is_some_and(looks_like_cache);
        let is_cache = ignored::is_cache(&self.real.path(name)) || is_new_cache();
        let is_output = is_cache || (ignored::is_made_by_tools(name) && self.is_ignored(name, true));
        is_output && !self.is_tracked(name, true)
    }

    /// Whether a change is recorded, but only summed up.
    pub fn is_quiet(&mut self, change: &Change) -> bool {
        let name = &change.path;
        // A folder that is moved takes its bytecode along, which nobody wants to read or resolve.
        if change.is_captured() && ignored::is_bytecode(name) {
            return !self.is_tracked(name, change.is_folder_only());
        }
        let is_dotenv = known::is_dotenv(&name.file_name().unwrap_or_default().to_string_lossy());
        let is_made = change.is_captured() && !change.after.is_absent() && ignored::has_output_ending(name);
        is_made && !is_dotenv && self.is_ignored(name, false) && !self.is_tracked(name, false)
    }

    /// A rule that the draft adds must not hide its changes to what the user has.
    fn is_ignored(&mut self, name: &Path, is_folder: bool) -> bool {
        let (draft, real) = (self.draft.workspace(), self.real.workspace());
        let ignores = self.ignores.get_or_insert_with(|| Ignores::in_fork(draft));
        let users_ignores = self.users_ignores.get_or_insert_with(|| Ignores::in_fork(real));
        is_ignored(ignores, draft, name, is_folder)
            && (!real.has_entry(name) || is_ignored(users_ignores, real, name, is_folder))
    }

    /// By the index of the innermost repository, which may be a submodule's.
    pub fn is_tracked(&mut self, name: &Path, is_folder: bool) -> bool {
        let workspace = self.real.workspace();
        let mut inner_folders = name.ancestors().skip(1).take_while(|folder| !is_top(workspace, folder));
        let nested = inner_folders.find(|folder| workspace.has_entry(&folder.join(".git")));
        let top = nested.unwrap_or(Path::new(""));
        let known = self.indexes.entry(top.into()).or_default();
        if !std::mem::replace(&mut known.is_current, true) {
            let folder = workspace.absolute(top);
            let repository = if nested.is_some() { Repository::around(&folder) } else { workspace.repository() };
            let version = repository.as_ref().and_then(IndexVersion::of);
            if std::mem::replace(&mut known.version, version) != version {
                known.index = repository.and_then(|repository| Index::read(&repository, &folder));
            }
        }
        known.index.as_ref().is_some_and(|index| index.tracks(name.strip_prefix(top).unwrap_or(name), is_folder))
    }
}

fn is_top(workspace: &Workspace, name: &Path) -> bool {
    workspace.tops().any(|top| workspace.name(top) == name)
}

/// Also by a rule for a folder above it.
fn is_ignored(ignores: &mut Ignores, workspace: &Workspace, name: &Path, is_folder: bool) -> bool {
    let mut paths = name.ancestors().filter(|path| !is_top(workspace, path));
    paths.any(|path| ignores.ignores(&workspace.absolute(path), is_folder || path != name))
}
