//! Finds what commands have changed in a draft. Only its upper folders are walked, so the cost is
//! that of the draft and not of the project.

use std::collections::HashSet;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::stamp::Stamp;
use super::touched::{Entry, Touched};
use crate::change::{Certainty, Change, Node};
use crate::view::files::{Tree, disk, ignored, upper};
use crate::view::output::Output;
use crate::view::track::controls::changed_at;
use crate::workspace::Location;

/// What may have written since the last look.
#[derive(Clone, Copy, PartialEq)]
pub enum Writers {
    /// Commands, from this time on.
    Since(SystemTime),
    /// The same, but Belay was killed, and has forgotten all that was copied up and not changed.
    Interrupted(SystemTime),
    /// No command has run, so whatever differs from the record is damage.
    Nothing,
}

/// Whether a folder above hides what the user has at a path.
#[derive(Clone, Copy, PartialEq)]
enum Cover {
    Open,
    /// It has come to hide it since the last look.
    New,
    Old,
}

pub struct Look<'a> {
    draft: &'a Tree,
    real: &'a Tree,
    touched: &'a mut Touched,
    output: &'a mut Output,
    writers: Writers,
    changes: Vec<Change>,
    seen: HashSet<PathBuf>,
    hiding: HashSet<PathBuf>,
    newly_hiding: Vec<PathBuf>,
    bulk: HashSet<PathBuf>,
    repositories: Vec<PathBuf>,
}

impl<'a> Look<'a> {
    pub fn new(
        draft: &'a Tree,
        real: &'a Tree,
        touched: &'a mut Touched,
        output: &'a mut Output,
        writers: Writers,
    ) -> Self {
        Self {
            draft,
            real,
            touched,
            output,
            writers,
            changes: Vec::new(),
            seen: HashSet::new(),
            hiding: HashSet::new(),
            newly_hiding: Vec::new(),
            bulk: HashSet::new(),
            repositories: Vec::new(),
        }
    }

    /// `top` is the name of what the upper folder covers.
    pub fn walk(&mut self, top: &Path, upper: &Path) {
        self.walk_folder(top, upper, Cover::Open);
    }

    pub fn finish(mut self) -> Vec<Change> {
        for name in std::mem::take(&mut self.newly_hiding) {
            self.delete_all_in(&name);
        }
        self.touched.lacks_folders = false;
        self.touched.is_looked_at = true;
        self.touched.hiding = std::mem::take(&mut self.hiding);
        self.touched.bulk = std::mem::take(&mut self.bulk);
        self.touched.repositories = std::mem::take(&mut self.repositories);
        let unseen: Vec<_> = self.touched.entries.keys().filter(|name| !self.seen.contains(*name)).cloned().collect();
        for name in unseen {
            self.account_for(name);
        }
        self.changes.sort_by(|one, other| one.path.cmp(&other.path));
        self.changes
    }

    fn walk_folder(&mut self, name: &Path, upper: &Path, cover: Cover) {
        for each in upper.read_dir().into_iter().flatten().flatten() {
            let Ok(found) = each.metadata() else { continue };
            let kind = found.file_type();
            // A socket or a pipe holds no data. Like the mark of a deletion, it hides what is below.
            let is_nothing = upper::is_deletion(&found) || kind.is_socket() || kind.is_fifo();
            self.visit(name.join(each.file_name()), &each.path(), Some(&found).filter(|_| !is_nothing), cover);
        }
    }

    fn visit(&mut self, name: PathBuf, upper: &Path, found: Option<&Metadata>, cover: Cover) {
        let is_folder = found.is_some_and(Metadata::is_dir);
        let _opened = found.and_then(|found| Opened::if_closed(upper, found));
        let replaces = !is_folder || upper::is_opaque(upper);
        if (is_folder || found.is_none()) && self.is_bulk(&name, Some(upper).filter(|_| is_folder)) {
            return self.visit_bulk(name, is_folder, replaces || cover == Cover::New, cover);
        }
        let mut inner_cover = cover;
        if cover == Cover::Open && replaces {
            inner_cover = self.note_hiding(&name, is_folder);
        }
        self.compare(&name, upper, found, cover);
        if is_folder {
            self.walk_folder(&name, upper, inner_cover);
        }
        self.seen.insert(name);
    }

