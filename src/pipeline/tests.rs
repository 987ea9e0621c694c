//! The gate's decisions, and the pipeline on a fork.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Caller, Finished, Pipeline};
use crate::budget::Budget;
use crate::config::Settings;
use crate::journal::{Journal, SessionFolder};
use crate::policy::Policy;
use crate::protocol::{Decider, Decision, Event, Mode, Origin, Question, SandboxLevel, Status};
use crate::sandbox::testing::machine_has;
use crate::tools::{Audience, Context, Place, Toolbox};
use crate::view::CheckResults;
use crate::view::testing::{Project, cause, shell};

struct Bench {
    project: Project,
    pipeline: Pipeline,
    caller: Caller,
    cancel: CancellationToken,
}

impl Bench {
    fn new(toml: &str, setup: &str) -> Self {
        let project = Project::new(Settings::parse(toml, "config.toml".as_ref()).unwrap(), setup);
        let Project { config, view, events, .. } = &project;
        let toolbox = Arc::new(Toolbox::new(config, view.tree()).unwrap());
        let journal = Arc::new(Journal::new(SessionFolder { id: "session".into(), folder: project.session.clone() }));
        let is_sandboxed = view.sandbox_level() > SandboxLevel::None;
        let context = Context {
            view: view.clone(),
            seen: Arc::default(),
            policy: Arc::new(Policy::new(config, view.tree().workspace().clone(), is_sandboxed)),
            test_command: None,
            audience: Audience::Model,
            is_attended: false,
            place: Place::Project,
            takes_images: false,
            assumed: Arc::default(),
        };
        let budget = Budget::new(config.limits(), false, events.clone());
        Self {
            pipeline: Pipeline::new(config.clone(), toolbox, journal, Vec::new()),
            caller: Caller {
                context,
                views: Arc::new(crate::view::Views::new(project.view.clone(), &project.session, events.clone())),
                events: events.clone(),
                budget,
                task: 1,
                part_of: None,
                delegator: None,
            },
            cancel: CancellationToken::new(),
            project,
        }
    }

