//! Crashes, full disks, broken providers and random input. `BELAY_ROUNDS` makes the seeded ones long.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

/// Every content that the busy session writes is one letter, 50,000 times.
fn busy_session(sleep: &Sleep) -> impl Iterator<Item = Reply> + Send + use<> {
    let sleep = sleep.to_string();
    (0..).map(move |step: usize| {
        let (name, letter) = (format!("f{}", step % 4), char::from(b'a' + (step % 26) as u8).to_string());
        match step % 5 {
            0 | 1 => read(&name)
                .and(write(&name, &letter.repeat(50_000)))
                .and(write(&format!("new/{step}/f"), &letter.repeat(50_000))),
            2 => command(&format!("setsid {sleep} & cp {name} copy{step}; chmod 600 {name}; rm -rf new")),
            3 => call("move_file", json!({"from": "dir", "to": format!("moved{step}")})),
            _ => command(&format!("mv moved* dir; ln -s {name} link{step}; mv dir/f dir/f{step}")),
        }
    })
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    for seed in 0..rounds(10) {
        println!("seed {seed}");
        let (world, sleep, mut random) = (World::new(), Sleep::new(), fastrand::Rng::with_seed(seed));
        ["f0", "f1", "f2", "f3", "dir/f"].iter().for_each(|name| _ = world.put(name, "z".repeat(50_000)));
        if random.bool() {
            world.commit_all();
        }
        let (before, model, requests) = (world.tree(), Model::playing(busy_session(&sleep)), random.usize(1..12));
        let mut child = world.start(&model, &SHELL);
        while model.count() < requests {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        world.wait_for_no_process();
        sleep.wait(false);
        for (path, (_, bytes)) in world.tree().iter().filter(|(path, _)| path.to_string_lossy().starts_with(['f', 'n']))
        {
            let is_whole = world.project.join(path).is_dir()
                || path.to_string_lossy().contains(".belay-")
                || (bytes.len() == 50_000 && bytes.iter().all(|byte| *byte == bytes[0]));
            assert!(is_whole, "seed {seed}: {path:?} is half-written");
        }
        let (resumed, reverted) = (world.run([], &["--continue"]).0, world.belay(&["revert"]));
        assert_eq!((resumed.code, reverted.code), (0, 0), "seed {seed}: {}{}", resumed.stderr, reverted.stderr);
        let after = world.tree();
        assert!(
            after == before,
            "seed {seed}: {:?}",
            after.keys().chain(before.keys()).filter(|path| after.get(*path) != before.get(*path)).collect::<Vec<_>>()
        );
    }
}

/// Runs `setup`, then the task, then `afterwards`, with mounts of their own. `None` where that is not allowed.
fn with_mounts(world: &World, model: &Model, setup: &str, afterwards: &str) -> Option<Run> {
    if !has_sandbox("full") {
        return None;
    }
    let script = format!("{setup} && cd \"$PWD\" || exit 99; \"$@\"; code=$?; {afterwards} >&2; exit $code");
    Some(Run::of(
        world
            .program("unshare")
            .args(["-Urm", "sh", "-c", &script, "sh", BINARY])
            .args(world.task(model, &SHELL).get_args()),
    ))
}

#[test]
fn a_full_disk_leaves_the_old_file_whole() {
    let big = "x".repeat(400_000);
    for (full, advice) in [("$PWD", "No space left"), ("$HOME", "XDG_STATE_HOME")] {
        let (world, model) = (World::new(), Model::playing([edit("a", "old", &big)]));
        let setup = format!("mount -t tmpfs -o size=200k tmpfs {full} && cd $PWD && echo old > a");
        let Some(run) = with_mounts(&world, &model, &setup, "echo kept: $(ls -A) $(cat a)") else { return };
        assert_has(&(run.stderr + &model.last()), &[advice, "kept: a old"]);
    }
}

#[test]
fn a_disk_that_is_mounted_during_a_session_is_there_for_the_next_command() {
    let first = command("sleep 0.3; touch go; until test -e mounted; do sleep 0.05; done");
    let (world, model) = (World::new(), Model::playing([first, command("ls disk")]));
    let later = "until test -e go; do sleep 0.05; done; mount -t tmpfs tmpfs disk; touch disk/on-the-disk mounted";
    let setup = format!("mkdir disk && {{ timeout 60 sh -c '{later}' & }}");
    let Some(run) = with_mounts(&world, &model, &setup, "true") else { return };
    assert_eq!(run.statuses(), "ok ok");
    assert_has(&model.last(), &["on-the-disk"]);
}

#[test]
fn a_read_only_state_folder_stops_the_task_before_any_change() {
    let (world, model) = (World::new(), Model::playing([write("a", "")]));
    let Some(run) = with_mounts(&world, &model, "mount -t tmpfs -o ro tmpfs $HOME", "true") else { return };
    assert!(run.code == 1 && run.stderr.contains("XDG_STATE_HOME") && !world.has("a"));
}

#[test]
fn a_project_that_vanishes_gets_clear_results() {
    let world = World::new();
    let project = world.project.clone();
    let vanish = write("b", "").after(move || std::fs::remove_dir_all(&project).unwrap());
    let (run, _) = world.run([command("touch a"), vanish, command("touch c")], &SHELL);
    assert_eq!((run.code, world.project.exists()), (1, false));
    assert_has(&run.stderr, &["The project folder", "is gone"]);
}

#[test]
fn a_closed_stdout_ends_the_run_and_keeps_the_session() {
    let (world, model, (reader, writer)) =
        (World::new(), Model::playing((0..).map(|number| write(&format!("{number}"), ""))), std::io::pipe().unwrap());
    drop(reader);
    let run = Run::of(world.task(&model, &[]).stdout(writer).stderr(Stdio::piped()));
    assert!(run.code == 1 && run.stderr.contains("cannot write to standard output"));
    assert!(world.belay(&["revert"]).code == 0 && world.tree().is_empty());
}

#[test]
fn a_reply_dropped_at_any_event_runs_nothing_and_one_that_drips_works() {
    fn drip(stream: &mut std::net::TcpStream, body: &[u8]) -> std::io::Result<()> {
        stream.set_nodelay(true).and_then(|()| body.iter().try_for_each(|byte| stream.write_all(&[*byte])))
    }

    let cases = PROTOCOLS
        .into_iter()
        .zip([4, 7, 4, 3, 3])
        .flat_map(|(protocol, events)| (0..events).map(move |kept| (protocol, kept)));
    // Side by side, because each waits before it tries again.
    std::thread::scope(|scope| {
        for (protocol, kept) in cases {
            scope.spawn(move || {
                let replies = [
                    Reply { dropped_after: Some(kept), ..write("dropped", "") },
                    Reply { writer: Some(drip), ..write("whole", "é日🙂") },
                ];
                let world = World::new();
                let run = world.run_with(&Model::playing(replies).speaking(protocol), &[]);
                assert_eq!(
                    (run.code, world.has("dropped"), world.get("whole")),
                    (0, false, "é日🙂".into()),
                    "{protocol} after {kept}"
                );
            });
        }
    });
}

#[test]
fn a_provider_that_makes_no_sense_is_refused_in_words() {
    let endless = |event: &str| Reply {
        writer: Some(|stream, body| {
            loop {
                stream.write_all(body)?
            }
        }),
        ..raw(200, event)
    };
    let text = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "x".repeat(60_000)}}]}));
    let stall = Reply { writer: Some(|stream, _| std::io::Read::read(stream, &mut [0]).map(drop)), ..say("") };
    let many = Reply { calls: vec![("list_files".into(), "{}".into()); 300], ..Reply::default() };
    for (reply, flags, code, words) in [
        (raw(200, "<html><body>Please log in</body></html>"), &[][..], 1, "Please log in"),
        (endless(&text), &[], 1, "8 MB"),
        (endless(&"x".repeat(60_000)), &[], 1, "16 MB"),
        (stall, &["--max-time", "0.3"], 3, "--max-time"),
        (many, &[], 1, "256 calls"),
        (
            raw(200, &b"data: {\"choices\":[{\"delta\":{\"content\":\"a\xff\"},\"finish_reason\":\"stop\"}]}\n\n"[..]),
            &[],
            0,
            "a\u{fffd}",
        ),
    ] {
        let (run, _) = World::new().run([reply], flags);
        assert!(run.code == code && run.end()["text"].as_str().unwrap().contains(words), "{words}");
    }
}

