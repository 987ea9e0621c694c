//! Keeps a draft's record in step with its upper folders, and the draft in step with the user's saves.
//!
//! Everything here blocks.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::conflicts::take_in_conflict;
use super::folder::{DraftFolder, remove_entry};
use super::follow::Follower;
use super::freshen::Freshener;
use super::git::OwnGit;
use super::large;
use super::look::{Look, Writers};
use super::offer::Offer;
use super::packages;
use super::reveal::Revealer;
use super::staged::Staged;
use super::touched::{Fit, Touched};
use crate::change::{Change, Node};
use crate::sandbox::Layer;
use crate::view::apply::{Reverted, write_all};
use crate::view::checks::OwnWrites;
use crate::view::files::{Tree, ignored};
use crate::view::output::Output;
use crate::view::store::{Cause, Record, Step};
use crate::view::track::controls::changed_at;
use crate::view::track::{Observed, Writer, WriterId};
use crate::view::writes::{Undone, Writes};

struct Running {
    id: WriterId,
    writer: Writer,
    has_ended: bool,
}

pub struct DraftTracker {
    folder: DraftFolder,
    draft: Tree,
    real: Tree,
    layers: Vec<Layer>,
    touched: Touched,
    output: Output,
    git: Option<OwnGit>,
    running: Vec<Running>,
    last_id: WriterId,
    /// What may have made changes that are not recorded yet.
    writers: Writers,
    /// How many commands may have edited a build folder, which no look would show.
    unseen_edits: u64,
    /// `None` once a command has run, until a check needs it again.
    packages_digest: Option<u64>,
}

fn upper_of(layers: &[Layer], real: &Tree, name: &Path) -> Option<PathBuf> {
    let absolute = real.workspace().absolute(name);
    layers.iter().find_map(|layer| Some(layer.upper().join(absolute.strip_prefix(layer.target()).ok()?)))
}

/// What a draft changes, as far as its record says. For one that another Belay has open.
pub fn peek(folder: &DraftFolder, real: &Tree) -> io::Result<Vec<Change>> {
    let touched = Touched::replay(&Record::peek(folder.path())?);
    let mut output = Output::new(real.clone(), real.clone());
    Ok(touched.changed().map(|(name, entry)| entry.change(name)).filter(|change| !output.is_quiet(change)).collect())
}

impl DraftTracker {
    /// Goes on from where the record ends. What a killed command left is found by the first look.
    pub fn open(folder: DraftFolder, draft: Tree, real: Tree, layers: Vec<Layer>, record: &Record) -> Self {
        let repository = real.workspace().repository();
        let mut tracker = Self {
            touched: Touched::replay(record),
            output: Output::new(draft.clone(), real.clone()),
            git: repository.and_then(|found| OwnGit::new(found, |name| upper_of(&layers, &real, name))),
            running: Vec::new(),
            last_id: WriterId::default(),
            writers: Writers::Nothing,
            unseen_edits: 0,
            packages_digest: None,
            folder,
            draft,
            real,
            layers,
        };
        match tracker.folder.interrupted() {
            Some((cause, since)) => {
                tracker.running.push(Running { id: tracker.last_id, writer: Writer::of(cause), has_ended: true });
                tracker.writers = Writers::Interrupted(since);
            }
            None => tracker.repair(),
        }
        tracker
    }

    /// The upper folders are never synced, and the record is. So after a power cut, the record is right.
    fn repair(&mut self) {
        let (small, large): (Vec<_>, Vec<_>) =
            self.walk().iter().map(Change::inverse).partition(|repair| repair.after.is_captured());
        for repair in large {
            if !self.touched.entries.contains_key(&repair.path) {
                self.remove_upper(&repair.path);
            }
        }
        if !small.is_empty() {
            write_all(&self.draft, &self.draft.with_parents(small));
            self.walk();
        }
    }

    fn has_foreground(&self) -> bool {
        self.running.iter().any(|each| !each.writer.is_background && !each.has_ended)
    }

