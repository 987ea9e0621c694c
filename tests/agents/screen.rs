//! Delegates and attempts on the screen.

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const DOWN: &str = "\x1b[B";
const STOP_AGENT: &str = "\x18";
const KEEP_ATTEMPT: &str = "\x0b";

fn lead(world: &World, model: &Model, flags: &[&str]) -> Terminal {
    world.idle_screen(model, &[&[LEAD], flags].concat())
}

/// Waits until each part is on a lower row than the one before.
#[track_caller]
fn see_in_order(screen: &Terminal, parts: &[&str]) {
    screen.until(|| {
        let text = screen.text();
        let mut rows = text.lines();
        parts.iter().all(|part| rows.any(|row| row.contains(part)))
    });
}

/// Two readers, each of which reads two files in turn with the other, and then waits.
fn two_readers(world: &World, latch: &Latch) -> Model {
    for name in ["one-a", "one-b", "two-a", "two-b"] {
        world.put(name, "text");
    }
    let both = meeting(2);
    let musing = |reply| Reply { text: "Musing.".into(), ..reply };
    Model::casting([
        (LEAD, vec![reader("ONE").and(reader("TWO")), say("All done.")]),
        ("ONE", vec![musing(read("one-a")), read("one-b").after(both.clone()), latch.hold(say("First answer."))]),
        ("TWO", vec![read("two-a"), read("two-b").after(both), latch.hold(say("Second answer."))]),
    ])
}

#[test]
fn each_delegate_is_a_branch_with_a_conversation_of_its_own() {
    let (world, latch) = (World::new(), Latch::default());
    let model = two_readers(&world, &latch);
    let mut screen = lead(&world, &model, &[]);
    see_in_order(&screen, &["working scripted", "read_file one-b", "working scripted", "read_file two-b"]);
    screen.see(&["Calls · 2 agents", "running 2 calls", "calls 6/"]);
    assert!(!screen.text().contains("one-a") && !screen.text().contains("Musing."));

    screen.keys("\t ");
    see_in_order(&screen, &["▾ delegate-", "read_file one-a", "read_file one-b", "▸ delegate-", "read_file two-b"]);
    screen.keys("\r");
    see_in_order(&screen, &["· working ·", "› ONE", "Musing.", "read_file one-a", "Esc close"]);
    latch.open();
    screen.see(&["· done ·", "First answer.", "ready"]);
    assert!(!screen.text().contains("Second answer."));
    screen.keys(ESCAPE);
    screen.see(&["▏First answer.", "▏Second answer.", "All done."]);
    screen.say("/quit");
    screen.exit_code();

    let mut screen = world.idle_screen(&model, &["--continue"]);
    screen.see(&["All done.", "▸ delegate-1 done", "▸ delegate-2 done"]);
    assert!(!screen.text().contains("two-a"));
    screen.keys("\t\r");
    see_in_order(&screen, &["› TWO", "read_file two-a", "read_file two-b", "Second answer."]);
}

#[test]
fn a_key_stops_one_and_escape_stops_all() {
    let (world, latch) = (World::new(), Latch::default());
    let model = two_readers(&world, &latch);
    let mut screen = lead(&world, &model, &[]);
    screen.see(&["read_file one-b", "read_file two-b"]);
    screen.keys(&format!("\t{}{STOP_AGENT}", DOWN.repeat(4)));
    see_in_order(&screen, &["working scripted", "read_file one-b", "stopped scripted"]);
    screen.see(&["Calls · 1 agent"]);
    screen.keys(ESCAPE);
    screen.see(&["delegate-1 stopped", "delegate-2 stopped", "ready"]);
}

#[test]
fn a_delegates_questions_say_who_asks() {
    let world = World::new();
    let outside = world.put(world.outside.join("notes"), "from outside");
    let asking = call("ask_user", json!({"question": "Which store?", "options": ["sqlite", "postgres"]}));
    let model = Model::casting([(LEAD, vec![reader("PART")]), ("PART", vec![read(outside.to_str().unwrap()), asking])]);
    let mut screen = lead(&world, &model, &[]);
    screen.see(&["▸ delegate-1 asks", "delegate-1 asks · read_file"]);
    screen.answer("y approve");
    screen.see(&["? delegate-1 asks: Which store?"]);
    screen.say("plain files");
    screen.see(&["ready"]);
    assert_has(&model.last_of("PART").results().join("\n"), &["from outside", "plain files"]);
}

#[test]
fn a_writers_work_is_reviewed_by_itself_however_many_calls_came_since() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put("a", numbered(300));
    let part_of_a = |offset: usize| call("read_file", json!({"path": "a", "offset": offset, "limit": 1}));
    let reads = |start: usize| (start..start + 135).map(part_of_a).reduce(Reply::and).unwrap();
    let change = command("sed -i 's/^line 2$/two/; s/^line 28$/twenty-eight/' a");
    let model = Model::casting([
        (LEAD, vec![writer("PART").and(write("b", "later"))]),
        ("PART", vec![reads(1), reads(150), change]),
    ]);
    let mut screen = lead(&world, &model, &["--context-window", "1000000"]);
    screen.see(&["delegate-1's work", "twenty-eight"]);
    screen.live("y approve");
    assert!(!screen.text().contains("e edit") && !screen.text().contains("all together"));
    screen.keys(" ");
    screen.see(&["×"]);
    screen.answer("y approve");
    screen.see(&["later", "y approve"]);
    assert_eq!(world.get("a"), numbered(300).replace("line 28\n", "twenty-eight\n"));
    assert!(!world.has("b"));
}

