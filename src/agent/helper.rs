//! What delegates and attempts have in common: another agent, with a view of its own and a share of the task's budget.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::briefing::Briefing;
use super::conversation::Conversation;
use super::hooks::Life;
use super::reporter::Reporter;
use super::task::{Services, Task};
use super::turn::{Agent, HelperEnd};
use crate::budget::Budget;
use crate::journal::Entry;
use crate::protocol::{AgentInfo, Event, Events};
use crate::provider::Model;
use crate::view::Views;

pub struct Helper {
    pub info: AgentInfo,
    /// With its own policy.
    pub services: Arc<Services>,
    pub model: Model,
    /// It ends with the message that the agent is to answer.
    pub conversation: Conversation,
    pub views: Arc<Views>,
}

impl Helper {
    /// `budget`, `events` and `cancel` are those of the agent that it helps.
    pub async fn run(self, budget: &Budget, events: &Events, cancel: &CancellationToken) -> HelperEnd {
        let Self { mut info, services, model, conversation, views } = self;
        let own_events = events.for_agent(info.id);
        let task = Task {
            id: info.task,
            budget: budget.share(own_events.clone()),
            cancel: cancel.child_token(),
            delegator: None,
        };
        let view = views.current();
        services.crew.join(info.id, task.cancel.clone(), view.clone());
        announce(&info, &services, events);
        let mut agent = Agent {
            services: services.clone(),
            model,
            conversation,
            views,
            inbox: Arc::default(),
            events: own_events,
            briefing: Briefing::new(&view),
            reporter: Reporter::new(&view),
            life: Life::Started(task.clone()),
        };
        let ended = agent.run_as_helper(&task).await;
        services.crew.leave(info.id);
        info.end = Some(ended.end.clone());
        announce(&info, &services, events);
        ended
    }
}

fn announce(info: &AgentInfo, services: &Services, events: &Events) {
    let mut info = Box::new(info.clone());
    info.mask(events.redactor());
    // If the journal cannot be written, the task stops when it comes to keep the results.
    let _ = services.journal.append(&Entry::Agent(info.clone()));
    events.emit(Event::Agent(info));
}
