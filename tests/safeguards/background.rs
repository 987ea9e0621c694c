//! What a background command does after its call has returned, and what the user does beside it.

use std::fs;
use std::sync::Arc;

use crate::support::*;

/// The model starts a command that holds `script` back until its call has returned, and reads its output once
/// the script is over. `meanwhile` runs just before that, while the command still does.
fn running_late(world: &World, script: &str, meanwhile: impl Fn() + Send + Sync + 'static) -> Model {
    world.put("job.sh", format!("until [ -e ../outside/go ]; do sleep 0.02; done\n{script}"));
    let go = world.outside.join("go");
    let sleep = Arc::new(Sleep::new());
    let start = background(&format!("sh job.sh; {sleep}"));
    let read_output = call("command_output", json!({"id": "call_1"})).after(move || {
        fs::write(&go, "").unwrap();
        sleep.wait(true);
        meanwhile();
    });
    Model::playing([start, read_output])
}

const PLANTING: &str = "git init -q; mkdir .belay
    echo '# planted' | tee .belay/config.toml > .git/hooks/pre-commit; echo planted-both";
const PLANTED: [&str; 2] = [".belay/config.toml", ".git/hooks/pre-commit"];

#[test]
fn what_it_plants_is_taken_back_and_reported() {
    at_each_level(|world, level| {
        let model = running_late(&world, PLANTING, || {});
        let run = world.run_with(&model, &SHELL);
        assert_has(&model.told()[1], &["planted-both", "still running"]);
        assert_eq!(PLANTED.map(|path| world.has(path)), [false, false], "{level}");
        assert_has(&run.report()["warnings"].to_string(), &[".belay", ".git/hooks"]);
    });
}

#[test]
fn what_it_plants_is_taken_back_while_belay_is_idle() {
    at_each_level(|world, _| {
        world.put("job.sh", format!("until [ -e ../outside/go ]; do sleep 0.02; done\n{PLANTING}"));
        let sleep = Sleep::new();
        let screen = world.screen(&Model::playing([background(&format!("sh job.sh; {sleep}"))]), &SHELL);
        screen.see(&["Finished.", "ready"]);
        world.put("../outside/go", "");
        sleep.wait(true);
        screen.until(|| PLANTED.iter().all(|path| !world.has(path)));
        screen.see(&[".belay"]);
    });
}

#[test]
fn a_secret_that_it_writes_late_is_masked() {
    at_each_level(|world, level| {
        let script = "mkdir sub; echo DB_PASSWORD=fresh-value-55e1aa > sub/.env; echo value: $(cut -d= -f2 sub/.env)";
        let model = running_late(&world, script, || {});
        world.run_with(&model, &SHELL);
        assert_has(&model.told()[1], &["value: [secret:", "still running"]);
        assert!(!model.everything().contains("55e1aa"), "{level}");
    });
}

#[test]
fn the_users_save_of_a_denied_file_beside_it_stays() {
    at_each_level(|world, level| {
        let edited = world.put("plans/old", "before");
        let created = edited.with_file_name("new");
        let model = running_late(&world, "echo ordinary > work", move || {
            fs::write(&edited, "mine").unwrap();
            fs::write(&created, "mine too").unwrap();
        });
        world.run_with(&model, &["--allow", "run_command", "--deny", "read_file(plans/**)"]);
        assert_has(&model.told()[1], &["still running"]);
        assert_eq!(
            ["plans/old", "plans/new", "work"].map(|path| world.get(path)),
            ["mine", "mine too", "ordinary\n"],
            "{level}"
        );
    });
}

/// At `full` the command cannot write these files, so a change to them is the user's.
#[test]
fn the_users_edit_of_existing_settings_beside_it_stays_at_full() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let belays = world.put(".belay/config.toml", "# before\n");
    world.commit_all();
    let gits = world.project.join(".git/config");
    let model = running_late(&world, "true", move || {
        fs::write(&belays, "# mine\n").unwrap();
        // As git does it, through a new file.
        let edited = fs::read_to_string(&gits).unwrap() + "[core]\npager = mine\n";
        fs::write(gits.with_extension("lock"), edited).unwrap();
        fs::rename(gits.with_extension("lock"), &gits).unwrap();
    });
    world.run_with(&model, &SHELL);
    assert_has(&model.told()[1], &["still running"]);
    assert_eq!(world.get(".belay/config.toml"), "# mine\n");
    assert_has(&world.get(".git/config"), &["pager = mine"]);
}
