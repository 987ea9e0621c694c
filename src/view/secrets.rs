//! Finds a view's `.env` and key files, so that their values can be masked wherever they turn up.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::files::{Tree, ignored};
use crate::change::{Change, Node};
use crate::config::Config;
use crate::redact::known::{self, Known};
use crate::redact::{self, Redactor};
use crate::text::encoding::Document;

const MOST_FOLDERS: usize = 300;
const MOST_DEPTH: usize = 6;
const MOST_ENTRIES: usize = 5000;
const MOST_BYTES: usize = 1 << 18;

/// Knows the secrets in Belay's own environment.
pub fn redactor_for(config: &Config) -> Arc<Redactor> {
    let redactor = Redactor::default();
    for name in config.providers.values().filter_map(|provider| provider.key_env.as_ref()) {
        redactor.learn(Known::value(name, &std::env::var(name).unwrap_or_default()));
    }
    for (name, value) in std::env::vars_os() {
        redactor.learn(known::in_variable(&name.to_string_lossy(), &value.to_string_lossy()));
    }
    Arc::new(redactor)
}

type Reader = fn(&str) -> Vec<Known>;

/// How to find the secrets in a file of this name, if it is one that holds any.
fn reader_for(name: &Path) -> Option<Reader> {
    let name = name.file_name()?.to_string_lossy();
    if name.starts_with("id_") || name.ends_with(".pem") || name.ends_with(".key") {
        return Some(redact::in_key_file);
    }
    known::is_dotenv(&name).then_some(known::in_dotenv)
}

pub struct Secrets {
    redactor: Arc<Redactor>,
    tree: Tree,
    /// The project's top and each file with secrets, with when it had last changed.
    watched: Mutex<BTreeMap<PathBuf, Option<SystemTime>>>,
    searched: Once,
}

impl Secrets {
    pub fn new(redactor: Arc<Redactor>, tree: Tree) -> Self {
        let secrets = Self { redactor, tree, watched: Mutex::default(), searched: Once::new() };
        secrets.look_in(Path::new(""));
        // npm needs this file, so it cannot be hidden as the other credential stores are.
        secrets.consider(&secrets.tree.workspace().home.join(".npmrc"));
        secrets
    }

    /// Watches the same files in a fork.
    pub fn forked(&self, tree: Tree) -> Self {
        let searched = Once::new();
        searched.call_once(|| {});
        Self { redactor: self.redactor.clone(), tree, watched: Mutex::new(self.watched.lock().clone()), searched }
    }

    /// Learns from a file if it is a `.env` file, or may hold a private key.
    pub fn consider(&self, name: &Path) {
        let Some(reader) = reader_for(name) else { return };
        let path = self.tree.path(name);
        if !path.is_file() {
            return;
        }
        self.watched.lock().insert(name.into(), self.modified(name));
        let mut bytes = Vec::new();
        let _ = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES as u64).read_to_end(&mut bytes));
        self.learn(reader, &bytes);
    }

    /// Also from changes that were taken back or have not landed: their command may have printed the secret.
    pub fn learn_from(&self, changes: &[Change]) {
        for change in changes {
            let Some(reader) = reader_for(&change.path) else { continue };
            if let Node::File { content, .. } = &change.after
                && let Ok(bytes) = content.bytes()
            {
                self.learn(reader, &bytes[..bytes.len().min(MOST_BYTES)]);
            }
            self.consider(&change.path);
        }
    }

    /// Catches up with new and changed files. The first time, it also looks in the nearest subfolders.
    pub fn refresh(&self) {
        self.searched.call_once(|| self.search());
        let watched = self.watched.lock().clone();
        for (name, known) in watched {
            if self.modified(&name) == known {
                continue;
            }
            if name.as_os_str().is_empty() {
                self.look_in(&name);
            } else {
                self.consider(&name);
            }
        }
    }

    fn learn(&self, reader: Reader, bytes: &[u8]) {
        if let Some(document) = Document::decode(bytes) {
            self.redactor.learn(reader(&document.text));
        }
    }

    fn modified(&self, name: &Path) -> Option<SystemTime> {
        self.tree.path(name).metadata().and_then(|found| found.modified()).ok()
    }

    fn search(&self) {
        let is_skipped = |folder: &Path| {
            folder.ends_with(".git") || folder.ends_with("node_modules") || ignored::has_output_name(folder)
        };
        let mut level = vec![PathBuf::new()];
        let mut left = MOST_FOLDERS;
        for _ in 0..=MOST_DEPTH {
            level.retain(|folder| !is_skipped(folder));
            level.truncate(left);
            left -= level.len();
            level = level.iter().flat_map(|folder| self.look_in(folder)).collect();
        }
    }

    /// Returns the folders inside.
    fn look_in(&self, folder: &Path) -> Vec<PathBuf> {
        if folder.as_os_str().is_empty() {
            self.watched.lock().insert(folder.into(), self.modified(folder));
        }
        let mut folders = Vec::new();
        for entry in self.tree.entries(folder).into_iter().flatten().take(MOST_ENTRIES) {
            if entry.is_folder {
                folders.push(folder.join(entry.name));
            } else {
                self.consider(&folder.join(entry.name));
            }
        }
        folders
    }
}
