//! Landlock: which files a command may read, write and connect to.

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};

use super::doing::Doing;
use super::fixtures::DEVICES;
use crate::sandbox::spec::{Spec, Tmp};

const WANTED: ABI = ABI::V9;
/// Before this one, Landlock forbids every rename between folders, and builds fail.
const LEAST: ABI = ABI::V2;

struct Rule {
    path: PathBuf,
    rights: BitFlags<AccessFs>,
}

fn read_rights() -> BitFlags<AccessFs> {
    AccessFs::from_read(WANTED)
}

fn write_rights() -> BitFlags<AccessFs> {
    AccessFs::from_write(WANTED) & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock)
}

/// For a folder in which no socket can be the host's.
fn own_rights() -> BitFlags<AccessFs> {
    read_rights() | write_rights() | AccessFs::ResolveUnix
}

fn rules_with_mounts(spec: &Spec) -> Vec<Rule> {
    let read_and_write = read_rights() | write_rights();
    let mut rules = Vec::new();
    for path in &spec.readable {
        rules.push(Rule { path: path.clone(), rights: read_rights() });
    }
    for path in spec.writable.iter().chain(spec.cache_layers.iter().map(|layer| &layer.target)) {
        rules.push(Rule { path: path.clone(), rights: read_and_write });
    }
    rules.push(Rule { path: "/dev".into(), rights: own_rights() });
    // A rule on /tmp reaches all that is mounted under it, so it must not open the host's sockets there.
    let has_guests = spec.visible.iter().chain(&spec.protected).any(|path| path.starts_with("/tmp"));
    rules.push(Rule { path: "/tmp".into(), rights: if has_guests { read_and_write } else { own_rights() } });
    rules
}

/// With no mounts to cover a path, its rights have to be given to everything around it.
fn rules_without_mounts(spec: &Spec) -> Vec<Rule> {
    let mut hidden = spec.hidden.clone();
    hidden.push("/dev".into());
    let mut rules = Vec::new();
    for path in spec.readable.iter().filter_map(|path| path.canonicalize().ok()) {
        rules.push(Rule { path: path.clone(), rights: AccessFs::ReadDir.into() });
        grant_around(path, &hidden, read_rights(), &mut rules);
    }
    for path in &spec.writable {
        grant_around(path.clone(), &spec.private, write_rights(), &mut rules);
    }
    for device in DEVICES.iter().chain(&["/dev/shm"]) {
        rules.push(Rule { path: device.into(), rights: read_rights() | write_rights() });
    }
    if let Tmp::Folder(tmp) = &spec.tmp {
        rules.push(Rule { path: tmp.clone(), rights: own_rights() });
    }
    rules
}

pub fn ruleset(spec: &Spec) -> io::Result<RulesetCreated> {
    let mut rules = if spec.is_isolated { rules_with_mounts(spec) } else { rules_without_mounts(spec) };
    for socket in spec.sockets.iter().filter(|path| !path.is_dir()) {
        rules.push(Rule { path: socket.clone(), rights: AccessFs::ResolveUnix.into() });
    }
    // A process namespace confines signals by itself.
    let scopes = if spec.is_isolated { Scope::AbstractUnixSocket.into() } else { Scope::from_all(WANTED) };
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(WANTED))
        .and_then(|ruleset| ruleset.scope(scopes))
        .and_then(Ruleset::create)
        .doing("Landlock")?;
    for Rule { path, rights } in rules {
        let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(WANTED) };
        if !rights.is_empty()
            && let Ok(opened) = PathFd::new(&path)
        {
            ruleset = ruleset.add_rule(PathBeneath::new(opened, rights)).doing("Landlock")?;
        }
    }
    Ok(ruleset)
}

/// Returns whether this kernel's Landlock also keeps the host's Unix sockets out of reach.
pub fn enforce(ruleset: RulesetCreated) -> io::Result<bool> {
    match ruleset.restrict_self().doing("Landlock")?.landlock {
        LandlockStatus::Available { effective_abi, .. } if effective_abi >= LEAST => Ok(effective_abi >= ABI::V9),
        _ => Err(io::Error::other(
            "this kernel has no usable Landlock; it needs Linux 5.19 or later, with Landlock enabled",
        )),
    }
}

/// Gives `rights` to the largest parts of `path` that hold nothing of `excluded`.
fn grant_around(path: PathBuf, excluded: &[PathBuf], rights: BitFlags<AccessFs>, rules: &mut Vec<Rule>) {
    if excluded.iter().any(|each| path.starts_with(each)) || path.is_symlink() {
        return;
    }
    if !excluded.iter().any(|each| each.starts_with(&path)) {
        rules.push(Rule { path, rights });
        return;
    }
    for entry in path.read_dir().into_iter().flatten().flatten() {
        grant_around(entry.path(), excluded, rights, rules);
    }
}
