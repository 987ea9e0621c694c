//! The user's formatter or linter. Its complaints go back to the model, but the edit stands.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::Config;
use crate::protocol::Notice;
use crate::shell::placeholder::{self, PLACEHOLDER};
use crate::workspace::Workspace;

pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The command lines to run for these files, or why one cannot run.
pub fn lines(config: &Config, workspace: &Workspace, edited: &[PathBuf]) -> Vec<Result<String, Notice>> {
    let Some(hooks) = &config.settings.after_edit else { return Vec::new() };
    let mut lines = Vec::new();
    for name in edited {
        let mut file = name.to_string_lossy().into_owned();
        // Programs take these for an option, or for a file of options.
        if file.starts_with(['-', '+', '@']) {
            file.insert_str(0, "./");
        }
        for (_, command) in hooks.0.iter().filter(|(pattern, _)| workspace.matches(pattern, name)) {
            let line = if command.contains(PLACEHOLDER) {
                placeholder::fill(command, &file)
            } else {
                placeholder::fill(&format!("{} {PLACEHOLDER}", command.trim_end()), &file)
            };
            lines.push(line.map_err(|why| Notice::AfterEditRefused { name: file.clone(), why: why.to_string() }));
        }
    }
    lines
}
