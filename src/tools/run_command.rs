use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::plan::{Action, Plan, Prepared, Role, Shell};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use crate::policy::{Assessment, Target, accept_typed_shell};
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
    /// Ask for the whole network. Without it, each host asks when it is reached
    network: Option<bool>,
    /// Keep it running, as for a server
    background: Option<bool>,
    /// In the background, on a terminal: for a REPL, debugger or prompt
    tty: Option<bool>,
    /// Last resort; the user must approve
    unsandboxed: Option<bool>,
}

impl BuiltIn for RunCommand {
    const NAME: &str = "run_command";
    const MAIN_ARGUMENT: Option<&str> = Some("command");
    const WRITES: bool = false;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Rejection::invalid("`command` is empty or holds a NUL character."));
        }
        if self.command.len() > MOST_COMMAND_BYTES {
            return Err(Rejection::invalid("`command` is over 120 kB. Write a script with write_file and run that."));
        }
        context.unmask("command", &self.command, "")?;
        let has_terminal = self.tty == Some(true);
        if has_terminal && !*self.background.get_or_insert(true) {
            return Err(Rejection::invalid("`tty` needs `background` true. command_output then types and waits."));
        }
        let (role, seconds) = match self.background {
            Some(true) if context.workspace().limits_writes() => {
                return Err(Rejection::denied(
                    "`background`: its changes could not be held to --writable. Run it in the foreground.",
                ));
            }
            Some(true) if context.view.outputs().running().len() >= MOST_IN_BACKGROUND => {
                return Err(Rejection::invalid(
                    "`background`: eight commands are running. Stop one with command_output.",
                ));
            }
            Some(true) => (Role::Background, 86_400.0),
            _ => (Role::Plain, 120.0),
        };
        let mut command = Assessment::of(&self.command, self.network == Some(true), context.workspace());
        if !context.view.outputs().running().is_empty() && context.is_sandboxed() {
            command.keep_to_loopback();
        }
        if has_terminal {
            accept_typed_shell(&mut command);
        }
        command.unsandboxed = self.unsandboxed == Some(true) && context.is_sandboxed();
        let timeout = Duration::from_secs_f64(*self.timeout_s.get_or_insert(seconds));
        let mut plan = plan_command(command, timeout, role, context);
        if let Action::Shell(shell) = &mut plan.action {
            shell.has_terminal = has_terminal;
        }
        Ok(plan)
    }
}

/// A command that the user typed or set up.
pub fn own_command(line: &str, timeout: Duration, role: Role, context: &Context) -> Prepared {
    let plan = plan_command(Assessment::of(line, false, context.workspace()), timeout, role, context);
    Prepared { arguments: serde_json::json!({ "command": line }), main_argument: Some("command"), plan }
}

pub(super) fn plan_command(mut command: Assessment, timeout: Duration, role: Role, context: &Context) -> Plan {
    if command.deletes() {
        context.view.disposable().mark_in(&mut command);
    }
    command.is_background = role == Role::Background;
    command.has_background_neighbours = !context.view.outputs().running().is_empty();
    for name in command.names() {
        context.view.consider_secrets(name);
    }
    // Only a sandbox makes it safe to believe that a command just reads.
    let least = if context.is_sandboxed() { Risk::Read } else { Risk::Execute };
    let command = Arc::new(command);
    let action =
        Action::Shell(Shell { command: command.clone(), timeout, role, has_terminal: false, notes: Vec::new() });
    let plan = Plan::new(command.line.clone(), command.risk().max(least), action);
    Plan { target: Target::Command(command), ..plan }
}
