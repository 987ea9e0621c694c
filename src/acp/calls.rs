//! Calls as an editor shows them. A session sends a call's whole state each time; the editor gets what is new.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use super::diffs;
use super::markdown::{fenced, quoted, report};
use super::sent::{CallContent, Location, ToolCall, ToolCallStatus, ToolKind, Update};
use super::wire::Outbox;
use crate::protocol::{AgentId, AgentInfo, CallId, CallState, CallView, Diff, Origin, Outcome, Reason, Risk, Status};
use crate::text::clip;
use crate::text::visible::{visible, without_colours};

const MOST_TITLE_CHARS: usize = 200;
/// Each update replaces all of a call's output, so a talkative command is shown only this often.
const OUTPUT_PAUSE: Duration = Duration::from_millis(100);

pub struct Calls {
    outbox: Outbox,
    /// The project as the editor names it.
    folder: PathBuf,
    told: HashMap<CallId, Told>,
    /// By the call that started each.
    delegates: HashMap<CallId, AgentInfo>,
    /// Calls that are over, and are shown so once it is known what they changed.
    awaiting_changes: HashMap<CallId, CallView>,
    unsent_output: HashMap<CallId, String>,
    output_due: Option<Instant>,
}

/// What the editor has last heard of a call.
#[derive(PartialEq)]
struct Told {
    title: String,
    status: ToolCallStatus,
    has_arguments: bool,
}

impl Calls {
    pub fn new(outbox: Outbox, folder: PathBuf) -> Self {
        Self {
            outbox,
            folder,
            told: HashMap::new(),
            delegates: HashMap::new(),
            awaiting_changes: HashMap::new(),
            unsent_output: HashMap::new(),
            output_due: None,
        }
    }

    pub fn show(&mut self, view: &CallView) {
        self.show_with(view, &[]);
    }

    /// A delegate gives its name to the call that started it. An attempt has no call, and is shown as one.
    pub fn show_agent(&mut self, info: AgentInfo) {
        if let Some(call) = info.call.clone() {
            let title = agent_title(&info);
            if let Some(told) = self.told.get_mut(&call).filter(|told| told.title != title) {
                told.title.clone_from(&title);
                self.outbox
                    .update(Update::ToolCallChange(ToolCall { title: Some(title), ..ToolCall::unchanged(&call) }));
            }
            self.delegates.insert(call, info);
            return;
        }
        let id = format!("task-{}-{}", info.task, info.id);
        let status = match &info.end {
            None => ToolCallStatus::InProgress,
            Some(end) if end.reason == Reason::Answer => ToolCallStatus::Completed,
            Some(_) => ToolCallStatus::Failed,
        };
        let mut call = ToolCall::new(&id, agent_title(&info), ToolKind::Other, status);
        if let Some(end) = &info.end {
            let answer = (end.reason == Reason::Answer).then(|| output(&end.text));
            call.content = Some(answer.into_iter().chain([quoted(&report(end)).into()]).collect());
        }
        self.send(call, Told { title: agent_title(&info), status, has_arguments: false });
    }

    pub fn delegate_of(&self, call: &str) -> Option<&AgentInfo> {
        self.delegates.get(call)
    }

    /// For a call that is over, until `take_changes`.
    pub fn await_changes(&mut self, view: CallView) {
        // Its place among the others is now.
        if !self.told.contains_key(&view.id) {
            self.show(&view);
        }
        self.awaiting_changes.insert(view.id.clone(), view);
    }

    pub fn awaits_changes(&self) -> bool {
        !self.awaiting_changes.is_empty()
    }

    pub fn take_changes(&mut self, id: &str, changes: &[Diff]) {
        if let Some(view) = self.awaiting_changes.remove(id) {
            self.show_with(&view, changes);
        }
    }

    fn show_with(&mut self, view: &CallView, changes: &[Diff]) {
        let title = self.delegate_of(&view.id).map_or_else(|| title(view), agent_title);
        let now = Told { title, status: status(view), has_arguments: view.validated.is_some() };
        let earlier = self.told.get(&view.id);
        if earlier == Some(&now) && changes.is_empty() {
            return;
        }
        let mut call = ToolCall::new(&view.id, now.title.clone(), kind(view), now.status);
        if let Some(validated) = view.validated.as_ref().filter(|_| !earlier.is_some_and(|told| told.has_arguments)) {
            call.raw_input = Some(validated.arguments.clone());
            call.locations = Some(locations(view, &self.folder));
        }
        if let Some(outcome) = view.outcome() {
            self.unsent_output.remove(&view.id);
            let shown = diffs::show(changes, &self.folder);
            call.content = Some([result(outcome), shown.content].concat());
            if !shown.locations.is_empty() {
                call.locations = Some(shown.locations);
            }
        }
        self.send(call, now);
    }

