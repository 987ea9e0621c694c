//! `/plan` and `ask_user`: what the user answers from the composer, with a number or in words.

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const PLAN: &str = "1. Write the greeting.\n2. Check it.";
const OFFER: &str = "1 Approve in ask mode";
const APPROVED: &str = "The user approved this plan";
const DOWN: &str = "\x1b[B";

fn with_plan_on_offer(world: &World, model: &Model, flags: &[&str]) -> Terminal {
    let mut screen = world.idle_screen(model, flags);
    screen.say("/plan greet the user");
    screen.live(OFFER);
    screen
}

fn which_store() -> Reply {
    call("ask_user", json!({"question": "Which store?", "options": ["sqlite", "postgres"]}))
}

#[test]
fn planning_changes_nothing_and_a_dropped_plan_gives_the_mode_back() {
    let world = World::new();
    let model = Model::playing([write("a", "x").and(command("echo x > b")), say(PLAN), write("c", "x")]);
    let mut screen = with_plan_on_offer(&world, &model, &["--mode", "auto", "--allow", "run_command"]);
    screen.see(&["Write the greeting.", "waiting for you", "planning"]);
    assert!(world.tree().is_empty());
    assert_has(&model.last(), &["Mode: planning", "greet the user"]);
    screen.say("5");
    screen.see(&["Planning is over. The mode is auto.", "ready"]);
    screen.say("something else");
    screen.see(&["Finished."]);
    assert!(world.has("c"));
    assert!(model.last().contains("The user dropped the plan.") && !model.last().contains(APPROVED));
}

#[test]
fn a_plan_is_approved_into_each_mode() {
    for (number, mode) in [("1", "ask"), ("2", "auto"), ("3", "draft")] {
        if mode == "draft" && !has_sandbox("full") {
            continue;
        }
        let world = World::new();
        let model = Model::playing([say(PLAN), write("a", "x")]);
        let mut screen = with_plan_on_offer(&world, &model, &[]);
        screen.say(number);
        screen.see(&[&format!("The mode is {mode}."), "› Carry out the plan."]);
        match mode {
            "ask" => screen.live("y approve"),
            "auto" => screen.see(&["Finished."]),
            _ => screen.live("y apply"),
        }
        assert_eq!(world.has("a"), mode == "auto");
        assert_has(&model.last(), &[APPROVED, "write_file"]);
    }
}

#[test]
fn a_plan_stays_on_offer_where_a_draft_is_refused() {
    let world = World::new();
    world.configure("sandbox = 'partial'");
    let model = Model::playing([say(PLAN)]);
    let mut screen = with_plan_on_offer(&world, &model, &[]);
    screen.see(&["needs the full sandbox"]);
    screen.say("3");
    screen.see(&["✗ ", OFFER]);
    screen.say("1");
    screen.see(&["The mode is ask.", "Finished."]);
    assert_eq!(model.count(), 2);
}

#[test]
fn enter_a_paste_and_a_sentence_that_starts_with_a_digit_never_approve() {
    let world = World::new();
    let model = Model::playing([say(PLAN), say("The second plan."), say("The third plan.")]);
    let mut screen = with_plan_on_offer(&world, &model, &[]);
    screen.keys("\r2");
    screen.see(&["▸ 2 Approve in auto mode", "Enter takes 2"]);
    screen.say(" is not needed");
    screen.see(&["The second plan.", OFFER]);
    assert_has(&model.last(), &["2 is not needed"]);
    screen.paste("2");
    screen.say("");
    screen.see(&["The third plan.", OFFER, "planning"]);
    assert!(!model.everything().contains(APPROVED));
    screen.live(OFFER);
    screen.say(DOWN);
    screen.see(&["Finished."]);
    assert_has(&model.last(), &[r"they say otherwise:\nThe third plan."]);
}

#[test]
fn an_edited_plan_is_shown_and_is_the_one_that_outlasts_compaction() {
    let mut world = World::new();
    world.env.insert("EDITOR".into(), "sed -i.old -e s/greeting/farewell/".into());
    let model = Model::playing([say(PLAN), say("Done."), say("Done again."), say("The summary.")]);
    let mut screen = with_plan_on_offer(&world, &model, &[]);
    screen.say("4");
    screen.see(&["as you edited it", "Write the farewell."]);
    screen.live(OFFER);
    screen.say("4");
    screen.see(&["the plan stays as it was"]);
    for (typed, shown) in [("2", "Done."), ("more", "Done again."), ("/compact", "summarised"), ("on", "Finished.")] {
        screen.say(typed);
        screen.see(&[shown, "ready"]);
    }
    let request = model.last();
    assert_has(&request, &["The summary.", r"they say otherwise:\n1. Write the farewell.\n2. Check it."]);
    assert!(!request.contains("Write the greeting."), "{request}");
}

