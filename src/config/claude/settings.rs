//! `settings.json` and `settings.local.json`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value};

use super::folder::{FOLDER, Folder, Owner};
use super::permissions::{Anchors, Permissions};
use crate::config::{Dirs, Settings, read_text, trust};

/// The second is only a project's.
pub const NAMES: [&str; 2] = ["settings.json", "settings.local.json"];
const WAY_OUT: &str = "Mend it, or set claude_files = false in Belay's settings";

#[derive(Clone, Debug)]
pub struct SettingsFile {
    pub path: PathBuf,
    pub owner: Owner,
    /// A project's file does, and the user's own where it lies in the project, in reach of the model.
    pub needs_trust: bool,
    /// Whether what it grants counts: it needs no trust, or `belay trust` has accepted this very text.
    pub trusted: bool,
    pub text: String,
    /// The `hooks` key as it is written; `Null` where there is none.
    pub hooks: Value,
    /// `disableAllHooks`
    pub disables_hooks: Option<bool>,
    pub permissions: Permissions,
    /// The keys that Belay has no use for.
    pub unused_keys: Vec<String>,
}

impl SettingsFile {
    /// The folder that holds its `.claude`. It lies above the project where Belay starts in a repository's subfolder.
    pub fn level(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }

    /// What `trust` knows it by.
    pub fn key(&self) -> String {
        self.path.to_string_lossy().into()
    }

    pub fn grants_anything(&self) -> bool {
        let has_hooks = self.hooks.as_object().is_some_and(|events| !events.is_empty());
        has_hooks || !self.permissions.allow.is_empty() || !self.permissions.folders.is_empty()
    }
}

pub(super) fn read_all(
    folder: &Folder,
    dirs: &Dirs,
    root: &Path,
    own: &Settings,
    notices: &mut Vec<String>,
) -> Result<Vec<SettingsFile>> {
    let (names, base) = match folder.owner {
        Owner::User => (&NAMES[..1], root),
        Owner::Project => (&NAMES[..], folder.path.parent().unwrap_or(root)),
    };
    let source = if folder.owner == Owner::User { &folder.path } else { base };
    let anchors = Anchors { root, base, source, dirs, servers: own.mcp.keys().map(String::as_str).collect() };
    let mut files = Vec::new();
    for path in names.iter().map(|name| folder.path.join(name)) {
        let Some(text) = read_text(&path).map_err(|error| anyhow!("{error:#}. {WAY_OUT}"))? else { continue };
        let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        let mut keys = match parse(&text) {
            Ok(keys) => keys,
            // To go on would show the model what the file keeps from it.
            Err(error) if text.contains("deny") || text.contains("\"ask\"") => {
                bail!("{}:{}: {error}, so its rules cannot bind. {WAY_OUT}", path.display(), error.line())
            }
            Err(error) => {
                notices.push(format!("{name} is left out: {error}."));
                continue;
            }
        };
        keys.shift_remove("$schema");
        let needs_trust = folder.owner == Owner::Project || is_in_reach(&path, dirs, root);
        let mut file = SettingsFile {
            path,
            owner: folder.owner,
            needs_trust,
            trusted: !needs_trust,
            text,
            hooks: keys.shift_remove("hooks").unwrap_or_default(),
            disables_hooks: keys.shift_remove("disableAllHooks").and_then(|value| value.as_bool()),
            permissions: Permissions::read(&keys.shift_remove("permissions").unwrap_or_default(), &anchors),
            unused_keys: keys.keys().cloned().collect(),
        };
        file.trusted = file.trusted || trust::is_trusted(dirs, root, &file.key(), &file.text);
        if !file.trusted && file.grants_anything() {
            notices.push(format!(
                "{name} is not trusted, so only its restrictions apply. Read it, then run `belay trust`."
            ));
        }
        if let Some(key) = file.unused_keys.iter().find(|key| matches!(key.as_str(), "deny" | "ask")) {
            notices.push(format!("{name}: `{key}` has no effect, because it belongs inside `permissions`."));
        }
        for skipped in file.permissions.skipped.iter().filter(|skipped| skipped.is_lost_restriction) {
            notices.push(format!("{name}: {skipped}."));
        }
        files.push(file);
    }
    Ok(files)
}

fn parse(text: &str) -> serde_json::Result<Map<String, Value>> {
    if text.trim().is_empty() { Ok(Map::new()) } else { serde_json::from_str(text) }
}

/// As in a repository of dotfiles. `~/.claude` itself is hidden from the model, unless Belay starts in it.
fn is_in_reach(users_file: &Path, dirs: &Dirs, root: &Path) -> bool {
    let private = dirs.home.join(FOLDER);
    let is_hidden = |real: &Path| real.starts_with(&private) && !root.starts_with(&private);
    users_file.canonicalize().is_ok_and(|real| real.starts_with(root) && !is_hidden(&real))
}
