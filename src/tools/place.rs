//! Where a file tool's path lies. File tools reach the same places as a command that only reads.

use std::path::{Path, PathBuf};

use crate::sandbox;
use crate::view::{Tree, View};
use crate::workspace::{Access, Refusal};

#[derive(Clone)]
pub enum Place {
    /// With the added folders.
    Project,
    /// The temporary folder that the view's commands share. The tree shows it as they see it.
    Tmp(Tree),
    /// Installed programs and their sources, for a read.
    Installed,
    /// Anywhere else. The user is asked.
    Outside,
}

/// Read by Belay, these would show its own process and terminal, and not a command's.
const OWN_TO_A_PROCESS: [&str; 2] = ["/proc", "/dev"];

/// The place and the name of what `given` leads to.
pub fn find(view: &View, given: &str, access: Access, can_ask: bool) -> Result<(Place, PathBuf), Refusal> {
    let workspace = view.workspace();
    let mut real = workspace.real_path(given, access)?;
    if !workspace.contains(&real)
        && let Some((tmp, tree)) = view.tmp()
    {
        let as_commands_see_it = tree.workspace().real_path(given, access)?;
        if !tmp.holds(&as_commands_see_it) {
            real = as_commands_see_it;
        } else if tree.workspace().has_entry(&as_commands_see_it) || !workspace.has_entry(&real) {
            let name = tree.workspace().admit(given, &as_commands_see_it, access)?;
            return Ok((Place::Tmp(tree), name));
        }
    }
    let place = place_of(view, &real, access);
    if matches!(place, Place::Outside) {
        if OWN_TO_A_PROCESS.iter().any(|folder| real.starts_with(folder)) {
            return Err(Refusal::Forbidden(format!("{given} is outside the project, and only a command can use it")));
        }
        if !can_ask {
            return Err(workspace.refuse_as_outside(given, &real));
        }
    }
    Ok((place, workspace.admit(given, &real, access)?))
}

fn place_of(view: &View, real: &Path, access: Access) -> Place {
    let workspace = view.workspace();
    if workspace.contains(real) || workspace.is_unconfined() {
        Place::Project
    } else if access == Access::Read && sandbox::is_installed(workspace, real) {
        Place::Installed
    } else {
        Place::Outside
    }
}