    fn send(&mut self, call: ToolCall, now: Told) {
        let is_known = self.told.insert(call.id.clone(), now).is_some();
        self.outbox.update(if is_known { Update::ToolCallChange(call) } else { Update::ToolCall(call) });
    }

    pub fn take_output(&mut self, id: CallId, text: String) {
        if self.told.contains_key(&id) && !text.is_empty() {
            self.unsent_output.insert(id, text);
            self.output_due.get_or_insert_with(|| Instant::now() + OUTPUT_PAUSE);
        }
    }

    /// When to call `send_output`.
    pub fn output_due(&self) -> Option<Instant> {
        self.output_due
    }

    pub fn send_output(&mut self) {
        self.output_due = None;
        for (id, text) in std::mem::take(&mut self.unsent_output) {
            let call = ToolCall { content: Some(vec![output(&text)]), ..ToolCall::unchanged(&id) };
            self.outbox.update(Update::ToolCallChange(call));
        }
    }
}

/// Whether it is over, and could have changed a file of the session's. Another agent's call changes only its fork.
pub fn may_have_changed(view: &CallView) -> bool {
    let may_write = view.validated.as_ref().is_some_and(|validated| validated.risk > Risk::Read);
    may_write && view.outcome().is_some() && view.origin != Origin::Connection && view.agent == AgentId::Main
}

/// Some clients approve reads and searches by their kind, so only what surely is one counts as one.
pub fn kind(view: &CallView) -> ToolKind {
    match view.tool.as_str() {
        "read_file" => ToolKind::Read,
        "list_files" | "search" => ToolKind::Search,
        "edit_file" | "write_file" => ToolKind::Edit,
        "delete_file" => ToolKind::Delete,
        "move_file" => ToolKind::Move,
        "run_command" | "run_tests" | "command_output" | "shell" | "check" => ToolKind::Execute,
        "web_fetch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}

pub fn title(view: &CallView) -> String {
    let verb = match view.tool.as_str() {
        "read_file" => "Read",
        "list_files" => "List",
        "search" => "Search for",
        "edit_file" => "Edit",
        "write_file" => "Write",
        "delete_file" => "Delete",
        "move_file" => "Move",
        "web_fetch" => "Fetch",
        "connect" => "Connect to",
        "hook" => "Hook",
        "ask_user" | "run_command" | "run_tests" | "shell" if !view.summary.is_empty() => "",
        tool => tool,
    };
    view.agent.label(format!("{verb} {}", one_line(&view.summary)).trim())
}

fn agent_title(info: &AgentInfo) -> String {
    let traits: Vec<_> = info.kind.iter().chain([&info.model]).map(String::as_str).collect();
    let gist = info.prompt.trim().lines().next().unwrap_or_default();
    one_line(&format!("{} ({}): {gist}", info.id, traits.join(", ")))
}

pub fn one_line(text: &str) -> String {
    visible(clip(text, MOST_TITLE_CHARS).trim()).replace('\n', " ⏎ ")
}

fn status(view: &CallView) -> ToolCallStatus {
    match &view.state {
        CallState::Proposed | CallState::WaitsFor(_) | CallState::Asking(_) => ToolCallStatus::Pending,
        CallState::Running => ToolCallStatus::InProgress,
        CallState::Done(outcome, _) if outcome.status == Status::Ok => ToolCallStatus::Completed,
        CallState::Done(..) => ToolCallStatus::Failed,
    }
}

/// The file that the call's arguments name.
pub fn locations(view: &CallView, folder: &Path) -> Vec<Location> {
    let Some(validated) = &view.validated else { return Vec::new() };
    let arguments = &validated.arguments;
    let path = match kind(view) {
        ToolKind::Read | ToolKind::Edit | ToolKind::Delete => &arguments["path"],
        ToolKind::Move => &arguments["to"],
        _ => return Vec::new(),
    };
    let line = arguments["offset"].as_u64().and_then(|line| u32::try_from(line).ok());
    path.as_str().map(|path| Location { path: folder.join(path), line }).into_iter().collect()
}

pub fn output(text: &str) -> CallContent {
    fenced(&without_colours(text)).into()
}

fn result(outcome: &Outcome) -> Vec<CallContent> {
    let mut content = Vec::new();
    if !outcome.output.trim().is_empty() {
        content.push(output(&outcome.output));
    }
    if !outcome.notes.is_empty() {
        content.push(quoted(&outcome.notes.join("\n")).into());
    }
    content
}
