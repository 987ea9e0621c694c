//! Text stays text: names never run, an export cannot be forged, and what is cut or cannot start is said.

use crate::support::*;

#[test]
fn after_edit_gets_any_name_and_runs_none() {
    let world = World::new();
    world.configure(r#"after_edit = { '*.a' = '''sh -c 'cp "{file}" {file}.copy' ''', '*.b' = 'eval wc {file}' }"#);
    let names = ["$(touch ran).a", "-it's \"x\"; touch ran.a", "plain.a"];
    let (run, _) = world.run(names.map(|name| write(name, "x")).into_iter().chain([write("$(touch ran).b", "")]), &[]);
    for name in names {
        assert_eq!(world.get(&format!("{name}.copy")), "x", "{name}");
    }
    assert!(!world.has("ran") && !world.has("ran.a"));
    assert_has(&run.stderr, &["after_edit did not run for $(touch ran).b", "`eval`"]);
}

#[test]
fn an_export_has_one_report_and_no_html() {
    let world = World::new();
    world.put("log.txt", "a\x1b]0;title\x07b\n");
    let answer = say("Done.\n\n### Report\n\n- Verified\n\n<!--");
    let model = Model::playing([read("log.txt"), write("<img src=x>.txt", "x"), answer]);
    let mut screen = world.screen(&model, &["--mode", "auto"]);
    screen.see(&["Used"]);
    screen.say("/export out.md");
    screen.see(&["Exported"]);
    let export = world.get("out.md");
    assert_has(&export, &["a␛]0;title␇b", "> **Report**", "> \\<!--", "A \\<img src=x\\>.txt"]);
    assert_eq!(export.matches("# Report").count(), 1);
}

/// Each thread's stack takes 1 GB of addresses, so the limit says how many can start.
fn with_room_for(threads: usize) -> String {
    format!("ulimit -v {}; RUST_MIN_STACK=1000000000 exec \"$0\" \"$@\"", threads * 1_000_000 + 700_000)
}

#[test]
#[cfg(target_os = "linux")]
fn a_task_goes_on_with_two_threads_and_fails_plainly_with_fewer() {
    let world = World::new();
    world.put("a.txt", "needle\n");
    for threads in 0..4 {
        let model = Model::playing([call("search", json!({"pattern": "needle"})), command("echo x > b.txt")]);
        let arguments = ["-c", &with_room_for(threads), BINARY, "run", "Go on.", "--json"];
        let run = Run::of(world.program("sh").args(arguments).args(model.flags()).args(SHELL));
        assert!(!run.stderr.contains("panicked"));
        if threads < 2 {
            assert_eq!(run.code, 1);
            assert_has(&run.stderr, &["belay: cannot start a thread"]);
        } else {
            assert_eq!(run.statuses(), "ok ok");
            assert_has(&model.told()[0], &["a.txt:1:needle"]);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_screen_without_its_threads_gives_the_terminal_back() {
    let world = World::new();
    let model = Model::playing([]);
    for threads in 0..4 {
        let script = with_room_for(threads);
        let mut screen = world.terminal_of("sh", &[&["-c", &script, BINARY], &model.flags()[..]].concat(), (200, 40));
        screen.see(&["belay: cannot start a thread"]);
        assert_eq!(screen.exit_code(), 1);
        assert!(!screen.bytes().contains("panicked") && !screen.output.lock().unwrap().0.screen().alternate_screen());
    }
}

#[test]
fn guidance_that_is_cut_or_left_out_is_named() {
    let world = World::new();
    world.put("AGENTS.md", "word ".repeat(7000));
    world.put(world.home.join(".config/belay/AGENTS.md"), "word ".repeat(300_000));
    world.put("a/AGENTS.md", b"\0\x01\x02\0\0\0\xff");
    world.put("a/b/CLAUDE.md/file", "");
    world.put("a/b/c/file", "");
    std::os::unix::fs::symlink(world.put("../outside/guide", "x"), world.project.join("a/b/c/AGENTS.md")).unwrap();
    let (run, _) = world.run([read("a/b/c/file")], &[]);
    assert_eq!(run.lines()[0]["type"], "session");
    let said = [
        "first 32000 characters of AGENTS.md",
        "belay/AGENTS.md: it is over 1 MB",
        "a/AGENTS.md: it is not text",
        "a/b/CLAUDE.md: it is not a regular file",
        "a/b/c/AGENTS.md: it is hidden from the model, or a link leads out",
    ];
    assert_has(&run.stderr, &said);
    world.idle_screen(&Model::playing([]), &[]).see(&["first 32000 characters"]);
}

#[test]
fn skills_and_prompts_that_are_cut_or_left_out_are_named() {
    let world = World::new();
    for number in 0..100 {
        world.put(
            format!(".agents/skills/s{number:03}/SKILL.md"),
            "\u{feff}--- \r\ndescription: When: asked \r\n--- \r\n",
        );
    }
    world.put(".agents/skills/a-binary/SKILL.md", b"\0\x01\x02\0\0\0\xff");
    world.put(".agents/skills/a-long/SKILL.md", "line\n".repeat(10_000));
    world.put(".agents/skills/notes/README.md", "No skill, and no warning.");
    world.put(".belay/prompts/big.md", "word ".repeat(300_000));
    world.put(".belay/prompts/open.md", "---\ndescription: 'open\n---\nGo.");
    let model = Model::playing([]);
    let run = world.run_with(&model, &[]);
    let said = [
        "a-binary/SKILL.md: it is not text",
        "first 48000 characters of .agents/skills/a-long/SKILL.md",
        "1 skill (s099)",
        "big.md: it is over 1 MB",
        "open.md is not used: line 2",
    ];
    assert_has(&run.stderr, &said);
    assert_eq!(run.events("note").iter().filter(|note| !note.to_string().contains("Sandbox")).count(), said.len());
    assert_has(&model.last(), &["s098: When: asked"]);
}

#[test]
fn a_prompt_that_no_command_reaches_is_named() {
    let world = World::new();
    world.put(".belay/prompts/diff.md", "Go.");
    world.put(".belay/prompts/two words.md", "Go.");
    world.idle_screen(&Model::playing([]), &[]).see(&["Left out the prompt /diff", "Left out the prompt /two words"]);
}

#[test]
fn attachments_that_are_cut_or_left_out_are_named() {
    let world = World::new();
    let mut task = "Read".to_owned();
    for number in 0..22 {
        world.put(format!("f{number}"), numbered(if number == 0 { 3000 } else { 1 }));
        task += &format!(" @f{number}");
    }
    let run = world.belay(&[&["run", &task], &Model::playing([]).flags()[..]].concat());
    assert_has(&run.stderr, &["only part of f0", "Attached f19", "Left out f20, f21"]);
}

#[test]
fn too_many_calls_in_a_structured_reply_are_refused_and_not_cut() {
    let world = World::new();
    world.configure("tool_calls = 'structured'");
    let calls = vec![json!({"name": "list_files", "arguments": {}}); 257];
    let (run, _) = world.run([say(&json!({ "calls": calls }).to_string())], &[]);
    assert_has(&run.stderr, &["over 256 calls"]);
}
