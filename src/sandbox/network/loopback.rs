//! A private loopback, and what Belay keeps in it. Nothing is made until a command connects or listens.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{AddressFamily, sockopt};
use tokio::net::{TcpSocket, TcpStream, UdpSocket};
use tokio_util::sync::CancellationToken;

use super::names::Names;
use crate::config::HostPort;
use crate::sandbox::handles::KernelObject;
use crate::sandbox::host::require_platform;
use crate::sandbox::watching::{Inside, SocketFile, Transport};
use crate::threads;

/// Each costs a descriptor.
const MOST_SOCKET_FILES: usize = 64;
const MOST_NAME_SERVERS: usize = 8;
const HANDSHAKE: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

/// One of the commands that share a loopback.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Member(u64);

/// Where one command has listened.
#[derive(Default)]
struct Servers {
    ports: HashMap<u16, HashSet<SocketAddr>>,
    files: VecDeque<ServedFile>,
}

struct ServedFile {
    file: SocketFile,
    is_open_to_others: bool,
}

pub enum SocketOwner {
    TheSameCommand,
    AnotherCommand,
}

/// A command's socket that has been connected to Belay.
pub struct Intercepted {
    pub stream: TcpStream,
    /// What its `connect` is to return.
    pub result: Result<(), Errno>,
}

pub struct Loopback {
    domain: KernelObject,
    namespace: KernelObject,
    inside: Mutex<Option<Box<dyn Inside>>>,
    /// Work on `inside` and `acceptor` happens in turn anyway, so a burst of connections needs only one thread.
    turn: tokio::sync::Mutex<()>,
    /// Takes only the connections that Belay itself makes to it.
    acceptor: Mutex<Option<TcpListener>>,
    servers: Mutex<HashMap<Member, Servers>>,
    last_member: AtomicU64,
    names: Arc<Names>,
    name_servers: tokio::sync::Mutex<HashSet<SocketAddr>>,
    is_gone: CancellationToken,
}

impl Loopback {
    pub fn new(domain: KernelObject, namespace: KernelObject) -> Self {
        Self {
            domain,
            namespace,
            inside: Mutex::default(),
            turn: Default::default(),
            acceptor: Mutex::default(),
            servers: Mutex::default(),
            last_member: AtomicU64::default(),
            names: Arc::default(),
            name_servers: Default::default(),
            is_gone: CancellationToken::new(),
        }
    }

    pub fn namespace(&self) -> &KernelObject {
        &self.namespace
    }