#[test]
fn arguments_past_the_limits_are_refused() {
    let nested = Reply {
        calls: vec![("read_file".into(), format!("{{\"path\": {}{}}}", "[".repeat(5000), "]".repeat(5000)))],
        ..Reply::default()
    };
    let deep = command(&format!("echo {}x{}", "$(".repeat(5000), ")".repeat(5000)));
    let model = Model::playing([nested, deep, write("a", &"x".repeat(5 << 20))]);
    assert_eq!(World::new().run_with(&model, &["--context-window", "9000000"]).statuses(), "invalid denied invalid");
}

/// Keys that are no letters, and a paste. None switches the mode or leaves.
const OTHER_KEYS: [&str; 16] = [
    "\t",
    "\x1b[Z",
    "\r",
    "\n",
    " ",
    "\x7f",
    "\x1b[A",
    "\x1b[B",
    "\x1b[5~",
    "\x1b[6~",
    "\x1bOP",
    "\x1bOR",
    ESCAPE,
    "\x12",
    "\x15",
    "\x1b[200~y\ry\x1b[201~",
];
const MOUSE: [&str; 2] = ["\x1b[<0;70;9M", "\x1b[<65;9;9M"];
const HARMLESS_LETTERS: &str = "nepAXjkgGzJKdcC[]{}rRusv+-lh<>()tNOS@日🙂";
const APPROVING_LETTERS: [char; 3] = ['y', 'a', 'x'];
/// Long enough for a question's keys to go live, or for a key that was held back to act.
const PAUSE: Duration = Duration::from_millis(550);

