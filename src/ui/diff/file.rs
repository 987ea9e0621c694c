//! One file's diff as a list of rows. A row is only a few numbers; its text is made when it is drawn.

use std::ops::Range;
use std::path::Path;

use super::loading::{Loading, Progress};
use crate::change::Node;
use crate::change::hunks::{self, Edit};
use crate::protocol::{Blob, Diff, DiffSide, DiffText};
use crate::text::{self, lines};
use crate::ui::highlight::Highlighter;

/// So many lines below the page are coloured in one frame.
const MOST_COLOURED_AHEAD: usize = 4;

#[derive(Default)]
pub struct Side {
    text: String,
    lines: Vec<Range<usize>>,
    encoding: String,
    highlighter: Highlighter,
}

impl Side {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// A line's text and its ending.
    pub fn line(&self, at: usize) -> (&str, &str) {
        lines::part(self.lines.get(at).map_or("", |range| &self.text[range.clone()]))
    }

    pub fn colours(&mut self, at: usize) -> crate::ui::highlight::Colours {
        let text = &self.text;
        let ranges = &self.lines;
        self.highlighter
            .colours(at, |at| lines::part(ranges.get(at).map_or("", |range| &text[range.clone()])).0)
            .to_vec()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Fact(usize),
    Header(usize),
    Same {
        old: usize,
        new: usize,
    },
    /// `other` is the line that took its place.
    Removed {
        old: usize,
        other: Option<usize>,
    },
    Added {
        new: usize,
        other: Option<usize>,
    },
    Pair {
        old: Option<usize>,
        new: Option<usize>,
    },
}

pub struct FileDiff {
    pub change: Diff,
    pub old: Side,
    pub new: Side,
    /// What lines cannot show: a mode, a link, an encoding, a binary file.
    pub facts: Vec<String>,
    pub hunks: Vec<Vec<Edit>>,
    pub items: Vec<Item>,
    /// The row of each hunk's header.
    pub headers: Vec<usize>,
    /// The context and the form that `items` were made for.
    arranged_for: Option<(usize, bool)>,
    /// While there is one, this only stands in for the diff.
    loading: Option<Loading>,
}

fn describe(node: &Node<Blob>, change: &Diff) -> String {
    match node {
        Node::Absent => "nothing".into(),
        Node::File { content, .. } => format!("a file of {}", text::byte_size(content.size as u64)),
        Node::Link { target } => format!("a link to {}", change.link_target(*target)),
        Node::Folder { .. } => "a folder".into(),
        Node::NotCaptured => "not captured".into(),
    }
}

impl FileDiff {
    /// A hunk as the lines of a patch.
    pub fn hunk_text(&self, hunk: usize) -> Option<String> {
        let edits = self.hunks.get(hunk)?;
        let mut text = String::new();
        let mut add = |sign: char, side: &Side, lines: Range<usize>| {
            text.extend(lines.map(|at| format!("{sign}{}\n", side.line(at).0)))
        };
        for (at, edit) in edits.iter().enumerate() {
            add('-', &self.old, edit.old.clone());
            add('+', &self.new, edit.new.clone());
            add(' ', &self.new, edit.new.end..edits.get(at + 1).map_or(edit.new.end, |next| next.new.start));
        }
        Some(text)
    }

    pub fn new(change: &Diff) -> Self {
        match Loading::start(change) {
            None => Self::at_once(change),
            loading => Self { facts: vec!["reading a large file…".into()], loading, ..Self::of_text(change, None) },
        }
    }

    /// One line for either end of a move, whose text is no news.
    pub fn new_or_moved(change: &Diff, other_end: Option<&Path>) -> Self {
        let Some(other_end) = other_end else { return Self::new(change) };
        let way = if change.after().is_absent() { "to" } else { "from" };
        Self { facts: vec![format!("moved {way} {}, unchanged", other_end.display())], ..Self::of_text(change, None) }
    }

    /// It blocks, however large the file is.
    pub fn at_once(change: &Diff) -> Self {
        Self::of_text(change, change.text(&|| false))
    }

    /// Takes in the text of a large file, if that has come.
    pub fn catch_up(&mut self) {
        if let Some(Progress::Done(text)) = self.loading.as_ref().map(Loading::progress) {
            *self = Self::of_text(&self.change, text);
        }
    }

