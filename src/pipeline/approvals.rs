//! The questions that wait for the user.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::protocol::{Decision, QuestionId};

#[derive(Default)]
pub struct Approvals {
    open: Mutex<HashMap<QuestionId, oneshot::Sender<Decision>>>,
    last_id: AtomicU64,
}

pub enum Answer {
    Decided(Decision),
    /// The mode or the rules have changed, so the question may no longer stand.
    Reconsider,
    Cancelled,
}

impl Approvals {
    /// `show` puts the question before the user.
    pub async fn ask(&self, cancel: &CancellationToken, show: impl FnOnce(QuestionId)) -> Answer {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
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
        if let Some(asker) = self.open.lock().remove(&question) {
            let _ = asker.send(decision);
        }
    }

    pub fn reconsider(&self) {
        self.open.lock().clear();
    }
}
