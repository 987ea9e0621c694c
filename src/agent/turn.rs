//! The loop: ask the model, run what it proposes, hand back the results, and stop.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::answer::{Answering, Taken};
use super::batch::Batch;
use super::briefing::Briefing;
use super::compaction::{Compactor, Trigger};
use super::conversation::Conversation;
use super::hooks::{Life, Release, TaskHooks};
use super::inbox::Inbox;
use super::repeats::{Looping, Repeats};
use super::report::{self, Evidence};
use super::reporter::Reporter;
use super::scan_ahead::ScanAhead;
use super::task::{Services, Stop, Task};
use super::{attach, prose, request};
use crate::journal::Entry;
use crate::pipeline::{Caller, Finished};
use crate::policy::Role;
use crate::protocol::{
    Activity, AgentId, DraftState, End, Event, Events, Gauge, Message, Mode, Notice, Origin, Outcome, Reason, Reply,
    Status, ToolResult, UserTurn,
};
use crate::provider::{Completion, Finish, Model};
use crate::view::Views;

const MOST_HAND_BACKS: usize = 3;
const LOOP_WARNING: &str = "You are in a loop: the same call keeps giving the same result. \
    Do something else or answer, or the task will be stopped.";

/// A value that owns all it needs, so a session can move it into a task of its own.
pub struct Agent {
    pub(super) services: Arc<Services>,
    pub(super) model: Model,
    pub(super) conversation: Conversation,
    pub(super) views: Arc<Views>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) events: Events,
    pub(super) briefing: Briefing,
    pub(super) reporter: Reporter,
    pub(super) life: Life,
}

pub(super) struct HelperEnd {
    pub end: End,
    /// Why a hook on one of its calls ends the whole task.
    pub halt: Option<String>,
}

/// The state of one task.
#[derive(Default)]
struct Progress {
    evidence: Evidence,
    repeats: Repeats,
    hand_backs: usize,
    send_backs: usize,
    answering: Answering,
    scan: ScanAhead,
}

impl Agent {
    /// `text` is masked already.
    pub async fn run_task(&mut self, task: &Task, text: String) -> End {
        self.views.current().start_task();
        task.budget.start_clock();
        let mut progress = Progress::default();
        let answer = match self.begin(task, text).await {
            Ok(()) => self.converse(task, &mut progress).await,
            Err(stop) => Err(stop),
        };
        progress.scan.call_off();
        // What the user typed is never lost, even when the task ended before it could be sent.
        if self.inbox.has_messages() {
            let _ = self.deliver_messages(task, &mut progress).await;
        }
        task.budget.stop_clock();
        let end = self.end(task, progress.evidence, answer).await;
        self.conclude(task, end).await
    }

    /// For a delegate or an attempt, whose conversation has its task already.
    pub(super) async fn run_as_helper(&mut self, task: &Task) -> HelperEnd {
        task.budget.start_clock();
        let mut progress = Progress::default();
        let answer = self.converse(task, &mut progress).await;
        self.views.current().stop_background().await;
        task.budget.stop_clock();
        let halt = if let Err(Stop::Halted(why)) = &answer { Some(why.clone()) } else { None };
        let mut end = self.end(task, progress.evidence, answer).await;
        if self.is_delegate() {
            end.report.draft = None;
        }
        end.mask(self.events.redactor());
        HelperEnd { end, halt }
    }

    fn is_delegate(&self) -> bool {
        matches!(self.events.agent(), AgentId::Delegate(_))
    }

    async fn end(&mut self, task: &Task, mut evidence: Evidence, answer: Result<String, Stop>) -> End {
        let words = answer.as_ref().cloned().unwrap_or_default();
        let used = task.budget.own_meter();
        if used.calls.used == 0 && prose::holds_a_call(&words, self.conversation.offered()) {
            evidence.warnings.push(prose::WARNING.into());
        }
        let report = match self.services.policy.role() {
            Role::Reader => report::of_reader(evidence, used),
            _ => self.reporter.write(self.views.clone(), task, evidence, words).await,
        };
        let (reason, text) = answer.map_or_else(|stop| task.ending(stop), |answer| (Reason::Answer, answer));
        End { reason, text, report }
    }

