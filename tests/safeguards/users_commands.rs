//! `!`, `--check` and `after_edit`: Esc stops them, and rules for the model's commands do not.

use std::fs::File;

use super::ways::run_as_the_user;
use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

/// Its 160 GB take no room, but minutes to read, so the first scan ends only if it is stopped.
fn project_too_long_to_scan() -> World {
    let world = World::new();
    for number in 0..10_000 {
        let file = File::create(world.project.join(number.to_string())).unwrap();
        file.set_len(16 << 20).unwrap();
    }
    world
}

fn assert_escape_stops_the_scan(world: &World, mut screen: Terminal) {
    screen.see(&["recording the project"]);
    screen.keys(ESCAPE);
    screen.see(&["ready"]);
    let calls = world.belay(&["log", "--json"]).lines();
    assert_eq!(calls.len(), 1);
    assert_eq!(calls[0]["status"], "cancelled");
    assert!(!world.has("ran"));
}

#[test]
fn escape_stops_the_first_scan_for_the_users_command() {
    let world = project_too_long_to_scan();
    let mut screen = world.idle_screen(&Model::playing([]), &[]);
    screen.say("!touch ran");
    assert_escape_stops_the_scan(&world, screen);
}

#[test]
fn escape_stops_the_first_scan_for_the_check() {
    let world = project_too_long_to_scan();
    let screen = world.screen(&Model::playing([]), &["--check", "touch ran"]);
    assert_escape_stops_the_scan(&world, screen);
}

#[test]
fn escape_stops_the_first_scan_for_the_models_command_too() {
    let world = project_too_long_to_scan();
    let screen = world.screen(&Model::playing([command("touch ran")]), &SHELL);
    assert_escape_stops_the_scan(&world, screen);
}

#[test]
fn neither_a_deny_rule_nor_read_only_mode_binds_the_users_command_or_the_check() {
    for limit in [["--deny", "run_command(touch *)"], ["--mode", "read-only"]] {
        let world = World::new();
        let model = Model::playing([command("touch by-the-model")]);
        let mut screen = world.screen(&model, &[&limit[..], &["--check", "touch by-the-check"]].concat());
        screen.see(&["Finished.", "ready"]);
        run_as_the_user(&mut screen, "touch by-the-user");
        let made = ["by-the-model", "by-the-check", "by-the-user"].map(|name| world.has(name));
        assert_eq!(made, [false, true, true], "{limit:?}");
    }
}

#[test]
fn a_deny_rule_does_not_bind_after_edit() {
    let world = World::new();
    world.configure("after_edit = 'touch by-the-setting'");
    let (run, _) = world.run([write("a", ""), command("touch b")], &["--deny", "run_command(touch *)"]);
    assert_eq!(run.statuses(), "ok denied");
    assert!(world.has("by-the-setting"));
}
