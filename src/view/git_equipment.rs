//! Fits a command's containment out with what its git needs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::git::logins::{self, LoginQuestions};
use crate::git::{self, Access, Setup, verifier};
use crate::policy::Assessment;
use crate::redact::Redactor;
use crate::sandbox::{Contained, Grants, NetworkGrant, toolchains};
use crate::workspace::Workspace;

/// What git has to be able to read, besides the project.
pub fn paths_to_read(workspace: &Workspace, command: &Assessment, grants: &Grants) -> Vec<PathBuf> {
    // From a subfolder, git still looks at the whole work tree.
    let mut paths: Vec<_> = workspace.repository().map(|repository| repository.top).into_iter().collect();
    for file in Setup::read(workspace, workspace.project()).needed_for_reading() {
        paths.extend(file.parent().into_iter().flat_map(|folder| toolchains::beside(folder, &workspace.home)));
        paths.push(file);
    }
    if !access(workspace, command, grants).is_empty() {
        paths.extend(own_binary());
    }
    paths
}

/// What was granted, and the means to check signatures if the command does that.
fn access(workspace: &Workspace, command: &Assessment, grants: &Grants) -> Access {
    let mut access = Access::clone(&grants.git_access);
    if command.uses_git() {
        let setup = Setup::read(workspace, workspace.project());
        if access.signing.is_some() || verifier::is_wanted(&command.line, &setup) {
            access.verifiers = verifier::users_own(&setup);
        }
    }
    access
}

/// After an upgrade during the session, it is the new one.
fn own_binary() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}

/// Whoever runs the command has to answer the questions that this returns.
pub fn fit(
    contained: &mut Contained,
    workspace: &Workspace,
    command: &Assessment,
    grants: &Grants,
    redactor: &Arc<Redactor>,
) -> io::Result<Option<LoginQuestions>> {
    if !contained.is_confined() {
        return Ok(None);
    }
    if grants.git_settings.is_open {
        contained.open_git_settings(grants.git_settings.with_lfs_hooks);
    }
    if !grants.git
        && let Some(repository) = workspace.repository()
        && repository.common_dir.join("lfs").exists()
    {
        if command.uses_git() {
            // git-lfs sets the mode of each temporary file.
            contained.let_modes_change();
        }
        git::use_private_lfs_store(&mut contained.environment, &repository, command.only_reads());
    }
    let access = access(workspace, command, grants);
    if access.is_empty() {
        return Ok(None);
    }
    git::use_stand_ins(&mut contained.environment, &access, &own_binary()?);
    let (asker, questions) = (grants.network != NetworkGrant::Open).then(logins::channel).unzip();
    contained.hand_down(git::broker::start(access, asker, workspace, redactor.clone())?);
    Ok(questions)
}
