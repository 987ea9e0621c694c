//! Opens, resumes or forks a session on disk, and sets up all that lasts as long as it does.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::drafts;
use crate::agent::{Crew, Services};
use crate::config::{Config, Previewing, prompts};
use crate::journal::replay::Replay;
use crate::journal::{Journal, SessionFolder};
use crate::mcp::Servers;
use crate::pipeline::{Pipeline, notice_of_kept_work, offer_kept_work};
use crate::policy::Policy;
use crate::protocol::{DraftNotice, Events, Mode, Notice, Opening, SandboxLevel};
use crate::sandbox::Sandbox;
use crate::tools::Toolbox;
use crate::view::{self, AttemptFolders, DraftFolder, View, Views, quota};
use crate::workspace::Workspace;

/// `belay sessions` marks them all.
const MOST_MENTIONED_DRAFTS: usize = 3;

pub struct Opened {
    pub services: Arc<Services>,
    pub views: Arc<Views>,
    pub sandbox: Arc<Sandbox>,
    pub replay: Replay,
    /// What the user should hear at the start.
    pub notices: Vec<Notice>,
}

/// It blocks. `current` is the session that a fork copies.
pub fn open(
    config: &Arc<Config>,
    opening: &Opening,
    mode: Mode,
    current: Option<&SessionFolder>,
    events: &Events,
) -> Result<Opened> {
    let existing = match opening {
        Opening::New => None,
        Opening::Resume(id) => Some(SessionFolder::find(&config.project_state(), id.as_deref())?),
        Opening::Fork => {
            let kept = current.filter(|session| session.last_used().is_some());
            kept.map(SessionFolder::fork).transpose().context("cannot copy the session")?
        }
    };
    let Some(session) = existing else {
        return set_up(
            config,
            Journal::new(SessionFolder::fresh(&config.project_state())),
            Replay::default(),
            mode,
            events,
        );
    };
    let id = session.id.clone();
    resume(config, opening, session, mode, events).with_context(|| format!("cannot resume session {id}"))
}

fn resume(
    config: &Arc<Config>,
    opening: &Opening,
    session: SessionFolder,
    mode: Mode,
    events: &Events,
) -> Result<Opened> {
    let lock = session.lock_soon()?.context("another Belay has it open. Quit that one, or use /fork there")?;
    let entries = session.entries()?;
    let has_changed_files = quota::tells_of_change(&entries);
    let folder = session.folder.clone();
    let mut opened = set_up(config, Journal::reopen(session, lock)?, Replay::of(entries), mode, events)?;
    // A fork goes on in the mode that the user has just had.
    if let Some(earlier) = opened.replay.last_mode.filter(|&earlier| earlier != mode && *opening != Opening::Fork) {
        opened.notices.push(Notice::ResumedInOtherMode { earlier, now: mode });
    }
    if has_changed_files && opened.views.direct().version() == 0 {
        quota::mark_removed(&folder);
    }
    Ok(opened)
}

/// "Always" reads like a promise, and a preview starts only where a command asks.
pub fn preview_notice(config: &Config, mode: Mode) -> Option<Notice> {
    let words = "preview = \"always\" covers only commands that ask, and in auto mode most run unasked. \
                 To see changes before they land, use ask or draft mode.";
    let is_idle = mode == Mode::Auto && config.settings.preview == Some(Previewing::Always);
    is_idle.then(|| Notice::Settings(words.into()))
}

fn set_up(config: &Arc<Config>, journal: Journal, mut replay: Replay, mode: Mode, events: &Events) -> Result<Opened> {
    let journal = Arc::new(journal);
    let workspace = Arc::new(Workspace::new(config));
    let sandbox = Arc::new(Sandbox::probe(config));
    let view = View::direct(workspace.clone(), sandbox.clone(), &journal.session().folder, config, events.clone())?;
    let views = Arc::new(Views::new(view.clone(), &journal.session().folder, events.clone()));
    let toolbox = Arc::new(Toolbox::new(config, view.tree())?);
    let mut notices: Vec<_> = config.notices.iter().cloned().map(Notice::Settings).collect();
    notices.extend(preview_notice(config, mode));
    notices.extend_from_slice(toolbox.notices());
    notices.extend(view.take_notices());
    let refusal = |error| drafts::refusal(sandbox.level(), sandbox.shortfall(), &error);
    if mode == Mode::Draft {
        views.open_draft().map_err(|error| anyhow!(refusal(error)))?;
        views.set_drafting(true);
    } else if let Err(error) = views.open_draft_if_kept() {
        notices.push(Notice::Failed(format!("This session's draft is kept. {}", refusal(error))));
    } else if views.pending_draft().is_some() {
        notices.push(Notice::Draft(DraftNotice::Kept));
        replay.notes.push(drafts::KEPT_NOTE.into());
    }
    for kept in view::salvage_forks(&journal.session().folder, &view) {
        notices.push(notice_of_kept_work(&kept));
        replay.notes.extend(offer_kept_work(&kept, &view));
    }
    notices.extend(other_drafts(config, &view, journal.session()));
    prompts::check(config, &mut notices);
    if let Some(why) = sandbox.shortfall() {
        notices.push(Notice::SandboxLowered { level: sandbox.level(), why: why.into() });
    }
    let services = Services {
        policy: Arc::new(
            Policy::new(config, workspace, sandbox.level() > SandboxLevel::None)
                .seeing_connections(sandbox.sees_connections()),
        ),
        pipeline: Pipeline::new(config.clone(), toolbox.clone(), journal.clone(), std::mem::take(&mut replay.spent)),
        servers: Arc::new(Servers::start(config, &sandbox, &toolbox, events)),
        crew: Arc::new(Crew::new(replay.last_delegate)),
        config: config.clone(),
        journal,
        toolbox,
    };
    services.policy.set_mode(mode);
    Ok(Opened { services: Arc::new(services), views, sandbox, replay, notices })
}

/// Those that wait in sessions which nobody has open. One that a crash left half applied is taken back out,
/// and the forks that it left become patches.
fn other_drafts(config: &Config, view: &View, own: &SessionFolder) -> Vec<Notice> {
    let state = config.project_state();
    let mut notices = Vec::new();
    for entry in state.read_dir().into_iter().flatten().flatten() {
        let other = SessionFolder { folder: entry.path(), id: entry.file_name().to_string_lossy().into() };
        let attempts = AttemptFolders::in_session(&other.folder);
        let has_any = DraftFolder::in_session(&other.folder).path().exists()
            || !DraftFolder::of_forks(&other.folder).is_empty()
            || attempts.has_unchosen();
        if other.id == own.id || !has_any {
            continue;
        }
        let Some(Ok(Some(_lock))) = other.last_used().map(|_| other.lock()) else { continue };
        if DraftFolder::being_applied(&other.folder).is_some() {
            let _ = view::open_record(view.tree(), &other.folder, config.store_quota());
        }
        notices.extend(view::salvage_forks(&other.folder, view).iter().map(notice_of_kept_work));
        DraftFolder::adopt_interrupted_attempts(&other.folder);
        let draft = DraftFolder::in_session(&other.folder);
        if !draft.may_hold_work() {
            // A kill has left its build output.
            if !attempts.has_unchosen() {
                draft.remove();
            }
        } else if notices.len() < MOST_MENTIONED_DRAFTS {
            notices.push(Notice::Draft(DraftNotice::PendingIn { session: other.id }));
        }
    }
    notices
}
