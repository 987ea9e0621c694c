//! Decides whether a call runs, asks or is refused.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::{Config, Rule};
use crate::protocol::{Mode, Risk};
use crate::workspace::Workspace;

pub struct Policy {
    pub mode: Mode,
    allow: Vec<Rule>,
    deny: Vec<Rule>,
    workspace: Arc<Workspace>,
}

/// What the policy needs to know of a call.
pub struct Subject<'a> {
    pub tool: &'a str,
    pub risk: Risk,
    pub paths: &'a [PathBuf],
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

impl Policy {
    pub fn new(config: &Config, workspace: Arc<Workspace>) -> Self {
        Self {
            mode: config.mode(),
            allow: config.settings.allow.clone(),
            deny: config.settings.deny.clone(),
            workspace,
        }
    }

    pub fn judge(&self, call: &Subject) -> Verdict {
        let covers =
            |rule: &Rule, path: &PathBuf| rule.paths().is_some_and(|pattern| self.workspace.matches(&pattern, path));
        let denies = |rule: &&Rule| rule.pattern.is_none() || call.paths.iter().any(|path| covers(rule, path));
        if let Some(rule) = self.deny.iter().filter(|rule| rule.names(call.tool)).find(denies) {
            return Verdict::Deny { by: format!("rule {rule}"), why: format!("the rule `{rule}` denies it") };
        }
        let by_mode = format!("{} mode", self.mode.name());
        let allows = |rule: &&Rule| {
            rule.pattern.is_none() || (!call.paths.is_empty() && call.paths.iter().all(|path| covers(rule, path)))
        };
        match (self.mode, call.risk, self.allow.iter().filter(|rule| rule.names(call.tool)).find(allows)) {
            (_, Risk::Read, _) | (Mode::Auto, Risk::Write, _) => Verdict::Allow { by: by_mode },
            (Mode::ReadOnly, ..) => Verdict::Deny { by: by_mode, why: "read-only mode allows no change".into() },
            (_, _, Some(rule)) => Verdict::Allow { by: format!("rule {rule}") },
            (_, risk, None) => {
                let why = match risk {
                    Risk::Write => "ask mode asks before a file changes",
                    Risk::Execute => "it runs a command",
                    _ => "it is consequential",
                };
                Verdict::Ask { why: why.into(), flags: format!("--allow {}", call.tool) }
            }
        }
    }
}
