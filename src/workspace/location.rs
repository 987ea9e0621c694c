//! Where Belay finds a path. In a fork, that is not where a command finds it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// An overlay that commands see at `target`, and that Belay reaches through `access`.
#[derive(Clone, Debug)]
pub struct Mount {
    pub target: PathBuf,
    pub access: PathBuf,
}

impl Mount {
    /// Where Belay reaches a plain absolute path, if it lies in this overlay.
    pub(super) fn path_of_plain(&self, absolute: &Path) -> Option<PathBuf> {
        if !is_plain_absolute(&self.target) {
            return Some(self.access.join(absolute.strip_prefix(&self.target).ok()?));
        }
        let rest = absolute.as_os_str().as_bytes().strip_prefix(self.target.as_os_str().as_bytes())?;
        let below = if rest.is_empty() { rest } else { rest.strip_prefix(b"/")? };
        Some(self.access.join(OsStr::from_bytes(below)))
    }
}

/// The temporary folder that a view's commands share.
pub struct TmpFolder {
    pub mount: Mount,
    /// Folders of the user's that commands see inside it, such as a project that lies in `/tmp`.
    pub guests: Vec<PathBuf>,
}

impl TmpFolder {
    pub fn holds(&self, absolute: &Path) -> bool {
        absolute.starts_with(&self.mount.target) && !self.guests.iter().any(|guest| absolute.starts_with(guest))
    }

    pub fn holds_all_of(&self, absolute: &Path) -> bool {
        self.holds(absolute) && !self.guests.iter().any(|guest| guest.starts_with(absolute))
    }
}

/// A path in two parts: links are followed on the way to the anchor, and never below it.
/// The part below has plain names only, so it cannot lead out of the anchor.
#[derive(Clone, Debug)]
pub struct Location {
    anchor: PathBuf,
    below: PathBuf,
}

impl Location {
    pub fn folder(anchor: impl Into<PathBuf>) -> Self {
        Self { anchor: anchor.into(), below: PathBuf::new() }
    }

    /// For an absolute path outside any overlay.
    pub fn direct(absolute: &Path) -> Self {
        let bytes = absolute.as_os_str().as_bytes();
        Self::folder("/").join(OsStr::from_bytes(bytes.strip_prefix(b"/").unwrap_or(bytes)))
    }

    /// This location is the root for `relative`: neither `/` nor `..` leads above it.
    pub fn join(&self, relative: impl AsRef<Path>) -> Self {
        if is_plain(relative.as_ref()) {
            return Self { anchor: self.anchor.clone(), below: self.below.join(relative) };
        }
        let mut inner = PathBuf::new();
        for part in relative.as_ref().components() {
            match part {
                Component::Normal(name) => inner.push(name),
                Component::ParentDir => _ = inner.pop(),
                Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
            }
        }
        // Collected anew, because joining the empty path would leave a slash at the end.
        Self { anchor: self.anchor.clone(), below: self.below.iter().chain(&inner).collect() }
    }

    pub fn with_file_name(&self, name: &str) -> Self {
        let below = self.below.parent().map(Path::to_owned).unwrap_or_default();
        Self { anchor: self.anchor.clone(), below }.join(name)
    }

    pub fn anchor(&self) -> &Path {
        &self.anchor
    }

    pub fn below(&self) -> &Path {
        &self.below
    }

    /// For the calls that take a plain path.
    pub fn path(&self) -> PathBuf {
        self.anchor.join(&self.below)
    }
}

/// Whether it has only names, with one slash between them. Nearly every path does, and a scan locates each file,
/// for which taking paths apart is too slow.
fn is_plain(relative: &Path) -> bool {
    let bytes = relative.as_os_str().as_bytes();
    let mut start = 0;
    for end in memchr::memchr_iter(b'/', bytes).chain([bytes.len()]) {
        if matches!(&bytes[start..end], b"" | b"." | b"..") {
            return false;
        }
        start = end + 1;
    }
    true
}

pub(super) fn is_plain_absolute(path: &Path) -> bool {
    path.as_os_str().as_bytes().strip_prefix(b"/").is_some_and(|rest| is_plain(OsStr::from_bytes(rest).as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_above_what_it_is_joined_to() {
        let top = Location::folder("/anchor").join("top");
        for name in ["a/b", "/a/b", "../../a/b", "a/../../a/./b", "a/c/../b/", "a/b/", "a//b", "a/b/."] {
            assert_eq!(top.join(name).path().as_os_str(), "/anchor/top/a/b", "{name}");
        }
        assert_eq!(top.with_file_name("../../other").path(), Path::new("/anchor/other"));
    }
}
