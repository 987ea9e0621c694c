//! Builds and installs on both sides of a draft.

use serde_json::json;

use crate::cover::bound_by_modes;
use crate::drafting::{after_user, assert_succeeds, draft, world};
use crate::support::*;

/// A file's time lags the clock by up to a tick, hence the pauses.
const USER_BUILDS: &str = "sleep 0.03; make all > /dev/null; sleep 0.03";

/// `make` copies `src/in.txt` to `output` and counts in `/tmp` how often. The check passes on `good`.
fn built_by_make(output: &str) -> Option<World> {
    let world = world()?;
    world.put("src/in.txt", "good\n");
    world.put(".gitignore", "build\n*.o\n");
    let rule = format!("{output}: src/in.txt\n\t@sleep 0.02; mkdir -p $(@D); cp $< $@; echo compiling");
    world.put("Makefile", format!("test: all\n\tgrep good {output}\nall: {output}\n{rule}\n"));
    Some(world)
}

#[test]
fn the_users_later_build_does_not_stand_in_for_the_drafts() {
    for output in ["build/deep/er/out", "src/in.o", "objects/in.o", "program"] {
        for has_git in [true, false] {
            let Some(world) = built_by_make(output) else { return };
            if has_git {
                world.commit_all();
            }
            let script = vec![edit("src/in.txt", "good", "bad"), after_user(&world, USER_BUILDS, command("make test"))];
            let (run, _) = draft(&world, script, &[]);
            assert_eq!(run.statuses(), "ok failed", "{output}");
        }
    }
}

#[test]
fn a_build_in_place_while_the_draft_is_closed_does_not_either() {
    for output in ["build/deep/out", "classes/deep/out"] {
        let Some(world) = built_by_make(output) else { return };
        world.commit_all();
        world.sh("make -s all; sleep 0.03; touch src/in.txt; sleep 0.03");
        draft(&world, vec![command("echo bad > src/in.txt")], &[]);
        world.sh(USER_BUILDS);
        assert_eq!(draft(&world, vec![command("make test")], &["--continue"]).0.statuses(), "failed", "{output}");
    }
}

#[test]
fn a_build_in_cargos_shared_folder_is_noticed() {
    let Some(world) = built_by_make("../home/.cache/shared/out") else { return };
    world.put("../home/.cargo/config.toml", "build.target-dir = '.cache/shared'\n");
    let script = vec![edit("src/in.txt", "good", "bad"), after_user(&world, USER_BUILDS, command("make test"))];
    assert_has(&draft(&world, script, &[]).1[1], &["compiling"]);
}

#[test]
fn a_build_is_repeated_only_once_and_not_for_a_save_elsewhere() {
    let Some(world) = built_by_make("build/out") else { return };
    world.put("src/notes.txt", "");
    world.commit_all();
    let script = vec![
        edit("src/in.txt", "good", "good too"),
        after_user(&world, USER_BUILDS, command("make test")),
        command("make test"),
        after_user(
            &world,
            "sleep 0.03; echo a > src/new; mv src/new src/notes.txt; touch dev.db",
            command("make test"),
        ),
    ];
    let (run, told) = draft(&world, script, &[]);
    let compiled: Vec<_> = told[1..].iter().map(|result| result.contains("compiling")).collect();
    assert_eq!((compiled, &run.report()["verified"]), (vec![true, false, false], &json!(true)));
}

#[test]
fn what_the_draft_has_built_does_not_come_to_look_newer_than_the_users_save() {
    const SAVE: &str = "sleep 0.03; echo bad > src/in.txt; touch other.o; sleep 0.03";
    for (output, restarts) in [("program", false), ("made.h", false), ("made.h", true)] {
        let Some(world) = built_by_make(output) else { return };
        world.put(".gitignore", "made.h\n");
        let build = command("echo a > other.c; make test");
        if restarts {
            draft(&world, vec![build], &[]);
            world.sh(SAVE);
            assert_eq!(draft(&world, vec![command("make test")], &["--continue"]).0.statuses(), "failed");
        } else {
            let script = vec![build, after_user(&world, SAVE, command("make test"))];
            assert_eq!(draft(&world, script, &[]).0.statuses(), "ok failed", "{output}");
        }
    }
}

#[test]
fn output_is_still_output_when_a_command_removes_it_or_makes_its_folder() {
    for first in ["mkdir -p bin && make test", "rm -f bin/app && make test"] {
        let Some(world) = built_by_make("bin/app") else { return };
        world.sh("echo bin > .gitignore; mkdir bin; touch -d 2001-01-01 bin/app");
        let save = "sleep 0.03; echo bad > src/in.txt; touch notes; sleep 0.03";
        let script = vec![command(first), after_user(&world, save, command("make test"))];
        assert_eq!(draft(&world, script, &[]).0.statuses(), "ok failed", "{first}");
    }
}

