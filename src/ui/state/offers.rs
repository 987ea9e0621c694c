//! What one answer can decide together: the calls that ask now, and the later edits of their reply.

use std::collections::HashMap;
use std::path::Path;

use super::calls::{Asking, CallLog, belong_together};
use crate::protocol::{CallState, CallView, Diff, QuestionId};

/// One call's part in a review.
pub struct Offer<'a> {
    pub id: QuestionId,
    /// Of its call, in the log.
    pub index: usize,
    pub view: &'a CallView,
    pub proposal: &'a [Diff],
}

impl<'a> From<Asking<'a>> for Offer<'a> {
    fn from(Asking { index, view, question }: Asking<'a>) -> Self {
        Self { id: question.id, index, view, proposal: &question.proposal }
    }
}

impl Offer<'_> {
    /// Its call's turn has not come.
    pub fn is_early(&self) -> bool {
        self.view.question().is_none()
    }

    pub fn applies_draft(&self) -> bool {
        self.view.question().is_some_and(|question| question.applies_draft)
    }
}

/// All that can be answered with `pending`. Those that ask come first, and the later edits follow in their order.
pub fn beside<'a>(log: &'a CallLog, pending: &CallView) -> Vec<Offer<'a>> {
    let asking = log.asking().filter(|asking| belong_together(asking.view, pending));
    let mut offers: Vec<_> =
        asking.filter(|asking| asking.question.effects.can_be_approved()).map(Offer::from).collect();
    // A command may yet change what the later edits start from.
    if !offers.iter().any(|offer| offer.view.question().is_some_and(|question| question.is_about_edit())) {
        return offers;
    }
    let mut newest: HashMap<&Path, &Diff> =
        offers.iter().flat_map(|offer| offer.proposal).map(|change| (change.path(), change)).collect();
    for index in log.open().filter(|&index| belong_together(&log.all()[index].view, pending)) {
        let view = &log.all()[index].view;
        let (CallState::WaitsFor(_), Some(foreseen)) = (&view.state, &view.foreseen) else { continue };
        // The user may have edited the call that it builds on.
        let follows = |change: &Diff| newest.get(change.path()).is_none_or(|last| last.after() == change.before());
        if foreseen.proposal.iter().all(follows) {
            newest.extend(foreseen.proposal.iter().map(|change| (change.path(), change)));
            offers.push(Offer { id: foreseen.id, index, view, proposal: &foreseen.proposal });
        }
    }
    offers
}

/// One change for each file, from before its first edit to after its last.
pub fn combined(offers: &[Offer]) -> Vec<Diff> {
    let mut changes: Vec<Diff> = Vec::new();
    let mut places: HashMap<&Path, usize> = HashMap::new();
    for change in offers.iter().flat_map(|offer| offer.proposal) {
        match places.get(change.path()) {
            Some(&place) => changes[place] = changes[place].followed_by(change),
            None => {
                places.insert(change.path(), changes.len());
                changes.push(change.clone());
            }
        }
    }
    changes
}