    /// Without `upper`, it is the user's folder that is judged.
    fn is_bulk(&mut self, name: &Path, upper: Option<&Path>) -> bool {
        // Once the user has removed their folder too, the draft's is judged as a new one.
        let is_moot = |entry: &Entry| {
            !entry.base.is_captured() && entry.now.is_absent() && !self.real.workspace().has_entry(name)
        };
        if let Some(entry) = self.touched.entries.get(name).filter(|entry| !is_moot(entry)) {
            return !entry.base.is_captured() && self.real.is_folder(name);
        }
        if upper.is_none() && !self.real.is_folder(name) {
            return false;
        }
        name.ends_with(".git")
            || self.touched.bulk.contains(name)
            || upper.is_some_and(|upper| self.may_have_been_bulk(name, upper))
            || self.output.is_bulk(name, upper)
    }

    /// The rules may have changed while the draft was closed, and its files there are no damage.
    fn may_have_been_bulk(&self, name: &Path, upper: &Path) -> bool {
        if self.touched.is_looked_at || self.writers != Writers::Nothing {
            return false;
        }
        let was_made_anew = upper::is_opaque(upper) && self.touched.hiding.iter().any(|each| each.starts_with(name));
        (ignored::has_build_name(name) || ignored::is_cache(upper)) && !was_made_anew
    }

    fn visit_bulk(&mut self, name: PathBuf, is_folder: bool, replaces: bool, cover: Cover) {
        let is_real = self.real.workspace().has_entry(&name);
        // The draft's index and stash are its own, and are never applied.
        if name.ends_with(".git") && is_real && !replaces && cover == Cover::Open {
            self.repositories.push(name);
            return;
        }
        let is_deleted = replaces && is_real && cover != Cover::Old && !(is_folder && self.has_come_later(&name));
        if is_deleted && !self.touched.entries.contains_key(&name) {
            self.changes.push(Change::new(&name, Node::NotCaptured, Node::Absent));
        }
        if replaces {
            self.hiding.insert(name.clone());
        }
        if is_folder {
            self.bulk.insert(name.clone());
        }
        self.seen.insert(name);
    }

    /// Whether the user's folder came after the draft's own. A folder that is put in place by a rename, as cargo does
    /// with `target`, hides whatever is below it later.
    fn has_come_later(&self, name: &Path) -> bool {
        let born = self.real.metadata(name).and_then(|found| found.created());
        match self.writers {
            Writers::Since(since) | Writers::Interrupted(since) => {
                self.touched.hiding.contains(name) || born.is_ok_and(|born| born > since)
            }
            Writers::Nothing => true,
        }
    }

    /// For a path at which the draft shows nothing of what is below.
    fn note_hiding(&mut self, name: &Path, is_folder: bool) -> Cover {
        let was_hiding = self.touched.hiding.contains(name);
        let showed_a_folder = self.touched.entries.get(name).is_none_or(|entry| entry.now.is_folder());
        let is_new = showed_a_folder && !(is_folder && was_hiding) && self.writers != Writers::Nothing;
        if is_new && self.real.is_folder(name) {
            self.hiding.insert(name.into());
            self.newly_hiding.push(name.into());
            return Cover::New;
        }
        if was_hiding || is_folder {
            self.hiding.insert(name.into());
        }
        // After a restart, the files that a revert has put back are unknown, and no change.
        if self.writers == Writers::Nothing { Cover::New } else { Cover::Old }
    }

    fn compare(&mut self, name: &Path, upper: &Path, found: Option<&Metadata>, cover: Cover) {
        let stamp = Stamp::of(found);
        let known = self.touched.entries.get(name).and_then(|entry| entry.upper_stamp);
        if known.is_some_and(|known| known.vouches_for(&stamp)) {
            return;
        }
        let node = found.map_or(Node::Absent, |found| read_upper(upper, found));
        let is_first = !self.touched.entries.contains_key(name);
        let mut certainty = Certainty::Sure;
        if is_first {
            let (base, is_sure) = self.base_of(name, &node, found, cover);
            self.touched.entries.insert(name.into(), Entry::unchanged(base));
            certainty = if is_sure { Certainty::Sure } else { Certainty::Uncertain };
        }
        let Some(entry) = self.touched.entries.get_mut(name) else { return };
        entry.upper_stamp = Some(stamp);
        let is_rewritten = !node.is_captured() && (is_first || known.is_some_and(|known| known.differs_from(&stamp)));
        if entry.now != node || is_rewritten {
            self.changes.push(Change { certainty, ..Change::new(name, entry.now.clone(), node) });
            if is_first {
                // The step brings it back, with its base.
                self.touched.entries.remove(name);
            }
        }
    }

