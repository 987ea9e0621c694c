//! The record and reverts under strain: little room, git at work, other writers, and a store that has gone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::support::*;

/// Waits, within a command, until the test has made the file `go`.
const WAIT: &str = "touch waiting; until test -e go; do sleep 0.01; done";

fn user(world: &World, script: &'static str) -> impl Fn() + Send + Sync + 'static {
    let shell = std::sync::Mutex::new(world.program("sh"));
    shell.lock().unwrap().args(["-ec", script]);
    move || assert!(shell.lock().unwrap().status().unwrap().success())
}

fn size_of(folder: &Path) -> u64 {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

fn noise(seed: u64, bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

fn wait_for(world: &World, name: &str) {
    wait_until(|| world.has(name), || format!("{name} was never made"));
}

#[test]
fn versions_of_a_large_file_share_their_space() {
    let world = World::new();
    let first = numbered(40_000);
    world.put("large.txt", &first);
    let edits = (1..=20).map(|edit| command(&format!("sed -i '{}s/$/ edited/' large.txt", edit * 1500)));
    world.run(edits.collect::<Vec<_>>(), &SHELL);
    assert_eq!(world.get("large.txt").matches("edited").count(), 20);
    assert!(size_of(&world.session()) < 4 * first.len() as u64, "{}", size_of(&world.session()));
    assert_eq!((world.belay(&["revert"]).code, world.get("large.txt") == first), (0, true));
}

#[test]
fn small_files_have_room_whatever_else_fills_the_project_or_is_saved() {
    let world = World::new();
    world.configure("store_quota_mb = 4\n");
    for number in 0..40 {
        world.put(format!("assets/{number}.bin"), noise(number, 40_000));
    }
    let save = user(&world, "head -c 300000 /dev/urandom > draft.bin");
    let save = std::sync::Arc::new(save);
    let after_a_save = |number| {
        let save = save.clone();
        command(&format!("touch {number}")).after(move || save())
    };
    let mut script: Vec<_> = (0..6).map(after_a_save).collect();
    script.push(command("echo theirs > zebra.py").after(user(&world, "seq 2000 > zebra.py")));
    world.run(script, &SHELL);
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!(world.get("zebra.py").lines().count(), 2000);
}

#[test]
fn packed_content_outlives_whatever_happens_to_git() {
    for damage in [
        "rm -rf .git",
        "git update-ref -d HEAD; git read-tree --empty; git reflog expire --expire=now --all; git gc -q --prune=now",
    ] {
        let world = World::new();
        world.put("kept.txt", "only in the pack\n");
        world.commit_all();
        world.sh("git gc -q");
        let (run, _) = world.run([command("touch first"), command("rm kept.txt").after(user(&world, damage))], &SHELL);
        assert_eq!((run.statuses(), world.belay(&["revert"]).code), ("ok ok".into(), 0));
        assert_eq!(world.get("kept.txt"), "only in the pack\n");
    }
}

#[test]
fn cover_follows_what_git_comes_to_track_and_new_hard_links() {
    let world = World::new();
    world.sh("echo bin > .gitignore; mkdir bin; echo linked > source");
    world.commit_all();
    let tracking = user(&world, "echo mine > bin/tool; git add -f bin/tool");
    world.run([command("ln source other"), command("echo x > bin/tool; echo y > other").after(tracking)], &SHELL);
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!([world.get("bin/tool"), world.get("source")], ["mine\n", "linked\n"]);
}

#[test]
fn a_file_comes_back_over_one_too_large_to_store_which_is_set_aside() {
    let world = World::new();
    world.put("notes.txt", "mine\n");
    world.run([command("truncate -s 33M notes.txt")], &SHELL);
    let revert = world.belay(&["revert"]);
    assert_eq!((revert.code, world.get("notes.txt")), (0, "mine\n".into()));
    assert_has(&revert.stderr, &["What notes.txt held was too large to store"]);
    assert_eq!(size_of(&world.session().join("kept")), 33 << 20);
}

#[test]
fn a_full_store_stops_no_revert_and_takes_no_later_save() {
    let world = World::new();
    world.configure("store_quota_mb = 1\n");
    world.sh("echo one > one; echo two > two");
    world.run([command("for name in one two new; do head -c 900000 /dev/urandom > $name; done")], &SHELL);
    world.sh("sleep 0.02; echo saved > two");
    let revert = world.belay(&["revert"]);
    assert_eq!(
        (revert.code, world.get("one"), world.get("two"), world.has("new")),
        (1, "one\n".into(), "saved\n".into(), false)
    );
    assert_has(&revert.stderr, &["Left alone: two", "revert it by name"]);
}

#[test]
fn locked_folders_and_files_are_opened_for_a_revert_and_locked_again() {
    let world = World::new();
    world.sh("mkdir theirs mine; echo 1 > theirs/file; echo 2 > mine/file");
    world.run([command("rm theirs/file mine/file; touch mine/new; chmod 500 theirs")], &SHELL);
    world.sh("chmod 555 mine");
    // In a user namespace of its own, even root is bound by a folder's mode.
    let is_root = rustix::process::geteuid().is_root();
    let mut revert = world.program(if is_root { "unshare" } else { "env" });
    revert.args(is_root.then_some("-U")).args([env!("CARGO_BIN_EXE_belay"), "revert"]);
    let revert = Run::of(&mut revert);
    assert_eq!((revert.code, revert.stderr.as_str()), (0, ""));
    assert_eq!(
        (world.get("theirs/file"), world.get("mine/file"), world.has("mine/new")),
        ("1\n".into(), "2\n".into(), false)
    );
    let mode = |name: &str| world.tree()[&PathBuf::from(name)].0 & 0o700;
    assert_eq!([mode("theirs"), mode("mine")], [0o700, 0o500]);
    world.sh("chmod 755 mine");
}

#[test]
fn what_may_be_the_last_copy_stays_until_it_is_named() {
    let world = World::new();
    world.sh("echo data > .gitignore; mkdir data; for n in $(seq 120); do echo $n > data/$n; done");
    let script = [command("echo plain > plain"), command("tar cf backup.tar data"), command("rm -r data")];
    world.run(script, &SHELL);
    let revert = world.belay(&["revert"]);
    assert_eq!((revert.code, world.has("backup.tar"), world.has("plain")), (1, true, false));
    assert_has(&revert.stderr, &["backup.tar: it may be all that is left"]);
    assert_eq!((world.belay(&["revert", "backup.tar"]).code, world.has("backup.tar")), (0, false));
}

#[test]
fn a_last_copy_is_known_after_a_partial_loss_and_a_rename() {
    let world = World::new();
    world.sh("echo data > .gitignore; mkdir data; for n in $(seq 120); do echo $n > data/$n; done");
    let (run, _) = world.run([command("cp data/7 seven"), command("rm data/7"), command("mv seven renamed")], &SHELL);
    assert_has(&run.stderr, &["Cannot be reverted: data/7"]);
    assert_eq!((world.belay(&["revert"]).code, world.get("renamed")), (1, "7\n".into()));
}

#[test]
fn a_store_that_has_gone_is_reported_and_later_changes_still_revert() {
    let world = World::new();
    world.run([write("first", "1")], &SHELL);
    fs::write(world.session().join("changes.log"), "").unwrap();
    for subcommand in ["revert", "diff"] {
        let run = world.belay(&[subcommand]);
        assert_eq!((run.code, run.stdout.as_str()), (1, ""));
        assert_has(&run.stderr, &["their store was deleted"]);
    }
    world.run([write("second", "2")], &["--continue", "--mode", "auto"]);
    assert_eq!((world.belay(&["revert"]).code, world.has("first"), world.has("second")), (1, true, false));
}

#[test]
fn saves_beside_a_server_are_left_alone_and_named() {
    let world = World::new();
    world.put("page", numbered(20));
    world.put("serve.sh", "sleep 600");
    let saving = user(&world, "echo mine > notes; echo mine >> page");
    let script = [command("sed -i 1d page"), background("sh serve.sh"), read("page").after(saving)];
    world.run(script, &SHELL);
    let revert = world.belay(&["revert"]);
    assert_eq!((revert.code, world.get("page"), world.has("notes")), (0, numbered(20) + "mine\n", true));
    assert_has(&revert.stderr, &["you or another program may have changed them: notes."]);
    assert_eq!((world.belay(&["revert", "notes"]).code, world.has("notes")), (0, false));
}

#[test]
fn two_belays_say_so_and_neither_claims_the_others_changes() {
    let world = World::new();
    let model = Model::playing([command(&format!("echo 1 > first; {WAIT}"))]);
    let first = world.task(&model, &SHELL).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for(&world, "waiting");
    let session = world.session();
    let (second, _) = world.run([write("edited", "2"), command("echo 2 > second")], &SHELL);
    assert_has(&second.stderr, &["Another Belay is open in this project"]);
    world.put("go", "");
    let first = Run::from(first.wait_with_output().unwrap());
    let listed = |run: &Run| -> Vec<_> {
        run.report()["changed"].as_array().unwrap().iter().map(|each| each["path"].clone()).collect()
    };
    assert_eq!([listed(&first), listed(&second)], [["first", "waiting"], ["edited", "second"]]);
    assert_has(&first.stderr, &["perhaps by that one: go, second"]);
    assert!(model.told()[0].contains("by another program: ") && !model.told()[0].contains("A second"));
    let revert = world.belay(&["revert", "--session", session.file_name().unwrap().to_str().unwrap()]);
    assert_eq!(
        [world.has("first"), world.has("edited"), world.has("second")],
        [false, true, true],
        "{}",
        revert.stderr
    );
    assert!(!revert.stderr.contains("edited") && revert.stderr.contains("second"), "{}", revert.stderr);
}

#[test]
fn a_command_that_edits_an_ignored_folder_makes_a_pass_stale_but_one_that_edits_first_does_not() {
    let cases = [
        ("make test", "echo x > vendor/data.txt", false),
        ("make test", "rm -r vendor", false),
        ("make test", "sh scratch.sh", true),
        ("make test", "echo x > node_modules/p.js", false),
        ("echo x >> app.py && make test", "ls", true),
    ];
    for (check, later, is_verified) in cases {
        let world = World::new();
        world.sh(
            "echo vendor > .gitignore; mkdir vendor node_modules; touch app.py; printf 'test:\\n\\ttrue\\n' > Makefile",
        );
        world.put("scratch.sh", "touch vendor/scratch.py; rm vendor/scratch.py");
        let (run, _) = world.run([command(check), command(later)], &SHELL);
        assert_eq!(run.report()["verified"], is_verified, "{check}; {later}");
    }
}

#[test]
fn the_undo_key_never_plants_again_what_was_taken_back() {
    let world = World::new();
    world.put("plant.sh", "mkdir .belay; echo 'mode = \"auto\"' > .belay/config.toml; touch planted");
    let model = Model::playing([write("file", "x"), command("sh plant.sh"), say("Finished.")]);
    let mut screen = world.screen(&model, &["--mode", "auto", "--allow", "run_command"]);
    screen.see(&["Finished.", "Used"]);
    screen.say("/diff");
    screen.see(&["+ x"]);
    screen.keys("u");
    screen.see(&["Nothing to take back"]);
    assert!(world.has("planted") && !world.has(".belay/config.toml"));
}
