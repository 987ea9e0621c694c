//! What people have set up for Claude Code, read as it is. Each format has one reader here.

mod permissions;
pub mod settings;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use settings::SettingsFile;

use super::{Dirs, Settings};

pub const FOLDER: &str = ".claude";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    Project,
}

/// A `.claude` folder that exists.
#[derive(Clone, Debug)]
pub struct Folder {
    pub path: PathBuf,
    pub owner: Owner,
}

/// All of it is empty where `claude_files` is off.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub is_on: bool,
    /// The user's, and then the project's from the repository's top down.
    pub folders: Vec<Folder>,
    /// The weakest first.
    pub settings: Vec<SettingsFile>,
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
        for folder in &folders {
            settings.extend(settings::read_all(folder, dirs, root, own, notices)?);
        }
        Ok(Self { is_on: true, folders, settings })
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
