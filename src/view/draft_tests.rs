//! A draft is held against the same commands run directly, and its application against a fault at each step.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, prop_oneof};
use proptest::sample::select;
use tokio_util::sync::CancellationToken;

use super::drafting::NotApplied;
use super::files::fault::{self, Fault};
use super::testing::{Project, Snapshot, run, shell, snapshot};
use super::{CheckResults, Draft, DraftFolder, Fork, View, Views, salvage_forks};
use crate::config::Settings;
use crate::fuzz;
use crate::protocol::{AgentId, Diff, Dropped, Extent, Revert, SandboxLevel, Scope};
use crate::sandbox::Sandbox;
use crate::sandbox::testing::machine_has;
use crate::workspace::Workspace;

const NAMES: [&str; 7] = ["a", "b", "d", "d/c", "d/e", "d/e/f", "new"];
const SETUP: &str = "mkdir -p d/e node_modules/p; for name in a b d/c d/e/f node_modules/p/i; do seq 9 > $name; done";

pub struct Session {
    pub project: Project,
    views: Option<Arc<Views>>,
}

impl Session {
    pub fn new(setup: &str) -> Self {
        let mut session = Self { project: Project::new(Settings::default(), setup), views: None };
        session.restart();
        session
    }

    /// Nothing is closed in order, as after a kill.
    pub fn restart(&mut self) {
        self.views = None;
        let Project { config, session, events, .. } = &self.project;
        let sandbox = Arc::new(Sandbox::probe(config));
        let direct = View::direct(Arc::new(Workspace::new(config)), sandbox, session, config, events.clone()).unwrap();
        let views = Views::new(direct, session, events.clone());
        views.open_draft().unwrap();
        views.set_drafting(true);
        self.views = Some(Arc::new(views));
    }

    pub fn views(&self) -> &Arc<Views> {
        self.views.as_ref().unwrap()
    }

    pub fn draft(&self) -> Draft {
        self.views().draft().unwrap()
    }

    pub async fn command(&self, script: &str) {
        let view = &self.draft().view().clone();
        view.catch_up().await;
        let process = run(view, script).await;
        view.commit_process(process, CheckResults::default(), &CancellationToken::new()).await;
    }

    pub fn as_drafted(&self) -> Snapshot {
        let view = &self.draft().view().clone();
        view.catch_up_now();
        snapshot(&view.tree().path(Path::new("")))
    }

    pub fn root(&self) -> &Path {
        &self.project.config.root
    }
}

#[derive(Clone, Debug)]
enum Action {
    /// `replaces` are the names after which the user's file is no longer the draft's.
    Command {
        script: String,
        replaces: Vec<&'static str>,
        is_killed: bool,
    },
    Save {
        name: &'static str,
        script: String,
    },
    Restart,
}

fn commands() -> impl Strategy<Value = (String, Vec<&'static str>)> {
    (0..11, select(&NAMES[..]), select(&NAMES[..]), 0..100).prop_map(|(kind, one, other, number)| match kind {
        0 | 1 => (format!("test -f {one} && echo {number} >> {one}"), vec![]),
        2 => (format!("test -f {one} && sed -i '$s/$/+/' {one}"), vec![]),
        3 => (format!("test -f {one} && touch {one}"), vec![]),
        4 => (format!("test -f {one} && chmod u+x {one}"), vec![]),
        5 => (format!("rm -r {one}"), vec![one]),
        6 => (format!("rm -rf {one}; mkdir {one} && seq {number} > {one}/c"), vec![one]),
        7 => (format!("rm -rf {one}; seq {number} > {one}"), vec![one]),
        8 if !other.starts_with(one) => (format!("rm -rf {other}; mv {one} {other}"), vec![one, other]),
        9 => (format!("rm -rf {one}; ln -s nowhere{number} {one}"), vec![one]),
        _ => (format!("rm -rf node_modules/p; mkdir node_modules/q{number}; seq 3 > node_modules/q{number}/i"), vec![]),
    })
}

fn actions() -> impl Strategy<Value = Action> {
    let command = (commands(), proptest::bool::weighted(0.2));
    let save = (0..3, select(&NAMES[..]), 0..100).prop_map(|(kind, name, number)| {
        let script = match kind {
            0 => format!("test -f {name} && sed -i '2s/.*/mine {number}/' {name}"),
            1 => format!("test -f {name} && printf x | dd of={name} conv=notrunc"),
            _ => format!("test -d {name} && echo {number} > {name}/mine"),
        };
        Action::Save { name, script }
    });
    prop_oneof![
        5 => command.prop_map(|((script, replaces), is_killed)| Action::Command { script, replaces, is_killed }),
        3 => save,
        1 => Just(Action::Restart),
    ]
}

/// Many of them fail, for want of the file. That has to come out the same too.
fn lenient(script: &str) -> String {
    format!("(set +e; {script}) 2>/dev/null || true")
}

