//! The one path from a proposed call to one that may run.

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::asking::{Asking, Next};
use super::harness::Harness;
use super::preview::Preview;
use super::rules;
use crate::change::Change;
use crate::policy::{Judgement, Subject, Verdict};
use crate::protocol::{CallView, Mark, Mode, Outcome, Status, ToolCall, Validated};
use crate::sandbox::Grants;
use crate::text;
use crate::tools::{Plan, Prepared, Rejection};

/// A call that is valid: it fits its schema and boundaries, and has passed the business rules.
pub struct Case {
    pub view: CallView,
    pub plan: Plan,
    pub grants: Grants,
    /// Applied in place of running the command.
    pub preview: Option<Preview>,
    /// What the model has to know about how it differs from the call that it made.
    pub notes: Vec<String>,
}

/// A case that has been allowed too. Only this module can make one.
pub struct Cleared(Case);

impl Cleared {
    pub fn into_case(self) -> Case {
        self.0
    }

    /// For what the user's own settings call for: a check, a formatter or a fact.
    pub fn by_settings(view: CallView, plan: Plan, grants: Grants) -> Self {
        Self(Case { view, plan, grants, preview: None, notes: Vec::new() })
    }
}

/// Something to list a call by before it has been validated.
pub fn rough_summary(call: &ToolCall) -> String {
    let arguments = call.object();
    let main = ["command", "pattern", "path", "from", "url"].into_iter().find_map(|field| arguments[field].as_str());
    main.unwrap_or(&call.arguments).into()
}

/// The tool exists, the arguments fit and the paths are inside the project. No side effects.
pub fn prepare(harness: &Harness, tool: &str, sent: &str) -> Result<Prepared, Rejection> {
    let Some(tool) = harness.tool(tool) else {
        let names = text::list_some(harness.offered().into_iter().map(|spec| spec.name), 60);
        return Err(Rejection::invalid(format!(
            "There is no tool `{}`. The tools are: {names}.",
            text::clip(tool, 80)
        )));
    };
    if tool.always_writes && harness.mode() == Mode::ReadOnly {
        return Err(Rejection::denied("Read-only mode allows no change."));
    }
    tool.prepare(sent, &harness.context)
}

pub fn refuse(view: &mut CallView, by: &str, status: Status, message: &str) -> Outcome {
    view.decided_by = Some(by.into());
    let word = if status == Status::Invalid { "Invalid call" } else { "Denied" };
    Outcome::noted(status, format!("{word}, not run. {message}"))
}

impl Case {
    /// On a refusal, `view` shows why.
    pub async fn admit(
        harness: &Harness,
        view: &mut CallView,
        prepared: Result<Prepared, Rejection>,
        cancel: &CancellationToken,
    ) -> Result<Self, Outcome> {
        let Prepared { arguments, plan } =
            prepared.map_err(|Rejection { status, message }| refuse(view, "gate", status, &message))?;
        (view.summary, view.checks) = (plan.summary.clone(), plan.checks.clone());
        rules::enforce(harness, view, &arguments, cancel).await?;
        (view.validated, view.sent) = (Some(Validated { arguments, risk: plan.risk }), String::new());
        if !plan.changes().is_empty() {
            block_in_place(|| describe_changes(view, plan.changes()));
        }
        Ok(Self { view: view.clone(), plan, grants: Grants::default(), preview: None, notes: Vec::new() })
    }

    pub fn subject(&self) -> Subject<'_> {
        let command = self.plan.shell().map(|shell| &shell.command);
        Subject { tool: &self.view.tool, risk: self.plan.risk, paths: &self.plan.paths, command }
    }

    pub fn judge(&self, harness: &Harness) -> Judgement {
        harness.context.policy.lock().judge(&self.subject())
    }
}

pub async fn clear(
    harness: &Harness,
    view: &mut CallView,
    prepared: Result<Prepared, Rejection>,
    cancel: &CancellationToken,
) -> Result<Cleared, Outcome> {
    let mut case = Case::admit(harness, view, prepared, cancel).await?;
    let mut asking = Asking::new(harness, cancel);
    let by = loop {
        let judgement = case.judge(harness);
        *view = case.view.clone();
        view.checks.extend(judgement.parts.iter().cloned());
        view.checks.extend(judgement.grants.names().iter().map(|grant| Mark::Caution.says(format!("opens {grant}"))));
        case.grants = judgement.grants.clone();
        match &judgement.verdict {
            Verdict::Deny { by, why } => return Err(refuse(view, by, Status::Denied, &format!("Reason: {why}."))),
            Verdict::Allow { by } if !asking.needs_key() => break by.clone(),
            _ => {}
        }
        if let Next::Approved(by) = asking.ask(&mut case, view, &judgement).await? {
            break by.into();
        }
    };
    // The world may have moved while the user was thinking.
    if let Some(validated) = view.validated.clone().filter(|_| asking.has_waited()) {
        rules::enforce(harness, view, &validated.arguments, cancel).await?;
    }
    rules::spend(harness, view)?;
    view.decided_by = Some(by);
    case.view = view.clone();
    Ok(Cleared(case))
}

pub fn describe_changes(view: &mut CallView, changes: &[Change]) {
    view.line_counts =
        changes.iter().take(200).filter_map(Change::line_counts).reduce(|sum, each| (sum.0 + each.0, sum.1 + each.1));
    let lost: Vec<_> = changes.iter().filter(|change| !change.is_revertible()).map(Change::name).collect();
    if !lost.is_empty() {
        view.checks.push(Mark::Caution.says(format!("cannot be reverted: {}", text::list_some(lost, 5))));
    }
}
