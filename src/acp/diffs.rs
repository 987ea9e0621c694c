//! Changes as an editor shows them: both sides of each text file, and words for the rest.

use std::path::Path;

use super::markdown::quoted;
use super::sent::{CallContent, Location};
use crate::change::Node;
use crate::protocol::Diff;
use crate::text;

/// For one call. An editor opens a buffer for each diff, and gets every file whole, twice.
const MOST_FILES: usize = 200;
const MOST_BYTES: usize = 8_000_000;
const MOST_NAMES: usize = 50;

#[derive(Default)]
pub struct Shown {
    pub content: Vec<CallContent>,
    pub locations: Vec<Location>,
}

/// What the protocol's diffs cannot say.
#[derive(Default)]
struct Remarks {
    deleted: Vec<String>,
    folders: Vec<String>,
    links: Vec<String>,
    modes: Vec<String>,
    not_text: Vec<String>,
    too_much: Vec<String>,
}

/// `folder` is the project as the editor names it.
pub fn show(diffs: &[Diff], folder: &Path) -> Shown {
    let mut shown = Shown::default();
    let mut remarks = Remarks::default();
    let mut room = MOST_BYTES;
    for diff in diffs {
        remarks.note_all_but_text(diff);
        let has_content = |node| matches!(node, Node::File { .. } | Node::NotCaptured);
        let has_same_content = match (diff.before(), diff.after()) {
            (Node::File { content: old, .. }, Node::File { content: new, .. }) => old == new,
            (before, after) => !has_content(before) && !has_content(after),
        };
        if has_same_content {
            continue;
        }
        if diff.size() > room || shown.content.len() == MOST_FILES {
            remarks.too_much.push(diff.name());
            continue;
        }
        let Some(text) = diff.text(&|| false) else {
            remarks.not_text.push(diff.name());
            continue;
        };
        room -= diff.size();
        let path = folder.join(diff.path().to_string_lossy().as_ref());
        if diff.after() != Node::Absent {
            let line = text.edits.first().and_then(|edit| u32::try_from(edit.new.start + 1).ok());
            shown.locations.push(Location { path: path.clone(), line });
        }
        let old_text = has_content(diff.before()).then_some(text.old.text);
        shown.content.push(CallContent::Diff { path, old_text, new_text: text.new.text });
    }
    if let Some(words) = remarks.words() {
        shown.content.insert(0, quoted(&words).into());
    }
    shown
}

impl Remarks {
    fn note_all_but_text(&mut self, diff: &Diff) {
        let name = diff.name();
        match (diff.before(), diff.after()) {
            (_, Node::Absent) => self.deleted.push(name),
            (_, Node::Link { target }) => self.links.push(format!("{name} → {}", diff.link_target(target))),
            (Node::File { mode: old, .. }, Node::File { mode: new, .. })
            | (Node::Folder { mode: old }, Node::Folder { mode: new })
                if old != new =>
            {
                self.modes.push(format!("{name} {old:o} → {new:o}"));
            }
            (_, Node::Folder { .. }) => self.folders.push(name),
            _ => {}
        }
    }

    fn words(self) -> Option<String> {
        let lists = [
            ("Deleted", self.deleted),
            ("New folders", self.folders),
            ("Links", self.links),
            ("Modes", self.modes),
            ("Changed but not shown, for want of a text", self.not_text),
            ("Changed but not shown, for want of room", self.too_much),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let lines: Vec<_> =
            lists.map(|(label, names)| format!("{label}: {}", text::list_some(names, MOST_NAMES))).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
