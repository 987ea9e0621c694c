//! The command line, and the wiring between the agent and a front end.

mod acp;
mod arguments;
mod changes;
mod demo;
mod doctor;
mod drafts;
mod explain;
mod finding;
mod hooks;
mod manual;
mod mcp;
mod misuse;
mod output;
mod round_trip;
mod sessions;
mod start;
mod taken_up;
mod trust;
mod which;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use misuse::Misuse;
use output::{emit, say, warn};
use which::Which;

use crate::config::{Config, Settings};
use crate::protocol::{Mode, Opening};
use crate::sandbox::spawner;
use crate::ui;

/// The Jaro similarity above which a word is a slip for a command: `dif` is, `hello` and `login` are not.
const MISTYPED: f64 = 0.88;

pub fn main() -> ExitCode {
    // The first request waits for the spawner, so it does not wait to learn whether it is needed.
    spawner::start_early();
    let arguments = Arguments::try_parse().inspect_err(|_| spawner::stop()).unwrap_or_else(|error| error.exit());
    let error = match dispatch(arguments) {
        Ok(code) => return code,
        Err(error) => error,
    };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    warn(format!("belay: {error:#}"));
    ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
}

fn dispatch(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { command, task, project, config, continues, resume, settings } = arguments;
    let load = || Config::load(&project, config.as_deref(), settings.clone()).map_err(Misuse);
    let picks_session = resume.as_deref() == Some("");
    let opening =
        if continues || (resume.is_some() && !picks_session) { Opening::Resume(resume) } else { Opening::New };
    if let Some(meant) = task.as_deref().and_then(mistyped_command) {
        let advice = anyhow!("did you mean `belay {meant}`? A task of one word needs a full stop after it.");
        return Err(Misuse(advice).into());
    }
    if settings.apply_if_verified && !(matches!(command, Some(Command::Run { .. })) && load()?.mode() == Mode::Draft) {
        return Err(Misuse(anyhow!("--apply-if-verified is for `belay run --mode draft`")).into());
    }
    if settings.attempts.is_some() && load()?.mode() != Mode::Draft {
        return Err(Misuse(anyhow!("--attempts needs --mode draft, because each attempt works on a fork")).into());
    }
    if settings.attempts.is_none() && !settings.attempt_models.is_empty() {
        return Err(Misuse(anyhow!("--attempt-model needs --attempts N")).into());
    }
    match command {
        None => screen_or_demo(load()?, &opening, ui::Start { task, picks_session, ..Default::default() }),
        Some(Command::Run { .. }) if picks_session => {
            Err(Misuse(anyhow!("--resume needs an id here; `belay sessions` lists them")).into())
        }
        Some(Command::Run { task, json }) => start::headless(load()?, &opening, task, json),
        Some(Command::Acp) if opening != Opening::New || picks_session => {
            Err(Misuse(anyhow!("the editor chooses the session, so leave out --continue and --resume")).into())
        }
        Some(Command::Acp) => acp::run(acp::Flags { project, file: config, settings }),
        Some(Command::Log { which, form }) => sessions::log(&load()?, &which, form.json),
        Some(Command::Sessions(form)) => sessions::list(&load()?, form.json),
        Some(Command::Doctor { live }) => doctor::run(&load()?, live),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "belay", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
        Some(Command::Demo { example }) => demo::run(example, config.as_deref(), settings),
        Some(Command::Diff(arguments)) => changes::diff(&load()?, &arguments),
        Some(Command::Apply(arguments)) => drafts::apply(&load()?, &arguments),
        Some(Command::Discard(which)) => drafts::discard(&load()?, &which),
        Some(Command::Revert(arguments)) => changes::revert(&load()?, &arguments),
        Some(Command::Explain { command, form }) => explain::run(&load()?, &command, form.json),
        Some(Command::Mcp(action)) => mcp::run(&load()?, &action),
        Some(Command::Trust) => trust::run(&load()?),
        Some(Command::Help { topic }) => manual::show(topic.as_deref()),
    }
}

/// The command that a task of one word was probably meant to be.
fn mistyped_command(task: &str) -> Option<String> {
    if !task.chars().all(char::is_alphabetic) {
        return None;
    }
    let top = Arguments::command();
    let mut names = top.get_subcommands().map(clap::Command::get_name);
    names.find(|name| strsim::jaro(task, name) > MISTYPED).map(String::from)
}

/// Opens the screen, or offers the demo where no model can be found.
fn screen_or_demo(config: Config, opening: &Opening, start: ui::Start) -> Result<ExitCode> {
    start::require_terminal()?;
    let runtime = start::runtime()?;
    match start::find_model(&runtime, &config)? {
        Some(model) => start::show(runtime, config, model, opening, start),
        None if runtime.block_on(ui::offer_demo())? => demo::run(demo::Example::Coding, None, Settings::default()),
        None => Ok(ExitCode::SUCCESS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_for_a_command_is_caught_and_another_word_is_a_task() {
        for (typed, meant) in
            [("dif", "diff"), ("logs", "log"), ("dmeo", "demo"), ("doctir", "doctor"), ("session", "sessions")]
        {
            assert_eq!(mistyped_command(typed).as_deref(), Some(meant));
        }
        for task in ["hello", "login", "review", "test", "explore", "complete", "diff."] {
            assert_eq!(mistyped_command(task), None, "{task}");
        }
    }
}
