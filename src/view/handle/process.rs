//! A process in a view: what comes before it starts, and the commit once it has ended.

use std::io;
use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::{View, blocking};
use crate::git::logins::LoginQuestions;
use crate::policy::{Assessment, Typing};
use crate::process::{Launch, Started, Warden, Wardens};
use crate::protocol::{Notice, SandboxLevel};
use crate::sandbox::network::Watch;
use crate::sandbox::{self, Contained, Grants, Hint, Reach};
use crate::view::checks::CheckResults;
use crate::view::git_equipment::GitEquipment;
use crate::view::hints::{self, Printed};
use crate::view::store::Cause;
use crate::view::track::{Writer, WriterId};
use crate::view::work::{Committed, Work};

/// What is about to run in a view, or to work on its files from elsewhere.
pub struct ProcessRequest {
    pub cause: Cause,
    pub command: Option<Arc<Assessment>>,
    /// In place of a command: input to one that runs already.
    pub typing: Option<Arc<Typing>>,
    /// `None` for a server, which Belay neither starts for the call nor contains.
    pub reach: Option<Reach>,
    pub grants: Grants,
    pub may_write: bool,
    pub is_background: bool,
    pub holds_check: bool,
}

/// From just before a process starts until what it changed is committed.
pub struct Process {
    contained: Contained,
    /// It enters the sandbox while the baseline is made durable.
    warden: parking_lot::Mutex<Option<Warden>>,
    login_questions: parking_lot::Mutex<Option<LoginQuestions>>,
    command: Option<Arc<Assessment>>,
    writer: Option<WriterId>,
    may_write: bool,
    /// For checks that cannot write.
    digest_before: Option<u64>,
    _write_lock: Option<OwnedMutexGuard<()>>,
}

impl Process {
    pub fn take_login_questions(&self) -> Option<LoginQuestions> {
        self.login_questions.lock().take()
    }

    pub fn watch(&self, is_published: bool) -> Option<Watch> {
        self.contained.watch(is_published)
    }

    /// Words for the model, if the sandbox is the likely cause of what the output shows.
    pub fn blame(&self, output: &str, has_failed: bool, can_ask: bool) -> Option<String> {
        self.contained.blame(output, has_failed, can_ask)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("It could not be started: {0}.")]
    Sandbox(io::Error),
    #[error("Not run, because its changes could not be recorded: {0}.")]
    Record(io::Error),
}

impl View {
    /// Contains the process and, if it may write, makes sure that what it changes can be taken back.
    pub async fn prepare(&self, request: ProcessRequest, cancel: &CancellationToken) -> Result<Process, PrepareError> {
        let mut write_lock = None;
        if request.may_write {
            write_lock = Some(self.write_lock.clone().lock_owned().await);
        }
        let is_background = request.is_background;
        let view = self.clone();
        let cancel = cancel.clone();
        let process = blocking(move || view.prepare_now(request, &cancel)).await?;
        Ok(Process { _write_lock: write_lock.filter(|_| !is_background), ..process })
    }

    fn prepare_now(&self, request: ProcessRequest, cancel: &CancellationToken) -> Result<Process, PrepareError> {
        let ProcessRequest { cause, command, typing, reach, mut grants, may_write, is_background, holds_check } =
            request;
        let git = command.as_deref().map(|command| GitEquipment::new(self.workspace(), command, &grants));
        if let Some(git) = &git {
            grants.read.extend_from_slice(git.paths_to_read());
        }
        if reach == Some(Reach::Project) && self.sandbox_level() == SandboxLevel::Full {
            for program in command.iter().flat_map(|command| command.programs()) {
                sandbox::make_cache_for(program, &self.workspace().home);
            }
        }
        let mut contained = match reach {
            Some(reach) => self.compartment.contain(self.workspace(), reach, &grants).map_err(PrepareError::Sandbox)?,
            None => self.sandbox.uncontained(),
        };
        if self.is_overlay_within_repository() {
            // Git would stop looking for the repository at the overlay's edge.
            contained.environment.push(("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into()));
        }
        let mut login_questions = None;
        if let Some(git) = git {
            login_questions = git.fit(&mut contained, &grants, self.redactor()).map_err(PrepareError::Sandbox)?;
        }
        for warning in contained.warnings() {
            self.events.notify(Notice::SandboxFault(warning.clone()));
        }
        let digest_before = holds_check.then(|| self.contents.digest_before_check(may_write, cancel)).flatten();
        let mut warden = None;
        let mut brief = |contained: &Contained| {
            if reach.is_some() && warden.is_none() {
                warden = self.wardens.brief(self.workspace().project(), contained);
            }
        };
        let mut id = None;
        if may_write {
            let is_confined = contained.is_confined();
            let writer = Writer {
                cause,
                command: command.clone(),
                typing,
                is_background,
                is_confined,
                may_write_git: grants.git,
                named_settings: grants.git_settings.named,
                guarded: Vec::new(),
                overwrites: Vec::new(),
            };
            id = self.contents.start(writer, &mut contained, &mut brief, cancel).map_err(PrepareError::Record)?;
        }
        brief(&contained);
        if holds_check {
            self.contents.watch_dependencies();
        }
        Ok(Process {
            contained,
            warden: warden.into(),
            login_questions: login_questions.into(),
            command,
            writer: id,
            may_write,
            digest_before,
            _write_lock: None,
        })
    }

    fn is_overlay_within_repository(&self) -> bool {
        let workspace = self.workspace();
        !self.compartment.project_layers().is_empty()
            && workspace.repository().is_some_and(|repository| repository.top != workspace.project())
    }

    pub async fn start(&self, process: &Process, launch: Launch) -> io::Result<Started> {
        let briefed = process.warden.lock().take();
        Wardens::start(briefed, launch, self.workspace().project(), &process.contained).await
    }

    /// For while the model thinks. Beside a short command, this work would take its core.
    pub fn expect_command(&self) {
        self.wardens.expect_another(self.sandbox.domain());
    }

    /// What the process was kept from, as far as its output shows. It looks at a few paths.
    pub fn hints(&self, process: &Process, printed: Printed) -> Vec<Hint> {
        hints::find(&self.sandbox, &process.contained, process.command.as_deref(), self.workspace(), printed)
    }

    /// The process has ended, with these checks in it.
    pub async fn commit_process(
        &self,
        process: Process,
        checks: CheckResults,
        cancel: &CancellationToken,
    ) -> Committed {
        let mut committed = Committed::default();
        if process.may_write || !checks.results.is_empty() {
            let work = Work::Process { writer: process.writer, digest_before: process.digest_before, checks };
            committed = self.commit(work, cancel).await.unwrap_or_default();
        }
        committed
    }
}
