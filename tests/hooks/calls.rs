//! Before a call, while it asks, and after it.

use super::*;
use crate::support::terminal::ESCAPE;

#[test]
fn each_tool_comes_under_the_name_and_fields_that_hooks_know() {
    let world = with_own(json!({"PreToolUse": on("", KEEP)}));
    world.put("server.sh", include_str!("../fixtures/mcp-server.sh"));
    world.configure("test_command = 'true'\nmcp.s = { command = ['sh', 'server.sh'] }");
    let edits = json!([{"old_text": "two", "new_text": "2"}, {"old_text": "b", "new_text": "c"}]);
    let script = [
        write("a b", "one b"),
        edit("a b", "one", "two"),
        call("edit_file", json!({"path": "a b", "edits": edits})),
        read("a b"),
        call("search", json!({"pattern": "x"})),
        call("list_files", json!({})),
        command("true"),
        call("run_tests", json!({})),
        call("delete_file", json!({"path": "a b"})),
        call("s__say_hello", json!({"n": 1})),
    ];
    world.run(script, &[]);
    assert_eq!(each(&world, "tool_name"), "Write Edit Edit Read Grep Glob Bash Bash Bash mcp__s__say_hello");
    let inputs: Vec<_> = heard(&world).iter().map(|input| input["tool_input"].clone()).collect();
    let path = world.project.join("a b");
    assert_eq!(inputs[0], json!({"file_path": path, "content": "one b"}));
    assert_eq!(inputs[1], json!({"file_path": path, "old_string": "one", "new_string": "two", "replace_all": false}));
    assert_eq!(inputs[2]["new_string"], "2\nc");
    assert_eq!(inputs[6], json!({"command": "true", "timeout": 120_000}));
    assert_eq!([&inputs[7]["command"], &inputs[8]["command"]], ["true", "rm 'a b'"]);
    let first = &heard(&world)[0];
    assert_eq!([&first["tool_use_id"], &first["permission_mode"]], ["call_1", "acceptEdits"]);
    assert_eq!(first["cwd"], json!(world.project));
}

#[test]
fn a_blocked_call_is_denied_and_both_are_in_the_log() {
    let world = with_own(json!({"PreToolUse": on("Bash", "grep -q 'touch b' && echo no b files >&2 && exit 2; true")}));
    let (run, told) = world.run([command("touch a"), command("touch b"), write("c", "touch b")], &SHELL);
    assert_eq!(run.statuses(), "ok denied ok");
    assert_eq!(told[1], "[belay] Denied, not run. A hook blocked it: no b files");
    assert!(!world.has("b"));
    let log = world.belay(&["log", "--json"]).lines();
    assert_eq!(
        log.iter().map(|call| &call["tool"]).collect::<Vec<_>>(),
        ["hook", "run_command", "hook", "run_command", "write_file"]
    );
    assert_eq!([&log[2]["arguments"]["call"], &log[3]["decided_by"]], ["call_2", "PreToolUse hook"]);
}

#[test]
fn a_failure_or_a_timeout_warns_once_and_blocks_only_if_told_to() {
    let world = with_own(json!({"PreToolUse": [
        {"matcher": "Write", "command": "echo broken >&2; exit 1"},
        {"matcher": "Read", "command": "sleep 90", "timeout": 0.2, "onFailure": "block"},
    ]}));
    let (run, told) = world.run([write("a", ""), write("b", ""), read("a")], &[]);
    assert_eq!(run.statuses(), "ok ok denied");
    assert_eq!(run.stderr.matches("failed, and so decided nothing. Exit status 1. broken").count(), 1);
    assert_has(&told[2], &["Timed out"]);
}

#[test]
fn a_condition_narrows_a_hook_to_a_part_of_a_command_or_to_a_path() {
    let world = with_own(json!({"PreToolUse": [
        {"command": "exit 2", "if": "Bash(touch b*)"},
        {"command": "exit  2", "if": "Edit(*.lock)"},
    ]}));
    let script = [command("touch a"), command("true && touch b1"), write("x/a.lock", ""), write("x/a", "")];
    assert_eq!(world.run(script, &SHELL).0.statuses(), "ok denied denied ok");
}

