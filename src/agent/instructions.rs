//! What the model is told besides the conversation.

use std::fmt::Write;
use std::path::Path;
use std::time::SystemTime;

use super::guides;
use crate::config::Config;
use crate::protocol::{Mode, Notice};
use crate::text;
use crate::view::{Tree, View};

/// They stay the same for the whole session. A resumed one keeps `earlier`, unless the guidance has changed.
pub fn at_start(config: &Config, view: &View, mode: Mode, earlier: Option<&str>, notices: &mut Vec<Notice>) -> String {
    let workspace = view.workspace();
    let mut prompt = include_str!("../../assets/prompts/system.md").to_owned();
    for guide in guides::at_start(&config.dirs, view.tree(), notices) {
        let _ = write!(prompt, "\n{}\n", view.redactor().mask(&guide));
    }
    if let Some(earlier) = earlier.filter(|earlier| earlier.starts_with(&format!("{prompt}\nProject: "))) {
        return earlier.into();
    }
    let date = httpdate::fmt_http_date(SystemTime::now());
    let _ = write!(prompt, "\nProject: {} ({}, {date:.16})", workspace.project().display(), std::env::consts::OS);
    if let Some(branch) = workspace.repository().and_then(|repository| repository.branch()) {
        let _ = write!(prompt, "\nGit branch: {branch}");
    }
    let _ = write!(prompt, "\nTop level: {}", top_level(view.tree()));
    if !workspace.further.is_empty() {
        let folders = text::list_some(workspace.further.iter().map(|path| path.display()), 10);
        let _ = write!(prompt, "\nAlso open to you: {folders}");
    }
    format!("{prompt}\n{}", limits(config, mode))
}

fn top_level(tree: &Tree) -> String {
    let mut names = Vec::new();
    for entry in tree.entries(Path::new("")).into_iter().flatten().take(500) {
        // Without it, a model would run the system's Python.
        let is_listed = !entry.name.as_encoded_bytes().starts_with(b".") || entry.name == ".venv";
        if is_listed && !tree.workspace().is_hidden(entry.name.as_ref()) {
            names.push(format!("{}{}", entry.name.display(), if entry.is_folder { "/" } else { "" }));
        }
    }
    names.sort();
    if names.is_empty() { "empty".into() } else { text::list_some(names, 30) }
}

pub fn mode_note(mode: Mode) -> &'static str {
    match mode {
        Mode::ReadOnly => "Mode: read-only. Nothing may change.",
        Mode::Ask => "Mode: ask. The user reviews each change; just make the call.",
        Mode::Auto => "Mode: auto. Edits run unasked.",
        Mode::Draft => {
            "Mode: draft. You work on a copy-on-write draft of the project, which the user reviews and applies when \
             you are done. Edit, delete, install, build and test freely. Connections and outside paths ask. git add, \
             stash and restore stay in the draft; a commit or push asks to apply it first, so leave those unless told."
        }
    }
}

/// It ends the instructions, and comes again as a note wherever the history may say otherwise.
/// A note ahead of the first task would make small models imitate its mark instead of calling.
pub fn limits(config: &Config, mode: Mode) -> String {
    let limits = config.limits();
    let settings = &config.settings;
    let mut note = format!("{} Budget: {} replies, {} calls", mode_note(mode), limits.turns, limits.calls);
    if let Some(time) = limits.time {
        let _ = write!(note, ", {} s", time.as_secs());
    }
    if settings.unconfined {
        note += ". There is no sandbox or review, any path is open, and what you start keeps running";
    }
    for list in [&settings.writable, &settings.also_writable].into_iter().filter(|list| !list.is_empty()) {
        let _ = write!(note, ". Only {} may change", text::list_some(list, 20));
    }
    note + "."
}
