//! All that is read of the `.claude` folders at the start.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::folder::{Bounds, FOLDER, Folder, Owner};
use super::rule_files::{self, RuleFile};
use super::settings::{self, SettingsFile};
use crate::config::{Dirs, Settings};

/// All of it is empty where `claude_files` is off.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub is_on: bool,
    /// The user's, and then the project's from the repository's top down.
    pub folders: Vec<Folder>,
    /// The weakest first.
    pub settings: Vec<SettingsFile>,
    pub rules: Vec<RuleFile>,
}

impl Setup {
    /// `levels` are the folders from the repository's top down to `root`.
    pub fn load(
        dirs: &Dirs,
        root: &Path,
        levels: &[PathBuf],
        own: &Settings,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        if own.claude_files == Some(false) {
            return Ok(Self::default());
        }
        let projects = levels.iter().filter(|level| **level != dirs.home).map(|level| (level, Owner::Project));
        let folders: Vec<_> = std::iter::once((&dirs.home, Owner::User))
            .chain(projects)
            .map(|(level, owner)| Folder { path: level.join(FOLDER), owner })
            .filter(|folder| folder.path.is_dir())
            .collect();
        let mut settings = Vec::new();
        let mut rules = Vec::new();
        for folder in &folders {
            settings.extend(settings::read_all(folder, dirs, root, own, notices)?);
            let bounds = Bounds { owner: folder.owner, root, top: levels.first().map_or(root, PathBuf::as_path) };
            rules.extend(rule_files::read_all(folder, bounds, notices));
        }
        Ok(Self { is_on: true, folders, settings, rules })
    }

    pub fn users_folder(&self) -> Option<&Path> {
        self.folders.iter().find(|folder| folder.owner == Owner::User).map(|folder| folder.path.as_path())
    }

    /// The paths in the project that a later session takes its rules from, whether or not they exist: the folder,
    /// its settings files, and what links lead to.
    pub fn binding_paths(&self, root: &Path) -> Vec<PathBuf> {
        if !self.is_on {
            return Vec::new();
        }
        let own = root.join(FOLDER);
        let real = self.folders.iter().find(|folder| folder.path == own).and_then(|_| own.canonicalize().ok());
        let mut paths = Vec::new();
        for folder in real.into_iter().chain([own]) {
            paths.extend(settings::NAMES.map(|name| folder.join(name)));
            paths.push(folder);
        }
        paths.extend(self.settings.iter().filter_map(|file| file.path.canonicalize().ok()));
        paths.retain(|path| path.starts_with(root));
        paths.sort();
        paths.dedup();
        paths
    }

    /// Adds what restricts, and of the trusted files also what grants.
    pub fn add_to(&self, own: &mut Settings) {
        for SettingsFile { permissions, trusted, .. } in &self.settings {
            own.deny.extend_from_slice(&permissions.deny);
            own.ask.extend_from_slice(&permissions.ask);
            if *trusted {
                own.allow.extend_from_slice(&permissions.allow);
                own.add_dirs.extend_from_slice(&permissions.folders);
            }
        }
    }
}
