//! What `/NAME` sends: Belay's own prompts, the user's, and their skills and commands.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use super::claude::{commands, is_markdown};
pub use super::page::Page;
use super::{Config, text_at};
use crate::protocol::Notice;

const BUILT_IN: [(&str, &str); 2] = [
    ("init", include_str!("../../assets/prompts/init.md")),
    ("review", include_str!("../../assets/prompts/review.md")),
];

/// By name. The user's own win over the project's, whose links may not lead out of it, and both over skills, commands
/// and the built-in ones. `notices` gets word of what is cut or left out.
pub fn all(config: &Config, notices: &mut Vec<Notice>) -> BTreeMap<String, Page> {
    let mut pages =
        BTreeMap::from(BUILT_IN.map(|(name, text)| (name.into(), Page::parse(name.as_ref(), text, notices))));
    pages.extend(commands::commands(config, notices));
    pages.extend(commands::skills(config));
    pages.retain(|_, page| page.is_for_user);
    pages.extend(own(config, notices));
    pages
}

/// Whether a prompt takes the place of the built-in command of this name. Some names were free in an earlier release.
pub fn replaces_command(name: &str, prompts: &BTreeMap<String, Page>) -> bool {
    matches!(name, "plan" | "attempts") && prompts.contains_key(name)
}

/// The notices of `all`, without reading the skills.
pub fn check(config: &Config, notices: &mut Vec<Notice>) {
    commands::commands(config, notices);
    own(config, notices);
}

/// The message for a task from the command line: itself, unless it starts with a prompt's name.
pub fn message_for(config: &Config, task: String) -> String {
    let Some(line) = task.trim().strip_prefix('/') else { return task };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    match all(config, &mut Vec::new()).get(name) {
        Some(page) => page.filled(arguments.trim()),
        None => task,
    }
}

fn own(config: &Config, notices: &mut Vec<Notice>) -> BTreeMap<String, Page> {
    let mut pages = in_folder(&config.root.join(".belay/prompts"), &config.root, notices);
    pages.extend(in_folder(&config.dirs.config.join("prompts"), Path::new("/"), notices));
    pages
}

fn in_folder(folder: &Path, within: &Path, notices: &mut Vec<Notice>) -> BTreeMap<String, Page> {
    let left_out = |path: &Path, why: String| Notice::LeftOut { name: path.display().to_string(), why };
    let mut pages = BTreeMap::new();
    let entries = match folder.read_dir() {
        Ok(entries) => entries,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return pages,
        Err(error) => {
            notices.push(left_out(folder, error.to_string()));
            return pages;
        }
    };
    for path in entries.flatten().map(|entry| entry.path()) {
        if !is_markdown(&path) {
            continue;
        }
        if path.canonicalize().is_ok_and(|real| !real.starts_with(within)) {
            notices.push(left_out(&path, "its link leads out of the project".into()));
            continue;
        }
        let name = path.file_stem().unwrap_or_default().display().to_string();
        match text_at(&path) {
            Ok(text) => _ = pages.insert(name, Page::parse(&path, &text, notices)),
            Err(why) => notices.push(left_out(&path, why.to_string())),
        }
    }
    pages
}
