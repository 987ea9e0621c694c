//! Real commands in the real sandbox: what the commands of a compartment share, and what a fork keeps apart.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::launch::{Input, Launch};
use super::started::ExitChannel;
use super::wardens::Wardens;
use crate::config::Settings;
use crate::protocol::SandboxLevel;
use crate::sandbox::{Compartment, Contained, Grants, Reach, Sandbox, testing};
use crate::workspace::Workspace;

struct Fixture {
    workspace: Workspace,
    direct: Compartment,
    wardens: Wardens,
    _scratch: TempDir,
}

struct Running {
    input: Sender,
    output: BufReader<Receiver>,
    ending: ExitChannel,
    _contained: Contained,
}

impl Running {
    async fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).await.unwrap();
        line
    }

    /// The rest of the output. The command has to succeed.
    async fn finish(mut self) -> String {
        let mut output = String::new();
        self.output.read_to_string(&mut output).await.unwrap();
        let code = self.ending.wait().await.unwrap().code;
        assert_eq!(code, 0, "{output}");
        output
    }
}

impl Fixture {
    fn at(level: SandboxLevel) -> Option<Self> {
        if !testing::machine_has(level) {
            return None;
        }
        let scratch = tempfile::tempdir().unwrap();
        let config = testing::config(scratch.path(), Settings { sandbox: Some(level), ..Settings::default() });
        let workspace = Workspace::new(&config);
        let sandbox = Sandbox::probe(&config);
        assert_eq!(sandbox.level(), level, "{:?}", sandbox.shortfall());
        let direct = Compartment::new(Arc::new(sandbox));
        Some(Self { workspace, direct, wardens: Wardens::default(), _scratch: scratch })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.workspace.absolute(name)
    }

    fn make_cache(&self) -> PathBuf {
        let cache = self.workspace.home.join(".m2");
        fs::create_dir(&cache).unwrap();
        cache
    }

    fn contain(&self, compartment: &Compartment, reach: Reach) -> Contained {
        let mut contained = compartment.contain(&self.workspace, reach, &Grants::default()).unwrap();
        contained.environment.push(("HOME".into(), self.workspace.home.clone().into()));
        contained
    }

    async fn start(&self, contained: Contained, line: &str) -> Running {
        let launch = Launch { input: Input::Stream, ..Launch::shell(&format!("set -e; {line}")) };
        let briefed = self.wardens.brief(self.workspace.project(), &contained);
        let started = Wardens::start(briefed, launch, self.workspace.project(), &contained).await.unwrap();
        self.wardens.expect_another(contained.domain());
        let output = BufReader::new(started.output);
        Running { input: started.lifeline, output, ending: started.exit, _contained: contained }
    }

    async fn run(&self, compartment: &Compartment, line: &str) -> String {
        self.start(self.contain(compartment, Reach::Project), line).await.finish().await
    }
}

