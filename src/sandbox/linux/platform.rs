//! Linux as a `Platform`. The domain is a user namespace, a loopback is a network namespace, and a layer is an
//! overlay whose holder is a mount namespace.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::io::Errno;

use super::doing::Doing;
use super::mounts::Mounts;
use super::{attempts, borrowing, files, helper, limits, listener, namespaces, overlays, services, syscalls};
use crate::sandbox::handles::{Handles, KernelObject};
use crate::sandbox::platform::{Abilities, Entrance, Isolation, LayerFolders, Mount, Platform, Restriction};
use crate::sandbox::spec::{Network, Spec};
use crate::sandbox::watching::{Answer, Attempt, HostSocket, Inside, SocketFile, Taker, Watcher, Watching};

pub struct Linux;

impl Platform for Linux {
    /// Landlock and seccomp both bind one thread, so a thread of its own can try them.
    fn check_partial(&self) -> io::Result<Abilities> {
        let trial = crate::threads::spawn(|| {
            let can_be_read = attempts::can_be_read();
            let spec = Spec::default();
            let covers_sockets = files::enforce(files::ruleset(&spec)?)?;
            let listener = syscalls::restrict(&spec, covers_sockets, true)?;
            Ok(Abilities { can_watch: can_be_read && listener.is_some() })
        });
        // A lack of threads must not turn the sandbox off. Were the kernel unfit, each command would fail to start.
        let Ok(trial) = trial else { return Ok(Abilities { can_watch: false }) };
        trial.join().unwrap_or_else(|_| Err(io::Error::other("the trial of Landlock crashed")))
    }

    fn isolate(&self, tmp: &Path) -> io::Result<Isolation> {
        helper::isolate(tmp)
    }

    fn make_loopback(&self, domain: &KernelObject) -> io::Result<KernelObject> {
        helper::make_loopback(domain)
    }

    fn mount_layers(
        &self,
        domain: &KernelObject,
        base: Option<&KernelObject>,
        layers: Vec<LayerFolders>,
    ) -> io::Result<Vec<io::Result<Mount>>> {
        helper::mount_layers(domain, base, layers)
    }

    fn refresh(&self, mount: &Mount) -> io::Result<()> {
        overlays::remount(&mount.control)
    }

    fn run_helper(&self, socket: UnixStream) {
        helper::serve(&socket);
    }

    fn enter_domain(&self, domain: BorrowedFd) -> io::Result<()> {
        namespaces::join(domain).doing("entering the sandbox")
    }

    fn approach(&self, warden: &mut dyn FnMut(io::Result<Entrance>)) -> io::Result<()> {
        borrowing::as_process_one(&mut || warden(entrance()))
    }

    fn mount_alarm(&self) -> io::Result<OwnedFd> {
        Ok(File::open("/proc/self/mountinfo")?.into())
    }

    fn withhold_descriptors(&self) -> io::Result<()> {
        limits::withhold_descriptors()
    }

    fn restriction(&self, spec: Spec) -> io::Result<Restriction> {
        let ruleset = files::ruleset(&spec)?;
        Ok(Box::new(move |taker| {
            let covers_sockets = files::enforce(ruleset)?;
            limits::lower_limits(&spec)?;
            limits::drop_capabilities(&spec)?;
            syscalls::restrict(&spec, covers_sockets, spec.is_watched && taker == Taker::Belay)
        }))
    }

    fn watching(&self) -> &'static dyn Watching {
        &Self
    }
}

impl Watching for Linux {
    fn next_attempt(&self, watcher: &Watcher) -> io::Result<Option<Attempt>> {
        attempts::next(watcher)
    }

    fn answer(&self, watcher: &Watcher, id: u64, answer: Answer) {
        listener::answer(watcher.listener.as_fd(), id, answer);
    }

    fn go_inside(&self, domain: &KernelObject, loopback: &KernelObject) -> io::Result<Box<dyn Inside>> {
        helper::go_inside(domain, loopback)
    }

    fn host_servers(&self) -> Vec<SocketAddr> {
        services::servers()
    }

    fn host_socket(&self, path: &Path) -> Option<HostSocket> {
        services::socket(path)
    }

    fn connect_to_file(&self, socket: BorrowedFd, file: &SocketFile) -> Result<(), Errno> {
        services::connect(socket, file)
    }
}

fn entrance() -> io::Result<Entrance> {
    let mounts = Mounts::begin()?;
    Ok(Box::new(|spec, handles| {
        enter_network(spec, handles)?;
        mounts.arrange(spec, handles)
    }))
}

fn enter_network(spec: &Spec, handles: &Handles) -> io::Result<()> {
    match spec.network {
        Network::Loopback(loopback) => namespaces::join(handles.get(loopback)?).doing("entering its network")?,
        Network::Nothing => drop(namespaces::unshare_network()?),
        Network::Host => {}
    }
    Ok(())
}
