//! Where a session's attempts lie. Each is a draft's folder, and one small file says which is the session's draft.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::mark::write_mark;
use crate::protocol::TaskId;
use crate::sandbox::scratch::remove_tree;

const CHOSEN: &str = "chosen";

#[derive(Clone)]
pub struct AttemptFolders(PathBuf);

fn name_of(task: TaskId, number: u32) -> String {
    format!("{task}-{number}")
}

fn parse(name: &str) -> Option<(TaskId, u32)> {
    let (task, number) = name.split_once('-')?;
    Some((task.parse().ok()?, number.parse().ok()?))
}

impl AttemptFolders {
    pub fn in_session(session: &Path) -> Self {
        Self(session.join("attempts"))
    }

    pub fn path(&self, task: TaskId, number: u32) -> PathBuf {
        self.0.join(name_of(task, number))
    }

    fn all(&self) -> Vec<(TaskId, u32)> {
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| parse(entry.file_name().to_str()?)).collect()
    }

    pub fn newest_task(&self) -> Option<TaskId> {
        self.all().into_iter().map(|(task, _)| task).max()
    }

    /// The task of the newest attempts, if the one with this number is still there.
    pub fn task_with(&self, number: u32) -> Option<TaskId> {
        self.newest_task().filter(|&task| self.path(task, number).exists())
    }

    /// Those of the newest attempts that are still there, in order.
    pub fn numbers(&self) -> Vec<u32> {
        let mut all = self.all();
        all.sort_unstable();
        let newest = all.last().map(|(task, _)| *task);
        all.into_iter().filter(|(task, _)| Some(*task) == newest).map(|(_, number)| number).collect()
    }

    /// From its choice on, the session's draft lies in that attempt's folder, whatever becomes of it.
    pub fn chosen(&self) -> Option<(TaskId, u32)> {
        parse(&fs::read_to_string(self.0.join(CHOSEN)).ok()?)
    }

    /// By one rename, so that a crash leaves the one draft or the other.
    pub fn choose(&self, task: TaskId, number: u32) -> io::Result<()> {
        write_mark(&self.0, CHOSEN, name_of(task, number).as_bytes())
    }

    fn unchosen(&self) -> Vec<(TaskId, u32)> {
        let mut all = self.all();
        if !all.is_empty() {
            let chosen = self.chosen();
            all.retain(|each| Some(*each) != chosen);
        }
        all
    }

    pub fn has_unchosen(&self) -> bool {
        !self.unchosen().is_empty()
    }

    pub fn remove_unchosen(&self) {
        for (task, number) in self.unchosen() {
            remove_tree(&self.path(task, number));
        }
    }
}
