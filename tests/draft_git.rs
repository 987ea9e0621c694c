//! Git's index and stash in a draft, while the user uses git too.

use crate::drafting::{after_user, assert_succeeds, draft, world};
use crate::support::*;

/// `a` and `b` are committed.
fn repository() -> Option<World> {
    let world = world()?;
    world.sh("echo one > a; echo one > b");
    world.commit_all();
    world.sh("git config user.name n; git config user.email e");
    Some(world)
}

#[test]
fn nothing_applies_a_draft_unasked_while_that_would_lose_its_stash() {
    let Some(world) = repository() else { return };
    world.put("Makefile", "test:\n\ttrue\n");
    world.sh("echo mine > b; git branch other");
    let script = ["git stash -q", "git switch other", "touch c", "make test"].map(command);
    let (run, told) = world.run(script, &["--mode", "draft", "--apply-if-verified"]);
    assert_has(&told[1], &["Pop or drop the stash"]);
    assert_has(&run.report()["warnings"].to_string(), &["what is stashed in the draft"]);
    assert_has(&world.belay(&["apply"]).stderr, &["would be lost"]);
    draft(&world, vec![command("git stash pop -q")], &["--continue"]);
    assert_succeeds(&world, &["apply"]);
    assert_eq!(world.sh("cat b c"), "mine\n");
}

#[test]
fn a_stash_of_the_users_is_never_taken_for_the_drafts() {
    let Some(world) = repository() else { return };
    world.sh("echo mine > b; git stash -q");
    let script = vec![
        command("echo two > a; git stash -q; git stash pop -q"),
        command("true"),
        after_user(&world, "git stash pop -q", command("git stash list; echo end")),
    ];
    assert!(draft(&world, script, &[]).1[2].starts_with("end"));
    assert_succeeds(&world, &["apply"]);
}

#[test]
fn both_sides_staging_is_in_the_drafts_index() {
    for (users, expected) in [
        ("git gc -q", "M  a\nM  b\n"),
        ("git stash -q; git stash pop -q --index", "M  a\nM  b\n"),
        ("git reset -q", "M  a\n M b\n"),
        ("touch c; git add c; git rm -qf b", "M  a\nD  b\nA  c\n"),
        ("git commit -qm Mine", " M a\n"),
    ] {
        let Some(world) = repository() else { return };
        world.sh("echo mine > b; git add b");
        let status = after_user(&world, users, command("git status --short; git fsck --no-dangling; echo end"));
        let (_, told) = draft(&world, vec![command("echo two > a; git add a"), status], &[]);
        assert_eq!(told[1].split("end").next(), Some(expected), "{users}");
    }
}

#[test]
fn restoring_or_popping_in_the_draft_keeps_what_the_user_has_staged_or_committed() {
    for (first, users, last) in [
        ("echo two > a; git add a", "git add b", "echo debug >> b; git restore b"),
        ("echo two > a; git stash -q", "git commit -qam Mine", "git stash pop -q"),
    ] {
        let Some(world) = repository() else { return };
        world.put("b", "mine\n");
        draft(&world, vec![command(first), after_user(&world, users, command(last))], &[]);
        assert_succeeds(&world, &["apply"]);
        assert_eq!(world.sh("cat a b"), "two\nmine\n", "{last}");
    }
}

#[test]
fn a_commit_leaves_out_what_the_model_has_unstaged() {
    let Some(world) = repository() else { return };
    world.sh("echo mine > b; git add b");
    let script = ["echo two > a; git restore --staged b; git add a", "git commit -qm Theirs"].map(command);
    let mut screen = world.screen(&Model::playing(script), &["--mode", "draft"]);
    screen.see(&["first unstages, as in the draft: b"]);
    screen.answer("y approve");
    screen.see(&["Finished.", "ready"]);
    assert_eq!(world.sh("git status --short; cat b"), " M b\nmine\n");
}

#[test]
fn a_checkout_of_a_name_that_is_a_branch_and_a_folder_asks() {
    let Some(world) = repository() else { return };
    world.sh("mkdir docs src; touch docs/a src/a; git add .; git commit -qm More; git branch docs");
    let script = ["touch c", "git checkout src", "git checkout docs"].map(command);
    assert_eq!(draft(&world, script.into(), &[]).0.statuses(), "ok ok denied");
}
