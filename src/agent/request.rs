//! Gets one reply from the model, trying again while that can succeed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::harness::Harness;
use super::{Agent, Stop};
use crate::protocol::{Activity, Event, Tone};
use crate::provider::{Completion, Delta, Failure, FailureKind, Request};
use crate::redact::Stream;
use crate::text;

const MOST_RETRIES: u32 = 6;
const MOST_RECONNECTS: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A provider that asks for a longer wait has in effect said no.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Passes a reply on as it streams, with its secrets masked.
struct Relay {
    harness: Arc<Harness>,
    text: Stream,
    reasoning: Stream,
}

impl Relay {
    fn pass(&mut self, delta: Delta) {
        match delta {
            Delta::Text(more) => self.feed(Some(&more), None),
            Delta::Reasoning(more) => self.feed(Some(""), Some(&more)),
            Delta::Arguments { tool, bytes } => {
                self.feed(None, None);
                self.harness.emit(Event::Activity(Activity::Composing { tool, bytes }));
            }
        }
    }

    fn feed(&mut self, text: Option<&str>, reasoning: Option<&str>) {
        let redactor = self.harness.redactor();
        let (text, reasoning) = (self.text.feed(text, redactor), self.reasoning.feed(reasoning, redactor));
        (!reasoning.is_empty()).then(|| self.harness.emit(Event::Reasoning(reasoning)));
        (!text.is_empty()).then(|| self.harness.emit(Event::Text(text)));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.feed(None, None);
    }
}

impl Agent {
    pub(super) async fn request(&mut self) -> Result<Completion, Stop> {
        if let Some(connecting) = self.servers.connecting() {
            self.emit(Event::Activity(Activity::AwaitingServers));
            self.attend(connecting).await?;
        }
        self.offer_new_tools();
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
            self.harness.tell(Tone::Warning, format!("{message} Trying again in {}.", text::duration(wait)));
            self.emit(Event::Activity(Activity::Retrying { until: Instant::now() + wait, attempt }));
            self.attend(tokio::time::sleep(wait)).await?;
        }
    }

    /// The list only ever grows, because any change to it loses the provider's cache.
    fn offer_new_tools(&mut self) {
        let is_new = |name: &str| self.offered.iter().all(|spec| spec.name != name);
        if self.harness.tools.read().iter().any(|tool| is_new(&tool.spec.name)) {
            let new: Vec<_> = self.harness.offered().into_iter().filter(|spec| is_new(&spec.name)).collect();
            if !new.is_empty() && !self.offered.is_empty() {
                self.history.prefix_changed();
            }
            self.offered.extend(new);
        }
    }

    async fn attempt(&mut self) -> Result<Result<Completion, Failure>, Stop> {
        self.emit(Event::Activity(Activity::AwaitingModel));
        let harness = self.harness.clone();
        let (history, revision) = (self.history.messages(), self.history.revision());
        let request = Request { system: &self.system, tools: &self.offered, history, revision };
        let mut relay = Relay { harness, text: Stream::default(), reasoning: Stream::default() };
        let reply = self.model.complete(&request, move |delta| relay.pass(delta));
        self.attend(reply).await
    }
}
