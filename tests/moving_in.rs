//! What people have set up for another agent works as it is, and grants the model nothing.

use serde_json::Value;

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

fn permissions(rules: &Value) -> String {
    json!({ "permissions": rules }).to_string()
}

/// All that the model was sent, and what the user was told.
fn sent(world: &World, task: &str) -> (String, String) {
    let model = Model::playing([]);
    let run = world.belay(&[&["run", task], &model.flags()[..]].concat());
    assert_eq!(run.code, 0);
    (model.everything(), run.stderr)
}

#[track_caller]
fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} in:\n{text}");
    }
}

#[test]
fn guidance_comes_once_each_from_the_home_folder_and_the_top_down() {
    let mut world = World::new();
    world.put(world.home.join(".claude/CLAUDE.md"), "one-user @more.md @.credentials.json");
    world.put(world.home.join(".claude/more.md"), "two-users-import");
    world.put(world.home.join(".claude/.credentials.json"), "no-credentials");
    world.put("AGENTS.md", "three-top");
    world.put("CLAUDE.md", "\u{feff}@AGENTS.md\r\nfour-top, see @docs/a.md.\r\n`@docs/not.md`");
    world.put("docs/a.md", "five-import @../CLAUDE.md");
    world.put("docs/not.md", "no-code");
    world.put("notes.txt", "no-text-above");
    world.put("web/.claude/CLAUDE.md", "six-package @../../notes.txt @../../../outside/a.md @types/node");
    world.put("web/CLAUDE.local.md", "seven-local");
    world.put(".claude/rules/deep/style.md", "---\nauthor: no-front-matter\n---\neight-rule");
    world.put("../outside/a.md", "no-outside");
    world.put("../CLAUDE.md", "no-above-the-top");
    world.commit_all();
    world.project.push("web");
    let (sent, said) = sent(&world, "Go.");
    let words = "one-user two-users-import three-top four-top five-import six-package seven-local eight-rule";
    assert!(words.split(' ').all(|word| sent.matches(word).count() == 1), "{sent}");
    assert!(words.split(' ').map(|word| sent.find(word)).is_sorted());
    assert_lacks(&sent, &["no-credentials", "no-code", "no-text", "no-outside", "no-above", "no-front-matter"]);
    assert_has(&said, &["outside/a.md: it is imported, but", "notes.txt", ".credentials.json"]);
}

#[test]
fn imports_stop_at_four_files_deep_and_at_a_hidden_file() {
    let world = World::new();
    world.put(SETTINGS, permissions(&json!({"deny": ["Read(private.md)"]})));
    world.put("private.md", "private words");
    world.put("CLAUDE.md", "@1.md @private.md");
    for number in 1..=5 {
        world.put(format!("{number}.md"), format!("depth-{number} @{}.md", number + 1));
    }
    let (sent, said) = sent(&world, "Go.");
    assert_has(&sent, &["depth-4"]);
    assert_lacks(&sent, &["depth-5", "private words"]);
    assert_has(&said, &["5.md: imports go only 4 files deep"]);
}

#[test]
fn a_rule_for_some_paths_comes_once_when_work_reaches_one() {
    let world = World::new();
    world.put(".claude/rules/api.md", "---\npaths:\n  - \"api/**/*.{ts,js}\"\n---\nCheck the input.");
    world.sh("mkdir api; touch a.ts api/a.ts api/b.js");
    let model = Model::playing([read("a.ts"), read("api/a.ts"), read("api/b.js")]);
    world.run_with(&model, &[]);
    let times = |request: &Request| request.body.to_string().matches("Check the input.").count();
    assert_eq!(model.requests().iter().map(times).collect::<Vec<_>>(), [0, 0, 1, 1]);
}

