//! A warden's work for a command whose processes may outlive it, and Belay too.
//!
//! They write to a pipe of the warden's, because one to Belay would hold the call open, and break when Belay ends.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, waitpid};

use super::order::{Ended, GRACE, exit_code};
use crate::threads;

const LOOK_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// `spawn` starts the command with this process's standard output, and gives its leader and its side channel.
pub fn supervise(
    lifeline: impl Read + Send + 'static,
    spawn: impl FnOnce() -> io::Result<(Pid, Option<PipeReader>)>,
) -> io::Result<Ended> {
    let mut to_belay = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (mut output, output_writer) = io::pipe()?;
    rustix::stdio::dup2_stdout(output_writer)?;
    let spawned = spawn();
    rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?;
    let (leader, mut side) = spawned?;
    threads::spawn(move || stop_on_request(lifeline, leader))?;

    let status = relay(leader, &mut output, &mut to_belay)?;
    let _ = to_belay.write_all(&read_waiting(&mut output)?);
    let side = side.as_mut().map(read_waiting).transpose()?.unwrap_or_default();
    discard_the_rest(output);
    Ok(Ended { code: exit_code(status), side: String::from_utf8_lossy(&side).into(), ..Ended::default() })
}

/// Belay asks for a stop with a byte. A lifeline that merely closes means that Belay has gone.
fn stop_on_request(mut lifeline: impl Read, leader: Pid) {
    if lifeline.read_exact(&mut [0]).is_ok() {
        let _ = kill_process_group(leader, Signal::TERM);
        std::thread::sleep(GRACE);
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

fn relay(leader: Pid, output: &mut PipeReader, to_belay: &mut File) -> io::Result<WaitStatus> {
    let mut buffer = vec![0; 1 << 16];
    let mut waiting = WaitOptions::NOHANG;
    loop {
        if let Some((_, status)) = rustix::io::retry_on_intr(|| waitpid(Some(leader), waiting))? {
            return Ok(status);
        }
        if rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&*output, PollFlags::IN)], Some(&LOOK_EVERY)))? > 0 {
            match output.read(&mut buffer)? {
                0 => waiting = WaitOptions::empty(),
                // With Belay gone, the command goes on unheard.
                length => _ = to_belay.write_all(&buffer[..length]),
            }
        }
    }
}

fn read_waiting(pipe: &mut PipeReader) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; rustix::io::ioctl_fionread(&*pipe)? as usize];
    pipe.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// A process that writes to a pipe with no reader is killed, so a reader stays until the last writer has gone.
fn discard_the_rest(output: PipeReader) {
    let mut reader = Command::new("/bin/sh");
    reader.args(["-c", "cat || while read -r _; do :; done"]).current_dir("/");
    let _ = reader.stdin(output).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
