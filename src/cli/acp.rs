//! `belay acp`: opens the sessions that an editor asks for.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio::task::JoinHandle;

use super::output::warn;
use super::start::{self, NO_MODEL, SHUTDOWN};
use crate::acp::{self, Host};
use crate::config::{Config, Settings};
use crate::journal::SessionFolder;
use crate::protocol::{Detail, Link, Opening, SessionSummary};
use crate::provider::{Client, Endpoint, Model};
use crate::session;
use crate::view::blocking;

/// The command line, which holds for every session.
pub struct Flags {
    pub project: PathBuf,
    pub file: Option<PathBuf>,
    pub settings: Settings,
}

/// Settings are read when a session opens, so that the editor shows what is wrong with them.
pub fn run(flags: Flags) -> Result<ExitCode> {
    if io::stdin().is_terminal() {
        warn("`belay acp` is for an editor to start; `belay help editors` says how. Ctrl-D ends it.");
    }
    let runtime = start::runtime()?;
    let result = runtime.block_on(acp::run(flags, SHUTDOWN));
    runtime.shutdown_background();
    result
}

impl Host for Flags {
    fn config(&self, project: Option<&Path>, more_folders: &[PathBuf]) -> Result<Config> {
        let mut settings = self.settings.clone();
        settings.add_dirs.extend_from_slice(more_folders);
        let config = Config::load(project.unwrap_or(&self.project), self.file.as_deref(), settings)?;
        Ok(Config { is_attended: true, ..config })
    }

    async fn open(&self, config: Config, opening: Opening) -> Result<(Link, JoinHandle<()>)> {
        let endpoint = Endpoint::choose(&config).await?.context(NO_MODEL)?;
        let model = Model::Remote(Box::new(Client::connect(&config, endpoint).await?));
        blocking(move || session::spawn(config, model, &opening, Detail::Everything)).await
    }

    fn sessions(&self, config: &Config, skipped: usize, most: usize) -> Vec<SessionSummary> {
        SessionFolder::all(&config.project_state())
            .iter()
            .skip(skipped)
            .take(most)
            .map(SessionFolder::summary)
            .collect()
    }

    fn is_kept(&self, config: &Config, id: &str) -> bool {
        SessionFolder::all(&config.project_state()).iter().any(|session| session.id == id)
    }
}
