//! The diff viewer: every hunk of every file in one scroll, and what the reader does to them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use super::comments::{Comments, Spot};
use super::drops::Drops;
use super::file::FileDiff;
use super::files::{Files, Splits};
use super::form::Form;
use super::list::{self, List};
use super::notes::Notes;
use super::page::{Page, Shown};
use super::position::{MOST_SCROLLED_ROWS, Position};
use crate::change::LineSet;
use crate::change::hunks::Edit;
use crate::protocol::{Diff, Extent};
use crate::ui::highlight::Allowance;

#[derive(Default)]
pub struct Viewer {
    files: Files,
    position: Position,
    notes: Notes,
    list: List,
    /// Characters skipped at the start of every line.
    left: usize,
    /// In the last frame, and only until the position changes.
    shown: Shown,
    /// How many items the view last held.
    items_in_view: usize,
    /// Its size then.
    view: Option<Size>,
    /// The files have not been drawn yet.
    is_new: bool,
}

/// What the first letters of a sentence can change, when they are taken for keys.
pub struct Marks {
    drops: Drops,
    splits: Splits,
    left: usize,
    is_picking: bool,
}

/// The same after the edits above it have changed.
fn identity(edit: &Edit) -> (usize, usize, usize) {
    (edit.old.start, edit.old.end, edit.new.len())
}

