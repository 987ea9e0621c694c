//! A `.claude` folder, and the Markdown files in it.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::protocol::Notice;

const MOST_FILES: usize = 500;
const MOST_FOLDERS: usize = 500;
pub const FOLDER: &str = ".claude";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    Project,
}

/// A `.claude` folder that exists.
#[derive(Clone, Debug)]
pub struct Folder {
    pub path: PathBuf,
    pub owner: Owner,
}

/// Where the links among someone's files may lead.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub owner: Owner,
    pub root: &'a Path,
    /// The repository's top.
    pub top: &'a Path,
}

impl Bounds<'_> {
    /// The model can make a link in the project, so of the rest of the repository it gets only Markdown.
    pub fn admit(&self, real: &Path) -> bool {
        let is_in_repository = || real.starts_with(self.top) && (is_markdown(real) || real.is_dir());
        self.owner == Owner::User || real.starts_with(self.root) || is_in_repository()
    }
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

/// At any depth, in order. `notices` gets word of what is left out.
pub fn markdown_in(top: &Path, bounds: Bounds, notices: &mut Vec<Notice>) -> Vec<PathBuf> {
    let mut leave_out = |path: &Path, why: String| {
        let name = path.strip_prefix(bounds.root).unwrap_or(path).display().to_string();
        notices.push(Notice::LeftOut { name, why });
    };
    let mut files = Vec::new();
    let mut visited = HashSet::new();
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let real = match path.canonicalize() {
            Ok(real) => real,
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => continue,
            Err(error) => {
                leave_out(&path, error.to_string());
                continue;
            }
        };
        let is_folder = real.is_dir();
        if !is_folder && !is_markdown(&path) {
            continue;
        }
        if files.len() == MOST_FILES || visited.len() == MOST_FOLDERS {
            leave_out(&path, format!("only the first {MOST_FILES} in {} are read", top.display()));
            break;
        }
        if !bounds.admit(&real) {
            leave_out(&path, "its link leads out of the project".into());
        } else if !is_folder {
            files.push(path);
        } else if visited.insert(real) {
            match path.read_dir() {
                Ok(entries) => {
                    let mut inner: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
                    // Such as the `._x.md` that macOS leaves beside a copied file.
                    inner.retain(|each| !each.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
                    inner.sort();
                    pending.extend(inner.into_iter().rev());
                }
                Err(error) => leave_out(&path, error.to_string()),
            }
        }
    }
    files
}
