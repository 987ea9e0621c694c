//! The `hooks` of the settings files, added to those of Belay's own settings.

use std::path::Path;

use serde_json::json;

use super::Owner;
use super::permissions::{Anchors, Permissions};
use super::settings::SettingsFile;
use crate::config::hooks::{self, Hook, Reading};
use crate::config::{Dirs, Settings};

/// What a file has, trusted or not.
pub fn read(file: &SettingsFile) -> Reading {
    let mut reading = hooks::read(&file.hooks);
    for fault in &mut reading.faults {
        *fault = format!("a hook does not run: {fault}");
    }
    for hook in &mut reading.hooks {
        if file.needs_trust {
            reading.faults.extend(hook.give_to_project());
        }
        hook.project = (file.owner == Owner::Project).then(|| file.level().into());
    }
    reading
}

/// The strongest trusted file that sets `disableAllHooks` decides.
pub fn are_disabled(files: &[SettingsFile]) -> bool {
    files.iter().rev().filter(|file| file.trusted).find_map(|file| file.disables_hooks) == Some(true)
}

/// Leaves in `own` every hook that runs, with the user's first.
pub fn gather(files: &[SettingsFile], dirs: &Dirs, root: &Path, own: &mut Settings, notices: &mut Vec<String>) {
    let are_disabled = are_disabled(files);
    for file in files.iter().filter(|file| file.trusted && !are_disabled) {
        let Reading { hooks, faults, .. } = read(file);
        let name = file.path.strip_prefix(root).unwrap_or(&file.path).display();
        notices.extend(faults.iter().map(|fault| format!("{name}: {fault}.")));
        own.hooks.extend(hooks);
    }
    own.hooks.sort_by_key(|hook| !hook.is_own);
    own.hooks.retain_mut(|hook| {
        let resolved = resolve_condition(hook, dirs, root, own.mcp.keys().map(String::as_str).collect());
        resolved.map_err(|why| notices.push(format!("The {} does not run. Its `if` {why}.", hook.name()))).is_ok()
    });
}

/// An `if` is written like a deny rule, and covers as much.
fn resolve_condition(hook: &mut Hook, dirs: &Dirs, root: &Path, servers: Vec<&str>) -> Result<(), String> {
    let Some(condition) = &mut hook.condition else { return Ok(()) };
    let base = hook.project.as_deref().unwrap_or(root);
    let anchors = Anchors { root, base, source: base, dirs, servers };
    let read = Permissions::read(&json!({ "deny": condition.written }), &anchors);
    condition.rules = read.deny;
    read.skipped.first().map_or(Ok(()), |skipped| Err(format!("`{}`: {}", condition.written, skipped.why)))
}
