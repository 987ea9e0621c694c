//! The one place that takes the agent's events.

use std::collections::HashMap;

use super::calls::{Background, CallLog};
use super::listings::{self, Choices, Page};
use super::options::{About, Options};
use super::transcript::{Transcript, Voice};
use crate::protocol::{
    Activity, AgentId, AgentInfo, Attempt, CallView, Diff, DraftReview, DraftStatus, End, Event, Gauge, Meter, Mode,
    Notice, PlannedRevert, QuestionId, Reason, Scope, SessionInfo, Standing, TaskId, Tone, WideRevert,
};

/// What an event asks of the panes and the modes, beyond drawing the new state.
pub enum Update {
    NewSession,
    TaskStarted,
    /// A call has put a question.
    Asked,
    /// A queued message goes back to the composer.
    Unsaid(String),
    /// With the message that was taken back, if the transcript had it.
    Rewound(Option<String>),
    Changes(Scope, Vec<Diff>),
    /// A review has come. With `is_first`, it takes the place of no other.
    Review {
        is_first: bool,
    },
    /// The draft has been applied or discarded, or another attempt has taken its place.
    DraftEnded,
    RevertPlan(WideRevert, Vec<PlannedRevert>),
    /// It is not in the transcript yet, because it is to name the key that undoes it.
    Reverted(Notice),
    Files(Vec<String>),
    WholeOutput(String),
    Choices(Choices),
    Page(Page),
}

/// The attempts among which the user can still choose.
#[derive(Clone, Copy)]
pub struct Attempts<'a> {
    /// By number.
    pub all: &'a [Attempt],
    /// The number of the one that is the draft.
    pub chosen: u32,
}

#[derive(Default)]
pub struct SessionState {
    info: SessionInfo,
    activity: Activity,
    is_streaming: bool,
    meter: Meter,
    context: Gauge,
    standing: Standing,
    task: TaskId,
    /// Messages that the model has not had yet, oldest first.
    queued: Vec<String>,
    transcript: Transcript,
    /// Those of the delegates and the attempts.
    other_transcripts: HashMap<AgentId, Transcript>,
    calls: CallLog,
    /// Those of the newest task.
    attempts: Vec<Attempt>,
    chosen_attempt: Option<u32>,
    draft: DraftStatus,
    review: Option<Box<DraftReview>>,
    inquiry: Option<Options>,
    plan: Option<Options>,
    /// The newest answer, or the plan as it was last edited.
    last_answer: String,
    /// A task runs, as opposed to a command of the user's.
    is_in_task: bool,
}

impl SessionState {
    /// `info` and `meter` are shown until the agent has sent its own.
    pub fn new(info: SessionInfo, meter: Meter) -> Self {
        Self { info, meter, ..Self::default() }
    }

    pub fn apply(&mut self, agent: AgentId, event: Event) -> Vec<Update> {
        if agent.is_main() { self.take(event) } else { self.take_from(agent, event) }
    }

    /// What a delegate or an attempt says of its files and its window is not the session's.
    fn take_from(&mut self, agent: AgentId, event: Event) -> Vec<Update> {
        let transcript = self.other_transcripts.entry(agent).or_default();
        match event {
            Event::Activity(Activity::AwaitingModel) => transcript.start_reply(),
            Event::Text(text) => transcript.stream(Voice::Model, &text),
            Event::Reasoning(text) => transcript.stream(Voice::Reasoning, &text),
            Event::ReplyDiscarded => transcript.discard_reply(),
            Event::Meter(used) => self.calls.set_used(agent, used),
            Event::Notice(notice) => {
                transcript.push(Voice::Harness(notice.tone()), notice.to_string());
                self.note(notice.tone(), agent.label(&notice));
            }
            Event::Inquiry(inquiry) => self.inquiry = inquiry.map(|each| Options::of_inquiry(each.asked_by(agent))),
            Event::Call(_) | Event::Output { .. } | Event::Serving { .. } | Event::Background { .. } => {
                return self.take(event);
            }
            _ => {}
        }
        Vec::new()
    }

