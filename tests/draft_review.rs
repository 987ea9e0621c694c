//! The screen's side of a draft: its review, the commands and the mode.

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const DRAFT: [&str; 2] = ["--mode", "draft"];
const APPLY: &str = "y apply";
const F2: &str = "\x1bOQ";
const DOWN: &str = "\x1b[B";

/// `None` where the machine cannot have drafts.
fn world() -> Option<World> {
    if !has_sandbox("full") {
        return None;
    }
    let world = World::new();
    world.put("a.txt", numbered(40));
    world.put("old.txt", "obsolete\n");
    Some(world)
}

fn two_hunks() -> Reply {
    command("sed -i 's/^line 3$/three/; s/^line 30$/thirty/' a.txt")
}

fn only_thirty() -> String {
    numbered(40).replace("line 30\n", "thirty\n")
}

fn review(world: &World, model: &Model) -> Terminal {
    let screen = world.screen(model, &DRAFT);
    screen.live(APPLY);
    screen
}

#[test]
fn the_whole_draft_is_in_one_scroll_and_one_key_applies_it() {
    let Some(world) = world() else { return };
    let before = world.tree();
    let mut screen = review(&world, &Model::playing([two_hunks(), write("b.txt", "fresh\n"), command("rm old.txt")]));
    screen.see(&[
        "Diff · draft · old.txt (1/3)",
        "- obsolete",
        "+ three",
        "+ thirty",
        "in the draft",
        "draft: 3 files",
    ]);
    screen.keys("G");
    screen.see(&["b.txt (3/3)", "+ fresh"]);
    screen.keys("\x1b[A");
    screen.see(&["a.txt (2/3) · hunk 2/2"]);
    screen.keys("\x1b[H");
    screen.see(&["old.txt (1/3)"]);
    assert_eq!(world.tree(), before);

    screen.answer(APPLY);
    screen.see(&["Applied the draft"]);
    assert!(world.get("a.txt").contains("thirty") && world.has("b.txt") && !world.has("old.txt"));
    screen.until(|| screen.text().contains("  draft  ") && !screen.text().contains(APPLY));
}

#[test]
fn a_small_screen_shows_a_change_the_verdict_and_the_count() {
    let Some(world) = world() else { return };
    world.put("Makefile", "test:\n\tgrep -q three a.txt\n");
    let model = Model::playing([two_hunks(), command("rm old.txt"), command("make test")]);
    let screen = world.terminal(&[&["go"], &DRAFT[..], &model.flags()].concat(), (80, 24));
    screen.live(APPLY);
    screen.see(&["- obsolete", "Verified after the last change", "✓ verified", "draft: 2 files"]);
}

#[test]
fn a_sentence_at_the_review_goes_whole_to_the_model_and_applies_nothing() {
    let Some(world) = world() else { return };
    let before = world.tree();
    let model = Model::playing([two_hunks()]);
    let mut screen = review(&world, &model);
    for sentence in ["yes, but also this", "and now add tests", "XML too", "- rename it", "split it", "try again"] {
        screen.live(APPLY);
        screen.say(sentence);
        screen.until(|| model.last().contains(sentence));
        screen.see(&[&format!("› {sentence}")]);
    }
    screen.live(APPLY);
    assert!(!screen.text().contains("dropped"));
    assert_eq!(world.tree(), before);
}

#[test]
fn enter_a_paste_and_someone_already_typing_never_apply() {
    let Some(world) = world() else { return };
    let before = world.tree();
    let mut screen = world.idle_screen(&Model::playing([two_hunks()]), &DRAFT);
    screen.keys("go\rsa");
    screen.see(&["Tab, then y apply"]);
    screen.keys("y");
    screen.see(&["› say"]);
    screen.keys("\x7f\x7f\x7f");
    screen.live(APPLY);
    screen.keys("\r");
    screen.paste("y");
    screen.see(&["Tab, then y apply", "› y "]);
    screen.keys("\x15/appl\r");
    screen.see(&["› /apply"]);
    // The session answers in order, so applying would have come before this.
    screen.say("\x15/context");
    screen.see(&["Tool definitions"]);
    assert_eq!(world.tree(), before);
}

#[test]
fn the_key_first_brings_a_changed_line_into_view() {
    let Some(world) = world() else { return };
    world.put("a.txt", numbered(200));
    let mut screen = review(&world, &Model::playing([edit("a.txt", "line 3\n", "three\n")]));
    screen.keys("+++\x1b[F");
    screen.see(&["line 84"]);
    screen.keys("y");
    screen.see(&["+ three"]);
    assert_eq!(world.get("a.txt"), numbered(200));
    screen.answer(APPLY);
    screen.until(|| world.get("a.txt").contains("three"));
}

