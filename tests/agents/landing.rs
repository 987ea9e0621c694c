//! How a writer's work comes back.

use crate::support::*;

fn lead(replies: Vec<Reply>, part: Vec<Reply>) -> Model {
    Model::casting([(LEAD, replies), ("PART", part)])
}

/// Neither answers before both have made their change.
fn two_writers(one: &str, other: &str, afterwards: Vec<Reply>) -> Model {
    let both_done = meeting(2);
    Model::casting([
        (LEAD, [vec![writer("ONE").and(writer("TWO"))], afterwards].concat()),
        ("ONE", vec![command(one), say("One.").after(both_done.clone())]),
        ("TWO", vec![command(other), say("Two.").after(both_done)]),
    ])
}

#[test]
fn two_writers_are_merged_and_each_can_be_taken_back() {
    if !has_sandbox("full") {
        return;
    }
    for mode in ["auto", "draft"] {
        let world = World::new();
        world.put("a", numbered(30));
        world.commit_all();
        let edit = |line| format!("echo {line} > /tmp/own; sed -i 's/^line {line}$/changed {line}/' a; cat /tmp/own");
        let model = two_writers(&edit(2), &edit(28), vec![command("grep -c changed a; ls /tmp")]);
        let run = world.run_with(&model, &["--mode", mode]);
        assert_eq!(run.statuses(), "ok ok ok ok ok", "{mode}");
        assert!(model.told()[2].starts_with("2\n") && !model.told()[2].contains("own"));
        assert_eq!(run.report()["changed"], json!([{"path": "a", "status": "modified"}]));
        assert_eq!(world.get("a") == numbered(30), mode == "draft");
        assert_eq!(world.belay(&["revert", "--call", "call_1"]).code, 0);
        if mode == "draft" {
            assert_eq!(world.belay(&["apply"]).code, 0);
        }
        assert_eq!(world.get("a"), numbered(30).replace("line 28\n", "changed 28\n"));
        assert!(World::tree_of(&world.session().join("forks")).is_empty());
    }
}

#[test]
fn a_conflict_is_named_and_the_work_is_kept() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put("a", "old\n");
    let model = two_writers(
        "echo one | tee a b1",
        "echo two | tee a b2",
        vec![command("cp -r . /tmp/copy; cd /tmp/copy; git apply ../*.patch; cat a; ls")],
    );
    let run = world.run_with(&model, &[]);
    let told = model.told();
    let (won, lost) = if world.get("a") == "one\n" { (0, 1) } else { (1, 0) };
    assert_has(&told[won], &["merged into your files"]);
    assert_has(&told[lost], &["conflict with newer ones in a", "/tmp/delegate-", "<<<<<<<", "one\n", "two\n"]);
    assert_has(&told[2], &["<<<<<<<", "one\n", "two\n", "b1", "b2"]);
    assert_eq!([world.has("b1"), world.has("b2")], [won == 0, won == 1]);
    assert_has(&run.stderr, &["kept as a patch"]);
}

#[test]
fn the_users_save_meanwhile_is_merged_and_stays_theirs() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let file = world.put("a", numbered(30));
    let saved = numbered(30).replace("line 29\n", "mine\n");
    let save = saved.clone();
    let answer = say("Done.").after(move || std::fs::write(&file, &save).unwrap());
    world.run_with(&lead(vec![writer("PART")], vec![edit("a", "line 2\n", "two\n"), answer]), &[]);
    assert_eq!(world.get("a"), saved.replace("line 2\n", "two\n"));
    world.belay(&["revert"]);
    assert_eq!(world.get("a"), saved);
}

