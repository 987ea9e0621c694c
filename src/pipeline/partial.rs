//! Takes out of a proposal what the user dropped.

use std::path::PathBuf;

use crate::change::Change;
use crate::change::hunks::Edit;
use crate::protocol::Dropped;
use crate::text;

/// Returns the words for the model, or why nothing is left.
pub fn keep_part(changes: &mut Vec<Change>, dropped: &[Dropped]) -> Result<String, String> {
    let mut left_out = Vec::new();
    let held_back = held_back_by(dropped, changes);
    for change in changes.iter_mut() {
        if held_back.contains(&change.path) {
            left_out.push(change.name());
            change.after = change.before.clone();
        }
        let own: Vec<_> = dropped.iter().filter(|each| each.path == change.path).collect();
        let Some(Dropped { within, .. }) = own.first() else { continue };
        match own.iter().map(|each| each.lines.clone()).collect::<Option<Vec<_>>>() {
            Some(edits) => {
                left_out.push(format!("{} at its {}", change.name(), text::list_some(edits.iter().map(place), 10)));
                *change = within.step_without(change, &edits).map_err(|error| error.to_string())?;
            }
            None => {
                left_out.push(change.name());
                change.after = change.before.clone();
            }
        }
    }
    let (kept, gone): (Vec<_>, Vec<_>) =
        std::mem::take(changes).into_iter().partition(|change| change.before != change.after);
    // A folder that was only to come or go for a dropped file stays as it is.
    let is_needless = |folder: &Change| {
        let holds = |changes: &[Change]| {
            changes.iter().any(|each| !each.is_folder_only() && each.path.starts_with(&folder.path))
        };
        folder.is_folder_only() && holds(&gone) && (folder.after.is_absent() || !holds(&kept))
    };
    *changes = kept.iter().filter(|change| !is_needless(change)).cloned().collect();
    if changes.is_empty() {
        return Err("The user dropped every part of it.".into());
    }
    Ok(format!(
        "The user approved only part. Dropped, and not applied: the change to {}.",
        text::list_some(left_out, 20)
    ))
}

fn place(edit: &Edit) -> String {
    let (side, lines) = if edit.old.is_empty() { ("new", &edit.new) } else { ("old", &edit.old) };
    format!("{side} lines {}-{}", lines.start + 1, lines.end)
}

/// A file that is too large to capture may have been moved. Without its new end, its old one has to stay.
fn held_back_by(dropped: &[Dropped], changes: &[Change]) -> Vec<PathBuf> {
    let is_dropped = |change: &Change| dropped.iter().any(|each| each.path == change.path);
    if !changes.iter().any(|change| !change.after.is_captured() && is_dropped(change)) {
        return Vec::new();
    }
    let originals =
        changes.iter().filter(|change| change.loses_uncaptured() && change.after.is_absent() && !is_dropped(change));
    originals.map(|change| change.path.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Node;
    use crate::protocol::Diff;

    #[test]
    fn without_the_new_end_of_a_large_move_the_old_one_stays() {
        let new_end = Change::new("moved", Node::Absent, Node::NotCaptured);
        let other = Change::new("other", Node::Absent, Node::file(0o644, "text"));
        let mut changes = vec![Change::new("big", Node::NotCaptured, Node::Absent), new_end.clone(), other.clone()];
        let within = Diff::listed(std::slice::from_ref(&new_end), &Default::default()).remove(0);
        let told = keep_part(&mut changes, &[Dropped { path: new_end.path, lines: None, within }]).unwrap();
        assert_eq!(changes.iter().map(Change::name).collect::<Vec<_>>(), [other.name()]);
        assert!(told.ends_with("big, moved."), "{told}");
    }
}
