//! Settings that Belay gives to the git of one command, through its environment.

use std::ffi::OsString;
use std::path::Path;

use super::access::Access;
use super::stand_in::{AS_HELPER, AS_SSH, SIGNER_VARIABLE};
use crate::shell;
use crate::workspace::repository::Repository;

type Environment = Vec<(OsString, OsString)>;

fn value_of<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsString> {
    environment.iter().rfind(|(each, _)| each == name).map(|(_, value)| value)
}

/// It overrules the files, and yields to a `-c` in the command.
fn add_setting(environment: &mut Environment, name: &str, value: impl Into<OsString>) {
    let count = value_of(environment, "GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse::<u16>().ok());
    let number = u32::from(count.unwrap_or(0));
    environment.retain(|(each, _)| each != "GIT_CONFIG_COUNT");
    environment.push(("GIT_CONFIG_COUNT".into(), (number + 1).to_string().into()));
    environment.push((format!("GIT_CONFIG_KEY_{number}").into(), name.into()));
    environment.push((format!("GIT_CONFIG_VALUE_{number}").into(), value.into()));
}

/// `belay` is the path of Belay's own binary.
pub fn use_stand_ins(environment: &mut Environment, access: &Access, belay: &Path) {
    let quoted = shell::quote(&belay.to_string_lossy());
    if let Some(signing) = &access.signing {
        for name in ["gpg.openpgp.program", "gpg.x509.program", "gpg.ssh.program"] {
            add_setting(environment, name, belay);
        }
        // Git would otherwise look for a key by itself, in the sandbox. The broker chooses it.
        if signing.key_command.is_some() {
            add_setting(environment, "user.signingKey", "key::ssh-unknown");
        }
    } else {
        if access.verifiers.gpg.is_some() {
            add_setting(environment, "gpg.openpgp.program", belay);
        }
        if access.verifiers.ssh.is_some() {
            add_setting(environment, "gpg.ssh.program", belay);
        }
    }
    environment.push((SIGNER_VARIABLE.into(), "1".into()));
    if access.ssh.is_some() {
        environment
            .retain(|(name, _)| !matches!(name.to_str(), Some("GIT_SSH" | "GIT_SSH_COMMAND" | "GIT_SSH_VARIANT")));
        add_setting(environment, "core.sshCommand", format!("{quoted} {AS_SSH}"));
        add_setting(environment, "ssh.variant", "ssh");
    }
    if access.credentials.is_some() {
        add_setting(environment, "credential.helper", "");
        add_setting(environment, "credential.helper", format!("!{quoted} {AS_HELPER}"));
    }
}

/// Even for `git status`, git-lfs writes into its store in `.git`. Where that is read-only, it gets one in the
/// command's `$TMPDIR`. With `shares_objects`, that falls back on the real one, but so would any other repository.
pub fn use_private_lfs_store(environment: &mut Environment, repository: &Repository, shares_objects: bool) {
    let Some(tmp) = value_of(environment, "TMPDIR") else { return };
    let store = Path::new(tmp).join(".git-lfs");
    add_setting(environment, "lfs.storage", store);
    if shares_objects {
        environment.push(("GIT_ALTERNATE_OBJECT_DIRECTORIES".into(), repository.common_dir.join("objects").into()));
    }
}
