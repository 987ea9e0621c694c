//! Reads and writes single paths. No link is ever followed: a path that was resolved and then had
//! a link put in its way fails instead of leading elsewhere.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::sync::LazyLock;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::fault;
use crate::change::{Content, Node};
use crate::workspace::Location;

/// A larger file is not captured.
pub const MOST_FILE_BYTES: u64 = 32 << 20;
/// What `make_folder` makes.
pub const UNFINISHED_FOLDER: Node = Node::Folder { mode: 0o700 };
/// Without NONBLOCK, opening a named pipe waits for its other end.
const CAREFULLY: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);
#[cfg(target_os = "linux")]
const TRAVERSE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const TRAVERSE: OFlags = OFlags::RDONLY;

/// Reading the mask means setting it, so it is done once; the passing value is the safe one.
static UMASK: LazyLock<u32> = LazyLock::new(|| {
    let mask = rustix::process::umask(Mode::from_raw_mode(0o077));
    rustix::process::umask(mask);
    mask.as_raw_mode() as _
});

pub fn new_file_mode() -> u32 {
    0o666 & !*UMASK
}

pub fn new_folder() -> Node {
    Node::Folder { mode: 0o777 & !*UMASK }
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// The open folder that holds it, and its name there.
pub fn parent(path: &Location) -> io::Result<(OwnedFd, &OsStr)> {
    let flags = TRAVERSE | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut folder = fs::open(path.anchor(), flags, Mode::empty())?;
    for part in path.below().parent().into_iter().flatten() {
        folder = fs::openat(&folder, part, flags | OFlags::NOFOLLOW, Mode::empty())?;
    }
    Ok((folder, path.below().file_name().unwrap_or(OsStr::new("."))))
}

pub fn open_folder(path: &Location) -> io::Result<OwnedFd> {
    let (folder, name) = parent(path)?;
    Ok(fs::openat(folder, name, TRAVERSE | OFlags::DIRECTORY | CAREFULLY, Mode::empty())?)
}

pub fn exists(path: &Location) -> bool {
    parent(path).is_ok_and(|(folder, name)| fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok())
}

pub fn open(path: &Location) -> io::Result<File> {
    let (folder, name) = parent(path)?;
    Ok(fs::openat(folder, name, OFlags::RDONLY | CAREFULLY, Mode::empty())?.into())
}

pub fn read(path: &Location) -> io::Result<Node> {
    let found = parent(path).and_then(|(folder, name)| {
        let stat = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let mode = Mode::from_raw_mode(stat.st_mode).as_raw_mode() as _;
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => Node::Folder { mode },
            FileType::Symlink => Node::Link { target: Content::new(fs::readlinkat(&folder, name, [])?.into_bytes()) },
            FileType::RegularFile if stat.st_size as u64 <= MOST_FILE_BYTES => {
                let file = File::from(fs::openat(&folder, name, OFlags::RDONLY | CAREFULLY, Mode::empty())?);
                let mut bytes = Vec::with_capacity(stat.st_size as usize + 1);
                file.take(2 * MOST_FILE_BYTES).read_to_end(&mut bytes)?;
                Node::file(mode, bytes)
            }
            _ => Node::NotCaptured,
        })
    });
    match found {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(Node::Absent)
        }
        found => found,
    }
}

/// Removes a file, a link or an empty folder.
pub fn remove(path: &Location, is_folder: bool) -> io::Result<()> {
    fault::point()?;
    let (folder, name) = parent(path)?;
    Ok(fs::unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
}

/// Makes a folder that its owner can fill; `set_mode` finishes it.
pub fn make_folder(path: &Location) -> io::Result<()> {
    fault::point()?;
    let (folder, name) = parent(path)?;
    Ok(fs::mkdirat(folder, name, Mode::RWXU)?)
}

pub fn set_mode(path: &Location, mode: u32) -> io::Result<()> {
    fault::point()?;
    match open(path) {
        // A link would have given another error.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let (folder, name) = parent(path)?;
            Ok(fs::chmodat(folder, name, Mode::from_raw_mode(mode as _), AtFlags::empty())?)
        }
        opened => opened?.set_permissions(Permissions::from_mode(mode)),
    }
}

