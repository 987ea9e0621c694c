//! The process between Belay and a command: a fork of the spawner or, if it is isolated, the child of a keeper.
//!
//! It outlives a killed Belay just long enough to end everything that the command started.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::launch::{Input, Launch, Side};
use super::order::{Account, Briefing, Ended, GRACE, PATIENCE, exit_code};
use super::program::{self, Wiring};
use super::witness::{self, Witness};
use super::{descendants, outliving, pty};
use crate::sandbox::handles::Handles;
use crate::sandbox::spawner::{as_line, read_message};
use crate::sandbox::{Entrance, Restriction, Spec, Taker, Watcher, require_platform};
use crate::threads;

const MOST_SIDE_BYTES: usize = 8000;

/// Belay's end of it closes when the command has to stop. It is not `io::stdin`, whose buffer would outlast a warden.
type Lifeline = BufReader<File>;

/// For a command that is not isolated, and so needs no keeper.
pub fn run_alone(socket: &UnixStream) {
    rehearse();
    run(socket, Ok(None));
}

/// `entrance` is `None` for a command that is not isolated.
pub(super) fn run(socket: &UnixStream, entrance: io::Result<Option<Entrance>>) {
    let account = serve(socket, entrance).map_err(|error| error.to_string());
    // Belay reads the output to its end before it reads the account.
    if let Ok(null) = File::options().write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(null);
    }
    give_account(&account, io::stderr());
}

fn give_account(account: &Account, mut channel: impl Write) {
    let _ = as_line(account).and_then(|line| channel.write_all(&line));
}

fn serve(socket: &UnixStream, entrance: io::Result<Option<Entrance>>) -> io::Result<Ended> {
    let mut lifeline = BufReader::new(File::from(rustix::stdio::stdin().try_clone_to_owned()?));
    let entered = enter(socket, &mut lifeline, entrance);
    // A failure waits for the launch, because nobody listens before that.
    let launch = read_message(&mut lifeline);
    let Entered { restriction, is_watched } = entered?;
    supervise(launch?, lifeline, restriction, is_watched.then_some(socket))
}

struct Entered {
    restriction: Option<Restriction>,
    is_watched: bool,
}

/// Returns inside the sandbox, with all that came over the socket closed, so that the command gets none of it.
fn enter(socket: &UnixStream, lifeline: &mut Lifeline, entrance: io::Result<Option<Entrance>>) -> io::Result<Entered> {
    let handles = Handles::receive(socket)?;
    let Briefing { folder, environment, spec } = read_message(lifeline)?;
    if let (Some(entrance), Some(spec)) = (entrance?, &spec) {
        entrance(spec, &handles)?;
    }
    if let Some(spec) = &spec {
        require_platform()?.withhold_descriptors()?;
        if let Some(handle) = spec.inherited {
            handles.hand_down(handle)?;
        }
    }
    let folder = OsString::from(folder);
    std::env::set_current_dir(&folder)
        .map_err(|error| io::Error::other(format!("in {}: {error}", folder.display())))?;
    program::export(environment.into_iter().map(|(name, value)| (name.into(), value.into())).collect())?;
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let is_watched = spec.as_ref().is_some_and(Spec::is_watched);
    let restriction = spec.map(|spec| require_platform()?.restriction(spec)).transpose().map_err(sandbox_failed)?;
    Ok(Entered { restriction, is_watched })
}

/// A fork maps each page of its code when it first runs it, which would take a third of the time after the briefing.
pub(super) fn rehearse() {
    let line = as_line(&Briefing::sample()).unwrap_or_default();
    if let Ok(Briefing { spec: Some(spec), .. }) = read_message(&mut &line[..]) {
        let _ = require_platform().and_then(|platform| platform.restriction(spec));
    }
}

fn sandbox_failed(error: io::Error) -> io::Error {
    io::Error::other(format!("the sandbox failed: {error}"))
}

/// `belay` is where Belay waits for the command's connections, if it watches them.
fn supervise(
    launch: Launch,
    lifeline: Lifeline,
    restriction: Option<Restriction>,
    belay: Option<&UnixStream>,
) -> io::Result<Ended> {
    if launch.may_outlive {
        return outliving::supervise(lifeline, || {
            spawn(&launch, restriction, None, None).map(|child| (child.leader, child.side))
        });
    }
    let is_witnessed = !launch.witnessed.is_empty() && restriction.is_some();
    let (from_command, to_warden) = is_witnessed.then(UnixStream::pair).transpose()?.unzip();
    let child = spawn(&launch, restriction, to_warden, belay)?;
    let leader = child.leader;
    // Without its threads, nothing would stop the command when Belay asks.
    let abandon = |error: io::Error| {
        descendants::end_all(leader);
        io::Error::other(format!("it was stopped as it began: {error}"))
    };
    let start_witness =
        |socket: UnixStream| Witness::start(&socket, launch.witnessed, belay.map(UnixStream::try_clone).transpose()?);
    let witness = from_command.map_or(Ok(None), start_witness).map_err(abandon)?;
    let Attended { side, relay } = attend(child, launch.input, lifeline).map_err(abandon)?;

    let code = wait_for(leader)?;
    let left_behind = descendants::left_behind();
    descendants::end_all(leader);
    if let Some(relay) = relay {
        let _ = relay.recv_timeout(PATIENCE / 2);
    }
    let side = side.and_then(|side| side.recv_timeout(PATIENCE / 2).ok());
    Ok(Ended { code, side: side.unwrap_or_default(), written: witness.and_then(Witness::finish), left_behind })
}