    pub fn start(&mut self, writer: Writer) -> io::Result<WriterId> {
        if let Some(command) = &writer.command {
            if command.installs() {
                self.folder.note_install()?;
            }
            if command.installs() || command.written_names().any(|name| ignored::is_made_by_tools(name)) {
                self.unseen_edits += 1;
            }
        }
        let now = self.folder.note_running(&writer.cause)?;
        if self.running.is_empty() {
            self.writers = Writers::Since(now);
        }
        self.last_id = self.last_id.next();
        self.running.push(Running { id: self.last_id, writer, has_ended: false });
        Ok(self.last_id)
    }

    /// For before anything that may build.
    pub fn freshen_edits(&mut self) {
        let Self { draft, real, touched, output, .. } = self;
        Freshener { draft, real, touched, output }.freshen();
    }

    /// It still answers for what it did, until the next look.
    pub fn end(&mut self, id: WriterId) {
        for each in self.running.iter_mut().filter(|each| each.id == id) {
            each.has_ended = true;
        }
    }

    /// `None` while nothing runs, and in the middle of a foreground command. Call `resume` afterwards.
    pub fn look(&mut self) -> Option<Observed> {
        if self.has_foreground() || self.running.is_empty() {
            return None;
        }
        let began = SystemTime::now();
        let mut changes = self.walk();
        let author = &self.running.iter().max_by_key(|each| (!each.writer.is_background, each.has_ended))?.writer;
        author.mark_generated(&mut changes);
        let logs = author.logs_beside(self.running.iter().map(|each| &each.writer));
        let cause = author.cause.clone();
        let is_background = author.is_background;
        self.running.retain(|each| !each.has_ended);
        self.writers = Writers::Since(began);
        Some(Observed::of(Step::new(cause, changes), logs, is_background))
    }

    fn walk(&mut self) -> Vec<Change> {
        self.output.forget_rules();
        self.packages_digest = None;
        let workspace = self.real.workspace();
        let mut look = Look::new(&self.draft, &self.real, &mut self.touched, &mut self.output, self.writers);
        for layer in self.layers.iter().filter(|layer| workspace.contains(layer.target())) {
            look.walk(workspace.name(layer.target()), layer.upper());
        }
        look.finish()
    }

    /// Takes in the record's new steps.
    pub fn resume(&mut self, record: &Record) {
        self.touched.fold(record);
        // While a step waits for room, the mark is what lets a restart find its changes again.
        if !self.running.is_empty() || !record.is_durable() || self.writers == Writers::Nothing {
            return;
        }
        let gits = self.gits();
        for git in &gits {
            git.note_base(&self.folder.index_bases());
        }
        if !gits.iter().any(OwnGit::has_own_stash) || self.folder.note_stash().is_ok() {
            self.folder.note_idle();
            self.writers = Writers::Nothing;
        }
    }

    /// Makes the draft show all that the user has saved. Look first.
    pub fn follow_saves(&mut self, record: &mut Record) {
        if self.has_foreground() {
            return;
        }
        self.refresh();
        if self.touched.lacks_folders && self.writers == Writers::Nothing {
            self.walk();
        }
        self.reveal(record);
        let count = self.touched.entries.len();
        let upper_of = |name: &Path| upper_of(&self.layers, &self.real, name);
        let mut follower = Follower {
            folder: &self.folder,
            draft: &self.draft,
            real: &self.real,
            touched: &mut self.touched,
            upper_of: &upper_of,
        };
        let new_bases = follower.follow();
        for git in self.gits() {
            git.follow(&self.folder.index_bases());
        }
        if self.touched.entries.len() != count {
            self.refresh();
        }
        self.record_bases(record, new_bases);
    }

    fn reveal(&mut self, record: &mut Record) {
        let upper_of = |name: &Path| upper_of(&self.layers, &self.real, name);
        let mut revealer =
            Revealer { real: &self.real, touched: &mut self.touched, upper_of: &upper_of, new_bases: Vec::new() };
        if revealer.reveal() {
            let new_bases = revealer.new_bases;
            self.refresh();
            self.record_bases(record, new_bases);
        }
    }

