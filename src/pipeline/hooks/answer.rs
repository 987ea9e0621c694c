//! What a hook means by its exit status and its output.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::config::{Hook, HookEvent};
use crate::protocol::{Ending, Outcome};
use crate::redact::Redactor;
use crate::text;

/// Of each text that a hook has for the model or the user.
const MOST_CHARS: usize = 10_000;
/// Enough for a rewritten file.
const MOST_OUTPUT_BYTES: usize = 4 << 20;
const BLOCKING_STATUS: i32 = 2;
const REFUSAL_SIGNS: [&str; 2] = ["Read-only file system", "read-only file system"];
const GRANT_ADVICE: &str =
    "\nHooks run in the sandbox. In your own settings, `add_dirs` on a hook lets it write in a folder.";

/// How a hook's process went. Nothing in it is masked.
pub struct Printed {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    pub changed: Vec<PathBuf>,
}

impl Printed {
    /// The line that names the cause is the last, after a stack trace. Calls has all of them.
    fn failure(&self, redactor: &Redactor) -> String {
        let stderr = redactor.mask(&self.stderr);
        let refusal = stderr.lines().rfind(|line| REFUSAL_SIGNS.iter().any(|sign| line.contains(sign)));
        let cause = refusal.or(stderr.trim_end().lines().next_back()).unwrap_or_default();
        let advice = if refusal.is_some() { GRANT_ADVICE } else { "" };
        format!("{} {}{advice}", self.ending, text::clip(cause.trim(), 300)).trim_end().into()
    }
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    #[default]
    #[serde(skip)]
    Silent,
    #[serde(alias = "approve")]
    Allow,
    /// Belay cannot put a call off until later, so the user decides now.
    #[serde(alias = "defer")]
    Ask,
    #[serde(rename = "deny", alias = "block")]
    Block,
}

/// Its texts are masked and cut to size.
#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    pub ruling: Ruling,
    pub reason: String,
    pub updated_input: Option<Value>,
    /// What the model gets in place of the call's output. Only `Answers` masks and cuts it.
    pub updated_output: Option<String>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub message: Option<String>,
    /// It ends the task, for this reason.
    pub halt: Option<String>,
    pub changed: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Ruling>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    additional_context: Option<String>,
    permission_decision: Option<Ruling>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Value>,
    updated_tool_output: Option<Value>,
    #[serde(rename = "updatedMCPToolOutput")]
    updated_mcp_tool_output: Option<Value>,
    decision: Option<Permission>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Permission {
    behavior: Ruling,
    message: Option<String>,
    updated_input: Option<Value>,
    interrupt: Option<bool>,
}

impl Answer {
    /// An error says how the hook failed.
    pub fn of(event: HookEvent, printed: &Printed, redactor: &Redactor) -> Result<Self, String> {
        let tidy = |words: &str| text::clip(&redactor.mask(words.trim()), MOST_CHARS);
        let failure = || printed.failure(redactor);
        let Ending::Exited(code) = printed.ending else { return Err(failure()) };
        let blocks = code == BLOCKING_STATUS && event != HookEvent::PermissionRequest;
        let takes_plain_text = code == 0 && matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
        let stdout = printed.stdout.trim_start_matches('\u{feff}').trim();
        let mut answer = match stdout.starts_with('{').then(|| parse(stdout)) {
            Some(Ok(written)) => Self::of_json(event, written),
            _ if blocks => Self::default(),
            Some(Err(why)) => return Err(why),
            None if takes_plain_text => Self { context: Some(stdout.into()), ..Self::default() },
            None if code == 0 => Self::default(),
            None => return Err(failure()),
        };
        if blocks {
            if answer.ruling != Ruling::Block || answer.reason.is_empty() {
                answer.reason.clone_from(&printed.stderr);
            }
            answer.ruling = Ruling::Block;
        }
        answer.reason = tidy(&answer.reason);
        answer.context = answer.context.map(|words| tidy(&words)).filter(|words| !words.is_empty());
        answer.message = answer.message.map(|words| tidy(&words)).filter(|words| !words.is_empty());
        answer.halt = answer.halt.map(|words| tidy(&words));
        answer.changed.clone_from(&printed.changed);
        Ok(answer)
    }

