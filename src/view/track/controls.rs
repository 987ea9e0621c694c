//! The files through which a command could act later, outside the sandbox: a repository's hooks and
//! settings, and the settings that bind Belay. They lie in a *control folder*, such as `.git` or `.belay`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::git_folders::{self, Nested};
use super::git_settings::{self, Owner};
use crate::change::{Change, Node};
use crate::config::claude;
use crate::git::{NamedSetting, lfs};
use crate::sandbox;
use crate::view::files::Tree;

fn is_control_folder(name: &Path) -> bool {
    name.ends_with(".git") || name.ends_with(".belay")
}

pub fn is_settings_file(name: &Path) -> bool {
    name.ends_with("config") || name.ends_with("config.worktree")
}

/// The project's own counts as a control folder, with only its settings files as controls. Any other is ordinary, as
/// cloned repositories and installed packages bring theirs along.
pub fn is_claude_folder(name: &Path) -> bool {
    name == Path::new(claude::FOLDER)
}

pub fn is_new_claude_folder(change: &Change) -> bool {
    is_claude_folder(&change.path) && change.before.is_absent() && change.after.is_folder()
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
pub struct Controls {
    nodes: BTreeMap<PathBuf, Node>,
    /// The folders of its submodules and linked work trees.
    nested: BTreeSet<PathBuf>,
}

fn join(folder: &Path, inner: &Path) -> PathBuf {
    folder.iter().chain(inner).collect()
}

impl Controls {
    pub fn read(tree: &Tree, folder: &Path) -> Self {
        let Ok(found) = tree.metadata(folder) else { return Self::default() };
        let names_in = |inner: PathBuf| {
            let is_folder = tree.metadata(&join(folder, &inner)).is_ok_and(|found| found.is_dir());
            let entries = tree.entries(&folder.join(&inner)).into_iter().flatten().filter(move |_| is_folder);
            entries.map(move |entry| inner.join(entry.name))
        };
        let mut names = vec![PathBuf::new()];
        let mut nested = Nested::default();
        if folder.ends_with(".belay") {
            names.extend(names_in(PathBuf::new()));
        } else if is_claude_folder(folder) {
            names.extend(claude::settings::NAMES.iter().filter(|_| found.is_dir()).map(PathBuf::from));
        } else if found.is_dir() {
            nested = Nested::find(tree, folder);
            names.append(&mut nested.links);
            for git_folder in nested.git_folders.iter().chain([&PathBuf::new()]) {
                names.extend(sandbox::git_controls(git_folder.clone()));
                let hooks = names_in(git_folder.join("hooks"));
                names.extend(hooks.filter(|hook| hook.extension().is_none_or(|ending| ending != "sample")));
            }
        }
        let read = |inner: PathBuf| {
            let node = tree.read(&join(folder, &inner)).unwrap_or(Node::NotCaptured);
            (!node.is_absent()).then_some((inner, node))
        };
        Self { nodes: names.into_iter().filter_map(read).collect(), nested: nested.git_folders }
    }

    pub fn exist(&self) -> bool {
        !self.nodes.is_empty()
    }

    /// What differs in `now`.
    pub fn changes_to(&self, now: &Self, folder: &Path) -> Vec<Change> {
        let node = |controls: &Self, inner: &PathBuf| controls.nodes.get(inner).cloned().unwrap_or(Node::Absent);
        // Removing a whole submodule or work tree plants nothing.
        let went_with_its_folder = |inner: &PathBuf| {
            let holder = inner.ancestors().skip(1).find(|above| self.nested.contains(*above));
            holder.is_some_and(|holder| !now.nested.contains(holder))
        };
        let removed = self.nodes.keys().filter(|inner| !now.nodes.contains_key(*inner) && !went_with_its_folder(inner));
        let change = |inner: &PathBuf| Change::new(join(folder, inner), node(self, inner), node(now, inner));
        let changes = now.nodes.keys().chain(removed).map(change);
        changes.filter(|change| change.before != change.after).collect()
    }

    /// Of a folder that was not there before: all but what one of the user's `others` has too, as
    /// after `cp -r`.
    pub fn additions(&self, folder: &Path, others: &[Self]) -> Vec<Change> {
        let is_copied = |inner: &PathBuf, node: &Node| {
            !folder.ends_with(".belay") && others.iter().any(|other| other.nodes.get(inner) == Some(node))
        };
        let added = self.nodes.iter().filter(|(inner, node)| !is_copied(inner, node));
        added.map(|(inner, node)| Change::new(join(folder, inner), Node::Absent, node.clone())).collect()
    }

    /// As they will be once these changes have been taken back.
    pub fn without(mut self, changes: &[Change], folder: &Path) -> Self {
        for change in changes {
            let Ok(inner) = change.path.strip_prefix(folder) else { continue };
            match &change.before {
                Node::Absent => self.nodes.remove(inner),
                before => self.nodes.insert(inner.into(), before.clone()),
            };
        }
        self
    }
}

/// Tells everyday work with git from what could make git run something for the user, or reach elsewhere.
pub struct Judge<'a> {
    tree: &'a Tree,
    /// Those whose controls are watched or guarded, so that a `.git` file may lead into them.
    repositories: Vec<PathBuf>,
    named_settings: &'a [NamedSetting],
}

