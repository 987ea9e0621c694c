//! The message being written: its history, its folded pastes and its completions.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config as Scoring, Matcher};

use super::editor::Editor;
use crate::config::Dirs;
use crate::redact::Redactor;
use crate::text::{self, lines};

const MOST_REMEMBERED: usize = 1000;
const MOST_REMEMBERED_BYTES: usize = 20_000;
const MOST_OFFERS: usize = 8;
/// A paste with more lines or bytes is folded.
const LARGE_PASTE: (usize, usize) = (12, 1500);

#[derive(Default)]
pub struct Composer {
    pub editor: Editor,
    /// Each label, and the text that it stands for.
    pastes: Vec<(String, String)>,
    history_file: PathBuf,
    /// Oldest first; read when first wanted.
    history: Option<Vec<String>>,
    /// The place in the history, and the draft that stepping there set aside.
    recalled: Option<(usize, String)>,
    pub files: Vec<String>,
    /// Each slash command, and its help.
    pub commands: Vec<(String, String)>,
    /// What the word at the cursor could become, each with its help.
    pub offers: Vec<(String, String)>,
    pub chosen: usize,
}

impl Composer {
    pub fn new(draft: &str, history_file: PathBuf) -> Self {
        Self { editor: Editor::with(draft), history_file, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.editor.is_empty()
    }

    /// With the pastes unfolded.
    pub fn text(&self) -> String {
        self.pastes.iter().rev().fold(self.editor.text(), |text, (label, pasted)| text.replace(label, pasted))
    }

    pub fn replace(&mut self, text: &str) {
        self.editor.replace(text);
        (self.offers, self.recalled) = Default::default();
    }

    /// Empties the box. The draft can be had back from the history.
    pub fn set_aside(&mut self, redactor: &Redactor) {
        if !self.is_empty() {
            self.finish(&redactor.mask(&self.text()));
        }
    }

    pub fn has_broken_paste(&self) -> bool {
        let text = self.editor.text();
        self.pastes.iter().any(|(label, _)| {
            !text.contains(label) && label.split_inclusive(':').next().is_some_and(|start| text.contains(&start[1..]))
        })
    }

    pub fn paste(&mut self, text: &str) {
        let text = lines::to_lf(text);
        let count = text.lines().count();
        if count <= LARGE_PASTE.0 && text.len() <= LARGE_PASTE.1 {
            return self.editor.insert(&text);
        }
        let label = format!(
            "[paste {}: {}, {}]",
            self.pastes.len() + 1,
            text::count(count, "line"),
            text::byte_size(text.len() as u64)
        );
        self.editor.insert(&label);
        self.pastes.push((label, text));
    }

    pub fn history(&mut self) -> &mut Vec<String> {
        self.history.get_or_insert_with(|| {
            let saved = std::fs::read_to_string(&self.history_file).unwrap_or_default();
            let mut newest: Vec<String> =
                saved.lines().rev().filter_map(|line| serde_json::from_str(line).ok()).take(MOST_REMEMBERED).collect();
            newest.reverse();
            newest
        })
    }

    /// Empties the box. `sent` is the message with its secrets masked.
    pub fn finish(&mut self, sent: &str) {
        if sent.len() <= MOST_REMEMBERED_BYTES && self.history().last().is_none_or(|last| last != sent) {
            self.history().push(sent.into());
            // The history is a convenience: a state folder that cannot be written is reported by the task.
            let _ = self.history_file.parent().map(Dirs::create_private);
            let file = std::fs::File::options().append(true).create(true).mode(0o600).open(&self.history_file);
            let _ = file.and_then(|mut file| file.write_all(format!("{}\n", serde_json::json!(sent)).as_bytes()));
        }
        (self.editor, self.pastes, self.recalled, self.offers) = Default::default();
    }

    fn recall(&mut self, is_newer: bool) {
        let end = self.history().len();
        let (at, draft) = self.recalled.take().unwrap_or_else(|| (end, self.editor.text()));
        // An edit to a recalled message lasts while the session does.
        let shown = self.editor.text();
        self.history().get_mut(at).into_iter().for_each(|entry| entry.clone_from(&shown));
        let at = if is_newer { (at + 1).min(end) } else { at.saturating_sub(1) };
        let text = self.history().get(at).cloned().unwrap_or(draft.clone());
        if text != self.editor.text() {
            self.replace(&text);
        }
        self.recalled = (at < end).then_some((at, draft));
    }

    pub fn input(&mut self, key: KeyEvent) {
        let is_down = key.code == KeyCode::Down;
        match key.code {
            KeyCode::Up | KeyCode::Down if !self.offers.is_empty() => {
                self.chosen = (self.chosen + if is_down { 1 } else { self.offers.len() - 1 }) % self.offers.len();
            }
            KeyCode::Up | KeyCode::Down => _ = (!self.editor.move_row(is_down)).then(|| self.recall(is_down)),
            KeyCode::Backspace
                if let Some((label, _)) =
                    self.pastes.iter().find(|(label, _)| self.editor.before_cursor().ends_with(label)) =>
            {
                self.editor.delete_back(label.chars().count());
            }
            _ => {
                self.editor.input(key);
                self.offer();
            }
        }
    }

    pub fn offer(&mut self) {
        let word = self.editor.word();
        let best = |query: &str, names: &mut dyn Iterator<Item = &String>| {
            let matches = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart)
                .match_list(names, &mut Matcher::new(Scoring::DEFAULT.match_paths()));
            let mut names: Vec<_> = matches.into_iter().map(|(name, _)| name.clone()).collect();
            names.sort_by_key(|name| name != query);
            names
        };
        self.offers = if let Some(query) = word.strip_prefix('@') {
            let mention = |name: String| if name.contains(' ') { format!("@\"{name}\"") } else { format!("@{name}") };
            best(query, &mut self.files.iter())
                .into_iter()
                .take(MOST_OFFERS)
                .map(|name| (mention(name), String::new()))
                .collect()
        } else if let Some(query) = word.strip_prefix('/').filter(|_| word == self.editor.text()) {
            let with_help = |name: String| {
                self.commands.iter().find(|(each, _)| *each == name).map(|(_, help)| (format!("/{name}"), help.clone()))
            };
            best(query, &mut self.commands.iter().map(|(name, _)| name)).into_iter().filter_map(with_help).collect()
        } else {
            Vec::new()
        };
        self.chosen = 0;
    }

    /// Takes the chosen offer. Returns whether that changed the word.
    pub fn complete(&mut self) -> bool {
        let chosen = std::mem::take(&mut self.offers).into_iter().nth(self.chosen).map(|(word, _)| word);
        chosen
            .filter(|word| word != self.editor.word())
            .map(|word| self.editor.replace_word(&format!("{word} ")))
            .is_some()
    }
}
