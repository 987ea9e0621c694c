//! The record of changes, and reverts, from the command line.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

#[test]
fn content_in_a_git_pack_is_not_copied_yet_comes_back() {
    let world = World::new();
    world.put("held", "git has this\n");
    world.put("filtered", "git has\r\nother bytes\r\n");
    world.sh(
        "echo 'filtered text' > .gitattributes; printf 'build\\n.env\\n' > .gitignore; echo A=1 > .env; mkdir build",
    );
    world.commit_all();
    world.sh("git gc -q");
    let (before, state) = (world.tree(), world.home.join(".local/state/belay"));
    let inspect = move || {
        let stored: Vec<u8> = World::tree_of(&state).into_values().flat_map(|(_, content)| content).collect();
        let stored = String::from_utf8_lossy(&stored);
        // What git does not hold shows that a copy would be found here.
        assert!(stored.contains("other bytes"));
        assert!(!stored.contains("git has this"));
    };
    let (run, _) =
        world.run([command("touch build/out"), command("rm held filtered .env build/out").after(inspect)], &SHELL);
    assert_eq!((run.statuses(), run.end()["report"]["changed"].as_array().unwrap().len()), ("ok ok".into(), 3));
    assert_eq!((world.belay(&["revert"]).code, world.tree()), (0, before));
}

#[test]
fn what_was_not_captured_is_named_and_never_deleted() {
    let world = World::new();
    world.sh(
        "printf 'build\\n*.bin\\n' > .gitignore; mkdir build; echo x > build/a; head -c 2000000 /dev/zero > big.bin",
    );
    let (run, told) = world.run([command("echo more >> big.bin; : > .gitignore")], &SHELL);
    assert_has(&told[0], &["Cannot be reverted: big.bin"]);
    assert_has(&run.stderr, &["Cannot be reverted: big.bin"]);
    let revert = world.belay(&["revert"]);
    assert_eq!((revert.code, world.has("big.bin"), world.has("build/a")), (1, true, true));
    assert_has(&revert.stderr, &["big.bin"]);
}

#[test]
fn after_a_kill_the_changes_are_uncertain_and_what_a_revert_removes_is_kept() {
    let (world, sleep) = (World::new(), Sleep::new());
    world.put("a", "one\n");
    let mut belay = world.start(&Model::playing([command(&format!("echo two > a; {sleep}"))]), &SHELL);
    sleep.wait(true);
    assert_has(&world.belay(&["revert"]).stderr, &["open in another Belay"]);
    belay.kill().and_then(|()| belay.wait()).unwrap();
    world.put("mine", "saved after the crash");
    assert_has(&world.belay(&["revert"]).stderr, &["Uncertain: mine"]);
    assert_eq!(world.get("a"), "one\n");
    world.belay(&["revert", "--undo"]);
    assert_eq!(world.get("mine"), "saved after the crash");
}

#[test]
fn one_call_is_reverted_from_under_a_later_one() {
    let world = World::new();
    world.put("a", numbered(20));
    world.run([edit("a", "line 2\n", "two\n"), edit("a", "line 18\n", "eighteen\n")], &[]);
    assert_eq!(world.belay(&["revert", "--call", "call_1"]).code, 0);
    assert_eq!(world.get("a"), numbered(20).replace("line 18", "eighteen"));
    let patch = world.belay(&["diff"]).stdout;
    assert!(patch.contains("+eighteen") && !patch.contains("two"), "{patch}");
    assert_eq!((world.belay(&["revert", "--call", "call_9"]).code, world.belay(&["revert", "other"]).code), (2, 1));
}

#[test]
fn the_store_is_private_and_never_records_itself() {
    let mut world = World::new();
    world.env.insert("XDG_STATE_HOME".into(), world.project.join("state").into());
    let (run, _) = world.run([command("echo 1 > a"), command("echo 2 > a")], &SHELL);
    assert_eq!(run.end()["report"]["changed"], json!([{"path": "a", "status": "added"}]));
    let state = world.project.join("state/belay");
    assert!(World::tree_of(&state).keys().any(|path| path.ends_with("changes.log")));
    assert!(
        World::tree_of(&state).values().all(|(mode, _)| mode & 0o077 == 0)
            && state.metadata().unwrap().mode() & 0o077 == 0
    );
}

#[test]
fn a_revert_does_not_write_through_a_link_that_the_command_made() {
    let world = World::new();
    world.sh("echo A > a; echo B > b; echo C > c; ln c ../outside/c");
    let before = world.tree();
    world.run([command("ln -f a b; echo more >> c")], &SHELL);
    assert_eq!([world.get("b"), world.get("../outside/c")], ["A\n", "C\nmore\n"]);
    assert_eq!((world.belay(&["revert"]).code, world.tree(), world.get("../outside/c")), (0, before, "C\n".into()));
}

#[test]
fn what_may_be_the_last_copy_of_uncaptured_data_is_kept_or_named() {
    let world = World::new();
    world.sh("printf 'output\\n*.csv\\n' > .gitignore; seq 400000 > d.csv; mkdir output; echo mine > output/r");
    world.run([command("head d.csv > d.txt; rm d.csv"), command("mv output/r r && cp r s && mv s r")], &SHELL);
    let reverted = world.belay(&["revert"]);
    assert_has(&reverted.stderr, &["Left alone: d.txt: it may be all that is left", "Uncertain: r:"]);
    assert!(reverted.code == 1 && world.has("d.txt"));
    assert!(world.belay(&["revert", "d.txt"]).code == 0 && !world.has("d.txt"));
}

#[test]
fn the_patch_of_a_subfolder_applies_in_its_repository() {
    let world = World::new();
    world.put("pkg/a", "old\n");
    world.commit_all();
    world.run([edit("a", "old", "new")], &["-C", "pkg", "--mode", "auto"]);
    world.put("../outside/patch", world.belay(&["diff", "-C", "pkg"]).stdout);
    world.sh("git checkout -q . && cd pkg && git apply ../../outside/patch");
    assert_eq!(world.get("pkg/a"), "new\n");
}

#[test]
fn an_install_surely_changes_its_manifest_however_long_it_takes() {
    let world = World::new();
    world.put("package.json", "{}");
    world.put("npm", "#!/bin/sh\nsleep 1; echo new | tee package.json package-lock.json > other.json");
    world.sh("chmod +x npm");
    assert_eq!(world.run([command("./npm install left-pad")], &SHELL).0.statuses(), "ok");
    let said = world.belay(&["revert"]).stderr;
    assert!(said.contains("Uncertain: other.json") && !said.contains("Uncertain: package"), "{said}");
}
