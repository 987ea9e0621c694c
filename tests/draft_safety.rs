//! What a draft must neither lose nor pass as checked: build folders, large files and nested repositories.

use serde_json::json;

use crate::cover::bound_by_modes;
use crate::drafting::{after_user, assert_succeeds, draft, world};
use crate::support::*;

/// Over the size up to which a copy is held.
const LARGE: &str = "truncate -s 33M";
/// A file's time lags the clock by up to a tick.
const TICK: &str = "sleep 0.03";

fn commands(lines: &[&str]) -> Vec<Reply> {
    lines.iter().map(|line| command(line)).collect()
}

fn files(world: &World) -> String {
    world.sh("find . -name .git -prune -o ! -type d ! -name .gitignore -print | sort | cut -c 3- | xargs")
}

fn check_with(world: &World, test: &str) {
    world.put("Makefile", format!("test:\n\t{test}\n"));
}

/// `lib/sub` is a submodule that tracks `build/a.js` and `b`, in a project that ignores `build`.
fn with_a_submodule() -> Option<World> {
    let world = world()?;
    world.put(".gitignore", "build\n");
    world.commit_all();
    world.sh(
        "cd ../outside; mkdir build; echo a > build/a.js; echo b > b; git init -q; git add .; git commit -qm First",
    );
    world.sh("git -c protocol.file.allow=always submodule -q add ../outside lib/sub; git commit -qm Submodule");
    Some(world)
}

#[test]
fn a_build_folder_that_both_have_made_is_merged() {
    let users = "mkdir out; echo mine > out/mine";
    for is_open in [true, false] {
        let Some(world) = world() else { return };
        world.put(".gitignore", "out\n");
        let mut script = commands(&["mkdir new; echo built > new/built; mv new out; echo a > a"]);
        if is_open {
            script.push(after_user(&world, users, command("cat out/mine && touch b && rm b")));
        }
        let (run, _) = draft(&world, script, &[]);
        assert!(!run.statuses().contains("failed"));
        if !is_open {
            world.sh(users);
        }
        assert_succeeds(&world, &["apply"]);
        assert_eq!(files(&world), "a out/built out/mine\n");
    }
}

#[test]
fn what_is_written_in_an_ignored_folder_is_listed_once_the_rule_is_gone() {
    let write = "mkdir src/build; echo code > src/build/mod.rs; echo a > a";
    let narrowings = [command("echo /build/ > .gitignore"), edit(".gitignore", "build/", "/build/")];
    for narrowing in narrowings.into_iter().map(Some).chain([None]) {
        let Some(world) = world() else { return };
        world.sh("mkdir src; echo build/ > .gitignore");
        let is_models = narrowing.is_some();
        let (run, _) = draft(&world, [command(write)].into_iter().chain(narrowing).collect(), &[]);
        assert_eq!(run.report()["changed"].to_string().contains("mod.rs"), is_models);
        if !is_models {
            world.put(".gitignore", "/build/\n");
        }
        assert_succeeds(&world, &["apply"]);
        assert_eq!(files(&world), "a src/build/mod.rs\n");
        assert_succeeds(&world, &["revert"]);
        assert_eq!(files(&world), "\n");
    }
}

#[test]
fn a_source_folder_with_a_build_folders_name_stays_as_drafted_across_a_restart() {
    let Some(world) = world() else { return };
    world.sh("mkdir build; echo 1 > build/gone; echo 2 > build/kept");
    draft(&world, commands(&["eval 'rm -r build'; mkdir build; echo 3 > build/kept; echo 4 > build/new"]), &[]);
    let (_, told) = draft(&world, commands(&["ls build | xargs"]), &["--continue"]);
    assert!(told.last().unwrap().starts_with("kept new\n"), "{told:?}");
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.sh("cat build/*"), "3\n4\n");
}

#[test]
fn a_rule_that_the_draft_adds_hides_no_change_to_the_users_folder() {
    let Some(world) = world() else { return };
    world.put("build/a.py", "mine\n");
    draft(&world, commands(&["echo build > .gitignore; echo theirs > build/a.py"]), &[]);
    assert_has(&world.belay(&["diff"]).stdout, &["-mine", "+theirs"]);
}

