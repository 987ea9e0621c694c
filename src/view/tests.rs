//! `commit`, with a failure at each of its steps.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::files::fault::{self, Fault};
use super::testing::{Project, Snapshot, cause, run, shell, snapshot};
use super::work::Work;
use super::{CheckResults, CommitError, Committed, Edit, Tree, View, open_record, revert};
use crate::change::{Change, Node};
use crate::config::Settings;
use crate::protocol::{Extent, Revert, SandboxLevel, Scope};
use crate::sandbox::testing::machine_has;

/// `big` and `huge` are too large to capture, and `node_modules` is never captured.
const SETUP: &str =
    "echo 1 > edited; echo 2 > gone; mkdir old node_modules; echo 3 > old/inner; echo 4 > becomes_folder
    echo 5 > node_modules/only_copy; echo 6 > node_modules/stale
    echo B > big; echo H > huge; truncate -s 33M big huge";
const SCRIPT: &str = "echo x >> edited; rm gone; mv old/inner moved; rmdir old; rm becomes_folder; mkdir becomes_folder
    echo 7 > becomes_folder/new; mkdir made; mv big made/renamed; rm huge; echo small > huge
    mv node_modules/only_copy node_modules/moved_copy; rm node_modules/stale";
const CAPTURED: [&str; 4] = ["edited", "gone", "old/inner", "becomes_folder"];

fn commit(view: &View, work: Work) -> Result<Committed, CommitError> {
    view.contents().commit(work, &CancellationToken::new())
}

/// What `script` does in a fork.
async fn forked_work(view: &View, script: &str) -> Work {
    let cancel = CancellationToken::new();
    let fork = view.fork(&cancel).await.unwrap();
    let process = run(&fork, script).await;
    fork.commit_process(process, CheckResults::default(), &cancel).await;
    Work::Fork {
        cause: cause("preview"),
        diff: Box::new(fork.diff().await.unwrap()),
        checks: CheckResults::default(),
        folder: None,
    }
}

fn after_a_direct_run() -> Snapshot {
    let folder = tempfile::tempdir().unwrap();
    shell(folder.path(), &format!("{SETUP}\n{SCRIPT}"));
    snapshot(folder.path())
}

/// As the next Belay does after a crash.
fn reopen_and_revert(project: &Project) {
    let tree = Tree::new(project.view.tree().workspace().clone());
    let mut record = open_record(&tree, &project.session, 1 << 30).unwrap();
    revert(&mut record, &tree, &Revert { scope: Scope::Session, extent: Extent::Everything });
}

#[tokio::test]
async fn a_fork_is_committed_whole_or_not_at_all_whichever_step_fails() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let wanted = after_a_direct_run();
    let mut refusals = 0;
    for step in 0.. {
        let project = Project::new(Settings::default(), SETUP);
        let before = project.snapshot();
        let work = forked_work(&project.view, SCRIPT).await;
        let Some(committed) = fault::with(Fault::Once, step, || commit(&project.view, work)) else {
            assert_eq!(project.snapshot(), wanted);
            break;
        };
        match committed {
            Err(error) => {
                assert_eq!(project.snapshot(), before, "step {step}: {error}");
                assert!(
                    error.still_changed().is_empty() && project.view.changes(&Scope::Session).is_empty(),
                    "step {step}"
                );
                refusals += 1;
            }
            // Only the tidying up was left, which the next opening of the record does.
            Ok(_) => {
                let mut after = project.snapshot();
                after.retain(|name, _| !name.to_string_lossy().contains(".swap"));
                assert_eq!(after, wanted, "step {step}");
            }
        }
    }
    assert!(refusals > 25, "only {refusals} steps can fail");
}

