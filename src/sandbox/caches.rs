//! A compartment's private copies of the build caches.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::handles::KernelObject;
use super::layer::{Layer, LayerRequest};
use super::scratch::Scratch;

/// Tells a folder from the one that has taken its name.
#[derive(Clone, Copy, PartialEq)]
struct FolderId {
    device: u64,
    inode: u64,
}

impl FolderId {
    fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok().filter(|found| found.is_dir())?;
        Some(Self { device: found.dev(), inode: found.ino() })
    }
}

struct Cache {
    id: FolderId,
    /// `None` if it could not be layered. That is not tried again for the same folder.
    layer: Option<Layer>,
}

#[derive(Default)]
pub struct CacheLayers {
    caches: BTreeMap<PathBuf, Cache>,
    warned_of: BTreeSet<PathBuf>,
}

impl CacheLayers {
    /// Layers those of `folders` that are new or were replaced. Returns the warnings that were not given before.
    pub fn update(&mut self, folders: &[PathBuf], domain: &KernelObject, scratch: &Arc<Scratch>) -> Vec<String> {
        let present: BTreeMap<_, _> =
            folders.iter().filter_map(|folder| Some((folder, FolderId::of(folder)?))).collect();
        self.caches.retain(|folder, cache| present.get(folder) == Some(&cache.id));
        let new: Vec<_> = present.into_iter().filter(|(folder, _)| !self.caches.contains_key(*folder)).collect();
        if new.is_empty() {
            return Vec::new();
        }

        let requests = new
            .iter()
            .map(|(folder, _)| LayerRequest { target: folder.into(), below: None, kept_upper: None })
            .collect();
        let results = match Layer::mount_all(domain, scratch, requests) {
            Ok(results) => results,
            Err(error) => new.iter().map(|_| Err(io::Error::other(error.to_string()))).collect(),
        };
        let mut warnings = Vec::new();
        for ((folder, id), result) in new.into_iter().zip(results) {
            if let Err(error) = &result
                && self.warned_of.insert(folder.clone())
            {
                warnings.push(format!(
                    "The cache {} is read-only for commands, because it could not be given a private copy ({error}).",
                    folder.display()
                ));
            }
            self.caches.insert(folder.clone(), Cache { id, layer: result.ok() });
        }
        warnings
    }

    pub fn layers(&self) -> Vec<Layer> {
        self.caches.values().filter_map(|cache| cache.layer.clone()).collect()
    }
}
