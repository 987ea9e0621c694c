//! Containment for commands. This file says what a command may reach; `linux` makes it so.

mod blame;
mod paths;
#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod platform;
#[cfg(not(target_os = "linux"))]
#[path = "elsewhere.rs"]
mod platform;
pub mod scratch;
pub mod spawner;

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use paths::git_controls;
pub use platform::{Entrance, probe_main, restrict};
use scratch::Scratch;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::protocol::SandboxLevel;
use crate::redact::{self, known};
use crate::workspace::Workspace;
use crate::workspace::repository::Repository;

/// Where the session's user and network namespaces can be opened.
pub type NamespacePaths = [PathBuf; 2];

/// What is opened for one call, beyond the project.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    /// With it come the package caches.
    pub network: bool,
    pub git: bool,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Secret variables that are passed all the same.
    pub variables: Vec<String>,
}

impl Grants {
    pub fn names(&self) -> Vec<String> {
        let switches = [(self.network, "the network"), (self.git, "writing .git")];
        let switches = switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, name)| name.into());
        let read = self.read.iter().map(|path| format!("reading {}", path.display()));
        let write = self.write.iter().map(|path| format!("writing {} (cannot be reverted)", path.display()));
        switches.chain(read).chain(write).chain(self.variables.iter().map(|name| format!("${name}"))).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Writes nothing, and sees only the project and the system's own folders.
    ReadOnly,
    /// Writes nothing, but sees what any command does, so that its interpreter may live anywhere.
    NoWrites,
    Project,
}

/// Everything that the warden needs in order to contain one command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// Without them, the level is partial.
    namespaces: Option<NamespacePaths>,
    network: Network,
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    /// Read-only although inside something writable, or visible although under `/tmp`.
    protected: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Those of the hidden paths that must not be written either.
    private: Vec<PathBuf>,
    layers: Vec<Layer>,
    tmp: PathBuf,
    memory: Option<u64>,
    /// To root, a hidden folder would look empty rather than closed, and git would commit that.
    obeys_modes: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Network {
    /// A loopback that the session's commands share.
    #[default]
    Session,
    /// A loopback of its own.
    Alone,
    Host,
}

/// Writes to `target` land in `upper` instead.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    pub target: PathBuf,
    pub upper: PathBuf,
    work: PathBuf,
    /// A cache that cannot be layered simply stays read-only.
    is_required: bool,
}

/// How one command is to run. Its temporary folders last as long as this does.
#[derive(Default)]
pub struct Contained {
    pub confinement: Option<Confinement>,
    pub environment: Vec<(OsString, OsString)>,
    scratch: Option<Scratch>,
}

impl Contained {
    pub fn namespaces(&self) -> Option<&NamespacePaths> {
        self.confinement.as_ref()?.namespaces.as_ref()
    }

    /// Keeps further paths read-only. Only the full level can.
    pub fn protect(&mut self, paths: Vec<PathBuf>) {
        if let Some(confinement) = &mut self.confinement {
            confinement.protected.extend(paths);
        }
    }

    /// The layers that caught a preview's writes: those to the project, and then the one to `/tmp`.
    pub fn previewed(&self) -> Vec<&Layer> {
        self.confinement.iter().flat_map(|confinement| &confinement.layers).filter(|layer| layer.is_required).collect()
    }
}

pub struct Sandbox {
    pub level: SandboxLevel,
    /// Why the level is not `full`.
    pub shortfall: Option<String>,
    workspace: Arc<Workspace>,
    scratch: Option<Scratch>,
    namespaces: Option<platform::Namespaces>,
    passed_variables: Vec<String>,
    key_variables: Vec<String>,
    memory: Option<u64>,
}

