//! A seeded model of a session, in which calls, the user's saves, git, a full disk and kills come in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, prop_oneof};
use proptest::sample::select;
use tokio_util::sync::CancellationToken;

use super::commit::{Base, Contents};
use super::files::fault::{self, Fault};
use super::secrets::Secrets;
use super::testing::{cause, shell};
use super::track::{Observer, Peers, Writer, WriterId};
use super::work::Work;
use super::{CheckResult, CheckResults, Edit, Tree, open_record, revert};
use crate::change::{Change, Node};
use crate::config::Settings;
use crate::fuzz;
use crate::policy::Assessment;
use crate::policy::checks::{Found, Kind};
use crate::protocol::{AgentId, Events, Extent, Revert, Scope, Standing};
use crate::sandbox::{self, Sandbox};
use crate::workspace::Workspace;

const COVERED: [&str; 3] = ["a.py", "b.py", "src/c.py"];
/// In an ignored folder: no copy of it is held, but a check depends on it.
const UNCOVERED: &str = "vendor/lib.py";
const QUOTA: u64 = 1 << 30;
const GIT: &str = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; test -d .git || git init -q --template=";

type Name = &'static str;

#[derive(Clone, Copy, Debug)]
enum Deed {
    Write(Name),
    Delete(Name),
    RemoveGit,
}

#[derive(Clone, Debug)]
enum Action {
    Edit(Name),
    Command { deeds: Vec<Deed>, is_killed: bool },
    Check { saved_meanwhile: Option<Name> },
    User(Deed),
    Git(&'static str),
    Kill,
}

#[derive(Clone, Debug)]
struct Event {
    action: Action,
    /// The disk fills at this write.
    fault: Option<(Fault, usize)>,
}

fn events() -> impl Strategy<Value = Event> {
    let names = || prop_oneof![6 => select(&COVERED[..]), 1 => Just(UNCOVERED)];
    let deeds = || prop_oneof![8 => names().prop_map(Deed::Write), 3 => names().prop_map(Deed::Delete), 1 => Just(Deed::RemoveGit)];
    let commands = (vec(deeds(), 1..3), proptest::bool::weighted(0.15));
    let git = vec!["git add -A; git repack -adq", "git read-tree --empty; git gc -q --prune=now"];
    let actions = prop_oneof![
        8 => names().prop_map(Action::Edit),
        16 => commands.prop_map(|(deeds, is_killed)| Action::Command { deeds, is_killed }),
        8 => proptest::option::weighted(0.4, names()).prop_map(|saved_meanwhile| Action::Check { saved_meanwhile }),
        12 => deeds().prop_map(Action::User),
        1 => select(git).prop_map(Action::Git),
        3 => Just(Action::Kill),
    ];
    let faults = proptest::option::weighted(0.3, (select(vec![Fault::Once, Fault::FromThenOn]), 0..12_usize));
    (actions, faults).prop_map(|(action, fault)| Event { action, fault })
}

/// What the user is owed for one file.
#[derive(Default)]
struct Owed {
    /// What they last saved; `None` if they deleted it.
    text: Option<String>,
    /// The agent has changed it at some time.
    was_changed: bool,
    /// A revert need only keep the text, not restore it: the save was mixed up with the agent's changes.
    is_mixed: bool,
}

struct World {
    root: PathBuf,
    session: PathBuf,
    tree: Tree,
    /// `None` from a kill until the next call.
    contents: Option<Contents>,
    owed: BTreeMap<Name, Owed>,
    /// The states of the files that a passing check has seen.
    checked: BTreeSet<Vec<Option<String>>>,
    /// The baseline on disk is behind, so a save may be taken for a command's doing.
    is_behind: bool,
    versions: usize,
    _scratch: tempfile::TempDir,
}

impl World {
    fn new(is_packed: bool) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let (root, session) = (top.join("project"), top.join("session"));
        for folder in [root.join("src"), root.join("vendor"), session.clone()] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(root.join(".gitignore"), "vendor/\n").unwrap();
        let tree = Tree::new(Arc::new(Workspace::at(&root)));
        let (owed, checked) = Default::default();
        let mut world = Self {
            root,
            session,
            tree,
            contents: None,
            owed,
            checked,
            is_behind: false,
            versions: 0,
            _scratch: scratch,
        };
        for name in ["a.py", "src/c.py", UNCOVERED] {
            world.user(Deed::Write(name), false);
        }
        if is_packed {
            shell(&world.root, &format!("{GIT}; git add -A; git repack -adq"));
        }
        world
    }

