//! One of the editor's sessions. It answers requests one at a time, and meanwhile goes on hearing events, answers
//! to its questions, a change of mode and a cancel.

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::cards::{self, Card};
use super::commands::{self, Request};
use super::feed::Feed;
use super::host::Host;
use super::options::{Change, ModeRequest, Options};
use super::prompt::Message;
use super::received::{Block, SessionId};
use super::sent::{StopReason, Update};
use super::wire::{Editor, Error, ErrorCode, Outbox, RequestId, RequestNumber, error};
use crate::config::Config;
use crate::config::prompts::{self, Page};
use crate::protocol::{
    Activity, AgentId, AttemptsCommand, Command, DraftCommand, DraftNotice, DraftReview, DraftStatus, End, Event,
    Exhausted, Link, Mode, Notice, Opening, PlanCommand, Reason, Scope, Standing, Tone,
};

/// How long a new session waits for the list of models. A later one comes as an update.
const PATIENCE_FOR_MODELS: Duration = Duration::from_secs(2);
/// In one turn. A client that approves everything would never leave a draft that cannot be applied.
const MOST_REVIEWS: usize = 5;

pub struct Start {
    pub request: RequestId,
    pub config: Config,
    pub opening: Opening,
    /// The project as the editor names it, which may be through a link.
    pub folder: PathBuf,
    /// Whether the editor wants to see the past.
    pub replays: bool,
    /// Set before the editor hears it.
    pub known_id: Rc<OnceCell<SessionId>>,
}

pub enum Input {
    Prompt { id: RequestId, blocks: Vec<Block> },
    Change { id: RequestId, change: Change, lists_options: bool },
    Describe(RequestId),
    Cancel,
    Reply { request: RequestNumber, result: Value },
}

/// A request that has to wait for the one before.
enum Queued {
    Prompt { id: RequestId, blocks: Vec<Block>, is_cancelled: bool },
    Change { id: RequestId, change: Change, lists_options: bool },
}

/// What has come of the request that is being answered.
#[derive(Default)]
struct Progress {
    is_cancelled: bool,
    end: Option<End>,
    exhausted: Option<Exhausted>,
    review: Option<Box<DraftReview>>,
    has_plan_to_offer: bool,
    /// The newest event that is only ever sent on request.
    listing: Option<Event>,
}

pub struct Session {
    link: Link,
    inputs: mpsc::UnboundedReceiver<Input>,
    outbox: Outbox,
    feed: Feed,
    folder: PathBuf,
    prompts: BTreeMap<String, Page>,
    replays: bool,
    options: Options,
    draft: DraftStatus,
    standing: Standing,
    /// One waits for a decision.
    has_plan: bool,
    queue: VecDeque<Queued>,
    progress: Progress,
    is_settled: bool,
    is_closing: bool,
}

impl Session {
    /// Answers the request that opens it, and ends once `inputs` has closed.
    pub async fn run(host: &impl Host, editor: Rc<Editor>, start: Start, inputs: mpsc::UnboundedReceiver<Input>) {
        let Start { request, config, opening, folder, replays, known_id } = start;
        // The session tells of the files that cannot be read.
        let prompts = prompts::all(&config, &mut Vec::new());
        let is_new = opening == Opening::New;
        let (mut link, ended) = match host.open(config, opening).await {
            Ok(opened) => opened,
            Err(cause) => return refuse(&editor, request, inputs, &format!("{cause:#}")),
        };
        let mut early = Vec::new();
        let info = loop {
            match link.events.recv().await.map(|envelope| envelope.into_event()) {
                Some(Event::Session(info)) => break info,
                Some(event) => early.push(event),
                None => return refuse(&editor, request, inputs, &gone().message),
            }
        };
        let outbox = Outbox { editor, session: known_id.get_or_init(|| info.id.clone()).clone() };
        let mut session = Self {
            feed: Feed::new(outbox.clone(), link.commands.clone(), folder.clone()),
            options: Options::new(outbox.clone(), info),
            link,
            inputs,
            outbox,
            folder,
            prompts,
            replays,
            draft: DraftStatus::default(),
            standing: Standing::default(),
            has_plan: false,
            queue: VecDeque::new(),
            progress: Progress::default(),
            is_settled: true,
            is_closing: false,
        };
        early.into_iter().for_each(|event| session.take_event(event));
        session.introduce(request, is_new).await;
        session.serve().await;
        drop(session);
        let _ = ended.await;
    }

