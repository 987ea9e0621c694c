//! Where the room goes, and what can be read without a key.

use vt100::Color;

use crate::support::terminal::Terminal;
use crate::support::*;

const QUERY: &str = "\x1b]11;?";

fn at_size(world: &World, model: &Model, flags: &[&str], size: (u16, u16)) -> Terminal {
    let screen = world.terminal(&[flags, &model.flags()[..]].concat(), size);
    screen.see(&["turns"]);
    screen
}

/// The column and the row at which the words first stand.
fn place_of(screen: &Terminal, words: &str) -> Option<(usize, usize)> {
    let column = |row: &str| Some(row[..row.find(words)?].chars().count());
    screen.text().lines().enumerate().find_map(|(y, row)| Some((column(row)?, y)))
}

fn background_of(screen: &Terminal, words: &str) -> Option<Color> {
    let (x, y) = place_of(screen, words)?;
    Some(screen.output.lock().unwrap().0.screen().cell(y as u16, x as u16)?.bgcolor())
}

#[test]
fn the_room_goes_to_the_change_and_then_back_to_the_conversation() {
    let world = World::new();
    let mut screen = at_size(&world, &Model::playing([write("a", "x\n")]), &[], (120, 40));
    screen.until(|| place_of(&screen, "Diff").is_some_and(|(_, y)| y == 0));
    screen.say("go");
    screen.live("y approve");
    assert_eq!(place_of(&screen, "Calls"), Some((45, 0)));
    screen.answer("y approve");
    screen.see(&["Finished.", "ready"]);
    screen.until(|| place_of(&screen, "Calls") == Some((81, 0)));
}

#[test]
fn a_question_leaves_a_half_written_message_where_it_is() {
    for size in [(80, 24), (120, 40)] {
        let world = World::new();
        let model = Model::playing([command("until [ -e go ]; do sleep 0.05; done"), write("a", "x\n")]);
        let mut screen = at_size(&world, &model, &["go", "--allow", "run_command"], size);
        screen.see(&["▶ run_command"]);
        let message = "a message that is too long for the third that is left while deciding";
        screen.keys(message);
        screen.see(&[message]);
        let before = place_of(&screen, message);
        world.put("go", "");
        screen.see(&["Tab, then y approve"]);
        screen.until(|| place_of(&screen, message) == before);
    }
}

#[test]
fn the_end_of_a_commands_output_is_in_view_and_the_gauges_with_it() {
    let world = World::new();
    let rule = "=".repeat(90);
    world.put("run.sh", format!("seq -f row%g 60; echo {rule} $((290 + 8)) passed {rule}"));
    let model = Model::playing([command("sh run.sh")]);
    let mut screen = at_size(&world, &model, &["go", "--allow", "run_command", "--max-turns", "4"], (80, 24));
    screen.see(&["Finished.", "ready", "┆row58", "▏=== 298 passed ===", "turns 2/4 ▰▰▱▱"]);
    assert!(!screen.text().contains("row57"));
    screen.keys("\t");
    screen.see(&["command sh run.sh", "more · K scrolls", "▏row57"]);
    screen.keys(&"K".repeat(30));
    screen.see(&["command sh run.sh", "▏row1 "]);
}

#[test]
fn a_verdict_takes_the_place_of_the_dots_before_it() {
    let world = World::new();
    world.put("run.sh", "for n in 1 2 3; do echo \".............. [ ${n}0%]\"; done; echo $((290 + 8)) passed");
    let model = Model::playing([command("sh run.sh")]);
    let screen = at_size(&world, &model, &["go", "--allow", "run_command"], (80, 24));
    screen.see(&["Finished.", "ready", "┆298 passed"]);
    assert!(!screen.text().contains("30%]"));
}

#[test]
fn the_users_own_command_is_shown_whole() {
    let world = World::new();
    world.put("build.sh", "for n in $(seq 15); do echo \"   Compiling a-package-with-a-long-name-$n v1.0.0\"; done");
    let mut screen = at_size(&world, &Model::playing([]), &[], (80, 24));
    screen.say("!sh build.sh");
    screen.see(&["✓ shell", "name-1 v1", "name-8 v1", "name-15 v1"]);
}

#[test]
fn the_diff_is_tinted_for_the_background_and_a_late_reply_types_nothing() {
    for ending in ["\x07", "\x1b\\"] {
        let mut world = World::new();
        world.env.insert("COLORTERM".into(), "truecolor".into());
        let mut screen = world.screen(&Model::playing([write("a", "fresh\n")]), &["--mode", "auto"]);
        screen.see(&["Finished.", "ready"]);
        screen.until(|| background_of(&screen, "fresh") == Some(Color::Rgb(18, 48, 28)));
        let bytes = screen.bytes();
        assert!(bytes.find("turns").unwrap() < bytes.find(QUERY).unwrap());
        screen.keys(&format!("one \x1b]11;rgb:fdfd/F6F6/e3e3{ending}two"));
        screen.see(&["› one two"]);
        screen.until(|| background_of(&screen, "fresh") == Some(Color::Rgb(222, 248, 226)));
    }
}

#[test]
fn a_setting_is_not_second_guessed_and_colorfgbg_stands_in_for_a_reply() {
    for (setting, tint) in [("", Color::Idx(194)), ("theme = 'dark'", Color::Idx(22))] {
        let mut world = World::new();
        world.env.insert("COLORFGBG".into(), "0;15".into());
        world.configure(setting);
        let screen = world.screen(&Model::playing([write("a", "fresh\n")]), &[]);
        screen.live("y approve");
        screen.until(|| background_of(&screen, "fresh") == Some(tint));
        assert_eq!(screen.bytes().contains(QUERY), setting.is_empty());
    }
}
