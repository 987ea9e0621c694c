//! The report, written from what really ran.

use super::Agent;
use crate::change::{self, Change};
use crate::protocol::{CallView, Changed, Report, Scope, Status};
use crate::text;

#[derive(Default)]
pub struct Evidence {
    undone: Vec<String>,
}

impl Evidence {
    pub fn note_call(&mut self, view: &CallView) {
        if let Some(status @ (Status::Denied | Status::Cancelled | Status::Timeout)) =
            view.outcome().map(|outcome| outcome.status)
        {
            let words = format!("{} {} ({})", view.tool, text::clip(&view.summary, 80), status.name());
            if !self.undone.contains(&words) {
                self.undone.push(words);
            }
        }
    }
}

impl Agent {
    pub(super) fn report(&self, evidence: &Evidence) -> Report {
        let changes = change::listed(&self.harness.record.lock().changes(&Scope::Task(self.task)));
        let mut warnings = Vec::new();
        let lost = text::list_some(changes.iter().filter(|change| !change.is_revertible()).map(Change::name), 12);
        if !lost.is_empty() {
            warnings.push(format!("Cannot be reverted: {lost}"));
        }
        if self.harness.tracker.lock().is_too_big() {
            warnings.push("The folder is too big to cover, so what commands changed is not listed.".into());
        }
        Report {
            changed: changes.iter().map(|change| Changed { path: change.name(), status: change.status() }).collect(),
            verified: false,
            warnings,
            undone: evidence.undone.clone(),
            used: self.budget.meter(),
        }
    }
}
