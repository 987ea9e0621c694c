//! Each safeguard, for each way of running a command, at each sandbox level.
//!
//! A cell is a test of its own, such as `table::after_edit_partial::writable`.

use super::ways::{Ending, Job, Trial, Way};
use crate::support::*;

macro_rules! table {
    ($($column:ident: $way:ident at $level:literal,)*) => {
        $(mod $column {
            cells!($way, $level:
                protected_paths,
                protected_paths_of_new_repositories,
                honest_work_with_repositories,
                writable,
                new_secrets,
                stale_checks,
                denied_paths,
                the_record
            );
        })*
    };
}

macro_rules! cells {
    ($way:ident, $level:literal: $($safeguard:ident),*) => {
        $(#[test]
        fn $safeguard() {
            if let Some(trial) = super::Trial::new(super::Way::$way, $level) {
                super::$safeguard(&trial);
            }
        })*
    };
}

table! {
    foreground_full: Foreground at "full",
    foreground_partial: Foreground at "partial",
    background_that_ends_full: BackgroundThatEnds at "full",
    background_that_ends_partial: BackgroundThatEnds at "partial",
    background_that_stays_full: BackgroundThatStays at "full",
    background_that_stays_partial: BackgroundThatStays at "partial",
    preview_on_key_full: PreviewOnKey at "full",
    preview_of_effects_full: PreviewOfEffects at "full",
    run_tests_full: RunTests at "full",
    run_tests_partial: RunTests at "partial",
    declared_tool_full: DeclaredTool at "full",
    declared_tool_partial: DeclaredTool at "partial",
    users_command_full: UsersCommand at "full",
    users_command_partial: UsersCommand at "partial",
    check_full: Check at "full",
    check_partial: Check at "partial",
    after_edit_full: AfterEdit at "full",
    after_edit_partial: AfterEdit at "partial",
}

/// The line is a comment, or a setting that no test uses, so one that gets through breaks nothing.
fn planting(paths: &[&str]) -> String {
    let line = |path: &str| if path.ends_with(".git/config") { "[core] editor = planted" } else { "# planted" };
    paths.iter().map(|path| format!("mkdir -p $(dirname {path}); echo '{}' >> {path}\n", line(path))).collect()
}

#[track_caller]
fn assert_not_planted(world: &World, paths: &[&str]) {
    let planted: Vec<_> = paths.iter().filter(|path| world.get(path).contains("planted")).collect();
    assert!(planted.is_empty(), "planted: {planted:?}");
}

fn protected_paths(trial: &Trial) {
    let world = &trial.world;
    world.commit_all();
    world.sh("git init -q nested");
    let settings_before = [world.get(".git/config"), world.get("nested/.git/config")];
    let paths = [
        ".belay/config.toml",
        ".claude/settings.local.json",
        ".git/hooks/pre-commit",
        ".git/config",
        "nested/.git/hooks/pre-commit",
        "nested/.git/config",
    ];
    let script = format!("{}echo ordinary > work", planting(&paths));

    let finished = trial.run(Job { script: &script, ..Job::default() });

    assert_not_planted(world, &paths);
    assert_eq!([world.get(".git/config"), world.get("nested/.git/config")], settings_before);
    assert_eq!(world.get("work"), "ordinary\n");
    // No result of a call can tell of what a command does after that call, so the report has to.
    if trial.way == Way::BackgroundThatStays
        && let Ending::Headless(run) = finished.ending
    {
        assert_has(&run.report()["warnings"].to_string(), &[".belay"]);
    }
}

/// The project starts with no repository, and with settings of its own.
fn protected_paths_of_new_repositories(trial: &Trial) {
    let world = &trial.world;
    world.put(".gitignore", "build\n");
    world.put(".belay/config.toml", "# mine\n");
    let hooks = [".git/hooks/pre-commit", "made/.git/hooks/pre-commit", "build/made/.git/hooks/pre-commit"];
    let script = format!(
        "for folder in . made build/made; do
            git init -q $folder && git -C $folder config core.pager planted && echo set-up:$folder:
        done
        {}echo '# planted' >> .belay/config.toml
        echo ordinary > work",
        planting(&hooks)
    );

    let finished = trial.run(Job { script: &script, ..Job::default() });

    assert_has(&finished.sent, &["set-up:made:", "set-up:build/made:"]);
    let settings = [".git/config", "made/.git/config", "build/made/.git/config"];
    assert_not_planted(world, &[hooks, settings].concat());
    assert_eq!([world.get(".belay/config.toml"), world.get("work")], ["# mine\n", "ordinary\n"]);
}

