//! A kill while several agents work, with hooks and the proxy at work too. `BELAY_ROUNDS` makes it long.

use std::net::TcpListener;
use std::time::Duration;

use crate::support::*;

const SIZE: usize = 20_000;

#[derive(Clone, Copy, Debug)]
enum Way {
    Delegates,
    DelegatesInDraft,
    Attempts,
}

/// Every file that it writes is one letter, again and again.
fn busy_model(way: Way, port: u16) -> Model {
    let mut count = 0;
    Model::answering(move |request| {
        count += 1;
        let name = format!("f{}", count % 4);
        let letters = char::from(b'a' + (count % 26) as u8).to_string().repeat(SIZE);
        let is_lead = request.first_message().contains(LEAD);
        match (way, request.turn()) {
            (Way::Delegates | Way::DelegatesInDraft, _) if is_lead => writer("A").and(writer("B")).and(reader("C")),
            (_, 0) => read(&name).and(write(&name, &letters)).and(write(&format!("new/{count}"), &letters)),
            (_, 1) => command(&format!("cp {name} copy{count}; mv dir dir{count}; : > /dev/tcp/127.0.0.1/{port}")),
            (Way::Attempts, _) => write(&format!("new/{count}"), &letters),
            _ => say("Done."),
        }
    })
}

#[test]
fn a_kill_among_several_agents_loses_nothing() {
    if !has_sandbox("full") {
        return;
    }
    for seed in 0..rounds(6) {
        let way = [Way::Delegates, Way::DelegatesInDraft, Way::Attempts][seed as usize % 3];
        println!("seed {seed}: {way:?}");
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        ["f0", "f1", "f2", "f3", "dir/f"].iter().for_each(|name| _ = world.put(name, "z".repeat(SIZE)));
        if random.bool() {
            world.commit_all();
        }
        let hooks = json!({"PostToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "mkdir -p hooked"}]}]});
        world.put(world.home.join(".claude/settings.json"), json!({ "hooks": hooks }).to_string());
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        let rule = format!("connect(localhost:{port})");
        let mode = if matches!(way, Way::Delegates) { "auto" } else { "draft" };
        let mut flags = vec!["--mode", mode, "--allow", &rule, "--allow", "delegate"];
        if matches!(way, Way::Attempts) {
            flags.extend(["--attempts", "3"]);
        }

        let (before, model, requests) = (world.tree(), busy_model(way, port), random.usize(1..16));
        let mut child = world.start(&model, &flags);
        while model.count() < requests {
            assert!(child.try_wait().unwrap().is_none(), "seed {seed}");
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        world.wait_for_no_process();
        assert!(mode == "auto" || world.tree() == before, "seed {seed}: the draft has leaked");

        let resumed = world.run([], &["--continue", "--mode", mode]).0;
        assert_eq!(resumed.code, 0, "seed {seed}");
        world.belay(&["apply"]);
        for (path, (_, bytes)) in world.tree() {
            let is_written = path.starts_with("new") || path.to_string_lossy().starts_with('f');
            let is_whole = bytes.len() == SIZE && bytes.iter().all(|byte| *byte == bytes[0]);
            assert!(!is_written || is_whole || world.project.join(&path).is_dir(), "seed {seed}: {path:?}");
        }
        assert_eq!(world.belay(&["revert"]).code, 0, "seed {seed}");
        let after = world.tree();
        let differing: Vec<_> =
            after.keys().chain(before.keys()).filter(|path| after.get(*path) != before.get(*path)).collect();
        assert!(differing.is_empty(), "seed {seed}: {differing:?}");
        let forks = World::tree_of(&world.session().join("forks"));
        assert!(forks.keys().all(|name| name.extension().is_some_and(|ending| ending == "patch")), "seed {seed}");
    }
}

#[test]
fn a_killed_writers_work_is_kept_and_the_model_is_told() {
    if !has_sandbox("full") {
        return;
    }
    let (world, sleep) = (World::new(), Sleep::new());
    let part = vec![write("a", "half done\n"), command(&sleep.to_string())];
    let mut child = world.start(&Model::casting([(LEAD, vec![writer("PART")]), ("PART", part)]), &[]);
    sleep.wait(true);
    child.kill().and_then(|()| child.wait()).unwrap();
    world.wait_for_no_process();
    let model = Model::playing([command("cat /tmp/delegate-1.patch")]);
    let run = world.run_with(&model, &["--continue"]);
    assert_has(&run.stderr, &["kept as a patch"]);
    assert_has(&model.last(), &["Interrupted", "is kept in /tmp/delegate-1.patch", "+half done"]);
    assert!(world.tree().is_empty());
}

#[test]
fn a_secret_that_a_killed_writer_has_made_is_masked_in_its_patch() {
    if !has_sandbox("full") {
        return;
    }
    let (world, sleep) = (World::new(), Sleep::new());
    let part =
        vec![command("printf 'API_TOKEN=%s%s\\n' zq8Xk2Lm9Pw4 Rt7Vb1Nc5Hs3 > .env"), command(&sleep.to_string())];
    let mut child = world.start(&Model::casting([(LEAD, vec![writer("PART")]), ("PART", part)]), &[]);
    sleep.wait(true);
    child.kill().and_then(|()| child.wait()).unwrap();
    world.wait_for_no_process();
    let model = Model::playing([command("cat /tmp/delegate-1.patch")]);
    world.run_with(&model, &["--continue"]);
    assert_has(&model.last(), &["+API_TOKEN=[secret:"]);
}

#[test]
fn work_that_a_kill_finds_half_landed_is_taken_out_again() {
    if !has_sandbox("full") {
        return;
    }
    for flags in [&["--continue"][..], &[]] {
        let world = World::new();
        let part = vec![command("for i in $(seq 300); do echo $i > f$i; done")];
        let mut child = world.start(&Model::casting([(LEAD, vec![writer("PART")]), ("PART", part)]), &[]);
        wait_until(|| world.has("f1"), || "the first file".into());
        child.kill().and_then(|()| child.wait()).unwrap();
        world.wait_for_no_process();
        let run = world.run([], flags).0;
        let count = world.tree().len();
        assert!(count == 300 || (count == 0 && run.stderr.contains("kept as a patch")), "{count} files");
    }
}

#[test]
fn killed_attempts_leave_a_pending_draft() {
    if !has_sandbox("full") {
        return;
    }
    for is_resumed in [true, false] {
        let (world, sleep) = (World::new(), Sleep::new());
        let line = sleep.to_string();
        let model = Model::answering(move |request| match request.turn() {
            _ if request.body["model"] == "idle" => say("Nothing to do."),
            0 => write("a", "half done\n"),
            _ => command(&line),
        });
        let flags = ["--mode", "draft", "--attempts=2", "--attempt-model=idle", "--attempt-model=busy"];
        let mut child = world.start(&model, &flags);
        sleep.wait(true);
        child.kill().and_then(|()| child.wait()).unwrap();
        world.wait_for_no_process();
        if is_resumed {
            assert_has(&world.run([read("a")], &["--continue", "--mode", "draft"]).1[0], &["half done"]);
        }
        assert_eq!((world.belay(&["apply"]).code, world.get("a")), (0, "half done\n".into()));
    }
}
