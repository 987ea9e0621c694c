//! The servers that the user runs outside the sandbox.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::sandbox::watching::{HostSocket, SocketFile};

pub fn servers() -> Vec<SocketAddr> {
    let mut servers = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open) {
        // The listening sockets come first, and the rest can be very many.
        let rows = BufReader::new(table).lines().map_while(Result::ok).skip(1);
        servers.extend(rows.map_while(|row| listening_address(&row)));
    }
    servers
}

fn listening_address(row: &str) -> Option<SocketAddr> {
    let [_, local, _, "0A", ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (address, port) = local.split_once(':')?;
    // Each four bytes are printed as one number, in the machine's own order.
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some(SocketAddr::new(address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

pub fn socket(path: &Path) -> Option<HostSocket> {
    let file = SocketFile::new(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?)?;
    // A datagram socket cannot connect to a stream's, and the error tells a live one from a file left behind.
    let probe = rustix::net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None).ok()?;
    if connect(probe.as_fd(), &file) != Err(Errno::PROTOTYPE) {
        return None;
    }
    Some(HostSocket { path: std::fs::read_link(name_of(&file)).ok()?, file })
}

pub fn connect(socket: BorrowedFd, file: &SocketFile) -> Result<(), Errno> {
    rustix::net::connect(socket, &SocketAddrUnix::new(name_of(file))?)
}

fn name_of(file: &SocketFile) -> String {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd())
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn a_server_is_found_without_a_connection_to_it() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        assert!(servers().contains(&server.local_addr().unwrap()));

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        assert_eq!(socket(&path).unwrap().path, path);
        assert!(listener.accept().is_err());
        assert!(socket(folder.path()).is_none());
    }
}
