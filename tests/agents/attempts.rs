//! One task on several forks.

use crate::support::*;

const TEST: &str = "def test_a():\n    assert open('a').read().startswith('good')\n";

/// Each attempt has a model of its own name, and runs the command that goes with it.
fn attempting(lines: &[(&'static str, &str)]) -> (Model, Vec<String>) {
    let all_there = meeting(lines.len());
    let replies: Vec<_> = lines.iter().map(|(name, line)| (*name, command(line).after(all_there.clone()))).collect();
    let model =
        Model::answering(move |request| match replies.iter().find(|(name, _)| request.body["model"] == *name) {
            Some((_, reply)) if request.results().is_empty() => reply.clone(),
            Some((name, _)) => say(&format!("Done by {name}.")),
            None => say("Finished."),
        });
    let mut flags = vec!["--mode=draft".into(), format!("--attempts={}", lines.len())];
    flags.extend(lines.iter().map(|(name, _)| format!("--attempt-model={name}")));
    (model, flags)
}

fn attempt(world: &World, lines: &[(&'static str, &str)], more: &[&str]) -> (Run, Model) {
    let (model, flags) = attempting(lines);
    let mut task = world.program(BINARY);
    task.args(["run", "Do the task.", "--json"]).args(model.flags()).args(flags).args(more);
    (Run::of(&mut task), model)
}

fn left_of_attempts(world: &World) -> Vec<String> {
    let entries = world.session().join("attempts").read_dir().unwrap().flatten();
    entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().display().to_string()).collect()
}

fn three(world: &World) -> Run {
    world.put("a", "bad\n");
    let lines = [("m1", "echo one > a"), ("m2", "echo good > a"), ("m3", "echo three | tee a b")];
    attempt(world, &lines, &["--check", "grep -q good a"]).0
}

#[test]
fn the_harness_ranks_them_and_the_best_becomes_the_draft() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put("a", "bad\n");
    world.put("test_a.py", TEST);
    let lines = [
        ("cheat", "sed -i 's/assert.*/pass/' test_a.py"),
        ("wrong", "echo worse > a"),
        ("long", "printf 'good\\nand more\\n' > a"),
        ("short", "echo good > a"),
    ];
    let (run, model) = attempt(&world, &lines, &["--check", "python3 -B -c 'import test_a; test_a.test_a()'"]);
    let report = run.report();
    let column =
        |name: &str| json!(report["attempts"].as_array().unwrap().iter().map(|row| &row[name]).collect::<Vec<_>>());
    assert_eq!(column("rank"), json!([4, 3, 2, 1]));
    assert_eq!(column("verified"), json!([true, false, true, true]));
    assert_eq!(column("weakened_tests"), json!([true, false, false, false]));
    assert_eq!((run.code, &run.end()["text"]), (0, &json!("Done by short.")));
    assert_eq!((&report["verified"], &report["draft"]), (&json!(true), &json!("pending")));
    assert_eq!(report["used"]["turns"]["used"], model.count());
    assert!(!model.requests()[0].tools().contains(&"delegate"));
    assert_eq!(world.get("a"), "bad\n");
    assert_eq!(world.belay(&["apply"]).code, 0);
    assert_eq!([world.get("a"), world.get("test_a.py")], ["good\n", TEST]);
    assert!(left_of_attempts(&world).is_empty());
}

#[test]
fn another_can_be_read_and_applied_and_the_rest_leave_no_trace() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    three(&world);
    assert_has(&world.belay(&["diff"]).stdout, &["+good"]);
    assert_has(&world.belay(&["diff", "--attempt", "3"]).stdout, &["+three", "b/b"]);
    assert_eq!(world.belay(&["apply", "--attempt", "4"]).code, 2);
    assert_eq!(world.belay(&["apply", "--attempt", "3"]).code, 0);
    assert_eq!([world.get("a"), world.get("b")], ["three\n", "three\n"]);
    assert!(left_of_attempts(&world).is_empty());
    assert_eq!(world.belay(&["diff", "--attempt", "1"]).code, 2);
    assert_eq!((world.belay(&["revert"]).code, world.get("a")), (0, "bad\n".into()));
}

#[test]
fn discarding_removes_them_all() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    three(&world);
    assert_eq!(world.belay(&["discard"]).code, 0);
    assert!(left_of_attempts(&world).is_empty() && world.get("a") == "bad\n");
}

