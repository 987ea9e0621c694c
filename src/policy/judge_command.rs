//! Judges a shell command, part by part.

use super::class::Class;
use super::command::{Assessment, Step};
use super::judgement::{Judgement, Verdict};
use super::patterns::{self, Denies};
use super::rules::{Rules, allow_flags};
use super::{claude_rules, drafting, hosts, inquiries, installs, quiet};
use crate::config::Rule;
use crate::protocol::{Decider, Mark, Mode, Risk};
use crate::sandbox::NetworkGrant;
use crate::shell::{Part, Simple};
use crate::text;
use crate::workspace::add_dir_flag;

/// Its rules hold for every tool that runs a command.
pub const SHELL_TOOL: &str = "run_command";

pub fn judge(rules: &Rules, tool: &str, command: &Assessment) -> Judgement {
    let mut judge = Judge {
        rules,
        tool,
        command,
        judgement: Judgement::plain(rules.allowed_by_mode()),
        reasons_to_ask: Vec::new(),
        worst_asked: Risk::Read,
        refusal: None,
        has_rule: false,
        lacks_suggestion: false,
        unruled_program: None,
    };
    if let Some(rule) = judge.deny_rules().find(|rule| judge.is_for_whole_line(rule)) {
        return Judgement::plain(Verdict::denied_by(rule));
    }
    for step in &command.steps {
        judge.take(step);
    }
    judge.conclude()
}

/// For a command that the user typed or set up. The rules for the model's tools do not bind it, but hidden paths do.
pub fn judge_own(rules: &Rules, command: &Assessment, by: Decider) -> Judgement {
    if let Some(name) = command.steps.iter().find_map(|step| step.hidden.as_ref()) {
        return Judgement::plain(Verdict::hidden(name));
    }
    let mut grants = command.wanted();
    if rules.network.is_open() {
        grants.network = NetworkGrant::Open;
    }
    Judgement { grants, ..Judgement::plain(Verdict::Allow { by }) }
}

struct Judge<'a> {
    rules: &'a Rules,
    tool: &'a str,
    command: &'a Assessment,
    judgement: Judgement,
    /// The gravest first.
    reasons_to_ask: Vec<String>,
    worst_asked: Risk,
    refusal: Option<Verdict>,
    has_rule: bool,
    /// A part asks, and no rule can be suggested for it.
    lacks_suggestion: bool,
    /// A program that runs because of the mode alone.
    unruled_program: Option<&'a Step>,
}

fn source_of(step: &Step) -> String {
    text::one_line(&step.source(), 48)
}

fn suggestion_for(step: &Step) -> Option<Rule> {
    Some(Rule { tool: SHELL_TOOL.into(), pattern: Some(patterns::suggest(step)?) })
}

impl<'a> Judge<'a> {
    fn applies(&self, rule: &Rule) -> bool {
        rule.names(self.tool) || rule.names(SHELL_TOOL)
    }

    fn is_for_whole_line(&self, rule: &Rule) -> bool {
        let line = self.command.line.trim();
        rule.pattern.as_ref().is_none_or(|pattern| pattern == line || pattern == "*")
            || claude_rules::is_for_line(rule, line)
    }

