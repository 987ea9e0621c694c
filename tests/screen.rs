//! The screen, used through a terminal.

use rustix::process::Signal;

use crate::support::terminal::ESCAPE;
use crate::support::*;

fn two_hunks() -> String {
    numbered(40).replace("line 3\n", "three\n").replace("line 30\n", "thirty\n")
}

#[test]
fn a_proposal_at_three_sizes() {
    let world = World::new();
    world.put("src/cart.py", "def total(items, discount):\n    return with_tax(sum(items)) - discount\n");
    for (width, height) in [(80, 24), (120, 40), (200, 60)] {
        let fix = Reply {
            text: "The discount comes **after** tax.".into(),
            ..edit("./src/cart.py", ")) - discount", ") - discount)")
        };
        let model = Model::playing([read("src/cart.py"), fix]);
        let screen = world.terminal(&[&["Fix the total."], &model.flags()[..]].concat(), (width, height));
        screen.live("y approve");
        insta::assert_snapshot!(format!("proposal-{width}x{height}"), screen.snapshot());
    }
}

#[test]
fn a_call_is_approved_denied_or_approved_in_part() {
    let world = World::new();
    world.put("a", numbered(40));
    let model = Model::playing([write("yes", "x"), write("no", "x"), read("a"), write("a", &two_hunks())]);
    let mut screen = world.screen(&model, &[]);
    screen.answer("y approve");
    screen.see(&["? write_file no"]);
    screen.answer("n deny");
    screen.say("not that one");
    screen.see(&["hunk 1/2"]);
    screen.keys("] ");
    screen.see(&["dropped"]);
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!(
        (world.has("yes"), world.has("no"), world.get("a")),
        (true, false, numbered(40).replace("line 3\n", "three\n"))
    );
    assert_has(&model.told().concat(), &["The user said: not that one", "a at its old lines 30-30"]);
}

#[test]
fn sentences_enter_and_pastes_never_approve() {
    let world = World::new();
    let mut screen = world.screen(&Model::playing([write("made", "x")]), &[]);
    for (keys, draft) in [("yes, but wait", "› yes, but wait"), ("y\r", "› y"), ("\r\x1b[200~y\x1b[201~", "› y")]
    {
        screen.live("y approve");
        screen.keys(keys);
        screen.see(&[draft, "Tab, then y approve"]);
        screen.keys("\x15");
    }
    screen.live("y approve");
    screen.keys(ESCAPE);
    screen.see(&["Stopped."]);
    assert!(!world.has("made"));
}

#[test]
fn a_file_saved_while_its_call_waits_is_kept() {
    let world = World::new();
    world.put("a", "one\n");
    let mut screen = world.screen(&Model::playing([edit("a", "one", "two")]), &[]);
    screen.live("y approve");
    world.put("a", "one\nmine\n");
    screen.answer("y approve");
    screen.see(&["Finished.", "changed in the"]);
    assert_eq!(world.get("a"), "one\nmine\n");
}

#[test]
fn hunks_and_files_are_reverted_and_the_model_is_told() {
    let world = World::new();
    world.put("a", numbered(40));
    let model = Model::playing([read("a"), write("a", &two_hunks())]);
    let mut screen = world.screen(&model, &["--mode", "auto"]);
    screen.see(&["Finished."]);
    screen.say("/diff");
    for (keys, wanted) in
        [("r", numbered(40).replace("line 30\n", "thirty\n")), ("u", two_hunks()), ("R", numbered(40))]
    {
        screen.keys(keys);
        screen.until(|| world.get("a") == wanted);
    }
    screen.say(&format!("{ESCAPE}next"));
    screen.until(|| model.last().contains("The user reverted"));
}

#[test]
fn the_viewer_shows_what_lines_alone_would_hide() {
    let world = World::new();
    world.sh("printf 'a b\\nkeep\\n' > space; printf 'a\\n' > ending; echo x > mode; echo x > gone");
    let line = "printf 'a  b \\nkeep\\n' > space; printf 'a\\r\\n' > ending; chmod 755 mode; rm gone; ln -s mode link";
    let mut screen = world.screen(&Model::playing([command(line)]), &SHELL);
    screen.see(&["Finished."]);
    screen.say("/diff");
    screen.see(&["gone (1/5)", "r revert hunk", "line endings only", "a ␍␊", "a link to mode", "→ 755"]);
    screen.see(&["whitespace only", "b·"]);
    // The snapshot has a mark on each file that a frame has shown in the focused pane.
    screen.until(|| screen.text().matches(" ✓ ┃").count() >= 10);
    screen.keys("}}}}");
    screen.keys("vz");
    screen.see(&["│1 + a"]);
    screen.until(|| !screen.text().contains("Conversation"));
    insta::assert_snapshot!("side-by-side", screen.snapshot());
}

#[test]
fn the_editor_opens_on_the_shown_file() {
    let mut world = World::new();
    world.env.insert("EDITOR".into(), "echo mine >>".into());
    let mut screen = world.screen(&Model::playing([write("a b", "x\n")]), &["--mode", "auto"]);
    screen.see(&["Finished."]);
    screen.keys("/diff\ro");
    screen.until(|| world.get("a b") == "x\nmine\n");
    screen.see(&["Conversation"]);
}

