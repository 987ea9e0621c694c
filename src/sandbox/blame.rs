//! Recognises a failure that the sandbox probably caused, so that the model does not "fix" the code.

use super::{Contained, Network};

const NETWORK: &[&str] = &[
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "enotfound",
    "eai_again",
    "enetunreach",
    "no such host",
    "failed to lookup address",
    "unknownhostexception",
    "name or service not known",
];
const CONNECTION: &[&str] = &["connection refused", "econnrefused", "failed to connect", "couldn't connect"];
const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const REFUSED: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "eacces",
    "eperm",
    "device or resource busy",
    "can only add regular files",
    "unsupported file type",
];
const LIMITS: &[&str] =
    &["cannot allocate memory", "memoryerror", "out of memory", "memory allocation of", "file size limit exceeded"];

impl Contained {
    /// A pipe can hide the exit status, so the clearest signs count even after a success.
    pub fn blame(&self, output: &str, has_failed: bool) -> Option<String> {
        let confinement = self.confinement.as_ref()?;
        let (output, only_reads) = (output.to_lowercase(), confinement.writable.is_empty());
        let shows = |signs: &[&str], is_clear: bool| {
            (has_failed || (is_clear && !only_reads)) && signs.iter().any(|sign| output.contains(sign))
        };
        let (is_offline, has_loopback) = (confinement.network != Network::Host, confinement.namespaces.is_some());
        let cause = if is_offline && !only_reads && (shows(NETWORK, true) || shows(CONNECTION, false)) {
            let loopback = if has_loopback {
                "a loopback of its own and no other network"
            } else {
                "no network, not even loopback"
            };
            format!("it has {loopback}. To ask for the network, call again with `network` true")
        } else if only_reads && (shows(READ_ONLY, true) || shows(REFUSED, false)) {
            "it can read only the project and the system's folders, and write nothing. For more, ask the user (--add-dir)".into()
        } else if shows(READ_ONLY, true) || shows(REFUSED, false) {
            "only the project and $TMPDIR can be written, but not .git, its config or .belay, and credentials, denied paths and the host's sockets \
             are closed. Name an outside path or a git command directly to ask for it, set `network` true for a socket, or ask the user (--add-dir)"
                .into()
        } else if shows(LIMITS, false) {
            "it limits memory and file size. The user can raise command_memory_mb".into()
        } else {
            return None;
        };
        Some(format!("The sandbox may be the cause: {cause}. Do not change code or tests to get around it."))
    }
}