    pub(super) async fn conclude(&mut self, task: &Task, mut end: End) -> End {
        if self.services.config.settings.apply_if_verified && end.is_fit_to_apply() {
            match self.views.apply(task.id, None, Vec::new()).await {
                Ok(()) => end.report.draft = Some(DraftState::Applied),
                Err(error) => end.report.warnings.push(error.to_string()),
            }
        }
        end.mask(self.events.redactor());
        self.show_changes().await;
        let _ = self.conversation.write(&Entry::End(Box::new(end.clone())));
        end
    }

    pub(super) async fn begin(&mut self, task: &Task, text: String) -> Result<(), Stop> {
        // Before it is written down, because a resumed session would send a message that a hook has blocked.
        if let Some(hooks) = self.hooks(task) {
            hooks.begin_task(&mut self.life, &text, &self.inbox).await?;
        }
        let mode = Some(self.services.policy.mode());
        self.conversation.write(&Entry::Task { task: task.id, text: text.clone(), mode })?;
        self.conversation.keep_instructions()?;
        self.tell_model(task, text).await
    }

    async fn converse(&mut self, task: &Task, progress: &mut Progress) -> Result<String, Stop> {
        loop {
            let Completion { reply, finish, .. } = match self.next_reply(task, progress).await {
                // The next round pauses at the limit, and may be given more.
                Err(Stop::Budget(_)) if !task.cancel.is_cancelled() => continue,
                completion => completion?,
            };
            if let Finish::Refused(why) = finish {
                return Err(Stop::Error(format!("The provider refused to answer: {why}")));
            }
            let reply = self.conversation.add_reply(reply)?;
            progress.scan.make_way_for(&reply);
            self.show_context();
            if finish == Finish::CutOff {
                self.refuse_calls(task, &reply, "Not run: the reply was cut off by the output limit.", progress)?;
            } else if reply.calls().next().is_some() {
                progress.answering = Answering::default();
                self.run_calls(task, &reply, progress).await?;
                continue;
            } else if finish == Finish::Paused || self.inbox.has_messages() {
                continue;
            }
            let answer = match progress.answering.take(&reply.text(), &finish, self.conversation.offered())? {
                Taken::Answer(answer) => answer,
                Taken::Unusable { problem, nudge } => {
                    self.events.notify(Notice::AskingAgain(problem));
                    self.inbox.add_note(nudge);
                    continue;
                }
            };
            match self.may_end(task, &answer, progress).await {
                // What was typed while the check ran is still to be answered.
                Ok(true) if !self.inbox.has_messages() => return Ok(answer),
                Ok(_) | Err(Stop::Budget(_)) => {}
                Err(stop) => return Err(stop),
            }
        }
    }

    async fn next_reply(&mut self, task: &Task, progress: &mut Progress) -> Result<Completion, Stop> {
        self.deliver_messages(task, progress).await?;
        match self.get_ready(task).await {
            Ok(()) | Err(Stop::Budget(_)) => {}
            Err(stop) => return Err(stop),
        }
        let _turn = task.take_turn().await?;
        self.deliver_messages(task, progress).await?;
        let hooks = self.hooks(task);
        let view = self.views.current();
        let compactor = Compactor { services: &self.services, view: &view, task, events: &self.events, hooks };
        let reply = request::reply(&mut self.model, &mut self.conversation, &compactor);
        let needs_scan = matches!(self.services.policy.mode(), Mode::Ask | Mode::Auto);
        let reply = progress.scan.during(reply, needs_scan.then(|| view.clone()), &task.cancel);
        let meanwhile = async {
            // The request goes out first.
            tokio::task::yield_now().await;
            view.expect_command();
        };
        tokio::join!(reply, meanwhile).0
    }

