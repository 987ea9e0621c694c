//! One hook, wherever it was written.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::matcher::Matcher;
use crate::config::Rule;
use crate::{shell, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Notification,
    Stop,
    PreCompact,
    SessionEnd,
}

impl HookEvent {
    pub const ALL: [Self; 10] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Notification,
        Self::Stop,
        Self::PreCompact,
        Self::SessionEnd,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::SessionStart => "SessionStart",
            Self::UserPromptSubmit => "UserPromptSubmit",
            Self::PreToolUse => "PreToolUse",
            Self::PermissionRequest => "PermissionRequest",
            Self::PostToolUse => "PostToolUse",
            Self::PostToolUseFailure => "PostToolUseFailure",
            Self::Notification => "Notification",
            Self::Stop => "Stop",
            Self::PreCompact => "PreCompact",
            Self::SessionEnd => "SessionEnd",
        }
    }

    pub fn is_about_a_call(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PermissionRequest | Self::PostToolUse | Self::PostToolUseFailure)
    }

    pub(super) fn usual_timeout(self) -> Duration {
        Duration::from_secs(if self == Self::UserPromptSubmit { 30 } else { 600 })
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub event: HookEvent,
    pub matcher: Matcher,
    pub condition: Option<Condition>,
    /// A line for the shell or, with `args`, a program.
    pub command: String,
    pub args: Option<Vec<String>>,
    pub timeout: Duration,
    /// Nothing waits for it, so it decides nothing.
    pub is_async: bool,
    pub blocks_on_failure: bool,
    /// It comes from the user's own settings, and not from the project's.
    pub is_own: bool,
    /// The folder that its settings belong to, where that is not the project's root.
    pub project: Option<PathBuf>,
    pub grants: HookGrants,
}

/// A hook's `if`.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub written: String,
    /// The hook runs only for a call that one of these covers. They are known once all settings are read.
    pub rules: Vec<Rule>,
}

/// Those that a declared tool can have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HookGrants {
    pub network: bool,
    pub add_dirs: Vec<PathBuf>,
    pub pass_env: Vec<String>,
}

impl Hook {
    /// What it runs, as a shell would take it.
    pub fn line(&self) -> String {
        let Some(args) = &self.args else { return self.command.clone() };
        let words: Vec<_> = [&self.command].into_iter().chain(args).map(|word| shell::quote(word)).collect();
        words.join(" ")
    }

    /// For messages.
    pub fn name(&self) -> String {
        format!("{} hook `{}`", self.event, text::one_line(&self.line(), 80))
    }

    /// The model can edit a project's scripts, so these get no grant. Returns a remark if it asked for one.
    pub fn give_to_project(&mut self) -> Option<String> {
        self.is_own = false;
        let has_asked = std::mem::take(&mut self.grants) != HookGrants::default();
        has_asked.then(|| {
            format!("the {} gets no network, add_dirs or pass_env: only a hook in your own settings does", self.name())
        })
    }
}
