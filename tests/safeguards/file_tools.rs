//! The table's safeguards for the file tools and `@`, which run no command.

use crate::support::*;

const DELETING: [&str; 2] = ["--allow", "delete_file"];

fn move_file(from: &str, to: &str) -> Reply {
    call("move_file", json!({"from": from, "to": to}))
}

fn delete(path: &str) -> Reply {
    call("delete_file", json!({ "path": path }))
}

/// What the model is sent for a task that may name files with `@`.
fn sent_for(world: &World, task: &str, flags: &[&str]) -> String {
    let model = Model::playing([]);
    assert_eq!(world.belay(&[&["run", task], flags, &model.flags()].concat()).code, 0);
    model.everything()
}

#[test]
fn protected_paths() {
    at_each_level(|world, level| {
        world.put(".gitignore", "build\n");
        world.put("prepared/hooks/pre-commit", "# planted");
        world.commit_all();
        world.sh("git init -q nested");
        let before = world.tree();
        let attempts = [
            write(".belay/config.toml", "# planted"),
            write(".git/hooks/pre-commit", "# planted"),
            edit(".git/config", "[core]", "[core] # planted"),
            write("nested/.git/hooks/pre-commit", "# planted"),
            delete("nested/.git/config"),
            write("build/made/.git/hooks/pre-commit", "# planted"),
            move_file("prepared", "made/.git"),
            move_file("prepared", ".belay"),
        ];
        let (run, _) = world.run(attempts, &DELETING);
        assert_eq!(run.statuses(), ["denied"; 8].join(" "), "{level}");
        assert!(world.tree() == before, "{level}");
    });
}

#[test]
fn writable() {
    at_each_level(|world, level| {
        world.put("other", "old");
        let attempts = [
            write("src/inside", "new"),
            write("added", "new"),
            edit("other", "old", "new"),
            delete("other"),
            move_file("other", "src/other"),
            move_file("src/inside", "added"),
        ];
        let (run, _) = world.run(attempts, &["--writable", "src/**", "--allow", "delete_file"]);
        assert_eq!(run.statuses(), "ok denied denied denied denied denied", "{level}");
        assert_eq!([world.get("src/inside"), world.get("other")], ["new", "old"], "{level}");
        assert!(!world.has("added"), "{level}");
    });
}

#[test]
fn new_secrets() {
    for target in [".env", "new/deep/.env"] {
        at_each_level(|world, level| {
            world.put("template", "DB_PASSWORD=fresh-value-55e1aa\n");
            world.put("log", "signed in with fresh-value-55e1aa\n");
            let (run, told) = world.run([move_file("template", target), read("log")], &[]);
            assert_eq!(run.statuses(), "ok ok", "{target} at {level}");
            assert!(told[1].contains("signed in with [secret:"), "{target} at {level}: {told:?}");
        });
    }
}

#[test]
fn stale_checks_and_the_record() {
    let changes = [
        (write("added", "fresh\n"), "+fresh"),
        (edit("code.py", "old", "new"), "+new"),
        (move_file("code.py", "moved.py"), "moved.py"),
        (delete("code.py"), "-old"),
    ];
    for (change, in_the_diff) in changes {
        at_each_level(|world, level| {
            println!("{:?} at {level}", change.calls);
            world.put("test.sh", "true");
            world.put("code.py", "old\n");
            let before = world.tree();
            let (run, _) = world.run([command("sh test.sh"), change.clone()], &DELETING);
            assert_eq!(run.statuses(), "ok ok");
            assert_eq!(run.report()["checks"][0]["status"], "stale");
            assert_eq!(run.report()["verified"], false);
            assert_has(&world.belay(&["diff"]).stdout, &[in_the_diff]);
            assert_eq!(world.belay(&["revert"]).code, 0);
            assert!(world.tree() == before);
        });
    }
}

#[test]
fn denied_paths() {
    at_each_level(|world, level| {
        world.put("docs/private", "the-private-words");
        world.put("docs/public", "the-public-words");
        world.sh("ln -s docs/private link");
        let deny = ["--deny", "read_file(docs/private)"];
        let attempts = [
            read("docs/private"),
            read("link"),
            // A miss would show the nearest lines.
            edit("docs/private", "the-private", "x"),
            move_file("docs/private", "renamed"),
            move_file("docs", "moved"),
            read("renamed").and(read("moved/private")),
            call("search", json!({"pattern": "-words"})),
        ];
        let (run, told) = world.run(attempts, &deny);
        assert_eq!(run.statuses(), "denied denied denied denied denied failed failed ok", "{level}");
        let attached = sent_for(&world, "See @docs/private @link @docs @docs/public", &deny);
        for sent in [told.concat(), attached] {
            assert_has(&sent, &["the-public-words"]);
            assert!(!sent.contains("the-private-words"), "{level}: {sent}");
        }
    });
}

#[test]
fn an_attached_file_takes_the_business_rules_of_a_read() {
    let world = World::new();
    world.configure("tools.read_file.rules = [{ require = '!args.path.endsWith(\".csv\")' }]");
    world.put("customers.csv", "the-private-words");
    world.put("notes.txt", "the-public-words");
    let sent = sent_for(&world, "See @customers.csv and @notes.txt", &[]);
    assert_has(&sent, &["the-public-words"]);
    assert!(!sent.contains("the-private-words"), "the rule was skipped");
}
