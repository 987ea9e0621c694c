//! What the commands of one view share: a `/tmp`, a loopback, cache layers and, in a fork, project layers.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::cache_folders;
use super::caches::CacheLayers;
use super::contained::{Confinement, Contained};
use super::environment::AGENT_ADDRESS;
use super::grants::{Grants, Reach};
use super::handles::Handles;
use super::layer::{Layer, LayerRequest};
use super::network::{self, Loopback};
use super::paths;
use super::probe::Sandbox;
use super::scratch::Scratch;
use super::spec::{Network, Spec, Tmp};
use crate::config::Dirs;
use crate::workspace::{Mount, TmpFolder, Workspace};

pub struct Compartment {
    sandbox: Arc<Sandbox>,
    /// Made for the first command that needs it.
    loopback: Arc<Mutex<Option<Arc<Loopback>>>>,
    caches: Arc<Mutex<CacheLayers>>,
    project_layers: Vec<Layer>,
    tmp_layer: Option<Layer>,
    /// `None` without a sandbox. A failure to make it is told to each command.
    scratch: Option<io::Result<Arc<Scratch>>>,
}

impl Compartment {
    /// Its commands work on the user's own files.
    pub fn new(sandbox: Arc<Sandbox>) -> Self {
        let scratch = sandbox.scratch().map(|session| {
            let scratch = session.child()?;
            Dirs::create_private(&tmp_folder(&scratch))?;
            Ok(scratch)
        });
        Self {
            sandbox,
            loopback: Arc::default(),
            caches: Arc::default(),
            project_layers: Vec::new(),
            tmp_layer: None,
            scratch,
        }
    }

    /// A compartment that sees this one's project and `/tmp`, and catches every write to them in layers.
    pub fn fork(&self, workspace: &Workspace) -> io::Result<Self> {
        let (Some(domain), Some(own_scratch)) = (self.sandbox.domain(), self.usable_scratch()?) else {
            return Err(io::Error::other("a preview needs the full sandbox"));
        };
        let mut requests: Vec<LayerRequest> = Vec::new();
        for top in workspace.tops() {
            if requests.iter().all(|request| request.target != top) {
                requests.push(LayerRequest {
                    target: top.into(),
                    below: self.layer_at(top)?.cloned(),
                    kept_upper: None,
                });
            }
        }
        let tmp = self.tmp_access(own_scratch);
        requests.push(LayerRequest { target: tmp, below: self.tmp_layer.clone(), kept_upper: None });

        let scratch = own_scratch.child()?;
        let mut layers = Layer::mount_all(domain, &scratch, requests)?.into_iter().collect::<io::Result<Vec<_>>>()?;
        let tmp_layer = layers.pop();
        Ok(Self {
            sandbox: self.sandbox.clone(),
            loopback: Arc::default(),
            caches: Arc::default(),
            project_layers: layers,
            tmp_layer,
            scratch: Some(Ok(scratch)),
        })
    }

    /// This compartment, but with each of these folders under a layer whose upper folder is kept.
    pub fn layered(&self, uppers_by_target: Vec<(PathBuf, PathBuf)>) -> io::Result<Self> {
        let (Some(domain), Some(scratch)) = (self.sandbox.domain(), self.usable_scratch()?) else {
            return Err(io::Error::other("it needs the full sandbox"));
        };
        let request = |(target, upper)| LayerRequest { target, below: None, kept_upper: Some(upper) };
        let layers = Layer::mount_all(domain, scratch, uppers_by_target.into_iter().map(request).collect())?;
        Ok(Self {
            sandbox: self.sandbox.clone(),
            loopback: self.loopback.clone(),
            caches: self.caches.clone(),
            project_layers: layers.into_iter().collect::<io::Result<_>>()?,
            tmp_layer: None,
            scratch: Some(Ok(scratch.clone())),
        })
    }