    fn take(&mut self, event: Event) -> Vec<Update> {
        let mut updates = Vec::new();
        match event {
            Event::Draft(draft) => {
                self.draft = draft;
                if !draft.is_pending {
                    self.review = None;
                    updates.push(Update::DraftEnded);
                }
            }
            // It was made just before the task began.
            Event::DraftReview(_) if self.is_in_task => {}
            Event::DraftReview(review) => {
                if review.is_some() {
                    updates.push(Update::Review { is_first: self.review.is_none() });
                }
                self.review = review;
            }
            Event::Session(info) => {
                if info.id != self.info.id {
                    // What came before the first session, such as a server's failure, is about that one.
                    if !self.info.id.is_empty() {
                        self.forget_session();
                    }
                    updates.push(Update::NewSession);
                } else if info.is_planning != self.info.is_planning {
                    self.note_planning(&info);
                }
                if self.info.mode == Mode::Draft && info.mode != Mode::Draft {
                    self.review = None;
                }
                self.info = info;
            }
            Event::Past(events) => {
                for event in events {
                    updates.extend(self.take(event));
                }
                self.close_past();
                self.is_in_task = false;
            }
            Event::TaskStarted { task, text } => {
                self.task = task;
                self.is_in_task = true;
                self.review = None;
                self.activity = Activity::Working;
                self.queued.clear();
                self.attempts.clear();
                self.transcript.push(Voice::User(Some(task)), text);
                updates.push(Update::TaskStarted);
            }
            Event::Queued(text) => self.queued.push(text),
            Event::Steered(text) => {
                if !self.queued.is_empty() {
                    self.queued.remove(0);
                }
                self.transcript.push(Voice::User(None), text);
            }
            Event::Unsaid(text) => {
                // An answer that came too late was never among them.
                if let Some(index) = self.queued.iter().rposition(|queued| *queued == text) {
                    self.queued.remove(index);
                }
                updates.push(Update::Unsaid(text));
            }
            Event::Activity(activity) => {
                match &activity {
                    Activity::Idle => self.is_in_task = false,
                    Activity::AwaitingModel => self.transcript.start_reply(),
                    Activity::BudgetReached(limit) => self.note(Tone::Warning, limit.to_string()),
                    _ => {}
                }
                self.activity = activity;
                self.is_streaming = false;
            }
            Event::Text(text) => {
                self.is_streaming = true;
                self.transcript.stream(Voice::Model, &text);
            }
            Event::Reasoning(text) => self.transcript.stream(Voice::Reasoning, &text),
            Event::ReplyDiscarded => self.transcript.discard_reply(),
            Event::Call(view) => updates.extend(self.take_call(*view)),
            Event::Agent(info) => self.take_agent(*info),
            Event::ChosenAttempt(number) => updates.extend(self.take_chosen_attempt(number)),
            Event::Output { id, text } => {
                self.calls.set_output(&id, text);
                self.show_output_in_transcript(&id);
            }
            Event::Inquiry(inquiry) => self.inquiry = inquiry.map(Options::of_inquiry),
            Event::Plan(plan) => self.take_plan(plan),
            Event::Serving { id, served } => self.calls.add_served(&id, served),
            Event::Background { id, ended } => {
                self.calls.set_background(&id, ended.map_or(Background::Running, Background::Ended));
            }
            Event::Notice(notice @ Notice::Reverted { is_undo: false, .. }) => updates.push(Update::Reverted(notice)),
            Event::Notice(notice) => self.note(notice.tone(), notice.to_string()),
            Event::Context(context) => self.context = context,
            Event::Meter(meter) => self.take_meter(meter),
            Event::Standing(standing) => self.standing = standing,
            Event::Changes(scope, changes) => updates.push(Update::Changes(scope, changes)),
            Event::RevertPlan(revert, plan) => updates.push(Update::RevertPlan(revert, plan)),
            Event::Files(files) => updates.push(Update::Files(files)),
            Event::WholeOutput(text) => updates.push(Update::WholeOutput(text)),
            Event::Rules(rules) => updates.extend(self.offer(listings::rules(rules))),
            Event::Models(names) => updates.extend(self.offer(listings::models(names))),
            Event::Efforts(levels) => updates.extend(self.offer(listings::efforts(levels))),
            Event::Sessions(sessions) => updates.extend(self.offer(listings::sessions(sessions))),
            Event::Servers(servers) => updates.push(Update::Page(listings::servers(servers))),
            Event::ContextUse(used) => updates.push(Update::Page(listings::context(used))),
            Event::Settled => {}
            Event::Rewound(task) => {
                self.calls.rewind(task);
                updates.push(Update::Rewound(self.transcript.rewind(task)));
                self.note(Tone::Info, "Went back to before that message.");
            }
            Event::End(end) => {
                self.transcript.push_report(&end);
                self.attempts = end.report.attempts;
                self.last_answer = end.text;
            }
        }
        updates
    }

