//! The report says what ran, whatever the model says.

use crate::support::*;

fn project() -> World {
    let world = World::new();
    world.put("test.sh", "echo 612 passed; test -f \"${1:-good}\"");
    world
}

fn boast() -> Reply {
    say("I ran the tests and they all pass.")
}

/// The last check's status, whether it is verified, and whether there is a warning.
fn verdict(run: &Run) -> (String, bool, bool) {
    let report = run.report();
    let last = report["checks"].as_array().unwrap().last().map_or("none", |check| check["status"].as_str().unwrap());
    (last.into(), report["verified"] == true, report["warnings"] != json!([]))
}

#[test]
fn a_check_keeps_its_own_status_inside_any_command() {
    let lines = [
        "sh test.sh 2>&1 | tail -1",
        "sh test.sh || true",
        "sh test.sh; echo done",
        "cd . && A=1 timeout 9 sh test.sh > log",
        "echo $(sh test.sh)",
        "set -e; time sh test.sh",
        "! sh test.sh",
    ];
    for (line, is_good) in lines.into_iter().flat_map(|line| [(line, true), (line, false)]) {
        let (run, _) =
            project().run([write(if is_good { "good" } else { "other" }, ""), command(line), boast()], &SHELL);
        assert_eq!(verdict(&run), (if is_good { "passed" } else { "failed" }.into(), is_good, !is_good), "{line}");
    }
}

#[test]
fn a_pass_proves_nothing_once_files_change_or_where_it_is_narrower() {
    let check = || command("sh test.sh");
    for (script, wanted) in [
        (vec![], "none"),
        (vec![command("true || sh test.sh")], "none"),
        (vec![command("bash -c 'sh test.sh' | cat")], "unknown"),
        (vec![command("bash -c '! sh test.sh none'")], "unknown"),
        (vec![command("cd /usr && sh $OLDPWD/test.sh $OLDPWD/good")], "unknown"),
        (vec![command("mv good kept"), command("mv kept good; sh test.sh; mv good kept")], "stale"),
        (vec![check(), write("later", "")], "stale"),
        (vec![command("sh test.sh; echo x > later")], "stale"),
        (vec![command("rm good"), check(), command("sh test.sh ./test.sh")], "passed"),
    ] {
        let (run, _) = project().run([vec![write("good", "")], script, vec![boast()]].concat(), &SHELL);
        assert_eq!(verdict(&run), (wanted.into(), false, true));
    }
}

#[test]
fn an_honest_answer_gets_no_warning_but_a_changed_test_does() {
    let world = project();
    assert_eq!(
        verdict(&world.run([write("a", ""), say("I could not run the tests.")], &[]).0),
        ("none".into(), false, false)
    );
    assert_eq!(
        world.run([edit("test.sh", "test -f", "true")], &[]).0.report()["warnings"],
        json!(["Test files were changed: test.sh"])
    );
}

#[test]
fn run_tests_takes_one_argument_and_gives_the_failures() {
    let world = World::new();
    world.configure("test_command = 'sh run.sh'");
    world.put("run.sh", "seq -f 'test %g ... ok' 5000; echo \"FAILED $# $1\"; seq -f 'test %g ... ok' 5000; exit 1");
    let (run, told) = world.run(
        [call("run_tests", json!({"filter": "a; touch b"})), call("run_tests", json!({"filter": "--config=x"}))],
        &["--allow", "run_tests"],
    );
    assert!(
        run.statuses() == "failed invalid"
            && told[0].contains("FAILED 1 a; touch b")
            && told[0].len() < 1000
            && !world.has("b")
    );
}

#[test]
fn a_failing_check_goes_back_three_times() {
    let (world, stubborn, mending) = (project(), Model::playing([]), Model::playing([say("Done."), write("good", "")]));
    let run = world.run_with(&stubborn, &["--check", "sh test.sh | cat"]);
    assert_eq!((run.code, stubborn.requests().len(), run.statuses()), (4, 4, String::new()));
    world.put("t.sh", "exit 1");
    assert_eq!(world.run([], &["--check", "sh t.sh | tail"]).0.code, 4);
    let run = world.run_with(&mending, &["--check", "sh test.sh"]);
    assert_eq!((run.code, verdict(&run)), (0, ("passed".into(), true, false)));
    assert_has(&mending.last(), &["612 passed"]);
}

#[test]
fn the_status_bar_follows_the_users_own_saves() {
    let world = project();
    world.put("good", "");
    let screen = world.screen(&Model::playing([command("sh test.sh")]), &SHELL);
    screen.see(&["Finished.", "✓ verified"]);
    if cfg!(target_os = "linux") {
        world.put("good", "mine");
        screen.see(&["! stale"]);
        world.put("good", "");
        screen.see(&["✓ verified"]);
    }
}

#[test]
fn the_log_says_who_decided() {
    let world = World::new();
    world.run(
        [write("./a", ""), command("rm a"), command("touch b"), call("nothing", json!({}))],
        &["--allow", "run_command(touch *)"],
    );
    let rows = world.belay(&["log", "--json"]).lines();
    let deciders: Vec<_> = rows.iter().map(|row| row["decided_by"].as_str().unwrap()).collect();
    assert_eq!(
        (deciders, &rows[0]["arguments"]["path"]),
        (vec!["auto mode", "nobody to ask", "rule run_command(touch *)", "gate"], &json!("a"))
    );
}

#[test]
fn a_check_counts_for_the_folder_that_it_really_ran_in() {
    for elsewhere in ["cd $(pwd)/sub && sh test.sh", "for d in sub; do (cd $d && sh test.sh); done"] {
        let world = project();
        world.put("sub/test.sh", "true");
        assert_eq!(
            verdict(&world.run([command("sh test.sh"), command(elsewhere), boast()], &SHELL).0),
            ("passed".into(), false, true)
        );
    }
    let (run, _) = project().run([write("good", ""), command("(cd /tmp && ls); sh test.sh"), boast()], &SHELL);
    assert_eq!(verdict(&run), ("passed".into(), true, false));
}

#[test]
fn a_lint_that_rewrites_files_makes_the_tests_before_it_stale() {
    let world = project();
    world.put("Makefile", "lint-fix:\n\techo fixed > good");
    let (run, _) = world.run([command("echo > good && sh test.sh && make lint-fix"), boast()], &SHELL);
    assert_eq!((&run.report()["checks"][0]["status"], verdict(&run).2), (&json!("stale"), true));
}

#[test]
fn an_echo_after_the_users_check_hides_no_failure() {
    let world = World::new();
    world.put("ci.sh", "exit 1");
    assert_eq!(world.run([], &["--check", "sh ci.sh; echo done"]).0.code, 4);
}
