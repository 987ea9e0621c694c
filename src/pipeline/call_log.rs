//! Shows each call to the user, and keeps it in the journal.

use std::io;
use std::sync::Arc;

use crate::journal::{CallRecord, Entry, Journal, OnceKey};
use crate::protocol::{CallState, CallView, Event, Events, Origin};
use crate::view::blocking;

/// The others are part of a message or of another call, which speaks for them.
fn is_listed(view: &CallView) -> bool {
    !matches!(view.origin, Origin::Attachment | Origin::Fact)
}

pub fn show(events: &Events, view: &mut CallView, state: CallState) {
    view.state = state;
    view.agent = events.agent();
    // A front end keeps every call, and would keep its images long after the history has let them go.
    if let CallState::Done(outcome, _) = &mut view.state {
        outcome.images.clear();
    }
    if is_listed(view) {
        events.emit(Event::Call(Box::new(view.clone())));
    }
}

pub fn keep(journal: &Journal, events: &Events, view: &CallView, once: Option<&OnceKey>) -> io::Result<()> {
    if !is_listed(view) && once.is_none() {
        return Ok(());
    }
    let mut masked = view.clone();
    masked.mask(events.redactor());
    journal.append(&Entry::Call(Box::new(CallRecord::new(masked, once))))
}

/// What may happen only once must be known to have started, even after a power cut.
pub async fn keep_start(
    journal: &Arc<Journal>,
    events: &Events,
    view: &CallView,
    once: Option<&OnceKey>,
) -> io::Result<()> {
    keep(journal, events, view, once)?;
    if once.is_none() {
        return Ok(());
    }
    let journal = journal.clone();
    blocking(move || journal.sync()).await
}
