//! Commands that come from the user rather than the model: `--check`, and `!` in the composer.

use std::pin::pin;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::gate::Cleared;
use super::turn::Progress;
use super::{Agent, Stop, execute};
use crate::policy::Assessment;
use crate::protocol::{Activity, CallState, CallView, Event, Outcome, Status, Tone, Validated};
use crate::tools::{Role, Shell, run_tests};

const MOST_HAND_BACKS: usize = 3;

impl Agent {
    /// It asks nobody, but runs contained and recorded like any other.
    async fn run_own(&mut self, tool: &str, line: &str, role: Role) -> Result<Outcome, Stop> {
        let (harness, cancel) = (self.harness.clone(), CancellationToken::new());
        let command = Assessment::of(line, false, &harness.context.workspace);
        let mut grants = command.wanted();
        if harness.config.settings.network == Some(true) {
            grants.network = crate::sandbox::NetworkGrant::Open;
        }
        let plan = Shell { command, timeout: run_tests::TIMEOUT, role }.into_plan(&harness.context);
        let mut view = CallView {
            id: format!("{tool}-{:06x}", fastrand::u32(..1 << 24)),
            task: self.task,
            tool: tool.into(),
            summary: line.into(),
            validated: Some(Validated { arguments: json!({ "command": line }), risk: plan.risk }),
            decided_by: Some(if role == Role::Check { "the check setting" } else { "user" }.into()),
            by_harness: true,
            ..CallView::default()
        };
        self.emit(Event::Activity(Activity::Working));
        harness.context.secrets.refresh();
        harness.show(&mut view, CallState::Proposed);
        let mut running = pin!(execute::carry_out(&harness, Cleared::by_settings(view, plan, grants), &cancel));
        let ended = self.attend(&mut running).await;
        if ended.is_err() {
            cancel.cancel();
            running.await;
        }
        self.show_changes();
        Ok(ended?.outcome().cloned().unwrap_or_else(|| Outcome::output("")))
    }

    /// Returns whether the answer may stand. If not, the model has been told why.
    pub(super) async fn passes_check(&mut self, progress: &mut Progress) -> Result<bool, Stop> {
        let Some(line) = self.harness.config.settings.check.clone() else { return Ok(true) };
        let outcome = self.run_own("check", &line, Role::Check).await?;
        progress.evidence.check_failed = outcome.status != Status::Ok;
        if !progress.evidence.check_failed || progress.hand_backs == MOST_HAND_BACKS {
            return Ok(true);
        }
        progress.hand_backs += 1;
        self.harness.tell(
            Tone::Warning,
            format!("The check failed; handing it back ({} of {MOST_HAND_BACKS}).", progress.hand_backs),
        );
        self.notes.push(format!(
            "You are not done: the user's check `{line}` failed. Fix the cause, then answer again. Its output:\n{}",
            outcome.for_model()
        ));
        Ok(false)
    }

    pub(super) async fn run_users_command(&mut self, line: &str) {
        self.start_budget();
        if let Err(Stop::Error(why)) = self.open_journal() {
            return self.harness.tell(Tone::Error, why);
        }
        if let Ok(outcome) = self.run_own("shell", line, Role::Plain).await {
            self.notes.push(format!("The user ran `{line}` themselves. Its output:\n{}", outcome.for_model()));
        }

        self.run_clock(false);
        self.emit(Event::Activity(Activity::Idle));
    }
}
