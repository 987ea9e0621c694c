//! Replaces what is too large to copy into the store: build folders, and files over the limit.
//!
//! The new is first brought onto the project's file system, which is the only step that needs
//! room. The old is then renamed aside, and deleted only once everything else has worked. Both
//! wait in a staging folder, whose manifest says how to put the old back after a crash.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::sandbox::scratch::remove_tree;
use crate::view::files::{disk, fault, upper};
use crate::view::store::StoredPath;
use crate::workspace::Location;

const MANIFEST: &str = "manifest";

/// Something in a fork's upper folder that is carried over as it is.
#[derive(Clone, Debug)]
pub struct Bulk {
    pub name: PathBuf,
    /// `None` where it was deleted.
    pub upper: Option<PathBuf>,
    /// What is under it and has to stay behind, by its path in the upper folder.
    pub left_out: Vec<PathBuf>,
}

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
    staging: Location,
    replacements: Vec<Replacement>,
    /// Set last, because a folder's mode may forbid filling or moving it.
    folder_modes: Vec<(PathBuf, u32)>,
}

/// An error, and the name from the top that it is about.
pub type Failure = (PathBuf, io::Error);

impl Swap {
    /// `owner` keeps two sessions' staging folders apart.
    pub fn new(top: Location, owner: &str) -> Self {
        let staging = top.join(format!(".belay-{owner}.swap"));
        Self { top, staging, replacements: Vec::new(), folder_modes: Vec::new() }
    }

    fn new_place(&self, index: usize) -> Location {
        self.staging.join(format!("new-{index}"))
    }

    fn old_place(&self, index: usize) -> Location {
        self.staging.join(format!("old-{index}"))
    }

    /// Makes ready for `name` to become what the overlay showed. Nothing of the user's changes yet.
    pub fn stage(&mut self, name: &Path, upper: Option<&Path>, left_out: &[PathBuf]) -> Result<(), Failure> {
        if upper.is_some_and(|upper| left_out.iter().any(|each| each == upper)) {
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
        if self.replacements.is_empty() {
            self.recover();
            disk::make_folder(&self.staging).map_err(failed)?;
        }
        let place = self.new_place(self.replacements.len()).path();
        self.replacements.push(Replacement {
            name: name.into(),
            is_staged: false,
            is_set_aside: false,
            is_placed: false,
        });
        if let Some((path, _)) = upper {
            self.copy(path, &place, name, left_out).map_err(failed)?;
        }
        if let Some(replacement) = self.replacements.last_mut() {
            replacement.is_staged = place.symlink_metadata().is_ok();
        }
        Ok(())
    }

    /// By hard links where it can. Times are kept, because builds go by them.
    fn copy(&mut self, from: &Path, to: &Path, name: &Path, left_out: &[PathBuf]) -> io::Result<()> {
        let Some(found) = upper::entry(from).filter(|_| left_out.iter().all(|each| each != from)) else {
            return Ok(());
        };
        fault::point()?;
        if found.is_dir() {
            fs::create_dir(to)?;
            self.folder_modes.push((name.into(), disk::mode_of(&found)));
            for inner in upper::names_in(from)? {
                self.copy(&from.join(&inner), &to.join(&inner), &name.join(&inner), left_out)?;
            }
            return Ok(());
        }
        upper::forget_origin(from);
        match fs::hard_link(from, to) {
            Ok(()) => Ok(()),
            Err(_) if found.is_symlink() => std::os::unix::fs::symlink(from.read_link()?, to),
            Err(_) if found.is_file() => {
                fs::copy(from, to)?;
                File::open(to)?.set_modified(found.modified()?)
            }
            // A socket or a pipe holds no data.
            Err(_) => Ok(()),
        }
    }

    /// Clears the names that are to be replaced.
    pub fn set_aside(&mut self) -> Result<(), Failure> {
        let Some(first) = self.replacements.first() else { return Ok(()) };
        self.write_manifest().map_err(|error| (first.name.clone(), error))?;
        for index in 0..self.replacements.len() {
            let name = &self.replacements[index].name;
            let current = self.top.join(name);
            if current.path().symlink_metadata().is_ok() {
                disk::rename(&current, &self.old_place(index)).map_err(|error| (name.clone(), error))?;
                self.replacements[index].is_set_aside = true;
            }
        }
        Ok(())
    }

    fn write_manifest(&self) -> io::Result<()> {
        fault::point()?;
        let names: Vec<StoredPath> = self.replacements.iter().map(|each| each.name.as_path().into()).collect();
        let mut file = File::create_new(self.staging.join(MANIFEST).path())?;
        file.write_all(&serde_json::to_vec(&names)?)?;
        file.sync_data()
    }

    pub fn place(&mut self) -> Result<(), Failure> {
        for index in 0..self.replacements.len() {
            let Replacement { name, is_staged: true, .. } = &self.replacements[index] else { continue };
            disk::rename(&self.new_place(index), &self.top.join(name)).map_err(|error| (name.clone(), error))?;
            self.replacements[index].is_placed = true;
        }
        Ok(())
    }

    /// The first half of giving up. A folder that was made for the new can be removed after it.
    pub fn withdraw(&mut self) {
        for index in 0..self.replacements.len() {
            let Replacement { name, is_placed: true, .. } = &self.replacements[index] else { continue };
            self.replacements[index].is_placed = disk::rename(&self.top.join(name), &self.new_place(index)).is_err();
        }
    }

    /// The second half. Returns the names that are not as they were.
    pub fn put_back(self) -> Vec<PathBuf> {
        if self.replacements.is_empty() {
            return Vec::new();
        }
        let mut changed = Vec::new();
        for (index, replacement) in self.replacements.iter().enumerate() {
            let original = self.top.join(&replacement.name);
            let is_back = !replacement.is_set_aside || disk::rename(&self.old_place(index), &original).is_ok();
            if !is_back || replacement.is_placed {
                changed.push(replacement.name.clone());
            }
        }
        self.recover();
        changed
    }

    /// The point of no return: the old is deleted.
    pub fn finish(self) {
        for (name, mode) in self.folder_modes.iter().rev() {
            let _ = fs::set_permissions(self.top.join(name).path(), Permissions::from_mode(*mode));
        }
        if !self.replacements.is_empty() && disk::remove(&self.staging.join(MANIFEST), false).is_ok() {
            remove_tree(&self.staging.path());
        }
    }

    /// Puts back whatever the staging folder still holds of the old, and then removes it.
    pub fn recover(&self) {
        if self.staging.path().symlink_metadata().is_err() {
            return;
        }
        let names = match fs::read(self.staging.join(MANIFEST).path()) {
            // One that was cut short was never acted on.
            Ok(manifest) => serde_json::from_slice::<Vec<StoredPath>>(&manifest).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(_) => return,
        };
        let mut holds_old = false;
        for (index, name) in names.into_iter().enumerate() {
            let old = self.old_place(index);
            if old.path().symlink_metadata().is_ok() {
                holds_old |= self.restore(&old, &PathBuf::from(name)).is_err();
            }
        }
        if !holds_old {
            remove_tree(&self.staging.path());
        }
    }

    /// What has taken the name may have been edited since, so the old goes beside it.
    fn restore(&self, old: &Location, name: &Path) -> io::Result<()> {
        let original = self.top.join(name);
        if let Some(folder) = original.path().parent() {
            fs::create_dir_all(folder)?;
        }
        let beside =
            original.with_file_name(&format!("{}.before-belay", name.file_name().unwrap_or_default().display()));
        disk::rename(old, &original).or_else(|_| disk::rename(old, &beside))
    }
}
