//! What a delegate may do, and what its parent hears of it.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_reader_returns_only_its_answer_and_cannot_write() {
    at_each_level(|world, _| {
        world.put("a", "bulky words\n");
        let tries = read("a").and(write("b", "x")).and(command("touch c")).and(reader("NESTED"));
        let model = Model::casting([(LEAD, vec![reader("SCOUT")]), ("SCOUT", vec![tries, say("It is short.")])]);
        let run = world.run_with(&model, &SHELL);
        assert_eq!(run.statuses(), "ok denied denied invalid ok");
        assert!(!world.has("b") && !world.has("c") && !model.last().contains("bulky"));
        assert_has(&model.told()[0], &["It is short.", "[belay] Report on delegate-1", "Not done: write_file"]);
        let scout = model.last_of("SCOUT");
        assert!(!scout.tools().contains(&"write_file") && !scout.tools().contains(&"delegate"));
        assert!(!scout.body.to_string().contains(LEAD));
    });
}

#[test]
fn events_and_the_log_say_whose_each_call_is() {
    let world = World::new();
    world.put("a", "");
    // Both give their call the same id.
    let same_id = || {
        let call = json!({"index": 0, "id": "x", "function": {"name": "read_file", "arguments": "{\"path\": \"a\"}"}});
        let chunk = json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]});
        vec![raw(200, format!("data: {chunk}\n\ndata: [DONE]\n\n"))]
    };
    let parts = [(LEAD, vec![reader("ONE").and(reader("TWO"))]), ("ONE", same_id()), ("TWO", same_id())];
    let run = world.run_with(&Model::casting(parts), &[]);
    for lines in [run.events("result"), run.events("call"), world.belay(&["log", "--json"]).lines()] {
        let mut agents: Vec<_> = lines.iter().map(|line| line["agent"].as_str().unwrap_or("none")).collect();
        agents.sort_unstable();
        assert_eq!(agents, ["delegate-1", "delegate-2", "none", "none"]);
        let ids: std::collections::HashSet<_> = lines.iter().map(|line| line["id"].to_string()).collect();
        assert_eq!(ids.len(), 4);
    }
    let ends: Vec<_> = run.events("agent").into_iter().filter(|event| !event["end"].is_null()).collect();
    assert_eq!((ends.len(), &ends[0]["end"]["report"]["used"]["turns"]["used"]), (2, &json!(2)));
    assert_eq!(run.report()["used"]["turns"]["used"], 6);

    let again = Model::casting([(LEAD, vec![say(""), say(""), reader("THREE")])]);
    assert_eq!(world.run_with(&again, &["--continue"]).events("agent")[0]["agent"], "delegate-3");
}

#[test]
fn eight_run_side_by_side_and_a_ninth_waits() {
    let all_there = meeting(8);
    let nine = (0..8).fold(reader("PART"), |reply, _| reply.and(reader("PART")));
    let model = Model::casting([(LEAD, vec![nine]), ("PART", vec![say("Here.").after(all_there)])]);
    let run = World::new().run_with(&model, &[]);
    assert_eq!(run.statuses(), ["ok"; 9].join(" "));
    let agents = run.events("agent");
    assert_eq!(agents.iter().position(|event| !event["end"].is_null()), Some(8));
}

#[test]
fn delegates_side_by_side_keep_to_the_tasks_budget() {
    let endless: Vec<_> = (0..50).map(|number| read(&format!("{number}"))).collect();
    for (flag, gauge) in [("--max-turns", "turns"), ("--max-calls", "calls")] {
        let three = reader("PART").and(reader("PART")).and(reader("PART"));
        let model = Model::casting([(LEAD, vec![three]), ("PART", endless.clone())]);
        let run = World::new().run_with(&model, &[flag, "6"]);
        assert_eq!((run.code, &run.report()["used"][gauge]["used"]), (3, &json!(6)), "{flag}");
        assert!(gauge == "calls" || model.count() == 6);
    }
}

#[test]
fn a_writer_has_no_right_that_its_parent_lacks() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put("secret", "hidden words");
    world.commit_all();
    let unsandboxed = call("run_command", json!({"command": "touch out", "unsandboxed": true}));
    let outside = command(&format!("touch {}/x", world.outside.display()));
    let tries = vec![read("secret"), command("make"), command("git commit -m x"), unsandboxed, outside];
    let model = Model::casting([(LEAD, vec![writer("PART")]), ("PART", tries)]);
    let run = world.run_with(&model, &["--deny", "read_file(secret)", "--deny", "run_command(make *)"]);
    assert_eq!(run.statuses(), "denied denied denied denied denied ok");
    assert_has(&model.last_of("PART").results()[2], &["you work on a fork"]);
    assert!(!model.everything().contains("hidden words") && !world.has("out") && !world.has("../outside/x"));
}

