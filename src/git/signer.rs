//! Signs a commit, a tag or a push with the granted key.

use std::io;

use super::access::{Signing, SigningFormat};
use super::errand::{Errand, Reply, refusal};

/// How git's own objects start. Nothing else is signed, so a signature cannot be passed off as a mail's or a release's.
const STARTS: [&[u8]; 3] = [b"tree ", b"object ", b"certificate version "];
const NEEDS_PASSPHRASE: [&str; 4] = ["passphrase", "Inappropriate ioctl", "pinentry", "/dev/tty"];

/// The reply's output is the signature. `asked_key` counts only where the grant leaves the choice to GPG.
pub fn sign(errand: &Errand, signing: &Signing, content: &[u8], asked_key: &str) -> io::Result<Reply> {
    if !STARTS.iter().any(|start| content.starts_with(start)) {
        return Err(refusal("only git's commits, tags and pushes are signed"));
    }
    let mut reply = match signing.format {
        SigningFormat::Gpg => {
            let mut command = errand.command(&signing.program.command);
            command.args(["--status-fd=2", "-bsau", signing.key.as_deref().unwrap_or(asked_key)]);
            errand.exchange(command, content)?
        }
        SigningFormat::Ssh => sign_with_ssh(errand, signing, content)?,
    };
    if reply.code != 0 && NEEDS_PASSPHRASE.iter().any(|sign| reply.errors.contains(sign)) {
        reply.errors += "belay: no terminal is here to ask for the key's passphrase. The user can unlock the key in \
            its agent, or run this command after `!!`.\n";
    }
    Ok(reply)
}

fn sign_with_ssh(errand: &Errand, signing: &Signing, content: &[u8]) -> io::Result<Reply> {
    let key = match (&signing.key, &signing.key_command) {
        (Some(key), _) => key.clone(),
        (None, Some(lister)) => {
            let listed = errand.exchange(errand.shell_command(&lister.command), &[])?;
            if listed.code != 0 {
                return Ok(listed);
            }
            let listed = String::from_utf8_lossy(&listed.output).into_owned();
            format!("key::{}", listed.lines().next().unwrap_or_default().trim_start_matches("key::"))
        }
        (None, None) => return Err(refusal("neither user.signingKey nor gpg.ssh.defaultKeyCommand is set")),
    };
    let folder = tempfile::tempdir()?;
    let content_file = folder.path().join("content");
    std::fs::write(&content_file, content)?;
    let mut command = errand.command(&signing.program.command);
    command.args(["-Y", "sign", "-n", "git", "-f"]);
    match Signing::literal_key(&key) {
        Some(public_key) => {
            let key_file = folder.path().join("key");
            std::fs::write(&key_file, public_key)?;
            command.arg(key_file).arg("-U")
        }
        None => command.arg(key),
    };
    command.arg(&content_file);
    let reply = errand.exchange(command, &[])?;
    Ok(Reply { output: std::fs::read(content_file.with_extension("sig")).unwrap_or_default(), ..reply })
}
