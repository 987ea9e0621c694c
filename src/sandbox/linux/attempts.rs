//! Seccomp's user notification: a command's `connect` and `listen` wait until Belay has answered.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::net::{SocketAddrUnix, SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::listener;
use crate::sandbox::handles::{receive_with, send_with};
use crate::sandbox::watching::{Attempt, Operation, SocketFile, Watcher};

/// Opens the file to which a Unix socket is bound.
const SIOCUNIXFILE: libc::Ioctl = 0x89e0;

/// At its strictest, Yama lets no process look into another.
pub fn can_be_read() -> bool {
    !std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.trim() == "3")
}

pub const CALLS: [i64; 2] = [libc::SYS_connect, libc::SYS_listen];

/// One of `CALLS`, with its caller as this process numbers it.
struct Call {
    id: u64,
    is_listen: bool,
    descriptor: i32,
    address: u64,
    length: u32,
    thread: Pid,
}

/// What a warden passes on of a call, in this order: its id, its number and its first three arguments.
type Numbers = [[u8; 8]; 5];

impl Call {
    fn of(numbers: Numbers, thread: Option<Pid>) -> Option<Self> {
        let [id, number, descriptor, address, length] = numbers.map(u64::from_ne_bytes);
        let is_listen = number == libc::SYS_listen as u64;
        Some(Self { id, is_listen, descriptor: descriptor as i32, address, length: length as u32, thread: thread? })
    }
}

fn numbers_of(call: &libc::seccomp_notif) -> Numbers {
    let [descriptor, address, length, ..] = call.data.args;
    [call.id, call.data.nr as u64, descriptor, address, length].map(u64::to_ne_bytes)
}

/// In a warden. Its process ids mean nothing to Belay, so the caller goes along as a descriptor.
pub fn pass_on(call: &libc::seccomp_notif, feed: &UnixStream) -> io::Result<()> {
    let caller = Pid::from_raw(call.pid as i32).and_then(open_process).ok_or(io::ErrorKind::NotFound)?;
    send_with(feed, numbers_of(call).as_flattened(), &[caller.as_fd()])
}

pub fn next(watcher: &Watcher) -> io::Result<Option<Attempt>> {
    loop {
        // Receiving blocks whatever the descriptor's flags say, so it happens only when something waits.
        let mut polled = [PollFd::new(watcher, PollFlags::IN)];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, Some(&Timespec::default())))?;
        let state = polled[0].revents();
        if state.contains(PollFlags::HUP) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if !state.contains(PollFlags::IN) {
            return Ok(None);
        }
        let Some(call) = take(watcher)? else { continue };
        // Only while the call still waits is its process id sure to have been the caller's.
        let operation = operation_of(&call).filter(|_| listener::is_waiting(watcher.listener.as_fd(), call.id));
        return Ok(Some(Attempt { id: call.id, operation: operation.unwrap_or(Operation::Other) }));
    }
}

/// `None` if the caller is gone.
fn take(watcher: &Watcher) -> io::Result<Option<Call>> {
    if let Some(feed) = &watcher.feed {
        return take_from_warden(feed);
    }
    let call = listener::receive(watcher.listener.as_fd())?;
    Ok(call.and_then(|call| Call::of(numbers_of(&call), Pid::from_raw(call.pid as i32))))
}

fn take_from_warden(feed: &UnixStream) -> io::Result<Option<Call>> {
    let mut numbers = Numbers::default();
    let caller = receive_with(feed, numbers.as_flattened_mut())?.pop().ok_or(io::ErrorKind::NotFound)?;
    Ok(Call::of(numbers, process_id_in(&format!("/proc/self/fdinfo/{}", caller.as_raw_fd()), "Pid:")))
}

fn process_id_in(file: &str, label: &str) -> Option<Pid> {
    let text = std::fs::read_to_string(file).ok()?;
    let number: i32 = text.lines().find_map(|line| line.strip_prefix(label))?.trim().parse().ok()?;
    Pid::from_raw(number.max(0))
}

fn operation_of(call: &Call) -> Option<Operation> {
    let thread = call.thread;
    let socket = rustix::process::pidfd_getfd(open_process(thread)?, call.descriptor, PidfdGetfdFlags::empty()).ok()?;
    if call.is_listen {
        return listening_of(thread, &socket);
    }
    let is_stream = sockopt::socket_type(&socket).ok()? != SocketType::DGRAM;
    // Some programs connect again to learn how the first try went.
    if is_stream && rustix::net::getpeername(&socket).is_ok() {
        return None;
    }
    match parse_address(&read_memory(thread, call.address, call.length)?)? {
        Address::Internet(to) if is_stream => Some(Operation::Connect { socket, to }),
        Address::Internet(to) => Some(Operation::SendDatagrams { to }),
        Address::Path(path) if is_stream => {
            let path = absolute(thread, &path)?;
            let file = open_as_seen(thread, &path);
            Some(Operation::ConnectToPath { socket, path, file })
        }
        Address::Path(_) => None,
    }
}

