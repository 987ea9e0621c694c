//! Drafts from a shell: what runs unasked, what the user may do meanwhile, and applying.

use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

const DRAFT: [&str; 2] = ["--mode", "draft"];

pub fn world() -> Option<World> {
    has_sandbox("full").then(World::new)
}

pub fn draft(world: &World, script: Vec<Reply>, flags: &[&str]) -> (Run, Vec<String>) {
    let (run, told) = world.run(script, &[&DRAFT[..], flags].concat());
    assert_eq!(run.code, 0, "{}", run.stderr);
    (run, told)
}

/// The user runs `line` just before the model gives this reply.
pub fn after_user(world: &World, line: &'static str, reply: Reply) -> Reply {
    let project = world.project.clone();
    reply.after(move || {
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", line]).current_dir(&project).status().unwrap().success());
    })
}

pub fn assert_succeeds(world: &World, arguments: &[&str]) -> Run {
    let run = world.belay(arguments);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run
}

#[test]
fn a_task_changes_nothing_until_it_is_applied_and_can_then_be_reverted() {
    let Some(world) = world() else { return };
    world.sh(
        "echo bad > a; mkdir old kept; echo x > old/x; echo y > kept/y; printf 'test:\\n\\tgrep good a\\n' > Makefile",
    );
    let before = world.tree();
    let script = vec![
        edit("a", "bad", "good"),
        command("eval 'rm -r old'"),
        call("move_file", json!({"from": "kept", "to": "moved"})),
        command("make test"),
    ];
    let (run, _) = draft(&world, script, &[]);
    assert_eq!((&run.report()["draft"], &run.report()["verified"]), (&json!("pending"), &json!(true)));
    assert!(world.tree() == before);
    assert_eq!(world.belay(&["sessions", "--json"]).lines()[0]["draft"], "pending");
    assert_has(&world.belay(&["diff"]).stdout, &["+good", "old/x", "moved/y"]);
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.sh("cat a moved/y; ls"), "good\ny\nMakefile\na\nmoved\n");
    assert_eq!(world.belay(&["apply"]).code, 1);
    assert_succeeds(&world, &["revert"]);
    assert!(world.tree() == before);
}

#[test]
fn the_file_tools_see_what_the_user_saves_and_a_save_makes_the_checks_stale() {
    let Some(world) = world() else { return };
    world.put("a", numbered(30));
    world.sh("echo old > b; printf 'test:\\n\\ttrue\\n' > Makefile");
    let save = "echo fresh > b.new; mv b.new b; echo made > c; sed -i '2s/.*/mine/' a";
    let script = vec![
        read("b").and(read("c")),
        command("echo theirs >> a; touch b"),
        command("make test"),
        after_user(&world, save, read("b").and(read("c")).and(read("a"))),
    ];
    let (run, told) = draft(&world, script, &[]);
    assert_has(&told[4..].concat(), &["fresh", "made", "mine", "theirs"]);
    assert_eq!(run.report()["changed"], json!([{"path": "a", "status": "modified"}]));
    assert_eq!(run.report()["checks"][0]["status"], "stale");
    assert!(!world.belay(&["diff"]).stdout.contains("+mine"));
}

#[test]
fn a_file_that_the_user_adds_to_a_removed_folder_survives() {
    let Some(world) = world() else { return };
    world.sh("mkdir gone anew; echo x > gone/x; echo x > anew/x");
    draft(&world, vec![command("rm -r gone anew; mkdir anew; echo y > anew/y")], &[]);
    world.sh("echo mine > gone/mine; echo mine > anew/mine");
    draft(&world, vec![command("echo z > z")], &["--continue"]);
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.sh("find * -type f | sort"), "anew/mine\nanew/y\ngone/mine\nz\n");
}

