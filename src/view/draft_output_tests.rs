//! Build folders that the draft, its writers and the user all fill, remove and make anew.

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, prop_oneof};
use proptest::sample::select;
use tokio_util::sync::CancellationToken;

use super::draft_tests::Session;
use super::files::fault::{self, Fault};
use super::testing::{Snapshot, run, shell, snapshot};
use super::{CheckResults, Fork, salvage_forks};
use crate::fuzz;
use crate::protocol::{AgentId, SandboxLevel};
use crate::sandbox::testing::machine_has;

const FOLDERS: [&str; 4] = ["node_modules", "node_modules/p", "dist", "pkg/__pycache__"];
const SETUP: &str = "echo dist > .gitignore; mkdir -p node_modules/p/lib dist/deep pkg/__pycache__; \
                     touch a node_modules/p/lib/i.js dist/deep/o pkg/m.py pkg/__pycache__/m.pyc; sleep 0.02";

#[derive(Clone, Debug)]
enum Action {
    Draft(String),
    Writer(String),
    User(String),
    Restart,
}

fn scripts() -> impl Strategy<Value = String> {
    (0..3, select(&FOLDERS[..]), 0..100).prop_map(|(kind, folder, number)| {
        let fill = format!("mkdir -p {folder}/in{number}; echo {number} > {folder}/in{number}/x.js");
        match kind {
            0 => format!("rm -rf {folder}"),
            1 => format!("rm -rf {folder}; {fill}"),
            _ => fill,
        }
    })
}

fn actions() -> impl Strategy<Value = Action> {
    prop_oneof![
        3 => scripts().prop_map(Action::Draft),
        2 => scripts().prop_map(Action::Writer),
        3 => scripts().prop_map(Action::User),
        1 => Just(Action::Restart),
    ]
}

/// A writer that has run the script, and what it then sees.
async fn writer_after(session: &Session, script: &str) -> (Fork, Snapshot) {
    session.draft().view().catch_up().await;
    let events = session.project.events.clone();
    let fork = Fork::open(session.views(), session.draft().view(), AgentId::Delegate(1), events).unwrap();
    let view = fork.draft().view();
    let process = run(view, script).await;
    view.commit_process(process, CheckResults::default(), &CancellationToken::new()).await;
    let written = snapshot(&view.tree().path(Path::new("")));
    (fork, written)
}

#[test]
fn whatever_becomes_of_a_build_folder_the_draft_applies_and_lists_nothing_in_it() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    fuzz::check(30, vec(actions(), 1..6), |actions| {
        let mut session = Session::new(SETUP);
        runtime.block_on(session.command("echo edited > a"));
        let has_user_built = actions.iter().any(|action| matches!(action, Action::User(_)));
        for action in actions {
            match action {
                Action::Draft(script) => runtime.block_on(session.command(&script)),
                Action::Writer(script) => {
                    let (fork, written) = runtime.block_on(writer_after(&session, &script));
                    fork.draft().land(1, "writer".into(), &fork.draft().review(), &[]).unwrap();
                    fork.remove();
                    assert_eq!(session.as_drafted(), written);
                }
                // A file's time lags the clock by up to a tick.
                Action::User(script) => shell(session.root(), &format!("sleep 0.015; {script}; sleep 0.015")),
                Action::Restart => {
                    let before = session.as_drafted();
                    session.restart();
                    assert_eq!(session.as_drafted(), before);
                }
            }
        }
        let shown = session.as_drafted();
        let review = session.draft().review();
        for change in review.changes.iter().filter(|change| change.path != Path::new("a")) {
            assert!(FOLDERS.contains(&change.name().as_str()) && change.after.is_absent(), "{}", change.name());
        }
        let keeps_the_users = review.remarks.iter().any(|remark| remark.text.contains("your own newer files stay"));
        session.draft().apply(1, None, None).map(drop).unwrap();
        assert_eq!(session.project.text("a").unwrap(), "edited\n");
        let without_cache = |mut all: Snapshot| {
            all.retain(|name, _| !(has_user_built && name.starts_with("pkg/__pycache__")));
            all
        };
        if !keeps_the_users {
            assert_eq!(without_cache(session.project.snapshot()), without_cache(shown));
        }
    });
}

#[tokio::test]
async fn a_fault_while_a_writers_build_folder_lands_leaves_the_old_one_whole() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    for fault in [Fault::Once, Fault::FromThenOn] {
        let mut session = Session::new(SETUP);
        session.command("echo lead > node_modules/p/own.js; echo lead > a").await;
        let before = session.as_drafted();
        for point in 0.. {
            let script = "rm -r node_modules; mkdir -p node_modules/q; touch node_modules/q/i.js b";
            let (fork, written) = writer_after(&session, script).await;
            let land = move || {
                let review = fork.draft().review();
                fault::with(fault, point, || fork.draft().land(1, "writer".into(), &review, &[]));
            };
            crate::threads::blocking(land).await;
            session.restart();
            salvage_forks(&session.project.session, session.views().direct());
            if session.as_drafted() != before {
                assert_eq!(session.as_drafted(), written, "{fault:?} at {point}");
                assert!(point > 8);
                break;
            }
            assert!(point < 200);
        }
    }
}
