//! The steps of a commit in which Belay itself writes files.

use crate::change::{self, Change};
use crate::protocol::TakenBack;
use crate::view::apply::restore::{Resolve, restore};
use crate::view::apply::{self, ApplyError, Bulk, Source};
use crate::view::build_times;
use crate::view::draft::DraftFolder;
use crate::view::files::Tree;
use crate::view::fork_diff::ForkDiff;
use crate::view::guard::{self, Authorship};
use crate::view::store::{Cause, Record};
use crate::view::track::Observer;
use crate::view::work::{CommitError, Committed, Edit};

/// For a file tool.
pub fn apply_edit(
    tree: &Tree,
    record: &mut Record,
    cause: Cause,
    edit: Edit,
    is_overlay: bool,
) -> Result<Committed, CommitError> {
    let Edit { mut changes, rename } = edit;
    let workspace = tree.workspace();
    if let Some(forbidden) = guard::take_forbidden(workspace, &mut changes, Authorship::Certain).pop() {
        return Err(CommitError::Forbidden { why: guard::reason(workspace, &forbidden.path), name: forbidden.path });
    }
    // An overlay cannot rename a folder that is the user's.
    match rename {
        Some((from, to)) if !is_overlay || !tree.is_folder(&from) => {
            apply::rename(record, tree, cause, &from, &to, &changes)?
        }
        Some((from, to)) => {
            let large = Bulk::for_move(tree, &from, &to, &changes);
            apply::apply(record, tree, cause, &changes, &large, Source::Tool)?
        }
        None => apply::apply(record, tree, cause, &changes, &[], Source::Tool)?,
    }
    Ok(Committed { changes, ..Committed::default() })
}

/// `folder` is that of a draft, which has to know once all is written.
pub fn apply_fork(
    tree: &Tree,
    record: &mut Record,
    cause: Cause,
    diff: &ForkDiff,
    folder: Option<&DraftFolder>,
) -> Result<Committed, CommitError> {
    let stale = diff.stale_names(tree);
    if !stale.is_empty() {
        return Err(ApplyError::Moved(stale).into());
    }
    let changes = tree.with_parents(diff.all_changes());
    let bulk = diff.bulk();
    if !changes.is_empty() || !bulk.is_empty() {
        let on_made = &|| folder.into_iter().for_each(DraftFolder::note_applied);
        apply::apply(record, tree, cause, &changes, &bulk, Source::Fork { on_made })?;
        build_times::keep(tree, diff.fork(), &changes);
    }
    let tmp = diff.compartment().tmp_layer();
    let tmp_failure = tmp.and_then(|layer| apply::merge_folder(layer.target(), layer.upper()).err());
    Ok(Committed { changes, tmp_failure, ..Committed::default() })
}

/// For what a process has changed, and was not allowed to.
pub fn take_back(
    tree: &Tree,
    observer: &mut Observer,
    record: &mut Record,
    cause: Cause,
    forbidden: &[Change],
) -> Option<TakenBack> {
    let listed = change::listed(forbidden);
    let (Some(first), Cause::Call { id, .. }) = (listed.first(), cause) else { return None };
    let inverses: Vec<_> = forbidden.iter().map(Change::inverse).collect();
    let reverted = restore(record, tree, Cause::TakeBack(id), &inverses, Resolve::Firm);
    observer.note_own_writes(&reverted.restored);
    Some(TakenBack {
        names: listed.iter().map(Change::name).collect(),
        why: guard::reason_to_take_back(tree.workspace(), first),
        restored_any: !reverted.restored.is_empty(),
        failures: reverted.refused.into_iter().map(|(name, why)| (name.display().to_string(), why)).collect(),
    })
}
