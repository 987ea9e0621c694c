//! Delegates and attempts.

use super::editor::*;
use crate::support::*;

fn titles(editor: &Editor) -> Vec<String> {
    editor.calls().iter().map(|call| call["title"].as_str().unwrap().into()).collect()
}

#[test]
fn a_delegates_calls_and_questions_say_whose_they_are_and_its_words_stay_out_of_the_answer() {
    let world = World::new();
    world.put("a", "one");
    let asking = call("ask_user", json!({"question": "Which store?", "options": ["sqlite", "postgres"]}));
    let part = vec![Reply { text: "Musing.".into(), ..read("a") }, asking, say("Found it.")];
    let model = Model::casting([(LEAD, vec![reader("PART"), say("All done.")]), ("PART", part)]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    let asked = editor.turn(LEAD, &["2"]);
    assert_eq!(asked[0]["title"], "delegate-1 asks: Which store?");
    assert_has(&model.last_of("PART").results()[1], &["postgres"]);
    assert_eq!(editor.text(), "All done.");
    let listed = ["delegate-1 (scripted): PART", "delegate-1: Read a", "delegate-1: Which store?"];
    assert_eq!(titles(&editor), listed);
    assert_eq!(editor.statuses(), "completed completed completed");
    assert_has(&editor.calls()[0].to_string(), &["Found it."]);

    editor.quit();
    let mut later = Editor::connect(&world, &model, &[]);
    later.reopen("session/load", &editor.session);
    assert_eq!(titles(&later), listed);
}

#[test]
fn a_writers_work_is_a_request_with_diffs() {
    if !has_sandbox("full") {
        return;
    }
    for (answer, content) in [("allow", "two"), ("deny", "one")] {
        let world = World::new();
        world.put("a", "one");
        let model = Model::casting([(LEAD, vec![writer("PART")]), ("PART", vec![command("printf two > a")])]);
        let mut editor = Editor::in_new_session(&world, &model, &[]);
        let asked = editor.turn(LEAD, &[answer]);
        assert_eq!(asked[0]["title"], "Take in the work of delegate-1: PART");
        assert_eq!(diffs(&world, &asked[0]), ["a: one → two"]);
        assert_eq!(world.get("a"), content);
        assert_eq!(diffs(&world, &editor.calls()[0]).len(), usize::from(answer == "allow"));
    }
}

#[test]
fn attempts_are_calls_and_end_in_the_review_of_the_best() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let model = Model::attempting([("long", "seq 5 > a"), ("short", "echo 1 > a")]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    editor.turn("/attempts 9 count", &[]);
    assert_has(&editor.text(), &["N from 1 to 8"]);
    let asked = editor.turn("/attempts long,short count", &["apply"]);
    assert_eq!(diffs(&world, &asked[0]), ["a: none → 1"]);
    assert_eq!(world.get("a"), "1\n");
    let listed = titles(&editor).join("\n");
    assert_has(&listed, &["attempt-1 (long): count", "attempt-2 (short): count", "attempt-1: seq 5 > a"]);
    assert_eq!(editor.statuses(), ["completed"; 5].join(" "));
    assert_has(&editor.text(), &["Done by short.", "Attempt 2 (best)"]);
    assert!(!editor.text().contains("Done by long."));
}