#[test]
fn planning_starts_without_a_task_or_from_the_command_line_but_not_during_a_task() {
    let world = World::new();
    let model = Model::playing([write("a", "x"), say(PLAN), say(PLAN)]);
    let mut screen = world.screen(&model, &[]);
    screen.live("y approve");
    screen.say("/plan");
    screen.see(&["/plan has to wait"]);
    screen.keys(ESCAPE);
    screen.see(&["Stopped.", "ready"]);
    screen.say("");
    screen.see(&["A task to plan"]);
    screen.say("greet the user");
    screen.see(&[OFFER]);
    world.idle_screen(&model, &["/plan greet the user"]).see(&[OFFER, "› greet the user"]);
}

#[test]
fn the_users_own_prompt_named_plan_wins() {
    let world = World::new();
    world.put(".belay/prompts/plan.md", "My own way to plan $ARGUMENTS.");
    let model = Model::playing([]);
    let mut screen = world.idle_screen(&model, &[]);
    screen.say("/plan this");
    screen.see(&["› My own way to plan this.", "Finished.", "ready"]);
    assert!(!model.last().contains("Mode: planning") && !screen.text().contains("built-in command"));
}

#[test]
fn a_question_takes_a_key_or_a_sentence() {
    let world = World::new();
    let model = Model::playing([which_store(), which_store(), call("ask_user", json!({"question": "Its name?"}))]);
    let mut screen = world.screen(&model, &[]);
    screen.see(&["? Which store?", "1 sqlite", "waiting for you"]);
    screen.until(|| screen.bytes().contains("\x1b]2;Belay: waiting for you · project\x1b\\\x07"));
    screen.answer("2 postgres");
    screen.until(|| model.count() == 2);
    screen.see(&["The user answered: postgres"]);
    screen.live("2 postgres");
    screen.say("\r2 of them, please");
    screen.see(&["? Its name?", "› Your answer"]);
    screen.say("1");
    screen.see(&["Finished."]);
    assert_eq!(
        model.told(),
        ["postgres", "2 of them, please", "1"].map(|answer| format!("[belay] The user answered: {answer}"))
    );
}

#[test]
fn a_message_that_was_begun_before_the_question_is_no_answer() {
    let world = World::new();
    let model = Model::playing([command("until [ -e go ]; do sleep 0.05; done"), which_store()]);
    let mut screen = world.screen(&model, &SHELL);
    screen.see(&["▶ run_command"]);
    screen.keys("keep it to ");
    screen.see(&["› keep it to"]);
    world.put("go", "");
    screen.live("1 sqlite");
    screen.say("2");
    screen.see(&["sent once you answer: keep it to 2"]);
    screen.say("1");
    screen.see(&["Finished."]);
    assert_has(&model.last(), &["The user answered: sqlite", "keep it to 2"]);
}

#[test]
fn a_question_stays_text_and_escape_stops_its_task() {
    let world = World::new();
    let hostile = json!({"question": "a\x1b]2;owned\x07b", "options": ["c\x1b[2Jd\n2 e"]});
    let model = Model::playing([call("ask_user", hostile)]);
    let mut screen = world.screen(&model, &[]);
    screen.see(&["? a␛]2;owned␇b", "1 c␛[2Jd 2 e"]);
    assert!(!screen.bytes().contains("\x1b]2;owned"));
    screen.keys(ESCAPE);
    screen.see(&["Stopped.", "ready"]);
    screen.say("1");
    screen.see(&["Finished."]);
    assert_has(&model.told()[0], &["Stopped before the user had answered."]);
}

#[test]
fn a_question_too_long_for_the_screen_keeps_every_option_in_view() {
    let world = World::new();
    let options: Vec<_> = (1..=9).map(|number| format!("way{number} {}", "and so on ".repeat(40))).collect();
    let model = Model::playing([call("ask_user", json!({"question": numbered(60), "options": options}))]);
    let mut screen = world.terminal(&[&["go"], &model.flags()[..]].concat(), (80, 24));
    screen.see(&["? line 1", "1 way1", "9 way9", "Calls has all of it"]);
    screen.answer("9 way9");
    screen.see(&["Finished."]);
    assert_has(&model.told()[0], &[options[8].trim()]);
}

#[test]
fn no_question_is_offered_where_nobody_can_answer() {
    let world = World::new();
    let model = Model::playing([which_store()]);
    assert_eq!(world.run_with(&model, &[]).statuses(), "invalid");
    assert!(!model.requests()[0].body.to_string().contains("ask_user"));
}
