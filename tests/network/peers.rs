//! Servers outside the sandbox, and clients for inside it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::support::*;

/// Obeys the proxy's variables. A second argument is sent as the body.
const FETCH: &str = "import sys, urllib.request
body = sys.argv[2].encode() if sys.argv[2:] else None
print(urllib.request.urlopen('http://' + sys.argv[1], body).read().decode())
";
/// Ignores them, as a database's client does.
const DIAL: &str = "import socket, sys
host, _, port = sys.argv[1].rpartition(':')
if host:
    peer = socket.create_connection((host.strip('[]'), int(port)), 60)
else:
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(port)
peer.sendall(b'GET /direct HTTP/1.0\\r\\n\\r\\n')
print(peer.makefile().read())
";
/// Listens on a port or at a path, and then makes the file `up`.
const SERVE: &str = "import socket, sys
at = sys.argv[1]
server = socket.create_server(('', int(at))) if at.isdigit() else socket.create_server(at, family=socket.AF_UNIX)
open('up', 'w')
while True:
    with server.accept()[0] as client:
        client.recv(999)
        client.sendall(b'from-inside')
";

/// `None` where the machine lacks the full sandbox.
pub fn world() -> Option<World> {
    has_sandbox("full").then(|| with_clients(World::new()))
}

pub fn with_clients(world: World) -> World {
    for (name, text) in [("fetch.py", FETCH), ("dial.py", DIAL), ("serve.py", SERVE)] {
        world.put(name, text);
    }
    world
}

pub fn fetch(address: &str) -> Reply {
    command(&format!("python3 fetch.py {address}"))
}

/// By a script, so that no reading of the command line reveals a path.
pub fn dial(world: &World, address: &str) -> Reply {
    let name = format!("dial-{}.sh", fastrand::u32(..));
    world.put(&name, format!("python3 dial.py {address}"));
    command(&format!("sh {name}"))
}

pub fn wait_for_server() -> Reply {
    command("until test -e up; do sleep 0.05; done")
}

pub fn allow(destination: &str) -> String {
    format!("--allow=connect({destination})")
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn visit(port: u16) -> std::io::Result<String> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    server.write_all(b"hello")?;
    std::io::read_to_string(server)
}

/// Answers every request with `page-is-up`. It agrees to any tunnel, so it also stands in for the user's proxy.
pub struct Site {
    pub address: String,
    heard: Arc<Mutex<String>>,
}

impl Site {
    pub fn on(host: &str) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        Self::serving(listener.local_addr().unwrap().to_string(), move || listener.accept().unwrap().0)
    }

    pub fn at(path: &Path) -> Self {
        let listener = UnixListener::bind(path).unwrap();
        Self::serving(path.display().to_string(), move || listener.accept().unwrap().0)
    }

    fn serving<Client: Read + Write>(address: String, accept: impl Fn() -> Client + Send + 'static) -> Self {
        let heard = Arc::<Mutex<String>>::default();
        let record = heard.clone();
        std::thread::spawn(move || {
            loop {
                let client = accept();
                record.lock().unwrap().push_str("connected\n");
                let _ = answer(BufReader::new(client), &record);
            }
        });
        Self { address, heard }
    }

    pub fn port(&self) -> &str {
        self.address.rsplit(':').next().unwrap()
    }

    pub fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }
}

fn answer(mut client: BufReader<impl Read + Write>, heard: &Mutex<String>) -> std::io::Result<()> {
    if client.fill_buf()?.first() == Some(&SOCKS_VERSION) {
        agree_in_socks(&mut client, heard)?;
    }
    let mut head = String::new();
    while client.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let body = std::io::read_to_string(client.by_ref().take(length.unwrap_or(0)))?;
    heard.lock().unwrap().push_str(&format!("{head}{body}"));
    if head.starts_with("CONNECT") {
        client.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return answer(client, heard);
    }
    if head.contains("Upgrade: ") {
        client.get_mut().write_all(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\n\r\n")?;
        return answer(client, heard);
    }
    client.get_mut().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\npage-is-up")
}

const SOCKS_VERSION: u8 = 5;

/// Wants a password, and a host by its name.
fn agree_in_socks(client: &mut BufReader<impl Read + Write>, heard: &Mutex<String>) -> std::io::Result<()> {
    read_counted(client, 1)?;
    client.get_mut().write_all(&[SOCKS_VERSION, 2])?;
    let user = read_counted(client, 1)?;
    let password = read_counted(client, 0)?;
    client.get_mut().write_all(&[1, 0])?;
    let host = read_counted(client, 4)?;
    let mut port = [0; 2];
    client.read_exact(&mut port)?;
    heard.lock().unwrap().push_str(&format!("SOCKS {user}:{password} {host}:{}\n", u16::from_be_bytes(port)));
    client.get_mut().write_all(&[SOCKS_VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0])
}

/// A text behind its length, after some bytes that do not matter.
fn read_counted(client: &mut impl Read, skipped: usize) -> std::io::Result<String> {
    let mut start = vec![0; skipped + 1];
    client.read_exact(&mut start)?;
    std::io::read_to_string(client.take(start[skipped].into()))
}
