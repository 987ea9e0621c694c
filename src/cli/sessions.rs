//! `belay sessions` and `belay log`.

use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Which, emit, say, warn};
use crate::config::Config;
use crate::journal::{SessionFolder, replay};
use crate::protocol::{CallState, CallView, DraftState};
use crate::{text, view};

pub fn list(config: &Config, as_json: bool) -> Result<ExitCode> {
    let sessions = SessionFolder::all(&config.project_state());
    if sessions.is_empty() && !as_json {
        warn("This project has no session yet.");
    }
    let drafting = view::sessions_with_drafts(&config.project_state());
    for session in sessions.iter().map(SessionFolder::summary) {
        let used = session.last_used.duration_since(UNIX_EPOCH).unwrap_or_default();
        let has_draft = drafting.contains(&session.id);
        if as_json {
            let mut listed = json!({"id": session.id, "title": session.title, "last_used": used.as_secs()});
            if has_draft {
                listed["draft"] = json!(DraftState::Pending);
            }
            emit(&listed)?
        } else {
            say(session.line() + if has_draft { "  [draft pending]" } else { "" })?
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn log(config: &Config, which: &Which, as_json: bool) -> Result<ExitCode> {
    let session = which.find(config)?;
    let entries = session.entries().with_context(|| format!("cannot read session {}", session.id))?;
    let views: Vec<_> = replay::calls(&entries).into_iter().map(|record| record.clone().into_view()).collect();
    let id_width = views.iter().map(|view| view.id.chars().count()).max().unwrap_or(0);
    for view in views {
        let (status, took) = if let CallState::Done(outcome, took) = &view.state {
            (outcome.status.name(), *took)
        } else {
            ("unknown", Default::default())
        };
        let CallView { id, tool, .. } = &view;
        let by = view.decider_name();
        if as_json {
            let sent = || serde_json::from_str(&view.sent).unwrap_or_else(|_| Value::from(view.sent.as_str()));
            let arguments = view.validated.as_ref().map_or_else(sent, |validated| validated.arguments.clone());
            let mut line = json!({"id": id, "task": view.task, "tool": tool, "arguments": arguments, "decided_by": by, "status": status, "duration_ms": took.as_millis() as u64});
            if !view.agent.is_main() {
                line["agent"] = view.agent.to_string().into();
            }
            emit(&line)?;
        } else {
            let summary = text::one_line(&view.summary, 200);
            let agent = if view.agent.is_main() { String::new() } else { format!("{}: ", view.agent) };
            say(format!("{id:id_width$}  {status:9} {:>7}  {agent}{tool} {summary}  [{by}]", text::duration(took)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
