//! Short labels that more than one pane shows.

use std::time::Duration;

use ratatui::text::Span;

use super::paint::{Spans, span};
use super::state::{ASK_USER, Branch, CallLabel, CallLog, Phase};
use super::theme;
use crate::protocol::{DraftStatus, Meter, Reason, Status};
use crate::text;

/// A shorter time says nothing.
const NOTICEABLE: Duration = Duration::from_secs(1);

/// Three spans: the call's state, its tool and its main argument.
pub fn call(label: &CallLabel) -> Spans {
    let (symbol, style) = match label.phase {
        Phase::Queued => ("·", theme::DIM),
        Phase::Asking => ("?", theme::WARNING.patch(theme::BOLD)),
        Phase::Running => ("▶", theme::ACCENT),
        Phase::Done { status, .. } => (status.symbol(), theme::of_status(status)),
    };
    vec![
        span(format!("{symbol} "), style),
        span(format!("{} ", label.tool), theme::BOLD),
        span(&label.summary, theme::PLAIN),
    ]
}

/// What stands after a call: how it failed, or else the lines that it changes, or else how long it took.
pub fn result(label: &CallLabel) -> Spans {
    match (label.phase, label.line_counts) {
        (Phase::Done { status, exit_code, .. }, _) if status != Status::Ok => {
            let code = exit_code.filter(|&code| code != 0);
            vec![span(code.map_or(status.name().into(), |code| format!("exit {code}")), theme::of_status(status))]
        }
        (Phase::Asking | Phase::Done { .. }, Some(lines)) if lines != (0, 0) => line_counts(lines),
        (Phase::Done { took, .. }, _) if took >= NOTICEABLE && label.tool != ASK_USER => {
            vec![span(text::duration(took), theme::DIM)]
        }
        _ => Vec::new(),
    }
}

/// One word for how a delegate or an attempt stands.
pub fn agent_state(branch: &Branch, log: &CallLog) -> Span<'static> {
    match branch.end().map(|end| end.reason) {
        None if log.is_asked_by(branch.info.id) => span("asks", theme::WARNING.patch(theme::BOLD)),
        None => span("working", theme::ACCENT),
        Some(Reason::Answer) => span("done", theme::GOOD),
        Some(Reason::Cancelled | Reason::Budget) => span("stopped", theme::WARNING),
        Some(Reason::Loop | Reason::Error) => span("failed", theme::ERROR),
    }
}

/// Without what many models' names begin with, for where there is little room.
pub fn model(label: &str) -> &str {
    let name = label.rsplit('/').next().unwrap_or(label);
    name.strip_prefix("claude-").unwrap_or(name)
}

/// In tokens where the price is unknown.
pub fn cost(used: &Meter) -> String {
    used.cost.map_or_else(|| format!("{} tok", short_number(used.tokens.used)), text::dollars)
}

pub fn short_number(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// A bar sets a tool's real output apart from the model's prose and the harness's notes.
pub fn output_bar() -> Span<'static> {
    span("▏", theme::DIM)
}

/// Such as `3 files`.
pub fn draft_size(draft: DraftStatus) -> String {
    match draft.files {
        0 if draft.has_stash => "a stash".into(),
        0 => "an install".into(),
        files => text::count(files, "file"),
    }
}

pub fn line_counts((added, removed): (usize, usize)) -> Spans {
    vec![span(format!("+{added}"), theme::GOOD), span(format!(" −{removed}"), theme::ERROR)]
}
