//! The user's formatter or linter. Its complaints go back to the model, but the edit stands.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::Config;
use crate::shell;
use crate::workspace::Workspace;

pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The command lines to run for these files.
pub fn lines(config: &Config, workspace: &Workspace, edited: &[PathBuf]) -> Vec<String> {
    let Some(hooks) = &config.settings.after_edit else { return Vec::new() };
    let mut lines = Vec::new();
    for name in edited {
        let text = name.to_string_lossy();
        let file = shell::quote(&if text.starts_with('-') { format!("./{text}") } else { text.into() });
        for (_, command) in hooks.0.iter().filter(|(pattern, _)| workspace.matches(pattern, name)) {
            lines.push(if command.contains("{file}") {
                command.replace("{file}", &file)
            } else {
                format!("{command} {file}")
            });
        }
    }
    lines
}
