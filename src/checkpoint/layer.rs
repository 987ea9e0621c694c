//! Reads what a preview wrote to an overlay's upper folder as changes, and carries over the rest.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Tracker;
use crate::change::{Change, Content, Node};
use crate::redact::known;
use crate::sandbox::scratch::remove_tree;
use crate::workspace::ignored::{self, Ignores};
use crate::workspace::repository::Repository;
use crate::workspace::{Workspace, disk};

const MOST_CHANGES: usize = 20_000;
const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Caught {
    /// Shown, and recorded as far as they are captured.
    pub changes: Vec<Change>,
    /// New ignored files, and those that tools make. They are recorded, but only summed up.
    pub quiet: Vec<Change>,
    /// Build folders and files too large to capture, each with its copy in the layer.
    pub bulk: Vec<(PathBuf, PathBuf)>,
    /// Files that were saved while the preview ran.
    pub moved: Vec<PathBuf>,
}

impl Caught {
    /// What was saved since `began`, among the paths that no copy is held of.
    pub fn uncaptured_but_moved(&self, root: &Path, began: (i64, i64)) -> impl Iterator<Item = &PathBuf> {
        let lost = self.changes.iter().filter(|change| !change.before.is_captured()).map(|change| (&change.path, None));
        let paths = lost.chain(self.bulk.iter().map(|(name, upper)| (name, Some(&**upper))));
        paths.filter(move |(name, upper)| has_moved(&root.join(name), *upper, began)).map(|(name, _)| name)
    }
}

/// Whether a file that `upper` would replace has changed since `began`. Without `upper`, all of `lower` goes.
fn has_moved(lower: &Path, upper: Option<&Path>, began: (i64, i64)) -> bool {
    let Ok(found) = lower.symlink_metadata() else { return false };
    if !found.is_dir() {
        return changed_at(&found) > began;
    }
    let upper = upper.filter(|upper| in_layer(upper).is_some_and(|found| found.is_dir()) && !is_opaque(upper));
    let names = names_in(upper.unwrap_or(lower)).unwrap_or_default();
    names.iter().any(|name| has_moved(&lower.join(name), upper.map(|upper| upper.join(name)).as_deref(), began))
}

/// Whether a file with these bytes is at or under `upper`.
pub fn holds(upper: &Path, content: &Content) -> bool {
    match in_layer(upper) {
        Some(found) if found.is_dir() => {
            names_in(upper).unwrap_or_default().iter().any(|name| holds(&upper.join(name), content))
        }
        Some(found) if found.len() == content.size() as u64 => {
            disk::read(upper).is_ok_and(|node| node.content() == Some(content))
        }
        _ => false,
    }
}

pub struct Reader<'a> {
    workspace: &'a Workspace,
    tracker: &'a Tracker,
    ignores: Ignores,
    /// When the preview began, by the file system's clock.
    began: (i64, i64),
    bytes: usize,
    pub caught: Caught,
}

/// What the folders above a path mean for it.
#[derive(Clone, Copy, Default)]
struct Above {
    depth: usize,
    /// Whatever the layer does not have is gone.
    replaces: bool,
    is_ignored: bool,
}

