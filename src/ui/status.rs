//! The status bar. When it is short of room, the least important parts go first.

use std::time::Instant;

use ratatui::style::Style;

use super::app::App;
use super::keymap::Action;
use super::paint::{self, Row, Spans, span};
use super::theme;
use crate::protocol::{Activity, Gauge, Mode, SandboxLevel, Standing};
use crate::text;

const GAUGE_CELLS: u64 = 5;

/// Text, and how long it holds out: the lowest goes first.
struct Part(u8, Spans);

fn words(rank: u8, text: impl AsRef<str>, style: Style) -> Part {
    Part(rank, vec![span(" │ ", theme::DIM), span(text.as_ref(), style)])
}

fn pressure(used: f64, limit: f64) -> Style {
    match used / limit {
        1.0.. => theme::ERROR,
        0.8.. => theme::WARNING,
        _ => theme::PLAIN,
    }
}

fn short(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

fn gauge(rank: u8, name: &str, Gauge { used, limit }: Gauge, number: fn(u64) -> String) -> Vec<Part> {
    let Some(limit) = limit else { return vec![words(rank, format!("{name} {}", number(used)), theme::PLAIN)] };
    let (style, full) =
        (pressure(used as f64, limit as f64), used.saturating_mul(GAUGE_CELLS).div_ceil(limit).min(GAUGE_CELLS));
    let bar = vec![
        span(format!(" {}", "▰".repeat(full as usize)), style),
        span("▱".repeat((GAUGE_CELLS - full) as usize), theme::DIM),
    ];
    vec![words(rank.max(6), format!("{name} {}/{}", number(used), number(limit)), style), Part(2, bar)]
}

fn state(app: &App, now: Instant) -> (String, Style) {
    let waiting = theme::WARNING.patch(theme::BOLD);
    let words = match (&app.activity, app.calls.running().count()) {
        _ if app.calls.asking().next().is_some() => return ("waiting for you".into(), waiting),
        (Activity::BudgetReached(_), _) => return ("budget reached".into(), waiting),
        (Activity::Idle, _) => return ("ready".into(), theme::BOLD),
        (Activity::Retrying { until, attempt }, _) => {
            return (
                format!("retry {attempt} in {} s", until.saturating_duration_since(now).as_secs() + 1),
                theme::WARNING,
            );
        }
        (Activity::AwaitingModel, _) => if app.is_streaming { "replying" } else { "thinking" }.into(),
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

pub fn row(app: &App, width: usize, now: Instant) -> Row {
    let (meter, session, (state, style)) = (&app.meter, &app.session, state(app, now));
    let mut parts = vec![Part(9, vec![span(format!(" {state}"), style)])];
    parts.extend(match app.standing {
        Standing::Unchecked => None,
        Standing::Verified => Some(words(8, "✓ verified", theme::GOOD)),
        Standing::Stale => Some(words(8, "! stale", theme::WARNING)),
        Standing::Failing => Some(words(8, "✗ failing", theme::ERROR)),
    });
    parts.extend(gauge(10, "turns", meter.turns, |number| number.to_string()));
    parts.extend(gauge(10, "calls", meter.calls, |number| number.to_string()));
    parts.extend(gauge(3, "tokens", meter.tokens, short));
    let percent = |Gauge { used, limit }| used.saturating_mul(100).checked_div(limit?);
    parts.extend(percent(app.context).map(|share| words(5, format!("ctx {share}%"), pressure(share as f64, 90.0))));
    parts.extend(
        percent(meter.cached)
            .map(|share| words(if share == 0 { 1 } else { 3 }, format!("cache {share}%"), theme::PLAIN)),
    );
    parts.push(match (meter.cost, meter.cost_limit) {
        (Some(cost), Some(limit)) => {
            words(6, format!("{}/{}", text::dollars(cost), text::dollars(limit)), pressure(cost, limit))
        }
        (Some(cost), None) => words(5, text::dollars(cost), theme::PLAIN),
        (None, _) => words(3, "cost unknown", theme::DIM),
    });
    parts.push(match meter.time_limit {
        Some(limit) => {
            let style = pressure(meter.elapsed().as_secs_f64(), limit.as_secs_f64());
            words(6, format!("{}/{}", text::clock(meter.elapsed()), text::clock(limit)), style)
        }
        None => words(4, text::clock(meter.elapsed()), theme::PLAIN),
    });
    parts.push(words(8, session.mode.name(), if session.mode == Mode::Auto { theme::WARNING } else { theme::PLAIN }));
    let (rank, style) = if session.sandbox == SandboxLevel::Full { (4, theme::PLAIN) } else { (7, theme::WARNING) };
    parts.extend((!session.id.is_empty()).then(|| words(rank, format!("sandbox {}", session.sandbox.name()), style)));
    parts.push(Part(5, [vec![span(" │ ", theme::DIM)], app.keymap.hints(&[Action::Help], width)].concat()));
    let total = |parts: &[Part]| parts.iter().map(|part| paint::width_of(&part.1)).sum::<usize>();
    while total(&parts) > width
        && let Some(lowest) = parts.iter().map(|part| part.0).min().filter(|&lowest| lowest < 10)
    {
        // The bars go together; words go one at a time.
        match parts.iter().position(|part| part.0 == lowest).filter(|_| lowest != 2) {
            Some(at) => _ = parts.remove(at),
            None => parts.retain(|part| part.0 != lowest),
        }
    }
    paint::clip(&parts.into_iter().flat_map(|part| part.1).collect::<Vec<_>>(), width)
}
