//! The status bar. When it is short of room, the least important parts go first.

use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::context::DrawContext;
use crate::protocol::{Activity, Gauge, Mode, SandboxLevel, Standing};
use crate::text;
use crate::ui::keymap::Action;
use crate::ui::paint::{self, Spans, span};
use crate::ui::state::SessionState;
use crate::ui::{labels, theme};

/// From this width the parts are ruled off.
const ROOMY: usize = 170;
/// Below this width a gauge has a cell less.
const NARROW: usize = 100;
const BAR_CELLS: usize = 5;
const GAUGE_RANK: u8 = 8;
/// A part of this rank is never left out.
const TOP_RANK: u8 = 11;

struct Part {
    /// How long it holds out: the lowest goes first.
    rank: u8,
    spans: Spans,
}

fn words(rank: u8, text: impl AsRef<str>, style: Style) -> Part {
    Part { rank, spans: vec![span(text.as_ref(), style)] }
}

fn pressure(used: f64, limit: f64) -> Style {
    match used / limit {
        1.0.. => theme::ERROR,
        0.8.. => theme::WARNING,
        _ => theme::PLAIN,
    }
}

fn gauge(rank: u8, name: &str, Gauge { used, limit }: Gauge, number: fn(u64) -> String, cells: usize) -> Vec<Part> {
    let Some(limit) = limit else { return vec![words(5, format!("{name} {}", number(used)), theme::PLAIN)] };
    let share = (used as f64 / limit as f64).min(1.0);
    let style = pressure(used as f64, limit as f64);
    let full = (share * cells as f64).round() as usize;
    let picture = vec![span("▰".repeat(full), style), span("▱".repeat(cells - full), theme::DIM)];
    let mut numbers = words(rank, format!("{name} {}/{}", number(used), number(limit)), style);
    if rank > GAUGE_RANK {
        return vec![numbers, Part { rank: GAUGE_RANK, spans: picture }];
    }
    // These numbers go before the gauges do, and must take theirs along.
    numbers.spans.push(" ".into());
    numbers.spans.extend(picture);
    vec![numbers]
}

/// Each part after its gap. A gauge stays close to its numbers.
fn joined(parts: &[Part], is_roomy: bool) -> Spans {
    let mut spans = Vec::new();
    for part in parts {
        let gap = if spans.is_empty() || part.rank == GAUGE_RANK {
            " "
        } else if is_roomy {
            " │ "
        } else {
            "  "
        };
        spans.push(span(gap, theme::DIM));
        spans.extend_from_slice(&part.spans);
    }
    spans
}

fn state(session: &SessionState, now: Instant) -> (String, Style) {
    let waiting = theme::WARNING.patch(theme::BOLD);
    let log = session.calls();
    let own_calls = log.running().filter(|&index| log.all()[index].view.agent.is_main()).count();
    let words = match (session.activity(), own_calls) {
        _ if session.is_asking() => return ("waiting for you".into(), waiting),
        (Activity::BudgetReached(_), _) => return ("budget reached".into(), waiting),
        (Activity::Idle, _) => return ("ready".into(), theme::BOLD),
        (Activity::Retrying { until, attempt }, _) => {
            return (
                format!("retry {attempt} in {} s", until.saturating_duration_since(now).as_secs() + 1),
                theme::WARNING,
            );
        }
        (Activity::AwaitingModel, _) => if session.is_streaming() { "replying" } else { "thinking" }.into(),
        (Activity::Composing { tool, bytes }, _) => {
            format!("writing {} {}", text::clip(tool, 20), text::byte_size(*bytes as u64))
        }
        (Activity::AwaitingServers, _) => "connecting servers".into(),
        (Activity::Compacting, _) => "compacting".into(),
        (Activity::Recording, _) => "recording the project".into(),
        (Activity::Working, running @ 2..) => format!("running {running} calls"),
        (Activity::Working, _) => "running".into(),
    };
    (words, theme::KEY)
}

