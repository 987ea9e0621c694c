//! How one command is to run.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blame::{self, Evidence, Hint};
use super::handles::{Handles, KernelObject};
use super::layer::Layer;
use super::network::{Loopback, Watch};
use super::network_signs;
use super::scratch::Scratch;
use super::spec::{Network, Spec};

/// The folders and layers that the command uses last at least as long as this does.
pub struct Contained {
    pub environment: Vec<(OsString, OsString)>,
    confinement: Option<Confinement>,
    warnings: Vec<String>,
    /// Their names in a repository's folder.
    open_git_controls: &'static [&'static str],
}

/// A spec, and all that it refers to.
pub struct Confinement {
    pub spec: Spec,
    pub handles: Handles,
    pub domain: Option<KernelObject>,
    pub loopback: Option<Arc<Loopback>>,
    pub project_layers: Vec<Layer>,
    pub _other_layers: Vec<Layer>,
    pub _scratch: Arc<Scratch>,
}

impl Confinement {
    /// Where Belay finds what the command sees at `path`.
    fn as_seen(&self, path: &Path) -> PathBuf {
        let through = |layer: &Layer| Some(layer.access().join(path.strip_prefix(layer.target()).ok()?));
        let around = self.project_layers.iter().filter(|layer| path.starts_with(layer.target()));
        let innermost = around.max_by_key(|layer| layer.target().components().count());
        innermost.and_then(through).unwrap_or_else(|| path.to_owned())
    }
}

fn is_git_control(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| path.ends_with(name)) && path.with_file_name("HEAD").exists()
}

impl Contained {
    pub(super) fn unconfined(environment: Vec<(OsString, OsString)>) -> Self {
        Self { environment, confinement: None, warnings: Vec::new(), open_git_controls: &[] }
    }

    pub(super) fn confined(
        environment: Vec<(OsString, OsString)>,
        confinement: Confinement,
        warnings: Vec<String>,
    ) -> Self {
        Self { environment, confinement: Some(confinement), warnings, open_git_controls: &[] }
    }

    pub fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// What the user should hear. A compartment gives each warning once.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Keeps further paths read-only. Only the full level can.
    pub fn protect(&mut self, paths: Vec<PathBuf>) {
        if let Some(confinement) = &mut self.confinement {
            confinement.spec.protected.extend(paths);
            confinement.spec.protected.retain(|path| !is_git_control(path, self.open_git_controls));
        }
    }

    /// Lets git replace each repository's `config`, and perhaps add hooks. What they then hold is judged afterwards.
    pub fn open_git_settings(&mut self, with_hooks: bool) {
        self.open_git_controls =
            if with_hooks { &["config", "config.worktree", "hooks"] } else { &["config", "config.worktree"] };
        self.protect(Vec::new());
    }

    pub fn let_modes_change(&mut self) {
        if let Some(confinement) = &mut self.confinement {
            confinement.spec.may_change_modes = true;
        }
    }

    /// Gives the command this socket, as `INHERITED_DESCRIPTOR`.
    pub fn hand_down(&mut self, socket: OwnedFd) {
        if let Some(confinement) = &mut self.confinement {
            confinement.spec.inherited = Some(confinement.handles.add(&Arc::new(socket)));
        }
    }

    /// The protected and hidden paths that exist, and in which the command can change nothing.
    pub fn guarded(&self) -> Vec<PathBuf> {
        let Some(confinement) = &self.confinement else { return Vec::new() };
        let spec = &confinement.spec;
        if !spec.is_isolated {
            return Vec::new();
        }
        // A grant at or under a protected path wins over the protection.
        let holds_writable = |path: &Path| spec.writable.iter().any(|writable| writable.starts_with(path));
        // For a link, what it leads to is covered, and the link itself can still be replaced.
        let is_covered =
            |path: &Path| confinement.as_seen(path).symlink_metadata().is_ok_and(|found| !found.is_symlink());
        let protected = spec.protected.iter().filter(|path| !holds_writable(path));
        let mut guarded: Vec<_> = protected.chain(&spec.hidden).filter(|path| is_covered(path)).cloned().collect();
        guarded.sort();
        guarded.dedup();
        guarded
    }

    /// Says so if the sandbox is the likely cause of what the command printed.
    pub fn blame(&self, output: &str, has_failed: bool, can_ask: bool) -> Option<String> {
        let spec = self.spec()?;
        network_signs::explain(spec, output, has_failed, can_ask)
    }

    /// Which files and limits of the sandbox it has run into.
    pub fn hints(&self, evidence: &Evidence) -> Vec<Hint> {
        self.spec().map(|spec| blame::hints(spec, evidence)).unwrap_or_default()
    }

    /// `None` where Belay does not see the command's connections.
    pub fn watch(&self, is_published: bool) -> Option<Watch> {
        let Confinement { spec, loopback, .. } = self.confinement.as_ref().filter(|each| each.spec.is_watched)?;
        Some(Watch { loopback: loopback.clone()?, has_network: spec.network == Network::Host, is_published })
    }

    pub fn spec(&self) -> Option<&Spec> {
        self.confinement.as_ref().map(|confinement| &confinement.spec)
    }

    /// What the handles in the spec stand for.
    pub fn handles(&self) -> Option<&Handles> {
        self.confinement.as_ref().map(|confinement| &confinement.handles)
    }

    /// The same for all of a session's isolated commands, so that a warden can approach it ahead of time.
    pub fn domain(&self) -> Option<&KernelObject> {
        self.confinement.as_ref()?.domain.as_ref()
    }
}
