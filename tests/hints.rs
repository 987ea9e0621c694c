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
fn a_stopped_write_is_named_however_it_is_worded_and_wherever_it_stands() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let outside = world.outside.display().to_string();
    for (script, wanted) in [
        ("seq 20000; touch ../outside/a; seq 20000".into(), format!("--add-dir {outside}")),
        (format!("tar cf {outside}/a.tar job.sh"), format!("--add-dir {outside}")),
        ("cd ../outside; touch a".into(), "a write outside the project".into()),
        ("perl -e 'open F, q(>../outside/a) or warn qq(no: $!)'".into(), "a write outside the project".into()),
        ("read answer </dev/tty".into(), "`!!`".into()),
        ("echo name >/proc/self/comm".into(), "the use of /proc/self/comm".into()),
    ] {
        world.put("job.sh", &script);
        assert_has(&world.run([command("bash job.sh")], &[]).1[0], &[&wanted]);
    }
    let (_, told) = world.run([command("sh job.sh 2>/dev/null; touch ../outside/b 2>log; cat log")], &SHELL);
    assert_has(&told[0], &["outside/b, outside the project"]);
    let (_, told) = world.run([command(&format!("kill -0 {}", std::process::id()))], &SHELL);
    assert_has(&told[0], &["the signal to process", "Only the user"]);
}

#[test]
fn a_stopped_read_says_why() {
    at_each_level(|world, _| {
        world.put(world.home.join(".aws/config"), "x");
        world.put("../outside/note", "x");
        world.put("job.sh", "cat ~/.aws/config");
        world.sh("ln -s ../outside link");
        let (_, told) = world.run([command("sh job.sh"), command("grep -R x . | head")], &[]);
        assert_has(&told[0], &[".aws", "credentials", "go on without it"]);
        assert_has(&told[1], &[&format!("stopped reading {}", world.outside.display())]);
    });
}