    /// A folder stops being build output with the rule that ignored it. Returns whether any has; the next look then
    /// finds what the draft has written there.
    pub fn reconsider_output(&mut self, record: &Record) -> bool {
        if self.has_foreground() {
            return false;
        }
        self.output.forget_rules();
        let mut since = None::<SystemTime>;
        for name in self.touched.bulk.clone() {
            let Some(upper) = upper_of(&self.layers, &self.real, &name) else { continue };
            let is_fixed = name.ends_with(".git") || self.touched.entries.contains_key(&name);
            if !is_fixed && !self.output.is_bulk(&name, Some(&upper)) {
                self.touched.bulk.remove(&name);
                // What the user has saved there since then, the draft may not have seen.
                let born = upper.metadata().and_then(|found| found.created()).unwrap_or(SystemTime::UNIX_EPOCH);
                since = Some(since.map_or(born, |earlier| earlier.min(born)));
            }
        }
        let Some(since) = since else { return false };
        let cause = Cause::Call { task: record.last_task(), id: format!("unignored-{:06x}", fastrand::u32(..1 << 24)) };
        self.last_id = self.last_id.next();
        self.running.push(Running { id: self.last_id, writer: Writer::of(cause), has_ended: true });
        self.writers = Writers::Since(since);
        true
    }

    /// The project's repository, those nested in it, and their submodules.
    fn gits(&self) -> Vec<OwnGit> {
        let nested = self.touched.repositories.iter().filter(|name| *name != Path::new(".git"));
        let own_git =
            |name: &PathBuf| Some(OwnGit::in_folder(self.real.path(name), upper_of(&self.layers, &self.real, name)?));
        self.git.clone().into_iter().chain(nested.filter_map(own_git)).flat_map(OwnGit::with_submodules).collect()
    }

    fn record_bases(&mut self, record: &mut Record, new_bases: Vec<Change>) {
        if !new_bases.is_empty() {
            // It counts even if it has to wait for room.
            let _ = record.observe(Step::new(Cause::NewBase, new_bases));
            self.touched.fold(record);
        }
    }

    /// Should it fail, so does the next command, which says why.
    fn refresh(&self) {
        for layer in &self.layers {
            let _ = layer.refresh();
        }
    }

    fn remove_upper(&self, name: &Path) {
        if let Some(upper) = upper_of(&self.layers, &self.real, name) {
            remove_entry(&upper);
            self.refresh();
        }
    }

    /// In a draft even what is too large to capture can be taken back, because the user's own is still below.
    pub fn uncover(&mut self, record: &mut Record, reverted: &mut Reverted) {
        let mut released = large::take_uncoverable(&self.touched, &self.draft, &self.real, record, reverted);
        self.release(record, released.iter().map(|change| change.path.clone()).collect());
        reverted.restored.append(&mut released);
    }

    /// The folders into which it has installed packages.
    pub fn installs(&self) -> Vec<PathBuf> {
        let mut names: Vec<_> = self.package_folders().filter(|_| self.folder.has_install()).cloned().collect();
        names.sort();
        names
    }