    fn deny_rules(&self) -> impl Iterator<Item = &'a Rule> {
        self.rules.deny.iter().filter(|rule| self.applies(rule))
    }

    fn denying_rule(&self, step: &Step, certainty: Denies) -> Option<&'a Rule> {
        let denial = |rule: &Rule| match (&step.part, &rule.pattern) {
            // What an allow rule sees through, a deny rule does too.
            (Part::Command(simple), Some(pattern)) => match quiet::without_flags(simple, pattern) {
                Some(plain) if patterns::denies(pattern, &plain) == Denies::Yes => Denies::Yes,
                _ => patterns::denies(pattern, simple),
            },
            (Part::Opaque(_), _) => Denies::Perhaps,
            _ => Denies::No,
        };
        self.deny_rules().find(|rule| denial(rule) == certainty)
    }

    /// A rule answers for the program. Only one for the whole line answers for an outside path too.
    fn allowing_rule(&self, step: &Step) -> Option<&'a Rule> {
        let names_program = |rule: &Rule| match (&step.part, &rule.pattern) {
            (Part::Command(simple), Some(pattern)) => {
                let allows = |simple: &Simple| patterns::allows(pattern, simple);
                let allows_plain = || quiet::without_flags(simple, pattern).is_some_and(|plain| allows(&plain));
                step.outside.is_empty() && (allows(simple) || allows_plain())
            }
            _ => false,
        };
        self.rules.allowing().find(|rule| self.applies(rule) && (self.is_for_whole_line(rule) || names_program(rule)))
    }

    fn runs_by_mode(&self, step: &Step) -> bool {
        let rules = self.rules;
        if rules.mode == Mode::Draft {
            return drafting::runs_unasked(step);
        }
        let is_open = || rules.network.is_open() || hosts::is_ruled_client(step, rules);
        let has_network = step.class == Class::UsesNetwork && step.outside.is_empty() && is_open();
        let is_auto = rules.mode == Mode::Auto && rules.is_sandboxed;
        step.risk() == Risk::Read || (is_auto && (step.risk() == Risk::Execute || has_network))
    }

    fn take(&mut self, step: &'a Step) {
        let (mark, words) = self.weigh(step);
        if mark == Mark::Asks {
            let place = if step.risk() > self.worst_asked { 0 } else { self.reasons_to_ask.len() };
            self.reasons_to_ask.insert(place, format!("`{}` {words}", source_of(step)));
            self.worst_asked = self.worst_asked.max(step.risk());
            match suggestion_for(step).filter(|_| step.outside.is_empty()) {
                Some(rule) if self.judgement.suggestions.contains(&rule) => {}
                Some(rule) => self.judgement.suggestions.push(rule),
                None => self.lacks_suggestion = true,
            }
        }
        self.judgement.parts.push(mark.says(format!("{}: {words}", source_of(step))));
    }

    fn weigh(&mut self, step: &'a Step) -> (Mark, String) {
        let of_claude =
            || self.rules.deny.iter().find(|rule| claude_rules::is_for_step(rule, step, &self.rules.workspace));
        if let Some(rule) = self.denying_rule(step, Denies::Yes).or_else(of_claude) {
            self.refusal = Some(Verdict::denied_by(rule));
            return (Mark::Failed, format!("denied by {rule}"));
        }
        if let Some(name) = &step.hidden {
            self.refusal = Some(Verdict::hidden(name));
            return (Mark::Failed, format!("names {}, which is hidden", name.display()));
        }
        if let Some(rule) = self.denying_rule(step, Denies::Perhaps) {
            self.judgement.is_doubtful = true;
            return (Mark::Asks, format!("{}, and may match the deny rule {rule}", step.effect()));
        }
        let needs_rule = step.risk() > Risk::Read || !self.rules.is_sandboxed;
        if needs_rule && let Some(rule) = self.allowing_rule(step) {
            self.has_rule = true;
            self.judgement.verdict = Verdict::allowed_by(rule);
            self.judgement.grants.git |= step.class.writes_git();
            return (Mark::Passed, format!("allowed by {rule}"));
        }
        if !self.runs_by_mode(step) {
            return (Mark::Asks, step.effect());
        }
        if self.rules.mode == Mode::Draft {
            // It is the draft's own `.git`, so it does not matter what else runs while that is open.
            self.judgement.grants.git |= step.class == Class::WritesGit;
        } else if step.class == Class::Runs || step.simple().is_some_and(inquiries::is_inquiry) {
            self.unruled_program.get_or_insert(step);
        }
        (Mark::Passed, step.effect())
    }

    fn conclude(mut self) -> Judgement {
        // A grant holds for the whole line.
        if let Some(step) = self.unruled_program.filter(|_| self.judgement.grants.git) {
            self.reasons_to_ask.push(format!("`{}` would run while .git is open", source_of(step)));
            self.lacks_suggestion = true;
        }
        if !self.rules.is_sandboxed && !self.has_rule && self.reasons_to_ask.is_empty() {
            self.reasons_to_ask.push("there is no sandbox".into());
            self.judgement.suggestions.extend(self.command.steps.first().and_then(suggestion_for));
        }
        if self.lacks_suggestion || self.judgement.is_doubtful {
            self.judgement.suggestions.clear();
        }
        if self.tool != SHELL_TOOL && !self.judgement.suggestions.is_empty() {
            // The tool's own rule covers any filter, and the others the same command under the shell tool.
            self.judgement.suggestions.insert(0, Rule { tool: self.tool.into(), pattern: None });
        }
        let asks = !self.reasons_to_ask.is_empty();
        if let Some(refusal) = self.refusal.take() {
            self.judgement.verdict = refusal;
        } else if self.rules.mode == Mode::ReadOnly && (asks || self.command.risk() > Risk::Read) {
            self.judgement.verdict = self.rules.read_only_refusal();
        } else if asks || self.lacks_network() {
            self.ask();
        }
        if self.rules.network.is_open() && !self.command.only_reads() {
            self.judgement.grants.network = NetworkGrant::Open;
        }
        if !self.command.only_reads() {
            hosts::follow_rules(&mut self.judgement.grants, self.rules);
        }
        self.judgement
    }

    fn lacks_network(&self) -> bool {
        self.command.network && !self.rules.network.is_open()
    }

    fn ask(&mut self) {
        self.judgement.grants = hosts::narrowed(self.command.wanted(), self.command, self.rules);
        let flags = self.flags();
        if !self.judgement.suggestions.is_empty() {
            self.judgement.suggestions.extend(hosts::missing_rules(&self.judgement.grants, self.rules));
        }
        if self.lacks_network() {
            self.reasons_to_ask.insert(0, "it wants the network".into());
            self.judgement.suggestions.clear();
        }
        let why = match &self.reasons_to_ask[..] {
            [first, others @ ..] if !others.is_empty() => format!("{first} (and {} more)", others.len()),
            only => only.concat(),
        };
        self.judgement.verdict = Verdict::Ask { why, flags };
    }

    /// The flags that would let it run unasked.
    fn flags(&self) -> String {
        let changing = self.command.steps.iter().filter(|step| step.class > Class::Reads);
        if self.rules.is_sandboxed && changing.filter_map(Step::simple).any(installs::needs_the_machine) {
            return "--unconfined".into();
        }
        let wanted = &self.judgement.grants;
        let outside = wanted.read.iter().chain(&wanted.write);
        // The sandbox has devices of its own.
        if self.rules.is_sandboxed && outside.clone().any(|path| path.starts_with("/dev") && path.exists()) {
            return "--unconfined".into();
        }
        let mut flags: Vec<_> = outside.map(|path| add_dir_flag(path)).collect();
        flags.dedup();
        if wanted.network.is_open() && !self.rules.network.is_open() {
            flags.push("--network".into());
        }
        let needs_rule = !self.reasons_to_ask.is_empty() && !self.command.only_reads();
        if needs_rule || flags.is_empty() {
            let rules = if self.tool == SHELL_TOOL { &self.judgement.suggestions[..] } else { &[] };
            flags.push(allow_flags(rules, self.tool));
        }
        let for_hosts = hosts::missing_rules(wanted, self.rules);
        if !for_hosts.is_empty() {
            flags.push(allow_flags(&for_hosts, Rule::CONNECT));
        }
        let auto_would_do =
            self.rules.mode == Mode::Ask && self.rules.is_sandboxed && self.command.risk() == Risk::Execute;
        format!("{}{}", if auto_would_do { "--mode auto, or " } else { "" }, flags.join(" "))
    }
}
