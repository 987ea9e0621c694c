//! Gives what a build has made, and Belay writes, a time that tells the truth.
//!
//! With the present time, it would look newer than a source that the user has saved since, and not be built again.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::files::Tree;
use super::output::Output;
use super::track::Indexes;
use crate::change::{Change, Node};

/// The start of 1981. A zip archive holds no time before 1980.
const LONG_AGO: Duration = Duration::from_secs(347_155_200);
/// How programs and object files begin: ELF, an archive of objects, Mach-O, and a Java class.
const COMPILED: [&[u8]; 4] = [b"\x7fELF", b"!<arch>\n", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

/// For changes that have come from a fork: its output keeps the time that it had there.
pub fn keep(tree: &Tree, fork: &Tree, changes: &[Change]) {
    let mut output = Output::new(fork.clone(), tree.clone());
    for Change { path, .. } in changes.iter().filter(|change| output.is_built(change)) {
        if let Ok(time) = fork.metadata(path).and_then(|found| found.modified()) {
            set(tree, path, time);
        }
    }
}

/// For changes that a revert has made. Where a build has replaced an object file, the old one is out of date.
pub fn outdate(tree: &Tree, changes: &[Change]) {
    let indexes = Indexes::new(tree.workspace().clone());
    for Change { path, after, .. } in changes.iter().filter(|change| change.is_generated) {
        if is_compiled(after) && !indexes.track(path, false) {
            set(tree, path, SystemTime::UNIX_EPOCH + LONG_AGO);
        }
    }
}

fn is_compiled(node: &Node) -> bool {
    let Node::File { content, .. } = node else { return false };
    content.bytes().is_ok_and(|bytes| COMPILED.iter().any(|start| bytes.starts_with(start)))
}

pub fn set(tree: &Tree, name: &Path, time: SystemTime) {
    let _ = tree.open(name).and_then(|file| file.set_modified(time));
}
