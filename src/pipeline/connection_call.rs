//! A command's connections to one destination, as a call of their own: asked about, listed and recorded like any.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::approvals::{Answer, Approvals};
use super::call_log;
use super::caller::Caller;
use crate::config::{Destination, HostPort, Rule};
use crate::journal::Journal;
use crate::policy::{self, Subject, Target};
use crate::protocol::{
    CallState, CallView, Decider, Decision, Effects, Mark, Notice, Origin, Outcome, Question, Risk, RuleOrigin, Status,
    Validated,
};
use crate::text;

/// The parts of the pipeline that a connection needs. A background command keeps them beyond its call.
pub struct Referee {
    pub approvals: Arc<Approvals>,
    pub journal: Arc<Journal>,
}

pub struct Ruling {
    is_allowed: bool,
    by: Decider,
    /// Why it was refused.
    pub reason: String,
}

impl Ruling {
    pub fn allowed(by: Decider) -> Self {
        Self { is_allowed: true, by, reason: String::new() }
    }

    pub fn refused(by: Decider, reason: impl Into<String>) -> Self {
        Self { is_allowed: false, by, reason: reason.into() }
    }

    pub fn is_allowed(&self) -> bool {
        self.is_allowed
    }
}

pub struct ConnectionCall<'a> {
    referee: &'a Referee,
    caller: &'a Caller,
    view: CallView,
    destination: Destination,
    name: Option<&'a HostPort>,
    /// All that one answer opens. Empty until the first question.
    offered: Vec<Destination>,
    why: String,
    typed_rules: Option<String>,
    complaint: Option<String>,
}

impl<'a> ConnectionCall<'a> {
    /// `name` is the permitted name that has led to this address.
    pub fn new(
        referee: &'a Referee,
        caller: &'a Caller,
        command: &CallView,
        destination: &Destination,
        name: Option<&'a HostPort>,
    ) -> Self {
        let arguments = json!({"to": destination.to_string(), "command": command.summary, "call": command.id});
        let view = CallView {
            id: format!("connect-{:08x}", fastrand::u32(..)),
            task: command.task,
            origin: Origin::Connection,
            tool: Rule::CONNECT.into(),
            summary: destination.to_string(),
            validated: Some(Validated { arguments, risk: Risk::Consequential }),
            ..CallView::default()
        };
        Self {
            referee,
            caller,
            view,
            destination: destination.clone(),
            name,
            offered: Vec::new(),
            why: String::new(),
            typed_rules: None,
            complaint: None,
        }
    }

    pub fn has_asked(&self) -> bool {
        !self.offered.is_empty()
    }

    pub fn offered(&self) -> &[Destination] {
        &self.offered
    }

    /// `None` if it has to be judged again.
    pub async fn ask(&mut self) -> Option<Ruling> {
        self.make_offer();
        let rules = self.rules();
        let question = Question {
            id: 0,
            why: self.why.clone(),
            flags: policy::allow_flags(&rules, Rule::CONNECT),
            proposal: Vec::new(),
            applies_draft: false,
            effects: Effects::Evident,
            editable_name: "",
            editable_text: String::new(),
            rules: self.typed_rules.take().unwrap_or_else(|| joined(&rules, "\n")),
            complaint: self.complaint.take(),
        };
        let events = &self.caller.events;
        let view = &mut self.view;
        let show = |id| call_log::show(events, view, CallState::Asking(Box::new(Question { id, ..question })));
        // The question lasts as long as the command does, which ends it by dropping this.
        let Answer::Decided(decision) = self.referee.approvals.ask(&CancellationToken::new(), show).await else {
            return None;
        };
        match decision {
            Decision::Approve(_) => Some(Ruling::allowed(Decider::User)),
            Decision::Always(rules, origin, _) => self.remember(rules, origin),
            Decision::Deny(said) if said.trim().is_empty() => Some(Ruling::refused(Decider::User, "The user said no.")),
            Decision::Deny(said) => Some(Ruling::refused(Decider::User, format!("The user said: {said}"))),
            Decision::Unattended => Some(self.unasked()),
            _ => None,
        }
    }

