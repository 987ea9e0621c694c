//! What a check's meaning needs from the project's files.

use std::path::{Path, PathBuf};

use crate::policy::words::is_in;

/// Paths are absolute.
pub trait Project {
    fn contains(&self, path: &Path) -> bool;
    fn text(&self, path: &Path) -> Option<String>;
    /// `None` where there are too many files to look through.
    fn test_files(&self) -> Option<&[PathBuf]>;
}

/// `name` is relative to the project.
pub fn is_test_file(name: &Path) -> bool {
    let stem = name.file_stem().unwrap_or_default().to_string_lossy();
    let in_camel_case = stem.ends_with("Test") || stem.ends_with("Tests");
    let name = name.to_string_lossy();
    in_camel_case || name.split(['/', '_', '.', '-']).any(|word| is_in("test tests Tests spec specs conftest", word))
}
