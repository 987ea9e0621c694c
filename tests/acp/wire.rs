//! Bad messages, and the end of the input.

use serde_json::Value;

use super::editor::*;
use crate::support::*;

#[test]
fn each_bad_message_gets_its_error_and_the_session_goes_on() {
    let world = World::new();
    let mut editor = Editor::in_new_session(&world, &Model::playing([]), &[]);
    for (line, code) in [
        (b"{not json".to_vec(), -32700),
        (b"\"\xff\"".to_vec(), -32700),
        (b"[".repeat(100_000), -32700),
        (b"[]".to_vec(), -32600),
        (br#"{"jsonrpc":"2.0"}"#.to_vec(), -32600),
        (br#"{"jsonrpc":"2.0","id":{},"method":"initialize"}"#.to_vec(), -32600),
        (vec![b'a'; 64_000_001], -32600),
    ] {
        editor.write(&line);
        assert_eq!(editor.response(Value::Null)["error"]["code"], code);
    }
    let session = editor.session.clone();
    let audio = json!([{"type": "audio", "data": "", "mimeType": "audio/wav"}]);
    for (method, params, code, words) in [
        ("no/such", json!({}), -32601, "no/such"),
        ("initialize", json!({"protocolVersion": "one"}), -32602, "integer"),
        ("session/new", json!({}), -32602, "cwd"),
        ("session/new", json!({"cwd": "project", "mcpServers": []}), -32602, "absolute"),
        ("session/new", json!({"cwd": world.project.join("gone"), "mcpServers": []}), -32602, "cannot open"),
        ("session/load", json!({"cwd": world.project, "sessionId": ""}), -32002, "no session"),
        ("session/list", json!({"cursor": "x"}), -32602, "cursor"),
        ("session/prompt", json!({"sessionId": "other", "prompt": []}), -32002, "no session"),
        ("session/prompt", json!({"sessionId": session, "prompt": []}), -32602, "empty"),
        ("session/prompt", json!({"sessionId": session, "prompt": audio}), -32602, "audio"),
        ("session/set_mode", json!({"sessionId": session, "modeId": "wild"}), -32602, "read-only, ask"),
    ] {
        let error = editor.request(method, params)["error"].take();
        assert_eq!(error["code"], code, "{method}");
        assert_has(error["message"].as_str().unwrap(), &[words]);
    }
    editor.send(json!({"method": "no/such"}));
    editor.send(json!({"id": 77, "result": {}}));
    editor.turn("Hello.", &[]);
    assert_has(&editor.text(), &["Finished."]);
    assert_eq!(editor.quit(), Some(0));
}

#[test]
fn requests_that_were_sent_before_the_input_closed_are_answered() {
    let world = World::new();
    let mut editor = Editor::start(&world, &Model::playing([]).flags());
    let newer = editor.begin("initialize", json!({"protocolVersion": 2}));
    let opening = editor.begin("session/new", json!({"cwd": world.project, "mcpServers": []}));
    assert_eq!(editor.quit(), Some(0));
    assert_eq!(editor.response(newer)["result"]["protocolVersion"], 1);
    assert!(editor.response(opening)["result"]["sessionId"].is_string());
}

#[test]
fn a_closed_input_or_a_signal_stops_the_command_and_keeps_the_session() {
    for is_signalled in [false, true] {
        let world = World::new();
        let sleep = Sleep::new();
        let mut editor = Editor::in_new_session(&world, &Model::playing([command(&sleep.to_string())]), &SHELL);
        let prompt = editor.say("Wait.");
        sleep.wait(true);
        if is_signalled {
            signal(editor.belay.id(), rustix::process::Signal::TERM);
            assert_eq!(editor.stop_reason(prompt), "cancelled");
        }
        assert_eq!(editor.quit(), Some(0));
        sleep.wait(false);
        assert_eq!(world.belay(&["log", "--json"]).lines()[0]["status"], "cancelled");
    }
}

#[test]
fn what_is_wrong_with_the_settings_or_the_model_reaches_the_editor() {
    let world = World::new();
    let model = Model::playing([fail(400, "invalid_request_error", "no such luck")]);
    let mut editor = Editor::connect(&world, &model, &[]);
    world.configure("mode = 7");
    let refused = editor.request("session/new", json!({"cwd": world.project, "mcpServers": []}));
    assert_has(refused["error"]["message"].as_str().unwrap(), &["config.toml"]);
    world.configure("");
    editor.new_session(json!([]));
    let prompt = editor.say("Hello.");
    assert_has(editor.response(prompt)["error"]["message"].as_str().unwrap(), &["no such luck"]);
    editor.turn("Again.", &[]);
    assert_eq!(world.belay(&["acp", "--continue"]).code, 2);
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let world = World::new();
    let input = std::fs::File::open(world.put("input", "{}\n")).unwrap();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let run = Run::of(world.program(BINARY).arg("acp").stdin(input).stdout(full));
    assert_eq!(run.code, 1);
    assert_has(&run.stderr, &["cannot write to the editor"]);
}
