//! Child processes. Each runs under a warden that ends its whole tree when it is over.

mod capture;
pub mod warden;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

pub use capture::Capture;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

const PROGRESS_EVERY: Duration = Duration::from_millis(50);
/// How long a warden gets to end its tree.
const PATIENCE: Duration = Duration::from_secs(3);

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

/// What the warden is to start. It travels as one line on the warden's standard input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    /// Without it, standard input is empty.
    pub input: Option<String>,
}

pub struct Job {
    pub launch: Launch,
    pub folder: PathBuf,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    TimedOut,
    Cancelled,
}

pub struct Finished {
    pub exit: Exit,
    pub output: Capture,
}

/// The arguments that run `line` in bash, or in `sh` where there is no bash.
pub fn shell(line: &str) -> Vec<String> {
    let bash = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"];
    let program = bash.into_iter().find(|path| Path::new(path).exists()).unwrap_or("/bin/sh");
    vec![program.into(), "-c".into(), line.into()]
}

/// On Linux this stays right even when the file is replaced during a session.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// `on_progress` gets the newest output from time to time.
pub async fn run(job: &Job, cancel: &CancellationToken, mut on_progress: impl FnMut(&Capture)) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    let mut warden = (tokio::process::Command::new(own_program()?).arg(warden::ARGUMENT))
        .current_dir(&job.folder)
        .env_remove("BASH_ENV")
        .env_remove("CDPATH")
        .env("PWD", &job.folder)
        .envs(UNATTENDED.iter().copied())
        .stdin(Stdio::piped())
        .stdout(writer)
        .stderr(Stdio::piped())
        .spawn()?;
    // The warden ends everything when this closes, which it does even if Belay is killed.
    let mut lifeline = warden.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    lifeline.write_all(format!("{}\n", serde_json::to_string(&job.launch)?).as_bytes()).await?;
    let mut lifeline = Some(lifeline);

    let mut reader = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
    let (mut output, mut buffer) = (Capture::default(), vec![0; 1 << 16]);
    let (mut deadline, mut progress_due) = (Instant::now() + job.timeout, None);
    let mut stopped = None;
    loop {
        let stop = tokio::select! {
            read = reader.read(&mut buffer) => match read? {
                0 => break,
                length => {
                    output.push(&buffer[..length]);
                    progress_due.get_or_insert_with(|| Instant::now() + PROGRESS_EVERY);
                    continue;
                }
            },
            () = sleep_until(progress_due.unwrap_or(deadline)), if progress_due.is_some() => {
                progress_due = None;
                on_progress(&output);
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
    let Ok(report) = timeout(PATIENCE, warden.wait_with_output()).await else {
        return Ok(Finished { exit: stopped.unwrap_or(Exit::TimedOut), output });
    };
    let report = report?;
    if let Some(problem) = String::from_utf8_lossy(&report.stderr).strip_prefix(warden::PROBLEM) {
        return Err(io::Error::other(problem.trim()));
    }
    let code = report.status.code().unwrap_or_else(|| 128 + report.status.signal().unwrap_or_default());
    Ok(Finished { exit: stopped.unwrap_or(Exit::Code(code)), output })
}
