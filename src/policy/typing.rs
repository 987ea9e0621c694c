//! Text that is typed into a running command, and what a shell would make of it.

use std::path::PathBuf;
use std::sync::Arc;

use super::class::Class;
use super::command::{Assessment, Step};
use super::words::is_in;
use crate::protocol::Risk;
use crate::sandbox::Grants;
use crate::shell::{self, Part};
use crate::workspace::Workspace;

const SHELLS: &str = "bash sh dash ash zsh ksh mksh fish csh tcsh nu pwsh";
const PLAIN_SHELL_OPTIONS: &str = "-i -l -il -li --login --norc --noprofile";
/// Each starts a shell unless it is told otherwise.
const SHELL_STARTERS: &str = "script su ssh tmux screen nix-shell chroot unshare nsenter";
const ENVIRONMENT_MANAGERS: &str = "poetry pipenv hatch pixi nix devbox guix adb";
/// After these, a line no longer means what it says.
const REDEFINERS: &str = "alias bind fc";
const INTERRUPT: char = '\x03';
const END_OF_INPUT: char = '\x04';

#[derive(Clone, Debug)]
pub struct Typing {
    pub running: Arc<Assessment>,
    /// The running command's.
    pub grants: Grants,
    /// It works on the real files, while the task works in a draft.
    pub is_outside_draft: bool,
    /// What a shell would run. `None` for any other program.
    pub command: Option<Assessment>,
}

impl Typing {
    pub fn risk(&self) -> Risk {
        self.command.as_ref().map_or(Risk::Execute, |command| command.risk().max(Risk::Execute))
    }
}

/// What earlier input has left in a shell, and gives the next its meaning.
#[derive(Clone, Debug)]
pub struct ShellState {
    folder: PathBuf,
    /// Typed, but not yet entered.
    unfinished: String,
}

impl ShellState {
    /// `None` unless the command may be a shell that reads what is typed.
    pub fn of(command: &Assessment) -> Option<Self> {
        let state = Self { folder: command.last_folder.clone(), unfinished: String::new() };
        command.steps.iter().any(may_be_a_shell).then_some(state)
    }

    /// The command that `input` makes, with what was typed before it, and the state afterwards.
    pub fn read(&self, input: &str, workspace: &Workspace) -> (Assessment, Self) {
        let input = input.replace("\r\n", "\n").replace('\r', "\n");
        let all = format!("{}{input}", self.unfinished);
        // Ctrl-C drops the line so far, but what was entered before it may have run.
        let line = all.replace(INTERRUPT, "\n");
        let line = line.trim_end_matches(END_OF_INPUT);
        let mut command = Assessment::starting_in(&self.folder, line, workspace);
        if let Some(why) = why_unclear(line, &command) {
            command.add_unclear_step(why);
        }
        let entered =
            line.rmatch_indices('\n').find(|(at, _)| !line[..*at].ends_with('\\')).map_or(0, |(at, _)| at + 1);
        let folder = Assessment::starting_in(&self.folder, &line[..entered], workspace).last_folder;
        (command, Self { folder, unfinished: line[entered..].into() })
    }
}

/// A bare shell cannot be understood, because its input could be anything. At the end of a line that gets a terminal,
/// its input is what is typed, which is judged then. So there it counts as any other program.
pub fn accept_typed_shell(command: &mut Assessment) {
    let (before, last) = command.line.rsplit_once("&&").unwrap_or(("", &command.line));
    let mut words = last.trim().split(' ');
    let is_bare = words
        .next()
        .is_some_and(|program| is_in(SHELLS, program.trim_start_matches("/usr").trim_start_matches("/bin/")))
        && words.all(|option| is_in(PLAIN_SHELL_OPTIONS, option));
    if !is_bare || command.steps.len() != shell::parse(before).len() + 1 {
        return;
    }
    let Some(Part::Command(mut simple)) = shell::parse(&format!(": {last}")).pop() else { return };
    simple.words.remove(0);
    simple.outer_words = simple.words.clone();
    simple.source = last.trim().into();
    simple.offset = None;
    if let Some(step) = command.steps.last_mut() {
        step.part = Part::Command(simple);
        step.class = Class::Runs;
    }
}

fn may_be_a_shell(step: &Step) -> bool {
    let simple = match &step.part {
        Part::Command(simple) => simple,
        Part::Redirect { .. } => return false,
        // A bare `bash` is one of these, and so is `$SHELL`.
        Part::Opaque(_) => return true,
    };
    let is_shell = |word: &str| is_in(SHELLS, word.rsplit('/').next().unwrap_or(word));
    let arguments = simple.arguments();
    if is_shell(simple.program()) {
        return arguments.first().is_none_or(|first| first.starts_with(['-', '+']));
    }
    // As in `uv run bash` and `poetry shell`.
    let last_operand = arguments.iter().rfind(|word| !word.starts_with('-'));
    let opens_one =
        |word: &&str| is_shell(word) || (*word == "shell" && is_in(ENVIRONMENT_MANAGERS, simple.base_name()));
    is_in(SHELL_STARTERS, simple.base_name()) || last_operand.is_some_and(opens_one)
}

/// A shell on a terminal edits and expands a line before it reads it.
fn why_unclear(line: &str, command: &Assessment) -> Option<&'static str> {
    let recalls = |after: &str| after.starts_with(|next: char| next.is_alphanumeric() || "!-$*^?#:".contains(next));
    if line.contains(|letter: char| letter.is_control() && letter != '\n') {
        Some("it has keys that edit or complete the line")
    } else if line.split('!').skip(1).any(recalls)
        || line.contains("!!")
        || line.lines().any(|each| each.starts_with('^'))
    {
        Some("it may recall an earlier line")
    } else if command.programs().any(|program| is_in(REDEFINERS, program)) {
        Some("it changes what later lines mean")
    } else {
        None
    }
}
