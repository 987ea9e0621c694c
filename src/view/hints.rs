//! Gathers what is known of a process that has ended, to say what it was kept from.

use std::time::SystemTime;

use crate::policy::{Assessment, Sources};
use crate::sandbox::missed_variables::{self, Usage};
use crate::sandbox::{Contained, Evidence, Hint, Sandbox};
use crate::workspace::Workspace;

/// How a process went.
pub struct Printed<'a> {
    pub output: &'a str,
    pub has_failed: bool,
    pub started_at: SystemTime,
}

pub fn find(
    sandbox: &Sandbox,
    contained: &Contained,
    command: Option<&Assessment>,
    workspace: &Workspace,
    Printed { output, has_failed, started_at }: Printed,
) -> Vec<Hint> {
    let no_command = Assessment::default();
    let only_reads = command.is_some_and(Assessment::only_reads);
    let command = command.unwrap_or(&no_command);
    let sources = Sources::of(command, workspace, started_at);
    let mut hints = contained.hints(&Evidence {
        output,
        has_failed,
        workspace,
        folder: command.steps.last().map_or(workspace.project(), |step| &step.folder),
        line: &command.line,
        is_quoted: &|line| sources.spell_out(line) || sources.show(line),
    });
    let mut withheld = sandbox.withheld_variables();
    withheld.retain(|name| contained.environment.iter().all(|(given, _)| given != name.as_str()));
    let usage = Usage {
        shell_code: &sources.shell_code,
        other_code: &sources.other_code,
        // It may print any name from a file.
        output: if only_reads { "" } else { output },
        has_failed,
        is_quoted: &|line| sources.show(line),
    };
    hints.extend(missed_variables::hint(withheld, &usage));
    hints
}
