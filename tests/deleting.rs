//! In `auto`, what the session has made can be deleted unasked. What the user has a hand in cannot.

use crate::support::*;

fn delete(path: &str) -> Reply {
    command(&format!("rm {path}"))
}

#[test]
fn delete_file_asks_even_for_the_sessions_own_file() {
    let script = [write("a", "x"), call("delete_file", json!({"path": "a"}))];
    assert_eq!(World::new().run(script, &[]).0.statuses(), "ok denied");
}

#[test]
fn what_the_session_has_made_goes_unasked_and_can_be_brought_back() {
    at_each_level(|world, level| {
        world.sh("mkdir -p empty/inner; echo mine > kept");
        world.commit_all();
        let before = world.tree();
        world.put("slow.sh", "sleep 1; mkdir -p scratch/__pycache__; touch scratch/a scratch/__pycache__/a.pyc");
        let script = [
            write("try.py", "one\n").and(edit("try.py", "one", "two")).and(delete("try.py")),
            command("sh slow.sh; echo x > a.txt; sed -i.bak s/x/y/ a.txt; mv a.txt b.txt"),
            command("rm -r scratch *.bak b.txt empty/inner && mkdir empty/inner"),
            command("rm -f never.db; echo 1 > probe && cat probe; rm probe"),
        ];
        let (run, told) = world.run(script, &[]);
        assert_eq!(run.statuses(), "ok ok ok ok ok ok", "{level}: {told:?}");
        world.sh("rm slow.sh");
        assert_eq!(world.tree(), before);
        assert_has(&told[4], &["D b.txt"]);
        world.belay(&["revert", "--call", "call_3"]);
        assert_eq!(world.get("try.py"), "two\n");
    });
}

#[test]
fn what_the_user_has_a_hand_in_still_asks() {
    at_each_level(|world, level| {
        world.sh("mkdir sub; for name in overwritten moved packed sub/inner; do echo $name > $name; done");
        world.commit_all();
        let project = world.project.clone();
        let by_user = move || {
            for name in ["saved", "saved-between", "shared/theirs"] {
                std::fs::write(project.join(name), "mine\n").unwrap();
            }
        };
        let making = [
            command(
                "mkdir shared; for name in overwritten saved saved-between staged shared/own; do echo x > $name; done",
            ),
            command("echo more >> saved-between; git add staged").after(by_user),
            call("move_file", json!({"from": "moved", "to": "renamed"})),
            command("perl -e 'open my $out, q(>), q(packed.z); print $out q(z); unlink q(packed)'"),
        ];
        let names = ["overwritten", "saved", "saved-between", "staged", "renamed", "packed.z"];
        let lines = ["rm -r shared", "rm shared/own saved", "find . -name inner -execdir rm inner ';'", "rm -r ."];
        let script: Vec<_> = making.into_iter().chain(names.map(delete)).chain(lines.map(command)).collect();
        let (run, told) = world.run(script, &["--allow", "run_command(git add *)"]);
        assert_eq!(run.statuses(), format!("ok ok ok ok{}", " denied".repeat(10)), "{level}: {told:?}");
    });
}

#[test]
fn what_the_users_own_command_makes_is_theirs() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let model = Model::playing([delete("notes")]);
    let mut screen = world.idle_screen(&model, &["--mode", "auto"]);
    screen.say("!echo mine > notes");
    screen.until(|| world.has("notes"));
    screen.say("go");
    screen.see(&["y approve"]);
    assert!(world.has("notes"));
}

#[test]
fn what_the_user_saves_after_a_crash_is_theirs() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let sleep = Sleep::new();
    let model = Model::playing([write("made", "x"), command(&format!("touch begun; {sleep}"))]);
    let mut belay = world.start(&model, &SHELL);
    sleep.wait(true);
    belay.kill().and_then(|()| belay.wait()).unwrap();
    world.put("mine", "saved by hand");
    let model = Model::playing([delete("mine").and(delete("made"))]);
    assert_eq!(world.run_with(&model, &["--continue"]).statuses(), "denied ok");
}

#[test]
fn explain_knows_the_sessions_tmp() {
    if has_sandbox("full") {
        let world = World::new();
        let line = format!("rm -r /tmp/{}", world.project.parent().unwrap().file_name().unwrap().display());
        assert_eq!(world.belay(&["explain", "--json", "--mode", "auto", &line]).lines()[0]["decision"], "allow");
    }
}

#[test]
fn an_ignored_folder_goes_unasked_only_if_all_in_it_is_the_sessions_own() {
    at_each_level(|world, level| {
        world.put(".gitignore", "*-out/\n");
        world.put("old-out/theirs", "mine");
        world.commit_all();
        let has_birth_times = world.project.metadata().unwrap().created().is_ok();
        let project = world.project.clone();
        let by_user = move || {
            // The file system's clock has to tick between a command and the save.
            let tick = || std::thread::sleep(std::time::Duration::from_millis(50));
            tick();
            for name in ["added-out/theirs", "saved-out/a"] {
                std::fs::write(project.join(name), "mine").unwrap();
            }
            tick();
        };
        let script = [
            command("for name in own added saved moved; do mkdir -p $name-out/in; touch $name-out/{a,in/b}; done"),
            command("touch own-out/later old-out/a").after(by_user),
            delete("-rf own-out"),
            delete("-rf added-out"),
            delete("-rf saved-out"),
            delete("-rf old-out"),
            command("mv old-out/theirs moved-out"),
            delete("-rf moved-out"),
        ];
        let (run, told) = world.run(script, &[]);
        let own = if has_birth_times { "ok" } else { "denied" };
        assert_eq!(run.statuses(), format!("ok ok {own} denied denied denied ok denied"), "{level}: {told:?}");
    });
}

#[test]
fn a_folder_that_was_there_before_is_not_listed_as_added() {
    let world = World::new();
    world.put("old/theirs", "mine");
    let (_, told) = world.run([command("mkdir new; touch {old,new}/{1..20}")], &SHELL);
    assert_has(&told[0], &["Changed: A new/ (20 files), A 20 files in old/."]);
}