    fn of_json(event: HookEvent, written: Written) -> Self {
        let specific = written.hook_specific_output.unwrap_or_default();
        let mut answer = Self {
            ruling: written.decision.unwrap_or_default(),
            reason: written.reason.unwrap_or_default(),
            context: specific.additional_context,
            message: written.system_message,
            halt: (written.r#continue == Some(false)).then(|| written.stop_reason.unwrap_or_default()),
            ..Self::default()
        };
        if event == HookEvent::PreToolUse {
            // Where the older and the newer field disagree, a block stands.
            answer.ruling = answer.ruling.max(specific.permission_decision.unwrap_or_default());
            answer.reason = specific.permission_decision_reason.unwrap_or(answer.reason);
            answer.updated_input = specific.updated_input;
        } else if event == HookEvent::PostToolUse {
            answer.updated_output = specific.updated_tool_output.or(specific.updated_mcp_tool_output).map(output_in);
        } else if event == HookEvent::PermissionRequest
            && let Some(permission) = specific.decision
        {
            answer.ruling = answer.ruling.max(permission.behavior);
            answer.reason = permission.message.unwrap_or(answer.reason);
            answer.updated_input = permission.updated_input;
            if permission.interrupt == Some(true) && answer.ruling == Ruling::Block {
                answer.halt.get_or_insert_with(|| answer.reason.clone());
            }
        }
        answer
    }

    pub fn blocking(reason: String) -> Self {
        Self { ruling: Ruling::Block, reason, ..Self::default() }
    }
}

fn parse(stdout: &str) -> Result<Written, String> {
    if stdout.len() > MOST_OUTPUT_BYTES {
        return Err("Its answer is over 4 MB.".into());
    }
    serde_json::from_str(stdout).map_err(|why| format!("Its output starts with `{{`, but is no valid answer: {why}."))
}

/// The text of a `tool_response`, in any of the shapes in which a hook gets one.
fn output_in(response: Value) -> String {
    let texts: Vec<_> = match &response {
        Value::String(text) => vec![text.as_str()],
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        _ => ["/stdout", "/stderr", "/file/content", "/output"]
            .iter()
            .filter_map(|field| response.pointer(field)?.as_str())
            .collect(),
    };
    if texts.is_empty() {
        return response.to_string();
    }
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Those of all the hooks for one event, in the order in which they ran.
#[derive(Default)]
pub struct Answers(pub(super) Vec<(Hook, Answer)>);

impl Answers {
    /// The reasons of those that block.
    pub fn objection(&self) -> Option<String> {
        let mut reasons = Vec::new();
        for (hook, answer) in self.0.iter().filter(|(_, answer)| answer.ruling == Ruling::Block) {
            let silent = || format!("The {} gave no reason.", hook.name());
            reasons.push(if answer.reason.is_empty() { silent() } else { quoted(&answer.reason) });
        }
        (!reasons.is_empty()).then(|| reasons.join("\n"))
    }

    /// The first counts, so that a project's hook cannot put back what the user's has taken out.
    pub fn updated_output(&self, original: &str, redactor: &Redactor) -> Option<String> {
        let updated = self.0.iter().find_map(|(_, answer)| answer.updated_output.as_ref())?;
        Some(text::clip(&redactor.mask(updated), original.chars().count() + MOST_CHARS))
    }

    /// Words for the user, if one of them ends the task.
    pub fn halt(&self) -> Option<String> {
        self.0.iter().find_map(|(hook, answer)| {
            Some(format!("Stopped by the {}. {}", hook.name(), answer.halt.as_ref()?).trim_end().to_owned())
        })
    }

    /// For the model.
    pub fn notes(&self) -> Vec<String> {
        let note = |(hook, answer): &(Hook, Answer)| {
            Some(format!("From a {} hook:\n{}", hook.event, quoted(answer.context.as_ref()?)))
        };
        self.0.iter().filter_map(note).collect()
    }
}

/// A hook must not be able to speak in the harness's voice.
fn quoted(words: &str) -> String {
    Outcome::output(words).for_model()
}

#[cfg(test)]
mod tests {
    use HookEvent::{PermissionRequest, PreToolUse, SessionStart, Stop};

    use super::*;

    fn answer(event: HookEvent, code: i32, stdout: &str) -> Result<Answer, String> {
        let printed = Printed {
            ending: Ending::Exited(code),
            stdout: stdout.into(),
            stderr: "why\n".into(),
            changed: Vec::new(),
        };
        Answer::of(event, &printed, &Redactor::default())
    }

    #[test]
    fn the_status_and_the_output_give_the_ruling() {
        let allow = r#"{"hookSpecificOutput": {"permissionDecision": "allow"}}"#;
        let behavior = r#"{"hookSpecificOutput": {"decision": {"behavior": "deny", "message": "no"}}}"#;
        for (event, code, stdout, ruling, reason) in [
            (PreToolUse, 0, "words", Ruling::Silent, ""),
            (PreToolUse, 2, "{broken", Ruling::Block, "why"),
            (PreToolUse, 2, allow, Ruling::Block, "why"),
            (PreToolUse, 1, allow, Ruling::Allow, ""),
            (PreToolUse, 0, r#"{"hookSpecificOutput": {"permissionDecision": "defer"}}"#, Ruling::Ask, ""),
            (Stop, 0, "\u{feff} {\"decision\": \"block\", \"reason\": \"more\"}\r\n", Ruling::Block, "more"),
            (Stop, 0, r#"{"decision": null, "other": 1}"#, Ruling::Silent, ""),
            (PermissionRequest, 0, behavior, Ruling::Block, "no"),
            (PermissionRequest, 0, allow, Ruling::Silent, ""),
        ] {
            let answer = answer(event, code, stdout).unwrap();
            assert_eq!((answer.ruling, answer.reason.as_str()), (ruling, reason), "{event} {code} {stdout}");
        }
    }

    #[test]
    fn any_other_status_or_a_broken_answer_is_a_failure() {
        assert_eq!(answer(PreToolUse, 1, "").unwrap_err(), "Exit status 1. why");
        assert_eq!(answer(PermissionRequest, 2, "").unwrap_err(), "Exit status 2. why");
        assert!(answer(PreToolUse, 0, r#"{"decision": "maybe"}"#).unwrap_err().contains("unknown variant `maybe`"));
    }

    #[test]
    fn a_write_that_the_sandbox_refused_is_picked_from_a_trace_and_names_the_grant() {
        let stderr = "Error: EROFS: read-only file system, mkdir '/h/.guard'\n    at main\n".into();
        let printed = Printed { ending: Ending::Exited(1), stdout: String::new(), stderr, changed: Vec::new() };
        let failure = printed.failure(&Redactor::default());
        assert!(failure.contains("mkdir '/h/.guard'\n") && failure.contains("`add_dirs`"), "{failure}");
    }

    #[test]
    fn a_replaced_output_reads_the_same_in_each_shape() {
        for field in [
            r#""updatedToolOutput": "a\nb""#,
            r#""updatedToolOutput": {"stdout": "a", "stderr": "b", "interrupted": false}"#,
            r#""updatedToolOutput": {"stdout": "a\nb", "stderr": ""}"#,
            r#""updatedToolOutput": {"type": "text", "file": {"content": "a\nb"}}"#,
            r#""updatedMCPToolOutput": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]"#,
        ] {
            let stdout = format!(r#"{{"hookSpecificOutput": {{{field}}}}}"#);
            let updated = answer(HookEvent::PostToolUse, 0, &stdout).unwrap().updated_output;
            assert_eq!(updated.as_deref(), Some("a\nb"), "{field}");
        }
    }

    #[test]
    fn plain_output_is_context_only_at_the_start_and_is_cut() {
        assert_eq!(answer(Stop, 0, "words").unwrap().context, None);
        let context = answer(SessionStart, 0, &"é".repeat(MOST_CHARS + 5)).unwrap().context.unwrap();
        assert_eq!(context.chars().count(), MOST_CHARS + 1);
    }
}