    pub fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    fn of_text(change: &Diff, text: Option<DiffText>) -> Self {
        let side = |DiffSide { text, encoding }| {
            let highlighter = Highlighter::for_file(change.path(), text.lines().next().unwrap_or_default());
            Side { lines: lines::ranges(text.as_bytes(), 1, false), text, encoding, highlighter }
        };
        let is_text = text.is_some();
        let DiffText { old, new, edits } = text.unwrap_or_default();
        let old = side(old);
        let new = side(new);
        let before = change.before();
        let after = change.after();
        let mut facts = Vec::new();
        if !change.is_revertible() {
            facts.push("cannot be reverted: no copy of it is held".into());
        }
        if change.is_uncertain() {
            facts.push("uncertain: you may have made this change yourself".into());
        }
        match (&before, &after) {
            (Node::File { mode: from, .. }, Node::File { mode: to, .. })
            | (Node::Folder { mode: from }, Node::Folder { mode: to })
                if from != to =>
            {
                facts.push(format!("mode {from:o} → {to:o}"));
            }
            (Node::Absent, Node::File { mode, .. }) if mode & 0o111 != 0 => facts.push(format!("mode {mode:o}")),
            _ => {}
        }
        let is_plain = |node: &Node<Blob>| matches!(node, Node::Absent | Node::File { .. });
        if !is_text || !is_plain(&before) || !is_plain(&after) || (edits.is_empty() && facts.is_empty()) {
            let kind = if is_text || !before.is_captured() || !after.is_captured() { "" } else { "binary: " };
            facts.push(match (&before, &after) {
                (Node::Absent, new) => format!("{kind}new: {}", describe(new, change)),
                (old, Node::Absent) => format!("{kind}deleted: {}", describe(old, change)),
                (old, new) => format!("{kind}{} → {}", describe(old, change), describe(new, change)),
            });
        } else if old.encoding != new.encoding && old.len() > 0 && new.len() > 0 {
            facts.push(format!("encoding {} → {}", old.encoding, new.encoding));
        }
        let hunks = hunks::group(&edits).map(<[Edit]>::to_vec).collect();
        Self {
            change: change.clone(),
            old,
            new,
            facts,
            hunks,
            items: Vec::new(),
            headers: Vec::new(),
            arranged_for: None,
            loading: None,
        }
    }

    /// A hunk that can go by itself. `None` where only the whole file can.
    pub fn separable(&self, hunk: usize) -> Option<Edit> {
        let is_edit = [self.change.before(), self.change.after()].iter().all(|node| matches!(node, Node::File { .. }));
        hunks::span(self.hunks.get(hunk).filter(|_| is_edit && self.old.encoding == self.new.encoding)?)
    }

    /// Colours a few more of these rows. A whole page of new rows would make one frame slow.
    pub fn colour_ahead(&mut self, rows: Range<usize>) {
        let mut coloured = 0;
        for item in self.items.iter().take(rows.end).skip(rows.start) {
            let (old, new) = match *item {
                Item::Fact(_) | Item::Header(_) => continue,
                Item::Same { new, .. } | Item::Added { new, .. } => (None, Some(new)),
                Item::Removed { old, .. } => (Some(old), None),
                Item::Pair { old, new } => (old, new),
            };
            for (side, line) in [(&mut self.old, old), (&mut self.new, new)] {
                if let Some(line) = line.filter(|&line| !side.highlighter.has_done(line)) {
                    side.colours(line);
                    coloured += 1;
                }
            }
            if coloured >= MOST_COLOURED_AHEAD {
                return;
            }
        }
    }

    /// Returns whether the rows have changed.
    pub fn arrange(&mut self, context: usize, side_by_side: bool) -> bool {
        if self.arranged_for.replace((context, side_by_side)) == Some((context, side_by_side)) {
            return false;
        }
        self.items = (0..self.facts.len()).map(Item::Fact).collect();
        self.headers.clear();
        let mut done = 0;
        for (at, hunk) in self.hunks.iter().enumerate() {
            self.headers.push(self.items.len());
            self.items.push(Item::Header(at));
            for edit in hunk {
                let from = if edit == &hunk[0] { done.max(edit.old.start.saturating_sub(context)) } else { done };
                self.items.extend(
                    (from..edit.old.start).map(|old| Item::Same { old, new: edit.new.start - (edit.old.start - old) }),
                );
                let nth = |range: &Range<usize>, step: usize| range.clone().nth(step);
                if side_by_side {
                    let steps = 0..edit.old.len().max(edit.new.len());
                    self.items
                        .extend(steps.map(|step| Item::Pair { old: nth(&edit.old, step), new: nth(&edit.new, step) }));
                } else {
                    self.items.extend(
                        edit.old
                            .clone()
                            .enumerate()
                            .map(|(step, old)| Item::Removed { old, other: nth(&edit.new, step) }),
                    );
                    self.items.extend(
                        edit.new
                            .clone()
                            .enumerate()
                            .map(|(step, new)| Item::Added { new, other: nth(&edit.old, step) }),
                    );
                }
                done = edit.old.end;
            }
            let limit = self.hunks.get(at + 1).map_or(self.old.len(), |next| next[0].old.start - hunks::CONTEXT);
            let start = done;
            let new_start = hunk.last().map_or(0, |edit| edit.new.end);
            done = limit.min(start.saturating_add(context)).max(start);
            self.items.extend((start..done).map(|old| Item::Same { old, new: new_start + old - start }));
        }
        true
    }
}
