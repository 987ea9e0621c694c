//! What the policy is asked, and what it answers.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::Assessment;
use super::typing::Typing;
use crate::config::{Destination, Rule};
use crate::protocol::{Check, Decider, Risk};
use crate::sandbox::Grants;

/// A host's name or address, without a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host(String);

impl Host {
    pub fn of(url: &reqwest::Url) -> Self {
        Self(url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.').into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Rules for hosts have the wildcards of those for paths.
    pub fn is_named_by(&self, rule: &Rule) -> bool {
        rule.paths().is_some_and(|pattern| pattern.matches(Path::new(&self.0)))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// What a call acts on, which is what a rule's pattern is held against.
#[derive(Clone, Debug)]
pub enum Target {
    /// The tool does not say.
    Unknown,
    Paths(Vec<PathBuf>),
    /// A path that is no part of the project, which only an approval opens.
    Outside(PathBuf),
    Host(Host),
    Command(Arc<Assessment>),
    Typing(Arc<Typing>),
    Connection(Destination),
}

impl Target {
    /// The names in the project that the call works on.
    pub fn names(&self) -> Vec<PathBuf> {
        match self {
            Self::Paths(names) => names.clone(),
            Self::Command(command) => command.names().cloned().collect(),
            Self::Unknown | Self::Outside(_) | Self::Host(_) | Self::Typing(_) | Self::Connection(_) => Vec::new(),
        }
    }
}

/// What the policy needs to know of a call.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub tool: &'a str,
    pub risk: Risk,
    pub target: &'a Target,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow {
        by: Decider,
    },
    /// `flags` would let it run unasked.
    Ask {
        why: String,
        flags: String,
    },
    Deny {
        by: Decider,
        why: String,
    },
}

impl Verdict {
    pub(super) fn allowed_by(rule: &Rule) -> Self {
        Self::Allow { by: Decider::Rule(rule.to_string()) }
    }

    pub(super) fn denied_by(rule: &Rule) -> Self {
        Self::Deny { by: Decider::Rule(rule.to_string()), why: format!("the rule `{rule}` denies it") }
    }

    pub(super) fn hidden(name: &Path) -> Self {
        Self::Deny { by: Decider::Gate, why: format!("{} is hidden from every tool", name.display()) }
    }
}

pub struct Judgement {
    pub verdict: Verdict,
    /// Each part of a command, with its own verdict.
    pub parts: Vec<Check>,
    /// What is opened for a command: by rules and flags when it is allowed, by the approval when it asks.
    pub grants: Grants,
    /// Rules that would let such calls run from now on.
    pub suggestions: Vec<Rule>,
    /// A deny rule may apply, or an ask rule does, so not even a preview should start unasked.
    pub is_doubtful: bool,
}

impl Judgement {
    pub fn plain(verdict: Verdict) -> Self {
        Self { verdict, parts: Vec::new(), grants: Grants::default(), suggestions: Vec::new(), is_doubtful: false }
    }
}