#[test]
fn a_writer_builds_the_leads_edit_after_the_users_build() {
    let Some(world) = built_by_make("build/out") else { return };
    let model = Model::casting([
        (LEAD, vec![edit("src/in.txt", "good", "bad"), after_user(&world, USER_BUILDS, writer("PART"))]),
        ("PART", vec![command("make -s all; cat build/out")]),
    ]);
    world.run_with(&model, &["--mode", "draft"]);
    assert_has(&model.last_of("PART").results().concat(), &["compiling\nbad"]);
}

#[test]
fn a_revert_says_that_the_install_stays() {
    let Some(world) = world() else { return };
    world.put("npm", "#!/bin/sh\nmkdir -p node_modules/q; touch node_modules/q/i.js package-lock.json\n");
    world.sh("mkdir -p ../home/bin; chmod +x npm; mv npm ../home/bin");
    draft(&world, vec![command("PATH=~/bin:$PATH; npm install q")], &[]);
    let reverted = assert_succeeds(&world, &["revert"]);
    assert_has(&(reverted.stdout + &reverted.stderr), &["package-lock.json", "installed in node_modules stays"]);
}

#[test]
fn an_environment_stays_build_output_when_the_user_removes_the_rest_of_it() {
    let Some(world) = world() else { return };
    world.sh("mkdir -p env/lib/python3/site-packages/p; touch env/pyvenv.cfg env/lib/python3/site-packages/p/a.py");
    let install = "eval 'mkdir env/lib/python3/site-packages/q; touch env/lib/python3/site-packages/q/b.py'; touch a";
    let (run, _) = draft(&world, vec![command(install), after_user(&world, "rm -r env", command("touch b"))], &[]);
    assert!(!run.report()["changed"].to_string().contains("b.py"), "{}", run.report());
    assert_succeeds(&world, &["apply"]);
    assert!(world.has("a") && world.has("b"));
}

#[test]
fn a_new_folder_that_only_looks_like_part_of_an_environment_is_listed() {
    let Some(world) = world() else { return };
    draft(&world, vec![command("mkdir -p pkg/lib/python3/site-packages; touch pkg/install.sh")], &[]);
    assert_has(&world.belay(&["diff"]).stdout, &["pkg/install.sh"]);
}

#[test]
fn a_writer_replaces_a_read_only_build_folder_in_a_draft() {
    let Some(world) = world() else { return };
    world.sh("echo build > .gitignore; mkdir -p build/shut; touch build/shut/old; chmod a-w build/shut; sleep 0.03");
    let line = "chmod -R u+w build; eval 'rm -r build'; mkdir build; touch build/new a";
    let model = Model::casting([(LEAD, vec![writer("PART"), command("find build")]), ("PART", vec![command(line)])]);
    bound_by_modes(&world, world.task(&model, &["--mode", "draft"]).get_args());
    world.sh("chmod u+w build/shut");
    assert!(model.told()[1].starts_with("build\nbuild/new\n"), "{:?}", model.told());
}

#[test]
fn an_edit_to_an_ignored_source_is_built_in_the_draft_and_after_applying() {
    for builds_in_draft in [true, false] {
        let Some(world) = built_by_make("build/out") else { return };
        world.put(".gitignore", "build\nin.txt\n");
        draft(&world, vec![edit("src/in.txt", "good", "bad")], &[]);
        world.sh(USER_BUILDS);
        if builds_in_draft {
            assert_eq!(draft(&world, vec![command("make test")], &["--continue"]).0.statuses(), "failed");
        }
        assert_succeeds(&world, &["apply"]);
        assert_eq!(world.sh("make all > /dev/null; cat build/out"), "bad\n");
    }
}

#[test]
fn a_cache_that_a_tool_removes_or_makes_anew_is_no_change() {
    for (recipe, users) in [
        ("rm -rf .nyc_output; mkdir .nyc_output", "true"),
        ("rm -rf .nyc_output", "true"),
        ("rm -rf .nyc_output; mkdir .nyc_output", "sleep 0.03; touch .nyc_output/mine"),
    ] {
        let Some(world) = world() else { return };
        world.put("Makefile", format!("test:\n\t{recipe}\n"));
        world.sh("mkdir .nyc_output; touch .nyc_output/old; sleep 0.03");
        let script = vec![write("a", ""), command("make test"), after_user(&world, users, say("Done."))];
        let (run, _) = draft(&world, script, &["--apply-if-verified"]);
        let report = run.report();
        assert_eq!((&report["changed"], &report["warnings"]), (&json!([{"path": "a", "status": "added"}]), &json!([])));
        assert!(world.has("a") && !run.stderr.contains("build or install again"), "{}", run.stderr);
        assert_eq!(world.has(".nyc_output/old"), users != "true");
        assert_succeeds(&world, &["revert"]);
    }
}
