//! Child processes. Each runs under a warden that contains it, and ends its whole tree when it is over.

mod capture;
mod outputs;
pub mod warden;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

pub use outputs::{Output, Outputs};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::sandbox::{self, Confinement, Contained};

const PROGRESS_EVERY: Duration = Duration::from_millis(50);
/// How long a warden gets to end its tree.
const PATIENCE: Duration = Duration::from_secs(3);
/// Where a command writes lines for the harness, apart from its output.
pub const SIDE_DESCRIPTOR: i32 = 97;

/// Nothing may wait for a person, and nothing needs colours.
const UNATTENDED: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub input: Input,
    pub side: Side,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Input {
    #[default]
    Nothing,
    Text(String),
    /// Whatever is written to the lifeline.
    Stream,
}

/// What is collected apart from the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Side {
    #[default]
    Nothing,
    StandardError,
    Descriptor,
}

/// One line on the warden's standard input.
#[derive(Serialize, Deserialize)]
struct Order {
    launch: Launch,
    folder: OsString,
    environment: Vec<(OsString, OsString)>,
    confinement: Option<Confinement>,
}

/// One line on its standard error: the exit status and the side channel, or why nothing ran.
type Account = Result<(i32, String), String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    TimedOut,
    Cancelled,
}

pub struct Finished {
    pub exit: Exit,
    pub side: String,
}

pub fn bash() -> Option<&'static str> {
    let places = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"];
    places.into_iter().find(|path| Path::new(path).exists())
}

impl Launch {
    /// Runs `line` in bash, or in `sh` where there is no bash.
    pub fn shell(line: &str) -> Self {
        Self { argv: vec![bash().unwrap_or("/bin/sh").into(), "-c".into(), line.into()], ..Self::default() }
    }
}

pub struct Started {
    /// The warden ends everything when this closes, which it does even if Belay is killed.
    pub lifeline: ChildStdin,
    pub output: ChildStdout,
    pub ending: Ending,
}

pub struct Ending(ChildStderr);

impl Ending {
    /// Comes before the warden's own end, which waits for its mounts to be taken down.
    pub async fn wait(self) -> io::Result<(i32, String)> {
        let mut line = String::new();
        BufReader::new(self.0).read_line(&mut line).await?;
        // No account means that the warden was killed.
        serde_json::from_str::<Account>(&line).unwrap_or(Ok((137, String::new()))).map_err(io::Error::other)
    }
}

/// A warden that waits for its order. It ends by itself when it is dropped.
pub struct Warden(Child);

impl Warden {
    pub fn spawn() -> io::Result<Self> {
        (tokio::process::Command::new(sandbox::own_program()?).arg(warden::ARGUMENT))
            .current_dir("/")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map(Self)
    }

    pub async fn start(mut self, launch: Launch, folder: &Path, contained: &Contained) -> io::Result<Started> {
        let pipes = self.0.stdin.take().zip(self.0.stdout.take()).zip(self.0.stderr.take());
        let ((mut lifeline, output), account) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let unattended = UNATTENDED.iter().map(|(name, value)| (name.into(), value.into()));
        let environment = contained.environment.iter().cloned().chain(unattended).collect();
        let order = Order { launch, folder: folder.into(), environment, confinement: contained.confinement.clone() };
        lifeline.write_all(format!("{}\n", serde_json::to_string(&order)?).as_bytes()).await?;
        Ok(Started { lifeline, output, ending: Ending(account) })
    }
}

/// Loading a warden takes as long as a short command, so the next one loads while the last one runs.
#[derive(Default)]
pub struct Wardens {
    spare: Mutex<Option<Warden>>,
}

impl Wardens {
    pub async fn start(&self, launch: Launch, folder: &Path, contained: &Contained) -> io::Result<Started> {
        let spare = self.spare.lock().take_if(|spare| matches!(spare.0.try_wait(), Ok(None)));
        let started = spare.map_or_else(Warden::spawn, Ok)?.start(launch, folder, contained).await;
        *self.spare.lock() = Warden::spawn().ok();
        started
    }
}

impl Started {
    /// Gathers the output until the command ends or has to. `on_progress` is called when there is more.
    pub async fn finish(
        self,
        limit: Duration,
        kept: &Output,
        cancel: &CancellationToken,
        mut on_progress: impl FnMut(),
    ) -> io::Result<Finished> {
        let (mut lifeline, mut reader, mut buffer) = (Some(self.lifeline), self.output, vec![0; 1 << 16]);
        let (mut deadline, mut progress_due, mut stopped) = (Instant::now() + limit, None, None);
        loop {
            let stop = tokio::select! {
                read = reader.read(&mut buffer) => match read? {
                    0 => break,
                    length => {
                        kept.capture.lock().push(&buffer[..length]);
                        progress_due.get_or_insert_with(|| Instant::now() + PROGRESS_EVERY);
                        continue;
                    }
                },
                () = sleep_until(progress_due.unwrap_or(deadline)), if progress_due.is_some() => {
                    progress_due = None;
                    on_progress();
                    continue;
                }
                () = cancel.cancelled(), if stopped.is_none() => Exit::Cancelled,
                () = sleep_until(deadline) => Exit::TimedOut,
            };
            if lifeline.take().is_none() {
                break;
            }
            (stopped, deadline) = (Some(stop), Instant::now() + PATIENCE);
        }
        drop(lifeline);
        let Ok(account) = timeout(PATIENCE, self.ending.wait()).await else {
            return Ok(Finished { exit: stopped.unwrap_or(Exit::TimedOut), side: String::new() });
        };
        account.map(|(code, side)| Finished { exit: stopped.unwrap_or(Exit::Code(code)), side })
    }
}