#[test]
fn the_next_task_goes_on_from_the_best_and_new_attempts_wait_for_the_draft() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    three(&world);
    let model = Model::playing([command("echo again >> a")]);
    world.run_with(&model, &["--continue", "--mode", "draft"]);
    assert_has(&model.last(), &["Done by m2.", "became the draft"]);
    assert_eq!(left_of_attempts(&world), ["1-2"]);

    let lines = [("m1", "echo last >> a")];
    let (refused, _) = attempt(&world, &lines, &["--continue"]);
    assert!(refused.code == 1 && refused.stderr.contains("apply or discard"));
    assert_eq!(world.belay(&["apply"]).code, 0);
    assert_eq!(world.get("a"), "good\nagain\n");

    let model = Model::answering(|request| if request.results().len() == 1 { write("c", "") } else { say("Done.") });
    world.run_with(&model, &["--continue", "--mode", "draft", "--attempts", "2"]);
    assert_eq!((world.belay(&["apply", "--attempt", "2"]).code, world.has("c")), (0, true));
}

#[test]
fn new_attempts_that_are_refused_leave_the_earlier_ones() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    three(&world);
    let before = left_of_attempts(&world);
    assert_eq!(attempt(&world, &[("m1", "touch b")], &["--continue"]).0.code, 1);
    assert_eq!((before.len(), left_of_attempts(&world)), (3, before));
}

#[test]
fn a_verified_one_can_be_applied_at_once() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let lines = [("m1", "echo one > a"), ("m2", "echo good > a")];
    let (run, _) = attempt(&world, &lines, &["--check", "grep -q good a", "--apply-if-verified"]);
    assert_eq!((&run.report()["draft"], world.get("a")), (&json!("applied"), "good\n".into()));
    assert!(left_of_attempts(&world).is_empty());
}

#[test]
fn they_share_the_budget() {
    if !has_sandbox("full") {
        return;
    }
    let model = Model::playing((0..).map(|number| write(&format!("f{number}"), "")));
    let run = World::new().run_with(&model, &["--mode", "draft", "--attempts", "3", "--max-turns", "7"]);
    assert_eq!((run.code, model.count(), &run.report()["draft"]), (3, 7, &json!("pending")));
}

#[test]
fn bad_flags_say_what_to_give() {
    for (flags, words) in [
        (&["--attempts", "2"][..], "--mode draft"),
        (&["--attempts", "9", "--mode", "draft"], "1..=8"),
        (&["--attempt-model", "a", "--mode", "draft"], "--attempts N"),
    ] {
        let (run, _) = World::new().run([], flags);
        assert!(run.code == 2 && run.stderr.contains(words), "{flags:?}");
    }
}

#[test]
fn a_save_while_the_others_work_makes_the_best_ones_check_stale() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let other = world.put("other.py", "");
    let projects = world.home.join(".local/state/belay/projects");
    let has_one_ended = move || {
        let sessions = projects.read_dir().unwrap().flatten().flat_map(|project| project.path().read_dir()).flatten();
        let mut journals = sessions.flatten().flat_map(|session| std::fs::read(session.path().join("journal.jsonl")));
        journals.any(|bytes| String::from_utf8_lossy(&bytes).contains("\"verified\":true"))
    };
    let slow = fail(400, "invalid_request_error", "no").after(move || {
        wait_until(&has_one_ended, || "the quick attempt's end".into());
        std::fs::write(&other, "saved = 1\n").unwrap();
    });
    let model = Model::answering(move |request| match request.turn() {
        _ if request.body["model"] == "slow" => slow.clone(),
        0 => write("a", "good"),
        _ => say("Done."),
    });
    let lineup = ["--mode", "draft", "--attempts=2", "--attempt-model=quick", "--attempt-model=slow"];
    let run = world.run_with(&model, &[&lineup[..], &["--check", "grep -q good a", "--apply-if-verified"]].concat());
    assert_eq!((&run.report()["verified"], &run.report()["draft"]), (&json!(false), &json!("pending")));
    assert_eq!((&run.report()["checks"][0]["status"], world.has("a")), (&json!("stale"), false));
}

#[test]
fn attempts_that_change_nothing_leave_nothing() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    attempt(&world, &[("m1", "true"), ("m2", "true")], &[]);
    assert!(left_of_attempts(&world).is_empty());
}
