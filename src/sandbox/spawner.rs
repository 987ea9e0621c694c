//! The spawner: Belay's own binary, started once with no environment and one thread. Each helper, keeper and
//! warden is a fork of it, because loading the binary again takes longer than a short command.

use std::io::{self, BufRead, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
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
    /// For a command that is not isolated.
    Warden,
    Keeper,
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

/// A fork's own ends of its streams.
struct FarEnds {
    input: OwnedFd,
    output: OwnedFd,
    errors: OwnedFd,
    socket: OwnedFd,
}

impl FarEnds {
    fn make() -> io::Result<(Streams, Self)> {
        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        let (socket, far_socket) = UnixStream::pair()?;
        let ends =
            Self { input: stdin.into(), output: stdout.into(), errors: stderr.into(), socket: far_socket.into() };
        Ok((Streams { input, output, errors, socket }, ends))
    }

    fn send(&self, socket: &UnixStream, errand: Errand) -> io::Result<()> {
        send_descriptors(
            socket,
            errand as u8,
            &[&self.input, &self.output, &self.errors, &self.socket].map(AsFd::as_fd),
        )
    }

    /// It fails once Belay has gone.
    fn receive(from: impl AsFd) -> io::Result<(Errand, Self)> {
        let (byte, descriptors) = receive_descriptors(from)?;
        let errand = [Errand::Helper, Errand::Warden, Errand::Keeper].into_iter().find(|each| *each as u8 == byte);
        let (Some(errand), Ok([input, output, errors, socket])) = (errand, <[_; 4]>::try_from(descriptors)) else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        Ok((errand, Self { input, output, errors, socket }))
    }

    /// Makes them this process's standard streams.
    fn place(self) -> io::Result<UnixStream> {
        rustix::stdio::dup2_stdin(self.input)?;
        rustix::stdio::dup2_stdout(self.output)?;
        rustix::stdio::dup2_stderr(self.errors)?;
        Ok(self.socket.into())
    }
}

pub fn fork(errand: Errand) -> io::Result<Streams> {
    let (streams, ends) = FarEnds::make()?;
    let mut spawner = SPAWNER.lock();
    let is_sent = spawner.as_ref().is_some_and(|running| ends.send(&running.socket, errand).is_ok());
    // One that somebody has killed is replaced.
    if !is_sent {
        ends.send(&spawner.insert(Spawner::start()?).socket, errand)?;
    }
    Ok(streams)
}

/// New streams for a keeper that is there already.
pub fn give_streams(keeper: &UnixStream) -> io::Result<Streams> {
    let (streams, ends) = FarEnds::make()?;
    ends.send(keeper, Errand::Keeper)?;
    Ok(streams)
}

/// The far side of `give_streams`.
pub fn take_streams(belay: &UnixStream) -> io::Result<UnixStream> {
    FarEnds::receive(belay)?.1.place()
}

/// Belay and a fork speak in lines of JSON.
pub fn as_line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// In a fork: the next message from Belay.
pub fn read_message<T: DeserializeOwned>(input: &mut dyn BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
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
    while let Ok((errand, ends)) = FarEnds::receive(io::stdin()) {
        // SAFETY: this process has one thread, so the child starts with no lock held by another.
        match unsafe { libc::fork() } {
            1.. => {}
            ..0 => {
                let error = io::Error::last_os_error();
                let _ = writeln!(PipeWriter::from(ends.errors), "cannot make a process: {error}");
            }
            0 => {
                set_ignored(libc::SIGCHLD, false);
                // A session of its own has no terminal to read from or write to.
                let apart = rustix::process::setsid().map_err(io::Error::from);
                // This also closes the spawner's socket, so that no fork can ask for another.
                let Ok(socket) = apart.and_then(|_| ends.place()) else { std::process::exit(1) };
                return Forked { errand, socket };
            }
        }
    }
    std::process::exit(0)
}

fn set_ignored(signal: libc::c_int, is_ignored: bool) {
    // SAFETY: neither setting installs a handler.
    unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}
