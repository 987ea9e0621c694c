//! Hooks, as an editor sees them.

use serde_json::Value;

use super::editor::*;
use crate::support::*;

fn titles(editor: &Editor) -> Vec<Value> {
    editor.calls().into_iter().map(|mut call| call["title"].take()).collect()
}

#[test]
fn a_hook_is_a_call_of_its_own_and_its_change_is_in_the_edits_diff() {
    let world = World::new();
    world.configure("[[hooks.PostToolUse]]\nmatcher = 'Write'\ncommand = 'echo two >> a'");
    let mut editor = Editor::in_new_session(&world, &Model::playing([write("a", "one\n")]), &[]);
    editor.turn("Write.", &["allow"]);
    assert_eq!(titles(&editor), ["Write a", "Hook PostToolUse: echo two >> a"]);
    assert_eq!(editor.statuses(), "completed completed");
    assert_eq!(diffs(&world, &editor.calls()[0]), ["a: none → one\ntwo"]);
}

#[test]
fn in_a_loaded_session_a_message_comes_before_its_hook() {
    let world = World::new();
    world.configure("[[hooks.UserPromptSubmit]]\ncommand = 'true'");
    let model = Model::playing([]);
    let mut first = Editor::in_new_session(&world, &model, &[]);
    first.turn("One.", &[]);
    first.turn("Two.", &[]);
    first.quit();
    let mut editor = Editor::connect(&world, &model, &[]);
    editor.reopen("session/load", &first.session);
    let past = editor.updates(&["user_message_chunk", "tool_call"]);
    let kinds: Vec<_> = past.iter().map(|update| &update["sessionUpdate"]).collect();
    assert_eq!(kinds, ["user_message_chunk", "tool_call"].repeat(2));
}

#[test]
fn a_notifier_hears_of_the_models_question() {
    let world = World::new();
    world.configure("[[hooks.Notification]]\nmatcher = 'permission_prompt'\ncommand = 'cat > note; mv note heard'");
    let model = Model::playing([call("ask_user", json!({"question": "Which?", "options": ["This"]}))]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    editor.say("Go.");
    wait_until(|| world.has("heard"), || "the hook".into());
    assert_has(&world.get("heard"), &["Belay has a question for you"]);
}

#[test]
fn a_hooks_answer_withdraws_the_editors_question() {
    let world = World::new();
    let answer = json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}});
    world.configure(format!("[[hooks.PermissionRequest]]\ncommand = '''echo '{answer}' '''"));
    let mut editor = Editor::in_new_session(&world, &Model::playing([write("a", "")]), &[]);
    editor.turn("Write.", &[]);
    let question = editor.question();
    assert_eq!(
        editor.wait_for(|message| message["method"] == "$/cancel_request")["params"]["requestId"],
        question["id"]
    );
    assert!(world.has("a"));
}
