//! The build script. It packs the binary's relocations where the C library can read them so,
//! which saves 2 MB of memory and part of the start-up time.

use std::env;
use std::process::Command;

/// The first glibc that takes packed relocations.
const LEAST_GLIBC: (u32, u32) = (2, 36);

fn glibc_version() -> Option<(u32, u32)> {
    let said = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = said.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    let is_for_this_system =
        env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu") && env::var("HOST") == Ok(target));
    if is_for_this_system && glibc_version() >= Some(LEAST_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}
