//! Which commands can do their work inside a draft.

use super::class::Class;
use super::command::{Assessment, Step};
use super::words::{is_in, operands};
use super::{git, installs};
use crate::workspace::repository::Repository;

/// These change only the index, the stash and the files, all of which are the draft's own.
const ON_FILES: &str = "add stage restore rm mv apply update-index checkout-index";
/// These talk to a remote, and change nothing in the project's repository.
const APART: &str = "clone ls-remote";

/// Whether it leaves the sandbox, moves a branch, reaches a remote or changes git's settings.
pub fn needs_real_files(command: &Assessment) -> bool {
    command.unsandboxed || command.steps.iter().any(|step| step.class.writes_git() && !stays_in_draft(step, command))
}

/// Whether it commits, switches or the like, and so goes on from what is staged.
pub fn writes_repository(command: &Assessment) -> bool {
    command.steps.iter().any(|step| step.class == Class::WritesGit && !stays_in_draft(step, command))
}

/// Whether a draft lets the step run unasked. A connection that it makes asks for itself.
pub(super) fn runs_unasked(step: &Step) -> bool {
    // The only outside path that an install writes is its destination, which then stays closed.
    let only_implies_paths =
        step.simple().is_some_and(installs::keeps_to_environment) && step.outside.iter().all(|each| each.is_written);
    (step.outside.is_empty() || only_implies_paths) && step.class != Class::ActsOutside
}

fn stays_in_draft(step: &Step, command: &Assessment) -> bool {
    let Some(simple) = step.simple() else { return false };
    let all = simple.arguments();
    let Some((&verb, arguments)) = git::subcommand(&all).split_first() else { return true };
    // The private `/tmp` holds only repositories that commands have made.
    if step.folder.starts_with("/tmp") && !step.folder.starts_with(&command.folder) {
        return step.outside.is_empty();
    }
    let operands = operands(arguments);
    let names_paths = arguments.contains(&"--") && arguments.last() != Some(&"--");
    let are_all_files = || operands.iter().all(|word| *word == "HEAD" || step.folder.join(word).exists());
    // Git takes a name that is both for the branch.
    let switches = || Repository::around(&step.folder).is_some_and(|repository| repository.has_ref(operands[0]));
    let is_on_files = match verb {
        "stash" => operands.first() != Some(&"branch"),
        "reset" => names_paths || are_all_files(),
        "checkout" => names_paths || (arguments == operands && !operands.is_empty() && are_all_files() && !switches()),
        _ => is_in(ON_FILES, verb),
    };
    // A draft cannot hold the `.git` files of a clone's submodules.
    if verb == "clone" && arguments.iter().any(|word| word.starts_with("--recurs")) {
        return false;
    }
    // From a subfolder, a stash would rewrite files of the work tree that are no part of the draft.
    is_in(APART, verb) || (is_on_files && step.outside.iter().all(|each| !each.is_written))
}
