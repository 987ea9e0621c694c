//! Opens, resumes or forks a session on disk, and sets up all that lasts as long as it does.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::agent::Services;
use crate::config::{Config, prompts};
use crate::journal::replay::Replay;
use crate::journal::{Journal, SessionFolder};
use crate::mcp::Servers;
use crate::pipeline::Pipeline;
use crate::policy::Policy;
use crate::protocol::{Events, Notice, Opening, SandboxLevel};
use crate::sandbox::Sandbox;
use crate::tools::Toolbox;
use crate::view::{View, quota};
use crate::workspace::Workspace;

pub struct Opened {
    pub services: Arc<Services>,
    pub view: View,
    pub replay: Replay,
    /// What the user should hear at the start.
    pub notices: Vec<Notice>,
}

/// It blocks. `current` is the session that a fork copies.
pub fn open(
    config: &Arc<Config>,
    opening: &Opening,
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
        return set_up(config, Journal::new(SessionFolder::fresh(&config.project_state())), Replay::default(), events);
    };
    let id = session.id.clone();
    resume(config, session, events).with_context(|| format!("cannot resume session {id}"))
}

fn resume(config: &Arc<Config>, session: SessionFolder, events: &Events) -> Result<Opened> {
    let lock = session.lock_soon()?.context("another Belay has it open. Quit that one, or use /fork there")?;
    let entries = session.entries()?;
    let has_changed_files = quota::tells_of_change(&entries);
    let folder = session.folder.clone();
    let opened = set_up(config, Journal::reopen(session, lock)?, Replay::of(entries), events)?;
    if has_changed_files && opened.view.version() == 0 {
        quota::mark_removed(&folder);
    }
    Ok(opened)
}

fn set_up(config: &Arc<Config>, journal: Journal, mut replay: Replay, events: &Events) -> Result<Opened> {
    let journal = Arc::new(journal);
    let workspace = Arc::new(Workspace::new(config));
    let sandbox = Arc::new(Sandbox::probe(config));
    let view = View::direct(workspace.clone(), sandbox.clone(), &journal.session().folder, config, events.clone())?;
    let toolbox = Arc::new(Toolbox::new(config, view.tree())?);
    let mut notices: Vec<_> = config.notices.iter().cloned().map(Notice::Settings).collect();
    notices.extend_from_slice(toolbox.notices());
    notices.extend(view.take_notices());
    prompts::all(config, &mut notices);
    if let Some(why) = sandbox.shortfall() {
        notices.push(Notice::SandboxLowered { level: sandbox.level(), why: why.into() });
    }
    let services = Services {
        policy: Arc::new(
            Policy::new(config, workspace, sandbox.level() > SandboxLevel::None)
                .seeing_connections(sandbox.sees_connections()),
        ),
        pipeline: Pipeline::new(config.clone(), toolbox.clone(), journal.clone(), std::mem::take(&mut replay.spent)),
        servers: Servers::start(config, &sandbox, &toolbox, events),
        config: config.clone(),
        journal,
        toolbox,
    };
    Ok(Opened { services: Arc::new(services), view, replay, notices })
}
