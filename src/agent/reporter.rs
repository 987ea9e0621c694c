//! Gathers, when a task ends, what its report is written from.

use std::sync::Arc;

use super::report::{self, Evidence};
use super::task::Task;
use crate::protocol::Report;
use crate::view::{View, Views, blocking};

pub struct Reporter {
    /// How many of the view's late take-backs a report has held.
    reported_take_backs: usize,
}

impl Reporter {
    pub fn new(view: &View) -> Self {
        Self { reported_take_backs: view.taken_back_in_background().len() }
    }

    /// `answer` is the model's, if it gave one.
    pub async fn write(&mut self, views: Arc<Views>, task: &Task, mut evidence: Evidence, answer: String) -> Report {
        let used = task.budget.own_meter();
        views.current().catch_up_background().await;
        let taken_back = views.current().taken_back_in_background();
        let reported = std::mem::replace(&mut self.reported_take_backs, taken_back.len());
        evidence.warnings.extend(taken_back[reported..].iter().map(|each| format!("In the background: {each}")));
        let id = task.id;
        blocking(move || report::write(&views, id, evidence, &answer, used)).await
    }
}