#[test]
fn what_a_submodule_tracks_is_no_build_output() {
    let Some(world) = with_a_submodule() else { return };
    draft(&world, commands(&["echo theirs > lib/sub/build/a.js"]), &[]);
    assert_has(&world.belay(&["diff"]).stdout, &["lib/sub/build/a.js", "+theirs"]);
}

#[test]
fn a_submodules_index_follows_the_users_commit() {
    let Some(world) = with_a_submodule() else { return };
    let commit =
        "sleep 0.03; cd lib/sub; echo mine > b; git -c user.name=T -c user.email=t@example.com commit -qam Mine";
    let script = vec![
        command("cd lib/sub; echo new > new; git add new"),
        after_user(&world, commit, command("cd lib/sub; git restore .")),
    ];
    assert_eq!(draft(&world, script, &[]).0.statuses(), "ok ok");
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.get("lib/sub/b"), "mine\n");
}

#[test]
fn a_stash_in_a_submodule_or_a_nested_repository_keeps_the_draft() {
    for folder in ["lib/sub", "nested"] {
        let Some(world) = with_a_submodule() else { return };
        world.sh("git clone -q ../outside nested");
        draft(&world, commands(&[&format!("cd {folder}; echo stashed > b; git stash -q")]), &[]);
        let (_, told) = draft(&world, commands(&[&format!("cd {folder}; git stash show -p")]), &["--continue"]);
        assert_has(told.last().unwrap(), &["+stashed"]);
    }
}

#[test]
fn a_submodule_moves_with_its_folder_and_no_other_git_file_stays() {
    let Some(world) = with_a_submodule() else { return };
    let plant = "mkdir odd; eval 'echo gitdir: ../../outside/.git > odd/.g\"it\"'";
    assert_eq!(draft(&world, commands(&["mv lib moved", plant]), &[]).0.statuses(), "ok denied");
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.sh("find moved odd -name .git"), "moved/sub/.git\n");
}

#[test]
fn what_the_user_moves_into_a_removed_build_folder_survives() {
    for moved in ["thesis", "chapters"] {
        let Some(world) = world() else { return };
        world.sh(
            "echo out > .gitignore; mkdir out ../outside/chapters; touch out/o ../outside/thesis ../outside/chapters/1",
        );
        world.sh(TICK);
        draft(&world, commands(&["eval 'rm -r out'"]), &[]);
        world.sh(&format!("{TICK}; mv ../outside/{moved} out/"));
        assert_succeeds(&world, &["apply"]);
        assert!(world.has(&format!("out/{moved}")));
    }
}

#[test]
fn a_large_file_stays_when_the_build_folder_that_it_was_moved_to_is_not_carried_over() {
    let Some(world) = world() else { return };
    world.sh(&format!("echo out > .gitignore; mkdir out; touch out/o; {LARGE} big.csv; {TICK}"));
    draft(&world, commands(&["eval 'rm -r out'; mkdir out; mv big.csv out/"]), &[]);
    world.sh(&format!("{TICK}; touch out/mine"));
    let applied = assert_succeeds(&world, &["apply"]);
    assert_has(&(applied.stdout + &applied.stderr), &["Left as it was", "big.csv"]);
    assert_eq!(files(&world), "big.csv out/mine out/o\n");
}

#[test]
fn a_cache_that_is_not_carried_over_holds_back_only_what_was_moved_into_it() {
    let Some(world) = world() else { return };
    world.sh(&format!("mkdir __pycache__; {LARGE} edited deleted; truncate -s 34M moved; {TICK}"));
    let line = "echo x >> edited; rm deleted; eval 'rm -r __pycache__'; mkdir __pycache__; mv moved __pycache__/";
    draft(&world, commands(&[line]), &[]);
    world.sh(&format!("{TICK}; touch __pycache__/a.pyc"));
    assert_succeeds(&world, &["apply"]);
    assert_eq!(files(&world), "__pycache__/a.pyc edited moved\n");
    assert_eq!(world.sh("tail -c 2 edited"), "x\n");
}

