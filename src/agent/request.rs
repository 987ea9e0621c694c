//! Gets one reply from the model, trying again while that can succeed.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::compaction::{Compactor, Trigger, charge};
use super::conversation::Conversation;
use super::images::{self, Census};
use super::task::{Stop, Task};
use crate::protocol::{Activity, Event, Events, Notice};
use crate::provider::{Completion, Delta, Failure, FailureKind, Finish, Model, Request};
use crate::redact::Stream;
use crate::text;

const MOST_RETRIES: u32 = 6;
const MOST_OVERFLOWS: u32 = 3;
const MOST_RECONNECTS: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A provider that asks for a longer wait has in effect said no.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// Each event wakes the front end, and a count of bytes need not move more often than this.
const PROGRESS_PAUSE: Duration = Duration::from_millis(30);
const OVERFLOW_ADVICE: &str =
    "Compacting does not make it fit: /rewind to before a large message, start a /new session, or use a larger window.";

pub async fn reply(
    model: &mut Model,
    conversation: &mut Conversation,
    compactor: &Compactor<'_>,
) -> Result<Completion, Stop> {
    let Compactor { task, events, .. } = compactor;
    let mut attempt = 0;
    let mut overflows = 0;
    let surplus = Census::of(conversation.history().messages()).surplus();
    remove_images(conversation, surplus, "a request has room for only so many", events)?;
    loop {
        let mut answer = ask(model, conversation.request(), task, events).await?;
        if let Err(failure) = &answer
            && images::may_be_the_cause(failure, attempt >= MOST_RETRIES)
            && let Some(completion) = ask_without_images(model, conversation, failure, task, events).await?
        {
            answer = Ok(completion);
        }
        let Failure { kind, message } = match answer {
            Ok(completion) => {
                let size = conversation.size();
                charge(&task.budget, model, conversation.window(), &completion, size.bytes);
                conversation.window_mut().learn_count(completion.usage.input, size);
                if completion.fills_window {
                    learn_overflow(model, conversation, None);
                }
                // Or the next task would be refused for the same image.
                if matches!(completion.finish, Finish::Refused(_)) {
                    let new_ones = Census::of(conversation.history().messages()).new_ones();
                    remove_images(conversation, new_ones, "the provider refused to answer", events)?;
                }
                return Ok(completion);
            }
            Err(failure) => failure,
        };
        events.emit(Event::ReplyDiscarded);
        if let FailureKind::Overflow { window } = kind {
            overflows += 1;
            let asks_less = learn_overflow(model, conversation, window);
            let may_fit = overflows <= MOST_OVERFLOWS
                && (compactor.make_room(model, conversation, Trigger::Overflowed).await? || asks_less);
            if !may_fit {
                return Err(Stop::Error(format!("{message} {OVERFLOW_ADVICE}")));
            }
            // The summary may have been the last reply that the budget had room for.
            if let Some(limit) = task.budget.bars_request() {
                return Err(Stop::Budget(limit));
            }
            continue;
        }
        attempt += 1;
        let wait = match kind {
            FailureKind::Transient { wait: Some(wait) } if wait > LONGEST_WAIT => {
                return Err(Stop::Error(format!("{message} It asks for a wait of {}.", text::clock(wait))));
            }
            FailureKind::Transient { wait } if attempt <= MOST_RETRIES => wait.unwrap_or_else(|| backoff(attempt)),
            FailureKind::Unreachable if attempt <= MOST_RECONNECTS => backoff(attempt),
            FailureKind::StaleSignature if conversation.drop_signed_reasoning() => continue,
            _ => return Err(Stop::Error(message)),
        };
        events.notify(Notice::Retrying { why: message, wait });
        events.emit(Event::Activity(Activity::Retrying { until: Instant::now() + wait, attempt }));
        task.wait_for(tokio::time::sleep(wait)).await?;
    }
}

fn backoff(attempt: u32) -> Duration {
    let doubled = FIRST_WAIT * (1 << (attempt - 1).min(8));
    doubled.min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// Returns whether that alone makes the next request smaller.
fn learn_overflow(model: &mut Model, conversation: &mut Conversation, named: Option<u64>) -> bool {
    let size = conversation.size();
    conversation.window_mut().learn_overflow(named, size);
    model.learn_window(conversation.window().limit())
}

/// Images leave the history only if the request is taken without them, so a failure of another kind loses none.
async fn ask_without_images(
    model: &mut Model,
    conversation: &mut Conversation,
    failure: &Failure,
    task: &Task,
    events: &Events,
) -> Result<Option<Completion>, Stop> {
    if !model.takes_images() {
        return Ok(None);
    }
    let why =
        format!("the provider refused the request ({})", text::clip(&events.redactor().mask(&failure.message), 300));
    for suspects in Census::of(conversation.history().messages()).suspects() {
        events.emit(Event::ReplyDiscarded);
        let history = conversation.without_images(suspects.clone(), &why);
        let request = Request { history: history.messages(), revision: history.revision(), ..conversation.request() };
        if let Ok(completion) = ask(model, request, task, events).await? {
            remove_images(conversation, suspects, &why, events)?;
            return Ok(Some(completion));
        }
    }
    Ok(None)
}

fn remove_images(conversation: &mut Conversation, which: Range<usize>, why: &str, events: &Events) -> Result<(), Stop> {
    if which.is_empty() {
        return Ok(());
    }
    events.notify(Notice::LeftOut { name: text::count(which.len(), "image"), why: why.into() });
    conversation.remove_images(which, why)
}

async fn ask(
    model: &mut Model,
    request: Request<'_>,
    task: &Task,
    events: &Events,
) -> Result<Result<Completion, Failure>, Stop> {
    events.emit(Event::Activity(Activity::AwaitingModel));
    let mut relay =
        Relay { events: events.clone(), text: Stream::default(), reasoning: Stream::default(), composing: None };
    let reply = model.complete(&request, move |delta| relay.pass(delta));
    task.wait_for(reply).await
}

/// Passes a reply on as it streams, holding back whatever may be the start of a secret.
struct Relay {
    events: Events,
    text: Stream,
    reasoning: Stream,
    /// The tool whose arguments are coming, and when that was last passed on.
    composing: Option<(String, Instant)>,
}

impl Relay {
    fn pass(&mut self, delta: Delta) {
        match delta {
            Delta::Text(more) => self.feed(Some(&more), None),
            Delta::Reasoning(more) => self.feed(Some(""), Some(&more)),
            Delta::Arguments { tool, bytes } => {
                if self.composing.as_ref().is_some_and(|(last, at)| *last == tool && at.elapsed() < PROGRESS_PAUSE) {
                    return;
                }
                self.composing = Some((tool.clone(), Instant::now()));
                self.feed(None, None);
                self.events.emit(Event::Activity(Activity::Composing { tool, bytes }));
            }
        }
    }

    /// `None` ends that stream for now.
    fn feed(&mut self, text: Option<&str>, reasoning: Option<&str>) {
        let reasoning = self.reasoning.feed(reasoning, self.events.redactor());
        if !reasoning.is_empty() {
            self.events.emit(Event::Reasoning(reasoning));
        }
        let text = self.text.feed(text, self.events.redactor());
        if !text.is_empty() {
            self.events.emit(Event::Text(text));
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.feed(None, None);
    }
}
