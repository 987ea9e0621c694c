//! The two ways out of the sandbox, each of which overrules a judgement: for one call, and for a whole session.

use super::hosts;
use super::judgement::{Judgement, Subject, Target, Verdict};
use super::rules::Rules;
use crate::protocol::Decider;
use crate::sandbox::Grants;

/// A refusal always stands.
pub fn overrule(rules: &Rules, call: &Subject, judgement: &mut Judgement) {
    if matches!(judgement.verdict, Verdict::Deny { .. }) {
        return;
    }
    let is_unconfined = rules.workspace.is_unconfined();
    let uncontained = match call.target {
        Target::Command(command) if is_unconfined || command.unsandboxed => Some(&**command),
        Target::Typing(typing) if is_unconfined || typing.grants.unsandboxed => typing.command.as_ref(),
        _ => None,
    };
    if let Some(command) = uncontained {
        // Its connections will not pass Belay, so this is the only moment for a rule against a host.
        let mut verdicts = command.steps.iter().flat_map(|step| hosts::verdicts(step, rules));
        if let Some(refusal) = verdicts.find(|verdict| matches!(verdict, Verdict::Deny { .. })) {
            *judgement = Judgement::plain(refusal);
            return;
        }
    }
    if is_unconfined {
        ask_nobody(judgement);
    } else if matches!(call.target, Target::Command(command) if command.unsandboxed) {
        judgement.verdict =
            Verdict::Ask { why: "it wants to run outside the sandbox".into(), flags: "--unconfined".into() };
        judgement.grants = Grants { unsandboxed: true, ..Grants::default() };
        judgement.suggestions.clear();
    }
}

fn ask_nobody(judgement: &mut Judgement) {
    judgement.grants = Grants::default();
    let Verdict::Ask { why, .. } = &judgement.verdict else { return };
    if judgement.is_doubtful {
        judgement.verdict = Verdict::Deny { by: Decider::NobodyToAsk, why: why.clone() };
        return;
    }
    judgement.verdict = Verdict::Allow { by: Decider::Setting("unconfined") };
    judgement.parts.clear();
}
