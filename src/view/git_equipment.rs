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

pub struct GitEquipment<'a> {
    workspace: &'a Workspace,
    command: &'a Assessment,
    /// What was granted, and the means to check signatures if the command does that.
    access: Access,
    paths_to_read: Vec<PathBuf>,
}

impl<'a> GitEquipment<'a> {
    pub fn new(workspace: &'a Workspace, command: &'a Assessment, grants: &Grants) -> Self {
        let mut access = Access::clone(&grants.git_access);
        let mut paths_to_read = Vec::new();
        if command.uses_git() {
            let setup = Setup::read(workspace, workspace.project());
            if access.signing.is_some() || verifier::is_wanted(&command.line, &setup) {
                access.verifiers = verifier::users_own(&setup);
            }
            // From a subfolder, git still looks at the whole work tree.
            paths_to_read.extend(workspace.repository().map(|repository| repository.top));
            for file in setup.needed_for_reading() {
                let folder = file.parent().into_iter();
                paths_to_read.extend(folder.flat_map(|folder| toolchains::beside(folder, &workspace.home)));
                paths_to_read.push(file);
            }
            if !access.is_empty() {
                paths_to_read.extend(own_binary());
            }
        }
        Self { workspace, command, access, paths_to_read }
    }

    /// What git has to be able to read, besides the project.
    pub fn paths_to_read(&self) -> &[PathBuf] {
        &self.paths_to_read
    }

    /// Whoever runs the command has to answer the questions that this returns.
    pub fn fit(
        self,
        contained: &mut Contained,
        grants: &Grants,
        redactor: &Arc<Redactor>,
    ) -> io::Result<Option<LoginQuestions>> {
        let Self { workspace, command, access, .. } = self;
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
        if access.is_empty() {
            return Ok(None);
        }
        git::use_stand_ins(&mut contained.environment, &access, &own_binary()?);
        let (asker, questions) = (grants.network != NetworkGrant::Open).then(logins::channel).unzip();
        contained.hand_down(git::broker::start(access, asker, workspace, redactor.clone())?);
        Ok(questions)
    }
}

/// After an upgrade during the session, it is the new one.
fn own_binary() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}
