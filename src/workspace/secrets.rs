//! Finds the project's `.env` files, so that their values can be masked wherever they turn up.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::ignored;
use crate::config::Config;
use crate::redact::{self, Redactor, known};
use crate::text::encoding::Document;

const MOST_FOLDERS: usize = 300;
const MOST_DEPTH: usize = 6;

pub struct Secrets {
    pub redactor: Arc<Redactor>,
    root: PathBuf,
    /// The root and each `.env` file, with when it had last changed.
    watched: Mutex<BTreeMap<PathBuf, Option<SystemTime>>>,
    searched: std::sync::Once,
}

fn changed_at(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

impl Secrets {
    pub fn new(config: &Config) -> Self {
        let (redactor, root) = (Arc::new(Redactor::default()), &config.root);
        for name in config.providers.values().filter_map(|provider| provider.key_env.as_ref()) {
            redactor.learn(known::Known::value(name, &std::env::var(name).unwrap_or_default()));
        }
        for (name, value) in std::env::vars_os() {
            redactor.learn(known::in_variable(&name.to_string_lossy(), &value.to_string_lossy()));
        }
        let secrets = Self { redactor, root: root.into(), watched: Mutex::default(), searched: std::sync::Once::new() };
        secrets.look_in(root);
        // npm needs this file, so it cannot be hidden as the other credential stores are.
        secrets.consider(&config.dirs.home.join(".npmrc"));
        secrets
    }

    /// Learns from a file if it is a `.env` file, or may hold a private key.
    pub fn consider(&self, path: &Path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_key = name.starts_with("id_") || name.ends_with(".pem") || name.ends_with(".key");
        if (is_key || known::is_dotenv(&name)) && path.is_file() {
            self.watched.lock().insert(path.into(), changed_at(path));
            let mut bytes = Vec::new();
            let _ = std::fs::File::open(path).and_then(|file| file.take(1 << 18).read_to_end(&mut bytes));
            let read = if is_key { redact::in_key_file } else { known::in_dotenv };
            self.redactor.learn(Document::decode(&bytes).iter().flat_map(|document| read(&document.text)));
        }
    }

    /// Returns the folders inside.
    fn look_in(&self, folder: &Path) -> Vec<PathBuf> {
        if folder == self.root {
            self.watched.lock().insert(folder.into(), changed_at(folder));
        }
        let entries = folder.read_dir().into_iter().flatten().flatten().take(5000);
        let (folders, files): (Vec<_>, Vec<_>) =
            entries.partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        files.iter().for_each(|file| self.consider(&file.path()));
        folders.iter().map(std::fs::DirEntry::path).collect()
    }

    /// Catches up with new and changed files. The first time, it also looks in the nearest subfolders.
    pub fn refresh(&self) {
        self.searched.call_once(|| {
            let (mut level, mut left) = (vec![self.root.clone()], MOST_FOLDERS);
            for _ in 0..=MOST_DEPTH {
                level.retain(|folder| {
                    *folder == self.root
                        || !(folder.ends_with(".git")
                            || ignored::has_output_name(folder)
                            || folder.ends_with("node_modules"))
                });
                level.truncate(left);
                left -= level.len();
                level = level.iter().flat_map(|folder| self.look_in(folder)).collect();
            }
        });
        let stale: Vec<_> = self
            .watched
            .lock()
            .iter()
            .filter(|(path, time)| changed_at(path) != **time)
            .map(|(path, _)| path.clone())
            .collect();
        for path in stale {
            if path == self.root { _ = self.look_in(&path) } else { self.consider(&path) }
        }
    }
}