fn harmless_letter(random: &mut fastrand::Rng) -> String {
    let letters: Vec<char> = HARMLESS_LETTERS.chars().collect();
    random.choice(letters).unwrap().into()
}

fn other_key(random: &mut fastrand::Rng) -> String {
    random.choice(OTHER_KEYS).unwrap().into()
}

/// Alone, the letter would approve. With another key straight after it, it is typing.
fn in_passing(approving: char, random: &mut fastrand::Rng) -> String {
    // `a` and then Enter is how a rule is accepted, so only a letter makes `a` typing.
    let next = if approving == 'a' || random.bool() { harmless_letter(random) } else { other_key(random) };
    format!("{approving}{next}")
}

fn send_random_input(screen: &mut Terminal, random: &mut fastrand::Rng) {
    match random.u8(..120) {
        0..9 => {
            let widest = random.choice([4, 40, 160]).unwrap();
            screen.resize(random.u16(1..widest), random.u16(1..45));
        }
        9..12 => screen.resize(120, 35),
        12 => std::thread::sleep(PAUSE),
        13..18 => screen.keys(random.choice(MOUSE).unwrap()),
        18..33 => {
            let approving = random.choice(APPROVING_LETTERS).unwrap();
            screen.keys(&in_passing(approving, random));
        }
        33..70 => screen.keys(&other_key(random)),
        _ => screen.keys(&harmless_letter(random)),
    }
    std::thread::sleep(Duration::from_millis(2));
}