#[test]
fn dropping_makes_the_checks_stale_and_one_key_runs_them_on_what_is_left() {
    let Some(world) = world() else { return };
    world.put("Makefile", "test:\n\tgrep -q three a.txt\n");
    let mut screen = review(&world, &Model::playing([two_hunks(), command("make test")]));
    screen.keys(" ");
    screen.see(&["· dropped", "! stale", "The checks are stale"]);
    screen.keys(" ");
    screen.see(&["✓ verified"]);
    screen.keys(" ");
    screen.answer("t check again");
    screen.see(&["✗ failing", "✗ check make test", "hunk 1/1", "+ thirty"]);
    screen.answer(APPLY);
    screen.until(|| world.get("a.txt") == only_thirty());
}

#[test]
fn what_was_dropped_stays_dropped_while_the_model_works_on() {
    let Some(world) = world() else { return };
    let script = [two_hunks(), write("b.txt", "b\n"), say("Done."), edit("a.txt", "line 15\n", "more\nlines\n")];
    let mut screen = review(&world, &Model::playing(script));
    screen.keys("] }X");
    screen.see(&["b.txt (2/2)", "dropped"]);
    screen.keys(ESCAPE);
    screen.say("add more");
    screen.see(&["hunk 1/3", "+ more", "1 hunk dropped"]);
    screen.say("/apply");
    screen.see(&["Applied the draft"]);
    assert_eq!(world.get("a.txt"), numbered(40).replace("line 3\n", "three\n").replace("line 15\n", "more\nlines\n"));
    assert!(!world.has("b.txt"));
}

#[test]
fn a_dropped_hunk_is_not_mistaken_for_its_twin() {
    let Some(world) = world() else { return };
    world.put("a.txt", format!("old\n{}old\n", numbered(20)));
    world.put("Makefile", "test:\n\ttest -f a.txt\n");
    let mut screen = review(&world, &Model::playing([command("sed -i s/old/new/ a.txt"), command("make test")]));
    screen.keys(" ");
    screen.answer("t check again");
    screen.see(&["hunk 1/1", "✓ verified", "Diff · draft"]);
    screen.answer(APPLY);
    screen.until(|| world.get("a.txt") == format!("old\n{}new\n", numbered(20)));
}

#[test]
fn a_conflict_is_marked_and_one_key_hands_it_to_the_model() {
    let Some(world) = world() else { return };
    let resolution = command("echo both > old.txt");
    let model =
        Model::playing([edit("old.txt", "obsolete", "theirs"), write("b.txt", "b\n"), say("Done."), resolution]);
    let mut screen = review(&world, &model);
    world.put("old.txt", "mine\n");
    screen.answer(APPLY);
    screen.see(&["Nothing was applied", "✗ conflict"]);
    assert!(!world.has("b.txt"));
    screen.answer("f resolve");
    screen.see(&["+ both"]);
    screen.answer(APPLY);
    screen.until(|| world.get("old.txt") == "both\n");
}

#[test]
fn escape_leaves_the_review_and_tab_or_the_command_comes_back() {
    let Some(world) = world() else { return };
    let mut screen = review(&world, &Model::playing([two_hunks()]));
    for way_back in ["\t", "/diff\r"] {
        screen.keys(ESCAPE);
        screen.see(&["Tab, then y apply"]);
        screen.keys(way_back);
        screen.live(APPLY);
    }
}

#[test]
fn a_hunk_or_a_task_can_be_reverted_inside_the_draft() {
    let Some(world) = world() else { return };
    let mut screen = review(&world, &Model::playing([two_hunks(), say("Done."), write("b.txt", "b\n")]));
    screen.keys("r");
    screen.see(&["Reverted 1 hunk of a.txt", "hunk 1/1"]);
    screen.say("one more");
    screen.see(&["draft: 2 files"]);
    screen.live(APPLY);
    screen.keys("s");
    screen.see(&["Diff · task 2 · b.txt"]);
    screen.keys("R");
    screen.see(&["Reverted 1 file: b.txt", "draft: 1 file"]);
    screen.keys(ESCAPE);
    screen.keys("\t");
    screen.answer(APPLY);
    screen.until(|| world.get("a.txt") == only_thirty());
    assert!(!world.has("b.txt"));
}

