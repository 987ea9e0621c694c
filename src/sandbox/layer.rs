//! Copy-on-write layers. Each is mounted once, and every command that uses it is given that same mount.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::handles::{Handles, KernelObject};
use super::host::require_platform;
use super::platform::{LayerFolders, Mount};
use super::scratch::Scratch;
use super::spec::{LayerHandles, PlacedLayer};

/// For `EOVERFLOW`: an ordinary user's layer cannot copy what has an owner that its domain does not know.
pub const FOREIGN_OWNER_ADVICE: &str = "A draft cannot change what belongs to another user or group, nor anything in \
    such a folder. The user can give it their own with chown or chgrp, or leave the draft with /mode.";

/// It stays mounted, and its upper folder stays on disk, until its last clone is dropped.
#[derive(Clone)]
pub struct Layer(Arc<Mounted>);

struct Mounted {
    target: PathBuf,
    folders: LayerFolders,
    mount: Mount,
    below: Option<Layer>,
    /// Comes last, so that the folders outlast the mount.
    _scratch: Arc<Scratch>,
}

/// A layer that is yet to be mounted.
pub struct LayerRequest {
    pub target: PathBuf,
    /// What shows through it. Without one, the folder at `target` does.
    pub below: Option<Layer>,
    /// An upper folder that outlasts the layer, and may hold what an earlier one wrote.
    pub kept_upper: Option<PathBuf>,
}

impl LayerRequest {
    fn make_folders(&self, scratch: &Scratch) -> io::Result<LayerFolders> {
        let folders = LayerFolders {
            lower: self.below.as_ref().map_or(&self.target, |below| &below.0.folders.mount_point).clone(),
            upper: self.kept_upper.clone().unwrap_or_else(|| scratch.path().join("upper")),
            work: scratch.path().join("work"),
            mount_point: scratch.path().join("mount"),
        };
        for folder in [&folders.upper, &folders.work, &folders.mount_point] {
            fs::create_dir_all(folder)?;
        }
        // The top of a layer takes its mode from the upper folder.
        let covered = self.below.as_ref().map_or(self.target.as_path(), Layer::access);
        fs::set_permissions(&folders.upper, covered.metadata()?.permissions())?;
        Ok(folders)
    }
}

impl Layer {
    /// Gives one result a request. The layers below them must all come from one earlier call.
    pub(super) fn mount_all(
        domain: &KernelObject,
        parent: &Arc<Scratch>,
        requests: Vec<LayerRequest>,
    ) -> io::Result<Vec<io::Result<Self>>> {
        let mut prepared = Vec::new();
        let mut all_folders = Vec::new();
        for request in &requests {
            let scratch = parent.child()?;
            let folders = request.make_folders(&scratch)?;
            all_folders.push(folders.clone());
            prepared.push((scratch, folders));
        }
        let base = requests.iter().find_map(|request| request.below.as_ref()).map(|below| &below.0.mount.holder);
        let mounts = require_platform()?.mount_layers(domain, base, all_folders)?;

        let mut layers = Vec::new();
        for ((request, (scratch, folders)), mount) in requests.into_iter().zip(prepared).zip(mounts) {
            let LayerRequest { target, below, .. } = request;
            layers.push(match mount {
                Ok(mount) => Ok(Self(Arc::new(Mounted { target, folders, mount, below, _scratch: scratch }))),
                Err(error) => Err(io::Error::other(format!("layering {}: {error}", target.display()))),
            });
        }
        Ok(layers)
    }

    /// The folder that it stands in for.
    pub fn target(&self) -> &Path {
        &self.0.target
    }

    /// Holds all that was written to it.
    pub fn upper(&self) -> &Path {
        &self.0.folders.upper
    }

    /// Where Belay itself reads and writes it. A name that was looked up there before goes on
    /// showing what it did, whatever is saved to the folder below, until `refresh` or the next command.
    pub fn access(&self) -> &Path {
        &self.0.mount.access
    }

    pub fn refresh(&self) -> io::Result<()> {
        require_platform()?.refresh(&self.0.mount)
    }

    pub(super) fn handles(&self, handles: &mut Handles) -> LayerHandles {
        let stack = std::iter::successors(self.0.below.as_ref(), |layer| layer.0.below.as_ref());
        LayerHandles {
            holder: handles.add(&self.0.mount.holder),
            folder: handles.add(&self.0.mount.folder),
            below: stack.map(|layer| handles.add(&layer.0.mount.folder)).collect(),
        }
    }

    pub(super) fn placed(&self, handles: &mut Handles) -> PlacedLayer {
        PlacedLayer { target: self.0.target.clone(), layer: self.handles(handles) }
    }
}
