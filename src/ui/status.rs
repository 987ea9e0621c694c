//! The status bar. When it is short of room, the least important parts go first.

use std::time::Instant;

use ratatui::style::Style;

use super::app::App;
use super::keymap::Action;
use super::paint::{self, Row, Spans, span};
use super::theme;
use crate::protocol::{Activity, Gauge, Mode, SandboxLevel, Standing};
use crate::text;

/// From this width a gauge is a bar and the parts are ruled off; below it a gauge is one dial.
const ROOMY: usize = 150;
const BAR_CELLS: usize = 5;
const DIALS: [&str; 5] = ["○", "◔", "◑", "◕", "●"];
const GAUGE_RANK: u8 = 4;

/// Text, and how long it holds out: the lowest goes first.
struct Part(u8, Spans);

fn words(rank: u8, text: impl AsRef<str>, style: Style) -> Part {
    Part(rank, vec![span(text.as_ref(), style)])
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

fn gauge(rank: u8, name: &str, Gauge { used, limit }: Gauge, number: fn(u64) -> String, is_roomy: bool) -> Vec<Part> {
    let Some(limit) = limit else { return vec![words(5, format!("{name} {}", number(used)), theme::PLAIN)] };
    let (share, style) = ((used as f64 / limit as f64).min(1.0), pressure(used as f64, limit as f64));
    let picture = if is_roomy {
        let full = (share * BAR_CELLS as f64).ceil() as usize;
        vec![span("▰".repeat(full), style), span("▱".repeat(BAR_CELLS - full), theme::DIM)]
    } else {
        vec![span(DIALS[(share * (DIALS.len() - 1) as f64).round() as usize], style)]
    };
    vec![words(rank, format!("{name} {}/{}", number(used), number(limit)), style), Part(GAUGE_RANK, picture)]
}

/// Each part after its gap. A gauge stays close to its numbers.
fn joined(parts: &[Part], is_roomy: bool) -> Spans {
    let gap = |at: usize, rank: u8| match () {
        () if at == 0 || rank == GAUGE_RANK => " ",
        () if is_roomy => " │ ",
        () => "  ",
    };
    let spaced = |(at, Part(rank, spans)): (usize, &Part)| [&[span(gap(at, *rank), theme::DIM)], &spans[..]].concat();
    parts.iter().enumerate().flat_map(spaced).collect()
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
    let (mut parts, is_roomy) = (vec![words(9, state, style)], width >= ROOMY);
    parts.extend(match app.standing {
        Standing::Unchecked => None,
        Standing::Verified => Some(words(8, "✓ verified", theme::GOOD)),
        Standing::Stale => Some(words(8, "! stale", theme::WARNING)),
        Standing::Failing => Some(words(8, "✗ failing", theme::ERROR)),
    });
    parts.extend(gauge(10, "turns", meter.turns, |number| number.to_string(), is_roomy));
    parts.extend(gauge(10, "calls", meter.calls, |number| number.to_string(), is_roomy));
    parts.extend(gauge(7, "tokens", meter.tokens, short, is_roomy));
    let percent = |Gauge { used, limit }| used.saturating_mul(100).checked_div(limit?);
    parts.extend(percent(app.context).map(|share| words(6, format!("ctx {share}%"), pressure(share as f64, 90.0))));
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
    parts.push(words(8, session.mode.name(), if session.mode == Mode::Auto { theme::WARNING } else { theme::PLAIN }));
    let (rank, style) = if session.sandbox == SandboxLevel::Full { (5, theme::PLAIN) } else { (8, theme::WARNING) };
    parts.extend((!session.id.is_empty()).then(|| words(rank, format!("sandbox {}", session.sandbox.name()), style)));
    parts.push(Part(6, app.keymap.hints(&[Action::Help], width)));
    while paint::width_of(&joined(&parts, is_roomy)) > width
        && let Some(lowest) = parts.iter().map(|part| part.0).min().filter(|&lowest| lowest < 10)
    {
        // The gauges go together; words go one at a time.
        match parts.iter().position(|part| part.0 == lowest).filter(|_| lowest != GAUGE_RANK) {
            Some(at) => _ = parts.remove(at),
            None => parts.retain(|part| part.0 != lowest),
        }
    }
    paint::clip(&joined(&parts, is_roomy), width)
}
