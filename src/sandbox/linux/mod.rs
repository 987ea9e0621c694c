//! The Linux sandbox: namespaces and mounts where they are allowed, and Landlock and seccomp always.
//!
//! `Entrance` and `restrict` run in the warden, which has one thread at that point.

mod files;
mod mounts;
mod namespaces;
mod syscalls;

use std::io;

pub use namespaces::{Entrance, Namespaces, probe_main};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::Confinement;

const MOST_FILE_BYTES: u64 = 32 << 30;
/// In a user namespace only the sandbox's own threads count; without one, all of the user's do.
const MOST_THREADS: [u64; 2] = [32_768, 8192];

/// Says what was being tried, because an error number alone explains nothing.
trait Doing<T> {
    fn doing(self, what: impl std::fmt::Display) -> io::Result<T>;
}

impl<T, E: std::fmt::Display> Doing<T> for Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> io::Result<T> {
        self.map_err(|error| io::Error::other(format!("{what}: {error}")))
    }
}

/// Both mechanisms bind one thread, so a thread of its own can try them.
pub fn check_partial() -> io::Result<()> {
    let trial = || {
        files::restrict(&Confinement::default())
            .and_then(|covers_sockets| syscalls::restrict(&Confinement::default(), covers_sockets))
    };
    std::thread::spawn(trial).join().unwrap_or_else(|_| Err(io::Error::other("the trial of Landlock crashed")))
}

/// Binds the calling thread, and all that it starts, for good.
pub fn restrict(confinement: &Confinement) -> io::Result<()> {
    let machine = rustix::system::sysinfo();
    for (resource, most) in [
        (Resource::Data, confinement.memory.unwrap_or(machine.totalram as u64 * u64::from(machine.mem_unit))),
        (Resource::Fsize, MOST_FILE_BYTES),
        (Resource::Nproc, MOST_THREADS[usize::from(confinement.namespaces.is_some())]),
        (Resource::Core, 0),
    ] {
        let Rlimit { current, maximum } = getrlimit(resource);
        let lowered = |limit: Option<u64>| Some(limit.map_or(most, |limit| limit.min(most)));
        setrlimit(resource, Rlimit { current: lowered(current), maximum: lowered(maximum) }).doing("setting limits")?;
    }
    let covers_sockets = files::restrict(confinement)?;
    // Root keeps what it needs to work on files of any owner, and nothing else.
    let mut for_files = CapabilitySet::CHOWN | CapabilitySet::FOWNER | CapabilitySet::FSETID;
    for_files.set(CapabilitySet::DAC_OVERRIDE, !confinement.obeys_modes);
    let for_root = for_files | CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::NET_BIND_SERVICE;
    let kept = if rustix::process::geteuid().is_root() {
        thread::capabilities(None)?.permitted & for_root
    } else {
        CapabilitySet::empty()
    };
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?;
    syscalls::restrict(confinement, covers_sockets)
}
