//! Works out a reply's later edits while an earlier one asks, so that the user can answer for all of them at once.
//!
//! Each call still passes the whole gate in its turn. An early answer counts there only if the call then comes to
//! exactly the change that was shown.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use crate::change::{Change, Node};
use crate::pipeline::{Caller, EarlyQuestion, Pipeline};
use crate::policy::{self, Subject, Verdict};
use crate::protocol::{CallView, Diff, Foreseen, Risk};
use crate::tools::{Place, Plan, Prepared, Rejection};

/// What these do follows from the one file that they name.
const FORESEEABLE_TOOLS: [&str; 2] = ["edit_file", "write_file"];

type Files = HashMap<PathBuf, Node>;

/// Calls go by their place in the reply.
#[derive(Default)]
pub struct Foresight {
    /// What each call that has started, and not ended, is to change.
    started: BTreeMap<usize, Vec<Change>>,
    asked: HashMap<usize, EarlyQuestion>,
}

impl Foresight {
    /// For preparing the call. One that the user has turned down, or cut down, is taken as it was shown to them,
    /// because the text that it builds on may be what they left out.
    pub fn caller_for(&self, call: usize, caller: &Caller) -> Caller {
        let refused = self.asked.get(&call).filter(|question| question.is_refused());
        let changes = refused.into_iter().flat_map(EarlyQuestion::changes);
        assuming(caller, changes.map(|change| (change.path.clone(), change.before.clone())).collect())
    }

    /// Returns whether it is an edit that is about to ask.
    pub fn start(&mut self, call: usize, tool: &str, prepared: &Result<Prepared, Rejection>, caller: &Caller) -> bool {
        let Ok(Prepared { plan, .. }) = prepared else { return false };
        if !caller.context.is_attended || plan.changes().is_empty() {
            return false;
        }
        self.started.insert(call, plan.changes().to_vec());
        let is_answered = self.asked.get(&call).is_some_and(|question| question.settles(plan.changes()));
        !is_answered && matches!(verdict(tool, plan, caller), Verdict::Ask { .. })
    }

    pub fn end(&mut self, call: usize) {
        self.started.remove(&call);
        self.asked.remove(&call);
    }

    /// Brings `foreseen` up to date in the queued calls, and returns those in which it has changed.
    pub async fn look_ahead(
        &mut self,
        queued: &[usize],
        calls: &mut [CallView],
        pipeline: &Pipeline,
        caller: &Caller,
    ) -> Vec<usize> {
        let mut files = Files::new();
        for changes in self.started.values() {
            assume_made(&mut files, changes);
        }
        let mut changed = Vec::new();
        for &call in queued {
            let view = &mut calls[call];
            let earlier = self.asked.remove(&call);
            let earlier_id = earlier.as_ref().map(EarlyQuestion::id);
            let question = match earlier {
                Some(question) if question.is_refused() => Some(question),
                earlier => foresee(view, &files, pipeline, caller).await.map(|changes| {
                    let same = earlier.filter(|question| question.is_about(&changes));
                    same.unwrap_or_else(|| pipeline.ask_early(&view.id, changes))
                }),
            };
            if question.as_ref().map(EarlyQuestion::id) != earlier_id {
                view.foreseen = question.as_ref().map(|question| Foreseen {
                    id: question.id(),
                    proposal: Diff::listed(question.changes(), caller.events.redactor()),
                });
                changed.push(call);
            }
            if let Some(question) = question {
                assume_made(&mut files, question.changes());
                self.asked.insert(call, question);
            }
        }
        changed
    }
}

fn assuming(caller: &Caller, files: Files) -> Caller {
    let mut caller = caller.clone();
    caller.context.assumed = Arc::new(files);
    caller
}

fn assume_made(files: &mut Files, changes: &[Change]) {
    files.extend(changes.iter().map(|change| (change.path.clone(), change.after.clone())));
}

fn verdict(tool: &str, plan: &Plan, caller: &Caller) -> Verdict {
    let place = if caller.view().is_draft() { policy::Place::Draft } else { policy::Place::RealFiles };
    caller.context.policy.judge_at(place, &Subject { tool, risk: plan.risk, target: &plan.target }).verdict
}

/// `None` for a call that has to speak for itself: a diff is all that the user will see of it.
async fn foresee(call: &CallView, files: &Files, pipeline: &Pipeline, caller: &Caller) -> Option<Vec<Change>> {
    if !FORESEEABLE_TOOLS.contains(&call.tool.as_str()) {
        return None;
    }
    let Prepared { plan, .. } = pipeline.prepare(&assuming(caller, files.clone()), call).await.ok()?;
    let changes: Vec<_> = plan.changes().iter().filter(|change| !change.is_folder_only()).cloned().collect();
    let is_plain = plan.risk == Risk::Write && matches!(plan.place, Place::Project);
    let is_denied = matches!(verdict(&call.tool, &plan, caller), Verdict::Deny { .. });
    (is_plain && !is_denied && !changes.is_empty()).then_some(changes)
}
