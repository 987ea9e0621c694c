use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, BuiltIn, Context, Plan, Rejection, Role, Shell};
use crate::policy::Assessment;
use crate::protocol::Risk;

/// Linux takes no longer argument.
const MOST_COMMAND_BYTES: usize = 120_000;
const MOST_IN_BACKGROUND: usize = 8;

/// Run a bash command in the project's root, in a sandbox, with no stdin. Each call is a new shell.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    command: String,
    /// Default 120
    #[schemars(range(min = 0.1, max = 86_400))]
    timeout_s: Option<f64>,
    /// Ask for the network
    network: Option<bool>,
    /// Keep it running, as for a server
    background: Option<bool>,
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
        context.unmask("command", &self.command, "")?;
        let (role, seconds) = match self.background {
            Some(true) if context.workspace.limits_writes() => {
                return Err(Rejection::denied(
                    "`background`: its changes could not be held to --writable. Run it in the foreground.",
                ));
            }
            Some(true) if context.outputs.running().len() >= MOST_IN_BACKGROUND => {
                return Err(Rejection::invalid(
                    "`background`: eight commands are running. Stop one with command_output.",
                ));
            }
            Some(true) => (Role::Background, 86_400.0),
            _ => (Role::Plain, 120.0),
        };
        let mut command = Assessment::of(&self.command, self.network == Some(true), &context.workspace);
        if !context.outputs.running().is_empty() && context.policy.lock().is_sandboxed {
            command.keep_to_loopback();
        }
        Ok(Shell { command, timeout: Duration::from_secs_f64(*self.timeout_s.get_or_insert(seconds)), role }
            .into_plan(context))
    }
}

impl Shell {
    pub fn into_plan(self, context: &Context) -> Plan {
        self.command
            .steps
            .iter()
            .flat_map(|step| &step.inside)
            .for_each(|name| context.secrets.consider(&context.absolute(name)));
        // Only a sandbox makes it safe to believe that a command just reads.
        let least = if context.policy.lock().is_sandboxed { Risk::Read } else { Risk::Execute };
        let (summary, risk) = (self.command.line.clone(), self.command.risk().max(least));
        Plan { summary, risk, paths: Vec::new(), checks: Vec::new(), action: Action::Shell(self) }
    }
}
