//! What the model is told besides the conversation.

use std::fmt::Write;
use std::path::Path;
use std::time::SystemTime;

use super::guides;
use crate::config::Config;
use crate::config::agents::Kind;
use crate::policy::{Policy, Role};
use crate::protocol::{Mode, Notice};
use crate::text;
use crate::view::{Tree, View};

/// They stay the same for the whole session. A resumed one keeps `earlier`, unless the guidance has changed.
pub fn at_start(
    config: &Config,
    view: &View,
    policy: &Policy,
    earlier: Option<&str>,
    notices: &mut Vec<Notice>,
) -> String {
    let workspace = view.workspace();
    let mut prompt = include_str!("../../assets/prompts/system.md").to_owned();
    for guide in guides::at_start(config, view.tree(), notices) {
        let _ = write!(prompt, "\n{}\n", view.redactor().mask(&guide.text));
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
    format!("{prompt}\n{}", limits(config, policy))
}

pub fn for_delegate(config: &Config, view: &View, policy: &Policy, kind: Option<&Kind>) -> String {
    // The user has heard of the guidance at the session's start.
    let mut prompt = at_start(config, view, policy, None, &mut Vec::new());
    let _ = write!(prompt, " You share it.\n\n{}", include_str!("../../assets/prompts/delegate.md"));
    if let Some(kind) = kind {
        let _ = write!(prompt, "\n{}\n", view.redactor().mask(&kind.instructions));
    }
    prompt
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

/// What runs, what asks, and whether anyone would answer.
pub fn mode_note(config: &Config, policy: &Policy) -> String {
    if policy.is_planning() {
        return include_str!("../../assets/prompts/plan.md").trim_end().into();
    }
    let mode = policy.mode();
    let (free, asking) = match mode {
        Mode::ReadOnly if policy.is_sandboxed() => {
            return "Mode: read-only. Only reads run; all else is denied.".into();
        }
        Mode::ReadOnly => return "Mode: read-only. Only the tools that read files run; commands are denied.".into(),
        _ if config.settings.unconfined => {
            return "Mode: unconfined. There is no sandbox or review, any path is open, and what you start keeps running."
                .into();
        }
        Mode::Ask if policy.is_sandboxed() => ("Reads and read-only commands run at once.", "All other calls"),
        Mode::Ask => ("Reading files runs at once.", "Edits and commands"),
        Mode::Auto if policy.is_sandboxed() => (
            "Edits and commands in the project and /tmp run at once, as does `rm` of what you made.",
            "Other deleting, installs, network, git writes and other paths",
        ),
        Mode::Auto => ("Edits run at once.", "Deleting and all commands"),
        Mode::Draft if policy.role() == Role::Writer => (
            "You work on your own fork of the project, which is merged back when you answer. Edit, delete, install, \
             build and test freely, but do not commit or push. Background commands and /tmp end with you.",
            "Connections and outside paths",
        ),
        Mode::Draft => (
            "You work on a copy-on-write draft of the project, which the user reviews and applies when you are done. \
             Edit, delete, install, build and test freely. git add, stash and restore stay in the draft; a commit or \
             push has to apply it first, so leave those unless told.",
            "Connections and outside paths",
        ),
    };
    let answer = if config.is_attended {
        "ask the user; just make the call."
    } else {
        "are denied, as nobody is here to approve or answer: decide for yourself."
    };
    let mut note = format!("Mode: {}. {free} {asking} {answer}", mode.name());
    if config.settings.network == Some(true) {
        note += " The network is open, though.";
    }
    let allowed: Vec<_> = policy.list().into_iter().filter(|rule| rule.allowed_by.is_some()).collect();
    if !allowed.is_empty() {
        let _ = write!(note, " Allowed all the same: {}.", text::list_some(allowed.iter().map(|rule| &rule.text), 12));
    }
    note
}

/// It ends the instructions, and comes again as a note wherever the history may say otherwise.
/// A note ahead of the first task would make small models imitate its mark instead of calling.
pub fn limits(config: &Config, policy: &Policy) -> String {
    let limits = config.limits();
    let settings = &config.settings;
    let mut note = format!("{} Budget: {} replies, {} calls", mode_note(config, policy), limits.turns, limits.calls);
    if let Some(time) = limits.time {
        let _ = write!(note, ", {} s", time.as_secs());
    }
    for list in [&settings.writable, &settings.also_writable].into_iter().filter(|list| !list.is_empty()) {
        let _ = write!(note, ". Only {} may change", text::list_some(list, 20));
    }
    note + "."
}
