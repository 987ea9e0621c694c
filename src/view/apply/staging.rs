//! The folder in which the new and the old wait during a swap.
//!
//! It lies where commands can write, so nothing in it is believed and no link in it is followed.
//! Where the old came from is in a manifest in the session's own folder, which they cannot reach.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::ErrorKind::{AlreadyExists, CrossesDevices, PermissionDenied};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::Mode;

use crate::config::Dirs;
use crate::view::files::{Tree, disk, fault, upper};
use crate::view::store::StoredPath;
use crate::workspace::Location;

const ENDING: &str = "swap";
const OLD: &str = "old-";

/// What lets a swap be undone after a crash.
pub struct Recovery {
    /// The session's.
    pub folder: PathBuf,
    /// The name of the folder in which the swap is made.
    pub top: PathBuf,
}

pub struct Staging {
    top: Location,
    folder: Location,
    /// It has the folder's name. Its first line names the top, and its second what is set aside.
    manifest: Option<PathBuf>,
}

impl Staging {
    pub fn create(top: &Location, recovery: Option<&Recovery>) -> io::Result<Self> {
        let name = format!(".belay-{:032x}.{ENDING}", fastrand::u128(..));
        let manifest = recovery.map(|recovery| recovery.folder.join(&name));
        let staging = Self { top: top.clone(), folder: top.join(&name), manifest };
        if let Some(recovery) = recovery {
            Dirs::create_private(&recovery.folder)?;
        }
        let noted = staging.note(recovery.map(|recovery| recovery.top.as_path()));
        if let Err(error) = noted.and_then(|()| disk::make_folder(&staging.folder)) {
            staging.remove_manifest();
            return Err(error);
        }
        Ok(staging)
    }

    pub fn new_place(&self, index: usize) -> Location {
        self.folder.join(format!("new-{index}"))
    }

    pub fn old_place(&self, index: usize) -> Location {
        self.folder.join(format!("{OLD}{index}"))
    }

    /// Where a folder is gathered that cannot be renamed.
    fn part_place(&self, index: usize) -> Location {
        self.folder.join(format!("part-{index}"))
    }

    /// An overlay cannot rename a folder that it has from below, so that is moved entry by entry.
    pub fn set_aside(&self, current: &Location, index: usize) -> io::Result<()> {
        match disk::rename(current, &self.old_place(index)) {
            Err(error) if error.kind() == CrossesDevices => {
                move_entries(current, &self.part_place(index))?;
                disk::rename(&self.part_place(index), &self.old_place(index))
            }
            renamed => renamed,
        }
    }

    /// Adds a line to the manifest, durably.
    pub fn note<'a>(&self, names: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
        let Some(manifest) = &self.manifest else { return Ok(()) };
        fault::point()?;
        let names: Vec<StoredPath> = names.into_iter().map(Into::into).collect();
        let mut file = File::options().create(true).append(true).open(manifest)?;
        writeln!(file, "{}", serde_json::to_string(&names)?)?;
        file.sync_data()
    }

    /// Deletes all that it holds.
    pub fn discard(self) {
        // First, or a crash now would bring back part of the old.
        let is_forgotten = fault::point().is_ok() && (self.forget_old().is_ok() || self.remove_manifest());
        if is_forgotten && fault::point().is_ok() {
            remove_tree(&self.folder);
            self.remove_manifest();
        }
    }

    /// The manifest's first line stays, so that a folder which a crash leaves half deleted is found again.
    fn forget_old(&self) -> io::Result<()> {
        let Some(manifest) = &self.manifest else { return Ok(()) };
        let length = fs::read(manifest)?.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        File::options().write(true).open(manifest)?.set_len(length as u64)
    }

    /// Whether it is gone.
    fn remove_manifest(&self) -> bool {
        self.manifest.as_ref().is_none_or(|manifest| fs::remove_file(manifest).is_ok())
    }

    /// Puts back whatever it still holds of the old. It is removed unless some of that has to stay.
    pub fn put_back<'a>(self, names: impl IntoIterator<Item = &'a Path>) {
        let mut holds_old = false;
        for (index, name) in names.into_iter().enumerate() {
            let old = self.old_place(index);
            if disk::exists(&old) {
                holds_old |= self.restore(&old, name).is_err();
            }
            let part = self.part_place(index);
            if disk::exists(&part) {
                holds_old |= move_entries(&part, &self.top.join(name)).is_err();
            }
        }
        if !holds_old {
            remove_tree(&self.folder);
            self.remove_manifest();
        }
    }

    /// What has taken the name may have been edited since, so the old goes beside it.
    fn restore(&self, old: &Location, name: &Path) -> io::Result<()> {
        let mut above = self.top.clone();
        for part in name.parent().into_iter().flatten() {
            above = above.join(part);
            let (folder, part) = disk::parent(&above)?;
            // Most of them are there. If one cannot be made, the next step says so.
            let _ = rustix::fs::mkdirat(folder, part, Mode::from_raw_mode(0o777));
        }
        let original = self.top.join(name);
        let beside = format!("{}.before-belay", name.file_name().unwrap_or_default().display());
        disk::rename(old, &original).or_else(|_| disk::rename(old, &original.with_file_name(&beside)))
    }
}

