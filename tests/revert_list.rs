//! The list that the screen shows before a rewind or a wide revert.

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const REWIND: &str = "/rewind\r\r\r";
const REVERT_ALL: &str = "/diff\r\x1br";
const CONFIRM: &str = "Enter go ahead";

fn after_command(world: &World, line: &str) -> Terminal {
    let screen = world.screen(&Model::playing([command(line)]), &SHELL);
    screen.see(&["Finished.", "ready"]);
    screen
}

fn open_list(screen: &mut Terminal, keys: &str) {
    screen.keys(keys);
    screen.live(CONFIRM);
}

#[test]
fn a_rewind_leaves_what_may_be_the_users_save_and_says_so() {
    let world = World::new();
    let sleep = Sleep::new();
    let model = Model::playing([write("made", "x\n"), command(&format!("touch scratch; rm scratch; {sleep}"))]);
    let mut belay = world.start(&model, &SHELL);
    sleep.wait(true);
    belay.kill().and_then(|()| belay.wait()).unwrap();
    world.put("mine", "saved by hand\n");

    let mut screen = world.idle_screen(&Model::playing([]), &["--continue"]);
    screen.see(&["made", "ready"]);
    open_list(&mut screen, REWIND);
    screen.see(&["This will delete 1, leave 1.", "[ ] delete     mine", "may be your own save", "[x] delete     made"]);
    screen.keys("\r");
    screen.see(&["Went back", "Reverted 1 file: made", "press u in the Diff", "Not taken back: mine"]);
    assert!(world.has("mine") && !world.has("made"));

    screen.keys("\x15/diff\ru");
    screen.until(|| world.has("made"));
}

#[test]
fn keys_typed_ahead_do_not_confirm_and_escape_changes_nothing() {
    let world = World::new();
    let mut screen = after_command(&world, "touch made");
    open_list(&mut screen, &format!("{REWIND}\r\r\r"));
    screen.keys("oh wait\r");
    screen.keys(ESCAPE);
    screen.until(|| !screen.text().contains(CONFIRM));
    // The session answers in order, so a rewind would have come before this.
    screen.say("/context");
    screen.see(&["Tool definitions"]);
    assert!(world.has("made") && !screen.bytes().contains("Went back"));
}

#[test]
fn only_the_ticked_paths_go_back_and_the_users_own_undo_key_is_named() {
    let world = World::new();
    world.put(world.home.join(".config/belay/config.toml"), "[keys]\nundo_revert = \"F9\"\n");
    world.sh("echo old > changed; echo old > gone");
    let mut screen = after_command(&world, "echo new > changed; rm gone; mkdir new; touch new/a new/b");
    open_list(&mut screen, REVERT_ALL);
    screen.see(&["This will restore 1, delete 2, bring back 1.", "[x] restore    changed", "[x] bring back gone"]);
    screen.keys("G \r");
    screen.see(&["Reverted 3 files: changed, gone, new/a", "press F9 in the"]);
    assert_eq!([world.get("changed"), world.get("gone")], ["old\n", "old\n"]);
    assert!(world.has("new/b") && !world.has("new/a") && !screen.text().contains("Left alone"));
}

#[test]
fn a_folder_does_not_take_an_unticked_file_with_it() {
    let world = World::new();
    world.sh("mkdir -m 755 folder");
    let mut screen = after_command(&world, "chmod 700 folder; touch folder/a folder/b");
    open_list(&mut screen, REVERT_ALL);
    screen.keys("G ");
    screen.see(&["[ ] restore    folder/", "[x] delete     folder/a", "[ ] delete     folder/b"]);
    screen.keys("\r");
    screen.see(&["Reverted 1 file: folder/a"]);
    assert!(world.has("folder/b"));
}

#[test]
fn what_cannot_be_reverted_cannot_be_ticked_and_names_stay_text() {
    let world = World::new();
    world.sh("echo '*.bin' > .gitignore; head -c 2000000 /dev/zero > big.bin");
    let mut screen = after_command(&world, r"echo more >> big.bin; touch $'a\e[2J\nb'");
    open_list(&mut screen, REWIND);
    screen.see(&["✗  leave      big.bin", "[x] delete     a␛[2J␊b"]);
    screen.keys(" a");
    screen.see(&["This will leave 2."]);
    screen.keys("\r");
    screen.see(&["Went back", "Not taken back: a␛[2J"]);
    assert!(world.has("a\x1b[2J\nb"));
}

#[test]
fn a_long_list_scrolls() {
    let world = World::new();
    let mut screen = after_command(&world, "touch file{100..399}");
    open_list(&mut screen, REVERT_ALL);
    screen.keys("G ");
    screen.see(&["300/300", "[ ] delete     file399", "This will delete 299, leave 1."]);
    screen.keys("g");
    screen.see(&["[x] delete     file100"]);
}
