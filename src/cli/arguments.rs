//! The commands and flags. Their comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::changes::{DiffArguments, RevertArguments};
use super::demo::Example;
use super::drafts::ApplyArguments;
use super::mcp;
use super::which::Which;
use crate::config::Settings;

const EXAMPLES: &str = "\
Examples:
  belay                                   open the screen in this folder
  belay demo                              try it without a model
  belay --mode draft                      let it work freely on a draft, and review once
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
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A task to start the screen with
    pub task: Option<String>,
    /// The project
    #[arg(short = 'C', global = true, value_name = "DIR", default_value = ".")]
    pub project: PathBuf,
    /// One more settings file, trusted because you name it
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Go on with the newest session
    #[arg(long = "continue", global = true, conflicts_with = "resume")]
    pub continues: bool,
    /// Go on with a session; without an id, pick one
    #[arg(long, global = true, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub resume: Option<String>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
pub enum Command {
    /// Do one task without the screen: the answer on stdout, progress and the report on stderr
    Run {
        /// The task, or - to read it from stdin
        task: String,
        /// Print events instead of the answer, one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Serve an editor, by the Agent Client Protocol on stdin and stdout
    Acp,
    /// Try Belay on a throwaway copy of an example, with a scripted model unless you name one
    Demo {
        #[arg(default_value = "coding")]
        example: Example,
    },
    /// Print a session's pending draft, or else its net changes, as a patch that `git apply` takes
    Diff(DiffArguments),
    /// Apply a session's draft to your files: all of it, or some files
    Apply(ApplyArguments),
    /// Drop a session's draft
    Discard(Which),
    /// Take changes back: all of them, some files', or one call's
    Revert(RevertArguments),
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
    /// Log in to an MCP server, or out
    #[command(subcommand)]
    Mcp(mcp::Action),
    /// Check the settings, the model, the sandbox and the terminal
    Doctor {
        /// Also have the model call a tool and use the result, in two small requests
        #[arg(long)]
        live: bool,
    },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Read the manual
    Help { topic: Option<String> },
}

#[derive(clap::Args)]
pub struct Form {
    /// Print JSON, one object a line
    #[arg(long)]
    pub json: bool,
}
