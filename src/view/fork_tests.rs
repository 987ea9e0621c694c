//! What of a fork is shown, what is left out, and where the rest lands.

use std::fs;
use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::files::fault::{self, Fault};
use super::testing::{Project, cause, run, shell};
use super::work::Work;
use super::{CheckResults, CommitError, Committed, ForkDiff, open_record};
use crate::change::Change;
use crate::config::Settings;
use crate::protocol::SandboxLevel;
use crate::sandbox::testing::machine_has;

fn project(settings: Settings, setup: &str) -> Option<Project> {
    machine_has(SandboxLevel::Full).then(|| Project::new(settings, setup))
}

async fn preview(project: &Project, script: &str) -> ForkDiff {
    let cancel = CancellationToken::new();
    let fork = project.view.fork(&cancel).await.unwrap();
    let process = run(&fork, script).await;
    fork.commit_process(process, CheckResults::default(), &cancel).await;
    fork.diff().await.unwrap()
}

fn apply(project: &Project, diff: ForkDiff) -> Result<Committed, CommitError> {
    let work =
        Work::Fork { cause: cause("preview"), diff: Box::new(diff), checks: CheckResults::default(), folder: None };
    project.view.contents().commit(work, &CancellationToken::new())
}

fn folder_outside(project: &Project) -> PathBuf {
    let outside = project.config.root.with_file_name("elsewhere");
    fs::create_dir(&outside).unwrap();
    outside
}

#[tokio::test]
async fn a_staging_folder_that_a_command_has_made_up_is_not_believed() {
    let Some(project) = project(Settings::default(), "true") else { return };
    let marker = folder_outside(&project).join("marker");
    let script = format!(
        "for folder in /tmp/.belay-merge.swap .belay-session.swap; do
            mkdir $folder; echo x > $folder/old-0; echo '[\"{}\"]' > $folder/manifest
        done",
        marker.display()
    );
    for script in [&script, "echo x > /tmp/x; mkdir node_modules; echo x > node_modules/x"] {
        let committed = apply(&project, preview(&project, script).await).unwrap();
        assert!(committed.tmp_failure.is_none());
    }
    open_record(project.view.tree(), &project.session, 1 << 30).unwrap();
    assert!(!marker.exists());
    assert_eq!(project.text("node_modules/x").unwrap(), "x\n");
}

#[tokio::test]
async fn recovery_follows_no_link_that_was_made_after_the_crash() {
    let tamperings = [
        // The way to where the old belongs.
        "rm -r node_modules; ln -s ../elsewhere node_modules",
        // The staging folder itself.
        "for each in .belay-*.swap; do rm -rf $each; ln -s ../elsewhere $each; done",
    ];
    for tampering in tamperings {
        for step in 0.. {
            let setup = "mkdir -p node_modules/a/b; echo old > node_modules/a/b/file";
            let Some(project) = project(Settings::default(), setup) else { return };
            let outside = folder_outside(&project);
            fs::write(outside.join("old-0"), "mine").unwrap();
            let diff = preview(&project, "echo new > node_modules/a/b/file").await;
            if fault::with(Fault::FromThenOn, step, || apply(&project, diff)).is_none() {
                assert!(step > 4);
                break;
            }
            shell(&project.config.root, tampering);
            open_record(project.view.tree(), &project.session, 1 << 30).unwrap();
            let names: Vec<_> = outside.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
            assert_eq!(names, ["old-0"], "step {step}: {tampering}");
        }
    }
}

fn names(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| change.path.to_str().unwrap()).collect()
}

#[tokio::test]
async fn what_cannot_be_reverted_stays_when_its_new_place_is_left_out() {
    for (file, script) in [
        ("src/big", "mv src/big big"),
        ("src/big", "mv src/big big; echo small > src/big"),
        ("src/big", "mv src moved"),
        ("node_modules/only_copy", "mv node_modules/only_copy ."),
    ] {
        let settings = Settings { writable: vec!["src/**".parse().unwrap()], ..Settings::default() };
        let setup =
            "mkdir src node_modules; echo B > src/big; truncate -s 33M src/big; echo 1 > node_modules/only_copy";
        let Some(project) = project(settings, setup) else { return };
        let before = project.snapshot();
        let diff = preview(&project, script).await;
        assert!(names(diff.left_out()).iter().any(|name| file.starts_with(name)), "{script}");
        apply(&project, diff).unwrap();
        assert_eq!(project.snapshot(), before, "{script}");
    }
}

const COMMIT: &str = "-c user.name=a -c user.email=a@example.com commit -qm first";

fn with_a_nested_repository() -> Option<Project> {
    let setup = format!(
        "git init -q old; cd old; echo 1 > file; git add file; git {COMMIT}; git config core.pager mine
        git -c protocol.file.allow=always submodule -q add \"$PWD\" sub"
    );
    project(Settings::default(), &setup)
}

#[tokio::test]
async fn a_nested_repository_moves_whole() {
    let Some(project) = with_a_nested_repository() else { return };
    let diff = preview(&project, "mv old new").await;
    assert_eq!(names(diff.left_out()), [""; 0]);
    apply(&project, diff).unwrap();
    shell(
        &project.config.root,
        "test ! -e old; git -C new config core.pager | grep -q mine; test -f new/sub/.git; git -C new/sub cat-file -e HEAD",
    );
}

#[tokio::test]
async fn a_nested_repository_is_not_deleted_and_that_is_said() {
    let Some(project) = with_a_nested_repository() else { return };
    let diff = preview(&project, "rm -rf old; git init -q other").await;
    assert_eq!(names(diff.left_out()), ["old/.git"]);
    let committed = apply(&project, diff).unwrap();
    assert!(names(&committed.changes).iter().all(|name| !["old", "old/.git"].contains(name)));
    shell(&project.config.root, "test ! -e old/file; git -C old cat-file -e HEAD");
}

#[tokio::test]
async fn a_new_repository_loses_only_its_harmful_settings() {
    let Some(project) = project(Settings::default(), "true") else { return };
    let script = "git init -q new; cd new; git config pull.rebase true; git config core.pager planted";
    apply(&project, preview(&project, script).await).unwrap();
    let config = project.text("new/.git/config").unwrap();
    assert!(config.contains("rebase = true") && !config.contains("planted"), "{config}");
}

#[tokio::test]
async fn only_untracked_output_goes_unshown() {
    let setup = "git init -q; mkdir build; touch expected.out build/tracked; git add .
        printf '*.out\\nlocal.py\\nbuild\\nlogs\\n' > .gitignore";
    let Some(project) = project(Settings::default(), setup) else { return };
    let script = "mkdir build/deep logs
        echo x | tee expected.out local.py build/tracked a.out build/new build/deep/new logs/a.log";
    let diff = preview(&project, script).await;
    assert_eq!(names(diff.changes()), ["build/tracked", "expected.out", "local.py"]);
    apply(&project, diff).unwrap();
    shell(&project.config.root, "ls a.out build/new build/deep/new logs/a.log > /dev/null; grep -q x build/tracked");
}
