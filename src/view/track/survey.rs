//! What is known of each entry of the tree, kept up to date by looking only at what was touched.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::copies::Copies;
use super::git::{Index, IndexVersion};
use super::indexes::Indexes;
use super::scan::{Abandoned, Cover, Entries, Entry, Found, Scan, Scanned};
use super::watch::Watch;
use crate::change::Node;
use crate::view::files::Tree;
use crate::view::files::ignored::{self, Ignores};
use crate::workspace::repository::Repository;

const OWNER_MAY_LIST: u32 = 0o500;

/// An entry that is not as it was known.
pub struct Difference {
    pub name: OsString,
    pub old: Option<Entry>,
}

pub struct Survey {
    tree: Tree,
    entries: Entries,
    watch: Watch,
    repository: Option<Repository>,
    index: Option<Index>,
    index_version: Option<IndexVersion>,
    /// The index has changed since the covers were last held against it.
    has_new_index: bool,
    /// The same for an ignore file.
    has_new_rules: bool,
    nested: Indexes,
    /// Files that have been written, and hold what they held before.
    rewritten: BTreeSet<PathBuf>,
    /// Files with further names, through which they can change unheard.
    shared: BTreeSet<PathBuf>,
    /// Folders that cannot be listed for now. What was known to be in them is taken to be there still.
    unreadable: BTreeSet<PathBuf>,
    /// What has been touched in the folders that are watched, but not covered.
    uncovered_touches: BTreeSet<PathBuf>,
    /// How many looks have left new entries uncovered for lack of room.
    overflows: u64,
    digest: u64,
}

impl Survey {
    /// `entries` are those of a baseline, or none.
    pub fn new(tree: Tree, entries: Entries) -> Self {
        let is_closed =
            |entry: &Entry| matches!(entry.node, Node::Folder { mode } if mode & OWNER_MAY_LIST != OWNER_MAY_LIST);
        let unreadable = entries.iter().filter(|(_, entry)| is_closed(entry)).map(|(name, _)| name.into()).collect();
        Self {
            watch: if entries.is_empty() { Watch::start() } else { Watch::default() },
            repository: None,
            nested: Indexes::new(tree.workspace().clone()),
            tree,
            entries,
            index: None,
            index_version: None,
            has_new_index: false,
            has_new_rules: false,
            rewritten: BTreeSet::new(),
            shared: BTreeSet::new(),
            unreadable,
            uncovered_touches: BTreeSet::new(),
            overflows: 0,
            digest: 0,
        }
    }

    pub fn entries(&self) -> &Entries {
        &self.entries
    }

