//! Starts the delegates of one task, and turns each one's end into the result of its call.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::conversation::Conversation;
use super::helper::Helper;
use super::history::CallIds;
use super::instructions;
use super::task::Services;
use super::turn::{Agent, HelperEnd};
use super::window::Window;
use crate::config::Facts;
use crate::config::agents::WantedModel;
use crate::pipeline::{Caller, Delegator, Returned};
use crate::policy::Role;
use crate::protocol::{AgentId, AgentInfo, CallId, End, Message, Outcome, Reason, Status, UserTurn};
use crate::provider::Model;
use crate::text;
use crate::tools::Errand;
use crate::view::{Fork, blocking};

/// As much as a command's result.
const MOST_ANSWER_CHARS: usize = 30_000;

pub struct Dispatcher {
    services: Arc<Services>,
    model: Model,
    call_ids: CallIds,
}

impl Dispatcher {
    pub fn of(agent: &Agent) -> Self {
        let call_ids = agent.conversation.history().call_ids().clone();
        Self { services: agent.services.clone(), model: agent.model.sibling(), call_ids }
    }

    async fn dispatch(
        &self,
        caller: &Caller,
        call: &CallId,
        errand: Errand,
        cancel: &CancellationToken,
    ) -> Result<Returned, String> {
        let id = self.services.crew.next_delegate();
        let wanted = errand.kind.as_ref().and_then(|kind| kind.model.as_ref());
        let model = match wanted.and_then(|wanted| name_for(wanted, &self.model)) {
            Some(name) => self.model.switched(&self.services.config, &name).await.map_err(|why| format!("{why:#}"))?,
            None => self.model.sibling(),
        };
        let info = AgentInfo {
            id,
            task: caller.task,
            call: Some(call.clone()),
            kind: errand.kind.as_ref().map(|kind| kind.name.clone()),
            model: model.label(),
            prompt: caller.events.redactor().mask(&errand.task).into(),
            writes: errand.writes,
            end: None,
        };
        let setup = Setup { services: self.services.clone(), caller: caller.clone(), call_ids: self.call_ids.clone() };
        let (helper, fork) = blocking(move || setup.make(info, &errand, model)).await?;
        let HelperEnd { end, halt } = helper.run(&caller.budget, &caller.events, cancel).await;
        Ok(Returned { outcome: outcome_of(id, end), fork, halt })
    }
}

impl Delegator for Dispatcher {
    fn run<'a>(
        &'a self,
        caller: &'a Caller,
        call: &'a CallId,
        errand: Errand,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Returned> {
        Box::pin(async move {
            let _waiting = caller.budget.start_waiting_for_others();
            self.dispatch(caller, call, errand, cancel).await.unwrap_or_else(|why| Returned {
                outcome: Outcome::noted(Status::Failed, format!("No delegate could start: {why}")),
                fork: None,
                halt: None,
            })
        })
    }
}

struct Setup {
    services: Arc<Services>,
    caller: Caller,
    call_ids: CallIds,
}

impl Setup {
    /// It blocks.
    fn make(self, info: AgentInfo, errand: &Errand, model: Model) -> Result<(Helper, Option<Fork>), String> {
        let Self { services, caller, call_ids } = self;
        let events = caller.events.for_agent(info.id);
        let role = if errand.writes { Role::Writer } else { Role::Reader };
        let tools = errand.kind.as_ref().map(|kind| kind.tools.clone()).unwrap_or_default();
        let services = Arc::new(services.with_policy(services.policy.for_helper(role, tools)));
        let fork = errand.writes.then(|| Fork::open(&caller.views, caller.view(), info.id, events.clone()));
        let fork =
            fork.transpose().map_err(|error| format!("its fork failed ({error}). Make the changes yourself."))?;
        let views = match &fork {
            Some(fork) => fork.views().clone(),
            None => Arc::new(caller.views.for_reader(caller.view(), events.clone())),
        };
        let instructions =
            instructions::for_delegate(&services.config, &views.current(), &services.policy, errand.kind.as_deref());
        let journal = services.journal.clone();
        let redactor = events.redactor().clone();
        let mut conversation = Conversation::apart(journal, redactor, instructions, Window::of(&model), call_ids);
        // Only writing to the journal can fail.
        let _ = conversation.add(Message::User(UserTurn { text: info.prompt.clone(), ..UserTurn::default() }));
        Ok((Helper { info, services, model, conversation, views }, fork))
    }
}

/// `None` where the delegate gets the session's own model.
fn name_for(wanted: &WantedModel, own: &Model) -> Option<String> {
    let provider = &own.endpoint()?.provider;
    match wanted {
        WantedModel::Any(name) => Some(name.clone()),
        WantedModel::OfSameProvider(name) => {
            let name = name.strip_prefix(&format!("{provider}/")).unwrap_or(name);
            Some(format!("{provider}/{name}"))
        }
        WantedModel::Claude(_) if provider != "anthropic" => None,
        WantedModel::Claude(name) if name.starts_with("claude-") => Some(format!("{provider}/{name}")),
        WantedModel::Claude(alias) => {
            let family = format!("claude-{}-", alias.to_ascii_lowercase());
            let newest = Facts::bundled().keys().filter(|name| name.starts_with(&family)).max()?;
            Some(format!("{provider}/{newest}"))
        }
    }
}

/// The answer is the delegate's word, and the notes are the harness's.
fn outcome_of(id: AgentId, end: End) -> Outcome {
    let report: Vec<_> = end.lines().into_iter().map(|(_, line)| line).collect();
    let report = format!("Report on {id}: {}", report.join("; "));
    let status = match end.reason {
        Reason::Answer => Status::Ok,
        Reason::Cancelled | Reason::Budget => Status::Cancelled,
        Reason::Loop | Reason::Error => Status::Failed,
    };
    if status != Status::Ok {
        return Outcome::noted(status, report);
    }
    let mut outcome = Outcome::output(text::clip(&end.text, MOST_ANSWER_CHARS));
    if outcome.output != end.text {
        outcome = outcome.cut_short(format!("Only the first {MOST_ANSWER_CHARS} characters of its answer are shown."));
    }
    outcome.note(report)
}
