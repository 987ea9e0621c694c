//! `belay diff` and `belay revert`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::drafts::{OpenDraft, attempt_folder, tell_model};
use super::{Misuse, Which, say, warn};
use crate::change::{Change, patch};
use crate::config::Config;
use crate::journal::SessionFolder;
use crate::protocol::{Extent, Notice, Revert, Scope, Tone};
use crate::view::{self, DraftFolder, Record, Reverted, Tree, Undoable, quota};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct DiffArguments {
    /// One of the last task's attempts, in place of the best
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct RevertArguments {
    /// Files or folders [default: all]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only what this call changed; `belay log` shows the ids
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Only what this task changed; tasks count from 1
    #[arg(long, value_name = "N", conflicts_with = "call")]
    task: Option<usize>,
    /// Reverse the last revert
    #[arg(long, conflicts_with_all = ["paths", "call", "task"])]
    undo: bool,
    #[command(flatten)]
    which: Which,
}

/// Somebody may have deleted the record, or cut it short.
fn notice_loss(session: &SessionFolder, record: &Record) {
    if record.version() == 0 && session.entries().is_ok_and(|entries| quota::tells_of_change(&entries)) {
        quota::mark_removed(&session.folder);
    }
}

pub fn diff(config: &Config, arguments: &DiffArguments) -> Result<ExitCode> {
    let session = arguments.which.find(config)?;
    let attempt = arguments.attempt.map(|number| attempt_folder(&session, number)).transpose()?;
    let workspace = Arc::new(Workspace::new(config));
    let tree = Tree::new(workspace.clone());
    let lock = session.lock_soon().ok().flatten();
    let record = match lock {
        Some(_) => view::open_record(&tree, &session.folder, config.store_quota()),
        None => Record::peek(&session.folder),
    };
    let record = record.with_context(|| format!("cannot read session {}", session.id))?;
    notice_loss(&session, &record);
    let mut changes = match (&attempt, &lock) {
        (Some(folder), _) => view::peek_draft(folder, &tree)?,
        (None, Some(_)) => {
            OpenDraft::of(config, &session)?.map(|open| open.draft.review().changes.to_vec()).unwrap_or_default()
        }
        (None, None) => view::peek_draft(&DraftFolder::in_session(&session.folder), &tree)?,
    };
    let shows_draft = !changes.is_empty() || attempt.is_some();
    if !shows_draft {
        changes = record.changes(&Scope::Session);
    }
    drop(lock);
    let mut out = BufWriter::new(io::stdout().lock());
    // Wherever it runs, git takes a patch's paths from the top of the work tree.
    let top = workspace.repository().map(|repository| repository.top);
    let place = top.and_then(|top| workspace.project().strip_prefix(top).ok()).unwrap_or(Path::new(""));
    for change in changes {
        let change = &Change { path: place.join(&change.path), ..change };
        if !change.is_captured() || change.path.is_absolute() {
            let why = if change.is_captured() { "it is outside the project" } else { "no copy of it is held" };
            warn(format!("belay: {} changed too, but is not in the patch: {why}", change.name()));
        } else if io::stdout().is_terminal() {
            let mut text = Vec::new();
            patch::write(&mut text, change)?;
            out.write_all(crate::text::visible::visible(&String::from_utf8_lossy(&text)).as_bytes())?;
        } else {
            patch::write(&mut out, change)?;
        }
    }
    out.flush()?;
    if record.is_incomplete() && !shows_draft {
        warn(format!("belay: {}", Notice::StoreGone));
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Without `wanted`, it undoes the last revert.
fn revert_real_files(
    config: &Config,
    session: &SessionFolder,
    tree: &Tree,
    wanted: Option<Revert>,
) -> Result<Reverted> {
    let opened = view::open_record(tree, &session.folder, config.store_quota());
    let mut record = opened.with_context(|| format!("cannot read session {}", session.id))?;
    notice_loss(session, &record);
    let awaits_room = !record.is_durable();
    let reverted = match &wanted {
        Some(Revert { scope: Scope::Call(id), .. }) if !record.has_call(id) && !record.is_incomplete() => {
            let session = &session.id;
            let error =
                anyhow!("session {session} has no call `{id}` that changed a file; `belay log` lists the calls");
            return Err(Misuse(error).into());
        }
        Some(wanted) => view::revert(&mut record, tree, wanted),
        None => view::undo_revert(&mut record, tree, Undoable::TakeBacksToo),
    };
    if awaits_room && record.is_durable() {
        // Opening it once more removes the baseline, which has stood in for the record until now.
        drop(record);
        let _ = view::open_record(tree, &session.folder, config.store_quota());
    }
    Ok(reverted)
}

pub fn revert(config: &Config, arguments: &RevertArguments) -> Result<ExitCode> {
    let session = arguments.which.find(config)?;
    let workspace = Arc::new(Workspace::new(config));
    let tree = Tree::new(workspace.clone());
    let Some(lock) = session.lock_soon()? else {
        bail!("session {} is open in another Belay. Revert there, with /diff, or quit it first.", session.id);
    };
    let scope = match (&arguments.call, arguments.task) {
        (Some(id), _) => Scope::Call(id.clone()),
        (None, task) => task.map_or(Scope::Session, Scope::Task),
    };
    let extent = if arguments.paths.is_empty() {
        Extent::Everything
    } else {
        Extent::Paths(arguments.paths.iter().map(|path| workspace.name_of_given(path)).collect())
    };
    let wanted = (!arguments.undo).then_some(Revert { scope, extent });
    let in_draft = OpenDraft::of(config, &session)?.and_then(|open| open.revert(wanted.clone()));
    let reverted = match in_draft {
        Some(reverted) => reverted,
        None => revert_real_files(config, &session, &tree, wanted)?,
    };
    if let Some(note) = reverted.for_model() {
        tell_model(&session, lock, &note);
    }
    for notice in reverted.notices() {
        let line = notice.to_string();
        match notice.tone() {
            Tone::Good => say(line)?,
            Tone::Info => say(format!("{line} in session {}. `belay sessions` lists the others.", session.id))?,
            _ => warn(line),
        }
    }
    Ok(if reverted.is_whole() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
