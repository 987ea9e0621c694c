//! The flag that widens a workspace.

use std::path::Path;

use crate::shell;

/// The nearest folder at or above `path`.
pub fn folder_to_add(path: &Path) -> &Path {
    path.ancestors().find(|each| each.is_dir()).unwrap_or(path)
}

/// The flag that makes that folder part of the project.
pub fn add_dir_flag(path: &Path) -> String {
    format!("--add-dir {}", shell::quote(&folder_to_add(path).to_string_lossy()))
}
