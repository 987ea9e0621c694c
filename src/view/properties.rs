//! Seeded properties over random trees, encodings and sequences of changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::{Index, select};
use tokio_util::sync::CancellationToken;

use super::apply::Reverted;
use super::files::{self, disk};
use super::store::{Cause, Record, Step, Undoable};
use super::track::Tracker;
use super::{open_record, revert, undo_revert};
use crate::change::{Change, Content, Node, hunks, patch};
use crate::fuzz;
use crate::protocol::{Diff, Extent, Revert, Scope};
use crate::workspace::{Location, Workspace};

const NAMES: [&str; 7] = ["a", "b.txt", "é f", "d", "d/a", "d/e", "d/e/\"q\""];

type Tree = BTreeMap<PathBuf, Node>;

fn tree(root: &Path) -> Tree {
    let entries = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    entries
        .flatten()
        .skip(1)
        .map(|entry| {
            (entry.path().strip_prefix(root).unwrap().into(), disk::read(&Location::direct(entry.path())).unwrap())
        })
        .collect()
}

fn changes_between(first: &Tree, last: &Tree) -> Vec<Change> {
    let node_at = |tree: &Tree, path: &PathBuf| tree.get(path).cloned().unwrap_or(Node::Absent);
    let paths: BTreeSet<_> = first.keys().chain(last.keys()).collect();
    let changes = paths.into_iter().map(|path| Change::new(path, node_at(first, path), node_at(last, path)));
    changes.filter(|change| !change.is_empty()).collect()
}

/// The files and links, without their modes.
fn contents(tree: &Tree) -> BTreeMap<&PathBuf, &Content> {
    tree.iter().filter_map(|(path, node)| Some((path, node.content()?))).collect()
}

fn encode(lines: &[String], form: u8) -> Vec<u8> {
    let joined = |ending: &str| lines.iter().map(|line| format!("{line}{ending}")).collect::<String>();
    match form {
        0 => joined("\n").into(),
        1 => joined("\r\n").into(),
        2 => joined("\r").into(),
        3 => format!("\u{feff}{}", lines.join("\n")).into(),
        4 => format!("\u{feff}{}", joined("\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        5 => encoding_rs::WINDOWS_1252.encode(&joined("\n")).0.into(),
        _ => joined("\0").into(),
    }
}

/// One thing that a command might do to a path.
#[derive(Clone, Debug)]
struct Operation {
    path: &'static str,
    action: Action,
}

#[derive(Clone, Debug)]
enum Action {
    Write { lines: Vec<String>, form: u8 },
    Remove,
    Rename { to: &'static str },
    MakeFolder,
    MakeLink,
    SetMode(u32),
}

fn operations() -> impl Strategy<Value = Operation> {
    let lines = vec((0..4).prop_map(|number| format!("é {number}")), 0..12);
    let actions = prop_oneof![
        5 => (lines, 0..7_u8).prop_map(|(lines, form)| Action::Write { lines, form }),
        1 => Just(Action::Remove),
        1 => select(&NAMES[..]).prop_map(|to| Action::Rename { to }),
        1 => Just(Action::MakeFolder),
        1 => Just(Action::MakeLink),
        1 => select(vec![0o700, 0o755, 0o751]).prop_map(Action::SetMode),
    ];
    (select(&NAMES[..]), actions).prop_map(|(path, action)| Operation { path, action })
}

/// Many operations are impossible, and do nothing.
fn perform(root: &Path, operations: &[Operation]) {
    for operation in operations {
        let path = root.join(operation.path);
        let _ = match &operation.action {
            Action::Write { lines, form } => {
                fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, encode(lines, *form)))
            }
            Action::Remove => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
            Action::Rename { to } => fs::rename(&path, root.join(to)),
            Action::MakeFolder => fs::create_dir_all(&path),
            Action::MakeLink => symlink("nowhere/at all", &path),
            Action::SetMode(mode) => fs::set_permissions(&path, fs::Permissions::from_mode(*mode)),
        };
    }
}

/// Some lines of a file give way to others.
#[derive(Debug)]
struct Splice {
    start: Index,
    removed: usize,
    added: Vec<String>,
}

fn splices() -> impl Strategy<Value = Splice> {
    let added = vec(any::<u16>().prop_map(|number| format!("new {number}")), 0..3);
    (any::<Index>(), 0..3_usize, added).prop_map(|(start, removed, added)| Splice { start, removed, added })
}

struct Scene {
    scratch: tempfile::TempDir,
    root: PathBuf,
    files: files::Tree,
    record: Record,
    /// Made by the first command.
    tracker: Option<Tracker>,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let files = files::Tree::new(Arc::new(Workspace::at(&root)));
        let record = Record::new(scratch.path(), 1 << 30);
        Self { tracker: None, record, root, files, scratch }
    }

    fn command(&mut self, id: usize, work: impl FnOnce(&Path)) {
        let cause = Cause::Call { task: 1, id: id.to_string() };
        let scan = || Tracker::scan(self.files.clone(), self.scratch.path(), 1 << 30, &CancellationToken::new());
        let tracker = self.tracker.get_or_insert_with(|| scan().unwrap().unwrap());
        tracker.catch_up();
        tracker.begin(&cause, false, &mut self.record).unwrap();
        work(&self.root);
        self.record.observe(Step::new(cause, tracker.changes(&HashMap::new()))).unwrap();
        tracker.end(&mut self.record);
    }

    fn revert(&mut self, extent: Extent) -> Reverted {
        revert(&mut self.record, &self.files, &Revert { scope: Scope::Session, extent })
    }
}

