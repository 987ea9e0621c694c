//! The user's `ssh` runs outside the sandbox, where no connection is seen, so the broker asks about each host itself.

use std::convert::Infallible;

use tokio::sync::{mpsc, oneshot};

use crate::config::{Destination, HostPort};
use crate::sandbox::network::{Permit, Permits};

type Question = (HostPort, oneshot::Sender<Option<Permit>>);

/// The broker's end.
pub struct Asker(mpsc::UnboundedSender<Question>);

/// The end of whoever runs the command.
pub struct LoginQuestions(mpsc::UnboundedReceiver<Question>);

pub fn channel() -> (Asker, LoginQuestions) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Asker(sender), LoginQuestions(receiver))
}

impl Asker {
    /// It blocks for as long as the user thinks.
    pub fn ask(&self, host: HostPort) -> Option<Permit> {
        let (answer, answered) = oneshot::channel();
        self.0.send((host, answer)).ok()?;
        answered.blocking_recv().ok()?
    }
}

impl LoginQuestions {
    /// Has each decided and recorded like any other connection of the command.
    pub async fn answer(mut self, permits: &dyn Permits) -> Infallible {
        while let Some((host, answer)) = self.0.recv().await {
            let _ = answer.send(permits.decide(Destination::Host(host), None).await);
        }
        std::future::pending().await
    }
}
