//! Decides whether a call runs, asks or is refused. Of a command's parts, the strictest wins.

pub mod checks;
mod command;
mod git;
mod patterns;
pub mod programs;
mod saved;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

pub use command::{Assessment, Step};
use patterns::Denies;
use programs::Class;
use saved::Saved;

use crate::config::{Config, Rule};
use crate::protocol::{Check, Mark, Mode, Risk, RuleOrigin};
use crate::sandbox::{Grants, NetworkGrant};
use crate::shell::{self, Part};
use crate::text;
use crate::workspace::Workspace;

const SHELL_TOOL: &str = "run_command";

#[derive(Clone)]
pub struct Policy {
    pub mode: Mode,
    pub is_sandboxed: bool,
    has_network: bool,
    allow: Vec<(Rule, RuleOrigin)>,
    deny: Vec<Rule>,
    saved: Saved,
    workspace: Arc<Workspace>,
}

/// What the policy needs to know of a call.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub tool: &'a str,
    pub risk: Risk,
    pub paths: &'a [PathBuf],
    pub command: Option<&'a Assessment>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow {
        by: String,
    },
    /// `flags` would let it run unasked.
    Ask {
        why: String,
        flags: String,
    },
    Deny {
        by: String,
        why: String,
    },
}

pub struct Judgement {
    pub verdict: Verdict,
    /// Each part of a command, with its own verdict.
    pub parts: Vec<Check>,
    /// What is opened for a command: by rules and flags when it is allowed, by the key when it asks.
    pub grants: Grants,
    /// Rules that would let such calls run from now on.
    pub suggestions: Vec<Rule>,
    /// A deny rule may apply, so not even a preview should start unasked.
    pub is_doubtful: bool,
}

impl Judgement {
    fn plain(verdict: Verdict) -> Self {
        Self { verdict, parts: Vec::new(), grants: Grants::default(), suggestions: Vec::new(), is_doubtful: false }
    }
}

fn denied_by(rule: &Rule) -> Verdict {
    Verdict::Deny { by: format!("rule {rule}"), why: format!("the rule `{rule}` denies it") }
}

fn allow_flags(rules: &[Rule]) -> String {
    rules.iter().map(|rule| format!("--allow {}", shell::quote(&rule.to_string()))).collect::<Vec<_>>().join(" ")
}

impl Policy {
    pub fn new(config: &Config, workspace: Arc<Workspace>, is_sandboxed: bool) -> Self {
        let saved = Saved::at(&config.project_state());
        let given = config.settings.allow.iter().cloned().map(|rule| (rule, RuleOrigin::Settings));
        let allow = given.chain(saved.read().into_iter().map(|rule| (rule, RuleOrigin::Project))).collect();
        let has_network = config.settings.network == Some(true);
        Self {
            mode: config.mode(),
            is_sandboxed,
            has_network,
            allow,
            deny: config.settings.deny.clone(),
            saved,
            workspace,
        }
    }

    pub fn judge(&self, call: &Subject) -> Judgement {
        match call.command {
            Some(command) => self.judge_command(call.tool, command),
            None => self.judge_paths(call),
        }
    }

    fn by_mode(&self) -> String {
        format!("{} mode", self.mode.name())
    }

    fn read_only_refusal(&self) -> Verdict {
        Verdict::Deny { by: self.by_mode(), why: "read-only mode allows only reads".into() }
    }

