//! Where Belay keeps its own files.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::change::ContentId;

#[derive(Clone, Debug)]
pub struct Dirs {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Dirs {
    pub fn from_environment() -> Result<Self> {
        let home = std::env::home_dir().context("cannot find your home folder: set HOME")?;
        let base = |variable: &str, default: &str| {
            let given = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            real(&given.unwrap_or_else(|| home.join(default)).join("belay"))
        };
        Ok(Self {
            config: base("XDG_CONFIG_HOME", ".config"),
            state: base("XDG_STATE_HOME", ".local/state"),
            home: real(&home),
        })
    }

    /// The user's own.
    pub fn settings_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn projects(&self) -> PathBuf {
        self.state.join("projects")
    }

    pub fn project_state(&self, root: &Path) -> PathBuf {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|letter| letter.is_ascii_alphanumeric()).take(32).collect();
        let hash = ContentId::of(root.as_os_str().as_bytes()).to_string();
        self.projects().join(format!("{name}-{}", &hash[..12]))
    }

    /// Where the Belays that are open in a project find each other.
    pub fn peers(&self, root: &Path) -> PathBuf {
        self.state.join("peers").join(self.project_state(root).file_name().unwrap_or_default())
    }

    /// Expands a leading `~`.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    pub fn create_private(folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }
}

/// Resolves the links in as much of `path` as exists, so that it compares with resolved paths.
fn real(path: &Path) -> PathBuf {
    let resolved = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned()).components().collect()
}
