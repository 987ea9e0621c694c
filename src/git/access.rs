//! What one call's git may use and change, beyond `.git`'s ordinary content.

use std::path::PathBuf;

use super::address::SshAddress;
use crate::text;

/// The user's keys and passwords, each for one purpose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub signing: Option<Signing>,
    pub ssh: Option<Ssh>,
    pub credentials: Option<Credentials>,
    /// They use nothing secret, so they are no grant.
    pub verifiers: Verifiers,
}

/// A program of the user's, which the broker runs outside the sandbox.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub command: String,
    /// The repository's own settings name it, rather than the user's.
    pub is_named_by_repository: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SigningFormat {
    Gpg,
    Ssh,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signing {
    pub format: SigningFormat,
    pub program: Program,
    /// Without one, GPG takes the committer's key, and SSH the first that `key_command` prints.
    pub key: Option<String>,
    pub key_command: Option<Program>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ssh {
    pub program: Program,
    pub logins: Vec<Login>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub address: SshAddress,
    pub may_push: bool,
    /// It may fetch any repository there, because submodules can name further ones.
    pub covers_server: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Credentials {
    pub sites: Vec<String>,
    pub helpers: Vec<Program>,
    /// All the `credential.*` settings, as `name=value`.
    pub settings: Vec<String>,
}

/// No question is asked before these run, so all of it comes from the user's own settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verifiers {
    pub gpg: Option<PathBuf>,
    pub ssh: Option<SshVerifier>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SshVerifier {
    pub program: PathBuf,
    pub allowed_signers: PathBuf,
    pub revoked_keys: Option<PathBuf>,
}

impl Signing {
    /// The key itself, where the setting holds a public key and no path. An agent then has the private one.
    pub fn literal_key(key: &str) -> Option<&str> {
        key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(key))
    }

    fn name(&self) -> String {
        let key = match (self.format, &self.key) {
            (SigningFormat::Gpg, Some(key)) => format!("GPG key {key}"),
            (SigningFormat::Gpg, None) => "GPG key".into(),
            (SigningFormat::Ssh, Some(key)) if Self::literal_key(key).is_none() => format!("SSH key {key}"),
            (SigningFormat::Ssh, _) => "SSH agent's key".into(),
        };
        let programs = [&self.program].into_iter().chain(&self.key_command);
        format!("signing with your {key}{}", through(programs))
    }
}

/// Names the programs that are not git's usual ones.
fn through<'a>(programs: impl IntoIterator<Item = &'a Program>) -> String {
    let unusual = programs.into_iter().filter(|each| !matches!(&*each.command, "gpg" | "ssh" | "ssh-keygen"));
    let commands: Vec<_> = unusual.map(|each| format!("`{}`", each.command)).collect();
    if commands.is_empty() { String::new() } else { format!(", through {}", commands.join(" and ")) }
}

impl Access {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn logins(&self) -> &[Login] {
        self.ssh.as_ref().map_or(&[], |ssh| &ssh.logins)
    }

    pub fn runs_program_named_by_repository(&self) -> bool {
        let signers =
            self.signing.iter().flat_map(|signing| [&signing.program].into_iter().chain(&signing.key_command));
        let helpers = self.credentials.iter().flat_map(|credentials| &credentials.helpers);
        signers
            .chain(helpers)
            .chain(self.ssh.iter().map(|ssh| &ssh.program))
            .any(|program| program.is_named_by_repository)
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.signing.iter().map(Signing::name).collect();
        let through_ssh = through(self.ssh.iter().map(|ssh| &ssh.program));
        for Login { address, may_push, covers_server } in self.logins() {
            if *may_push {
                names.push(format!("pushing to {address} with your SSH keys{through_ssh}"));
            }
            if *covers_server {
                names.push(format!("fetching from {} with your SSH keys{through_ssh}", address.server()));
            } else if !may_push {
                names.push(format!("fetching {address} with your SSH keys{through_ssh}"));
            }
        }
        names.dedup();
        if let Some(Credentials { sites, helpers, .. }) = &self.credentials {
            names.extend(sites.iter().map(|site| format!("your git credentials for {site}{}", through(helpers))));
        }
        names
    }
}

/// Permission to write a repository's `config`. Only everyday settings stay, and those that the approved line names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SettingsGrant {
    pub is_open: bool,
    pub named: Vec<NamedSetting>,
    /// The folder of hooks is open too. Only those of git-lfs stay.
    pub with_lfs_hooks: bool,
}

/// A change that a command spells out.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedSetting {
    /// With a dot at its end, it is a whole section.
    pub name: String,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Is(String),
    /// The shell works it out.
    Unknown,
    Removed,
}

impl NamedSetting {
    pub fn is_about(&self, name: &str) -> bool {
        self.name == name || (self.name.ends_with('.') && name.starts_with(&self.name))
    }

    pub fn gives(&self, value: &[u8]) -> bool {
        match &self.value {
            Value::Is(named) => named.as_bytes() == value,
            Value::Unknown => true,
            Value::Removed => false,
        }
    }
}

impl SettingsGrant {
    pub fn name(&self) -> Option<String> {
        let mut named: Vec<_> = self.named.iter().map(|each| each.name.trim_end_matches('.')).collect();
        named.dedup();
        let also = if named.is_empty() { String::new() } else { format!(", and {}", text::list_some(named, 8)) };
        let hooks = if self.with_lfs_hooks { ", and adding git-lfs's hooks" } else { "" };
        self.is_open.then(|| format!("git's everyday settings{also}{hooks}"))
    }
}
