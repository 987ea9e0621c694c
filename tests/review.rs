//! Reading a diff as one would a pull request: one scroll, comments, single lines, and a reply as one change.

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const APPROVE: &str = "y approve";
const AUTO: [&str; 2] = ["--mode", "auto"];
const DOWN: &str = "\x1b[B";
const END: &str = "\x1b[F";
const SHIFT_DOWN: &str = "\x1b[1;2B";

fn world_with(names: &[&str]) -> World {
    let world = World::new();
    for name in names {
        world.put(name, numbered(40));
    }
    world
}

fn change_line(name: &str, number: usize, text: &str) -> Reply {
    edit(name, &format!("\nline {number}\n"), &format!("\n{text}\n"))
}

/// The forty lines, with some in other words.
fn changed(lines: &[(usize, &str)]) -> String {
    let replace = |whole: String, (number, text): &(usize, &str)| {
        whole.replace(&format!("\nline {number}\n"), &format!("\n{text}\n"))
    };
    lines.iter().fold(numbered(40), replace)
}

fn tall_screen(world: &World, model: &Model, flags: &[&str]) -> Terminal {
    world.terminal(&[&["go"], flags, &model.flags()].concat(), (140, 70))
}

fn browse(world: &World, model: &Model) -> Terminal {
    let mut screen = tall_screen(world, model, &AUTO);
    screen.see(&["Finished.", "ready"]);
    screen.say("/diff");
    screen.see(&["r revert hunk", "hunk 1/"]);
    screen
}

fn review_together(screen: &mut Terminal, asking: usize, calls: usize) {
    screen.see(&[&format!("{asking} waiting")]);
    screen.answer("A all together");
    screen.live(&format!("y approve all {calls}"));
}

/// The arrow, which moves nothing, keeps `m` from making a word with the keys before it.
fn comment(screen: &mut Terminal, place: &str, text: &str) {
    screen.keys("\x1b[Dm");
    screen.see(&[&format!("Comment · {place}")]);
    screen.say(text);
    screen.until(|| !screen.text().contains("Comment · "));
}

#[test]
fn every_file_is_in_one_scroll_with_its_function_and_a_mark_once_seen() {
    let world = World::new();
    let body: String = (0..90).map(|number| format!("    step({number})\n")).collect();
    world.put("a.py", "def small(a):\n    return 1\n");
    world.put("b.py", format!("def large(b):\n{body}"));
    let mut screen = browse(&world, &Model::playing([command("sed -i 's/1$/2/; s/step/walk/' a.py b.py")]));
    screen.see(&["hunk 1/1 · def small(a)", "+     return 2", "+1 −1 ✓", "M b.py ═", "-     step(0)"]);
    assert!(!screen.text().contains("−90 ✓"));
    screen.keys(END);
    screen.see(&["M b.py · def large(b) ═", "walk(89)"]);
    assert!(!screen.text().contains("−90 ✓"), "the lines that were jumped over have not been seen");
    screen.keys(&format!("V\x1b[H{DOWN}"));
    for (sign, word) in [("-", "step"), ("+", "walk")] {
        for number in (0..90).step_by(10) {
            screen.see(&[&format!("{sign}     {word}({number})")]);
            screen.keys(&DOWN.repeat(10));
        }
    }
    screen.see(&["−90 ✓"]);
}

#[test]
fn all_of_a_replys_edits_take_one_key() {
    let names: Vec<_> = (0..10).map(|number| format!("file{number}")).collect();
    let world = world_with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let edits = names.iter().flat_map(|name| [change_line(name, 3, "draft"), edit(name, "draft", "final")]);
    let model = Model::playing(edits.reduce(Reply::and));
    let mut screen = tall_screen(&world, &model, &[]);
    review_together(&mut screen, 1, 20);
    screen.see(&["- line 3", "+ final"]);
    screen.until(|| screen.text().matches("? edit_file file0").count() == 3);
    assert!(!screen.text().contains("+ draft"));
    screen.answer(APPROVE);
    screen.see(&["Finished."]);
    assert!(names.iter().all(|name| world.get(name) == changed(&[(3, "final")])));
    assert_eq!(model.told().concat().matches("Edited file").count(), 20);
}

