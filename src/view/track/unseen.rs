//! Changes that are not recorded, but after which an earlier check no longer stands.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::authors::Running;
use super::tracker::Tracker;
use crate::change::{Change, Node};
use crate::text::encoding;
use crate::view::files::{Tree, ignored};

/// How much of a file is read to tell text from a database or a program.
const SAMPLE_BYTES: u64 = 8 << 10;

#[derive(Default)]
pub struct Unseen {
    count: u64,
    /// The files that were last heard of.
    edits: BTreeSet<PathBuf>,
}

impl Unseen {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Anything may have changed.
    pub fn suspect(&mut self) {
        self.count += 1;
    }

    /// `touched` are files in ignored folders that are watched, but of which no copy is held.
    pub fn hear(&mut self, tree: &Tree, mut touched: BTreeSet<PathBuf>) {
        touched.retain(|name| ignored::may_be_work(name) || ignored::is_dependency_source(name));
        let counts = |name: &PathBuf| ignored::has_source_ending(name) || is_gone(tree, name) || is_text(tree, name);
        touched.retain(counts);
        if !touched.is_empty() {
            self.suspect();
        }
        self.edits = touched;
    }

    /// Build folders are not watched, but a command may say that it writes a source file there.
    pub fn hear_of_named_writes(&mut self, author: &Running, tracker: &Tracker) {
        let is_unseen_source = |name: &PathBuf| ignored::has_source_ending(name) && !tracker.gaps(name).is_empty();
        if author.has_ended && author.writer.written_names().any(is_unseen_source) {
            self.suspect();
        }
    }

    pub fn take_edits(&mut self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.edits)
    }
}

/// What has been deleted inside the uncovered folders that are still there, or was `named` and has been overwritten,
/// unless those are for output.
pub fn losses(tree: &Tree, touched: &BTreeSet<PathBuf>, named: &[PathBuf], known: &[Change]) -> Vec<Change> {
    let known: HashSet<_> = known.iter().map(|change| change.path.as_path()).collect();
    let is_accounted_for = |name: &Path| {
        let is_gone_too = |folder: &Path| touched.contains(folder) && is_gone(tree, folder);
        name.ancestors().any(|part| known.contains(part) || ignored::has_output_name(part))
            || name.parent().is_some_and(is_gone_too)
    };
    let mut losses = Vec::new();
    for name in touched.iter().filter(|name| ignored::may_be_work(name) && !is_accounted_for(name)) {
        if is_gone(tree, name) {
            losses.push(Change::new(name, Node::NotCaptured, Node::Absent));
        } else if named.contains(name) {
            losses.push(Change::new(name, Node::NotCaptured, Node::NotCaptured));
        }
    }
    losses
}

fn is_gone(tree: &Tree, name: &Path) -> bool {
    tree.metadata(name).is_err()
}

fn is_text(tree: &Tree, name: &Path) -> bool {
    let mut sample = Vec::new();
    let read = tree.open(name).and_then(|file| file.take(SAMPLE_BYTES).read_to_end(&mut sample));
    read.is_ok() && !encoding::is_binary(&sample)
}
