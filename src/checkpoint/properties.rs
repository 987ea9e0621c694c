//! Seeded properties over random trees, encodings and sequences of changes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use fastrand::Rng;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::change::{hunks, patch};
use crate::protocol::{Extent, Revert};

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
        .map(|entry| (entry.path().strip_prefix(root).unwrap().into(), disk::read(entry.path()).unwrap()))
        .collect()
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

/// One thing that a command might do. Many attempts are impossible, and do nothing.
fn mutate(root: &Path, random: &mut Rng) {
    let [path, other] = [(); 2].map(|()| root.join(NAMES[random.usize(..NAMES.len())]));
    let lines: Vec<_> = (0..random.usize(..12)).map(|_| format!("é {}", random.u8(..4))).collect();
    let _ = match random.u8(..10) {
        0 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
        1 => fs::rename(&path, other),
        2 => fs::create_dir_all(&path),
        3 => symlink("nowhere/at all", &path),
        4 => fs::set_permissions(&path, fs::Permissions::from_mode([0o700, 0o755, 0o751][random.usize(..3)])),
        _ => fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, encode(&lines, random.u8(..7)))),
    };
}

struct Scene {
    scratch: tempfile::TempDir,
    workspace: Arc<Workspace>,
    record: Record,
    tracker: Tracker,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let workspace = Arc::new(Workspace::at(&scratch.path().canonicalize().unwrap().join("project")));
        fs::create_dir(&workspace.root).unwrap();
        let record = Record::new(workspace.clone(), scratch.path(), 1 << 30);
        Self { tracker: Tracker::new(workspace.clone(), scratch.path(), 1 << 30), record, workspace, scratch }
    }

    fn command(&mut self, id: usize, work: impl FnOnce(&Path)) {
        let cause = Cause::Call { task: 1, id: id.to_string() };
        self.tracker.catch_up(&CancellationToken::new()).unwrap();
        self.tracker.begin(&cause, &self.record).unwrap();
        work(&self.workspace.root);
        self.tracker.finish(cause, &mut self.record, |_| false).unwrap();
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
    for seed in 0..60 {
        let (mut scene, mut random) = (Scene::new(), Rng::with_seed(seed));
        let root = scene.workspace.root.clone();
        (0..12).for_each(|_| mutate(&root, &mut random));
        if seed % 3 == 0 {
            git(&root, &["init", "-q"]);
            git(&root, &["-c", "core.autocrlf=true", "add", "-A"]);
        }
        let first = tree(&root);
        for id in 0..random.usize(1..6) {
            scene.command(id, |root| (0..random.usize(..6)).for_each(|_| mutate(root, &mut random)));
        }
        let (last, changes) = (tree(&root), scene.record.changes(&Scope::Session));
        let at = |tree: &Tree, path: &PathBuf| tree.get(path).cloned().unwrap_or(Node::Absent);
        let paths: std::collections::BTreeSet<_> = first.keys().chain(last.keys()).collect();
        let on_disk = paths.into_iter().map(|path| Change::new(path, at(&first, path), at(&last, path)));
        assert_eq!(changes, on_disk.filter(|change| !change.is_empty()).collect::<Vec<_>>(), "seed {seed}");

        drop(scene.tracker);
        let mut record = Record::open(scene.workspace.clone(), scene.scratch.path(), 1 << 30).unwrap();
        let everything = Revert { scope: Scope::Session, extent: Extent::Everything };
        assert_eq!((record.revert(&everything).refused, tree(&root)), (Vec::new(), first.clone()), "seed {seed}");
        assert_eq!((record.undo_revert().refused, tree(&root)), (Vec::new(), last.clone()), "seed {seed}");

        record.revert(&everything);
        let mut text = Vec::new();
        changes.iter().for_each(|change| patch::write(&mut text, change).unwrap());
        // Git knows nothing of empty folders, and will not put a file where one stands.
        if !text.is_empty()
            && !changes.iter().any(|change| change.before.is_folder() && change.after.content().is_some())
        {
            fs::write(scene.scratch.path().join("patch"), text).unwrap();
            git(&root, &["apply", "../patch"]);
            let contents = |tree: Tree| {
                tree.into_iter().filter_map(|(path, node)| Some((path, node.content()?.id()))).collect::<Vec<_>>()
            };
            assert_eq!(contents(tree(&root)), contents(last), "seed {seed}");
        }
    }
}

#[test]
fn hunks_revert_in_any_order() {
    for seed in 0..60 {
        let (mut scene, mut random) = (Scene::new(), Rng::with_seed(seed));
        let (path, form) = (scene.workspace.root.join("file"), random.u8(..6));
        let mut lines: Vec<_> =
            (0..80).map(|at| if random.u8(..4) == 0 { "}".into() } else { format!("é {at}") }).collect();
        let first = encode(&lines, form);
        fs::write(&path, &first).unwrap();
        for _ in 0..6 {
            let at = random.usize(..lines.len() - 2);
            lines.splice(
                at..at + random.usize(..3),
                (0..random.usize(..3)).map(|_| format!("new {}", random.u16(..))).collect::<Vec<_>>(),
            );
        }
        let last = encode(&lines, form);
        scene.command(1, |_| fs::write(&path, &last).unwrap());
        let change = scene.record.changes(&Scope::Session).remove(0);
        let mut spans: Vec<_> =
            hunks::group(&hunks::edits(&hunks::split(&first), &hunks::split(&last))).filter_map(hunks::span).collect();
        random.shuffle(&mut spans);
        for lines in spans {
            let extent = Extent::Hunk { change: Box::new(change.clone()), lines };
            assert_eq!(scene.record.revert(&Revert { scope: Scope::Session, extent }).refused, [], "seed {seed}");
        }
        assert_eq!(
            (fs::read(&path).unwrap(), scene.record.changes(&Scope::Session)),
            (first, Vec::new()),
            "seed {seed}"
        );
    }
}

#[test]
fn a_file_moved_out_of_an_uncovered_folder_is_never_deleted() {
    let mut scene = Scene::new();
    let root = scene.workspace.root.clone();
    fs::create_dir(root.join("node_modules")).unwrap();
    fs::write(root.join("node_modules/only-copy"), "precious").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(20));
    scene.command(1, |root| fs::rename(root.join("node_modules"), root.join("kept")).unwrap());
    let reverted = scene.record.revert(&Revert { scope: Scope::Session, extent: Extent::Everything });
    assert_eq!(
        (reverted.refused.len(), fs::read_to_string(root.join("kept/only-copy")).unwrap()),
        (2, "precious".into())
    );
}

#[test]
fn the_users_edits_between_two_calls_survive_or_stop_the_revert() {
    for (users, reverted) in [("mine\n1\nB\n3\n", Some("mine\n1\n2\n3\n")), ("1\nmine\n3\n", None)] {
        let mut scene = Scene::new();
        let path = scene.workspace.root.join("file");
        fs::write(&path, "1\n2\n3\n").unwrap();
        scene.command(1, |_| fs::write(&path, "1\nB\n3\n").unwrap());
        fs::write(&path, users).unwrap();
        let last = format!("{users}agent\n");
        scene.command(2, |_| fs::write(&path, &last).unwrap());
        let refused = scene.record.revert(&Revert { scope: Scope::Session, extent: Extent::Everything }).refused;
        assert_eq!(
            (refused.is_empty(), fs::read_to_string(&path).unwrap()),
            (reverted.is_some(), reverted.unwrap_or(&last).into())
        );
    }
}
