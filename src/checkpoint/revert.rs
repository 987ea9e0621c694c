//! Takes changes back by a three-way merge, as a recorded step that can itself be undone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Cause, Record, with_parents, write};
use crate::change::merge::merge;
use crate::change::{self, Change};
use crate::protocol::{Extent, Revert, Tone};
use crate::text;
use crate::workspace::disk;

#[derive(Debug, Default)]
pub struct Reverted {
    pub restored: Vec<Change>,
    /// Each path that was left alone, and why.
    pub refused: Vec<(PathBuf, String)>,
}

impl Reverted {
    fn names(&self) -> String {
        text::list_some(change::listed(&self.restored).iter().map(Change::name), 20)
    }

    pub fn for_model(&self) -> Option<String> {
        let words =
            "The user reverted changes, or undid a revert, in these files; read them again before relying on them";
        (!self.restored.is_empty()).then(|| format!("{words}: {}.", self.names()))
    }

    /// `verb` is what was done, such as "Reverted".
    pub fn lines(&self, verb: &str) -> Vec<(Tone, String)> {
        let mut lines = Vec::new();
        if !self.restored.is_empty() {
            lines.push((Tone::Good, format!("{verb} {}", self.names())));
        }
        for change in change::listed(&self.restored).iter().filter(|change| change.uncertain) {
            let why = "it may hold work of your own. It is kept: undoing the revert brings it back";
            lines.push((Tone::Warning, format!("Uncertain: {}: {why}", change.name())));
        }
        lines.extend(
            self.refused.iter().map(|(path, why)| (Tone::Error, format!("Left alone: {}: {why}", path.display()))),
        );
        if lines.is_empty() {
            lines.push((Tone::Info, "Nothing to take back".into()));
        }
        lines
    }
}

/// As `data.csv.gz` and `data.zip` are after `data.csv`.
fn is_named_after(path: &Path, other: &Path) -> bool {
    path.file_prefix() == other.file_prefix()
}

impl Record {
    pub fn revert(&mut self, Revert { scope, extent }: &Revert) -> Reverted {
        let (net, mut refused) = (self.net(scope), Vec::new());
        let mut wanted: Vec<_> = net.changes().iter().map(Change::inverse).collect();
        match extent {
            Extent::Everything => {}
            Extent::Paths(paths) => {
                let is_unknown = |path: &&PathBuf| !wanted.iter().any(|change| change.path.starts_with(path));
                refused.extend(
                    paths.iter().filter(is_unknown).map(|path| (path.clone(), "no change to it is recorded".into())),
                );
                // The folders that came or went with a file follow it.
                let moved_with = |change: &Change, path: &PathBuf| {
                    change.is_folder_only()
                        && change.status() != change::Status::Modified
                        && path.starts_with(&change.path)
                };
                wanted.retain(|change| {
                    paths.iter().any(|path| change.path.starts_with(path) || moved_with(change, path))
                });
            }
            Extent::Hunk { change, lines } => match change.without(std::slice::from_ref(lines)) {
                Ok(rest) => wanted = vec![Change { before: change.after.clone(), ..rest }],
                Err(error) => {
                    return Reverted { restored: Vec::new(), refused: vec![(change.path.clone(), error.to_string())] };
                }
            },
        }
        for change in wanted.extract_if(.., |change| net.is_entangled(&change.path)) {
            refused.push((
                change.path,
                "conflict: you edited the same lines between two calls; revert one call at a time".into(),
            ));
        }
        if matches!(extent, Extent::Everything) {
            let lost: Vec<_> = wanted
                .iter()
                .filter(|change| change.before.is_absent() && !change.after.is_captured())
                .map(|change| change.path.clone())
                .collect();
            let is_heir = |change: &mut Change| {
                change.after.is_absent()
                    && change.uncertain
                    && lost.iter().any(|path| is_named_after(&change.path, path))
            };
            let why = "it may be all that is left of a file that cannot be restored; revert it by name to remove it";
            refused.extend(wanted.extract_if(.., is_heir).map(|change| (change.path, why.into())));
        }
        let mut reverted = self.restore(Cause::Revert(scope.clone()), &wanted);
        reverted.refused.append(&mut refused);
        reverted
    }

    /// Reverses the newest revert that has not been undone.
    pub fn undo_revert(&mut self) -> Reverted {
        let undone: HashSet<_> = self
            .steps
            .iter()
            .filter_map(|step| if let Cause::Undo(at) = step.cause { Some(at) } else { None })
            .collect();
        let is_open = |at: &usize| matches!(self.steps[*at].cause, Cause::Revert(_)) && !undone.contains(at);
        let Some(at) = (0..self.steps.len()).rev().find(is_open) else { return Reverted::default() };
        let wanted: Vec<_> =
            self.steps[at].changes.iter().map(|change| Change { uncertain: false, ..change.inverse() }).collect();
        self.restore(Cause::Undo(at), &wanted)
    }

    /// Carries each wanted change over to the path as it is now. One that conflicts stops no other.
    pub fn restore(&mut self, cause: Cause, wanted: &[Change]) -> Reverted {
        let root = self.workspace.root.clone();
        let (mut plan, mut refused) = (Vec::new(), Vec::new());
        for change in wanted {
            let current = disk::read(&root.join(&change.path));
            let merged = current.as_ref().ok().and_then(|current| merge(&change.before, &change.after, current));
            match (current, merged) {
                (Ok(current), _) if current == change.after && current.is_captured() => {}
                (Ok(before), Some(after)) if before == after => {}
                (Ok(before), Some(after)) => plan.push(Change { before, after, ..change.clone() }),
                _ if !change.is_revertible() => {
                    refused.push((change.path.clone(), "it cannot be reverted: no copy of it is held".into()))
                }
                (Ok(_), None) => {
                    refused.push((change.path.clone(), "conflict: it has been changed there since".into()))
                }
                (Err(error), _) => refused.push((change.path.clone(), error.to_string())),
            }
        }
        let (plan, version) = (with_parents(&root, plan), self.version());
        if plan.is_empty() {
            return Reverted { restored: Vec::new(), refused };
        }
        match self.begin(cause, &plan, true) {
            Ok(step) => {
                let failures = write::write_all(&root, &plan);
                refused.extend(failures.into_iter().map(|(path, error)| (path, error.to_string())));
                let _ = self.settle(step, true);
            }
            Err(error) => {
                let why = format!("what it holds now could not be kept first: {error}");
                refused.extend(plan.into_iter().map(|change| (change.path, why.clone())));
            }
        }
        Reverted { restored: self.steps.get(version).map(|step| step.changes.clone()).unwrap_or_default(), refused }
    }
}
