//! Which of a fork's paths are build output. Nothing has been scanned, so git's index is asked, when it matters.

use std::path::Path;

use super::files::ignored::{self, Ignores};
use super::files::{Tree, upper};
use super::track::Indexes;
use crate::change::{Change, Node};
use crate::redact::known;
use crate::text::encoding;
use crate::workspace::Workspace;

pub struct Output {
    draft: Tree,
    real: Tree,
    ignores: Option<Ignores>,
    users_ignores: Option<Ignores>,
    indexes: Indexes,
}

impl Output {
    pub fn new(draft: Tree, real: Tree) -> Self {
        Self { indexes: Indexes::new(real.workspace().clone()), draft, real, ignores: None, users_ignores: None }
    }

    /// For when a `.gitignore` or the index may have changed.
    pub fn forget_rules(&mut self) {
        self.ignores = None;
        self.users_ignores = None;
        self.indexes.forget();
    }

    /// Whether a folder is carried over as it is, without being recorded or shown.
    pub fn is_bulk(&mut self, name: &Path, upper: Option<&Path>) -> bool {
        let is_rest = |upper| upper::was_copied_up(upper) && ignored::is_rest_of_cache(upper);
        let looks_like_cache = |upper| ignored::is_cache(upper) || is_rest(upper);
        // A marker that the draft puts into a folder of the user's must not hide its changes there.
        let is_new_cache = || !self.real.workspace().has_entry(name) && upper.is_some_and(looks_like_cache);
        let is_cache = ignored::is_cache(&self.real.path(name)) || is_new_cache();
        let is_output = is_cache || (ignored::is_made_by_tools(name) && self.is_ignored(name, true));
        is_output && !self.is_tracked(name, true)
    }

    /// Whether a change is recorded, but only summed up.
    pub fn is_quiet(&mut self, change: &Change) -> bool {
        let name = &change.path;
        if !change.before.is_captured() && change.after.is_absent() && ignored::is_throwaway(name) {
            return true;
        }
        // A folder that is moved takes its bytecode along, which nobody wants to read or resolve.
        if change.is_captured() && ignored::is_bytecode(name) {
            return !self.is_tracked(name, change.is_folder_only());
        }
        let is_dotenv = known::is_dotenv(&name.file_name().unwrap_or_default().to_string_lossy());
        let is_made = change.is_captured() && !change.after.is_absent() && ignored::has_output_ending(name);
        is_made && !is_dotenv && self.is_ignored(name, false) && !self.is_tracked(name, false)
    }

    /// Whether a file is more likely to come out of a build than to go into one.
    pub fn is_built(&mut self, change: &Change) -> bool {
        let Change { path: name, after: Node::File { content, .. }, is_generated: true, .. } = change else {
            return false;
        };
        let is_binary =
            || !ignored::has_source_ending(name) && content.bytes().is_ok_and(|bytes| encoding::is_binary(&bytes));
        (ignored::has_output_ending(name) || self.is_ignored(name, false) || is_binary())
            && !self.is_tracked(name, false)
    }

    /// A rule that the draft adds must not hide its changes to what the user has.
    fn is_ignored(&mut self, name: &Path, is_folder: bool) -> bool {
        let (draft, real) = (self.draft.workspace(), self.real.workspace());
        let ignores = self.ignores.get_or_insert_with(|| Ignores::in_fork(draft));
        let users_ignores = self.users_ignores.get_or_insert_with(|| Ignores::in_fork(real));
        is_ignored(ignores, draft, name, is_folder)
            && (!real.has_entry(name) || is_ignored(users_ignores, real, name, is_folder))
    }

    pub fn is_tracked(&self, name: &Path, is_folder: bool) -> bool {
        self.indexes.track(name, is_folder)
    }
}

/// Also by a rule for a folder above it.
fn is_ignored(ignores: &mut Ignores, workspace: &Workspace, name: &Path, is_folder: bool) -> bool {
    let mut paths = name.ancestors().filter(|path| !workspace.is_top(path));
    paths.any(|path| ignores.ignores(&workspace.absolute(path), is_folder || path != name))
}