    async fn introduce(&mut self, request: RequestId, is_new: bool) {
        if let Err(error) = self.settle().await {
            return self.outbox.editor.respond(request, Err(error));
        }
        self.send(Command::ListModels);
        let listed = async { while !self.options.is_complete() && self.idle().await.is_ok() {} };
        let _ = timeout(PATIENCE_FOR_MODELS, listed).await;
        let mut description = self.options.describe();
        if is_new {
            description["sessionId"] = json!(self.outbox.session);
        }
        self.outbox.editor.respond(request, Ok(description));
        self.outbox.update(Update::Commands { available_commands: commands::all(&self.prompts) });
    }

    async fn serve(&mut self) {
        loop {
            let (id, result) = match self.queue.pop_front() {
                Some(Queued::Prompt { id, is_cancelled: true, .. }) => (id, Ok(stopped(StopReason::Cancelled))),
                Some(Queued::Prompt { id, blocks, .. }) => (id, self.prompt(blocks).await.map(stopped)),
                Some(Queued::Change { id, change, lists_options }) => {
                    (id, self.change(change).await.map(|options| if lists_options { options } else { json!({}) }))
                }
                None if self.is_closing && !self.options.awaits_mode() => return,
                None if self.idle().await.is_err() => return,
                None => continue,
            };
            self.outbox.editor.respond(id, result);
        }
    }

    fn send(&self, command: Command) {
        let _ = self.link.commands.send(command);
    }

    /// A step while no request is being answered.
    async fn idle(&mut self) -> Result<(), Error> {
        if let Some(command) = self.options.next_inquiry() {
            self.send(command);
        }
        self.step().await
    }

    /// Takes in the next thing that happens. It fails only if the session has died.
    async fn step(&mut self) -> Result<(), Error> {
        let output_due = self.feed.calls.output_due();
        tokio::select! {
            biased;
            input = self.inputs.recv(), if !self.is_closing => match input {
                Some(input) => self.take_input(input),
                None => {
                    self.is_closing = true;
                    self.cancel();
                }
            },
            () = sleep_until(output_due.unwrap_or_else(Instant::now)), if output_due.is_some() => {
                self.feed.calls.send_output();
            }
            envelope = self.link.events.recv() => {
                let envelope = envelope.ok_or_else(gone)?;
                match envelope.agent() {
                    AgentId::Main => self.take_event(envelope.into_event()),
                    agent => self.feed.take_from(agent, envelope.into_event()),
                }
            }
        }
        Ok(())
    }

    /// Waits until the session has done all that was sent, and the editor has heard of it.
    async fn settle(&mut self) -> Result<(), Error> {
        self.send(Command::Settle);
        self.is_settled = false;
        while !self.is_settled || self.feed.calls.awaits_changes() {
            self.step().await?;
        }
        Ok(())
    }

    /// Returns the listing that it gave, if any.
    async fn carry_out(&mut self, command: Command) -> Result<Option<Event>, Error> {
        self.progress.listing = None;
        self.send(command);
        self.settle().await?;
        Ok(self.progress.listing.take())
    }

    /// Waits for the user's answer, and for what that sets off.
    async fn ask(&mut self, card: Card) -> Result<(), Error> {
        if self.progress.is_cancelled {
            return Ok(());
        }
        self.feed.questions.ask_own(card);
        while self.feed.questions.has_own() {
            self.step().await?;
        }
        self.settle().await
    }

    fn take_input(&mut self, input: Input) {
        match input {
            Input::Prompt { id, blocks } => self.queue.push_back(Queued::Prompt { id, blocks, is_cancelled: false }),
            // A mode takes effect in the middle of a task, and may answer the question that it waits at.
            Input::Change { id, change: Change::Mode(mode), lists_options } => {
                self.options.await_mode(ModeRequest { id, mode, lists_options });
                self.send(Command::SetMode(mode));
            }
            Input::Change { id, change, lists_options } => {
                self.queue.push_back(Queued::Change { id, change, lists_options })
            }
            Input::Describe(id) => self.outbox.editor.respond(id, Ok(self.options.describe())),
            Input::Cancel => self.cancel(),
            Input::Reply { request, result } => {
                let Some(answer) = self.feed.questions.take_reply(request, result) else { return };
                if answer.is_dismissed {
                    self.stop_task();
                }
                if answer.needs_words {
                    self.feed.stop_for_words();
                }
                if let Some(command) = answer.command {
                    self.send(command);
                }
            }
        }
    }

