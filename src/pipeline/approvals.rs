//! The questions that wait for the user.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::early::{EarlyAnswers, EarlyQuestion};
use super::inquiries::Inquiries;
use crate::change::Change;
use crate::protocol::{Decision, QuestionId};

#[derive(Default)]
pub struct Approvals {
    open: Mutex<HashMap<QuestionId, oneshot::Sender<Decision>>>,
    early: EarlyAnswers,
    last_id: AtomicU64,
    pub inquiries: Inquiries,
    /// Held from the review of a delegate's work until it has landed.
    pub landing_turn: tokio::sync::Mutex<()>,
}

pub enum Answer {
    Decided(Decision),
    /// The mode or the rules have changed, so the question may no longer stand.
    Reconsider,
    Cancelled,
}

impl Approvals {
    fn next_id(&self) -> QuestionId {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn ask_early(&self, call: &str, changes: Vec<Change>) -> EarlyQuestion {
        self.early.ask(self.next_id(), call, changes)
    }

    pub fn early_decision(&self, call: &str, changes: &[Change]) -> Option<Decision> {
        self.early.decision_on(call, changes)
    }

    /// `show` puts the question before the user.
    pub async fn ask(&self, cancel: &CancellationToken, show: impl FnOnce(QuestionId)) -> Answer {
        let id = self.next_id();
        let (sender, receiver) = oneshot::channel();
        self.open.lock().insert(id, sender);
        show(id);
        let answer = match cancel.run_until_cancelled(receiver).await {
            Some(Ok(decision)) if !cancel.is_cancelled() => Answer::Decided(decision),
            Some(Err(_)) => Answer::Reconsider,
            _ => Answer::Cancelled,
        };
        self.open.lock().remove(&id);
        answer
    }

    /// An answer to a question that no longer stands is ignored.
    pub fn answer(&self, question: QuestionId, decision: Decision) {
        let asker = self.open.lock().remove(&question);
        match asker {
            Some(asker) => _ = asker.send(decision),
            None => self.early.answer(question, decision),
        }
    }

    pub fn reconsider(&self) {
        self.open.lock().clear();
    }
}
