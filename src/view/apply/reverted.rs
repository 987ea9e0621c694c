//! What came of a revert, and the words for it.

use std::io;
use std::path::PathBuf;

use crate::change::{self, Change};
use crate::protocol::{DraftNotice, Notice, Portion};
use crate::text;

#[derive(Debug, Default)]
pub struct Reverted {
    pub restored: Vec<Change>,
    /// Each path that could not be reverted, and why.
    pub refused: Vec<(PathBuf, String)>,
    /// What was left because nothing ties it to the agent.
    pub unattributed: Vec<Change>,
    /// Each file that was too large to store, and where it is now.
    pub set_aside: Vec<(PathBuf, PathBuf)>,
    /// The folders of a draft that hold an install, which no revert takes back.
    pub installs_kept: Vec<PathBuf>,
    /// Why this revert is not in the store.
    pub unkept: Option<io::Error>,
    /// Earlier changes of the session are no longer in the store.
    pub lacks_earlier: bool,
    pub is_undo: bool,
    /// Only some lines of one file were to go back.
    pub portion: Option<Portion>,
}

impl Reverted {
    fn names(&self) -> Vec<String> {
        change::listed(&self.restored).iter().map(Change::name).collect()
    }

    pub fn for_model(&self) -> Option<String> {
        let words =
            "The user reverted changes, or undid a revert, in these files; read them again before relying on them";
        (!self.restored.is_empty()).then(|| format!("{words}: {}.", text::list_some(self.names(), 20)))
    }

    pub fn is_whole(&self) -> bool {
        self.refused.is_empty() && !self.lacks_earlier
    }

    pub fn notices(&self) -> Vec<Notice> {
        let mut notices = Vec::new();
        if !self.restored.is_empty() {
            notices.push(Notice::Reverted { names: self.names(), is_undo: self.is_undo, portion: self.portion });
        }
        for change in change::listed(&self.restored).iter().filter(|change| change.is_uncertain() && !self.is_undo) {
            notices.push(Notice::RevertedUncertain(change.name()));
        }
        for (name, place) in &self.set_aside {
            notices.push(Notice::SetAside { name: name.display().to_string(), place: place.display().to_string() });
        }
        for (path, why) in &self.refused {
            notices.push(Notice::LeftAlone { name: path.display().to_string(), why: why.clone() });
        }
        if !self.unattributed.is_empty() {
            notices.push(Notice::NotTheAgents(change::listed(&self.unattributed).iter().map(Change::name).collect()));
        }
        notices.extend(self.unkept.as_ref().map(|error| Notice::RevertNotKept(error.to_string())));
        if self.lacks_earlier {
            notices.push(Notice::StoreGone);
        }
        if notices.is_empty() {
            notices.push(Notice::NothingToTakeBack);
        }
        if !self.installs_kept.is_empty() {
            let names = self.installs_kept.iter().map(|name| name.display().to_string()).collect();
            notices.push(Notice::Draft(DraftNotice::InstallStays { names }));
        }
        notices
    }
}
