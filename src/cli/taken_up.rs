//! For `belay doctor`: the guidance, skills, commands and rules that were found, and what of them has no effect.

use std::collections::BTreeMap;

use super::finding::Finding;
use crate::agent::guides;
use crate::config::claude::{SettingsFile, commands};
use crate::config::prompts::Page;
use crate::config::{Config, agents};
use crate::protocol::Tone;
use crate::text;
use crate::tools::Toolbox;
use crate::view::Tree;
use crate::workspace::Workspace;

const MOST_NAMES: usize = 40;
/// What Claude Code reads in its folder, and Belay does not.
const UNREAD: &str = "output-styles";

pub fn findings(config: &Config) -> Vec<Finding> {
    let tree = Tree::new(Workspace::new(config).into());
    let mut notices = Vec::new();
    let mut findings = Vec::new();
    let guides = guides::at_start(config, &tree, &mut notices);
    findings.extend(listed("guidance", guides.iter().map(|guide| guide.name.display().to_string())));
    for rule in config.claude.rules.iter().filter(|rule| !rule.paths.is_empty()) {
        let words = format!("{}, for {}", config.shown(&rule.path).display(), text::list_some(&rule.paths, 5));
        findings.push(Finding::new("guidance", Tone::Good, words));
    }
    findings.extend(of_pages("skills", &commands::skills(config)));
    findings.extend(of_pages("commands", &commands::commands(config, &mut notices)));
    findings.extend(of_kinds(config));
    notices.extend(Toolbox::new(config, &tree).iter().flat_map(Toolbox::notices).cloned());
    findings.extend(notices.iter().map(|notice| Finding::new("files", Tone::Warning, notice.to_string())));
    for file in &config.claude.settings {
        findings.extend(of_settings(config, file));
    }
    for path in config.claude.folders.iter().map(|folder| folder.path.join(UNREAD)).filter(|path| path.exists()) {
        findings.push(Finding::new("claude", Tone::Info, format!("{} is not read", config.shown(&path).display())));
    }
    if !config.claude.is_on {
        findings.push(Finding::new("claude", Tone::Info, "CLAUDE.md and .claude are not read: claude_files is false"));
    }
    findings
}

fn listed(subject: &'static str, names: impl Iterator<Item = String>) -> Option<Finding> {
    let names: Vec<_> = names.collect();
    (!names.is_empty()).then(|| Finding::new(subject, Tone::Good, text::list_some(names, MOST_NAMES)))
}

fn of_pages(subject: &'static str, pages: &BTreeMap<String, Page>) -> Vec<Finding> {
    of_named(subject, pages.iter().map(|(name, page)| (name, &page.unused_fields)).collect())
}

fn of_kinds(config: &Config) -> Vec<Finding> {
    // The toolbox tells of those that are left out.
    let kinds = agents::kinds(config, &mut Vec::new());
    of_named("agents", kinds.iter().map(|(name, kind)| (name, &kind.unused_fields)).collect())
}

fn of_named(subject: &'static str, unused_fields: BTreeMap<&String, &Vec<&'static str>>) -> Vec<Finding> {
    let mut findings = Vec::from_iter(listed(subject, unused_fields.keys().map(|&name| name.clone())));
    let mut by_field: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, fields) in unused_fields {
        for field in fields {
            by_field.entry(field).or_default().push(name);
        }
    }
    for (field, names) in by_field {
        findings.push(Finding::new(
            subject,
            Tone::Info,
            format!("`{field}` has no effect, in {}", text::list_some(names, 10)),
        ));
    }
    findings
}

fn of_settings(config: &Config, file: &SettingsFile) -> Vec<Finding> {
    let name = config.shown(&file.path).display();
    let rules = &file.permissions;
    let mut words = format!("{name}: {} deny, {} ask, {} allow", rules.deny.len(), rules.ask.len(), rules.allow.len());
    if !rules.folders.is_empty() {
        words += &format!(", {}", text::count(rules.folders.len(), "further folder"));
    }
    let mut findings = vec![if file.trusted || !file.grants_anything() {
        Finding::new("claude", Tone::Good, words)
    } else {
        Finding::new("claude", Tone::Warning, format!("{words}; what it grants waits for `belay trust`"))
    }];
    for skipped in &rules.skipped {
        let tone = if skipped.is_lost_restriction { Tone::Warning } else { Tone::Info };
        findings.push(Finding::new("claude", tone, format!("{name}: {skipped}")));
    }
    if !file.unused_keys.is_empty() {
        let keys = text::list_some(&file.unused_keys, MOST_NAMES);
        findings.push(Finding::new("claude", Tone::Info, format!("{name}: these keys have no effect: {keys}")));
    }
    findings
}
