//! Where the system does not tell what a command writes.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;

use super::written::Written;

pub fn submit(_warden: &UnixStream, _is_watched: bool) -> io::Result<()> {
    Ok(())
}

pub enum Witness {}

impl Witness {
    pub fn start(
        _command: &UnixStream,
        _folders: Vec<OsString>,
        _belay: Option<UnixStream>,
    ) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub fn finish(self) -> Option<Written> {
        match self {}
    }
}
