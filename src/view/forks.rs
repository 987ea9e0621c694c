//! A delegate's fork: a draft of its parent's view. Work that does not land is kept as a patch. Everything here blocks.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::draft::{DraftFolder, peek};
use super::drafting::Draft;
use super::files::Tree;
use super::handle::View;
use super::tmp::write_unrecorded;
use super::views::Views;
use crate::change::{self, Change, Node, patch};
use crate::protocol::{AgentId, Events};

const FORKS: &str = "forks";

pub struct Fork {
    views: Arc<Views>,
    draft: Draft,
    folder: DraftFolder,
}

/// Work that has not landed.
pub struct KeptWork {
    /// In the session's folder, which the model cannot read.
    pub file: PathBuf,
    /// What a patch cannot hold, such as a file over the size limit.
    pub left_out: Vec<String>,
    patch: Vec<u8>,
}

impl Fork {
    /// `parent` is one of `views`.
    pub fn open(views: &Views, parent: &View, agent: AgentId, events: Events) -> io::Result<Self> {
        let folder = DraftFolder::at(views.session().join(FORKS).join(agent.to_string()));
        let draft = Draft::open_apart(parent, folder.clone()).inspect_err(|_| folder.remove())?;
        Ok(Self { views: Arc::new(views.for_fork(draft.clone(), events)), draft, folder })
    }

    pub fn views(&self) -> &Arc<Views> {
        &self.views
    }

    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    /// For when its work has landed, or there is none.
    pub fn remove(self) {
        self.folder.remove();
    }

    /// `None` where it has changed no file. After an error the fork stays on disk, and the next start tries again.
    pub fn keep_as_patch(self) -> io::Result<Option<KeptWork>> {
        keep(&self.folder, &self.draft.review().changes)
    }
}

fn keep(folder: &DraftFolder, changes: &[Change]) -> io::Result<Option<KeptWork>> {
    let changes = change::listed(changes);
    let mut kept = KeptWork { file: folder.path().with_extension("patch"), left_out: Vec::new(), patch: Vec::new() };
    for change in &changes {
        if change.is_captured() && change.path.is_relative() {
            patch::write(&mut kept.patch, change)?;
        } else {
            kept.left_out.push(change.name());
        }
    }
    if !changes.is_empty() {
        fs::write(&kept.file, &kept.patch)?;
        fs::File::open(&kept.file)?.sync_all()?;
    }
    folder.remove();
    Ok((!changes.is_empty()).then_some(kept))
}

/// Turns the forks that a kill has left into patches. The caller holds the session's lock.
pub fn salvage_forks(session: &Path, real: &Tree) -> Vec<KeptWork> {
    let salvage = |folder: &DraftFolder| {
        let has_landed = folder.applying().is_some_and(|applying| applying.is_done);
        let changes = if has_landed { Vec::new() } else { peek(folder, real).ok()? };
        keep(folder, &changes).ok()?
    };
    left_forks(session).iter().filter_map(salvage).collect()
}

pub fn has_left_forks(session: &Path) -> bool {
    !left_forks(session).is_empty()
}

fn left_forks(session: &Path) -> Vec<DraftFolder> {
    let entries = session.join(FORKS).read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).map(DraftFolder::at).collect()
}

impl KeptWork {
    /// Copies it to the view's temporary folder, and returns the path by which its commands know it.
    pub fn share_with(&self, view: &View) -> Option<PathBuf> {
        let (tmp, tree) = view.tmp()?;
        let path = tmp.mount.target.join(self.file.file_name()?);
        let name = tree.workspace().name(&path);
        let copy = Change::new(name, tree.read(name).ok()?, Node::file(0o600, self.patch.clone()));
        write_unrecorded(&tree, &[copy]).ok()?;
        Some(path)
    }
}
