//! The session's user and network namespaces, and each command's own for mounts and processes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;

use rustix::process::{self, Pid, WaitOptions};
use rustix::thread::{self, UnshareFlags};

use super::{Doing, mounts};
use crate::sandbox::spawner::{self, Errand, Streams};
use crate::sandbox::{Confinement, NamespacePaths, Network};

/// What the probe says when its trial went well.
const TRIED: &str = "ok";

/// Open files keep a namespace alive without any process in it.
pub struct Namespaces([File; 2]);

impl Namespaces {
    /// Has a child make the namespaces and then try `trial` in them.
    pub fn create(mut trial: Confinement) -> io::Result<Self> {
        let Streams { mut input, output, errors } = spawner::fork(Errand::Probe)?;
        let mut lines = BufReader::new(output.chain(errors)).lines();
        let mut next_line = || lines.next().unwrap_or_else(|| Ok("the trial of the namespaces crashed".into()));
        let said = next_line()?;
        let folder = PathBuf::from(format!("/proc/{}", said.parse::<u32>().map_err(|_| io::Error::other(said))?));
        map_ids(&folder).doing("mapping user ids")?;
        let namespaces = Self([File::open(folder.join("ns/user"))?, File::open(folder.join("ns/net"))?]);
        trial.namespaces = Some(namespaces.paths());
        writeln!(input, "{}", serde_json::to_string(&trial)?)?;
        let said = next_line()?;
        if said == TRIED { Ok(namespaces) } else { Err(io::Error::other(said)) }
    }

    pub fn paths(&self) -> NamespacePaths {
        self.0.each_ref().map(|file| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into())
    }
}

/// Everyone is themselves inside. Root can say so of every user, others only of their own.
fn map_ids(process: &std::path::Path) -> io::Result<()> {
    for (map, own) in [("uid_map", process::geteuid().as_raw()), ("gid_map", process::getegid().as_raw())] {
        let identity = |line: &str| {
            Some(format!("{0} {0} {1}\n", line.split_whitespace().next()?, line.split_whitespace().nth(2)?))
        };
        let everyone: String = fs::read_to_string(format!("/proc/self/{map}"))?.lines().filter_map(identity).collect();
        if fs::write(process.join(map), everyone).is_err() {
            fs::write(process.join("setgroups"), "deny")?;
            fs::write(process.join(map), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

/// The child's side of `Namespaces::create`. It says its process id and then `TRIED`, or else what failed.
pub fn probe_main() -> ! {
    let tried = (|| {
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET).doing("making a user namespace")?;
        writeln!(io::stdout(), "{}", std::process::id())?;
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        raise_loopback().doing("starting the private loopback")?;
        become_process_one()?;
        isolate_mounts(&serde_json::from_str(&line)?)?;
        writeln!(io::stdout(), "{TRIED}")
    })();
    std::process::exit(tried.map_err(|error| writeln!(io::stdout(), "{error}")).is_err().into())
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the danger is in unsharing the table of open files, which no caller asks for.
    Ok(unsafe { thread::unshare_unsafe(flags) }?)
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    let name = std::array::from_fn(|at| b"lo".get(at).map_or(0, |&letter| letter as libc::c_char));
    let request =
        libc::ifreq { ifr_name: name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: the socket is open, and this request reads only the name and the flags, which are set.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// A process on its way into the sandbox. It has taken the steps that are the same for every command.
pub struct Entrance {
    network: File,
}

impl Entrance {
    /// Returns in a child that is process 1 of a new namespace, so that all that the command starts ends with it.
    pub fn approach([user, network]: &NamespacePaths) -> io::Result<Self> {
        let (user, network) = (File::open(user).doing("finding the sandbox")?, File::open(network)?);
        thread::move_into_link_name_space(user.as_fd(), None).doing("entering the sandbox")?;
        become_process_one().map(|()| Self { network })
    }

    pub fn enter(self, confinement: &Confinement) -> io::Result<()> {
        match confinement.network {
            Network::Session => {
                thread::move_into_link_name_space(self.network.as_fd(), None).doing("entering its network")?
            }
            Network::Alone => {
                unshare(UnshareFlags::NEWNET).and_then(|()| raise_loopback()).doing("making a network")?
            }
            Network::Host => {}
        }
        isolate_mounts(confinement)
    }
}

fn isolate_mounts(confinement: &Confinement) -> io::Result<()> {
    unshare(UnshareFlags::NEWNS).doing("making a mount namespace")?;
    mounts::arrange(confinement)
}

/// Returns in the child. The parent only waits for it.
fn become_process_one() -> io::Result<()> {
    unshare(UnshareFlags::NEWPID | UnshareFlags::NEWIPC).doing("making a process namespace")?;
    let null = File::options().write(true).open("/dev/null")?;
    // SAFETY: this process has one thread, so the child starts with no lock held by another.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    let Some(child) = Pid::from_raw(child) else { return Ok(()) };
    // Whoever reads the output must see its end when the child closes it.
    rustix::stdio::dup2_stdout(&null).and_then(|()| rustix::stdio::dup2_stderr(&null))?;
    process::waitpid(Some(child), WaitOptions::empty())?;
    std::process::exit(0)
}