#[test]
fn a_hunk_dropped_from_the_whole_is_written_by_none_of_its_calls() {
    let world = world_with(&["a"]);
    // A rule that lets the later calls run unasked does not overturn the user's answer.
    world.configure("allow = ['edit_file']\nafter_edit = 'grep draft {file} || true'");
    let first = write("a", &changed(&[(3, "draft"), (20, "twenty")]));
    let reply = first.and(edit("a", "draft", "final")).and(change_line("a", 30, "thirty"));
    let model = Model::playing([read("a"), reply]);
    let mut screen = tall_screen(&world, &model, &[]);
    review_together(&mut screen, 1, 3);
    screen.keys(" ");
    screen.see(&["hunk 1/3 · dropped"]);
    screen.answer(APPROVE);
    screen.see(&["Finished."]);
    assert_eq!(world.get("a"), changed(&[(20, "twenty"), (30, "thirty")]));
    let told = model.told()[1..].concat();
    assert_has(&told, &["a at its old lines 3-3", "dropped every part"]);
    assert!(!told.contains("draft"), "{told}");
}

#[test]
fn a_later_edit_asks_again_if_it_no_longer_comes_to_what_was_shown() {
    let world = world_with(&["a"]);
    let reply = change_line("a", 3, "three").and(command("echo more >> a")).and(change_line("a", 30, "thirty"));
    let mut screen = tall_screen(&world, &Model::playing([reply]), &SHELL);
    review_together(&mut screen, 1, 2);
    screen.answer(APPROVE);
    screen.see(&["✓ run_command", "? edit_file"]);
    screen.live(APPROVE);
    assert_eq!(world.get("a"), changed(&[(3, "three")]) + "more\n");
}

#[test]
fn one_denial_answers_the_whole_reply_and_carries_the_comments_once() {
    let world = world_with(&["a"]);
    let model = Model::playing([change_line("a", 3, "draft").and(edit("a", "draft", "final"))]);
    let mut screen = tall_screen(&world, &model, &[]);
    review_together(&mut screen, 1, 2);
    comment(&mut screen, "a, line 3", "too vague");
    screen.answer("n deny");
    screen.see(&["Deny"]);
    screen.say("start over");
    screen.see(&["Finished."]);
    let told = model.told();
    assert_has(&told[0], &["start over", "a, line 3:\n│ -line 3\n│ +final\ntoo vague"]);
    assert!(told[1].contains("start over") && !told[1].contains("too vague"), "{}", told[1]);
    assert_eq!(world.get("a"), numbered(40));
}

#[test]
fn comments_wait_in_view_can_be_changed_and_go_with_the_next_message() {
    let world = world_with(&["a", "b"]);
    let model = Model::playing([change_line("a", 3, "see @b"), change_line("a", 30, "thirty")]);
    let mut screen = browse(&world, &model);
    screen.see(&["hunk 1/2"]);
    comment(&mut screen, "a, line 3", "why");
    comment(&mut screen, "a, line 3", " this?");
    screen.keys("]");
    comment(&mut screen, "a, line 30", "never mind");
    screen.keys(&format!("V{DOWN}{DOWN}"));
    comment(&mut screen, "a, line 31", "and this one");
    screen.see(&["┃ never mind", "┃ and this one", "3 comments"]);

    screen.keys(&format!("{ESCAPE}{ESCAPE}/comments\r\t\x15\r"));
    screen.see(&["2 comments"]);
    screen.say("please");
    screen.until(|| model.last().contains("please"));
    let sent = model.last();
    assert_has(&sent, &[r"a, line 3:\n│ -line 3\n│ +see @b\nwhy this?", r"a, line 31:\n│  line 31\nand this one"]);
    assert!(!sent.contains("never mind") && !sent.contains("line 40"), "{sent}");
    screen.until(|| !screen.text().contains("2 comments"));
}

#[test]
fn a_comment_outlasts_an_approval_and_is_printed_if_never_sent() {
    let world = world_with(&["a"]);
    let mut screen = tall_screen(&world, &Model::playing([change_line("a", 3, "three")]), &[]);
    screen.live(APPROVE);
    screen.keys("make it so");
    screen.see(&["› make it so"]);
    screen.keys("\x15");
    screen.live(APPROVE);
    comment(&mut screen, "a, line 3", "for later");
    screen.answer(APPROVE);
    screen.see(&["Finished.", "ready", "1 comment"]);
    screen.say("/quit");
    screen.see(&["Not sent:", "a, line 3:", "for later", "Resume with"]);
}

#[test]
fn a_hunk_is_split_and_lines_are_picked_to_drop() {
    let world = world_with(&["a"]);
    let proposed = changed(&[(3, "three"), (5, "five"), (20, "x"), (21, "y"), (22, "z")]);
    let mut screen = tall_screen(&world, &Model::playing([read("a"), write("a", &proposed)]), &[]);
    screen.live(APPROVE);
    screen.keys("S] ");
    screen.see(&["hunk 2/3 · dropped"]);
    screen.keys(&format!("]V{DOWN} "));
    screen.see(&["partly dropped", "-×line 21", "+×y"]);
    screen.keys(ESCAPE);
    screen.see(&["Space drop hunk"]);
    screen.answer(APPROVE);
    screen.see(&["Finished."]);
    assert_eq!(world.get("a"), changed(&[(3, "three"), (20, "x"), (22, "z")]));
}

