//! The files through which a command could act later, outside the sandbox: a repository's hooks and
//! settings, and Belay's own settings. They lie in a *control folder*, such as `.git` or `.belay`.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::change::{Change, Node};
use crate::policy::is_in;
use crate::sandbox;
use crate::view::files::Tree;

/// What `git init`, `clone` and a first commit write, by section. None of it makes git run a program.
const HARMLESS_SETTINGS: [(&str, &str); 5] = [
    ("core", "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf"),
    ("extensions", "objectformat refstorage"),
    ("user", "name email"),
    ("remote", "url fetch tagopt"),
    ("branch", "remote merge"),
];

pub fn is_control_folder(name: &Path) -> bool {
    name.ends_with(".git") || name.ends_with(".belay")
}

/// Stays the same when a folder is moved, and differs for one that is made in its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Identity {
    device: u64,
    inode: u64,
    born: Option<SystemTime>,
}

impl Identity {
    pub fn of(tree: &Tree, name: &Path) -> Option<Self> {
        let found = tree.metadata(name).ok()?;
        Some(Self { device: found.dev(), inode: found.ino(), born: found.created().ok() })
    }
}

/// When the entry last changed in any way. No command can set this back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// The controls in one folder, by their names inside it. The empty name is the folder itself, which
/// may be a file or a link that leads git elsewhere.
#[derive(Clone, Default, PartialEq)]
pub struct Controls(BTreeMap<PathBuf, Node>);

fn join(folder: &Path, inner: &Path) -> PathBuf {
    folder.iter().chain(inner).collect()
}

impl Controls {
    pub fn read(tree: &Tree, folder: &Path) -> Self {
        let Ok(found) = tree.metadata(folder) else { return Self::default() };
        let names_in = |inner: &'static str| {
            let is_folder = tree.metadata(&join(folder, inner.as_ref())).is_ok_and(|found| found.is_dir());
            let entries = tree.entries(&folder.join(inner)).into_iter().flatten().filter(move |_| is_folder);
            entries.map(move |entry| Path::new(inner).join(entry.name))
        };
        let mut names = vec![PathBuf::new()];
        if folder.ends_with(".belay") {
            names.extend(names_in(""));
        } else if found.is_dir() {
            names.extend(sandbox::git_controls(PathBuf::new()));
            names.extend(names_in("hooks").filter(|hook| hook.extension().is_none_or(|ending| ending != "sample")));
        }
        let read = |inner: PathBuf| {
            let node = tree.read(&join(folder, &inner)).unwrap_or(Node::NotCaptured);
            (!node.is_absent()).then_some((inner, node))
        };
        Self(names.into_iter().filter_map(read).collect())
    }

    pub fn exist(&self) -> bool {
        !self.0.is_empty()
    }

    /// What differs in `now`.
    pub fn changes_to(&self, now: &Self, folder: &Path) -> Vec<Change> {
        let node = |controls: &Self, inner: &PathBuf| controls.0.get(inner).cloned().unwrap_or(Node::Absent);
        let added = now.0.keys().filter(|inner| !self.0.contains_key(*inner));
        let changes = self
            .0
            .keys()
            .chain(added)
            .map(|inner| Change::new(join(folder, inner), node(self, inner), node(now, inner)));
        changes.filter(|change| change.before != change.after).collect()
    }

    /// Of a folder that was not there before: all but what a plain new repository has, and what one
    /// of the user's `others` has too, as after `cp -r`.
    pub fn planted(&self, folder: &Path, others: &[Self]) -> Vec<Change> {
        let is_repository = !folder.ends_with(".belay");
        let is_harmless = |inner: &PathBuf, node: &Node| {
            let is_plain = node.is_folder() || (inner == Path::new("config") && has_only_harmless_settings(node));
            is_repository && (is_plain || others.iter().any(|other| other.0.get(inner) == Some(node)))
        };
        let planted = self.0.iter().filter(|(inner, node)| !is_harmless(inner, node));
        planted.map(|(inner, node)| Change::new(join(folder, inner), Node::Absent, node.clone())).collect()
    }

    /// As they will be once these changes have been taken back.
    pub fn without(mut self, changes: &[Change], folder: &Path) -> Self {
        for change in changes {
            let Ok(inner) = change.path.strip_prefix(folder) else { continue };
            match &change.before {
                Node::Absent => self.0.remove(inner),
                before => self.0.insert(inner.into(), before.clone()),
            };
        }
        self
    }
}

/// Anything that is not plainly one of them counts as harmful, however git would read it.
fn has_only_harmless_settings(config: &Node) -> bool {
    let Node::File { content, .. } = config else { return false };
    let Ok(bytes) = content.bytes() else { return false };
    let mut keys = "";
    String::from_utf8_lossy(&bytes).to_lowercase().lines().map(str::trim).filter(|line| !line.is_empty()).all(|line| {
        if let Some(header) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let section = header.split(' ').next().unwrap_or_default();
            keys = HARMLESS_SETTINGS.iter().find(|(name, _)| *name == section).map_or("", |(_, keys)| keys);
            // Git takes a setting after the bracket on the same line.
            return !header.contains(']');
        }
        // `ext::` is the kind of address that names a program.
        line.split_once('=').is_some_and(|(key, value)| {
            is_in(keys, key.trim()) && !value.contains("::") && !value.contains(['\\', '\r'])
        })
    })
}

