//! Decides about the connections of one call, and says what came of them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};

use super::caller::Caller;
use super::connection_call::{ConnectionCall, Referee, Ruling};
use crate::config::{Destination, HostPort, Rule};
use crate::policy::Verdict;
use crate::process::Output;
use crate::protocol::{CallView, Decider, Event, Mode, Notice, Origin, Risk, Served};
use crate::sandbox::network::{Permit, Permits, Sighting};
use crate::sandbox::{Grants, NetworkGrant};
use crate::text;

/// Beyond this many, a command that scans ports is refused without a record of each.
const MOST_DESTINATIONS: usize = 100;
const MOST_QUESTIONS: usize = 25;
const MOST_NAMED: usize = 8;

pub struct Connections {
    caller: Caller,
    /// `None` in a preview, which gets no connection and no question.
    referee: Option<Referee>,
    call: CallView,
    has_every_host: bool,
    /// How many questions are open.
    waiting: watch::Sender<usize>,
    state: Mutex<State>,
    output: OnceLock<Arc<Output>>,
}

#[derive(Default)]
struct State {
    /// Opened by the call's approval, or by an answer about another host of the same package manager.
    granted: HashMap<Destination, Decider>,
    /// Each destination is decided once, however many connections wait for it.
    rulings: HashMap<Destination, Arc<OnceCell<Ruling>>>,
    in_order: Vec<Destination>,
    questions: usize,
    sightings: Vec<String>,
    has_sent_datagrams: bool,
}

/// Counts a question as open for as long as it lives.
struct Waiting<'a>(&'a watch::Sender<usize>);

