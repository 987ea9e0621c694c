//! Short labels that more than one pane shows.

use super::paint::{Spans, span};
use super::state::{CallLabel, Phase};
use super::theme;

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

pub fn line_counts((added, removed): (usize, usize)) -> Spans {
    vec![span(format!("+{added}"), theme::GOOD), span(format!(" −{removed}"), theme::ERROR)]
}