#[test]
fn rewind_takes_back_files_and_conversation() {
    let (world, model) =
        (World::new(), Model::playing([write("first", ""), say("One."), write("second", ""), say("Two.")]));
    let mut screen = world.screen(&model, &["--mode", "auto"]);
    screen.see(&["One.", "ready"]);
    screen.say("the regretted task");
    screen.see(&["Two.", "ready"]);
    screen.keys("/rewind\r\r\r");
    screen.live("Enter go ahead");
    screen.keys("\r");
    screen.see(&["Went back"]);
    screen.say("\x15another way");
    screen.see(&["Finished."]);
    assert!(
        world.has("first")
            && !world.has("second")
            && model.last().contains("One.")
            && !model.last().contains("regretted")
    );
}

#[test]
fn a_reached_budget_pauses_until_it_is_extended() {
    let world = World::new();
    let mut screen =
        world.screen(&Model::playing([write("a", "").and(write("b", ""))]), &["--mode", "auto", "--max-calls", "1"]);
    screen.live("c continue");
    assert!(!world.has("b"));
    screen.answer("c continue");
    screen.see(&["Finished.", "calls 2/2"]);
}

#[test]
fn output_streams_and_escape_sequences_stay_text() {
    let model = Model::playing([Reply {
        text: "a\x1b]2;owned\x07b".into(),
        ..command("printf 'so \\033]2;owned\\007 far\\n'; sleep 90")
    }]);
    let world = World::new();
    let screen = world.screen(&model, &SHELL);
    screen.see(&["a␛]2;owned␇b", "so ␛]2;owned␇ far", "running"]);
    assert!(!screen.bytes().contains("\x1b]2;owned"));
}

#[test]
fn a_paste_is_one_message() {
    let (world, model) = (World::new(), Model::playing([]));
    let mut screen = world.screen(&model, &[]);
    screen.see(&["Finished.", "ready"]);
    screen.paste("one\r\n\ttwo 日本語");
    screen.say("");
    screen.until(|| model.last().contains("one\\n\\ttwo 日本語"));
}

#[test]
fn the_terminal_is_restored_on_quit_and_on_a_signal() {
    for (sent, code) in [(None, 0), (Some(Signal::TERM), 130)] {
        let world = World::new();
        let mut screen = world.screen(&Model::playing([]), &[]);
        match sent {
            Some(sent) => signal(screen.child.process_id().unwrap(), sent),
            None => screen.say("/quit"),
        }
        assert_eq!(screen.exit_code(), code);
        screen.until(|| !screen.output.lock().unwrap().0.screen().alternate_screen());
        assert_has(&format!("{:?}", screen.master.get_termios().unwrap().local_flags), &["ICANON"]);
    }
}

#[test]
fn with_no_model_the_first_screen_offers_the_demo_which_fixes_its_bug() {
    let world = World::new();
    world.local_servers(&format!("{}/empty", Model::playing([]).url));
    let mut screen = world.terminal(&[], (140, 40));
    screen.see(&["No model is connected"]);
    screen.say("");
    screen.see(&["scripted demo model", "test_total"]);
    if !has_sandbox("full") {
        return;
    }
    screen.say("");
    screen.see(&["Fixed: total", "sh test.sh passed", "✓ verified", "draft: 3 files"]);
    screen.answer("y apply");
    screen.see(&["Applied the draft"]);
}

#[test]
fn the_demo_asks_where_it_cannot_have_a_draft() {
    let world = World::new();
    world.configure("sandbox = 'partial'");
    let mut screen = world.terminal(&["demo"], (140, 40));
    screen.see(&["test_total"]);
    screen.say("");
    screen.see(&["? run_tests", "y approve"]);
}

#[test]
fn the_demo_previews_each_command_in_ask_mode() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    let mut screen = world.terminal(&["demo", "--mode", "ask"], (140, 40));
    screen.see(&["test_total"]);
    screen.say("");
    screen.see(&["previewed: "]);
    screen.live("y approve");
    assert!(!screen.text().contains("p preview"));
    for step in ["? run_tests", "? edit_file", "D BUGS.md", "? run_tests"] {
        screen.see(&[step]);
        screen.answer("y approve");
    }
    screen.see(&["Fixed: total", "M cart.sh", "sh test.sh passed", "✓ verified"]);
}

#[test]
fn the_demo_tells_the_truth_about_a_denial() {
    let world = World::new();
    let mut screen = world.terminal(&["demo", "--mode", "ask"], (140, 40));
    screen.see(&["test_total"]);
    screen.say("");
    for step in ["? run_tests", "? edit_file"] {
        screen.see(&[step]);
        screen.answer("n deny");
        screen.say("");
    }
    screen.see(&["You denied the edit", "No file changed"]);
}

#[test]
fn a_pending_call_survives_any_size() {
    let world = World::new();
    let mut screen = world.screen(&Model::playing([write("made", "x")]), &[]);
    screen.live("y approve");
    for (width, height) in [(1, 1), (20, 5), (300, 90), (60, 12)] {
        let before = screen.bytes().len();
        screen.resize(width, height);
        screen.until(|| screen.bytes()[before..].contains("\x1b[2J"));
    }
    screen.see(&["path made"]);
    screen.answer("y approve");
    screen.until(|| world.has("made"));
}
