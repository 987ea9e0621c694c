//! `.claude/commands`, and the folders that hold skills. Both give `/NAME`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folder::{Owner, markdown_in};
use crate::config::page::Page;
use crate::config::{Config, text_at};
use crate::protocol::Notice;

pub const SKILL_FILE: &str = "SKILL.md";
const SHARED_SKILLS: &str = ".agents/skills";

/// The weakest first. As in Claude Code, the user's own win over a project's.
fn claude_folders(config: &Config, inner: &str) -> Vec<(PathBuf, Owner)> {
    let mut folders: Vec<_> = config.claude.folders.iter().map(|each| (each.path.join(inner), each.owner)).collect();
    folders.sort_by_key(|(_, owner)| *owner == Owner::User);
    folders
}

/// The folders in which each skill has one of its own, the weakest first.
pub fn skill_homes(config: &Config) -> Vec<(PathBuf, Owner)> {
    let mut homes = vec![(config.dirs.home.join(SHARED_SKILLS), Owner::User)];
    homes.extend(claude_folders(config, "skills"));
    homes.push((config.root.join(SHARED_SKILLS), Owner::Project));
    homes
}

/// By name: `a/b.md` is `a:b`. `notices` gets word of what is cut or left out.
pub fn commands(config: &Config, notices: &mut Vec<Notice>) -> BTreeMap<String, Page> {
    let mut pages = BTreeMap::new();
    for (folder, owner) in claude_folders(config, "commands") {
        for path in markdown_in(&folder, config.bounds(owner), notices) {
            let inner = path.strip_prefix(&folder).unwrap_or(&path).with_extension("");
            let name = inner.to_string_lossy().replace('/', ":");
            match read(config, &path, notices) {
                Ok(page) => _ = pages.insert(name, page),
                Err(why) => notices.push(Notice::LeftOut { name: config.shown(&path).display().to_string(), why }),
            }
        }
    }
    pages
}

/// By name. The tool that loads them tells of those that cannot be read.
pub fn skills(config: &Config) -> BTreeMap<String, Page> {
    let mut pages = BTreeMap::new();
    for (home, owner) in skill_homes(config) {
        for entry in home.read_dir().into_iter().flatten().flatten() {
            let path = entry.path().join(SKILL_FILE);
            if path.canonicalize().is_ok_and(|real| config.bounds(owner).admit(&real))
                && let Ok(mut page) = read(config, &path, &mut Vec::new())
            {
                page.body += &format!("\n\n(This skill's files are in {}.)", config.shown(&entry.path()).display());
                pages.insert(entry.file_name().display().to_string(), page);
            }
        }
    }
    pages
}

fn read(config: &Config, path: &Path, notices: &mut Vec<Notice>) -> Result<Page, String> {
    let text = text_at(path).map_err(|why| why.to_string())?;
    let text = with_folders(&text, path.parent().unwrap_or(path), &config.root);
    Ok(Page { has_numbered_arguments: true, ..Page::parse(config.shown(path), &text, notices) })
}

/// Fills in the two variables by which a skill names its files.
pub fn with_folders(text: &str, own_folder: &Path, root: &Path) -> String {
    text.replace("${CLAUDE_SKILL_DIR}", &own_folder.to_string_lossy())
        .replace("${CLAUDE_PROJECT_DIR}", &root.to_string_lossy())
}
