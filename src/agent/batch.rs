//! Runs the calls of one reply, as the schedule and the budget allow. Every call gets exactly one result.

use std::sync::Arc;

use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::foresight::Foresight;
use super::inbox::Inbox;
use super::report;
use super::schedule::{Footprint, Schedule};
use super::task::{Services, Stop, Task};
use crate::pipeline::{Caller, Finished};
use crate::protocol::{CallState, CallView, Decider, MOST_AGENTS, Outcome, Reply, Risk, Status, ToolCall};
use crate::text;
use crate::tools::{Action, Prepared, Rejection};

const MOST_AT_ONCE: usize = MOST_AGENTS as usize;

pub struct Batch {
    services: Arc<Services>,
    caller: Caller,
    schedule: Schedule,
    foresight: Foresight,
    /// Both by each call's place in the reply.
    calls: Vec<CallView>,
    finished: Vec<Option<Finished>>,
    running: JoinSet<(usize, Finished)>,
    cancel: CancellationToken,
    /// A delegate minds the budget itself, so it outlasts a pause at the time limit.
    cancel_delegates: CancellationToken,
}

/// Something to list a call by before it has been validated.
fn rough_summary(call: &ToolCall) -> String {
    let arguments = call.object();
    let main = ["command", "pattern", "path", "from", "url", "question", "task"]
        .into_iter()
        .find_map(|field| arguments[field].as_str());
    main.unwrap_or(&call.arguments).into()
}

impl Batch {
    /// Shows the calls as proposed.
    pub fn new(services: Arc<Services>, caller: Caller, reply: &Reply) -> Self {
        let mut calls = Vec::new();
        for call in reply.calls() {
            let mut view = CallView {
                id: call.id.clone(),
                task: caller.task,
                tool: call.name.clone(),
                // Masked before it is cut, or half a secret would be left.
                summary: text::clip(&caller.events.redactor().mask(&rough_summary(call)), 200),
                sent: call.arguments.clone(),
                ..CallView::default()
            };
            services.pipeline.show(&caller, &mut view, CallState::Proposed);
            calls.push(view);
        }
        Self {
            schedule: Schedule::new(calls.iter().map(|call| call.tool.as_str()), &services.config.settings.tools),
            foresight: Foresight::default(),
            finished: calls.iter().map(|_| None).collect(),
            running: JoinSet::new(),
            cancel: CancellationToken::new(),
            cancel_delegates: CancellationToken::new(),
            services,
            caller,
            calls,
        }
    }

    /// Returns once no call is running. After an error, some may not have started.
    pub async fn run(&mut self, task: &Task, inbox: &Inbox) -> Result<(), Stop> {
        self.cancel_delegates = task.cancel.child_token();
        loop {
            self.start_ready(task).await;
            if self.running.is_empty() {
                if self.schedule.queued().is_empty() {
                    return Ok(());
                }
                match task.budget.bars_call() {
                    Some(limit) if !task.cancel.is_cancelled() => task.pause_at(limit).await?,
                    _ => return Err(Stop::Cancelled),
                }
                continue;
            }
            let collected = match task.wait_for(self.running.join_next()).await {
                Ok(Some(ended)) => self.collect(ended, inbox).await,
                other => other.map(drop),
            };
            if let Err(stop) = collected {
                // A call is never dropped: it ends by itself, so that its output and changes are kept.
                std::mem::take(&mut self.cancel).cancel();
                if !matches!(stop, Stop::Budget(_)) {
                    self.cancel_delegates.cancel();
                }
                while let Some(ended) = self.running.join_next().await {
                    let _ = self.collect(ended, inbox).await;
                }
                // When the time has run out, the user may still give more.
                if !matches!(stop, Stop::Budget(_)) {
                    return Err(stop);
                }
            }
        }
    }

    /// The results in the listed order, with `unstarted` for the calls that never ran.
    pub fn close(self, unstarted: &Outcome) -> Vec<Finished> {
        let skip = |call| self.services.pipeline.skip(&self.caller, call, unstarted.clone());
        self.calls
            .into_iter()
            .zip(self.finished)
            .map(|(call, finished)| finished.unwrap_or_else(|| skip(call)))
            .collect()
    }

