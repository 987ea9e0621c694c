//! The spawner: Belay's own binary, started once with no environment and one thread. Each probe and
//! warden is a fork of it, because loading the binary again takes longer than a short command.

use std::io::{self, IoSlice, IoSliceMut, PipeReader, PipeWriter, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

pub const ARGUMENT: &str = "--internal-spawner";
const STREAMS_SIZE: usize = rustix::cmsg_space!(ScmRights(3));

/// One serves every session of this process.
static SPAWNER: Mutex<Option<Spawner>> = Mutex::new(None);

/// What a fork is for.
#[derive(Clone, Copy)]
pub enum Errand {
    Probe,
    Warden,
}

/// The far ends of a fork's standard streams. If there is no fork, a line on `errors` says why.
pub struct Streams {
    pub input: PipeWriter,
    pub output: PipeReader,
    pub errors: PipeReader,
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

    fn send(&self, errand: Errand, streams: &[BorrowedFd; 3]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); STREAMS_SIZE];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(streams));
        rustix::net::sendmsg(&self.socket, &[IoSlice::new(&[errand as u8])], &mut attached, SendFlags::empty())?;
        Ok(())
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
    let ((stdin, input), (output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let (streams, mut spawner) = ([stdin.as_fd(), stdout.as_fd(), stderr.as_fd()], SPAWNER.lock());
    // One that somebody has killed is replaced.
    if spawner.as_ref().is_none_or(|running| running.send(errand, &streams).is_err()) {
        spawner.insert(Spawner::start()?).send(errand, &streams)?;
    }
    Ok(Streams { input, output, errors })
}

/// The spawner's own side. It returns only in a fork, whose standard streams are in place by then.
pub fn serve() -> Errand {
    // A script or nohup may have started Belay with these ignored, and commands would inherit that.
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTERM] {
        set_ignored(signal, false);
    }
    // With this one ignored, forks leave no zombies.
    set_ignored(libc::SIGCHLD, true);
    while let Some((errand, [input, output, errors])) = receive() {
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
                return placed.map_or_else(|_| std::process::exit(1), |()| errand);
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
fn receive() -> Option<(Errand, [OwnedFd; 3])> {
    let (mut errand, mut space) = ([0], [MaybeUninit::uninit(); STREAMS_SIZE]);
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut errand)], &mut attached, RecvFlags::empty()).ok()?;
    let RecvAncillaryMessage::ScmRights(streams) = attached.drain().next()? else { return None };
    let errand = if errand == [Errand::Probe as u8] { Errand::Probe } else { Errand::Warden };
    Some((errand, streams.collect::<Vec<_>>().try_into().ok()?))
}
