//! Runs the calls of one reply: side by side where they are independent, and in the listed order
//! where they conflict. Every call gets exactly one result.

use std::path::PathBuf;
use std::time::Duration;

use tokio::task::{JoinSet, block_in_place};
use tokio_util::sync::CancellationToken;

use super::repeats::Looping;
use super::turn::Progress;
use super::{Agent, Stop, execute, gate};
use crate::config::Config;
use crate::protocol::{
    Activity, CallState, CallView, Event, Message, Outcome, Reply, Risk, Status, ToolCall, ToolResult,
};
use crate::text;
use crate::tools::{Prepared, Rejection};

const MOST_AT_ONCE: usize = 8;

/// What a call touches. The empty path is the whole project.
struct Footprint {
    paths: Vec<PathBuf>,
    writes: bool,
}

impl Footprint {
    fn of(prepared: &Result<Prepared, Rejection>) -> Self {
        match prepared {
            Ok(Prepared { plan, .. }) => Self { paths: plan.paths.clone(), writes: plan.risk > Risk::Read },
            // An earlier call may yet make it valid, so nothing is assumed.
            Err(_) => Self { paths: Vec::new(), writes: true },
        }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let overlap = |path: &PathBuf| other.paths.iter().any(|each| each.starts_with(path) || path.starts_with(each));
        (self.writes || other.writes)
            && (self.paths.is_empty() || other.paths.is_empty() || self.paths.iter().any(overlap))
    }
}

#[derive(PartialEq)]
enum Stage {
    Queued,
    Started,
    Ended,
}

struct Slot {
    view: CallView,
    stage: Stage,
    /// Known once the call has been prepared.
    footprint: Option<Footprint>,
    /// Its place in the reply.
    listed: usize,
}

fn needs(config: &Config, call: &CallView, other: &CallView) -> bool {
    config.settings.tools.get(&call.tool).is_some_and(|settings| settings.after.contains(&other.tool))
}

/// The listed order, but with prerequisites brought forward: holding their dependant back would let later writes pass it.
fn in_running_order(mut slots: Vec<Slot>, config: &Config) -> Vec<Slot> {
    let mut ordered = Vec::new();
    while !slots.is_empty() {
        let prerequisite = |&at: &usize| slots.iter().position(|other| needs(config, &slots[at].view, &other.view));
        let first = std::iter::successors(Some(0), prerequisite).take(slots.len()).last().unwrap_or(0);
        ordered.push(slots.remove(first));
    }
    ordered
}

impl Agent {
    pub(super) async fn run_calls(&mut self, reply: &Reply, progress: &mut Progress) -> Result<(), Stop> {
        self.emit(Event::Activity(Activity::Working));
        if !self.harness.config.root.is_dir() {
            self.refuse_calls(reply, "Not run: the project folder is gone.", progress)?;
            let root = self.harness.config.root.display();
            return Err(Stop::Error(format!(
                "The project folder {root} is gone. Put it back, and `belay --continue` goes on."
            )));
        }
        block_in_place(|| self.harness.context.secrets.refresh());
        let mut slots = in_running_order(self.propose(reply), &self.harness.config);
        let (mut running, mut cancel) = (JoinSet::new(), CancellationToken::new());
        let stop = loop {
            self.start_ready(&mut slots, &mut running, &cancel);
            if running.is_empty() {
                let Some(limit) =
                    self.budget.bars_call().filter(|_| slots.iter().any(|slot| slot.stage == Stage::Queued))
                else {
                    break None;
                };
                match self.pause_at(limit).await {
                    Ok(()) => continue,
                    Err(stop) => break Some(stop),
                }
            }
            match self.attend(running.join_next()).await {
                Ok(ended) => ended.into_iter().for_each(|ended| self.collect(&mut slots, ended)),
                Err(stop) => {
                    // A call is never dropped: it ends by itself, so that its output and changes are kept.
                    std::mem::take(&mut cancel).cancel();
                    while let Some(ended) = running.join_next().await {
                        self.collect(&mut slots, ended);
                    }
                    if !matches!(stop, Stop::Budget(_)) {
                        break Some(stop);
                    }
                }
            }
        };
        let why = match &stop {
            Some(Stop::Budget(limit)) => format!("Not run. {}", self.budget.describe(*limit)),
            _ => "Not run: the user stopped the task.".into(),
        };
        let results = self.close(slots, &Outcome::noted(Status::Cancelled, why), progress);
        let looping = progress.repeats.observe(reply.calls().zip(&results), self.harness.record.lock().version());
        self.remember(Message::Results(results))?;
        match (stop, looping) {
            (Some(stop), _) => return Err(stop),
            (_, Looping::Stop) => {
                return Err(Stop::Loop("Stopped: the model kept making the same call and getting the same result.".into()));
            }
            (_, Looping::Tell) => self.notes.push(
                "You are in a loop: the same call keeps giving the same result. Do something else or answer, or the task will be stopped."
                    .into(),
            ),
            (_, Looping::No) => {}
        }
        Ok(())
    }

    /// Answers the calls of a reply without running any.
    pub(super) fn refuse_calls(&mut self, reply: &Reply, why: &str, progress: &mut Progress) -> Result<(), Stop> {
        let outcome = Outcome::noted(Status::Invalid, why);
        let results = self.close(self.propose(reply), &outcome, progress);
        if results.is_empty() { Ok(()) } else { self.remember(Message::Results(results)) }
    }

