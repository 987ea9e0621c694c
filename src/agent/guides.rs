//! `AGENTS.md` files. They are words for the model, and grant nothing.

use std::path::Path;

use crate::config::{Dirs, text_at};
use crate::protocol::Notice;
use crate::text;
use crate::view::Tree;
use crate::workspace::Access;

const MOST_CHARS: usize = 32_000;

/// What the model gets of a file. `notices` gets word of the rest.
fn fitted(name: &Path, read: anyhow::Result<String>, notices: &mut Vec<Notice>) -> Option<String> {
    let name = name.display().to_string();
    let whole = match read {
        Ok(whole) => whole,
        Err(why) => {
            notices.push(Notice::LeftOut { name, why: why.to_string() });
            return None;
        }
    };
    let kept = text::clip(whole.trim(), MOST_CHARS);
    if kept != whole.trim() {
        notices.push(Notice::Cut { name, kept: MOST_CHARS });
    }
    Some(kept).filter(|kept| !kept.is_empty())
}

/// Resolved as a tool's path is, so that a link cannot bring in a file from elsewhere.
fn read(tree: &Tree, name: &Path) -> anyhow::Result<String> {
    let real = tree.workspace().resolve(&name.to_string_lossy(), Access::Read);
    let real = real.map_err(|_| anyhow::anyhow!("it is hidden from the model, or a link leads out of the project"))?;
    Ok(tree.read_text(&real)?)
}

pub fn in_folder(tree: &Tree, folder: &Path, notices: &mut Vec<Notice>) -> Option<String> {
    for name in [folder.join("AGENTS.md"), folder.join("CLAUDE.md")] {
        if tree.workspace().has_entry(&name)
            && let Some(text) = fitted(&name, read(tree, &name), notices)
        {
            return Some(format!("The project's guidance in {}:\n{text}", name.display()));
        }
    }
    None
}

pub fn at_start(dirs: &Dirs, tree: &Tree, notices: &mut Vec<Notice>) -> Vec<String> {
    let mut guides = Vec::new();
    let users = dirs.config.join("AGENTS.md");
    if users.symlink_metadata().is_ok()
        && let Some(text) = fitted(&users, text_at(&users).map_err(Into::into), notices)
    {
        guides.push(format!("The user's guidance for all projects:\n{text}"));
    }
    guides.extend(in_folder(tree, Path::new(""), notices));
    guides
}
