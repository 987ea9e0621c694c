//! For unit tests that need a real view.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Cause, Process, ProcessRequest, View};
use crate::config::{Config, Dirs, Settings};
use crate::process::{Exit, Launch, Output};
use crate::protocol::{AgentId, Events, Link};
use crate::sandbox::{self, Grants, Reach, Sandbox};
use crate::workspace::Workspace;

/// Of a larger file, a snapshot holds only the start.
const MOST_SNAPSHOT_BYTES: u64 = 100;

pub struct Project {
    pub config: Arc<Config>,
    pub view: View,
    pub events: Events,
    pub link: Link,
    pub session: PathBuf,
    _scratch: tempfile::TempDir,
}

/// Every entry, with its mode and the start of its content.
pub type Snapshot = BTreeMap<PathBuf, (u32, String)>;

impl Project {
    /// `setup` is a shell script that makes its files.
    pub fn new(settings: Settings, setup: &str) -> Self {
        // Not under /tmp, which the sandbox replaces.
        let scratch = tempfile::tempdir_in("/var/tmp").unwrap();
        let config = Arc::new(sandbox::testing::config(scratch.path(), settings));
        shell(&config.root, setup);
        let session = config.dirs.state.join("session");
        Dirs::create_private(&session).unwrap();
        let (sender, received) = mpsc::unbounded_channel();
        let events = Events::new(AgentId::Main, sender, Arc::default());
        let workspace = Arc::new(Workspace::new(&config));
        let sandbox = Arc::new(Sandbox::probe(&config));
        let view = View::direct(workspace, sandbox, &session, &config, events.clone()).unwrap();
        let link = Link { commands: mpsc::unbounded_channel().0, events: received };
        Self { config, view, events, link, session, _scratch: scratch }
    }

    pub fn snapshot(&self) -> Snapshot {
        snapshot(&self.config.root)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.config.root.join(name)).ok()
    }
}

/// As the user would run it, outside Belay.
pub fn shell(folder: &Path, script: &str) {
    let status = std::process::Command::new("sh").args(["-ec", script]).current_dir(folder).status().unwrap();
    assert!(status.success(), "{script}");
}

pub fn snapshot(root: &Path) -> Snapshot {
    let mut entries = Snapshot::new();
    for entry in ignore::WalkBuilder::new(root).standard_filters(false).build().flatten().skip(1) {
        let found = entry.path().symlink_metadata().unwrap();
        let mut start = String::new();
        if found.is_file() {
            let file = std::io::Read::take(fs::File::open(entry.path()).unwrap(), MOST_SNAPSHOT_BYTES);
            start = std::io::read_to_string(file).unwrap().trim_end_matches('\0').into();
        }
        entries.insert(entry.path().strip_prefix(root).unwrap().into(), (found.mode(), start));
    }
    entries
}

pub fn cause(id: &str) -> Cause {
    Cause::Call { task: 1, id: id.into() }
}

/// Runs a script that has to succeed, and leaves its commit to the caller.
pub async fn run(view: &View, script: &str) -> Process {
    let cancel = CancellationToken::new();
    let request = ProcessRequest {
        cause: cause("command"),
        command: None,
        typing: None,
        reach: Some(Reach::Project),
        grants: Grants::default(),
        may_write: true,
        is_background: false,
        holds_check: false,
    };
    let process = view.prepare(request, &cancel).await.unwrap();
    let output = Output::default();
    let started = view.start(&process, Launch::shell(&format!("set -e; {script}"))).await.unwrap();
    let finished = started.finish(tokio::time::sleep(Duration::from_secs(120)), &output, &cancel, || {}).await.unwrap();
    assert_eq!(finished.exit, Exit::Code(0), "{}", output.raw(view.redactor()));
    process
}
