//! Around a session, a message, an answer and a compaction.

use super::*;

#[test]
fn a_run_goes_from_the_sessions_start_to_its_end() {
    let world = with_own(json!({
        "SessionStart": on("startup|resume", &format!("{KEEP}; echo the branch is main")),
        "UserPromptSubmit": on("", &format!("{KEEP}; echo it is Tuesday")),
        "Stop": on("", KEEP),
        "SessionEnd": on("", KEEP),
    }));
    let model = Model::playing([]);
    let run = world.run_with(&model, &[]);
    assert_has(&model.last(), &["the branch is main", "it is Tuesday"]);
    assert_eq!(each(&world, "hook_event_name"), "SessionStart UserPromptSubmit Stop SessionEnd");
    assert_eq!([each(&world, "prompt"), each(&world, "last_assistant_message")], ["Do the task.", "Finished."]);
    assert_eq!(heard(&world)[0]["session_id"], run.events("session")[0]["id"]);
    world.run_with(&model, &["--continue"]);
    assert_eq!(each(&world, "source"), "startup resume");
    world.belay(&["revert"]);
    assert!(!world.has("heard"));
}

#[test]
fn a_blocked_message_reaches_no_model_even_after_resuming() {
    let world = with_own(json!({"UserPromptSubmit": on("", "[ -e open ] || { echo not now >&2; exit 2; }")}));
    let model = Model::playing([]);
    let run = world.run_with(&model, &[]);
    assert_eq!((run.code, model.count()), (1, 0));
    assert_eq!(run.end()["text"], "A hook blocked your message: not now");
    world.put("open", "");
    assert_eq!(world.run_with(&model, &["--continue"]).code, 0);
    assert_eq!(model.last().matches("Do the task.").count(), 1);
}

#[test]
fn a_blocked_message_during_a_task_goes_back_to_the_user() {
    let world = with_own(json!({"UserPromptSubmit": on("", "grep -q hush-hush && echo not that >&2 && exit 2; true")}));
    let model = Model::playing([command("touch began; until [ -e go ]; do sleep 0.05; done")]);
    let mut screen = world.screen(&model, &["--mode", "auto", "--allow", "run_command"]);
    screen.until(|| world.has("began"));
    screen.say("hush-hush");
    screen.see(&["sent next"]);
    world.put("go", "");
    screen.see(&["Finished.", "blocked your message: not that", "hush-hush"]);
    assert!(!model.everything().contains("hush-hush"));
}

#[test]
fn a_stop_hook_sends_the_model_back_but_not_for_ever() {
    let world = with_own(json!({"Stop": on("", &format!("{KEEP}; echo write the news >&2; exit 2"))}));
    let model = Model::playing([]);
    let run = world.run_with(&model, &[]);
    assert_eq!((run.code, model.count()), (0, 9));
    assert_has(&model.last(), &["A Stop hook says:\\nwrite the news"]);
    assert_eq!([&heard(&world)[0]["stop_hook_active"], &heard(&world)[1]["stop_hook_active"]], [false, true]);
    assert_eq!(run.report()["warnings"], json!(["A Stop hook still objects after 8 tries: write the news"]));
}

#[test]
fn the_check_sees_what_a_stop_hook_has_changed() {
    let world = with_own(json!({"Stop": on("", "touch formatted")}));
    assert_eq!(world.run([], &["--check", "test -e formatted"]).0.report()["verified"], true);
}

#[test]
fn a_hook_can_read_the_transcript() {
    at_each_level(|world, _| {
        let copy = "import json, shutil, sys; shutil.copyfile(json.load(sys.stdin)['transcript_path'], 'heard')";
        let hook = json!([{"command": "python3", "args": ["-c", copy]}]);
        set_own(&world, json!({"PreToolUse": hook, "Stop": hook}));
        world.run([write("a", "")], &[]);
        assert_eq!(each(&world, "type"), "user assistant user assistant");
        assert_eq!(heard(&world)[1]["message"]["content"][0]["name"], "Write");
        assert_eq!(heard(&world)[3]["message"]["content"], json!([{"type": "text", "text": "Finished."}]));
    });
}

#[test]
fn a_compaction_and_a_new_session_are_announced() {
    let world = with_own(json!({
        "PreCompact": on("manual", KEEP),
        "SessionStart": [{"command": KEEP}, {"matcher": "compact", "command": "echo remember the port"}],
        "SessionEnd": on("", KEEP),
    }));
    let model =
        Model::playing(["Answer one.", "Answer two.", "The summary.", "Answer three.", "Answer four."].map(say));
    let mut screen = world.screen(&model, &[]);
    screen.see(&["Answer one.", "ready"]);
    for (typed, shown) in
        [("second", "Answer two."), ("/compact tests", "summarised the earlier work"), ("third", "Answer three.")]
    {
        screen.say(typed);
        screen.see(&[shown, "ready"]);
    }
    assert_has(&model.last(), &["remember the port"]);
    screen.say("/new");
    screen.until(|| !screen.text().contains("Answer three."));
    screen.say("fourth");
    screen.see(&["Answer four."]);
    assert_eq!(each(&world, "source"), "startup compact clear");
    assert_eq!([each(&world, "custom_instructions"), each(&world, "reason")], ["tests", "clear"]);
}

#[test]
fn nothing_waits_for_an_async_hook_and_its_context_comes_later() {
    let context = answering(json!({"hookSpecificOutput": {"additionalContext": "late words"}}));
    let slow = format!("until [ -e b ]; do sleep 0.05; done; touch by-hook; {context}");
    let world = with_own(json!({"PostToolUse": [{"command": slow, "async": true, "if": "Write(./a)"}]}));
    let mut script = [write("a", ""), write("b", "")].into_iter();
    let mut rounds = 0;
    let model = Model::answering(move |request| {
        rounds += 1;
        let has_heard = request.body.to_string().contains("late words");
        script
            .next()
            .unwrap_or_else(|| if has_heard { say("Heard.") } else { command(&format!("sleep 0.2; echo {rounds}")) })
    });
    let run = world.run_with(&model, &SHELL);
    assert_eq!(run.end()["text"], "Heard.");
    assert_has(&run.report()["changed"].to_string(), &["by-hook"]);
}
