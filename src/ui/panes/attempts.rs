//! The table of attempts, above the diff of the one that is the draft.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use crate::protocol::Attempt;
use crate::ui::paint::{self, Row, Spans, span};
use crate::ui::state::Attempts;
use crate::ui::{labels, theme};

const HEADINGS: [&str; 7] = ["  #", "rank", "model", "checks", "files", "lines", "cost"];
/// The column that gives way in a narrow pane.
const MODEL: usize = 2;
const LEAST_MODEL_WIDTH: usize = 5;
const GAP: usize = 2;

type Cells = [Spans; HEADINGS.len()];

/// Takes up to half of `area` from its top, and returns the rest.
pub fn draw(buffer: &mut Buffer, area: Rect, attempts: Attempts) -> Rect {
    let mut ranked: Vec<_> = attempts.all.iter().collect();
    ranked.sort_by_key(|attempt| attempt.rank);
    let headings = HEADINGS.map(|heading| vec![span(heading, theme::DIM)]);
    let cells: Vec<_> = ranked.iter().map(|attempt| cells(attempt, attempts.chosen)).collect();
    let widths = widths(&headings, &cells, area.width.into());

    let room = usize::from(area.height.div_ceil(2));
    let has_frame = room > 3;
    let listed = cells.len().min(if has_frame { room - 2 } else { room });
    let chosen = ranked.iter().position(|attempt| attempt.number == attempts.chosen).unwrap_or_default();
    let top = (chosen + listed / 2 + 1).min(cells.len()).saturating_sub(listed);
    let shown = has_frame.then_some(&headings).into_iter().chain(cells.iter().skip(top).take(listed));
    let rows: Vec<_> = shown.map(|cells| row(cells, &widths, area.width.into())).collect();

    let heights = [Constraint::Length(rows.len() as u16), Constraint::Length(has_frame.into()), Constraint::Fill(1)];
    let [table, rule, rest] = Layout::vertical(heights).areas(area);
    paint::draw_rows(buffer, table, &rows);
    let hidden = cells.len() - listed;
    paint::draw_rule(buffer, rule, &if hidden > 0 { format!("{hidden} more, if you zoom ") } else { String::new() });
    rest
}

fn cells(attempt: &Attempt, chosen: u32) -> Cells {
    let is_chosen = attempt.number == chosen;
    let style = if is_chosen { theme::BOLD } else { theme::PLAIN };
    let (tone, verdict) = attempt.verdict();
    let rank = match attempt.rank {
        1 => "best".into(),
        2 => "2nd".into(),
        3 => "3rd".into(),
        rank => format!("{rank}th"),
    };
    [
        vec![span(format!("{} {}", if is_chosen { "▸" } else { " " }, attempt.number), theme::KEY)],
        vec![span(rank, style)],
        vec![span(labels::model(&attempt.model), style)],
        vec![span(format!("{} {verdict}", tone.symbol()), theme::of_tone(tone))],
        vec![span(attempt.changed.len().to_string(), style)],
        labels::line_counts((attempt.lines_added, attempt.lines_removed)),
        vec![span(labels::cost(&attempt.used), style)],
    ]
}

fn widths(headings: &Cells, rows: &[Cells], room: usize) -> Vec<usize> {
    let widest = |column: usize| rows.iter().chain([headings]).map(|cells| paint::width_of(&cells[column])).max();
    let mut widths: Vec<_> = (0..HEADINGS.len()).filter_map(widest).collect();
    let excess = (widths.iter().sum::<usize>() + GAP * (widths.len() - 1)).saturating_sub(room);
    widths[MODEL] = widths[MODEL].saturating_sub(excess).max(LEAST_MODEL_WIDTH);
    widths
}

fn row(cells: &Cells, widths: &[usize], room: usize) -> Row {
    let mut spans = Spans::new();
    let mut padding = 0;
    for (cell, &width) in cells.iter().zip(widths) {
        let cell = paint::clip(cell, width);
        spans.push(" ".repeat(padding).into());
        padding = width.saturating_sub(cell.width()) + GAP;
        spans.extend(cell);
    }
    paint::clip(&spans, room)
}
