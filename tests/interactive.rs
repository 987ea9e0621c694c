//! Commands on a terminal, waiting, the end of a background command, and results without the routine.

use crate::support::*;

fn on_terminal(line: &str) -> Reply {
    call("run_command", json!({"command": line, "background": true, "tty": true}))
}

fn type_in(input: &str) -> Reply {
    call("command_output", json!({"id": "call_1", "input": input, "wait_s": 20}))
}

fn wait(seconds: f64) -> Reply {
    call("command_output", json!({"id": "call_1", "wait_s": seconds}))
}

#[test]
fn a_repl_is_driven_and_each_result_has_only_what_is_new() {
    at_each_level(|world, level| {
        let script = [
            on_terminal("python3 -q"),
            type_in("import os, time; time.sleep(1); print('\\033[31m', 6 * 7, os.isatty(0), sep='')\n"),
            type_in("print('as' + 'leep', end=''); time.sleep(90)\n"),
            type_in("\x03"),
            type_in("\x04"),
            type_in("1\n"),
        ];
        let (run, told) = world.run(script, &[]);
        assert_eq!(run.statuses(), "ok ok ok ok ok invalid", "{level}: {told:?}");
        assert_has(&told[1], &["\n42True\n>>> \n", "still running"]);
        assert!(!told[2].contains("42True") && !told.concat().contains(['\x1b', '\r']), "{told:?}");
        assert_has(&told[3], &["KeyboardInterrupt"]);
        assert_has(&told[4], &["has ended"]);
    });
}

#[test]
fn a_prompt_on_dev_tty_is_shown_to_its_last_word_and_answered() {
    at_each_level(|world, _| {
        world.put("ask.sh", "sleep 1.5; printf 'Which name?' >/dev/tty; read name </dev/tty; echo \"hello $name\"");
        let (_, told) = world.run([on_terminal("sh ask.sh"), wait(60.0), type_in("you\n")], &[]);
        assert_has(&told[1], &["Which name?", "still running"]);
        assert_has(&told[2], &["hello you"]);
    });
}

#[test]
fn stopping_a_command_does_not_answer_its_prompt() {
    let world = World::new();
    let stop = call("command_output", json!({"id": "call_1", "stop": true}));
    let (_, told) = world.run([on_terminal("read -p 'Sure? [Y/n] ' answer && touch agreed"), stop], &SHELL);
    assert_has(&told[1], &["has ended"]);
    assert!(!world.has("agreed"));
}

#[test]
fn what_input_changes_is_its_own_calls_and_can_be_reverted() {
    at_each_level(|world, level| {
        let (run, told) = world.run([on_terminal("python3 -q"), type_in("open('made', 'w').close()\n")], &[]);
        assert_has(&told[1], &["Changed: A made."]);
        assert_eq!(run.report()["changed"][0]["path"], "made", "{level}");
        world.belay(&["revert", "--call", "call_2"]);
        assert!(!world.has("made"), "{level}");
    });
}

#[test]
fn input_in_a_draft_stays_in_the_draft() {
    if has_sandbox("full") {
        let world = World::new();
        let (run, told) = world.run([on_terminal("bash --norc"), type_in("touch made\n")], &["--mode", "draft"]);
        assert_eq!((run.statuses(), &run.report()["changed"][0]["path"]), ("ok ok".into(), &json!("made")), "{told:?}");
        assert!(!world.has("made"));
    }
}

#[test]
fn input_asks_in_ask_mode_and_wherever_the_command_has_a_grant() {
    if !has_sandbox("partial") {
        return;
    }
    let with_network = json!({"command": "python3 -q", "tty": true, "network": true});
    let plain = json!({"command": "python3 -q", "tty": true});
    let ask = ["--mode", "ask", "--allow", "run_command(python3 *)"];
    let rule = ["--allow", "command_output(python3 *)"];
    for (start, flags, status) in [
        (&plain, ask.to_vec(), "denied"),
        (&plain, [&ask[..], &rule].concat(), "ok"),
        (&plain, vec!["--network"], "ok"),
        (&plain, vec!["--deny", "command_output(python3 *)"], "denied"),
        (&with_network, vec!["--network", "--allow", "run_command", "--allow", "command_output"], "denied"),
        (&with_network, [&["--network"], &rule[..]].concat(), "ok"),
    ] {
        let (run, told) = World::new().run([call("run_command", start.clone()), type_in("1\n")], &flags);
        assert_eq!(run.statuses(), format!("ok {status}"), "{flags:?}: {told:?}");
    }
}

