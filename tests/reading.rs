//! Reading the conversation, and what happens around the panes.

use crate::support::*;

const ANSWER: &str = "# Plan\n\n1. First, a line that is long enough to be wrapped in the pane, and copied whole.\n2. Second\n\n```py\nprint(1)\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |";

#[test]
fn markdown_is_drawn_and_copied_as_logical_lines() {
    let (world, model) = (World::new(), Model::playing([write("a", "one\n"), say(ANSWER)]));
    let mut screen = world.screen(&model, &["--mode", "auto"]);
    screen.see(&["1 │ 2", "ready", "Used"]);
    insta::assert_snapshot!("markdown", screen.snapshot());
    for (keys, copied) in [("\tc", "a"), ("\tc", "+one\n"), ("\tc", ANSWER), ("C", "print(1)\n"), ("[c", "go")] {
        screen.keys(keys);
        wait_until(|| screen.clipboard() == copied, || format!("{copied:?} in place of {:?}", screen.clipboard()));
    }
}

#[test]
fn search_scrolls_back_and_the_view_stays_put() {
    let (world, model) = (World::new(), Model::playing([say(&numbered(200)), say("Much later.")]));
    let mut screen = world.screen(&model, &[]);
    screen.see(&["line 200", "ready"]);
    screen.say("/find LINE 77");
    screen.see(&["line 77", "more below"]);
    screen.keys("\x1b[<64;5;5M".repeat(10).as_str());
    screen.see(&["line 40"]);
    screen.say("/no such words");
    screen.see(&["no match", "line 40"]);
}

#[test]
fn reasoning_is_folded_until_asked_for() {
    let chunk = json!({"choices": [{"delta": {"reasoning_content": "Three quiet words", "content": "Answer."}, "finish_reason": "stop"}]});
    let world = World::new();
    let mut screen = world.screen(&Model::playing([raw(200, format!("data: {chunk}\n\n"))]), &[]);
    screen.see(&["▸ reasoning, 3 words", "ready"]);
    screen.keys("\x1b[Zt");
    screen.see(&["▾ Three quiet words"]);
}

#[test]
fn a_click_focuses_a_key_resizes_and_the_mouse_can_be_turned_off() {
    let world = World::new();
    let mut screen = world.idle_screen(&Model::playing([]), &[]);
    let column =
        |text: String| text.lines().find_map(|row| row.split_once("Diff").map(|(left, _)| left.chars().count()));
    screen.keys("\x1b[<0;100;1M");
    screen.see(&["┏ Diff"]);
    let before = column(screen.text());
    screen.keys(">");
    screen.until(|| screen.text().contains("┏ Diff") && column(screen.text()) > before);
    screen.say("/mouse");
    screen.until(|| screen.output.lock().unwrap().0.screen().mouse_protocol_mode() == vt100::MouseProtocolMode::None);
}

#[test]
fn the_title_and_a_bell_say_when_it_waits_and_no_color_has_none() {
    let mut world = World::new();
    world.env.insert("NO_COLOR".into(), "1".into());
    let slow = write("a", "x").after(|| std::thread::sleep(std::time::Duration::from_millis(200)));
    let screen = world.screen(&Model::playing([slow]), &[]);
    screen.live("y approve");
    let emulator = screen.output.lock().unwrap().0.screen().clone();
    assert_eq!((emulator.title(), emulator.audible_bell_count()), ("Belay: waiting for you · project", 1));
    assert!(
        (0..40)
            .all(|row| (0..140).all(|column| emulator.cell(row, column).unwrap().fgcolor() == vt100::Color::Default))
    );
}

#[test]
fn it_suspends_and_comes_back() {
    let (world, model) = (World::new(), Model::playing([]));
    // Only a shell with job control lets a process stop.
    let mut screen = world.terminal_of("bash", &["--norc", "-i"], (140, 40));
    screen.say(&format!("{BINARY} {}", model.flags().join(" ")));
    screen.see(&["ready"]);
    screen.keys("a draft\x1a");
    screen.see(&["Stopped"]);
    screen.say("fg");
    screen.see(&["› a draft"]);
    screen.keys("\x03\x03");
    screen.until(|| !screen.text().contains("turns"));
}
