//! How a warden starts its command.

use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;

use rustix::process;

use super::launch::SIDE_DESCRIPTOR;

/// The command's own ends of its streams. Its output is the warden's, unless its input is a terminal.
pub struct Wiring<'a> {
    pub input: BorrowedFd<'a>,
    pub errors: BorrowedFd<'a>,
    pub side: Option<BorrowedFd<'a>>,
    pub is_terminal: bool,
}

/// Adds to the warden's own environment, which starts empty and which the command inherits. The warden must have one
/// thread.
pub fn export(variables: Vec<(OsString, OsString)>) -> io::Result<()> {
    for (mut entry, value) in variables {
        entry.push("=");
        entry.push(value);
        let entry = CString::new(entry.into_vec())?;
        // SAFETY: no other thread reads the environment, and the string is never freed.
        if unsafe { libc::putenv(entry.into_raw()) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Gives the calling process these streams, a process group of its own and the usual signals.
pub fn wire(wiring: &Wiring) -> io::Result<()> {
    rustix::stdio::dup2_stdin(wiring.input)?;
    rustix::stdio::dup2_stderr(wiring.errors)?;
    // SAFETY: both are plain numbers, and nothing in this process owns the second.
    if wiring.side.is_some_and(|side| unsafe { libc::dup2(side.as_raw_fd(), SIDE_DESCRIPTOR) } < 0) {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    if wiring.is_terminal { take_terminal(wiring.input) } else { Ok(process::setpgid(None, None)?) }
}

/// Makes it the controlling terminal, so that Ctrl-C, job control and `/dev/tty` work.
fn take_terminal(terminal: BorrowedFd) -> io::Result<()> {
    process::setsid()?;
    process::ioctl_tiocsctty(terminal)?;
    rustix::stdio::dup2_stdout(terminal)?;
    rustix::stdio::dup2_stderr(terminal)?;
    for signal in [libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: it installs no handler. A Belay that was started with `&` has these ignored.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    Ok(())
}

/// Replaces the calling process. The program is looked for as a shell would.
pub fn execute(argv: &[String]) -> io::Result<Infallible> {
    let words = argv.iter().map(|word| CString::new(word.as_str())).collect::<Result<Vec<_>, _>>()?;
    let program = words.first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    pointers.push(std::ptr::null());
    // SAFETY: the list ends in a null pointer, and the strings outlive the call.
    unsafe { libc::execvp(program.as_ptr(), pointers.as_ptr()) };
    Err(io::Error::last_os_error())
}

#[cfg(target_os = "linux")]
pub use crate::sandbox::borrowing::until_exec as in_child;

/// Calls `start` in a child, which ends if that returns. The warden must have one thread.
#[cfg(not(target_os = "linux"))]
pub fn in_child(start: &mut dyn FnMut()) -> io::Result<process::Pid> {
    /// The status with which a shell says that it could not start a program.
    const NOT_STARTED: i32 = 127;

    // SAFETY: this process has one thread, so the child starts with no lock held by another.
    let child = unsafe { libc::fork() };
    if child == 0 {
        start();
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(NOT_STARTED) };
    }
    process::Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)
}
