//! Answers each `connect` and `listen` of one command.

use std::collections::HashSet;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio_util::sync::CancellationToken;

use super::dial::{self, Failure};
use super::loopback::{Intercepted, Loopback, Member, SocketOwner};
use super::permits::{Permits, Sighting};
use super::proxy::{self, Proxy};
use super::publish::Published;
use super::relay::Relay;
use super::upstream::Traffic;
use crate::config::{Destination, HostPort};
use crate::sandbox::host::require_platform;
use crate::sandbox::watching::{Answer, Attempt, Operation, SocketFile, Watcher, Watching};
use crate::threads;

const DNS_PORT: u16 = 53;
const MOST_PUBLISHED: usize = 16;

/// Libraries try the system's own services on any occasion, and do without them. Nobody is asked about those.
const SYSTEM_SERVICES: &[&str] = &[
    "/nscd/",
    "/nslcd/",
    "/run/systemd/",
    "/dbus/",
    "/sss/",
    "/winbindd/",
    "/avahi-daemon/",
    "/cups/",
    "/uuidd/",
    "/dev/log",
    "/.X11-unix/",
    "/.ICE-unix/",
    "/wayland-",
    "/pulse/",
    "/pipewire-",
    "/at-spi/",
];

fn is_system_service(path: &Path) -> bool {
    let is_session_bus = path.starts_with("/run/user") && path.ends_with("bus");
    is_session_bus || SYSTEM_SERVICES.iter().any(|part| path.to_string_lossy().contains(part))
}

/// How one command is to be watched.
#[derive(Clone)]
pub struct Watch {
    pub loopback: Arc<Loopback>,
    /// It has the host's own network, so its TCP connections are not Belay's concern.
    pub has_network: bool,
    /// The ports on which it listens appear on the user's loopback.
    pub is_published: bool,
}

impl Watch {
    /// The command's watcher arrives on `channel`. Its ports close and its questions end when this is dropped.
    pub async fn run(&self, channel: UnixStream, permits: &dyn Permits) -> Infallible {
        // After an error the watcher is closed, and each later attempt fails by itself.
        let _ = self.try_to_run(channel, permits).await;
        std::future::pending().await
    }

    async fn try_to_run(&self, channel: UnixStream, permits: &dyn Permits) -> io::Result<()> {
        // SAFETY: it owns its descriptor, and nothing here can replace that.
        let channel = unsafe { AsyncFd::register_with_interest(channel, Interest::READABLE) }?;
        drop(channel.readable().await?);
        let watcher = Watcher::receive(channel.into_inner())?;
        let watched = Watched {
            watch: self,
            permits,
            platform: require_platform()?.watching(),
            // SAFETY: the same holds for the watcher.
            watcher: unsafe { AsyncFd::register_with_interest(watcher, Interest::READABLE) }?,
            member: self.loopback.join(),
            published: Mutex::default(),
            has_ended: CancellationToken::new(),
        };
        let mut under_way = FuturesUnordered::new();
        loop {
            tokio::select! {
                attempt = watched.next_attempt() => under_way.push(watched.attend(attempt?)),
                Some(()) = under_way.next() => {}
            }
        }
    }
}

struct Watched<'a> {
    watch: &'a Watch,
    permits: &'a dyn Permits,
    platform: &'static dyn Watching,
    watcher: AsyncFd<Watcher>,
    member: Member,
    published: Mutex<HashSet<u16>>,
    has_ended: CancellationToken,
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        self.watch.loopback.leave(self.member);
        self.has_ended.cancel();
    }
}

fn failure_of(error: &io::Error) -> Answer {
    Answer::Return(Err(Errno::from_io_error(error).unwrap_or(Errno::HOSTUNREACH)))
}

