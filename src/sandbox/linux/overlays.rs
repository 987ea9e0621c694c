//! Overlays. An upper folder must not be mounted twice at once, so each is mounted in a namespace that only holds it,
//! and a command gets a clone of that mount.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::fs::{IFlags, Mode, OFlags};
use rustix::mount::{self, FsPickFlags, MountFlags, OpenTreeFlags};

use super::doing::Doing;
use super::namespaces;
use crate::sandbox::handles::Handles;
use crate::sandbox::platform::LayerFolders;
use crate::sandbox::spec::LayerHandles;

/// Mounts it in the caller's namespace, and returns its top folder.
pub fn mount(folders: &LayerFolders) -> io::Result<OwnedFd> {
    let lower = File::open(&folders.lower)?;
    let upper = File::open(&folders.upper)?;
    let work = File::open(&folders.work)?;
    let _ = spread(&work);
    // The folders go by number, because their names could hold the options' own punctuation.
    let options = CString::new(format!(
        "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{},userxattr,volatile",
        lower.as_raw_fd(),
        upper.as_raw_fd(),
        work.as_raw_fd(),
    ))?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount::mount("overlay", &folders.mount_point, "overlay", flags, options.as_c_str())?;
    let top = rustix::fs::open(&folders.mount_point, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    // With an unusable work folder, the kernel mounts it read-only and reports success. A remount then fails.
    refresh(&top)?;
    Ok(top)
}

/// Each file that is copied up is made in the work folder. This hint gives that a part of the disk of its own: beside
/// many files that were just deleted, ext4 without a journal takes a millisecond to find a place for each.
fn spread(work: &File) -> io::Result<()> {
    Ok(rustix::fs::ioctl_setflags(work, rustix::fs::ioctl_getflags(work)? | IFlags::TOPDIR)?)
}

/// Returns a clone of the layer's mount, yet to be attached. It leaves the caller in the holder's namespace,
/// because a mount can be cloned only from within its own.
pub fn fetch(layer: &LayerHandles, handles: &Handles) -> io::Result<OwnedFd> {
    let folder = handles.get(layer.folder)?;
    namespaces::join(handles.get(layer.holder)?)?;
    // From the top down, because a name that one layer remembers stays in use in the layer below.
    refresh(folder)?;
    for &below in &layer.below {
        refresh(handles.get(below)?)?;
    }
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
    Ok(mount::open_tree(folder, "", flags)?)
}

/// An overlay goes on showing the old file after a save by rename in its lower folder, and goes on missing a new one.
/// A remount makes it forget every name that is not in use.
fn refresh(top: impl AsFd) -> io::Result<()> {
    remount(control(top)?)
}

/// Lets Belay itself remount it, from outside the namespace.
pub fn control(top: impl AsFd) -> io::Result<OwnedFd> {
    mount::fspick(top, "", FsPickFlags::FSPICK_EMPTY_PATH | FsPickFlags::FSPICK_CLOEXEC).doing("remounting")
}

pub fn remount(control: impl AsFd) -> io::Result<()> {
    mount::fsconfig_reconfigure(control).doing("remounting")
}