fn save_by_rename(path: &Path, text: &str) {
    let draft = path.with_extension("new");
    fs::write(&draft, text).unwrap();
    fs::rename(draft, path).unwrap();
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

#[tokio::test]
async fn overlapping_commands_share_one_mount_of_a_cache() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let cache = fixture.make_cache();
    let line = "cd ~/.m2; test ! -e second; echo one > first; stat -c %d .; read go; cat second";
    let mut first = fixture.start(fixture.contain(&fixture.direct, Reach::Project), line).await;
    let device = first.next_line().await;

    let second = fixture.run(&fixture.direct, "cd ~/.m2; stat -c %d .; cat first; echo two > second").await;
    assert_eq!(second, format!("{device}one\n"));
    first.input.write_all(b"\n").await.unwrap();
    assert_eq!(first.finish().await, "two\n");
    assert_eq!(cache.read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_cache_that_appears_or_is_replaced_gets_a_layer() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    fixture.run(&fixture.direct, "test ! -e ~/.m2").await;
    let cache = fixture.make_cache();
    assert_eq!(fixture.run(&fixture.direct, "touch ~/.m2/private; ls ~/.m2").await, "private\n");

    fs::remove_dir(&cache).unwrap();
    fs::write(fixture.make_cache().join("real"), "").unwrap();
    assert_eq!(fixture.run(&fixture.direct, "touch ~/.m2/again; ls ~/.m2").await, "again\nreal\n");
    assert!(!cache.join("again").exists());
}

#[tokio::test]
async fn a_cache_that_cannot_be_layered_warns_once_and_is_moved() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    fixture.make_cache();
    // The kernel stacks nothing on /proc.
    std::os::unix::fs::symlink("/proc/fs", fixture.workspace.home.join(".npm")).unwrap();
    let warnings = || {
        let contained = fixture.contain(&fixture.direct, Reach::Project);
        contained.warnings().iter().filter(|warning| warning.contains("/proc/fs is read-only")).count()
    };
    assert_eq!(warnings(), 1);
    assert_eq!(warnings(), 0);
    let output = fixture.run(&fixture.direct, "touch ~/.m2/a; echo $npm_config_cache").await;
    assert_eq!(output, "/tmp/.cache/npm_config_cache\n");
}

#[tokio::test]
async fn a_project_inside_a_cache_is_really_written() {
    let Some(mut fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let project = fixture.make_cache().join("project");
    fs::create_dir(&project).unwrap();
    fixture.workspace = fixture.workspace.moved_to(project);
    fixture.run(&fixture.direct, "touch inside ../beside").await;
    assert!(fixture.path("inside").exists());
    assert!(!fixture.path("../beside").exists());
}

#[tokio::test]
async fn belay_and_a_forks_commands_see_the_same_files_and_the_project_does_not() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let fork = fixture.direct.fork(&fixture.workspace).unwrap();
    let layer = &fork.project_layers()[0];
    assert_eq!(layer.target(), fixture.workspace.project());
    fs::write(layer.access().join("by-belay"), "words\n").unwrap();

    assert_eq!(fixture.run(&fork, "cat by-belay; echo more > by-command").await, "words\n");
    let reader = fixture.start(fixture.contain(&fork, Reach::ReadOnly), "cat by-command; ! touch other 2>&-").await;
    assert_eq!(reader.finish().await, "more\n");
    assert_eq!(read(layer.access().join("by-command")), "more\n");
    assert_eq!(read(layer.upper().join("by-belay")), "words\n");
    assert_eq!(fixture.run(&fixture.direct, "ls").await, "");
}

#[tokio::test]
async fn the_next_command_in_a_fork_sees_what_was_saved_below() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    fs::write(fixture.path("saved"), "old\n").unwrap();
    let fork = fixture.direct.fork(&fixture.workspace).unwrap();
    assert_eq!(fixture.run(&fork, "cat saved; test ! -e added").await, "old\n");
    save_by_rename(&fixture.path("saved"), "new\n");
    save_by_rename(&fixture.path("added"), "added\n");
    assert_eq!(fixture.run(&fork, "cat saved added").await, "new\nadded\n");
}

#[tokio::test]
async fn a_fork_of_a_fork_stacks_on_its_parent() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    fixture.run(&fixture.direct, "echo 0 | tee zero /tmp/zero gone").await;
    let parent = fixture.direct.fork(&fixture.workspace).unwrap();
    fixture.run(&parent, "echo 1 | tee one /tmp/one; rm gone").await;
    let child = parent.fork(&fixture.workspace).unwrap();
    let line = "test ! -e gone; cat zero one /tmp/zero /tmp/one; echo 2 | tee two /tmp/two";
    assert_eq!(fixture.run(&child, line).await, "0\n1\n0\n1\n2\n");
    assert_eq!(fixture.run(&parent, "test ! -e /tmp/two; ls").await, "one\nzero\n");
    assert_eq!(read(child.tmp_layer().unwrap().target().join("one")), "1\n");

    save_by_rename(&fixture.path("zero"), "saved\n");
    drop(parent);
    assert_eq!(fixture.run(&child, "cat zero one").await, "saved\n1\n");
}