    /// What the draft saw at a path before it first wrote there, and whether that is sure.
    fn base_of(&self, name: &Path, node: &Node, found: Option<&Metadata>, cover: Cover) -> (Node, bool) {
        if self.writers == Writers::Nothing && node.is_folder() {
            return (node.clone(), true);
        }
        let Ok(real) = self.real.metadata(name) else { return (Node::Absent, true) };
        if cover == Cover::Old && !self.is_put_back(name, node) {
            return (Node::Absent, true);
        }
        let is_older = |since| cover == Cover::Open && found.is_some_and(|found| changed_at(found) < since);
        let was_only_copied_up = match self.writers {
            Writers::Since(since) => node.is_folder() && is_older(since),
            Writers::Interrupted(since) => is_older(since),
            Writers::Nothing => false,
        };
        if was_only_copied_up {
            return (node.clone(), true);
        }
        (self.real.read(name).unwrap_or(Node::NotCaptured), real.is_dir() || !self.was_saved_meanwhile(&real))
    }

    fn is_put_back(&self, name: &Path, node: &Node) -> bool {
        self.touched.ever_changed.contains(name) || self.real.holds(name, node)
    }

    fn was_saved_meanwhile(&self, real: &Metadata) -> bool {
        match self.writers {
            Writers::Since(since) | Writers::Interrupted(since) => changed_at(real) > since,
            Writers::Nothing => false,
        }
    }

    /// The user's folder is gone from the draft, with all that the draft has not put in its place.
    fn delete_all_in(&mut self, folder: &Path) {
        for each in upper::names_in(&self.real.path(folder)).unwrap_or_default() {
            let name = folder.join(each);
            let Ok(found) = self.real.metadata(&name) else { continue };
            let is_bulk = found.is_dir() && (self.bulk.contains(&name) || self.is_bulk(&name, None));
            let is_accounted_for = self.seen.contains(&name) || self.touched.entries.contains_key(&name);
            // What the user has just saved is not the draft's to delete.
            if !is_accounted_for && (found.is_dir() || !self.was_saved_meanwhile(&found)) {
                let before = if is_bulk { None } else { self.real.read(&name).ok() };
                self.changes.push(Change::new(&name, before.unwrap_or(Node::NotCaptured), Node::Absent));
            }
            if found.is_dir() && !is_bulk {
                self.delete_all_in(&name);
            }
        }
    }

    /// For an entry that the walk has not come across.
    fn account_for(&mut self, name: PathBuf) {
        let is_under_bulk = self.touched.is_under_bulk(&name);
        let Some(entry) = self.touched.entries.get(&name) else { return };
        let may_be_there = is_under_bulk || (self.writers == Writers::Nothing && entry.is_changed());
        let node = if may_be_there { self.draft.read(&name).unwrap_or(Node::NotCaptured) } else { Node::Absent };
        let shows_the_users = || !is_under_bulk && self.draft.workspace().has_entry(&name);
        if !entry.is_changed() && (entry.now.is_absent() && node.is_absent() || shows_the_users()) {
            self.touched.entries.remove(&name);
        } else if entry.now != node {
            self.changes.push(Change::new(name, entry.now.clone(), node));
        }
    }
}

fn read_upper(path: &Path, found: &Metadata) -> Node {
    let mode = disk::mode_of(found);
    if found.is_dir() {
        return Node::Folder { mode };
    }
    // The folders above have just been walked, and none of them is a link.
    let location = Location::folder(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default());
    match disk::read(&location) {
        Ok(Node::File { content, .. }) => Node::File { mode, content },
        read => read.unwrap_or(Node::NotCaptured),
    }
}

/// A file or folder that its owner may not read is opened while this lasts, or what it holds would go unseen.
struct Opened<'a> {
    path: &'a Path,
    permissions: Permissions,
}

impl<'a> Opened<'a> {
    fn if_closed(path: &'a Path, found: &Metadata) -> Option<Self> {
        let needed = if found.is_dir() { 0o500 } else { 0o400 };
        let mode = disk::mode_of(found);
        if mode & needed == needed || found.is_symlink() || rustix::process::geteuid().is_root() {
            return None;
        }
        fs::set_permissions(path, Permissions::from_mode(mode | needed)).ok()?;
        Some(Self { path, permissions: found.permissions() })
    }
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        let _ = fs::set_permissions(self.path, self.permissions.clone());
    }
}
