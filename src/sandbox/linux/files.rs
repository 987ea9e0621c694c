//! Landlock: which files a command may read, write and connect to.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope,
};

use super::{Doing, mounts};
use crate::sandbox::Confinement;

const WANTED: ABI = ABI::V9;
/// Before this one, Landlock forbids every rename between folders, and builds fail.
const LEAST: ABI = ABI::V2;

/// Returns whether this kernel's Landlock also keeps the host's Unix sockets out of reach.
pub fn restrict(confinement: &Confinement) -> io::Result<bool> {
    let read = AccessFs::from_read(WANTED);
    let write = AccessFs::from_write(WANTED) & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock);
    let own = read | write | AccessFs::ResolveUnix;
    let mut rules: Vec<(PathBuf, BitFlags<AccessFs>)> = Vec::new();
    if confinement.namespaces.is_some() {
        let layered = confinement.layers.iter().map(|layer| &layer.target);
        rules.extend(confinement.readable.iter().map(|path| (path.clone(), read)));
        rules.extend(confinement.writable.iter().chain(layered).map(|path| (path.clone(), read | write)));
        rules.push(("/dev".into(), own));
        // A rule on /tmp reaches all that is mounted under it, so it must not open the host's sockets there.
        let has_guests = confinement.protected.iter().any(|path| path.starts_with("/tmp"));
        rules.push(("/tmp".into(), if has_guests { read | write } else { own }));
    } else {
        // With no mounts to cover a path, its rights have to be given to everything around it.
        let hidden = [&confinement.hidden[..], &["/dev".into()]].concat();
        for path in confinement.readable.iter().filter_map(|path| path.canonicalize().ok()) {
            rules.push((path.clone(), AccessFs::ReadDir.into()));
            around(path, &hidden, &mut |path| rules.push((path, read)));
        }
        for path in &confinement.writable {
            around(path.clone(), &confinement.private, &mut |path| rules.push((path, write)));
        }
        rules.extend(mounts::DEVICES.iter().chain(&["/dev/shm"]).map(|device| (device.into(), read | write)));
        rules.push((confinement.tmp.clone(), own));
    }
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(WANTED)).and_then(|ruleset| {
        // A process namespace confines signals by itself.
        if confinement.namespaces.is_some() {
            ruleset.scope(Scope::AbstractUnixSocket)
        } else {
            ruleset.scope(Scope::from_all(WANTED))
        }
    });
    let mut ruleset = ruleset.and_then(Ruleset::create).doing("Landlock")?;
    for (path, rights) in rules {
        let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(WANTED) };
        if let (Ok(opened), false) = (PathFd::new(&path), rights.is_empty()) {
            ruleset = ruleset.add_rule(PathBeneath::new(opened, rights)).doing("Landlock")?;
        }
    }
    match ruleset.restrict_self().doing("Landlock")?.landlock {
        LandlockStatus::Available { effective_abi, .. } if effective_abi >= LEAST => Ok(effective_abi >= ABI::V9),
        _ => Err(io::Error::other(
            "this kernel has no usable Landlock; it needs Linux 5.19 or later, with Landlock enabled",
        )),
    }
}

/// Calls `grant` with the largest parts of `path` that hold nothing of `excluded`.
fn around(path: PathBuf, excluded: &[PathBuf], grant: &mut impl FnMut(PathBuf)) {
    let holds = |inner: &Path| inner.starts_with(&path);
    if excluded.iter().any(|each| path.starts_with(each)) || path.is_symlink() {
        return;
    }
    if !excluded.iter().any(|each| holds(each)) {
        return grant(path);
    }
    path.read_dir().into_iter().flatten().flatten().for_each(|entry| around(entry.path(), excluded, grant));
}