    /// Like `layered`, but over this one's layers, and with a `/tmp`, a loopback and caches of its own.
    pub fn layered_apart(&self, uppers_by_target: Vec<(PathBuf, PathBuf)>) -> io::Result<Self> {
        let apart = Self::new(self.sandbox.clone());
        let (Some(domain), Some(scratch)) = (self.sandbox.domain(), apart.usable_scratch()?) else {
            return Err(io::Error::other("it needs the full sandbox"));
        };
        let mut requests = Vec::new();
        for (target, upper) in uppers_by_target {
            requests.push(LayerRequest { below: self.layer_at(&target)?.cloned(), target, kept_upper: Some(upper) });
        }
        let project_layers = Layer::mount_all(domain, scratch, requests)?.into_iter().collect::<io::Result<_>>()?;
        Ok(Self { project_layers, ..apart })
    }

    /// In a fork, one for each of the workspace's top folders.
    pub fn project_layers(&self) -> &[Layer] {
        &self.project_layers
    }

    /// In a fork. Its target is where Belay itself reaches the parent's `/tmp`.
    pub fn tmp_layer(&self) -> Option<&Layer> {
        self.tmp_layer.as_ref()
    }

    /// `None` without a sandbox, where commands use the machine's own.
    pub fn tmp(&self, workspace: &Workspace) -> Option<TmpFolder> {
        let access = self.tmp_access(self.usable_scratch().ok()??);
        if self.sandbox.domain().is_none() {
            return Some(TmpFolder { mount: Mount { target: access.clone(), access }, guests: Vec::new() });
        }
        let guests = paths::under_tmp(workspace, workspace.repository().as_ref(), &Grants::default());
        Some(TmpFolder { mount: Mount { target: "/tmp".into(), access }, guests })
    }

    fn tmp_access(&self, scratch: &Scratch) -> PathBuf {
        self.tmp_layer.as_ref().map_or_else(|| tmp_folder(scratch), |layer| layer.access().into())
    }

    /// A private folder that goes away with the compartment. `tmp` and names that are numbers are taken.
    pub fn scratch(&self) -> Option<&Path> {
        Some(self.usable_scratch().ok()??.path())
    }

    /// It blocks while a loopback or a cache layer is made, which the first command needs.
    pub fn contain(&self, workspace: &Workspace, reach: Reach, grants: &Grants) -> io::Result<Contained> {
        let Some(scratch) = self.usable_scratch()?.filter(|_| !grants.unsandboxed) else {
            if !self.project_layers.is_empty() {
                return Err(io::Error::other("outside the sandbox it would work on the real files, not on this copy"));
            }
            let passed = [&grants.variables[..], &[AGENT_ADDRESS.into()]].concat();
            return Ok(Contained::unconfined(self.sandbox.environment(&passed)));
        };
        let mut environment = self.sandbox.environment(&grants.variables);
        for top in workspace.tops() {
            self.layer_at(top)?;
        }
        if grants.git && !self.project_layers.is_empty() {
            let folders = paths::git_folders(workspace.repository().as_ref());
            if let Some(real) = folders.iter().find(|folder| !is_in_layer(folder, &self.project_layers)) {
                return Err(io::Error::other(format!("{} is not part of this draft", real.display())));
            }
        }
        let domain = self.sandbox.domain();
        let uses_private_caches = reach == Reach::Project && !grants.has_real_caches();

        let mut cache_layers = Vec::new();
        let mut warnings = Vec::new();
        if let Some(domain) = domain
            && uses_private_caches
        {
            let mut caches = self.caches.lock();
            warnings = caches.update(&cache_folders::build_caches(workspace), domain, scratch);
            cache_layers = caches.layers();
        }

        let tmp = if domain.is_some() { "/tmp".into() } else { tmp_folder(scratch) };
        if uses_private_caches {
            environment.extend(moved_caches(workspace, &cache_layers, &tmp));
        }
        environment.push(("TMPDIR".into(), tmp.into()));

        let loopback = self.loopback()?;
        let is_watched = reach != Reach::ReadOnly && self.sandbox.sees_connections();
        if is_watched && !grants.network.is_open() {
            environment.extend(network::variables());
        }

        let mut handles = Handles::default();
        let spec = Spec {
            is_isolated: domain.is_some(),
            network: match &loopback {
                _ if grants.network.is_open() => Network::Host,
                Some(loopback) => Network::Loopback(handles.add(loopback.namespace())),
                None => Network::Nothing,
            },
            is_watched,
            project_layers: self.project_layers.iter().map(|layer| layer.placed(&mut handles)).collect(),
            cache_layers: cache_layers.iter().map(|layer| layer.placed(&mut handles)).collect(),
            tmp: match &self.tmp_layer {
                Some(layer) => Tmp::Layer(layer.handles(&mut handles)),
                None => Tmp::Folder(tmp_folder(scratch)),
            },
            memory: self.sandbox.memory(),
            ..file_rules(workspace, reach, grants, &cache_layers)
        };
        let confinement = Confinement {
            spec,
            handles,
            domain: domain.cloned(),
            loopback,
            project_layers: self.project_layers.clone(),
            _other_layers: cache_layers.into_iter().chain(self.tmp_layer.clone()).collect(),
            _scratch: scratch.clone(),
        };
        Ok(Contained::confined(environment, confinement, warnings))
    }

