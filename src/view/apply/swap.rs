//! Replaces what is too large to copy into the store: build folders, and files over the limit.
//!
//! The new is first brought onto the project's file system, which is the only step that needs
//! room. The old is then renamed aside, and deleted only once everything else has worked. Both
//! wait in a staging folder.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};

use super::staging::{Recovery, Staging};
use crate::change::{Change, Node};
use crate::view::files::{Tree, disk, fault, upper};
use crate::workspace::Location;

/// Something in a fork's upper folder that is carried over as it is.
#[derive(Clone, Debug)]
pub struct Bulk {
    pub name: PathBuf,
    /// `None` where it was deleted.
    pub upper: Option<PathBuf>,
    pub left_out: LeftOut,
}

impl Bulk {
    /// Both ends of each file that is too large to capture, where `changes` move a folder file by file.
    pub fn for_move(tree: &Tree, from: &Path, to: &Path, changes: &[Change]) -> Vec<Self> {
        let end = |change: &Change| {
            let upper = change.path.strip_prefix(to).ok().map(|inner| tree.path(&from.join(inner)));
            Self { name: change.path.clone(), upper, left_out: LeftOut::new() }
        };
        changes.iter().filter(|change| !change.is_captured()).map(end).collect()
    }
}

/// What has to stay behind, by its path in the upper folder, and the file, if any, that goes in its place.
pub type LeftOut = BTreeMap<PathBuf, Node>;

struct Replacement {
    /// From the top.
    name: PathBuf,
    is_staged: bool,
    is_set_aside: bool,
    is_placed: bool,
}

/// The replacements under one top folder.
pub struct Swap {
    top: Location,
    recovery: Option<Recovery>,
    /// Made for the first replacement.
    staging: Option<Staging>,
    replacements: Vec<Replacement>,
    /// Set last, because a folder's mode may forbid filling or moving it.
    folder_modes: Vec<(PathBuf, u32)>,
}

/// An error, and the name from the top that it is about.
pub type Failure = (PathBuf, io::Error);

impl Swap {
    pub fn new(top: Location, recovery: Option<Recovery>) -> Self {
        Self { top, recovery, staging: None, replacements: Vec::new(), folder_modes: Vec::new() }
    }

    /// Makes ready for `name` to become what the overlay showed. Nothing of the user's changes yet.
    pub fn stage(&mut self, name: &Path, upper: Option<&Path>, left_out: &LeftOut) -> Result<(), Failure> {
        if upper.and_then(|upper| left_out.get(upper)).is_some_and(|instead| !matches!(instead, Node::File { .. })) {
            return Ok(());
        }
        let failed = |error| (name.to_owned(), error);
        let upper = upper.and_then(|path| Some((path, upper::entry(path)?)));
        let is_folder_now = self.top.join(name).path().symlink_metadata().is_ok_and(|old| old.is_dir());
        if let Some((path, found)) = upper.as_ref().filter(|(path, found)| found.is_dir() && !upper::is_opaque(path))
            && is_folder_now
        {
            self.folder_modes.push((name.into(), disk::mode_of(found)));
            for inner in upper::names_in(path).map_err(failed)? {
                self.stage(&name.join(&inner), Some(&path.join(&inner)), left_out)?;
            }
            return Ok(());
        }
        let staging = match &mut self.staging {
            Some(staging) => staging,
            none => none.insert(Staging::create(&self.top, self.recovery.as_ref()).map_err(failed)?),
        };
        let place = staging.new_place(self.replacements.len());
        if let Some((path, _)) = &upper {
            let (folder, to) = disk::parent(&place).map_err(failed)?;
            self.copy(path, &folder, to, name, left_out).map_err(failed)?;
        }
        let is_staged = upper.is_some() && disk::exists(&place);
        self.replacements.push(Replacement { name: name.into(), is_staged, is_set_aside: false, is_placed: false });
        Ok(())
    }

