//! Belay's binary inside the sandbox, in the place of git's signer, `ssh` or credential helper.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use super::errand::{Reply, Request, refusal};
use crate::sandbox::handles::{INHERITED_DESCRIPTOR, send_descriptors};
use crate::sandbox::spawner::as_line;

pub(super) const AS_SSH: &str = "--internal-git-ssh";
pub(super) const AS_HELPER: &str = "--internal-git-credential";
/// Git lets a signer have no argument of its own, so this says that Belay is meant as one.
pub(super) const SIGNER_VARIABLE: &str = "BELAY_GIT_SIGNER";
/// How git's calls of a signer start, and none of Belay's own.
const SIGNER_OPTIONS: [&str; 3] = ["-Y", "--status-fd", "--keyid-format"];

pub fn run_if_asked() -> Option<ExitCode> {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let (first, rest) = arguments.split_first()?;
    let done = match first.as_str() {
        AS_SSH => ask(&Request::Ssh { arguments: rest.into(), protocol: std::env::var("GIT_PROTOCOL").ok() }),
        AS_HELPER => be_helper(rest),
        _ if SIGNER_OPTIONS.iter().any(|option| first.starts_with(option)) => {
            std::env::var_os(SIGNER_VARIABLE)?;
            be_signer(&arguments)
        }
        _ => return None,
    };
    let reply = done.unwrap_or_else(Reply::failure);
    let _ = io::stderr().write_all(reply.errors.as_bytes());
    let _ = io::stdout().write_all(&reply.output).and_then(|()| io::stdout().flush());
    Some(ExitCode::from(reply.code as u8))
}

fn read_input() -> io::Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    Ok(input)
}

/// No command stores or erases the user's credentials.
fn be_helper(arguments: &[String]) -> io::Result<Reply> {
    let description = String::from_utf8_lossy(&read_input()?).into();
    if arguments == ["get"] { ask(&Request::Credential { description }) } else { Ok(Reply::default()) }
}

fn be_signer(arguments: &[String]) -> io::Result<Reply> {
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [.., "-bsau", key] => ask(&Request::Sign { content: read_input()?, key: key.to_string() }),
        ["-Y", "sign", .., file] => {
            let mut reply = ask(&Request::Sign { content: std::fs::read(file)?, key: String::new() })?;
            std::fs::write(format!("{file}.sig"), std::mem::take(&mut reply.output))?;
            Ok(reply)
        }
        // Git gives this one no input.
        ["-Y", "find-principals", ..] => be_verifier(arguments, Vec::new()),
        _ => be_verifier(arguments, read_input()?),
    }
}

fn be_verifier(arguments: &[String], content: Vec<u8>) -> io::Result<Reply> {
    let naming = arguments.windows(2).find(|pair| pair[0] == "-s" || pair[0] == "--verify");
    let signature = std::fs::read(&naming.ok_or_else(|| refusal("no signature was given to check"))?[1])?;
    ask(&Request::Verify { arguments: arguments.into(), signature, content })
}

fn ask(request: &Request) -> io::Result<Reply> {
    let (mut own_end, brokers_end) = UnixStream::pair()?;
    // SAFETY: nothing in this process closes it. If it was not inherited, sending fails.
    let broker = unsafe { BorrowedFd::borrow_raw(INHERITED_DESCRIPTOR) };
    send_descriptors(broker, 0, &[brokers_end.as_fd(), io::stdin().as_fd(), io::stdout().as_fd()])
        .map_err(|_| refusal("the call's grant did not reach this git. Run git in the command line itself"))?;
    drop(brokers_end);
    own_end.write_all(&as_line(request)?)?;
    let mut line = String::new();
    BufReader::new(own_end).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