#[test]
fn each_kind_of_conflict_applies_nothing_and_other_files_can_go_by_name() {
    for (theirs, mine) in [
        ("echo theirs > a", "echo mine > a"),
        ("echo theirs >> a", "echo ONE > a; echo mine >> a"),
        ("rm a", "echo mine > a"),
        ("echo theirs > a", "rm a"),
        ("echo theirs > new", "echo mine > new"),
        ("echo theirs > folder/new", "rm -r folder; echo mine > folder"),
        ("echo theirs >> big", "echo mine >> big"),
    ] {
        let Some(world) = world() else { return };
        world.sh("echo one > a; mkdir folder; truncate -s 33M big");
        draft(&world, vec![command(theirs), write("b", "b\n")], &[]);
        world.sh(mine);
        let before = world.tree();
        let refused = world.belay(&["apply"]);
        assert!(refused.code == 1 && refused.stderr.contains("conflict"), "{theirs}: {}", refused.stderr);
        assert!(world.tree() == before, "{theirs}");
        assert_succeeds(&world, &["apply", "b"]);
        assert_eq!(world.get("b"), "b\n");
        assert!(!world.belay(&["diff"]).stdout.contains("b/b\n"));
        assert_eq!(world.belay(&["apply"]).code, 1);
    }
}

#[test]
fn the_bytecode_of_a_moved_folder_is_neither_listed_nor_a_conflict() {
    for mine in ["true", "echo newer > old/__pycache__/m.pyc"] {
        let Some(world) = world() else { return };
        world.put("old/m.py", "m\n");
        world.put("old/__pycache__/m.pyc", "compiled\n");
        draft(&world, vec![call("move_file", json!({"from": "old", "to": "new"}))], &[]);
        world.sh(mine);
        let patch = world.belay(&["diff"]).stdout;
        assert!(patch.contains("new/m.py") && !patch.contains("pyc"), "{patch}");
        let applied = world.belay(&["apply"]);
        assert_eq!(applied.code, 0, "{}", applied.stderr);
        assert_has(&applied.stderr, &["new/__pycache__", "(2 written, "]);
        assert_eq!(world.sh("find * -name '*.py'"), "new/m.py\n");
        assert_eq!(world.has("old"), mine != "true");
    }
}

#[test]
fn build_output_is_carried_over_unless_the_users_own_is_newer() {
    let Some(world) = world() else { return };
    world.sh("echo target > .gitignore; mkdir target; echo old > target/kept; echo one > a");
    world.commit_all();
    let (run, _) = draft(&world, vec![command("echo two > a; echo theirs | tee target/x target/y")], &[]);
    assert_eq!(run.report()["changed"].as_array().unwrap().len(), 1);
    world.put("target/y", "mine\n");
    assert_has(&assert_succeeds(&world, &["apply"]).stderr, &["target"]);
    assert_eq!(world.sh("cat target/kept target/x target/y"), "old\ntheirs\nmine\n");
}

#[test]
fn a_marker_of_a_cache_does_not_hide_changes_in_the_users_folder() {
    let Some(world) = world() else { return };
    world.put("src/a", "one\n");
    draft(&world, vec![command("touch src/CACHEDIR.TAG; echo two > src/a")], &[]);
    assert_has(&world.belay(&["diff"]).stdout, &["+two"]);
}

#[test]
fn a_call_or_a_task_is_reverted_inside_the_draft() {
    let Some(world) = world() else { return };
    world.sh("echo one > a; mkdir node_modules; echo x > node_modules/x");
    let before = world.tree();
    draft(&world, vec![command("echo two >> a")], &[]);
    draft(&world, vec![command("echo three >> a; rm -r node_modules")], &["--continue"]);
    assert_succeeds(&world, &["revert", "--task", "2"]);
    let (_, told) = draft(&world, vec![command("cat a node_modules/x")], &["--continue"]);
    assert_has(told.last().unwrap(), &["one\ntwo\nx\n"]);
    assert!(world.tree() == before);
    assert_succeeds(&world, &["discard"]);
    assert!(world.tree() == before && !world.session().join("draft").exists());
}