    fn usable_scratch(&self) -> io::Result<Option<&Arc<Scratch>>> {
        let scratch = self.scratch.as_ref().map(Result::as_ref).transpose();
        scratch.map_err(|error| io::Error::other(format!("cannot make a temporary folder: {error}")))
    }

    /// In a fork, a top folder with no layer is an error, because writes to it would be real.
    fn layer_at(&self, top: &Path) -> io::Result<Option<&Layer>> {
        let layer = self.project_layers.iter().find(|layer| layer.target() == top);
        if layer.is_none() && !self.project_layers.is_empty() {
            return Err(io::Error::other(format!("{} is not part of this fork", top.display())));
        }
        Ok(layer)
    }

    fn loopback(&self) -> io::Result<Option<Arc<Loopback>>> {
        let mut loopback = self.loopback.lock();
        if loopback.is_none()
            && let (Some(domain), Some(namespace)) = (self.sandbox.domain(), self.sandbox.new_loopback()?)
        {
            *loopback = Some(Arc::new(Loopback::new(domain.clone(), namespace)));
        }
        Ok(loopback.clone())
    }
}

fn tmp_folder(scratch: &Scratch) -> PathBuf {
    scratch.path().join("tmp")
}

fn is_in_layer(path: &Path, layers: &[Layer]) -> bool {
    layers.iter().any(|layer| path.starts_with(layer.target()))
}

/// The variables that send a cache into `tmp`, where it has no layer and so cannot be written.
fn moved_caches(workspace: &Workspace, cache_layers: &[Layer], tmp: &Path) -> Vec<(OsString, OsString)> {
    let mut variables = Vec::new();
    for (variable, cache) in cache_folders::movable_caches(&workspace.home) {
        if !is_in_layer(&cache, cache_layers) && !workspace.contains(&cache) {
            variables.push((variable.into(), tmp.join(".cache").join(variable.to_lowercase()).into()));
        }
    }
    variables
}

/// The part of a spec that says which paths can be read and written.
fn file_rules(workspace: &Workspace, reach: Reach, grants: &Grants, cache_layers: &[Layer]) -> Spec {
    let repository = workspace.repository();
    let repository = repository.as_ref();
    let is_owned_by_root = || workspace.project().metadata().is_ok_and(|found| found.uid() == 0);
    let mut spec = Spec {
        readable: match reach {
            Reach::ReadOnly => paths::for_reading(workspace, repository, grants),
            Reach::NoWrites | Reach::Project => vec!["/".into()],
        },
        sockets: grants.sockets.clone(),
        visible: paths::under_tmp(workspace, repository, grants),
        hidden: paths::except(paths::hidden(workspace), &grants.revealed),
        private: paths::except(workspace.private.clone(), &grants.revealed),
        obeys_modes: !(workspace.hidden.is_empty() && workspace.withheld.is_empty()) && is_owned_by_root(),
        ..Spec::default()
    };
    if reach == Reach::Project {
        spec.writable.extend(workspace.tops().map(PathBuf::from));
        // A granted path in a build cache is written in the cache's layer, like the rest of it.
        spec.writable.extend(grants.write.iter().filter(|path| !is_in_layer(path, cache_layers)).cloned());
        if grants.git {
            spec.writable.extend(paths::git_folders(repository));
        }
        if grants.has_real_caches() {
            spec.writable.extend(cache_folders::package_caches(&workspace.home));
        }
        spec.protected = paths::protected(workspace, repository, grants.git);
    }
    spec
}