#[test]
fn random_input_neither_crashes_the_screen_nor_approves() {
    let replies = [command("touch c"), read("a"), edit("a", "line 7\n", "seven\n").and(write("b", "日本")), say("")];
    let replies = replies.map(|reply| Reply { text: "Some **prose**\n\n```sh\nls\n```".into(), ..reply });
    for seed in 0..rounds(2) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (approving, hint) in [('y', "y approve"), ('a', "a always"), ('x', "x run for real")] {
            let world = World::new();
            world.put("a", numbered(60));
            if approving == 'x' {
                if !has_sandbox("full") {
                    continue;
                }
                world.configure("preview = 'always'");
            }
            let before = world.tree();
            let mut screen = world.screen(&Model::playing(replies.clone().into_iter().cycle()), &[]);

            // Random input seldom leaves a key live, so each run starts at one that is.
            screen.live(hint);
            screen.keys(&in_passing(approving, &mut random));
            std::thread::sleep(PAUSE);
            for _ in 0..100 {
                send_random_input(&mut screen, &mut random);
            }

            assert_still_draws(&mut screen);
            assert!(world.tree() == before, "seed {seed}, {hint}: {}", screen.text());
        }
    }
}

#[track_caller]
fn assert_still_draws(screen: &mut Terminal) {
    let drawn = screen.bytes().len();
    screen.resize(161, 40);
    screen.until(|| screen.bytes()[drawn..].contains("turns"));
    assert!(screen.child.try_wait().unwrap().is_none(), "{}", screen.text());
}

/// They fold, open, stop, select, choose and keep.
const AGENT_KEYS: [&str; 11] = [" ", "\r", "\x18", "\x1b[B", "\x1b[A", ",", ".", "1", "2", "8", "\x0b"];

#[test]
fn random_input_among_delegates_and_attempts_neither_crashes_the_screen_nor_lands_their_work() {
    if !has_sandbox("full") {
        return;
    }
    let change = || vec![Reply { text: "Some **prose**".into(), ..read("a") }, command("sed -i s/7/seven/ a; touch b")];
    let asking = call("ask_user", json!({"question": "Which?", "options": ["this", "that"]}));
    let delegating = writer("WRITE").and(reader("ASK")).and(writer("SLEEP")).and(writer("WRITE too"));
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    for seed in 0..rounds(1) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (task, mode, sign) in [
            (LEAD, "ask", "'s work"),
            (LEAD, "draft", "draft: 2 files"),
            ("/attempts 3 SLEEP", "ask", "Calls · 3 agents"),
            ("/attempts 3 WRITE", "ask", "1-3 attempt"),
        ] {
            println!("seed {seed}, {task} in {mode} mode");
            let (world, sleep) = (World::new(), Sleep::new());
            world.put("a", numbered(60));
            world.put(world.home.join(".claude/settings.json"), hooks.to_string());
            let before = world.tree();
            let model = Model::casting([
                (LEAD, vec![delegating.clone(); 3]),
                ("WRITE", change()),
                ("ASK", vec![asking.clone()]),
                ("SLEEP", vec![command(&sleep.to_string())]),
            ]);
            let mut screen = world.idle_screen(&model, &[task, "--mode", mode]);
            screen.see(&[sign]);
            for _ in 0..60 {
                screen.keys(random.choice(AGENT_KEYS).unwrap());
                if random.u8(..12) == 0 {
                    std::thread::sleep(PAUSE);
                }
                send_random_input(&mut screen, &mut random);
            }
            assert_still_draws(&mut screen);
            assert!(world.tree() == before, "{}", screen.text());
        }
    }
}

#[test]
fn a_terminal_that_closes_without_a_signal_ends_the_screen() {
    let script = "import fcntl, os, struct, subprocess, sys, termios
master, terminal = os.openpty()
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack('4H', 30, 100, 0, 0))
belay = subprocess.Popen(sys.argv[1:], stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True)
shown = b''
while b'turns' not in shown:
    shown += os.read(master, 65536)
os.close(master)
try:
    belay.wait(60)
finally:
    belay.kill()";
    let (world, model) = (World::new(), Model::playing([]));
    let run = Run::of(world.program("python3").args(["-c", script, BINARY]).args(model.flags()));
    assert_eq!(run.code, 0, "{}", run.stderr);
}