impl<'a> Waiting<'a> {
    fn start(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Connections {
    pub fn new(referee: Referee, caller: &Caller, call: &CallView, grants: &Grants) -> Self {
        let mut state = State::default();
        // The sandbox knows a socket by its real path.
        let sockets = grants.sockets.iter().filter_map(|path| path.canonicalize().ok()).map(Destination::Socket);
        for destination in grants.hosts.iter().cloned().chain(sockets) {
            state.granted.insert(destination, call.decided_by.clone().unwrap_or(Decider::User));
        }
        Self {
            referee: Some(referee),
            call: call.clone(),
            has_every_host: grants.network == NetworkGrant::AllButDenied,
            state: Mutex::new(state),
            ..Self::for_preview(caller)
        }
    }

    pub fn for_preview(caller: &Caller) -> Self {
        Self {
            caller: caller.clone(),
            referee: None,
            call: CallView::default(),
            has_every_host: false,
            waiting: watch::Sender::new(0),
            state: Mutex::default(),
            output: OnceLock::new(),
        }
    }

    /// So that they can be read with the output of a command that still runs.
    pub fn keep_notes_in(&self, output: &Arc<Output>) {
        self.output.get_or_init(|| output.clone());
    }

    fn update_notes(&self) {
        if let Some(output) = self.output.get() {
            output.set_notes(self.notes(""));
        }
    }

    /// Ends when the command has run for `limit`, not counting the time in which a question was open.
    pub async fn time_runs_out(&self, limit: Duration, is_background: bool) {
        let mut waiting = self.waiting.subscribe();
        let mut left = limit;
        loop {
            let since = Instant::now();
            if tokio::time::timeout(left, waiting.wait_for(|count| *count > 0)).await.is_err() {
                return;
            }
            left = left.saturating_sub(since.elapsed());
            // The agent goes on working beside a background command, so its time is not free then.
            let _free_time = (!is_background).then(|| self.caller.budget.start_question());
            let _ = waiting.wait_for(|count| *count == 0).await;
        }
    }

    /// Whether a later call of the same caller could get the user's approval.
    pub fn can_ask(&self) -> bool {
        let context = &self.caller.context;
        context.is_attended && context.policy.mode() != Mode::ReadOnly
    }

    /// Those that were refused, or were never answered.
    pub fn missed(&self) -> Vec<Destination> {
        let state = self.state.lock();
        let is_open = |destination: &Destination| state.rulings[destination].get().is_some_and(Ruling::is_allowed);
        state.in_order.iter().filter(|destination| !is_open(destination)).cloned().collect()
    }

    /// For the model. `output` is what the command has printed.
    pub fn notes(&self, output: &str) -> Vec<String> {
        let missed = self.missed();
        let state = self.state.lock();
        let mut notes = Vec::new();
        for destination in missed.iter().take(MOST_NAMED) {
            notes.push(match state.rulings[destination].get() {
                Some(ruling) => format!("The sandbox refused the connection to {destination}. {}", ruling.reason),
                None => format!(
                    "The connection to {destination} has had no answer from the user. The rule {} opens it.",
                    Rule::to_connect(destination)
                ),
            });
        }
        if missed.len() > MOST_NAMED {
            notes.push(format!("Also refused: {}.", text::list_some(&missed[MOST_NAMED..], 20)));
        }
        notes.extend(state.sightings.iter().cloned());
        // Many programs try a datagram socket only to learn their own address, and go on without.
        if state.has_sent_datagrams && missed.is_empty() && output.to_lowercase().contains("unreach") {
            let way = if self.can_ask() { "call again with `network` true" } else { "the user has to give --network" };
            notes.push(format!("Only TCP leaves the sandbox. For UDP or ping, {way}."));
        }
        notes
    }

    fn verdict(&self, destination: &Destination) -> Verdict {
        let verdict = self.caller.context.policy.judge_connection(destination).verdict;
        let by_grant = match destination {
            Destination::Host(_) if self.has_every_host => self.call.decided_by.clone(),
            _ => self.state.lock().granted.get(destination).cloned(),
        };
        match (verdict, by_grant) {
            (Verdict::Ask { .. }, Some(by)) => Verdict::Allow { by },
            (verdict, _) => verdict,
        }
    }

    /// `None` if there are too many.
    fn ruling_for(&self, destination: &Destination) -> Option<Arc<OnceCell<Ruling>>> {
        let is_allowed_now = self.is_allowed(destination);
        let mut state = self.state.lock();
        match state.rulings.get(destination) {
            // A rule has been added or removed since.
            Some(earlier) if earlier.get().is_some_and(|ruling| ruling.is_allowed() != is_allowed_now) => {}
            Some(earlier) => return Some(earlier.clone()),
            None if state.in_order.len() >= MOST_DESTINATIONS && !is_allowed_now => return None,
            None => state.in_order.push(destination.clone()),
        }
        Some(state.rulings.entry(destination.clone()).insert_entry(Arc::default()).get().clone())
    }

    async fn rule_on(&self, destination: &Destination, name: Option<&HostPort>) -> Ruling {
        let Some(referee) = &self.referee else {
            return Ruling::refused(Decider::Preview, "A preview has no network.");
        };
        let mut call = ConnectionCall::new(referee, &self.caller, &self.call, destination, name);
        let ruling = loop {
            match self.verdict(destination) {
                Verdict::Allow { by } => break Ruling::allowed(by),
                Verdict::Deny { by, why } => break Ruling::refused(by, format!("Reason: {why}.")),
                Verdict::Ask { .. } if !call.has_asked() && !self.may_ask() => break call.unasked(),
                Verdict::Ask { .. } => {}
            }
            self.update_notes();
            let _waiting = Waiting::start(&self.waiting);
            let Some(ruling) = call.ask().await else { continue };
            if ruling.is_allowed() {
                let opened = call.offered().iter().map(|each| (each.clone(), Decider::User));
                self.state.lock().granted.extend(opened);
                if let Some(terminal) = self.output.get().and_then(|output| output.terminal()) {
                    terminal.add_grant(destination.clone());
                }
                // Another of them may be asking too.
                if call.offered().len() > 1 {
                    referee.approvals.reconsider();
                }
            }
            break ruling;
        };
        call.conclude(&ruling);
        ruling
    }

    /// A fact, a formatter after an edit and a tool that only reads are not on the screen to be asked about.
    fn may_ask(&self) -> bool {
        let is_listed =
            matches!(self.call.origin, Origin::Model | Origin::UserCommand | Origin::Check | Origin::Recheck);
        let only_reads = self.call.validated.as_ref().is_none_or(|validated| validated.risk == Risk::Read);
        let mut state = self.state.lock();
        state.questions += 1;
        is_listed && !only_reads && state.questions <= MOST_QUESTIONS
    }

    fn note(&self, words: String) {
        let sightings = &mut self.state.lock().sightings;
        if !sightings.contains(&words) && sightings.len() < 2 * MOST_NAMED {
            sightings.push(words);
        }
    }

    fn show_server(&self, served: Served) {
        if let Some(output) = self.output.get() {
            output.add_news(served.for_model());
        }
        self.caller.events.notify(Notice::Serving(served.clone()));
        self.caller.events.emit(Event::Serving { id: self.call.id.clone(), served });
    }
}

impl Permits for Connections {
    fn decide<'a>(&'a self, destination: Destination, name: Option<&'a HostPort>) -> BoxFuture<'a, Option<Permit>> {
        Box::pin(async move {
            let ruling = self.ruling_for(&destination)?;
            let is_new = !ruling.initialized();
            let is_allowed = ruling.get_or_init(|| self.rule_on(&destination, name)).await.is_allowed();
            if is_new {
                self.update_notes();
            }
            if !is_allowed {
                return None;
            }
            let is_granted = self.has_every_host || self.state.lock().granted.contains_key(&destination);
            let is_named = is_granted || self.caller.context.policy.names_destination(&destination);
            Some(if is_named { Permit::Named } else { Permit::Wildcard })
        })
    }

    fn is_allowed(&self, destination: &Destination) -> bool {
        self.referee.is_some() && matches!(self.verdict(destination), Verdict::Allow { .. })
    }

    fn is_denied(&self, destination: &Destination) -> bool {
        matches!(self.verdict(destination), Verdict::Deny { .. })
    }

    fn report(&self, sighting: Sighting) {
        match sighting {
            Sighting::Unreachable { host, why } => {
                self.note(format!("The connection to {host} was allowed, and failed outside: {why}."));
            }
            Sighting::TooManyConnections => self.note(
                "The sandbox refused a connection because too many are open. The user's `ulimit -n` sets that limit."
                    .into(),
            ),
            Sighting::Datagrams => self.state.lock().has_sent_datagrams = true,
            Sighting::Published { port } => self.show_server(Served { port, problem: None }),
            Sighting::NotPublished { port, why } => self.show_server(Served { port, problem: Some(why) }),
        }
        self.update_notes();
    }
}