    fn propose(&self, reply: &Reply) -> Vec<Slot> {
        let slot = |(listed, call): (usize, &ToolCall)| {
            let mut view = CallView {
                id: call.id.clone(),
                task: self.task,
                tool: call.name.clone(),
                summary: text::clip(&self.harness.redactor().mask(&gate::rough_summary(call)), 200),
                sent: call.arguments.clone(),
                ..CallView::default()
            };
            self.harness.show(&mut view, CallState::Proposed);
            Slot { view, stage: Stage::Queued, footprint: None, listed }
        };
        reply.calls().enumerate().map(slot).collect()
    }

    fn start_ready(
        &mut self,
        slots: &mut [Slot],
        running: &mut JoinSet<(usize, CallView)>,
        cancel: &CancellationToken,
    ) {
        for at in 0..slots.len() {
            let (earlier, [slot, ..]) = slots.split_at_mut(at) else { break };
            if slot.stage != Stage::Queued {
                continue;
            }
            let (config, called) =
                (self.harness.config.clone(), CallView { tool: slot.view.tool.clone(), ..CallView::default() });
            let has_failed = |each: &&Slot| each.view.outcome().is_some_and(|outcome| outcome.status != Status::Ok);
            if let Some(failed) = earlier.iter().filter(has_failed).find(|each| needs(&config, &called, &each.view)) {
                let why = format!(
                    "Skipped: it comes after {} {}, which did not succeed.",
                    failed.view.tool,
                    text::clip(&failed.view.summary, 60)
                );
                (slot.stage, slot.view.decided_by) = (Stage::Ended, Some("prerequisite".into()));
                execute::conclude(
                    &self.harness,
                    &mut slot.view,
                    Outcome::noted(Status::Cancelled, why),
                    Duration::ZERO,
                );
                continue;
            }
            let unfinished = || earlier.iter().filter(|each| each.stage != Stage::Ended);
            let blocker = |own: Option<&Footprint>| {
                unfinished().rfind(|each| match (&each.footprint, own) {
                    _ if needs(&config, &called, &each.view) => true,
                    (Some(theirs), Some(own)) => theirs.conflicts_with(own),
                    (Some(theirs), None) => theirs.writes && theirs.paths.is_empty(),
                    (None, _) => true,
                })
            };
            // The budget goes to the calls in their listed order.
            let calls = self.budget.meter().calls;
            let ahead = unfinished().filter(|each| each.stage == Stage::Queued).count() as u64;
            if self.budget.bars_call().is_some()
                || calls.limit.is_some_and(|limit| calls.used + ahead >= limit)
                || running.len() >= MOST_AT_ONCE
            {
                break;
            }
            // Knowing what a waiting call touches lets the independent ones behind it go ahead.
            if slot.footprint.is_none() && config.settings.tools.contains_key(&called.tool) && blocker(None).is_some() {
                slot.footprint = Some(Footprint::of(&block_in_place(|| {
                    gate::prepare(&self.harness, &called.tool, &slot.view.sent)
                })));
            }
            if blocker(slot.footprint.as_ref()).is_none() {
                // Prepared afresh, so that its diff is made after the earlier calls have landed.
                let prepared = block_in_place(|| gate::prepare(&self.harness, &slot.view.tool, &slot.view.sent));
                if blocker(Some(slot.footprint.insert(Footprint::of(&prepared)))).is_none() {
                    slot.stage = Stage::Started;
                    self.budget.count_call();
                    self.in_flight += 1;
                    self.emit(Event::Meter(self.budget.meter()));
                    let call = execute::see_through(self.harness.clone(), slot.view.clone(), prepared, cancel.clone());
                    running.spawn(async move { (at, call.await) });
                    continue;
                }
            }
            if let (Some(blocker), CallState::Proposed) = (blocker(slot.footprint.as_ref()), &slot.view.state) {
                let name = format!("{} {}", blocker.view.tool, text::clip(&blocker.view.summary, 40));
                self.harness.show(&mut slot.view, CallState::WaitsFor(name));
            }
        }
    }

    fn collect(&mut self, slots: &mut [Slot], ended: Result<(usize, CallView), tokio::task::JoinError>) {
        let (at, view) = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        self.in_flight -= 1;
        if view.validated.as_ref().is_some_and(|validated| validated.risk > Risk::Read) {
            self.show_changes();
        }
        (slots[at].view, slots[at].stage) = (view, Stage::Ended);
    }

    /// The results in the listed order, with `unstarted` for the calls that never ran.
    fn close(&self, mut slots: Vec<Slot>, unstarted: &Outcome, progress: &mut Progress) -> Vec<ToolResult> {
        slots.sort_by_key(|slot| slot.listed);
        let result = |Slot { mut view, stage, .. }| {
            if stage == Stage::Queued {
                execute::conclude(&self.harness, &mut view, unstarted.clone(), Duration::ZERO);
            }
            progress.evidence.note_call(&view, &self.harness);
            let outcome = view.outcome().unwrap_or(unstarted);
            ToolResult { text: outcome.for_model(), status: outcome.status, id: view.id, tool: view.tool }
        };
        slots.into_iter().map(result).collect()
    }
}
