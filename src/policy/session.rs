//! A session's policy: the settings' rules, and what the user changes while it runs.

use std::io;
use std::sync::Arc;

use parking_lot::RwLock;

use super::command::Assessment;
use super::judgement::{Host, Judgement, Subject, Target, Verdict};
use super::role::Role;
use super::rules::Rules;
use super::saved::Saved;
use super::{git_grants, judge_command, judge_connection, judge_tool, judge_typing, ways_out};
use crate::config::agents::ToolChoice;
use crate::config::{Config, Destination, Rule};
use crate::protocol::{Decider, ListedRule, Mark, Mode, RuleOrigin};
use crate::sandbox::NetworkGrant;
use crate::workspace::Workspace;

pub struct Policy {
    /// The same for all of a session's agents.
    rules: Arc<RwLock<Rules>>,
    saved: Arc<Saved>,
    role: Role,
    tools: ToolChoice,
    /// While the model plans: the mode to go back to.
    before_planning: RwLock<Option<Mode>>,
}

/// Where a call would do its work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    RealFiles,
    Draft,
}

fn judge(rules: &Rules, call: &Subject) -> Judgement {
    let mut judgement = judge_by_target(rules, call);
    if let Target::Command(command) = call.target {
        git_grants::add(rules, command, &mut judgement);
    }
    follow_ask_rules(rules, call, &mut judgement);
    ways_out::overrule(rules, call, &mut judgement);
    judgement
}

fn judge_by_target(rules: &Rules, call: &Subject) -> Judgement {
    match call.target {
        Target::Command(command) => judge_command::judge(rules, call.tool, command),
        Target::Typing(typing) => judge_typing::judge(rules, call.tool, typing),
        Target::Connection(destination) => judge_connection::judge(rules, destination),
        _ => judge_tool::judge(rules, call),
    }
}

/// An ask rule matches what it would match as a deny rule, and outranks every mode and allow rule.
fn follow_ask_rules(rules: &Rules, call: &Subject, judgement: &mut Judgement) {
    if rules.ask.is_empty() || matches!(judgement.verdict, Verdict::Deny { .. }) {
        return;
    }
    let as_denied = judge_by_target(&Rules { deny: rules.ask.clone(), ..rules.clone() }, call);
    let why = match as_denied.verdict {
        Verdict::Deny { by: Decider::Rule(rule), .. } => format!("the rule `{rule}` asks for it"),
        _ if as_denied.is_doubtful => "it may match a rule that asks".into(),
        _ => return,
    };
    judgement.parts.push(Mark::Asks.says(why.clone()));
    judgement.suggestions.clear();
    judgement.is_doubtful = true;
    judgement.verdict = match rules.mode {
        Mode::ReadOnly => {
            Verdict::Deny { by: Decider::Mode(rules.mode), why: why + ", and read-only mode asks nothing" }
        }
        _ => Verdict::Ask { why, flags: "take the rule out of `permissions.ask`".into() },
    };
}

impl Policy {
    pub fn new(config: &Config, workspace: Arc<Workspace>, is_sandboxed: bool) -> Self {
        let settings = &config.settings;
        let saved = Saved::at(&config.project_state());
        let given = settings.allow.iter().map(|rule| (rule.clone(), RuleOrigin::Settings));
        let remembered = saved.read().into_iter().map(|rule| (rule, RuleOrigin::Project));
        let rules = Rules {
            mode: config.mode(),
            is_sandboxed,
            sees_connections: false,
            network: if settings.network == Some(true) { NetworkGrant::Open } else { NetworkGrant::Closed },
            allow: given.chain(remembered).collect(),
            ask: settings.ask.clone(),
            deny: settings.deny.clone(),
            workspace,
        };
        Self::of(rules, saved)
    }

    fn of(rules: Rules, saved: Saved) -> Self {
        Self {
            rules: Arc::new(RwLock::new(rules)),
            saved: Arc::new(saved),
            role: Role::Main,
            tools: ToolChoice::default(),
            before_planning: RwLock::default(),
        }
    }