    fn cancel(&mut self) {
        self.stop_task();
        for queued in &mut self.queue {
            if let Queued::Prompt { is_cancelled, .. } = queued {
                *is_cancelled = true;
            }
        }
    }

    fn stop_task(&mut self) {
        self.progress.is_cancelled = true;
        self.feed.questions.withdraw_own();
        self.send(Command::Cancel);
    }

    fn take_event(&mut self, event: Event) {
        match &event {
            Event::Notice(Notice::Failed(why)) => self.options.take_refusal(why.clone()),
            Event::Activity(Activity::BudgetReached(limit)) => self.progress.exhausted = Some(*limit),
            Event::End(end) => self.progress.end = Some((**end).clone()),
            _ => {}
        }
        match event {
            Event::Settled => self.is_settled = true,
            Event::Past(events) => self.feed.take_past(events, self.replays),
            Event::Session(info) => self.options.take_info(info),
            Event::Models(names) => self.options.take_models(names),
            Event::Efforts(levels) => self.options.take_efforts(levels),
            Event::Draft(status) => self.draft = status,
            Event::DraftReview(review) => self.progress.review = review,
            Event::Plan(plan) => {
                // A mode that is picked while the plan is on offer ends the planning.
                if self.progress.has_plan_to_offer {
                    self.feed.questions.withdraw_own();
                }
                self.has_plan = plan.is_some();
                self.progress.has_plan_to_offer = self.has_plan;
            }
            Event::Standing(standing) => self.standing = standing,
            Event::Changes(Scope::Session, _)
            | Event::RevertPlan(..)
            | Event::Rules(_)
            | Event::Servers(_)
            | Event::ContextUse(_) => self.progress.listing = Some(event),
            other => self.feed.take(other),
        }
    }

    async fn change(&mut self, change: Change) -> Result<Value, Error> {
        self.options.begin_change();
        change.commands().into_iter().for_each(|command| self.send(command));
        self.settle().await?;
        self.options.end_change()
    }

    async fn prompt(&mut self, blocks: Vec<Block>) -> Result<StopReason, Error> {
        let message = Message::of(blocks, &self.folder)?;
        self.progress = Progress::default();
        self.feed.start_turn();
        let result = self.take_turn(message).await;
        self.feed.end_turn();
        result?;
        let Progress { is_cancelled, end, exhausted, .. } = std::mem::take(&mut self.progress);
        match end {
            _ if is_cancelled => Ok(StopReason::Cancelled),
            None => Ok(StopReason::EndTurn),
            Some(end) => match (end.reason, exhausted) {
                (Reason::Answer, _) => Ok(StopReason::EndTurn),
                (Reason::Cancelled, _) if self.feed.awaits_words() => Ok(StopReason::EndTurn),
                (Reason::Cancelled, _) => Ok(StopReason::Cancelled),
                (Reason::Budget, Some(Exhausted::Tokens(_) | Exhausted::Cost(_))) => Ok(StopReason::MaxTokens),
                (Reason::Budget | Reason::Loop, _) => Ok(StopReason::MaxTurnRequests),
                (Reason::Error, _) => Err(error(ErrorCode::InternalError, end.text)),
            },
        }
    }

