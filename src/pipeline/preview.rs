//! A preview is a fork for one command: fork, run, and on approval commit exactly what it wrote.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::caller::Caller;
use super::command::{Command, Ran};
use super::connections::Connections;
use super::job::note_commit;
use crate::change::Change;
use crate::config::Config;
use crate::protocol::{CallId, Check, Effects, Ending, Outcome, SandboxLevel, Status};
use crate::sandbox::Grants;
use crate::text;
use crate::tools::{Role, Shell};
use crate::view::{Cause, CommitError, ForkDiff, View, blocking};

/// Errors that a program gets only because it runs over an overlay.
const OVERLAY_SIGNS: [&str; 5] = ["cross-device link", "EXDEV", "Value too large", "EOVERFLOW", "Stale file handle"];

pub struct Preview {
    diff: Arc<ForkDiff>,
    ran: Ran,
    /// Why a real run might go differently.
    doubt: Option<&'static str>,
}

/// Why a preview could not be faithful.
pub fn obstacle(view: &View, shell: &Shell) -> Option<&'static str> {
    let wanted = shell.command.wanted();
    let reasons = [
        (view.sandbox_level() != SandboxLevel::Full, "a preview needs the full sandbox"),
        (view.is_draft(), "it reaches out of the draft"),
        (wanted.network.is_open(), "it wants the network"),
        (shell.role == Role::Background, "it runs in the background"),
        (shell.command.unsandboxed, "it runs outside the sandbox"),
        (wanted.git, "it writes .git"),
        (!wanted.write.is_empty(), "it writes outside the project"),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why)
}

impl Preview {
    /// It needs no approval, because it gets no grant and nothing that it writes leaves the fork.
    pub async fn take(
        config: &Config,
        caller: &Caller,
        id: &CallId,
        shell: &Shell,
        cancel: &CancellationToken,
    ) -> Result<Self, String> {
        let failed = |error: std::io::Error| format!("the preview failed: {error}");
        let fork = caller.view().fork(cancel).await.map_err(failed)?;
        let cause = Cause::Call { task: caller.task, id: id.clone() };
        let prepared =
            Command::prepare(&fork, &caller.events, cause, id, shell.clone(), Grants::default(), cancel).await;
        let connections = Connections::for_preview(caller);
        let mut ran = prepared.map_err(|outcome| outcome.notes.join(" "))?.run(&connections, cancel).await;
        if matches!(ran.ending, Ending::Stopped | Ending::NotStarted(_)) {
            return Err(ran.ending.to_string());
        }
        let diff = fork.diff().await.map_err(failed)?;
        let mut doubt = doubt(config, caller.view(), &ran.outcome);
        if !connections.missed().is_empty() {
            doubt = Some("it tried to connect, and a preview has no network");
        }
        if !diff.left_out().is_empty() {
            let names = text::list_some(diff.left_out().iter().map(Change::name), 8);
            ran.outcome.notes.push(format!("Left out, because it may not change: {names}."));
            ran.outcome.status = Status::Denied;
        }
        Ok(Self { diff: Arc::new(diff), ran, doubt })
    }

    pub fn changes(&self) -> &[Change] {
        self.diff.changes()
    }

    pub fn has_no_real_effect(&self) -> bool {
        self.diff.is_only_build_output() && self.doubt.is_none()
    }

    /// What it would do besides the changes that are shown.
    pub fn remarks(&self) -> Vec<Check> {
        self.diff.remarks()
    }

    pub async fn effects(&self, view: &View) -> Effects {
        let view = view.clone();
        let diff = self.diff.clone();
        let stale = blocking(move || view.stale_names(&diff)).await;
        if stale.is_empty() {
            return Effects::Previewed { outcome: self.ran.outcome.clone(), doubt: self.doubt.map(String::from) };
        }
        let names = text::list_some(stale.iter().map(|name| name.display()), 5);
        Effects::Stale(format!("{names} changed since the preview began, so nothing was applied"))
    }

    /// The changes, for some to be dropped.
    pub fn in_part(&mut self) -> &mut Vec<Change> {
        Arc::make_mut(&mut self.diff).in_part()
    }

    pub async fn commit(self, view: &View, cause: Cause) -> Result<Outcome, CommitError> {
        let Ran { mut outcome, checks, .. } = self.ran;
        let committed = view.commit_fork(cause, Arc::unwrap_or_clone(self.diff), checks).await?;
        note_commit(&mut outcome, &committed);
        Ok(outcome)
    }
}

fn doubt(config: &Config, view: &View, outcome: &Outcome) -> Option<&'static str> {
    if OVERLAY_SIGNS.iter().any(|sign| outcome.output.contains(sign)) {
        return Some("the overlay itself may have caused an error");
    }
    let misses_something = !view.outputs().running().is_empty() || config.settings.network == Some(true);
    (outcome.status != Status::Ok && misses_something)
        .then_some("a preview has no network and cannot reach background commands")
}