    /// For when there is nobody to ask.
    pub fn unasked(&mut self) -> Ruling {
        // A question would have shown the flags.
        if !self.has_asked() {
            self.make_offer();
            let flags = policy::allow_flags(&self.rules(), Rule::CONNECT);
            let refused = format!("The sandbox refused the connection to {}", self.destination);
            self.caller.events.notify(Notice::Remedy(format!("{refused}. To allow it: {flags}")));
        }
        let cause = self.name.map_or(String::new(), |name| format!("{name} leads there. "));
        let rules = joined(&self.rules(), " and ");
        Ruling::refused(Decider::NobodyToAsk, format!("{cause}Only the user can open it, by allowing {rules}."))
    }

    pub fn conclude(&mut self, ruling: &Ruling) {
        self.view.decided_by = Some(ruling.by.clone());
        self.finish(if ruling.is_allowed {
            Outcome::noted(Status::Ok, "Open to this command.")
        } else {
            Outcome::noted(Status::Denied, format!("Refused. {}", ruling.reason))
        });
    }

    fn finish(&mut self, outcome: Outcome) {
        call_log::show(&self.caller.events, &mut self.view, CallState::Done(outcome, Duration::ZERO));
        // If the journal cannot be written, the task stops when it comes to keep the results.
        let _ = call_log::keep(&self.referee.journal, &self.caller.events, &self.view, None);
    }

    fn rules(&self) -> Vec<Rule> {
        self.offered.iter().map(Rule::to_connect).collect()
    }

    fn make_offer(&mut self) {
        if self.has_asked() {
            return;
        }
        self.offered.push(self.destination.clone());
        self.why = match (&self.destination, self.name) {
            (_, Some(name)) => format!("{name} leads to this address, which is not public"),
            (Destination::Socket(_), _) => "a command reaches for a socket of yours".into(),
            (Destination::Host(host), _) if host.is_loopback() => "a command reaches for a server of yours".into(),
            (Destination::Host(_), _) => "a command reaches for a host that no rule covers".into(),
        };
        if let (Destination::Host(host), None) = (&self.destination, self.name)
            && let Some(registries) = policy::registries::around(host, self.caller.view().workspace())
        {
            self.why = format!("a command reaches for a registry of {}", registries.manager);
            self.offered.extend(registries.hosts.into_iter().filter(|other| other != host).map(Destination::Host));
        }
        let offered = text::list_some(&self.offered, self.offered.len());
        self.view.checks.push(Mark::Caution.says(format!("opens {offered} for this command")));
    }

    fn remember(&mut self, text: String, origin: RuleOrigin) -> Option<Ruling> {
        let target = Target::Connection(self.destination.clone());
        let subject = Subject { tool: Rule::CONNECT, risk: Risk::Consequential, target: &target };
        match self.caller.context.policy.remember(&text, origin, &subject) {
            Ok(rules) => {
                let rules = rules.iter().map(ToString::to_string).collect();
                self.caller.events.notify(Notice::RulesAdded { rules, origin });
                self.referee.approvals.reconsider();
                // The rules say what else is open, and the user may have struck some out.
                self.offered.truncate(1);
                Some(Ruling::allowed(Decider::User))
            }
            Err(why) => {
                self.complaint = Some(format!("The rule was not added: {why}."));
                self.typed_rules = Some(text);
                None
            }
        }
    }
}

impl Drop for ConnectionCall<'_> {
    fn drop(&mut self) {
        if self.view.question().is_some() {
            self.finish(Outcome::noted(Status::Cancelled, "The command ended before there was an answer."));
        }
    }
}

fn joined(rules: &[Rule], between: &str) -> String {
    rules.iter().map(ToString::to_string).collect::<Vec<_>>().join(between)
}
