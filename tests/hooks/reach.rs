//! Trust, the sandbox, grants and drafts.

use super::*;

#[test]
fn a_projects_hook_waits_for_trust_from_each_of_its_files() {
    let json = json!({"hooks": {"PreToolUse": on("Write", "exit 2"), "SubagentStop": []}}).to_string();
    let toml = "[[hooks.PreToolUse]]\nmatcher = 'Write'\ncommand = 'exit 2'";
    for (file, text) in
        [(".claude/settings.json", &*json), (".claude/settings.local.json", &json), (".belay/config.toml", toml)]
    {
        let world = World::new();
        world.local_servers(&format!("{}/empty", Model::playing([]).url));
        world.put(file, text);
        let (run, _) = world.run([write("a", "")], &SHELL);
        assert_eq!(run.statuses(), "ok");
        assert_has(&run.stderr, &["is not trusted"]);
        assert_has(&world.belay(&["trust"]).stdout, &["PreToolUse", "exit 2"]);
        assert_has(&world.belay(&["doctor"]).stdout, &["the project's, on PreToolUse (Write): exit 2"]);
        assert_eq!(world.run([write("b", "")], &SHELL).0.statuses(), "denied");
        world.put(file, text.replace("exit 2", "exit  2"));
        assert_eq!(world.run([write("c", "")], &SHELL).0.statuses(), "ok");
    }
}

#[test]
fn only_a_trusted_file_switches_hooks_off() {
    let world = with_own(json!({"PreToolUse": on("", "exit 2")}));
    world.put(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert_eq!(world.run([write("a", "")], &[]).0.statuses(), "denied");
    assert_has(&world.belay(&["trust"]).stdout, &["switch off the hooks"]);
    assert_eq!(world.run([write("a", "")], &[]).0.statuses(), "ok");
}

#[test]
fn only_the_users_own_hook_gets_grants() {
    at_each_level(|mut world, _| {
        world.env.insert("PHONE_TOKEN".into(), "pw9449772114007x".into());
        let hook = |name: &str| {
            let command = format!("echo \"${{#PHONE_TOKEN}}\" > {name}; touch {}/{name}", world.outside.display());
            json!({"Stop": [{"command": command, "add_dirs": [world.outside], "pass_env": ["PHONE_TOKEN"]}]})
        };
        set_own(&world, hook("own"));
        set_projects(&world, hook("theirs"));
        let (run, _) = world.run([], &[]);
        assert_eq!([world.get("own"), world.get("theirs")], ["16\n", "0\n"]);
        assert!(world.outside.join("own").exists() && !world.outside.join("theirs").exists());
        assert_has(&run.stderr, &["gets no network, add_dirs or pass_env"]);
    });
}

#[test]
fn the_users_hook_finds_its_script_but_not_the_login_beside_it() {
    at_each_level(|world, _| {
        let claude = world.home.join(".claude");
        world.put(claude.join(".credentials.json"), "login");
        world.put(claude.join("hooks/words"), "script ");
        world.put(claude.join("a.json"), "settings ");
        world.put(claude.join("bin/a.sh"), "cd ~/.claude; cat hooks/words a.json .credentials.json");
        set_own(&world, json!({"Stop": on("", "sh ~/.claude/bin/a.sh > own")}));
        set_projects(&world, json!({"Stop": on("", "cat ~/.claude/hooks/words > theirs")}));
        world.run([], &[]);
        assert_eq!([world.get("own"), world.get("theirs")], ["script settings ", ""]);
    });
}

#[test]
fn a_projects_yes_opens_nothing_and_no_yes_leaves_the_sandbox() {
    at_each_level(|world, _| {
        let outside = world.outside.join("a");
        let script = || {
            let unsandboxed = call("run_command", json!({"command": "touch b", "unsandboxed": true}));
            [command("touch a"), command(&format!("touch {}", outside.display())), unsandboxed]
        };
        for hooks in [
            json!({"PreToolUse": on("", &deciding("allow"))}),
            json!({"PermissionRequest": on("", &behaving("allow"))}),
        ] {
            set_own(&world, json!({}));
            set_projects(&world, hooks.clone());
            let (run, _) = world.run(script(), &ASK);
            assert_eq!(run.statuses(), "ok denied denied");
            assert_has(&run.stderr, &["only you or a hook in your own settings can"]);
            set_own(&world, hooks);
            assert_eq!(world.run(script(), &ASK).0.statuses(), "ok ok denied");
        }
    });
}

#[test]
fn with_no_sandbox_a_projects_hook_needs_a_rule() {
    let world = World::new();
    set_projects(&world, json!({"Stop": on("", "touch ran")}));
    let (run, _) = world.run([], &["--no-sandbox"]);
    assert_has(&run.stderr, &["there is no sandbox, so it needs a rule"]);
    assert!(!world.has("ran"));
    world.run([], &["--no-sandbox", "--allow", "run_command(touch ran)"]);
    assert!(world.has("ran"));
}

#[test]
fn in_a_draft_a_hook_sees_and_changes_the_draft() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    set_projects(&world, json!({"PostToolUse": on("", "cp a b"), "Stop": on("", "cp b c")}));
    world.run([write("a", "drafted")], &["--mode", "draft"]);
    assert!(!world.has("a") && !world.has("b") && !world.has("c"));
    assert_eq!(world.belay(&["apply"]).code, 0);
    assert_eq!(world.get("c"), "drafted");
}
