//! The file system as a command sees it at the full level.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use super::doing::Doing;
use super::fixtures::Fixtures;
use super::namespaces;
use super::overlays;
use crate::sandbox::handles::Handles;
use crate::sandbox::spec::{PlacedLayer, Spec, Tmp};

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
            self.make_mount_point()?;
        }
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
        mount::move_mount(&self.mount, "", CWD, self.target, flags)
            .doing(format_args!("mounting {}", self.target.display()))
    }

    fn make_mount_point(&self) -> io::Result<()> {
        if self.is_folder {
            return fs::create_dir_all(self.target);
        }
        fs::create_dir_all(self.target.parent().unwrap_or(self.target))?;
        File::create(self.target).map(drop)
    }
}

/// The mounts that do not come from the host's file tree.
struct OwnTrees<'a> {
    tmp: Tree<'a>,
    project: Vec<Tree<'a>>,
    caches: Vec<Tree<'a>>,
}

impl<'a> OwnTrees<'a> {
    fn fetch(spec: &'a Spec, handles: &Handles, own_namespace: &File) -> io::Result<Self> {
        let fetch = |layer, target: &'a Path| -> io::Result<Tree<'a>> {
            let mount = overlays::fetch(layer, handles).doing(format_args!("layering {}", target.display()))?;
            namespaces::join(own_namespace).doing("returning to the command's mounts")?;
            Ok(Tree { target, is_folder: true, mount })
        };
        let fetch_all = |layers: &'a [PlacedLayer]| -> io::Result<Vec<Tree<'a>>> {
            layers.iter().map(|placed| fetch(&placed.layer, &placed.target)).collect()
        };
        let tmp = match &spec.tmp {
            Tmp::Folder(folder) => Tree::copy(folder, Path::new("/tmp"))?,
            Tmp::Layer(layer) => fetch(layer, Path::new("/tmp"))?,
        };
        Ok(Self { tmp, project: fetch_all(&spec.project_layers)?, caches: fetch_all(&spec.cache_layers)? })
    }
}

/// This process's own mount namespace, while it still shows the host's files.
pub struct Mounts {
    namespace: File,
    fixtures: Fixtures,
}

impl Mounts {
    /// The steps that depend on no command.
    pub fn begin() -> io::Result<Self> {
        // The host's unmounts still arrive, so that a warden which waits does not keep an unrelated disk busy.
        namespaces::unshare_mounts(MountPropagationFlags::DOWNSTREAM)?;
        Ok(Self { namespace: namespaces::current_mounts()?, fixtures: Fixtures::make()? })
    }

    /// Makes the file tree that `spec` describes.
    pub fn arrange(self, spec: &Spec, handles: &Handles) -> io::Result<()> {
        // What the host mounts from now on would not be read-only.
        namespaces::set_propagation(MountPropagationFlags::PRIVATE)?;
        place_trees(spec, OwnTrees::fetch(spec, handles, &self.namespace)?)?;
        self.fixtures.attach()
    }
}

fn place_trees(spec: &Spec, own: OwnTrees) -> io::Result<()> {
    // These go first, so that the copies below show the fork's files and not the user's.
    attach_outermost_first(own.project)?;

    let mut trees = own.caches;
    for path in spec.writable.iter().filter(|path| path.exists()) {
        trees.push(Tree::copy(path, path)?);
    }

    // Whatever is copied from here on is read-only too.
    set_attributes(c"/", libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV)
        .doing("making the system read-only")?;
    for path in spec.visible.iter().chain(&spec.protected) {
        if path.exists() && trees.iter().all(|tree| tree.target != path) {
            trees.push(Tree::copy(path, path)?);
        }
    }
    // A device on a mount that forbids devices cannot be opened, not even by root.
    let hidden_files = spec.hidden.iter().filter(|path| !path.is_dir());
    let blanks = hidden_files.map(|path| Tree::copy("/dev/null".as_ref(), path)).collect::<io::Result<Vec<_>>>()?;

    own.tmp.attach()?;
    attach_outermost_first(trees)?;
    for blank in blanks.iter().filter(|blank| blank.target.exists()) {
        blank.attach()?;
    }
    hide_folders(&spec.hidden)
}

fn attach_outermost_first(mut trees: Vec<Tree>) -> io::Result<()> {
    trees.sort_by_key(|tree| tree.target.components().count());
    trees.iter().try_for_each(Tree::attach)
}

fn hide_folders(hidden: &[PathBuf]) -> io::Result<()> {
    for folder in hidden.iter().filter(|path| path.is_dir()) {
        mount::mount("tmpfs", folder, "tmpfs", INERT | MountFlags::RDONLY, c"mode=000")
            .doing(format_args!("hiding {}", folder.display()))?;
    }
    Ok(())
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
