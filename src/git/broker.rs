//! Serves one call's stand-ins from outside the sandbox, for as long as that call lasts.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::access::Access;
use super::errand::{Errand, Reply, Request, refusal};
use super::logins::Asker;
use super::{credentials, signer, ssh, verifier};
use crate::redact::Redactor;
use crate::sandbox::handles::receive_descriptors;
use crate::sandbox::spawner::as_line;
use crate::threads;
use crate::workspace::Workspace;

const MOST_REQUEST_BYTES: u64 = 16 << 20;
const MOST_AT_ONCE: usize = 64;

struct Broker {
    access: Access,
    /// `None` for a call that has the whole network.
    asker: Option<Asker>,
    search_path: OsString,
    redactor: Arc<Redactor>,
}

/// Returns the socket for the command to inherit. It has no name, so no other call can reach it, and the broker
/// ends when the last copy closes.
pub fn start(
    access: Access,
    asker: Option<Asker>,
    workspace: &Workspace,
    redactor: Arc<Redactor>,
) -> io::Result<OwnedFd> {
    let (own_end, commands_end) = UnixStream::pair()?;
    let broker = Arc::new(Broker { access, asker, search_path: search_path(workspace), redactor });
    threads::spawn(move || {
        while let Ok((_, descriptors)) = receive_descriptors(&own_end) {
            if let Ok([stand_in, input, output]) = <[OwnedFd; 3]>::try_from(descriptors)
                && Arc::strong_count(&broker) <= MOST_AT_ONCE
            {
                let broker = broker.clone();
                let _ = threads::spawn(move || broker.serve(&stand_in.into(), [input, output]));
            }
        }
    })?;
    Ok(commands_end.into())
}

fn search_path(workspace: &Workspace) -> OsString {
    let all = std::env::var_os("PATH").unwrap_or_default();
    let safe = std::env::split_paths(&all).filter(|folder| {
        let is_outside = |real: std::path::PathBuf| !workspace.contains(&real) && !workspace.contains(folder);
        folder.is_absolute() && folder.canonicalize().is_ok_and(is_outside)
    });
    std::env::join_paths(safe).unwrap_or_default()
}

impl Broker {
    fn serve(&self, mut stand_in: &UnixStream, streams: [OwnedFd; 2]) -> io::Result<()> {
        let reply = self.answer(stand_in, streams).unwrap_or_else(Reply::failure);
        stand_in.write_all(&as_line(&reply)?)
    }

    fn answer(&self, stand_in: &UnixStream, streams: [OwnedFd; 2]) -> io::Result<Reply> {
        let mut line = String::new();
        BufReader::new(stand_in.take(MOST_REQUEST_BYTES)).read_line(&mut line)?;
        let errand = Errand { stand_in, search_path: &self.search_path };
        match (serde_json::from_str(&line)?, &self.access) {
            (Request::Sign { content, key }, Access { signing: Some(signing), .. }) => {
                signer::sign(&errand, signing, &content, &key)
            }
            (Request::Verify { arguments, signature, content }, access) => {
                verifier::verify(&errand, &access.verifiers, &arguments, &signature, &content)
            }
            (Request::Ssh { arguments, protocol }, Access { ssh: Some(granted), .. }) => {
                ssh::connect(&errand, granted, self.asker.as_ref(), &arguments, protocol, streams)
            }
            (Request::Credential { description }, Access { credentials: Some(granted), .. }) => {
                credentials::fill(&errand, granted, &description, &self.redactor)
            }
            _ => Err(refusal("this call has no grant for that")),
        }
    }
}
