//! What a revert must not take from the user, and what the record must not miss.

use serde_json::json;

use crate::drafting::after_user;
use crate::support::*;

fn move_file(from: &str, to: &str) -> Reply {
    call("move_file", json!({"from": from, "to": to}))
}

/// `lib` is a repository of its own that tracks `build/rules.py`, in a project that ignores `build`.
fn with_nested_sources(nested_rules: &str) -> World {
    let world = World::new();
    world.put(".gitignore", "build\n");
    world.put("Makefile", "test:\n\tgrep good lib/build/rules.py\n");
    world.commit_all();
    world.put("lib/build/rules.py", "good\n");
    world.put("lib/.gitignore", nested_rules);
    world.sh("cd lib; git init -q; git add -f .; git commit -qm First; echo mine >> build/rules.py");
    world
}

#[test]
fn what_a_nested_repository_tracks_is_no_build_output() {
    for nested_rules in ["", "build\n"] {
        let world = with_nested_sources(nested_rules);
        assert_eq!(world.run([command("rm -rf lib/build")], &["--mode", "auto"]).0.statuses(), "denied");
        let script = [command("make test"), command("find lib -name '*.py' | xargs sed -i s/good/bad/")];
        let report = world.run(script, &SHELL).0.report();
        assert_eq!(report["changed"], json!([{"path": "lib/build/rules.py", "status": "modified"}]));
        assert_eq!(report["verified"], false);
        assert_eq!((world.belay(&["revert"]).code, world.get("lib/build/rules.py")), (0, "good\nmine\n".into()));
    }
}

#[test]
fn a_folder_is_covered_once_its_ignore_rule_is_gone() {
    let world = World::new();
    world.put(".gitignore", "build/\n");
    world.put("src/build/r.py", "good\n");
    world.commit_all();
    let rewrite = command("find src -name '*.py' | xargs sed -i s/good/bad/");
    world.run([command("touch z"), edit(".gitignore", "build/", "/build/"), rewrite], &SHELL);
    assert_eq!((world.belay(&["revert"]).code, world.get("src/build/r.py")), (0, "good\n".into()));
}

#[test]
fn a_moved_file_stays_when_it_has_an_edit_of_the_users_that_cannot_go_back() {
    for first in [write("new", "agent\n"), edit("old", "line 3\n", "agent\n")] {
        let world = World::new();
        world.put("old", numbered(9));
        let save = "for name in new old; do test ! -e $name || sed -i s/agent/mine/ $name; done";
        let moves = "for name in $(grep -l mine *); do mv $name between; done";
        world.run([first, after_user(&world, save, command(moves)), move_file("between", "last")], &SHELL);
        let reverted = world.belay(&["revert"]);
        assert_eq!(reverted.code, 1);
        assert_has(&reverted.stderr, &["last", "one call at a time"]);
        assert_has(&world.get("last"), &["mine"]);
    }
}

#[test]
fn a_moved_file_stays_when_its_old_name_is_taken() {
    let world = World::new();
    world.put("notes", "the only copy\n");
    world.run([move_file("notes", "old"), write("other", "")], &SHELL);
    world.put("notes", "fresh\n");
    assert_has(&world.belay(&["revert"]).stderr, &["cannot go back to notes"]);
    assert_eq!(world.sh("cat *; rm notes"), "fresh\nthe only copy\n");
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!(world.sh("ls; cat *"), "notes\nthe only copy\n");
}

#[test]
fn a_moved_file_stays_when_its_folders_name_is_taken_and_its_twin_goes_back() {
    let world = World::new();
    world.sh("mkdir a b; echo same > a/x; echo same > b/x");
    world.run([command("mv a c; mv b d")], &SHELL);
    world.put("b", "a file now\n");
    assert_eq!(world.belay(&["revert"]).code, 1);
    assert_eq!(world.sh("ls */x"), "a/x\nd/x\n");
}

#[test]
fn a_library_that_was_only_copied_in_is_linked_again_after_a_revert() {
    let world = World::new();
    world.put("Makefile", "build/app: lib.a\n\t@mkdir -p build; cp lib.a build/app\n");
    world.sh("echo build > .gitignore; printf '!<arch>\nold\n' > lib.a; printf '!<arch>\nnew\n' > other.a");
    world.run([command("cp other.a lib.a && make")], &SHELL);
    world.sh("sleep 0.03");
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!(world.sh("make -s; tail -1 build/app"), "old\n");
}

#[test]
fn a_nested_repositorys_exclude_file_counts() {
    let world = with_nested_sources("");
    world.put("lib/.git/info/exclude", "made.h\n");
    world.put("Makefile", "test:\n\tdate +%N > lib/made.h\n");
    assert_eq!(world.run([command("make test")], &SHELL).0.report()["verified"], true);
}

#[test]
fn the_backup_of_a_file_that_cannot_be_restored_stays() {
    let world = World::new();
    world.sh("echo '*.csv' > .gitignore; seq 400000 > d.csv");
    world.run([command("cp d.csv d.csv.bak; touch x; echo a > d.py"), command("echo new > d.csv")], &SHELL);
    assert_eq!(world.belay(&["revert"]).code, 1);
    assert_eq!(world.sh("ls"), "d.csv\nd.csv.bak\n");
}

#[test]
fn a_large_file_that_is_named_is_reverted_without_an_error() {
    let world = World::new();
    world.run([command("truncate -s 33M big")], &SHELL);
    let reverted = world.belay(&["revert", "big"]);
    assert_eq!((reverted.code, world.has("big")), (0, false), "{}", reverted.stderr);
}

#[cfg(target_os = "linux")]
#[test]
fn a_named_file_that_is_overwritten_in_an_uncovered_folder_is_reported() {
    let world = World::new();
    world.sh("echo data > .gitignore; mkdir data; for name in $(seq 120); do echo mine > data/$name; done");
    let script = [
        command("sed -i s/mine/gone/ data/1"),
        command("echo x > data/2; echo x > data/new"),
        command("echo y > data/new; touch data/3"),
    ];
    let (run, told) = world.run(script, &SHELL);
    assert_has(&told[1], &["Cannot be reverted: data/2."]);
    assert_has(&run.report()["warnings"].to_string(), &["Cannot be reverted: data/1, data/2\""]);
}

#[test]
fn an_object_file_that_a_revert_puts_back_is_compiled_again() {
    let world = World::new();
    world.put("Makefile", "f.o: f.c\n\t@printf '\\177ELF' | cat - f.c > f.o\n");
    world.sh("echo old > f.c; make -s; sleep 0.03; echo new > f.c");
    world.run([command("make")], &SHELL);
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!(world.sh("tail -c 4 f.o; make -s; tail -c 4 f.o"), "old\nnew\n");
}

#[test]
fn after_a_kill_what_changed_beside_a_server_is_left() {
    let world = World::new();
    world.sh("echo old > a; echo old > b");
    let latch = Latch::default();
    let model = Model::playing([edit("a", "old", "new"), background("sleep 100"), latch.hold(say("Done."))]);
    let mut belay = world.start(&model, &SHELL);
    wait_until(|| model.count() == 3, || "the server never started".into());
    belay.kill().and_then(|()| belay.wait()).unwrap();
    world.put("b", "mine\n");
    world.belay(&["revert"]);
    assert_eq!(world.sh("cat a b"), "old\nmine\n");
}
