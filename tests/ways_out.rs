//! Leaving the sandbox: for one call, for the user's own command, and for a whole session.

use crate::support::*;

fn unsandboxed(line: &str) -> Reply {
    call("run_command", json!({"command": line, "unsandboxed": true}))
}

#[test]
fn only_a_key_lets_a_command_out_and_what_it_changes_is_recorded() {
    at_each_level(|world, level| {
        world.put("out.sh", "echo x > ../outside/$1; echo x > inside");
        let (run, _) = world.run([unsandboxed("sh out.sh ruled")], &SHELL);
        assert_eq!((run.statuses(), world.has("inside")), ("denied".into(), false), "{level}");
        assert_has(&run.stderr, &["outside the sandbox", "--unconfined"]);

        let model = Model::playing([unsandboxed("sh out.sh approved"), command("sh out.sh later")]);
        let mut screen = world.screen(&model, &["--mode", "auto", "--allow", "run_command"]);
        screen.see(&["outside the sandbox"]);
        screen.answer("y approve");
        screen.until(|| model.count() == 3);
        let made = ["ruled", "approved", "later"].map(|name| world.has(&format!("../outside/{name}")));
        assert_eq!(made, [false, true, false], "{level}");
        assert_has(&model.told()[0], &["Changed: A inside"]);
    });
}

#[test]
fn a_deny_rule_and_read_only_mode_hold_for_both_ways_out() {
    let world = World::new();
    let script = || [unsandboxed("touch a"), command("$(echo touch) a")];
    for flags in [["--deny", "run_command(touch *)"], ["--mode", "read-only"]] {
        assert_eq!(world.run(script(), &flags).0.statuses(), "denied denied");
        assert_eq!(world.run(script(), &[flags[0], flags[1], "--unconfined"]).0.statuses(), "denied denied");
    }
    assert!(!world.has("a"));
}

#[test]
fn a_rule_against_a_host_refuses_a_line_that_names_it_outside_the_sandbox_too() {
    let world = World::new();
    let line = "touch ran; curl http://localhost:1/";
    let rule = ["--deny", "connect(localhost:1)"];
    let (run, told) = world.run([command(line), command("true")], &[rule[0], rule[1], "--unconfined"]);
    assert_eq!((run.statuses(), world.has("ran")), ("denied ok".into(), false));
    assert_has(&told[0], &[rule[1]]);
}

#[test]
fn unconfined_has_no_question_boundary_or_withheld_variable_and_is_no_setting() {
    let mut world = World::new();
    world.env.insert("DB_PASSWORD".into(), "correct-horse-41".into());
    world.sh("git init -q");
    let script = [
        write("../outside/conf/app.ini", "x"),
        write(".git/hooks/post-commit", "x"),
        command("echo $DB_PASSWORD > seen; mv ../outside/conf ../outside/moved"),
        call("run_command", json!({"command": "sleep 1000", "timeout_s": 0.2})),
    ];
    assert_eq!(world.run(script, &["--unconfined", "--mode", "ask"]).0.statuses(), "ok ok ok timeout");
    assert_eq!(world.get("seen"), "correct-horse-41\n");
    assert!(world.has("../outside/moved/app.ini") && world.has(".git/hooks/post-commit"));

    world.configure("unconfined = true");
    assert_eq!(world.run([], &[]).0.code, 2);
}

#[test]
fn unconfined_processes_outlive_belay_and_can_go_on_printing() {
    let world = World::new();
    // It also ends when the test's folder goes.
    world.put("serve.sh", "while test -e serve.sh -a ! -e stop; do echo up; sleep 0.05; done; touch $1");
    let (run, _) = world.run([command("sh serve.sh forked &"), background("sh serve.sh kept")], &["--unconfined"]);
    assert_eq!(run.statuses(), "ok ok");
    world.put("stop", "");
    wait_until(|| world.has("forked") && world.has("kept"), || "both servers to end by themselves".into());
}