#[tokio::test]
async fn a_crash_at_any_step_of_committing_a_fork_loses_nothing() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    for step in 0.. {
        let project = Project::new(Settings::default(), SETUP);
        let before = project.snapshot();
        let work = forked_work(&project.view, SCRIPT).await;
        let Some(committed) = fault::with(Fault::FromThenOn, step, || commit(&project.view, work)) else {
            assert!(step > 25);
            break;
        };
        let is_whole = committed.as_ref().is_err_and(|error| error.still_changed().is_empty());
        if is_whole {
            let mut left = project.snapshot();
            left.retain(|name, _| before.contains_key(name));
            assert_eq!(left, before, "step {step} says that nothing was written");
        }
        reopen_and_revert(&project);
        let after = project.snapshot();
        for name in CAPTURED.map(Path::new) {
            assert_eq!(after.get(name), before.get(name), "step {step}: {}", name.display());
        }
        // The script overwrites the huge file, which is gone for good once the commit is complete.
        let overwritten = committed.is_err().then_some("H\n");
        for content in ["B\n", "5\n"].into_iter().chain(overwritten) {
            assert!(after.values().any(|(_, start)| start == content), "step {step} lost {content}: {after:#?}");
        }
        assert!(after.keys().all(|name| !name.to_string_lossy().starts_with(".belay")), "step {step}: {after:#?}");
    }
}

fn without_sandbox() -> Settings {
    Settings { no_sandbox: true, ..Settings::default() }
}

fn edit(project: &Project) -> Work {
    let tree = project.view.tree();
    let change = |name: &str, after| Change::new(name, tree.read(name.as_ref()).unwrap(), after);
    let changes = vec![
        change("edited", Node::file(0o644, "new\n")),
        change("gone", Node::Absent),
        change("a/b/new", Node::file(0o600, "n")),
    ];
    Work::Edit { cause: cause("edit"), edit: Edit { changes: tree.with_parents(changes), rename: None } }
}

#[test]
fn an_edit_that_fails_at_any_step_is_undone_at_once_or_by_a_revert() {
    for fault in [Fault::Once, Fault::FromThenOn] {
        for step in 0.. {
            let project = Project::new(without_sandbox(), "echo 1 > edited; echo 2 > gone");
            let before = project.snapshot();
            let work = edit(&project);
            let Some(committed) = fault::with(fault, step, || commit(&project.view, work)) else {
                assert!(step > 10);
                break;
            };
            if committed.is_err_and(|error| error.still_changed().is_empty()) {
                assert_eq!(project.snapshot(), before, "{fault:?} at step {step}");
            }
            reopen_and_revert(&project);
            assert_eq!(project.snapshot(), before, "{fault:?} at step {step}");
        }
    }
}

#[tokio::test]
async fn a_planted_hook_is_taken_back_even_when_nothing_can_be_recorded() {
    if !machine_has(SandboxLevel::Partial) {
        return;
    }
    let settings = Settings { sandbox: Some(SandboxLevel::Partial), ..Settings::default() };
    let project = Project::new(settings, "mkdir -p .git/hooks");
    let process = run(&project.view, "echo x > .git/hooks/pre-commit; mkdir .belay; echo x > .belay/config.toml").await;
    // A folder in the record's place makes every write to it fail.
    std::fs::create_dir(project.session.join(crate::journal::CHANGES)).unwrap();
    let committed = project.view.commit_process(process, CheckResults::default(), &CancellationToken::new()).await;
    assert!(committed.unrecorded.is_some() && committed.taken_back.is_some());
    assert_eq!([".git/hooks/pre-commit", ".belay/config.toml"].map(|name| project.text(name)), [None, None]);
}

#[test]
fn an_edit_to_a_protected_path_is_refused_whoever_prepared_it() {
    let project = Project::new(without_sandbox(), "mkdir .belay");
    let changes = vec![Change::new(".belay/config.toml", Node::Absent, Node::file(0o644, "x"))];
    let refused = commit(&project.view, Work::Edit { cause: cause("edit"), edit: Edit { changes, rename: None } });
    assert!(matches!(refused, Err(CommitError::Forbidden { .. })));
    assert_eq!(project.text(".belay/config.toml"), None);
}

#[tokio::test]
async fn a_save_in_the_parent_stops_a_fork_that_would_replace_it() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let project = Project::new(Settings::default(), "echo 1 > a; echo 2 > b");
    let work = forked_work(&project.view, "echo fork > a; echo fork > b").await;
    shell(&project.config.root, "echo mine > b");
    assert!(commit(&project.view, work).is_err_and(|error| error.is_stale()));
    assert_eq!(["a", "b"].map(|name| project.text(name).unwrap()), ["1\n", "mine\n"]);
}
