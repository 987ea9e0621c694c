//! The user's comments on lines of a diff. They wait here until a message or a denial carries them to the model.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::file::{FileDiff, Item};
use crate::protocol::QUOTE_MARK;
use crate::text;

const MOST_QUOTED_LINES: usize = 40;
const LONGEST_QUOTED_LINE: usize = 300;

/// What a comment is about.
#[derive(Clone)]
pub struct Spot {
    path: PathBuf,
    /// Such as `src/a.rs, lines 3-5`.
    place: String,
    /// As the lines of a patch.
    quote: Vec<String>,
    /// `None` for a file that has no lines to show.
    anchor: Option<Anchor>,
}

/// The line under which a comment is drawn, in any diff that has it.
#[derive(Clone, PartialEq)]
struct Anchor {
    is_new: bool,
    line: usize,
    text: String,
}

impl Spot {
    /// Without `items`, it is the file.
    pub fn new(diff: &FileDiff, items: Option<RangeInclusive<usize>>) -> Self {
        let quote = items.clone().map(|items| quote(diff, items)).unwrap_or_default();
        let items = items.map_or(&[][..], |items| &diff.items[items]);
        let new_lines: Vec<_> = items.iter().filter_map(|item| item.line(true)).collect();
        let old_lines: Vec<_> = items.iter().filter_map(|item| item.line(false)).collect();
        let name = diff.change.name();
        let place = match (numbers(&new_lines), numbers(&old_lines)) {
            (Some(lines), _) => format!("{name}, {lines}"),
            (None, Some(lines)) => format!("{name}, removed {lines}"),
            (None, None) => name,
        };
        let anchor = items.last().and_then(|last| {
            let is_new = last.line(true).is_some();
            let line = last.line(is_new)?;
            Some(Anchor { is_new, line, text: diff.side(is_new).line(line).0.into() })
        });
        Self { path: diff.change.path().into(), place, quote, anchor }
    }

    pub fn place(&self) -> &str {
        &self.place
    }

    pub fn quote(&self) -> &[String] {
        &self.quote
    }

    fn is_same(&self, other: &Self) -> bool {
        self.place == other.place && self.anchor == other.anchor
    }

    fn ends_at(&self, diff: &FileDiff, item: Item) -> bool {
        let is_there = match &self.anchor {
            Some(Anchor { is_new, line, text }) => {
                item.line(*is_new) == Some(*line) && diff.side(*is_new).line(*line).0 == text
            }
            None => item == Item::Fact(0),
        };
        is_there && self.path == diff.change.path()
    }
}

fn numbers(lines: &[usize]) -> Option<String> {
    let first = lines.first()? + 1;
    let last = lines.last()? + 1;
    Some(if first == last { format!("line {first}") } else { format!("lines {first}-{last}") })
}

fn quote(diff: &FileDiff, items: RangeInclusive<usize>) -> Vec<String> {
    let mut lines: Vec<_> = diff.patch_lines(items).collect();
    let left_out = lines.split_off(lines.len().min(MOST_QUOTED_LINES)).len();
    let quoted = lines.into_iter().map(|(sign, line)| format!("{sign}{}", text::clip(line, LONGEST_QUOTED_LINE)));
    quoted.chain((left_out > 0).then(|| format!("… and {} more", text::count(left_out, "line")))).collect()
}

struct Comment {
    spot: Spot,
    text: String,
}

/// In the order in which they were written.
#[derive(Default)]
pub struct Comments(Vec<Comment>);

impl Comments {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn index_of(&self, spot: &Spot) -> Option<usize> {
        self.0.iter().position(|comment| comment.spot.is_same(spot))
    }

    /// Empty where there is no comment.
    pub fn text_at(&self, spot: &Spot) -> &str {
        self.index_of(spot).map_or("", |index| &self.0[index].text)
    }

    /// No text removes the comment.
    pub fn set(&mut self, spot: &Spot, text: &str) {
        let text = text.trim();
        match self.index_of(spot) {
            Some(index) if text.is_empty() => _ = self.0.remove(index),
            Some(index) => self.0[index].text = text.into(),
            None if text.is_empty() => {}
            None => self.0.push(Comment { spot: spot.clone(), text: text.into() }),
        }
    }

    /// The spot of the comment after this one, going round. Without one to go on from, it is the first.
    pub fn spot_after(&self, spot: Option<&Spot>) -> Option<Spot> {
        let next = spot.and_then(|spot| self.index_of(spot)).map_or(0, |index| index + 1);
        self.0.get(next).or(self.0.first()).map(|comment| comment.spot.clone())
    }

    pub(super) fn under<'a>(&'a self, diff: &'a FileDiff, item: Item) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |comment| comment.spot.ends_at(diff, item)).map(|comment| comment.text.as_str())
    }

    /// The message, and after it each comment with its file, its lines and their text.
    pub fn added_to(&self, message: &str) -> String {
        if self.0.is_empty() {
            return message.into();
        }
        let mut whole = format!("{}\n\nMy comments on the diff:", message.trim_end());
        for Comment { spot, text } in &self.0 {
            let quote: String = spot.quote.iter().map(|line| format!("{QUOTE_MARK}{line}\n")).collect();
            whole += &format!("\n\n{}:\n{quote}{text}", spot.place);
        }
        whole.trim_start().into()
    }

    /// For a message that is being sent: they wait no longer.
    pub fn send_with(&mut self, message: &str) -> String {
        std::mem::take(self).added_to(message)
    }
}
