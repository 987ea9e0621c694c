//! The rows of the conversation's messages, calls and reports.

use ratatui::text::Span;

use crate::protocol::{QUOTE_MARK, Tone};
use crate::ui::paint::{self, Row, span};
use crate::ui::state::{CallLabel, Excerpt};
use crate::ui::{labels, theme};

/// Of a message with more rows, such as one with a paste in it, only the two ends are shown.
const MOST_UNFOLDED_ROWS: usize = 24;
const ROWS_AT_EACH_END: usize = 5;
const MOST_NOTE_ROWS: usize = 3;
/// What test runners draw their rules with, and how much of such a rule stays where a line is too long.
const RULE_PIECES: &str = "=-_─━ ";
const SHORT_RULE: usize = 3;

pub fn user_rows(text: &str, width: usize, is_unfolded: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    for line in text.trim_end_matches('\n').split('\n') {
        let margin = span(if rows.is_empty() { "› " } else { "  " }, theme::KEY);
        // The lines of a diff that a comment is about.
        if line.starts_with(QUOTE_MARK) && !is_unfolded {
            rows.push(paint::clip(&[margin, span(line, theme::DIM)], width));
        } else {
            rows.extend(paint::hang(margin, line, theme::BOLD, width));
        }
    }
    if !is_unfolded && rows.len() > MOST_UNFOLDED_ROWS {
        let middle = ROWS_AT_EACH_END..rows.len() - ROWS_AT_EACH_END;
        let fold = paint::clip(&[span(format!("▸ {} more rows", middle.len()), theme::DIM)], width);
        rows.splice(middle, [fold]);
    }
    rows
}

/// The call, and under it the end of what it printed.
pub fn call_rows(label: &CallLabel, excerpt: &Excerpt, width: usize) -> Vec<Row> {
    let mut spans = labels::call(label);
    spans[1].style = theme::DIM;
    let mut result = labels::result(label);
    if !result.is_empty() {
        result.insert(0, "  ".into());
    }
    let mut first = paint::shorten(&spans, width.saturating_sub(paint::width_of(&result)));
    first.extend(result);
    let mut rows = vec![first];
    let margin = [Span::raw("  "), labels::output_bar()];
    for (index, line) in excerpt.output.lines().enumerate() {
        if excerpt.is_whole {
            rows.extend(paint::wrap_exactly(&[Span::raw(line)], width, &margin, &margin));
            continue;
        }
        let bar = if index == 0 && excerpt.has_more_above { span("┆", theme::DIM) } else { labels::output_bar() };
        // The verdict comes last.
        let style = if excerpt.output.lines().nth(index + 1).is_some() { theme::DIM } else { theme::PLAIN };
        let whole = [Span::raw("  "), bar.clone(), span(line, style)];
        rows.push(if paint::width_of(&whole) <= width {
            paint::clip(&whole, width)
        } else {
            paint::shorten(&[Span::raw("  "), bar, span(with_short_rules(line), style)], width)
        });
    }
    if let Some(note) = &excerpt.note {
        rows.extend(paint::hang("  ".into(), note, theme::HARNESS, width).into_iter().take(MOST_NOTE_ROWS));
    }
    rows
}

/// In `===== 298 passed =====`, the words matter more than the rule.
pub fn with_short_rules(line: &str) -> String {
    let letters: Vec<_> = line.chars().collect();
    let runs = letters.chunk_by(|left, right| left == right);
    let kept = |run: &[char]| if RULE_PIECES.contains(run[0]) { run.len().min(SHORT_RULE) } else { run.len() };
    runs.flat_map(|run| &run[..kept(run)]).collect()
}

/// One block behind a bar, in which short lines share a row. The last line is what the task has used.
pub fn report_rows(lines: &[(Tone, String)], width: usize) -> Vec<Row> {
    let bar = span("▎ ", theme::HARNESS);
    let room = width.saturating_sub(bar.width());
    let item = |(index, (tone, line)): (usize, &(Tone, String))| match tone {
        Tone::Info if index + 1 == lines.len() => paint::hang("".into(), line, theme::DIM, room),
        Tone::Info => paint::hang("".into(), line, theme::PLAIN, room),
        _ => {
            let symbol = span(format!("{} ", tone.symbol()), theme::of_tone(*tone));
            let style = if *tone == Tone::Good { theme::PLAIN } else { symbol.style };
            paint::hang(symbol, line, style, room)
        }
    };
    let mut rows = paint::flow(lines.iter().enumerate().map(item), &span(" · ", theme::DIM), room);
    for row in &mut rows {
        row.spans.insert(0, bar.clone());
    }
    rows
}