pub fn changed_at(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// What stands in the layer. A deletion is marked there by a device with the number 0.
fn in_layer(upper: &Path) -> Option<Metadata> {
    upper.symlink_metadata().ok().filter(|found| !(found.file_type().is_char_device() && found.rdev() == 0))
}

/// A folder that was removed and made again hides all that the old one held.
fn is_opaque(upper: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(upper, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

fn names_in(folder: &Path) -> io::Result<BTreeSet<OsString>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect()
}

impl<'a> Reader<'a> {
    pub fn new(workspace: &'a Workspace, tracker: &'a Tracker, began: (i64, i64)) -> Self {
        let ignores = Ignores::new(&workspace.root, Repository::around(&workspace.root).as_ref());
        Self { workspace, tracker, ignores, began, bytes: 0, caught: Caught::default() }
    }

    pub fn read(&mut self, lower: &Path, upper: &Path) -> io::Result<()> {
        self.compare(lower, Some(upper), Above::default())
    }

    /// Without `upper`, the path is gone.
    fn compare(&mut self, lower: &Path, upper: Option<&Path>, above: Above) -> io::Result<()> {
        let Above { depth, replaces, .. } = above;
        if self.caught.changes.len() + self.caught.quiet.len() > MOST_CHANGES || self.bytes > MOST_BYTES || depth > 200
        {
            return Err(io::Error::other("it changes over 20,000 files or 256 MB"));
        }
        let (name, upper) = (self.workspace.name(lower), upper.filter(|upper| in_layer(upper).is_some()));
        let (before, after) = (disk::read(lower)?, upper.map_or(Ok(Node::Absent), disk::read)?);
        let is_folder = before.is_folder() || after.is_folder();
        let is_ignored = above.is_ignored || (depth > 0 && self.ignores.ignores(lower, is_folder));
        // An ignored folder of data is not recorded for a command, but a preview can show and keep what changes in it.
        let is_output = (is_ignored && ignored::has_build_name(lower))
            || ignored::is_cache(lower)
            || upper.is_some_and(ignored::is_cache)
            || (before.is_absent() && name.ends_with(".git"));
        if is_folder && depth > 0 && is_output && !self.tracker.covers(name) {
            let is_lost = !before.is_absent() && (!after.is_folder() || replaces || upper.is_some_and(is_opaque));
            if is_lost {
                self.caught.changes.push(Change::new(name, Node::NotCaptured, Node::Absent));
            }
            self.caught.bulk.extend(upper.map(|upper| (name.into(), upper.into())));
            return Ok(());
        }
        if !before.is_folder() && lower.symlink_metadata().is_ok_and(|found| changed_at(&found) > self.began) {
            self.caught.moved.push(name.into());
        }
        let replaces = replaces || !after.is_folder() || upper.is_some_and(is_opaque);
        let mut inside = upper.filter(|_| after.is_folder()).map_or(Ok(BTreeSet::new()), names_in)?;
        if before.is_folder() && replaces {
            inside.extend(names_in(lower)?);
        }
        let upper_folder = upper.filter(|_| after.is_folder());
        let change = Change { apart: true, ..Change::new(name, before, after) };
        if !change.is_empty() {
            self.bytes +=
                [&change.before, &change.after].iter().filter_map(|node| Some(node.content()?.size())).sum::<usize>();
            self.caught.bulk.extend(upper.filter(|_| !change.is_revertible()).map(|upper| (name.into(), upper.into())));
            let is_new = change.before.is_absent()
                && !known::is_dotenv(&lower.file_name().unwrap_or_default().to_string_lossy());
            let is_quiet = is_ignored
                && change.is_revertible()
                && !change.after.is_absent()
                && (is_new || ignored::has_output_ending(name));
            if is_quiet { &mut self.caught.quiet } else { &mut self.caught.changes }.push(change);
        }
        inside.iter().try_for_each(|each| {
            self.compare(
                &lower.join(each),
                upper_folder.map(|upper| upper.join(each)).as_deref(),
                Above { depth: depth + 1, replaces, is_ignored },
            )
        })
    }
}

pub fn remove(path: &Path) {
    if fs::remove_file(path).is_err() {
        remove_tree(path);
    }
}

/// Makes `lower` what the overlay showed, without a record. Times are kept, because builds go by them.
pub fn merge(upper: &Path, lower: &Path) -> io::Result<()> {
    let found = in_layer(upper);
    let is_kept = found.as_ref().is_some_and(Metadata::is_dir)
        && !is_opaque(upper)
        && lower.symlink_metadata().is_ok_and(|old| old.is_dir());
    if !is_kept {
        remove(lower);
    }
    let Some(found) = found else { return Ok(()) };
    if found.is_dir() {
        fs::create_dir_all(lower)?;
        names_in(upper)?.iter().try_for_each(|name| merge(&upper.join(name), &lower.join(name)))?;
        return fs::set_permissions(lower, found.permissions());
    }
    let _ = rustix::fs::lremovexattr(upper, "user.overlay.origin");
    match fs::rename(upper, lower) {
        Err(_) if found.is_symlink() => std::os::unix::fs::symlink(upper.read_link()?, lower),
        Err(_) if found.is_file() => {
            fs::copy(upper, lower).and_then(|_| File::open(lower)?.set_modified(found.modified()?))
        }
        moved => moved,
    }
}

/// How many entries a layer's folder writes, and how many it deletes.
pub fn tally(upper: &Path) -> (usize, usize) {
    match in_layer(upper) {
        None => (0, 1),
        Some(found) if found.is_dir() => {
            let inside = names_in(upper).unwrap_or_default().into_iter().map(|name| tally(&upper.join(name)));
            inside.fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1))
        }
        Some(_) => (1, 0),
    }
}
