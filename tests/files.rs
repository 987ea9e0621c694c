//! The file tools, on files as people really save them.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::*;

#[test]
fn edits_and_overwrites_keep_the_form_of_the_file() {
    let forms: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| encoding_rs::WINDOWS_1252.encode(text).0.into(),
    ];
    for form in forms {
        let (world, old, new) = (World::new(), "le café\nest très\nbon\n", "le café\nest déjà\ntout\nbon\n");
        let paths = ["a", "b"].map(|name| world.put(name, form(old)));
        world.run([edit("a", "très\nbon", "déjà\ntout\nbon"), read("b"), write("b", new)], &[]);
        assert_eq!(paths.map(|path| fs::read(path).unwrap()), [form(new), form(new)]);
    }
}

#[test]
fn text_that_the_encoding_cannot_hold_is_refused() {
    let world = World::new();
    world.put("a", b"le caf\xe9 est tr\xe8s bon\n");
    assert_has(&world.run([edit("a", "bon", "良い")], &[]).1[0], &["windows-1252", "`良`"]);
}

#[test]
fn hard_links_symlinks_and_modes_survive_an_edit_and_its_revert() {
    let world = World::new();
    world.sh("echo one > real; chmod 750 real; ln real twin; ln -s real alias");
    let (before, inode) = (world.tree(), || world.project.join("real").metadata().unwrap().ino());
    let first = inode();
    world.run([edit("alias", "one", "a longer line")], &[]);
    assert_eq!((world.get("twin"), inode()), ("a longer line\n".into(), first));
    world.belay(&["revert"]);
    assert_eq!((world.tree(), inode()), (before, first));
}

#[test]
fn only_a_file_that_was_read_whole_and_is_unchanged_is_overwritten() {
    let world = World::new();
    let path = world.put("a", numbered(4));
    let window = |offset| call("read_file", json!({"path": "a", "offset": offset, "limit": 2}));
    let save = move || fs::write(&path, "mine\n").unwrap();
    let (run, told) = world.run(
        [write("a", "x"), window(1), write("a", "x"), window(3), write("a", "y\n"), write("a", "z").after(save)],
        &[],
    );
    assert_eq!((run.statuses(), world.get("a")), ("invalid ok invalid ok ok invalid".into(), "mine\n".into()));
    assert_has(&told.concat(), &["you have not read it", "offset 3", "parts that you have not read", "changed since"]);
}

#[test]
fn odd_files_get_short_answers() {
    let world = World::new();
    world.sh("mkfifo pipe; : > empty; head -c 9000 /dev/zero > blob; head -c 20000000 /dev/zero | tr '\\0' x > wide; echo > cart.py");
    let (_, told) = world.run(["pipe", "empty", "blob", "wide", ".", "cart.pyy"].map(read), &[]);
    assert_eq!(told.len(), 6);
    for (text, wanted) in
        told.iter().zip(["pipe, socket", "is empty", "binary", "cut at 8000", "list_files", "Did you mean cart.py?"])
    {
        assert!(text.contains(wanted) && text.len() < 9000, "{text:.200}");
    }
}

#[test]
fn search_and_list_respect_ignore_rules_and_outline_a_big_tree() {
    let world = World::new();
    world.sh("echo out > .gitignore; mkdir -p out src many; echo needle | tee out/a src/b.rs src/c.py; cd many; touch $(seq 500)");
    let (_, told) =
        world.run([call("search", json!({"pattern": "^ne+dle$", "glob": "*.rs"})), call("list_files", json!({}))], &[]);
    assert_eq!(told[0], "src/b.rs:1:needle\n");
    assert_has(&told[1], &["many/ (500 files)", "src/ (2 files)", "503 files match"]);
}