    fn open(&mut self) -> Option<&Contents> {
        if self.contents.is_none() {
            let events = Events::new(AgentId::Main, tokio::sync::mpsc::unbounded_channel().0, Arc::default());
            let record = open_record(&self.tree, &self.session, QUOTA).ok()?;
            let observer = Observer::new(self.tree.clone(), &self.session, QUOTA, Peers::default());
            let secrets = Secrets::new(events.redactor().clone(), self.tree.clone());
            self.contents = Some(Contents::new(self.tree.clone(), Base::Direct, secrets, observer, record, events));
        }
        self.contents.as_ref()
    }

    fn text(&self, name: Name) -> Option<String> {
        fs::read_to_string(self.root.join(name)).ok()
    }

    fn state(&self) -> Vec<Option<String>> {
        COVERED.into_iter().chain([UNCOVERED]).map(|name| self.text(name)).collect()
    }

    fn new_text(&mut self) -> String {
        self.versions += 1;
        format!("version {}\n", self.versions)
    }

    /// Returns the file that it has changed.
    fn perform(&mut self, deed: Deed) -> Option<Name> {
        match deed {
            Deed::Write(name) => fs::write(self.root.join(name), self.new_text()).ok().map(|()| name),
            Deed::Delete(name) => fs::remove_file(self.root.join(name)).ok().map(|()| name),
            Deed::RemoveGit => fs::remove_dir_all(self.root.join(".git")).ok().and(None),
        }
    }

    fn user(&mut self, deed: Deed, is_during_command: bool) {
        let Some(name) = self.perform(deed) else { return };
        let text = self.text(name);
        let owed = self.owed.entry(name).or_default();
        owed.text = text;
        owed.is_mixed |= owed.was_changed || is_during_command || self.is_behind;
    }

    fn start(&mut self, sandbox: &Sandbox) -> Option<WriterId> {
        let cause = cause(&self.new_text());
        let writer = Writer { may_write_git: true, ..Writer::of(cause) };
        self.open()?.start(writer, &mut sandbox.uncontained(), |_| {}, &CancellationToken::new()).ok()?
    }

    fn finish(&mut self, writer: WriterId, checks: CheckResults) {
        let work = Work::Process { writer: Some(writer), digest_before: None, checks };
        let committed = self.open().unwrap().commit(work, &CancellationToken::new()).unwrap();
        self.is_behind = committed.unrecorded.is_some();
    }

    fn kill(&mut self) {
        // Nothing that it does on the way out reaches the disk.
        fault::with(Fault::FromThenOn, 0, || self.contents = None);
    }

