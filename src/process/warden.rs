//! The process between Belay and a command: a fork of the spawner.
//!
//! It outlives a killed Belay just long enough to end everything that the command started.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use serde::de::DeserializeOwned;

use super::{Account, Input, Order, PATIENCE, SIDE_DESCRIPTOR, Side, as_line};
use crate::sandbox::{self, Entrance, NamespacePaths};

/// Time for a stopped command to remove its lock files.
const GRACE: Duration = Duration::from_millis(300);
const MOST_SIDE_BYTES: usize = 8000;

pub fn main() -> ! {
    let account = supervise().map_err(|error| error.to_string());
    let _ = File::options().write(true).open("/dev/null").map(rustix::stdio::dup2_stdout);
    give(&account, io::stderr());
    std::process::exit(0)
}

fn give(account: &Account, mut channel: impl Write) {
    let _ = as_line(account).and_then(|line| channel.write_all(&line));
}

fn spawn(Order { launch, folder, environment, confinement }: Order, side: OwnedFd) -> io::Result<Child> {
    let (program, arguments) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let errors =
        if launch.side == Side::StandardError { side.try_clone() } else { io::stdout().as_fd().try_clone_to_owned() };
    let mut command = Command::new(program);
    command.args(arguments).envs(environment).env("PWD", folder).process_group(0).stderr(errors?);
    command.stdin(if matches!(launch.input, Input::Nothing) { Stdio::null() } else { Stdio::piped() });
    let channel = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let prepare = move || {
        // SAFETY: both are plain numbers, and nothing in this process owns the second.
        if launch.side == Side::Descriptor && unsafe { libc::dup2(side.as_raw_fd(), SIDE_DESCRIPTOR) } < 0 {
            return Err(io::Error::last_os_error());
        }
        // Only an error's number survives the fork, so its words go straight to Belay.
        let restricted = confinement.as_ref().map_or(Ok(()), sandbox::restrict);
        restricted.inspect_err(|error| give(&Err(format!("the sandbox failed: {error}")), &channel))
    };
    // SAFETY: the warden has one thread until the command has started, so the child inherits no held lock.
    unsafe { command.pre_exec(prepare) };
    command.spawn().map_err(|error| io::Error::other(format!("cannot start {program}: {error}")))
}

/// Reads to the end, and keeps the last of it.
fn tail_of(mut reader: impl Read) -> String {
    let (mut kept, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = reader.read(&mut buffer) {
        kept.extend(&buffer[..length]);
        if kept.len() > MOST_SIDE_BYTES {
            let half = kept.len() / 2;
            kept.drain(..kept[half..].iter().position(u8::is_ascii_whitespace).map_or(half, |gap| half + gap));
        }
    }
    String::from_utf8_lossy(&kept).into()
}

fn receive<T: DeserializeOwned>() -> io::Result<T> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

fn supervise() -> io::Result<(i32, String)> {
    // A session of its own has no terminal to read from or write to.
    process::setsid()?;
    let entrance = receive::<Option<NamespacePaths>>()?.as_ref().map(Entrance::approach).transpose();
    // A failure waits for the order, because nobody listens before that.
    let (order, entrance) = (receive::<Order>()?, entrance?);
    std::env::set_current_dir(&order.folder)
        .map_err(|error| io::Error::other(format!("in {}: {error}", order.folder.display())))?;
    entrance.zip(order.confinement.as_ref()).map_or(Ok(()), |(entrance, confinement)| entrance.enter(confinement))?;
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;

    let ((side, side_writer), input, has_side) =
        (io::pipe()?, order.launch.input.clone(), order.launch.side != Side::Nothing);
    let mut child = spawn(order, side_writer.into())?;
    let (leader, mut stdin) = (Pid::from_child(&child), child.stdin.take());
    let (side_sender, side_text) = mpsc::channel();
    has_side.then(move || std::thread::spawn(move || side_sender.send(tail_of(side))));
    if let Input::Text(text) = input {
        stdin.take().map(|mut stdin| std::thread::spawn(move || stdin.write_all(text.as_bytes())));
    }
    // A command that has stopped reading must not keep the end of the lifeline from being seen.
    let (forward, chunks) = mpsc::channel::<Vec<u8>>();
    let is_stream = stdin
        .map(|mut stdin| std::thread::spawn(move || chunks.iter().try_for_each(|chunk| stdin.write_all(&chunk))))
        .is_some();
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
            let _ = forward.send(buffer[..length].into());
        }
        drop(forward);
        if is_stream {
            std::thread::sleep(GRACE);
        }
        let _ = process::kill_process_group(leader, Signal::TERM);
        std::thread::sleep(GRACE);
        let _ = process::kill_process_group(leader, Signal::KILL);
        let _ = process::kill_process(leader, Signal::KILL);
    });

    let code = loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                break status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or_default());
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    end_descendants(leader);
    Ok((code, side_text.recv_timeout(PATIENCE / 2).unwrap_or_default()))
}

/// Orphans become this process's children, so ending children until none is left ends the tree,
/// even the parts that left the process group.
fn end_descendants(leader: Pid) {
    let _ = process::kill_process_group(leader, Signal::KILL);
    let mut rounds = 0;
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG)
        && rounds < 1000
    {
        if reaped.is_none() {
            children().for_each(|child| _ = process::kill_process(child, Signal::KILL));
            std::thread::sleep(Duration::from_millis(1));
            rounds += 1;
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let own = process::getpid().as_raw_nonzero().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        (stat.rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
    })
}
