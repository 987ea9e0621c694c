//! What goes into a turn, and what comes out of it.

use base64::Engine;
use serde_json::Value;

use super::editor::*;
use crate::support::*;

#[test]
fn a_running_command_shows_its_output_and_a_cancel_ends_it_and_what_is_queued() {
    let world = World::new();
    let sleep = Sleep::new();
    let model = Model::playing([command(&format!("echo step-$((1+1)); {sleep}"))]);
    let mut editor = Editor::in_new_session(&world, &model, &SHELL);
    let first = editor.say("Wait.");
    editor.wait_for(|message| message["params"]["update"]["content"].to_string().contains("step-2"));
    assert_eq!(editor.statuses(), "in_progress");
    let second = editor.say("And then.");
    editor.cancel();
    assert_eq!([editor.stop_reason(first), editor.stop_reason(second)], ["cancelled"; 2]);
    sleep.wait(false);
    assert_eq!((editor.statuses(), model.count()), ("failed".into(), 1));
}

#[test]
fn calls_that_ran_unasked_have_kinds_locations_and_diffs() {
    let world = World::new();
    world.put("a.txt", "one\ntwo\n");
    let script = [
        call("read_file", json!({"path": "a.txt", "offset": 2})),
        command("echo new > b.txt; printf '\\0\\1' > c.bin; echo '```'"),
    ];
    let mut editor = Editor::in_new_session(&world, &Model::playing(script), &SHELL);
    editor.turn("Look.", &[]);
    let calls = editor.calls();
    assert_eq!([&calls[0]["kind"], &calls[0]["title"], &calls[1]["kind"]], ["read", "Read a.txt", "execute"]);
    assert_eq!(calls[0]["locations"], json!([{"path": world.project.join("a.txt"), "line": 2}]));
    assert_eq!(diffs(&world, &calls[1]), ["b.txt: none → new"]);
    assert_eq!(calls[1]["content"][0]["content"]["text"], "````\n```\n````");
    assert_has(&calls[1].to_string(), &["not shown", "c.bin"]);
}

#[test]
fn links_texts_and_images_reach_the_model_unless_they_are_hidden() {
    let world = World::new();
    world.configure("deny = ['read_file(secret.txt)']\nmodels.scripted.images = true");
    world.put("a b.txt", "linked-text");
    world.put("other.txt", "unasked-text");
    world.put("secret.txt", "hidden-text");
    let mut png = Vec::new();
    png::Encoder::new(&mut png, 1, 1).write_header().unwrap().write_image_data(&[0]).unwrap();
    let image = base64::engine::general_purpose::STANDARD.encode(png);
    let token = format!("ghp_{}", "Zq81".repeat(9));
    let uri = |name: &str| format!("file://{}/{name}", world.project.display());
    let link = |name: &str| json!({"type": "resource_link", "name": name, "uri": uri(name)});
    let embedded = |name: &str, text: &str| json!({"type": "resource", "resource": {"uri": uri(name), "text": text}});
    let model = Model::playing([]);
    let mut editor = Editor::in_new_session(&world, &model, &[]);
    let prompt = editor.begin_prompt(json!([
        {"type": "text", "text": "Compare"},
        link("a%20b.txt"),
        link("secret.txt"),
        embedded("unsaved.txt#L1:2", &format!("selected-text @other.txt {token}")),
        embedded("secret.txt", "hidden-text"),
        {"type": "image", "mimeType": "image/png", "data": image},
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
    ]));
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    let sent = model.last();
    assert_has(&sent, &["linked-text", "[unsaved.txt#L1:2]", "selected-text", &image]);
    assert!(!sent.contains("hidden-text") && !sent.contains("unasked-text") && !sent.contains(&token));
    assert_has(&editor.text(), &["it is hidden from the model", "not a PNG"]);
}

#[test]
fn commands_are_listed_and_carried_out() {
    let world = World::new();
    world.put(".belay/prompts/greet.md", "Greet $ARGUMENTS warmly.");
    let model = Model::playing([]);
    let mut editor = Editor::in_new_session(&world, &model, &SHELL);
    editor.turn("!echo own-$((1+1))", &[]);
    let listed = editor.updates(&["available_commands_update"])[0].to_string();
    assert_has(&listed, &["\"compact\"", "\"greet\"", "Greet $ARGUMENTS warmly."]);
    editor.turn("/greet the world", &[]);
    assert_has(&model.last(), &["Greet the world warmly.", "own-2"]);
    for text in ["/context", "/mcp", "/mode read-only", "/export out.md", "/gret", "!!ls"] {
        editor.turn(text, &[]);
    }
    let told = ["tokens are used", "no MCP server", "The mode is now read-only", "Did you mean /greet?", "terminal"];
    assert_has(&editor.text(), &told);
    assert_has(&world.get("out.md"), &["Greet the world warmly."]);
    assert_eq!(model.count(), 1);
}

#[test]
fn the_model_and_the_effort_are_options_and_usage_is_told() {
    let world = World::new();
    let model = Model::playing([]);
    let mut editor = Editor::in_new_session(&world, &model, &["--no-sandbox"]);
    let has_models = |message: &Value| message.to_string().contains("\"value\":\"small\"");
    if !editor.heard.iter().any(has_models) {
        editor.wait_for(has_models);
    }
    assert_has(editor.set("mode", "draft")["error"]["message"].as_str().unwrap(), &["full sandbox"]);
    editor.set("model", "small");
    let options = editor.set("effort", "high")["result"]["configOptions"].take();
    let current: Vec<_> = options.as_array().unwrap().iter().map(|option| &option["currentValue"]).collect();
    assert_eq!(current, ["ask", "small", "high"]);
    editor.turn("Hello.", &[]);
    assert_has(&model.last(), &["\"model\":\"small\"", "\"reasoning_effort\":\"high\""]);
    let usage = editor.updates(&["usage_update"])[0];
    assert!(usage["size"] == 9000 && usage["used"].as_u64() > Some(0), "{usage}");
}

#[test]
fn the_editors_server_gets_its_settings_to_the_letter_and_its_calls_ask() {
    let world = World::new();
    let model = Model::playing([call("docs__say_hello", json!({}))]);
    let mut editor = Editor::connect(&world, &model, &[]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp-server.sh");
    let env = json!([{"name": "WHO", "value": "${HOME}"}]);
    editor.new_session(json!([{"name": "docs", "command": "/bin/sh", "args": [script], "env": env}]));
    let is_ready = || {
        editor.turn("/mcp", &[]);
        editor.text().contains("docs: ready")
    };
    wait_until(is_ready, || "the server".into());
    editor.turn("Greet.", &["allow"]);
    assert_has(&model.told()[0], &["hello ${HOME}"]);
}
