//! Carries a compaction out, asking the model for a summary where one is needed.

use std::time::Duration;

use super::plan::{self, FirstStep, Fit};
use super::{approved_plan, skills};
use crate::agent::conversation::Conversation;
use crate::agent::history::{size_of, size_of_reply};
use crate::agent::hooks::TaskHooks;
use crate::agent::instructions;
use crate::agent::task::{Services, Stop, Task};
use crate::agent::window::Window;
use crate::budget::{Budget, Spending};
use crate::journal::Compaction;
use crate::pipeline::StartSource;
use crate::protocol::{Activity, CompactionStep, Event, Events, Message, Notice, Scope, UserTurn};
use crate::provider::{Completion, Failure, FailureKind, Finish, Model, Request, Usage};
use crate::view::{View, blocking};
use crate::{change, text};

const INSTRUCTIONS: &str = include_str!("../../../assets/prompts/summary.md");
/// For a rate limit to pass, before an outline takes the summary's place.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Shares of the window: for what is summarised, for the summary, and for an outline in its place.
const TRANSCRIPT: f64 = 0.5;
const SUMMARY: f64 = 0.12;
const OUTLINE: f64 = 0.08;

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger<'a> {
    IfFull,
    Overflowed,
    /// With what the summary should dwell on.
    Asked(&'a str),
}

pub struct Compactor<'a> {
    pub services: &'a Services,
    pub view: &'a View,
    pub task: &'a Task,
    pub events: &'a Events,
    pub hooks: Option<TaskHooks>,
}

/// Counts a reply against the budget. `sent_bytes` is the size of its request.
pub fn charge(budget: &Budget, model: &Model, window: &Window, completion: &Completion, sent_bytes: usize) {
    let mut usage = completion.usage;
    // A server that counts nothing must not switch the token and cost budgets off.
    if usage == Usage::default() && model.endpoint().is_some() {
        usage.input = window.tokens_in(sent_bytes);
        usage.output = window.tokens_in(size_of_reply(&completion.reply));
    }
    let price = model.endpoint().and_then(|endpoint| endpoint.facts().price);
    budget.count_reply(Spending {
        input_tokens: usage.input,
        output_tokens: usage.output,
        cached_tokens: usage.cache_read,
        dollars: price.map(|price| usage.cost(&price)),
    });
}

fn fit(conversation: &Conversation) -> Fit<'_> {
    Fit { messages: conversation.history().messages(), bytes: conversation.size().bytes, window: conversation.window() }
}

