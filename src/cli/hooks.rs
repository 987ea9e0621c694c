//! What `belay trust` and `belay doctor` say of hooks.

use super::finding::Finding;
use crate::config::claude::{SettingsFile, hooks};
use crate::config::{Config, Hook};
use crate::protocol::Tone;
use crate::text;

fn describe(hook: &Hook) -> String {
    let condition = hook.condition.as_ref().map(|only| format!(" if {}", only.written)).unwrap_or_default();
    format!("on {} ({}{condition}): {}", hook.event, hook.matcher, hook.line())
}

/// What trusting this file lets run. Each command is given whole.
pub fn trusted_lines(file: &SettingsFile) -> Vec<String> {
    let reading = hooks::read(file);
    let mut lines: Vec<_> = reading.hooks.iter().map(|hook| format!("run {}", describe(hook))).collect();
    lines.extend(reading.faults.iter().map(|fault| format!("! {fault}")));
    if file.disables_hooks == Some(true) {
        lines.push("switch off the hooks of every .claude settings file, your own too".into());
    }
    lines
}

/// Why a hook is left out at every start is with the settings' own finding.
pub fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |tone, words: String| findings.push(Finding::new("hook", tone, words));
    for hook in &config.settings.hooks {
        let whose = if hook.is_own { "yours" } else { "the project's" };
        let mut grants: Vec<_> = hook.grants.add_dirs.iter().map(|folder| folder.display().to_string()).collect();
        grants.extend(hook.grants.pass_env.iter().map(|name| format!("${name}")));
        grants.extend(hook.grants.network.then(|| "the network".into()));
        let grants = if grants.is_empty() { String::new() } else { format!("; it has {}", grants.join(", ")) };
        add(Tone::Good, format!("{whose}, {}{grants}", text::one_line(&describe(hook), 200)));
    }
    for (files, command) in config.settings.after_edit.iter().flat_map(|after_edit| &after_edit.0) {
        add(Tone::Good, format!("after_edit ({files}): {command}"));
    }
    if hooks::are_disabled(&config.claude.settings) {
        add(Tone::Info, "disableAllHooks switches off those in .claude settings".into());
        return findings;
    }
    for file in &config.claude.settings {
        let name = config.shown(&file.path).display();
        let reading = hooks::read(file);
        if !file.trusted && !reading.hooks.is_empty() {
            let count = text::count(reading.hooks.len(), "hook");
            add(Tone::Warning, format!("{name} has {count}, which will run after `belay trust`"));
        }
        for unused in &reading.unused {
            add(Tone::Info, format!("{name}: {unused}"));
        }
    }
    findings
}
