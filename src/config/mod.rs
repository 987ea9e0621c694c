//! Settings from files and flags, resolved once into typed values.

mod address;
pub mod agents;
pub mod claude;
mod destination;
mod dirs;
mod file;
pub mod front_matter;
#[cfg(test)]
pub mod fuzz;
mod hooks;
mod models;
mod page;
mod positive;
pub mod prompts;
mod providers;
mod quirks;
mod rule;
mod servers;
mod source;
mod tools;
pub mod trust;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use address::Nearness;
use anyhow::{Context, Result, ensure};
pub use destination::{ConnectPattern, Destination, HostPort};
pub use dirs::Dirs;
pub use file::{Notify, PROJECT_SETTINGS, Previewing, Settings, Theme};
pub use hooks::{Hook, HookEvent};
pub use models::{Facts, Price};
pub use providers::{Cloud, Protocol, Provider, ToolCalls, with_presets};
pub use quirks::{EffortStyle, Quirks};
pub use rule::{PathPattern, Rule};
pub use servers::{HttpServer, PROJECT_SERVERS, Server, StdioServer, plain_name, server_prefix};
pub use source::{Unreadable, read_text, text_at};
pub use tools::{AfterEdit, Expression, ToolSettings};
pub use variables::{expanded, unexpandable};

use crate::budget::Limits;
use crate::protocol::{Lineup, Mode};
use crate::redact::Redactor;

#[derive(Clone)]
pub struct Config {
    pub root: PathBuf,
    /// The folders whose guidance applies: from the repository's top down to `root`.
    pub levels: Vec<PathBuf>,
    pub dirs: Dirs,
    /// Every layer, merged.
    pub settings: Settings,
    /// Its rules are in `settings` already.
    pub claude: claude::Setup,
    pub providers: BTreeMap<String, Provider>,
    /// It lives here because a `key_command` prints its secret before there is a session.
    pub redactor: Arc<Redactor>,
    /// What the user should hear about at the start.
    pub notices: Vec<String>,
    /// Whether someone is there to answer a question.
    pub is_attended: bool,
    /// Tells this Belay from others in the project. Each of an editor's sessions counts as one.
    pub instance: u64,
}

impl Config {
    pub fn load(project: &Path, extra_file: Option<&Path>, flags: Settings) -> Result<Self> {
        let root = existing_folder(project, "the project")?;
        let dirs = Dirs::from_environment()?;
        let mut notices = Vec::new();
        let mut settings = Settings::read(&dirs.settings_file())?.unwrap_or_default();
        // Other programs read this file too, so an untrusted one is no reason to stop.
        if let Ok(Some(text)) = read_text(&root.join(PROJECT_SERVERS)) {
            if trust::is_trusted(&dirs, &root, PROJECT_SERVERS, &text) {
                settings.mcp.extend(servers::parse_shared(&text, &root.join(PROJECT_SERVERS))?);
            } else {
                notices.push(format!(
                    "The servers in {PROJECT_SERVERS} are not started. Read it, then run `belay trust`."
                ));
            }
        }
        if let Some(text) = read_text(&root.join(PROJECT_SETTINGS))? {
            let mut own = Settings::parse(&text, &root.join(PROJECT_SETTINGS))?;
            if trust::is_trusted(&dirs, &root, PROJECT_SETTINGS, &text) {
                let remarks = own.hooks.iter_mut().filter_map(Hook::give_to_project);
                notices.extend(remarks.map(|remark| format!("{PROJECT_SETTINGS}: {remark}.")));
                settings.overlay(own);
            } else {
                settings.tighten(&mut own);
                if own != Settings::default() {
                    notices.push(format!(
                        "{PROJECT_SETTINGS} is not trusted, so only its restrictions apply. Read it, then run `belay trust`."
                    ));
                }
            }
        }
        if let Some(path) = extra_file {
            let named = Settings::read(path)?;
            settings.overlay(named.with_context(|| format!("--config: {} does not exist", path.display()))?);
        }
        settings.overlay(flags);
        let levels = levels_down_to(&root, &dirs.home);
        let claude = claude::Setup::load(&dirs, &root, &levels, &settings, &mut notices)?;
        claude.add_to(&mut settings);
        claude::hooks::gather(&claude.settings, &dirs, &root, &mut settings, &mut notices);
        for folder in &mut settings.add_dirs {
            *folder = existing_folder(&root.join(dirs.expand(folder)), "--add-dir")?;
        }
        let providers = with_presets(&settings.providers)?;
        Ok(Self {
            root,
            levels,
            dirs,
            settings,
            claude,
            providers,
            redactor: Arc::default(),
            notices,
            is_attended: false,
            instance: fastrand::u64(..),
        })
    }

    /// Those in the project's `.mcp.json`, trusted or not.
    pub fn project_servers(&self) -> Result<BTreeMap<String, Server>> {
        let path = self.root.join(PROJECT_SERVERS);
        read_text(&path)?.map_or(Ok(BTreeMap::new()), |text| servers::parse_shared(&text, &path))
    }

    /// Fills in the `${…}` in a server's settings.
    pub fn expanded(&self, text: &str) -> Result<String> {
        variables::expanded_in_project(text, &self.root, &self.dirs.home)
    }

    /// The repository's top, or else the project.
    pub fn top(&self) -> &Path {
        self.levels.first().unwrap_or(&self.root)
    }

    pub fn bounds(&self, owner: claude::Owner) -> claude::Bounds<'_> {
        claude::Bounds { owner, root: &self.root, top: self.top() }
    }

    /// A path as messages give it: relative where it is in the project.
    pub fn shown<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    pub fn mode(&self) -> Mode {
        self.settings.mode.unwrap_or_default()
    }

    /// For the first task.
    pub fn lineup(&self) -> Option<Lineup> {
        Some(Lineup { count: self.settings.attempts?, models: self.settings.attempt_models.clone() })
    }

    pub fn limits(&self) -> Limits {
        let given = &self.settings;
        let default = Limits::default();
        Limits {
            turns: given.max_turns.map_or(default.turns, u64::from),
            calls: given.max_calls.map_or(default.calls, u64::from),
            tokens: given.max_tokens.map(u64::from),
            cost: given.max_cost.map(|dollars| dollars.0),
            time: given.max_time.map(|seconds| Duration::from_secs_f64(seconds.0)),
        }
    }

    /// In bytes, for the change stores of all projects together.
    pub fn store_quota(&self) -> u64 {
        self.settings.store_quota_mb.map_or(2000, u64::from).saturating_mul(1_000_000)
    }

    /// What the user has typed in this project, a JSON string a line.
    pub fn typed_history(&self) -> PathBuf {
        self.project_state().join("history")
    }

    /// Where this project's sessions are kept.
    pub fn project_state(&self) -> PathBuf {
        self.dirs.project_state(&self.root)
    }
}

/// A repository that holds the home folder, as one of dotfiles does, is no project's.
fn levels_down_to(root: &Path, home: &Path) -> Vec<PathBuf> {
    let mut below_home = root.ancestors().take_while(|folder| !home.starts_with(folder));
    let above = below_home.position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let mut levels: Vec<_> = root.ancestors().take(above + 1).map(PathBuf::from).collect();
    levels.reverse();
    levels
}

fn existing_folder(path: &Path, role: &str) -> Result<PathBuf> {
    let real = path.canonicalize().with_context(|| format!("{role}: cannot open {}", path.display()))?;
    ensure!(real.is_dir(), "{role}: {} is not a folder", path.display());
    Ok(real)
}
