//! A call that would be lost in a draft, or would miss it, works on the real files once the draft is applied.

use super::caller::Caller;
use super::case::{Case, Refusal};
use crate::policy::{Judgement, Target, Verdict, needs_real_files, writes_repository};
use crate::protocol::{Decider, Dropped, Status};
use crate::tools::Action;
use crate::view::{Draft, NotApplied, Review, Staged, blocking};

pub const NOT_FROM_A_FORK: &str =
    "It works on the real files, and you work on a fork of them. Leave it out, and say in your answer that it is left.";

pub const NOT_WITH_A_STASH: &str = "It needs the draft applied first, and that would lose what is stashed in the draft. \
    Pop or drop the stash. To carry changes across, use one command, such as `git stash && git pull && git stash pop`.";

/// Whether it is made in a draft, and cannot do its work there.
pub fn leaves_draft(caller: &Caller, case: &Case) -> bool {
    let needs_them = match (&case.plan.action, &case.plan.target) {
        (_, Target::Typing(_)) => false,
        (Action::Remote(remote), _) => remote.may_write,
        (_, Target::Command(command)) => needs_real_files(command),
        _ => false,
    };
    needs_them && caller.view().is_draft()
}

/// The draft that the call waits for, if one is pending.
pub async fn review(caller: &Caller) -> Option<Review> {
    let views = caller.views.clone();
    blocking(move || views.pending_draft().as_ref().map(Draft::review)).await
}

/// What the call expects to find staged. Ask before the draft is applied, which ends its index.
pub async fn staged(caller: &Caller, case: &Case) -> Staged {
    if !case.leaves_draft || !case.plan.shell().is_some_and(|shell| writes_repository(&shell.command)) {
        return Staged::default();
    }
    let views = caller.views.clone();
    blocking(move || views.draft().as_ref().map(Draft::staged).unwrap_or_default()).await
}

/// No rule applies a draft: only a key does.
pub fn ask_first(judgement: &mut Judgement, review: &Review) {
    if matches!(judgement.verdict, Verdict::Deny { .. }) {
        return;
    }
    judgement.verdict = Verdict::Ask {
        why: "approving applies the draft first, because this works on your real files".into(),
        flags: "`belay apply`, and then --continue in another --mode".into(),
    };
    judgement.parts.extend(review.remarks.iter().cloned());
    judgement.suggestions.clear();
}

/// `Ok(false)` where the draft has changed, so that the user has to be asked again.
pub async fn apply(caller: &Caller, review: Review, dropped: Vec<Dropped>) -> Result<bool, Refusal> {
    match caller.views.apply(caller.task, Some(review), dropped).await {
        Ok(()) => Ok(true),
        Err(NotApplied::ChangedSinceReview) => Ok(false),
        Err(error) => Err(Refusal::By {
            decider: Decider::Gate,
            status: Status::Denied,
            reason: format!("The draft has to be applied first. The user was told: {error}"),
        }),
    }
}