    /// By hard links where it can. Times are kept, because builds go by them.
    fn copy(&mut self, from: &Path, folder: &OwnedFd, to: &OsStr, name: &Path, left_out: &LeftOut) -> io::Result<()> {
        match left_out.get(from) {
            Some(Node::File { mode, content }) => return create(folder, to, *mode)?.write_all(&content.bytes()?),
            Some(_) => return Ok(()),
            None => {}
        }
        let Some(found) = upper::entry(from) else { return Ok(()) };
        fault::point()?;
        if found.is_dir() {
            fs::mkdirat(folder, to, Mode::from_raw_mode(0o777))?;
            let made = fs::openat(folder, to, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
            self.folder_modes.push((name.into(), disk::mode_of(&found)));
            for inner in upper::names_in(from)? {
                self.copy(&from.join(&inner), &made, &inner, &name.join(&inner), left_out)?;
            }
            return Ok(());
        }
        upper::forget_origin(from);
        match fs::linkat(fs::CWD, from, folder, to, AtFlags::empty()) {
            Ok(()) => Ok(()),
            Err(_) if found.is_symlink() => Ok(fs::symlinkat(from.read_link()?, folder, to)?),
            Err(_) if found.is_file() => {
                let mut copy = create(folder, to, disk::mode_of(&found))?;
                io::copy(&mut File::open(from)?, &mut copy)?;
                copy.set_modified(found.modified()?)
            }
            // A socket or a pipe holds no data.
            Err(_) => Ok(()),
        }
    }

    /// Clears the names that are to be replaced.
    pub fn set_aside(&mut self) -> Result<(), Failure> {
        let (Some(staging), Some(first)) = (&self.staging, self.replacements.first()) else { return Ok(()) };
        let names = self.replacements.iter().map(|each| each.name.as_path());
        staging.note(names).map_err(|error| (first.name.clone(), error))?;
        for (index, replacement) in self.replacements.iter_mut().enumerate() {
            let current = self.top.join(&replacement.name);
            if disk::exists(&current) {
                staging.set_aside(&current, index).map_err(|error| (replacement.name.clone(), error))?;
                replacement.is_set_aside = true;
            }
        }
        Ok(())
    }

    pub fn place(&mut self) -> Result<(), Failure> {
        let Some(staging) = &self.staging else { return Ok(()) };
        for (index, replacement) in self.replacements.iter_mut().enumerate().filter(|(_, each)| each.is_staged) {
            let name = &replacement.name;
            disk::rename(&staging.new_place(index), &self.top.join(name)).map_err(|error| (name.clone(), error))?;
            replacement.is_placed = true;
        }
        Ok(())
    }

    /// The first half of giving up. A folder that was made for the new can be removed after it.
    pub fn withdraw(&mut self) {
        let Some(staging) = &self.staging else { return };
        for (index, replacement) in self.replacements.iter_mut().enumerate().filter(|(_, each)| each.is_placed) {
            replacement.is_placed = disk::rename(&self.top.join(&replacement.name), &staging.new_place(index)).is_err();
        }
    }

    /// The second half. Returns the names that are not as they were.
    pub fn put_back(self) -> Vec<PathBuf> {
        let Some(staging) = self.staging else { return Vec::new() };
        let mut changed = Vec::new();
        for (index, replacement) in self.replacements.iter().enumerate() {
            let original = self.top.join(&replacement.name);
            let is_back = !replacement.is_set_aside || disk::rename(&staging.old_place(index), &original).is_ok();
            if !is_back || replacement.is_placed {
                changed.push(replacement.name.clone());
            }
        }
        staging.put_back(self.replacements.iter().map(|each| each.name.as_path()));
        changed
    }

    /// The point of no return: the old is deleted.
    pub fn finish(self) {
        for (name, mode) in self.folder_modes.iter().rev() {
            if let Ok(folder) = disk::open(&self.top.join(name)) {
                let _ = folder.set_permissions(Permissions::from_mode(*mode));
            }
        }
        if let Some(staging) = self.staging {
            staging.discard();
        }
    }
}

/// Fails if anything has the name, even a dangling link.
fn create(folder: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = File::from(fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(file)
}
