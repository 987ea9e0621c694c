//! No key is lost: each one acts, is typed, or says why it did nothing.

use crate::support::terminal::ESCAPE;
use crate::support::*;

const EMPTY_COMPOSER: &str = "› Add to the task";

#[test]
fn a_run_of_y_approves_or_says_that_it_does_not() {
    let world = World::new();
    let mut screen = world.screen(&Model::playing([write("a", "x").and(write("b", "x"))]), &[]);
    screen.live("y approve");
    screen.keys("yyyy");
    screen.see(&["y came too soon", EMPTY_COMPOSER]);
    assert!(!world.has("a"));
    screen.answer("y approve");
    screen.see(&["✓ write_file a", "path b"]);
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert!(world.has("a") && world.has("b"));
}

#[test]
fn a_key_that_is_not_offered_says_so_and_leaves_the_composer() {
    let world = World::new();
    let mut screen = world.screen(&Model::playing([write("a", "x")]), &[]);
    for (key, remark) in [("p", "p (preview) is not"), ("\x1br", "Alt-r (revert all) is not"), ("\r", "Enter never")] {
        screen.live("y approve");
        screen.keys(key);
        screen.see(&[remark]);
        screen.see(&[remark, EMPTY_COMPOSER]);
    }
    screen.answer("y approve");
    screen.see(&["Finished."]);
}

#[test]
fn a_reason_keeps_the_n_that_is_part_of_its_first_word() {
    let reasons = [("o, keep it short", "no, keep it short"), ("ever", "never"), ("only tabs", "only tabs")];
    let world = World::new();
    let model = Model::playing(["a", "b", "c", "d"].map(|name| write(name, "x")));
    let mut screen = world.screen(&model, &[]);
    for (index, (typed, sent)) in reasons.into_iter().enumerate() {
        screen.live("y approve");
        screen.keys("n");
        screen.see(&["Deny: Enter"]);
        screen.say(typed);
        screen.until(|| model.count() == index + 2);
        assert_has(&model.last(), &[&format!("said: {sent}")]);
    }
    screen.live("y approve");
    screen.say("not that file");
    screen.see(&["Finished."]);
    assert_has(&model.last(), &["said: not that file"]);
}

#[test]
fn a_message_that_waits_is_sent_after_escape() {
    let world = World::new();
    let sleep = Sleep::new();
    let model = Model::playing([command(&sleep.to_string())]);
    let mut screen = world.screen(&model, &SHELL);
    sleep.wait(true);
    screen.say("do this instead");
    screen.see(&["sent next"]);
    screen.keys(ESCAPE);
    screen.see(&["Stopped.", "Finished."]);
    assert_has(&model.last(), &["do this instead"]);
}

#[test]
fn ctrl_c_asks_again_over_a_server_and_quitting_names_it() {
    let world = World::new();
    let sleep = Sleep::new();
    let mut screen = world.screen(&Model::playing([background(&sleep.to_string())]), &SHELL);
    screen.see(&["Finished.", "ready"]);
    screen.keys("\x03");
    screen.see(&["Quitting stops `sleep", "Ctrl-C again quits"]);
    // Any other key withdraws the first press.
    screen.keys("\x1b[D\x03");
    screen.until(|| screen.text().matches("Quitting stops").count() == 2);
    assert!(sleep.is_running());
    screen.keys("\x03");
    assert_eq!(screen.exit_code(), 0);
    screen.see(&[&format!("Stopped on quitting: `{sleep}`")]);
}

#[test]
fn ctrl_c_asks_again_over_a_draft() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let mut screen = world.screen(&Model::playing([write("a", "x")]), &["--mode", "draft"]);
    screen.live("y apply");
    screen.keys("\x03");
    screen.see(&["The draft (1 file) is not in your files", "Ctrl-C again quits"]);
    screen.keys("\x03");
    assert_eq!(screen.exit_code(), 0);
}

#[test]
fn control_keys_work_on_a_cyrillic_layout() {
    let world = World::new();
    let mut screen = world.idle_screen(&Model::playing([]), &[]);
    // Ctrl-W and Ctrl-C, as the kitty protocol sends them.
    screen.keys("один два\x1b[1094::119;5uтри");
    screen.see(&["› один три"]);
    screen.keys("\x1b[1089::99;5u\x1b[1089;5u");
    assert_eq!(screen.exit_code(), 0);
}

#[test]
fn a_session_says_when_it_comes_back_in_another_mode() {
    let world = World::new();
    world.run([], &[]);
    let model = Model::playing([]);
    let mut screen = world.idle_screen(&model, &["--continue", "--mode", "read-only"]);
    screen.see(&["now in read-only mode. Its last task ran in auto"]);
    screen.say("again");
    screen.until(|| model.count() == 1);
    screen.say("/quit");
    assert_eq!(screen.exit_code(), 0);
    let mut screen = world.idle_screen(&model, &["--continue", "--mode", "read-only"]);
    screen.say("once more");
    screen.see(&["› once more", "Finished."]);
    screen.until(|| model.count() == 2);
    assert!(!screen.text().contains("Its last task ran"));
}
