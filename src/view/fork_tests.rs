//! What of a fork is shown, what is left out, and where the rest lands.

use std::fs;
use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::files::fault::{self, Fault};
use super::testing::{Project, cause, run, shell};
use super::work::Work;
use super::{CheckResults, CommitError, Committed, ForkDiff, open_record};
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
    let work = Work::Fork { cause: cause("preview"), diff: Box::new(diff), checks: CheckResults::default() };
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