    /// `user` is shown each question, and gives the answer or `None` to leave it open.
    async fn call_with(
        &mut self,
        tool: &str,
        arguments: Value,
        mut user: impl FnMut(&Question) -> Option<Decision>,
    ) -> Finished {
        let call = self.pipeline.run_tool(&self.caller, Origin::Model, tool, &arguments, &self.cancel);
        let mut call = std::pin::pin!(call);
        loop {
            tokio::select! {
                finished = &mut call => return finished,
                Some(envelope) = self.project.link.events.recv() => {
                    let Event::Call(view) = envelope.into_event() else { continue };
                    let Some(question) = view.question() else { continue };
                    match user(question) {
                        Some(decision) => self.pipeline.answer(question.id, decision),
                        None => self.pipeline.reconsider(),
                    }
                }
            }
        }
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Finished {
        self.call_with(tool, arguments, |question| panic!("it asked: {}", question.why)).await
    }
}

fn write(path: &str, content: &str) -> Value {
    json!({"path": path, "content": content})
}

fn verdict(finished: &Finished) -> (Status, Option<Decider>) {
    (finished.outcome.status, finished.call.decided_by.clone())
}

const APPROVE: Decision = Decision::Approve(Vec::new());

#[tokio::test]
async fn each_step_that_turns_a_call_back_says_so_and_nothing_runs() {
    let toml = "sandbox = 'none'\nmode = 'auto'\ndeny = ['write_file(denied)']
        tools.write_file.rules = [{ require = 'args.content != \"bad\"' }]";
    let mut bench = Bench::new(toml, "");
    for (arguments, status, decider) in [
        (json!({"path": "a"}), Status::Invalid, Decider::Gate),
        (write("../outside", "x"), Status::Denied, Decider::Gate),
        (write("a", "bad"), Status::Invalid, Decider::BusinessRule),
        (write("denied", "x"), Status::Denied, Decider::Rule("write_file(denied)".into())),
    ] {
        assert_eq!(verdict(&bench.call("write_file", arguments).await), (status, Some(decider)));
    }
    assert!(bench.project.snapshot().is_empty());
    assert_eq!(
        verdict(&bench.call("write_file", write("a", "x")).await),
        (Status::Ok, Some(Decider::Mode(Mode::Auto)))
    );
}

#[tokio::test]
async fn only_the_users_yes_lets_an_asking_call_run() {
    let mut bench = Bench::new("sandbox = 'none'", "");
    let denied = bench.call_with("write_file", write("a", "x"), |_| Some(Decision::Deny("use b".into()))).await;
    assert_eq!((verdict(&denied), denied.user_said()), ((Status::Denied, Some(Decider::User)), Some("use b")));
    let unattended = bench.call_with("write_file", write("a", "x"), |_| Some(Decision::Unattended)).await;
    assert_eq!(verdict(&unattended), (Status::Denied, Some(Decider::NobodyToAsk)));
    assert_eq!(bench.project.text("a"), None);
    let approved = bench.call_with("write_file", write("a", "x"), |_| Some(APPROVE)).await;
    assert_eq!((verdict(&approved), bench.project.text("a")), ((Status::Ok, Some(Decider::User)), Some("x".into())));
}

#[tokio::test]
async fn a_yes_that_comes_with_a_stop_is_too_late() {
    let mut bench = Bench::new("sandbox = 'none'", "");
    let cancel = bench.cancel.clone();
    let stop_and_approve = |_: &Question| {
        cancel.cancel();
        Some(APPROVE)
    };
    assert_eq!(
        bench.call_with("write_file", write("a", "x"), stop_and_approve).await.outcome.status,
        Status::Cancelled
    );
    assert_eq!(bench.project.text("a"), None);
}

#[tokio::test]
async fn a_waiting_call_follows_a_change_of_mode() {
    for (mode, status) in [(Mode::Auto, Status::Ok), (Mode::ReadOnly, Status::Denied)] {
        let mut bench = Bench::new("sandbox = 'none'", "");
        let policy = bench.caller.context.policy.clone();
        let change_mode = |_: &Question| {
            policy.set_mode(mode);
            None
        };
        let finished = bench.call_with("write_file", write("a", "x"), change_mode).await;
        assert_eq!(verdict(&finished), (status, Some(Decider::Mode(mode))));
    }
}

#[tokio::test]
async fn the_users_edit_passes_the_whole_gate_again() {
    let toml =
        "sandbox = 'none'\ntools.write_file.rules = [{ require = 'args.content != \"bad\"', message = 'not that' }]";
    let mut bench = Bench::new(toml, "");
    let mut answers = [Decision::Edit("bad".into()), Decision::Edit("good".into()), APPROVE].into_iter();
    let mut complaints = Vec::new();
    let user = |question: &Question| {
        complaints.push(question.complaint.as_ref().is_some_and(|complaint| complaint.contains("not that")));
        answers.next()
    };
    let finished = bench.call_with("write_file", write("a", "first"), user).await;
    assert_eq!(complaints, [false, true, false]);
    assert_eq!(bench.project.text("a").unwrap(), "good");
    assert!(finished.outcome.for_model().contains("What really ran had `content`: good"));
}

#[tokio::test]
async fn facts_are_fetched_again_after_the_user_has_thought() {
    let toml = "sandbox = 'none'\n[tools.write_file]
        facts.state = { tool = 'read_file', arguments = { path = '\"state\"' } }
        rules = [{ require = 'state == \"open\"' }]";
    let mut bench = Bench::new(toml, "echo open > state");
    let root = bench.project.config.root.clone();
    let close_and_approve = |_: &Question| {
        shell(&root, "echo closed > state");
        Some(APPROVE)
    };
    let finished = bench.call_with("write_file", write("a", "x"), close_and_approve).await;
    assert_eq!((verdict(&finished), bench.project.text("a")), ((Status::Invalid, Some(Decider::BusinessRule)), None));
}

#[tokio::test]
async fn only_a_clear_failure_gives_a_once_value_back() {
    let toml = "sandbox = 'none'\nallow = ['run_command']\ntools.run_command.once = 'args.command'";
    let mut bench = Bench::new(toml, "");
    for (line, second) in [("true", Status::Invalid), ("exit 1", Status::Failed), ("kill -9 $$", Status::Invalid)] {
        assert_ne!(bench.call("run_command", json!({ "command": line })).await.outcome.status, Status::Invalid);
        assert_eq!(bench.call("run_command", json!({ "command": line })).await.outcome.status, second, "{line}");
    }
}

#[tokio::test]
async fn the_users_own_command_asks_nobody_but_meets_every_safeguard() {
    let toml = "sandbox = 'none'\nmode = 'read-only'\ndeny = ['run_command', 'read_file(private)']";
    let bench = Bench::new(toml, "echo x > private");
    let run = async |origin, line| bench.pipeline.run_command(&bench.caller, origin, line, &bench.cancel).await;
    assert_eq!(verdict(&run(Origin::UserCommand, "touch a").await), (Status::Ok, Some(Decider::User)));
    assert_eq!(verdict(&run(Origin::Check, "test -f a").await), (Status::Ok, Some(Decider::Setting("check"))));
    assert_eq!(verdict(&run(Origin::UserCommand, "cat private").await), (Status::Denied, Some(Decider::Gate)));
    assert_eq!(run(Origin::Check, "mkdir .belay; touch .belay/config.toml").await.outcome.status, Status::Denied);
    assert_eq!(bench.project.text(".belay/config.toml"), None);
}

#[tokio::test]
async fn file_tools_and_commands_share_a_fork_and_leave_the_project_alone_until_it_is_committed() {
    if !machine_has(SandboxLevel::Full) {
        return;
    }
    let mut bench = Bench::new("mode = 'auto'\nallow = ['delete_file']", "echo one > a; echo two > b; echo three > c");
    let before = bench.project.snapshot();
    let fork = bench.project.view.fork(&bench.cancel).await.unwrap();
    bench.caller.context.view = fork.clone();
    for (tool, arguments, shown) in [
        ("edit_file", json!({"path": "a", "old_text": "one", "new_text": "uno"}), ""),
        ("write_file", write("new/d", "four\n"), ""),
        ("move_file", json!({"from": "b", "to": "new/b"}), ""),
        ("delete_file", json!({"path": "c"}), ""),
        (
            "run_command",
            json!({"command": "cat a new/b new/d; ln -s \"$PWD/new/d\" link; test ! -e c"}),
            "uno\ntwo\nfour\n",
        ),
        ("read_file", json!({"path": "link"}), "1\tfour\n"),
        ("list_files", json!({}), "a\nlink\nnew/b\nnew/d\n"),
        ("search", json!({"pattern": "uno|one|three|four"}), "a:1:uno\nnew/d:1:four\n"),
    ] {
        let outcome = bench.call(tool, arguments).await.outcome;
        assert_eq!((outcome.status, &*outcome.output), (Status::Ok, shown), "{tool}: {:?}", outcome.notes);
    }
    assert_eq!(bench.project.snapshot(), before);

    let diff = fork.diff().await.unwrap();
    bench.project.view.commit_fork(cause("fork"), diff, CheckResults::default()).await.unwrap();
    let texts = ["a", "b", "c", "new/b", "link"].map(|name| bench.project.text(name).unwrap_or_default());
    assert_eq!(texts, ["uno\n", "", "", "two\n", "four\n"]);
}