impl Viewer {
    pub fn files(&self) -> &[Diff] {
        self.files.list()
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = String> {
        self.files().iter().map(Diff::name)
    }

    pub fn is_empty(&self) -> bool {
        self.files().is_empty()
    }

    fn file(&self) -> Option<&Diff> {
        self.files().get(self.position.file)
    }

    fn diff(&mut self) -> Option<&mut FileDiff> {
        self.file()?;
        Some(self.files.open(self.position.file))
    }

    /// Changes the position, if there is a file to be in.
    fn go(&mut self, step: impl FnOnce(&mut Position, &mut Files)) {
        if !self.is_empty() {
            step(&mut self.position, &mut self.files);
            self.shown.has_end = false;
        }
    }

    /// With `follow`, it turns to the file and the hunk that have just changed; otherwise it stays where it is.
    pub fn show(&mut self, files: Vec<Diff>, follow: bool) {
        let was_at = self.file().cloned();
        let known = self.files.opened(self.position.file).map(|diff| diff.edits.clone());
        let earlier: HashMap<_, _> = self.files().iter().map(|change| (change.path(), change)).collect();
        let fresh = files.iter().filter(|change| follow && earlier.get(change.path()) != Some(change));
        let fresh: HashSet<_> = fresh.map(|change| change.path().to_owned()).collect();
        self.files.replace(files);
        self.list.count(self.files.list());
        self.is_new = true;

        let same = was_at.and_then(|change| self.files.index_of(change.path()));
        let first_fresh = self.files().iter().position(|change| fresh.contains(change.path()));
        let file = first_fresh.or(same).unwrap_or(self.position.file);
        if same != Some(file) {
            return self.select(file);
        }
        self.position.file = file;
        // Only a file that is as it was has stayed open.
        if self.files.opened(file).is_none() {
            let known: HashSet<_> = known.iter().flatten().map(identity).collect();
            let is_news = |hunk: &Vec<Edit>| hunk.iter().any(|edit| !known.contains(&identity(edit)));
            let newest = self.files.open(file).hunks.iter().position(is_news).filter(|_| follow);
            self.position.go_to(&mut self.files, file, newest.unwrap_or(self.position.hunk));
        }
    }

    /// Shows a later version of the same proposal. What was dropped stays so, where it is unchanged.
    pub fn show_revised(&mut self, files: Vec<Diff>, conflicts: Vec<PathBuf>) {
        self.notes.drops = self.notes.drops.carried_over(&files);
        self.notes.conflicts = conflicts;
        self.show(files, false);
    }

    /// Drops here what is dropped in another version of the same changes.
    pub fn drop_as_in(&mut self, other: &Self) {
        self.notes.drops = other.notes.drops.carried_over(self.files.list());
    }

    pub fn set_form(&mut self, form: Form) {
        if std::mem::replace(&mut self.files.form, form) != form {
            self.show_current_hunk();
        }
    }

    /// Call it before each frame, whether or not the viewer is drawn in it, so that keys act on what was drawn.
    pub fn catch_up(&mut self) {
        let was_loading = self.is_loading();
        self.files.catch_up();
        if was_loading && !self.is_loading() {
            self.show_current_hunk();
        }
        self.shown = Shown::default();
    }

    /// Whether the current file has yet to show its lines.
    pub fn is_loading(&self) -> bool {
        self.files.opened(self.position.file).is_some_and(FileDiff::is_loading)
    }

    /// Whether another frame would show more, with no input.
    pub fn is_unfinished(&self) -> bool {
        self.shown.lacks_colours || self.files.is_loading()
    }

    /// Whether a changed line was in the last frame.
    pub fn shows_change(&self) -> bool {
        self.shown.has_change
    }

    pub fn marks(&self) -> Marks {
        Marks {
            drops: self.notes.drops.clone(),
            splits: self.files.splits().clone(),
            left: self.left,
            is_picking: self.is_picking(),
        }
    }

    pub fn restore(&mut self, marks: Marks) {
        self.notes.drops = marks.drops;
        self.left = marks.left;
        if !marks.is_picking {
            self.stop_picking();
        }
        if marks.splits != *self.files.splits() {
            self.files.set_splits(marks.splits);
            self.show_current_hunk();
        }
    }

    pub fn show_current_hunk(&mut self) {
        self.go(Position::show_hunk);
    }

    pub fn select(&mut self, file: usize) {
        self.left = 0;
        self.stop_picking();
        self.position.go_to(&mut self.files, file, 0);
    }

    pub fn step_file(&mut self, step: isize) {
        self.left = 0;
        self.go(|position, files| position.step_file(files, step));
    }

    pub fn step_hunk(&mut self, step: isize) {
        self.go(|position, files| position.step_hunk(files, step));
    }

    /// A jump leaves it to the next frame to find its first row. A key that comes sooner has to start from there too.
    pub fn finish_jump(&mut self, comments: &Comments) {
        if let Some(view) = self.view.filter(|_| !self.is_empty()) {
            self.page(view.width, comments).place(view);
        }
    }

    /// While lines are being picked, it moves the cursor.
    pub fn scroll(&mut self, rows: isize) {
        let page = self.items_in_view;
        if self.is_picking() {
            self.go(|position, files| position.move_cursor(files, rows, false));
        } else if rows < 0 || rows.unsigned_abs() > MOST_SCROLLED_ROWS || !self.shown.has_end {
            self.go(|position, files| position.scroll(files, rows, page));
        }
    }

    pub fn shift(&mut self, letters: isize) {
        self.left = self.left.saturating_add_signed(letters);
    }

    pub fn is_picking(&self) -> bool {
        self.position.pick.is_some()
    }

    pub fn start_picking(&mut self) {
        self.go(Position::start_picking);
    }

    pub fn stop_picking(&mut self) {
        self.position.pick = None;
    }

    pub fn extend_pick(&mut self, lines: isize) {
        if !self.is_picking() {
            self.start_picking();
        }
        self.go(|position, files| position.move_cursor(files, lines, true));
    }

    /// Makes a hunk of each run of changed lines in the current one. A single run can only be taken apart by line.
    pub fn split_hunk(&mut self) {
        let hunk = self.position.hunk;
        let mut splits = self.files.splits().clone();
        let Some(diff) = self.diff() else { return };
        let Some(edits) = diff.hunks.get(hunk).filter(|edits| edits.len() > 1) else { return self.start_picking() };
        splits.entry(diff.change.path().into()).or_default().extend(edits[1..].iter().map(|edit| edit.old.start));
        self.files.set_splits(splits);
        self.show_current_hunk();
    }

    /// The changed lines among those that are picked, or those of the hunk.
    fn chosen_lines(&mut self) -> LineSet {
        let Position { hunk, pick, .. } = self.position;
        match (self.diff(), pick) {
            (Some(diff), Some(pick)) => diff.lines_in(pick.items()),
            (Some(diff), None) => diff.hunks.get(hunk).map(|edits| LineSet::of(edits)).unwrap_or_default(),
            (None, _) => LineSet::default(),
        }
    }

    /// What a key for part of a file acts on. An error says why there is nothing.
    fn choice(&mut self) -> Result<Choice, &'static str> {
        let lines = self.chosen_lines();
        let is_picking = self.is_picking();
        match self.diff() {
            None => Err("nothing has changed"),
            Some(diff) if diff.is_loading() => Err("the file is still being read"),
            Some(_) if is_picking && lines.is_empty() => Err("no changed line is picked"),
            Some(diff) if diff.is_separable() && !diff.is_all_of_new_file(&lines) => Ok(Choice::Lines(lines)),
            Some(diff) if is_picking && !diff.is_separable() => Err("this file can only go as a whole"),
            Some(_) => Ok(Choice::File),
        }
    }

