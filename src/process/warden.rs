//! The process between Belay and a command: Belay's own binary, started with a private argument.
//!
//! It outlives a killed Belay just long enough to end everything that the command started.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::Launch;

pub const ARGUMENT: &str = "--internal-warden";
/// Opens a message on standard error that says why the command could not be started.
pub const PROBLEM: &str = "problem: ";
/// Time for a stopped command to remove its lock files.
const GRACE: Duration = Duration::from_millis(300);

pub fn main() -> ! {
    std::process::exit(supervise().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{PROBLEM}{error}");
        126
    }))
}

fn supervise() -> io::Result<i32> {
    // A session of its own has no terminal to read from or write to.
    process::setsid()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let launch: Launch = serde_json::from_str(&line)?;
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;

    let (program, arguments) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).process_group(0).stderr(io::stdout().as_fd().try_clone_to_owned()?);
    command.stdin(if launch.input.is_some() { Stdio::piped() } else { Stdio::null() });
    let mut child = command.spawn().map_err(|error| io::Error::other(format!("cannot start {program}: {error}")))?;
    let leader = Pid::from_child(&child);
    if let (Some(mut stdin), Some(input)) = (child.stdin.take(), launch.input) {
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    std::thread::spawn(move || {
        let _ = io::stdin().read(&mut [0]);
        let _ = process::kill_process_group(leader, Signal::TERM);
        std::thread::sleep(GRACE);
        let _ = process::kill_process_group(leader, Signal::KILL);
        let _ = process::kill_process(leader, Signal::KILL);
    });

    let code = loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                break status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or_default());
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    end_descendants(leader);
    Ok(code)
}

/// Orphans become this process's children, so ending children until none is left ends the tree,
/// even the parts that left the process group.
fn end_descendants(leader: Pid) {
    let _ = process::kill_process_group(leader, Signal::KILL);
    let mut rounds = 0;
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG)
        && rounds < 1000
    {
        if reaped.is_none() {
            children().for_each(|child| _ = process::kill_process(child, Signal::KILL));
            std::thread::sleep(Duration::from_millis(1));
            rounds += 1;
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let own = process::getpid().as_raw_nonzero().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        (stat.rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
    })
}
