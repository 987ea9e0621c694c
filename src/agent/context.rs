//! What the model is told besides the conversation.

use std::fmt::Write;
use std::time::SystemTime;

use super::guides;
use super::harness::Harness;
use crate::config::Config;
use crate::protocol::Mode;
use crate::text;
use crate::workspace::repository::Repository;

/// It stays the same for the whole session. A resumed one keeps `earlier`, unless the guidance has changed.
pub fn system_prompt(harness: &Harness, earlier: Option<&str>) -> String {
    let workspace = &harness.context.workspace;
    let mut prompt = include_str!("../../assets/prompts/system.md").to_owned();
    prompt.extend(
        guides::at_start(&harness.config, workspace)
            .iter()
            .map(|guide| format!("\n{}\n", harness.redactor().mask(guide))),
    );
    if let Some(earlier) = earlier.filter(|earlier| earlier.starts_with(&format!("{prompt}\nProject: "))) {
        return earlier.into();
    }
    let date = httpdate::fmt_http_date(SystemTime::now());
    let _ = write!(prompt, "\nProject: {} ({}, {:.16})", workspace.root.display(), std::env::consts::OS, date);
    if let Some(branch) = Repository::around(&workspace.root).and_then(|repository| repository.branch()) {
        let _ = write!(prompt, "\nGit branch: {branch}");
    }
    let entries = workspace.root.read_dir().into_iter().flatten().flatten().take(500);
    let mut names: Vec<_> = entries
        .filter(|entry| {
            !entry.file_name().as_encoded_bytes().starts_with(b".") && !workspace.is_hidden(entry.file_name().as_ref())
        })
        .map(|entry| {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            format!("{}{}", entry.file_name().display(), if is_folder { "/" } else { "" })
        })
        .collect();
    names.sort();
    let _ =
        write!(prompt, "\nTop level: {}", if names.is_empty() { "empty".into() } else { text::list_some(names, 30) });
    if !workspace.further.is_empty() {
        let _ = write!(
            prompt,
            "\nAlso open to you: {}",
            text::list_some(workspace.further.iter().map(|path| path.display()), 10)
        );
    }
    format!("{prompt}\n{}", limits(&harness.config, harness.mode()))
}

pub fn mode_note(mode: Mode) -> &'static str {
    match mode {
        Mode::ReadOnly => "Mode: read-only. Nothing may change.",
        Mode::Ask => "Mode: ask. The user reviews each change; just make the call.",
        Mode::Auto => "Mode: auto. Edits run unasked.",
    }
}

/// It ends the instructions, and comes again as a note wherever the history may say otherwise.
/// A note ahead of the first task would make small models imitate its mark instead of calling.
pub fn limits(config: &Config, mode: Mode) -> String {
    let (limits, settings) = (config.limits(), &config.settings);
    let mut note = format!("{} Budget: {} replies, {} calls", mode_note(mode), limits.turns, limits.calls);
    if let Some(time) = limits.time {
        let _ = write!(note, ", {} s", time.as_secs());
    }
    for list in [&settings.writable, &settings.also_writable].into_iter().filter(|list| !list.is_empty()) {
        let _ = write!(note, ". Only {} may change", text::list_some(list, 20));
    }
    note + "."
}