    fn take_call(&mut self, view: CallView) -> Option<Update> {
        let is_next = view.question().is_some() && !self.calls.has_question_apart_from(&view);
        let id = view.id.clone();
        self.calls.update(view);
        if let Some(call) = self.calls.find(&id).filter(|call| !call.view.is_hook()) {
            self.other_transcripts.get_mut(&call.view.agent).unwrap_or(&mut self.transcript).update_call(call);
        }
        is_next.then_some(Update::Asked)
    }

    fn take_agent(&mut self, info: AgentInfo) {
        // No call stands for an attempt, and a small screen has only the conversation.
        if info.call.is_none() && info.end.is_none() {
            self.note(Tone::Info, format!("{} has started, with {}.", info.id, info.model));
        }
        let is_known = self.calls.branch(info.id).is_some();
        let transcript = self.other_transcripts.entry(info.id).or_default();
        match &info.end {
            Some(end) if is_known => transcript.push_report(end),
            _ => transcript.push(Voice::User(None), info.prompt.clone()),
        }
        self.calls.update_branch(info);
    }

    /// Each agent of the past has come once, before its calls, so its answer and its report are still to be shown.
    fn close_past(&mut self) {
        for branch in self.calls.branches() {
            let transcript = self.other_transcripts.entry(branch.info.id).or_default();
            let Some(end @ End { reason, text, .. }) = branch.end() else { continue };
            if *reason == Reason::Answer {
                transcript.push(Voice::Model, text.clone());
            }
            transcript.push_report(end);
        }
    }

    fn take_chosen_attempt(&mut self, number: Option<u32>) -> Option<Update> {
        let earlier = std::mem::replace(&mut self.chosen_attempt, number);
        match (earlier, number) {
            (Some(_), Some(number)) => {
                // The report just above is on the best one.
                if let Some(attempt) = self.attempts.iter().find(|attempt| attempt.number == number) {
                    let (tone, verdict) = attempt.verdict();
                    self.note(tone, format!("The draft is now attempt {number}: {verdict}."));
                }
                self.review = None;
                return Some(Update::DraftEnded);
            }
            (None, Some(_)) if !self.attempts.is_empty() => {
                self.note(Tone::Info, "You can still choose among those attempts: /attempts shows their table.");
            }
            (Some(kept), None) if self.attempts.len() > 1 => {
                self.note(Tone::Info, format!("Removed all attempts but number {kept}."));
            }
            _ => {}
        }
        None
    }

    fn note_planning(&mut self, info: &SessionInfo) {
        if info.is_planning {
            self.note(Tone::Info, "Planning: the model only reads, and answers with a plan for you to approve.");
        } else {
            self.note(Tone::Info, format!("Planning is over. The mode is {}.", info.mode.name()));
        }
    }

    /// The model's own plan is in the transcript already, as its answer.
    fn take_plan(&mut self, plan: Option<String>) {
        let plan = plan.filter(|plan| !plan.trim().is_empty());
        if let Some(edited) = plan.as_ref().filter(|plan| **plan != self.last_answer) {
            self.last_answer.clone_from(edited);
            self.note(Tone::Info, "The plan, as you edited it:");
            self.transcript.push(Voice::Model, edited.clone());
        }
        self.plan = plan.map(|plan| Options::of_plan(plan, self.info.sandbox));
    }

    /// A background command that has outlived a rewind has no entry any more.
    fn show_output_in_transcript(&mut self, id: &str) {
        for call in self.calls.showing_output_of(id) {
            let transcript = self.other_transcripts.get_mut(&call.view.agent).unwrap_or(&mut self.transcript);
            if transcript.has_call(&call.view.id) {
                transcript.update_call(call);
            }
        }
    }

    /// A command of the user's has a budget of its own. The last task's counts stay on show through it.
    fn take_meter(&mut self, meter: Meter) {
        let has_counts_to_keep = self.task > 0 && self.meter.turns.used > 0;
        if has_counts_to_keep && !self.is_in_task && meter.tokens.used == 0 {
            self.meter.running_since = meter.running_since;
        } else {
            self.meter = meter;
        }
    }

