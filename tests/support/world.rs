//! A scratch home and project, and the binary run in them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::Value;

use super::{Model, Reply, has_sandbox, wait_until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_belay");
pub const SHELL: [&str; 2] = ["--allow", "run_command"];

pub struct World {
    pub home: PathBuf,
    pub project: PathBuf,
    pub outside: PathBuf,
    pub env: BTreeMap<String, OsString>,
    /// A limit on processor seconds that is never reached, by which this world's processes are known.
    /// A variable would not do: the spawner and the wardens have an empty environment, but inherit limits.
    process_mark: u64,
    _scratch: tempfile::TempDir,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        println!("{:?}", command.get_args().collect::<Vec<_>>());
        Self::from(command.output().unwrap())
    }

    pub fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        println!("{stdout:.3000}{stderr:.3000}");
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// Such as `ok denied ok`.
    pub fn statuses(&self) -> String {
        self.events("result").iter().map(|event| event["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    pub fn report(&self) -> Value {
        self.end()["report"].take()
    }

    pub fn end(&self) -> Value {
        self.events("end").pop().unwrap()
    }
}

impl World {
    pub fn new() -> Self {
        // Not under /tmp, which the sandbox replaces.
        let scratch = tempfile::tempdir_in("/var/tmp").unwrap();
        let [home, project, outside] =
            ["home", "project", "outside"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        [&home, &project, &outside].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let fixed = [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("LANG", "C.UTF-8"), ("TERM", "xterm-256color")];
        let env = fixed
            .map(|(name, value)| (name.into(), value.into()))
            .into_iter()
            .chain([("HOME".into(), home.clone().into())])
            .collect();
        let process_mark = fastrand::u64(1_000_000_000..2_000_000_000);
        Self { home, project, outside, env, process_mark, _scratch: scratch }
    }

    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
        path
    }

    pub fn get(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap_or_else(|error| format!("({error})"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        self.put(self.home.join(".config/belay/config.toml"), toml);
    }

    /// Points every local server that Belay would look for at `url`.
    pub fn local_servers(&self, url: &str) {
        self.configure(
            ["ollama", "llamacpp", "lmstudio"].map(|name| format!("providers.{name}.base_url = '{url}'\n")).concat(),
        );
    }

    /// Every entry under a folder, with its mode and content.
    pub fn tree_of(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten().skip(1);
        let describe = |path: &Path| {
            let content = path.read_link().map_or_else(
                |_| fs::read(path).unwrap_or_default(),
                |target| target.into_os_string().into_encoded_bytes(),
            );
            (path.strip_prefix(folder).unwrap().into(), (path.symlink_metadata().unwrap().mode(), content))
        };
        entries.map(|entry| describe(entry.path())).collect()
    }

    pub fn tree(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        Self::tree_of(&self.project)
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    pub fn sh(&self, line: &str) -> String {
        let run = Run::of(self.program("sh").args(["-ec", line]));
        assert_eq!(run.code, 0);
        run.stdout
    }

    pub fn commit_all(&self) {
        self.put(
            self.home.join(".gitconfig"),
            "[user]\nname = T\nemail = t@example.com\n[maintenance]\nauto = false\n",
        );
        self.sh("git init -q -b main && git add -A && git commit -qm Start");
    }

    pub fn belay(&self, arguments: &[&str]) -> Run {
        Run::of(self.program(BINARY).args(arguments))
    }

    /// In auto mode, unless the flags name another.
    pub fn task(&self, model: &Model, flags: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(["run", "Do the task.", "--json"]).args(model.flags()).args(flags);
        if !flags.contains(&"--mode") {
            command.args(["--mode", "auto"]);
        }
        command
    }

    pub fn run_with(&self, model: &Model, flags: &[&str]) -> Run {
        Run::of(&mut self.task(model, flags))
    }

    /// The run, and the tool results that the model was given.
    pub fn run(
        &self,
        script: impl IntoIterator<Item = Reply, IntoIter: Send + 'static>,
        flags: &[&str],
    ) -> (Run, Vec<String>) {
        let model = Model::playing(script);
        (self.run_with(&model, flags), if model.requests().is_empty() { Vec::new() } else { model.told() })
    }

    /// The live processes that descend from a `start` in this world.
    pub fn process_ids(&self) -> Vec<u32> {
        let mark = self.process_mark.to_string();
        let mut found = Vec::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let read = |name| fs::read_to_string(entry.path().join(name)).unwrap_or_default();
            let is_marked = read("limits").split_whitespace().any(|word| word == mark);
            if is_marked && !read("status").contains("(zombie)") {
                found.extend(entry.file_name().to_string_lossy().parse::<u32>());
            }
        }
        found
    }

    /// Their command lines.
    pub fn processes(&self) -> Vec<String> {
        let line = |id| fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default().replace('\0', " ");
        self.process_ids().into_iter().map(line).collect()
    }

    #[track_caller]
    pub fn wait_for_no_process(&self) {
        wait_until(|| self.processes().is_empty(), || format!("the end of {:?}", self.processes()));
    }

    /// The folder of the newest session.
    pub fn session(&self) -> PathBuf {
        let id = self.belay(&["sessions", "--json"]).lines()[0]["id"].as_str().unwrap().to_owned();
        self.home.join(".local/state/belay/projects").read_dir().unwrap().next().unwrap().unwrap().path().join(id)
    }

    pub fn start(&self, model: &Model, flags: &[&str]) -> Child {
        let mut command = self.task(model, flags);
        let limit = Rlimit { current: Some(self.process_mark), maximum: Some(self.process_mark) };
        // SAFETY: this is one system call, which takes no lock and allocates nothing.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Cpu, limit)?)) };
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }
}

/// Runs `test` in a new world at each sandbox level that contains commands.
pub fn at_each_level(test: impl Fn(World, &str)) {
    for level in ["full", "partial"] {
        if has_sandbox(level) {
            println!("at {level}");
            let world = World::new();
            world.configure(format!("sandbox = '{level}'"));
            test(world, level);
        }
    }
}

/// A long `sleep` with a duration all its own, by which it can be found.
pub struct Sleep(String);

impl Sleep {
    pub fn new() -> Self {
        Self(format!("sleep 90.{:09}", fastrand::u32(..1_000_000_000)))
    }

    pub fn is_running(&self) -> bool {
        let listing = Command::new("ps").args(["-A", "-o", "args="]).output().unwrap().stdout;
        String::from_utf8_lossy(&listing).lines().any(|line| line == self.0)
    }

    #[track_caller]
    pub fn wait(&self, running: bool) {
        wait_until(|| self.is_running() == running, || format!("{} running: {running}", self.0));
    }
}

impl std::fmt::Display for Sleep {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}
