//! `cargo bench`: the screen's frames, its wake-ups when idle, `search` beside ripgrep, what delegates cost, and
//! how readers scale.
//! `cargo bench -- readers [NAME…]` runs only the last.

mod delegates;
mod readers;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "shared with the tests")]
mod support;

use std::fs;
use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use support::terminal::Terminal;
use support::*;

const PARAGRAPH: &str = "Some **prose** with `code`, long enough to wrap in the pane more than once.\n\n- a list\n- of items\n\n```rust\nfn total(items: &[u32]) -> u32 {\n    items.iter().sum() // all\n}\n```\n\n";

/// A long answer, a few words every two milliseconds.
fn streamed() -> Reply {
    let chunk = |delta, finish: Option<&str>| {
        format!("data: {}\n\n", json!({"choices": [{"delta": {"content": delta}, "finish_reason": finish}]}))
    };
    let text = PARAGRAPH.repeat(150);
    let body: String =
        text.split_inclusive(' ').map(|word| chunk(word, None)).chain([chunk("THE END", Some("stop"))]).collect();
    fn slowly(stream: &mut std::net::TcpStream, body: &[u8]) -> std::io::Result<()> {
        body.chunks(100)
            .try_for_each(|piece| stream.write_all(piece).map(|()| std::thread::sleep(Duration::from_millis(2))))
    }
    Reply { writer: Some(slowly), ..raw(200, body) }
}

fn logging_frames() -> World {
    let mut world = World::new();
    world.env.insert("BELAY_FRAME_LOG".into(), world.outside.join("frames").into());
    world
}

/// The 99th percentile, in milliseconds, of the frames while an answer streams and `keys` are pressed again and again.
fn frames_while_streaming(world: &World, screen: &mut Terminal, first: &str, keys: &[&str]) -> f64 {
    let earlier = world.get("../outside/frames").lines().count();
    screen.keys(&format!("go on\r{first}"));
    for key in keys.iter().cycle() {
        if screen.text().contains("THE END") {
            break;
        }
        screen.keys(key);
        std::thread::sleep(Duration::from_millis(30));
    }
    let mut times: Vec<u64> =
        world.get("../outside/frames").lines().skip(earlier).map(|line| line.parse().unwrap()).collect();
    times.sort_unstable();
    println!("  {} frames, median {} µs, slowest {} µs", times.len(), times[times.len() / 2], times[times.len() - 1]);
    times[times.len() * 99 / 100] as f64 / 1000.0
}

fn after_many_messages() -> (f64, f64) {
    let world = logging_frames();
    world.run([], &[]);
    let user = |task: usize| {
        [
            json!({"task": {"task": task, "text": "A question."}}),
            json!({"message": {"user": {"notes": [], "text": "A question."}}}),
        ]
    };
    let answer = json!({"message": {"assistant": {"origin": "", "parts": [{"text": PARAGRAPH}]}}});
    let lines: String = (2..5002)
        .flat_map(|task| user(task).into_iter().chain([answer.clone()]))
        .map(|entry| format!("{entry}\n"))
        .collect();
    fs::File::options()
        .append(true)
        .open(world.session().join("journal.jsonl"))
        .unwrap()
        .write_all(lines.as_bytes())
        .unwrap();
    let mut screen = world.idle_screen(&Model::playing([streamed()]), &["--continue", "--context-window", "9000000"]);
    screen.see(&["items.iter()"]);
    (frames_while_streaming(&world, &mut screen, "", &["x", "\x7f"]), wake_ups(&screen))
}

fn with_a_large_diff() -> f64 {
    let world = logging_frames();
    world.put(
        "big.rs",
        (0..50_000).map(|number| format!("let value_{number} = compute({number}, \"old\");\n")).collect::<String>(),
    );
    let mut screen = world.screen(
        &Model::playing([command("sed -i.old '1~2s/old/new/' big.rs; rm big.rs.old"), say("Changed."), streamed()]),
        &SHELL,
    );
    screen.see(&["Changed.", "value_1 ", "ready"]);
    frames_while_streaming(&world, &mut screen, "\t\t", &["j", "j", "j", "\x1b[6~"])
}

