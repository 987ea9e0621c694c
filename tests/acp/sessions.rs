//! Listing, loading and closing sessions, and several at once.

use super::editor::*;
use crate::support::*;

const AUTO: [&str; 2] = ["--mode", "auto"];

#[test]
fn a_session_is_listed_and_loaded_with_its_past_or_resumed_without() {
    let world = World::new();
    world.put("a.txt", "one\n");
    let model = Model::playing([edit("a.txt", "one", "two"), say("Counted.")]);
    let mut first = Editor::in_new_session(&world, &model, &AUTO);
    first.turn("Count on.", &[]);
    assert_eq!(first.updates(&["session_info_update"])[0]["title"], "Count on.");

    let mut editor = Editor::connect(&world, &model, &[]);
    let listed = editor.result("session/list", json!({"cwd": world.project}))["sessions"][0].take();
    assert_eq!([&listed["sessionId"], &listed["title"]], [&*first.session, "Count on."]);
    assert!(listed["updatedAt"].as_str().unwrap().ends_with('Z'));
    assert_has(&editor.reopen("session/load", &first.session).to_string(), &["another Belay has it open"]);
    first.result("session/close", json!({"sessionId": first.session}));

    assert_eq!(editor.reopen("session/resume", &first.session)["result"]["modes"]["currentModeId"], "ask");
    assert!(editor.text().is_empty() && editor.calls().is_empty());
    assert!(editor.reopen("session/load", &first.session)["result"].is_object());
    assert_eq!(editor.updates(&["user_message_chunk"])[0]["content"]["text"], "Count on.");
    assert_has(&editor.text(), &["Counted.", "1 file changed"]);
    assert_eq!(diffs(&world, &editor.calls()[0]), ["a.txt: one → two"]);
    editor.turn("And now?", &[]);
    assert_has(&model.last(), &["Count on.", "Counted.", "And now?"]);
}

#[test]
fn a_long_list_comes_in_pages() {
    let world = World::new();
    let model = Model::playing([]);
    world.run_with(&model, &[]);
    let session = world.session();
    let journal = std::fs::read(session.join("journal.jsonl")).unwrap();
    for number in 0..100 {
        world.put(session.with_file_name(format!("{number:010}")).join("journal.jsonl"), &journal);
    }
    let mut editor = Editor::connect(&world, &model, &[]);
    let first = editor.result("session/list", json!({"cwd": world.project}));
    let second = editor.result("session/list", json!({"cwd": world.project, "cursor": first["nextCursor"]}));
    assert_eq!([&first, &second].map(|page| page["sessions"].as_array().unwrap().len()), [100, 1]);
    assert!(second["nextCursor"].is_null());
}

#[test]
fn one_session_works_while_another_does_and_neither_takes_the_others_change_for_its_own() {
    let world = World::new();
    let waits = command("echo step-$((1+1)); until test -e theirs.txt; do sleep 0.05; done");
    let mut script = [waits, write("theirs.txt", "new")].into_iter();
    let model = Model::answering(move |_| script.next().unwrap_or_else(|| say("Finished.")));
    let mut editor = Editor::in_new_session(&world, &model, &[&AUTO[..], &SHELL].concat());
    let first = editor.session.clone();
    let waiting = editor.say("Wait.");
    editor.wait_for(|message| message["params"]["update"]["content"].to_string().contains("step-2"));
    editor.new_session(json!([]));
    editor.turn("Write.", &[]);
    assert_has(&editor.text(), &["Another Belay", "A theirs.txt"]);
    editor.session = first;
    assert_eq!(editor.stop_reason(waiting), "end_turn");
    assert!(!editor.text().contains("A theirs.txt"), "{}", editor.text());
}

#[test]
fn a_project_that_is_opened_through_a_link_keeps_the_editors_paths_and_further_folders() {
    let world = World::new();
    let link = world.home.join("link");
    std::os::unix::fs::symlink(&world.project, &link).unwrap();
    let beside = world.outside.join("b.txt");
    let model = Model::playing([write("a.txt", "1"), write(beside.to_str().unwrap(), "2")]);
    let mut editor = Editor::connect(&world, &model, &[]);
    let set_up = json!({"cwd": link, "additionalDirectories": [world.outside], "mcpServers": []});
    editor.session = editor.result("session/new", set_up)["sessionId"].as_str().unwrap().into();
    let asked = editor.turn("Write.", &["allow", "allow"]);
    assert_eq!(
        json!([asked[0]["locations"][0]["path"], asked[1]["locations"][0]["path"]]),
        json!([link.join("a.txt"), beside])
    );
    assert!(beside.exists());
}
