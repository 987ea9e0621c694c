//! A delegate's fork: a draft of its parent's view. Work that does not land is kept as a patch. Everything here blocks.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::draft::{DraftFolder, peek};
use super::drafting::Draft;
use super::handle::View;
use super::tmp::write_unrecorded;
use super::views::Views;
use crate::change::{self, Change, Node, patch};
use crate::protocol::{AgentId, Events};

pub struct Fork {
    views: Arc<Views>,
    draft: Draft,
    folder: DraftFolder,
}

/// Work that has not landed.
pub struct KeptWork {
    /// In the session's folder, which the model cannot read.
    pub file: PathBuf,
    /// Beside it, if there are changes outside the project.
    pub outside_file: Option<PathBuf>,
    /// What a patch cannot hold, such as a file over the size limit.
    pub left_out: Vec<String>,
    /// What the model's copy lacks: those, and all outside the project.
    pub not_shared: Vec<String>,
    /// Each file that conflicts, with its parts that do.
    pub clashes: String,
    /// For the model. It fits the parent's files as they are now, and marks the conflicts in them.
    patch: Vec<u8>,
}

impl Fork {
    /// `parent` is one of `views`.
    pub fn open(views: &Views, parent: &View, agent: AgentId, events: Events) -> io::Result<Self> {
        let folder = DraftFolder::of_fork(views.session(), agent);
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
        let review = self.draft.review();
        let Some(mut kept) = keep(&self.folder, &review.changes)? else {
            self.folder.remove();
            return Ok(None);
        };
        // Only now, because what cannot be merged by lines gives way to the parent's version.
        if !review.conflicts.is_empty() && self.draft.take_in_conflicts().is_ok() {
            let marked = self.draft.review().changes;
            kept.patch = patch_of(&marked)?;
            for change in marked.iter().filter(|change| review.conflicts.contains(&change.path)) {
                kept.clashes += &format!("{}:\n{}", change.name(), change::merge::marked_parts(&change.after));
            }
        }
        self.folder.remove();
        Ok(Some(kept))
    }
}

fn fits_in_patch(change: &Change) -> bool {
    change.is_captured() && change.path.is_relative()
}

fn patch_of(changes: &[Change]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for change in change::listed(changes).iter().filter(|change| fits_in_patch(change)) {
        patch::write(&mut text, change)?;
    }
    Ok(text)
}

fn write_durably(file: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::write(file, bytes)?;
    fs::File::open(file)?.sync_all()
}

fn keep(folder: &DraftFolder, changes: &[Change]) -> io::Result<Option<KeptWork>> {
    let changes = change::listed(changes);
    if changes.is_empty() {
        return Ok(None);
    }
    let file = folder.path().with_extension("patch");
    let patch = patch_of(&changes)?;
    write_durably(&file, &patch)?;
    Ok(Some(KeptWork {
        file,
        outside_file: keep_outside(folder, &changes)?,
        left_out: changes.iter().filter(|change| !change.is_captured()).map(Change::name).collect(),
        not_shared: changes.iter().filter(|change| !fits_in_patch(change)).map(Change::name).collect(),
        clashes: String::new(),
        patch,
    }))
}

/// No patch reaches above the folder in which it is applied, so those in `--add-dir` folders get one of their own.
fn keep_outside(folder: &DraftFolder, changes: &[Change]) -> io::Result<Option<PathBuf>> {
    let from_root =
        |change: &Change| Some(Change { path: change.path.strip_prefix("/").ok()?.into(), ..change.clone() });
    let patch = patch_of(&changes.iter().filter_map(from_root).collect::<Vec<_>>())?;
    if patch.is_empty() {
        return Ok(None);
    }
    let file = folder.path().with_extension("outside.patch");
    write_durably(&file, &patch)?;
    Ok(Some(file))
}

/// Turns the forks that a kill has left into patches. The caller holds the session's lock.
pub fn salvage_forks(session: &Path, direct: &View) -> Vec<KeptWork> {
    let salvage = |folder: &DraftFolder| {
        let has_landed = folder.applying().is_some_and(|applying| applying.is_done);
        let changes = if has_landed { Vec::new() } else { peek(folder, direct.tree()).ok()? };
        // A `.env` file that the delegate has made is in no file of the project, but the model may read the patch.
        direct.contents().secrets().learn_from(&changes);
        let kept = keep(folder, &changes).ok()?;
        folder.remove();
        kept
    };
    DraftFolder::of_forks(session).iter().filter_map(salvage).collect()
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
