//! What an operating system has to offer for Belay to have a sandbox on it.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::handles::{Handles, KernelObject};
use super::spec::Spec;
use super::watching::{Taker, Watching};

/// What a successful trial of the full level leaves behind.
pub struct Isolation {
    /// All the isolated commands of a session run in it, and its loopbacks and layers belong to it.
    pub domain: KernelObject,
    pub loopback: KernelObject,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LayerFolders {
    pub lower: PathBuf,
    pub upper: PathBuf,
    /// Empty, and for the platform's own use.
    pub work: PathBuf,
    /// Empty. A layer that is stacked on this one has it as its `lower`.
    pub mount_point: PathBuf,
}

pub struct Mount {
    /// Keeps it mounted, although no command runs.
    pub holder: KernelObject,
    pub folder: KernelObject,
    /// What `refresh` needs.
    pub control: KernelObject,
    /// How this process reaches `folder`.
    pub access: PathBuf,
}

/// Sets up an isolated command's network and file tree. The working folder is lost.
pub type Entrance = Box<dyn FnOnce(&Spec, &Handles) -> io::Result<()>>;

/// Binds the calling thread, and all that it starts, for good. It gives the listener of a watched
/// command, if Belay is the taker.
pub type Restriction = Box<dyn FnOnce(Taker) -> io::Result<Option<OwnedFd>>>;

/// What a successful trial of the partial level has found out besides.
pub struct Abilities {
    pub can_watch: bool,
}

pub trait Platform: Sync {
    /// Tries what the partial level needs.
    fn check_partial(&self) -> io::Result<Abilities>;

    /// Tries what the full level needs, with `tmp` as the private `/tmp`.
    fn isolate(&self, tmp: &Path) -> io::Result<Isolation>;

    fn make_loopback(&self, domain: &KernelObject) -> io::Result<KernelObject>;

    /// Gives one result a layer. `base` is the holder of the layers that these are stacked on.
    fn mount_layers(
        &self,
        domain: &KernelObject,
        base: Option<&KernelObject>,
        layers: Vec<LayerFolders>,
    ) -> io::Result<Vec<io::Result<Mount>>>;

    /// Makes the layer show what has been saved below it.
    fn refresh(&self, mount: &Mount) -> io::Result<()>;

    /// The far side of the calls above, in a fork of the spawner.
    fn run_helper(&self, socket: UnixStream);

    /// In a keeper, for good.
    fn enter_domain(&self, domain: BorrowedFd) -> io::Result<()>;

    /// In a keeper: calls `warden` in a child, after the steps that are the same for every isolated command. The child
    /// takes over the standard streams. This returns when it has ended, and only if another can follow.
    fn approach(&self, warden: &mut dyn FnMut(io::Result<Entrance>)) -> io::Result<()>;

    /// Has priority data once anything is mounted or unmounted. An `Entrance` from before that is out of date.
    fn mount_alarm(&self) -> io::Result<OwnedFd>;

    /// Keeps all that is open now from the command, but for the standard streams. A file or socket that was open when
    /// Belay started would be a way out.
    fn withhold_descriptors(&self) -> io::Result<()>;

    /// At either level, in the file tree that the command will have.
    fn restriction(&self, spec: Spec) -> io::Result<Restriction>;

    fn watching(&self) -> &'static dyn Watching;
}
