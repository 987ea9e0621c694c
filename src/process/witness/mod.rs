//! Notes which files a command writes, so that a check's own output can be told from what others save meanwhile.
//!
//! A watch on the files says what changed, but not who changed it. So on Linux each call that could change a file
//! waits, by a seccomp filter, until the warden has read its path. It refuses nothing, and is no part of the sandbox.

#[cfg(target_os = "linux")]
mod calls;
#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod linux;
mod written;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{Witness, submit};
#[cfg(target_os = "linux")]
pub use linux::{Witness, submit};
pub use written::Written;