    /// Waits for what the next request depends on.
    async fn get_ready(&mut self, task: &Task) -> Result<(), Stop> {
        if let Some(connecting) = self.services.servers.connecting() {
            self.events.emit(Event::Activity(Activity::AwaitingServers));
            task.wait_for(connecting).await?;
        }
        let policy = &self.services.policy;
        self.conversation.limit_tools(self.model.most_tools());
        self.conversation.offer_late_tools(&self.services.toolbox, policy);
        if let Some(notice) = self.conversation.surplus_tools_notice(&self.services.toolbox, policy) {
            self.events.notify(notice);
        }
        for guide in self.services.servers.guides() {
            self.conversation.add_server_guide(&guide);
        }
        self.make_room(task, Trigger::IfFull).await.map(drop)
    }

    pub(super) async fn make_room(&mut self, task: &Task, trigger: Trigger<'_>) -> Result<bool, Stop> {
        let hooks = self.hooks(task);
        let compactor =
            Compactor { services: &self.services, view: &self.views.current(), task, events: &self.events, hooks };
        let has_compacted = compactor.make_room(&mut self.model, &mut self.conversation, trigger).await?;
        if has_compacted {
            self.show_context();
        }
        Ok(has_compacted)
    }

    async fn run_calls(&mut self, task: &Task, reply: &Reply, progress: &mut Progress) -> Result<(), Stop> {
        self.events.emit(Event::Activity(Activity::Working));
        let project = self.views.direct().workspace().project();
        if !project.is_dir() {
            let why = format!(
                "The project folder {} is gone. Put it back, and `belay --continue` goes on.",
                project.display()
            );
            self.refuse_calls(task, reply, "Not run: the project folder is gone.", progress)?;
            return Err(Stop::Error(why));
        }
        let mut batch = Batch::new(self.services.clone(), self.caller(task), reply);
        let ended = batch.run(task, &self.inbox).await;
        let finished = batch.close(&Outcome::noted(Status::Cancelled, task.why_not_run(ended.as_ref().err())));
        // Waiting for a command, or stepping through a program's loop in a debugger, is no loop of the model's.
        if finished.iter().any(|each| each.outcome.is_ongoing) {
            progress.repeats = Repeats::default();
        }
        if self.services.policy.role() == Role::Writer {
            progress.evidence.keep_checks(self.views.current()).await;
        }
        let results = self.results(finished, progress);
        let looping = progress.repeats.observe(reply.calls().zip(&results), self.views.current().version());
        self.conversation.add(Message::Results(results))?;
        ended?;
        // A stop or a limit is met again before the next request.
        let _ = task.wait_for(self.views.current().outputs().await_exits()).await;
        match looping {
            Looping::Stop => return Err(Stop::Loop),
            Looping::Tell => self.inbox.add_note(LOOP_WARNING),
            Looping::No => {}
        }
        Ok(())
    }

    /// Answers the calls of a reply without running any.
    fn refuse_calls(&mut self, task: &Task, reply: &Reply, why: &str, progress: &mut Progress) -> Result<(), Stop> {
        let batch = Batch::new(self.services.clone(), self.caller(task), reply);
        let results = self.results(batch.close(&Outcome::noted(Status::Invalid, why)), progress);
        if results.is_empty() { Ok(()) } else { self.conversation.add(Message::Results(results)) }
    }

    fn results(&mut self, calls: Vec<Finished>, progress: &mut Progress) -> Vec<ToolResult> {
        let mut results = Vec::new();
        for mut finished in calls {
            progress.evidence.note_call(&finished, self.events.redactor());
            self.briefing.note_reached(finished.reached.drain(..));
            results.push(finished.into_result());
        }
        results
    }

    /// Returns whether the answer may stand. If not, the model has been told why.
    async fn may_end(&mut self, task: &Task, answer: &str, progress: &mut Progress) -> Result<bool, Stop> {
        // They come first, so that the check sees what they change.
        if let Some(hooks) = self.hooks(task) {
            match hooks.release(answer, &mut progress.send_backs).await? {
                Release::LetGo => {}
                Release::Overruled(warning) => progress.evidence.warnings.push(warning),
                Release::SentBack(note) => {
                    self.inbox.add_note(note);
                    return Ok(false);
                }
            }
        }
        self.passes_check(task, progress).await
    }

