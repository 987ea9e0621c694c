//! The rows of the list of calls: each delegate and attempt is a branch, with its own calls under it.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use crate::protocol::{AgentId, CallState};
use crate::text;
use crate::ui::paint::{self, Row, Spans, span};
use crate::ui::state::{Background, Branch, Call, CallLabel, CallLog, Node, Phase};
use crate::ui::{labels, theme};

/// How a row stands out.
#[derive(Clone, Copy)]
pub enum Emphasis {
    None,
    /// Its details are on show.
    Shown,
    /// And the keys act on it.
    Selected,
}

#[derive(Default)]
pub struct Outline {
    unfolded: HashSet<AgentId>,
}

impl Outline {
    pub fn is_unfolded(&self, agent: AgentId) -> bool {
        self.unfolded.contains(&agent)
    }

    pub fn toggle(&mut self, agent: AgentId) {
        if !self.unfolded.remove(&agent) {
            self.unfolded.insert(agent);
        }
    }

    /// A folded branch still shows what asks, what is selected and, while its agent works, its newest call.
    pub fn nodes(&self, log: &CallLog, selected: Option<Node>) -> Vec<Node> {
        let mut own_calls: HashMap<AgentId, Vec<usize>> = HashMap::new();
        for (index, call) in log.all().iter().enumerate().filter(|(_, call)| !call.view.agent.is_main()) {
            own_calls.entry(call.view.agent).or_default().push(index);
        }
        let mut nodes = Vec::new();
        let mut branches = log.branches().iter().peekable();
        for index in 0..=log.all().len() {
            let call = log.all().get(index);
            while let Some(branch) = branches.next_if(|branch| branch.place <= index || call.is_none()) {
                let agent = branch.info.id;
                let calls = own_calls.remove(&agent).unwrap_or_default();
                let newest = calls.iter().copied().rfind(|&index| !log.all()[index].view.is_hook());
                let is_shown = |&index: &usize| {
                    self.is_unfolded(agent)
                        || log.asking_at(index).is_some()
                        || selected == Some(Node::Call(index))
                        || (branch.is_working() && newest == Some(index))
                };
                nodes.push(Node::Branch(agent));
                nodes.extend(calls.into_iter().filter(is_shown).map(Node::Call));
            }
            if call.is_some_and(|call| call.view.agent.is_main()) {
                nodes.push(Node::Call(index));
            }
        }
        nodes
    }

    pub fn row(&self, log: &CallLog, node: Node, emphasis: Emphasis, width: usize, now: Instant) -> Row {
        let (agent, depth, mut spans, aside) = match node {
            Node::Call(index) => {
                let call = &log.all()[index];
                let label = CallLabel::of(&call.view);
                (call.view.agent, 1, labels::call(&label), aside(call, &label, now))
            }
            Node::Branch(agent) => {
                let Some(branch) = log.branch(agent) else { return Row::default() };
                (agent, 0, self.branch_spans(branch, log), vec![span(labels::cost(&branch.used), theme::DIM)])
            }
        };
        match emphasis {
            Emphasis::None => spans[1].style = theme::DIM,
            Emphasis::Shown => {}
            Emphasis::Selected => {
                spans[1] = span(spans[1].content.trim_end(), theme::BOLD.patch(theme::SELECTED));
                spans.insert(2, " ".into());
            }
        }
        let indent = match agent {
            AgentId::Main => 0,
            AgentId::Attempt { .. } => depth,
            AgentId::Delegate(_) => depth + 1,
        };
        spans.insert(0, "  ".repeat(indent).into());
        paint::spread(&spans, &aside, width)
    }

    /// Its name comes second, as a call's tool does.
    fn branch_spans(&self, branch: &Branch, log: &CallLog) -> Spans {
        let info = &branch.info;
        vec![
            span(if self.is_unfolded(info.id) { "▾ " } else { "▸ " }, theme::DIM),
            span(format!("{} ", info.id), theme::BOLD),
            labels::agent_state(branch, log),
            span(format!(" {}", labels::model(&info.model)), theme::DIM),
        ]
    }
}

/// What stands at the right end of a call's row.
fn aside(call: &Call, label: &CallLabel, now: Instant) -> Spans {
    if call.background == Some(Background::Running) {
        let served = call.served.iter().find(|served| served.problem.is_none());
        let words = served.map_or("▶ background".into(), |served| format!("▶ localhost:{}", served.port));
        return vec![span(words, theme::ACCENT)];
    }
    match call.view.state {
        CallState::Running if matches!(label.phase, Phase::Asking) => Vec::new(),
        CallState::Running => vec![span(text::clock(now.saturating_duration_since(call.since)), theme::DIM)],
        CallState::WaitsFor(_) => vec![span("waits", theme::DIM)],
        _ => labels::result(label),
    }
}
