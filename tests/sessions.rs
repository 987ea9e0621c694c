//! Sessions: resumed, cut short, forked and exported.

use std::fs;

use crate::support::*;

#[test]
fn a_journal_cut_anywhere_resumes_and_every_call_has_a_result() {
    let world = World::new();
    world.run([write("a", "é").and(read("a")), command("echo ran >> log")], &SHELL);
    let path = world.session().join("journal.jsonl");
    let (whole, mut random) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(1));
    let ends = whole.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1);
    for cut in ends.chain([0, 5]).chain((0..rounds(8)).map(|_| random.usize(..whole.len()))) {
        fs::write(&path, &whole[..cut]).unwrap();
        // The scripted server refuses a call without its result. The second run reads what the first appended.
        for _ in 0..2 {
            assert_eq!(world.run([], &["--continue"]).0.code, 0, "cut at {cut}");
        }
    }
    assert_eq!(world.get("log"), "ran\n");
}

#[test]
fn a_session_and_store_of_format_1_open() {
    let world = World::new();
    world.run([], &[]);
    let folder = world.session().with_file_name("0000000001");
    world.put(folder.join("journal.jsonl"), include_bytes!("fixtures/format-1/journal.jsonl"));
    world.put(folder.join("changes.log"), include_bytes!("fixtures/format-1/changes.log"));
    world.sh("printf 'two\\n' > a.txt; printf 'new\\n' > b.txt; chmod 644 a.txt b.txt");
    let (run, told) = world.run([], &["--resume", "0000000001"]);
    assert_eq!(
        (run.code, told.len(), world.belay(&["log", "--json", "--session", "0000000001"]).lines().len()),
        (0, 3, 3)
    );
    assert_eq!(world.belay(&["revert", "--session", "0000000001"]).code, 0);
    assert_eq!((world.get("a.txt"), world.has("b.txt")), ("one\n".into(), false));
}

#[test]
fn a_store_of_format_2_opens_and_reverts() {
    let world = World::new();
    world.run([], &[]);
    world.put(world.session().join("changes.log"), include_bytes!("fixtures/format-2/changes.log"));
    world.sh(
        "umask 022; echo two > a.txt; mkdir made; echo new > made/b.txt; ln -s a.txt link; echo run > tool; chmod 755 tool
         seq 10000 | sed '5000s/$/ edited/' > large.txt",
    );
    assert_has(&world.belay(&["diff"]).stdout, &["-one\n+two\n", "+5000 edited\n", "new mode 100755", "-gone\n"]);
    assert_eq!(world.belay(&["revert"]).code, 0);
    assert_eq!([world.get("a.txt"), world.get("gone.txt")], ["one\n", "gone\n"]);
    assert_eq!(world.get("large.txt"), world.sh("seq 10000"));
    assert!(!world.has("made") && world.sh("test ! -L link && test ! -x tool && echo back").contains("back"));
}

#[test]
fn a_newer_format_and_a_second_writer_are_refused() {
    let (world, sleep) = (World::new(), Sleep::new());
    let mut child = world.start(&Model::playing([command(&sleep.to_string())]), &SHELL);
    sleep.wait(true);
    assert_has(&world.run([], &["--continue"]).0.stderr, &["another Belay has it open"]);
    child.kill().and_then(|()| child.wait()).unwrap();
    let (path, newer) = (world.session().join("journal.jsonl"), "{\"format\":2}\nwho knows");
    fs::write(&path, newer).unwrap();
    assert_has(&world.run([], &["--continue"]).0.stderr, &["format 2", "upgrade"]);
    assert_eq!(fs::read_to_string(path).unwrap(), newer);
}

#[test]
fn a_resumed_screen_shows_its_past_and_can_be_forked_and_exported() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run([write("a.txt", "the new line\n"), say("The old answer.")], &[]);
    let mut screen = world.idle_screen(&model, &["--resume"]);
    screen.see(&["Resume", "Do the task."]);
    screen.say("");
    screen.see(&["The old answer.", "✓ write_file a.txt", "the new line"]);
    screen.say("/export out.md");
    screen.see(&["Exported"]);
    assert_has(&world.get("out.md"), &["## You\n\nDo the task.", "### write_file: ok", "1 file changed"]);
    screen.say("/fork");
    screen.see(&["This is a fork", "The old answer.", "the new line"]);
    screen.say("/new");
    screen.see(&["The earlier session is kept", "Diff · no changes"]);
    screen.say("afresh");
    screen.see(&["Finished."]);
    assert!(!model.last().contains("The old answer.") && world.belay(&["sessions", "--json"]).lines().len() == 3);
    screen.say("/quit");
    screen.see(&["Belay: 1 task, no file changed", "Resume with: belay --resume"]);
}
