//! Permission requests: calls, previews, connections, budgets, drafts and reverts.

use std::net::TcpListener;

use super::editor::*;
use crate::support::*;

const DRAFT: [&str; 2] = ["--mode", "draft"];

fn world_with_a_file() -> World {
    let world = World::new();
    world.put("a.txt", "one\n");
    world
}

#[test]
fn an_edit_comes_as_a_masked_diff_and_the_answer_decides() {
    let world = World::new();
    let token = format!("ghp_{}", "Zq81".repeat(9));
    world.put("a.txt", format!("{token}\none\n"));
    let model = Model::playing([edit("a.txt", "one", "two"), edit("a.txt", "two", "three")]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    let asked = editor.turn("Count.", &["allow", "deny"]);
    assert!(diffs(&world, &asked[0])[0].ends_with("\ntwo"));
    assert_eq!(asked[0]["locations"], json!([{"path": world.project.join("a.txt"), "line": 2}]));
    assert_eq!(world.get("a.txt"), format!("{token}\ntwo\n"));
    assert_eq!(editor.statuses(), "completed failed");
    assert_eq!(editor.calls().iter().map(|call| diffs(&world, call).len()).collect::<Vec<_>>(), [1, 0]);
    assert_has(&model.told()[1], &["The user said no."]);
    assert_has(&editor.text(), &["Finished.\n\n> ", "1 file changed: M a.txt"]);
    assert!(!json!(editor.heard).to_string().contains(&token));
}

#[test]
fn only_an_offered_option_allows_a_call() {
    let world = World::new();
    let mut editor = Editor::in_new_session(&world, &Model::playing(["a", "b", "c"].map(|name| write(name, ""))), &[]);
    let prompt = editor.say("Write.");
    for mut reply in [
        json!({"error": {"code": -32601, "message": "no such method"}}),
        json!({"result": {"outcome": {"outcome": "selected", "optionId": "run"}}}),
        json!({"result": true}),
    ] {
        reply["id"] = editor.question()["id"].take();
        editor.send(reply);
    }
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    assert_eq!(editor.statuses(), "failed failed failed");
    assert!(world.tree().is_empty());
}

#[test]
fn always_adds_a_rule_which_a_command_removes() {
    let world = World::new();
    let script = [write("a", "1"), write("a", "2"), say("Done."), write("a", "3")];
    let mut editor = Editor::in_new_session(&world, &Model::playing(script), &[]);
    editor.turn("Write.", &["session"]);
    editor.turn("/rules", &[]);
    let text = editor.text().replace('\\', "");
    let rules = text.lines().filter_map(|line| line.strip_prefix("> allow ")?.split(" · ").next());
    for rule in rules {
        editor.turn(&format!("/rules remove {rule}"), &[]);
    }
    editor.turn("Again.", &["deny"]);
    assert_eq!(world.get("a"), "2");
}

#[test]
fn a_change_of_mode_leaves_a_question_standing_or_withdraws_it() {
    let world = world_with_a_file();
    let mut editor = Editor::in_new_session(&world, &Model::playing([edit("a.txt", "one", "two")]), &[]);
    let prompt = editor.say("Count.");
    let question = editor.question();
    for mode in ["ask", "auto"] {
        assert_eq!(editor.result("session/set_mode", json!({"sessionId": editor.session, "modeId": mode})), json!({}));
    }
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    let withdrawal = editor.wait_for(|message| message["method"] == "$/cancel_request");
    assert_eq!(withdrawal["params"]["requestId"], question["id"]);
    assert_eq!(editor.heard.iter().filter(|message| message["method"] == question["method"]).count(), 1);
    assert_eq!(editor.updates(&["current_mode_update"])[0]["currentModeId"], "auto");
    assert_eq!(diffs(&world, &editor.calls()[0]), ["a.txt: one → two"]);
}

#[test]
fn a_cancel_or_a_dismissed_question_ends_the_turn_and_a_late_answer_does_nothing() {
    let world = World::new();
    let mut editor = Editor::in_new_session(&world, &Model::playing([write("a", ""), write("b", "")]), &[]);
    let prompt = editor.say("Write.");
    let question = editor.question();
    editor.cancel();
    assert_eq!(editor.stop_reason(prompt), "cancelled");
    editor.answer(&question, "allow");

    let prompt = editor.say("Write.");
    let question = editor.question();
    editor.send(json!({"id": question["id"], "result": {"outcome": {"outcome": "cancelled"}}}));
    assert_eq!(editor.stop_reason(prompt), "cancelled");
    editor.turn("Hello.", &[]);
    assert!(world.tree().is_empty());
}

#[test]
fn a_previewed_command_comes_as_diffs() {
    if !has_sandbox("full") {
        return;
    }
    let world = world_with_a_file();
    let model = Model::playing([command("echo new > b.txt; rm a.txt; echo said-$((1+1))")]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    let prompt = editor.say("Go.");
    let question = editor.question();
    editor.answer(&question, "preview");
    let question = editor.question();
    let call = &question["params"]["toolCall"];
    assert_eq!(diffs(&world, call), ["a.txt: one → ", "b.txt: none → new"]);
    assert_has(&call["content"].to_string(), &["said-2", "Deleted: a.txt"]);
    assert!(world.has("a.txt") && !world.has("b.txt"));
    editor.answer(&question, "allow");
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    assert!(!world.has("a.txt") && world.has("b.txt"));
}

#[test]
fn a_connection_waits_for_the_editor() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    world.put("dial.py", format!("import socket\nsocket.create_connection(('127.0.0.1', {port}))\n"));
    let model = Model::playing([command("python3 dial.py"), command("python3 dial.py again")]);
    let mut editor = Editor::in_new_session(&world, &model, &["--mode", "auto"]);
    let asked = editor.turn("Dial.", &["deny", "allow"]);
    assert_has(&asked[0].to_string(), &["Connect to", &port.to_string(), "python3 dial.py"]);
    assert_eq!(editor.statuses(), "failed failed completed completed");
}

#[test]
fn a_budget_is_extended_or_ends_the_turn() {
    let world = world_with_a_file();
    let model = Model::playing([read("a.txt"), call("list_files", json!({}))]);
    let mut editor = Editor::in_new_session(&world, &model, &["--max-turns", "1"]);
    let prompt = editor.say("Look.");
    for option in ["continue", "stop"] {
        let question = editor.question();
        assert_has(&question.to_string(), &["--max-turns"]);
        editor.answer(&question, option);
    }
    assert_eq!(editor.stop_reason(prompt), "max_turn_requests");
    assert_eq!(model.count(), 2);
}

#[test]
fn a_draft_comes_as_diffs_and_is_kept_applied_or_discarded() {
    if !has_sandbox("full") {
        return;
    }
    let world = world_with_a_file();
    let model = Model::playing([edit("a.txt", "one", "two"), say("Done."), write("b.txt", "new")]);
    let mut editor = Editor::in_new_session(&world, &model, &DRAFT);
    let asked = editor.turn("Count.", &["keep"]);
    assert_eq!(diffs(&world, &asked[0]), ["a.txt: one → two"]);
    assert_eq!(world.get("a.txt"), "one\n");
    editor.turn("/diff", &["apply"]);
    assert_eq!(world.get("a.txt"), "two\n");

    editor.turn("More.", &["keep"]);
    editor.turn("/discard", &["discard"]);
    editor.turn("/apply", &[]);
    assert_has(&editor.text(), &["Discarded the draft", "No draft is pending"]);
    assert!(!world.has("b.txt"));
}

#[test]
fn a_draft_that_conflicts_with_a_save_is_offered_again_without_apply() {
    if !has_sandbox("full") {
        return;
    }
    let world = world_with_a_file();
    let mut editor = Editor::in_new_session(&world, &Model::playing([edit("a.txt", "one", "two")]), &DRAFT);
    let prompt = editor.say("Count.");
    let question = editor.question();
    world.put("a.txt", "my own\n");
    editor.answer(&question, "apply");
    assert_eq!(options(&editor.question()), ["resolve", "keep", "discard"]);
    editor.cancel();
    assert_eq!(editor.stop_reason(prompt), "cancelled");
    assert_eq!(world.get("a.txt"), "my own\n");
    assert_has(&editor.text(), &["The draft is pending"]);
}

#[test]
fn a_revert_shows_its_changes_first_and_can_be_undone() {
    let world = world_with_a_file();
    let model = Model::playing([write("b.txt", "new"), say("Done."), edit("a.txt", "one", "two")]);
    let mut editor = Editor::in_new_session(&world, &model, &["--mode", "auto"]);
    editor.turn("Write.", &[]);
    editor.turn("Count.", &[]);
    editor.turn("/diff", &[]);
    assert_eq!(diffs(&world, editor.calls().last().unwrap()), ["a.txt: one → two", "b.txt: none → new"]);
    editor.turn("/revert all", &["keep"]);
    let asked = editor.turn("/revert", &["revert"]);
    assert_eq!(diffs(&world, &asked[0]), ["a.txt: one → two"]);
    assert_eq!((world.get("a.txt"), world.get("b.txt")), ("one\n".into(), "new".into()));
    editor.turn("/revert undo", &[]);
    editor.turn("/revert ./b.txt", &[]);
    assert!(world.get("a.txt") == "two\n" && !world.has("b.txt"));
}
