//! The allow rules that the user saved for a project. They live in the state folder, where neither
//! the agent nor a repository's author can write.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::config::{Dirs, Rule};

const FILE: &str = "allowed-rules";

#[derive(Clone)]
pub struct Saved {
    folder: PathBuf,
}

impl Saved {
    pub fn at(project_state: &Path) -> Self {
        Self { folder: project_state.into() }
    }

    /// One a line. A line that is no rule allows nothing.
    pub fn read(&self) -> Vec<Rule> {
        std::fs::read_to_string(self.folder.join(FILE))
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.parse().ok())
            .collect()
    }

    /// Reads afresh, so that what another Belay saved meanwhile stays.
    pub fn update(&self, change: impl FnOnce(&mut Vec<Rule>)) -> io::Result<()> {
        let mut rules = self.read();
        change(&mut rules);
        Dirs::create_private(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        rules.iter().try_for_each(|rule| writeln!(file, "{rule}"))?;
        file.persist(self.folder.join(FILE))?;
        Ok(())
    }
}
