//! The fork of the spawner behind an isolated warden. The warden borrows its memory, and has all else for itself.
//!
//! A fork is slow to make and to take down, so a keeper serves one warden after another.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::RecvFlags;

use super::warden;
use crate::sandbox::handles::{KernelObject, receive_descriptors, send_descriptors};
use crate::sandbox::spawner::{self, Errand, Streams};
use crate::sandbox::{Platform, require_platform};

/// Each leaves a few kilobytes behind.
const MOST_WARDENS: usize = 200;

/// The keeper's own side. Its first warden has the streams of the fork.
pub fn run(mut socket: UnixStream) {
    let (platform, mut belay) = match begin(&socket) {
        Ok(begun) => begun,
        Err(error) => return warden::run(&socket, Err(error)),
    };
    warden::rehearse();
    for served in 1.. {
        if let Err(error) = platform.approach(&mut |entrance| warden::run(&socket, entrance.map(Some))) {
            return warden::run(&socket, Err(error));
        }
        drop(socket);
        if served == MOST_WARDENS || belay.write_all(&[0]).is_err() {
            return;
        }
        let Ok(next) = spawner::take_streams(&belay) else { return };
        socket = next;
    }
}

fn begin(socket: &UnixStream) -> io::Result<(&'static dyn Platform, UnixStream)> {
    let (_, descriptors) = receive_descriptors(socket)?;
    let [domain, belay] = descriptors.try_into().map_err(|_| io::Error::other("a descriptor was lost on its way"))?;
    let platform = require_platform()?;
    platform.enter_domain(domain.as_fd())?;
    Ok((platform, belay.into()))
}

/// Belay's side. A keeper sends a byte when it is free, and ends when its socket is dropped.
#[derive(Default)]
pub struct Keepers(Vec<Keeper>);

struct Keeper {
    domain: KernelObject,
    socket: UnixStream,
}

impl Keepers {
    /// The streams of a new warden in that domain.
    pub fn start_warden(&mut self, domain: &KernelObject) -> io::Result<Streams> {
        if let Some(keeper) = self.take_free(domain)
            && let Ok(streams) = spawner::give_streams(&keeper.socket)
        {
            self.0.push(keeper);
            return Ok(streams);
        }
        let streams = spawner::fork(Errand::Keeper)?;
        let (socket, far_end) = UnixStream::pair()?;
        // If this fails, so does the launch, and the reason is read then.
        let _ = send_descriptors(&streams.socket, 0, &[domain.as_fd(), far_end.as_fd()]);
        self.0.push(Keeper { domain: domain.clone(), socket });
        Ok(streams)
    }

    /// Only the busy ones stay.
    fn take_free(&mut self, domain: &KernelObject) -> Option<Keeper> {
        let mut free = None;
        for keeper in std::mem::take(&mut self.0) {
            match rustix::net::recv(&keeper.socket, &mut [0], RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN) => self.0.push(keeper),
                Ok((1, _)) if Arc::ptr_eq(&keeper.domain, domain) => free = Some(keeper),
                _ => {}
            }
        }
        free
    }
}

#[cfg(test)]
impl Keepers {
    /// Waits until each is free or has ended, and gives what tells the free ones apart.
    pub fn free_once_idle(&self) -> Vec<u64> {
        let is_free = |keeper: &&Keeper| rustix::net::recv(&keeper.socket, &mut [0], RecvFlags::PEEK).unwrap().0 == 1;
        self.0.iter().filter(is_free).map(|keeper| rustix::fs::fstat(&keeper.socket).unwrap().st_ino).collect()
    }
}
