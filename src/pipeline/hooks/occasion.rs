//! What has happened, as a hook reads it on its standard input.

use std::sync::Arc;

use serde_json::{Value, json};

use super::tool_use::ToolUse;
use crate::config::{Hook, HookEvent};
use crate::policy::Policy;
use crate::protocol::{Outcome, Status};

#[derive(Clone, Copy)]
pub enum StartSource {
    Startup,
    Resume,
    Clear,
    Compact,
    Fork,
}

#[derive(Clone, Copy)]
pub enum EndReason {
    Clear,
    Resume,
    UserQuit,
    Other,
}

#[derive(Clone)]
pub struct Occasion {
    pub event: HookEvent,
    /// Beside those that every event has. Nothing in them is masked yet.
    pub(super) fields: Value,
    about: About,
}

/// What a matcher is held against.
#[derive(Clone)]
enum About {
    Nothing,
    Kind(&'static str),
    Call(Arc<ToolUse>),
}

impl Occasion {
    pub fn session_start(source: StartSource) -> Self {
        let source = match source {
            StartSource::Startup => "startup",
            StartSource::Resume => "resume",
            StartSource::Clear => "clear",
            StartSource::Compact => "compact",
            StartSource::Fork => "fork",
        };
        Self { event: HookEvent::SessionStart, fields: json!({ "source": source }), about: About::Kind(source) }
    }

    pub fn session_end(reason: EndReason) -> Self {
        let reason = match reason {
            EndReason::Clear => "clear",
            EndReason::Resume => "resume",
            EndReason::UserQuit => "prompt_input_exit",
            EndReason::Other => "other",
        };
        Self { event: HookEvent::SessionEnd, fields: json!({ "reason": reason }), about: About::Kind(reason) }
    }

    pub fn prompt(text: &str) -> Self {
        Self { event: HookEvent::UserPromptSubmit, fields: json!({ "prompt": text }), about: About::Nothing }
    }

    pub fn stop(answer: &str, was_sent_back: bool) -> Self {
        let fields = json!({"stop_hook_active": was_sent_back, "last_assistant_message": answer});
        Self { event: HookEvent::Stop, fields, about: About::Nothing }
    }

    /// `focus` is there if the user asked for it.
    pub fn compaction(focus: Option<&str>) -> Self {
        let trigger = if focus.is_some() { "manual" } else { "auto" };
        let fields = json!({"trigger": trigger, "custom_instructions": focus.unwrap_or_default()});
        Self { event: HookEvent::PreCompact, fields, about: About::Kind(trigger) }
    }

    pub fn idle() -> Self {
        Self::notification("idle_prompt", "Belay is waiting for your input")
    }

    pub(super) fn question(tool_use: &ToolUse) -> Self {
        Self::notification("permission_prompt", &format!("Belay needs your permission to use {}", tool_use.name))
    }

    /// It has the type of an approval, for which people's notifiers are set up.
    pub(super) fn inquiry() -> Self {
        Self::notification("permission_prompt", "Belay has a question for you")
    }

    fn notification(kind: &'static str, message: &str) -> Self {
        let fields = json!({"notification_type": kind, "title": "Belay", "message": message});
        Self { event: HookEvent::Notification, fields, about: About::Kind(kind) }
    }

    pub(super) fn call(event: HookEvent, tool_use: &Arc<ToolUse>) -> Self {
        let fields = json!({
            "tool_name": tool_use.name,
            "tool_input": tool_use.input,
            "tool_use_id": tool_use.id,
            "belay_tool_name": tool_use.own_name,
        });
        Self { event, fields, about: About::Call(tool_use.clone()) }
    }

    pub(super) fn result(tool_use: &Arc<ToolUse>, outcome: &Outcome) -> Self {
        if outcome.status == Status::Ok {
            let mut occasion = Self::call(HookEvent::PostToolUse, tool_use);
            occasion.fields["tool_response"] = tool_use.response(outcome);
            return occasion;
        }
        let mut occasion = Self::call(HookEvent::PostToolUseFailure, tool_use);
        occasion.fields["error"] = format!("{}\n{}", outcome.notes.join(" "), outcome.output).trim().into();
        occasion.fields["is_interrupt"] = false.into();
        occasion
    }

    pub(super) fn tool_use(&self) -> Option<&ToolUse> {
        if let About::Call(tool_use) = &self.about { Some(tool_use) } else { None }
    }

    pub(super) fn calls_for(&self, hook: &Hook, policy: &Policy) -> bool {
        if hook.event != self.event {
            return false;
        }
        match &self.about {
            About::Nothing => true,
            About::Kind(kind) => hook.matcher.matches(kind),
            About::Call(tool_use) => {
                let is_named = hook.matcher.matches(&tool_use.name) || hook.matcher.lists(&tool_use.own_name);
                is_named
                    && hook.condition.as_ref().is_none_or(|only| policy.may_cover(&only.rules, &tool_use.subject()))
            }
        }
    }
}