#[test]
fn with_the_network_open_a_writers_commands_ask_in_ask_mode() {
    if !has_sandbox("full") {
        return;
    }
    for (flags, statuses) in [(&["--mode", "ask"][..], "ok ok"), (&["--mode", "ask", "--network"], "denied ok")] {
        let model = Model::casting([(LEAD, vec![writer("PART")]), ("PART", vec![command("python3 -c pass")])]);
        assert_eq!(World::new().run_with(&model, flags).statuses(), statuses);
    }
}

#[test]
fn no_writer_starts_where_it_could_have_no_fork_or_no_effect() {
    for (flags, status, words) in
        [(&["--no-sandbox"][..], "invalid", "full sandbox"), (&["--mode", "read-only"], "denied", "Read-only")]
    {
        let (run, told) = World::new().run([writer("PART")], flags);
        assert_eq!(run.statuses(), status);
        assert_has(&told[0], &[words]);
    }
}

#[test]
fn a_delegate_that_fails_is_a_failed_call_and_the_task_goes_on() {
    let broken = vec![fail(400, "invalid_request_error", "no such model")];
    let model = Model::casting([(LEAD, vec![reader("PART")]), ("PART", broken)]);
    let run = World::new().run_with(&model, &[]);
    assert_eq!((run.code, &*run.statuses()), (0, "failed"));
    assert_has(&model.told()[0], &["no such model"]);
}

#[test]
fn stopping_the_task_stops_every_delegate_and_keeps_their_work() {
    if !has_sandbox("full") {
        return;
    }
    let (world, first, second) = (World::new(), Sleep::new(), Sleep::new());
    let model = Model::casting([
        (LEAD, vec![writer("ONE").and(writer("TWO"))]),
        ("ONE", vec![write("a", "half done\n"), command(&first.to_string())]),
        ("TWO", vec![background(&second.to_string()), command(&first.to_string())]),
    ]);
    let mut child = world.start(&model, &[]);
    wait_until(|| model.count() == 5, || "both at their second call".into());
    first.wait(true);
    signal(child.id(), Signal::INT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    world.wait_for_no_process();
    assert!(world.tree().is_empty());
    let kept = World::tree_of(&world.session().join("forks"));
    assert_eq!(kept.len(), 1);
    assert_has(&String::from_utf8_lossy(&kept.values().next().unwrap().1), &["+half done"]);
}

#[test]
fn a_tool_of_that_name_in_the_settings_stays() {
    let world = World::new();
    world.configure("[tools.delegate]\ndescription = 'Own.'\ncommand = ['echo', 'the own one']\nrisk = 'read'");
    assert_has(&world.run([call("delegate", json!({}))], &[]).1[0], &["the own one"]);
}

#[test]
fn a_writers_tool_with_grants_of_its_own_asks_as_its_parents_would() {
    if !has_sandbox("full") {
        return;
    }
    for (grant, mode, statuses) in
        [("network = true", "ask", "denied ok"), ("network = true", "auto", "ok ok"), ("", "ask", "ok ok")]
    {
        let world = World::new();
        world.configure(format!("[tools.send]\ndescription = 'Sends.'\ncommand = ['true']\nrisk = 'write'\n{grant}"));
        let model = Model::casting([(LEAD, vec![writer("PART")]), ("PART", vec![call("send", json!({}))])]);
        assert_eq!(world.run_with(&model, &["--mode", mode]).statuses(), statuses, "{grant} {mode}");
    }
}

#[test]
fn a_hook_that_ends_the_task_does_so_from_a_delegate_too() {
    if !has_sandbox("full") {
        return;
    }
    let halt = json!({"continue": false, "stopReason": "Out of bounds."});
    for (event, matcher) in [("PreToolUse", "Write"), ("PermissionRequest", "*")] {
        let world = World::new();
        let hook = json!({"type": "command", "command": format!("echo '{halt}'")});
        let settings = json!({"hooks": {event: [{"matcher": matcher, "hooks": [hook]}]}});
        world.put(world.home.join(".claude/settings.json"), settings.to_string());
        let model = Model::casting([(LEAD, vec![writer("PART"), read("a")]), ("PART", vec![write("a", "x")])]);
        let run = world.run_with(&model, &["--mode", "ask"]);
        assert_eq!((run.code, run.events("result").len()), (1, 2), "{event}");
        assert_has(&run.stderr, &["Out of bounds."]);
    }
}
