//! What the model is told, and how it is kept inside the window.

use crate::support::*;

/// Forty long steps, on a model that refuses a request of over 48 kB.
fn long_work(step: fn(usize) -> Reply, summary: Reply) -> Model {
    let mut steps = (0..40).map(step);
    Model::answering(move |request| match request.body.to_string().len() {
        48_000.. => fail(400, "context_length_exceeded", "This model's maximum context length is 12000 tokens."),
        _ if request.body["tools"].is_null() => summary.clone(),
        _ => steps.next().unwrap_or_else(|| say("All done.")),
    })
}

fn requests_for_summaries(model: &Model) -> usize {
    model.requests().iter().filter(|request| request.body["tools"].is_null()).count()
}

#[test]
fn old_output_goes_first() {
    let (world, model) = (World::new(), long_work(|number| command(&format!("seq {number} 1000")), say("")));
    let run = world.run_with(&model, &["--context-window", "12000", "--allow", "run_command"]);
    assert_eq!((run.code, model.count() - requests_for_summaries(&model)), (0, 41), "no request overflows");
    assert_has(run.stderr.lines().next().unwrap(), &["dropped old tool output"]);
}

#[test]
fn the_users_words_and_the_record_survive_a_summary_or_its_failure() {
    for (summary, kept) in
        [(say("A fine summary."), "A fine summary."), (fail(500, "api_error", "No."), "Call: write_file")]
    {
        let (world, model) = (World::new(), long_work(|number| write(&format!("f{number}"), &numbered(500)), summary));
        let run = world.run_with(&model, &[]);
        assert_eq!((run.code, run.statuses().matches("ok").count()), (0, 40));
        assert_has(&model.last(), &["Do the task.", "A f0", kept]);
        // One that is refused with a time to wait is sent twice.
        assert!((1..if kept.starts_with("Call") { 24 } else { 12 }).contains(&requests_for_summaries(&model)));
        let before = model.last();
        world.run_with(&model, &["--continue"]);
        assert!(model.last().starts_with(before.trim_end_matches("]}")), "a resumed session has the compacted history");
    }
}

#[test]
fn a_loaded_skill_outlasts_dropped_output_and_summaries() {
    fn load() -> Reply {
        call("load_skill", json!({"name": "ship"}))
    }
    let long_output = |number: usize| if number == 0 { load() } else { command(&format!("seq {number} 1000")) };
    let long_calls = |number: usize| if number == 0 { load() } else { write(&format!("f{number}"), &numbered(500)) };
    for (step, least_summaries) in [(long_output as fn(usize) -> Reply, 0), (long_calls, 2)] {
        let (world, model) = (World::new(), long_work(step, say("A fine summary.")));
        world.put(
            ".agents/skills/ship/SKILL.md",
            format!("---\ndescription: Ship.\n---\n{}", "Tag first. ".repeat(100)),
        );
        let run = world.run_with(&model, &["--context-window", "12000", "--allow", "run_command"]);
        assert!(run.code == 0 && requests_for_summaries(&model) >= least_summaries);
        assert_eq!(model.last().matches("Tag first.").count(), 100);
    }
}

#[test]
fn one_output_larger_than_the_window_is_cut_and_a_hopeless_overflow_ends() {
    let world = World::new();
    world.put("big", format!("{}\n", "x".repeat(100)).repeat(450));
    let (run, told) = world.run([read("big")], &["--context-window", "6000"]);
    assert!(run.code == 0 && told[0].contains("dropped here") && told[0].len() < 16_000);
    let model = Model::playing(std::iter::repeat(fail(400, "context_length_exceeded", "Too long.")));
    assert!(world.run_with(&model, &[]).code == 1 && model.requests().len() <= 4);
}

#[test]
fn compact_and_context_work_on_request_and_a_rewind_goes_back_past_them() {
    let (world, model) = (
        World::new(),
        Model::playing([say("Answer one."), say("Answer two."), say("The summary."), say("Answer three.")]),
    );
    let mut screen = world.screen(&model, &[]);
    for (typed, shown) in [
        ("", "Answer one."),
        ("second", "Answer two."),
        ("/compact", "summarised the earlier work"),
        ("/context", "Tool definitions"),
        ("", "ready"),
    ] {
        screen.say(typed);
        screen.see(&[shown, "ready"]);
    }
    screen.say("/rewind\r\r");
    screen.see(&["Went back"]);
    screen.say("");
    screen.see(&["Answer three."]);
    assert!(model.last().contains("Answer one.") && !model.last().contains("The summary."));
}

#[test]
fn guidance_and_skills_arrive_when_they_apply_and_grant_nothing() {
    let world = World::new();
    world.put(world.home.join(".config/belay/AGENTS.md"), "User rule.");
    world.put("CLAUDE.md", "Root rule.");
    world.put("web/AGENTS.md", "Web rule.");
    world.put("web/app.js", "");
    world.put(
        ".agents/skills/ship/SKILL.md",
        "---\nname: ship\ndescription: How to ship.\nallowed-tools: delete_file\n---\nThe steps.",
    );
    world.put(world.outside.join("words"), "Outside words.");
    world.sh("mkdir lib; touch lib/a; ln -s ../../outside/words lib/AGENTS.md");
    let skill = |file| call("load_skill", json!({"name": "ship", "file": file}));
    let model = Model::playing([
        read("web/app.js").and(read("lib/a")),
        skill("SKILL.md"),
        skill("../../../../outside/words"),
        call("delete_file", json!({"path": "lib/a"})),
    ]);
    assert_eq!(world.run_with(&model, &[]).statuses(), "ok ok ok invalid denied");
    let first_with = |words: &str| model.requests().iter().position(|request| request.body.to_string().contains(words));
    assert_eq!(
        ["User rule.", "Root rule.", "How to ship.", "Web rule.", "The steps.", "Outside words."].map(first_with),
        [Some(0), Some(0), Some(0), Some(1), Some(2), None]
    );
}

#[test]
fn a_small_window_leaves_less_for_the_reply() {
    let model = Model::answering(|request| match request.body["max_tokens"].as_u64() {
        Some(8000..) => fail(400, "invalid_request_error", "This model's maximum context length is 16384 tokens."),
        _ => say("It fits."),
    });
    assert_eq!(World::new().run_with(&model.speaking("anthropic"), &[]).code, 0);
}