    pub(super) fn join(&self) -> Member {
        Member(self.last_member.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) fn leave(&self, member: Member) {
        self.servers.lock().remove(&member);
    }

    pub(super) fn add_server(&self, member: Member, address: SocketAddr) {
        self.servers.lock().entry(member).or_default().ports.entry(address.port()).or_default().insert(address);
    }

    pub(super) fn add_socket(&self, member: Member, file: SocketFile, is_open_to_others: bool) {
        let mut servers = self.servers.lock();
        let files = &mut servers.entry(member).or_default().files;
        files.truncate(MOST_SOCKET_FILES - 1);
        files.push_front(ServedFile { file, is_open_to_others });
    }

    /// Where commands that still run have listened on this port.
    fn servers_on(&self, port: u16) -> Vec<SocketAddr> {
        self.servers.lock().values().filter_map(|servers| servers.ports.get(&port)).flatten().copied().collect()
    }

    pub(super) fn serves(&self, host: &HostPort) -> bool {
        host.is_loopback() && self.servers_on(host.port()).into_iter().any(|server| host.is_served_at(server))
    }

    pub(super) fn owner_of(&self, file: &SocketFile, asker: Member) -> Option<SocketOwner> {
        for (member, servers) in self.servers.lock().iter() {
            match servers.files.iter().find(|served| served.file.is_same(file)) {
                Some(_) if *member == asker => return Some(SocketOwner::TheSameCommand),
                Some(served) if served.is_open_to_others => return Some(SocketOwner::AnotherCommand),
                _ => {}
            }
        }
        None
    }

    /// What a command means by an address, which may stand for a name that it has looked up.
    pub(super) fn host_at(&self, address: SocketAddr) -> HostPort {
        let named = self.names.name_at(address.ip()).and_then(|name| HostPort::new(&name, address.port()));
        named.unwrap_or_else(|| address.into())
    }

    /// From now on, Belay answers the lookups that commands send to this name server.
    pub(super) async fn serve_names(self: &Arc<Self>, address: SocketAddr) -> io::Result<()> {
        let mut served = self.name_servers.lock().await;
        if served.len() >= MOST_NAME_SERVERS || !served.insert(address) {
            return Ok(());
        }
        let bound = self.run_blocking(move |loopback| {
            if !address.ip().is_loopback() && !address.ip().is_unspecified() {
                loopback.with_inside(|inside| inside.add_address(address.ip()))?;
            }
            let socket = loopback.socket(address.ip(), Transport::Udp)?;
            rustix::net::bind(&socket, &address)?;
            Ok(socket)
        });
        let socket = UdpSocket::from_std(bound.await?.into())?;
        threads::spawn_task(self.is_gone.clone().run_until_cancelled_owned(self.names.clone().serve(socket)));
        Ok(())
    }

    /// Connects to a command's server.
    pub(super) async fn dial(self: &Arc<Self>, port: u16) -> io::Result<TcpStream> {
        let mut last_error = io::ErrorKind::ConnectionRefused.into();
        for server in self.servers_on(port) {
            let socket = self.run_blocking(move |loopback| loopback.socket(server.ip(), Transport::Tcp)).await?;
            // To Linux, the unspecified address means the loopback.
            match TcpSocket::from_std_stream(socket.into()).connect(server).await {
                Ok(stream) => return Ok(stream),
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }

    /// Connects a command's socket to Belay, in place of where the command had aimed it.
    pub(super) async fn intercept(self: &Arc<Self>, socket: OwnedFd) -> io::Result<Intercepted> {
        self.run_blocking(move |loopback| loopback.intercept_now(&socket)).await
    }

    fn intercept_now(&self, socket: &OwnedFd) -> io::Result<Intercepted> {
        let mut acceptor = self.acceptor.lock();
        let acceptor = match &mut *acceptor {
            Some(acceptor) => acceptor,
            closed => closed.insert(self.open_acceptor()?),
        };
        // A command could have connected to this port by itself. Drop those, so that they cannot fill the queue.
        while acceptor.accept().is_ok() {}

        let mut address = acceptor.local_addr()?;
        // macOS has no SO_DOMAIN. Even an unbound socket has a name of its own family.
        if rustix::net::getsockname(socket)?.address_family() == AddressFamily::INET6 {
            let _ = sockopt::set_ipv6_v6only(socket, false);
            address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        }
        let result = rustix::net::connect(socket, &address);
        if result != Err(Errno::INPROGRESS) {
            result?;
        }
        let near_end = SocketAddr::try_from(rustix::net::getsockname(socket)?)?;
        while rustix::io::retry_on_intr(|| {
            rustix::event::poll(&mut [PollFd::new(acceptor, PollFlags::IN)], Some(&HANDSHAKE))
        })? > 0
        {
            let (stream, peer) = acceptor.accept()?;
            if peer.port() == near_end.port() && peer.ip() == near_end.ip().to_canonical() {
                stream.set_nonblocking(true)?;
                return Ok(Intercepted { stream: TcpStream::from_std(stream)?, result });
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn open_acceptor(&self) -> io::Result<TcpListener> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let socket = self.socket(address.ip(), Transport::Tcp)?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, 128)?;
        Ok(socket.into())
    }

    /// It does not block.
    fn socket(&self, address: IpAddr, transport: Transport) -> io::Result<OwnedFd> {
        let socket = self.with_inside(|inside| inside.socket(address, transport))?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(socket)
    }

    fn with_inside<T>(&self, work: impl FnOnce(&mut dyn Inside) -> io::Result<T>) -> io::Result<T> {
        let mut kept = self.inside.lock();
        let mut inside = match kept.take() {
            Some(inside) => inside,
            None => require_platform()?.watching().go_inside(&self.domain, &self.namespace)?,
        };
        // After a failure the next call starts afresh, in case somebody has killed the helper.
        let done = work(inside.as_mut())?;
        *kept = Some(inside);
        Ok(done)
    }

    async fn run_blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let _turn = self.turn.lock().await;
        let loopback = self.clone();
        threads::blocking(move || work(&loopback)).await
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.is_gone.cancel();
    }
}