fn git(folder: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap());
    let output = git.args(arguments).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_diff_is_the_change_on_disk_and_reverting_restores_every_byte_and_mode() {
    let setups = vec(operations(), 0..24);
    let sessions = vec(vec(operations(), 0..6), 1..6);
    fuzz::check(60, (setups, proptest::bool::weighted(0.33), sessions), |(setup, has_git, commands)| {
        let mut scene = Scene::new();
        let root = scene.root.clone();
        perform(&root, &setup);
        if has_git {
            git(&root, &["init", "-q"]);
            git(&root, &["-c", "core.autocrlf=true", "add", "-A"]);
        }
        let first = tree(&root);
        for (id, operations) in commands.iter().enumerate() {
            scene.command(id, |root| perform(root, operations));
        }
        let last = tree(&root);
        let changes = scene.record.changes(&Scope::Session);
        assert_eq!(changes, changes_between(&first, &last));

        drop(scene.tracker);
        let mut record = open_record(&scene.files, scene.scratch.path(), 1 << 30).unwrap();
        let everything = Revert { scope: Scope::Session, extent: Extent::Everything };
        assert_eq!(revert(&mut record, &scene.files, &everything).refused, []);
        assert_eq!(tree(&root), first);
        assert_eq!(undo_revert(&mut record, &scene.files, Undoable::UsersReverts).refused, []);
        assert_eq!(tree(&root), last);

        revert(&mut record, &scene.files, &everything);
        let mut text = Vec::new();
        for change in &changes {
            patch::write(&mut text, change).unwrap();
        }
        // Git knows nothing of empty folders, and will not put a file where one stands.
        let replaces_folder =
            changes.iter().any(|change| change.before.is_folder() && change.after.content().is_some());
        if !text.is_empty() && !replaces_folder {
            fs::write(scene.scratch.path().join("patch"), text).unwrap();
            git(&root, &["apply", "../patch"]);
            assert_eq!(contents(&tree(&root)), contents(&last));
        }
    });
}

#[test]
fn hunks_revert_in_any_order() {
    // Lines that repeat leave a diff more than one way to match them up.
    let braces = vec(proptest::bool::weighted(0.25), 80);
    let inputs = (0..6_u8, braces, vec(splices(), 1..9), vec(any::<Index>(), 8));
    fuzz::check(60, inputs, |(form, braces, splices, order)| {
        let mut scene = Scene::new();
        let path = scene.root.join("file");
        let line = |(at, is_brace)| if is_brace { "}".into() } else { format!("é {at}") };
        let mut lines: Vec<String> = braces.into_iter().enumerate().map(line).collect();
        let first = encode(&lines, form);
        fs::write(&path, &first).unwrap();
        for splice in splices {
            let start = splice.start.index(lines.len() - 2);
            lines.splice(start..start + splice.removed, splice.added);
        }
        let last = encode(&lines, form);
        scene.command(1, |_| fs::write(&path, &last).unwrap());

        let changes = scene.record.changes(&Scope::Session);
        let edits = hunks::edits(&hunks::split(&first), &hunks::split(&last));
        let mut spans: Vec<_> = hunks::group(&edits).filter_map(hunks::span).collect();
        for pick in order.iter().cycle().take(spans.len()) {
            let lines = spans.remove(pick.index(spans.len()));
            let extent = Extent::Hunk(
                Diff::listed(&changes, &Arc::default())[0].hunk(vec![lines], crate::protocol::Portion::Hunks(1)),
            );
            assert_eq!(scene.revert(extent).refused, []);
        }
        assert_eq!(fs::read(&path).unwrap(), first);
        assert_eq!(scene.record.changes(&Scope::Session), []);
    });
}

#[test]
fn a_file_moved_out_of_an_uncovered_folder_is_never_deleted() {
    let mut scene = Scene::new();
    let root = scene.root.clone();
    fs::create_dir(root.join("node_modules")).unwrap();
    fs::write(root.join("node_modules/only-copy"), "precious").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(20));
    scene.command(1, |root| fs::rename(root.join("node_modules"), root.join("kept")).unwrap());
    let reverted = scene.revert(Extent::Everything);
    assert_eq!(
        (reverted.refused.len(), fs::read_to_string(root.join("kept/only-copy")).unwrap()),
        (2, "precious".into())
    );
}

#[test]
fn the_users_edits_between_two_calls_survive_or_stop_the_revert() {
    for (users, reverted) in [("mine\n1\nB\n3\n", Some("mine\n1\n2\n3\n")), ("1\nmine\n3\n", None)] {
        let mut scene = Scene::new();
        let path = scene.root.join("file");
        fs::write(&path, "1\n2\n3\n").unwrap();
        scene.command(1, |_| fs::write(&path, "1\nB\n3\n").unwrap());
        fs::write(&path, users).unwrap();
        let last = format!("{users}agent\n");
        scene.command(2, |_| fs::write(&path, &last).unwrap());
        let refused = scene.revert(Extent::Everything).refused;
        assert_eq!(
            (refused.is_empty(), fs::read_to_string(&path).unwrap()),
            (reverted.is_some(), reverted.unwrap_or(&last).into())
        );
    }
}