pub fn rename(from: &Location, to: &Location) -> io::Result<()> {
    fault::point()?;
    let (old_folder, old) = parent(from)?;
    let (new_folder, new) = parent(to)?;
    match fs::renameat_with(&old_folder, old, &new_folder, new, fs::RenameFlags::NOREPLACE) {
        // Some file systems cannot refuse to replace.
        Err(Errno::INVAL | Errno::NOSYS) if to.path().symlink_metadata().is_err() => {
            Ok(fs::renameat(&old_folder, old, &new_folder, new)?)
        }
        result => Ok(result?),
    }
}

/// Known from the content, so that one left by a crash can be found again.
fn temporary_name(content: &Content) -> String {
    format!(".belay-{:.16}.tmp", content.id().to_string())
}

pub fn discard_temporary(path: &Location, content: &Content) {
    let _ = remove(&path.with_file_name(&temporary_name(content)), false);
}

/// Builds the new entry beside the old one and renames it into place.
fn replace(path: &Location, content: &Content, build: impl FnOnce(&OwnedFd, &str) -> io::Result<()>) -> io::Result<()> {
    fault::point()?;
    let (folder, name) = parent(path)?;
    let temporary = temporary_name(content);
    let _ = fs::unlinkat(&folder, &temporary, AtFlags::empty());
    let result = build(&folder, &temporary).and_then(|()| Ok(fs::renameat(&folder, &temporary, &folder, name)?));
    if result.is_err() {
        let _ = fs::unlinkat(&folder, &temporary, AtFlags::empty());
    }
    result
}

pub fn write_link(path: &Location, target: &Content) -> io::Result<()> {
    let text = std::ffi::OsString::from_vec(target.bytes()?.to_vec());
    replace(path, target, |folder, name| Ok(fs::symlinkat(text, folder, name)?))
}

/// Unless it is to stand `apart`, a file with other hard links changes under all its names.
pub fn write_file(path: &Location, mode: u32, content: &Content, apart: bool) -> io::Result<()> {
    let bytes = content.bytes()?;
    let old = open(path).and_then(|file| Ok((file.metadata()?, file))).ok().filter(|(found, _)| found.is_file());
    if !apart && old.as_ref().is_some_and(|(metadata, _)| metadata.nlink() > 1) {
        return overwrite(path, mode, &bytes);
    }
    let replaced = replace(path, content, |folder, name| {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | CAREFULLY;
        let mut file = File::from(fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
        file.write_all(&bytes)?;
        if let Some((metadata, old)) = &old {
            std::os::unix::fs::fchown(&file, Some(metadata.uid()), Some(metadata.gid()))?;
            copy_attributes(old, &file);
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        if old.is_some() { file.sync_data() } else { Ok(()) }
    });
    match replaced {
        // Someone else's file, a closed folder or a mount point: the file itself may still be writable.
        Err(error)
            if old.is_some()
                && matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy) =>
        {
            overwrite(path, mode, &bytes)
        }
        result => result,
    }
}

/// In place, for files that a rename would part from their other names or their owner. The file
/// grows first, so that a full disk shows before any old byte is touched.
fn overwrite(path: &Location, mode: u32, bytes: &[u8]) -> io::Result<()> {
    fault::point()?;
    let (folder, name) = parent(path)?;
    let file = File::from(fs::openat(folder, name, OFlags::WRONLY | CAREFULLY, Mode::empty())?);
    let old = file.metadata()?;
    let (head, growth) = bytes.split_at(bytes.len().min(old.len() as usize));
    if let Err(error) = file.write_all_at(growth, old.len()) {
        file.set_len(old.len())?;
        return Err(error);
    }
    file.write_all_at(head, 0)?;
    file.set_len(bytes.len() as u64)?;
    if mode_of(&file.metadata()?) != mode {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    file.sync_data()
}

/// Extended attributes, access lists among them. One that the system keeps for itself is skipped.
fn copy_attributes(from: impl AsFd, to: impl AsFd) {
    let mut names = [0; 4096];
    let length = fs::flistxattr(&from, &mut names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; 1 << 16];
        if let Ok(size) = fs::fgetxattr(&from, name, &mut value[..]) {
            let _ = fs::fsetxattr(&to, name, &value[..size], fs::XattrFlags::empty());
        }
    }
}
