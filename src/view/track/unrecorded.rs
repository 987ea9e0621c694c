//! Tells what the model's commands have put into new ignored folders, of which the record holds nothing.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::controls::changed_at;
use crate::view::files::Tree;

#[derive(Default)]
pub struct Unrecorded {
    /// When the model's commands ran in the foreground.
    pub(super) spans: Vec<Range<SystemTime>>,
    /// The names that are not covered.
    pub(super) uncovered: HashSet<PathBuf>,
}

impl Unrecorded {
    /// Whether such a command made the uncovered folder and this file in it, and nothing else has changed the file.
    /// A file that was moved there keeps its time of birth. Where the file system has none, nothing is included.
    pub fn includes(&self, tree: &Tree, name: &Path) -> bool {
        let folder = name.ancestors().skip(1).find(|folder| self.uncovered.contains(*folder));
        folder.is_some_and(|folder| self.is_born_in_span(tree, folder)) && self.has_made(tree, name)
    }

    /// The same of the file alone. It may have taken an older one's place, as with `sed -i`.
    pub fn has_made(&self, tree: &Tree, name: &Path) -> bool {
        self.is_born_in_span(tree, name) && tree.metadata(name).is_ok_and(|found| self.is_in_span(changed_at(&found)))
    }

    fn is_born_in_span(&self, tree: &Tree, name: &Path) -> bool {
        tree.metadata(name).and_then(|found| found.created()).is_ok_and(|time| self.is_in_span(time))
    }

    fn is_in_span(&self, time: SystemTime) -> bool {
        self.spans.iter().any(|span| span.contains(&time))
    }
}
