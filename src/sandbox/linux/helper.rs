//! Belay has threads, so it cannot make or enter a user namespace. A short-lived fork of the spawner does that for
//! it, and hands back what it has made.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Chain, PipeReader, PipeWriter, Read, Write};
use std::net::IpAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::mount::MountPropagationFlags;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::WaitOptions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::doing::Doing;
use super::mounts::Mounts;
use super::{namespaces, overlays};
use crate::sandbox::handles::{Handle, Handles, KernelObject};
use crate::sandbox::platform::{Isolation, LayerFolders, Mount};
use crate::sandbox::spawner::{self, Errand, Streams, as_line};
use crate::sandbox::spec::{Spec, Tmp};
use crate::sandbox::watching::{Inside, Transport};

#[derive(Serialize, Deserialize)]
enum Request {
    /// Answered with the helper's process id, so that Belay can map the users.
    MakeDomain,
    /// Follows `MakeDomain`, and is answered like `MakeLoopback`.
    Try {
        tmp: PathBuf,
    },
    MakeLoopback {
        domain: Handle,
    },
    /// The helper then stays for the next two.
    EnterLoopback {
        domain: Handle,
        loopback: Handle,
    },
    MakeSocket {
        address: IpAddr,
        transport: Transport,
    },
    AddAddress(IpAddr),
    MountLayers {
        domain: Handle,
        base: Option<Handle>,
        layers: Vec<LayerFolders>,
    },
}

#[derive(Serialize, Deserialize)]
struct MountedLayers {
    holder: Handle,
    folders: Vec<Result<MountedFolder, String>>,
}

#[derive(Serialize, Deserialize)]
struct MountedFolder {
    top: Handle,
    control: Handle,
}

/// Belay's end. The fork ends when this is dropped.
struct Helper {
    input: PipeWriter,
    answers: BufReader<Chain<PipeReader, PipeReader>>,
    socket: UnixStream,
}

impl Helper {
    fn start() -> io::Result<Self> {
        let Streams { input, output, errors, socket } = spawner::fork(Errand::Helper)?;
        Ok(Self { input, answers: BufReader::new(output.chain(errors)), socket })
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request, handles: &Handles) -> io::Result<(T, Handles)> {
        let request = as_line(request)?;
        let sent = handles.send(&self.socket).and_then(|()| self.input.write_all(&request));
        // If the fork is gone, what it said last is the better reason.
        if let Err(error) = sent
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            return Err(error);
        }
        let mut line = String::new();
        if self.answers.read_line(&mut line)? == 0 {
            return Err(io::Error::other("the sandbox's helper crashed"));
        }
        let answer: Result<T, String> = serde_json::from_str(&line).unwrap_or_else(|_| Err(line.trim().into()));
        Ok((answer.map_err(io::Error::other)?, Handles::receive(&self.socket)?))
    }
}

pub fn isolate(tmp: &Path) -> io::Result<Isolation> {
    let mut helper = Helper::start()?;
    let (process_id, _) = helper.ask::<u32>(&Request::MakeDomain, &Handles::default())?;
    let process = PathBuf::from(format!("/proc/{process_id}"));
    namespaces::map_ids(&process).doing("mapping user ids")?;
    let domain = shared(File::open(process.join("ns/user"))?);
    let (loopback, made) = helper.ask(&Request::Try { tmp: tmp.into() }, &Handles::default())?;
    Ok(Isolation { domain, loopback: made.get(loopback)?.clone() })
}

pub fn make_loopback(domain: &KernelObject) -> io::Result<KernelObject> {
    let mut handles = Handles::default();
    let request = Request::MakeLoopback { domain: handles.add(domain) };
    let (loopback, made) = Helper::start()?.ask(&request, &handles)?;
    made.get(loopback).cloned()
}

pub fn go_inside(domain: &KernelObject, loopback: &KernelObject) -> io::Result<Box<dyn Inside>> {
    let mut handles = Handles::default();
    let request = Request::EnterLoopback { domain: handles.add(domain), loopback: handles.add(loopback) };
    let mut helper = Helper::start()?;
    helper.ask::<()>(&request, &handles)?;
    Ok(Box::new(helper))
}

impl Inside for Helper {
    fn socket(&mut self, address: IpAddr, transport: Transport) -> io::Result<OwnedFd> {
        let (socket, made) = self.ask(&Request::MakeSocket { address, transport }, &Handles::default())?;
        made.get(socket)?.try_clone()
    }

    fn add_address(&mut self, address: IpAddr) -> io::Result<()> {
        self.ask::<()>(&Request::AddAddress(address), &Handles::default()).map(drop)
    }
}

