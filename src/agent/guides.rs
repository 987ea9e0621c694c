//! `AGENTS.md` files. They are words for the model, and grant nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::{Config, read_text};
use crate::text;
use crate::workspace::{Access, Workspace};

const MOST_CHARS: usize = 32_000;

fn read(path: &Path) -> Option<String> {
    Some(text::clip(read_text(path).ok()??.trim(), MOST_CHARS)).filter(|text| !text.is_empty())
}

/// Through the workspace, so that a link cannot bring in a file from elsewhere.
fn in_folder(workspace: &Workspace, folder: &Path) -> Option<String> {
    ["AGENTS.md", "CLAUDE.md"]
        .into_iter()
        .map(|name| folder.join(name))
        .filter(|name| workspace.root.join(name).exists())
        .find_map(|name| {
            let text = read(&workspace.root.join(workspace.resolve(name.to_str()?, Access::Read).ok()?))?;
            Some(format!("The project's guidance in {}:\n{text}", name.display()))
        })
}

pub fn at_start(config: &Config, workspace: &Workspace) -> Vec<String> {
    let users = read(&config.dirs.config.join("AGENTS.md"))
        .map(|text| format!("The user's guidance for all projects:\n{text}"));
    users.into_iter().chain(in_folder(workspace, Path::new(""))).collect()
}

/// Those of the folders on the way to `name` that work has not reached before, outermost first.
pub fn on_reaching(workspace: &Workspace, name: &Path, reached: &mut HashSet<PathBuf>) -> Vec<String> {
    let folders: Vec<_> = name
        .ancestors()
        .filter(|folder| folder.parent().is_some() && folder.is_relative() && reached.insert(folder.into()))
        .collect();
    folders.into_iter().rev().filter_map(|folder| in_folder(workspace, folder)).collect()
}
