//! Gets one reply from the model, trying again while that can succeed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::compaction::Urge;
use super::harness::Harness;
use super::{Agent, Stop, history};
use crate::config::Price;
use crate::protocol::{Activity, Event, Tone};
use crate::provider::{Completion, Delta, Failure, FailureKind, Request, Usage};
use crate::redact::Stream;
use crate::text;

const MOST_RETRIES: u32 = 6;
const MOST_OVERFLOWS: u32 = 3;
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
        let (mut attempt, mut overflows) = (0, 0);

        loop {
            let Failure { kind, message } = match self.attempt().await? {
                Ok(completion) => {
                    self.charge(&completion, self.bytes());
                    self.learn_size(completion.usage.input);
                    if completion.fills_window {
                        self.learn_window(None);
                    }
                    return Ok(completion);
                }
                Err(failure) => failure,
            };
            self.emit(Event::ReplyDiscarded);
            if let FailureKind::Overflow { window } = kind {
                overflows += 1;
                let asks_less = self.learn_window(window);
                if overflows <= MOST_OVERFLOWS && (self.make_room(Urge::Overflowed).await? || asks_less) {
                    // The summary may have been the last reply that the budget had room for.
                    self.budget.bars_request().map_or(Ok(()), |limit| Err(Stop::Budget(limit)))?;
                    continue;
                }
                return Err(Stop::Error(format!(
                    "{message} Compacting does not make it fit: /rewind to before a large message, start a /new session, or use a larger window."
                )));
            }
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

    /// Waits for what the next request depends on.
    pub(super) async fn get_ready(&mut self) -> Result<(), Stop> {
        if let Some(connecting) = self.servers.connecting() {
            self.emit(Event::Activity(Activity::AwaitingServers));
            self.attend(connecting).await?;
        }
        self.offer_new_tools();
        self.make_room(Urge::IfFull).await.map(drop)
    }

    pub(super) fn price(&self) -> Option<Price> {
        self.model.endpoint()?.facts().price
    }

    pub(super) fn charge(&mut self, Completion { reply, usage, .. }: &Completion, sent_bytes: usize) {
        let mut usage = *usage;
        // A server that counts nothing must not switch the token and cost budgets off.
        if usage == Usage::default() && self.model.endpoint().is_some() {
            (usage.input, usage.output) = (self.tokens_in(sent_bytes), self.tokens_in(history::size_of_reply(reply)));
        }
        self.budget.count_turn();
        self.budget.count_tokens(usage.input.saturating_add(usage.output));
        self.budget.count_cached(usage.cache_read, usage.input);
        self.budget.count_cost(self.price().map(|price| usage.cost(price)));
        self.emit(Event::Meter(self.budget.meter()));
    }

    /// The list only ever grows, because any change to it loses the provider's cache.
    pub(super) fn offer_new_tools(&mut self) {
        let is_new = |name: &str| self.offered.iter().all(|spec| spec.name != name);
        if self.harness.tools.read().iter().any(|tool| is_new(&tool.spec.name)) {
            let mut new: Vec<_> = self.harness.offered().into_iter().filter(|spec| is_new(&spec.name)).collect();
            new.iter_mut().for_each(|spec| self.harness.redactor().mask_in_place(&mut spec.description));
            if !new.is_empty() && !self.offered.is_empty() {
                self.history.prefix_changed();
            }
            self.offered.extend(new);
            self.offered_bytes =
                self.offered.iter().map(|spec| 70 + spec.description.len() + spec.schema.to_string().len()).sum();
        }
    }

    async fn attempt(&mut self) -> Result<Result<Completion, Failure>, Stop> {
        self.emit(Event::Activity(Activity::AwaitingModel));
        let harness = self.harness.clone();
        let (history, revision) = (self.history.messages(), self.history.revision());
        let session = harness.journal.lock().session.id.clone();
        let request = Request { session: &session, system: &self.system, tools: &self.offered, history, revision };
        let mut relay = Relay { harness, text: Stream::default(), reasoning: Stream::default() };
        let reply = self.model.complete(&request, move |delta| relay.pass(delta));
        self.attend(reply).await
    }
}