impl<'a> Judge<'a> {
    pub fn new<'b>(tree: &'a Tree, control_folders: impl Iterator<Item = &'b PathBuf>) -> Self {
        let mut repositories: Vec<_> = control_folders.filter(|folder| folder.ends_with(".git")).cloned().collect();
        repositories.extend(tree.workspace().repository().map(|repository| repository.common_dir));
        Self { tree, repositories, named_settings: &[] }
    }

    /// The part of the changes in `folder` that may not stay. Each one's `before` is what may.
    pub fn forbidden(&self, folder: &Path, changes: Vec<Change>, is_new: bool) -> Vec<Change> {
        if folder.ends_with(".belay") {
            return changes;
        }
        if is_claude_folder(folder) {
            // Without settings in it, the folder may come and go.
            let binds = |change: &Change| change.path != folder || !change.is_folder_only();
            let has_to_stay = changes.iter().any(binds);
            return changes.into_iter().filter(|change| has_to_stay && !is_new_claude_folder(change)).collect();
        }
        let narrowed = |change: Change| Change { before: self.what_may_stay(&change, is_new), ..change };
        changes.into_iter().map(narrowed).filter(|change| !change.is_empty()).collect()
    }

    fn what_may_stay(&self, change: &Change, is_new: bool) -> Node {
        let allowed = match (&change.before, &change.after) {
            (Node::Absent, Node::Folder { .. }) => Some(change.after.clone()),
            (Node::Absent | Node::File { .. }, Node::File { .. }) => self.allowed_file(change, is_new),
            _ => None,
        };
        allowed.unwrap_or_else(|| change.before.clone())
    }

    /// `None` where nothing of the change may stay.
    fn allowed_file(&self, Change { path, before, after, .. }: &Change, is_new: bool) -> Option<Node> {
        let workspace = self.tree.workspace();
        let text = after.content()?.bytes().ok()?;
        let is_allowed = match path.file_name()?.to_str()? {
            // A hook may source a file beside it, whatever its name.
            name if path.parent()?.ends_with("hooks") && name != ".git" => {
                before.is_absent() && lfs::is_own_hook(name, &text)
            }
            ".git" => {
                let is_projects_own = workspace.tops().any(|top| top.join(".git") == workspace.absolute(path));
                (before.is_absent() || !is_projects_own)
                    && git_folders::leads_into(workspace, path, &text, &self.repositories)
            }
            "commondir" => git_folders::is_usual_common_folder(path, &text),
            "config" | "config.worktree" => {
                let earlier = match before.content() {
                    Some(content) => content.bytes().ok()?.to_vec(),
                    None => Vec::new(),
                };
                let allows_work_tree = |value: &[u8]| git_folders::is_submodules_work_tree(workspace, path, value);
                let owner = Owner { is_new, allows_work_tree: &allows_work_tree, named: self.named_settings };
                let cleaned = git_settings::cleaned(&earlier, &text, &owner);
                let Node::File { mode, .. } = (if before.is_absent() { after } else { before }) else { return None };
                return Some(Node::file(*mode, cleaned.unwrap_or_else(|| text.to_vec())));
            }
            _ => false,
        };
        is_allowed.then(|| after.clone())
    }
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
    /// It came to be while the processes ran.
    is_new: bool,
}