    pub fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }

    pub fn is_tracked(&self, name: &Path) -> bool {
        self.index.as_ref().is_some_and(|index| index.tracks(name, true)) || self.nested.nested_track(name, true)
    }

    pub fn shared(&self) -> &BTreeSet<PathBuf> {
        &self.shared
    }

    /// Differs whenever the covered files do, build output aside.
    pub fn digest(&self) -> u64 {
        // Entries past the size limit are not covered, so each overflow counts as a change.
        self.digest.wrapping_add(self.overflows)
    }

    pub fn alarm(&self) -> Option<OwnedFd> {
        self.watch.alarm()
    }

    pub fn take_uncovered_touches(&mut self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.uncovered_touches)
    }

    /// By the last refresh.
    pub fn rewritten(&self) -> &BTreeSet<PathBuf> {
        &self.rewritten
    }

    pub fn overflows(&self) -> u64 {
        self.overflows
    }

    /// The unreadable folders of which nothing is known.
    pub fn unlisted(&self) -> impl Iterator<Item = &PathBuf> {
        self.unreadable.iter().filter(|folder| self.under(folder).next().is_none())
    }

    /// Of these uncovered names, it watches the folders of installed packages.
    pub fn watch_dependencies<'a>(&mut self, names: impl Iterator<Item = &'a PathBuf>) {
        let folders = names.map(|name| (self.tree.path(name), name.clone()));
        let is_wanted = |path: &Path| ignored::holds_dependencies(path) && !self.tree.workspace().is_private(path);
        self.watch.add_dependencies(folders.filter(|(path, _)| is_wanted(path)));
    }

    /// The first time, nothing is a difference.
    pub fn refresh(&mut self, copies: &mut Copies, cancel: &CancellationToken) -> Result<Vec<Difference>, Abandoned> {
        self.follow_git(copies);
        self.rewritten.clear();
        let tops = self.suspects();
        let is_first = self.entries.is_empty();
        let were_shared = std::mem::take(&mut self.shared);
        let mut differences = self.look_at(&tops, copies, cancel)?;
        if is_first {
            return Ok(differences);
        }
        let unheard = self.other_names(&were_shared);
        differences.extend(self.look_at(&unheard, copies, cancel)?);
        Ok(differences)
    }

    /// Covers what git has come to track, or no longer ignores. What is found there is not new, so it must not be taken
    /// for a command's doing.
    pub fn widen(&mut self, copies: &mut Copies) -> Vec<Difference> {
        self.follow_git(copies);
        let mut tops = Vec::new();
        let mut forgotten = Vec::new();
        if std::mem::take(&mut self.has_new_index)
            && let Some(index) = &self.index
        {
            let is_promoted = |name: &OsString, entry: &mut Entry| {
                let is_narrow =
                    entry.cover == Cover::Opaque || (entry.cover == Cover::Small && !entry.node.is_folder());
                is_narrow && index.tracks(name.as_ref(), true)
            };
            forgotten = self.entries.extract_if(.., is_promoted).collect();
        }
        if std::mem::take(&mut self.has_new_rules) {
            forgotten.extend(self.take_unignored());
        }
        for (name, old) in &forgotten {
            self.digest ^= share_of_digest(name, Some(old));
            tops.push(name.into());
        }
        let mut differences = self.look_at(&tops, copies, &CancellationToken::new()).unwrap_or_default();
        differences.extend(forgotten.into_iter().map(|(name, old)| Difference { name, old: Some(old) }));
        differences
    }

    /// The entries that were left uncovered for an ignore rule which is gone.
    fn take_unignored(&mut self) -> Vec<(OsString, Entry)> {
        let workspace = self.tree.workspace();
        let mut ignores = Ignores::new(workspace);
        let mut is_unignored = |name: &Path| {
            let path = self.tree.path(name);
            let parent = name.parent().and_then(|parent| self.entries.get(parent.as_os_str()));
            let stays = name.ends_with(".git") || workspace.is_private(&path) || ignored::is_cache(&path);
            !stays
                && parent.is_some_and(|parent| parent.cover == Cover::Whole)
                && path.is_dir()
                && !ignores.ignores(&path, true)
        };
        let opaque = self.entries.iter().filter(|(_, entry)| entry.cover == Cover::Opaque).map(|(name, _)| name);
        let names: Vec<_> = opaque.filter(|name| is_unignored(name.as_ref())).cloned().collect();
        names.iter().filter_map(|name| self.entries.remove_entry(name)).collect()
    }

    /// The repository may have been made, or its index written, since the last look.
    fn follow_git(&mut self, copies: &mut Copies) {
        self.nested.forget();
        let mut version = self.repository.as_ref().and_then(IndexVersion::of);
        if version.is_none() {
            self.repository = self.tree.workspace().repository();
            version = self.repository.as_ref().and_then(IndexVersion::of);
        }
        if std::mem::replace(&mut self.index_version, version) == version {
            return;
        }
        self.has_new_index = !self.entries.is_empty();
        self.index =
            self.repository.as_ref().and_then(|repository| Index::read(repository, self.tree.workspace().project()));
        if let Some(repository) = &self.repository {
            copies.open_packs(repository);
        }
    }

    /// The fewest paths under which everything that may have changed lies.
    fn suspects(&mut self) -> Vec<PathBuf> {
        let Some(mut touched) = self.watch.touched().filter(|_| !self.entries.is_empty()) else {
            let workspace = self.tree.workspace();
            return workspace.tops().map(|top| workspace.name(top).into()).collect();
        };
        let is_covered =
            |folder: &Path| self.entries.get(folder.as_os_str()).is_some_and(|entry| entry.node.is_folder());
        let is_opaque =
            |name: &Path| self.entries.get(name.as_os_str()).is_some_and(|entry| entry.cover == Cover::Opaque);
        for name in touched.iter().filter(|name| name.ancestors().any(is_opaque)) {
            let path = self.tree.path(name);
            if self.watch.was_created(name) && path.symlink_metadata().is_err() {
                // It came and went.
                continue;
            }
            if !path.is_dir() {
                self.uncovered_touches.insert(name.clone());
            } else if !is_opaque(name) && !ignored::is_made_by_tools(name) {
                self.watch.add_uncovered(&path, name);
            }
        }
        touched.extend(self.shared.iter().chain(&self.unreadable).cloned());
        let is_top = |path: &&PathBuf| {
            path.parent().is_some_and(is_covered) && !path.ancestors().skip(1).any(|above| touched.contains(above))
        };
        touched.iter().filter(is_top).cloned().collect()
    }

    /// When a file gets a further name, nothing is heard under its old one.
    fn other_names(&self, were_shared: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let newly_shared = self.shared.difference(were_shared).filter_map(|name| self.entries.get(name.as_os_str()));
        let inodes: HashSet<_> = newly_shared.map(|entry| entry.inode).collect();
        if inodes.is_empty() {
            return Vec::new();
        }
        let namesakes =
            self.entries.iter().filter(|(_, entry)| entry.cover != Cover::Opaque && inodes.contains(&entry.inode));
        namesakes.map(|(name, _)| PathBuf::from(name)).filter(|name| !self.shared.contains(name)).collect()
    }

    fn look_at(
        &mut self,
        tops: &[PathBuf],
        copies: &Copies,
        cancel: &CancellationToken,
    ) -> Result<Vec<Difference>, Abandoned> {
        if tops.is_empty() {
            return Ok(Vec::new());
        }
        let index = self.index.as_ref();
        let scan = Scan {
            tree: &self.tree,
            known: &self.entries,
            ignores: None,
            index,
            nested: &self.nested,
            watch: &mut self.watch,
            cancel,
        };
        let Scanned { found, has_overflowed } = scan.run(tops, copies)?;
        self.overflows += u64::from(has_overflowed);
        self.shared.extend(found.iter().filter(|each| each.is_shared).map(|each| each.name.clone()));
        self.unreadable.retain(|name| !tops.iter().any(|top| name.starts_with(top)));
        self.unreadable.extend(found.iter().filter(|each| each.is_unreadable).map(|each| each.name.clone()));
        if self.entries.is_empty() {
            self.entries = found.into_iter().map(|each| (each.name.into(), each.entry)).collect();
            return Ok(Vec::new());
        }
        let differences = self.take_in(tops, found);
        for Difference { name, old } in &differences {
            self.has_new_rules |= Path::new(name).ends_with(".gitignore");
            self.digest ^= share_of_digest(name, old.as_ref()) ^ share_of_digest(name, self.entries.get(name));
        }
        Ok(differences)
    }

    /// The known entries below a folder.
    pub fn under(&self, folder: &Path) -> impl Iterator<Item = &OsString> + use<'_> {
        let prefix = folder.join("").into_os_string();
        let names = self.entries.range(prefix.clone()..).map(|(name, _)| name);
        names.take_while(move |name| name.as_encoded_bytes().starts_with(prefix.as_encoded_bytes()))
    }

    /// `found` is all that can be seen at and under `tops`.
    fn take_in(&mut self, tops: &[PathBuf], found: Vec<Found>) -> Vec<Difference> {
        let present: HashSet<_> = found.iter().map(|each| each.name.as_os_str()).collect();
        let is_out_of_sight =
            |name: &OsStr| Path::new(name).ancestors().skip(1).any(|above| self.unreadable.contains(above));
        let known = tops.iter().flat_map(|top| self.under(top).map(OsString::as_os_str).chain([top.as_os_str()]));
        let gone: Vec<OsString> =
            known.filter(|name| !present.contains(name) && !is_out_of_sight(name)).map(Into::into).collect();
        let mut differences = Vec::new();
        for name in gone {
            if let Some(old) = self.entries.remove(&name) {
                differences.push(Difference { name, old: Some(old) });
            }
        }
        for Found { name, entry, .. } in found {
            let old = self.entries.insert(name.clone().into(), entry.clone());
            match old {
                Some(old) if old.is_same_as(&entry) => {
                    self.rewritten.extend((old.stamp.digest != entry.stamp.digest).then_some(name));
                }
                old => differences.push(Difference { name: name.into(), old }),
            }
        }
        differences
    }
}

fn share_of_digest(name: &OsString, entry: Option<&Entry>) -> u64 {
    let Some(Entry { node, cover, stamp, .. }) = entry else { return 0 };
    let is_output = *cover == Cover::Opaque || (*cover == Cover::Small && ignored::has_output_ending(name.as_ref()));
    if is_output || node.is_folder() {
        return 0;
    }
    let stamp = (!node.is_captured()).then_some(stamp.digest);
    BuildHasherDefault::<DefaultHasher>::new().hash_one((name, node, stamp))
}
