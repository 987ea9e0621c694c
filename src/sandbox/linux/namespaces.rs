//! Namespaces: the session's for users, a compartment's for the network, and a command's for mounts and processes.
//!
//! An open file keeps a namespace alive without any process in it.

use std::fs::{self, File};
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use rustix::mount::{self, MountPropagationFlags};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType};
use rustix::process::{self, Pid};
use rustix::thread::{self, UnshareFlags};

use super::doing::Doing;

pub fn join(namespace: impl AsFd) -> io::Result<()> {
    Ok(thread::move_into_link_name_space(namespace.as_fd(), None)?)
}

pub fn unshare_users() -> io::Result<()> {
    unshare(UnshareFlags::NEWUSER).doing("making a user namespace")
}

/// Everyone is themselves inside. Root can say so of every user, others only of their own.
pub fn map_ids(process: &Path) -> io::Result<()> {
    for (map, own) in [("uid_map", process::geteuid().as_raw()), ("gid_map", process::getegid().as_raw())] {
        let mut everyone = String::new();
        for line in fs::read_to_string(format!("/proc/self/{map}"))?.lines() {
            if let [first, _, count] = line.split_whitespace().collect::<Vec<_>>()[..] {
                everyone.push_str(&format!("{first} {first} {count}\n"));
            }
        }
        if fs::write(process.join(map), everyone).is_err() {
            fs::write(process.join("setgroups"), "deny")?;
            fs::write(process.join(map), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

/// Moves into a network that has only a loopback, and returns it.
pub fn unshare_network() -> io::Result<File> {
    unshare(UnshareFlags::NEWNET).doing("making a network namespace")?;
    raise_loopback().doing("starting the private loopback")?;
    File::open("/proc/self/ns/net")
}

pub fn unshare_mounts(propagation: MountPropagationFlags) -> io::Result<()> {
    unshare(UnshareFlags::NEWNS).doing("making a mount namespace")?;
    set_propagation(propagation)
}

pub fn set_propagation(propagation: MountPropagationFlags) -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::REC | propagation).doing("making mounts private")
}

pub fn current_mounts() -> io::Result<File> {
    File::open("/proc/self/ns/mnt").doing("finding the mount namespace")
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the danger is in unsharing the table of open files, which no caller asks for.
    Ok(unsafe { thread::unshare_unsafe(flags) }?)
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let name = std::array::from_fn(|at| b"lo".get(at).map_or(0, |&letter| letter as libc::c_char));
    let request =
        libc::ifreq { ifr_name: name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: the socket is open, and this request reads only the name and the flags, which are set.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Sends the one netlink message that `ip address replace ADDRESS dev lo` would.
pub fn add_loopback_address(address: IpAddr) -> io::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    const HEADER_BYTES: usize = 16;
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let prefix_bits = 8 * octets.len() as u8;
    let mut body = vec![family as u8, prefix_bits, libc::IFA_F_NODAD as u8, libc::RT_SCOPE_HOST];
    body.extend(LOOPBACK_INDEX.to_ne_bytes());
    body.extend((4 + octets.len() as u16).to_ne_bytes());
    body.extend(libc::IFA_LOCAL.to_ne_bytes());
    body.extend(octets);

    let flags = libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE | libc::NLM_F_REPLACE;
    let mut message = ((HEADER_BYTES + body.len()) as u32).to_ne_bytes().to_vec();
    message.extend(libc::RTM_NEWADDR.to_ne_bytes());
    message.extend((flags as u16).to_ne_bytes());
    message.resize(HEADER_BYTES, 0);
    message.extend(body);

    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &message, SendFlags::empty())?;
    let mut reply = [0; HEADER_BYTES + 4];
    rustix::net::recv(&socket, &mut reply, RecvFlags::empty())?;
    match reply.last_chunk().map_or(0, |status| i32::from_ne_bytes(*status)) {
        0 => Ok(()),
        status => Err(io::Error::from_raw_os_error(-status)),
    }
}

/// Forks a child that is process 1 of a new namespace, so that all that it starts ends with it. `None` in that child.
pub fn fork_process_one() -> io::Result<Option<Pid>> {
    unshare(UnshareFlags::NEWPID | UnshareFlags::NEWIPC).doing("making a process namespace")?;
    // SAFETY: this process has one thread, so the child starts with no lock held by another.
    let child = unsafe { libc::fork() };
    if child < 0 { Err(io::Error::last_os_error()) } else { Ok(Pid::from_raw(child)) }
}