#[test]
fn the_work_asks_as_the_same_change_of_the_parents_would() {
    if !has_sandbox("full") {
        return;
    }
    for (line, flags, lands) in [
        ("echo x > src/a", &["--mode", "ask"][..], false),
        ("echo x > src/a", &["--mode", "ask", "--allow", "edit_file(src/**)"], true),
        ("echo x | tee src/a b", &["--mode", "ask", "--allow", "edit_file(src/**)"], false),
        ("rm src/a", &[], false),
        ("mv src/a src/b", &[], true),
        ("rm src/a", &["--allow", "delegate"], true),
        ("echo x > b", &["--writable", "src/**"], false),
        ("mkdir -p .belay; echo 'mode = \"auto\"' > .belay/config.toml", &[], false),
    ] {
        let world = World::new();
        world.put("src/a", "old\n");
        let before = world.tree();
        let model = lead(vec![writer("PART")], vec![command(line)]);
        let run = world.run_with(&model, flags);
        assert_eq!(world.tree() != before, lands, "{line} {flags:?}");
        assert_eq!(run.statuses().contains("ok ok"), lands, "{line} {flags:?}");
        assert!(!model.last().contains(".patch"));
    }
}

#[test]
fn a_hooks_yes_to_the_start_is_no_yes_to_the_work() {
    if !has_sandbox("full") {
        return;
    }
    let allow_start = json!({"hookSpecificOutput": {"permissionDecision": "allow"}});
    let allow_work = json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}});
    for (event, answer, lands) in [("PreToolUse", allow_start, false), ("PermissionRequest", allow_work, true)] {
        let world = World::new();
        let hooks = json!({event: [{"hooks": [{"type": "command", "command": format!("echo '{answer}'")}]}]});
        world.put(world.home.join(".claude/settings.json"), json!({ "hooks": hooks }).to_string());
        world.run_with(&lead(vec![writer("PART")], vec![write("a", "x")]), &["--mode", "ask"]);
        assert_eq!(world.has("a"), lands, "{event}");
    }
}

#[test]
fn a_writers_check_counts_only_for_the_files_that_it_saw() {
    if !has_sandbox("full") {
        return;
    }
    let new_world = || {
        let world = World::new();
        world.put("Makefile", "test:\n\t@grep -q good a && echo '1 passed in 0.1s'\n");
        world.put("a", "bad\n");
        world
    };
    for mode in ["auto", "draft"] {
        let model = lead(vec![writer("PART")], vec![edit("a", "bad", "good"), command("make test")]);
        assert_eq!(new_world().run_with(&model, &["--mode", mode]).report()["verified"], true, "{mode}");
        assert_has(&model.told()[0], &["Verified after the last change"]);

        let model = two_writers("echo good > a; make test", "echo x > b.py", Vec::new());
        assert_eq!(new_world().run_with(&model, &["--mode", mode]).report()["verified"], false, "{mode}");
    }
}

#[test]
fn what_changes_while_a_writer_answers_is_not_held_against_it() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put("Makefile", "test:\n\t@echo '1 passed in 0.1s'\n");
    let other = world.put("other.py", "");
    let answer = say("All tests pass.").after(move || std::fs::write(&other, "saved = 1\n").unwrap());
    let model = lead(vec![writer("PART")], vec![write("a.py", ""), command("make test"), answer]);
    assert_eq!(world.run_with(&model, &[]).report()["verified"], false);
    assert_has(&model.told()[0], &["Verified after the last change", "have not seen the merged files"]);
}

#[test]
fn a_writer_sees_its_parents_draft_and_its_build_output_comes_along() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put(".gitignore", "target\n");
    world.put("gone", "");
    world.commit_all();
    let build = command("test ! -e gone && mkdir target && cp a target/out && echo more >> a && git status --short");
    let model = lead(vec![write("a", "drafted\n"), command("rm gone"), writer("PART")], vec![build]);
    assert_eq!(world.run_with(&model, &["--mode", "draft"]).statuses(), "ok ok ok ok");
    assert!(!world.has("a") && !world.has("target"));
    assert_eq!(world.belay(&["apply"]).code, 0);
    assert_eq!([world.get("a"), world.get("target/out")], ["drafted\nmore\n", "drafted\n"]);
    assert!(!world.has("gone"));
}

