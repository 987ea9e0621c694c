//! Judges what is typed into a running command. It gets that command's grants, and can be given no more.

use super::command::Step;
use super::judgement::{Judgement, Verdict};
use super::rules::{Rules, allow_flags};
use super::typing::Typing;
use super::{judge_command, patterns};
use crate::config::Rule;
use crate::protocol::{Decider, Mark, Mode};
use crate::sandbox::{Grants, NetworkGrant};
use crate::text;

pub fn judge(rules: &Rules, tool: &str, typing: &Typing) -> Judgement {
    let denies = |rule: &&Rule| rule.names(tool) && (rule.pattern.is_none() || names_running(rule, typing));
    if let Some(rule) = rules.deny.iter().find(denies) {
        return Judgement::plain(Verdict::denied_by(rule));
    }
    if rules.mode == Mode::ReadOnly {
        return Judgement::plain(rules.read_only_refusal());
    }
    let mut judgement = match &typing.command {
        Some(command) => judge_command::judge(rules, judge_command::SHELL_TOOL, command),
        None => Judgement::plain(rules.allowed_by_mode()),
    };
    judgement.grants = Grants::default();
    if matches!(judgement.verdict, Verdict::Deny { .. }) {
        return judgement;
    }
    let grants = own_grants(rules, typing);
    judgement.parts.extend(grants.iter().map(|grant| Mark::Caution.says(format!("the command has {grant}"))));
    // Only a rule for that very program can vouch for all that it may be told, and none can for a shell.
    let takes_rule = typing.command.is_none() && !typing.grants.unsandboxed && !typing.is_outside_draft;
    let own_rule = rules.allowing().find(|rule| takes_rule && rule.names(tool) && names_running(rule, typing));
    let narrow = Rule { tool: tool.into(), pattern: Some(typing.running.line.trim().into()) };
    let suggestions: Vec<_> =
        (takes_rule && !typing.running.line.trim().contains('\n')).then_some(narrow).into_iter().collect();
    if let Some(rule) = own_rule {
        judgement.verdict = Verdict::allowed_by(rule);
    } else if !grants.is_empty() {
        let why = format!("it types into a command that has {}", text::list_some(&grants, 3));
        let flags = if suggestions.is_empty() { "--unconfined".into() } else { allow_flags(&suggestions, tool) };
        judgement.verdict = Verdict::Ask { why, flags };
        judgement.suggestions = suggestions;
    } else if needs_rule(rules, &judgement.verdict) {
        let is_for_all = |rule: &&Rule| {
            rule.pattern.as_deref().is_none_or(|pattern| pattern == "*")
                && (rule.names(tool) || rule.names(judge_command::SHELL_TOOL))
        };
        judgement.verdict = rules.allowing().find(is_for_all).map_or_else(
            || Verdict::Ask { why: "it types into a running command".into(), flags: allow_flags(&suggestions, tool) },
            Verdict::allowed_by,
        );
        judgement.suggestions = suggestions;
    }
    judgement
}

/// A typed line that only reads needs a rule too, because the shell that runs it is in no read-only sandbox.
fn needs_rule(rules: &Rules, verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Allow { by: Decider::Mode(_) }) && (rules.mode == Mode::Ask || !rules.is_sandboxed)
}

/// Whether the rule's pattern is for the command that is typed into.
fn names_running(rule: &Rule, typing: &Typing) -> bool {
    let Some(pattern) = rule.pattern.as_deref() else { return false };
    let is_named = |step: &Step| step.simple().is_some_and(|simple| patterns::allows(pattern, simple));
    pattern == typing.running.line.trim() || typing.running.steps.iter().all(is_named)
}

/// What it has, less what the settings give to every command.
fn own_grants(rules: &Rules, typing: &Typing) -> Vec<String> {
    let mut grants = typing.grants.clone();
    if rules.network.is_open() && !typing.running.network {
        grants.network = NetworkGrant::Closed;
    }
    if !rules.sees_connections {
        grants.sockets.clear();
    }
    let mut names = grants.names();
    if typing.is_outside_draft {
        names.push("your real files, outside the draft".into());
    }
    names
}
