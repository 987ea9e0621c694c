//! Every call of the session, in the order proposed, and the agents that made them.

use std::time::{Duration, Instant};

use super::branches::Branch;
use crate::protocol::{
    AgentId, AgentInfo, CallState, CallView, DELEGATE, Ending, Meter, Question, Served, Status, TaskId,
};
use crate::text;

/// While it runs, it waits for the user.
pub const ASK_USER: &str = "ask_user";

pub struct Call {
    pub view: CallView,
    /// The newest output, while it runs.
    pub output: String,
    /// When its state last changed.
    pub since: Instant,
    pub background: Option<Background>,
    pub served: Vec<Served>,
}

#[derive(Clone, PartialEq)]
pub enum Background {
    Running,
    Ended(Ending),
}

/// As much of a call as one row shows.
pub struct CallLabel {
    pub phase: Phase,
    pub tool: String,
    pub summary: String,
    /// Lines added and removed.
    pub line_counts: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
pub enum Phase {
    Queued,
    Asking,
    Running,
    Done { status: Status, exit_code: Option<i32>, took: Duration },
}

impl CallLabel {
    pub fn of(view: &CallView) -> Self {
        let phase = match &view.state {
            CallState::Proposed | CallState::WaitsFor(_) => Phase::Queued,
            CallState::Asking(_) => Phase::Asking,
            CallState::Running if view.tool == ASK_USER => Phase::Asking,
            CallState::Running => Phase::Running,
            CallState::Done(outcome, took) => {
                Phase::Done { status: outcome.status, exit_code: outcome.exit_code, took: *took }
            }
        };
        let summary = text::clip(&view.summary, 200).split_whitespace().collect::<Vec<_>>().join(" ");
        Self { phase, tool: view.tool.clone(), summary, line_counts: view.line_counts }
    }
}

/// A call that waits for the user.
pub struct Asking<'a> {
    pub index: usize,
    pub view: &'a CallView,
    pub question: &'a Question,
}

#[derive(Default)]
pub struct CallLog {
    calls: Vec<Call>,
    /// The indices of those that have not ended, in the order in which their questions are shown.
    open: Vec<usize>,
    /// In the order of their places.
    branches: Vec<Branch>,
    in_background: usize,
    revision: u64,
}

/// The command that an unfinished call waits for or types into. Its output is shown with that call too.
fn followed_by(view: &CallView) -> Option<&str> {
    let validated = view.validated.as_ref().filter(|_| view.tool == "command_output" && view.outcome().is_none())?;
    validated.arguments["id"].as_str()
}

/// Whether one answer may cover both: they are one agent's, and neither stands for the work of another.
pub(super) fn belong_together(one: &CallView, other: &CallView) -> bool {
    one.id == other.id || (one.agent == other.agent && one.tool != DELEGATE && other.tool != DELEGATE)
}

fn last_lines(output: &str) -> String {
    const SHOWN: usize = 12;
    let start = output.trim_end().rmatch_indices('\n').nth(SHOWN - 1).map_or(0, |(at, _)| at + 1);
    output[start..].into()
}

impl CallLog {
    pub fn all(&self) -> &[Call] {
        &self.calls
    }

    /// How many commands run in the background.
    pub fn in_background(&self) -> usize {
        self.in_background
    }

    /// The commands that run in the background.
    pub fn background_commands(&self) -> Vec<String> {
        let running = self.calls.iter().filter(|call| call.background == Some(Background::Running));
        running.map(|call| format!("`{}`", text::clip(&CallLabel::of(&call.view).summary, 60))).collect()
    }

    /// Grows whenever a known call changes, so that a pane can tell when its rows are out of date.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The indices of the calls that have not ended.
    pub(super) fn open(&self) -> impl Iterator<Item = usize> {
        self.open.iter().copied()
    }

    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    pub fn branch(&self, agent: AgentId) -> Option<&Branch> {
        self.branches.iter().rfind(|branch| branch.info.id == agent)
    }

    /// That of the delegate which the call has started.
    pub fn branch_under(&self, view: &CallView) -> Option<&Branch> {
        self.branches.iter().rfind(|branch| branch.is_started_by(&view.id))
    }

    pub fn is_asked_by(&self, agent: AgentId) -> bool {
        let waits_for_user = |view: &CallView| matches!(CallLabel::of(view).phase, Phase::Asking);
        self.open().map(|index| &self.calls[index].view).any(|view| view.agent == agent && waits_for_user(view))
    }

    /// Whether a question waits that has nothing to do with this call.
    pub(super) fn has_question_apart_from(&self, view: &CallView) -> bool {
        self.asking().any(|asking| !belong_together(asking.view, view))
    }