fn all_parts(context: &DrawContext, width: usize) -> Vec<Part> {
    let session = context.session;
    let meter = session.meter();
    let info = session.info();
    let cells = BAR_CELLS - usize::from(width < NARROW);
    let (state, style) = state(session, context.now);
    let mut parts = vec![words(10, state, style)];
    parts.extend(match context.standing {
        Standing::Unchecked => None,
        Standing::Verified => Some(words(9, "✓ verified", theme::GOOD)),
        Standing::Stale => Some(words(9, "! stale", theme::WARNING)),
        Standing::Failing => Some(words(9, "✗ failing", theme::ERROR)),
    });
    parts.extend(gauge(TOP_RANK, "turns", meter.turns, |number| number.to_string(), cells));
    parts.extend(gauge(TOP_RANK, "calls", meter.calls, |number| number.to_string(), cells));
    parts.extend(gauge(7, "tokens", meter.tokens, labels::short_number, cells));
    let percent = |Gauge { used, limit }| used.saturating_mul(100).checked_div(limit?);
    parts.extend(
        percent(session.context()).map(|share| words(6, format!("ctx {share}%"), pressure(share as f64, 90.0))),
    );
    parts.extend(
        percent(meter.cached)
            .map(|share| words(if share == 0 { 1 } else { 3 }, format!("cache {share}%"), theme::PLAIN)),
    );
    parts.push(match (meter.cost, meter.cost_limit) {
        (Some(cost), Some(limit)) => {
            words(7, format!("{}/{}", text::dollars(cost), text::dollars(limit)), pressure(cost, limit))
        }
        (Some(cost), None) => words(6, text::dollars(cost), theme::PLAIN),
        (None, _) => words(2, "cost unknown", theme::DIM),
    });
    parts.push(match meter.time_limit {
        Some(limit) => {
            let style = pressure(meter.elapsed().as_secs_f64(), limit.as_secs_f64());
            words(7, format!("{}/{}", text::clock(meter.elapsed()), text::clock(limit)), style)
        }
        None => words(5, text::clock(meter.elapsed()), theme::PLAIN),
    });
    if info.is_planning {
        parts.push(words(10, "planning", theme::ACCENT));
    } else if !session.is_in_pending_draft() {
        parts.push(words(9, info.mode.name(), if info.mode == Mode::Auto { theme::WARNING } else { theme::PLAIN }));
    }
    if session.draft().is_pending {
        let kept = if info.mode == Mode::Draft || info.is_planning { "" } else { "kept " };
        parts.push(words(10, format!("{kept}draft: {}", labels::draft_size(session.draft())), theme::ACCENT));
    }
    if !info.id.is_empty() {
        let (rank, style) = if info.sandbox == SandboxLevel::Full { (5, theme::PLAIN) } else { (9, theme::WARNING) };
        parts.push(words(rank, format!("sandbox {}", info.sandbox.name()), style));
    }
    parts.push(Part { rank: 7, spans: context.keymap.hints(&[Action::Help], width) });
    parts
}

pub fn draw_remark(buffer: &mut Buffer, area: Rect, remark: &str) {
    paint::draw_rows(buffer, area, [&paint::clip(&[span(format!(" {remark}"), theme::WARNING)], area.width.into())]);
}

pub fn draw(buffer: &mut Buffer, area: Rect, context: &DrawContext) {
    let width = usize::from(area.width);
    let is_roomy = width >= ROOMY;
    let mut parts = all_parts(context, width);
    while paint::width_of(&joined(&parts, is_roomy)) > width {
        let Some((index, lowest)) = parts.iter().enumerate().min_by_key(|(_, part)| part.rank) else { break };
        // The gauges go together; words go one at a time.
        match lowest.rank {
            TOP_RANK => break,
            GAUGE_RANK => parts.retain(|part| part.rank != GAUGE_RANK),
            _ => _ = parts.remove(index),
        }
    }
    paint::draw_rows(buffer, area, [&paint::clip(&joined(&parts, is_roomy), width)]);
}
