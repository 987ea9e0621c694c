//! What a platform has to offer for Belay to see each connection that a command makes, and to make it in its place.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::handles::{KernelObject, receive_descriptors, send_descriptors};

/// Who takes a command's system calls up. The kernel allows only one.
#[derive(Clone, Copy, PartialEq)]
pub enum Taker {
    Belay,
    /// It has calls of its own to see, and passes Belay's on.
    Warden,
}

/// Belay's hold on the calls of one command. As a descriptor, it is readable when one waits.
pub struct Watcher {
    pub listener: OwnedFd,
    /// Where the warden passes calls on, if it takes them up.
    pub feed: Option<UnixStream>,
}

impl Watcher {
    pub fn hand_over(channel: &UnixStream, listener: BorrowedFd, taker: Taker) {
        // If Belay does not take it, the command's connections fail.
        let _ = send_descriptors(channel, taker as u8, &[listener]);
    }

    pub fn receive(channel: UnixStream) -> io::Result<Self> {
        let (taker, mut descriptors) = receive_descriptors(&channel)?;
        let listener = descriptors.pop().ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { listener, feed: (taker == Taker::Warden as u8).then_some(channel) })
    }
}

impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.feed.as_ref().map_or(self.listener.as_fd(), AsFd::as_fd)
    }
}

impl AsRawFd for Watcher {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

/// A system call that waits for its `Answer`.
pub struct Attempt {
    pub id: u64,
    pub operation: Operation,
}

/// Each `socket` is the command's own, so that what Belay does with it, the command finds done.
pub enum Operation {
    Connect {
        socket: OwnedFd,
        to: SocketAddr,
    },
    SendDatagrams {
        to: SocketAddr,
    },
    ConnectToPath {
        socket: OwnedFd,
        path: PathBuf,
        /// What the command sees there.
        file: Option<SocketFile>,
    },
    Listen(SocketAddr),
    ListenAtPath {
        file: SocketFile,
        /// Otherwise the file was found by its name, which the command could have led elsewhere.
        is_certain: bool,
    },
    Other,
}

pub enum Answer {
    /// The call goes ahead, and the sandbox binds it as ever. So a command gains nothing by lying about it.
    Proceed,
    Return(Result<(), Errno>),
}

/// The file of a Unix socket, held open so that it stays the same one whatever happens to its name.
pub struct SocketFile {
    descriptor: OwnedFd,
    device: u64,
    inode: u64,
}

impl SocketFile {
    /// `None` if it is no socket.
    pub fn new(descriptor: OwnedFd) -> Option<Self> {
        use std::os::unix::fs::{FileTypeExt, MetadataExt};

        let file = std::fs::File::from(descriptor);
        let found = file.metadata().ok().filter(|found| found.file_type().is_socket())?;
        Some(Self { descriptor: file.into(), device: found.dev(), inode: found.ino() })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.device == other.device && self.inode == other.inode
    }
}

impl AsFd for SocketFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// A Unix socket outside the sandbox, on which something listens.
pub struct HostSocket {
    /// With every link followed.
    pub path: PathBuf,
    pub file: SocketFile,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Transport {
    Tcp,
    Udp,
}

/// Works inside one loopback. Its calls block.
pub trait Inside: Send {
    /// A socket of the family of `address`, not yet bound or connected.
    fn socket(&mut self, address: IpAddr, transport: Transport) -> io::Result<OwnedFd>;

    /// Makes `address` one of the loopback's own.
    fn add_address(&mut self, address: IpAddr) -> io::Result<()>;
}

pub trait Watching: Sync {
    /// It does not block, and gives an error once the command is gone.
    fn next_attempt(&self, watcher: &Watcher) -> io::Result<Option<Attempt>>;

    fn answer(&self, watcher: &Watcher, id: u64, answer: Answer);

    fn go_inside(&self, domain: &KernelObject, loopback: &KernelObject) -> io::Result<Box<dyn Inside>>;

    /// Where the user's own servers listen. Like the next, it connects to none of them.
    fn host_servers(&self) -> Vec<SocketAddr>;

    fn host_socket(&self, path: &Path) -> Option<HostSocket>;

    /// It may block.
    fn connect_to_file(&self, socket: BorrowedFd, file: &SocketFile) -> Result<(), Errno>;
}
