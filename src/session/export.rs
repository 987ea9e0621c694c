//! Writes a session as Markdown.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;

use crate::config::Config;
use crate::journal::SessionFolder;
use crate::journal::replay::Replay;
use crate::protocol::{CallView, Event, Notice};
use crate::workspace::Workspace;

/// To `name`, or to a file named after the session. It is the user's own file, so no view records it.
pub fn write(config: &Config, workspace: &Workspace, session: &SessionFolder, name: &str) -> Notice {
    let name = if name.is_empty() { format!("belay-{}.md", session.id) } else { name.into() };
    let written = session.entries().and_then(|entries| {
        let mut file = File::create_new(workspace.absolute(config.dirs.expand(name.as_ref())))?;
        write!(file, "# Belay session {}\n{}", session.id, as_markdown(&Replay::of(entries).events))
    });
    match written {
        Ok(()) => Notice::Exported(name),
        Err(error) => Notice::Failed(format!("Cannot write {name}: {error}. /export FILE names another.")),
    }
}

fn as_markdown(events: &[Event]) -> String {
    let mut out = String::new();
    for event in events {
        match event {
            Event::TaskStarted { text, .. } | Event::Steered(text) => _ = writeln!(out, "\n## You\n\n{text}"),
            Event::Text(text) if !text.trim().is_empty() => _ = writeln!(out, "\n## Model\n\n{}", text.trim()),
            Event::Call(call) => out.extend(call_section(call)),
            Event::End(end) => {
                out.push_str("\n### Report\n\n");
                out.extend(end.lines().iter().map(|(_, line)| format!("- {line}\n")));
            }
            _ => {}
        }
    }
    out
}

fn call_section(call: &CallView) -> Option<String> {
    let outcome = call.outcome()?;
    let arguments = call.validated.as_ref().map_or(call.sent.clone(), |validated| format!("{:#}", validated.arguments));
    Some(format!(
        "\n### {}: {}\n{}{}",
        call.tool,
        outcome.status.name(),
        fenced(&arguments),
        fenced(&outcome.for_model())
    ))
}

/// The fence is longer than any run of backticks inside.
fn fenced(text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}\n{}\n{fence}\n", text.trim_end())
}
