//! A warden's work for a command that has a terminal of its own.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::text::terminal::{COLUMNS, ROWS};
use crate::threads;

/// Returns the command's end and the warden's. In the full sandbox, no other command can see it.
pub fn open() -> io::Result<(OwnedFd, File)> {
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&controller, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&controller)?;
    pty::unlockpt(&controller)?;
    let name = pty::ptsname(&controller, Vec::new())?;
    let device = rustix::fs::open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    tcsetwinsize(&device, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((device, controller.into()))
}

/// Passes on what the command writes. The channel closes when the last of its processes has let go of the terminal.
pub fn relay(controller: &File) -> io::Result<mpsc::Receiver<()>> {
    let mut controller = controller.try_clone()?;
    let mut to_belay = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (running, done) = mpsc::channel();
    threads::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = controller.read(&mut buffer)
            && to_belay.write_all(&buffer[..length]).is_ok()
        {}
        drop(running);
    })?;
    Ok(done)
}
