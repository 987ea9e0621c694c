//! Puts into words what the user asked to see.

use crate::protocol::{Command, ContextUse, Effort, ListedRule, Opening, RuleOrigin, ServerState, SessionSummary};
use crate::text;

/// Things to pick from, each with what picking it sends.
pub struct Choices {
    pub title: &'static str,
    pub choices: Vec<(String, Command)>,
    /// What to say in place of an empty list.
    pub when_empty: &'static str,
}

/// Terms with their meanings.
pub struct Page {
    pub title: &'static str,
    pub rows: Vec<(String, String)>,
}

pub fn rules(rules: Vec<ListedRule>) -> Choices {
    let choice = |ListedRule { text, allowed_by, asks }| {
        let origin = match allowed_by {
            None if asks => return (format!("ask   {text} · only the settings can remove it"), Command::ListRules),
            None => return (format!("deny  {text} · only the settings can remove it"), Command::ListRules),
            Some(RuleOrigin::Settings) => "from the settings; removed for this session only",
            Some(RuleOrigin::Project) => "saved for this project",
            Some(RuleOrigin::Session) => "for this session",
        };
        (format!("allow {text} · {origin}"), Command::ForgetRule(text))
    };
    Choices {
        title: "Rules: choose one to remove",
        choices: rules.into_iter().map(choice).collect(),
        when_empty: "There is no rule. Answering a call with \"always\" adds one.",
    }
}

pub fn models(names: Vec<String>) -> Choices {
    Choices {
        title: "Model",
        choices: names.into_iter().map(|name| (name.clone(), Command::SetModel(name))).collect(),
        when_empty: "The server lists no model. /model [PROVIDER/]NAME switches to one.",
    }
}

pub fn efforts(levels: Vec<Effort>) -> Choices {
    let mut choices: Vec<_> =
        levels.into_iter().map(|level| (level.to_string(), Command::SetEffort(Some(level)))).collect();
    if !choices.is_empty() {
        choices.insert(0, ("default · the provider's own".into(), Command::SetEffort(None)));
    }
    Choices { title: "Effort", choices, when_empty: "This model takes no effort level." }
}

pub fn sessions(sessions: Vec<SessionSummary>) -> Choices {
    let choice = |session: SessionSummary| (session.line(), Command::Open(Opening::Resume(Some(session.id))));
    Choices {
        title: "Resume",
        choices: sessions.into_iter().map(choice).collect(),
        when_empty: "This project has no other session.",
    }
}

pub fn servers(servers: Vec<(String, ServerState)>) -> Page {
    let words = |state| match state {
        ServerState::Connecting => "connecting".into(),
        ServerState::Ready(tools) => {
            format!("ready, with {}: {}", text::count(tools.len(), "tool"), text::list_some(tools, 40))
        }
        ServerState::Down(why) => format!("not available: {why}"),
    };
    let mut rows: Vec<_> = servers.into_iter().map(|(name, state)| (name, words(state))).collect();
    if rows.is_empty() {
        rows.push(("none".into(), "`belay help tools` says how to add one".into()));
    }
    Page { title: "MCP servers", rows }
}

pub fn context(used: ContextUse) -> Page {
    let parts = [
        ("Instructions", used.instructions),
        ("Tool definitions", used.tool_definitions),
        ("Your messages and Belay's notes", used.messages),
        ("The model's replies", used.replies),
        ("Tool output", used.tool_output),
        ("In all, estimated", used.total),
        ("Compacts at", used.compacts_at),
        ("The window", used.window),
    ];
    let share = |tokens: u64| format!("{tokens:>7} tokens {:>3}%", tokens.saturating_mul(100) / used.window.max(1));
    Page { title: "Context", rows: parts.into_iter().map(|(name, tokens)| (name.into(), share(tokens))).collect() }
}
