//! Finds what was dropped from one version of a draft in the next.

use super::file::FileDiff;
use crate::change::hunks::Edit;
use crate::protocol::{Diff, Dropped};

/// The parts that `later` still holds as they were. One that has changed is to be read afresh.
pub fn carry_over(dropped: &[Dropped], earlier: &[Diff], later: &[Diff]) -> Vec<Dropped> {
    let mut kept = Vec::new();
    for part in dropped {
        let is_its_file = |change: &&Diff| change.path() == part.path;
        let (Some(old), Some(new)) = (earlier.iter().find(is_its_file), later.iter().find(is_its_file)) else {
            continue;
        };
        match &part.lines {
            _ if old == new => kept.push(part.clone()),
            None if old.after() == new.after() => kept.push(part.clone()),
            None => {}
            Some(lines) => {
                if let Some(lines) = find_again(lines, &FileDiff::at_once(old), &FileDiff::at_once(new)) {
                    kept.push(Dropped { path: part.path.clone(), lines: Some(lines) });
                }
            }
        }
    }
    kept
}

fn find_again(lines: &Edit, old: &FileDiff, new: &FileDiff) -> Option<Edit> {
    let hunk = (0..old.hunks.len()).find(|&hunk| old.separable(hunk).as_ref() == Some(lines))?;
    let text = old.hunk_text(hunk);
    let twins = |file: &FileDiff| (0..file.hunks.len()).filter(|&each| file.hunk_text(each) == text).collect();
    let old_twins: Vec<usize> = twins(old);
    let new_twins: Vec<usize> = twins(new);
    if old_twins.len() == new_twins.len() {
        let rank = old_twins.iter().position(|&each| each == hunk)?;
        return new.separable(new_twins[rank]);
    }
    // The same edit is made in more or fewer places now, so only its place can tell which this one is.
    new_twins.into_iter().filter_map(|each| new.separable(each)).find(|found| found.old == lines.old)
}
