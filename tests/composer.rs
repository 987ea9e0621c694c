//! Writing a message.

use crate::support::*;

#[test]
fn an_at_sign_completes_a_path_and_attaches_the_file() {
    let (world, model) = (World::new(), Model::playing([]));
    world.put("src/deep/cart_total.py", "the file's words");
    world.put("hidden/cart_total.py", "");
    let mut screen = world.idle_screen(&model, &["--deny", "read_file(hidden/**)"]);
    screen.keys("explain @crtot");
    screen.see(&["@src/deep/cart_total.py"]);
    assert!(!screen.text().contains("hidden"));
    screen.say("\tplease");
    screen.see(&["Finished."]);
    assert_has(&model.last(), &["explain @src/deep/cart_total.py please", "the file's words"]);
}

#[test]
fn a_slash_completes_commands_and_the_users_own_prompts() {
    let (world, model) = (World::new(), Model::playing([]));
    world.put(".belay/prompts/review.md", "---\ndescription: Look for bugs\n---\nReview $ARGUMENTS with care.");
    let mut screen = world.idle_screen(&model, &[]);
    screen.keys("/rev");
    screen.see(&["/review", "Look for bugs"]);
    screen.say("\tthe cart");
    screen.see(&["› Review the cart with care.", "Finished."]);
}

#[test]
fn the_users_own_command_is_recorded_and_shared() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = world.idle_screen(&model, &[]);
    screen.say("!echo $((6*7))ish | tee made");
    screen.see(&["✓ shell", "▏42ish", "Diff · session · made", "ready"]);
    assert!(model.requests().is_empty());
    screen.say("and now?");
    screen.see(&["Finished."]);
    assert_has(&model.last(), &["42ish"]);
}

#[test]
fn history_outlasts_the_session_and_can_be_searched() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = world.idle_screen(&model, &[]);
    screen.say("the older one\rthe newer one\r/quit");
    assert_eq!(screen.exit_code(), 0);
    let mut screen = world.idle_screen(&model, &[]);
    for (keys, draft) in
        [("a draft\x1b[A\x1b[A", "› the newer one"), ("\x1b[B\x1b[B", "› a draft"), ("\x12older\r", "› the older one")]
    {
        screen.keys(keys);
        screen.see(&[draft]);
    }
}

#[test]
fn a_large_paste_folds_and_the_editor_gets_all_of_it() {
    let (mut world, model) = (World::new(), Model::playing([]));
    world.env.insert("EDITOR".into(), "sed -i.old -e s/line.50/fifty/".into());
    let mut screen = world.idle_screen(&model, &[]);
    screen.paste(&numbered(50));
    screen.see(&["[paste 1: 50 lines"]);
    screen.keys("\x07");
    screen.see(&["fifty"]);
    screen.say("");
    screen.see(&["Finished.", "line 5", "▸ 40 more rows", "fifty"]);
    assert_has(&model.last(), &["line 1\\nline 2", "line 49\\nfifty"]);
    screen.say("/find ine 30");
    screen.see(&["line 30"]);
    screen.keys("ttg");
    screen.see(&["▸ 40 more rows"]);
}

#[test]
fn a_long_burst_of_keys_arrives_whole() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = world.idle_screen(&model, &[]);
    screen.keys(&format!("{}the end\r", "word ".repeat(600)));
    screen.see(&["Finished."]);
    assert_has(&model.last(), &["word the end"]);
}

#[test]
fn the_cursor_sits_on_the_right_cell() {
    let world = World::new();
    let mut screen = world.idle_screen(&Model::playing([]), &[]);
    screen.keys("日本🙂ab\x1b[D");
    screen.until(|| {
        screen.text().contains("ab") && screen.output.lock().unwrap().0.screen().cursor_position().1 == 4 + 7
    });
}

#[test]
fn a_sentence_typed_at_the_diff_reverts_nothing() {
    let world = World::new();
    let mut screen = world.screen(&Model::playing([write("a", "x")]), &["--mode", "auto"]);
    screen.see(&["Finished.", "ready"]);
    screen.say("/diff");
    screen.keys("run the tests");
    screen.see(&["› run the tests"]);
    assert!(world.has("a") && !screen.text().contains("Reverted"));
}

#[test]
fn neither_a_paste_nor_a_draft_is_lost_to_one_key() {
    let world = World::new();
    let mut screen = world.idle_screen(&Model::playing([]), &[]);
    screen.paste(&numbered(50));
    screen.say("\x1b[D\x7f");
    screen.see(&["label has been changed"]);
    screen.keys("\x03");
    screen.paste(&numbered(50));
    screen.keys("\x7fprecious\x03\x1b[A");
    screen.see(&["› precious"]);
}

#[test]
fn a_message_that_still_waits_can_be_taken_back() {
    let (world, model) = (World::new(), Model::playing([command("until [ -e go ]; do sleep 0.05; done")]));
    let mut screen = world.screen(&model, &SHELL);
    screen.see(&["▶ run_command"]);
    screen.say("use tabs");
    screen.see(&["(↑ edits): use tabs"]);
    screen.keys("\x1b[A");
    screen.see(&["› use tabs"]);
    world.put("go", "");
    screen.see(&["Finished.", "ready", "› use tabs"]);
    assert!(model.requests().iter().all(|request| !request.body.to_string().contains("use tabs")));
}

#[test]
fn stopping_the_users_command_gives_a_queued_message_back() {
    let world = World::new();
    let model = Model::playing([]);
    let sleep = Sleep::new();
    let mut screen = world.idle_screen(&model, &[]);
    screen.say(&format!("!{sleep}"));
    sleep.wait(true);
    screen.say("and then this");
    screen.see(&["sent next"]);
    screen.keys(crate::support::terminal::ESCAPE);
    screen.see(&["› and then this", "ready"]);
    assert_eq!(model.count(), 0);
}
