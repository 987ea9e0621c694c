//! The spawner: Belay's own binary, started once with no environment and one thread. Each helper and
//! warden is a fork of it, because loading the binary again takes longer than a short command.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::handles::{receive_descriptors, send_descriptors};

pub const ARGUMENT: &str = "--internal-spawner";

/// One serves every session of this process.
static SPAWNER: Mutex<Option<Spawner>> = Mutex::new(None);

/// What a fork is for.
#[derive(Clone, Copy)]
pub enum Errand {
    /// Does for the platform what a process with several threads cannot.
    Helper,
    Warden,
}

/// The far ends of a fork's standard streams. If there is no fork, a line on `errors` says why.
pub struct Streams {
    pub input: PipeWriter,
    pub output: PipeReader,
    pub errors: PipeReader,
    /// Carries kernel objects, both ways.
    pub socket: UnixStream,
}

/// What a fork starts with, beside its standard streams.
pub struct Forked {
    pub errand: Errand,
    pub socket: UnixStream,
}

/// It ends when the socket closes, which happens even if Belay is killed.
struct Spawner {
    socket: UnixStream,
    process: Child,
}

impl Spawner {
    fn start() -> io::Result<Self> {
        // On Linux this stays right even when the file is replaced during a session.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let (socket, far_end) = UnixStream::pair()?;
        let process = Command::new(program)
            .arg(ARGUMENT)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(far_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { socket, process })
    }

    fn send(&self, errand: Errand, streams: &[BorrowedFd; 4]) -> io::Result<()> {
        send_descriptors(&self.socket, errand as u8, streams)
    }
}

impl Drop for Spawner {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Lets it load while Belay does. If that fails, `fork` tries again and says why.
pub fn start_early() {
    *SPAWNER.lock() = Spawner::start().ok();
}

/// Its forks go on, each until its own input closes.
pub fn stop() {
    SPAWNER.lock().take();
}

pub fn fork(errand: Errand) -> io::Result<Streams> {
    let (stdin, input) = io::pipe()?;
    let (output, stdout) = io::pipe()?;
    let (errors, stderr) = io::pipe()?;
    let (socket, far_socket) = UnixStream::pair()?;
    let far_ends = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd(), far_socket.as_fd()];
    let mut spawner = SPAWNER.lock();
    let is_sent = spawner.as_ref().is_some_and(|running| running.send(errand, &far_ends).is_ok());
    // One that somebody has killed is replaced.
    if !is_sent {
        spawner.insert(Spawner::start()?).send(errand, &far_ends)?;
    }
    Ok(Streams { input, output, errors, socket })
}

/// Belay and a fork speak in lines of JSON.
pub fn as_line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// In a fork: the next message from Belay.
pub fn read_message<T: DeserializeOwned>() -> io::Result<T> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// The spawner's own side. It returns only in a fork, whose standard streams are in place by then.
pub fn serve() -> Forked {
    // A script or nohup may have started Belay with these ignored, and commands would inherit that.
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTERM] {
        set_ignored(signal, false);
    }
    // The runtime does this before `main`, but under the test harness the spawner starts earlier.
    set_ignored(libc::SIGPIPE, true);
    // With this one ignored, forks leave no zombies.
    set_ignored(libc::SIGCHLD, true);
    while let Some((errand, [input, output, errors, socket])) = receive() {
        // SAFETY: this process has one thread, so the child starts with no lock held by another.
        match unsafe { libc::fork() } {
            1.. => {}
            ..0 => {
                let error = io::Error::last_os_error();
                let _ = writeln!(PipeWriter::from(errors), "cannot make a process: {error}");
            }
            0 => {
                set_ignored(libc::SIGCHLD, false);
                // The first of these also closes the socket, so that no fork can ask for another.
                let placed = rustix::stdio::dup2_stdin(input)
                    .and_then(|()| rustix::stdio::dup2_stdout(output))
                    .and_then(|()| rustix::stdio::dup2_stderr(errors));
                if placed.is_err() {
                    std::process::exit(1);
                }
                return Forked { errand, socket: socket.into() };
            }
        }
    }
    std::process::exit(0)
}

fn set_ignored(signal: libc::c_int, is_ignored: bool) {
    // SAFETY: neither setting installs a handler.
    unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// `None` once Belay has gone.
fn receive() -> Option<(Errand, [OwnedFd; 4])> {
    let (byte, streams) = receive_descriptors(io::stdin()).ok()?;
    let errand = if byte == Errand::Helper as u8 { Errand::Helper } else { Errand::Warden };
    Some((errand, streams.try_into().ok()?))
}
