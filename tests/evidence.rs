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
        (vec![command("mv good kept"), command("mv kept good; sh test.sh; mv good kept")], "unknown"),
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
        json!(["Assertions were changed, removed or skipped: test.sh"])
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
    world.put("mine", "");
    world.run(
        [write("./a", ""), command("rm mine"), command("touch b"), call("nothing", json!({}))],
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

#[test]
fn a_runners_counts_are_shown_and_believed() {
    for (printed, wanted, passed) in
        [("3 passed, 1 skipped", "passed", 3), ("4 skipped", "unknown", 0), ("1 failed, 2 passed", "failed", 2)]
    {
        for (script, flags) in
            [(vec![command("sh test.sh | cat"), boast()], &SHELL[..]), (vec![boast()], &["--check", "sh test.sh"][..])]
        {
            let world = World::new();
            world.put("test.sh", format!("echo '{printed} in 0.02s'"));
            let (run, _) = world.run(script, flags);
            assert_eq!(verdict(&run), (wanted.into(), wanted == "passed", wanted != "passed"), "{printed}");
            assert_eq!(run.report()["checks"][0]["tests"]["passed"], passed);
        }
    }
}

#[test]
fn a_chore_named_after_the_tests_backs_no_claim_and_clears_its_own_failure() {
    let world = project();
    world.put("Makefile", "test-deps:\n\ttest -f good\n");
    let chore = || command("make test-deps");
    let (run, told) = world.run([chore(), write("good", ""), chore(), boast()], &SHELL);
    assert_eq!(
        run.report()["warnings"],
        json!(["The answer says that the tests pass, but `make test-deps` showed no sign of running a test."])
    );
    assert_has(&told[2], &["does not count as a pass"]);
}

#[test]
fn the_users_lint_verifies_but_backs_no_claim_about_tests() {
    let world = World::new();
    world.put("Makefile", "lint:\n\ttrue\n");
    assert_eq!(verdict(&world.run([boast()], &["--check", "make lint"]).0), ("passed".into(), true, true));
}

#[test]
fn a_pass_through_a_task_runner_clears_a_failure_of_what_it_runs() {
    let world = project();
    world.put("Makefile", "test:\n\tsh test.sh\n");
    let script = [command("sh test.sh good"), write("good", ""), call("run_tests", json!({})), boast()];
    let (run, _) = world.run(script, &["--allow", "run_command", "--allow", "run_tests"]);
    assert_eq!((run.statuses(), verdict(&run)), ("failed ok ok".into(), ("passed".into(), true, false)));
}

#[test]
fn a_filter_that_would_be_ignored_is_not_reported_as_applied() {
    let world = World::new();
    world.configure("test_command = 'sh run.sh'");
    world.put("run.sh", "true");
    let (run, told) = world.run([call("run_tests", json!({"filter": "total"}))], &["--allow", "run_tests"]);
    assert_eq!(run.report()["checks"][0]["command"], "sh run.sh");
    assert_has(&told[0], &["takes no such filter, so all tests run"]);
}

#[test]
fn a_test_file_that_only_gains_tests_draws_no_warning() {
    let world = World::new();
    world.put("test_a.py", "def test_a():\n    assert a() == 1\n");
    let script = [
        edit("test_a.py", "== 1\n", "== 1\n\ndef test_b():\n    assert b() == 2\n"),
        write("test_c.py", "def test_c():\n    assert c()\n"),
    ];
    let (run, _) = world.run(script, &[]);
    assert_eq!((run.statuses(), &run.report()["warnings"]), ("ok ok".into(), &json!([])));
}

#[test]
fn a_check_is_listed_with_its_variables() {
    let lines = ["sh test.sh", "PYTHONPATH=src A='b c' sh test.sh", "export PYTHONPATH=$PWD/src; b=1; sh test.sh"];
    let report = project().run(lines.map(command), &SHELL).0.report();
    let listed: Vec<_> = report["checks"].as_array().unwrap().iter().map(|check| &check["command"]).collect();
    assert_eq!(listed, [lines[0], lines[1], "PYTHONPATH=\"$PWD/src\" sh test.sh"]);
}

#[test]
fn a_pass_stands_until_the_rest_of_its_line_changes_something() {
    if !has_sandbox("full") {
        return;
    }
    for (line, status, is_failure_cleared) in [
        ("touch good; sh test.sh; git status", "passed", true),
        ("touch good && sh test.sh && sh demo.sh", "passed", true),
        ("touch good; sh test.sh; sh demo.sh >> report.xml", "stale", true),
        ("touch good; sh test.sh; rm good", "unknown", false),
        ("touch good; mv demo.sh away; sh test.sh; mv away demo.sh", "unknown", false),
    ] {
        for mode in ["auto", "draft"] {
            let world = World::new();
            world.put("test.sh", "touch scratch; rm scratch; echo 1 >> report.xml; test -f good");
            world.put("demo.sh", "echo shown");
            world.commit_all();
            let script = [command("sh test.sh"), command(line), boast()];
            let report = world.run(script, &["--mode", mode, "--allow", "run_command"]).0.report();
            let is_cleared = !report["warnings"].to_string().contains("failed");
            let last = report["checks"][1]["status"].as_str().unwrap();
            assert_eq!((last, is_cleared), (status, is_failure_cleared), "{line} in {mode}");
            assert_eq!(report["verified"], status == "passed");
        }
    }
}

#[test]
fn run_tests_finds_a_package_in_src_unless_it_is_installed() {
    for (further, line) in [
        ("true", "PYTHONPATH=src .venv/bin/python -m pytest -q"),
        ("mv src/shop/__init__.py src/shop.py", "PYTHONPATH=src .venv/bin/python -m pytest -q"),
        ("mkdir -p .venv/lib/python3/site-packages/Shop-1.dist-info", ".venv/bin/python -m pytest -q"),
        ("touch src/__init__.py", ".venv/bin/python -m pytest -q"),
    ] {
        let world = World::new();
        world.sh("mkdir -p src/shop .venv/bin; touch pyproject.toml src/shop/__init__.py");
        world.put(".venv/bin/python", "#!/bin/sh\nexec python3 -B -c 'import shop'");
        world.sh(&format!("chmod +x .venv/bin/python; {further}"));
        let (run, _) = world.run([call("run_tests", json!({}))], &["--allow", "run_tests"]);
        assert_eq!(run.report()["checks"][0]["command"], line);
        assert_eq!(run.statuses() == "ok", line.starts_with("PYTHONPATH"), "{further}");
    }
}

#[test]
fn a_failure_in_pretest_outlasts_a_pass_of_the_tests_alone() {
    for (further, is_verified) in [("sh test.sh", false), ("./npm test", true)] {
        let world = project();
        world.put("package.json", r#"{"scripts": {"pretest": "test -f linted", "test": "sh test.sh"}}"#);
        world.put("npm", "#!/bin/sh\ntest -f linted && sh test.sh");
        world.sh("chmod +x npm; touch good");
        let (run, _) = world.run([command("./npm test"), write("linted", ""), command(further), boast()], &SHELL);
        assert_eq!(verdict(&run), ("passed".into(), is_verified, !is_verified), "{further}");
    }
}

#[test]
fn a_summary_that_a_pipe_may_have_cut_is_asked_for_again() {
    let world = World::new();
    world.put("tape", "#!/bin/sh\nprintf '# tests 2\\n# pass  2\\n\\n# ok\\n\\n'");
    world.sh("chmod +x tape");
    let (run, told) = world.run([command("./tape a.js | tail -1"), command("./tape a.js"), boast()], &SHELL);
    assert_has(&told[0], &["a pipe may have cut", "Run it without the pipe."]);
    assert_eq!(run.report()["checks"][0]["note"], "printed no test summary, which a pipe may have cut");
    assert_eq!(verdict(&run), ("passed".into(), true, false));
}

#[test]
fn a_check_around_which_the_work_is_stashed_is_no_pass() {
    if !has_sandbox("full") {
        return;
    }
    for mode in ["auto", "draft"] {
        let world = project();
        world.put("good", "old");
        world.commit_all();
        let line = "git -c user.name=n -c user.email=e stash -q && sh test.sh; git stash pop -q";
        let flags = ["--mode", mode, "--allow", "run_command"];
        let (run, _) = world.run([command("echo new > good"), command(line), boast()], &flags);
        assert_eq!(verdict(&run), ("unknown".into(), false, true), "{mode}: {}", run.stderr);
        assert_has(run.report()["checks"][0]["note"].as_str().unwrap(), &["is no pass"]);
    }
}

#[test]
fn package_managers_do_not_look_for_their_own_updates() {
    let line = "echo \"$npm_config_update_notifier $PIP_DISABLE_PIP_VERSION_CHECK\"";
    assert_has(&World::new().run([command(line)], &SHELL).1[0], &["false 1"]);
}
