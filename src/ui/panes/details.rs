//! All there is to know about one call: its arguments, its checks, why it asks and how it ended.

use ratatui::text::Span;
use serde_json::Value;

use crate::protocol::{CallState, CallView, Effects, Mark, Outcome, Risk, Status};
use crate::text;
use crate::ui::paint::{self, Row, span};
use crate::ui::state::{Background, Call};
use crate::ui::theme;

/// The diff shows these better, and in full.
const SHOWN_BY_DIFF: [&str; 3] = ["old_text", "new_text", "content"];
/// Of arguments that were turned down; those that may be approved are never cut.
const MOST_SENT_CHARS: usize = 4000;

pub fn rows(Call { view, output, background, served, .. }: &Call, width: usize) -> Vec<Row> {
    let mut rows = vec![paint::clip(&heading(view), width)];
    let note = |symbol: &str, text: &str, style| paint::hang(span(format!("{symbol} "), style), text, style, width);
    match &view.validated {
        Some(validated) => {
            let fields = validated.arguments.as_object().into_iter().flatten();
            let (in_diff, shown): (Vec<_>, Vec<_>) =
                fields.partition(|(name, _)| view.line_counts.is_some() && SHOWN_BY_DIFF.contains(&name.as_str()));
            rows.extend(flow(shown.into_iter().map(|(name, value)| argument(name, value, width)), width));
            if view.tool == "run_tests" {
                rows.extend(argument("runs", &view.summary.as_str().into(), width));
            }
            if !in_diff.is_empty() {
                let names = text::list_some(in_diff.into_iter().map(|(name, _)| name), 3);
                rows.push(paint::clip(&[span(format!("{names}: in the diff"), theme::DIM)], width));
            }
        }
        None => rows.extend(argument("sent", &text::clip(&view.sent, MOST_SENT_CHARS).into(), width)),
    }
    let check_rows = |wanted: &dyn Fn(Mark) -> bool| -> Vec<Row> {
        let checks = view.checks.iter().filter(|check| wanted(check.mark));
        let symbol = |mark: Mark| span(format!("{} ", mark.symbol()), theme::of_mark(mark));
        flow(checks.map(|check| paint::hang(symbol(check.mark), &check.text, theme::PLAIN, width)), width)
    };
    match &view.state {
        CallState::Asking(question) => {
            rows.extend(question.complaint.iter().flat_map(|complaint| note("✗", complaint, theme::ERROR)));
            match &question.effects {
                Effects::Previewing => rows.extend(note("▶", "previewing, over an overlay", theme::ACCENT)),
                Effects::Stale(why) => rows.extend(note("✗", &format!("out of date: {why}"), theme::ERROR)),
                Effects::Previewed { outcome, doubt } => {
                    let words = if question.proposal.is_empty() {
                        "it changes no file of yours"
                    } else {
                        "approving applies exactly this diff"
                    };
                    rows.extend(note("◆", &format!("previewed: {words}"), theme::WARNING));
                    rows.extend(doubt.iter().flat_map(|doubt| note("!", doubt, theme::WARNING)));
                    rows.extend(outcome.notes.iter().flat_map(|text| note("▪", text, style_of_notes(outcome.status))));
                    rows.extend(check_rows(&|mark| mark == Mark::Caution));
                    rows.extend(output_rows(&outcome.output, width));
                }
                other => {
                    rows.extend(note("asks:", &question.why, theme::WARNING));
                    if let Effects::Unknown(why) = other {
                        rows.extend(note("!", &format!("effects unknown: {why}"), theme::WARNING));
                    }
                    rows.extend(check_rows(&|_| true));
                }
            }
            rows.extend(output_rows(output, width));
        }
        CallState::Done(..) if background.is_some() => {
            let state = if let Some(Background::Ended(how)) = background {
                &how.to_string()
            } else {
                "Running in the background."
            };
            rows.extend(note("▪", state, theme::HARNESS));
            for served in served.iter().filter(|_| *background == Some(Background::Running)) {
                let (symbol, style) =
                    if served.problem.is_some() { ("!", theme::WARNING) } else { ("▶", theme::ACCENT) };
                rows.extend(note(symbol, &served.to_string(), style));
            }
            rows.extend(output_rows(output, width));
        }
        CallState::WaitsFor(other) => rows.extend(note("·", &format!("waits for {other}"), theme::DIM)),
        CallState::Proposed => {}
        CallState::Running => rows.extend(output_rows(output, width)),
        CallState::Done(Outcome { status, output, notes, kept_as, .. }, _) => {
            rows.extend(check_rows(&|mark| mark == Mark::Failed));
            // The model is pointed to its tool, and the user to their key.
            rows.extend(notes.iter().flat_map(|text| note("▪", text, style_of_notes(*status))));
            if kept_as.is_some() {
                rows.extend(note("▪", "The key for all output shows it.", style_of_notes(*status)));
            }
            rows.extend(output_rows(output, width));
            rows.extend(check_rows(&|mark| matches!(mark, Mark::Passed | Mark::Caution)));
            rows.extend(
                view.decided_by
                    .iter()
                    .flat_map(|by| note("·", &format!("decided by {by}; id {}", view.id), theme::DIM)),
            );
        }
    }
    rows
}

fn style_of_notes(status: Status) -> ratatui::style::Style {
    if status == Status::Ok { theme::HARNESS } else { theme::of_status(status) }
}

/// Short items share a row.
fn flow(items: impl Iterator<Item = Vec<Row>>, width: usize) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    let mut is_open = false;
    for item in items {
        let is_short = item.len() == 1;
        match rows.last_mut().filter(|last| is_open && is_short && last.width() + 3 + item[0].width() <= width) {
            Some(last) => last.extend([Span::raw("   ")].into_iter().chain(item.into_iter().flatten())),
            None => rows.extend(item),
        }
        is_open = is_short;
    }
    rows
}

fn heading(view: &CallView) -> paint::Spans {
    let mut spans = vec![span(&view.tool, theme::BOLD)];
    if let Some(risk) = view.validated.as_ref().map(|validated| validated.risk) {
        let style = if risk == Risk::Consequential { theme::ERROR.patch(theme::BOLD) } else { theme::PLAIN };
        spans.extend([span(" · ", theme::DIM), span(risk.name(), style)]);
    }
    if let CallState::Done(outcome, took) = &view.state {
        spans.extend([span(" · ", theme::DIM), span(outcome.status.name(), theme::of_status(outcome.status))]);
        spans.push(span(format!(" · {}", text::duration(*took)), theme::DIM));
    }
    spans
}

fn argument(name: &str, value: &Value, width: usize) -> Vec<Row> {
    let label = span(format!("{name} "), theme::DIM);
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let one_line = [label.clone(), span(&text, theme::ACCENT)];
    if !text.contains('\n') && paint::width_of(&one_line) <= width {
        return vec![paint::clip(&one_line, width)];
    }
    let first = [Span::raw("  ")];
    let rest = [span("↪ ", theme::DIM)];
    let lines = text
        .split('\n')
        .flat_map(|line| paint::wrap_exactly(&[Span::styled(line, theme::ACCENT)], width, &first, &rest));
    std::iter::once(paint::clip(&[label], width)).chain(lines).collect()
}

/// A bar sets a tool's real output apart from the harness's notes.
fn output_rows(output: &str, width: usize) -> Vec<Row> {
    let bar = [span("▏", theme::DIM)];
    output.lines().flat_map(|line| paint::wrap_exactly(&[Span::raw(line)], width, &bar, &bar)).collect()
}
