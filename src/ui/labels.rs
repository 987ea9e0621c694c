//! Short labels that more than one pane shows.

use super::paint::{Spans, span};
use super::state::{CallLabel, Phase};
use super::theme;
use crate::protocol::DraftStatus;
use crate::text;

/// Three spans: the call's state, its tool and its main argument.
pub fn call(label: &CallLabel) -> Spans {
    let (symbol, style) = match label.phase {
        Phase::Queued => ("·", theme::DIM),
        Phase::Asking => ("?", theme::WARNING.patch(theme::BOLD)),
        Phase::Running => ("▶", theme::ACCENT),
        Phase::Done(status) => (status.symbol(), theme::of_status(status)),
    };
    vec![
        span(format!("{symbol} "), style),
        span(format!("{} ", label.tool), theme::BOLD),
        span(&label.summary, theme::PLAIN),
    ]
}

/// Such as `3 files`.
pub fn draft_size(draft: DraftStatus) -> String {
    if draft.files == 0 { "an install".into() } else { text::count(draft.files, "file") }
}

pub fn line_counts((added, removed): (usize, usize)) -> Spans {
    vec![span(format!("+{added}"), theme::GOOD), span(format!(" −{removed}"), theme::ERROR)]
}