#[test]
fn the_index_and_the_stash_are_the_drafts_own_also_in_a_linked_work_tree() {
    let Some(mut world) = world() else { return };
    world.put("a", "one\n");
    world.commit_all();
    world.sh(&format!("git worktree add -q -b side {}/side", world.outside.display()));
    let main = world.project.clone();
    for project in [main.clone(), world.outside.join("side")] {
        world.project = project;
        let before = World::tree_of(&main.join(".git"));
        let script = vec![
            command("echo two > a; git add a; git diff --cached"),
            command("git -c user.name=n -c user.email=e stash -q; cat a; git stash pop -q; git checkout -- ."),
            command("echo three > a; git add a"),
            command("git commit -m x"),
        ];
        let (run, told) = draft(&world, script, &["--allow", "run_command(git *)"]);
        assert_eq!(run.statuses(), "ok ok ok denied", "{told:?}");
        assert_has(&(told.concat() + &run.stderr), &["+two", "one\n", "applies the draft first"]);
        assert_succeeds(&world, &["apply"]);
        assert!(World::tree_of(&main.join(".git")) == before);
        assert_eq!(world.sh("git status --short"), " M a\n");
    }
}

#[test]
fn a_draft_that_holds_only_a_stash_lasts() {
    let Some(mut world) = world() else { return };
    world.put("a", "one\n");
    world.commit_all();
    world.sh(&format!("git worktree add -q -b side {}/side", world.outside.display()));
    for project in [world.project.clone(), world.outside.join("side")] {
        world.project = project;
        draft(&world, vec![command("echo two > a; git -c user.name=n -c user.email=e stash -q")], &[]);
        assert_has(&assert_succeeds(&world, &["sessions"]).stdout, &["draft"]);
        let (run, told) = draft(&world, vec![command("git stash pop -q")], &["--continue"]);
        assert_eq!(run.statuses(), "ok", "{told:?}");
        assert_succeeds(&world, &["apply"]);
        assert_eq!(world.get("a"), "two\n");
    }
}

#[test]
fn a_commit_finds_what_the_draft_has_staged_of_the_users_own_changes() {
    let Some(world) = world() else { return };
    world.put("a", "one\n");
    world.sh("git init -q");
    let commit = command("git -c user.name=n -c user.email=e commit -qm first");
    let (run, told) = draft(&world, vec![command("git add a"), commit], &["--allow", "run_command(git *)"]);
    assert_eq!(run.statuses(), "ok ok", "{told:?}");
    assert_eq!(world.sh("git show HEAD:a"), "one\n");
}

#[test]
fn a_commit_of_the_users_is_not_taken_for_a_staged_change() {
    let Some(world) = world() else { return };
    world.put("a", "one\n");
    world.commit_all();
    let commit = "echo b > b; git add b; git -c user.name=n -c user.email=e -c commit.gpgsign=false commit -qm b";
    let script = vec![command("echo two > a; git add a"), after_user(&world, commit, command("git status --short"))];
    let (_, told) = draft(&world, script, &[]);
    assert!(told[1].contains("M a") && !told[1].contains(" b\n"), "{}", told[1]);
}

#[test]
fn what_may_not_change_is_taken_back_inside_the_draft() {
    let Some(world) = world() else { return };
    world.put("src/a", "one\n");
    let script = vec![
        command("mkdir .belay; echo 'mode = \"auto\"' > .belay/config.toml; echo two > src/a"),
        command("echo x > other"),
        command(&format!("echo x > {}/x", world.outside.display())),
    ];
    let (run, _) = draft(&world, script, &["--writable", "src/**"]);
    assert_eq!(run.statuses(), "denied denied denied");
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.sh("ls -A; cat src/a"), "src\ntwo\n");
}

#[test]
fn a_program_that_cannot_rename_a_folder_is_told_why() {
    let Some(world) = world() else { return };
    world.put("old/a", "");
    let (_, told) = draft(&world, vec![command("python3 -c 'import os; os.rename(\"old\", \"new\")'")], &[]);
    assert_has(&told[0], &["EXDEV", "move_file"]);
}

#[test]
fn a_further_folder_is_part_of_the_draft() {
    let Some(world) = world() else { return };
    let outside = world.outside.to_str().unwrap();
    draft(&world, vec![write(&format!("{outside}/x"), "x")], &["--add-dir", outside]);
    assert!(!world.outside.join("x").exists());
    assert_has(&world.run([], &["--mode", "draft", "--continue"]).0.stderr, &["--add-dir"]);
    assert_succeeds(&world, &["apply"]);
    assert!(world.outside.join("x").exists());
}

