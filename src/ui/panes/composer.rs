//! The message being written: its folded pastes, its completions, and the line above it.

use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config as Scoring, Matcher};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

use super::context::DrawContext;
use super::history::History;
use crate::text::{self, lines};
use crate::ui::editor::Editor;
use crate::ui::outbox::Outbox;
use crate::ui::paint::{self, span};
use crate::ui::slash::CommandHelp;
use crate::ui::state::{About, Options};
use crate::ui::theme;

const MOST_FILE_COMPLETIONS: usize = 8;
const MOST_COMPLETION_ROWS: usize = 10;
/// A paste with more lines or bytes is folded.
const MOST_PASTE_LINES: usize = 12;
const MOST_PASTE_BYTES: usize = 1500;

struct FoldedPaste {
    label: String,
    text: String,
}

/// A place in the history, and the draft that stepping there set aside.
struct Recalled {
    index: usize,
    draft: String,
}

/// What the word at the cursor could become.
struct Completion {
    word: String,
    help: String,
}

#[derive(Default)]
pub struct Composer {
    editor: Editor,
    pastes: Vec<FoldedPaste>,
    history: History,
    recalled: Option<Recalled>,
    files: Vec<String>,
    commands: Vec<CommandHelp>,
    completions: Vec<Completion>,
    chosen_completion: usize,
    /// Shown above the box, until the next key.
    remark: Option<String>,
}

/// The names that match, best first.
fn best_matches<'a>(query: &str, names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let pattern = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart);
    let matches = pattern.match_list(names, &mut Matcher::new(Scoring::DEFAULT.match_paths()));
    let mut names: Vec<_> = matches.into_iter().map(|(name, _)| name).collect();
    names.sort_by_key(|name| *name != query);
    names
}