#[test]
fn discarding_asks_first() {
    let Some(world) = world() else { return };
    let before = world.tree();
    let mut screen = review(&world, &Model::playing([two_hunks()]));
    screen.say("/discard");
    screen.see(&["Discard the draft (1 file)?"]);
    screen.say("");
    screen.say("/diff");
    screen.live(APPLY);
    screen.say("/discard\ryes");
    screen.see(&["Discarded the draft"]);
    screen.say("/discard");
    screen.see(&["No draft is pending"]);
    assert_eq!(world.tree(), before);
}

#[test]
fn leaving_the_mode_asks_what_becomes_of_the_draft() {
    let Some(world) = world() else { return };
    let mut screen = review(&world, &Model::playing([two_hunks(), say("Done."), write("b.txt", "b\n")]));
    screen.keys(F2);
    screen.see(&["Before ask mode", "Keep it", "Apply it", "Discard it"]);
    screen.say("");
    screen.see(&["kept draft: 1 file"]);
    screen.say("!echo $((6 * 7))");
    screen.see(&["▏42", "ready"]);
    screen.say("/context");
    screen.see(&["Tool definitions"]);
    screen.keys(ESCAPE);
    screen.until(|| !screen.text().contains("Tool definitions"));
    assert!(!screen.text().contains(APPLY));
    assert_eq!(world.get("a.txt"), numbered(40));

    screen.say("/mode draft");
    screen.live(APPLY);
    screen.say(&format!(" /mode auto\r{DOWN}"));
    screen.see(&["Applied the draft", " auto "]);
    assert_eq!(world.get("a.txt"), only_thirty());

    screen.keys(F2);
    screen.see(&["  draft  "]);
    screen.say("again");
    screen.live(APPLY);
    screen.say("/mode\rread-only\rdiscard");
    screen.see(&["Discarded the draft", "  read-only  "]);
    assert!(!world.has("b.txt"));
}

#[test]
fn leaving_the_mode_during_a_task_keeps_the_draft_and_says_so() {
    let Some(world) = world() else { return };
    let sleep = Sleep::new();
    let mut screen = world.screen(&Model::playing([two_hunks(), command(&sleep.to_string())]), &DRAFT);
    sleep.wait(true);
    screen.say("/apply");
    screen.see(&["/apply has to wait"]);
    screen.say("\x15/mode ask");
    screen.see(&["has a draft pending", "kept draft: 1 file"]);
}

#[test]
fn the_mode_key_passes_over_a_draft_that_would_be_refused() {
    let world = World::new();
    world.configure("sandbox = 'partial'");
    let mut screen = world.idle_screen(&Model::playing([]), &["--mode", "auto"]);
    screen.see(&["  sandbox "]);
    screen.keys(F2);
    screen.see(&["  ask  "]);
}

#[test]
fn quitting_says_how_to_go_on_and_resuming_shows_the_review() {
    let Some(world) = world() else { return };
    let mut screen = review(&world, &Model::playing([two_hunks()]));
    screen.say("/quit");
    assert_eq!(screen.exit_code(), 0);
    let id = world.session().file_name().unwrap().to_string_lossy().into_owned();
    screen.see(&["A draft is pending (1 file)", &format!("belay --resume {id} --mode draft")]);

    let mut screen = world.idle_screen(&Model::playing([]), &["--resume", &id, "--mode", "draft"]);
    screen.answer(APPLY);
    screen.until(|| world.get("a.txt").contains("thirty"));
}

#[test]
fn the_users_command_keeps_the_tasks_counts_and_brings_a_fresh_review() {
    let Some(world) = world() else { return };
    let mut screen = review(&world, &Model::playing([two_hunks()]));
    screen.say("!echo mine > b.txt");
    screen.see(&["draft: 2 files", "A b.txt", "ready", "turns 2/"]);
    screen.live(APPLY);
    assert!(!world.has("b.txt"));
}

#[test]
fn a_draft_of_an_install_alone_says_so_and_can_be_applied() {
    let Some(mut world) = world() else { return };
    world.put(".gitignore", "node_modules\n");
    world.put("bin/npm", "#!/bin/sh\nmkdir -p node_modules/p; echo 1 > node_modules/p/i.js\n");
    world.sh("chmod +x bin/npm");
    world.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", world.project.display()).into());
    let mut screen = review(&world, &Model::playing([command("npm install")]));
    screen.see(&["The draft changes no listed file", "cannot be reverted: node_modules (1 file)", "draft: an install"]);
    screen.answer(APPLY);
    screen.until(|| world.has("node_modules/p/i.js"));
}

