//! All that a judgement depends on besides the call.

use std::sync::Arc;

use super::judgement::Verdict;
use crate::config::Rule;
use crate::protocol::{Decider, Mode, RuleOrigin};
use crate::sandbox::NetworkGrant;
use crate::shell;
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct Rules {
    pub mode: Mode,
    pub is_sandboxed: bool,
    /// Otherwise a command gets the whole network or none of it.
    pub sees_connections: bool,
    /// What the settings open for every command that may write.
    pub network: NetworkGrant,
    pub allow: Vec<(Rule, RuleOrigin)>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    pub workspace: Arc<Workspace>,
}

impl Rules {
    pub fn allowing(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().map(|(rule, _)| rule)
    }

    pub fn allowed_by_mode(&self) -> Verdict {
        Verdict::Allow { by: Decider::Mode(self.mode) }
    }

    pub fn read_only_refusal(&self) -> Verdict {
        Verdict::Deny { by: Decider::Mode(self.mode), why: "read-only mode allows only reads".into() }
    }
}

/// The flags that give these rules or, where there is none, that allow the whole tool.
pub fn allow_flags(rules: &[Rule], tool: &str) -> String {
    if rules.is_empty() {
        return format!("--allow {tool}");
    }
    let flags: Vec<_> = rules.iter().map(|rule| format!("--allow {}", shell::quote(&rule.to_string()))).collect();
    flags.join(" ")
}
