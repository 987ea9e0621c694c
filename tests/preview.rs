//! A command's effects, before anything real is touched.

use std::net::TcpListener;

use crate::support::terminal::Terminal;
use crate::support::*;

fn previewed(world: &World, model: &Model) -> Terminal {
    let mut screen = world.screen(model, &[]);
    screen.answer("p preview");
    screen.see(&["previewed:"]);
    screen
}

fn world() -> Option<World> {
    has_sandbox("full").then(World::new)
}

#[test]
fn the_previewed_bytes_are_applied_without_a_second_run() {
    let Some(world) = world() else { return };
    world.put("a", "old\n");
    let model =
        Model::playing([command("echo stamp$RANDOM$RANDOM. | tee a; echo x > /tmp/left"), command("cat /tmp/left")]);
    let mut screen = previewed(&world, &model);
    let stamp = screen
        .text()
        .split("▏")
        .find_map(|piece| Some(piece.strip_prefix("stamp")?.split_once('.')?.0.to_owned()))
        .unwrap();
    assert_eq!(world.get("a"), "old\n");
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert!(
        world.get("a") == format!("stamp{stamp}.\n")
            && model.told()[0].contains(&stamp)
            && model.told()[1].starts_with('x')
    );
    drop(screen);
    world.belay(&["revert"]);
    assert_eq!(world.get("a"), "old\n");
}

#[test]
fn deletions_come_first_and_parts_can_be_dropped() {
    let Some(world) = world() else { return };
    world.put("zone/precious", "x\n");
    world.put(".gitignore", "build\n");
    let mut screen =
        previewed(&world, &Model::playing([command("rm -r zone; mkdir zone build; touch build/{1,2}; echo a > a")]));
    screen.see(&["D zone/precious", "ignored paths: 2 written"]);
    screen.keys_apart("X");
    screen.see(&["dropped"]);
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!(["zone/precious", "a", "build"].map(|name| world.has(name)), [true, true, false]);
}

#[test]
fn a_denied_preview_leaves_no_trace() {
    let Some(world) = world() else { return };
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    world.put(
        "run.sh",
        format!("echo > /dev/tcp/127.0.0.1/{}; touch made /tmp/made; rm run.sh", server.local_addr().unwrap().port()),
    );
    let (before, model) = (world.tree(), Model::playing([command("bash run.sh"), command("ls /tmp")]));
    let mut screen = previewed(&world, &model);
    screen.see(&["D run.sh", "A made"]);
    screen.answer("n deny");
    screen.say("");
    screen.see(&["Finished."]);
    assert_has(&model.told()[1], &["Exit status 0"]);
    assert!(world.tree() == before && server.accept().is_err() && !model.told()[1].contains("made"));
}

#[test]
fn a_saved_file_makes_it_stale_until_it_is_previewed_again() {
    let Some(world) = world() else { return };
    world.put("a", "old\n");
    let mut screen = previewed(&world, &Model::playing([command("echo more >> a; touch b")]));
    world.put("a", "mine\n");
    screen.answer("y approve");
    screen.see(&["out of date"]);
    assert!(!screen.text().contains("y approve") && !world.has("b"));
    screen.answer("p preview");
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!(world.get("a"), "mine\nmore\n");
}

#[test]
fn what_cannot_be_previewed_says_why_and_runs_for_real_only_on_its_key() {
    let Some(world) = world() else { return };
    world.put("old/a", "");
    let rename = command("perl -e 'rename q(old), q(new) or die $!'");
    let mut screen = previewed(&world, &Model::playing([rename, command("git init")]));
    screen.see(&["the overlay itself"]);
    screen.answer("x run for real");
    screen.see(&["effects unknown:", "it writes .git"]);
    assert!(world.has("new/a") && !screen.text().contains("p preview"));
}

#[test]
fn with_effects_only_a_real_effect_asks() {
    let Some(world) = world() else { return };
    world.configure("preview = 'effects'");
    world.put(".gitignore", "target\n*.o\n.env\n");
    world.put(".env", "A=1");
    let lines = ["mkdir target; touch target/a x.o; echo built", "echo A=2 > .env", "touch real", "rm -r target"];
    let (run, told) = world.run(lines.map(command), &["--mode", "ask"]);
    assert_eq!(run.statuses(), "ok denied denied denied");
    assert!(told[0].starts_with("built") && world.has("target/a") && world.has("x.o") && !world.has("real"));
}

/// Many of these are impossible when they come to run, and do nothing.
fn random_operations(random: &mut fastrand::Rng) -> String {
    let names = ["a", "b", "'é f'", "d", "d/a", "d/e", "d/e/f", "target", "target/x", "x.o"];
    let operation = |_| {
        let [one, other] = [(); 2].map(|()| names[random.usize(..names.len())]);
        match random.u8(..10) {
            0 => format!("rm -rf {one}"),
            1 => format!("mv -T {one} {other}"),
            2 => format!("mkdir -p {one}"),
            3 => format!("ln -sT nowhere/at/all {one}"),
            4 => format!("chmod {} {one}", [700, 755, 751][random.usize(..3)]),
            // A copy into itself fails part-way, at a point that depends on inode numbers.
            5 if !other.starts_with(one) => format!("cp -rT {one} {other}"),
            6 => format!("rm -rf {one}; mkdir -p {one}"),
            7 => format!("printf '\\0%s' {} >> {one}", random.u8(..)),
            _ => format!("echo {} > {one}", random.u8(..)),
        }
    };
    (0..12).map(operation).collect::<Vec<_>>().join("\n") + "\ntrue"
}