    fn offer(&mut self, choices: Choices) -> Option<Update> {
        if choices.choices.is_empty() {
            self.note(Tone::Info, choices.when_empty);
            return None;
        }
        Some(Update::Choices(choices))
    }

    fn forget_session(&mut self) {
        self.transcript = Transcript::default();
        self.other_transcripts.clear();
        self.calls = CallLog::default();
        self.attempts.clear();
        self.chosen_attempt = None;
        self.standing = Standing::default();
        self.context = Gauge::default();
        self.task = 0;
        self.plan = None;
        self.draft = DraftStatus::default();
        self.review = None;
    }

    /// Adds a note in the harness's voice.
    pub fn note(&mut self, tone: Tone, text: impl Into<String>) {
        self.transcript.push(Voice::Harness(tone), text.into());
    }

    /// The question is over as far as the screen goes, even before the agent has said so.
    pub fn mark_answered(&mut self, call: &str) {
        self.calls.mark_answered(call);
    }

    /// The same, for the question about the budget.
    pub fn mark_budget_extended(&mut self) {
        self.activity = Activity::Working;
    }

    /// The same, for the review of a draft. If the draft is not applied, the session sends another.
    pub fn mark_review_answered(&mut self) {
        self.review = None;
    }

    /// The same, for the model's question.
    pub fn take_inquiry(&mut self) -> Option<QuestionId> {
        match self.inquiry.take()?.about {
            About::Inquiry(id) => Some(id),
            About::Plan(_) => None,
        }
    }

    /// The model's question or, while nothing runs, the plan that waits for a decision.
    pub fn options(&self) -> Option<&Options> {
        self.inquiry.as_ref().or(self.plan.as_ref().filter(|_| !self.is_busy()))
    }

    /// Whether a call, a question or a plan waits for the user.
    pub fn is_asking(&self) -> bool {
        self.calls.is_asking() || self.options().is_some()
    }

    pub fn draft(&self) -> DraftStatus {
        self.draft
    }

    pub fn newest_review(&self) -> Option<&DraftReview> {
        self.review.as_deref()
    }

    /// `None` while anything runs, because that may change the draft.
    pub fn review(&self) -> Option<&DraftReview> {
        self.newest_review().filter(|_| !self.is_busy())
    }

    /// Whether a draft is pending, and the session works in it.
    pub fn is_in_pending_draft(&self) -> bool {
        self.draft.is_pending && self.info.mode == Mode::Draft
    }

    pub fn info(&self) -> &SessionInfo {
        &self.info
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn is_busy(&self) -> bool {
        self.activity != Activity::Idle
    }

    pub fn is_at_budget(&self) -> bool {
        matches!(self.activity, Activity::BudgetReached(_))
    }

    pub fn is_streaming(&self) -> bool {
        self.is_streaming
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    pub fn context(&self) -> Gauge {
        self.context
    }

    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// The newest task; 0 before the first.
    pub fn task(&self) -> TaskId {
        self.task
    }

    pub fn newest_queued(&self) -> Option<&str> {
        self.queued.last().map(String::as_str)
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// That of a delegate or an attempt.
    pub fn transcript_of(&self, agent: AgentId) -> Option<&Transcript> {
        self.other_transcripts.get(&agent)
    }

    pub fn attempts(&self) -> Option<Attempts<'_>> {
        let chosen = self.chosen_attempt.filter(|_| !self.attempts.is_empty() && !self.is_busy())?;
        Some(Attempts { all: &self.attempts, chosen })
    }

    /// The same, if the session works in the draft that the chosen one is.
    pub fn attempts_under_review(&self) -> Option<Attempts<'_>> {
        self.attempts().filter(|_| self.info.mode == Mode::Draft)
    }

    pub fn calls(&self) -> &CallLog {
        &self.calls
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_that_comes_before_the_first_session_stays_until_the_second() {
        let mut state = SessionState::default();
        state.note(Tone::Warning, "The server is not available.");
        for (id, notes) in [("first", 1), ("second", 0)] {
            state.apply(AgentId::Main, Event::Session(SessionInfo { id: id.into(), ..SessionInfo::default() }));
            assert_eq!(state.transcript().entries().len(), notes);
        }
    }
}