/// Each page that is turned brings files into view that have not been read yet.
fn with_many_files() -> f64 {
    let world = logging_frames();
    let function =
        |number| format!("fn step_{number}(items: &[u32]) -> u32 {{\n    total(items, {number}, \"kept\")\n}}\n\n");
    for number in 0..2000 {
        world.put(format!("src/part_{}/file_{number}.rs", number / 50), (0..30).map(function).collect::<String>());
    }
    let change = command(r"sed -i -E '/items, (5|25),/s/kept/changed/' src/*/*.rs");
    let mut screen = world.screen(&Model::playing([change, say("Changed."), streamed()]), &SHELL);
    screen.see(&["Changed.", "file_0.rs", "ready"]);
    frames_while_streaming(&world, &mut screen, "/diff\r", &["j", "j", "j", "\x1b[6~", "}"])
}

/// How often any of its threads is woken in ten idle seconds, once the spare ones have gone.
fn wake_ups(screen: &Terminal) -> f64 {
    let switches = || -> u64 {
        let threads = fs::read_dir(format!("/proc/{}/task", screen.child.process_id().unwrap())).unwrap().flatten();
        let statuses: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok()).collect();
        statuses.lines().filter_map(|line| line.split_once("ctxt_switches:")?.1.trim().parse::<u64>().ok()).sum()
    };
    std::thread::sleep(Duration::from_secs(12));
    let before = switches();
    std::thread::sleep(Duration::from_secs(10));
    switches().abs_diff(before) as f64
}

fn search_over_ripgrep() -> f64 {
    let world = World::new();
    (0..50_000).for_each(|number| {
        _ = world.put(
            format!("d{}/f{number}.rs", number / 100),
            PARAGRAPH.repeat(20) + &format!("fn name_{number}() {{}}\n"),
        )
    });
    let (pattern, median) = (r"fn \w+_4999\d\(", |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });
    let pair = |_| {
        let started = Instant::now();
        assert!(
            world
                .program("rg")
                .args(["-n", "--hidden", pattern, "."])
                .output()
                .expect("ripgrep is needed")
                .status
                .success()
        );
        let (theirs, model) =
            (started.elapsed().as_secs_f64() * 1000.0, Model::playing([call("search", json!({ "pattern": pattern }))]));
        let output = world.task(&model, &[]).output().unwrap();
        assert_eq!(model.told()[0].lines().count(), 10);
        let run = Run { code: 0, stdout: String::from_utf8(output.stdout).unwrap(), stderr: String::new() };
        (run.events("result")[0]["duration_ms"].as_f64().unwrap(), theirs)
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..9).map(pair).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!("  search {ours:.0} ms, rg {theirs:.0} ms");
    ours / theirs
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if words.first().is_some_and(|word| word == "readers") {
        return ExitCode::from(u8::from(!readers::are_linear(&words[1..])));
    }
    let (behind, idle) = after_many_messages();
    let (time_of_eight, memory_of_each) = delegates::eight_over_one();
    let rows = [
        ("frame with 10,000 messages behind it, p99, ms", behind, 4.0),
        ("frame with a 50,000-line diff open, p99, ms", with_a_large_diff(), 4.0),
        ("frame with a 2,000-file diff open, p99, ms", with_many_files(), 4.0),
        ("wake-ups in 10 idle seconds", idle, 0.0),
        ("search in 50,000 files, over rg", search_over_ripgrep(), 1.3),
        ("eight writing delegates, over one", time_of_eight, 1.3),
        ("memory of each further delegate, MiB", memory_of_each, 3.0),
    ];
    rows.iter().for_each(|(name, figure, most)| println!("{name:50}{figure:7.2}   at most {most}"));
    let are_linear = readers::are_linear(&[]);
    ExitCode::from(u8::from(!are_linear || rows.iter().any(|(_, figure, most)| figure > most)))
}
