//! What the user can ask at any time, whether or not a task is running.
//!
//! Whatever has to wait for the disk is done in the order asked, on a task of its own, so that the
//! session goes on hearing Esc.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::drafts::Drafts;
use super::reverter::Reverter;
use super::{export, typed};
use crate::agent::{self, Inbox, Services};
use crate::journal::SessionFolder;
use crate::protocol::{CallId, Event, Events, Extent, Notice, Revert, Scope, WideRevert};
use crate::provider::Endpoint;
use crate::view::{View, Views, blocking};
use crate::{threads, tools};

const MOST_LISTED_SESSIONS: usize = 200;

pub struct Requests {
    services: Arc<Services>,
    views: Arc<Views>,
    inbox: Arc<Inbox>,
    events: Events,
    /// The newest of those that wait for the disk. Each waits for the one before.
    newest: Option<JoinHandle<()>>,
}

impl Requests {
    pub fn new(services: Arc<Services>, views: Arc<Views>, inbox: Arc<Inbox>, events: Events) -> Self {
        Self { services, views, inbox, events, newest: None }
    }

    /// Ends when all that has been asked so far is done. What is asked later still waits for that too.
    pub fn drained(&mut self) -> impl Future<Output = ()> + use<> {
        let (done, is_done) = oneshot::channel::<()>();
        if self.newest.is_some() {
            self.enqueue(async move { drop(done) });
        }
        async move { _ = is_done.await }
    }

    fn take_newest(&mut self) -> impl Future<Output = ()> + use<> {
        let newest = self.newest.take();
        async move {
            if let Some(Err(error)) = futures_util::future::OptionFuture::from(newest).await
                && error.is_panic()
            {
                std::panic::resume_unwind(error.into_panic());
            }
        }
    }

    fn enqueue(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        let earlier = self.take_newest();
        self.newest = Some(threads::spawn_task(async move {
            earlier.await;
            work.await;
        }));
    }

    /// `answer` blocks, and gives the event to send.
    fn answer(&mut self, answer: impl FnOnce(&Services, &View) -> Option<Event> + Send + 'static) {
        let services = self.services.clone();
        let view = self.views.current();
        let events = self.events.clone();
        self.enqueue(async move {
            if let Some(event) = blocking(move || answer(&services, &view)).await {
                events.emit(event);
            }
        });
    }

    pub fn show_changes(&mut self, scope: Scope) {
        self.inbox.show_scope(scope.clone());
        let views = self.views.clone();
        let events = self.events.clone();
        self.enqueue(async move { agent::show_changes(&views, scope, &events).await });
    }

    /// Tells the status bar if a save has made the checks stale.
    pub fn show_standing(&mut self) {
        self.answer(|_, view| {
            view.checks();
            None
        });
    }

    pub fn tell_when_settled(&mut self) {
        self.answer(|_, _| Some(Event::Settled));
    }

    /// After whatever was asked before.
    pub fn offer_draft(&mut self, drafts: &Arc<Drafts>) {
        let drafts = drafts.clone();
        self.enqueue(async move { drafts.offer_if_drafting().await });
    }

    /// Without `revert`, it undoes the last one.
    pub fn revert(&mut self, revert: Option<Revert>) {
        let reverter = self.reverter();
        self.enqueue(async move { reverter.revert(revert).await });
    }

    pub fn plan_revert(&mut self, scope: Scope) {
        let reverter = self.reverter();
        self.enqueue(async move {
            if !reverter.offer_plan(WideRevert::All(scope.clone())).await {
                reverter.revert(Some(Revert { scope, extent: Extent::Everything })).await;
            }
        });
    }

    pub fn reverter(&self) -> Reverter {
        Reverter::new(self.views.clone(), self.inbox.clone(), self.events.clone())
    }

    /// `text` is the rule as it was listed, and so masked.
    pub fn forget_rule(&mut self, text: String) {
        self.answer(move |services, view| {
            let notice = match services.policy.forget(|rule| view.redactor().mask(rule) == text) {
                Ok(()) => Notice::RuleRemoved(text),
                Err(error) => Notice::Failed(format!("{text} is removed for this session only: {error}")),
            };
            Some(Event::Notice(notice))
        });
    }

    pub fn list_rules(&mut self) {
        self.answer(|services, _| Some(Event::Rules(services.policy.list())));
    }

    pub fn list_sessions(&mut self) {
        self.answer(|services, _| {
            let own = &services.journal.session().id;
            let others =
                SessionFolder::all(&services.config.project_state()).into_iter().filter(|other| other.id != *own);
            Some(Event::Sessions(others.take(MOST_LISTED_SESSIONS).map(|other| other.summary()).collect()))
        });
    }

    pub fn show_output(&mut self, id: CallId) {
        self.answer(move |services, view| {
            let output = view.outputs().find(&id).or_else(|| services.crew.output(&id));
            let Some(output) = output else { return Some(Event::Notice(Notice::NoMoreOutput)) };
            let text = output.settled(view.redactor());
            view.catch_up_now();
            Some(Event::WholeOutput(text))
        });
    }

    pub fn export(&mut self, name: String) {
        self.answer(move |services, view| {
            Some(Event::Notice(export::write(&services.config, view.workspace(), services.journal.session(), &name)))
        });
    }

    pub fn keep_typed(&mut self, text: String) {
        self.answer(move |services, view| {
            // It is a convenience, and a state folder that cannot be written is reported by the task.
            let _ = typed::keep(&services.config, &text, view.redactor());
            None
        });
    }

    /// These two change nothing and can be slow, so nothing waits for them.
    pub fn list_files(&self) {
        let view = self.views.current();
        let events = self.events.clone();
        threads::spawn_task(blocking(move || events.emit(Event::Files(tools::all_files(view.tree())))));
    }

    pub fn list_models(&self, current: Option<Endpoint>) {
        let config = self.services.config.clone();
        let events = self.events.clone();
        threads::spawn_task(async move {
            events.emit(Event::Models(Endpoint::alternatives(&config, current.as_ref()).await))
        });
    }

    pub fn stop_background(&self, id: &str) {
        if let Some(output) = self.views.current().outputs().find(id).filter(|output| output.ending().is_none()) {
            output.set_awaited(false);
            output.stop();
            self.inbox.add_note(format!("The user stopped the background command {id}."));
        } else if let Some(output) = self.services.crew.output(id) {
            // Its own agent hears of its end as of any other.
            output.stop();
        }
    }
}
