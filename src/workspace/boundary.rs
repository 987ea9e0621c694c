//! Which paths the agent may touch.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::location::{self, Location, Mount, TmpFolder};
use super::repository::Repository;
use super::withheld::Withheld;
use crate::config::{Config, PathPattern, Rule};
use crate::text;

/// Under the home folder.
const CREDENTIAL_STORES: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".password-store",
    ".terraform.d/credentials.tfrc.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".cache/huggingface/token",
    ".config/gh",
    ".config/gcloud",
    ".config/git/credentials",
    ".config/rclone",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".local/share/keyrings",
    ".claude",
    ".claude.json",
    ".codex",
    ".bash_history",
    ".zsh_history",
];
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Moves or removes the entry itself, so a link at the end is not followed.
    Unlink,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Malformed(String),
    Forbidden(String),
}

/// Why a path may not change.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unwritable {
    #[error("only git commands write in .git")]
    Git,
    #[error(".belay holds the settings that bind the agent")]
    Settings,
    #[error("the settings in .claude bind the agent, so only the user changes them")]
    ClaudeSettings,
    #[error("only {} may (--writable)", text::list_some(.0, 8))]
    NotListed(Vec<PathPattern>),
}

/// A path has a *name*, relative inside the project and absolute elsewhere, by which rules, tools
/// and the record know it.
#[derive(Clone)]
pub struct Workspace {
    root: PathBuf,
    pub further: Vec<PathBuf>,
    pub home: PathBuf,
    /// Credential stores and Belay's own folders.
    pub private: Vec<PathBuf>,
    pub hidden: Vec<PathPattern>,
    pub withheld: Withheld,
    /// The names of the project's `.claude` folder and its settings files. All else in that folder may change.
    claude_settings: Vec<PathBuf>,
    /// A path must match a pattern of each list.
    writable: Vec<Vec<PathPattern>>,
    mounts: Vec<Mount>,
    /// Only the deny rules and `--writable` bound it.
    is_unconfined: bool,
}

impl Workspace {
    pub fn new(config: &Config) -> Self {
        let Config { settings, dirs, .. } = config;
        let stores = CREDENTIAL_STORES.iter().map(|store| dirs.home.join(store));
        let mut private: Vec<_> = stores.chain([dirs.config.clone(), dirs.state.clone()]).collect();
        // Someone who starts Belay inside such a folder means to work there.
        private
            .retain(|path| !std::iter::once(&config.root).chain(&settings.add_dirs).any(|top| top.starts_with(path)));
        if settings.unconfined {
            private.clear();
        }
        let hiding = settings.deny.iter().filter(|rule| rule.names("read_file") && rule.tool != Rule::READ);
        let binding = config.claude.binding_paths(&config.root);
        let lists = [&settings.writable, &settings.also_writable];
        Self {
            root: config.root.clone(),
            further: settings.add_dirs.iter().filter(|folder| !folder.starts_with(&config.root)).cloned().collect(),
            home: dirs.home.clone(),
            private,
            hidden: hiding.filter_map(Rule::paths).collect(),
            withheld: Withheld::new(&config.root, &settings.deny),
            claude_settings: binding.iter().map(|path| config.shown(path).into()).collect(),
            writable: lists.into_iter().filter(|list| !list.is_empty()).cloned().collect(),
            mounts: Vec::new(),
            is_unconfined: settings.unconfined,
        }
    }

    pub fn is_unconfined(&self) -> bool {
        self.is_unconfined
    }

    /// The same boundaries, over the overlays of a fork.
    pub fn mounted(&self, mounts: Vec<Mount>) -> Self {
        Self { mounts, ..self.clone() }
    }

    /// The files as commands see them. `--writable` does not bind their temporary folder, nor is it private.
    pub fn with_tmp(&self, tmp: &TmpFolder) -> Self {
        let mut workspace = Self { writable: Vec::new(), ..self.clone() };
        let in_place = |guest: &PathBuf| Mount { target: guest.clone(), access: guest.clone() };
        workspace.mounts.extend(tmp.guests.iter().map(in_place));
        workspace.mounts.push(tmp.mount.clone());
        workspace.private.retain(|folder| !tmp.mount.target.starts_with(folder));
        workspace
    }

    /// The project's path as commands and people see it. To reach a file, use `locate`.
    pub fn project(&self) -> &Path {
        &self.root
    }

