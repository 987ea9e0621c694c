//! The diff viewer: a list of files, and the diff of one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::file::{self, FileDiff};
use super::following::{self, Following};
use super::form::Form;
use super::moves::Moves;
use super::page::Page;
use super::{drops, rows};
use crate::change::{ContentId, Status};
use crate::protocol::{Diff, Dropped, Extent};
use crate::ui::paint::{self, Row, span};
use crate::ui::{labels, theme};

/// Larger files are not diffed just to be listed.
const MOST_COUNTED_BYTES: usize = 1 << 20;
const MOST_SHORT_ROWS: usize = 20;
/// A scroll of more rows means the start or the end, and compares none of the files on the way.
const MOST_SCROLLED_ROWS: usize = 10_000;
/// In a lower pane, the list and the title have to do for naming the selected file.
const LEAST_ROWS_FOR_HEADING: u16 = 10;

#[derive(Default)]
pub struct Viewer {
    files: Vec<Diff>,
    selected: usize,
    open: Option<FileDiff>,
    hunk: usize,
    /// The first row in view; `None` asks for the current hunk.
    top: Option<usize>,
    /// How many rows were in view.
    page: usize,
    left: usize,
    counts: HashMap<[Option<ContentId>; 2], Option<(usize, usize)>>,
    dropped: Vec<Dropped>,
    conflicts: Vec<PathBuf>,
    /// `None` where one file is shown at a time.
    following: Option<Following>,
    /// Only where all is read in one scroll. The two ends of a move are dropped and reverted together.
    moves: Moves,
    /// A changed line was in view.
    shows_change: bool,
}

/// What the first letters of a sentence can change, when they are taken for keys.
pub struct Marks {
    dropped: Vec<Dropped>,
    left: usize,
}

fn ids(change: &Diff) -> [Option<ContentId>; 2] {
    [change.before(), change.after()].map(|node| node.content().map(|content| content.id))
}

impl Viewer {
    /// One that shows all its files in one scroll.
    pub fn continuous() -> Self {
        Self { following: Some(Following::default()), ..Self::default() }
    }