#[test]
fn only_a_verified_draft_is_applied_by_the_flag() {
    for (text, state, code) in [("good", "applied", 0), ("worse", "pending", 4)] {
        let Some(world) = world() else { return };
        world.put("a", "bad");
        let flags = ["--mode", "draft", "--check", "grep -q good a", "--apply-if-verified"];
        let (run, _) = world.run([edit("a", "bad", text)], &flags);
        assert_eq!((run.code, &run.report()["draft"]), (code, &json!(state)));
        assert_eq!(world.get("a"), if code == 0 { "good" } else { "bad" });
    }
    assert_eq!(World::new().run([], &["--apply-if-verified"]).0.code, 2);
}

#[test]
fn a_pending_draft_is_mentioned_and_outlasts_the_quota() {
    let Some(world) = world() else { return };
    world.configure("store_quota_mb = 1");
    draft(&world, vec![command("head -c 3000000 /dev/urandom > noise")], &[]);
    let id = world.session().file_name().unwrap().to_str().unwrap().to_owned();
    for _ in 0..2 {
        assert_has(&world.run([command("head -c 700000 /dev/urandom > other")], &[]).0.stderr, &[&id, "draft pending"]);
    }
    assert_succeeds(&world, &["diff", "--session", &id]);
    world.configure("");
    assert_succeeds(&world, &["apply", "--session", &id]);
    assert_eq!(world.sh("wc -c < noise"), "3000000\n");
}

#[test]
fn below_the_full_sandbox_the_mode_is_refused_with_the_cure() {
    let world = World::new();
    let (run, _) = world.run([write("a", "")], &["--mode", "draft", "--no-sandbox"]);
    assert_eq!((run.code, world.has("a")), (2, false));
    assert_has(&run.stderr, &["full sandbox", "--no-sandbox"]);
}

#[test]
fn an_untrusted_project_cannot_turn_a_draft_into_auto() {
    let Some(world) = world() else { return };
    world.configure("mode = 'draft'");
    world.put(".belay/config.toml", "mode = 'auto'");
    assert_eq!(world.belay(&["explain", "--json", "rm a"]).lines()[0]["why"], "allowed by draft mode");
}

#[test]
fn a_kill_while_drafting_or_applying_loses_neither_the_draft_nor_a_file() {
    for seed in 0..rounds(6) {
        println!("seed {seed}");
        let Some(world) = world() else { return };
        let mut random = fastrand::Rng::with_seed(seed);
        world.sh("mkdir dir node_modules; for n in $(seq 30); do echo old > dir/$n; echo old > node_modules/$n; done");
        let before = world.tree();
        let step = |step: usize| match step % 3 {
            0 => write(&format!("done/{step}"), "whole"),
            1 => command(&format!("rm dir/{step}; echo whole > done/{step}; echo new > node_modules/{step}")),
            _ => command(&format!("sed -i s/old/new/ dir/*; printf whole > done/{step}")),
        };
        let model = Model::playing((0..).map(step));
        let finished = random.usize(1..9);
        let mut child = world.start(&model, &DRAFT);
        wait_until(|| model.count() > finished, || "the model's requests".into());
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        world.wait_for_no_process();
        assert!(world.tree() == before, "seed {seed}");

        let patch = assert_succeeds(&world, &["diff"]).stdout;
        for step in 0..finished {
            assert_has(&patch, &[&format!("b/done/{step}\n")]);
        }
        let mut applying =
            world.program(BINARY).arg("apply").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // Most of its time goes to starting, so the kill waits for its first mark.
        let mark = world.session().join("draft/applying");
        while !mark.exists() && applying.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        applying.kill().and_then(|()| applying.wait()).unwrap();

        let later = assert_succeeds(&world, &["diff"]).stdout;
        if world.tree() == before {
            assert_eq!(later, patch, "seed {seed}");
            assert_succeeds(&world, &["apply"]);
        }
        let sorted = |patch: &str| patch.lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
        assert_eq!(sorted(&assert_succeeds(&world, &["diff"]).stdout), sorted(&patch), "seed {seed}");
        assert_eq!(world.sh("find . -name '*belay*'; ls node_modules | wc -l"), "30\n", "seed {seed}");
        assert!((0..finished).all(|step| world.get(&format!("done/{step}")).starts_with("whole")), "seed {seed}");
    }
}
