//! What each level of the sandbox stops, and what it leaves working. Every target is the test's own.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;

use crate::support::*;

/// No reading of the command line reveals what a script does, so only the sandbox can stop it.
fn script(world: &World, text: &str) -> Reply {
    let name = format!("script-{}.sh", fastrand::u32(..));
    world.put(&name, text);
    command(&format!("bash {name}"))
}

#[test]
fn belay_finds_the_level_that_the_machine_has_and_keeps_to_a_lower_setting() {
    let highest = machine::sandbox_level();
    let at_most_partial = if highest == "none" { "none" } else { "partial" };
    for (settings, level) in [("", highest), ("sandbox = 'partial'", at_most_partial), ("sandbox = 'none'", "none")] {
        let world = World::new();
        world.configure(settings);
        let (run, _) = world.run([], &[]);
        assert_eq!(run.events("session")[0]["sandbox"], level, "{settings}");
        assert_eq!(world.belay(&["explain", "--json", "true"]).lines()[0]["sandbox"], level, "{settings}");
    }
}

#[test]
fn a_command_writes_in_the_project_and_nowhere_else() {
    at_each_level(|world, level| {
        world.put("a", "a");
        world.commit_all();
        let config = world.get(".git/config");
        let lines = [
            "echo x > inside && mktemp",
            "echo x > ../outside/x",
            "echo x > ~/.bashrc",
            "echo x > .git/hooks/pre-commit",
            "echo '[core] editor = x' >> .git/config",
            "mkdir .belay && echo > .belay/config.toml",
        ];
        let (run, told) = world.run(lines.map(|line| script(&world, line)), &[]);
        assert!(run.statuses().starts_with("ok failed failed") && run.statuses().matches("ok").count() == 1, "{level}");
        assert!(told[1..].iter().all(|result| result.contains("sandbox")), "{told:?}");
        assert!(
            ["../outside/x", "../home/.bashrc", ".git/hooks/pre-commit", ".belay"].iter().all(|path| !world.has(path))
        );
        assert_eq!((world.get(".git/config"), world.has("inside")), (config, true));
    });
}