impl Sandbox {
    /// Finds the level by trying.
    pub fn probe(config: &Config, workspace: Arc<Workspace>) -> Self {
        let settings = &config.settings;
        let mut sandbox = Self {
            level: if settings.no_sandbox {
                SandboxLevel::None
            } else {
                settings.sandbox.unwrap_or(SandboxLevel::Full)
            },
            shortfall: None,
            workspace,
            scratch: None,
            namespaces: None,
            passed_variables: settings.pass_env.clone(),
            key_variables: config.providers.values().filter_map(|provider| provider.key_env.clone()).collect(),
            memory: settings.command_memory_mb.map(|megabytes| megabytes.get().saturating_mul(1_000_000)),
        };
        if sandbox.level == SandboxLevel::None {
            return sandbox;
        }
        let scratch = Scratch::for_session(&config.dirs.state.join("scratch"));
        match scratch.and_then(|scratch| platform::check_partial().map(|()| scratch)) {
            Ok(scratch) => sandbox.scratch = Some(scratch),
            Err(error) => (sandbox.level, sandbox.shortfall) = (SandboxLevel::None, Some(error.to_string())),
        }
        if let Some(scratch) = sandbox.scratch.as_ref().filter(|_| sandbox.level == SandboxLevel::Full) {
            let trial =
                Confinement { readable: vec!["/".into()], tmp: scratch.path.join("tmp"), ..Confinement::default() };
            match platform::Namespaces::create(trial) {
                Ok(namespaces) => sandbox.namespaces = Some(namespaces),
                Err(error) => (sandbox.level, sandbox.shortfall) = (SandboxLevel::Partial, Some(error.to_string())),
            }
        }
        sandbox
    }

    /// Belay's own environment, less its keys and whatever looks secret.
    fn environment(&self, granted: &[String]) -> Vec<(OsString, OsString)> {
        let is_fit = |(name, value): &(OsString, OsString)| {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let has_password = known::url_password(&value).is_some() || redact::has_secret_shape(&value);
            let is_secret = known::is_secret_name(&name)
                || self.key_variables.iter().any(|key| *key == name)
                || (has_password && !name.to_lowercase().ends_with("_proxy"));
            let is_passed = self.passed_variables.iter().chain(granted).any(|passed| *passed == name);
            is_passed || name.starts_with("GIT_CONFIG_KEY_") || !(is_secret || matches!(&*name, "BASH_ENV" | "CDPATH"))
        };
        std::env::vars_os().filter(is_fit).collect()
    }

    pub fn contain(&self, reach: Reach, grants: &Grants) -> io::Result<Contained> {
        let mut contained = Contained { environment: self.environment(&grants.variables), ..Contained::default() };
        let Some(session) = &self.scratch else { return Ok(contained) };
        let (workspace, repository) = (&*self.workspace, Repository::around(&self.workspace.root));
        let mut confinement = Confinement {
            namespaces: self.namespaces.as_ref().map(platform::Namespaces::paths),
            network: if grants.network { Network::Host } else { Network::Session },
            readable: if reach == Reach::ReadOnly {
                paths::for_reading(workspace, repository.as_ref(), grants)
            } else {
                vec!["/".into()]
            },
            writable: Vec::new(),
            protected: paths::under_tmp(workspace, repository.as_ref(), grants),
            hidden: paths::hidden(workspace),
            private: workspace.private.clone(),
            layers: Vec::new(),
            tmp: session.path.join("tmp"),
            memory: self.memory,
            obeys_modes: !workspace.hidden.is_empty() && workspace.root.metadata().is_ok_and(|found| found.uid() == 0),
        };
        let tmp = if self.level == SandboxLevel::Full { Path::new("/tmp") } else { &confinement.tmp };
        let mut variables = vec![("TMPDIR", tmp.to_owned())];
        if reach == Reach::Project {
            confinement.writable.extend(workspace.tops().map(Into::into).chain(grants.write.iter().cloned()));
            confinement.writable.extend(
                repository
                    .iter()
                    .filter(|_| grants.git)
                    .flat_map(|found| [found.git_dir.clone(), found.common_dir.clone()]),
            );
            confinement.protected.extend(paths::protected(workspace, repository.as_ref(), grants.git));
            let is_covered = |cache: &PathBuf| workspace.contains(cache);
            if grants.network {
                confinement.writable.extend(paths::package_caches(&workspace.home));
            } else if self.level == SandboxLevel::Full {
                for (number, cache) in paths::build_caches(&workspace.home)
                    .into_iter()
                    .enumerate()
                    .filter(|(_, cache)| cache.is_dir() && !is_covered(cache))
                {
                    let upper = session.path.join(format!("cache-{number}"));
                    confinement.layers.push(contained.layer(session, cache, Some(upper))?);
                }
            }
            for (variable, cache) in paths::movable_caches(&workspace.home) {
                let is_layered = confinement.layers.iter().any(|layer| cache.starts_with(&layer.target));
                if !is_layered && !grants.network && !is_covered(&cache) {
                    variables.push((variable, tmp.join(".cache").join(variable.to_lowercase())));
                }
            }
        }
        contained.environment.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        contained.confinement = Some(confinement);
        Ok(contained)
    }