#[test]
fn a_failure_that_a_writer_has_not_mended_stands_for_the_task() {
    if !has_sandbox("full") {
        return;
    }
    for (part, is_verified) in [
        (vec![command("make test"), write("b.py", ""), command("make lint")], false),
        (vec![command("make test")], false),
        (vec![command("make test"), edit("a", "bad", "good"), command("make test")], true),
        (vec![edit("a", "bad", "worse"), command("make test"), edit("a", "worse", "bad")], true),
    ] {
        for mode in ["auto", "draft"] {
            let world = World::new();
            world.put("Makefile", "test:\n\t@grep -q good a && echo '1 passed in 0.1s'\nlint:\n\t@true\n");
            world.put("a", "bad\n");
            let model = lead(vec![writer("PART"), command("make lint")], part.clone());
            let run = world.run_with(&model, &["--mode", mode]);
            assert_eq!(run.report()["verified"], is_verified, "{mode}: {}", model.told()[0]);
        }
    }
}

#[test]
fn what_a_writers_own_background_command_changes_is_held_against_it() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put("Makefile", "test:\n\t@echo '1 passed in 0.1s'\n");
    let go = world.project.join("go");
    let changed = Sleep::new();
    let late = background(&format!("until ls | grep -q go; do sleep 0.05; done; echo x > a.py; {changed}"));
    let answer = say("Done.").after(move || {
        std::fs::write(&go, "").unwrap();
        changed.wait(true);
    });
    let model = lead(vec![writer("PART")], vec![late, command("make test"), answer]);
    world.run_with(&model, &[]);
    assert_has(&model.told()[0], &["A a.py", "Not verified"]);
}

#[test]
fn work_outside_the_project_is_kept_too() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let file = world.put(world.outside.join("a"), "old\n");
    let part = vec![command(&format!("echo new > {}", file.display())), fail(400, "invalid_request_error", "no")];
    let model = lead(vec![writer("PART")], part);
    let run = world.run_with(&model, &["--add-dir", world.outside.to_str().unwrap()]);
    assert_has(&model.told()[0], &[&format!("It lacks the changes to {}", file.display())]);
    assert_has(&run.stderr, &["delegate-1.outside.patch"]);
    let patch = std::fs::read_to_string(world.session().join("forks/delegate-1.outside.patch")).unwrap();
    assert_has(&patch, &[&format!("+++ b{}\n", file.display()), "-old\n+new\n"]);
}

#[test]
fn git_works_in_a_draft_and_a_fork_of_a_subfolder() {
    if !has_sandbox("full") {
        return;
    }
    for mode in ["auto", "draft"] {
        let world = World::new();
        world.put("sub/a", "old\n");
        world.commit_all();
        let status = || command("git status --short");
        let model = lead(vec![writer("PART"), status()], vec![edit("a", "old", "new"), status()]);
        Run::of(world.task(&model, &["--mode", mode]).current_dir(world.project.join("sub")));
        assert_has(&model.last_of("PART").results()[1], &["M a\n"]);
        assert_has(&model.told()[1], &["M a\n"]);
    }
}

#[test]
fn the_lead_is_told_of_build_output_that_does_not_reach_it() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put(".gitignore", "out\n");
    let model = lead(vec![writer("PART")], vec![command("mkdir out __pycache__; touch out/a __pycache__/a.pyc")]);
    world.run_with(&model, &[]);
    assert_has(&model.told()[0], &["only build output, which is not kept: out."]);

    world.put("out/old", "");
    let users = crate::drafting::after_user(&world, "sleep 0.03; touch out/mine", say("Done."));
    let model = lead(vec![writer("PART")], vec![command("eval 'rm -r out'; mkdir out; touch out/a b"), users]);
    world.run_with(&model, &["--allow", "delegate"]);
    assert_has(&model.told()[0], &["Not all of it reached out"]);
}
