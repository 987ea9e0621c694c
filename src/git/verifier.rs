//! Checks signatures. That takes only public keys, but people keep those beside the private ones.

use std::io;
use std::path::PathBuf;

use super::access::{SshVerifier, Verifiers};
use super::errand::{Errand, Reply, refusal};
use super::setup::Setup;

/// A line with one of these has git check a signature.
const SIGNS_IN_LINE: &[&str] = &["show-signature", "verify-", "--verify", "tag -v", "%G", "%(signature"];
const SETTINGS: &[&str] = &["log.showsignature", "merge.verifysignatures"];

pub fn is_wanted(line: &str, setup: &Setup) -> bool {
    SIGNS_IN_LINE.iter().any(|sign| line.contains(sign)) || SETTINGS.iter().any(|name| setup.is_on(name))
}

pub fn users_own(setup: &Setup) -> Verifiers {
    Verifiers { gpg: users_program(setup, &["gpg.program", "gpg.openpgp.program"], "gpg"), ssh: for_ssh(setup) }
}

fn users_program(setup: &Setup, names: &[&str], usual: &str) -> Option<PathBuf> {
    let program = setup.program(names, usual).filter(|program| !program.is_named_by_repository)?;
    Some(setup.expanded(&program.command))
}

fn for_ssh(setup: &Setup) -> Option<SshVerifier> {
    let revoked_keys = match setup.value("gpg.ssh.revocationfile") {
        Some(_) => Some(setup.users_file("gpg.ssh.revocationfile")?),
        None => None,
    };
    Some(SshVerifier {
        program: users_program(setup, &["gpg.ssh.program"], "ssh-keygen")?,
        allowed_signers: setup.users_file("gpg.ssh.allowedsignersfile")?,
        revoked_keys,
    })
}

/// `arguments` are git's. The command is put together anew, so they choose no file and no other operation.
pub(super) fn verify(
    errand: &Errand,
    verifiers: &Verifiers,
    arguments: &[String],
    signature: &[u8],
    content: &[u8],
) -> io::Result<Reply> {
    let signature_file = tempfile::NamedTempFile::new()?;
    std::fs::write(&signature_file, signature)?;
    let value_of = |option: &str| arguments.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1].as_str());
    let command = match (value_of("-Y"), &verifiers.gpg, &verifiers.ssh) {
        (None, Some(gpg), _) => {
            let mut command = errand.command(gpg);
            // A signature could otherwise bring a key along, or name a server to fetch one from.
            command.args(["--no-auto-key-retrieve", "--no-auto-key-import", "--keyid-format=long", "--status-fd=1"]);
            command.arg("--verify").arg(signature_file.path()).arg("-");
            command
        }
        (Some(operation @ ("find-principals" | "verify" | "check-novalidate")), _, Some(ssh)) => {
            let mut command = errand.command(&ssh.program);
            command.args(["-Y", operation, "-n", "git", "-f"]).arg(&ssh.allowed_signers);
            command.arg("-s").arg(signature_file.path());
            command.args(arguments.iter().find(|word| word.starts_with("-Overify-time=")));
            if let Some(principal) = value_of("-I") {
                command.args(["-I", principal]);
            }
            if let Some(file) = ssh.revoked_keys.as_ref().filter(|file| file.exists()) {
                command.arg("-r").arg(file);
            }
            command
        }
        _ => return Err(refusal("this call cannot check such a signature. Do that in a git command of its own")),
    };
    errand.exchange(command, content)
}
