//! Disk space that is set aside before a command runs, so that one which fills the disk can still be recorded.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Absent,
    Held,
    /// The disk has been full.
    Released,
}

pub struct Reserve {
    file: PathBuf,
    state: State,
}

impl Reserve {
    pub fn new(session: &Path) -> Self {
        Self { file: session.join("reserve.log"), state: State::Absent }
    }

    /// Takes over one that a crash has left.
    pub fn adopt(&mut self) {
        if self.file.exists() {
            self.state = State::Held;
        }
    }

    /// Where there is no room for it, nothing is taken.
    pub fn hold(&mut self) {
        if self.state == State::Held {
            return;
        }
        // After a release, it is taken again only once that leaves as much again to work with.
        let bytes = if self.state == State::Released { 2 * BYTES } else { BYTES };
        let filled = File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.file).and_then(
            |mut file| {
                file.write_all(&vec![0; bytes])?;
                file.set_len(BYTES as u64)
            },
        );
        match filled {
            Ok(()) => self.state = State::Held,
            Err(_) => _ = fs::remove_file(&self.file),
        }
    }

    /// Returns whether it has made room, so that what failed with this error is worth trying again.
    pub fn release_for(&mut self, error: &io::Error) -> bool {
        let is_full = error.kind() == io::ErrorKind::StorageFull || error.raw_os_error() == Some(libc::EDQUOT);
        let helps = is_full && self.state == State::Held;
        if helps {
            let _ = fs::remove_file(&self.file);
            self.state = State::Released;
        }
        helps
    }

    pub fn is_released(&self) -> bool {
        self.state == State::Released
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        if self.state == State::Held {
            let _ = fs::remove_file(&self.file);
        }
    }
}
