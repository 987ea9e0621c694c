//! Runs the user's `ssh` for one of git's services on a granted repository, and for nothing else.

use std::io;
use std::os::fd::OwnedFd;

use super::access::{Login, Ssh};
use super::address::SshAddress;
use super::errand::{Errand, Reply, refusal};
use super::logins::Asker;
use crate::config::{Destination, Rule};
use crate::sandbox::network::Permit;
use crate::shell::{self, Part};

#[derive(Debug, PartialEq)]
struct Visit {
    address: SshAddress,
    /// For the server's shell. It is put together anew, so it holds nothing that was not understood.
    command: String,
    pushes: bool,
}

impl Visit {
    /// The options that git and git-lfs give are dropped, because some of `ssh`'s can run a program.
    fn read(mut arguments: &[String]) -> Option<Self> {
        let mut port = None;
        while let [option, rest @ ..] = arguments
            && option.starts_with('-')
        {
            if option == "-p" {
                port = Some(rest.first()?.parse().ok()?);
            }
            arguments = rest.get(usize::from(option == "-p" || option == "-o")..)?;
        }
        let (destination, command) = arguments.split_first()?;
        let parts = shell::parse(&command.join(" "));
        let [Part::Command(simple)] = &parts[..] else { return None };
        let service = simple.program();
        let (path, operation, pushes) = match (service, &simple.arguments()[..]) {
            ("git-upload-pack" | "git-upload-archive", &[path]) => (path, "", false),
            ("git-receive-pack", &[path]) => (path, "", true),
            ("git-lfs-authenticate" | "git-lfs-transfer", &[path, operation @ ("download" | "upload")]) => {
                (path, operation, operation == "upload")
            }
            _ => return None,
        };
        // Git's own services insist on the quotes, and some servers of git-lfs take none.
        let quoted =
            if operation.is_empty() { format!("'{}'", path.replace('\'', "'\\''")) } else { shell::quote(path) };
        let command = format!("{service} {quoted} {operation}").trim_end().to_owned();
        Some(Self { address: SshAddress::new(destination, port, path)?, command, pushes })
    }

    fn is_covered_by(&self, login: &Login) -> bool {
        let is_named = login.address.has_path_of(&self.address);
        let is_allowed = if self.pushes { is_named && login.may_push } else { is_named || login.covers_server };
        is_allowed && login.address.has_server_of(&self.address)
    }
}

/// `protocol` is the value of `GIT_PROTOCOL`.
pub fn connect(
    errand: &Errand,
    ssh: &Ssh,
    asker: Option<&Asker>,
    arguments: &[String],
    protocol: Option<String>,
    [input, output]: [OwnedFd; 2],
) -> io::Result<Reply> {
    let visit = Visit::read(arguments).ok_or_else(|| refusal("the SSH keys are open only for git's own services"))?;
    if !ssh.logins.iter().any(|login| visit.is_covered_by(login)) {
        let doing = if visit.pushes { "pushing to" } else { "fetching" };
        let address = &visit.address;
        return Err(refusal(format!(
            "the sandbox stopped {doing} {address}. To ask for that, name the remote in a git command of its own"
        )));
    }
    if let Some(asker) = asker {
        ask_for_host(asker, &visit.address)?;
    }
    let mut command = errand.shell_command(&ssh.program.command);
    // As in git, another program gets no option that it may not know.
    let is_openssh =
        ssh.program.command.split_whitespace().next().is_some_and(|first| first.rsplit('/').next() == Some("ssh"));
    if let Some(protocol) = protocol.filter(|protocol| is_openssh && protocol == "version=2") {
        command.env("GIT_PROTOCOL", protocol).args(["-o", "SendEnv=GIT_PROTOCOL"]);
    }
    if let Some(port) = visit.address.port {
        command.args(["-p", &port.to_string()]);
    }
    command.args([&visit.address.destination, &visit.command]).stdin(input).stdout(output);
    let mut reply = errand.run(command)?;
    if reply.errors.contains("Host key verification failed") {
        reply.errors +=
            "belay: no terminal is here to ask about a host's key. The user can run this command after `!!`.\n";
    }
    Ok(reply)
}

/// `ssh` resolves the name itself, so nothing would keep a wildcard to public addresses.
fn ask_for_host(asker: &Asker, address: &SshAddress) -> io::Result<()> {
    let host = address.host().ok_or_else(|| refusal(format!("no rule could name the host of {address}")))?;
    match asker.ask(host.clone()) {
        Some(Permit::Named) => Ok(()),
        Some(Permit::Wildcard) => {
            let rule = Rule::to_connect(&Destination::Host(host));
            Err(refusal(format!("a rule with a wildcard opens no SSH login. The rule {rule} does")))
        }
        None => Err(refusal(format!("the connection to {host} was refused"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_covered(arguments: &[&str], may_push: bool, covers_server: bool) -> bool {
        let address = SshAddress::new("git@example.com", None, "a/b.git").unwrap();
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        Visit::read(&arguments).is_some_and(|visit| visit.is_covered_by(&Login { address, may_push, covers_server }))
    }

    #[test]
    fn a_login_covers_gits_services_on_its_own_repository() {
        let host = "git@example.com";
        assert!(is_covered(&["-o", "SendEnv=GIT_PROTOCOL", host, "git-upload-pack 'a/b.git'"], false, false));
        assert!(is_covered(&["-oControlMaster=no", "--", host, "git-lfs-authenticate a/b.git upload"], true, false));
        assert!(is_covered(&[host, "git-upload-pack 'other'"], false, true));
        assert!(!is_covered(&[host, "git-receive-pack 'a/b.git'"], false, true));
        assert!(!is_covered(&[host, "git-upload-pack 'other'"], true, false));
        for arguments in [
            &[host, "git-receive-pack 'other'"][..],
            &["-p", "2", host, "git-upload-pack 'a/b.git'"],
            &["root@example.com", "git-upload-pack 'a/b.git'"],
            &[host, "git-upload-pack 'a/b.git'; id"],
            &[host, "git-upload-pack --help"],
            &[host, "id"],
            &[host],
        ] {
            assert!(!is_covered(arguments, true, true), "{arguments:?}");
        }
    }
}
