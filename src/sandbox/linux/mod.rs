//! The Linux sandbox: namespaces and mounts where they are allowed, and Landlock and seccomp always.

pub mod attempts;
pub mod borrowing;
mod doing;
mod files;
mod fixtures;
mod helper;
mod limits;
pub mod listener;
mod mounts;
mod namespaces;
mod overlays;
mod platform;
mod services;
mod syscalls;

pub use platform::Linux;