#[tokio::test]
async fn a_fork_has_one_loopback_and_caches_of_its_own() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    fixture.make_cache();
    let fork = fixture.direct.fork(&fixture.workspace).unwrap();
    let line = "readlink /proc/self/ns/net";
    let network = fixture.run(&fork, line).await;
    assert_eq!(fixture.run(&fork, line).await, network);
    assert_ne!(fixture.run(&fixture.direct, line).await, network);

    fixture.run(&fixture.direct, "touch ~/.m2/direct").await;
    assert_eq!(fixture.run(&fork, "touch ~/.m2/forked; ls ~/.m2").await, "forked\n");
}

#[tokio::test]
async fn a_forks_folders_last_until_its_last_command_is_dropped() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let fork = fixture.direct.fork(&fixture.workspace).unwrap();
    let scratch = fork.scratch().unwrap().to_owned();
    let contained = fixture.contain(&fork, Reach::Project);
    drop(fork);
    assert!(scratch.exists());
    assert_eq!(fixture.start(contained, "touch a; ls").await.finish().await, "a\n");
    assert!(!scratch.exists());
    assert!(!fixture.path("a").exists());
}

#[tokio::test]
async fn a_command_inherits_no_handle() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let fork = fixture.direct.fork(&fixture.workspace).unwrap();
    let open = fixture.run(&fork, "ls -l /proc/$$/fd; true").await;
    assert!(open.contains("pipe:"), "{open}");
    for kind in ["mnt:", "net:", "user:", "socket:", "-> /\n"] {
        assert!(!open.contains(kind), "{open}");
    }
}

#[test]
fn a_project_that_cannot_be_layered_is_an_error() {
    let Some(mut fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let fork = fixture.direct.fork(&fixture.workspace).unwrap();
    fixture.workspace.further.push("/proc/fs".into());
    let error = fixture.direct.fork(&fixture.workspace).err().unwrap();
    assert!(error.to_string().contains("layering /proc/fs"), "{error}");
    assert!(fork.contain(&fixture.workspace, Reach::Project, &Grants::default()).is_err());
}

#[tokio::test]
async fn only_what_mounts_cover_counts_as_guarded() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let fork = fixture.direct.fork(&fixture.workspace).unwrap();
    fixture.run(&fork, "mkdir .belay kept; ln -s kept link").await;
    let guarded_in_project = |contained: &Contained| {
        let mut paths = contained.guarded();
        paths.retain(|path| fixture.workspace.contains(path));
        paths
    };
    assert_eq!(guarded_in_project(&fixture.contain(&fixture.direct, Reach::Project)), [] as [PathBuf; 0]);

    let mut contained = fixture.contain(&fork, Reach::Project);
    contained.protect(["kept", "link", "missing"].map(|name| fixture.path(name)).into());
    assert_eq!(guarded_in_project(&contained), [fixture.path(".belay"), fixture.path("kept")]);
    let line = "touch .belay/a kept/a free 2>&- || find . -type f";
    assert_eq!(fixture.start(contained, line).await.finish().await, "./free\n");
}

#[tokio::test]
async fn below_the_full_level_commands_run_but_nothing_forks_or_is_guarded() {
    for level in [SandboxLevel::None, SandboxLevel::Partial] {
        let Some(fixture) = Fixture::at(level) else { continue };
        assert_eq!(fixture.run(&fixture.direct, "mkdir .belay; echo ran").await, "ran\n");
        let contained = fixture.contain(&fixture.direct, Reach::Project);
        assert_eq!(contained.is_confined(), level == SandboxLevel::Partial);
        assert!(contained.guarded().is_empty());
        assert!(fixture.direct.fork(&fixture.workspace).is_err());
    }
}

