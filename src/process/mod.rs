//! Child processes. Each runs under a warden that contains it, and ends its whole tree when it is over.

mod capture;
mod outputs;
pub mod warden;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

pub use outputs::{Output, Outputs};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::sandbox::spawner::{self, Errand, Streams};
use crate::sandbox::{Confinement, Contained, NamespacePaths};

const PROGRESS_EVERY: Duration = Duration::from_millis(50);
/// How long a warden gets to end its tree.
const PATIENCE: Duration = Duration::from_secs(3);
/// The exit status of a command whose warden was killed, and so gave no account.
const KILLED: i32 = 137;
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

/// The second line on the warden's standard input. The first names the namespaces.
#[derive(Serialize, Deserialize)]
struct Order {
    launch: Launch,
    folder: OsString,
    environment: Vec<(OsString, OsString)>,
    confinement: Option<Confinement>,
}

impl Order {
    fn line(launch: Launch, folder: &Path, contained: &Contained) -> io::Result<Vec<u8>> {
        let unattended = UNATTENDED.iter().map(|(name, value)| (name.into(), value.into()));
        let environment = contained.environment.iter().cloned().chain(unattended).collect();
        as_line(&Self { launch, folder: folder.into(), environment, confinement: contained.confinement.clone() })
    }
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

fn as_line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec(message)?, b"\n".into()].concat())
}

/// A warden that waits for its order. It ends by itself when it is dropped.
struct Warden {
    namespaces: Option<NamespacePaths>,
    streams: Streams,
}

impl Warden {
    fn spawn(namespaces: Option<&NamespacePaths>) -> io::Result<Self> {
        let mut streams = spawner::fork(Errand::Warden)?;
        // If this fails, so does the order, and the reason is read then.
        let _ = streams.input.write_all(&as_line(&namespaces)?);
        Ok(Self { namespaces: namespaces.cloned(), streams })
    }

    async fn start(self, order: &[u8]) -> io::Result<Started> {
        let Streams { input, output, errors } = self.streams;
        let mut lifeline = Sender::from_owned_fd(input.into())?;
        let ending = Ending(Receiver::from_owned_fd(errors.into())?);
        if let Err(error) = lifeline.write_all(order).await {
            return ending.wait().await.and(Err(error));
        }
        Ok(Started { lifeline, output: Receiver::from_owned_fd(output.into())?, ending })
    }
}

/// The next command's warden goes as far as it can while the model thinks.
#[derive(Default)]
pub struct Wardens {
    spare: Mutex<Option<Warden>>,
}

impl Wardens {
    pub async fn start(&self, launch: Launch, folder: &Path, contained: &Contained) -> io::Result<Started> {
        let (order, namespaces) = (Order::line(launch, folder, contained)?, contained.namespaces());
        let spare = self.spare.lock().take().filter(|spare| spare.namespaces.as_ref() == namespaces);
        if let Some(spare) = spare
            && let Ok(started) = spare.start(&order).await
        {
            return Ok(started);
        }
        Warden::spawn(namespaces)?.start(&order).await
    }

    pub fn expect_another(&self, contained: &Contained) {
        let mut spare = self.spare.lock();
        if spare.is_none() {
            *spare = Warden::spawn(contained.namespaces()).ok();
        }
    }
}

pub struct Started {
    /// The warden ends everything when this closes, which it does even if Belay is killed.
    pub lifeline: Sender,
    pub output: Receiver,
    pub ending: Ending,
}

pub struct Ending(Receiver);

impl Ending {
    /// Comes before the warden's own end, which waits for its mounts to be taken down.
    pub async fn wait(self) -> io::Result<(i32, String)> {
        let mut line = String::new();
        BufReader::new(self.0).read_line(&mut line).await?;
        if line.is_empty() {
            return Ok((KILLED, String::new()));
        }
        serde_json::from_str::<Account>(&line).unwrap_or_else(|_| Err(line.trim().into())).map_err(io::Error::other)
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
