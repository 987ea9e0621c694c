//! Whose yes a call needs. A hook can say no to anything, but its yes goes only so far.

use crate::config::Hook;
use crate::pipeline::case::Case;
use crate::policy::{Judgement, Target};
use crate::protocol::Risk;
use crate::sandbox::Grants;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    /// The model may have edited such a hook's script, so this covers only what the sandbox holds and the record keeps.
    ProjectHook,
    OwnHook,
    Key,
}

impl Authority {
    pub fn of(hook: &Hook) -> Self {
        if hook.is_own { Self::OwnHook } else { Self::ProjectHook }
    }

    /// For a call that no deny rule may match.
    pub fn needed(case: &Case, judgement: &Judgement, is_sandboxed: bool) -> Self {
        if judgement.grants.unsandboxed || case.awaited_draft.is_some() {
            return Self::Key;
        }
        match &case.plan.target {
            Target::Outside(_) => Self::Key,
            Target::Typing(typing) if typing.grants.unsandboxed => Self::Key,
            Target::Paths(_) => Self::ProjectHook,
            Target::Command(command) if is_sandboxed && command.wanted() == Grants::default() => Self::ProjectHook,
            Target::Unknown if is_sandboxed && case.plan.risk < Risk::Consequential => Self::ProjectHook,
            _ => Self::OwnHook,
        }
    }

    /// Why a lesser one's yes does not count.
    pub fn reservation(self) -> &'static str {
        match self {
            Self::Key => "only you can",
            Self::OwnHook | Self::ProjectHook => "only you or a hook in your own settings can",
        }
    }
}