    /// The path that commands and people know a name by.
    pub fn absolute(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn locate(&self, name: &Path) -> Location {
        let absolute = self.absolute(name);
        let under =
            |mount: &Mount| Some(Location::folder(&mount.access).join(absolute.strip_prefix(&mount.target).ok()?));
        self.mounts.iter().find_map(under).unwrap_or_else(|| Location::direct(&absolute))
    }

    /// The same as `locate(name).path()`. A command looks up a hundred paths, and nearly all of them are plain.
    pub fn path_of(&self, name: &Path) -> PathBuf {
        let absolute = self.absolute(name);
        if !location::is_plain_absolute(&absolute) {
            return self.locate(name).path();
        }
        self.mounts.iter().find_map(|mount| mount.path_of_plain(&absolute)).unwrap_or(absolute)
    }

    /// The name of a path that was found by walking from a location.
    pub fn name_of_found<'a>(&self, found: &'a Path) -> Cow<'a, Path> {
        for mount in &self.mounts {
            if let Ok(rest) = found.strip_prefix(&mount.access) {
                return Cow::Owned(self.name(&mount.target.join(rest)).into());
            }
        }
        Cow::Borrowed(self.name(found))
    }

    pub fn repository(&self) -> Option<Repository> {
        Repository::around(&self.root)
    }

    /// Whether anything stands there, be it a link that leads nowhere.
    pub fn has_entry(&self, name: &Path) -> bool {
        self.path_of(name).symlink_metadata().is_ok()
    }

    pub fn is_top(&self, name: &Path) -> bool {
        self.tops().any(|top| self.name(top) == name)
    }

    pub fn tops(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&self.root).chain(&self.further).map(PathBuf::as_path)
    }

    pub fn contains(&self, absolute: &Path) -> bool {
        self.tops().any(|top| absolute.starts_with(top))
    }

    /// The name by which Belay knows a path: relative inside the project, absolute elsewhere.
    pub fn name<'a>(&self, absolute: &'a Path) -> &'a Path {
        absolute.strip_prefix(&self.root).unwrap_or(absolute)
    }

    /// The name of a path that the user has typed. A link at its end is not followed.
    pub fn name_of_given(&self, path: &Path) -> PathBuf {
        let absolute = self.absolute(path);
        self.name(&self.follow(&absolute, false).unwrap_or(absolute)).to_owned()
    }

    /// The name of the real path that `given` leads to, with no link and no `..` left in it.
    pub fn resolve(&self, given: &str, access: Access) -> Result<PathBuf, Refusal> {
        let real = self.real_path(given, access)?;
        if !self.contains(&real) && !self.is_unconfined {
            return Err(self.refuse_as_outside(given, &real));
        }
        self.admit(given, &real, access)
    }

    fn as_written(&self, given: &str) -> PathBuf {
        given.strip_prefix("~/").map_or_else(|| self.root.join(given), |rest| self.home.join(rest))
    }

    /// Absolute, wherever it lies.
    pub fn real_path(&self, given: &str, access: Access) -> Result<PathBuf, Refusal> {
        if given.contains('\0') || given.len() > 4096 {
            return Err(Refusal::Malformed("it is not a possible file name".into()));
        }
        self.follow(&self.as_written(given), access != Access::Unlink)
            .ok_or_else(|| Refusal::Malformed(format!("{given} leads into a loop of links")))
    }

    pub fn refuse_as_outside(&self, given: &str, real: &Path) -> Refusal {
        let leads = if real == Path::new(given) { "is".into() } else { format!("leads to {},", real.display()) };
        Refusal::Forbidden(format!(
            "{given} {leads} outside the project. Use a path inside {}; only the user can add a folder (--add-dir)",
            self.root.display()
        ))
    }

    /// The name of `real`, which `given` leads to, unless it is hidden or may not change.
    pub fn admit(&self, given: &str, real: &Path, access: Access) -> Result<PathBuf, Refusal> {
        let name = self.name(real);
        let written: PathBuf = self.as_written(given).components().collect();
        if self.is_hidden(name) || self.is_hidden(self.name(&written)) {
            return Err(Refusal::Forbidden(format!("{given} is hidden from every tool, by a deny rule or as private")));
        }
        match self.why_unwritable(name).filter(|_| access != Access::Read) {
            Some(why) => Err(Refusal::Forbidden(format!("{given} may not change: {why}"))),
            None => Ok(name.to_owned()),
        }
    }

    pub fn is_hidden(&self, name: &Path) -> bool {
        let absolute = self.root.join(name);
        self.is_private(&absolute)
            || self.withheld.hides(name, &absolute)
            || self.hidden.iter().any(|pattern| self.matches(pattern, name))
    }

    pub fn is_private(&self, absolute: &Path) -> bool {
        // Bytes first: this runs for every file of a walk, and comparing components is slow.
        let bytes = absolute.as_os_str().as_encoded_bytes();
        self.private
            .iter()
            .any(|path| bytes.starts_with(path.as_os_str().as_encoded_bytes()) && absolute.starts_with(path))
    }

    pub fn matches(&self, pattern: &PathPattern, name: &Path) -> bool {
        pattern.matches(name) || (pattern.fixed_part().is_absolute() && pattern.matches(&self.root.join(name)))
    }

    pub fn limits_writes(&self) -> bool {
        !self.writable.is_empty()
    }

    /// Whether this path, or something under it, may change.
    pub fn may_hold_writable(&self, name: &Path) -> bool {
        self.writable.iter().all(|list| {
            list.iter().any(|pattern| self.matches(pattern, name) || pattern.fixed_part().starts_with(name))
        })
    }

    pub fn claude_settings(&self) -> &[PathBuf] {
        if self.is_unconfined { &[] } else { &self.claude_settings }
    }

    pub fn is_claude_setting(&self, name: &Path) -> bool {
        self.claude_settings().iter().any(|each| each.as_os_str().eq_ignore_ascii_case(name))
    }

    pub fn why_unwritable(&self, name: &Path) -> Option<Unwritable> {
        // Case is ignored because some file systems ignore it.
        let is_under = |folder: &str| !self.is_unconfined && name.iter().any(|part| part.eq_ignore_ascii_case(folder));
        if is_under(".git") {
            return Some(Unwritable::Git);
        }
        if is_under(".belay") {
            return Some(Unwritable::Settings);
        }
        if self.is_claude_setting(name) {
            return Some(Unwritable::ClaudeSettings);
        }
        let list = self.writable.iter().find(|list| !list.iter().any(|pattern| self.matches(pattern, name)))?;
        Some(Unwritable::NotListed(list.clone()))
    }

    /// Resolves the links and `..` in an absolute path as the kernel would for a command, also where
    /// it does not exist yet. `None` for a loop.
    pub fn follow(&self, path: &Path, last_too: bool) -> Option<PathBuf> {
        let parts = |path: &Path| path.components().map(|part| part.as_os_str().to_owned()).collect::<Vec<_>>();
        // An overlay stays where it was mounted, whatever becomes of the way there.
        let in_overlay = path
            .strip_prefix(&self.root)
            .ok()
            .filter(|_| self.mounts.iter().any(|mount| mount.target == self.root && mount.access != self.root));
        let mut real = if in_overlay.is_some() { self.root.clone() } else { PathBuf::new() };
        let mut rest = VecDeque::<OsString>::from(parts(in_overlay.unwrap_or(path)));
        let mut links = 0;
        while let Some(part) = rest.pop_front() {
            match Path::new(&part).components().next() {
                Some(Component::ParentDir) => _ = real.pop(),
                Some(Component::CurDir) | None => {}
                Some(_) => real.push(part),
            }
            if (last_too || !rest.is_empty())
                && let Ok(target) = self.path_of(&real).read_link()
            {
                links += 1;
                if links > MOST_LINKS {
                    return None;
                }
                real.pop();
                for part in parts(&target).into_iter().rev() {
                    rest.push_front(part);
                }
            }
        }
        Some(real)
    }
}

