//! Short labels that more than one pane shows.

use std::time::Duration;

use ratatui::text::Span;

use super::paint::{Spans, span};
use super::state::{ASK_USER, CallLabel, Phase};
use super::theme;
use crate::protocol::{DraftStatus, Status};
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

/// A bar sets a tool's real output apart from the model's prose and the harness's notes.
pub fn output_bar() -> Span<'static> {
    span("▏", theme::DIM)
}

/// Such as `3 files`.
pub fn draft_size(draft: DraftStatus) -> String {
    if draft.files == 0 { "an install".into() } else { text::count(draft.files, "file") }
}

pub fn line_counts((added, removed): (usize, usize)) -> Spans {
    vec![span(format!("+{added}"), theme::GOOD), span(format!(" −{removed}"), theme::ERROR)]
}
