//! Which of the recorded changes a revert takes back.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::moves;
use crate::change::{self, Certainty, Change, Content, Status};
use crate::policy::is_in;
use crate::protocol::Scope;
use crate::view::files::ignored;
use crate::view::store::Record;

/// A change that could be taken back.
pub struct Candidate {
    pub change: Change,
    /// The user edited the changed lines between two calls.
    pub is_entangled: bool,
    /// It made a file that may be all that is left of one which cannot be restored.
    pub may_be_last_copy: bool,
    /// The names from which calls have moved the file here.
    pub earlier_names: Vec<PathBuf>,
}

impl Candidate {
    pub fn is_advised(&self) -> bool {
        self.change.is_revertible() && !self.change.is_uncertain() && !self.may_be_last_copy
    }
}

/// Where the agent changed a path, that is its candidate, so that what else was saved there stays.
pub fn candidates(record: &Record, scope: &Scope) -> Vec<Candidate> {
    let all = record.net(scope);
    let attributed = record.attributed_net(scope);
    let last_copies = last_copies(record);
    let moves = moves::earlier_names(record);
    let mut by_path = BTreeMap::new();
    let unattributed = all.changes().into_iter().filter(|change| change.certainty == Certainty::Unattributed);
    let with_nets = unattributed
        .map(|change| (change, &*all))
        .chain(attributed.changes().into_iter().map(|change| (change, &attributed)));
    for (change, net) in with_nets {
        let is_new_content = change.before.is_absent() || !change.after.is_captured();
        let may_be_last_copy = is_new_content && last_copies.contains(change.path.as_path());
        let earlier_names: Vec<PathBuf> = moves.get(&*change.path).into_iter().flatten().map(Into::into).collect();
        let is_entangled = earlier_names.iter().chain([&change.path]).any(|name| net.is_entangled(name));
        by_path.insert(change.path.clone(), Candidate { change, is_entangled, may_be_last_copy, earlier_names });
    }
    by_path.into_values().collect()
}

/// The listed candidates, each with whether it is advisable to take it back.
pub fn plan(record: &Record, scope: &Scope) -> Vec<(Change, bool)> {
    let candidates = candidates(record, scope);
    let advised: HashSet<_> =
        candidates.iter().filter(|each| each.is_advised()).map(|each| &each.change.path).collect();
    let changes: Vec<_> = candidates.iter().map(|each| each.change.clone()).collect();
    let advise = |change: Change| {
        let is_advised = advised.contains(&change.path);
        (change, is_advised)
    };
    change::listed(&changes).into_iter().map(advise).collect()
}

/// After `tar czf data.tgz data` and `rm -r data`, where no copy of `data` is held, the archive is the only one.
fn last_copies(record: &Record) -> HashSet<&Path> {
    let is_lost = |change: &Change| !change.before.is_captured() && ignored::may_be_work(&change.path);
    let (deleted, overwritten): (Vec<_>, Vec<_>) =
        record.changes(&Scope::Session).into_iter().filter(is_lost).partition(|change| change.after.is_absent());
    if deleted.is_empty() && overwritten.is_empty() {
        return HashSet::new();
    }
    let steps = record.steps();
    let last_step_of = |lost: &[Change]| {
        let names: HashSet<_> = lost.iter().map(|change| &change.path).collect();
        steps.iter().rposition(|step| step.changes().iter().any(|change| names.contains(&change.path)))
    };
    let (last_deletion, last_overwrite) = (last_step_of(&deleted), last_step_of(&overwritten));
    let stems: HashSet<_> = deleted.iter().filter_map(|change| change.path.file_prefix()).collect();
    let mut copies = HashSet::new();
    let mut contents = HashSet::new();
    for (number, step) in steps.iter().enumerate() {
        for change in step.changes() {
            let has_bytes =
                !change.after.is_captured() || change.after.content().is_some_and(|content| content.size() > 0);
            let is_namesake =
                change.is_uncertain() && change.path.file_prefix().is_some_and(|stem| stems.contains(stem));
            let id = change.after.content().map(Content::id);
            let is_backup = Some(number) <= last_overwrite
                && step.may_copy_uncaptured()
                && change.before.is_absent()
                && overwritten.iter().any(|original| is_named_as_backup(&change.path, &original.path));
            let is_copy = Some(number) <= last_deletion && (step.may_copy_uncaptured() || is_namesake);
            let is_made_of_it = has_bytes && (is_copy || is_backup);
            // A copy stays one under another name.
            if is_made_of_it || id.is_some_and(|id| contents.contains(&id)) {
                contents.extend(id);
                copies.insert(change.path.as_path());
            }
        }
    }
    copies
}

/// As `data.csv.bak` or `data.old` is. Any test run may write to a database, so for that it takes such a name.
fn is_named_as_backup(copy: &Path, original: &Path) -> bool {
    let [name, original_name] = [copy, original].map(|path| path.file_name().unwrap_or_default().as_encoded_bytes());
    let has_fitting_ending =
        copy.extension() == original.extension() || is_in("bak backup old orig", ignored::ending(copy));
    name.starts_with(original_name) || (copy.file_prefix() == original.file_prefix() && has_fitting_ending)
}

/// The files and folders that the user has named.
pub struct Named<'a> {
    paths: HashSet<&'a Path>,
    with_folders: HashSet<&'a Path>,
}

impl<'a> Named<'a> {
    pub fn new(paths: &'a [PathBuf]) -> Self {
        Self {
            paths: paths.iter().map(PathBuf::as_path).collect(),
            with_folders: paths.iter().flat_map(|path| path.ancestors()).collect(),
        }
    }

    /// What is under one of them, and the folders that came or went with it.
    pub fn includes(&self, change: &Change) -> bool {
        let came_or_went = change.is_folder_only() && change.status() != Status::Modified;
        change.path.ancestors().any(|path| self.paths.contains(path))
            || (came_or_went && self.with_folders.contains(change.path.as_path()))
    }
}
