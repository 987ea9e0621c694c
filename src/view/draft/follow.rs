//! Merges what the user saves into the files that a draft has touched. An overlay shows the rest by itself.
//!
//! So a draft is always what applying it would give, unless there is a conflict.

use std::fs;
use std::path::{Path, PathBuf};

use super::folder::DraftFolder;
use super::stamp::{Stamp, written_at};
use super::touched::{Entry, Fit, Touched};
use crate::change::merge::merge_unseen;
use crate::change::{Change, Node};
use crate::view::apply::write_all;
use crate::view::files::Tree;
use crate::view::track::controls::changed_at;

pub struct Follower<'a> {
    pub folder: &'a DraftFolder,
    pub draft: &'a Tree,
    pub real: &'a Tree,
    pub touched: &'a mut Touched,
    /// Where a name is in the upper folders.
    pub upper_of: &'a dyn Fn(&Path) -> Option<PathBuf>,
}

enum Followed {
    Stays(Fit),
    /// From this version of the user's, the draft now has that one.
    Rebased(Box<Change>),
    /// The overlay shows the user's own again.
    Released,
    /// It has to be tried again.
    Failed,
}

impl Follower<'_> {
    /// Returns the new bases, which have to be recorded.
    pub fn follow(&mut self) -> Vec<Change> {
        let mut saved = Vec::new();
        // A folder comes after what is in it, so that it may be empty by then.
        for (name, entry) in self.touched.entries.iter().rev() {
            let stamp = Stamp::of(self.real.metadata(name).ok().as_ref());
            if !entry.real_stamp.is_some_and(|known| known.vouches_for(&stamp)) {
                saved.push((name.clone(), stamp));
            }
        }
        let mut new_bases = Vec::new();
        for (name, stamp) in saved {
            let followed = self.follow_one(&name, &self.touched.entries[&name]);
            let Some(entry) = self.touched.entries.get_mut(&name) else { continue };
            match followed {
                Followed::Stays(fit) => {
                    entry.fit = fit;
                    entry.real_stamp = Some(stamp);
                }
                Followed::Rebased(change) => {
                    entry.fit = Fit::Applies;
                    new_bases.push(*change);
                }
                Followed::Released => _ = self.touched.entries.remove(&name),
                Followed::Failed if entry.is_changed() => entry.fit = Fit::Conflicts,
                Followed::Failed => {}
            }
        }
        new_bases
    }

    fn follow_one(&self, name: &Path, entry: &Entry) -> Followed {
        let Ok(saved) = self.real.read(name) else { return Followed::Stays(Fit::Applies) };
        if self.goes_with_output(name, entry, &saved) {
            return Followed::Stays(Fit::GoesWithOutput);
        }
        if !entry.base.is_captured() {
            return Followed::Stays(self.fit_by_time(name, entry));
        }
        if entry.is_changed() && saved == entry.now && saved.is_captured() {
            // The base stays, so that the draft still has its change if the user takes theirs back.
            return Followed::Stays(Fit::IsThereAlready);
        }
        if entry.is_changed() && !entry.is_base_sure {
            return Followed::Stays(Fit::Conflicts);
        }
        if saved == entry.base {
            return Followed::Stays(Fit::Applies);
        }
        if !entry.is_changed() && !saved.is_folder() && self.release(name) {
            return Followed::Released;
        }
        match merged(entry, &saved) {
            Some(merged) => self.rebase(name, entry, saved, merged),
            None => Followed::Stays(Fit::Conflicts),
        }
    }

    /// For a base that was too large to capture.
    fn fit_by_time(&self, name: &Path, entry: &Entry) -> Fit {
        let Ok(found) = self.real.metadata(name) else {
            return if entry.now.is_absent() { Fit::IsThereAlready } else { Fit::Conflicts };
        };
        let left_alone_since = self.folder.given_up_at().unwrap_or(entry.based_at).max(entry.based_at);
        let was_saved = written_at(&found) > entry.based_at || changed_at(&found) > left_alone_since;
        // Of a build folder, the newer version wins.
        if !found.is_dir() && (was_saved || !entry.is_base_sure) { Fit::Conflicts } else { Fit::Applies }
    }

    fn goes_with_output(&self, name: &Path, entry: &Entry, saved: &Node) -> bool {
        let lacks_folder = || !name.parent().is_some_and(|folder| self.real.workspace().has_entry(folder));
        let was_installed = saved.is_absent() && !entry.base.is_absent();
        self.touched.is_under_bulk(name) && (was_installed || self.touched.is_under_hiding(name) || lacks_folder())
    }

    /// Removes a copy that the draft has not changed. Returns whether the user's own shows through now.
    fn release(&self, name: &Path) -> bool {
        let Some(upper) = (self.upper_of)(name).filter(|_| !self.touched.is_under_hiding(name)) else { return false };
        let _ = fs::remove_file(&upper).or_else(|_| fs::remove_dir(&upper));
        upper.symlink_metadata().is_err()
    }

    fn rebase(&self, name: &Path, entry: &Entry, saved: Node, merged: Node) -> Followed {
        if !entry.is_changed() && entry.now.is_absent() && self.release(name) {
            return Followed::Released;
        }
        // A background command may have written it since the last look.
        if !self.draft.holds(name, &entry.now) {
            return Followed::Failed;
        }
        let step = Change { apart: true, ..Change::new(name, entry.now.clone(), merged) };
        if !step.is_empty() && !write_all(self.draft, &self.draft.with_parents(vec![step.clone()])).is_empty() {
            return if entry.now.is_folder() { Followed::Stays(Fit::Conflicts) } else { Followed::Failed };
        }
        // A folder that the user has removed stays while the draft has files in it.
        let stays = entry.now.is_folder() && self.draft.holds(name, &entry.now);
        Followed::Rebased(Box::new(Change::new(name, saved, if stays { step.before } else { step.after })))
    }
}

/// The mode of a folder is not worth a conflict.
fn merged(entry: &Entry, saved: &Node) -> Option<Node> {
    let is_about_a_mode = saved.is_folder() && (entry.base.is_folder() || entry.now.is_folder());
    merge_unseen(&entry.base, &entry.now, saved).or_else(|| is_about_a_mode.then(|| entry.now.clone()))
}
