//! Which changes may not be made, whoever made or proposes them.

use std::collections::HashSet;
use std::path::Path;

use super::track::controls::{is_new_claude_folder, is_settings_file};
use super::track::{git_folders, git_settings};
use crate::change::{Change, Node};
use crate::text;
use crate::workspace::{Unwritable, Workspace};

/// How sure it is that the changes are the agent's.
#[derive(Clone, Copy, PartialEq)]
pub enum Authorship {
    Certain,
    /// They came while only a background command ran, so they may be the user's own saves.
    Doubtful,
}

/// Removes and returns those that touch a protected or hidden path, or lie outside `--writable`.
pub fn take_forbidden(workspace: &Workspace, changes: &mut Vec<Change>, authorship: Authorship) -> Vec<Change> {
    let mut forbidden = take_exposing(workspace, changes, authorship);
    let removed = changes.iter().filter(|change| change.path.ends_with(".git") && change.after.is_absent());
    let removed: Vec<_> = removed.map(|change| change.before.clone()).collect();
    let is_allowed = |change: &Change| match workspace.why_unwritable(&change.path) {
        None => true,
        Some(Unwritable::ClaudeSettings) => is_new_claude_folder(change),
        Some(_) => is_whole_repository(change) || is_moved_git_file(workspace, change, &removed),
    };
    let needed_folders: HashSet<_> = changes
        .iter()
        .filter(|change| workspace.why_unwritable(&change.path).is_none())
        .flat_map(|change| change.path.ancestors().skip(1))
        .map(Path::to_owned)
        .collect();
    let is_needed = |change: &Change| change.is_folder_only() && needed_folders.contains(&change.path);
    forbidden.extend(changes.extract_if(.., |change| !is_allowed(change) && !is_needed(change)));
    forbidden
}

/// A repository may come or go. A `.git` file may not be written, because it leads git to any folder.
fn is_whole_repository(change: &Change) -> bool {
    change.path.ends_with(".git") && change.after.content().is_none()
}

/// That of a submodule or a linked work tree, under its new name. `removed` are the `.git` files that have gone.
fn is_moved_git_file(workspace: &Workspace, Change { path, before, after, .. }: &Change, removed: &[Node]) -> bool {
    let is_new = path.ends_with(".git") && before.is_absent() && matches!(after, Node::File { .. });
    let is_projects_own = || workspace.tops().any(|top| top.join(".git") == workspace.absolute(path));
    if !is_new || is_projects_own() {
        return false;
    }
    let Some(text) = after.content().and_then(|content| content.bytes().ok()) else { return false };
    let repositories = Vec::from_iter(workspace.repository().map(|repository| repository.common_dir));
    removed.contains(after) || git_folders::leads_into(workspace, path, &text, &repositories)
}

/// A hidden file that was moved would be in plain sight under its new name.
fn take_exposing(workspace: &Workspace, changes: &mut Vec<Change>, authorship: Authorship) -> Vec<Change> {
    let hidden: Vec<_> = changes.iter().filter(|change| workspace.is_hidden(&change.path)).collect();
    if hidden.is_empty() {
        return Vec::new();
    }
    if authorship == Authorship::Certain {
        return std::mem::take(changes);
    }
    // The user may well edit a hidden file themselves, so only the signs of a move count.
    let mut moved = HashSet::new();
    let visible: Vec<_> = changes.iter().filter(|change| !workspace.is_hidden(&change.path)).collect();
    for old in hidden.into_iter().filter(|change| change.before.content().is_some()) {
        let has_content = |new: &Change| new.after.content() == old.before.content();
        let has_name = |new: &Change| {
            old.after.is_absent() && new.before.is_absent() && new.path.file_name() == old.path.file_name()
        };
        for new in visible.iter().filter(|new| has_content(new) || has_name(new)) {
            moved.extend([old.path.clone(), new.path.clone()]);
        }
    }
    changes.extract_if(.., |change| moved.contains(&change.path)).collect()
}

/// The words for why a change that was made is taken back.
pub fn reason_to_take_back(workspace: &Workspace, change: &Change) -> String {
    let [before, after] = [&change.before, &change.after].map(|node| node.content().and_then(|all| all.bytes().ok()));
    let is_gits = workspace.why_unwritable(&change.path) == Some(Unwritable::Git) && is_settings_file(&change.path);
    let (Some(before), Some(after), true) = (before, after, is_gits) else { return reason(workspace, &change.path) };
    format!(
        "{} could make git run a program or push elsewhere, and stays only from a git command that spells it out and \
         that the user approves by key",
        text::list_some(git_settings::differing(&before, &after), 5)
    )
}

/// The words for why a forbidden change is.
pub fn reason(workspace: &Workspace, name: &Path) -> String {
    match workspace.why_unwritable(name) {
        Some(Unwritable::Git) => "git's hooks and settings are the user's alone".into(),
        Some(why) => why.to_string(),
        None => "it touched a hidden path".into(),
    }
}