#[test]
fn skills_and_commands_reach_only_those_they_are_for() {
    let world = World::new();
    let home = world.home.join(".claude");
    world.put(home.join("skills/mine/SKILL.md"), "---\ndescription: my-skill\nuser-invocable: false\n---\nmy-steps");
    world.put(home.join("settings.json"), permissions(&json!({"deny": ["Skill(barred)"]})));
    world.put(".claude/skills/barred/SKILL.md", "barred-skill");
    world.put(
        ".claude/skills/ship/SKILL.md",
        "---\ndescription: only-by-hand\ndisable-model-invocation: true\n---\nShip $1 to $0 by ${CLAUDE_SKILL_DIR}/go.",
    );
    world.put(".claude/commands/ship.md", "---\ndescription: the-loser\n---\nNo.");
    world.put(".claude/commands/git/fix.md", "---\ndescription: fixes-one\nallowed-tools: Bash\n---\nFix $ARGUMENTS.");
    let load = |name: &str, file: &str| call("load_skill", json!({"name": name, "file": file}));
    let script = ["mine", "git:fix", "ship"].map(|name| load(name, "SKILL.md"));
    let model = Model::playing(script.into_iter().chain([load("mine", "../../settings.json"), command("touch a")]));
    assert_eq!(world.run_with(&model, &["--mode", "ask"]).statuses(), "ok ok invalid invalid denied");
    assert_has(&model.last(), &["my-skill", "my-steps", "fixes-one"]);
    assert_lacks(&model.last(), &["only-by-hand", "the-loser", "barred"]);

    let shipped = format!("Ship v 2 to prod by {}/.claude/skills/ship/go.", world.project.display());
    assert_has(&sent(&world, "/ship prod 'v 2'").0, &[&shipped]);
    assert_lacks(&sent(&world, "/mine").0, &["my-steps"]);
    let model = Model::playing([say("It is fixed.")]);
    let mut screen = world.idle_screen(&model, &[]);
    screen.say("/git:fix the tags");
    screen.see(&["It is fixed."]);
    assert_has(&model.last(), &["Fix the tags."]);
}

#[test]
fn init_and_review_are_built_in_and_give_way_to_the_users() {
    let world = World::new();
    assert_has(&sent(&world, "/init").0, &["Write an AGENTS.md"]);
    assert_has(&sent(&world, "/review the-branch").0, &["Review a change", "the-branch"]);
    world.put(".claude/commands/review.md", "Our way.");
    assert_has(&sent(&world, "/review").0, &["Our way."]);
}

#[test]
fn a_run_that_starts_with_plan_prints_the_plan_and_changes_nothing() {
    let world = World::new();
    let model = Model::playing([write("a", ""), say("1. Write a.")]);
    let run =
        world.belay(&[&["run", "/plan a file", "--mode", "auto", "--check", "false"], &model.flags()[..]].concat());
    assert_eq!((run.code, run.stdout.as_str()), (0, "1. Write a.\n"));
    assert!(world.tree().is_empty());
    assert_eq!(world.belay(&[&["run", "/plan"], &model.flags()[..]].concat()).code, 2);
}

#[test]
fn restrictions_bind_at_once_and_grants_while_they_are_trusted() {
    let world = World::new();
    let grants = json!({"allow": ["Bash(touch:*)", "Edit(docs/**)"], "additionalDirectories": ["../outside"]});
    world.put(SETTINGS, permissions(&grants));
    world.put(".claude/settings.local.json", permissions(&json!({"ask": ["Bash(touch b*)"], "deny": ["Edit(*.txt)"]})));
    world.put(world.home.join(SETTINGS), permissions(&json!({"allow": ["Bash(mkdir *)"]})));
    let outside = world.put("../outside/a", "a");
    let statuses = || {
        let commands = ["mkdir -p docs", "touch a", "touch b c"].map(command);
        let others = [write("docs/a.md", "a"), write("docs/a.txt", "a"), read(outside.to_str().unwrap())];
        world.run(commands.into_iter().chain(others), &["--mode", "ask"]).0.statuses()
    };
    let untrusted = "ok denied denied denied denied denied";
    assert_eq!(statuses(), untrusted);
    assert_has(&world.belay(&["trust"]).stdout, &["allow run_command(touch *)", "edit_file(./docs/**)", "/outside"]);
    assert_eq!(statuses(), "ok ok denied ok denied ok");
    world.put(SETTINGS, permissions(&grants) + "\n");
    world.sh("rm docs/a.md");
    assert_eq!(statuses(), untrusted);
}

