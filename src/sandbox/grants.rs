//! How far one call may go.

use std::path::PathBuf;

use crate::config::Destination;
use crate::git::{Access, SettingsGrant};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Writes nothing, and sees only the project and the system's own folders.
    ReadOnly,
    /// Writes nothing, but sees what any command does, so that its interpreter may live anywhere.
    NoWrites,
    Project,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NetworkGrant {
    #[default]
    Closed,
    /// With it come the real package caches.
    Open,
    /// In place of `Open` while a rule denies some connections, because only those that pass Belay can be refused.
    AllButDenied,
}

impl NetworkGrant {
    pub fn open_if(is_wanted: bool) -> Self {
        if is_wanted { Self::Open } else { Self::Closed }
    }

    pub fn is_open(self) -> bool {
        self == Self::Open
    }
}

/// What is opened for one call, beyond the project.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub network: NetworkGrant,
    pub hosts: Vec<Destination>,
    /// An install fills the user's own caches, and not the private copies.
    pub package_caches: bool,
    pub git: bool,
    pub git_settings: SettingsGrant,
    pub git_access: Box<Access>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Entries of a hidden folder that are not hidden from it, by that folder's real path. Only a hook gets any.
    pub revealed: Vec<PathBuf>,
    /// Unix sockets of the user's that it may connect to.
    pub sockets: Vec<PathBuf>,
    /// Secret variables that are passed all the same.
    pub variables: Vec<String>,
    /// It runs outside the sandbox, so the other grants say nothing.
    pub unsandboxed: bool,
}

impl Grants {
    pub fn has_real_caches(&self) -> bool {
        self.package_caches || self.network != NetworkGrant::Closed
    }

    pub fn names(&self) -> Vec<String> {
        if self.unsandboxed {
            return vec!["everything: it runs outside the sandbox, as you".into()];
        }
        let mut names = Vec::new();
        match self.network {
            NetworkGrant::Open => names.push("the network: every host, and no record of connections".into()),
            NetworkGrant::AllButDenied => names.push("the network: every host that no rule denies".into()),
            NetworkGrant::Closed if self.package_caches => names.push("your package caches".into()),
            NetworkGrant::Closed => {}
        }
        names.extend(self.hosts.iter().map(ToString::to_string));
        if self.git {
            names.push("writing .git".into());
        }
        names.extend(self.git_settings.name());
        names.extend(self.git_access.names());
        names.extend(self.read.iter().map(|path| format!("reading {}", path.display())));
        names.extend(self.write.iter().map(|path| format!("writing {} (cannot be reverted)", path.display())));
        names.extend(self.sockets.iter().map(|path| format!("the socket {}", path.display())));
        names.extend(self.variables.iter().map(|name| format!("${name}")));
        names
    }
}
