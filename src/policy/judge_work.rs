//! Judges a delegate's work as one change to its parent's files. Deny rules have bound each of its calls already.

use std::collections::HashSet;

use super::judgement::{Judgement, Subject, Target, Verdict};
use super::session::{Place, Policy};
use crate::change::{self, Change, Status};
use crate::protocol::{DELEGATE, Risk};

/// It weighs as deleting or installing does, if it does either.
pub fn risk_of_work(changes: &[Change], installs: bool) -> Risk {
    let deletes = parts(changes).iter().any(|part| part.risk == Risk::Consequential);
    if installs || deletes { Risk::Consequential } else { Risk::Write }
}

/// A rule for `delegate` answers for all of it. So do rules for the file tools, if they cover every file.
pub fn judge_work(policy: &Policy, place: Place, whole: &Subject, changes: &[Change], installs: bool) -> Judgement {
    let mut judgement = policy.judge_at(place, whole);
    let Verdict::Ask { why, flags } = &mut judgement.verdict else { return judgement };
    let allowance = |part: &Part| match policy
        .judge_at(place, &Subject { tool: part.tool, risk: part.risk, target: &part.target })
        .verdict
    {
        allowed @ Verdict::Allow { .. } => Some(allowed),
        _ => None,
    };
    if !installs
        && !judgement.is_doubtful
        && let Some(mut allowances) = parts(changes).iter().map(allowance).collect::<Option<Vec<_>>>()
        && let Some(allowed) = allowances.pop()
    {
        return Judgement::plain(allowed);
    }
    if installs {
        *why = "it installs packages".into();
    }
    *why = format!("this is the delegate's work, and {why}");
    if whole.risk == Risk::Consequential && !judgement.is_doubtful {
        *flags = format!("--mode draft, or --allow {DELEGATE}");
    }
    judgement
}

/// One file's change, as a call of the tool that would make it.
struct Part {
    tool: &'static str,
    risk: Risk,
    target: Target,
}

fn parts(changes: &[Change]) -> Vec<Part> {
    let added: HashSet<_> = changes.iter().filter_map(|change| change.after.ids().content().copied()).collect();
    let part = |change: Change| {
        let is_moved = change.before.ids().content().is_some_and(|content| added.contains(content));
        let (tool, risk) = match change.status() {
            Status::Added => ("write_file", Risk::Write),
            Status::Modified => ("edit_file", Risk::Write),
            Status::Deleted if is_moved => ("move_file", Risk::Write),
            Status::Deleted => ("delete_file", Risk::Consequential),
        };
        Part { tool, risk, target: Target::Paths(vec![change.path]) }
    };
    change::listed(changes).into_iter().map(part).collect()
}