#[test]
fn a_moved_folder_and_a_deleted_file_come_back() {
    let world = World::new();
    world.sh("mkdir -p docs/empty; echo a > docs/a; echo b > b");
    let before = world.tree();
    let script =
        [call("move_file", json!({"from": "docs", "to": "new/manual"})), call("delete_file", json!({"path": "b"}))];
    assert_eq!(world.run(script, &["--allow", "delete_file"]).0.statuses(), "ok ok");
    assert_eq!((world.get("new/manual/a"), world.has("b")), ("a\n".into(), false));
    assert_eq!((world.belay(&["revert"]).code, world.tree()), (0, before));
}

#[test]
fn a_write_that_cannot_be_recorded_first_does_not_happen() {
    let world = World::new();
    world.configure("store_quota_mb = 1");
    world.put("big", numbered(150_000));
    let (run, told) = world.run([edit("big", "line 7\n", "seven\n")], &[]);
    assert_eq!((run.statuses(), world.get("big") == numbered(150_000)), ("failed".into(), true));
    assert_has(&told[0], &["store_quota_mb"]);
}

#[test]
fn several_edits_are_made_in_order_and_all_or_none() {
    let world = World::new();
    world.put("a", "one\r\ntwo\r\ntwo\r\n");
    let edits = |list: serde_json::Value| call("edit_file", json!({"path": "a", "edits": list, "old_text": ""}));
    let script = [
        edits(json!([{"old_text": "one", "new_text": "1"}, {"old_text": "two", "new_text": "2"}])),
        edits(json!([
            {"old_text": "two", "new_text": "2", "replace_all": true},
            {"old_text": "one\n2", "new_text": "1\n2"},
        ])),
        call(
            "edit_file",
            json!({"path": "a", "old_text": "1", "new_text": "x", "edits": [{"old_text": "1", "new_text": "y"}]}),
        ),
        call("edit_file", json!({"path": "a", "old_text": "1"})),
    ];
    let (run, told) = world.run(script, &[]);
    assert_eq!((run.statuses(), world.get("a")), ("invalid ok invalid invalid".into(), "1\r\n2\r\n2\r\n".into()));
    assert_has(&told[0], &["No edit was made", "number 2 of 2", "lines 2"]);
    assert_has(&told[3], &["`new_text` is required"]);
}

#[test]
fn a_search_shows_lines_around_a_match_or_only_the_files() {
    let world = World::new();
    world.put("a", "1\nneedle\n3\nneedle\n5\n6\n7\nneedle\n");
    world.put("b", "needle\n");
    let script = [
        call("search", json!({"pattern": "needle", "context": 1})),
        call("search", json!({"pattern": "needle", "files_only": true})),
    ];
    let told = world.run(script, &[]).1;
    assert_eq!(told[0].trim(), "a\n1-1\n2:needle\n3-3\n4:needle\n5-5\n--\n7-7\n8:needle\n\nb\n1:needle");
    assert_eq!(told[1].trim(), "a\nb");
}

#[test]
fn finding_nothing_names_what_was_skipped_and_naming_that_looks_into_it() {
    let world = World::new();
    let search = |path: &str| call("search", json!({"pattern": "needle", "path": path}));
    assert!(!world.run([search(".")], &[]).1[0].contains("gnored"));

    world.put(".gitignore", "node_modules/\ndist/\n");
    world.put("node_modules/pkg/dist/a.js", "needle\n");
    world.put("env/.gitignore", "*\n");
    world.put("env/lib/b.py", "needle\n");
    let script =
        [search("."), call("list_files", json!({"glob": "*.js"})), search("node_modules/pkg"), search("env/lib")];
    let told = world.run(script, &[]).1;
    assert_has(&told[0], &["No match.", "Skipped as ignored: node_modules/", "env/lib/"]);
    assert_has(&told[1], &["No file matches.", "node_modules/"]);
    assert_has(&told[2], &["node_modules/pkg/dist/a.js:1:needle"]);
    assert_has(&told[3], &["env/lib/b.py:1:needle"]);
}
