//! What one command may reach, as plain data that names no platform.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::handles::Handle;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    /// At the full level, a command has a file tree and a list of processes of its own.
    pub(super) is_isolated: bool,
    pub(super) network: Network,
    /// Each `connect` and `listen` waits for Belay's answer.
    pub(super) is_watched: bool,
    pub(super) readable: Vec<PathBuf>,
    pub(super) writable: Vec<PathBuf>,
    /// The host's Unix sockets that are open.
    pub(super) sockets: Vec<PathBuf>,
    /// Still there, although the private `/tmp` takes the place of the folder around them.
    pub(super) visible: Vec<PathBuf>,
    /// Read-only, although inside something writable.
    pub(super) protected: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
    /// Those of the hidden paths that must not be written either.
    pub(super) private: Vec<PathBuf>,
    /// These stand in for the project's folders, and the lists above apply to what they show.
    pub(super) project_layers: Vec<PlacedLayer>,
    /// These are always writable.
    pub(super) cache_layers: Vec<PlacedLayer>,
    pub(super) tmp: Tmp,
    /// At the partial level, one that writes nothing may otherwise change no file's mode, not even in its own `/tmp`.
    pub(super) may_change_modes: bool,
    /// A socket to Belay, which the command has as `INHERITED_DESCRIPTOR`.
    pub inherited: Option<Handle>,
    /// In bytes. Without it, the limit is the machine's memory.
    pub(super) memory: Option<u64>,
    /// To root, a hidden folder would look empty rather than closed, and git would commit that.
    pub(super) obeys_modes: bool,
}

impl Spec {
    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// Much like a real one, for a rehearsal.
    pub fn sample() -> Self {
        Self { is_isolated: true, readable: vec!["/".into()], ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Network {
    #[default]
    Nothing,
    Loopback(Handle),
    Host,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tmp {
    Folder(PathBuf),
    Layer(LayerHandles),
}

impl Default for Tmp {
    fn default() -> Self {
        Self::Folder(PathBuf::new())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlacedLayer {
    pub target: PathBuf,
    pub layer: LayerHandles,
}

/// A layer that is mounted already.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerHandles {
    pub holder: Handle,
    pub folder: Handle,
    /// The folders of the layers that it is stacked on, the nearest first.
    pub below: Vec<Handle>,
}