#[test]
fn applying_a_preview_gives_the_tree_that_running_gives() {
    let (Some(world), direct, seeds) = (world(), World::new(), rounds(4)) else { return };
    world.configure("preview = 'always'");
    // Each approval waits for its keys to go live, so one command works on many trees.
    let lines = (0..seeds).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let cases = (0..12).map(|case| {
            let [setup, work] = [(); 2].map(|()| random_operations(&mut random));
            [&world, &direct].iter().for_each(|each| {
                _ = each.sh(&format!("mkdir {seed}-{case}; cd {seed}-{case}; set +e; exec 2>&-; {setup}"))
            });
            format!("(cd {seed}-{case}; exec 2>&-; {work})\n")
        });
        let script = cases.collect::<String>();
        [&world, &direct].iter().for_each(|each| _ = each.put(format!("{seed}.sh"), &script));
        format!("sh {seed}.sh")
    });
    let lines: Vec<_> = lines.collect();
    [&world, &direct].iter().for_each(|each| _ = each.put(".gitignore", "target\n*.o\n"));
    lines.iter().for_each(|line| _ = direct.sh(line));
    let (model, budget) =
        (Model::playing(lines.iter().map(|line| command(line)).collect::<Vec<_>>()), (seeds + 1).to_string());
    let mut screen = world.screen(&model, &["--max-turns", &budget, "--max-calls", &budget]);
    for line in &lines {
        screen.see(&[&format!("? run_command {line}"), "previewed:"]);
        screen.answer("y approve");
    }
    screen.see(&["ready"]);
    let (applied, wanted) = (world.tree(), direct.tree());
    let differing: Vec<_> =
        applied.keys().chain(wanted.keys()).filter(|path| applied.get(*path) != wanted.get(*path)).collect();
    assert!(differing.is_empty(), "{differing:?}");
}

#[test]
fn ignored_data_is_no_build_output() {
    let Some(world) = world() else { return };
    world.configure("preview = 'effects'");
    world.put(".gitignore", "data*\noutput\n");
    world.sh("mkdir data output; cd data; touch $(seq 150) ../output/thesis");
    let before = world.tree();
    let (run, _) =
        world.run(["perl -e 'unlink <data/*>'", "echo gone > output/thesis"].map(command), &["--mode", "ask"]);
    assert!(run.statuses() == "denied denied" && world.tree() == before);
    let mut screen = world.screen(&Model::playing([command("mv data data_old; touch other")]), &[]);
    screen.see(&["150 deleted"]);
    screen.keys_apart(&format!("{}X", "}".repeat(310)));
    screen.see(&["dropped"]);
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!(["data", "data_old/150", "other"].map(|name| world.has(name)), [false, true, false]);
}

#[test]
fn a_later_save_to_a_file_of_which_no_copy_is_held_stops_the_preview() {
    let Some(world) = world() else { return };
    world.sh("echo build > .gitignore; mkdir build; echo old > build/data");
    let mut screen = previewed(&world, &Model::playing([command("echo new > build/data")]));
    screen.live("y approve");
    world.put("build/data", "mine");
    screen.answer("y approve");
    screen.see(&["build changed since"]);
    assert_eq!(world.get("build/data"), "mine");
}

#[test]
fn only_the_previewed_name_of_a_linked_file_changes() {
    let Some(world) = world() else { return };
    world.sh("echo old > a; ln a b");
    let mut screen = previewed(&world, &Model::playing([command("echo new > t; mv t a")]));
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!([world.get("a"), world.get("b")], ["new\n", "old\n"]);
}

#[test]
fn a_file_that_a_folder_replaces_is_not_shown_as_a_move() {
    let Some(world) = world() else { return };
    world.put("old", "same");
    let screen = previewed(&world, &Model::playing([command("cp old copy; rm old; mkdir old")]));
    screen.see(&["D old", "A copy"]);
    assert!(!screen.text().contains("from copy"), "{}", screen.text());
}

#[test]
fn previewed_output_does_not_look_newer_than_a_later_save() {
    let Some(world) = world() else { return };
    world.put("Makefile", "f.o: f.c\n\t@cp f.c f.o\n");
    world.sh("echo old > f.c; echo '*.o' > .gitignore");
    let mut screen = previewed(&world, &Model::playing([command("make")]));
    world.sh("sleep 0.03; echo new > f.c; sleep 0.03");
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert_eq!(world.sh("cat f.o; make -s; cat f.o"), "old\nnew\n");
}