#[test]
fn a_commit_shows_the_draft_that_approving_it_applies() {
    let Some(world) = world() else { return };
    world.commit_all();
    let mut screen = world.screen(&Model::playing([two_hunks(), command("git commit -qam Mine")]), &DRAFT);
    screen.see(&["? run_command git commit", "+ thirty"]);
    screen.live("y approve");
    screen.answer("y approve");
    screen.see(&["Finished.", "ready"]);
    assert_has(&world.sh("git show"), &["Mine", "+thirty"]);
}

#[test]
fn what_was_dropped_stays_dropped_between_the_review_and_a_commits_question() {
    let Some(world) = world() else { return };
    world.commit_all();
    let commit = || command("git commit -qam Mine");
    let script = [two_hunks(), say("Done."), write("b.txt", "b\n"), commit(), say("Not committed."), commit()];
    let mut screen = review(&world, &Model::playing(script));
    screen.keys(" ");
    screen.see(&["· dropped"]);
    screen.keys(ESCAPE);
    screen.say("commit it");
    screen.live("y approve");
    screen.see(&["1 hunk dropped"]);
    screen.keys_apart("}X");
    screen.see(&["hunk 1/1 · dropped"]);
    screen.answer("n deny");
    screen.until(|| !screen.text().contains("n deny"));
    screen.say("not yet");
    screen.see(&["Not committed."]);
    screen.live(APPLY);
    screen.keys(ESCAPE);
    screen.say("now");
    screen.answer("y approve");
    screen.see(&["Finished.", "ready"]);
    assert_eq!(world.sh("git show HEAD:a.txt"), only_thirty());
    assert!(!world.has("b.txt"));
}

#[test]
fn a_commit_takes_what_was_staged_in_the_draft_as_the_user_has_applied_it() {
    let Some(world) = world() else { return };
    for name in ["unstaged", "untracked", "mine"] {
        world.put(name, format!("{name}\n"));
    }
    world.commit_all();
    world.sh("git pack-refs --all");
    let staging =
        r#"echo 2 > unstaged; echo new > $'n "\xff'; git add a.txt n*; git rm -q old.txt; git rm --cached untracked"#;
    let script = [two_hunks(), command(staging), say("Staged."), command("git commit -qm Mine")];
    let mut screen = review(&world, &Model::playing(script));
    world.sh("echo 2 > mine; git add mine; echo 3 > mine");
    screen.keys("} ");
    screen.see(&["1 hunk dropped"]);
    screen.keys(ESCAPE);
    screen.say("commit it");
    screen.see(&["first stages, as in the draft: a.txt"]);
    screen.answer("y approve");
    screen.see(&["Finished.", "ready"]);
    assert_eq!(world.sh("git show HEAD:a.txt"), only_thirty());
    assert_eq!(world.sh("git show HEAD:mine"), "2\n");
    assert_eq!(world.sh("git status --short"), " M mine\n M unstaged\n?? untracked\n");
}

#[test]
fn a_moved_file_takes_one_line_and_is_dropped_or_reverted_at_both_ends() {
    let Some(world) = world() else { return };
    world.put("src/one", "same\n");
    world.put("src/two", "same\n");
    let mut screen = review(&world, &Model::playing([command("mv src lib; mv a.txt z.txt")]));
    screen.see(&["moved to z.txt, unchanged", "moved to lib/two, unchanged", "moved from src/one, unchanged"]);
    assert!(!screen.text().contains("line 1"));
    screen.keys("R");
    screen.see(&["draft: 4 files"]);
    screen.live(APPLY);
    screen.keys("\x1b[F");
    screen.see(&["lib/two (4/4)"]);
    screen.keys_apart("X");
    screen.until(|| screen.text().matches("dropped").count() >= 2);
    screen.answer(APPLY);
    screen.see(&["Applied the draft"]);
    assert_eq!(world.sh("find * -type f | sort"), "a.txt\nlib/one\nold.txt\nsrc/two\n");
}

#[test]
fn a_resumed_draft_can_run_its_checks_again() {
    let Some(world) = world() else { return };
    world.put("sub/Makefile", "test:\n\tgrep -q three ../a.txt\n");
    let mut screen = review(&world, &Model::playing([two_hunks(), command("cd sub && make test")]));
    screen.say("/quit");
    assert_eq!(screen.exit_code(), 0);
    let mut screen = world.idle_screen(&Model::playing([]), &["--continue", "--mode", "draft"]);
    screen.answer("t check again");
    screen.see(&["✓ check cd sub && make test", "ready  ✓ verified"]);
}
