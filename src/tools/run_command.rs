use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, BuiltIn, Context, Plan, Rejection};
use crate::process::{self, Job, Launch};
use crate::protocol::Risk;

/// Linux takes no longer argument.
const MOST_COMMAND_BYTES: usize = 120_000;

/// Run a bash command in the project's root, with no stdin. Each call is a new shell.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    command: String,
    /// Default 120
    #[schemars(range(min = 0.1, max = 86_400))]
    timeout_s: Option<f64>,
}

impl BuiltIn for RunCommand {
    const NAME: &str = "run_command";
    const WRITES: bool = false;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Rejection::invalid("`command` is empty or holds a NUL character."));
        }
        if self.command.len() > MOST_COMMAND_BYTES {
            return Err(Rejection::invalid("`command` is over 120 kB. Write a script with write_file and run that."));
        }
        let job = Job {
            launch: Launch { argv: process::shell(&self.command), input: None },
            folder: context.workspace.root.clone(),
            timeout: Duration::from_secs_f64(*self.timeout_s.get_or_insert(120.0)),
        };
        let action = Action::Run { job, line: self.command.clone() };
        Ok(Plan { summary: self.command.clone(), risk: Risk::Execute, paths: Vec::new(), checks: Vec::new(), action })
    }
}