    pub fn asking_at(&self, index: usize) -> Option<Asking<'_>> {
        let view = &self.calls.get(index)?.view;
        Some(Asking { index, view, question: view.question()? })
    }

    pub fn asking(&self) -> impl Iterator<Item = Asking<'_>> {
        self.open().filter_map(|index| self.asking_at(index))
    }

    pub fn is_asking(&self) -> bool {
        self.asking().next().is_some()
    }

    /// The indices of the calls that are running.
    pub fn running(&self) -> impl Iterator<Item = usize> {
        self.open().filter(|&index| matches!(self.calls[index].view.state, CallState::Running))
    }

    pub fn find(&self, id: &str) -> Option<&Call> {
        self.calls.iter().rfind(|call| call.view.id == id)
    }

    fn find_mut(&mut self, id: &str) -> Option<&mut Call> {
        self.revision += 1;
        self.calls.iter_mut().rfind(|call| call.view.id == id)
    }

    pub(super) fn update(&mut self, view: CallView) {
        let is_new = matches!(view.state, CallState::Proposed);
        let followed = followed_by(&view).and_then(|id| self.find_mut(id)).map(|call| last_lines(&call.output));
        let known = (!is_new).then(|| self.calls.iter().rposition(|call| call.view.id == view.id)).flatten();
        self.track(known.unwrap_or(self.calls.len()), &view);
        if let Some(index) = known {
            self.revision += 1;
            let known = &mut self.calls[index];
            if known.background.is_none() {
                known.output = followed.unwrap_or_default();
            }
            known.view = view;
            known.since = Instant::now();
        } else {
            self.calls.push(Call {
                view,
                output: String::new(),
                since: Instant::now(),
                background: None,
                served: Vec::new(),
            });
        }
    }

    /// A question from elsewhere goes to the back, so that it does not take the place of one that is being read.
    fn track(&mut self, index: usize, view: &CallView) {
        let starts_asking = view.question().is_some() && self.asking_at(index).is_none();
        if view.outcome().is_some() || (starts_asking && self.has_question_apart_from(view)) {
            self.open.retain(|&open| open != index);
        }
        if view.outcome().is_none() && !self.open.contains(&index) {
            self.open.push(index);
        }
    }

    pub(super) fn update_branch(&mut self, info: AgentInfo) {
        self.revision += 1;
        let used = info.end.as_ref().map(|end| end.report.used).unwrap_or_default();
        if let Some(known) = self.branches.iter_mut().rfind(|branch| branch.info.id == info.id) {
            *known = Branch { info, used, place: known.place };
            return;
        }
        let starter = info.call.as_ref().and_then(|id| self.calls.iter().rposition(|call| call.view.id == *id));
        let place = starter.map_or(self.calls.len(), |index| index + 1);
        let at = self.branches.partition_point(|branch| branch.place <= place);
        self.branches.insert(at, Branch { info, used, place });
    }

    pub(super) fn set_used(&mut self, agent: AgentId, used: Meter) {
        self.revision += 1;
        if let Some(branch) = self.branches.iter_mut().rfind(|branch| branch.info.id == agent) {
            branch.used = used;
        }
    }

    pub(super) fn set_background(&mut self, id: &str, background: Background) {
        self.in_background = match background {
            Background::Running => self.in_background + 1,
            Background::Ended(_) => self.in_background.saturating_sub(1),
        };
        if let Some(call) = self.find_mut(id) {
            call.background = Some(background);
        }
    }

    pub(super) fn add_served(&mut self, id: &str, served: Served) {
        if let Some(call) = self.find_mut(id) {
            call.served.push(served);
        }
    }

    /// Each call that shows the output of this one: itself, and those that wait for it or type into it.
    pub(super) fn showing_output_of(&self, id: &str) -> impl Iterator<Item = &Call> {
        let open = self.open().map(|index| &self.calls[index]);
        let readers = open.filter(move |call| followed_by(&call.view) == Some(id));
        self.find(id).into_iter().chain(readers)
    }

    pub(super) fn set_output(&mut self, id: &str, output: String) {
        for &index in &self.open {
            let reader = &mut self.calls[index];
            if followed_by(&reader.view) == Some(id) {
                reader.output = last_lines(&output);
            }
        }
        if let Some(call) = self.find_mut(id) {
            call.output = output;
        }
    }

    pub(super) fn mark_answered(&mut self, id: &str) {
        if let Some(call) = self.find_mut(id) {
            call.view.state = CallState::Proposed;
            call.view.foreseen = None;
        }
    }

    pub(super) fn rewind(&mut self, task: TaskId) {
        // A background command goes on, and so does its question about a connection.
        let goes_on = |call: &Call| call.background == Some(Background::Running) || call.view.question().is_some();
        self.calls.retain(|call| call.view.task < task || goes_on(call));
        self.open = (0..self.calls.len()).filter(|&index| self.calls[index].view.outcome().is_none()).collect();
        self.branches.retain(|branch| branch.info.task < task);
        self.revision += 1;
    }
}
