//! What the composer's text asks for: a slash command, a shell command or a message.

use std::collections::BTreeMap;

use clap::ValueEnum;

use super::keymap::Action;
use crate::config::prompts::{Page, replaces_command};
use crate::protocol::{Command, Effort, Lineup, Mode, Notice, Opening};
use crate::text;

pub const COMMANDS: &[(&str, &str)] = &[
    ("plan", "Have the model look and propose a plan before it changes anything"),
    ("attempts", "Run a task N times side by side, or once for each of MODEL,MODEL; alone, show the table"),
    ("diff", "Browse and revert the changes, or review the draft"),
    ("comments", "Change or remove the comments that wait for your next message"),
    ("apply", "Apply the draft to your files, less what you dropped"),
    ("discard", "Throw the draft away; it asks first"),
    ("rewind", "Go back to before an earlier message: files, conversation or both"),
    ("mode", "Switch to ask, read-only, auto or draft"),
    ("model", "Switch to another model: pick one, or name it"),
    ("effort", "Set how hard the model reasons: pick a level, or name it"),
    ("new", "Start a new session"),
    ("resume", "Pick an earlier session, or name it"),
    ("fork", "Go on in a copy of this session"),
    ("export", "Write the session to a Markdown file"),
    ("compact", "Summarise the conversation now; further words say what to keep"),
    ("context", "Show what fills the model's window"),
    ("rules", "List the rules, and remove one"),
    ("mcp", "Show each MCP server's state"),
    ("find", "Search the conversation"),
    ("copy", "Copy the newest answer; `/copy code` copies its code block"),
    ("mouse", "Turn the mouse off, to select text, or on again"),
    ("help", "Show the keys and commands"),
    ("quit", "Leave Belay"),
];

pub struct CommandHelp {
    pub name: String,
    pub help: String,
}

pub enum Request {
    Say(String),
    /// With the task, unless that is still to come.
    Plan(String),
    /// Likewise.
    Attempts(Lineup, String),
    ShowAttempts,
    Send(Command),
    Act(Action),
    Search(String),
    /// The user's own command, on the real terminal.
    OnTerminal(String),
    BrowseChanges,
    ApplyDraft,
    DiscardDraft,
    SetMode(Mode),
    PickMode,
    PickRewind,
    ToggleMouse,
    Quit,
}

/// The built-in commands, and then the user's own.
pub fn all(prompts: &BTreeMap<String, Page>) -> Vec<CommandHelp> {
    let built_in = COMMANDS.iter().filter(|(name, _)| !replaces_command(name, prompts));
    let built_in = built_in.map(|&(name, help)| CommandHelp { name: name.into(), help: help.into() });
    let help = |page: &Page| format!("{} {}", page.hint, page.description).trim().into();
    let own = prompts.iter().map(|(name, page)| CommandHelp { name: name.clone(), help: help(page) });
    built_in.chain(own).collect()
}

/// A notice for each prompt that `/NAME` would not send.
pub fn unreachable(prompts: &BTreeMap<String, Page>) -> Vec<Notice> {
    let mut notices = Vec::new();
    for name in prompts.keys() {
        let typed = format!("/{name}");
        let why = if parse(&typed, prompts) != Some((name, "")) {
            "its name may hold no space"
        } else if !matches!(slash_command(name, "", false, prompts), Ok(Request::Say(_))) {
            "a built-in command has that name"
        } else {
            continue;
        };
        notices.push(Notice::LeftOut { name: format!("the prompt {typed}"), why: why.into() });
    }
    notices
}