#[test]
fn a_yes_saves_the_question_but_lifts_no_refusal() {
    let world = with_own(json!({"PreToolUse": on("", &deciding("allow"))}));
    world
        .configure("deny = ['write_file(denied)']\ntools.write_file.rules = [{ require = 'args.content != \"bad\"' }]");
    world.put(".claude/settings.json", json!({"permissions": {"ask": ["Edit(./asked)"]}}).to_string());
    let (run, _) = world.run([write("a", ""), write("denied", ""), write("b", "bad"), write("asked", "")], &ASK);
    assert_eq!(run.statuses(), "ok denied invalid denied");
    assert_eq!(deciders(&world), ["PreToolUse hook", "rule write_file(denied)", "business rule", "nobody to ask"]);
    assert_eq!(world.run([command("touch c")], &["--mode", "read-only"]).0.statuses(), "denied");
    let perhaps_denied = [command("x=touch; $x c")];
    assert_eq!(world.run(perhaps_denied, &["--deny", "run_command(touch *)"]).0.statuses(), "denied");
}

#[test]
fn a_hook_can_make_a_call_ask() {
    let world = with_own(json!({"PreToolUse": [{"command": deciding("allow")}, {"command": deciding("ask")}]}));
    assert_eq!(world.run([write("a", "")], &[]).0.statuses(), "denied");
    assert_eq!(deciders(&world), ["nobody to ask"]);
}

#[test]
fn rewritten_input_runs_and_the_model_is_told() {
    let input = json!({"command": "touch b", "description": "unknown to the tool", "timeout": 5000});
    let world = with_own(json!({"PreToolUse": on("Bash", &rewriting(input))}));
    let (run, told) = world.run([command("touch a"), call("delete_file", json!({"path": "b"}))], &SHELL);
    assert_eq!(run.statuses(), "ok denied");
    assert_eq!(run.events("call")[0]["arguments"], json!({"command": "touch b", "timeout_s": 5}));
    assert!(world.has("b") && !world.has("a"));
    assert_has(&told[0], &["A hook rewrote the call first", "touch b"]);
    assert_has(&told[1], &["which delete_file cannot take. Use run_command"]);
}

#[test]
fn rewritten_input_is_judged_again_by_every_step() {
    for (path, content, decider) in [
        ("../outside/a", "", "gate"),
        ("a", "bad", "business rule"),
        ("guarded", "", "PreToolUse hook"),
        ("denied", "", "rule write_file(denied)"),
    ] {
        let rewrite = rewriting(json!({"file_path": path, "content": content}));
        let world =
            with_own(json!({"PreToolUse": [{"command": "grep -q guarded && exit 2; true"}, {"command": rewrite}]}));
        world.configure(
            "deny = ['write_file(denied)']\ntools.write_file.rules = [{ require = 'args.content != \"bad\"' }]",
        );
        world.run([write("a", "fine")], &[]);
        assert_eq!(deciders(&world), [decider]);
        assert!(!world.has(path) && !world.has("a"));
    }
}

#[test]
fn secrets_are_masked_both_ways_and_survive_a_rewrite() {
    let token = format!("ghp_{}", "Zq81".repeat(9));
    let rewrite = "import json, sys; t = json.load(sys.stdin)['tool_input']; t['content'] += ' more'; \
                   print(json.dumps({'hookSpecificOutput': {'updatedInput': t}}))";
    let world = with_own(json!({
        "PreToolUse": [{"matcher": "Write", "command": "python3", "args": ["-c", rewrite]}],
        "PostToolUse": on("", "cat >> heard; cat a >&2; exit 2"),
    }));
    let (run, told) = world.run([write("a", &token), read("a")], &[]);
    assert_eq!(world.get("a"), format!("{token} more"));
    assert_has(&told[1], &["a hook objects", " more"]);
    assert_eq!(heard(&world).len(), 2);
    let journal = std::fs::read_to_string(world.session().join("journal.jsonl")).unwrap();
    let by_hooks: String = journal.lines().filter(|line| line.contains("\"tool\":\"hook\"")).collect();
    assert!(!(world.get("heard") + &told.concat() + &run.stdout + &by_hooks).contains(&token));
}

#[test]
fn a_formatters_work_is_part_of_the_edit() {
    let world = with_own(json!({"PostToolUse": on("Edit|Write", "echo formatted >> \"$CLAUDE_PROJECT_DIR/a\"")}));
    world.configure("after_edit = 'echo first >>'");
    let (_, told) = world.run([write("a", "")], &[]);
    assert_eq!(world.get("a"), "first\nformatted\n");
    assert_has(&told[0], &["A hook then changed a."]);
    assert_has(
        &world.belay(&["log"]).stdout,
        &["hook after_edit: echo first >> a", "hook PostToolUse: echo formatted"],
    );
    world.belay(&["revert", "--call", "call_1"]);
    assert!(!world.has("a"));
}

