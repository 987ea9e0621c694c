//! `AGENTS.md` files. They are words for the model, and grant nothing.

use std::path::Path;

use crate::config::{Dirs, read_text};
use crate::text;
use crate::view::Tree;
use crate::workspace::Access;

const MOST_CHARS: usize = 32_000;

fn fitted(text: &str) -> Option<String> {
    Some(text::clip(text.trim(), MOST_CHARS)).filter(|text| !text.is_empty())
}

/// Resolved as a tool's path is, so that a link cannot bring in a file from elsewhere.
pub fn in_folder(tree: &Tree, folder: &Path) -> Option<String> {
    let workspace = tree.workspace();
    let mut names =
        ["AGENTS.md", "CLAUDE.md"].map(|name| folder.join(name)).into_iter().filter(|name| workspace.has_entry(name));
    names.find_map(|name| {
        let text = fitted(&tree.text(workspace.resolve(name.to_str()?, Access::Read).ok()?)?)?;
        Some(format!("The project's guidance in {}:\n{text}", name.display()))
    })
}

pub fn at_start(dirs: &Dirs, tree: &Tree) -> Vec<String> {
    let users = read_text(&dirs.config.join("AGENTS.md")).ok().flatten().as_deref().and_then(fitted);
    let users = users.map(|text| format!("The user's guidance for all projects:\n{text}"));
    users.into_iter().chain(in_folder(tree, Path::new(""))).collect()
}