/// What the processes were and were not able to do.
pub struct Access<'a> {
    /// A mount kept all of them from changing this, so a change to it is the user's.
    pub is_guarded: &'a dyn Fn(&Path) -> bool,
    /// One of them was approved to write `.git`, so a repository that it makes may have the hooks of a template.
    pub may_make_repository: bool,
    /// The changes to git's settings that were approved by name.
    pub named_settings: &'a [NamedSetting],
    pub since: Option<SystemTime>,
}

impl Baseline {
    pub fn add(&mut self, tree: &Tree, folder: PathBuf) {
        let read = |folder: &PathBuf| Known {
            identity: Identity::of(tree, folder),
            controls: Controls::read(tree, folder),
            is_new: false,
        };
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
    pub fn advance(&mut self, tree: &Tree, folders: Vec<PathBuf>, access: &Access) -> Vec<Change> {
        let (guarded, mut open): (Vec<_>, Vec<_>) = folders.into_iter().partition(|folder| (access.is_guarded)(folder));
        open.extend(self.folders.keys().cloned());
        open.sort();
        open.dedup();
        let judge = Judge { named_settings: access.named_settings, ..Judge::new(tree, open.iter().chain(&guarded)) };
        let mut forbidden = Vec::new();
        let mut next = BTreeMap::new();
        for folder in open {
            let identity = Identity::of(tree, &folder);
            let now = Controls::read(tree, &folder);
            let earlier = self.earlier(&folder, identity);
            let is_new = earlier.is_none_or(|earlier| earlier.is_new);
            let changes = match earlier {
                _ if is_claude_folder(&folder) => {
                    self.folders.get(&folder).map_or_else(Vec::new, |known| known.controls.changes_to(&now, &folder))
                }
                // Deleting a whole repository plants nothing.
                _ if !now.exist() => Vec::new(),
                Some(earlier) => earlier.controls.changes_to(&now, &folder),
                None if access.may_make_repository && !folder.ends_with(".belay") => {
                    let mut added = self.additions(tree, &folder, &now, &guarded, access.since);
                    added.retain(|change| is_settings_file(&change.path));
                    added
                }
                None => self.additions(tree, &folder, &now, &guarded, access.since),
            };
            let mut changes = judge.forbidden(&folder, changes, is_new);
            changes.retain(|change| !(access.is_guarded)(&change.path));
            let controls = now.without(&changes, &folder);
            next.insert(folder, Known { identity: identity.filter(|_| controls.exist()), controls, is_new });
            forbidden.append(&mut changes);
        }
        self.folders = next;
        // A submodule's folder may be watched by itself as well as with its repository.
        forbidden.sort_by(|one, other| one.path.cmp(&other.path));
        forbidden.dedup_by(|one, other| one.path == other.path);
        forbidden
    }

    /// The same folder as it was, under this name or, before a move, another.
    fn earlier(&self, folder: &Path, identity: Option<Identity>) -> Option<&Known> {
        let moved = self.folders.values().find(|known| known.identity.is_some() && known.identity == identity);
        let replaced = self.folders.get(folder).filter(|known| known.identity.is_some());
        moved.or(replaced)
    }

    fn additions(
        &self,
        tree: &Tree,
        folder: &Path,
        now: &Controls,
        guarded: &[PathBuf],
        since: Option<SystemTime>,
    ) -> Vec<Change> {
        let known = self.folders.values().map(|known| known.controls.clone());
        let others: Vec<_> = known.chain(guarded.iter().map(|other| Controls::read(tree, other))).collect();
        let mut added = now.additions(folder, &others);
        let Some(since) = since else { return added };
        // It may be an old one that was moved here, or that lay unseen in a build folder.
        let was_written = |change: &Change| tree.metadata(&change.path).is_ok_and(|found| changed_at(&found) >= since);
        let is_old = Identity::of(tree, folder).and_then(|identity| identity.born).is_some_and(|born| born < since);
        // An old repository's own settings cannot be told from new ones, as no earlier copy is held.
        added.retain(|change| was_written(change) && !(is_old && change.path.ends_with("config")));
        added
    }
}
