//! `/plan`, and the model's own questions.

use serde_json::Value;

use super::editor::*;
use crate::support::*;

fn modes_told(editor: &Editor) -> Vec<&Value> {
    editor.updates(&["current_mode_update"]).into_iter().map(|update| &update["currentModeId"]).collect()
}

fn which_store() -> Reply {
    call("ask_user", json!({"question": "Which store?", "options": ["sqlite", "postgres"]}))
}

#[test]
fn a_plan_changes_nothing_takes_a_comment_and_is_carried_out_in_the_chosen_mode() {
    let world = World::new();
    let model = Model::playing([write("early", ""), say("1. Write a."), say("1. Write b."), write("b", "")]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    editor.turn("/plan a file", &["keep"]);
    assert!(world.tree().is_empty());
    assert_has(&editor.text(), &["1. Write a.", "Still planning"]);
    editor.turn("Call it b.", &["keep"]);
    editor.turn("/plan", &["auto"]);
    assert!(world.has("b"));
    assert_has(&model.last(), &["Mode: planning", "approved this plan", "otherwise:\\n1. Write b."]);
    assert_eq!(modes_told(&editor), ["plan", "auto"]);
}

#[test]
fn the_mode_from_before_comes_first_and_returns_when_the_plan_is_dropped() {
    for (mode, first) in [("auto", "auto"), ("read-only", "ask")] {
        let world = World::new();
        let model = Model::playing([]);
        let mut editor = Editor::in_new_session(&world, &model, &["--mode", mode]);
        assert_eq!(
            editor.result("session/set_mode", json!({"sessionId": editor.session, "modeId": "plan"})),
            json!({})
        );
        let prompt = editor.say("A file.");
        let question = editor.question();
        assert_eq!(options(&question)[0], first);
        editor.answer(&question, "drop");
        assert_eq!(editor.stop_reason(prompt), "end_turn");
        assert_eq!(modes_told(&editor), ["plan", mode]);
        assert_eq!(model.count(), 1);
    }
}

#[test]
fn a_cancel_or_a_picked_mode_withdraws_the_offer_and_starts_no_work() {
    let world = World::new();
    let model = Model::playing([]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    let prompt = editor.say("/plan a file");
    editor.question();
    editor.cancel();
    assert_eq!(editor.stop_reason(prompt), "cancelled");
    let prompt = editor.say("/plan");
    editor.question();
    assert_eq!(editor.set("mode", "read-only")["result"]["configOptions"][0]["currentValue"], "read-only");
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    assert_eq!(model.count(), 1);
}

#[test]
fn a_plan_that_is_carried_out_in_a_draft_ends_in_its_review() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let mut editor = Editor::in_new_session(&world, &Model::playing([say("1. Write a."), write("a", "one")]), &[]);
    let asked = editor.turn("/plan a file", &["draft", "apply"]);
    assert_eq!(diffs(&world, &asked[1]), ["a: none → one"]);
    assert_eq!(world.get("a"), "one");
}

#[test]
fn the_users_own_plan_command_wins() {
    let world = World::new();
    world.put(".claude/commands/plan.md", "Sketch $ARGUMENTS.");
    let model = Model::playing([]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    editor.turn("/plan a shed", &[]);
    assert_has(&model.last(), &["Sketch a shed."]);
    assert_eq!(editor.updates(&["available_commands_update"])[0].to_string().matches("\"plan\"").count(), 1);
}

#[test]
fn each_question_of_the_model_is_a_card_on_its_call() {
    let world = World::new();
    let which_port = call("ask_user", json!({"question": "Which port?", "options": ["80", "8080"]}));
    let model = Model::playing([which_store(), which_port]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    let asked = editor.turn("Go.", &["2", "1"]);
    assert_eq!(asked[0]["title"], "Which store?");
    assert_eq!(asked[0]["toolCallId"], editor.calls()[0]["toolCallId"]);
    assert_eq!(editor.statuses(), "completed completed");
    assert_eq!(model.told(), ["[belay] The user answered: postgres", "[belay] The user answered: 80"]);
}

#[test]
fn a_question_that_needs_words_ends_the_turn_and_the_next_message_answers() {
    let world = World::new();
    let model = Model::playing([which_store(), call("ask_user", json!({"question": "In which folder?"}))]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    editor.turn("Go.", &["other"]);
    editor.turn("Plain files.", &[]);
    assert_eq!(editor.text().matches("send it as your next message").count(), 2);
    assert_has(&editor.text(), &["In which folder?"]);
    editor.turn("In data.", &[]);
    assert_has(&model.last(), &["Plain files.", "In data."]);
}

#[test]
fn no_answer_leaves_a_question_hanging() {
    let world = World::new();
    let model = Model::answering(|_| which_store());
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    for (mut reply, reason) in [
        (json!({"error": {"code": -32601, "message": "no such method"}}), "end_turn"),
        (json!({"result": {"outcome": {"outcome": "selected", "optionId": "7"}}}), "end_turn"),
        (json!({"result": {"outcome": {"outcome": "cancelled"}}}), "cancelled"),
    ] {
        let prompt = editor.say("Go.");
        reply["id"] = editor.question()["id"].take();
        editor.send(reply);
        assert_eq!(editor.stop_reason(prompt), reason);
    }
    let prompt = editor.say("Go.");
    let question = editor.question();
    editor.cancel();
    assert_eq!(editor.stop_reason(prompt), "cancelled");
    assert_eq!(
        editor.wait_for(|message| message["method"] == "$/cancel_request")["params"]["requestId"],
        question["id"]
    );
    editor.say("Go.");
    editor.question();
    assert_eq!(editor.quit(), Some(0));
}
