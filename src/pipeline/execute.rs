//! Carries out a call that the gate has cleared.

use std::convert::Infallible;
use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::caller::{Caller, Returned};
use super::case::Case;
use super::command::{Command, SETTLING};
use super::connection_call::Referee;
use super::connections::Connections;
use super::gate::Cleared;
use super::hooks::Printed;
use super::inquiries::Inquiries;
use super::job::{self, Job, MIDDLE_IS_CUT};
use super::staging;
use crate::policy::Target;
use crate::protocol::{CallId, Ending, Origin, Outcome, Status};
use crate::sandbox::{Grants, Reach};
use crate::text;
use crate::tools::{Action, Audience, Errand, Landing, Place, Program, Remote, Role, Shell};
use crate::view::{
    Cause, CheckResults, CommitError, Edit, Fork, NotApplied, ProcessRequest, Staged, blocking, write_unrecorded,
};

pub struct Executed {
    pub outcome: Outcome,
    /// The files whose content a file tool has written.
    pub edited: Vec<PathBuf>,
    /// Of a hook.
    pub printed: Option<Printed>,
    /// The user's answer to a question.
    pub answer: Option<String>,
    /// Holds a delegate's work, which has yet to pass the gate.
    pub fork: Option<Fork>,
    /// Why a hook on a delegate's call ends the task.
    pub halt: Option<String>,
}

pub async fn execute(cleared: Cleared, caller: &Caller, referee: Referee, cancel: &CancellationToken) -> Executed {
    let Case { view: call, plan, grants, preview, leaves_draft, staged, .. } = cleared.into_case();
    // A draft holds only the project.
    let is_outside = matches!(plan.place, Place::Outside);
    let caller = &if leaves_draft || is_outside { caller.on_real_files() } else { caller.clone() };
    let mut work = Work {
        caller,
        id: call.id.clone(),
        origin: call.origin,
        cancel,
        edited: Vec::new(),
        printed: None,
        answer: None,
        fork: None,
        halt: None,
    };
    let approvals = referee.approvals.clone();
    let connections = || Connections::new(referee, caller, &call, &grants);
    let done = match (preview, plan.action) {
        (Some(preview), _) => preview.commit(caller.view(), work.cause()).await.map_err(not_committed),
        (None, Action::Read(read)) => work.read(read).await,
        (None, Action::Edit { edit, says, is_whole_file }) => work.edit(plan.place, edit, says, is_whole_file).await,
        (None, Action::Shell(shell)) => work.shell(shell, &staged, connections(), grants).await,
        (None, Action::Program(program)) => work.program(program, connections()).await,
        (None, Action::Hook { program, is_background }) => work.hook(program, is_background, connections()).await,
        (None, Action::Remote(remote)) => work.remote(remote, plan.target).await,
        (None, Action::Ask { question, options }) => work.ask(&approvals.inquiries, question, options).await,
        (None, Action::Delegate(errand)) => work.delegate(errand).await,
        (None, Action::Land(landing)) => work.land(*landing).await,
    };
    let Work { edited, printed, answer, fork, halt, .. } = work;
    Executed { outcome: done.unwrap_or_else(|unfinished| unfinished), edited, printed, answer, fork, halt }
}

fn not_committed(error: CommitError) -> Outcome {
    let status = if matches!(error, CommitError::Forbidden { .. }) { Status::Denied } else { Status::Failed };
    if error.still_changed().is_empty() {
        let advice = if error.is_stale() { " Read it again." } else { "" };
        return Outcome::noted(status, format!("Nothing was written: {error}.{advice}"));
    }
    let names = text::list_some(error.still_changed().iter().map(|name| name.display()), 12);
    let words = format!("Only part of it was written: {error}. These could not be put back: {names}.");
    Outcome::noted(status, words).with_unknown_effect()
}

/// One call at work. In each method, an error is the outcome of a call that did not get to its end.
struct Work<'a> {
    caller: &'a Caller,
    id: CallId,
    origin: Origin,
    cancel: &'a CancellationToken,
    edited: Vec<PathBuf>,
    printed: Option<Printed>,
    answer: Option<String>,
    fork: Option<Fork>,
    halt: Option<String>,
}

