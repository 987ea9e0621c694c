//! Finds a view's `.env` and key files, so that their values can be masked wherever they turn up,
//! and its file names, so that those are not.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::files::{Tree, ignored};
use crate::change::{Change, Node};
use crate::config::{Config, Provider};
use crate::redact::known::{self, Known};
use crate::redact::{self, Redactor};
use crate::text::encoding::Document;

const MOST_FOLDERS: usize = 300;
const MOST_DEPTH: usize = 6;
const MOST_ENTRIES: usize = 5000;
const MOST_BYTES: usize = 1 << 18;

/// Knows the secrets in Belay's own environment.
pub fn redactor_for(config: &Config) -> Arc<Redactor> {
    let redactor = config.redactor.clone();
    for name in config.providers.values().flat_map(Provider::key_variables) {
        redactor.learn(Known::value(name, &std::env::var(name).unwrap_or_default()));
    }
    for (name, value) in std::env::vars_os() {
        redactor.learn(known::in_variable(&name.to_string_lossy(), &value.to_string_lossy()));
    }
    redactor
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
    /// How many secrets were known after the last search of the subfolders.
    searched_with: Mutex<Option<usize>>,
}

impl Secrets {
    pub fn new(redactor: Arc<Redactor>, tree: Tree) -> Self {
        let secrets = Self { redactor, tree, watched: Mutex::default(), searched_with: Mutex::default() };
        secrets.look_in(Path::new(""), &mut String::new());
        // npm needs this file, so it cannot be hidden as the other credential stores are.
        secrets.read(&secrets.tree.workspace().home.join(".npmrc"));
        secrets
    }

    /// Watches the same files in a fork.
    pub fn forked(&self, tree: Tree) -> Self {
        let searched_with = Mutex::new(Some(self.redactor.known_count()));
        Self { redactor: self.redactor.clone(), tree, watched: Mutex::new(self.watched.lock().clone()), searched_with }
    }

    /// Learns from a file that is about to be used.
    pub fn consider(&self, name: &Path) {
        self.read(name);
        let shown = name.to_string_lossy();
        if !self.redactor.places(&shown).is_empty() && self.tree.workspace().has_entry(name) {
            self.redactor.spare_names(&shown);
        }
    }

    /// Learns from a file if it is a `.env` file, or may hold a private key.
    fn read(&self, name: &Path) {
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
            self.read(&change.path);
        }
        let present = changes.iter().filter(|change| change.after != Node::Absent);
        let paths: Vec<_> = present.map(|change| change.path.to_string_lossy()).collect();
        self.redactor.spare_names(&paths.join("\n"));
    }

    /// Catches up with new and changed files. The first time, and when a new secret may be some file's
    /// name, it also looks in the nearest subfolders.
    pub fn refresh(&self) {
        let watched = self.watched.lock().clone();
        for (name, known) in watched {
            if self.modified(&name) == known {
                continue;
            }
            if name.as_os_str().is_empty() {
                let mut paths = String::new();
                self.look_in(&name, &mut paths);
                self.redactor.spare_names(&paths);
            } else {
                self.read(&name);
            }
        }
        let mut searched_with = self.searched_with.lock();
        if *searched_with != Some(self.redactor.known_count()) {
            self.search();
            *searched_with = Some(self.redactor.known_count());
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
        let mut paths = String::new();
        for _ in 0..=MOST_DEPTH {
            level.retain(|folder| !is_skipped(folder));
            level.truncate(left);
            left -= level.len();
            level = level.iter().flat_map(|folder| self.look_in(folder, &mut paths)).collect();
        }
        self.redactor.spare_names(&paths);
    }

    /// Adds a line to `paths` for each entry, and returns the folders inside.
    fn look_in(&self, folder: &Path, paths: &mut String) -> Vec<PathBuf> {
        if folder.as_os_str().is_empty() {
            self.watched.lock().insert(folder.into(), self.modified(folder));
        }
        let mut folders = Vec::new();
        for entry in self.tree.entries(folder).into_iter().flatten().take(MOST_ENTRIES) {
            let name = folder.join(entry.name);
            paths.push_str(&name.to_string_lossy());
            paths.push('\n');
            if entry.is_folder {
                folders.push(name);
            } else {
                self.read(&name);
            }
        }
        folders
    }
}
