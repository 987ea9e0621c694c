//! Ends all that a command has left running.

use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions};

const MOST_ROUNDS: usize = 1000;
const MOST_NAME_BYTES: usize = 200;

/// The command lines of the processes that are still there, now that their leader has ended.
pub fn left_behind() -> Vec<String> {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return children().into_iter().filter_map(command_line).collect(),
            Err(_) => return Vec::new(),
        }
    }
}

/// In whole words, because half a secret could not be masked. `None` for a process that has ended.
fn command_line(pid: Pid) -> Option<String> {
    let read = |name| std::fs::read(format!("/proc/{}/{name}", pid.as_raw_nonzero())).ok();
    let mut bytes = read("cmdline")?;
    // It is empty also in the moment in which a process starts a program.
    if bytes.is_empty() && !String::from_utf8_lossy(&read("stat")?).contains(") Z ") {
        bytes = read("comm")?;
    }
    let text = String::from_utf8_lossy(&bytes).replace('\0', " ");
    let mut words = text.split_whitespace();
    let mut line = words.next()?.to_owned();
    for word in words {
        if line.len() + word.len() > MOST_NAME_BYTES {
            break;
        }
        line.extend([" ", word]);
    }
    Some(line)
}

/// Orphans become this process's children, so ending children until none is left ends the tree,
/// even the parts that left the process group.
pub fn end_all(leader: Pid) {
    let _ = process::kill_process_group(leader, Signal::KILL);
    let mut rounds = 0;
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG)
        && rounds < MOST_ROUNDS
    {
        if reaped.is_none() {
            for child in children() {
                let _ = process::kill_process(child, Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(1));
            rounds += 1;
        }
    }
}

fn children() -> Vec<Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?));
    processes.filter(|&pid| parent_of(pid) == Some(process::getpid())).collect()
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    // The program's name is in brackets, and may hold anything. The state and the parent come after it.
    let (_, after_name) = stat.rsplit_once(") ")?;
    parse_pid(after_name.split(' ').nth(1)?)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
