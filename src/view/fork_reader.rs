//! Reads a fork's upper folders as changes to its parent.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::apply::Bulk;
use super::files::ignored::{self, Ignores};
use super::files::{Tree, disk, upper};
use super::track::Observer;
use super::track::controls::changed_at;
use crate::change::{Change, Node};
use crate::redact::known;
use crate::sandbox::Layer;
use crate::workspace::Location;

const MOST_CHANGES: usize = 20_000;
const MOST_BYTES: usize = 256 << 20;
const MOST_DEPTH: usize = 200;

/// What a fork has written, before the guards have seen it. The fields are those of `ForkDiff`.
#[derive(Default)]
pub struct Written {
    pub changes: Vec<Change>,
    pub quiet: Vec<Change>,
    pub bulk: Vec<Bulk>,
}

impl Written {
    /// Whether anything at or under the path is written.
    pub fn touches(&self, path: &Path) -> bool {
        let changed = self.changes.iter().chain(&self.quiet).map(|change| &change.path);
        changed.chain(self.bulk.iter().map(|bulk| &bulk.name)).any(|name| name.starts_with(path))
    }
}

/// With the files among them that were saved in the parent after `began`. `observer` is the parent's.
pub fn read(
    layers: &[Layer],
    parent: &Tree,
    observer: &Observer,
    began: SystemTime,
) -> io::Result<(Written, Vec<PathBuf>)> {
    let workspace = parent.workspace();
    let mut reader = Reader {
        parent,
        observer,
        ignores: Ignores::new(workspace),
        bytes: 0,
        began,
        written: Written::default(),
        saved_meanwhile: Vec::new(),
    };
    for layer in layers {
        reader.compare(workspace.name(layer.target()), Some(layer.upper()), Above::default())?;
    }
    Ok((reader.written, reader.saved_meanwhile))
}

pub fn read_upper(path: &Path) -> io::Result<Node> {
    disk::read(&Location::direct(path))
}

struct Reader<'a> {
    parent: &'a Tree,
    observer: &'a Observer,
    ignores: Ignores,
    bytes: usize,
    began: SystemTime,
    written: Written,
    saved_meanwhile: Vec<PathBuf>,
}

/// What the folders above a path mean for it.
#[derive(Clone, Copy, Default)]
struct Above {
    depth: usize,
    /// Whatever the upper folder does not have is gone.
    replaces: bool,
    is_ignored: bool,
    /// An ignored build or cache folder. It is read file by file where git tracks something in it.
    is_build: bool,
}

impl Reader<'_> {
    /// Without `upper`, the path is gone.
    fn compare(&mut self, name: &Path, upper: Option<&Path>, above: Above) -> io::Result<()> {
        let count = self.written.changes.len() + self.written.quiet.len();
        if count > MOST_CHANGES || self.bytes > MOST_BYTES || above.depth > MOST_DEPTH {
            return Err(io::Error::other("it changes over 20,000 files or 256 MB"));
        }
        let upper = upper.filter(|path| upper::entry(path).is_some_and(|found| !found.file_type().is_socket()));
        let before = self.parent.read(name)?;
        let after = upper.map_or(Ok(Node::Absent), read_upper)?;
        let is_folder = before.is_folder() || after.is_folder();
        let is_top = above.depth == 0;
        let is_ignored =
            above.is_ignored || (!is_top && self.ignores.ignores(&self.parent.workspace().absolute(name), is_folder));
        let replaces = above.replaces || !after.is_folder() || upper.is_some_and(upper::is_opaque);
        let is_build = above.is_build || (is_folder && is_ignored && self.is_build_folder(name, upper));
        let below = Above { depth: above.depth + 1, replaces, is_ignored, is_build };
        let repository_comes = before.is_absent() && !after.is_absent();
        let repository_goes = before.is_folder() && after.is_absent();
        let is_whole_repository = name.ends_with(".git") && (repository_comes || repository_goes);
        if is_whole_repository || (is_folder && !is_top && self.is_bulk(name, upper, is_build)) {
            if !before.is_absent() && replaces {
                self.written.changes.push(Change::new(name, Node::NotCaptured, Node::Absent));
            }
            self.add_bulk(name, upper);
            return Ok(());
        }
        if !before.is_folder() && self.parent.metadata(name).is_ok_and(|found| changed_at(&found) > self.began) {
            self.saved_meanwhile.push(name.into());
        }
        let upper_folder = upper.filter(|_| after.is_folder());
        let mut inside = upper_folder.map_or(Ok(BTreeSet::new()), upper::names_in)?;
        if before.is_folder() && replaces {
            inside.extend(upper::names_in(&self.parent.path(name))?);
        }
        if before.is_folder() && !after.is_captured() {
            // A folder that became a file too large to capture goes in one piece.
            self.add_change(Change::new(name, Node::NotCaptured, after), upper, below);
            return Ok(());
        }
        self.add_change(Change { apart: true, ..Change::new(name, before, after) }, upper, below);
        for each in inside {
            self.compare(&name.join(&each), upper_folder.map(|folder| folder.join(&each)).as_deref(), below)?;
        }
        Ok(())
    }

    fn is_cache(&self, name: &Path, upper: Option<&Path>) -> bool {
        ignored::is_cache(&self.parent.path(name)) || upper.is_some_and(ignored::is_cache)
    }

    fn is_build_folder(&self, name: &Path, upper: Option<&Path>) -> bool {
        ignored::has_build_name(name) || self.is_cache(name, upper)
    }

    /// An ignored folder of data is not recorded for a command, but a fork can show and keep what changes in it.
    fn is_bulk(&self, name: &Path, upper: Option<&Path>, is_build: bool) -> bool {
        let is_output = is_build || self.is_cache(name, upper);
        is_output && !self.observer.covers(name) && !self.observer.is_tracked(name)
    }

    /// A new ignored folder is judged by what is in it.
    fn is_build_output(&self, change: &Change, place: Above) -> bool {
        let is_dotenv = known::is_dotenv(&change.path.file_name().unwrap_or_default().to_string_lossy());
        let is_new_folder = change.before.is_absent() && change.after.is_folder();
        let is_made_by_tools = place.is_build || is_new_folder || ignored::has_output_ending(&change.path);
        place.is_ignored && is_made_by_tools && !is_dotenv && !self.observer.is_tracked(&change.path)
    }

    fn add_bulk(&mut self, name: &Path, upper: Option<&Path>) {
        self.written.bulk.push(Bulk { name: name.into(), upper: upper.map(Into::into), left_out: Default::default() });
    }

    fn add_change(&mut self, change: Change, upper: Option<&Path>, place: Above) {
        if change.is_empty() {
            return;
        }
        self.bytes +=
            [&change.before, &change.after].iter().filter_map(|node| Some(node.content()?.size())).sum::<usize>();
        if !change.is_captured() {
            // New content that is captured is written as any other, once the old has been set aside.
            self.add_bulk(&change.path, upper.filter(|_| !change.after.is_captured()));
        }
        if change.is_captured() && !change.after.is_absent() && self.is_build_output(&change, place) {
            self.written.quiet.push(change);
        } else {
            self.written.changes.push(change);
        }
    }
}
