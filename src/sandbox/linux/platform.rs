//! Linux as a `Platform`. The domain is a user namespace, a loopback is a network namespace, and a layer is an
//! overlay whose holder is a mount namespace.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::doing::Doing;
use super::mounts::Mounts;
use super::{files, helper, limits, namespaces, overlays, syscalls};
use crate::sandbox::handles::{Handles, KernelObject};
use crate::sandbox::platform::{Entrance, Isolation, LayerFolders, Mount, Platform, Restriction};
use crate::sandbox::spec::{Network, Spec};

pub struct Linux;

impl Platform for Linux {
    /// Landlock and seccomp both bind one thread, so a thread of its own can try them.
    fn check_partial(&self) -> io::Result<()> {
        let trial = crate::threads::spawn(|| {
            let spec = Spec::default();
            let covers_sockets = files::enforce(files::ruleset(&spec)?)?;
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

    fn approach(&self, domain: &KernelObject) -> io::Result<Entrance> {
        namespaces::join(domain).doing("entering the sandbox")?;
        namespaces::become_process_one()?;
        let mounts = Mounts::begin()?;
        Ok(Box::new(|spec, handles| {
            enter_network(spec, handles)?;
            mounts.arrange(spec, handles)
        }))
    }

    fn mount_alarm(&self) -> io::Result<OwnedFd> {
        Ok(File::open("/proc/self/mountinfo")?.into())
    }

    fn restriction(&self, spec: Spec) -> io::Result<Restriction> {
        let ruleset = files::ruleset(&spec)?;
        Ok(Box::new(move || {
            let covers_sockets = files::enforce(ruleset)?;
            limits::lower_limits(&spec)?;
            limits::drop_capabilities(&spec)?;
            syscalls::restrict(&spec, covers_sockets)
        }))
    }
}

fn enter_network(spec: &Spec, handles: &Handles) -> io::Result<()> {
    match spec.network {
        Network::Loopback(loopback) => namespaces::join(handles.get(loopback)?).doing("entering its network")?,
        Network::Nothing => drop(namespaces::unshare_network()?),
        Network::Host => {}
    }
    Ok(())
}
