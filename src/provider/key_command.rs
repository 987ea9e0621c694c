//! The user's command that prints a key. It runs outside the sandbox, where their logins are.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::config::Config;
use crate::redact::Redactor;
use crate::redact::known::Known;
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(5);
const MOST_BYTES: usize = 64 << 10;

pub struct KeyCommand {
    line: String,
    home: PathBuf,
    search_path: Vec<PathBuf>,
    redactor: Arc<Redactor>,
    newest_key: Mutex<String>,
}

pub fn is_key(text: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_graphic())
}

impl KeyCommand {
    pub fn new(config: &Config, line: &str) -> Self {
        // The model can put a program in any of these, as in an activated `.venv/bin`.
        let writable: Vec<_> = config.settings.add_dirs.iter().chain([&config.root]).collect();
        let is_safe = |folder: &PathBuf| {
            let real = folder.canonicalize().ok().filter(|_| folder.is_absolute());
            real.is_some_and(|real| !writable.iter().any(|top| real.starts_with(top)))
        };
        Self {
            line: line.into(),
            home: config.dirs.home.clone(),
            search_path: std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(is_safe).collect(),
            redactor: config.redactor.clone(),
            newest_key: Mutex::default(),
        }
    }

    pub fn newest_key(&self) -> String {
        self.newest_key.lock().clone()
    }

    pub async fn run(&self) -> Result<()> {
        let running = self.start().context("cannot start key_command")?;
        let ended = tokio::time::timeout(TIMEOUT, running.finish()).await.ok();
        let ended = ended.with_context(|| format!("key_command did not end within {} s.", TIMEOUT.as_secs()))??;
        let output = String::from_utf8_lossy(&ended.output);
        let key = output.trim_start_matches('\u{feff}').trim();
        let is_one_key = !key.is_empty() && is_key(key);
        if is_one_key {
            self.redactor.learn(Known::value("KEY_COMMAND", key));
        }
        let errors = String::from_utf8_lossy(&ended.errors);
        let errors = text::clip(&self.redactor.mask(errors.trim()), 1000);
        ensure!(ended.status.success(), "key_command failed ({}). {errors}", ended.status);
        ensure!(!key.is_empty(), "key_command printed no key. {errors}");
        ensure!(is_one_key, "key_command printed more than a key. It must print the key alone, on one line.");
        *self.newest_key.lock() = key.into();
        Ok(())
    }

    fn start(&self) -> Result<Running> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &self.line]).current_dir(&self.home);
        command.env("PATH", std::env::join_paths(&self.search_path)?);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // With a terminal, it could prompt across Belay's screen.
        // SAFETY: this is one system call, which takes no lock and allocates nothing.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        Ok(Running(command.spawn()?))
    }
}

/// Dropping it, as on Esc, ends the command.
struct Running(Child);

struct Ended {
    status: ExitStatus,
    output: Vec<u8>,
    errors: Vec<u8>,
}

impl Running {
    /// It waits for the process and not for its pipes, which an agent that it starts may keep open.
    async fn finish(mut self) -> Result<Ended> {
        let mut stdout = self.0.stdout.take().context("key_command has no output")?;
        let mut stderr = self.0.stderr.take().context("key_command has no output")?;
        rustix::io::ioctl_fionbio(&stdout, true)?;
        rustix::io::ioctl_fionbio(&stderr, true)?;
        let mut output = Vec::new();
        let mut errors = Vec::new();
        loop {
            let status = self.0.try_wait()?;
            read_waiting(&mut stdout, &mut output)?;
            read_waiting(&mut stderr, &mut errors)?;
            if let Some(status) = status {
                return Ok(Ended { status, output, errors });
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

fn read_waiting(pipe: impl Read, bytes: &mut Vec<u8>) -> Result<()> {
    // It fails when nothing more has come, and keeps what it has read.
    let _ = pipe.take(MOST_BYTES as u64).read_to_end(bytes);
    ensure!(bytes.len() < MOST_BYTES, "key_command printed far more than a key.");
    Ok(())
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}