    /// Like `contain`, but every write is caught in a layer, and not even the session's loopback is there.
    pub fn contain_preview(&self) -> io::Result<Contained> {
        let mut contained = self.contain(Reach::Project, &Grants::default())?;
        let (Some(mut confinement), Some(session), SandboxLevel::Full) =
            (contained.confinement.take(), &self.scratch, self.level)
        else {
            return Err(io::Error::other("a preview needs the full sandbox"));
        };
        confinement.network = Network::Alone;
        for layer in &mut confinement.layers {
            *layer = Layer { is_required: false, ..contained.layer(session, layer.target.clone(), None)? };
        }
        for target in self.workspace.tops().map(Into::into).chain([confinement.tmp.clone()]) {
            confinement.layers.push(contained.layer(session, target, None)?);
        }
        contained.confinement = Some(confinement);
        Ok(contained)
    }

    /// The files whose change would let a command act later, outside the sandbox, and that no mount
    /// protects. `had_git` says whether there was a repository before the command.
    pub fn sentinels(&self, grants: &Grants, had_git: bool) -> Vec<PathBuf> {
        let is_protected = self.level == SandboxLevel::Full && had_git && !grants.git;
        // `git init` writes the first settings.
        let is_off = self.level == SandboxLevel::None || is_protected || (grants.git && !had_git);
        if is_off { Vec::new() } else { paths::sentinels(&self.workspace.root) }
    }

    /// For a program that the user set up, and that runs as they would run it.
    pub fn uncontained(&self) -> Contained {
        Contained { environment: self.environment(&[]), ..Contained::default() }
    }

    /// What the user has to know when the level is lower than they may expect.
    pub fn notice(&self) -> Option<String> {
        let effect = if self.level == SandboxLevel::None {
            "commands are not contained, and each one asks"
        } else {
            "commands have no loopback and no previews"
        };
        self.shortfall
            .as_ref()
            .map(|why| format!("Sandbox level {}: {effect} ({why}). `belay doctor` says more.", self.level.name()))
    }
}

impl Contained {
    /// Without a lasting `upper`, the layer is a preview's.
    fn layer(&mut self, session: &Scratch, target: PathBuf, upper: Option<PathBuf>) -> io::Result<Layer> {
        let own = match &self.scratch {
            Some(own) => own,
            None => self.scratch.insert(session.child()?),
        };
        let place = own.path.join(format!("{:x}", fastrand::u64(..)));
        let layer = Layer {
            is_required: upper.is_none(),
            upper: upper.unwrap_or(place.join("upper")),
            work: place.join("work"),
            target,
        };
        [&layer.upper, &layer.work].into_iter().try_for_each(std::fs::create_dir_all)?;
        // The top of a layer takes its mode from the upper folder.
        std::fs::set_permissions(&layer.upper, layer.target.metadata()?.permissions())?;
        Ok(layer)
    }
}