/// The control folders at or under `path`, which is known as `name`. With `since`, it looks only
/// into folders that have changed from then on, so that it costs by what a command did.
pub fn find(path: &Path, name: &Path, since: Option<SystemTime>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![(path.to_owned(), name.to_owned())];
    while let Some((path, name)) = pending.pop() {
        if is_control_folder(&name) {
            found.push(name);
            continue;
        }
        let is_worth_a_look =
            |metadata: Metadata| metadata.is_dir() && since.is_none_or(|since| changed_at(&metadata) >= since);
        if !path.symlink_metadata().is_ok_and(is_worth_a_look) {
            continue;
        }
        for entry in path.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) || is_control_folder(entry.file_name().as_ref()) {
                pending.push((entry.path(), name.join(entry.file_name())));
            }
        }
    }
    found
}

/// The controls as they were when processes began to run.
#[derive(Default)]
pub struct Baseline {
    folders: BTreeMap<PathBuf, Known>,
}

struct Known {
    /// `None` where there was nothing.
    identity: Option<Identity>,
    controls: Controls,
}

/// What the processes were and were not able to do.
pub struct Latitude<'a> {
    /// A mount kept all of them from changing this, so a change to it is the user's.
    pub is_guarded: &'a dyn Fn(&Path) -> bool,
    /// One of them was approved to write `.git`, so a repository that it makes is its own to set up.
    pub may_make_repository: bool,
    pub since: Option<SystemTime>,
}

impl Baseline {
    pub fn add(&mut self, tree: &Tree, folder: PathBuf) {
        let read =
            |folder: &PathBuf| Known { identity: Identity::of(tree, folder), controls: Controls::read(tree, folder) };
        self.folders.entry(folder).or_insert_with_key(read);
    }

    /// Takes them as they are now.
    pub fn accept(&mut self, tree: &Tree) {
        for folder in std::mem::take(&mut self.folders).into_keys() {
            self.add(tree, folder);
        }
    }

    pub fn has_changed(&self, tree: &Tree) -> bool {
        self.folders.iter().any(|(folder, known)| Controls::read(tree, folder) != known.controls)
    }

    /// Returns the changes that have to be taken back, and moves on to the state after that.
    /// `folders` are all the control folders that can be found now.
    pub fn advance(&mut self, tree: &Tree, folders: Vec<PathBuf>, latitude: &Latitude) -> Vec<Change> {
        let (guarded, mut open): (Vec<_>, Vec<_>) =
            folders.into_iter().partition(|folder| (latitude.is_guarded)(folder));
        open.extend(self.folders.keys().cloned());
        open.sort();
        open.dedup();
        let mut forbidden = Vec::new();
        let mut next = BTreeMap::new();
        for folder in open {
            let identity = Identity::of(tree, &folder);
            let now = Controls::read(tree, &folder);
            let mut changes = match self.earlier(&folder, identity) {
                // Deleting a whole repository plants nothing.
                _ if !now.exist() => Vec::new(),
                Some(earlier) => earlier.changes_to(&now, &folder),
                None if latitude.may_make_repository && !folder.ends_with(".belay") => Vec::new(),
                None => self.planted(tree, &folder, &now, &guarded, latitude.since),
            };
            changes.retain(|change| !(latitude.is_guarded)(&change.path));
            let controls = now.without(&changes, &folder);
            next.insert(folder, Known { identity: identity.filter(|_| controls.exist()), controls });
            forbidden.append(&mut changes);
        }
        self.folders = next;
        forbidden
    }

    /// The same folder as it was, under this name or, before a move, another.
    fn earlier(&self, folder: &Path, identity: Option<Identity>) -> Option<&Controls> {
        let moved = self.folders.values().find(|known| known.identity.is_some() && known.identity == identity);
        let replaced = self.folders.get(folder).filter(|known| known.identity.is_some());
        moved.or(replaced).map(|known| &known.controls)
    }

    fn planted(
        &self,
        tree: &Tree,
        folder: &Path,
        now: &Controls,
        guarded: &[PathBuf],
        since: Option<SystemTime>,
    ) -> Vec<Change> {
        let known = self.folders.values().map(|known| known.controls.clone());
        let others: Vec<_> = known.chain(guarded.iter().map(|other| Controls::read(tree, other))).collect();
        let mut planted = now.planted(folder, &others);
        let Some(since) = since else { return planted };
        // It may be an old one that was moved here, or that lay unseen in a build folder.
        let was_written = |change: &Change| tree.metadata(&change.path).is_ok_and(|found| changed_at(&found) >= since);
        let is_old = Identity::of(tree, folder).and_then(|identity| identity.born).is_some_and(|born| born < since);
        // Removing an old repository's settings would lose them, as no earlier copy is held.
        planted.retain(|change| was_written(change) && !(is_old && change.path.ends_with("config")));
        planted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_settings_that_run_nothing_are_harmless() {
        let is_harmless = |text: &str| has_only_harmless_settings(&Node::file(0o644, text));
        assert!(is_harmless("[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://example.com/a.git\n"));
        for text in [
            "[core]\n\tfsmonitor = ./x\n",
            "[core]\n\tHooksPath = hooks\n",
            "[core] pager = x [user]\n",
            "[alias]\n\tname = !x\n",
            "[include]\n\tpath = ../x\n",
            "[remote \"a\"]\n\turl = ext::sh -c x\n",
            "[user]\n\tname = a\\\n[core]\n",
        ] {
            assert!(!is_harmless(text), "{text}");
        }
    }
}
