//! Notices a change to the code of installed packages, which no look lists.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use crate::view::files::ignored;
use crate::view::track::controls::changed_at;

/// Differs whenever what the draft has written or deleted of that code does. `upper` is a build folder's.
pub fn digest(upper: &Path) -> u64 {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let mut digest = 0;
    let mut pending = vec![upper.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let Ok(kind) = entry.file_type() else { continue };
            if kind.is_dir() && !ignored::is_bytecode(&path) {
                pending.push(path);
            } else if kind.is_file() && ignored::is_dependency_source(&path) {
                digest ^= hasher.hash_one((&path, entry.metadata().ok().as_ref().map(changed_at)));
            } else if !kind.is_file() && !kind.is_dir() && ignored::is_in_packages(&path) {
                // A link, or the mark of a deletion.
                digest ^= hasher.hash_one(&path);
            }
        }
    }
    digest
}