#[test]
fn an_error_that_is_not_the_sandboxs_gets_no_hint() {
    at_each_level(|world, level| {
        world.put("plain.sh", "true");
        world.put("log", "error: Read-only file system\ntouch: cannot touch '/a': Read-only file system\n");
        world.put("old.log", format!("touch: cannot touch '{}/a': Read-only file system\n", world.outside.display()));
        world.sh("touch -d yesterday log old.log");
        let lines = [
            "cat old.log log; ./plain.sh",
            "grep -rn cannot .; ./plain.sh",
            "python3 -c 'print(\"Read-only file system\")'",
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

        world.put("../outside/other/bin/activate", format!("PATH={}/other/bin:$PATH", world.outside.display()));
        world.sh("cp ../outside/env/bin/pip ../outside/other/bin");
        let line = ". ../outside/other/bin/activate && pip install six";
        let (refused, _) = world.run([command(line)], &[]);
        assert_eq!(run_as_advised(&world, line, &refused).statuses(), "ok", "{level}");
        assert!(world.has("../outside/other/installed"));

        let explained = world.belay(&["explain", "pip install --target ../outside/other six"]).stdout;
        assert_has(&explained, &[&format!("writing {}/other", world.outside.display())]);
    });
}

#[test]
fn in_a_draft_pip_runs_unasked_and_a_hint_names_its_environment() {
    if !has_sandbox("full") {
        return;
    }
    let mut world = World::new();
    let environment = world.outside.join("env").display().to_string();
    world.env.insert("PATH".into(), format!("{environment}/bin:/usr/bin:/bin").into());
    world.put("../outside/env/bin/pip", format!("#!/bin/sh\ntest $2 = present || touch {environment}/$2"));
    world.sh("chmod +x ../outside/env/bin/pip");
    let asking = format!("mkdir -p {environment} &&");
    let model = Model::playing([
        command("pip install present"),
        command("pip install absent"),
        command(&format!("pip install --target {environment} absent")),
        command(&format!("{asking} pip install absent")),
    ]);
    let run = world.run_with(&model, &["--mode", "draft"]);
    assert_eq!(run.statuses(), "ok failed denied denied");
    assert_has(&model.told()[1], &[&format!("--add-dir {environment}")]);
    assert!(!world.has("../outside/env/absent"));
}

#[test]
fn a_withheld_variable_is_named_when_code_reads_it_and_not_when_text_names_it() {
    let mut world = World::new();
    world.env.insert("SHOP_TOKEN".into(), "a-long-private-value".into());
    world.put("quiet.py", "import os\nprint(os.getenv('SHOP_TOKEN', 'anonymous'))\n");
    world.put("quiet.sh", "test -n \"$SHOP_TOKEN\" || echo skipped\n");
    world.put("nested.sh", "perl -e 'print $ENV{SHOP_TOKEN}'\n");
    world.put("own.py", "import os\nos.environ['SHOP_TOKEN'] = 'x'\nprint(os.environ['SHOP_TOKEN'])\n");
    world.sh("touch -d yesterday *");
    let cases = [
        ("python3 quiet.py", true),
        ("sh quiet.sh", true),
        ("sh nested.sh", true),
        ("perl -e 'print $ENV{SHOP_TOKEN}'", true),
        ("env | grep SHOP_TOKEN", true),
        ("python3 own.py", false),
        ("echo 'token: $SHOP_TOKEN' > ci.yml", false),
        ("cat > ci.sh <<'END'\necho $SHOP_TOKEN\nEND", false),
        ("grep -n SHOP_TOKEN quiet.py quiet.sh; make nothing", false),
    ];
    let (_, told) = world.run(cases.map(|(line, _)| command(line)), &SHELL);
    for (at, (line, is_named)) in cases.into_iter().enumerate() {
        assert_eq!(told[at].contains("pass_env"), is_named, "{line}: {}", told[at]);
    }
}

#[test]
fn a_question_about_versions_or_packages_only_reads() {
    if !has_sandbox("partial") {
        return;
    }
    let world = World::new();
    let is_allowed = |line: &str| world.belay(&["explain", "--json", line]).lines()[0]["decision"] == "allow";
    let reads = "rustc -vV; /usr/bin/python3 -V; python3 -m pytest --version; pip3.11 -q list; npm -g ls; \
        uv tool list; cargo clippy --version; rustup toolchain list; gcc -dumpversion; cargo install --list";
    assert!(is_allowed(reads));
    for line in ["./python3 -V", "python3 -m app --version", "pip list -o", "uv tool install list", "npm -g i ls"] {
        assert!(!is_allowed(line), "{line}");
    }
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

#[test]
fn a_call_that_needs_a_key_is_advised_only_where_someone_can_press_it() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put(world.home.join(".aws/config"), "x");
    world.sh("git init -q");
    let jobs = ["touch ../outside/a", "touch ~/a", "cat ~/.aws/config", "touch .git/a", "cd ../outside; touch a"];
    for (number, job) in jobs.iter().enumerate() {
        world.put(format!("{number}.sh"), job);
    }
    let script = || (0..jobs.len()).map(|number| command(&format!("sh {number}.sh"))).collect::<Vec<_>>();
    for told in world.run(script(), &[]).1 {
        assert!(told.contains("sandbox stopped") && !told.contains("unsandboxed") && !told.contains("mkdir"), "{told}");
    }
    let model = Model::playing(script());
    let screen = world.screen(&model, &["--mode", "auto"]);
    screen.until(|| model.count() > jobs.len());
    assert!(model.told().iter().all(|told| told.contains("`unsandboxed`")), "{:?}", model.told());
    assert_has(&model.told()[0], &[&format!("mkdir -p {} &&", world.outside.display())]);
}

#[test]
fn a_tool_that_writes_in_the_home_folder_is_given_another() {
    at_each_level(|world, level| {
        world.put("job.sh", "mkdir ~/.tool-state");
        let (_, told) = world.run([command("sh job.sh")], &[]);
        let (_, advice) = told[0].split_once("again with `").expect(&told[0]);
        let line = format!("{} sh job.sh", advice.split('`').next().unwrap());
        assert_eq!(world.run([command(&line)], &[]).0.statuses(), "ok", "{level}");
        assert!(!world.home.join(".tool-state").exists());
    });
}
