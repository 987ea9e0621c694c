//! Draws the rows of a diff: numbers, syntax colours, changed words and invisible differences.

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;

use super::drops::FileDrop;
use super::file::{FileDiff, Item};
use super::form::Form;
use super::words;
use crate::change::LineSet;
use crate::ui::highlight::{Allowance, Colours, styled};
use crate::ui::paint::{self, Row, span};
use crate::ui::theme;

/// A changed line wraps over at most this many rows; the rest is reached by moving right.
const MOST_ROWS: usize = 6;
const PICKED: Style = theme::KEY.add_modifier(Modifier::REVERSED);
/// In fewer columns a line has one number, not two.
const LEAST_COLUMNS_FOR_BOTH_NUMBERS: usize = 60;

pub struct Look<'a> {
    pub form: Form,
    pub width: usize,
    /// Characters skipped at the start of every line.
    pub left: usize,
    pub dropped: Option<&'a FileDrop>,
    /// Whether the item is picked, and the changed lines that are, partners included.
    pub is_picked: bool,
    pub picked: Option<&'a LineSet>,
    pub colouring: &'a Allowance,
}

#[derive(Clone, Copy)]
enum Role {
    Context,
    Changed { other: Option<usize> },
}

pub fn draw(file: &mut FileDiff, item: Item, look: &Look) -> Vec<Row> {
    let digits = file.old.len().max(file.new.len()).max(9).ilog10() as usize + 1;
    let number = |line: Option<usize>| line.map_or(" ".repeat(digits + 1), |line| format!("{:>digits$} ", line + 1));
    let has_both_numbers = look.width >= LEAST_COLUMNS_FOR_BOTH_NUMBERS;
    let numbers =
        |old, new: Option<usize>| if has_both_numbers { number(old) + &number(new) } else { number(new.or(old)) };
    let half = look.width.saturating_sub(1) / 2;
    let mut halves = |old: Option<usize>, new: Option<usize>, role: &dyn Fn(Option<usize>) -> Role| {
        let [left, right] = [(false, old, new), (true, new, old)].map(|(is_new, own, other)| {
            own.map(|at| line(file, is_new, at, role(other), number(own), half, look)).unwrap_or_default()
        });
        let part = |rows: &[Row], at: usize| {
            rows.get(at).map_or_else(|| vec![Span::raw(" ".repeat(half))], |row| row.spans.clone())
        };
        let row = |at| [part(&left, at), vec![span("│", theme::DIM)], part(&right, at)].concat().into();
        (0..left.len().max(right.len())).map(row).collect()
    };
    let mut rows: Vec<Row> = match item {
        Item::Pair { old, new } => halves(old, new, &|other| Role::Changed { other }),
        Item::Same { old, new } if look.form.side_by_side => halves(Some(old), Some(new), &|_| Role::Context),
        Item::Same { old, new } => {
            line(file, true, new, Role::Context, numbers(Some(old), Some(new)), look.width, look)
        }
        Item::Removed { old, other } => {
            line(file, false, old, Role::Changed { other }, numbers(Some(old), None), look.width, look)
        }
        Item::Added { new, other } => {
            line(file, true, new, Role::Changed { other }, numbers(None, Some(new)), look.width, look)
        }
        Item::Fact(at) => paint::hang(span("▪ ", theme::HARNESS), &file.facts[at], theme::HARNESS, look.width),
        // The page makes these, last of all.
        Item::Header(_) => Vec::new(),
    };
    if look.dropped.is_some_and(|dropped| dropped.portion().is_none()) {
        cross_out(&mut rows);
    }
    rows
}

/// The user's comment, under the line that it is about.
pub fn comment(text: &str, width: usize) -> Vec<Row> {
    let bar = [span("  ┃ ", theme::KEY)];
    let first = [span("✎ ┃ ", theme::KEY)];
    let wrap =
        |(at, line)| paint::wrap(&[Span::styled(line, theme::BOLD)], width, if at == 0 { &first } else { &bar }, &bar);
    text.lines().enumerate().flat_map(wrap).collect()
}

fn cross_out(rows: &mut [Row]) {
    for each in rows.iter_mut().flat_map(|row| &mut row.spans) {
        // Picked lines keep their mark, so that they can be put back.
        let is_mark = each.style == PICKED;
        if !is_mark {
            each.style = theme::DIM.add_modifier(if each.content.trim().is_empty() {
                Modifier::empty()
            } else {
                Modifier::CROSSED_OUT
            });
        }
    }
}