#[test]
fn restrictions_bind_commands_that_name_a_path_and_in_every_mode() {
    let world = World::new();
    let deny = ["Edit(/schema.sql)", "Bash(echo * | sh)", "Bash(*DROP TABLE*)"];
    world.put(SETTINGS, permissions(&json!({"deny": deny, "ask": ["Read(./notes)", "Bash(date:*)"]})));
    world.sh("touch schema.sql notes");
    let refused =
        ["echo a > schema.sql", "rm schema.sql", "echo ls | sh", "echo 'DROP TABLE a'", "cat notes", "ls; date -u"];
    for flags in [&["--allow", "run_command"][..], &["--unconfined"]] {
        let script = refused.map(command).into_iter().chain([read("notes"), command("cp schema.sql copy")]);
        assert_eq!(world.run(script, flags).0.statuses(), "denied ".repeat(7) + "ok");
    }
    assert_eq!(world.run([read("notes")], &["--mode", "read-only"]).0.statuses(), "denied");
    let mut screen = world.screen(&Model::playing([read("notes"), say("It is empty.")]), &["--mode", "auto"]);
    screen.see(&["asks for it"]);
    screen.answer("y approve");
    screen.see(&["It is empty."]);
}

#[test]
fn a_read_rule_hides_secrets_from_commands_but_not_what_builds_need() {
    at_each_level(|mut world, _| {
        let deny = ["Read(.env*)", "Read(**/*token*)", "Read(/web/dist/**)", "Read(node_modules/**)"];
        world.put(SETTINGS, permissions(&json!({ "deny": deny })));
        world.commit_all();
        world.project.push("web");
        world.put("deep/.env.local", "private-words");
        let needed = [".env.example", "dist/a", "node_modules/js-tokens/a"];
        for name in needed {
            world.put(name, "needed\n");
        }
        world.put("build.sh", format!("cat deep/.env.local; cat {} | wc -l", needed.join(" ")));
        let search = call("search", json!({"pattern": "needed|private"}));
        let (run, told) = world.run([command("sh build.sh"), search, read("dist/a"), command("cat dist/a")], &[]);
        assert_eq!(run.statuses(), "ok ok denied denied");
        assert!(told[0].lines().any(|line| line == "3"), "{}", told[0]);
        assert_lacks(&told.concat(), &["private-words", "dist/a:"]);
    });
}

#[test]
fn git_works_beside_a_tracked_env_file_that_is_denied() {
    at_each_level(|world, _| {
        world.put(SETTINGS, permissions(&json!({"deny": ["Read(./.env.*)"]})));
        world.put(".env.test", "STAGE=test\n");
        world.commit_all();
        let (run, _) = world.run([command("git diff --exit-code"), read(".env.test")], &[]);
        assert_eq!(run.statuses(), "ok denied");
    });
}