#[tokio::test]
async fn a_spare_warden_covers_what_has_appeared_since_it_was_started() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    fixture.run(&fixture.direct, "touch /dev/shm/left").await;
    fs::create_dir(fixture.path(".belay")).unwrap();
    fs::write(fixture.workspace.home.join(".netrc"), "password").unwrap();
    let line = "exec 2>&-; touch .belay/a || echo protected; cat ~/.netrc || echo hidden; ls /dev/shm";
    assert_eq!(fixture.run(&fixture.direct, line).await, "protected\nhidden\n");
}

#[tokio::test]
async fn a_keepers_next_warden_has_nothing_of_the_one_before() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    let project = fixture.workspace.project();
    let mut first = fixture.contain(&fixture.direct, Reach::Project);
    first.environment.push(("GRANTED".into(), "only once".into()));
    first.hand_down(fs::File::open("/dev/null").unwrap().into());
    // It is never launched, so it needs no thread however slow the machine is.
    drop(fixture.wardens.brief(project, &first).unwrap());
    let keepers = fixture.wardens.keepers.lock().free_once_idle();
    assert_eq!(keepers.len(), 1);
    drop(fixture.wardens.brief(project, &first).unwrap());
    assert_eq!(fixture.wardens.keepers.lock().free_once_idle(), keepers);

    let line = "echo $$ ${GRANTED-unset}; ls /proc/$$/fd; true";
    assert_eq!(fixture.run(&fixture.direct, line).await, "2 unset\n0\n1\n2\n");
}

#[tokio::test]
async fn a_keeper_ends_after_a_warden_with_threads() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    for _ in 0..2 {
        let contained = fixture.contain(&fixture.direct, Reach::Project);
        let briefed = fixture.wardens.brief(fixture.workspace.project(), &contained);
        let launch = Launch { input: Input::Stream, ..Launch::shell("exit 3") };
        let started = Wardens::start(briefed, launch, fixture.workspace.project(), &contained).await.unwrap();
        assert_eq!(started.exit.wait().await.unwrap().code, 3);
        assert!(fixture.wardens.keepers.lock().free_once_idle().is_empty());
    }
}

#[tokio::test]
async fn short_commands_in_a_row_leave_each_other_nothing() {
    let Some(fixture) = Fixture::at(SandboxLevel::Full) else { return };
    for _ in 0..10 {
        let contained = fixture.contain(&fixture.direct, Reach::Project);
        let briefed = fixture.wardens.brief(fixture.workspace.project(), &contained);
        let launch = Launch::shell("[[ $$ = 2 && ! -e /dev/shm/left ]] && : > /dev/shm/left && { sleep 100 & }");
        let started = Wardens::start(briefed, launch, fixture.workspace.project(), &contained).await.unwrap();
        assert_eq!(started.exit.wait().await.unwrap().code, 0);
    }
}

#[tokio::test]
async fn a_command_gets_its_environment_byte_for_byte_and_the_usual_signals() {
    use std::os::unix::ffi::OsStringExt;
    let fixture = Fixture::at(SandboxLevel::None).unwrap();
    let mut contained = fixture.contain(&fixture.direct, Reach::Project);
    contained.environment.push(("RAW".into(), "replaced".into()));
    contained.environment.push(("RAW".into(), std::ffi::OsString::from_vec(b"a=\xff".into())));
    let line = r"test $RAW = $'a=\xff'; yes | head -1; echo ${PIPESTATUS[0]}";
    assert_eq!(fixture.start(contained, line).await.finish().await, "y\n141\n");
}

#[tokio::test]
async fn a_program_that_is_missing_is_named() {
    let fixture = Fixture::at(SandboxLevel::None).unwrap();
    let contained = fixture.contain(&fixture.direct, Reach::Project);
    let launch = Launch { argv: vec!["no-such-program".into()], ..Launch::default() };
    let started = Wardens::start(None, launch, fixture.workspace.project(), &contained).await.unwrap();
    let error = started.exit.wait().await.unwrap_err().to_string();
    assert!(error.starts_with("cannot start no-such-program: No such file"), "{error}");
}
