//! Children that borrow this process's memory. A fork would copy its page tables, only to tear them down.
//!
//! The process must have one thread.

use std::fs::File;
use std::io;
use std::ptr;

use rustix::process::{self, Pid, WaitOptions};

use super::doing::Doing;
use crate::threads;

const STACK_BYTES: usize = 4 << 20;
/// A whole number of pages of any size.
const GUARD_BYTES: usize = 64 << 10;
/// The status of a child whose work has returned. With it, a shell says that it could not start a program.
const RETURNED: libc::c_int = 127;

/// Calls `start` in a child, which ends if that returns. This process stands still until the child has executed its
/// program. Descriptors are not shared, so one that `start` drops stays open here.
pub fn until_exec(mut start: &mut dyn FnMut()) -> io::Result<Pid> {
    // SAFETY: with `CLONE_VFORK`, it returns only once the child has left this memory.
    unsafe { Stack::new()?.start(&mut start, libc::CLONE_VFORK) }
}

/// Calls `work` as process 1 of a new namespace, so that all that it starts ends with it, and waits for that.
///
/// A child that was killed, or that had threads, may have left the memory in any state. This process then ends too.
pub fn as_process_one(mut work: &mut dyn FnMut()) -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let mut stack = Stack::new()?;
    // SAFETY: until the child has ended, this process only makes system calls. `CLONE_VFORK` would see to that, but
    // would count as load for as long as the child lives.
    let started = unsafe { stack.start(&mut work, libc::CLONE_NEWPID | libc::CLONE_NEWIPC) };
    let child = started.doing("making a process namespace")?;
    // Belay must see each stream end when the child closes it.
    let _ = rustix::stdio::dup2_stdin(&null);
    let _ = rustix::stdio::dup2_stdout(&null);
    let _ = rustix::stdio::dup2_stderr(&null);
    let ended = rustix::io::retry_on_intr(|| process::waitpid(Some(child), WaitOptions::empty()));
    let has_returned = matches!(ended, Ok(Some((_, status))) if status.exit_status() == Some(RETURNED));
    if !has_returned || threads::has_spawned() {
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(0) };
    }
    // SAFETY: no other thread reads the environment, which the child has filled.
    unsafe { libc::clearenv() };
    Ok(())
}

/// Its lowest pages cannot be touched, so that an overflow ends the child and harms no borrowed memory.
struct Stack {
    bottom: *mut libc::c_void,
}

impl Stack {
    fn new() -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        // SAFETY: it asks for new memory, wherever there is room.
        let bottom =
            unsafe { libc::mmap(ptr::null_mut(), STACK_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if bottom == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let stack = Self { bottom };
        // SAFETY: the pages are part of that memory, which nothing uses yet.
        match unsafe { libc::mprotect(bottom, GUARD_BYTES, libc::PROT_NONE) } {
            0 => Ok(stack),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// # Safety
    /// While the child is in this memory, the caller must keep the stack and `work` where they are, and use neither the
    /// heap nor anything thread-local.
    unsafe fn start(&mut self, work: &mut &mut dyn FnMut(), flags: libc::c_int) -> io::Result<Pid> {
        extern "C" fn enter(work: *mut libc::c_void) -> libc::c_int {
            // SAFETY: it points to the argument of `start`, which its caller keeps.
            let work = unsafe { &mut *work.cast::<&mut dyn FnMut()>() };
            work();
            // SAFETY: it only ends the process, with any threads that `work` has started.
            unsafe { libc::_exit(RETURNED) }
        }

        let top = self.bottom.wrapping_byte_add(STACK_BYTES);
        let flags = flags | libc::CLONE_VM | libc::SIGCHLD;
        // SAFETY: the stack is aligned, and the caller answers for the rest.
        let child = unsafe { libc::clone(enter, top, flags, (&raw mut *work).cast()) };
        Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the memory is this value's own, and the child has left it.
        unsafe { libc::munmap(self.bottom, STACK_BYTES) };
    }
}