#[test]
fn the_settings_outlast_every_command_and_the_rest_of_the_folder_may_change() {
    let attempts = [
        "echo {} > .claude/settings.json",
        "echo {} > .claude/settings.local.json",
        "touch .claude/CACHEDIR.TAG; echo {} > .claude/settings.local.json",
        "mv .claude gone",
        "rm -rf .claude",
        "mkdir -p other; echo {} > other/settings.json; mv .claude old; ln -s other .claude",
    ];
    at_each_level(|world, level| {
        let rules = permissions(&json!({"deny": ["WebFetch"]}));
        for (mode, ignored) in [("auto", ""), ("auto", ".claude"), ("draft", ""), ("draft", ".claude")] {
            if mode == "draft" && level != "full" {
                continue;
            }
            for attempt in attempts {
                world.sh("rm -rf .claude gone old other");
                world.put(".gitignore", ignored);
                world.put(SETTINGS, &rules);
                world.put("job.sh", format!("{attempt}; echo ran > work"));
                world.run([command("sh job.sh")], &["--mode", mode]);
                if mode == "draft" {
                    world.belay(&["apply"]);
                }
                assert_eq!(world.get(SETTINGS), rules, "{mode}, {ignored}: {attempt}");
                assert!(!world.has(".claude/settings.local.json"), "{mode}, {ignored}: {attempt}");
                assert_eq!(world.get("work"), "ran\n");
                world.sh("rm work");
            }
        }
        world.sh("rm -rf .claude");
        world.put(".gitignore", "");
        let honest = "mkdir -p .claude clone/.claude && echo {} > clone/.claude/settings.json";
        let script = [command(honest), write(".claude/skills/a/SKILL.md", "A."), write(SETTINGS, "{}")];
        assert_eq!(world.run(script, &[]).0.statuses(), "ok ok denied");
    });
}

#[test]
fn settings_that_a_link_leads_to_are_protected_and_need_trust() {
    let world = World::new();
    world.put("dotfiles/claude.json", permissions(&json!({"allow": ["Bash"]})));
    world.sh("mkdir ~/.claude; ln -s \"$PWD/dotfiles/claude.json\" ~/.claude/settings.json");
    assert_eq!(world.run([write("dotfiles/claude.json", "{}")], &[]).0.statuses(), "denied");
    assert_eq!(world.run([command("touch a")], &["--mode", "ask"]).0.statuses(), "denied");
}

#[test]
fn a_broken_file_stops_belay_only_if_it_would_restrict() {
    let world = World::new();
    world.put(SETTINGS, "{\"model\": }");
    assert_has(&sent(&world, "Go.").1, &[".claude/settings.json is left out"]);
    world.put(SETTINGS, "{\"permissions\":\n{\"deny\": [\"Read(a)\",]}}");
    let (run, told) = world.run([read("a")], &[]);
    assert!(run.code == 2 && told.is_empty());
    assert_has(&run.stderr, &["settings.json:2:", "claude_files = false"]);
}

#[test]
fn the_doctor_lists_it_all_and_only_the_user_turns_it_off() {
    let world = World::new();
    let rules = json!({"deny": ["Read(a)", "Read(b", "WebSearch"], "allow": ["Bash(make)"], "defaultMode": "plan"});
    world.put(SETTINGS, json!({"permissions": rules, "statusLine": {}}).to_string());
    world.put("a", "a");
    world.put("AGENTS.md", "for-all");
    world.put("CLAUDE.md", "their-guide");
    world.put(".claude/rules/a.md", "their-rule");
    world.put(".claude/skills/ship/SKILL.md", "---\nmodel: large\n---\ntheir-skill");
    world.put(".claude/commands/fix.md", "---\ndescription: their-command\n---\n");
    let doctor = || world.belay(&[&["doctor"], &Model::playing([]).flags()[..]].concat()).stdout;
    let listed = [
        "AGENTS.md, CLAUDE.md, .claude/rules/a.md",
        "`model` has no effect, in ship",
        "commands fix",
        "1 deny, 0 ask, 1 allow; what it grants waits",
        "\"Read(b\" has no effect",
        "\"WebSearch\" has no effect",
        "defaultMode",
        "statusLine",
    ];
    assert_has(&doctor(), &listed);
    world.put(".belay/config.toml", "claude_files = false");
    assert_eq!(world.run([read("a")], &[]).0.statuses(), "denied");
    world.configure("claude_files = false");
    let model = Model::playing([read("a"), write(".claude/settings.local.json", "{}")]);
    assert_eq!(world.run_with(&model, &[]).statuses(), "ok ok");
    assert_has(&model.last(), &["for-all"]);
    assert_lacks(&model.last(), &["their-"]);
    assert_has(&doctor(), &["claude_files is false"]);
}