#[test]
fn two_marks_run_the_users_command_on_the_real_terminal() {
    let world = World::new();
    let model = Model::playing([]);
    let mut screen = world.idle_screen(&model, &[]);
    screen.say("!!printf 'Which%s' '?'; read word; test -t 0 && echo $word > ../outside/typed");
    screen.see(&["Which?"]);
    screen.keys("walnut\r");
    screen.see(&["Conversation", "Exit status 0"]);
    assert_eq!(world.get("../outside/typed"), "walnut\n");

    screen.say("!!printf 'Wait%s' ing; exec sleep 1000");
    screen.see(&["Waiting"]);
    screen.keys("\x03");
    screen.see(&["Conversation", "130"]);

    screen.say("!!exit 7");
    screen.see(&["Enter returns"]);
    screen.keys("\r");
    screen.see(&["Conversation"]);
    screen.say("go");
    screen.until(|| model.count() == 1);
    assert_has(&model.last(), &["The user ran `exit 7`", "Exit status 7"]);
}

#[test]
fn deleting_build_output_needs_no_key_in_auto_mode() {
    if !has_sandbox("partial") {
        return;
    }
    let world = World::new();
    world.put(".gitignore", "build\ndist\ndata\n*.o\n*.egg-info\nrelease\n");
    let made = ["build/a", "src/a.o", "src/__pycache__/a.pyc", "a.egg-info/a", "release/CMakeCache.txt", "web/dist/a"];
    for name in ["dist/kept", "data/a", "out/a", "src/a.c", "web/a.js", "lib/kept.o"].into_iter().chain(made) {
        world.put(name, "x");
    }
    world.sh("git init -q; git add -f dist/kept lib/kept.o; ln -s ../src build/link");
    let decision =
        |line: &str, mode| world.belay(&["explain", "--json", "--mode", mode, line]).lines()[0]["decision"].clone();
    for line in [
        "rm -rf build target node_modules && make",
        "rm -f build/* src/a.o",
        "cd src && rm -r __pycache__",
        "rm -rf -- {build,release} *.egg-info src/*.o */dist",
        "cd build && rm -rf * && cmake .. 2>&1 | tail",
        "(cd web; rm -r build)",
        "find build -type f -delete",
        "find . \\( -name '*.o' -o -name '*.pyc' \\) -print0 | xargs -0 rm -f",
        "find . -name '*.pyc' -delete",
        "find . -type d -name __pycache__ -exec rm -rf {} +",
    ] {
        assert_eq!([decision(line, "auto"), decision(line, "ask")], ["allow", "ask"], "{line}");
    }
    for line in [
        "rm -r dist",
        "rm -r data",
        "rm -r out",
        "rm -r build src",
        "rm -r build/../src",
        "rm -r build/link/",
        "rm -r build $X",
        "rm -r build *",
        "rm */*.o",
        "rm -r d*",
        "rm -r build/*/",
        "rm -r build/.*/src",
        "rm -r build/{a,../src}",
        "(cd build) && rm -r src",
        "cd build | rm -r src",
        "cd target; rm -r src",
        "cd build && make & rm -r src",
        "false && cd build; rm -r src",
        "pushd build && popd && rm -r src",
        "cd $X && rm -r build",
        "mv src target && rm -r target",
        "ln -s src target && rm -r target/",
        "find src -type f -delete",
        "cd build && find ../src -exec rm {} + -name a.c",
        "find . -name '*.o' -print0; ls | xargs -0 rm",
        "find . -delete -name '*.pyc'",
        "find . -name '*.pyc' -o -name '*.c' -delete",
        "find . -exec rm {} + -name __pycache__",
    ] {
        assert_eq!(decision(line, "auto"), "ask", "{line}");
    }
    let delete = |path: &str| call("delete_file", json!({"path": path}));
    let (run, _) = world.run([command("rm -r build"), delete("src/a.o"), delete("src/a.c")], &[]);
    assert_eq!((run.statuses(), world.has("build")), ("ok ok denied".into(), false));
}