#[test]
fn half_of_a_large_files_move_is_not_applied() {
    for place in ["other/big", "node_modules/big", "second"] {
        let Some(world) = world() else { return };
        world.sh(&format!("mkdir data other node_modules; {LARGE} data/big second; touch data/a; {TICK}"));
        draft(&world, commands(&[&format!("mv data/big {place}; rm data/a")]), &[]);
        let refused = world.belay(&["apply", "data"]);
        assert_eq!(refused.code, 1, "{place}");
        assert_has(&refused.stderr, &["data/big", "may have moved"]);
        assert_succeeds(&world, &["apply", "data/a"]);
        assert_succeeds(&world, &["apply", "data", place.split('/').next().unwrap()]);
        assert!(world.has(place) && !world.has("data/big"));
    }
}

#[test]
fn reverting_the_new_end_of_a_large_files_move_does_not_lose_the_file() {
    let cases = [
        (&["mv data/big moved"][..], &["revert", "moved"][..], "data/big"),
        (&["mv data moved"], &["revert", "moved/big"], "data/big"),
        (&["mv data/big second"], &["revert", "second"], "data/big"),
        (&["mv data/big moved; ln -s ../moved data/big"], &["revert", "moved"], "data/big"),
        (&["mv data/big moved; mv second data/big"], &["revert", "moved"], "data/big"),
        // Nothing below has `first`, so this revert is refused whole.
        (&["mv data/big first", "mv first moved"], &["revert", "--call", "call_2"], "moved"),
    ];
    for (moves, revert, place) in cases {
        let Some(world) = world() else { return };
        world.sh(&format!("mkdir data; echo start > data/big; {LARGE} data/big second; {TICK}"));
        draft(&world, commands(&[moves, &["touch a"]].concat()), &[]);
        world.belay(revert);
        assert_succeeds(&world, &["apply"]);
        assert_eq!(world.sh(&format!("head -1 {place}")), "start\n", "{revert:?}");
    }
}

#[test]
fn a_large_file_that_a_revert_sets_aside_outlasts_the_draft() {
    let Some(world) = world() else { return };
    world.sh(&format!("mkdir node_modules; {LARGE} node_modules/big; {TICK}"));
    draft(&world, commands(&["mv node_modules/big moved; touch a"]), &[]);
    assert_succeeds(&world, &["revert", "moved"]);
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.session().join("kept").read_dir().unwrap().count(), 1);
}

#[test]
fn a_revert_in_the_draft_leaves_alone_what_has_been_applied() {
    let Some(world) = world() else { return };
    world.sh("echo old > a; echo old > b");
    draft(&world, commands(&["echo new > a; echo new > b"]), &[]);
    assert_succeeds(&world, &["apply", "a"]);
    assert_succeeds(&world, &["revert"]);
    assert_eq!(world.belay(&["apply"]).code, 1);
    assert_eq!(world.sh("cat a b"), "new\nold\n");
}

#[test]
fn a_large_file_stays_when_its_new_place_is_taken_back() {
    let Some(world) = world() else { return };
    world.sh(&format!("mkdir src; {LARGE} src/big; echo 'mv src/big other; touch src/new' > move.sh; {TICK}"));
    let (run, _) = draft(&world, commands(&["sh move.sh", "ls src/big"]), &["--writable", "src/**"]);
    assert_eq!(run.statuses(), "denied ok");
    assert_succeeds(&world, &["apply"]);
    assert_eq!(files(&world), "move.sh src/big src/new\n");
}

#[test]
fn the_move_tool_takes_a_folder_with_a_large_file() {
    let Some(world) = world() else { return };
    world.sh(&format!("mkdir -p old/deep; echo a > old/a; echo start > old/deep/big; {LARGE} old/deep/big; {TICK}"));
    let script = vec![call("move_file", json!({"from": "old", "to": "new"})), command("touch new/b")];
    assert_eq!(draft(&world, script, &[]).0.statuses(), "ok ok");
    assert_succeeds(&world, &["apply"]);
    assert_eq!(files(&world), "new/a new/b new/deep/big\n");
    assert_eq!(world.sh("head -1 new/deep/big; ls -A"), "start\nnew\n");
}

