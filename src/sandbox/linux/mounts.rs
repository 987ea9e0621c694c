//! The file system as a command sees it at the full level.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::CWD;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use super::Doing;
use crate::sandbox::{Confinement, Layer};

pub const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// A copy of the mounts at a path, to be put back after the rest has changed.
struct Tree<'a> {
    target: &'a Path,
    is_folder: bool,
    mount: OwnedFd,
}

impl<'a> Tree<'a> {
    fn copy(source: &Path, target: &'a Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        let mount = mount::open_tree(CWD, source, flags).doing(format_args!("binding {}", source.display()))?;
        Ok(Self { target, is_folder: source.is_dir(), mount })
    }

    fn attach(&self) -> io::Result<()> {
        if !self.target.exists() {
            fs::create_dir_all(if self.is_folder { self.target } else { self.target.parent().unwrap_or(self.target) })?;
            if !self.is_folder {
                File::create(self.target)?;
            }
        }
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
        mount::move_mount(&self.mount, "", CWD, self.target, flags)
            .doing(format_args!("mounting {}", self.target.display()))
    }
}

pub fn arrange(confinement: &Confinement) -> io::Result<()> {
    let folder = std::env::current_dir()?;
    mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .doing("making mounts private")?;
    let mut writable: Vec<&Path> = confinement.writable.iter().map(AsRef::as_ref).collect();
    // All are opened first, because one layer may cover another's folders.
    let opened: Vec<_> = confinement.layers.iter().map(|layer| (layer, open_layer(layer))).collect();
    for (layer, folders) in opened {
        match folders.and_then(|folders| overlay(&layer.target, &folders)) {
            Ok(()) if layer.is_required => {}
            Ok(()) => writable.push(&layer.target),
            Err(error) if layer.is_required => return Err(error),
            Err(_) => {}
        }
    }
    writable.retain(|path| path.exists());
    let protected: Vec<_> =
        confinement.protected.iter().filter(|path| path.exists() && !writable.contains(&path.as_path())).collect();

    let tmp = Tree::copy(&confinement.tmp, Path::new("/tmp"))?;
    let devices = DEVICES.map(|device| Tree::copy(device.as_ref(), device.as_ref()));
    let mut trees = writable.iter().map(|path| Tree::copy(path, path)).collect::<io::Result<Vec<_>>>()?;
    set_attributes(c"/", libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV)
        .doing("making the system read-only")?;
    trees.extend(protected.iter().map(|path| Tree::copy(path, path)).collect::<io::Result<Vec<_>>>()?);
    // A device on a mount that forbids devices cannot be opened, not even by root.
    let hidden_files = confinement.hidden.iter().filter(|path| !path.is_dir());
    let blanks = hidden_files.map(|path| Tree::copy(DEVICES[0].as_ref(), path)).collect::<io::Result<Vec<_>>>()?;

    tmp.attach()?;
    trees.sort_by_key(|tree| tree.target.components().count());
    trees.iter().try_for_each(Tree::attach)?;
    blanks.iter().filter(|blank| blank.target.exists()).try_for_each(Tree::attach)?;
    for hidden in confinement.hidden.iter().filter(|path| path.is_dir()) {
        mount::mount("tmpfs", hidden, "tmpfs", INERT | MountFlags::RDONLY, c"mode=000")
            .doing(format_args!("hiding {}", hidden.display()))?;
    }
    make_dev(devices).doing("making /dev")?;
    mount::mount("proc", "/proc", "proc", INERT | MountFlags::NOEXEC, None).doing("mounting /proc")?;
    // The old working folder lies under the new mounts.
    std::env::set_current_dir(folder)
}

fn open_layer(layer: &Layer) -> io::Result<[File; 3]> {
    Ok([File::open(&layer.target)?, File::open(&layer.upper)?, File::open(&layer.work)?])
}

/// The folders go by number, because their names could hold the options' own punctuation.
fn overlay(target: &Path, folders: &[File; 3]) -> io::Result<()> {
    let [lower, upper, work] = folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let options =
        std::ffi::CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"))?;
    mount::mount("overlay", target, "overlay", INERT, options.as_c_str())
        .doing(format_args!("layering {}", target.display()))
}

fn set_attributes(path: &std::ffi::CStr, attributes: u64) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path ends in NUL, and the size is that of the structure, which outlives the call.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &change,
            size_of_val(&change),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// No disk and none of the user's terminals is in it.
fn make_dev(devices: [io::Result<Tree>; DEVICES.len()]) -> io::Result<()> {
    mount::mount("tmpfs", "/dev", "tmpfs", INERT, c"mode=755,size=1g")?;
    devices.into_iter().try_for_each(|device| device?.attach())?;
    ["/dev/pts", "/dev/shm"].into_iter().try_for_each(fs::create_dir)?;
    mount::mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=666")?;
    let links =
        [("ptmx", "pts/ptmx"), ("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
    links.into_iter().try_for_each(|(name, target)| std::os::unix::fs::symlink(target, Path::new("/dev").join(name)))
}