    /// For a delegate or an attempt, which follows every later change of the rules and the mode.
    pub fn for_helper(&self, role: Role, tools: ToolChoice) -> Self {
        Self { rules: self.rules.clone(), saved: self.saved.clone(), role, tools, before_planning: RwLock::default() }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// Whether the agent's kind has this tool.
    pub fn has_tool(&self, tool: &str) -> bool {
        self.tools.has(tool)
    }

    pub fn seeing_connections(self, sees_them: bool) -> Self {
        self.rules.write().sees_connections = sees_them;
        self
    }

    pub fn mode(&self) -> Mode {
        self.role.mode(self.rules.read().mode)
    }

    pub fn is_sandboxed(&self) -> bool {
        self.rules.read().is_sandboxed
    }

    /// It ends planning.
    pub fn set_mode(&self, mode: Mode) {
        *self.before_planning.write() = None;
        self.rules.write().mode = mode;
    }

    /// Only reads run until a mode is set.
    pub fn start_planning(&self) {
        let mode = self.chosen_mode();
        self.set_mode(Mode::ReadOnly);
        *self.before_planning.write() = Some(mode);
    }

    pub fn is_planning(&self) -> bool {
        self.before_planning.read().is_some()
    }

    /// The mode, planning aside.
    pub fn chosen_mode(&self) -> Mode {
        self.before_planning.read().unwrap_or_else(|| self.mode())
    }

    /// For a fork of a session, which goes on with that session's rules.
    pub fn adopt_rules(&self, other: &Self) {
        self.rules.write().allow = other.rules.read().allow.clone();
    }

    /// A draft's freedom goes with the place, because the mode can change while a reply's calls run.
    pub fn judge_at(&self, place: Place, call: &Subject) -> Judgement {
        self.judge_as(self.role, place, call)
    }

    /// For a tool that has grants of its own. A fork holds back nothing of what it does with them.
    pub fn judge_granted(&self, place: Place, call: &Subject) -> Judgement {
        self.judge_as(if self.role == Role::Writer { Role::Main } else { self.role }, place, call)
    }

    fn judge_as(&self, role: Role, place: Place, call: &Subject) -> Judgement {
        let rules = self.rules.read();
        let mode = match (role.mode_for(&rules, call), place) {
            (Mode::Draft, Place::RealFiles) => Mode::Ask,
            (Mode::Auto, Place::Draft) => Mode::Draft,
            (mode, _) => mode,
        };
        if mode == rules.mode { judge(&rules, call) } else { judge(&Rules { mode, ..rules.clone() }, call) }
    }

    #[cfg(test)]
    pub fn judge(&self, call: &Subject) -> Judgement {
        judge(&self.rules.read(), call)
    }

    /// For a command that the user typed or set up, and has thereby approved.
    pub fn judge_own(&self, command: &Assessment, by: Decider) -> Judgement {
        let rules = self.rules.read();
        let mut judgement = judge_command::judge_own(&rules, command, by);
        git_grants::add_all(&rules, command, &mut judgement);
        judgement
    }

    /// Whether one of `patterns` covers the call, or a part of it that cannot be read might be covered.
    pub fn may_cover(&self, patterns: &[Rule], call: &Subject) -> bool {
        if patterns.is_empty() {
            return false;
        }
        let rules = Rules { mode: Mode::Auto, deny: patterns.into(), ask: Vec::new(), ..self.rules.read().clone() };
        let judgement = judge(&rules, call);
        judgement.is_doubtful || matches!(judgement.verdict, Verdict::Deny { .. })
    }

    pub fn judge_connection(&self, destination: &Destination) -> Judgement {
        judge_connection::judge(&self.rules.read(), destination)
    }

    /// Whether an allow rule names exactly this destination, with no wildcard.
    pub fn names_destination(&self, destination: &Destination) -> bool {
        judge_connection::naming_rule(&self.rules.read(), destination).is_some()
    }

    /// Adds the rules in `text`, one a line, but only if they make `call` run unasked.
    pub fn remember(&self, text: &str, origin: RuleOrigin, call: &Subject) -> Result<Vec<Rule>, String> {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let added = lines.map(str::parse).collect::<Result<Vec<Rule>, _>>()?;
        let mut rules = self.rules.write();
        let mut widened = rules.clone();
        widened.allow.extend(added.iter().map(|rule| (rule.clone(), origin)));
        if added.is_empty() || !matches!(judge(&widened, call).verdict, Verdict::Allow { .. }) {
            return Err("that rule does not cover this call".into());
        }
        if origin == RuleOrigin::Project {
            let saved = self.saved.update(|saved| saved.extend(added.iter().cloned()));
            saved.map_err(|error| format!("it cannot be saved: {error}"))?;
        }
        *rules = widened;
        Ok(added)
    }

    /// Whether an allow rule names exactly this host, with no wildcard.
    pub fn names_host(&self, tool: &str, host: &Host) -> bool {
        let rules = self.rules.read();
        rules.workspace.is_unconfined()
            || rules.allowing().any(|rule| rule.tool == tool && rule.pattern.as_deref() == Some(host.as_str()))
    }

    pub fn list(&self) -> Vec<ListedRule> {
        let rules = self.rules.read();
        let allow = rules.allow.iter().map(|(rule, origin)| ListedRule {
            text: rule.to_string(),
            allowed_by: Some(*origin),
            asks: false,
        });
        let restriction = |rule: &Rule, asks| ListedRule { text: rule.to_string(), allowed_by: None, asks };
        let ask = rules.ask.iter().map(|rule| restriction(rule, true));
        allow.chain(ask).chain(rules.deny.iter().map(|rule| restriction(rule, false))).collect()
    }

    /// Removes the allow rules that `is_meant` picks by their text: for good if they were saved, and
    /// otherwise for this session.
    pub fn forget(&self, is_meant: impl Fn(&str) -> bool) -> io::Result<()> {
        let removed: Vec<_> =
            self.rules.write().allow.extract_if(.., |(rule, _)| is_meant(&rule.to_string())).collect();
        if removed.iter().any(|(_, origin)| *origin == RuleOrigin::Project) {
            self.saved.update(|saved| saved.retain(|rule| !is_meant(&rule.to_string())))?;
        }
        Ok(())
    }

    #[cfg(test)]
    pub(super) fn for_test(mode: Mode, allow: Vec<Rule>, deny: Vec<Rule>, workspace: Arc<Workspace>) -> Self {
        let allow = allow.into_iter().map(|rule| (rule, RuleOrigin::Settings)).collect();
        let rules = Rules {
            mode,
            is_sandboxed: true,
            sees_connections: true,
            network: NetworkGrant::Closed,
            allow,
            ask: Vec::new(),
            deny,
            workspace,
        };
        Self::of(rules, Saved::at("/nowhere".as_ref()))
    }

    #[cfg(test)]
    pub(super) fn without_sandbox(self) -> Self {
        self.rules.write().is_sandboxed = false;
        self
    }
}
