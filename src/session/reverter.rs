//! Plans and carries out the reverts that the user asks for, and says what came of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::{self, Inbox};
use crate::protocol::{Diff, Event, Events, Extent, Notice, PlannedRevert, Revert, Scope, TaskId, WideRevert};
use crate::view::{Reverted, Views, blocking};

pub struct Reverter {
    views: Arc<Views>,
    inbox: Arc<Inbox>,
    events: Events,
}

/// What is still to be told of a revert.
#[derive(Default)]
pub struct Outcome {
    pub notices: Vec<Notice>,
    pub for_model: Option<String>,
}

impl Reverter {
    pub fn new(views: Arc<Views>, inbox: Arc<Inbox>, events: Events) -> Self {
        Self { views, inbox, events }
    }

    /// Sends the front end the changes to choose from. Returns whether there are any.
    pub async fn offer_plan(&self, revert: WideRevert) -> bool {
        let plan = self.plan(revert.scope()).await;
        if plan.is_empty() {
            return false;
        }
        self.events.emit(Event::RevertPlan(revert, plan));
        true
    }

    async fn plan(&self, scope: Scope) -> Vec<PlannedRevert> {
        let views = self.views.clone();
        blocking(move || {
            let mut plan = Vec::new();
            for (change, is_advised) in views.revert_plan(&scope) {
                plan.push(PlannedRevert { diff: Diff::new(change, views.direct().redactor()), is_advised });
            }
            plan
        })
        .await
    }

    /// Without `revert`, it undoes the last one.
    pub async fn revert(&self, revert: Option<Revert>) {
        let outcome = self.change_files(revert).await;
        self.tell(outcome);
        self.show_changes().await;
    }

    /// Takes back changes made since the task began. The outcome also names those outside `extent`.
    pub async fn rewind(&self, task: TaskId, extent: Extent) -> Outcome {
        let scope = Scope::Since(task);
        let mut left = Vec::new();
        if let Extent::Paths(chosen) = &extent {
            left = names_outside(&self.plan(scope.clone()).await, chosen);
        }
        let mut outcome = Outcome::default();
        if !matches!(&extent, Extent::Paths(chosen) if chosen.is_empty()) {
            outcome = self.change_files(Some(Revert { scope, extent })).await;
        }
        if !left.is_empty() {
            outcome.notices.push(Notice::NotRewound(left));
        }
        self.show_changes().await;
        outcome
    }

    pub fn tell(&self, outcome: Outcome) {
        for notice in outcome.notices {
            self.events.notify(notice);
        }
        if let Some(note) = outcome.for_model {
            self.inbox.add_note(note);
        }
    }

    async fn change_files(&self, revert: Option<Revert>) -> Outcome {
        match self.views.revert(revert).await {
            Some(reverted) => Outcome {
                notices: reverted.iter().flat_map(Reverted::notices).collect(),
                for_model: reverted.iter().filter_map(Reverted::for_model).reduce(|all, next| format!("{all} {next}")),
            },
            None => Outcome { notices: vec![Notice::CommandRunning], for_model: None },
        }
    }

    async fn show_changes(&self) {
        agent::show_changes(&self.views, self.inbox.shown_scope(), &self.events).await;
    }
}

fn names_outside(plan: &[PlannedRevert], chosen: &[PathBuf]) -> Vec<String> {
    let chosen: HashSet<&Path> = chosen.iter().map(PathBuf::as_path).collect();
    let is_outside = |diff: &&Diff| !diff.path().ancestors().any(|path| chosen.contains(path));
    plan.iter().map(|planned| &planned.diff).filter(is_outside).map(Diff::name).collect()
}