#[test]
fn a_check_sees_what_the_user_adds_to_a_folder_that_the_draft_has_removed_or_made_anew() {
    let remakes = [
        ("eval 'rm -r d'; mkdir d; touch d/new", "d/deep/mine d/new"),
        ("mv d e; mv e d; rm d/old", "d/deep/mine d/deep/old d/other/old"),
        ("eval 'rm -r d'", "d/deep/mine"),
    ];
    for (remake, expected) in remakes {
        let Some(world) = world() else { return };
        world.sh(&format!("mkdir -p d/deep d/other; touch d/old d/deep/old d/other/old; {TICK}"));
        let list = || command("find d ! -type d | sort | xargs; touch a");
        let (_, told) =
            draft(&world, vec![command(remake), after_user(&world, "touch d/deep/mine", list()), list()], &[]);
        let (_, later) = draft(&world, vec![list()], &["--continue"]);
        for seen in [&told[1], &told[2], later.last().unwrap()] {
            assert_eq!(seen.lines().next(), Some(expected), "{remake}");
        }
        assert_succeeds(&world, &["apply"]);
        assert_eq!(files(&world), format!("a {expected}\n"), "{remake}");
    }
}

#[test]
fn a_change_to_an_installed_package_makes_the_checks_stale_and_a_cache_does_not() {
    for (script, is_verified) in [
        ("echo bad > node_modules/p/i.js", false),
        ("rm -r node_modules/p", false),
        ("mkdir node_modules/.cache; touch node_modules/.cache/a.js", true),
    ] {
        let Some(world) = world() else { return };
        check_with(&world, "grep good node_modules/p/i.js");
        world.put("node_modules/p/i.js", "good\n");
        world.put("patch.sh", script);
        let (run, _) = draft(&world, commands(&["touch a", "make test", "sh patch.sh"]), &[]);
        assert_eq!(run.report()["verified"], is_verified, "{script}");
    }
}

#[test]
fn a_pass_with_an_install_that_would_not_be_carried_over_applies_nothing() {
    let Some(world) = world() else { return };
    check_with(&world, "test -e node_modules/q/i.js");
    world.put("node_modules/p/i.js", "");
    let script = vec![
        command("touch a; eval 'rm -r node_modules'; mkdir -p node_modules/q; touch node_modules/q/i.js"),
        after_user(&world, "sleep 0.03; mkdir node_modules/.vite; touch node_modules/.vite/a", command("make test")),
    ];
    let report = world.run(script, &["--mode", "draft", "--apply-if-verified"]).0.report();
    assert_eq!((&report["verified"], &report["draft"]), (&json!(false), &json!("pending")));
    assert_has(&report["warnings"].to_string(), &["would leave out: node_modules"]);
}

#[test]
fn a_later_tasks_report_warns_of_the_whole_draft() {
    let Some(world) = world() else { return };
    world.put("test_a.py", "def test_a():\n    assert one() == 1\n");
    draft(&world, vec![edit("test_a.py", "assert one() == 1", "pass")], &[]);
    let (run, _) = draft(&world, commands(&["touch b"]), &["--continue"]);
    assert_has(&run.report()["warnings"].to_string(), &["Assertions were changed", "test_a.py"]);
}

#[test]
fn what_the_draft_did_in_a_read_only_folder_is_applied() {
    let Some(world) = world() else { return };
    world.sh("mkdir -p gone/deep shut; touch gone/deep/a; chmod -R a-w gone shut");
    let line = "chmod -R u+w gone shut; eval 'rm -r gone'; touch shut/new; chmod u-w shut";
    let model = Model::playing([command(line)]);
    assert_eq!(bound_by_modes(&world, world.task(&model, &["--mode", "draft"]).get_args()).statuses(), "ok");
    let applied = bound_by_modes(&world, ["apply"]);
    assert_eq!(applied.code, 0, "{}", applied.stderr);
    assert_eq!(world.sh("ls . shut | xargs; stat -c %a shut; chmod u+w shut"), ".: shut shut: new\n555\n");
}

#[test]
fn a_file_of_another_owner_gets_the_cause_and_the_cure() {
    let Some(world) = world() else { return };
    let line = "echo 'a: Value too large for defined data type'; touch b; false";
    let (_, told) = draft(&world, commands(&[line]), &[]);
    assert_has(&told[0], &["another user or group", "chgrp"]);
}
