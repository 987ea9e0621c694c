//! Which of a draft's paths are build output. Nothing has been scanned, so git's index is asked, when it matters.

use std::path::Path;

use crate::change::Change;
use crate::redact::known;
use crate::view::files::Tree;
use crate::view::files::ignored::{self, Ignores};
use crate::view::track::{Index, IndexVersion};

pub struct Output {
    draft: Tree,
    real: Tree,
    ignores: Option<Ignores>,
    index: Option<Index>,
    index_version: Option<IndexVersion>,
    is_index_current: bool,
}

impl Output {
    pub fn new(draft: Tree, real: Tree) -> Self {
        Self { draft, real, ignores: None, index: None, index_version: None, is_index_current: false }
    }

    /// For when a `.gitignore` or the index may have changed.
    pub fn forget_rules(&mut self) {
        self.ignores = None;
        self.is_index_current = false;
    }

    /// Whether a folder is carried over as it is, without being recorded or shown.
    pub fn is_bulk(&mut self, name: &Path, upper: Option<&Path>) -> bool {
        // A marker that the draft puts into a folder of the user's must not hide its changes there.
        let is_new_cache = || !self.real.workspace().has_entry(name) && upper.is_some_and(ignored::is_cache);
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

    fn is_ignored(&mut self, name: &Path, is_folder: bool) -> bool {
        let workspace = self.draft.workspace();
        let ignores = self.ignores.get_or_insert_with(|| Ignores::in_fork(workspace));
        let mut paths = name.ancestors().filter(|path| !workspace.tops().any(|top| workspace.name(top) == *path));
        paths.any(|path| ignores.ignores(&workspace.absolute(path), is_folder || path != name))
    }

    pub fn is_tracked(&mut self, name: &Path, is_folder: bool) -> bool {
        if !std::mem::replace(&mut self.is_index_current, true) {
            let workspace = self.real.workspace();
            let repository = workspace.repository();
            let version = repository.as_ref().and_then(IndexVersion::of);
            if std::mem::replace(&mut self.index_version, version) != version {
                self.index = repository.and_then(|repository| Index::read(&repository, workspace.project()));
            }
        }
        self.index.as_ref().is_some_and(|index| index.tracks(name, is_folder))
    }
}
