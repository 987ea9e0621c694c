//! The process between Belay and a command: a fork of the spawner.
//!
//! It outlives a killed Belay just long enough to end everything that the command started.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::descendants;
use super::launch::{Input, SIDE_DESCRIPTOR, Side};
use super::order::{Account, Approach, Order, PATIENCE};
use crate::sandbox::handles::Handles;
use crate::sandbox::require_platform;
use crate::sandbox::spawner::{as_line, read_message};
use crate::threads;

/// Time for a stopped command to remove its lock files.
const GRACE: Duration = Duration::from_millis(300);
const MOST_SIDE_BYTES: usize = 8000;

pub fn run(socket: UnixStream) {
    let account = take_order(socket).and_then(supervise).map_err(|error| error.to_string());
    // Belay reads the output to its end before it reads the account.
    if let Ok(null) = File::options().write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(null);
    }
    give_account(&account, io::stderr());
}

fn give_account(account: &Account, mut channel: impl Write) {
    let _ = as_line(account).and_then(|line| channel.write_all(&line));
}

/// Returns inside the sandbox, with the socket and all that came over it closed, so that the command gets none of it.
fn take_order(socket: UnixStream) -> io::Result<Order> {
    // A session of its own has no terminal to read from or write to.
    process::setsid()?;
    let handles = Handles::receive(&socket)?;
    let Approach { domain } = read_message()?;
    let approached = domain.map(|domain| require_platform()?.approach(handles.get(domain)?)).transpose();

    let handles = Handles::receive(&socket)?;
    let order: Order = read_message()?;
    // A failure waits for the order, because nobody listens before that.
    let is_isolated = approached?.is_some();
    if is_isolated && let Some(spec) = &order.spec {
        require_platform()?.enter(spec, &handles)?;
    }
    std::env::set_current_dir(&order.folder)
        .map_err(|error| io::Error::other(format!("in {}: {error}", order.folder.display())))?;
    Ok(order)
}

/// Returns the exit status and the side channel.
fn supervise(order: Order) -> io::Result<(i32, String)> {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;

    let (side_reader, side_writer) = io::pipe()?;
    let input = order.launch.input.clone();
    let has_side = order.launch.side != Side::Nothing;
    let mut child = spawn(order, side_writer.into())?;
    let leader = Pid::from_child(&child);

    let side = match attend(&mut child, input, has_side.then_some(side_reader)) {
        Ok(side) => side,
        Err(error) => {
            // Nothing would stop it when Belay asks.
            let _ = process::kill_process_group(leader, Signal::KILL);
            descendants::end_all(leader);
            return Err(io::Error::other(format!("it was stopped as it began: {error}")));
        }
    };

    let code = wait_for(leader)?;
    descendants::end_all(leader);
    let side = side.and_then(|side| side.recv_timeout(PATIENCE / 2).ok());
    Ok((code, side.unwrap_or_default()))
}

/// Starts the threads that feed and watch a command. Returns what will get the text of its side channel.
fn attend(child: &mut Child, input: Input, side: Option<io::PipeReader>) -> io::Result<Option<mpsc::Receiver<String>>> {
    let leader = Pid::from_child(child);
    let side = side.map(collect_side).transpose()?;
    let mut stream = None;
    match (input, child.stdin.take()) {
        (Input::Text(text), Some(mut stdin)) => {
            threads::spawn(move || stdin.write_all(text.as_bytes()))?;
        }
        (Input::Stream, Some(stdin)) => stream = Some(forward_to(stdin)?),
        _ => {}
    }
    threads::spawn(move || watch_lifeline(leader, stream))?;
    Ok(side)
}

fn spawn(order: Order, side: OwnedFd) -> io::Result<Child> {
    let Order { launch, folder, environment, spec } = order;
    let (program, arguments) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let errors = match launch.side {
        Side::StandardError => side.try_clone()?,
        Side::Nothing | Side::Descriptor => io::stdout().as_fd().try_clone_to_owned()?,
    };
    let mut command = Command::new(program);
    command.args(arguments).envs(environment).env("PWD", folder).process_group(0).stderr(errors);
    command.stdin(if matches!(launch.input, Input::Nothing) { Stdio::null() } else { Stdio::piped() });
    let channel = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let prepare = move || {
        // SAFETY: both are plain numbers, and nothing in this process owns the second.
        if launch.side == Side::Descriptor && unsafe { libc::dup2(side.as_raw_fd(), SIDE_DESCRIPTOR) } < 0 {
            return Err(io::Error::last_os_error());
        }
        if let Some(spec) = &spec
            && let Err(error) = require_platform().and_then(|platform| platform.restrict(spec))
        {
            // Only an error's number survives the fork, so its words go straight to Belay.
            give_account(&Err(format!("the sandbox failed: {error}")), &channel);
            return Err(error);
        }
        Ok(())
    };
    // SAFETY: the warden has one thread until the command has started, so the child inherits no held lock.
    unsafe { command.pre_exec(prepare) };
    command.spawn().map_err(|error| io::Error::other(format!("cannot start {program}: {error}")))
}

fn collect_side(reader: io::PipeReader) -> io::Result<mpsc::Receiver<String>> {
    let (sender, text) = mpsc::channel();
    threads::spawn(move || sender.send(tail_of(reader)))?;
    Ok(text)
}

/// Reads to the end, and keeps the last of it.
fn tail_of(mut reader: impl Read) -> String {
    let mut kept = Vec::new();
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = reader.read(&mut buffer) {
        kept.extend(&buffer[..length]);
        if kept.len() > MOST_SIDE_BYTES {
            let half = kept.len() / 2;
            let rest_of_word = kept[half..].iter().position(u8::is_ascii_whitespace).unwrap_or(0);
            kept.drain(..half + rest_of_word);
        }
    }
    String::from_utf8_lossy(&kept).into()
}

/// Writes on a thread of its own: a command that has stopped reading must not keep the lifeline's end from being seen.
fn forward_to(mut stdin: ChildStdin) -> io::Result<mpsc::Sender<Vec<u8>>> {
    let (sender, chunks) = mpsc::channel::<Vec<u8>>();
    threads::spawn(move || chunks.iter().try_for_each(|chunk| stdin.write_all(&chunk)))?;
    Ok(sender)
}

/// Passes on what Belay writes, and ends the command when the lifeline closes.
fn watch_lifeline(leader: Pid, stream: Option<mpsc::Sender<Vec<u8>>>) {
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
        if let Some(stream) = &stream {
            let _ = stream.send(buffer[..length].into());
        }
    }
    // A server ends by itself when its input does, and gets the time for that.
    if let Some(stream) = stream {
        drop(stream);
        thread::sleep(GRACE);
    }
    let _ = process::kill_process_group(leader, Signal::TERM);
    thread::sleep(GRACE);
    let _ = process::kill_process_group(leader, Signal::KILL);
    let _ = process::kill_process(leader, Signal::KILL);
}

/// Reaps orphans meanwhile.
fn wait_for(leader: Pid) -> io::Result<i32> {
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                let by_signal = || 128 + status.terminating_signal().unwrap_or_default();
                return Ok(status.exit_status().unwrap_or_else(by_signal));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