    pub fn files(&self) -> &[Diff] {
        &self.files
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = String> {
        self.files.iter().map(Diff::name)
    }

    pub fn hunk_text(&mut self) -> Option<String> {
        let hunk = self.hunk;
        self.diff()?.hunk_text(hunk)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// With `follow`, it turns to the file that has just changed; otherwise it stays where it is.
    pub fn show(&mut self, mut files: Vec<Diff>, follow: bool) {
        // Deletions come first, where no limit on the list's height can hide them.
        files.sort_by(|a, b| (a.status() != Status::Deleted, a.path()).cmp(&(b.status() != Status::Deleted, b.path())));
        let earlier: HashMap<_, _> = self.files.iter().map(|change| (change.path(), change)).collect();
        let fresh = files.iter().position(|change| follow && earlier.get(change.path()) != Some(&change));
        let same = self.file().and_then(|shown| files.iter().position(|change| change.path() == shown.path()));
        let selected = fresh.or(same).unwrap_or(self.selected).min(files.len().saturating_sub(1));
        self.files = files;
        self.find_moves();
        if same != Some(selected) {
            return self.select(selected);
        }
        self.selected = selected;
        if let Some(old) = self.open.take_if(|open| open.change != self.files[selected]) {
            let is_known = |hunk: &Vec<crate::change::hunks::Edit>| {
                old.hunks.iter().any(|each| {
                    each.iter()
                        .map(|edit| (&edit.old, edit.new.len()))
                        .eq(hunk.iter().map(|edit| (&edit.old, edit.new.len())))
                })
            };
            let newest = self
                .diff()
                .filter(|_| follow)
                .and_then(|diff| diff.hunks.iter().take(200).position(|hunk| !is_known(hunk)));
            self.go_to_hunk(newest.unwrap_or(self.hunk));
        }
    }

    /// Shows a later version of the same proposal. What was dropped stays so, where it is unchanged.
    pub fn show_revised(&mut self, files: Vec<Diff>, conflicts: Vec<PathBuf>) {
        self.dropped = drops::carry_over(&self.dropped, &self.files, &files);
        self.conflicts = conflicts;
        self.show(files, false);
    }

    /// Drops here what is dropped in another version of the same changes.
    pub fn drop_as_in(&mut self, other: &Self) {
        self.dropped = drops::carry_over(&other.dropped, &other.files, &self.files);
    }

    fn find_moves(&mut self) {
        let Some(following) = &mut self.following else { return };
        let moves = Moves::among(&self.files);
        if moves != self.moves {
            self.moves = moves;
            self.open = None;
            following.keep_first(0);
        }
    }

    pub fn shows_change(&self) -> bool {
        self.shows_change
    }

    pub fn marks(&self) -> Marks {
        Marks { dropped: self.dropped.clone(), left: self.left }
    }

    pub fn restore(&mut self, marks: Marks) {
        self.dropped = marks.dropped;
        self.left = marks.left;
    }

    pub fn show_current_hunk(&mut self) {
        self.go_to_hunk(self.hunk);
    }

    pub fn select(&mut self, file: usize) {
        self.selected = file;
        self.open = None;
        self.hunk = 0;
        self.top = None;
        self.left = 0;
    }

    pub fn file(&self) -> Option<&Diff> {
        self.files.get(self.selected)
    }

    fn diff(&mut self) -> Option<&mut FileDiff> {
        let change = self.files.get(self.selected)?;
        Some(self.open.get_or_insert_with(|| FileDiff::new_or_moved(change, self.moves.other_end(change.path()))))
    }

    /// Opens the selected file, or takes in its text. Call it before a frame, so that keys act on what was drawn.
    pub fn catch_up(&mut self) {
        if let Some(diff) = self.diff() {
            diff.catch_up();
        }
    }

    pub fn is_loading(&self) -> bool {
        self.open.as_ref().is_some_and(FileDiff::is_loading)
            || self.following.as_ref().is_some_and(Following::is_loading)
    }

    fn hunks(&mut self) -> usize {
        self.diff().map_or(0, |diff| diff.hunks.len())
    }

    fn go_to_hunk(&mut self, hunk: usize) {
        self.hunk = hunk.min(self.hunks().saturating_sub(1));
        self.top = None;
    }

    /// Returns whether there was a file to go to.
    pub fn step_file(&mut self, step: isize) -> bool {
        let next = self.selected.checked_add_signed(step).filter(|&next| next < self.files.len());
        if let Some(next) = next {
            self.select(next);
        }
        next.is_some()
    }

    pub fn step_hunk(&mut self, step: isize) {
        match self.hunk.checked_add_signed(step).filter(|&next| next < self.hunks()) {
            Some(next) => self.go_to_hunk(next),
            None if self.step_file(step) && step < 0 => self.go_to_hunk(usize::MAX),
            None => {}
        }
    }

    /// The current hunk stays the current one for as long as any of it is in view.
    pub fn scroll(&mut self, mut rows: isize, form: Form) {
        let mut last_page = self.page.max(1);
        if self.following.is_some() {
            rows = self.scroll_across_files(rows, form);
            // Every hunk can be brought to the top, and so be made the current one.
            last_page = 1;
        }
        let (Some(diff), Some(top)) = (&self.open, &mut self.top) else { return };
        *top = top.saturating_add_signed(rows).min(diff.items.len().saturating_sub(last_page));
        let hunk_at = |row: usize| diff.headers.partition_point(|&header| header <= row).saturating_sub(1);
        self.hunk = self.hunk.clamp(hunk_at(*top), hunk_at(*top + self.page.saturating_sub(1)));
    }

    /// Turns to the file in which a scroll of so many rows ends. Returns how far that is from the file's start.
    fn scroll_across_files(&mut self, rows: isize, form: Form) -> isize {
        if rows.unsigned_abs() > MOST_SCROLLED_ROWS {
            self.select(if rows < 0 { 0 } else { self.files.len().saturating_sub(1) });
            self.go_to_hunk(if rows < 0 { 0 } else { usize::MAX });
            return 0;
        }
        let Some(top) = self.top else { return 0 };
        let mut row = top as isize + rows;
        loop {
            let length = self.length(form);
            if row >= length && self.step_file(1) {
                row -= length;
            } else if row < 0 && self.step_file(-1) {
                row += self.length(form);
                if row >= 0 {
                    break;
                }
            } else {
                break;
            }
        }
        self.top = Some(0);
        row
    }

    /// The rows of the selected file.
    fn length(&mut self, form: Form) -> isize {
        self.arrange(form);
        self.open.as_ref().map_or(0, |diff| diff.items.len() as isize)
    }

    pub fn shift(&mut self, letters: isize) {
        self.left = self.left.saturating_add_signed(letters);
    }

    /// The current hunk or, where that cannot go by itself, the file.
    pub fn hunk_extent(&mut self) -> Option<Extent> {
        let hunk = self.hunk;
        let diff = self.diff().filter(|diff| !diff.is_loading())?;
        match diff.separable(hunk) {
            Some(lines) => Some(Extent::Hunk(diff.change.hunk(lines))),
            None => self.file_extent(),
        }
    }

    pub fn file_extent(&self) -> Option<Extent> {
        let path = self.file()?.path();
        Some(Extent::Paths([path].into_iter().chain(self.moves.other_end(path)).map(Into::into).collect()))
    }

    pub fn dropped(&self) -> &[Dropped] {
        &self.dropped
    }

    pub fn toggle_dropped(&mut self, whole_file: bool) {
        let hunk = self.hunk;
        let Some(diff) = self.diff().filter(|diff| whole_file || !diff.is_loading()) else { return };
        let part = Dropped { path: diff.change.path().into(), lines: diff.separable(hunk).filter(|_| !whole_file) };
        let other_end = self.moves.other_end(&part.path).map(|path| Dropped { path: path.into(), lines: None });
        let covers = |each: &mut Dropped| {
            *each == part || (each.path == part.path && each.lines.is_none()) || Some(&*each) == other_end.as_ref()
        };
        if self.dropped.extract_if(.., covers).count() == 0 {
            self.dropped.push(part);
            self.dropped.extend(other_end);
        }
    }

    /// The file, and the first changed line of the current hunk.
    pub fn place(&mut self) -> Option<(&Path, usize)> {
        let hunk = self.hunk;
        let diff = self.diff()?;
        Some((diff.change.path(), diff.hunks.get(hunk).map_or(1, |edits| edits[0].new.start + 1)))
    }

    /// For the pane's title.
    pub fn whereabouts(&mut self) -> String {
        let Some(change) = self.file() else { return String::new() };
        let mut words = format!(" · {}", change.name());
        if self.files.len() > 1 {
            words += &format!(" ({}/{})", self.selected + 1, self.files.len());
        }
        match self.hunks() {
            0 => {}
            hunks => words += &format!(" · hunk {}/{hunks}", self.hunk + 1),
        }
        if self.left > 0 { format!("{words} · from column {}", self.left + 1) } else { words }
    }

    /// Opens the selected file, with its rows in this form.
    fn arrange(&mut self, form: Form) {
        if self.diff().is_some_and(|diff| diff.arrange(form.context, form.side_by_side)) {
            self.top = None;
        }
    }

    /// The rows that show all of it, where that is one short diff.
    pub fn short_height(&mut self, width: u16, form @ Form { theme, side_by_side, .. }: Form) -> Option<u16> {
        self.arrange(form);
        let diff = self.open.as_mut().filter(|_| self.files.len() == 1 && self.following.is_none())?;
        let look =
            rows::Look { theme, side_by_side, width: width.into(), left: 0, is_current: false, is_dropped: false };
        let items = diff.items.len();
        (items <= MOST_SHORT_ROWS)
            .then(|| (0..items).map(|at| rows::draw(diff, diff.items[at], &look).len() as u16).sum())
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, form: Form) {
        let is_wide = area.width >= 130;
        let [list, _, body] = match self.files.len() {
            1 if !is_wide => [Rect::default(), Rect::default(), area],
            _ if is_wide => {
                Layout::horizontal([Constraint::Length(36), Constraint::Length(2), Constraint::Fill(1)]).areas(area)
            }
            files => {
                let height = files.min(usize::from(area.height / 3).max(2)) as u16;
                Layout::vertical([Constraint::Length(height), Constraint::Length(0), Constraint::Fill(1)]).areas(area)
            }
        };
        self.draw_list(buffer, list);
        self.draw_body(buffer, body, form);
    }

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect) {
        let overflows = self.files.len() > usize::from(area.height);
        let height = usize::from(area.height).saturating_sub(usize::from(overflows));
        let first = (self.selected + height / 2 + 1).min(self.files.len()).saturating_sub(height);
        let mut rows: Vec<_> =
            (first..self.files.len().min(first + height)).map(|at| self.list_row(at, area.width.into())).collect();
        if overflows {
            let total = |status| self.files.iter().filter(|change| change.status() == status).count();
            let [deleted, modified, added] = [Status::Deleted, Status::Modified, Status::Added].map(total);
            let deletions = span(format!("  {deleted} deleted"), if deleted > 0 { theme::ERROR } else { theme::DIM });
            rows.push(paint::clip(
                &[deletions, span(format!(", {modified} modified, {added} added in all"), theme::DIM)],
                area.width.into(),
            ));
        }
        paint::draw_rows(buffer, area, &rows);
    }

    fn list_row(&mut self, at: usize, width: usize) -> Row {
        let change = &self.files[at];
        let size = change.size();
        let comes_or_goes = |change: &Diff| change.before().is_absent() || change.after().is_absent();
        let twin = |other: &&Diff| {
            let [old, new] = ids(other);
            size > 0 && comes_or_goes(change) && comes_or_goes(other) && [new, old] == ids(change)
        };
        let dropped_hunks = self.dropped.iter().filter(|each| each.path == change.path()).count();
        let aside = if self.dropped.iter().any(|each| each.path == change.path() && each.lines.is_none()) {
            vec![span("dropped", theme::WARNING)]
        } else if self.conflicts.iter().any(|path| path == change.path()) {
            vec![span("✗ conflict", theme::ERROR)]
        } else if dropped_hunks > 0 && change.is_revertible() {
            vec![span(format!("{} dropped", crate::text::count(dropped_hunks, "hunk")), theme::WARNING)]
        } else if !change.is_revertible() {
            vec![span("cannot be reverted", theme::ERROR)]
        } else if change.before().content() == change.after().content() {
            vec![span(if change.status() == Status::Modified { "mode" } else { "" }, theme::DIM)]
        } else if let Some(twin) =
            self.moves.other_end(change.path()).or_else(|| self.files.iter().take(2000).find(twin).map(Diff::path))
        {
            vec![span(
                format!("{} {}", if change.after().is_absent() { "moved to" } else { "from" }, twin.display()),
                theme::DIM,
            )]
        } else {
            let counts = self
                .counts
                .entry(ids(change))
                .or_insert_with(|| (size <= MOST_COUNTED_BYTES).then(|| change.line_counts()).flatten());
            counts.map_or_else(|| vec![span(crate::text::byte_size(size as u64), theme::DIM)], labels::line_counts)
        };
        let label = [
            span(format!("{} ", change.status().letter()), theme::of_change(change.status())),
            span(change.name(), if at == self.selected { theme::SELECTED } else { theme::PLAIN }),
            span(if change.is_uncertain() { " uncertain" } else { "" }, theme::WARNING),
        ];
        paint::spread(&label, &aside, width)
    }

    fn draw_body(&mut self, buffer: &mut Buffer, mut area: Rect, form: Form) {
        self.shows_change = false;
        self.arrange(form);
        if let Some(change) = self.file().filter(|_| self.following.is_some() && area.height >= LEAST_ROWS_FOR_HEADING)
        {
            paint::draw_rows(buffer, area, [&following::heading(change, area.width.into())]);
            area = Rect { y: area.y + 1, height: area.height - 1, ..area };
        }
        let Some(diff) = self.open.as_mut().filter(|_| !area.is_empty()) else { return };
        let height = usize::from(area.height);
        let top = *self.top.get_or_insert_with(|| {
            let header = diff.headers.get(self.hunk).copied().unwrap_or(0);
            let first_change = diff
                .items
                .iter()
                .skip(header + 1)
                .position(|item| !matches!(item, file::Item::Same { .. }))
                .unwrap_or(0);
            // In a low pane, or with much context, the change matters more than the lines above it.
            match if self.hunk == 0 { 0 } else { header } {
                start if header + first_change + 3 <= start + height => start,
                _ => header + 1 + first_change - first_change.min(height / 4),
            }
        });
        let mut page = Page::new(area, form, self.left, &self.dropped);
        self.page = page.add_file(diff, top, Some(self.hunk));
        diff.colour_ahead(top + self.page..top + self.page + height);
        let mut more = format!("↓ {} more", diff.items.len().saturating_sub(top + self.page) + 1);
        if let Some(following) = &mut self.following {
            let later = &self.files[self.selected + 1..];
            let mut begun = 0;
            while begun < later.len() && !page.overflows() {
                let diff = following.open(begun, &later[begun], &self.moves);
                diff.arrange(form.context, form.side_by_side);
                page.add_row(following::heading(&diff.change, area.width.into()));
                more = format!("↓ {} more", diff.items.len() - page.add_file(diff, 0, None) + 1);
                begun += 1;
            }
            following.keep_first(begun);
            if begun < later.len() {
                more += &format!(", and {}", crate::text::count(later.len() - begun, "further file"));
            }
        }
        self.shows_change = page.draw(buffer, &more);
    }
}
