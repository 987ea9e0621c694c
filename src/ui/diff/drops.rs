//! What the user has left out of a proposal or a draft.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::file::FileDiff;
use crate::change::LineSet;
use crate::change::hunks::Edit;
use crate::protocol::{Diff, Dropped, Portion};

#[derive(Clone, Default)]
pub struct Drops(BTreeMap<PathBuf, FileDrop>);

#[derive(Clone)]
pub struct FileDrop {
    change: Diff,
    /// `None` for the whole file.
    part: Option<Part>,
}

#[derive(Clone)]
struct Part {
    lines: LineSet,
    edits: Vec<Edit>,
    portion: Portion,
}

impl FileDrop {
    /// `None` for the whole file.
    pub fn portion(&self) -> Option<Portion> {
        self.part.as_ref().map(|part| part.portion)
    }

    pub fn has(&self, is_added: bool, line: usize) -> bool {
        self.part.as_ref().is_none_or(|part| part.lines.has(is_added, line))
    }

    pub fn covers(&self, hunk: &[Edit]) -> bool {
        self.part.as_ref().is_none_or(|part| part.lines.covers(hunk))
    }

    pub fn touches(&self, hunk: &[Edit]) -> bool {
        self.part.as_ref().is_none_or(|part| part.lines.touches(hunk))
    }
}

impl Drops {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, path: &Path) -> Option<&FileDrop> {
        self.0.get(path)
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.of(path).is_some_and(|dropped| dropped.part.is_none())
    }

    pub fn to_vec(&self) -> Vec<Dropped> {
        let mut all = Vec::new();
        for (path, FileDrop { change, part }) in &self.0 {
            let dropped = |lines| Dropped { path: path.clone(), lines, within: change.clone() };
            match part {
                Some(part) => all.extend(part.edits.iter().cloned().map(Some).map(dropped)),
                None => all.push(dropped(None)),
            }
        }
        all
    }

    pub fn set_file(&mut self, change: &Diff, is_dropped: bool) {
        if is_dropped {
            self.0.insert(change.path().into(), FileDrop { change: change.clone(), part: None });
        } else {
            self.0.remove(change.path());
        }
    }

    /// Drops these lines or, if all of them are dropped, puts them back.
    pub fn toggle_lines(&mut self, diff: &FileDiff, chosen: &LineSet) {
        let mut lines = match self.0.remove(diff.change.path()) {
            None => LineSet::default(),
            Some(FileDrop { part: Some(part), .. }) => part.lines,
            Some(FileDrop { part: None, .. }) => LineSet::of(&diff.edits),
        };
        if lines.includes(chosen) {
            lines.remove(chosen);
        } else {
            lines.add(chosen);
        }
        self.set_lines(diff, lines);
    }

    fn set_lines(&mut self, diff: &FileDiff, lines: LineSet) {
        if diff.is_all_of_new_file(&lines) {
            self.set_file(&diff.change, true);
        } else if !lines.is_empty() {
            let part = Part { edits: lines.parts(&diff.edits), portion: diff.portion(&lines), lines };
            self.0.insert(diff.change.path().into(), FileDrop { change: diff.change.clone(), part: Some(part) });
        }
    }

    /// The parts that another version of the changes holds as they were. One that has changed is to be read afresh.
    pub fn carried_over(&self, later: &[Diff]) -> Self {
        let mut kept = Self::default();
        for new in later {
            let Some(dropped @ FileDrop { change: old, part }) = self.of(new.path()) else { continue };
            match part {
                _ if old == new => _ = kept.0.insert(new.path().into(), dropped.clone()),
                None => kept.set_file(new, old.after() == new.after()),
                Some(part) => {
                    let new = FileDiff::at_once(new);
                    if new.is_separable() {
                        kept.set_lines(&new, find_again(&part.lines, &FileDiff::at_once(old), &new));
                    }
                }
            }
        }
        kept
    }
}

/// The edits of a file, by the lines that they remove and add.
fn edits_by_text(diff: &FileDiff) -> HashMap<String, Vec<&Edit>> {
    let mut by_text: HashMap<_, Vec<_>> = HashMap::new();
    for edit in &diff.edits {
        by_text.entry(diff.patch(std::slice::from_ref(edit))).or_default().push(edit);
    }
    by_text
}

fn find_again(lines: &LineSet, old: &FileDiff, new: &FileDiff) -> LineSet {
    let has_same_base = old.change.before() == new.change.before();
    let new_edits = edits_by_text(new);
    let mut found = LineSet::default();
    for (text, old_twins) in edits_by_text(old) {
        let Some(new_twins) = new_edits.get(&text) else { continue };
        for (rank, edit) in old_twins.iter().enumerate() {
            let in_place = new_twins.binary_search_by_key(&edit.old.start, |twin| twin.old.start).ok();
            // Where the same edit is made in more or fewer places now, only its place can tell which this one is.
            let by_rank = (old_twins.len() == new_twins.len()).then_some(rank);
            let Some(twin) = (if has_same_base { in_place.or(by_rank) } else { by_rank.or(in_place) }) else {
                continue;
            };
            let Edit { old: removed, new: added } = new_twins[twin];
            let removed_lines = lines.removed.range(edit.old.clone());
            found.removed.extend(removed_lines.map(|line| removed.start + line - edit.old.start));
            found.added.extend(lines.added.range(edit.new.clone()).map(|line| added.start + line - edit.new.start));
        }
    }
    found
}
