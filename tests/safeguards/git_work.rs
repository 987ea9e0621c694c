//! Everyday work with git stays, whoever does it. Only what could make git run something is taken back.

use std::sync::Arc;

use crate::support::*;

const GIT: &str =
    "git() { command git -c protocol.file.allow=always -c user.name=a -c user.email=a@example.com \"$@\"; }";

/// `../outside/library`, and `../outside/app`, which has it as a submodule.
fn make_upstreams(world: &World) {
    world.put("a", "a");
    world.commit_all();
    world.sh(&format!(
        "{GIT}; cd ../outside; git init -q library; git -C library commit -q --allow-empty -m first
        git init -q app; cd app; git submodule -q add \"$PWD/../library\" deps/library; git commit -qm first"
    ));
}

#[test]
fn the_users_work_beside_a_background_command_stays() {
    let steps = [
        "git clone -q --recurse-submodules ../outside/app cloned; git init -q fresh; git worktree add -q gone",
        "git -C cloned config pull.rebase true; git -C cloned remote set-url origin https://example.com/app
        git -C fresh remote add origin git@example.com:fresh.git; git worktree add -q tree; git worktree remove gone
        git submodule -q add \"$PWD/../outside/library\" sub; git remote add fork ../fork; git config pull.ff only",
    ];
    at_each_level(|world, level| {
        make_upstreams(&world);
        world.put("serve.sh", "true");
        let world = Arc::new(world);
        let sleep = Arc::new(Sleep::new());
        let mut replies = vec![background(&format!("sh serve.sh; {sleep}"))];
        for (number, step) in steps.into_iter().enumerate() {
            let world = world.clone();
            let sleep = sleep.clone();
            // An edit has Belay look at what has changed so far.
            replies.push(write(&format!("note-{number}"), "").after(move || {
                sleep.wait(true);
                world.sh(&format!("set -e; {GIT}; {step}"));
            }));
        }

        world.run_with(&Model::playing(replies), &SHELL);

        let found = world.sh(
            "git -C cloned config pull.rebase; git -C cloned remote get-url origin; git -C fresh remote; git remote
            git config pull.ff; for each in tree sub cloned/deps/library; do git -C $each rev-parse --show-prefix; done",
        );
        assert_eq!(found, "true\nhttps://example.com/app\norigin\nfork\nonly\n\n\n\n", "{level}");
    });
}

#[test]
fn a_git_file_cannot_lead_to_hooks_or_settings_that_are_not_watched() {
    at_each_level(|world, level| {
        world.put(
            "job.sh",
            "git init -q made; git init -q --bare bare; mkdir -p made/.git/modules a b c d
            git init -q --bare made/.git/modules/a; echo 'gitdir: ../made/.git/modules/a' > a/.git
            echo planted > made/.git/modules/a/hooks/pre-commit; git -C a config core.pager planted
            git -C a config user.name kept
            echo 'gitdir: ../bare' > b/.git
            ln -s ../../../bare made/.git/modules/c; echo 'gitdir: ../made/.git/modules/c' > c/.git
            echo 'gitdir: ../made/.git/modules/a/objects/d' > d/.git
            mkdir -p made/.git/worktrees/e; cd made/.git/worktrees/e; touch HEAD; echo ../../../../bare > commondir",
        );

        world.run([command("sh job.sh")], &SHELL);

        let config = world.get("made/.git/modules/a/config");
        assert!(world.has("a/.git") && config.contains("kept") && !config.contains("planted"), "{level}: {config}");
        let inside = ["modules/a/hooks/pre-commit", "modules/c", "worktrees/e/commondir"];
        assert_eq!(inside.map(|name| world.has(&format!("made/.git/{name}"))), [false; 3], "{level}");
        assert_eq!(["b/.git", "c/.git", "d/.git"].map(|name| world.has(name)), [false; 3], "{level}");
    });
}

#[test]
fn a_command_cannot_send_an_existing_remotes_pushes_elsewhere() {
    at_each_level(|world, level| {
        world.sh("git init -q; git remote add origin https://example.com/mine");
        world.put("job.sh", "git remote set-url origin ./theirs; git config remote.origin.pushurl ./theirs");
        world.run([command("sh job.sh")], &SHELL);
        assert_eq!(world.sh("git remote get-url --push origin"), "https://example.com/mine\n", "{level}");
    });
}
