//! A result blames the sandbox when it was the cause, and only then. What it advises is enough.

use crate::support::*;

/// The flags after the first "To allow it:" on standard error.
fn advised(run: &Run) -> Vec<String> {
    let (_, rest) = run.stderr.split_once("To allow it: ").expect(&run.stderr);
    let words = std::process::Command::new("sh")
        .args(["-c", &format!("printf '%s\\n' {}", rest.lines().next().unwrap())])
        .output();
    String::from_utf8(words.unwrap().stdout).unwrap().lines().map(String::from).collect()
}

fn run_as_advised(world: &World, line: &str, refused: &Run) -> Run {
    let flags = advised(refused);
    world.run([command(line)], &flags.iter().map(String::as_str).collect::<Vec<_>>()).0
}

#[test]
fn a_stopped_write_is_named_behind_a_pipe_and_the_flag_is_enough() {
    at_each_level(|world, level| {
        world.put("job.sh", "mkdir ../outside/made");
        let line = "sh job.sh 2>&1 | tail -1";
        let (run, told) = world.run([command(line)], &[]);
        assert_eq!(run.statuses(), "ok", "{level}");
        let outside = world.outside.display();
        assert_has(&told[0], &[&format!("stopped writing {outside}/made"), &format!("--add-dir {outside}")]);
        run_as_advised(&world, line, &run);
        assert!(world.has("../outside/made"), "{level}");
    });
}

#[test]
fn a_stopped_read_says_why() {
    at_each_level(|world, _| {
        world.put(world.home.join(".aws/config"), "x");
        world.put("../outside/note", "x");
        world.put("job.sh", "cat ~/.aws/config");
        world.sh("ln -s ../outside link");
        let (_, told) = world.run([command("sh job.sh"), command("grep -R x . | head")], &[]);
        assert_has(&told[0], &[".aws", "credentials", "`unsandboxed`"]);
        assert_has(&told[1], &[&format!("stopped reading {}", world.outside.display())]);
    });
}

#[test]
fn an_error_that_is_not_the_sandboxs_gets_no_hint() {
    at_each_level(|world, level| {
        world.put("plain.sh", "true");
        world.put("log", "error: Read-only file system\ntouch: cannot touch '/a': Read-only file system\n");
        let lines = [
            "./plain.sh",
            "python3 -c 'import nosuchmodule'",
            "python3 -c 'raise PermissionError(\"Permission denied for this user\")'",
            "python3 -c 'raise MemoryError'",
            "cat log",
        ];
        let (_, told) = world.run(lines.map(command), &[]);
        assert!(told.len() == lines.len() && !told.concat().contains("sandbox"), "{level}: {told:?}");
    });
}

#[test]
fn the_flags_for_an_install_open_the_place_that_it_installs_into() {
    at_each_level(|mut world, level| {
        world.put("../outside/env/bin/pip", "#!/bin/sh\ntouch \"${0%/*}/../installed\"");
        world.sh("chmod +x ../outside/env/bin/pip");
        world.env.insert("PATH".into(), format!("{}/env/bin:/usr/bin:/bin", world.outside.display()).into());
        let (refused, _) = world.run([command("pip install six")], &[]);
        assert_eq!(run_as_advised(&world, "pip install six", &refused).statuses(), "ok", "{level}");
        assert!(world.has("../outside/env/installed"));
    });
}

#[test]
fn a_withheld_variable_is_named_when_it_is_missed_and_by_the_doctor() {
    let mut world = World::new();
    world.env.insert("SHOP_TOKEN".into(), "a-long-private-value".into());
    world.put("settings.py", "import os\nos.environ['SHOP_TOKEN']\n");
    let lines = ["python3 settings.py", "echo \"$SHOP_TOKEN\" | wc -c", "cat settings.py missing"];
    let (run, told) = world.run(lines.map(command), &SHELL);
    let advice = r#"pass_env = ["SHOP_TOKEN"]"#;
    assert_eq!(
        [&told[0], &told[1], &told[2], &run.stderr].map(|text| text.contains(advice)),
        [true, true, false, true]
    );

    world.local_servers("http://127.0.0.1:1");
    assert_has(&world.belay(&["doctor"]).stdout, &["SHOP_TOKEN", "pass_env"]);

    world.configure(advice);
    let (run, told) = world.run(lines.map(command), &SHELL);
    assert!(run.statuses() == "ok ok failed" && !told.concat().contains("pass_env"));
}

#[test]
fn a_read_can_start_a_program_behind_a_version_managers_shim() {
    at_each_level(|mut world, level| {
        let manager = world.home.join(".manager");
        world.put(manager.join("shims/node"), "#!/bin/sh\nexec ~/.manager/versions/$(cat ~/.tool-versions)/node");
        world.put(manager.join("versions/20/node"), "#!/bin/sh\necho v20");
        world.put(world.home.join(".tool-versions"), "20");
        world.sh("chmod -R +x ~/.manager");
        world.env.insert("PATH".into(), format!("{}/shims:/usr/bin:/bin", manager.display()).into());
        let (_, told) = world.run([command("node --version")], &["--mode", "read-only"]);
        assert!(told[0].starts_with("v20"), "{level}: {told:?}");
    });
}

#[test]
fn always_for_the_tests_covers_their_command_under_either_tool() {
    let world = World::new();
    world.put("Makefile", "test:\n\techo ran >> log\n");
    let tests = || call("run_tests", json!({}));
    for script in [[tests(), command("make test")], [command("make test"), tests()]] {
        let model = Model::playing(script);
        let mut screen = world.screen(&model, &[]);
        screen.live("y approve");
        screen.keys("a");
        screen.see(&["make test *"]);
        screen.keys("\r");
        screen.until(|| model.count() == 3);
    }
    assert_eq!(world.get("log"), "ran\n".repeat(4));
}