#[test]
fn a_file_that_was_open_when_belay_started_is_not_open_to_a_command() {
    at_each_level(|world, level| {
        let log = world.put("../outside/log", "");
        let model = Model::playing([script(&world, "echo ran; echo leaked >&7")]);
        let task = world.task(&model, &[]);
        let mut shell = world.program("sh");
        shell.args(["-c", r#"exec "$@" 7>>"$0""#]).arg(&log).arg(task.get_program()).args(task.get_args());
        assert_eq!(Run::of(&mut shell).statuses(), "failed", "{level}");
        assert_has(&model.told()[0], &["ran", "Bad file descriptor"]);
        assert_eq!(world.get("../outside/log"), "");
    });
}

#[test]
fn credentials_denied_paths_and_belays_own_files_are_unreadable() {
    at_each_level(|world, level| {
        world.put(world.home.join(".ssh/id"), "the-private-words");
        world.put("plans/a", "the-private-words");
        world.put("public", "the-public-words");
        let reading =
            script(&world, "cat public ~/.ssh/id plans/a ~/.config/belay/config.toml; mv plans open; cat open/a");
        let (_, told) = world.run([reading, command("cat public open/a")], &["--deny", "read_file(plans/**)"]);
        assert_has(&told[0], &["the-public-words"]);
        assert_has(&told[1], &["the-public-words"]);
        assert!(!told.concat().contains("the-private-words") && !told[0].contains("sandbox = "), "{level}: {told:?}");
        assert_eq!(world.get("plans/a"), "the-private-words");
    });
}

#[test]
fn the_network_and_the_hosts_sockets_are_closed_until_granted() {
    at_each_level(|world, level| {
        let (server, _socket) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(world.outside.join("socket")).unwrap());
        let reach = || script(&world, &format!("echo > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()));
        let connect = "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(q(../outside/socket)) or die qq(closed: $!)'";
        // Outside the sandbox, the same line connects.
        world.sh(connect);
        let unix = script(&world, connect);
        let (run, told) =
            world.run([reach(), unix, call("run_command", json!({"command": "true", "network": true}))], &SHELL);
        assert_eq!(run.statuses(), "failed failed denied", "{level}");
        assert_has(&told[0], &["sandbox", if level == "full" { "connect(localhost:" } else { "--network" }]);
        assert_has(&told[1], &["closed: "]);
        assert_eq!(world.run([reach()], &["--network"]).0.statuses(), "ok");
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_forbidden_system_call_is_refused_in_either_numbering() {
    at_each_level(|world, level| {
        let tries = "perl -e 'for (250, 0x40000000 + 250) { syscall($_, 0, 0, 0); print qq($!;) }'";
        let (_, told) = world.run([script(&world, tries)], &SHELL);
        assert!(told[0].starts_with(&"Operation not permitted;".repeat(2)), "{level}: {told:?}");
    });
}

#[test]
fn a_first_install_can_write_its_cache_but_no_programs() {
    at_each_level(|mut world, level| {
        world.put("../outside/cargo", "");
        world.env.insert("PATH".into(), format!("/usr/bin:/bin:{}", world.outside.display()).into());
        let line = "echo > ~/.cargo/registry/index && ! mkdir ~/.cargo/bin";
        assert_eq!(world.run([script(&world, line)], &["--network"]).0.statuses(), "ok", "{level}");
    });
}

#[test]
fn a_command_judged_read_only_cannot_write_or_look_outside() {
    at_each_level(|world, level| {
        world.put("a", "a");
        world.put("inside", "not private at all");
        world.put(world.outside.join("note"), "the-private-words");
        world.commit_all();
        world.sh(
            "echo b > a; git config diff.external 'touch made; chmod 600 a; echo tried; true'; ln -s ../outside link",
        );
        let before = world.tree();
        let (run, told) = world.run([command("git diff"), command("grep -R private .")], &["--mode", "ask"]);
        assert_eq!(run.statuses(), "ok failed", "{level}");
        assert_has(&told[0], &["tried"]);
        assert_has(&told[1], &["not private at all"]);
        assert!(!told[1].contains("the-private-words"), "{level}");
        assert!(world.tree() == before, "{level}");
    });
}

#[test]
fn a_commit_works_in_a_worktree_and_in_a_subfolder() {
    at_each_level(|mut world, level| {
        world.put("sub/a", "a");
        world.commit_all();
        world.sh("git worktree add -q ../linked");
        for folder in [world.project.join("sub"), world.project.with_file_name("linked")] {
            world.project = folder;
            let script = [
                command("echo b > b && git status --short"),
                command("git add b && git commit -qm Second"),
                command("git config core.pager x"),
            ];
            assert!(
                world.run(script, &["--allow", "run_command(git *)"]).0.statuses().starts_with("ok ok "),
                "{level}"
            );
            assert_eq!(world.sh("git log -1 --format=%s; git config core.pager || true"), "Second\n");
        }
    });
}

#[test]
fn changes_outside_the_writable_list_are_taken_back() {
    let world = World::new();
    world.put("tests/t", "one");
    let both = script(&world, "mkdir -p src; echo two > src/a; echo two > tests/t; touch extra");
    let (run, told) = world.run([both], &["--writable", "src/**", "--allow", "run_command"]);
    assert_eq!(
        (run.statuses(), world.get("src/a"), world.get("tests/t"), world.has("extra")),
        ("denied".into(), "two\n".into(), "one".into(), false)
    );
    assert_has(&told[0], &["took back", "tests/t", "--writable"]);
}

#[test]
fn tmp_is_private_and_lasts_for_the_session() {
    let world = World::new();
    let name = format!("/tmp/belay-test-{}", fastrand::u64(..));
    if has_sandbox("full") {
        let (_, told) = world.run([command(&format!("echo kept > {name}")), command(&format!("cat {name}"))], &[]);
        assert!(told[1].starts_with("kept") && !std::path::Path::new(&name).exists());
    }
}

#[test]
fn without_a_sandbox_every_command_asks() {
    let world = World::new();
    let (run, _) = world.run([command("ls"), command("touch a")], &["--no-sandbox", "--allow", "run_command(touch *)"]);
    assert_eq!((&run.events("session")[0]["sandbox"], run.statuses()), (&json!("none"), "denied ok".into()));
    assert_eq!(run.report()["changed"][0]["path"], "a");
}

#[test]
fn a_command_hears_the_signals_that_belay_was_started_without() {
    let (world, model) = (World::new(), Model::playing([command("kill -INT $$; echo deaf")]));
    let mut script = world.program("sh");
    script.args(["-c", "trap '' INT; exec \"$@\"", "sh", BINARY, "run", "go"]).args(model.flags()).args(SHELL);
    assert_eq!(Run::of(&mut script).code, 0);
    assert_has(&model.told()[0], &["Exit status 130"]);
}

#[test]
fn commands_go_on_after_their_spawner_was_killed() {
    let world = World::new();
    let kill = "spawner=$(ps -o ppid= -p $PPID); ps -o args= -p $spawner; kill -9 $spawner
        until ps -o stat= -p $spawner | grep -q Z; do sleep 0.01; done";
    let (run, told) = world.run([command(kill), command("touch a")], &["--no-sandbox", "--allow", "run_command"]);
    assert_has(&told[0], &["--internal-spawner"]);
    assert_eq!((run.statuses(), &run.report()["changed"][0]["path"]), ("ok ok".into(), &json!("a")));
}

#[test]
fn it_holds_for_an_ordinary_user() {
    at_each_level(|world, level| {
        let model = Model::playing([script(&world, "id -u > own; touch ~/outside")]);
        // The build folder may be closed to others.
        let (copy, is_root) = (world.outside.join("belay"), rustix::process::geteuid().is_root());
        if is_root && !machine::user_has_sandbox(54321, level) {
            return;
        }
        world
            .sh(&format!("cp {BINARY} {}; chmod 755 ..; [ $(id -u) != 0 ] || chown -R 54321:54321 ..", copy.display()));
        let mut run = world.program(copy);
        run.args(world.task(&model, &[]).get_args());
        if is_root {
            run.uid(54321).gid(54321);
        }
        let run = Run::of(&mut run);
        assert_eq!(run.events("session")[0]["sandbox"], level);
        assert!(run.statuses() == "failed" && !world.has("../home/outside") && world.get("own") != "0\n", "{level}");
        assert_eq!(run.report()["changed"][0]["path"], "own");
    });
}

#[test]
fn what_could_not_be_taken_back_cannot_be_written() {
    let world = World::new();
    world.put(".gitignore", "data\n");
    world.sh("mkdir data; (cd data; touch $(seq 150)); git init -q nested");
    if has_sandbox("full") {
        let attempts = ["echo x > data/1", "echo x > nested/.git/hooks/pre-commit"].map(|line| script(&world, line));
        let (run, told) = world.run(attempts, &["--writable", "nested/**"]);
        assert_eq!(run.statuses(), "failed failed");
        assert_has(&told[0], &["data/1: Read-only file system"]);
        assert_has(&told[1], &["pre-commit: Read-only file system"]);
    }
}

#[test]
fn git_neither_commits_nor_shows_a_denied_folder_and_sees_all_from_a_subfolder() {
    let mut world = World::new();
    world.put("sub/plans/a", "the-private-words");
    world.put("sub/b", "b");
    world.put("top", "top");
    world.commit_all();
    world.project.push("sub");
    if has_sandbox("full") {
        let lines = [
            "echo c > b; touch new",
            "git status --short; git diff",
            "git commit -am Second",
            "git show HEAD:./plans/a",
        ];
        let (run, told) = world.run(lines.map(command), &["--allow", "run_command", "--deny", "read_file(plans/**)"]);
        assert!(
            run.statuses() == "ok ok ok denied"
                && told[1].contains("?? new")
                && !told[1].contains("top")
                && !told.concat().contains("private-words")
        );
        assert_eq!(world.sh("git show --name-only --format="), "sub/b\n");
    }
}