impl Work<'_> {
    fn cause(&self) -> Cause {
        Cause::Call { task: self.caller.task, id: self.caller.part_of.as_ref().unwrap_or(&self.id).clone() }
    }

    async fn read(
        &self,
        read: Box<dyn FnOnce(&CancellationToken) -> Outcome + Send + Sync>,
    ) -> Result<Outcome, Outcome> {
        let cancel = self.cancel.clone();
        let outcome = blocking(move || read(&cancel)).await;
        if self.cancel.is_cancelled() {
            return Err(Outcome::noted(Status::Cancelled, Ending::Stopped.to_string()));
        }
        Ok(outcome)
    }

    async fn edit(&mut self, place: Place, edit: Edit, says: String, is_whole_file: bool) -> Result<Outcome, Outcome> {
        let rename = edit.rename.clone();
        let is_in_project = matches!(place, Place::Project);
        let changes = match place {
            Place::Tmp(tree) => {
                let written = blocking(move || write_unrecorded(&tree, &edit.changes).map(|()| edit.changes)).await;
                written.map_err(|error| Outcome::noted(Status::Failed, format!("{error}.")))?
            }
            _ => self.caller.view().commit_edit(self.cause(), edit).await.map_err(not_committed)?.changes,
        };
        let seen = &self.caller.context.seen;
        match rename {
            Some((from, to)) => seen.moved(&from, &to),
            None => {
                for change in changes.iter().filter(|change| change.after.content().is_some()) {
                    seen.wrote(change, is_whole_file);
                    self.edited.extend(is_in_project.then(|| change.path.clone()));
                }
            }
        }
        Ok(Outcome::noted(Status::Ok, says))
    }

    async fn shell(
        &self,
        shell: Shell,
        staged: &Staged,
        connections: Connections,
        grants: Grants,
    ) -> Result<Outcome, Outcome> {
        let Caller { events, .. } = self.caller;
        self.stage(staged, &shell, &connections, &grants).await?;
        let is_background = shell.role == Role::Background;
        let mut command =
            Command::prepare(self.caller.view(), events, self.cause(), &self.id, shell, grants, self.cancel).await?;
        if self.origin == Origin::UserCommand {
            command.keep_routine_output();
        }
        Ok(if is_background {
            let outlasts_task = self.caller.context.is_attended || self.caller.view().workspace().is_unconfined();
            command.run_in_background(connections, !outlasts_task).await
        } else {
            command.run(&connections, self.cancel).await.outcome
        })
    }

    async fn stage(
        &self,
        staged: &Staged,
        shell: &Shell,
        connections: &Connections,
        grants: &Grants,
    ) -> Result<(), Outcome> {
        for launch in staging::launches(staged) {
            let command = Some(shell.command.clone());
            let request =
                ProcessRequest { command, reach: Some(Reach::Project), grants: grants.clone(), ..self.request(true) };
            let job = Job::prepare(self.caller.view(), &self.caller.events, None, request, self.cancel).await?;
            let exited = job.run(launch, shell.timeout, connections, self.cancel).await;
            let mut done = job.finish(&exited, CheckResults::default(), connections, self.cancel).await;
            if exited.ending != Ending::Exited(0) {
                let words = "The command did not run: what was staged in the draft could not be staged again.";
                done.outcome.notes.insert(0, words.into());
                return Err(done.into_outcome(MIDDLE_IS_CUT));
            }
        }
        Ok(())
    }

    async fn program(
        &self,
        Program { launch, timeout, reach, grants }: Program,
        connections: Connections,
    ) -> Result<Outcome, Outcome> {
        let is_for_rule = self.caller.context.audience == Audience::Rule;
        let request = ProcessRequest { reach: Some(reach), grants, ..self.request(reach == Reach::Project) };
        let id = (!is_for_rule).then(|| self.id.clone());
        let job = Job::prepare(self.caller.view(), &self.caller.events, id, request, self.cancel).await?;
        let exited = job.run(launch, timeout, &connections, self.cancel).await;
        let mut done = job.finish(&exited, CheckResults::default(), &connections, self.cancel).await;
        if is_for_rule {
            done.give_raw_output();
        }
        if exited.ending != Ending::Exited(0) {
            done.outcome.notes.insert(0, exited.ending.to_string());
            done.outcome.output.push_str(&exited.side);
        }
        Ok(done.into_outcome(MIDDLE_IS_CUT))
    }

    async fn hook(
        &mut self,
        Program { launch, timeout, reach, grants }: Program,
        is_background: bool,
        connections: Connections,
    ) -> Result<Outcome, Outcome> {
        let view = self.caller.view();
        let request = ProcessRequest { reach: Some(reach), grants, is_background, ..self.request(true) };
        let job = Job::prepare(view, &self.caller.events, Some(self.id.clone()), request, self.cancel).await?;
        let output = job.output().clone();
        let exited = if is_background {
            view.keep_background(&self.id, output.clone());
            tokio::select! {
                exited = job.run(launch, timeout, &connections, output.stop_token()) => exited,
                never = self.attend_in_background(output.stop_token()) => match never {},
            }
        } else {
            job.run(launch, timeout, &connections, self.cancel).await
        };
        let mut done = job.finish(&exited, CheckResults::default(), &connections, self.cancel).await;
        done.outcome.notes.insert(0, exited.ending.to_string());
        done.outcome.output.push_str(&exited.side);
        let stdout = output.raw(view.redactor());
        self.printed = Some(Printed { ending: exited.ending, stdout, stderr: exited.side, changed: done.changed() });
        Ok(done.into_outcome(MIDDLE_IS_CUT))
    }

    /// What a quick hook changes is surely its own. A slow one works beside the user.
    async fn attend_in_background(&self, stop: &CancellationToken) -> Infallible {
        if tokio::time::timeout(SETTLING, self.cancel.cancelled()).await.is_err() {
            self.caller.view().detach().await;
        }
        self.cancel.cancelled().await;
        stop.cancel();
        std::future::pending().await
    }

    async fn remote(&self, Remote { start, timeout, may_write }: Remote, target: Target) -> Result<Outcome, Outcome> {
        let view = self.caller.view();
        let typing = if let Target::Typing(typing) = target { Some(typing) } else { None };
        let request = ProcessRequest { typing, ..self.request(true) };
        let process = if may_write { Some(job::prepare(view, request, self.cancel).await?) } else { None };
        let mut outcome = match self.cancel.run_until_cancelled(tokio::time::timeout(timeout, start())).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => {
                let words = format!("No answer came within {}.", text::duration(timeout));
                Outcome::noted(Status::Timeout, words).with_unknown_effect()
            }
            None => Outcome::noted(Status::Cancelled, "Stopped before it had answered.").with_unknown_effect(),
        };
        if let Some(process) = process {
            job::note_commit(&mut outcome, &view.commit_process(process, CheckResults::default(), self.cancel).await);
        }
        Ok(outcome)
    }

    async fn ask(&mut self, inquiries: &Inquiries, question: String, options: Vec<String>) -> Result<Outcome, Outcome> {
        let answer = inquiries.ask(self.id.clone(), question, options, self.caller, self.cancel).await;
        let answer =
            answer.ok_or_else(|| Outcome::noted(Status::Cancelled, "Stopped before the user had answered."))?;
        let outcome = Outcome::noted(Status::Ok, format!("The user answered: {answer}"));
        self.answer = Some(answer);
        Ok(outcome)
    }

    async fn delegate(&mut self, errand: Errand) -> Result<Outcome, Outcome> {
        let refusal = || Outcome::noted(Status::Invalid, "No delegate can be started from here.");
        let delegator = self.caller.delegator.as_ref().ok_or_else(refusal)?;
        let Returned { outcome, fork, halt } = delegator.run(self.caller, &self.id, errand, self.cancel).await;
        self.fork = fork;
        self.halt = halt;
        Ok(outcome)
    }

    async fn land(&self, Landing { draft, review, dropped, .. }: Landing) -> Result<Outcome, Outcome> {
        let task = self.caller.task;
        let call = self.id.clone();
        match blocking(move || draft.land(task, call, &review, &dropped)).await {
            Ok(applied) => {
                let mut outcome = Outcome::noted(Status::Ok, "Its changes are merged into your files.");
                let left = applied.left_behind();
                if !left.is_empty() {
                    let names = text::list_some(left, 8);
                    outcome.notes.push(format!("Not all of it reached {names}, so build and check again."));
                }
                Ok(outcome)
            }
            Err(NotApplied::Conflict(paths)) => Err(Landing::conflict(&paths)),
            Err(NotApplied::Partly { why, names }) => {
                let words = format!("Only part of its work landed: {why}. These could not be put back: {names}.");
                Err(Outcome::noted(Status::Failed, words).with_unknown_effect())
            }
            Err(NotApplied::Failed(why)) => {
                Err(Outcome::noted(Status::Failed, format!("None of its changes reached your files: {why}.")))
            }
            Err(error) => Err(Outcome::noted(Status::Failed, error.to_string())),
        }
    }

    /// For what is no shell command.
    fn request(&self, may_write: bool) -> ProcessRequest {
        let cause = self.cause();
        ProcessRequest {
            cause,
            command: None,
            typing: None,
            reach: None,
            grants: Grants::default(),
            may_write,
            is_background: false,
            holds_check: false,
        }
    }
}