/// One line of one side, in rows of exactly `width` columns.
fn line(
    file: &mut FileDiff,
    is_new: bool,
    at: usize,
    role: Role,
    numbers: String,
    width: usize,
    look: &Look,
) -> Vec<Row> {
    let compared = match role {
        Role::Context => None,
        Role::Changed { other } => file.counterpart(is_new, at, other),
    };
    let (own, opposite) = if is_new { (&mut file.new, &file.old) } else { (&mut file.old, &file.new) };
    let is_changed = matches!(role, Role::Changed { .. });
    let is_dropped = is_changed && look.dropped.is_some_and(|dropped| dropped.has(is_new, at));
    let is_picked = look.is_picked || (is_changed && look.picked.is_some_and(|picked| picked.has(is_new, at)));
    let side = theme::of_side(look.form.theme, is_new);
    let mut colours = own.colours(at, look.colouring);
    let (whole, ending) = own.line(at);
    let mut words = Colours::new();
    let mut ending_mark = "";
    let (sign, base, most_rows) = match role {
        Role::Context => (span("  ", theme::PLAIN), theme::PLAIN, 1),
        Role::Changed { other } => {
            let other = other.map(|other| opposite.line(other));
            if let Some(compared) = compared {
                let changed = words::changed(whole, opposite.line(compared).0);
                words.extend(changed.into_iter().map(|range| (range, side.word)));
            }
            if words.is_empty() && whole.ends_with([' ', '\t']) && other.is_none_or(|(other, _)| other != whole) {
                words.push((whole.trim_end().len()..whole.len(), side.word));
            }
            if ending.is_empty() || other.is_some_and(|(_, other)| other != ending) {
                ending_mark = match ending {
                    "" => "∅ no newline",
                    "\r\n" => "␍␊",
                    "\r" => "␍",
                    _ => "␊",
                };
            }
            let sign = format!("{}{}", if is_new { '+' } else { '-' }, if is_dropped { '×' } else { ' ' });
            (span(sign, side.line.patch(side.sign).patch(theme::BOLD)), side.line, MOST_ROWS)
        }
    };
    let offset = |letters: usize| whole.char_indices().nth(letters).map_or(whole.len(), |(at, _)| at);
    let start = offset(look.left);
    let end = offset(look.left + width * (most_rows + 1));
    for (range, _) in colours.iter_mut().chain(&mut words) {
        *range = range.start.saturating_sub(start)..range.end.saturating_sub(start);
    }
    let mut spans = styled(&whole[start..end], base, &[&colours, &words]);
    if is_changed {
        bring_out(&mut spans, side.word);
        // A space at the end of the line cannot be seen even beside a word that differs.
        if let Some(last) = spans.last_mut().filter(|last| last.style == last.style.patch(side.word)) {
            let ink = last.content.trim_end();
            last.content = format!("{ink}{}", marked(&last.content[ink.len()..])).into();
        }
    }
    spans.extend((!ending_mark.is_empty()).then(|| span(format!(" {ending_mark}"), theme::WARNING)));
    let number_style = if is_changed { side.sign } else { theme::DIM };
    let rest = [Span::raw(" ".repeat(numbers.len())), span("↪", base.patch(number_style))];
    let numbers = match numbers.strip_suffix(' ') {
        Some(numbers) if look.is_picked => span(format!("{numbers}▶"), PICKED),
        _ => span(numbers, if is_picked { PICKED } else { number_style }),
    };
    let mut rows = if is_changed {
        paint::wrap_exactly(&spans, width, &[numbers, sign], &rest)
    } else {
        vec![paint::clip(&[vec![numbers, sign], spans].concat(), width)]
    };
    if rows.len() > most_rows {
        rows.truncate(most_rows);
        let last = &mut rows[most_rows - 1];
        *last = paint::clip(&last.spans, width.saturating_sub(1));
        last.push_span(span("›", theme::KEY));
    }
    for row in &mut rows {
        row.push_span(span(" ".repeat(width.saturating_sub(row.width())), base));
    }
    if is_dropped {
        cross_out(&mut rows);
    }
    rows
}

/// A changed comment is not dimmed, and a change of nothing but spaces gets marks. `word` is the style of what differs.
fn bring_out(spans: &mut [Span], word: Style) {
    let differs = |span: &Span| span.style == span.style.patch(word);
    for run in spans.chunk_by_mut(|left, right| differs(left) == differs(right)) {
        let is_invisible = differs(&run[0]) && run.iter().all(|span| span.content.trim().is_empty());
        for span in run {
            span.style.add_modifier.remove(Modifier::DIM);
            if is_invisible {
                span.content = marked(&span.content).into();
            }
        }
    }
}

fn marked(spaces: &str) -> String {
    spaces.replace(' ', "·").replace('\t', "→   ")
}
