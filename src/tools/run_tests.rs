use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::plan::{Action, Plan, Role};
use super::project_files::ProjectFiles;
use super::rejection::Rejection;
use super::run_command::plan_command;
use super::test_command::detect;
use super::tool::BuiltIn;
use crate::policy::Assessment;
use crate::policy::checks::{self, Filtered};
use crate::protocol::Mark;

pub const TIMEOUT: Duration = Duration::from_secs(900);

/// Run the project's tests, and get the failures.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTests {
    /// A test's name or file
    filter: Option<String>,
    /// Ask for the whole network
    network: Option<bool>,
    /// Last resort; the user must approve
    unsandboxed: Option<bool>,
}

impl BuiltIn for RunTests {
    const NAME: &str = "run_tests";
    const MAIN_ARGUMENT: Option<&str> = Some("filter");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let set = context.test_command.as_ref().map(|command| command.trim().to_owned());
        let line = set.or_else(|| detect(context.tree())).ok_or_else(|| {
            Rejection::invalid(
                "No test command is known for this project. Use run_command; the user can set test_command.",
            )
        })?;
        let mut command = Assessment::of(&line, false, context.workspace());
        let mut caution = None;
        if let Some(filter) = self.filter.as_deref().map(str::trim).filter(|filter| !filter.is_empty()) {
            if filter.starts_with('-') || filter.contains('\0') || filter.len() > 1000 {
                return Err(Rejection::invalid(
                    "`filter` must be a test's name or file. For options, use run_command.",
                ));
            }
            match checks::with_filter(&command, filter, &ProjectFiles::new(context.tree())) {
                Filtered::Applied(filtered) => command = Assessment::of(&filtered, false, context.workspace()),
                Filtered::Offered(filtered) => {
                    command = Assessment::of(&filtered, false, context.workspace());
                    caution = Some(format!("`{line}` gets the filter as an argument, and may ignore it"));
                }
                Filtered::NotTaken => {
                    self.filter = None;
                    caution = Some(format!("`{line}` takes no such filter, so all tests run"));
                }
            }
        }
        command.network = self.network == Some(true);
        command.unsandboxed = self.unsandboxed == Some(true) && context.is_sandboxed();
        let mut plan = plan_command(command, TIMEOUT, Role::Tests, context);
        if let (Some(caution), Action::Shell(shell)) = (caution, &mut plan.action) {
            shell.notes.push(format!("{caution}."));
            plan.checks.push(Mark::Caution.says(caution));
        }
        Ok(plan)
    }
}
