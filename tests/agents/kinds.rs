//! Kinds of delegate, from `.claude/agents` and `.belay/agents`.

use crate::support::*;

const REVIEWER: &str =
    "---\nname: reviewer\ndescription: Finds faults.\ntools: Read, Grep\nmodel: haiku\n---\nBe stern.\n";

fn as_kind(kind: &str) -> Model {
    let start = call("delegate", json!({"task": "PART", "agent": kind}));
    Model::casting([(LEAD, vec![start]), ("PART", vec![command("ls")])])
}

#[test]
fn a_kind_has_its_instructions_and_only_its_tools() {
    let world = World::new();
    world.put(".claude/agents/code/any-name.md", REVIEWER);
    world.put(".claude/agents/README.md", "# Our agents\n");
    let model = as_kind("reviewer");
    let run = world.run_with(&model, &[]);
    assert_eq!((&*run.statuses(), run.events("note").len()), ("invalid ok", 0));
    assert!(model.last().contains("reviewer: Finds faults.") && !model.last().contains("Be stern."));
    let part = model.last_of("PART");
    assert_has(&part.body.to_string(), &["Be stern."]);
    // An alias of Anthropic's means nothing to this server.
    assert_eq!((part.tools(), &part.body["model"]), (vec!["read_file", "search"], &json!("scripted")));
    assert_has(&world.belay(&[&["doctor"], &model.flags()[..]].concat()).stdout, &["agents", "reviewer"]);
}

#[test]
fn only_the_users_own_kind_can_name_another_provider() {
    for is_users in [true, false] {
        let (world, other) = (World::new(), Model::playing([]));
        world.configure(format!("providers.other = {{ base_url = '{}', protocol = 'openai-chat' }}", other.url));
        let folder = if is_users { world.home.join(".config/belay") } else { ".belay".into() };
        world.put(folder.join("agents/quick.md"), "---\ndescription: Quick.\nmodel: other/small\n---\n");
        let model = as_kind("quick");
        world.run_with(&model, &[]);
        let (asked, name) = if is_users { (&other, "small") } else { (&model, "other/small") };
        assert_eq!((&asked.last_of("PART").body["model"], other.count() > 0), (&json!(name), is_users));
    }
}

#[test]
fn a_kind_that_is_denied_or_unreadable_is_not_offered() {
    let world = World::new();
    world.put(".claude/agents/reviewer.md", REVIEWER);
    world.put(".claude/agents/broken.md", "---\ndescription: \"open\ntools: Read\n---\n");
    world.put(".claude/settings.json", json!({"permissions": {"deny": ["Agent(reviewer)"]}}).to_string());
    let model = as_kind("reviewer");
    let run = world.run_with(&model, &[]);
    assert_eq!(run.statuses(), "invalid");
    assert_has(&run.stderr, &["broken.md", "front matter"]);
}
