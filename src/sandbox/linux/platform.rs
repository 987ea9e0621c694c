//! Linux as a `Platform`. The domain is a user namespace, a loopback is a network namespace, and a layer is an
//! overlay whose holder is a mount namespace.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::doing::Doing;
use super::{files, helper, limits, mounts, namespaces, overlays, syscalls};
use crate::sandbox::handles::{Handles, KernelObject};
use crate::sandbox::platform::{Isolation, LayerFolders, Mount, Platform};
use crate::sandbox::spec::{Network, Spec};

pub struct Linux;

impl Platform for Linux {
    /// Landlock and seccomp both bind one thread, so a thread of its own can try them.
    fn check_partial(&self) -> io::Result<()> {
        let trial = crate::threads::spawn(|| {
            let spec = Spec::default();
            let covers_sockets = files::restrict(&spec)?;
            syscalls::restrict(&spec, covers_sockets)
        });
        // A lack of threads must not turn the sandbox off. Were the kernel unfit, each command would fail to start.
        let Ok(trial) = trial else { return Ok(()) };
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

    fn approach(&self, domain: &KernelObject) -> io::Result<()> {
        namespaces::join(domain).doing("entering the sandbox")?;
        namespaces::become_process_one()
    }

    fn enter(&self, spec: &Spec, handles: &Handles) -> io::Result<()> {
        match spec.network {
            Network::Loopback(loopback) => namespaces::join(handles.get(loopback)?).doing("entering its network")?,
            Network::Nothing => drop(namespaces::unshare_network()?),
            Network::Host => {}
        }
        mounts::arrange(spec, handles)
    }

    fn restrict(&self, spec: &Spec) -> io::Result<()> {
        limits::lower_limits(spec)?;
        let covers_sockets = files::restrict(spec)?;
        limits::drop_capabilities(spec)?;
        syscalls::restrict(spec, covers_sockets)
    }
}
