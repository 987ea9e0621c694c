//! `belay apply` and `belay discard`, and how other commands reach a session's draft.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::sync::mpsc;

use super::{Misuse, Which, say, warn};
use crate::config::Config;
use crate::journal::{Entry, Journal, Lock, SessionFolder};
use crate::protocol::{AgentId, DraftNotice, Events, Notice, Revert, Tone};
use crate::sandbox::Sandbox;
use crate::view::{self, AttemptFolders, Draft, DraftFolder, Reverted, Tree, View, Views};
use crate::workspace::Workspace;
use crate::{session, text};

#[derive(clap::Args)]
pub struct ApplyArguments {
    /// Files or folders; the rest of the draft stays pending [default: all]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// One of the last task's attempts, in place of the best
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    #[command(flatten)]
    which: Which,
}

/// A session's draft, mounted for one command. It goes away afterwards if nothing is left in it.
pub struct OpenDraft {
    views: Views,
    pub draft: Draft,
    is_kept: bool,
}

impl OpenDraft {
    /// `None` where none is pending. The caller holds the session's lock.
    pub fn of(config: &Config, session: &SessionFolder) -> Result<Option<Self>> {
        DraftFolder::adopt_interrupted_attempts(&session.folder);
        let folder = DraftFolder::in_session(&session.folder);
        if !folder.may_hold_work() {
            return Ok(None);
        }
        let mut workspace = Workspace::new(config);
        // The session was given these with --add-dir, which nobody should have to repeat.
        let further = folder.further_folders(&workspace);
        workspace.further.extend(further);
        let sandbox = Arc::new(Sandbox::probe(config));
        let events = Events::new(AgentId::Main, mpsc::unbounded_channel().0, view::redactor_for(config));
        let direct = View::direct(Arc::new(workspace), sandbox.clone(), &session.folder, config, events.clone());
        let views =
            Views::new(direct.with_context(|| format!("cannot read session {}", session.id))?, &session.folder, events);
        let draft = match views.open_draft_if_kept() {
            Ok(draft) => draft,
            Err(error) => bail!(session::draft_refusal(sandbox.level(), sandbox.shortfall(), &error)),
        };
        Ok(draft.map(|draft| Self { views, draft, is_kept: false }))
    }

    /// `None` where it is not the draft's changes that are meant.
    pub fn revert(mut self, wanted: Option<Revert>) -> Option<Reverted> {
        let reverted = self.draft.revert_if_own(wanted)?;
        warn("In the pending draft; your own files stay as they are:");
        // It stays even if that was all, so that the revert can be undone.
        self.is_kept = true;
        Some(reverted)
    }
}

impl Drop for OpenDraft {
    fn drop(&mut self) {
        if !self.is_kept {
            self.views.close();
        }
    }
}

fn lock(session: &SessionFolder, command: &str) -> Result<Lock> {
    let id = &session.id;
    session
        .lock_soon()?
        .with_context(|| format!("session {id} is open in another Belay. Use /{command} there, or quit it first."))
}

pub fn attempt_folder(session: &SessionFolder, number: u32) -> Result<DraftFolder> {
    let attempts = AttemptFolders::in_session(&session.folder);
    let id = &session.id;
    let missing = || match attempts.numbers()[..] {
        [] => Misuse(anyhow!("session {id} has no attempts; they go once one is applied or worked on")),
        ref numbers => Misuse(anyhow!("session {id} has no attempt {number}, only {}", text::list_some(numbers, 8))),
    };
    Ok(DraftFolder::at(attempts.path(attempts.task_with(number).ok_or_else(missing)?, number)))
}

/// Takes back out of the user's files a draft that a crash left half applied.
fn recover(config: &Config, session: &SessionFolder) -> Result<()> {
    if DraftFolder::in_session(&session.folder).applying().is_some() {
        view::open_record(&Tree::new(Arc::new(Workspace::new(config))), &session.folder, config.store_quota())?;
    }
    Ok(())
}

fn none_pending(config: &Config, session: &SessionFolder) -> ExitCode {
    warn(format!("belay: session {} has no draft pending.", session.id));
    for other in view::sessions_with_drafts(&config.project_state()).into_iter().filter(|id| *id != session.id) {
        warn(DraftNotice::PendingIn { session: other }.to_string());
    }
    ExitCode::FAILURE
}

/// The model gets the note when the session is resumed.
pub fn tell_model(session: &SessionFolder, lock: Lock, note: &str) {
    let _ = Journal::reopen(session.clone(), lock).and_then(|journal| journal.append(&Entry::Note(note.into())));
}

pub fn apply(config: &Config, arguments: &ApplyArguments) -> Result<ExitCode> {
    let session = arguments.which.find(config)?;
    let lock = lock(&session, "apply")?;
    if let Some(number) = arguments.attempt {
        ensure!(attempt_folder(&session, number)?.may_hold_work(), "attempt {number} changed nothing");
        recover(config, &session)?;
        DraftFolder::choose_attempt(&session.folder, number)?;
    }
    let Some(open) = OpenDraft::of(config, &session)?.filter(|open| open.draft.status().is_pending) else {
        return Ok(none_pending(config, &session));
    };
    let workspace = open.draft.view().workspace();
    let paths: Vec<_> = arguments.paths.iter().map(|path| workspace.name_of_given(path)).collect();
    let paths = Some(&paths[..]).filter(|paths| !paths.is_empty() && !paths.contains(&PathBuf::new()));
    let tasks = session
        .entries()?
        .into_iter()
        .filter_map(|entry| if let Entry::Task { task, .. } = entry { Some(task) } else { None });
    let cautions = open.draft.review().remarks;
    let applied = match open.draft.apply(tasks.max().unwrap_or_default(), None, paths) {
        Ok(applied) => applied,
        Err(error) => {
            warn(format!("belay: {error}"));
            if matches!(error, view::NotApplied::Conflict(_)) {
                warn(format!(
                    "Apply the other files by name, or have the model resolve it: belay --resume {} --mode draft",
                    session.id
                ));
            }
            return Ok(ExitCode::FAILURE);
        }
    };
    let had_attempts = open.views.has_attempts();
    open.views.settle_attempts();
    drop(open);
    let mut note = String::from(if paths.is_some() {
        "The user applied part of the draft."
    } else {
        "The user applied the draft to their files."
    });
    if let Some(number) = arguments.attempt {
        note += &format!(" They chose attempt {number}, so the files may not be as the last answer says.");
    }
    tell_model(&session, lock, &note);
    for notice in applied.notices() {
        if notice.tone() == Tone::Good { say(notice.to_string())? } else { warn(notice.to_string()) }
    }
    if had_attempts {
        warn("The other attempts are removed.");
    }
    for caution in cautions.iter().filter(|_| paths.is_none()) {
        warn(format!("{} {}", caution.mark.symbol(), caution.text));
    }
    Ok(ExitCode::SUCCESS)
}

/// It needs no sandbox, so that a draft can be got rid of anywhere.
pub fn discard(config: &Config, which: &Which) -> Result<ExitCode> {
    let session = which.find(config)?;
    let lock = lock(&session, "discard")?;
    recover(config, &session)?;
    let folder = DraftFolder::in_session(&session.folder);
    let attempts = AttemptFolders::in_session(&session.folder);
    if !folder.may_hold_work() && !attempts.has_unchosen() {
        return Ok(none_pending(config, &session));
    }
    attempts.remove_unchosen();
    folder.remove();
    tell_model(&session, lock, "The user discarded the draft. All that you changed in it is gone.");
    say(Notice::Draft(DraftNotice::Discarded).to_string())?;
    Ok(ExitCode::SUCCESS)
}