    fn package_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.touched.bulk.iter().filter(|name| ignored::holds_dependencies(&self.draft.path(name)))
    }

    /// The draft has nothing of its own at these paths any more.
    pub fn release(&mut self, record: &mut Record, names: Vec<PathBuf>) {
        self.record_bases(record, names.iter().map(|name| Change::new(name, Node::Absent, Node::Absent)).collect());
        for name in names {
            self.remove_upper(&name);
            self.touched.entries.remove(&name);
            self.touched.bulk.remove(&name);
            self.touched.hiding.remove(&name);
        }
    }

    /// These changes are in the user's files now, and the rest of the draft stays.
    pub fn note_applied(&mut self, record: &mut Record, applied: &[Change]) {
        let (small, large): (Vec<_>, Vec<_>) = applied.iter().partition(|change| change.is_captured());
        let as_base = |change: &&Change| Change::new(&change.path, change.after.clone(), change.after.clone());
        self.record_bases(record, small.iter().map(as_base).collect());
        self.release(record, large.iter().map(|change| change.path.clone()).collect());
    }

    /// A delegate's work has landed, and its build output is in no step.
    pub fn note_landing(&mut self, installs: bool) {
        self.touched.lacks_folders = true;
        if installs {
            self.unseen_edits += 1;
            let _ = self.folder.note_install();
        }
    }

    /// For when the upper folders have been emptied.
    pub fn start_anew(&mut self) {
        self.touched = Touched::default();
        self.running.clear();
        self.writers = Writers::Nothing;
        self.touched.is_looked_at = true;
        self.unseen_edits = 0;
        self.packages_digest = None;
        self.refresh();
    }

    /// Returns what the model has to know of each.
    pub fn take_in_conflicts(&mut self, record: &mut Record) -> io::Result<Vec<String>> {
        let mut told = Vec::new();
        for Change { path, before, after, .. } in self.offer(None).conflicts {
            let base = Some(&before).filter(|_| self.touched.entries[&path].is_base_sure);
            let (new_base, words) = take_in_conflict(&self.draft, &self.real, &path, base, &after)?;
            self.record_bases(record, vec![new_base]);
            told.push(format!("{} {words}", path.display()));
        }
        Ok(told)
    }

    pub fn offer(&mut self, paths: Option<&[PathBuf]>) -> Offer {
        self.output.forget_rules();
        let upper_of = |name: &Path| upper_of(&self.layers, &self.real, name);
        Offer::new(&self.touched, &mut self.output, &self.real, &upper_of, paths, self.folder.given_up_at())
    }

    /// All that the draft changes, but for build output.
    pub fn changes(&mut self) -> Vec<Change> {
        self.without_output(self.touched.changed().map(|(name, entry)| entry.change(name)).collect())
    }

    /// Of a call's or a task's changes, those that have not been dropped or applied since.
    pub fn still_changed(&mut self, mut changes: Vec<Change>) -> Vec<Change> {
        changes.retain(|change| change.is_captured() || self.touched.entries.contains_key(&change.path));
        self.without_output(changes)
    }

    pub fn without_output(&mut self, mut changes: Vec<Change>) -> Vec<Change> {
        changes.retain(|change| !self.output.is_quiet(change));
        changes
    }

    pub fn conflicts(&mut self) -> Vec<Change> {
        let conflicting = self.touched.entries.iter().filter(|(_, entry)| entry.fit == Fit::Conflicts);
        self.without_output(conflicting.map(|(name, entry)| entry.change(name)).collect())
    }

    pub fn staged(&self) -> Option<Staged> {
        let workspace = self.draft.workspace();
        self.git.as_ref()?.staged(|path| workspace.has_entry(workspace.name(path)))
    }

    pub fn has_own_stash(&self) -> bool {
        self.gits().iter().any(OwnGit::has_own_stash)
    }

    /// Differs whenever the draft's own changes do. It is 0 without any.
    pub fn digest(&mut self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let mut digest = self.unseen_edits ^ self.packages_digest();
        for Change { path, after, .. } in self.changes() {
            let large = if after.is_captured() { None } else { self.changed_at(&path) };
            digest ^= hasher.hash_one((&path, after.ids(), large));
        }
        digest
    }

    fn packages_digest(&mut self) -> u64 {
        let uppers = self.package_folders().filter_map(|name| upper_of(&self.layers, &self.real, name));
        let digest =
            self.packages_digest.unwrap_or_else(|| uppers.fold(0, |sum, upper| sum ^ packages::digest(&upper)));
        *self.packages_digest.insert(digest)
    }

    fn changed_at(&self, name: &Path) -> Option<SystemTime> {
        name.ancestors().find_map(|name| self.draft.metadata(name).ok()).as_ref().map(changed_at)
    }

    /// What a command's changes mean for its checks. Nobody else writes here. `tree` is the draft's.
    pub fn writes<'a>(&mut self, tree: &'a Tree, changes: &'a [Change], own_writes: &OwnWrites) -> Writes<'a> {
        let output = &mut self.output;
        let counting = changes.iter().filter(|change| !change.is_folder_only() && !output.is_quiet(change));
        let changed: Vec<_> = counting.map(|change| change.path.as_path()).collect();
        let mut edits = changed.clone();
        edits.retain(|name| {
            !ignored::is_lock_file(name) && (ignored::has_source_ending(name) || output.is_tracked(name, false))
        });
        let undone = Undone::among(own_writes, changes, tree, |name| output.is_tracked(name, false));
        Writes { tree, changed, edits, undone }
    }
}
