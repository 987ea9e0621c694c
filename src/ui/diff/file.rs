//! One file's diff as a list of rows. A row is only a few numbers; its text is made when it is drawn.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use super::form::Form;
use super::loading::{Loading, Progress};
use super::{enclosing, words};
use crate::change::hunks::{self, Edit};
use crate::change::{LineSet, Node};
use crate::protocol::{Blob, Diff, DiffSide, DiffText, Portion};
use crate::text::{self, lines};
use crate::ui::highlight::{Allowance, Colours, Highlighter};

/// So many lines below the page are coloured in one frame.
const MOST_COLOURED_AHEAD: usize = 4;
/// In a longer edit, a line is compared only with the one in its place.
const MOST_SEARCHED_LINES: usize = 40;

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

    /// None, for now, if the frame has no time left for them.
    pub fn colours(&mut self, at: usize, allowance: &Allowance) -> Colours {
        let text = &self.text;
        let ranges = &self.lines;
        let line = |at: usize| lines::part(ranges.get(at).map_or("", |range| &text[range.clone()])).0;
        self.highlighter.colours_within(allowance, at, line).to_vec()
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

impl Item {
    /// Its line of the new or of the old file, changed or not.
    pub fn line(self, is_new: bool) -> Option<usize> {
        match self {
            Self::Same { old, new } => Some(if is_new { new } else { old }),
            _ if is_new => self.added(),
            _ => self.removed(),
        }
    }

    pub fn removed(self) -> Option<usize> {
        match self {
            Self::Removed { old, .. } => Some(old),
            Self::Pair { old, .. } => old,
            _ => None,
        }
    }

    pub fn added(self) -> Option<usize> {
        match self {
            Self::Added { new, .. } => Some(new),
            Self::Pair { new, .. } => new,
            _ => None,
        }
    }

    pub fn is_line(self) -> bool {
        !matches!(self, Self::Fact(_) | Self::Header(_))
    }

    fn is_change(self) -> bool {
        self.is_line() && !matches!(self, Self::Same { .. })
    }
}

pub struct FileDiff {
    pub change: Diff,
    pub old: Side,
    pub new: Side,
    /// What lines cannot show: a mode, a link, an encoding, a binary file.
    pub facts: Vec<String>,
    pub edits: Vec<Edit>,
    /// Lines added and removed.
    pub line_counts: (usize, usize),
    /// This, the items and the headers are made by `arrange`.
    pub hunks: Vec<Vec<Edit>>,
    pub items: Vec<Item>,
    /// The item of each hunk's header.
    headers: Vec<usize>,
    arranged_for: Option<Form>,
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
    fn new(change: &Diff) -> Self {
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
            Side { lines: lines::ranges(text.as_bytes(), None), text, encoding, highlighter }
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
        let added = edits.iter().map(|edit| edit.new.len()).sum();
        let removed = edits.iter().map(|edit| edit.old.len()).sum();
        Self {
            change: change.clone(),
            old,
            new,
            facts,
            edits,
            line_counts: (added, removed),
            hunks: Vec::new(),
            items: Vec::new(),
            headers: Vec::new(),
            arranged_for: None,
            loading: None,
        }
    }

    pub fn side(&self, is_new: bool) -> &Side {
        if is_new { &self.new } else { &self.old }
    }

    /// The line of the other side against which a changed line's words are marked. `in_place` stands opposite it, but
    /// where an edit also adds or removes lines, as in wrapping a statement in a block, another may be its new form.
    pub fn counterpart(&self, is_new: bool, at: usize, in_place: Option<usize>) -> Option<usize> {
        let lines = |edit: &Edit, is_new| if is_new { edit.new.clone() } else { edit.old.clone() };
        let edit = self.edits.get(self.edits.partition_point(|edit| lines(edit, is_new).end <= at))?;
        if edit.old.len() == edit.new.len() || edit.old.len() + edit.new.len() > MOST_SEARCHED_LINES {
            return in_place;
        }
        let most_alike = |is_new: bool, at| {
            let others = lines(edit, !is_new).map(|other| (other, self.side(!is_new).line(other).0));
            words::most_alike(self.side(is_new).line(at).0, others)
        };
        let mutual = |is_new: bool, at| most_alike(is_new, at).filter(|&other| most_alike(!is_new, other) == Some(at));
        mutual(is_new, at).or(in_place.filter(|&other| mutual(!is_new, other).is_none()))
    }

    /// Whether some of its lines can go without the rest.
    pub fn is_separable(&self) -> bool {
        let has_lines = match (self.change.before(), self.change.after()) {
            (Node::File { .. }, Node::File { .. }) => self.old.len() == 0 || self.old.encoding == self.new.encoding,
            (Node::Absent, Node::File { .. }) => true,
            _ => false,
        };
        has_lines && !self.edits.is_empty()
    }

    /// Without them there is to be no file, rather than an empty one.
    pub fn is_all_of_new_file(&self, lines: &LineSet) -> bool {
        self.old.len() == 0 && lines.covers(&self.edits)
    }

    /// The changed lines among these items, each with its partner.
    pub fn lines_in(&self, items: RangeInclusive<usize>) -> LineSet {
        let items = &self.items[items];
        let removed = items.iter().filter_map(|item| item.removed()).collect();
        let added = items.iter().filter_map(|item| item.added()).collect();
        LineSet { removed, added }.with_partners(&self.edits)
    }

    /// In hunks, if the lines make up whole ones.
    pub fn portion(&self, lines: &LineSet) -> Portion {
        let hunks: Vec<&[Edit]> = match self.arranged_for {
            Some(_) => self.hunks.iter().map(Vec::as_slice).collect(),
            None => hunks::group(&self.edits).collect(),
        };
        let touched: Vec<_> = hunks.into_iter().filter(|hunk| lines.touches(hunk)).collect();
        if touched.iter().all(|hunk| lines.covers(hunk)) {
            return Portion::Hunks(touched.len());
        }
        // A line and its replacement are one line to the reader.
        Portion::Lines(lines.parts(&self.edits).iter().map(|part| part.old.len().max(part.new.len())).sum())
    }

    /// These edits and what lies between them, as the lines of a patch.
    pub fn patch(&self, edits: &[Edit]) -> String {
        let mut text = String::new();
        let mut add = |sign: char, side: &Side, lines: Range<usize>| {
            text.extend(lines.map(|at| format!("{sign}{}\n", side.line(at).0)))
        };
        for (at, edit) in edits.iter().enumerate() {
            add('-', &self.old, edit.old.clone());
            add('+', &self.new, edit.new.clone());
            add(' ', &self.new, edit.new.end..edits.get(at + 1).map_or(edit.new.end, |next| next.new.start));
        }
        text
    }

    /// The sign and the text of each line among these items.
    pub fn patch_lines(&self, items: RangeInclusive<usize>) -> impl Iterator<Item = (char, &str)> {
        self.items[items].iter().flat_map(|&item| {
            let same = item.line(true).filter(|_| !item.is_change()).map(|line| (' ', self.new.line(line).0));
            let removed = item.removed().map(|line| ('-', self.old.line(line).0));
            let added = item.added().map(|line| ('+', self.new.line(line).0));
            [same, removed, added].into_iter().flatten()
        })
    }

    /// The function, type or section in which the hunk's first change stands.
    pub fn enclosing(&self, hunk: usize) -> Option<&str> {
        let edit = self.hunks.get(hunk)?.first()?;
        let removed = edit.old.clone().map(|line| self.old.line(line).0);
        let added = edit.new.clone().map(|line| self.new.line(line).0);
        let first = added.chain(removed).find(|line| !line.trim().is_empty())?;
        enclosing::name(self.change.path(), edit.new.start, first, |line| self.new.line(line).0)
    }

    pub fn hunk_at(&self, item: usize) -> usize {
        self.headers.partition_point(|&header| header <= item).saturating_sub(1)
    }

    /// The facts go with the first hunk.
    pub fn start_of(&self, hunk: usize) -> usize {
        if hunk == 0 { 0 } else { self.headers[hunk] }
    }

    /// The items from the hunk's first change to its last.
    pub fn changes_of(&self, hunk: usize) -> Option<RangeInclusive<usize>> {
        let mut items = *self.headers.get(hunk)?..self.headers.get(hunk + 1).copied().unwrap_or(self.items.len());
        let is_change = |at: &usize| self.items[*at].is_change();
        let first = items.find(is_change)?;
        Some(first..=items.rfind(is_change).unwrap_or(first))
    }

    /// The items of the hunk's first edit.
    pub fn first_run_of(&self, hunk: usize) -> Option<Range<usize>> {
        let first = *self.changes_of(hunk)?.start();
        Some(first..first + self.items[first..].iter().take_while(|item| item.is_change()).count())
    }

    /// Whether the item is a changed line or, in a file that has none, says what changes instead.
    pub fn shows_change(&self, item: usize) -> bool {
        !self.is_loading() && (self.items[item].is_change() || self.edits.is_empty())
    }

    /// Colours a few more of these items, so that they are ready when they come into view.
    pub fn colour_ahead(&mut self, items: Range<usize>, allowance: &Allowance) {
        let mut coloured = 0;
        for item in self.items.iter().take(items.end).skip(items.start) {
            for (side, line) in [(&mut self.old, item.removed()), (&mut self.new, item.line(true))] {
                if let Some(line) = line.filter(|&line| !side.highlighter.has_done(line)) {
                    side.colours(line, allowance);
                    coloured += 1;
                }
            }
            if coloured >= MOST_COLOURED_AHEAD {
                return;
            }
        }
    }

    pub fn is_arranged_for(&self, form: Form) -> bool {
        self.arranged_for == Some(form)
    }

    /// `splits` are the old lines at which a hunk begins, however near the one before.
    pub fn arrange(&mut self, form: Form, splits: Option<&BTreeSet<usize>>) {
        let Form { context, side_by_side, .. } = form;
        self.arranged_for = Some(form);
        let is_joined = |_: &Edit, later: &Edit| splits.is_none_or(|splits| !splits.contains(&later.old.start));
        self.hunks =
            hunks::group(&self.edits).flat_map(|hunk| hunk.chunk_by(is_joined)).map(<[Edit]>::to_vec).collect();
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
            let context_of_next = |next: &Vec<Edit>| next[0].old.start.saturating_sub(hunks::CONTEXT);
            let limit = self.hunks.get(at + 1).map_or(self.old.len(), context_of_next);
            let start = done;
            let new_start = hunk.last().map_or(0, |edit| edit.new.end);
            done = limit.min(start.saturating_add(context)).max(start);
            self.items.extend((start..done).map(|old| Item::Same { old, new: new_start + old - start }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Change;

    fn diff(old: &str, new: &str) -> FileDiff {
        let change = Change::new("a.txt", Node::file(0o644, old.to_owned()), Node::file(0o644, new.to_owned()));
        FileDiff::at_once(&Diff::new(change, &Default::default()))
    }

    #[test]
    fn a_line_that_moves_into_a_block_is_compared_with_its_new_form() {
        let diff =
            diff("top\nremove(folder.join(ONE));\n", "top\nfor mark in ALL {\n    remove(folder.join(mark));\n}\n");
        assert_eq!(diff.counterpart(false, 1, Some(1)), Some(2));
        assert_eq!(diff.counterpart(true, 2, None), Some(1));
        assert_eq!(diff.counterpart(true, 1, Some(1)), None);
    }

    #[test]
    fn without_a_line_like_it_a_line_is_compared_with_the_one_in_its_place() {
        let diff = diff("read(a)\n", "let b = read(a);\nb\n");
        assert_eq!(diff.counterpart(false, 0, Some(0)), Some(0));
        assert_eq!(diff.counterpart(true, 1, None), None);
    }
}
