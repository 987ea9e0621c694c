//! What a prompt's text asks for: a slash command, a shell command or a message.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::options::{Change, PLAN};
use super::sent::{Hint, SlashCommand};
use crate::config::prompts::{Page, replaces_command};
use crate::protocol::{
    Command, ContextUse, DraftCommand, Extent, Lineup, ListedRule, Revert, RuleOrigin, Scope, ServerState, TaskId,
    WideRevert,
};
use crate::text;

const ATTEMPTS: &str = "attempts";

/// Each with a hint at what may follow it, and its help. The editor has its own ways to open and copy sessions.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (PLAN, "the task", "Have the model look around and propose a plan, before anything changes"),
    (ATTEMPTS, "N or MODEL,MODEL, then the task", "Run a task several times side by side, and review the best"),
    ("diff", "", "Show the session's changes, or review the draft"),
    ("apply", "", "Apply the draft to your files"),
    ("discard", "", "Throw the draft away; it asks first"),
    ("revert", "all, undo or a path", "Take back the newest task's changes; it asks first"),
    ("mode", "ask, read-only, auto, draft or plan", "Switch to another mode"),
    ("model", "PROVIDER/NAME", "Switch to another model"),
    ("effort", "a level, or default", "Set how hard the model reasons"),
    ("compact", "what to keep", "Summarise the conversation now"),
    ("context", "", "Show what fills the model's window"),
    ("rules", "remove RULE", "List the rules, or remove one"),
    ("mcp", "", "Show each MCP server's state"),
    ("export", "a file's name", "Write the session to a Markdown file"),
];

pub enum Request {
    Say(String),
    /// With the task, if one is named.
    Plan(String),
    /// With the task, if one is named.
    Attempts(Lineup, String),
    Send(Command),
    Change(Change),
    ShowChanges,
    DiscardDraft,
    ForgetRule(String),
}

/// The built-in commands, and then the user's own.
pub fn all(prompts: &BTreeMap<String, Page>) -> Vec<SlashCommand> {
    let built_in = BUILT_IN.iter().copied().filter(|(name, ..)| !replaces_command(name, prompts));
    let can_be_sent = |name: &str| !name.contains(char::is_whitespace) && built_in.clone().all(|each| each.0 != name);
    let own = prompts.iter().filter(|(name, _)| can_be_sent(name));
    let own = own.map(|(name, page)| {
        let hint = if page.hint.is_empty() { "further words" } else { page.hint.as_str() };
        (name.as_str(), hint, page.description.as_str())
    });
    let command = |(name, hint, help): (&str, &str, &str)| {
        let input = (!hint.is_empty()).then(|| Hint { hint: hint.into() });
        SlashCommand { name: name.into(), description: help.into(), input }
    };
    built_in.clone().chain(own).map(command).collect()
}

/// A path such as `/etc/hosts` is no command.
fn is_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
}

/// An error is a refusal, in words for the user.
pub fn interpret(text: String, prompts: &BTreeMap<String, Page>, last_task: TaskId) -> Result<Request, String> {
    if text.starts_with("!!") {
        return Err("!! needs Belay's own terminal. Use the editor's, or one ! to run it in the sandbox.".into());
    }
    if let Some(line) = text.strip_prefix('!').map(str::trim).filter(|line| !line.is_empty()) {
        return Ok(Request::Send(Command::Shell(line.into())));
    }
    let line = text.trim().strip_prefix('/').unwrap_or_default();
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if !is_name(name) && !prompts.contains_key(name) {
        return Ok(Request::Say(text));
    }
    let rest = rest.trim();
    Ok(match name {
        "diff" => Request::ShowChanges,
        "apply" | "discard" if !rest.is_empty() => return Err(format!("/{name} is for the whole draft.")),
        "apply" => Request::Send(Command::Draft(DraftCommand::Apply(None))),
        "discard" => Request::DiscardDraft,
        "revert" => Request::Send(revert(rest, last_task)),
        "mode" | "model" | "effort" => Request::Change(Change::of(name, rest)?),
        "compact" => Request::Send(Command::Compact(rest.into())),
        "context" => Request::Send(Command::ShowContext),
        "rules" if let Some(rule) = rest.strip_prefix("remove ") => Request::ForgetRule(rule.trim().into()),
        "rules" => Request::Send(Command::ListRules),
        "mcp" => Request::Send(Command::ListServers),
        "export" => Request::Send(Command::Export(rest.into())),
        _ if let Some(page) = prompts.get(name) => Request::Say(page.filled(rest)),
        PLAN => Request::Plan(rest.into()),
        ATTEMPTS => Lineup::with_task(rest).map(|(lineup, task)| Request::Attempts(lineup, task))?,
        _ => {
            let names = BUILT_IN.iter().map(|(name, ..)| *name).chain(prompts.keys().map(String::as_str));
            let advice = text::closest(name, names).map_or(String::new(), |meant| format!(" Did you mean /{meant}?"));
            return Err(format!("There is no command /{name} in an editor.{advice}"));
        }
    })
}

fn revert(what: &str, last_task: TaskId) -> Command {
    // A file that was picked in the editor comes as a mention.
    let name = what.trim_start_matches('@').trim_matches(['"', '[', ']']);
    let path: PathBuf = Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
    match what {
        "" => Command::PlanRevert(WideRevert::All(Scope::Task(last_task))),
        "undo" => Command::UndoRevert,
        _ if what == "all" || path.as_os_str().is_empty() => Command::PlanRevert(WideRevert::All(Scope::Session)),
        _ => Command::Revert(Revert { scope: Scope::Session, extent: Extent::Paths(vec![path]) }),
    }
}

pub fn rules(rules: &[ListedRule]) -> String {
    let line = |ListedRule { text, allowed_by, asks }: &ListedRule| match allowed_by {
        None if *asks => format!("ask {text}"),
        None => format!("deny {text}"),
        Some(RuleOrigin::Settings) => format!("allow {text} · from the settings"),
        Some(RuleOrigin::Project) => format!("allow {text} · saved for this project"),
        Some(RuleOrigin::Session) => format!("allow {text} · for this session"),
    };
    lines_or(rules.iter().map(line), "There is no rule.")
}

pub fn servers(servers: &[(String, ServerState)]) -> String {
    let line = |(name, state): &(String, ServerState)| match state {
        ServerState::Connecting => format!("{name}: connecting"),
        ServerState::Ready(tools) => format!("{name}: ready, with {}", text::count(tools.len(), "tool")),
        ServerState::Down(why) => format!("{name}: not available: {why}"),
    };
    lines_or(servers.iter().map(line), "There is no MCP server. `belay help tools` says how to add one.")
}

pub fn context(used: ContextUse) -> String {
    let ContextUse { instructions, tool_definitions, messages, replies, tool_output, total, compacts_at, window } =
        used;
    format!(
        "About {total} of {window} tokens are used, and it compacts at {compacts_at}.\nInstructions {instructions}, \
         tool definitions {tool_definitions}, messages {messages}, replies {replies}, tool output {tool_output}."
    )
}

fn lines_or(lines: impl Iterator<Item = String>, when_empty: &str) -> String {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { when_empty.into() } else { lines.join("\n") }
}
