//! A preview that cannot be applied loses nothing, and one that makes a repository asks.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::ways::approve_a_preview;
use crate::support::terminal::Terminal;
use crate::support::*;

/// Too large for the store to hold a copy.
const BIG_BYTES: u64 = 33 << 20;
const LAST_ROW: &[u8] = b"the last row\n";
const MOVE: &str = "mv big.csv renamed.csv";
/// The second file, of 2 MB, is what the store has no room for.
const MOVE_AND_WRITE: &str = "mv big.csv renamed.csv; seq 300000 > numbers";

/// Moves a big file through a preview. Whether or not that can be applied, one of its two names has to hold it.
fn assert_a_move_loses_nothing(screen: &mut Terminal, model: &Model, project: &Path) {
    // It is sparse, so it fits on a disk that has no room for a copy of it.
    let big = File::create(project.join("big.csv")).unwrap();
    big.write_all_at(LAST_ROW, BIG_BYTES).unwrap();
    drop(big);

    screen.say("go");
    approve_a_preview(screen);
    screen.see(&["Finished."]);

    let is_whole = |name| fs::read(project.join(name)).is_ok_and(|bytes| bytes.ends_with(LAST_ROW));
    let told = model.told().concat();
    assert!(is_whole("big.csv") || is_whole("renamed.csv"), "both files are gone: {told}");
    if told.contains("Nothing was written") {
        assert!(is_whole("big.csv") && !project.join("renamed.csv").exists(), "something was written: {told}");
    }
}

/// The screen, with a small disk at `folder`. Also the path by which the test sees the project as Belay does.
fn with_a_small_disk(world: &World, model: &Model, folder: &Path) -> (Terminal, PathBuf) {
    let script = format!("mount -t tmpfs -o size=3m tmpfs {} && cd \"$PWD\" && exec \"$@\"", folder.display());
    let arguments = [&["-Urm", "sh", "-c", &script, "sh", BINARY], &model.flags()[..]].concat();
    let screen = world.terminal_of("unshare", &arguments, (140, 40));
    screen.see(&["ready"]);
    let project = format!("/proc/{}/root{}", screen.child.process_id().unwrap(), world.project.display());
    (screen, project.into())
}

#[test]
fn a_big_file_survives_its_move_when_the_store_is_full() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.configure("store_quota_mb = 1");
    let model = Model::playing([command(MOVE_AND_WRITE)]);
    let mut screen = world.idle_screen(&model, &[]);
    assert_a_move_loses_nothing(&mut screen, &model, &world.project);
}

#[test]
fn a_big_file_survives_its_move_when_the_stores_disk_is_full() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let model = Model::playing([command(MOVE_AND_WRITE)]);
    let (mut screen, project) = with_a_small_disk(&world, &model, &world.home);
    assert_a_move_loses_nothing(&mut screen, &model, &project);
}

#[test]
fn a_big_file_survives_its_move_when_the_projects_disk_is_full() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let model = Model::playing([command(MOVE)]);
    let (mut screen, project) = with_a_small_disk(&world, &model, &world.project);
    assert_a_move_loses_nothing(&mut screen, &model, &project);
}

#[test]
fn with_effects_a_new_repository_needs_a_key() {
    if !has_sandbox("full") {
        return;
    }
    let mut unasked = Vec::new();
    for folder in [".", "existing", "build/made"] {
        for hook in ["", "echo '# planted' > .git/hooks/pre-commit"] {
            let world = World::new();
            world.configure("preview = 'effects'");
            world.put(".gitignore", "build\n");
            world.put("existing/file", "");
            world.put("job.sh", format!("git init -q {folder}; cd {folder}; {hook}"));
            // The second command shows that a preview without effects does go through here.
            let (run, _) = world.run([command("sh job.sh"), command("mkdir -p build/other")], &["--mode", "ask"]);
            if run.statuses() != "denied ok" || world.has(&format!("{folder}/.git")) {
                unasked.push(world.get("job.sh"));
            }
        }
    }
    assert!(unasked.is_empty(), "these needed no key: {unasked:#?}");
}