/// A socket with no port yet is passed over: the kernel picks one only as the call goes ahead.
fn listening_of(thread: Pid, socket: &OwnedFd) -> Option<Operation> {
    let name = rustix::net::getsockname(socket).ok()?;
    if let Ok(address) = SocketAddr::try_from(name.clone()) {
        return (address.port() != 0).then_some(Operation::Listen(address));
    }
    // SAFETY: this request takes no argument.
    let opened = unsafe { libc::ioctl(socket.as_raw_fd(), SIOCUNIXFILE) };
    if opened >= 0 {
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = SocketFile::new(unsafe { OwnedFd::from_raw_fd(opened) })?;
        return Some(Operation::ListenAtPath { file, is_certain: true });
    }
    // On the host's own network, only root may ask that.
    let name = SocketAddrUnix::try_from(name).ok()?;
    let path = absolute(thread, Path::new(OsStr::from_bytes(name.path_bytes()?)))?;
    Some(Operation::ListenAtPath { file: open_as_seen(thread, &path)?, is_certain: false })
}

/// Before Linux 6.9, only a process's first thread can be opened.
fn open_process(thread: Pid) -> Option<OwnedFd> {
    let open = |process, flags| rustix::process::pidfd_open(process, flags).ok();
    open(thread, PidfdFlags::from_bits_retain(libc::PIDFD_THREAD)).or_else(|| {
        open(process_id_in(&format!("/proc/{}/status", thread.as_raw_nonzero()), "Tgid:")?, PidfdFlags::empty())
    })
}

fn read_memory(thread: Pid, address: u64, length: u32) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size_of::<libc::sockaddr_storage>().min(length as usize)];
    let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let there = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: bytes.len() };
    // SAFETY: `here` is the whole of a buffer that outlives the call, and `there` is used only in the other process.
    let read = unsafe { libc::process_vm_readv(thread.as_raw_nonzero().get(), &here, 1, &there, 1, 0) };
    (usize::try_from(read) == Ok(bytes.len())).then_some(bytes)
}

#[derive(Debug, PartialEq)]
enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
}

/// Reads a `sockaddr`. An abstract Unix address is none of Belay's business: it never leaves the sandbox.
fn parse_address(bytes: &[u8]) -> Option<Address> {
    let (family, rest) = bytes.split_first_chunk()?;
    let internet =
        |address: IpAddr| Some(Address::Internet((address, u16::from_be_bytes(*rest.first_chunk()?)).into()));
    match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => internet(IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?)),
        libc::AF_INET6 => internet(IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?).to_canonical()),
        libc::AF_UNIX => {
            let path = rest.split(|&byte| byte == 0).next().filter(|path| !path.is_empty())?;
            Some(Address::Path(OsStr::from_bytes(path).into()))
        }
        _ => None,
    }
}

fn absolute(thread: Pid, path: &Path) -> Option<PathBuf> {
    if path.is_absolute() {
        return Some(path.into());
    }
    Some(std::fs::read_link(format!("/proc/{}/cwd", thread.as_raw_nonzero())).ok()?.join(path))
}

fn open_as_seen(thread: Pid, path: &Path) -> Option<SocketFile> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let root = rustix::fs::open(format!("/proc/{}/root", thread.as_raw_nonzero()), flags, Mode::empty()).ok()?;
    SocketFile::new(rustix::fs::openat2(root.as_fd(), path, flags, Mode::empty(), ResolveFlags::IN_ROOT).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(family: i32, rest: &[u8]) -> Option<Address> {
        parse_address(&[&(family as u16).to_ne_bytes(), rest].concat())
    }

    #[test]
    fn addresses_are_read_and_short_ones_are_not() {
        let wanted = Some(Address::Internet("10.0.0.1:443".parse().unwrap()));
        assert_eq!(parsed(libc::AF_INET, &[1, 187, 10, 0, 0, 1]), wanted);
        let mapped = [&[1, 187][..], &[0; 14], &[255, 255, 10, 0, 0, 1]].concat();
        assert_eq!(parsed(libc::AF_INET6, &mapped), wanted);
        assert_eq!(parsed(libc::AF_UNIX, b"/a.sock\0junk"), Some(Address::Path("/a.sock".into())));
        assert_eq!(parsed(libc::AF_UNIX, b"\0abstract"), None);
        assert_eq!(parsed(libc::AF_INET6, &mapped[..21]), None);
        assert_eq!(parse_address(&[2]), None);
    }
}
