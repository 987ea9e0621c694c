//! Where the file tools reach: the session's `/tmp`, what is installed, and other paths by key.

use crate::support::*;

fn search(pattern: &str, path: &str) -> Reply {
    call("search", json!({"pattern": pattern, "path": path}))
}

#[test]
fn file_tools_and_commands_share_a_tmp_that_is_not_recorded() {
    if !has_sandbox("full") {
        return;
    }
    for mode in ["auto", "draft"] {
        let world = World::new();
        let folder = format!("/tmp/{}", world.project.parent().unwrap().file_name().unwrap().display());
        let file = format!("{folder}/a.txt");
        let script = [
            write(&file, "one\n"),
            command(&format!("echo two >> {file}")),
            edit(&file, "two", "three"),
            read(&file),
            search("three", "/tmp"),
            call("delete_file", json!({"path": file})),
            command(&format!("ls {folder} | wc -l")),
        ];
        let (run, told) = world.run(script, &["--mode", mode, "--writable", "src/**"]);
        assert_eq!(run.statuses(), "ok ok ok ok ok ok ok", "{told:?}");
        assert_has(&told[3], &["one", "three"]);
        assert_has(&told[4], &[&format!("{file}:2:three")]);
        assert!(told[6].starts_with('0') && !std::path::Path::new(&folder).exists());
        assert_eq!(run.report()["changed"], json!([]));
    }
}

#[test]
fn the_folder_in_tmpdir_is_open_at_each_level_and_its_links_lead_nowhere_else() {
    at_each_level(|world, level| {
        let note = world.put(world.outside.join("note"), "private words");
        world.put(
            "job.sh",
            format!("echo made > $TMPDIR/a; ln -s {} $TMPDIR/link; echo $TMPDIR > where", note.display()),
        );
        let place = world.project.join("where");
        let mut names = ["a", "link"].into_iter();
        let model = Model::answering(move |_| match std::fs::read_to_string(&place) {
            Err(_) => command("sh job.sh"),
            Ok(tmp) => names.next().map_or(say("Done."), |name| read(&format!("{}/{name}", tmp.trim()))),
        });
        assert_eq!(world.run_with(&model, &[]).statuses(), "ok ok denied", "{level}");
        assert!(model.told()[1].contains("made") && !model.everything().contains("private words"));
    });
}

#[test]
fn deleting_in_the_sessions_tmp_needs_no_key_unless_a_link_leads_out_of_it() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    world.put("src/a", "work");
    let folder = format!("/tmp/{}", world.project.parent().unwrap().file_name().unwrap().display());
    world.put("job.sh", format!("mkdir {folder}; touch {folder}/a.py; ln -s $PWD/src {folder}/link"));
    let lines = [format!("rm {folder}/*.py"), format!("rm -r {folder}/link/"), format!("rm -r {folder} src/a")];
    let script: Vec<_> = [command("sh job.sh")].into_iter().chain(lines.map(|line| command(&line))).collect();
    assert_eq!(world.run(script, &[]).0.statuses(), "ok ok denied denied");
    assert_eq!(world.get("src/a"), "work");
}

#[test]
fn the_machines_own_tmp_is_outside() {
    let world = World::new();
    let theirs = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let path = theirs.path().to_str().unwrap();
    assert_eq!(world.run([read(path), write(path, "x")], &[]).0.statuses(), "denied denied");
}

#[test]
fn what_is_installed_can_be_read_but_not_changed() {
    let world = World::new();
    let source = world.put(world.home.join(".cargo/registry/src/lib.rs"), "fn installed() {}\n");
    let source = source.to_str().unwrap();
    let script = [
        read(source),
        search("installed", "~/.cargo/registry/src"),
        call("list_files", json!({"path": "/usr/bin", "glob": "env"})),
        edit(source, "installed", "changed"),
        read("/proc/self/environ"),
    ];
    let (run, told) = world.run(script, &["--allow", "edit_file"]);
    assert_eq!(run.statuses(), "ok ok ok denied denied");
    assert_has(&told[1], &["lib.rs:1:fn installed"]);
    assert_has(&told[2], &["/usr/bin/env"]);
    assert_eq!(world.run([read(source)], &["--deny", "read_file(*.rs)"]).0.statuses(), "denied");
}

#[test]
fn on_the_screen_an_outside_path_asks_and_its_change_can_be_reverted() {
    for mode in ["auto", "draft"] {
        if mode == "draft" && !has_sandbox("full") {
            return;
        }
        let world = World::new();
        let note = world.put(world.outside.join("note"), "private words\n");
        world.put(world.home.join(".ssh/id"), "key");
        let path = note.to_str().unwrap();
        let model = Model::playing([
            edit(path, "absent", "x"),
            read("~/.ssh/id"),
            read("/proc/self/environ"),
            read(path),
            edit(path, "private", "public"),
            say("All done."),
        ]);
        let mut screen = world.screen(&model, &["--mode", mode, "--allow", "read_file", "--allow", "edit_file"]);
        screen.see(&["outside the project", "y approve"]);
        assert!(model.count() == 4 && !model.everything().contains("private words"));
        screen.answer("y approve");
        screen.see(&["public"]);
        screen.answer("y approve");
        screen.see(&["All done."]);
        assert_eq!(world.get(path), "public words\n", "{mode}");
        screen.say("/quit");
        screen.exit_code();
        world.belay(&["revert"]);
        assert_eq!(world.get(path), "private words\n", "{mode}");
    }
}

#[test]
fn the_instructions_say_what_asks_and_whether_anyone_would_answer() {
    let world = World::new();
    let model = Model::playing([]);
    world.run_with(&model, &["--allow", "run_command(make *)"]);
    assert_has(&model.everything(), &["Mode: auto.", "Other deleting", "nobody is here", "run_command(make *)"]);

    let model = Model::playing([say("All done.")]);
    world.screen(&model, &[]).see(&["All done."]);
    assert_has(&model.everything(), &["Mode: ask.", "ask the user"]);
    assert!(!model.everything().contains("nobody is here"));
}