impl Watched<'_> {
    async fn next_attempt(&self) -> io::Result<Attempt> {
        loop {
            let mut readiness = self.watcher.readable().await?;
            match self.platform.next_attempt(self.watcher.get_ref())? {
                Some(attempt) => return Ok(attempt),
                None => readiness.clear_ready(),
            }
        }
    }

    fn answer(&self, id: u64, answer: Answer) {
        self.platform.answer(self.watcher.get_ref(), id, answer);
    }

    async fn attend(&self, Attempt { id, operation }: Attempt) {
        match operation {
            Operation::ConnectToPath { socket, path, file } => {
                self.answer(id, self.connect_to_path(socket, &path, file).await);
            }
            Operation::ListenAtPath { file, is_certain } => {
                self.watch.loopback.add_socket(self.member, file, is_certain);
                self.answer(id, Answer::Proceed);
            }
            Operation::Listen(address) => self.listen(id, address).await,
            Operation::Other => self.answer(id, Answer::Proceed),
            _ if self.watch.has_network => self.answer(id, Answer::Proceed),
            Operation::Connect { socket, to } if to == proxy::ADDRESS => self.serve_as_proxy(id, socket).await,
            Operation::Connect { socket, to } => self.answer(id, self.connect(socket, to).await),
            Operation::SendDatagrams { to } => {
                if to.port() == DNS_PORT {
                    // If that fails, so does the lookup, as it would with no name server.
                    let _ = self.watch.loopback.serve_names(to).await;
                } else if !HostPort::from(to).is_loopback() {
                    self.permits.report(Sighting::Datagrams);
                }
                self.answer(id, Answer::Proceed);
            }
        }
    }

    fn reserve_relay(&self) -> Option<Relay> {
        let relay = Relay::reserve(&self.has_ended);
        if relay.is_none() {
            self.permits.report(Sighting::TooManyConnections);
        }
        relay
    }

    async fn serve_as_proxy(&self, id: u64, socket: OwnedFd) {
        let Some(relay) = self.reserve_relay() else { return self.answer(id, Answer::Return(Err(Errno::MFILE))) };
        let loopback = &self.watch.loopback;
        match loopback.intercept(socket).await {
            Ok(Intercepted { stream, result }) => {
                self.answer(id, Answer::Return(result));
                // The client sees the connection close, which is all that can be said to it.
                let _ = Proxy { loopback, permits: self.permits, relay }.serve(stream).await;
            }
            Err(error) => self.answer(id, failure_of(&error)),
        }
    }

    /// A server in the sandbox comes before the user's own on the same port.
    async fn connect(&self, socket: OwnedFd, to: SocketAddr) -> Answer {
        let loopback = &self.watch.loopback;
        let host = loopback.host_at(to);
        if host.is_loopback() && (loopback.serves(&host) || !self.is_served_outside(&host).await) {
            return Answer::Proceed;
        }
        let Some(relay) = self.reserve_relay() else { return Answer::Return(Err(Errno::MFILE)) };
        let server = match dial::dial(&host, Traffic::Tunnel, self.permits).await {
            Ok(dialled) => dialled.stream,
            Err(Failure::Refused(_)) if host.is_loopback() => return Answer::Proceed,
            Err(Failure::Refused(_)) => return Answer::Return(Err(Errno::NETUNREACH)),
            Err(Failure::Unreachable(error)) => return failure_of(&error),
        };
        match loopback.intercept(socket).await {
            Ok(Intercepted { stream, result }) => {
                relay.start(stream, server);
                Answer::Return(result)
            }
            Err(error) => failure_of(&error),
        }
    }

    async fn is_served_outside(&self, host: &HostPort) -> bool {
        let platform = self.platform;
        let servers = threads::blocking(|| platform.host_servers()).await;
        servers.into_iter().any(|server| host.is_served_at(server))
    }

    async fn connect_to_path(&self, socket: OwnedFd, path: &Path, file: Option<SocketFile>) -> Answer {
        if let Some(file) = file {
            match self.watch.loopback.owner_of(&file, self.member) {
                Some(SocketOwner::TheSameCommand) => return Answer::Proceed,
                Some(SocketOwner::AnotherCommand) => return self.connect_to_file(socket, file).await,
                None => {}
            }
        }
        let Some(service) = self.platform.host_socket(path) else { return Answer::Proceed };
        let is_of_no_concern = is_system_service(path) || is_system_service(&service.path);
        let destination = Destination::Socket(service.path);
        if is_of_no_concern && !self.permits.is_allowed(&destination) {
            return Answer::Proceed;
        }
        match self.permits.decide(destination, None).await {
            Some(_) => self.connect_to_file(socket, service.file).await,
            None => Answer::Return(Err(Errno::ACCESS)),
        }
    }

    async fn connect_to_file(&self, socket: OwnedFd, file: SocketFile) -> Answer {
        let platform = self.platform;
        Answer::Return(threads::blocking(move || platform.connect_to_file(socket.as_fd(), &file)).await)
    }

    async fn listen(&self, id: u64, address: SocketAddr) {
        if !self.watch.has_network {
            self.watch.loopback.add_server(self.member, address);
        }
        let published = self.publish(address.port()).await;
        self.answer(id, Answer::Proceed);
        if let Some(published) = published {
            published.serve(&self.watch.loopback, &self.has_ended).await;
        }
    }

    async fn publish(&self, port: u16) -> Option<Published> {
        let count = {
            let mut published = self.published.lock();
            if !self.watch.is_published || published.len() > MOST_PUBLISHED || !published.insert(port) {
                return None;
            }
            published.len()
        };
        let opened = match count {
            _ if self.watch.has_network => {
                // It listens on the user's own network.
                self.permits.report(Sighting::Published { port });
                return None;
            }
            ..=MOST_PUBLISHED => Published::open(port).await,
            _ => Err(format!("one command gets only {MOST_PUBLISHED} ports there")),
        };
        self.permits.report(match &opened {
            Ok(_) => Sighting::Published { port },
            Err(why) => Sighting::NotPublished { port, why: why.clone() },
        });
        opened.ok()
    }
}
