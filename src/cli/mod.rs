//! The command line, and the wiring between the agent and a front end.

mod changes;
mod demo;
mod doctor;
mod explain;
mod manual;
mod sessions;
mod start;
mod trust;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::{Config, Settings};
use crate::journal::Session;
use crate::protocol::Opening;
use crate::text::visible::visible;

const EXAMPLES: &str = "\
Examples:
  belay                                   open the screen in this folder
  belay demo                              try it without a model
  belay run 'fix the failing test' --mode auto
  belay run 'tidy up' --check 'make test' --writable 'src/**' --mode auto
  belay --continue                        go on with the newest session
  belay explain 'make && git push'        see what would ask, and why
  belay diff | less                       what the newest session changed
  belay revert src/main.rs                take one file's changes back
  belay help using                        the manual; `belay help` lists its pages";

/// A terminal coding agent: you approve effects, and every change can be taken back.
#[derive(Parser)]
#[command(name = "belay", version, after_help = EXAMPLES, disable_help_subcommand = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// A task to start the screen with
    task: Option<String>,
    /// The project
    #[arg(short = 'C', global = true, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// One more settings file, trusted because you name it
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Go on with the newest session
    #[arg(long = "continue", global = true, conflicts_with = "resume")]
    continues: bool,
    /// Go on with a session; without an id, pick one
    #[arg(long, global = true, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    resume: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Do one task without the screen: the answer on stdout, progress and the report on stderr
    Run {
        /// The task, or - to read it from stdin
        task: String,
        /// Print events instead of the answer, one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Try Belay on a throwaway copy of an example, with a scripted model unless you name one
    Demo {
        #[arg(default_value = "coding")]
        example: demo::Example,
    },
    /// Print a session's net changes as a patch that `git apply` takes
    Diff(Which),
    /// Take changes back: all of them, some files', or one call's
    Revert(changes::RevertArguments),
    /// Print a session's audit record, a call a line
    Log {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        form: Form,
    },
    /// List this project's sessions, newest first
    Sessions(Form),
    /// Show how the policy judges a shell command, and why; runs nothing
    Explain {
        command: String,
        #[command(flatten)]
        form: Form,
    },
    /// Trust this project's settings, and print what they grant
    Trust,
    /// Check the settings, the model, the sandbox and the terminal
    Doctor,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Read the manual
    Help { topic: Option<String> },
}

#[derive(clap::Args)]
struct Which {
    /// The session [default: the newest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

impl Which {
    fn find(&self, config: &Config) -> Result<Session> {
        let session = Session::find(&config.project_state(), self.session.as_deref());
        if self.session.is_some() { Ok(session.map_err(Misuse)?) } else { session }
    }
}

#[derive(clap::Args)]
struct Form {
    /// Print JSON, one object a line
    #[arg(long)]
    json: bool,
}

/// Marks an error as one of usage or settings, which has an exit status of its own.
#[derive(Debug)]
struct Misuse(anyhow::Error);

impl std::fmt::Display for Misuse {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:#}", self.0)
    }
}

impl std::error::Error for Misuse {}

/// Prints a line for the user. A closed pipe is an error to return, not a reason to panic.
fn say(line: impl AsRef<str>) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{}", visible(line.as_ref()))
}

fn emit(object: &serde_json::Value) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{object}")?)
}

fn warn(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", visible(line.as_ref()));
}

pub fn main() -> ExitCode {
    dispatch(Arguments::parse()).unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        warn(format!("belay: {error:#}"));
        ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
    })
}

fn dispatch(Arguments { command, task, project, config, continues, resume, settings }: Arguments) -> Result<ExitCode> {
    if matches!(command, None | Some(Command::Run { .. })) {
        crate::sandbox::spawner::start_early();
    }
    let load = || Config::load(&project, config.as_deref(), settings.clone()).map_err(Misuse);
    let picks_session = resume.as_deref() == Some("");
    let opening =
        if continues || (resume.is_some() && !picks_session) { Opening::Resume(resume) } else { Opening::New };
    let top = Arguments::command();
    let is_near = |meant: &&str| {
        task.as_ref()
            .is_some_and(|word| word.chars().all(char::is_alphabetic) && crate::text::likeness(word, meant) > 0.8)
    };
    if let Some(meant) = top.get_subcommands().map(clap::Command::get_name).find(is_near) {
        return Err(Misuse(anyhow::anyhow!(
            "did you mean `belay {meant}`? A task of one word needs a full stop after it."
        ))
        .into());
    }
    match command {
        None => start::screen(load()?, &opening, crate::ui::Start { task, picks_session, ..Default::default() }),
        Some(Command::Run { .. }) if picks_session => {
            Err(Misuse(anyhow::anyhow!("--resume needs an id here; `belay sessions` lists them")).into())
        }
        Some(Command::Run { task, json }) => start::headless(load()?, &opening, task, json),
        Some(Command::Log { which, form }) => sessions::log(&load()?, &which, form.json),
        Some(Command::Sessions(form)) => sessions::list(&load()?, form.json),
        Some(Command::Doctor) => doctor::run(&load()?),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "belay", &mut script);
            Ok(std::io::stdout().write_all(&script).map(|()| ExitCode::SUCCESS)?)
        }
        Some(Command::Demo { example }) => demo::run(example, config.as_deref(), settings),
        Some(Command::Diff(which)) => changes::diff(&load()?, &which),
        Some(Command::Revert(arguments)) => changes::revert(&load()?, &arguments),
        Some(Command::Explain { command, form }) => explain::run(&load()?, &command, form.json),
        Some(Command::Trust) => trust::run(&load()?),
        Some(Command::Help { topic }) => manual::show(topic.as_deref()),
    }
}
