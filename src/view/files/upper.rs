//! Reads an overlay's upper folder, which holds all that a fork has written.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

/// What stands there, unless it is the mark of a deletion.
pub fn entry(path: &Path) -> Option<Metadata> {
    path.symlink_metadata().ok().filter(|found| !is_deletion(found))
}

pub fn is_deletion(found: &Metadata) -> bool {
    found.file_type().is_char_device() && found.rdev() == 0
}

/// A folder that was removed and made again hides all that the old one held.
pub fn is_opaque(path: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(path, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

/// Removes the overlay's own note from a file that is to leave it.
pub fn forget_origin(path: &Path) {
    let _ = rustix::fs::lremovexattr(path, "user.overlay.origin");
}

pub fn names_in(folder: &Path) -> io::Result<BTreeSet<OsString>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect()
}
