//! Kernel objects, and how they travel between Belay and the spawner's forks.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

/// Where a command finds the one descriptor that Belay may hand down to it.
pub const INHERITED_DESCRIPTOR: i32 = 96;

/// No system passes more in one message.
const MOST_DESCRIPTORS: usize = 253;
const SPACE: usize = rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS));

#[cfg(target_os = "linux")]
const RECEIVING: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVING: RecvFlags = RecvFlags::empty();
/// A process that is about to become a command no longer ignores SIGPIPE.
#[cfg(target_os = "linux")]
const SENDING: SendFlags = SendFlags::NOSIGNAL;
#[cfg(not(target_os = "linux"))]
const SENDING: SendFlags = SendFlags::empty();

/// Something that a platform has made, and that only it understands. It lasts while anyone holds it.
pub type KernelObject = Arc<OwnedFd>;

/// Stands for a kernel object in a message. It means something only beside that message's `Handles`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handle(usize);

/// The kernel objects that go with one message.
#[derive(Default)]
pub struct Handles {
    objects: Vec<KernelObject>,
}

impl Handles {
    pub fn add(&mut self, object: &KernelObject) -> Handle {
        if let Some(index) = self.objects.iter().position(|known| Arc::ptr_eq(known, object)) {
            return Handle(index);
        }
        self.objects.push(object.clone());
        Handle(self.objects.len() - 1)
    }

    pub fn get(&self, handle: Handle) -> io::Result<&KernelObject> {
        self.objects.get(handle.0).ok_or_else(|| io::Error::other("a descriptor was lost on its way"))
    }

    /// In a warden: keeps this one open for the command.
    pub fn hand_down(&self, handle: Handle) -> io::Result<()> {
        // SAFETY: both are plain numbers, and a warden has far too few descriptors for one to be the second.
        match unsafe { libc::dup2(self.get(handle)?.as_raw_fd(), INHERITED_DESCRIPTOR) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    pub fn send(&self, socket: impl AsFd) -> io::Result<()> {
        let descriptors: Vec<_> = self.objects.iter().map(AsFd::as_fd).collect();
        send_descriptors(socket, 0, &descriptors)
    }

    pub fn receive(socket: impl AsFd) -> io::Result<Self> {
        let (_, descriptors) = receive_descriptors(socket)?;
        Ok(Self { objects: descriptors.into_iter().map(Arc::new).collect() })
    }
}

/// Descriptors cannot travel alone, so one byte goes with them.
pub fn send_descriptors(socket: impl AsFd, byte: u8, descriptors: &[BorrowedFd]) -> io::Result<()> {
    send_with(socket, &[byte], descriptors)
}

/// A few bytes, which arrive as one message.
pub fn send_with(socket: impl AsFd, bytes: &[u8], descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() && !attached.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::Error::other("there are too many folders for one command"));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut attached, SENDING)?;
    Ok(())
}

pub fn receive_descriptors(socket: impl AsFd) -> io::Result<(u8, Vec<OwnedFd>)> {
    let mut byte = [0];
    let descriptors = receive_with(socket, &mut byte)?;
    Ok((byte[0], descriptors))
}

pub fn receive_with(socket: impl AsFd, bytes: &mut [u8]) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(&socket, &mut [IoSliceMut::new(bytes)], &mut attached, RECEIVING)
    })?;
    if received.bytes < bytes.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut descriptors = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }
    // Where the system cannot mark them as they arrive, a command would otherwise inherit them.
    if RECEIVING.is_empty() {
        for descriptor in &descriptors {
            rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
        }
    }
    Ok(descriptors)
}