impl Composer {
    pub fn new(draft: &str, history_file: PathBuf, commands: Vec<CommandHelp>) -> Self {
        Self { editor: Editor::with(draft), history: History::new(history_file), commands, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.editor.is_empty()
    }

    /// With the pastes unfolded.
    pub fn text(&self) -> String {
        let mut text = self.editor.text();
        for paste in self.pastes.iter().rev() {
            text = text.replace(&paste.label, &paste.text);
        }
        text
    }

    /// The text, if it is no more than a few keys' worth.
    pub fn short_text(&self) -> Option<String> {
        self.editor.only_line().filter(|line| line.len() <= 8).map(String::from)
    }

    pub fn insert(&mut self, text: &str) {
        self.editor.insert(text);
    }

    /// Sets it off from what the box holds already.
    pub fn insert_line(&mut self, text: &str) {
        if !self.is_empty() {
            self.editor.insert("\n");
        }
        self.editor.insert(text);
    }

    pub fn replace(&mut self, text: &str) {
        self.editor.replace(text);
        self.completions.clear();
        self.recalled = None;
    }

    /// Empties the box. What it held can be had back from the history.
    pub fn move_to_history(&mut self, outbox: &Outbox) {
        if self.is_empty() {
            return;
        }
        self.history.remember(&self.text(), outbox);
        self.editor = Editor::default();
        self.pastes.clear();
        self.completions.clear();
        self.recalled = None;
    }

    /// Oldest first.
    pub fn history(&mut self) -> &[String] {
        self.history.messages()
    }

    pub fn set_remark(&mut self, remark: impl Into<String>) {
        self.remark = Some(remark.into());
    }

    pub fn remark(&self) -> Option<&str> {
        self.remark.as_deref()
    }

    pub fn clear_remark(&mut self) {
        self.remark = None;
    }

    pub fn set_files(&mut self, files: Vec<String>) {
        self.files = files;
        self.refresh_completions();
    }

    /// Whether a label has been changed, but can still be told by its `paste 1:`.
    pub fn has_broken_paste(&self) -> bool {
        let text = self.editor.text();
        self.pastes.iter().any(|paste| {
            let start = paste.label.split_inclusive(':').next();
            !text.contains(&paste.label) && start.is_some_and(|start| text.contains(&start[1..]))
        })
    }

    pub fn paste(&mut self, text: &str) {
        let text = lines::to_lf(text);
        let count = text.lines().count();
        if count <= MOST_PASTE_LINES && text.len() <= MOST_PASTE_BYTES {
            return self.editor.insert(&text);
        }
        let number = self.pastes.len() + 1;
        let label = format!("[paste {number}: {}, {}]", text::count(count, "line"), text::byte_size(text.len() as u64));
        self.editor.insert(&label);
        self.pastes.push(FoldedPaste { label, text });
    }

    fn recall(&mut self, is_newer: bool) {
        let shown = self.editor.text();
        let messages = self.history.messages();
        let end = messages.len();
        let from = self.recalled.take().unwrap_or_else(|| Recalled { index: end, draft: shown.clone() });
        // An edit to a recalled message lasts while the session does.
        if let Some(message) = messages.get_mut(from.index) {
            message.clone_from(&shown);
        }
        let index = if is_newer { (from.index + 1).min(end) } else { from.index.saturating_sub(1) };
        let text = messages.get(index).unwrap_or(&from.draft).clone();
        if text != shown {
            self.replace(&text);
        }
        if index < end {
            self.recalled = Some(Recalled { index, draft: from.draft });
        }
    }

    pub fn input(&mut self, key: KeyEvent) {
        let is_down = key.code == KeyCode::Down;
        match key.code {
            KeyCode::Up | KeyCode::Down if !self.completions.is_empty() => {
                let count = self.completions.len();
                let step = if is_down { 1 } else { count - 1 };
                self.chosen_completion = (self.chosen_completion + step) % count;
            }
            KeyCode::Up | KeyCode::Down => {
                if !self.editor.move_row(is_down) {
                    self.recall(is_down);
                }
            }
            KeyCode::Backspace if let Some(paste) = self.paste_before_cursor() => {
                self.editor.delete_back(paste.label.chars().count());
            }
            _ => {
                self.editor.input(key);
                self.refresh_completions();
            }
        }
    }

    fn paste_before_cursor(&self) -> Option<&FoldedPaste> {
        self.pastes.iter().find(|paste| self.editor.before_cursor().ends_with(&paste.label))
    }

    /// Tab and Esc belong to the completions while there are any. Returns whether the key was taken.
    pub fn completion_key(&mut self, key: KeyEvent) -> bool {
        match key.code {
            _ if self.completions.is_empty() => return false,
            KeyCode::Tab => _ = self.complete(),
            KeyCode::Esc => self.completions.clear(),
            _ => return false,
        }
        true
    }

    pub fn refresh_completions(&mut self) {
        let word = self.editor.word();
        self.completions.clear();
        self.chosen_completion = 0;
        if let Some(query) = word.strip_prefix('@') {
            for name in best_matches(query, self.files.iter()).into_iter().take(MOST_FILE_COMPLETIONS) {
                let word = if name.contains(' ') { format!("@\"{name}\"") } else { format!("@{name}") };
                self.completions.push(Completion { word, help: String::new() });
            }
        } else if let Some(query) = word.strip_prefix('/')
            && word == self.editor.text()
        {
            for name in best_matches(query, self.commands.iter().map(|command| &command.name)) {
                if let Some(command) = self.commands.iter().find(|command| command.name == *name) {
                    self.completions.push(Completion { word: format!("/{name}"), help: command.help.clone() });
                }
            }
        }
    }

    /// Takes the chosen completion. Returns whether that changed the word.
    pub fn complete(&mut self) -> bool {
        let completions = std::mem::take(&mut self.completions);
        let Some(chosen) = completions.get(self.chosen_completion) else { return false };
        let is_change = chosen.word != self.editor.word();
        if is_change {
            self.editor.replace_word(&format!("{} ", chosen.word));
        }
        is_change
    }

    pub fn height(&self, width: u16) -> u16 {
        self.editor.height(width)
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, has_cursor: bool, context: &DrawContext) {
        let session = context.session;
        let placeholder = match session.options() {
            Some(Options { about: About::Plan(_), .. }) => "A number and Enter, or a comment on the plan",
            Some(Options { choices, .. }) if choices.is_empty() => "Your answer",
            Some(_) => "A number, or an answer of your own",
            None if session.is_busy() => "Add to the task, or correct it",
            None if session.info().is_planning => "A task to plan; /mode ends planning",
            None if session.review().is_some() => "Type to send the model back to work",
            None => "A task; / commands, @ files, ! shell",
        };
        self.editor.draw(frame, area, has_cursor, placeholder);
    }

    /// The line between the conversation and the box.
    pub fn draw_rule(&self, buffer: &mut Buffer, area: Rect, has_more_below: bool, context: &DrawContext) {
        let words = if let Some(remark) = &self.remark {
            format!("{remark} ")
        } else if context.comments > 0 {
            let comments = text::count(context.comments, "comment");
            let whole = format!("✎ {comments} with your next message · /comments ");
            if whole.chars().count() <= area.width.into() { whole } else { format!("✎ {comments} · /comments ") }
        } else if has_more_below {
            "↓ more below ".into()
        } else if let Some(queued) = context.session.newest_queued() {
            let is_waiting = context.is_asking || context.session.options().is_some();
            let when = if is_waiting { "sent once you answer" } else { "sent next (↑ edits)" };
            format!("{when}: {} ", text::clip(queued, 60).replace('\n', " "))
        } else {
            String::new()
        };
        paint::draw_rule(buffer, area, &words);
    }

    /// Draws them over the bottom of `area`.
    pub fn draw_completions(&self, buffer: &mut Buffer, area: Rect) {
        let height = self.completions.len().min(MOST_COMPLETION_ROWS).min(area.height.into());
        let top = (self.chosen_completion + 1).saturating_sub(height);
        let mut rows = Vec::new();
        for (index, completion) in self.completions.iter().enumerate().skip(top).take(height) {
            let style = if index == self.chosen_completion { theme::KEY.patch(theme::SELECTED) } else { theme::ACCENT };
            let word = span(&completion.word, style);
            let gap = " ".repeat(10usize.saturating_sub(word.width()) + 1);
            let help = span(format!("{gap}{}", completion.help), theme::DIM);
            rows.push(paint::clip(&[word, help], area.width.into()));
        }
        let place = Rect { y: area.bottom() - height as u16, height: height as u16, ..area };
        Clear.render(place, buffer);
        paint::draw_rows(buffer, place, &rows);
    }
}
