//! Gets one reply from the model, trying again while that can succeed.

use std::time::{Duration, Instant};

use super::{Agent, Stop};
use crate::protocol::{Activity, Event, Tone};
use crate::provider::{Completion, Delta, Failure, FailureKind, Request};
use crate::text;

const MOST_RETRIES: u32 = 6;
const MOST_RECONNECTS: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A provider that asks for a longer wait has in effect said no.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

impl Agent {
    pub(super) async fn request(&mut self) -> Result<Completion, Stop> {
        let mut attempt = 0;
        loop {
            let Failure { kind, message } = match self.attempt().await? {
                Ok(completion) => {
                    self.budget.count_turn();
                    self.budget.count_tokens(completion.usage.input.saturating_add(completion.usage.output));
                    self.emit(Event::Meter(self.budget.meter()));
                    return Ok(completion);
                }
                Err(failure) => failure,
            };
            self.emit(Event::ReplyDiscarded);
            attempt += 1;
            let backoff =
                (FIRST_WAIT * (1 << (attempt - 1).min(8))).min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = match kind {
                FailureKind::Transient { wait: Some(wait) } if wait > LONGEST_WAIT => {
                    return Err(Stop::Error(format!("{message} It asks for a wait of {}.", text::clock(wait))));
                }
                FailureKind::Transient { wait } if attempt <= MOST_RETRIES => wait.unwrap_or(backoff),
                FailureKind::Unreachable if attempt <= MOST_RECONNECTS => backoff,
                FailureKind::StaleSignature if self.history.prefix_changed() => continue,
                _ => return Err(Stop::Error(message)),
            };
            self.emit(Event::Note(Tone::Warning, format!("{message} Trying again in {}.", text::duration(wait))));
            self.emit(Event::Activity(Activity::Retrying { until: Instant::now() + wait, attempt }));
            self.attend(tokio::time::sleep(wait)).await?;
        }
    }

    async fn attempt(&mut self) -> Result<Result<Completion, Failure>, Stop> {
        self.emit(Event::Activity(Activity::AwaitingModel));
        let harness = self.harness.clone();
        let (history, revision) = (self.history.messages(), self.history.revision());
        let request = Request { system: &self.system, tools: &self.offered, history, revision };
        let reply = self.model.complete(&request, move |delta| {
            harness.emit(match delta {
                Delta::Text(text) => Event::Text(text),
                Delta::Reasoning(text) => Event::Reasoning(text),
                Delta::Arguments { tool, bytes } => Event::Activity(Activity::Composing { tool, bytes }),
            });
        });
        self.attend(reply).await
    }
}
