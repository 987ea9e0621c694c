//! What a hook prints, on its standard output and its standard error.

use std::sync::LazyLock;

use super::answer::{Answer, Printed, Ruling};
use crate::config::HookEvent;
use crate::fuzz::{Target, texts};
use crate::protocol::Ending;
use crate::redact::{Redactor, known};

const SECRET: &str = "pw@db-91c4";

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let redactor = Redactor::default();
    redactor.learn(known::in_variable("A_SECRET", SECRET));
    redactor
});

pub const ANSWERS: Target = Target {
    seeds: &[
        br#"{"continue":false,"stopReason":"a","systemMessage":"pw@db-91c4","decision":"block","reason":"b"}"#,
        br#"{"hookSpecificOutput":{"permissionDecision":"allow","updatedInput":{},"additionalContext":"a"}}"#,
        br#"{"hookSpecificOutput":{"decision":{"behavior":"deny","message":"pw@db-91c4","interrupt":true}}}"#,
        b"plain pw@db-91c4\x1ea: Read-only file system\npw@db-91c4",
    ],
    run: |input| {
        let [stdout, stderr] = texts(input);
        let mut printed = Printed { ending: Ending::Exited(0), stdout, stderr, changed: Vec::new() };
        for event in [HookEvent::PreToolUse, HookEvent::PermissionRequest, HookEvent::SessionStart] {
            for code in 0..3 {
                printed.ending = Ending::Exited(code);
                let Ok(answer) = Answer::of(event, &printed, &REDACTOR) else { continue };
                assert!(code != 2 || event == HookEvent::PermissionRequest || answer.ruling == Ruling::Block);
                let said = [Some(answer.reason), answer.context, answer.message, answer.halt];
                assert!(said.iter().flatten().all(|words| !words.contains(SECRET)));
            }
        }
    },
};
