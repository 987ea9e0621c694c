//! Settings, finding a model, and the smaller commands.

use crate::support::*;

#[test]
fn a_local_server_is_found_and_gets_no_key() {
    let (mut world, model) = (World::new(), Model::playing([say("Hello.")]));
    world.local_servers(&model.url);
    world.env.insert("BELAY_API_KEY".into(), "meant-for-another".into());
    let run = world.belay(&["run", "Hi"]);
    assert_eq!((run.code, &*run.stdout, &model.requests()[0].body["model"]), (0, "Hello.\n", &json!("scripted")));
    assert!(!model.requests()[0].head.contains("meant-for-another"));
}

#[test]
fn a_key_finds_its_provider_and_goes_to_no_other() {
    let (mut world, own, other) = (World::new(), Model::playing([]), Model::playing([]));
    world.configure(format!("providers.anthropic.base_url = '{}'", own.url));
    world.env.insert("ANTHROPIC_API_KEY".into(), "the-anthropic-key".into());
    assert_eq!(
        (world.belay(&["run", "Hi"]).code, world.run_with(&other.clone().speaking("anthropic"), &[]).code),
        (0, 0)
    );
    assert_eq!([own, other].map(|model| model.requests()[0].head.contains("the-anthropic-key")), [true, false]);
}

#[test]
fn bad_usage_and_bad_settings_say_what_to_do() {
    let world = World::new();
    for (arguments, advice) in [
        (&["run", " "][..], "task is empty"),
        (&["-C", "nowhere", "diff"], "nowhere"),
        (&["help", "nothing"], "using"),
        (&[], "belay run"),
    ] {
        let run = world.belay(arguments);
        assert!(run.code == 2 && run.stderr.contains(advice), "{arguments:?}");
    }
    world.configure("\u{feff}# mine\r\nmode = 'ask'\r\nmax_trns = 3\r\n");
    assert_has(&world.belay(&["run", "Hi"]).stderr, &["config.toml:3", "did you mean `max_turns`"]);
}

#[test]
fn doctor_and_completions_work_in_a_pipe() {
    let (world, model) = (World::new(), Model::playing([]));
    let run = world.belay(&[&["doctor"], &model.flags()[..]].concat());
    assert_has(&run.stdout, &["✓ model    scripted", "sandbox", "terminal"]);
    assert_eq!((run.code, model.requests().len()), (0, 0));
    world.local_servers(&format!("{}/empty", model.url));
    assert_eq!(world.belay(&["doctor"]).code, 1);
    assert_has(&world.belay(&["completions", "bash"]).stdout, &["--max-cost", "explain"]);
}

#[test]
fn a_projects_settings_only_tighten_until_they_are_trusted() {
    let world = World::new();
    let statuses = || world.run([write("a", ""), write("b", "")], &["--mode", "ask"]).0.statuses();
    world.put(".belay/config.toml", "allow = ['write_file']\ndeny = ['write_file(b)']");
    assert_eq!(statuses(), "denied denied");
    assert_has(&world.belay(&["trust"]).stdout, &["allow = ['write_file']"]);
    assert_eq!(statuses(), "ok denied");
    world.put(".belay/config.toml", "allow = ['write_file']");
    assert_eq!(statuses(), "denied denied");
}