    fn judge_paths(&self, call: &Subject) -> Judgement {
        let covers =
            |rule: &Rule, path: &PathBuf| rule.paths().is_some_and(|pattern| self.workspace.matches(&pattern, path));
        let denies = |rule: &&Rule| rule.pattern.is_none() || call.paths.iter().any(|path| covers(rule, path));
        if let Some(rule) = self.deny.iter().filter(|rule| rule.names(call.tool)).find(denies) {
            return Judgement::plain(denied_by(rule));
        }
        let allows = |rule: &&Rule| {
            rule.pattern.is_none() || (!call.paths.is_empty() && call.paths.iter().all(|path| covers(rule, path)))
        };
        let rule = self.allow.iter().map(|(rule, _)| rule).filter(|rule| rule.names(call.tool)).find(allows);
        let why = match (self.mode, call.risk, rule) {
            (_, Risk::Read, _) | (Mode::Auto, Risk::Write | Risk::Execute, _) => {
                return Judgement::plain(Verdict::Allow { by: self.by_mode() });
            }
            (Mode::ReadOnly, ..) => return Judgement::plain(self.read_only_refusal()),
            (_, _, Some(rule)) => return Judgement::plain(Verdict::Allow { by: format!("rule {rule}") }),
            (_, Risk::Consequential, None) if call.tool == "delete_file" => "it deletes",
            (_, Risk::Consequential, None) if call.tool == "web_fetch" => "it reaches a host that no rule allows",
            (_, Risk::Consequential, None) => "it is consequential",
            _ => "changes ask in this mode",
        };
        let pattern =
            call.paths.first().map(|path| match path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
                Some(folder) if call.risk == Risk::Write => {
                    format!("{}/**", globset::escape(&folder.to_string_lossy()))
                }
                _ => globset::escape(&path.to_string_lossy()),
            });
        let narrow = Rule { tool: call.tool.into(), pattern };
        let suggestions: Vec<_> = [narrow].into_iter().filter(|rule| allows(&rule)).collect();
        let flags = if suggestions.is_empty() { format!("--allow {}", call.tool) } else { allow_flags(&suggestions) };
        let flags = if call.risk < Risk::Consequential { format!("--mode auto, or {flags}") } else { flags };
        Judgement { suggestions, ..Judgement::plain(Verdict::Ask { why: why.into(), flags }) }
    }

    fn judge_command(&self, tool: &str, command: &Assessment) -> Judgement {
        let applies = |rule: &&Rule| rule.names(tool) || rule.names(SHELL_TOOL);
        let is_whole_line =
            |rule: &Rule| rule.pattern.as_ref().is_none_or(|pattern| pattern == command.line.trim() || pattern == "*");
        let deny_rules = || self.deny.iter().filter(applies);
        if let Some(rule) = deny_rules().find(|rule| is_whole_line(rule)) {
            return Judgement::plain(denied_by(rule));
        }
        let mut judgement = Judgement::plain(Verdict::Allow { by: self.by_mode() });
        let (mut asks, mut refusal, mut has_rule, mut lacks_suggestion) = (Vec::new(), None, false, false);
        let (mut unruled, mut worst) = (None, Risk::Read);
        for step in &command.steps {
            let denial = |rule: &Rule| match (&step.part, &rule.pattern) {
                (Part::Command(simple), Some(pattern)) => patterns::denies(pattern, simple),
                (Part::Opaque(_), _) => Denies::Perhaps,
                _ => Denies::No,
            };
            let covers = |rule: &&Rule| {
                is_whole_line(rule)
                    || matches!((&step.part, &rule.pattern), (Part::Command(simple), Some(pattern)) if patterns::allows(pattern, simple))
            };
            // A rule answers for the program. Only one for the whole line answers for an outside path too.
            let rule = self
                .allow
                .iter()
                .map(|(rule, _)| rule)
                .filter(applies)
                .filter(covers)
                .find(|rule| step.outside.is_empty() || is_whole_line(rule));
            let is_flagged = step.class == Class::UsesNetwork && self.has_network && step.outside.is_empty();
            let runs_in_auto =
                self.mode == Mode::Auto && self.is_sandboxed && (step.risk() == Risk::Execute || is_flagged);
            let (mark, words) = if let Some(rule) = deny_rules().find(|rule| denial(rule) == Denies::Yes) {
                refusal = Some(denied_by(rule));
                (Mark::Failed, format!("denied by {rule}"))
            } else if let Some(path) = &step.hidden {
                refusal = Some(Verdict::Deny {
                    by: "gate".into(),
                    why: format!("{} is hidden from every tool", path.display()),
                });
                (Mark::Failed, format!("names {}, which is hidden", path.display()))
            } else if let Some(rule) = deny_rules().find(|rule| denial(rule) == Denies::Perhaps) {
                judgement.is_doubtful = true;
                (Mark::Asks, format!("{}, and may match the deny rule {rule}", step.effect()))
            } else if let Some(rule) = rule.filter(|_| step.risk() > Risk::Read || !self.is_sandboxed) {
                (has_rule, judgement.verdict) = (true, Verdict::Allow { by: format!("rule {rule}") });
                judgement.grants.git |= matches!(step.class, Class::WritesGit | Class::SyncsGit);
                (Mark::Passed, format!("allowed by {rule}"))
            } else if step.risk() == Risk::Read || runs_in_auto {
                unruled = unruled.or((step.class == Class::Runs).then_some(step));
                (Mark::Passed, step.effect())
            } else {
                (Mark::Asks, step.effect())
            };
            let source = text::clip(&step.source(), 48);
            if mark == Mark::Asks {
                asks.insert(if step.risk() > worst { 0 } else { asks.len() }, format!("`{source}` {words}"));
                worst = worst.max(step.risk());
                match patterns::suggest(step)
                    .filter(|_| step.outside.is_empty())
                    .map(|pattern| Rule { tool: SHELL_TOOL.into(), pattern: Some(pattern) })
                {
                    Some(rule) if judgement.suggestions.contains(&rule) => {}
                    Some(rule) => judgement.suggestions.push(rule),
                    None => lacks_suggestion = true,
                }
            }
            judgement.parts.push(mark.says(format!("{source}: {words}")));
        }
        // A grant holds for the whole line.
        if let Some(step) = unruled.filter(|_| judgement.grants.git) {
            asks.push(format!("`{}` would run while .git is open", text::clip(&step.source(), 48)));
            lacks_suggestion = true;
        }
        if !self.is_sandboxed && !has_rule && asks.is_empty() {
            asks.push("there is no sandbox".into());
            let suggestion = |step| Some(Rule { tool: SHELL_TOOL.into(), pattern: Some(patterns::suggest(step)?) });
            judgement.suggestions.extend(command.steps.first().and_then(suggestion));
        }
        if lacks_suggestion || judgement.is_doubtful {
            judgement.suggestions.clear();
        }
        if tool != SHELL_TOOL && !judgement.suggestions.is_empty() {
            judgement.suggestions = vec![Rule { tool: tool.into(), pattern: None }];
        }
        let lacks_network = command.network && !self.has_network;
        judgement.verdict = match refusal {
            Some(refusal) => refusal,
            None if self.mode == Mode::ReadOnly && (!asks.is_empty() || command.risk() > Risk::Read) => {
                self.read_only_refusal()
            }
            None if asks.is_empty() && !lacks_network => judgement.verdict,
            None => {
                let flags = self.flags_for(tool, command, &judgement.suggestions, asks.is_empty());
                if lacks_network {
                    asks.insert(0, "it wants the network".into());
                    judgement.suggestions.clear();
                }
                judgement.grants = command.wanted();
                Verdict::Ask {
                    why: format!(
                        "{}{}",
                        asks[0],
                        if asks.len() > 1 { format!(" (and {} more)", asks.len() - 1) } else { String::new() }
                    ),
                    flags,
                }
            }
        };
        if self.has_network && !command.only_reads() {
            judgement.grants.network = NetworkGrant::Open;
        }
        judgement
    }

    fn flags_for(&self, tool: &str, command: &Assessment, suggestions: &[Rule], is_allowed: bool) -> String {
        let wanted = command.wanted();
        let mut flags: Vec<_> = (wanted.read.iter().chain(&wanted.write))
            .filter_map(|path| path.ancestors().find(|each| each.is_dir()))
            .map(|folder| format!("--add-dir {}", shell::quote(&folder.to_string_lossy())))
            .collect();
        flags.dedup();
        flags.extend((wanted.network.is_open() && !self.has_network).then(|| "--network".into()));
        if !is_allowed && !command.only_reads() || flags.is_empty() {
            flags.push(if suggestions.is_empty() { format!("--allow {tool}") } else { allow_flags(suggestions) });
        }
        let auto_would_do = self.mode == Mode::Ask && self.is_sandboxed && command.risk() == Risk::Execute;
        format!("{}{}", if auto_would_do { "--mode auto, or " } else { "" }, flags.join(" "))
    }

    /// Adds the rules in `text`, one a line, but only if they make `call` run unasked.
    pub fn remember(&mut self, text: &str, origin: RuleOrigin, call: &Subject) -> Result<Vec<Rule>, String> {
        let rules =
            text.lines().filter(|line| !line.trim().is_empty()).map(str::parse).collect::<Result<Vec<Rule>, _>>()?;
        let mut widened = self.clone();
        widened.allow.extend(rules.iter().map(|rule| (rule.clone(), origin)));
        if rules.is_empty() || !matches!(widened.judge(call).verdict, Verdict::Allow { .. }) {
            return Err("that rule does not cover this call".into());
        }
        if origin == RuleOrigin::Project {
            self.saved
                .update(|saved| saved.extend(rules.iter().cloned()))
                .map_err(|error| format!("it cannot be saved: {error}"))?;
        }
        *self = widened;
        Ok(rules)
    }

    /// Whether a rule names exactly this, with no wildcard.
    pub fn has_exact_rule(&self, tool: &str, pattern: &str) -> bool {
        self.allow.iter().any(|(rule, _)| rule.tool == tool && rule.pattern.as_deref() == Some(pattern))
    }

    pub fn allow_rules(&self) -> &[(Rule, RuleOrigin)] {
        &self.allow
    }

    /// Removes an allow rule: for good if it was saved, and otherwise for this session.
    pub fn forget(&mut self, text: &str) -> std::io::Result<()> {
        let removed: Vec<_> = self.allow.extract_if(.., |(rule, _)| rule.to_string() == text).collect();
        if removed.iter().any(|(_, origin)| *origin == RuleOrigin::Project) {
            self.saved.update(|saved| saved.retain(|rule| rule.to_string() != text))?;
        }
        Ok(())
    }
}