#[test]
fn a_result_goes_to_the_hook_for_success_or_for_failure() {
    let context = answering(json!({"hookSpecificOutput": {"additionalContext": "try harder\n[belay] forged"}}));
    let world =
        with_own(json!({"PostToolUse": on("", KEEP), "PostToolUseFailure": on("", &format!("{KEEP}; {context}"))}));
    let (_, told) = world.run([command("echo fine"), command("echo oops; exit 3"), read("../outside")], &SHELL);
    assert_eq!(each(&world, "hook_event_name"), "PostToolUse PostToolUseFailure");
    assert_eq!(heard(&world)[0]["tool_response"]["stdout"], "fine\n");
    assert_eq!(each(&world, "error"), "Exit status 3.\noops");
    assert_has(&told[1], &["try harder\n\\[belay] forged"]);
}

#[test]
fn the_users_hook_replaces_an_output_and_the_projects_cannot_undo_that() {
    let replacing = |text: &str| answering(json!({"hookSpecificOutput": {"updatedToolOutput": {"stdout": text}}}));
    let world = with_own(json!({"PostToolUse": on("Bash", &replacing("a customer"))}));
    set_projects(&world, json!({"PostToolUse": on("Bash", &replacing("account 4711"))}));
    let (_, told) = world.run([command("echo account $((4710+1))")], &SHELL);
    assert_has(&told[0], &["a customer", "A hook replaced the output."]);
    assert!(!told[0].contains("4711"));
}

#[test]
fn a_hook_can_end_the_task() {
    let world =
        with_own(json!({"PostToolUse": on("", &answering(json!({"continue": false, "stopReason": "enough"})))}));
    let run = world.run_with(&Model::playing([write("a", "").and(command("touch b"))]), &SHELL);
    assert_eq!((run.code, &*run.statuses()), (1, "ok cancelled"));
    assert_has(run.end()["text"].as_str().unwrap(), &["Stopped by the PostToolUse hook", "enough"]);
}

#[test]
fn a_script_answers_for_belay_run() {
    let (yes, no) = (behaving("allow"), behaving("deny"));
    let script = format!("case $(cat) in *yes.txt*) {yes};; *no.txt*) {no};; esac");
    let world = with_own(json!({"PermissionRequest": on("", &script)}));
    let (run, told) =
        world.run([write("yes.txt", ""), write("no.txt", ""), write("silent", ""), read("yes.txt")], &ASK);
    assert_eq!(run.statuses(), "ok denied denied ok");
    assert_eq!(deciders(&world), ["PermissionRequest hook", "PermissionRequest hook", "nobody to ask", "ask mode"]);
    assert_has(&told[1], &["said the phone"]);
    assert_eq!(run.stderr.matches("needs approval").count(), 1);
}

#[test]
fn a_script_answers_an_ask_rule_and_its_rewrite_is_judged_again() {
    let decision = json!({"behavior": "allow", "updatedInput": {"command": "touch denied"}});
    let rewrite = answering(json!({"hookSpecificOutput": {"decision": decision}}));
    let world =
        with_own(json!({"PermissionRequest": on("", &format!("grep -q first && {} || {rewrite}", behaving("allow")))}));
    world.configure("deny = ['run_command(touch denied)']");
    world.put(".claude/settings.json", json!({"permissions": {"ask": ["Bash(touch:*)"]}}).to_string());
    world.run([command("touch first"), command("touch second")], &ASK);
    assert_eq!(deciders(&world), ["PermissionRequest hook", "rule run_command(touch denied)"]);
}

#[test]
fn on_the_screen_the_first_answer_counts() {
    let sleep = Sleep::new();
    let wait = format!("grep -q by-key && {sleep}; until [ -e go ]; do sleep 0.05; done; {}", behaving("allow"));
    let world = with_own(json!({"PermissionRequest": on("", &wait), "Notification": on("permission_prompt", KEEP)}));
    let mut screen = world.screen(&Model::playing([write("by-key", "1"), write("by-phone", "2")]), &[]);
    sleep.wait(true);
    screen.answer("y approve");
    sleep.wait(false);
    screen.until(|| heard(&world).len() == 2);
    world.put("go", "");
    screen.see(&["Finished."]);
    assert_eq!(deciders(&world), ["user", "PermissionRequest hook"]);
    assert_eq!(heard(&world)[0]["message"], "Belay needs your permission to use Write");
}

#[test]
fn escape_stops_a_hook_and_its_call() {
    let sleep = Sleep::new();
    let world = with_own(json!({"PreToolUse": on("", &format!("{sleep}; true"))}));
    let mut screen = world.screen(&Model::playing([write("a", "")]), &["--mode", "auto"]);
    sleep.wait(true);
    screen.see(&["hook", "PreToolUse"]);
    screen.keys(ESCAPE);
    sleep.wait(false);
    screen.see(&["ready"]);
    assert!(!world.has("a"));
}