    fn act(&mut self, action: &Action, sandbox: &Sandbox) -> Option<()> {
        match action {
            Action::Edit(name) => {
                let change = Change::new(name, self.tree.read(name.as_ref()).ok()?, Node::file(0o644, self.new_text()));
                let work =
                    Work::Edit { cause: cause(&self.new_text()), edit: Edit { changes: vec![change], rename: None } };
                self.owed.entry(name).or_default().was_changed = true;
                self.open()?.commit(work, &CancellationToken::new()).ok()?;
            }
            Action::Command { deeds, is_killed } => {
                let writer = self.start(sandbox)?;
                let is_disk_full = self.is_behind && fault::has_struck();
                for name in deeds.iter().filter_map(|deed| self.perform(*deed)).collect::<Vec<_>>() {
                    let owed = self.owed.entry(name).or_default();
                    owed.was_changed = true;
                    // The stated limit: a command may run to make room, but a save since the disk filled has no copy.
                    owed.text.take_if(|_| is_disk_full && owed.is_mixed);
                }
                if *is_killed {
                    self.is_behind = true;
                    self.kill();
                } else {
                    self.finish(writer, CheckResults::default());
                }
            }
            Action::Check { saved_meanwhile } => {
                let writer = self.start(sandbox)?;
                self.checked.insert(self.state());
                if let Some(name) = saved_meanwhile {
                    self.user(Deed::Write(name), true);
                }
                self.finish(writer, pass(&self.root));
            }
            Action::User(deed) => self.user(*deed, false),
            Action::Git(script) => shell(&self.root, &format!("{GIT}; {script}")),
            Action::Kill => self.kill(),
        }
        Some(())
    }

    fn is_verified(&self) -> bool {
        self.contents.as_ref().is_some_and(|contents| contents.checks().standing() == Standing::Verified)
    }

    /// As `belay revert` does once the session has ended.
    fn assert_that_nothing_is_lost(mut self) {
        self.contents = None;
        let mut record = open_record(&self.tree, &self.session, QUOTA).unwrap();
        let reverted = revert(&mut record, &self.tree, &Revert { scope: Scope::Session, extent: Extent::Everything });
        let recorded = record.changes_since(0);
        for (name, owed) in self.owed.iter().filter(|(name, _)| **name != UNCOVERED) {
            let is_in_record = |text: &String| {
                let nodes = recorded.iter().flat_map(|change| [&change.before, &change.after]);
                nodes
                    .filter_map(Node::content)
                    .any(|content| content.bytes().is_ok_and(|bytes| *bytes == *text.as_bytes()))
            };
            // A file that a command has made stays if it may be a copy of the uncovered one, which is gone.
            let is_last_copy =
                |(path, why): &(PathBuf, String)| path == Path::new(name) && why.contains("all that is left");
            let may_stay = owed.is_mixed || reverted.refused.iter().any(is_last_copy);
            let is_kept = may_stay && owed.text.as_ref().is_none_or(is_in_record);
            assert!(self.text(name) == owed.text || is_kept, "{name} is {:?}, not {:?}", self.text(name), owed.text);
        }
    }
}

fn pass(folder: &Path) -> CheckResults {
    let command = Assessment { line: "check".into(), folder: folder.into(), ..Assessment::default() };
    let check = Found::whole(&command, Kind::Whole);
    let result = CheckResult { check, exit_code: Some(0), started_at: None, ended_at: None, tests: Default::default() };
    CheckResults { results: vec![result], ..CheckResults::default() }
}

#[test]
fn no_sequence_loses_a_byte_or_is_falsely_verified() {
    let scratch = tempfile::tempdir().unwrap();
    let sandbox = Sandbox::probe(&Arc::new(sandbox::testing::config(scratch.path(), Settings::default())));
    fuzz::check(100, (proptest::bool::weighted(0.15), vec(events(), 1..12)), |(is_packed, events)| {
        let mut world = World::new(is_packed);
        for Event { action, fault } in &events {
            match fault {
                Some((fault, at)) => _ = fault::with(*fault, *at, || world.act(action, &sandbox)),
                None => _ = world.act(action, &sandbox),
            }
            let is_verified = world.is_verified();
            assert!(!is_verified || world.checked.contains(&world.state()), "no check has seen these files");
            let was_plain_check = matches!((action, fault), (Action::Check { saved_meanwhile: None }, None));
            assert!(is_verified || !was_plain_check, "a check has just passed on these files");
        }
        world.assert_that_nothing_is_lost();
    });
}