#[cfg(test)]
impl Workspace {
    pub fn moved_to(&self, root: PathBuf) -> Self {
        Self { root, ..self.clone() }
    }

    pub fn at(root: &Path) -> Self {
        Self {
            root: root.into(),
            home: "/home/someone".into(),
            further: Vec::new(),
            private: Vec::new(),
            hidden: Vec::new(),
            withheld: Withheld::default(),
            claude_settings: Vec::new(),
            writable: Vec::new(),
            is_unconfined: false,
            mounts: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_quick_way_to_a_path_agrees_with_the_careful_one() {
        let mount = |target: &str, access: &str| Mount { target: target.into(), access: access.into() };
        let mounts = [mount("/top/project", "/layer/."), mount("//other/./", "/second"), mount("/", "/third")];
        let inside = ["", ".", "a", "a/b", "a/", "a//b", "a/../b", "../b", "../../../b"];
        let outside = ["/", "//top/project/a", "/top", "/top/project2/a", "/top/project", "/other", "/other/a"];
        for count in 0..=mounts.len() {
            let workspace = Workspace::at(Path::new("/top/project")).mounted(mounts[..count].into());
            for name in inside.iter().chain(&outside).map(Path::new) {
                assert_eq!(workspace.path_of(name).as_os_str(), workspace.locate(name).path().as_os_str(), "{name:?}");
            }
        }
    }

    #[test]
    fn links_are_judged_by_where_they_lead() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        for (target, link) in [("a/b", "deep"), ("../nowhere", "dangling"), ("loop", "loop"), (".git", "alias")] {
            symlink(target, root.join(link)).unwrap();
        }
        let workspace = Workspace::at(&root);
        assert_eq!(workspace.resolve("deep/../new", Access::Write), Ok("a/new".into()));
        assert_eq!(workspace.resolve("dangling", Access::Unlink), Ok("dangling".into()));
        for path in ["dangling", "missing/../../x", "../project2/x", "alias/config", ".belay/config.toml"] {
            assert!(matches!(workspace.resolve(path, Access::Write), Err(Refusal::Forbidden(_))), "{path}");
        }
        assert!(matches!(workspace.resolve("loop", Access::Read), Err(Refusal::Malformed(_))));
    }
}