#[test]
fn input_to_a_shell_is_judged_as_a_command_however_it_is_split() {
    if !has_sandbox("partial") {
        return;
    }
    let world = World::new();
    world.put("sub/kept", "");
    let inputs = [
        ("cd sub\n", "ok"),
        ("touch ../made\n", "ok"),
        ("rm kept\n", "denied"),
        ("touch no\n", "denied"),
        ("touch n", "ok"),
        ("o\n", "denied"),
        ("x\x7fo\n", "denied"),
        ("\x03", "ok"),
        ("!touch\n", "denied"),
        ("alias t=touch\n", "denied"),
    ];
    let script: Vec<_> =
        [on_terminal("bash --norc")].into_iter().chain(inputs.map(|(input, _)| type_in(input))).collect();
    let (run, told) = world.run(script, &["--deny", "run_command(touch no)"]);
    assert_eq!(run.statuses(), format!("ok {}", inputs.map(|(_, status)| status).join(" ")), "{told:?}");
    assert_eq!(["made", "sub/kept", "sub/no"].map(|path| world.has(path)), [true, true, false]);
}

#[test]
fn input_needs_a_terminal_and_a_wait_needs_sense() {
    let sleep = Sleep::new();
    let foreground = call("run_command", json!({"command": "cat", "tty": true, "background": false}));
    let script = [background(&sleep.to_string()), type_in("a\n"), wait(-1.0), foreground];
    let (run, told) = World::new().run(script, &SHELL);
    assert_eq!(run.statuses(), "ok invalid invalid invalid");
    assert_has(&told[1], &["`tty` true"]);
}

#[test]
fn the_user_sees_the_terminal_when_asked_about_input_and_while_it_is_answered() {
    let world = World::new();
    world.put("ask.sh", "printf 'Which name?'; read name; while :; do echo \"hello $name\"; sleep 0.1; done");
    let model = Model::playing([on_terminal("sh ask.sh"), type_in("you\n")]);
    let mut screen = world.screen(&model, &["--mode", "ask", "--allow", "run_command(sh ask.sh)"]);
    screen.see(&["y approve", "types into sh ask.sh", "Which name?"]);
    screen.answer("y approve");
    screen.see(&["hello you"]);
}

#[test]
fn waiting_is_no_loop_and_ends_with_the_command() {
    let world = World::new();
    let go = world.outside.join("go");
    world.put("job.sh", "until [ -e ../outside/go ]; do sleep 0.02; done; echo built; exit 3");
    let mut script = vec![background("sh job.sh")];
    script.extend((0..6).map(|_| wait(0.05)));
    script.push(wait(600.0).after(move || std::fs::write(&go, "").unwrap()));
    let model = Model::playing(script);
    assert_eq!(world.run_with(&model, &SHELL).end()["reason"], "answer");
    assert_has(&model.told()[7], &["built", "has ended: Exit status 3"]);
    assert!(!model.last().contains("in a loop") && !model.last().contains("The background command"));
}