#[test]
fn a_draft_that_is_applied_equals_the_same_commands_run_directly() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    fuzz::check(25, (vec(actions(), 1..10), proptest::bool::weighted(0.25)), |(actions, is_discarded)| {
        let mut session = Session::new(SETUP);
        let direct = tempfile::tempdir().unwrap();
        shell(direct.path(), SETUP);
        let mut users_own = session.project.snapshot();
        let mut replaced = Vec::new();
        for action in actions {
            match action {
                Action::Command { script, replaces, is_killed } => {
                    shell(direct.path(), &lenient(&script));
                    replaced.extend(replaces);
                    if is_killed {
                        session.draft().view().catch_up_now();
                        drop(runtime.block_on(run(session.draft().view(), &lenient(&script))));
                        session.restart();
                    } else {
                        runtime.block_on(session.command(&lenient(&script)));
                    }
                }
                Action::Save { name, .. } if replaced.iter().any(|other| name.starts_with(other)) => {}
                Action::Save { script, .. } => {
                    shell(direct.path(), &lenient(&script));
                    shell(session.root(), &lenient(&script));
                    users_own = session.project.snapshot();
                }
                Action::Restart => session.restart(),
            }
            assert_eq!(session.as_drafted(), snapshot(direct.path()));
            assert_eq!(session.project.snapshot(), users_own);
        }
        if is_discarded {
            session.draft().discard().unwrap();
            assert_eq!(session.project.snapshot(), users_own);
        } else {
            session.draft().apply(1, None, None).map(drop).unwrap();
            assert_eq!(session.project.snapshot(), snapshot(direct.path()));
        }
        assert_eq!(session.as_drafted(), session.project.snapshot());
        assert!(!session.draft().status().is_pending);

        let everything = Revert { scope: Scope::Session, extent: Extent::Everything };
        assert!(runtime.block_on(session.views().revert(Some(everything))).unwrap()[0].is_whole());
        let is_recorded = |name: &std::path::PathBuf, _: &mut _| !name.starts_with("node_modules");
        let mut reverted = session.project.snapshot();
        reverted.retain(is_recorded);
        users_own.retain(is_recorded);
        assert_eq!(reverted, users_own);
    });
}

/// Here the user also works in the folders that the draft has removed or made anew, where there is no direct run to
/// compare with.
#[test]
fn applying_gives_what_the_draft_shows_and_keeps_what_the_user_has_added() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let step = (commands(), proptest::option::of(select(&["d", "d/e", "d/fresh", "new"][..])), proptest::bool::ANY);
    fuzz::check(15, vec(step, 1..6), |steps| {
        let mut session = Session::new(SETUP);
        let mut newest_addition = None;
        for (number, ((script, _), folder, restarts)) in steps.into_iter().enumerate() {
            runtime.block_on(session.command(&lenient(&script)));
            newest_addition = folder.map(|folder| format!("{folder}/mine{number}"));
            if let (Some(folder), Some(name)) = (folder, &newest_addition) {
                shell(session.root(), &format!("mkdir -p {folder}; echo mine > {name}"));
            }
            if restarts {
                session.restart();
            }
        }
        let shown = session.as_drafted();
        let users_own = session.project.snapshot();
        let is_applied = session.draft().apply(1, None, None).is_ok();
        assert_eq!(session.project.snapshot(), if is_applied { shown } else { users_own });
        assert!(newest_addition.is_none_or(|name| session.project.text(&name).is_some()));
    });
}

#[tokio::test]
async fn a_fault_at_any_step_of_applying_leaves_all_or_nothing() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let setup = format!("{SETUP}; truncate -s 33M big");
    let script = "echo more >> a; rm b; mv d moved; mv big renamed; echo new > node_modules/p/i; mkdir node_modules/q; \
                  echo q > node_modules/q/i";
    for fault in [Fault::Once, Fault::FromThenOn] {
        let mut session = Session::new(&setup);
        let before = session.project.snapshot();
        session.command(script).await;
        let drafted = session.as_drafted();
        // Each try goes on from the one before, so a draft that had suffered would show.
        for point in 0.. {
            let mut applied = Ok(());
            let has_struck = fault::with(fault, point, || applied = session.draft().apply(1, None, None).map(drop));
            assert!(has_struck.is_some() || applied.is_ok(), "{fault:?} at {point}: {applied:?}");
            session.restart();
            assert_eq!(session.as_drafted(), drafted, "{fault:?} at {point}");
            if session.project.snapshot() != before {
                assert_eq!(session.project.snapshot(), drafted, "{fault:?} at {point}");
                assert!(point > 10 && !session.draft().status().is_pending);
                break;
            }
        }
    }
}

