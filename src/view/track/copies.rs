//! Where the content of the covered files is held: in the baseline's file, or in git's packs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::git::{Objects, Packs};
use crate::change::{Content, ContentId};
use crate::view::store::Log;
use crate::view::store::quota::{BASELINE, PINNED_PACKS};
use crate::workspace::repository::Repository;

pub struct Copies {
    /// The session's.
    folder: PathBuf,
    /// A scan's threads share it.
    log: Mutex<Log>,
    quota: u64,
    has_refused: AtomicBool,
    packs: Packs,
    objects: Mutex<Option<Objects>>,
}

impl Copies {
    pub fn new(folder: &Path, log: Log, quota: u64) -> Self {
        let mut packs = Packs::default();
        packs.open_in(&folder.join(PINNED_PACKS));
        Self {
            folder: folder.into(),
            log: Mutex::new(log),
            quota,
            has_refused: AtomicBool::new(false),
            packs,
            objects: Mutex::default(),
        }
    }

    pub fn log(&mut self) -> &mut Log {
        self.log.get_mut()
    }

    pub fn open_packs(&mut self, repository: &Repository) {
        self.packs.open_those_of(repository);
    }

    /// Before a command that can write `.git`, so that the packs outlast both it and a crash.
    pub fn pin_packs(&self) {
        self.packs.pin(&self.folder.join(PINNED_PACKS));
    }

    pub fn is_in_pack(&self, id: ContentId) -> bool {
        self.packs.has(id)
    }

    pub fn has(&self, id: ContentId) -> bool {
        self.log.lock().has(id) || self.packs.has(id)
    }

    /// As far as there is room.
    pub fn keep(&self, contents: &[Content]) {
        let wanted: Vec<_> = contents.iter().filter(|content| !self.packs.has(content.id())).collect();
        let mut log = self.log.lock();
        if wanted.len() < 2 || log.put_whole(&wanted, self.quota).is_err() {
            for content in wanted {
                self.has_refused.fetch_or(log.put(content, self.quota).is_err(), Ordering::Relaxed);
            }
        }
    }

    /// Whether there has been room for all that `keep` was given.
    pub fn has_kept_all(&self) -> bool {
        !self.has_refused.load(Ordering::Relaxed)
    }

    pub fn get(&mut self, id: ContentId, repository: Option<&Repository>) -> Option<Content> {
        if let Some(content) = self.log().get(id).or_else(|| self.packs.get(id)) {
            return Some(content);
        }
        let objects = self.objects.get_mut();
        if objects.is_none() {
            *objects = Objects::open(repository?);
        }
        objects.as_ref()?.get(id)
    }

    /// Puts a new file in the old one's place. `fill` is given the old and the new. Until it has
    /// succeeded, the old one stands.
    pub fn replace(&mut self, fill: impl FnOnce(&Log, &mut Log) -> io::Result<()>) -> io::Result<()> {
        let new_path = self.folder.join("baseline-new.log");
        let replaced = Log::create(&new_path).and_then(|mut new| {
            fill(self.log.get_mut(), &mut new)?;
            new.sync()?;
            std::fs::rename(&new_path, self.folder.join(BASELINE))?;
            self.log = Mutex::new(new);
            std::fs::File::open(&self.folder)?.sync_all()
        });
        let _ = std::fs::remove_file(&new_path);
        replaced
    }

    pub fn delete(&self) {
        let _ = std::fs::remove_file(self.folder.join(BASELINE));
        let _ = std::fs::remove_dir_all(self.folder.join(PINNED_PACKS));
    }
}
