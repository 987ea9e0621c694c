//! The model's questions to the user, one at a time.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::caller::Caller;
use crate::protocol::{CallId, Event, Inquiry, QuestionId};

#[derive(Default)]
pub struct Inquiries {
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Option<(QuestionId, oneshot::Sender<String>)>>,
    last_id: AtomicU64,
}

impl Inquiries {
    /// It waits for as long as it takes, with the task's clock stopped. `None` once it is cancelled.
    pub async fn ask(
        &self,
        call: CallId,
        question: String,
        options: Vec<String>,
        caller: &Caller,
        cancel: &CancellationToken,
    ) -> Option<String> {
        let _waiting = caller.budget.start_question();
        let _turn = cancel.run_until_cancelled(self.turn.lock()).await?;
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, receiver) = oneshot::channel();
        *self.open.lock() = Some((id, sender));
        caller.events.emit(Event::Inquiry(Some(Inquiry { id, call, question, options })));
        let answer = cancel.run_until_cancelled(receiver).await;
        *self.open.lock() = None;
        caller.events.emit(Event::Inquiry(None));
        answer?.ok()
    }

    /// Gives the answer back if its question no longer stands.
    pub fn answer(&self, question: QuestionId, answer: String) -> Result<(), String> {
        match self.open.lock().take_if(|(id, _)| *id == question) {
            Some((_, asker)) => asker.send(answer),
            None => Err(answer),
        }
    }
}