    async fn start_ready(&mut self, task: &Task) {
        let mut has_looked_ahead = false;
        for call in self.schedule.queued() {
            if let Some(failed) = self.schedule.failed_prerequisite(call) {
                self.skip_after(call, failed);
                continue;
            }
            if !self.has_room_for(call, task) {
                break;
            }
            if self.schedule.needs_footprint(call) {
                let _ = self.prepare(call).await;
            }
            if self.schedule.blocker(call).is_none() {
                // Prepared afresh, so that its diff is made after the earlier calls have landed.
                let prepared = self.prepare(call).await;
                // Another agent may have taken the last call meanwhile.
                let may_start = !task.cancel.is_cancelled() && task.budget.bars_call().is_none();
                if self.schedule.blocker(call).is_none() && may_start {
                    let will_ask = self.foresight.start(call, &self.calls[call].tool, &prepared, &self.caller);
                    // First, so that the question never shows without what can be answered with it.
                    if will_ask && !has_looked_ahead {
                        self.look_past(call).await;
                        has_looked_ahead = true;
                    }
                    self.start(call, prepared);
                    continue;
                }
            }
            if let (Some(blocker), CallState::Proposed) = (self.schedule.blocker(call), &self.calls[call].state) {
                let state = CallState::WaitsFor(self.name_of(blocker, 40));
                self.services.pipeline.show(&self.caller, &mut self.calls[call], state);
            }
        }
    }

    /// Shows what the other queued edits will change.
    async fn look_past(&mut self, asking: usize) {
        let mut queued = self.schedule.queued();
        queued.retain(|&call| call != asking);
        let pipeline = &self.services.pipeline;
        for call in self.foresight.look_ahead(&queued, &mut self.calls, pipeline, &self.caller).await {
            let mut view = self.calls[call].clone();
            let state = match &view.state {
                CallState::Proposed => CallState::WaitsFor("the calls before it".into()),
                waiting => waiting.clone(),
            };
            pipeline.show(&self.caller, &mut view, state);
        }
    }

    fn has_room_for(&self, call: usize, task: &Task) -> bool {
        let calls = task.budget.meter().calls;
        let is_taken = calls.limit.is_some_and(|limit| calls.used + self.schedule.queued_before(call) as u64 >= limit);
        !is_taken && task.budget.bars_call().is_none() && self.running.len() < MOST_AT_ONCE
    }

    async fn prepare(&mut self, call: usize) -> Result<Prepared, Rejection> {
        let caller = self.foresight.caller_for(call, &self.caller);
        let prepared = self.services.pipeline.prepare(&caller, &self.calls[call]).await;
        self.schedule.set_footprint(call, Footprint::of(&prepared));
        prepared
    }

    fn start(&mut self, call: usize, prepared: Result<Prepared, Rejection>) {
        self.schedule.start(call);
        let counted = self.caller.budget.start_call();
        let services = self.services.clone();
        let caller = self.caller.clone();
        let view = CallView { foreseen: None, ..self.calls[call].clone() };
        let is_delegate = prepared.as_ref().is_ok_and(|prepared| matches!(prepared.plan.action, Action::Delegate(_)));
        let cancel = if is_delegate { &self.cancel_delegates } else { &self.cancel }.clone();
        self.running.spawn(async move {
            let finished = services.pipeline.run(&caller, view, prepared, &cancel).await;
            drop(counted);
            (call, finished)
        });
    }

    fn skip_after(&mut self, call: usize, failed: usize) {
        let why = format!("Skipped: it comes after {}, which did not succeed.", self.name_of(failed, 60));
        let view = CallView { decided_by: Some(Decider::Prerequisite), ..self.calls[call].clone() };
        self.finished[call] =
            Some(self.services.pipeline.skip(&self.caller, view, Outcome::noted(Status::Cancelled, why)));
        self.foresight.end(call);
        self.schedule.end(call, false);
    }

    fn name_of(&self, call: usize, most: usize) -> String {
        let view = self.finished[call].as_ref().map_or(&self.calls[call], |finished| &finished.call);
        format!("{} {}", view.tool, text::clip(&self.caller.events.redactor().mask(&view.summary), most))
    }

    /// An error means that a hook ends the task.
    async fn collect(&mut self, ended: Result<(usize, Finished), JoinError>, inbox: &Inbox) -> Result<(), Stop> {
        let (call, mut finished) = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        if finished.call.validated.as_ref().is_some_and(|validated| validated.risk > Risk::Read) {
            report::show_changes(&self.caller.views, inbox.shown_scope(), &self.caller.events).await;
        }
        self.foresight.end(call);
        self.schedule.end(call, finished.outcome.status == Status::Ok);
        let halt = finished.halt.take();
        self.finished[call] = Some(finished);
        halt.map_or(Ok(()), |why| Err(Stop::Halted(why)))
    }
}
