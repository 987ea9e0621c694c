//! What a stand-in asks of the broker, and how the broker runs one of the user's programs for it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

const LOOK_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
/// With the first, a passphrase would be asked for across Belay's screen. The others would lead git to a repository.
const UNSET: &[&str] = &["GPG_TTY", "GIT_DIR", "GIT_WORK_TREE"];

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// `key` is the one that git asked for.
    Sign {
        content: Vec<u8>,
        key: String,
    },
    Verify {
        arguments: Vec<String>,
        signature: Vec<u8>,
        content: Vec<u8>,
    },
    /// The stand-in's standard input and output come with it.
    Ssh {
        arguments: Vec<String>,
        protocol: Option<String>,
    },
    Credential {
        description: String,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    pub code: i32,
    pub output: Vec<u8>,
    pub errors: String,
}

impl Reply {
    /// With the status that `ssh` gives for an error of its own.
    pub fn failure(error: io::Error) -> Self {
        Self { code: 255, output: Vec::new(), errors: format!("belay: {error}.\n") }
    }
}

pub fn refusal(words: impl Into<String>) -> io::Error {
    io::Error::other(words.into())
}

/// One request, for as long as its stand-in waits.
pub struct Errand<'a> {
    pub stand_in: &'a UnixStream,
    /// The user's `PATH`, less the folders in which a command could have put a program.
    pub search_path: &'a OsStr,
}

impl Errand<'_> {
    /// It has the user's whole environment, but no terminal, and nothing relative leads into the project.
    pub fn command(&self, program: impl Into<OsString>) -> Command {
        let mut command = Command::new(program.into());
        command.current_dir("/").env("PATH", self.search_path).env("GIT_TERMINAL_PROMPT", "0");
        for name in UNSET {
            command.env_remove(name);
        }
        // SAFETY: this is one system call, which takes no lock and allocates nothing.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        command
    }

    /// A setting that git would hand to a shell. Further arguments go to its program.
    pub fn shell_command(&self, line: &str) -> Command {
        let mut command = self.command("/bin/sh");
        command.args(["-c", &format!("{line} \"$@\""), line]);
        command
    }

    /// Feeds it `input`, and collects all that it prints.
    pub fn exchange(&self, mut command: Command, input: &[u8]) -> io::Result<Reply> {
        let mut given = tempfile::tempfile()?;
        given.write_all(input)?;
        given.rewind()?;
        let output = tempfile::tempfile()?;
        command.stdin(given).stdout(output.try_clone()?);
        let reply = self.run(command)?;
        Ok(Reply { output: read_whole(output)?, ..reply })
    }

    /// Its errors go to a file, because an agent that it starts would keep a pipe open.
    pub fn run(&self, mut command: Command) -> io::Result<Reply> {
        let errors = tempfile::tempfile()?;
        let child = command.stderr(errors.try_clone()?).spawn();
        let child =
            child.map_err(|error| refusal(format!("cannot start {}: {error}", command.get_program().display())))?;
        // It holds copies of the streams, which would hide their end from the other side.
        drop(command);
        let code = self.wait(child)?;
        Ok(Reply { code, output: Vec::new(), errors: String::from_utf8_lossy(&read_whole(errors)?).into() })
    }

    /// Ends it when the stand-in has gone, as after a timeout or Esc.
    fn wait(&self, mut child: Child) -> io::Result<i32> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status.code().unwrap_or(1));
            }
            if poll(&mut [PollFd::new(self.stand_in, PollFlags::IN)], Some(&LOOK_EVERY)) == Ok(1) {
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
                child.wait()?;
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
    }
}

fn read_whole(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
