//! Answering a call with a rule or an edit, and several calls at once.

use crate::support::*;

#[test]
fn always_offers_a_narrow_rule_which_can_be_saved_and_removed() {
    let world = World::new();
    let mut screen = world.screen(&Model::playing([command("touch a"), command("touch a b"), command("mkdir c")]), &[]);
    screen.live("y approve");
    screen.keys("a");
    screen.see(&["run_command(touch a *)"]);
    screen.say("nd a sentence");
    screen.see(&["must end with a closing"]);
    screen.keys("\x15run_command(make *)\r");
    screen.see(&["does not cover"]);
    assert!(!world.has("a"));
    screen.live("y approve");
    screen.keys("a");
    screen.see(&["Ctrl-S this project"]);
    screen.keys("\x15run_command(touch *)\x13");
    screen.see(&["? run_command mkdir c"]);
    assert!(world.has("b"));
    let decision = || world.belay(&["explain", "--json", "touch z"]).lines()[0]["decision"].clone();
    assert_eq!(decision(), "allow");
    screen.say("/rules");
    screen.see(&["saved for this project"]);
    screen.say("");
    screen.see(&["Removed run_command(touch *)"]);
    assert_eq!(decision(), "ask");
}

#[test]
fn an_edit_passes_the_gate_again_and_the_model_is_told() {
    let (world, model) = (World::new(), Model::playing([command("touch made")]));
    let mut screen = world.screen(&model, &["--deny", "run_command(rm *)"]);
    for (keys, result) in [("; rm x\r", "Your edit was not taken"), ("\x15touch mine\r", "command touch mine")] {
        screen.live("y approve");
        screen.keys("e");
        screen.see(&["Edit command"]);
        screen.keys(keys);
        screen.see(&[result]);
    }
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!((world.has("made"), world.has("mine")), (false, true));
    assert_has(&model.told()[0], &["edited", "touch mine"]);
}

#[test]
fn several_calls_are_reviewed_and_approved_together() {
    let world = World::new();
    let mut screen = world
        .screen(&Model::playing([write("a", "first\n").and(write("b", "second\n")).and(write("c", "third\n"))]), &[]);
    screen.see(&["3 waiting"]);
    screen.answer("A all together");
    screen.see(&["3 under review together", "A a", "A b", "A c"]);
    screen.keys_apart("}X");
    screen.see(&["dropped", "a (1/3)"]);
    screen.live("y approve");
    insta::assert_snapshot!("together", screen.snapshot());
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!(["a", "b", "c"].map(|name| world.has(name)), [true, false, true]);
}

#[test]
fn explain_names_the_part_that_asks() {
    let run = World::new().belay(&["explain", "--mode", "auto", "--allow", "run_command(ls *)", "ls | xargs rm"]);
    assert_has(&run.stdout, &["ask: `xargs rm` deletes", "✓ ls"]);
}

#[test]
fn earlier_calls_can_be_read_while_one_waits() {
    let world = World::new();
    let mut screen =
        world.screen(&Model::playing([command("echo $((6*7))ish"), write("a", "")]), &["--allow", "run_command"]);
    screen.live("y approve");
    screen.keys(",");
    screen.see(&["command echo", "decided by"]);
    screen.until(|| !screen.text().contains("y approve"));
    screen.keys(".");
    screen.answer("y approve");
    screen.see(&["Finished."]);
}