#[test]
fn the_end_of_a_background_command_is_announced_once() {
    let world = World::new();
    world.put("job.sh", "until [ -e ../outside/go ]; do sleep 0.02; done; exit 3");
    let model = Model::playing([background("sh job.sh"), say("Started."), command("true")]);
    let mut screen = world.screen(&model, &SHELL);
    screen.see(&["Started.", "ready"]);
    world.put("../outside/go", "");
    screen.see(&["`sh job.sh` has ended"]);
    screen.say("Go on.");
    screen.see(&["Finished."]);
    assert_eq!(model.last().matches(r#"command \"call_1\" has ended: Exit status 3"#).count(), 1);
}

#[test]
fn a_crash_during_a_command_is_in_the_next_request_and_a_stop_is_no_fault() {
    let world = World::new();
    world.put("server.sh", "until [ -e go ]; do sleep 0.02; done; touch gone; exit 3");
    let model = Model::playing([
        background("sh server.sh"),
        command("touch go; until [ -e gone ]; do sleep 0.02; done; sleep 1"),
        background("sleep 600"),
        call("command_output", json!({"id": "call_3", "stop": true})).and(command("true")),
    ]);
    world.run_with(&model, &SHELL);
    assert_has(&model.requests()[2].body.to_string(), &["has ended: Exit status 3"]);
    assert_has(&model.told()[3], &["It was stopped on request."]);
}

#[test]
fn a_background_line_that_ends_in_an_ampersand_keeps_its_process() {
    let sleep = Sleep::new();
    let stop = call("command_output", json!({"id": "call_1", "stop": true}));
    let (_, told) = World::new().run([background(&format!("nohup {sleep} >/dev/null 2>&1 &")), stop], &SHELL);
    assert_has(&told[0], &["running in the background"]);
    assert!(!sleep.is_running());
}

#[test]
fn routine_output_is_left_out_but_stays_readable_and_a_files_text_is_exact() {
    let world = World::new();
    let half = |from: usize| (from..from + 2000).map(|n| format!("Collecting package-{n}\n")).collect::<String>();
    let log = format!("{}ERROR: no match\n{}", half(0), half(2000));
    world.put("log", &log);
    world.put("short", &log[..2000]);
    world.put("install.sh", "cat log; mkdir -p a/b; cd a/b; touch $(seq 100); cd ../..; echo > z.json");
    let rest = call("command_output", json!({"id": "call_1", "offset": 700}));
    let (_, told) = world.run([command("sh install.sh"), rest, command("cat short")], &SHELL);
    assert!(told[0].len() < 600, "{}", told[0]);
    assert_has(&told[0], &["1998 more such lines", "ERROR: no match", "Changed: A z.json, A a/ (100 files)."]);
    assert!(told[1].starts_with("700\tCollecting package-699\n") && told[2].starts_with(&log[..2000]));
}

/// Once asked to, it prints a line and writes a file.
const NEIGHBOUR: &str = "until [ -e asked ]; do sleep 0.02; done; echo heard; touch side; sleep 90";
const ASKING: &str = "touch asked; until [ -e side ]; do sleep 0.02; done";

#[test]
fn input_is_not_credited_with_what_another_job_writes_meanwhile() {
    at_each_level(|world, level| {
        world.put("job.sh", NEIGHBOUR);
        let script =
            [on_terminal("bash --norc"), background("sh job.sh > job.log"), type_in(&format!("{ASKING}; exit\n"))];
        let (_, told) = world.run(script, &SHELL);
        let result = told[2..].concat();
        assert!(!result.contains("job.log") && !result.contains("A side"), "{level}: {result}");
    });
}

#[test]
fn a_servers_log_is_its_own_also_while_a_command_runs() {
    if !has_sandbox("full") {
        return;
    }
    for mode in ["auto", "draft"] {
        let world = World::new();
        world.put("job.sh", NEIGHBOUR);
        let (run, told) = world.run([background("sh job.sh > job.txt 2>&1"), command(ASKING)], &["--mode", mode]);
        assert!(told[1].contains("A asked") && !told[1].contains("job.txt"), "{mode}: {told:?}");
        assert_has(&run.report()["changed"].to_string(), &["job.txt"]);
    }
}

#[test]
fn a_file_that_a_job_makes_between_two_calls_can_be_reverted() {
    let world = World::new();
    world.put("job.pl", "until (-e 'enough') { open my $file, '>', 'log' . $n++; select undef, undef, undef, 0.002 }");
    let mut script = vec![background("perl job.pl")];
    script.extend((0..5).map(|number| command(&format!("touch {number}"))));
    script.extend([command("touch enough"), wait(60.0)]);
    let (run, told) = world.run(script, &SHELL);
    assert_eq!(run.report()["warnings"], json!([]), "{told:?}");
}

#[test]
fn stopping_a_server_gives_only_what_is_new() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put(
        "serve.pl",
        "use IO::Socket::INET; $| = 1; print qq(a banner\\n); $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1);
         open F, '>up'; close F; sleep 90",
    );
    let stop = call("command_output", json!({"id": "call_1", "stop": true}));
    let is_up = command("until [ -e up ]; do sleep 0.02; done");
    let (run, told) = world.run([background("perl serve.pl"), is_up, wait(0.05), wait(0.05), stop], &[]);
    assert_eq!(told.concat().matches("a banner").count(), 1, "{told:?}");
    assert!(told.concat().matches("It listens").count() <= 1 && !told[4].contains("It listens"), "{told:?}");
    assert!(!run.stderr.contains("still running"));
}

#[test]
fn a_run_says_what_it_ends_as_it_exits() {
    let sleep = Sleep::new();
    let (run, told) = World::new().run([background(&sleep.to_string())], &SHELL);
    assert_has(&told[0], &["until you answer"]);
    let words = format!("`{sleep}` is still running, and is ended with this run");
    assert_has(&run.stderr, &[&words]);
    assert!(run.events("note").iter().any(|note| note["text"].as_str().unwrap().contains(&words)));
    assert_eq!(run.lines().pop().unwrap()["type"], "end");
}