    /// The picked lines or the hunk or, where a hunk cannot go by itself, the file.
    pub fn part_extent(&mut self) -> Result<Extent, &'static str> {
        let Choice::Lines(lines) = self.choice()? else { return self.file_extent() };
        let diff = self.files.open(self.position.file);
        Ok(Extent::Hunk(diff.change.hunk(lines.parts(&diff.edits), diff.portion(&lines))))
    }

    pub fn file_extent(&self) -> Result<Extent, &'static str> {
        let path = self.file().ok_or("nothing has changed")?.path();
        Ok(Extent::Paths([path].into_iter().chain(self.files.other_end(path)).map(Into::into).collect()))
    }

    pub fn dropped(&self) -> &Drops {
        &self.notes.drops
    }

    pub fn toggle_dropped_part(&mut self) -> Result<(), &'static str> {
        match self.choice()? {
            Choice::Lines(lines) => self.notes.drops.toggle_lines(self.files.open(self.position.file), &lines),
            Choice::File => self.toggle_dropped_file(),
        }
        Ok(())
    }

    pub fn toggle_dropped_file(&mut self) {
        let Some(change) = self.files.list().get(self.position.file) else { return };
        let is_dropped = !self.notes.drops.has_file(change.path());
        self.notes.drops.set_file(change, is_dropped);
        if let Some(other_end) = self.files.other_end(change.path()).and_then(|path| self.files.index_of(path)) {
            self.notes.drops.set_file(&self.files.list()[other_end], is_dropped);
        }
    }

    /// The picked lines, the hunk or, where there is none, the file.
    pub fn spot(&mut self) -> Option<Spot> {
        let Position { hunk, pick, .. } = self.position;
        let diff = self.diff()?;
        Some(Spot::new(diff, pick.map(|pick| pick.items()).or(diff.changes_of(hunk))))
    }

    /// The picked lines or the hunk, as the lines of a patch.
    pub fn copy(&mut self) -> Option<String> {
        let Position { hunk, pick, .. } = self.position;
        let diff = self.diff()?;
        Some(match pick {
            Some(pick) => diff.patch_lines(pick.items()).map(|(sign, line)| format!("{sign}{line}\n")).collect(),
            None => diff.patch(diff.hunks.get(hunk)?),
        })
    }

    /// The file, and the picked line or the first changed line of the hunk.
    pub fn place(&mut self) -> Option<(&Path, usize)> {
        let Position { hunk, pick, .. } = self.position;
        let diff = self.diff()?;
        let picked = pick.and_then(|pick| diff.items[pick.cursor].line(true));
        let line = picked.or(diff.hunks.get(hunk).map(|edits| edits[0].new.start));
        Some((diff.change.path(), line.unwrap_or_default() + 1))
    }

    /// For the pane's title.
    pub fn whereabouts(&mut self) -> String {
        let Position { file, hunk, .. } = self.position;
        let files = self.files().len();
        let Some(diff) = self.diff() else { return String::new() };
        let name = diff.change.name();
        let mut words = if files > 1 { format!(" ({}/{files})", file + 1) } else { String::new() };
        if !diff.hunks.is_empty() {
            words += &format!(" · hunk {}/{}", hunk + 1, diff.hunks.len());
        }
        if self.left > 0 {
            words += &format!(" · from column {}", self.left + 1);
        }
        format!(" · {name}{words}")
    }

    fn page<'a>(&'a mut self, width: u16, comments: &'a Comments) -> Page<'a> {
        let picked = if self.is_picking() { self.chosen_lines() } else { LineSet::default() };
        let Self { files, position, notes, left, .. } = self;
        Page { files, position, notes, comments, picked, left: *left, width: width.into() }
    }

    /// The rows that show all of it, where that is one short diff.
    pub fn short_height(&mut self, width: u16, comments: &Comments) -> Option<u16> {
        self.file()?;
        self.page(width, comments).short_height()?.try_into().ok()
    }

    /// With `is_read`, what it shows counts as seen.
    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, comments: &Comments, is_read: bool) {
        if self.is_empty() || area.is_empty() {
            return;
        }
        // A diff arrives in its colours. While it is scrolled, they may lag, so that the keys do not.
        let colouring = if std::mem::take(&mut self.is_new) { Allowance::unlimited() } else { Allowance::for_frame() };
        let [list, body] = list::divide(area, self.files().len());
        self.shown = self.page(body.width, comments).draw(buffer, body, is_read, &colouring);
        self.items_in_view = self.shown.items;
        self.view = Some(body.as_size());
        self.list.draw(buffer, list, &self.files, self.position.file, &self.notes);
    }
}

enum Choice {
    Lines(LineSet),
    File,
}