#[tokio::test]
async fn an_application_that_could_not_be_taken_back_at_once_is_at_the_next_start() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let mut were_partly_applied = 0;
    // The disk stays full while it puts back, and has room again for the record.
    for more in 1..5 {
        let mut session = Session::new(SETUP);
        let before = session.project.snapshot();
        session.command("echo more >> a; echo more >> b; rm d/c; mkdir d/c").await;
        let drafted = session.as_drafted();
        for point in 0.. {
            let mut applied = Ok(());
            fault::with(Fault::AndNext(more), point, || applied = session.draft().apply(1, None, None).map(drop));
            were_partly_applied += usize::from(matches!(applied, Err(NotApplied::Partly { .. })));
            session.restart();
            assert_eq!(session.as_drafted(), drafted, "{more} after {point}");
            if applied.is_ok() {
                break;
            }
            assert_eq!(session.project.snapshot(), before, "{more} after {point}");
        }
    }
    assert!(were_partly_applied > 0);
}

#[tokio::test]
async fn dropping_the_new_end_of_a_large_move_keeps_the_old_one() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let session = Session::new("mkdir data; truncate -s 33M data/big; sleep 0.03");
    let before = session.project.snapshot();
    session.command("mv data moved").await;
    let review = session.draft().review();
    let within = Diff::listed(&review.changes, &Default::default()).remove(0);
    session.draft().drop_parts(&review, &[Dropped { path: "moved/big".into(), lines: None, within }]).unwrap();
    assert_eq!(session.as_drafted(), before);
    session.draft().apply(1, None, None).unwrap();
    assert_eq!(session.project.snapshot(), before);
}

#[tokio::test]
async fn a_kill_while_a_writers_work_lands_leaves_the_draft_all_or_none_of_it() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let mut session = Session::new(SETUP);
    session.command("echo lead >> a; echo lead > own").await;
    let before = session.as_drafted();
    for point in 0.. {
        let events = session.project.events.clone();
        let fork = Fork::open(session.views(), session.draft().view(), AgentId::Delegate(1), events).unwrap();
        let view = fork.draft().view().clone();
        let process = run(&view, "echo more >> a; rm b own; mv d moved; seq 3 > new").await;
        view.commit_process(process, CheckResults::default(), &CancellationToken::new()).await;
        let written = snapshot(&view.tree().path(Path::new("")));
        let land = move || {
            let review = fork.draft().review();
            fault::with(Fault::FromThenOn, point, || fork.draft().land(1, "writer".into(), &review, &[]));
        };
        crate::threads::blocking(land).await;
        drop(view);

        session.restart();
        let patches = salvage_forks(&session.project.session, session.views().direct());
        if session.as_drafted() != before {
            assert_eq!(session.as_drafted(), written, "at {point}");
            assert!(point > 8);
            break;
        }
        assert_eq!(patches.len(), 1, "at {point}");
        assert_eq!(session.draft().status().files, 2, "at {point}");
    }
}

#[tokio::test]
async fn after_a_power_cut_the_draft_is_what_its_record_says() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let mut session = Session::new(SETUP);
    session.command("echo more >> a; touch b; seq 5 > new; rm d/c").await;
    let drafted = session.as_drafted();
    session.views = None;
    let upper = DraftFolder::in_session(&session.project.session).used_layers().remove(0).upper;
    for name in ["a", "b", "stray"] {
        fs::write(upper.join(name), "").unwrap();
    }
    for name in ["new", "d/c"] {
        fs::remove_file(upper.join(name)).unwrap();
    }
    session.restart();
    assert_eq!(session.as_drafted(), drafted);
}

#[tokio::test]
async fn a_save_during_the_command_that_first_changes_the_file_is_a_conflict() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let mut session = Session::new(SETUP);
    let view = session.draft().view().clone();
    let process = run(&view, "echo theirs >> a").await;
    shell(session.root(), "sed -i '1s/.*/mine/' a");
    view.commit_process(process, CheckResults::default(), &CancellationToken::new()).await;
    drop(view);
    session.restart();
    assert_eq!(session.draft().conflicts(), [Path::new("a")]);
    assert_eq!(session.draft().take_in_conflicts().unwrap(), ["a has conflict markers"]);
    let text = session.draft().view().tree().text("a").unwrap();
    assert!(text.contains("mine\n") && text.contains("theirs\n") && session.draft().conflicts().is_empty(), "{text}");
}

#[tokio::test]
async fn reverting_all_after_a_conflict_was_resolved_gives_the_users_version() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    for scope in [Scope::Session, Scope::Since(1)] {
        let session = Session::new(SETUP);
        session.command("sed -i '1s/.*/theirs/' a").await;
        shell(session.root(), "sed -i '1s/.*/mine/' a");
        session.draft().take_in_conflicts().unwrap();
        session.command("seq 9 | sed '1s/.*/both/' > a").await;
        let reverted = session.views().revert(Some(Revert { scope, extent: Extent::Everything })).await.unwrap();
        assert!(reverted[0].is_whole(), "{:?}", reverted[0].refused);
        assert_eq!(session.as_drafted(), session.project.snapshot());
    }
}