/// A command that has started, with the warden's ends of its streams.
struct Child {
    leader: Pid,
    stdin: Option<File>,
    side: Option<PipeReader>,
}

struct Attended {
    /// It gets the text of the side channel.
    side: Option<mpsc::Receiver<String>>,
    /// It closes when all that came on the terminal has been passed on.
    relay: Option<mpsc::Receiver<()>>,
}

/// Starts the threads that feed and watch a command.
fn attend(Child { leader, stdin, side }: Child, input: Input, lifeline: Lifeline) -> io::Result<Attended> {
    let side = side.map(collect_side).transpose()?;
    let mut stream = None;
    let mut relay = None;
    match (input, stdin) {
        (Input::Text(text), Some(mut stdin)) => {
            threads::spawn(move || stdin.write_all(text.as_bytes()))?;
        }
        (Input::Stream, Some(stdin)) => stream = Some(forward_to(stdin)?),
        (Input::Terminal, Some(terminal)) => {
            relay = Some(pty::relay(&terminal)?);
            stream = Some(forward_to(terminal)?);
        }
        _ => {}
    }
    if stream.is_some() || !ends_at_once(leader) {
        threads::spawn(move || watch_lifeline(lifeline, leader, stream))?;
    }
    Ok(Attended { side, relay })
}

/// Many commands are over so soon that a thread to stop them would only slow them down, and use up the keeper.
#[cfg(target_os = "linux")]
fn ends_at_once(leader: Pid) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    const MOMENT: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    let Ok(leader) = process::pidfd_open(leader, process::PidfdFlags::empty()) else { return false };
    poll(&mut [PollFd::new(&leader, PollFlags::IN)], Some(&MOMENT)) == Ok(1)
}

#[cfg(not(target_os = "linux"))]
fn ends_at_once(_: Pid) -> bool {
    false
}

fn spawn(
    launch: &Launch,
    mut restriction: Option<Restriction>,
    to_warden: Option<UnixStream>,
    belay: Option<&UnixStream>,
) -> io::Result<Child> {
    let program = launch.argv.first().ok_or(io::ErrorKind::InvalidInput)?;
    let cannot_start = |error| io::Error::other(format!("cannot start {program}: {error}"));
    let (input, stdin) = match launch.input {
        Input::Nothing => (OwnedFd::from(File::open("/dev/null")?), None),
        Input::Text(_) | Input::Stream => {
            io::pipe().map(|(reader, writer)| (reader.into(), Some(OwnedFd::from(writer).into())))?
        }
        Input::Terminal => pty::open()
            .map(|(device, controller)| (device, Some(controller)))
            .map_err(|error| io::Error::other(format!("no terminal could be made for it: {error}")))?,
    };
    let (side, side_writer) = (launch.side != Side::Nothing).then(io::pipe).transpose()?.unzip();
    let side_as = |kind| side_writer.as_ref().filter(|_| launch.side == kind).map(AsFd::as_fd);
    let wiring = Wiring {
        input: input.as_fd(),
        errors: side_as(Side::StandardError).unwrap_or(rustix::stdio::stdout()),
        side: side_as(Side::Descriptor),
        is_terminal: matches!(launch.input, Input::Terminal),
    };
    let channel = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let mut become_program = || {
        program::wire(&wiring).map_err(cannot_start)?;
        let taker = if to_warden.is_some() { Taker::Warden } else { Taker::Belay };
        if let Some(restrict) = restriction.take()
            && let (Some(listener), Some(belay)) = (restrict(taker).map_err(sandbox_failed)?, belay)
        {
            Watcher::hand_over(belay, listener.as_fd(), taker);
        }
        if let Some(socket) = &to_warden {
            witness::submit(socket, belay.is_some()).map_err(cannot_start)?;
        }
        program::execute(&launch.argv).map_err(cannot_start)
    };
    // Belay reads only the first account.
    let leader = program::in_child(&mut || {
        let Err(error) = become_program();
        give_account(&Err(error.to_string()), &channel);
    });
    Ok(Child { leader: leader.map_err(cannot_start)?, stdin, side })
}

fn collect_side(reader: PipeReader) -> io::Result<mpsc::Receiver<String>> {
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
fn forward_to(mut stdin: File) -> io::Result<mpsc::Sender<Vec<u8>>> {
    let (sender, chunks) = mpsc::channel::<Vec<u8>>();
    threads::spawn(move || chunks.iter().try_for_each(|chunk| stdin.write_all(&chunk)))?;
    Ok(sender)
}

/// Passes on what Belay writes, and ends the command when the lifeline closes.
fn watch_lifeline(mut lifeline: Lifeline, leader: Pid, stream: Option<mpsc::Sender<Vec<u8>>>) {
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = lifeline.read(&mut buffer) {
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
            Ok(Some((pid, status))) if pid == leader => return Ok(exit_code(status)),
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