pub fn mount_layers(
    domain: &KernelObject,
    base: Option<&KernelObject>,
    layers: Vec<LayerFolders>,
) -> io::Result<Vec<io::Result<Mount>>> {
    let mut handles = Handles::default();
    let request =
        Request::MountLayers { domain: handles.add(domain), base: base.map(|base| handles.add(base)), layers };
    let (mounted, made) = Helper::start()?.ask::<MountedLayers>(&request, &handles)?;
    let holder = made.get(mounted.holder)?;
    let to_mount = |folder: Result<MountedFolder, String>| {
        let MountedFolder { top, control } = folder.map_err(io::Error::other)?;
        let folder = made.get(top)?.clone();
        // The dot makes it the folder, and not the link to it, for calls that follow no link.
        let access = format!("/proc/self/fd/{}/.", folder.as_raw_fd()).into();
        Ok(Mount { holder: holder.clone(), folder, control: made.get(control)?.clone(), access })
    };
    Ok(mounted.folders.into_iter().map(to_mount).collect())
}

fn shared(descriptor: impl Into<OwnedFd>) -> KernelObject {
    Arc::new(descriptor.into())
}

/// The fork's end. It returns once Belay has no more to ask.
pub fn serve(socket: &UnixStream) {
    while serve_one(socket).is_ok() {}
    // A trial leaves a child, which a container's first process may not reap.
    let _ = rustix::process::wait(WaitOptions::empty());
}

fn serve_one(socket: &UnixStream) -> io::Result<()> {
    let given = Handles::receive(socket)?;
    let mut made = Handles::default();
    let line = match spawner::read_message(&mut io::stdin().lock())? {
        Request::MakeDomain => answer(namespaces::unshare_users().map(|()| std::process::id())),
        Request::Try { tmp } => answer(try_isolation(tmp, &mut made)),
        Request::MakeLoopback { domain } => answer(enter_domain(&given, domain).and_then(|()| new_loopback(&mut made))),
        Request::EnterLoopback { domain, loopback } => {
            answer(enter_domain(&given, domain).and_then(|()| namespaces::join(given.get(loopback)?)))
        }
        Request::MakeSocket { address, transport } => answer(new_socket(address, transport, &mut made)),
        Request::AddAddress(address) => answer(namespaces::add_loopback_address(address)),
        Request::MountLayers { domain, base, layers } => {
            answer(enter_domain(&given, domain).and_then(|()| hold_layers(&given, base, &layers, &mut made)))
        }
    }?;
    made.send(socket)?;
    io::stdout().write_all(&line)
}

fn answer(result: io::Result<impl Serialize>) -> io::Result<Vec<u8>> {
    as_line(&result.map_err(|error| error.to_string()))
}

fn enter_domain(given: &Handles, domain: Handle) -> io::Result<()> {
    namespaces::join(given.get(domain)?).doing("entering the sandbox")
}

fn new_loopback(made: &mut Handles) -> io::Result<Handle> {
    Ok(made.add(&shared(namespaces::unshare_network()?)))
}

fn new_socket(address: IpAddr, transport: Transport, made: &mut Handles) -> io::Result<Handle> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let kind = match transport {
        Transport::Tcp => SocketType::STREAM,
        Transport::Udp => SocketType::DGRAM,
    };
    Ok(made.add(&shared(rustix::net::socket(family, kind, None)?)))
}

/// Takes the steps that a warden would. Belay's start waits for this, so the mounts are tried beside the network.
fn try_isolation(tmp: PathBuf, made: &mut Handles) -> io::Result<Handle> {
    let (verdicts, mut channel) = io::pipe()?;
    if namespaces::fork_process_one()?.is_none() {
        let spec = Spec { is_isolated: true, tmp: Tmp::Folder(tmp), ..Spec::default() };
        let tried = Mounts::begin().and_then(|mounts| mounts.arrange(&spec, &Handles::default()));
        let _ = answer(tried).and_then(|line| channel.write_all(&line));
        std::process::exit(0);
    }
    drop(channel);
    let loopback = new_loopback(made)?;
    let mut line = String::new();
    BufReader::new(verdicts).read_line(&mut line)?;
    let verdict = serde_json::from_str(&line).unwrap_or_else(|_| Err("the trial of mounts crashed".to_owned()));
    verdict.map(|()| loopback).map_err(io::Error::other)
}

fn hold_layers(
    given: &Handles,
    base: Option<Handle>,
    layers: &[LayerFolders],
    made: &mut Handles,
) -> io::Result<MountedLayers> {
    if let Some(base) = base {
        namespaces::join(given.get(base)?).doing("finding the layers below")?;
    }
    // The host's unmounts still arrive, so that a long-lived holder does not keep an unrelated disk busy.
    namespaces::unshare_mounts(MountPropagationFlags::DOWNSTREAM)?;
    let holder = made.add(&shared(namespaces::current_mounts()?));
    let mut folders = Vec::new();
    for layer in layers {
        let mounted = overlays::mount(layer).and_then(|top| Ok((overlays::control(&top)?, top)));
        folders.push(match mounted {
            Ok((control, top)) => {
                Ok(MountedFolder { top: made.add(&shared(top)), control: made.add(&shared(control)) })
            }
            Err(error) => Err(error.to_string()),
        });
    }
    Ok(MountedLayers { holder, folders })
}