#[test]
fn a_question_that_comes_later_does_not_take_the_place_of_the_one_on_show() {
    if !has_sandbox("full") {
        return;
    }
    let (world, latch) = (World::new(), Latch::default());
    let outside = world.put(world.outside.join("notes"), "");
    let model = Model::casting([
        (LEAD, vec![writer("ONE").and(writer("TWO"))]),
        ("ONE", vec![write("a", "the work"), latch.hold(say("Written."))]),
        ("TWO", vec![read(outside.to_str().unwrap())]),
    ]);
    let mut screen = lead(&world, &model, &[]);
    screen.answer("n deny");
    screen.see(&["Deny: Enter"]);
    screen.keys("ask ");
    latch.open();
    screen.see(&["2 waiting for you"]);
    screen.say("me later");
    screen.see(&["'s work", "the work"]);
    screen.until(|| model.last_of("TWO").results().concat().contains("ask me later"));
}

const CHECKED: [&str; 2] = ["--check", "! grep -q wrong a"];

/// The third is the best, and the first fails its check.
fn three_attempts(world: &World) -> (Model, Terminal) {
    world.put("a", "old\n");
    let model =
        Model::attempting([("m1", "echo wrong > a"), ("m2", "echo lengthy | tee a b"), ("m3", "echo brief > a")]);
    let mut screen = world.idle_screen(&model, &CHECKED);
    screen.say("/attempts m1,m2,m3 mend it");
    see_in_order(
        &screen,
        &["#  rank  model", "▸ 3  best  m3     ✓ verified", "2  2nd   m2", "1  3rd   m1     ✗ check"],
    );
    (model, screen)
}

#[track_caller]
fn show_attempt(screen: &mut Terminal, number: &str) {
    screen.live("1-3 attempt");
    screen.keys(number);
    screen.see(&[&format!("Diff · attempt {number}")]);
}

#[test]
fn each_attempt_is_a_key_away_and_the_one_on_show_is_applied() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let (_model, mut screen) = three_attempts(&world);
    show_attempt(&mut screen, "1");
    screen.see(&["+ wrong", "✗ failing", "now attempt 1: check failed"]);
    show_attempt(&mut screen, "2");
    screen.see(&["+ lengthy", "draft: 2 files"]);
    screen.answer("y apply");
    screen.see(&["Applied the draft"]);
    assert_eq!([world.get("a"), world.get("b")], ["lengthy\n"; 2]);
    screen.until(|| !screen.text().contains("#  rank"));
}

#[test]
fn the_table_outlasts_typing_and_a_restart_until_one_is_kept() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let (model, mut screen) = three_attempts(&world);
    screen.live("1-3 attempt");
    screen.keys("2 more things");
    screen.see(&["2 more things", "Diff · attempt 3"]);
    screen.keys("\x15");
    screen.say("/attempts 2 anew");
    screen.see(&["/discard", "/attempts 2 anew"]);
    screen.keys("\x15");
    screen.say("/quit");
    screen.exit_code();

    let mut screen = world.idle_screen(&model, &["--continue"]);
    screen.see(&["You can still choose", "▸ attempt-1 done"]);
    screen.say("/attempts");
    screen.see(&["+ brief", "y apply"]);
    show_attempt(&mut screen, "2");
    screen.see(&["+ lengthy"]);
    screen.live("Ctrl-K keep");
    screen.keys(KEEP_ATTEMPT);
    screen.see(&["Removed all attempts but number 2", "Diff · draft", "+ lengthy"]);
    assert_eq!(world.get("a"), "old\n");
    assert_eq!(world.belay(&["diff", "--attempt", "3"]).code, 2);
}

#[test]
fn an_attempt_that_changed_nothing_leaves_the_table_in_view() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let model = Model::attempting([("m1", "true"), ("m2", "true"), ("m3", "echo made > a")]);
    let mut screen = world.idle_screen(&model, &["/attempts m1,m2,m3 make it"]);
    screen.see(&["+ made", "y apply"]);
    show_attempt(&mut screen, "1");
    screen.until(|| !screen.text().contains("draft: 1 file"));
    screen.see(&["No changes."]);
    show_attempt(&mut screen, "3");
    screen.see(&["+ made", "y apply"]);
}

#[test]
fn bad_input_says_what_to_type_and_the_users_own_prompt_wins() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = world.idle_screen(&model, &[]);
    screen.say("/attempts mend it");
    screen.see(&["N from 1 to 8", "/attempts mend it"]);
    assert_eq!(model.count(), 0);

    world.put(".claude/commands/attempts.md", "List the attempts at $ARGUMENTS.");
    let mut screen = world.idle_screen(&model, &[]);
    screen.say("/attempts 3 peaks");
    screen.see(&["Finished."]);
    assert_has(&model.last(), &["List the attempts at 3 peaks."]);
}