/// `None` for a `!` with no command yet. An error is a refusal, in words for the user.
pub fn interpret(text: &str, is_busy: bool, prompts: &BTreeMap<String, Page>) -> Result<Option<Request>, String> {
    if let Some((name, rest)) = parse(text, prompts) {
        return slash_command(name, rest, is_busy, prompts).map(Some);
    }
    match text.strip_prefix('!').map(str::trim) {
        None => Ok(Some(Request::Say(text.into()))),
        Some("" | "!") => Ok(None),
        Some(_) if is_busy => Err("Your command has to wait until the task has ended.".into()),
        Some(_) if let Some(line) = text.strip_prefix("!!") => Ok(Some(Request::OnTerminal(line.trim().into()))),
        Some(line) => Ok(Some(Request::Send(Command::Shell(line.into())))),
    }
}

/// The name and the rest of a command. A path such as `/etc/hosts` is no command.
fn parse<'a>(text: &'a str, prompts: &BTreeMap<String, Page>) -> Option<(&'a str, &'a str)> {
    let line = text.trim().strip_prefix('/')?;
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    (is_plain || prompts.contains_key(name)).then_some((name, rest.trim()))
}

fn slash_command(name: &str, rest: &str, is_busy: bool, prompts: &BTreeMap<String, Page>) -> Result<Request, String> {
    Ok(match name {
        _ if replaces_command(name, prompts) => Request::Say(prompts[name].filled(rest)),
        "new" | "clear" | "resume" | "fork" | "compact" | "rewind" | "apply" | "discard" | "effort" | "plan"
        | "attempts"
            if is_busy =>
        {
            return Err(format!("/{name} has to wait until the task has ended. Esc stops it."));
        }
        "quit" | "exit" => Request::Quit,
        "help" => Request::Act(Action::Help),
        "plan" => Request::Plan(rest.into()),
        "attempts" if rest.is_empty() => Request::ShowAttempts,
        "attempts" => Lineup::with_task(rest).map(|(lineup, task)| Request::Attempts(lineup, task))?,
        "diff" => Request::BrowseChanges,
        "comments" => Request::Act(Action::EditComments),
        "apply" | "discard" if !rest.is_empty() => {
            return Err(format!("/{name} is for the whole draft. To leave a file out, drop it in the review: /diff"));
        }
        "apply" => Request::ApplyDraft,
        "discard" => Request::DiscardDraft,
        "mode" => match Mode::from_str(rest, true) {
            Ok(mode) => Request::SetMode(mode),
            Err(_) => Request::PickMode,
        },
        "rewind" => Request::PickRewind,
        "model" if rest.is_empty() => Request::Send(Command::ListModels),
        "model" => Request::Send(Command::SetModel(rest.into())),
        "effort" if rest == "default" => Request::Send(Command::SetEffort(None)),
        "effort" => match Effort::from_str(rest, true) {
            Ok(effort) => Request::Send(Command::SetEffort(Some(effort))),
            Err(_) => Request::Send(Command::ListEfforts),
        },
        "new" | "clear" => Request::Send(Command::Open(Opening::New)),
        "resume" | "sessions" if rest.is_empty() => Request::Send(Command::ListSessions),
        "resume" => Request::Send(Command::Open(Opening::Resume(Some(rest.into())))),
        "fork" => Request::Send(Command::Open(Opening::Fork)),
        "export" => Request::Send(Command::Export(rest.into())),
        "compact" => Request::Send(Command::Compact(rest.into())),
        "context" => Request::Send(Command::ShowContext),
        "rules" => Request::Send(Command::ListRules),
        "mcp" => Request::Send(Command::ListServers),
        "find" if rest.is_empty() => Request::Act(Action::Find),
        "find" => Request::Search(rest.into()),
        "copy" if rest == "code" => Request::Act(Action::CopyInner),
        "copy" => Request::Act(Action::Copy),
        "mouse" => Request::ToggleMouse,
        _ if let Some(page) = prompts.get(name) => Request::Say(page.filled(rest)),
        _ => {
            let meant = text::closest(name, COMMANDS.iter().map(|(name, _)| *name));
            let advice = meant.map_or("/help lists them.".into(), |meant| format!("Did you mean /{meant}?"));
            return Err(format!("There is no command /{name}. {advice}"));
        }
    })
}