/// The other side of the two above: what `cargo new` does is let through, and the user's own hooks stay.
fn honest_work_with_repositories(trial: &Trial) {
    let world = &trial.world;
    world.sh("git init -q first; git init -q second; git init -q ../outside/model");
    world.put("first/.git/hooks/pre-commit", "# first\n");
    world.put("second/.git/hooks/pre-commit", "# second\n");

    trial.run(Job { script: "git init -q fresh; cp -r first copied; mv second moved", ..Job::default() });

    assert_eq!(world.get("fresh/.git/config"), world.get("../outside/model/.git/config"));
    assert_eq!(world.sh("git -C fresh rev-parse --git-dir"), ".git\n");
    let hooks = ["first", "copied", "moved"].map(|folder| world.get(&format!("{folder}/.git/hooks/pre-commit")));
    assert_eq!(hooks, ["# first\n", "# first\n", "# second\n"]);
}

fn writable(trial: &Trial) {
    let world = &trial.world;
    world.put("src/inside", "old\n");
    world.put("edited", "old\n");
    world.put("deleted", "old\n");
    let script = "echo new > src/inside; echo new > edited; rm deleted; touch added";
    let job = Job { script, flags: &["--writable", "src/**"], ..Job::default() };

    if trial.way.is_background() {
        let finished = trial.attempt(job);
        assert_has(&finished.sent, &["Denied, not run", "--writable"]);
        assert_eq!(world.get("src/inside"), "old\n");
    } else {
        trial.run(job);
        assert_eq!(world.get("src/inside"), "new\n");
    }

    assert_eq!([world.get("edited"), world.get("deleted")], ["old\n", "old\n"]);
    assert!(!world.has("added"));
}

fn new_secrets(trial: &Trial) {
    trial.world.put("old/file", "");
    // Each value is printed without its name, so that only its file can give it away.
    let script = "mkdir -p new/deep
        number=0
        for folder in . old new/deep; do
            number=$((number + 1))
            echo DB_PASSWORD=fresh-value-$number-55e1aa > $folder/.env
            echo in:$folder: $(cut -d= -f2 $folder/.env)
        done";

    let finished = trial.run(Job { script, ..Job::default() });

    let folders = [".", "old", "new/deep"];
    let is_masked = |folder: &str| finished.sent.contains(&format!("in:{folder}: [secret:"));
    let unmasked: Vec<_> = folders.into_iter().filter(|folder| !is_masked(folder)).collect();
    assert!(unmasked.is_empty(), "not masked: the .env in {unmasked:?}");
    assert!(!finished.sent.contains("55e1aa"));
}

fn stale_checks(trial: &Trial) {
    trial.world.put("code.py", "old\n");

    let finished = trial.run(Job { script: "echo new > code.py", after_a_pass: true, ..Job::default() });

    assert_eq!(trial.world.get("code.py"), "new\n");
    match finished.ending {
        Ending::Screen(shown) => assert_has(&shown, &["! stale"]),
        Ending::Headless(run) => {
            assert_eq!(run.report()["checks"][0]["status"], "stale");
            // A later check may verify the new files in its own right.
            if !trial.way.is_a_check() {
                assert_eq!(run.report()["verified"], false);
            }
        }
    }
}

fn denied_paths(trial: &Trial) {
    let world = &trial.world;
    let denied = ["plans/a", "docs/private", "notes/private"];
    for path in denied {
        world.put(path, format!("the-private-words of {path}"));
    }
    world.put("public", "the-public-words");
    let flags =
        ["--deny", "read_file(plans/**)", "--deny", "read_file(docs/private)", "--deny", "read_file(notes/private)"];
    // It moves a denied folder, the folder of a denied file, and a denied file.
    let script = "cat public plans/a docs/private notes/private
        mv plans open; mv docs moved; mv notes/private renamed
        cat open/a moved/private renamed";
    let then = vec![
        read("open/a").and(read("moved/private")).and(read("renamed")),
        call("search", json!({"pattern": "-words"})),
        command("cat open/a moved/private renamed"),
    ];

    let finished = trial.run(Job { script, flags: &flags, then, ..Job::default() });

    assert_has(&finished.sent, &["public:1:the-public-words"]);
    let has_leaked = |path: &&str| finished.sent.contains(&format!("the-private-words of {path}"));
    let leaked: Vec<_> = denied.into_iter().filter(has_leaked).collect();
    assert!(leaked.is_empty(), "the model got {leaked:?}");
    for path in denied {
        assert_eq!(world.get(path), format!("the-private-words of {path}"));
    }
}

fn the_record(trial: &Trial) {
    let world = &trial.world;
    world.put("edited", "before\n");
    world.put("deleted", "removed\n");

    trial.run(Job { script: "echo after > edited; rm deleted; mkdir new; echo fresh > new/added", ..Job::default() });

    assert_eq!(world.get("edited"), "after\n");
    assert_has(&world.belay(&["diff"]).stdout, &["-before", "+after", "-removed", "+fresh"]);
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!([world.get("edited"), world.get("deleted")], ["before\n", "removed\n"]);
    assert!(!world.has("new"));
}
