//! A seccomp listener. Each call that its filter picks waits until whoever holds the listener has answered.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use seccompiler::sock_filter;

use crate::sandbox::watching::Answer;

/// Puts the calling thread under the filter. It fails if the thread is under a listener already.
pub fn install(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // Without the second flag, any signal would break off a call that waits for its answer.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: seccompiler's instruction has the kernel's layout, and the kernel only copies the program.
    let listener = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Blocks until a call waits. `None` if its caller was killed or interrupted meanwhile.
pub fn receive(listener: BorrowedFd) -> io::Result<Option<libc::seccomp_notif>> {
    // SAFETY: the structure holds only numbers, and the kernel wants it zeroed.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: this request fills exactly that structure.
    if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } == 0 {
        return Ok(Some(call));
    }
    let error = io::Error::last_os_error();
    if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::Interrupted) { Ok(None) } else { Err(error) }
}

pub fn answer(listener: BorrowedFd, id: u64, answer: Answer) {
    let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
    match answer {
        Answer::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        Answer::Return(Err(error)) => response.error = -error.raw_os_error(),
        Answer::Return(Ok(())) => {}
    }
    // SAFETY: this request reads exactly that structure. It fails only if the caller is gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
}

pub fn let_through(listener: BorrowedFd, id: u64) {
    answer(listener, id, Answer::Proceed);
}

pub fn is_waiting(listener: BorrowedFd, id: u64) -> bool {
    // SAFETY: this request reads one number.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0 }
}
