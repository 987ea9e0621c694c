//! An overlay's upper folder, which holds all that a fork has written.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::XattrFlags;

const OPAQUE: &str = "user.overlay.opaque";
const ORIGIN: &str = "user.overlay.origin";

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
    rustix::fs::lgetxattr(path, OPAQUE, &mut value).is_ok() && value == *b"y"
}

/// Whether there was a folder below it when it came to be.
pub fn was_copied_up(folder: &Path) -> bool {
    rustix::fs::lgetxattr(folder, ORIGIN, &mut [0u8; 0]).is_ok()
}

pub fn make_opaque(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::lsetxattr(folder, OPAQUE, b"y", XattrFlags::empty())?)
}

/// The reverse of `make_opaque`.
pub fn merge_with_lower(folder: &Path) -> io::Result<()> {
    // Should the lower folder go, the overlay would list the marks of deletion in one that has no origin.
    let _ = rustix::fs::lsetxattr(folder, ORIGIN, b"", XattrFlags::CREATE);
    if is_opaque(folder) { Ok(rustix::fs::lremovexattr(folder, OPAQUE)?) } else { Ok(()) }
}

#[cfg(target_os = "linux")]
pub fn mark_as_deleted(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};

    Ok(mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

#[cfg(not(target_os = "linux"))]
pub fn mark_as_deleted(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Removes the overlay's own note from a file that is to leave it.
pub fn forget_origin(path: &Path) {
    let _ = rustix::fs::lremovexattr(path, ORIGIN);
}

pub fn names_in(folder: &Path) -> io::Result<BTreeSet<OsString>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect()
}