    async fn passes_check(&mut self, task: &Task, progress: &mut Progress) -> Result<bool, Stop> {
        // A plan is not yet the work that the check is for, and a delegate has only a part of it.
        let is_whole_work = !self.services.policy.is_planning() && !self.is_delegate();
        let check = self.services.config.settings.check.clone().filter(|_| is_whole_work);
        let Some(line) = check else { return Ok(true) };
        let outcome = self.run_own_command(task, Origin::Check, &line).await?;
        progress.evidence.check_failed = outcome.status != Status::Ok;
        if !progress.evidence.check_failed || progress.hand_backs == MOST_HAND_BACKS {
            return Ok(true);
        }
        progress.hand_backs += 1;
        self.events.notify(Notice::CheckHandedBack { times: progress.hand_backs, most: MOST_HAND_BACKS });
        self.inbox.add_note(format!(
            "You are not done: the user's check `{line}` failed. Fix the cause, then answer again. Its output:\n{}",
            outcome.for_model()
        ));
        Ok(false)
    }

    pub(super) async fn run_own_command(&mut self, task: &Task, origin: Origin, line: &str) -> Result<Outcome, Stop> {
        self.events.emit(Event::Activity(Activity::Working));
        let caller = self.caller(task);
        let cancel = CancellationToken::new();
        let ended = task.see_through(&cancel, self.services.pipeline.run_command(&caller, origin, line, &cancel)).await;
        self.show_changes().await;
        let finished = ended?;
        self.briefing.note_reached(finished.reached);
        Ok(finished.outcome)
    }

    /// Adds what the user typed and what the harness has to say to the conversation.
    async fn deliver_messages(&mut self, task: &Task, progress: &mut Progress) -> Result<(), Stop> {
        // A stopped task sends nothing more. What waits in the inbox starts the next one.
        if task.cancel.is_cancelled() {
            return Err(Stop::Cancelled);
        }
        let mut typed = self.inbox.take_messages();
        if let Some(hooks) = self.hooks(task) {
            hooks.sift(&mut typed, &self.inbox).await;
        }
        for text in &typed {
            progress.repeats = Repeats::default();
            self.events.emit(Event::Steered(text.clone()));
        }
        self.tell_model(task, typed.join("\n\n")).await
    }

    async fn tell_model(&mut self, task: &Task, text: String) -> Result<(), Stop> {
        let view = self.views.current();
        let mut turn = UserTurn { notes: self.inbox.take_notes(), text, images: Vec::new() };
        turn.notes.extend(self.briefing.news(&view));
        if !turn.text.is_empty() {
            let attacher =
                attach::Attacher::new(&self.services, self.caller(task), self.model.endpoint(), &task.cancel);
            self.briefing.note_reached(attacher.attach(&mut turn).await);
            self.briefing.note_reached(attacher.attach_sent(self.inbox.take_attachments(), &mut turn).await);
        }
        turn.notes.extend(self.briefing.guidance(&self.services.config, &view, &mut self.conversation, &self.events));
        if turn.notes.is_empty() && turn.text.is_empty() { Ok(()) } else { self.conversation.add(Message::User(turn)) }
    }

    /// `None` where no hook is set up. A delegate has only those around its calls.
    pub(super) fn hooks(&self, task: &Task) -> Option<TaskHooks> {
        if self.is_delegate() {
            return None;
        }
        let hooks = self.services.pipeline.hooks(|| self.caller(task))?;
        Some(TaskHooks::new(hooks, task.clone(), self.events.clone()))
    }

    fn caller(&self, task: &Task) -> Caller {
        Caller {
            context: self.services.context(self.views.current(), self.conversation.seen(), &self.model),
            views: self.views.clone(),
            events: self.events.clone(),
            budget: task.budget.clone(),
            task: task.id,
            part_of: None,
            delegator: task.delegator.clone(),
        }
    }

    pub(super) fn show_context(&self) {
        let context_use = self.conversation.context_use();
        self.inbox.set_context_use(context_use);
        self.events.emit(Event::Context(Gauge { used: context_use.total, limit: Some(context_use.window) }));
    }

    pub(super) async fn show_changes(&self) {
        report::show_changes(&self.views, self.inbox.shown_scope(), &self.events).await;
    }
}