#[test]
fn picked_lines_of_a_new_file_are_reverted_and_the_note_names_the_unit_and_the_key() {
    let world = World::new();
    let mut screen = browse(&world, &Model::playing([write("new", "a\r\nb\r\nc\r\nd\r\n")]));
    screen.keys(&format!("V{DOWN}{SHIFT_DOWN}r"));
    screen.see(&["Reverted 2 lines of new", "press u"]);
    assert_eq!(world.get("new"), "a\r\nd\r\n");
}

#[test]
fn no_key_approves_a_change_that_is_out_of_view() {
    let world = World::new();
    world.put("a", numbered(200));
    let model = Model::playing([change_line("a", 3, "three")]);
    let mut screen = world.terminal(&[&["go"], &model.flags()[..]].concat(), (80, 24));
    screen.live(APPROVE);
    screen.keys(&format!("+++{END}"));
    screen.see(&["line 84"]);
    screen.keys("y");
    screen.see(&["+ three", "nothing approved"]);
    assert_eq!(world.get("a"), numbered(200));
    screen.answer(APPROVE);
    screen.until(|| world.get("a").contains("three"));
}

#[test]
fn a_scroll_key_that_comes_before_the_frame_starts_where_the_jump_ends() {
    let world = World::new();
    let model = Model::playing([write("a", &numbered(200))]);
    let mut screen = world.terminal(&[&["go"], &AUTO[..], &model.flags()].concat(), (80, 24));
    screen.see(&["Finished.", "ready"]);
    screen.say("/diff");
    screen.see(&["+ line 1 "]);
    screen.keys("Gk");
    screen.see(&["+ line 198", "↓ 2 more"]);

    world.put("b", numbered(200));
    let model = Model::playing([command("sed -i 's/^line 1$/one/; s/^line 100$/hundred/; s/^line 190$/late/' b")]);
    let mut screen = world.terminal(&[&["go"], &AUTO[..], &SHELL, &model.flags()].concat(), (80, 24));
    screen.see(&["Finished.", "ready"]);
    screen.say("/diff");
    screen.see(&["hunk 1/3"]);
    screen.keys("]jj");
    screen.see(&["+ hundred", "line 98"]);
    screen.until(|| !screen.text().contains("line 97"));
}

#[test]
fn a_space_is_marked_only_where_the_change_could_not_be_seen_otherwise() {
    let world = World::new();
    world.put("a.py", "if age > max_age:\n    return one, two\n");
    let model = Model::playing([edit("a.py", "age:\n    return one, two", "age + leeway:\n    return one,  two ")]);
    world.screen(&model, &[]).see(&["max_age + leeway:", "one, ·two·"]);
}

#[test]
fn lines_wrap_at_words_and_a_path_keeps_its_end() {
    let world = World::new();
    let path = format!("{}last.txt", "folder/".repeat(14));
    let model = Model::playing([write(&path, &format!("{}unbroken-at-the-edge\n", "word ".repeat(12)))]);
    let screen = world.terminal(&[&["go"], &model.flags()[..]].concat(), (80, 24));
    screen.see(&["proposed · …/folder/", "last.txt · hunk 1/1", "↪ unbroken-at-the-edge"]);
}

#[test]
fn auto_mode_says_that_it_previews_only_what_asks() {
    let world = World::new();
    world.configure("preview = 'always'");
    assert_has(&world.run([], &AUTO).0.stderr, &["covers only commands that ask"]);
    let mut screen = world.idle_screen(&Model::playing([]), &[]);
    screen.see(&["  ask  "]);
    assert!(!screen.text().contains("preview = "));
    screen.say("/mode auto");
    screen.see(&["preview = \"always\""]);
}

#[test]
fn another_belays_changes_are_not_shown_as_this_sessions() {
    let world = World::new();
    let model = Model::playing([command("echo own > first; until [ -e second ]; do sleep 0.05; done")]);
    let mut screen = tall_screen(&world, &model, &SHELL);
    screen.until(|| world.has("first"));
    world.run([write("edited", "2"), command("echo theirs > second")], &SHELL);
    screen.see(&["Finished.", "ready"]);
    screen.say("/diff");
    screen.see(&["session · first · hunk 1/1", "+ own"]);
}
