//! The platform that this build runs on.

use std::io;

use super::platform::Platform;

#[cfg(target_os = "linux")]
fn platform() -> Option<&'static dyn Platform> {
    Some(&super::linux::Linux)
}

#[cfg(not(target_os = "linux"))]
fn platform() -> Option<&'static dyn Platform> {
    None
}

pub fn require_platform() -> io::Result<&'static dyn Platform> {
    platform().ok_or_else(|| io::Error::other(format!("Belay has no sandbox for {} yet", std::env::consts::OS)))
}