    async fn take_turn(&mut self, message: Message) -> Result<(), Error> {
        let mut reviews = self.options.mode() == Mode::Draft;
        match commands::interpret(message.text, &self.prompts, self.feed.last_task()) {
            Err(refusal) => self.feed.note(Tone::Warning, &refusal),
            Ok(Request::Say(text)) => {
                self.send(Command::Attach(message.attachments));
                self.carry_out(Command::Say(text)).await?;
            }
            Ok(Request::Plan(task)) if task.is_empty() && self.has_plan => self.progress.has_plan_to_offer = true,
            Ok(Request::Plan(task)) => {
                if task.is_empty() {
                    self.feed.note(Tone::Info, "Say what to plan. Nothing changes until you approve the plan.");
                }
                self.send(Command::Attach(message.attachments));
                self.carry_out(Command::Plan(PlanCommand::Start(task))).await?;
            }
            Ok(Request::Attempts(lineup, task)) => {
                self.send(Command::Attach(message.attachments));
                self.carry_out(Command::Attempts(AttemptsCommand::Start(lineup, task))).await?;
                reviews = self.options.mode() == Mode::Draft;
            }
            Ok(Request::Send(command)) => match self.carry_out(command).await? {
                Some(Event::Rules(rules)) => self.feed.tell(commands::rules(&rules)),
                Some(Event::Servers(servers)) => self.feed.tell(commands::servers(&servers)),
                Some(Event::ContextUse(used)) => self.feed.tell(commands::context(used)),
                Some(Event::RevertPlan(revert, plan)) => match cards::for_revert(&revert, &plan, &self.folder) {
                    Ok(card) => self.ask(card).await?,
                    Err(words) => self.feed.tell(words),
                },
                _ => {}
            },
            Ok(Request::Change(change)) => {
                let is_mode = matches!(change, Change::Mode(_) | Change::Plan);
                // The session itself tells of a refusal, and of another model or effort.
                if self.change(change).await.is_ok() && is_mode {
                    self.feed.note(Tone::Info, &format!("The mode is now {}.", self.options.mode_name()));
                }
            }
            Ok(Request::ShowChanges) if self.draft.is_pending => {
                reviews = true;
                self.carry_out(Command::Draft(DraftCommand::Review)).await?;
            }
            Ok(Request::ShowChanges) => {
                if let Some(Event::Changes(_, changes)) = self.carry_out(Command::ShowChanges(Scope::Session)).await? {
                    self.feed.show_changes(&changes);
                }
            }
            Ok(Request::DiscardDraft) if self.draft.is_pending => self.ask(cards::for_discarding(self.draft)).await?,
            Ok(Request::DiscardDraft) => self.feed.note(Tone::Info, &DraftNotice::NonePending.to_string()),
            Ok(Request::ForgetRule(rule)) => self.forget_rule(rule).await?,
        }
        if self.progress.has_plan_to_offer {
            self.offer_plan().await?;
            reviews = self.options.mode() == Mode::Draft;
        }
        if reviews && self.progress.review.is_some() {
            self.review_draft().await?;
        }
        if self.feed.awaits_words() && !self.progress.is_cancelled {
            self.feed.note(Tone::Info, "The model waits for your answer: send it as your next message.");
        }
        Ok(())
    }

    /// An approved plan is carried out in the same turn.
    async fn offer_plan(&mut self) -> Result<(), Error> {
        self.ask(cards::for_plan(&self.options.working_modes())).await?;
        if self.has_plan {
            self.feed.note(Tone::Info, "Still planning: say what to change, or decide with /plan.");
        }
        Ok(())
    }

    async fn forget_rule(&mut self, text: String) -> Result<(), Error> {
        let Some(Event::Rules(rules)) = self.carry_out(Command::ListRules).await? else { return Ok(()) };
        if rules.iter().any(|rule| rule.text == text && rule.allowed_by.is_some()) {
            self.carry_out(Command::ForgetRule(text)).await?;
        } else {
            self.feed.note(Tone::Warning, &format!("There is no allow rule {text}. /rules lists them."));
        }
        Ok(())
    }

    /// Work that was cut short is not offered, because some clients approve whatever they are asked.
    async fn review_draft(&mut self) -> Result<(), Error> {
        for _ in 0..MOST_REVIEWS {
            let is_finished = self.progress.end.as_ref().is_none_or(|end| end.reason == Reason::Answer);
            let Some(review) = self.progress.review.take().filter(|_| is_finished) else { break };
            self.ask(cards::for_draft(&review, self.standing, &self.folder)).await?;
        }
        if self.draft.is_pending {
            self.feed.note(Tone::Info, "The draft is pending: /diff reviews it, and /apply or /discard ends it.");
        }
        Ok(())
    }
}

fn stopped(reason: StopReason) -> Value {
    json!({ "stopReason": reason })
}

fn gone() -> Error {
    error(ErrorCode::InternalError, "the session has ended")
}

/// For a session that could not be opened. Requests that were sent ahead get an answer too.
fn refuse(editor: &Editor, request: RequestId, mut inputs: mpsc::UnboundedReceiver<Input>, why: &str) {
    editor.respond(request, Err(error(ErrorCode::InternalError, why)));
    while let Ok(input) = inputs.try_recv() {
        if let Input::Prompt { id, .. } | Input::Change { id, .. } | Input::Describe(id) = input {
            editor.respond(id, Err(error(ErrorCode::InternalError, why)));
        }
    }
}
