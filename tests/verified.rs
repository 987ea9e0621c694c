//! What a check writes itself leaves its pass standing. What anybody else saves meanwhile does not.

use std::process::Stdio;

use crate::support::machine::sandbox_level;
use crate::support::*;

/// Waits, within a command, until the test has made the file `go`.
const WAIT: &str = "touch waiting; until test -e go; do sleep 0.01; done; rm waiting go";
const PROJECT: &str = "
    printf 'vendor\nlocal.*\nnode_modules\ntmp\n' > .gitignore
    mkdir -p vendor node_modules/p
    touch app.py clock.json package.json vendor/lib.py vendor/conf.json node_modules/p/index.js";

fn project(world: &World, recipe: &str) {
    world.sh(PROJECT);
    world.put("Makefile", format!("test:\n\t{recipe}\n"));
    world.commit_all();
    world.put("data.json", "untracked");
}

/// Runs one check for each of these files, which the user saves in the middle of it.
fn is_verified_after_saving(world: &World, names: &[&str]) -> bool {
    let model = Model::playing(names.iter().map(|_| command("make test")).collect::<Vec<_>>());
    let running = world.task(&model, &SHELL).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for (round, name) in names.iter().enumerate() {
        wait_until(|| model.count() > round && world.has("waiting"), || "the check never began".into());
        world.put(name, format!("version {round}"));
        world.put("go", "");
    }
    let run = Run::from(running.wait_with_output().unwrap());
    assert_eq!(run.report()["checks"].as_array().unwrap().len(), names.len());
    run.report()["verified"] == true
}

#[test]
fn a_save_during_a_check_is_not_verified_with_or_without_a_sandbox() {
    let cases: [&[&str]; 8] = [
        &["app.py"],
        &["clock.json"],
        &["test_new.py"],
        &["data.json"],
        &["data.json", "data.json"],
        &["pytest.ini"],
        &["vendor/lib.py"],
        &["node_modules/p/index.js"],
    ];
    for level in ["none", sandbox_level()] {
        for names in cases.into_iter().chain([&["run.log"][..]]) {
            // Elsewhere, nothing in an uncovered folder is heard.
            if names[0].contains('/') && !cfg!(target_os = "linux") {
                continue;
            }
            let world = World::new();
            world.configure(format!("sandbox = '{level}'"));
            project(&world, WAIT);
            assert_eq!(is_verified_after_saving(&world, names), names == ["run.log"], "{names:?} at {level}");
        }
    }
}

#[test]
fn in_a_sandbox_a_save_counts_also_where_a_check_might_have_written_it() {
    let cases: [&[&str]; 4] = [&["local.py"], &["vendor/conf.json"], &["Cargo.lock"], &["new.json", "new.json"]];
    for names in cases {
        at_each_level(|world, _| {
            project(&world, WAIT);
            assert!(!is_verified_after_saving(&world, names), "{names:?}");
        });
    }
}

#[test]
fn a_checks_own_output_leaves_it_verified_however_it_is_written() {
    let recipe = [
        "echo 1 > report.json",
        "echo 2 >> data.json",
        "echo 3 > part; mv part renamed.json",
        "mkdir -p draft/deep; echo 4 > draft/deep/index.html; mv draft site",
        "(cd vendor; echo 5 > ../above.json; echo 6 > made.py)",
        "ln -s site link; echo 7 > link/through.json; ln report.json twin.json",
        "echo 8 > local.py; rm -r old",
        "mkdir -p node_modules/.vite; echo 9 > node_modules/.vite/dep.js",
    ];
    at_each_level(|world, _| {
        project(&world, &recipe.join("; "));
        world.put("old/results/one.json", "old");
        let (run, _) = world.run([command("make test")], &SHELL);
        assert_eq!((run.statuses(), &run.report()["verified"]), ("ok".into(), &json!(true)), "{}", run.stderr);
    });
}

#[test]
fn moving_a_file_into_a_folder_does_not_make_all_of_that_the_checks_own() {
    at_each_level(|world, _| {
        project(&world, &format!("mkdir made; mv made cases; {WAIT}"));
        world.put("cases/one.json", "old");
        assert!(!is_verified_after_saving(&world, &["cases/one.json"]));
    });
}

#[test]
fn without_a_sandbox_a_new_report_counts_against_the_first_run_alone() {
    let world = World::new();
    world.configure("sandbox = 'none'");
    project(&world, "echo 1 >> report.json; echo 1 >> .coverage; echo 1 >> local.xml");
    let (run, _) = world.run([command("make test"), command("make test")], &SHELL);
    assert_eq!([&run.report()["checks"][0]["status"], &run.report()["checks"][1]["status"]], ["stale", "passed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_edit_of_an_installed_package_makes_a_pass_stale_but_a_tools_cache_does_not() {
    for (name, is_verified) in [("node_modules/p/index.js", false), ("node_modules/.cache/a.js", true)] {
        let world = World::new();
        project(&world, "true");
        let path = world.put(name, "old");
        let save = move || std::fs::write(&path, "new").unwrap();
        let (run, _) = world.run([command("make test"), say("Done.").after(save)], &SHELL);
        assert_eq!(run.report()["verified"], is_verified, "{name}");
    }
}

#[test]
fn a_file_that_the_user_swaps_and_puts_back_during_a_check_leaves_no_pass() {
    if !has_sandbox("partial") {
        return;
    }
    for (users, is_verified) in [("echo other > app.py; git checkout -q app.py", false), ("git status", true)] {
        let world = World::new();
        project(&world, WAIT);
        let model = Model::playing([command("make test")]);
        let running = world.task(&model, &SHELL).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| world.has("waiting"), || "the check never began".into());
        world.sh(&format!("sleep 0.03; {users}; touch go"));
        assert_eq!(Run::from(running.wait_with_output().unwrap()).report()["verified"], is_verified, "{users}");
    }
}

#[test]
fn a_check_may_touch_a_source_and_follow_a_change_of_ignore_rules() {
    let world = World::new();
    project(&world, "sleep 0.03; python3 -c 'import os; os.utime(\"app.py\")'");
    for line in ["make test", "sed -i /vendor/d .gitignore && make test"] {
        assert_eq!(world.run([command(line)], &SHELL).0.report()["verified"], true, "{line}");
    }
}

#[test]
fn a_runner_that_python_lacks_has_not_failed() {
    let world = World::new();
    project(&world, "true");
    let report = world.run([command("python3 -S -m pytest"), command("make test")], &SHELL).0.report();
    assert_eq!((report["checks"][0]["status"].as_str(), &report["verified"]), (Some("unknown"), &true.into()));
}

#[test]
fn a_cleared_failure_is_called_earlier_while_another_stands() {
    let world = World::new();
    world.put("Makefile", "test:\n\ttest -e fixed\nlint:\n\tfalse\n");
    let script = ["make -s test", "touch fixed", "make test", "make lint"].map(command);
    assert_has(&world.run(script, &SHELL).0.stderr, &["Earlier, make -s test failed", "✗ make lint failed"]);
}