/// Moves a folder to `to`, where a part of it may be already. It can be repeated after any failure.
fn move_entries(from: &Location, to: &Location) -> io::Result<()> {
    let mode = disk::mode_of(&File::from(disk::open_folder(from)?).metadata()?);
    let open = mode | 0o700;
    if !disk::exists(to) {
        disk::make_folder(to)?;
        disk::set_mode(to, open)?;
    }
    if open != mode {
        disk::set_mode(from, open)?;
    }
    for name in upper::names_in(&from.path())? {
        let (inner, place) = (from.join(&name), to.join(&name));
        // Only a folder that cannot be renamed either is worth a second try.
        disk::rename(&inner, &place).or_else(|error| match error.kind() {
            CrossesDevices | AlreadyExists | PermissionDenied if disk::open_folder(&inner).is_ok() => {
                move_entries(&inner, &place)
            }
            _ => Err(error),
        })?;
    }
    if open != mode {
        disk::set_mode(to, mode)?;
    }
    disk::remove(from, true)
}

/// Undoes the swaps that a crash cut short. `session` is the session's folder.
pub fn recover(tree: &Tree, session: &Path) {
    for (staging, names) in left_behind(tree, session) {
        staging.put_back(names.iter().map(PathBuf::as_path));
    }
}

/// Like `recover`, for a draft. Nobody has edited what took the old one's name there, so it gives way.
pub fn recover_in_draft(tree: &Tree, folder: &Path) {
    for (staging, names) in left_behind(tree, folder) {
        for (index, name) in names.iter().enumerate().filter(|(index, _)| disk::exists(&staging.old_place(*index))) {
            let _ = disk::rename(&staging.top.join(name), &staging.new_place(index));
        }
        staging.put_back(names.iter().map(PathBuf::as_path));
    }
}

/// Whether a swap has yet to place something, or to set aside one of `removed`.
pub fn is_cut_short(tree: &Tree, session: &Path, removed: &[&Path]) -> bool {
    let left = left_behind(tree, session);
    let mut set_aside = HashSet::new();
    for (staging, names) in &left {
        let held = upper::names_in(&staging.folder.path()).unwrap_or_default();
        if held.iter().any(|name| !name.as_encoded_bytes().starts_with(OLD.as_bytes())) {
            return true;
        }
        let moved = names.iter().enumerate().filter(|(index, _)| disk::exists(&staging.old_place(*index)));
        set_aside.extend(moved.map(|(_, name)| staging.top.join(name).path()));
    }
    let is_there = |name: &&Path| tree.workspace().has_entry(name) && !set_aside.contains(&tree.locate(name).path());
    !left.is_empty() && removed.iter().any(is_there)
}

/// For swaps of which it is known that only their last step was missing.
pub fn discard_all(tree: &Tree, session: &Path) {
    for (staging, _) in left_behind(tree, session) {
        staging.discard();
    }
}

/// Each with the names of what it may have set aside.
fn left_behind(tree: &Tree, session: &Path) -> Vec<(Staging, Vec<PathBuf>)> {
    let mut found = Vec::new();
    for entry in session.read_dir().into_iter().flatten().flatten() {
        let manifest = entry.path();
        if manifest.extension().is_none_or(|ending| ending != ENDING) {
            continue;
        }
        let Ok(text) = fs::read_to_string(&manifest) else { continue };
        let mut lines = text.lines();
        let top = names_in(lines.next()).pop().unwrap_or_default();
        let top = tree.locate(&top);
        let staging = Staging { folder: top.join(entry.file_name()), top, manifest: Some(manifest) };
        found.push((staging, names_in(lines.next())));
    }
    found
}

/// A line that was cut short was never acted on.
fn names_in(line: Option<&str>) -> Vec<PathBuf> {
    let names: Vec<StoredPath> = serde_json::from_str(line.unwrap_or_default()).unwrap_or_default();
    names.into_iter().map(Into::into).collect()
}

/// Also removes what a command made read-only.
fn remove_tree(top: &Location) {
    if fs::remove_dir_all(top.path()).is_ok() {
        return;
    }
    let mut pending = vec![top.clone()];
    while let Some(folder) = pending.pop() {
        // By its descriptor, because a link may take the folder's name at any time.
        let Ok(opened) = disk::open_folder(&folder) else { continue };
        let path = PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd()));
        let _ = fs::set_permissions(&path, Permissions::from_mode(0o700));
        for entry in path.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(folder.join(entry.file_name()));
            }
        }
    }
    let _ = fs::remove_dir_all(top.path());
}
