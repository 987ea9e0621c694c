//! A command that runs, as Belay sees it.

use std::io;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::order::{Account, Ended, PATIENCE};
use super::outputs::Output;
use super::witness::Written;

const PROGRESS_EVERY: Duration = Duration::from_millis(50);
/// The exit status of a command whose warden was killed, and so gave no account.
const KILLED: i32 = 137;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    TimedOut,
    Cancelled,
}

pub struct Finished {
    pub exit: Exit,
    pub side: String,
    pub written: Option<Written>,
    pub left_behind: Vec<String>,
}

impl Finished {
    fn without_account(exit: Exit) -> Self {
        Self { exit, side: String::new(), written: None, left_behind: Vec::new() }
    }
}

pub struct Started {
    /// The warden ends everything when this closes, which it does even if Belay is killed.
    pub lifeline: Sender,
    pub output: Receiver,
    pub exit: ExitChannel,
    /// Where the watcher of its connections arrives. Unless someone takes this, they fail.
    pub watcher: Option<UnixStream>,
}

pub struct ExitChannel(Receiver);

impl ExitChannel {
    pub(super) fn new(errors: Receiver) -> Self {
        Self(errors)
    }

    /// Comes before the warden's own end, which waits for its mounts to be taken down.
    pub async fn wait(self) -> io::Result<Ended> {
        let mut line = String::new();
        BufReader::new(self.0).read_line(&mut line).await?;
        if line.is_empty() {
            return Ok(Ended { code: KILLED, ..Ended::default() });
        }
        // Where there was no warden, the line is the spawner's own words.
        let account: Account = serde_json::from_str(&line).unwrap_or_else(|_| Err(line.trim().into()));
        account.map_err(io::Error::other)
    }
}

impl Started {
    /// Gathers the output until the command ends or has to. `on_progress` is called when there is more.
    pub async fn finish(
        self,
        time_runs_out: impl Future<Output = ()>,
        kept: &Output,
        cancel: &CancellationToken,
        mut on_progress: impl FnMut(),
    ) -> io::Result<Finished> {
        drop(self.watcher);
        let mut time_runs_out = pin!(time_runs_out);
        let mut lifeline = Some(self.lifeline);
        let mut reader = self.output;
        let mut buffer = vec![0; 1 << 16];
        let mut deadline = Instant::now();
        let mut progress_due = None;
        let mut stopped = None;
        loop {
            let stop = tokio::select! {
                read = reader.read(&mut buffer) => match read? {
                    0 => break,
                    length => {
                        kept.push(&buffer[..length]);
                        progress_due.get_or_insert_with(|| Instant::now() + PROGRESS_EVERY);
                        continue;
                    }
                },
                () = sleep_until(progress_due.unwrap_or(deadline)), if progress_due.is_some() => {
                    progress_due = None;
                    on_progress();
                    continue;
                }
                keys = kept.next_keys() => {
                    if let Some(lifeline) = &mut lifeline {
                        // A warden that has gone has closed the output too.
                        let _ = lifeline.write_all(&keys).await;
                    }
                    continue;
                }
                () = cancel.cancelled(), if stopped.is_none() => Exit::Cancelled,
                () = &mut time_runs_out, if stopped.is_none() => Exit::TimedOut,
                // The warden has had its time.
                () = sleep_until(deadline), if stopped.is_some() => break,
            };
            // Closing the lifeline ends the command.
            let Some(mut closing) = lifeline.take() else { break };
            if kept.is_let_go() {
                return Ok(Finished::without_account(stop));
            }
            // One that may outlive Belay ends only on this byte. On a terminal, it would answer a prompt.
            if kept.terminal().is_none() {
                let _ = closing.write_all(b"\n").await;
            }
            drop(closing);
            stopped = Some(stop);
            deadline = Instant::now() + PATIENCE;
        }
        drop(lifeline);
        let Ok(account) = timeout(PATIENCE, self.exit.wait()).await else {
            return Ok(Finished::without_account(stopped.unwrap_or(Exit::TimedOut)));
        };
        account.map(|Ended { code, side, written, left_behind }| Finished {
            exit: stopped.unwrap_or(Exit::Code(code)),
            side,
            written,
            left_behind,
        })
    }
}
