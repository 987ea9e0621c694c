//! The two channels between a session and its front end.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::command::Command;
use super::event::Event;
use super::ids::AgentId;
use super::notice::Notice;
use crate::redact::Redactor;

/// A front end's side. Dropping `commands` ends the session.
pub struct Link {
    pub commands: mpsc::UnboundedSender<Command>,
    pub events: mpsc::UnboundedReceiver<Envelope>,
}

/// An event, and the agent that it is about. Only `Events` can make one, so none leaves unmasked.
#[derive(Debug)]
pub struct Envelope {
    agent: AgentId,
    event: Event,
}

impl Envelope {
    pub fn agent(&self) -> AgentId {
        self.agent
    }

    pub fn into_event(self) -> Event {
        self.event
    }
}

/// How much a front end hears. Each event wakes it, at the session's cost.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Everything,
    WithoutProgress,
}

/// Where one agent's events go.
#[derive(Clone)]
pub struct Events {
    agent: AgentId,
    sender: mpsc::UnboundedSender<Envelope>,
    redactor: Arc<Redactor>,
    detail: Detail,
}

impl Events {
    pub fn new(agent: AgentId, sender: mpsc::UnboundedSender<Envelope>, redactor: Arc<Redactor>) -> Self {
        Self { agent, sender, redactor, detail: Detail::Everything }
    }

    pub fn in_detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    pub fn for_agent(&self, agent: AgentId) -> Self {
        Self { agent, ..self.clone() }
    }

    pub fn agent(&self) -> AgentId {
        self.agent
    }

    pub fn shows_progress(&self) -> bool {
        self.detail == Detail::Everything
    }

    pub fn emit(&self, mut event: Event) {
        if event.is_progress() && !self.shows_progress() {
            return;
        }
        event.mask(&self.redactor);
        // With the front end gone, the session is about to end anyway.
        let _ = self.sender.send(Envelope { agent: self.agent, event });
    }

    pub fn notify(&self, notice: Notice) {
        self.emit(Event::Notice(notice));
    }

    pub fn redactor(&self) -> &Arc<Redactor> {
        &self.redactor
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{Change, Node};
    use crate::protocol::{CallState, CallView, Diff, Outcome, Scope, TakenBack};
    use crate::redact::known::Known;

    const SECRET: &str = "pw9449772114007x";

    #[test]
    fn a_front_end_without_progress_still_hears_notices() {
        let (sender, mut received) = mpsc::unbounded_channel();
        let events = Events::new(AgentId::Main, sender, Arc::default()).in_detail(Detail::WithoutProgress);
        events.emit(Event::Text("streamed".into()));
        events.notify(Notice::Failed("why".into()));
        assert!(matches!(received.try_recv().unwrap().into_event(), Event::Notice(_)));
        assert!(received.is_empty());
    }

    #[test]
    fn an_event_leaves_masked_and_says_whose_it_is() {
        let redactor = Arc::new(Redactor::default());
        redactor.learn(Known::value("DB_PASSWORD", SECRET));
        let (sender, mut received) = mpsc::unbounded_channel();
        let events = Events::new(AgentId::Delegate(7), sender, redactor.clone());
        let state = CallState::Done(Outcome::output(SECRET).note(SECRET), Default::default());
        events.emit(Event::Call(Box::new(CallView { summary: SECRET.into(), state, ..CallView::default() })));
        events.emit(Event::Output { id: "a".into(), text: SECRET.into() });
        events.notify(Notice::Failed(SECRET.into()));
        events.notify(Notice::TakenBack(TakenBack {
            names: vec![SECRET.into()],
            why: SECRET.into(),
            restored_any: false,
            failures: vec![(SECRET.into(), SECRET.into())],
        }));
        for _ in 0..4 {
            let envelope = received.try_recv().unwrap();
            assert_eq!(envelope.agent(), AgentId::Delegate(7));
            let shown = format!("{envelope:?}");
            assert!(shown.contains("DB_PASSWORD") && !shown.contains(SECRET), "{shown}");
        }

        let change = Change::new(".env", Node::Absent, Node::file(0o600, format!("KEY={SECRET}\n")));
        events.emit(Event::Changes(Scope::Session, Diff::listed(&[change], &redactor)));
        let Event::Changes(_, diffs) = received.try_recv().unwrap().into_event() else { panic!("no changes") };
        assert!(diffs[0].text(&|| true).is_none());
        let text = diffs[0].text(&|| false).unwrap().new.text;
        assert!(text.starts_with("KEY=") && !text.contains(SECRET), "{text}");
    }
}
