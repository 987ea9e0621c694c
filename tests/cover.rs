//! What the record covers as the project changes: folders that open up, and a tree that grows too big.

use std::ffi::OsStr;

use crate::support::*;

/// Runs Belay so that a folder's mode binds it. That holds even for root, as another user in a namespace of its own.
pub fn bound_by_modes(world: &World, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    let is_root = rustix::process::geteuid().is_root();
    let mut belay = world.program(if is_root { "unshare" } else { "env" });
    if is_root {
        belay.args(["--map-user=1", "--map-group=1"]);
    }
    belay.arg(env!("CARGO_BIN_EXE_belay")).args(arguments);
    Run::of(&mut belay)
}

fn run_beside_a_closed_folder(mode: &str, lines: &[&str]) -> (World, Run) {
    let world = World::new();
    world.configure("sandbox = 'none'");
    world.sh(&format!(
        "mkdir -p shut/deep; echo one > shut/one; echo two > shut/deep/two; chmod {mode} shut; sleep 0.02"
    ));
    let model = Model::playing(lines.iter().map(|line| command(line)).collect::<Vec<_>>());
    let run = bound_by_modes(&world, world.task(&model, &SHELL).get_args());
    (world, run)
}

#[test]
fn a_folder_is_covered_once_it_can_be_read() {
    for mode in ["000", "600"] {
        let (world, run) = run_beside_a_closed_folder(mode, &["chmod 755 shut", "echo x > shut/one; rm -r shut/deep"]);
        assert_eq!((run.statuses(), &run.report()["warnings"]), ("ok ok".into(), &json!([])));
        let revert = bound_by_modes(&world, ["revert"]);
        assert_eq!(revert.code, 0, "{}", revert.stderr);
        world.sh("chmod 755 shut");
        assert_eq!([world.get("shut/one"), world.get("shut/deep/two")], ["one\n", "two\n"]);
    }
}

#[test]
fn what_changes_in_the_command_that_opens_a_folder_cannot_be_reverted_and_is_not_deleted() {
    for (line, lost) in [
        ("echo x > shut/one", "shut/one"),
        ("echo x > new; mv new shut/one", "shut, shut/one"),
        ("rm shut/deep/two", "shut/deep"),
    ] {
        let (world, run) = run_beside_a_closed_folder("000", &[&format!("chmod 755 shut; {line}")]);
        assert_eq!(run.report()["warnings"], json!([format!("Cannot be reverted: {lost}")]));
        assert_eq!(bound_by_modes(&world, ["revert"]).code, 1);
        world.sh("chmod 755 shut");
        assert!(world.has("shut/one"));
    }
    let (_, run) = run_beside_a_closed_folder("000", &["chmod 755 shut; rm -r shut"]);
    assert_eq!(run.report()["warnings"], json!(["Cannot be reverted: shut"]));
}

#[test]
fn a_tree_that_outgrows_the_limit_keeps_its_cover_and_says_what_it_misses() {
    let world = World::new();
    world.put("app.py", "mine\n");
    world.put("Makefile", "test:\n\ttrue\n");
    let many = world.put("many/0", "").with_file_name("");
    let fill = move || {
        for number in 1..=50_010 {
            std::fs::write(many.join(number.to_string()), "").unwrap();
        }
        std::fs::write(many.join("last.py"), "mine").unwrap();
    };
    world.put("edit.sh", "echo theirs > many/last.py");
    let script = [
        command("make test"),
        command("echo theirs > app.py; echo new > new.py; make test").after(fill),
        command("sh edit.sh"),
    ];
    let (run, _) = world.run(script, &SHELL);
    assert_has(&run.stderr, &["This folder has grown too big", "so some new files are not listed"]);
    assert_eq!(run.report()["checks"][1]["status"], "stale");
    assert_eq!(run.report()["changed"].as_array().unwrap().len(), 2);
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!((world.get("app.py"), world.has("new.py"), world.has("many/last.py")), ("mine\n".into(), false, true));
}

#[test]
fn the_first_scan_runs_while_the_model_thinks_and_a_save_after_it_stays_the_users() {
    let world = World::new();
    world.put("a", "old\n");
    world.commit_all();
    let (state, saved) = (world.home.join(".local/state"), world.project.join("b"));
    let thinking = move || {
        let has_baseline = || World::tree_of(&state).keys().any(|name| name.ends_with("baseline.log"));
        wait_until(has_baseline, || "the scan".into());
        std::fs::write(&saved, "mine\n").unwrap();
    };
    let (run, _) = world.run([command("echo new > a").after(thinking)], &SHELL);
    assert_eq!(run.report()["changed"], json!([{"path": "a", "status": "modified"}]));
    world.belay(&["revert"]);
    assert_eq!([world.get("a"), world.get("b")], ["old\n", "mine\n"]);
}
