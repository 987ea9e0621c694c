//! Judges a call that is no shell command.

use std::path::Path;

use super::judgement::{Judgement, Subject, Target, Verdict};
use super::rules::{Rules, allow_flags};
use crate::config::Rule;
use crate::protocol::{Decider, Mode, Risk};
use crate::workspace::add_dir_flag;

const DELETING_TOOL: &str = "delete_file";

pub fn judge(rules: &Rules, call: &Subject) -> Judgement {
    let denies = |rule: &&Rule| rule.pattern.is_none() || matches(rules, rule, call.target).contains(&true);
    if let Some(rule) = rules.deny.iter().filter(|rule| rule.names(call.tool)).find(denies) {
        return Judgement::plain(Verdict::denied_by(rule));
    }
    if let Target::Outside(path) = call.target {
        return Judgement::plain(judge_outside(rules, path));
    }
    let rule = rules.allowing().find(|rule| rule.names(call.tool) && allows(rules, rule, call.target));
    match (rules.mode, call.risk, rule) {
        (_, Risk::Read, _) | (Mode::Auto, Risk::Write | Risk::Execute, _) => Judgement::plain(rules.allowed_by_mode()),
        (Mode::Draft, Risk::Write | Risk::Execute, _) => Judgement::plain(rules.allowed_by_mode()),
        (Mode::Draft, ..) if matches!(call.target, Target::Paths(_)) => Judgement::plain(rules.allowed_by_mode()),
        (Mode::ReadOnly, ..) => Judgement::plain(rules.read_only_refusal()),
        (_, _, Some(rule)) => Judgement::plain(Verdict::allowed_by(rule)),
        (_, _, None) => ask(rules, call),
    }
}

/// No rule widens the project.
fn judge_outside(rules: &Rules, path: &Path) -> Verdict {
    if rules.mode == Mode::ReadOnly {
        let why = format!("{} is outside the project, and read-only mode asks nothing", path.display());
        return Verdict::Deny { by: Decider::Mode(rules.mode), why };
    }
    Verdict::Ask { why: "it reaches outside the project".into(), flags: add_dir_flag(path) }
}

/// Whether the rule's pattern matches, for each thing that the call acts on.
fn matches(rules: &Rules, rule: &Rule, target: &Target) -> Vec<bool> {
    let covers = |name: &Path| rule.paths().is_some_and(|pattern| rules.workspace.matches(&pattern, name));
    match target {
        Target::Paths(names) => names.iter().map(|name| covers(name)).collect(),
        Target::Outside(path) => vec![covers(path)],
        Target::Host(host) => vec![host.is_named_by(rule)],
        Target::Unknown | Target::Command(_) | Target::Typing(_) | Target::Connection(_) => Vec::new(),
    }
}

fn allows(rules: &Rules, rule: &Rule, target: &Target) -> bool {
    let matches = matches(rules, rule, target);
    rule.pattern.is_none() || (!matches.is_empty() && !matches.contains(&false))
}

fn ask(rules: &Rules, call: &Subject) -> Judgement {
    let why = match (call.risk, call.target) {
        // Of the tools that name paths, only the one that deletes is consequential.
        (Risk::Consequential, Target::Paths(_)) => "it deletes",
        (Risk::Consequential, Target::Host(_)) => "it reaches a host that no rule allows",
        (Risk::Consequential, _) => "it is consequential",
        _ => "changes ask in this mode",
    };
    let narrow = Rule { tool: call.tool.into(), pattern: narrow_pattern(call) };
    let suggestions = if allows(rules, &narrow, call.target) { vec![narrow] } else { Vec::new() };
    let mut flags = allow_flags(&suggestions, call.tool);
    if call.risk < Risk::Consequential {
        flags = format!("--mode auto, or {flags}");
    }
    Judgement { suggestions, ..Judgement::plain(Verdict::Ask { why: why.into(), flags }) }
}

/// An edit's folder, or else exactly what the call names.
fn narrow_pattern(call: &Subject) -> Option<String> {
    let escaped = |path: &Path| globset::escape(&path.to_string_lossy());
    match call.target {
        Target::Paths(names) => {
            let name = names.first()?;
            // Deleting a scratch file weighs as an edit does, but a rule for its folder would cover the user's too.
            let is_edit = call.risk == Risk::Write && call.tool != DELETING_TOOL;
            let folder = name.parent().filter(|folder| !folder.as_os_str().is_empty() && is_edit);
            Some(folder.map_or_else(|| escaped(name), |folder| format!("{}/**", escaped(folder))))
        }
        Target::Host(host) => Some(globset::escape(host.as_str())),
        Target::Unknown | Target::Outside(_) | Target::Command(_) | Target::Typing(_) | Target::Connection(_) => None,
    }
}