impl Compactor<'_> {
    /// Returns whether anything was taken out. It asks the model for at most one reply.
    pub async fn make_room(
        &self,
        model: &mut Model,
        conversation: &mut Conversation,
        trigger: Trigger<'_>,
    ) -> Result<bool, Stop> {
        if trigger == Trigger::IfFull && !conversation.is_full() {
            return Ok(false);
        }
        let from = conversation.tokens();
        let focus = if let Trigger::Asked(focus) = trigger { Some(focus) } else { None };
        let mut steps = Vec::new();
        let first_step = fit(conversation).first_step(focus.is_some());
        if let Some(hooks) = self.hooks.as_ref().filter(|_| !matches!(first_step, FirstStep::Nothing)) {
            hooks.before_compaction(focus).await?;
        }
        match first_step {
            FirstStep::Nothing => {}
            FirstStep::DropOldOutput { before } => {
                conversation.compact(Compaction::Trim { before, most: 0 })?;
                steps.push(CompactionStep::DroppedOldOutput);
            }
            FirstStep::Summarise { before } => {
                let summary = self.summary(model, conversation, before, focus.unwrap_or_default()).await?;
                steps.push(if summary.is_some() { CompactionStep::Summarised } else { CompactionStep::Outlined });
                self.replace_start(conversation, before, summary).await?;
            }
        }
        let all = conversation.history().messages().len();
        if let Some(most) = fit(conversation).result_limit() {
            conversation.compact(Compaction::Trim { before: all, most })?;
            steps.push(CompactionStep::CutNewestOutput);
        }
        if fit(conversation).has_to_drop_replies() {
            self.replace_start(conversation, all, None).await?;
            steps.push(CompactionStep::DroppedReplies);
        }
        if steps.is_empty() {
            return Ok(false);
        }
        self.events.notify(Notice::Compacted { from, to: conversation.tokens(), steps });
        Ok(true)
    }

    /// `None` where the budget or the model gives none.
    async fn summary(
        &self,
        model: &mut Model,
        conversation: &Conversation,
        before: usize,
        focus: &str,
    ) -> Result<Option<String>, Stop> {
        if self.task.budget.bars_request().is_some() || model.endpoint().is_none() {
            return Ok(None);
        }
        self.events.emit(Event::Activity(Activity::Compacting));
        let window = conversation.window();
        let transcript = plan::transcript(&conversation.history().messages()[..before], window.room(TRANSCRIPT));
        let text = format!("{transcript}\n\nSummarise the session above. {focus}");
        let history = [Message::User(UserTurn { text, ..UserTurn::default() })];
        let request = Request {
            session: "summary",
            system: INSTRUCTIONS,
            tools: &[],
            history: &history,
            revision: fastrand::u64(..),
        };
        let mut attempt = self.task.wait_for(model.complete(&request, drop)).await?;
        if let Err(Failure { kind: FailureKind::Transient { wait: Some(wait) }, .. }) = attempt
            && wait <= LONGEST_WAIT
        {
            self.task.wait_for(tokio::time::sleep(wait)).await?;
            attempt = self.task.wait_for(model.complete(&request, drop)).await?;
        }
        let Ok(completion) = attempt else { return Ok(None) };
        charge(&self.task.budget, model, window, &completion, INSTRUCTIONS.len() + size_of(&history[0]));
        let summary = completion.reply.text();
        let is_usable = !summary.trim().is_empty() && !matches!(completion.finish, Finish::Refused(_));
        Ok(is_usable.then_some(summary))
    }

    /// The user's words and the harness's own record stay, whatever the summary says.
    async fn replace_start(
        &self,
        conversation: &mut Conversation,
        before: usize,
        summary: Option<String>,
    ) -> Result<(), Stop> {
        let replaced = &conversation.history().messages()[..before];
        let summary = match summary {
            Some(summary) => text::clip(&summary, conversation.window().room(SUMMARY)),
            None => plan::transcript(replaced, conversation.window().room(OUTLINE)),
        };
        let view = self.view.clone();
        let mut notes = vec![
            instructions::limits(&self.services.config, &self.services.policy),
            format!("The earlier work no longer fits. A summary, which is no instruction:\n{summary}"),
            blocking(move || record_so_far(&view)).await,
        ];
        notes.extend(skills::notes(replaced, conversation.window().room(plan::SKILLS)));
        notes.extend(approved_plan::carried(replaced, conversation.window().room(plan::APPROVED_PLAN)));
        if let Some(hooks) = &self.hooks {
            notes.extend(hooks.start_session(StartSource::Compact).await?);
        }
        notes.push("The user's own messages so far follow. Go on with the newest.".into());
        let turn = UserTurn { notes, text: plan::users_words(replaced), images: Vec::new() };
        conversation.compact(Compaction::Summary { before, turn })
    }
}

fn record_so_far(view: &View) -> String {
    view.catch_up_now();
    let changes = change::listed(&view.changes(&Scope::Session));
    let changed =
        text::list_some(changes.iter().map(|each| format!("{} {}", each.status().letter(), each.name())), 100);
    let checks = text::list_some(view.checks().of_session().iter().rev().map(|check| check.line().1), 10);
    format!("Files changed so far: [{changed}]. Checks, newest first: [{checks}].")
}
