//! The messages that the user has sent in this project, kept in a file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::config::Dirs;

const MOST_REMEMBERED: usize = 1000;
const MOST_REMEMBERED_BYTES: usize = 20_000;

#[derive(Default)]
pub struct History {
    file: PathBuf,
    /// Read when first wanted.
    messages: Option<Vec<String>>,
}

impl History {
    pub fn new(file: PathBuf) -> Self {
        Self { file, messages: None }
    }

    /// Oldest first.
    pub fn messages(&mut self) -> &mut Vec<String> {
        self.messages.get_or_insert_with(|| {
            let saved = std::fs::read_to_string(&self.file).unwrap_or_default();
            let mut newest: Vec<String> =
                saved.lines().rev().filter_map(|line| serde_json::from_str(line).ok()).take(MOST_REMEMBERED).collect();
            newest.reverse();
            newest
        })
    }

    pub fn remember(&mut self, message: &str) {
        if message.len() > MOST_REMEMBERED_BYTES || self.messages().last().is_some_and(|last| last == message) {
            return;
        }
        self.messages().push(message.into());
        // The history is a convenience: a state folder that cannot be written is reported by the task.
        let _ = self.append_to_file(message);
    }

    fn append_to_file(&self, message: &str) -> io::Result<()> {
        if let Some(folder) = self.file.parent() {
            let _ = Dirs::create_private(folder);
        }
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.file)?;
        file.write_all(format!("{}\n", serde_json::json!(message)).as_bytes())
    }
}
