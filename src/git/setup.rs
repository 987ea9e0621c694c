//! The settings that git would use in a folder, with their includes, and who could have written each.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::access::Program;
use super::config::{GitConfig, normal_name};
use crate::workspace::Workspace;
use crate::workspace::repository::Repository;

/// As in git.
const MOST_DEPTH: usize = 10;
const MOST_FILES: usize = 200;
const MOST_FILE_BYTES: u64 = 4 << 20;
/// Settings whose value is a file that git reads.
const FILES: &[&str] = &[
    "core.excludesfile",
    "core.attributesfile",
    "mailmap.file",
    "blame.ignorerevsfile",
    "diff.orderfile",
    "gpg.ssh.allowedsignersfile",
];
/// The keys, in any section, of the programs that git runs even when it only reads.
const READING_PROGRAMS: &[&str] = &["clean", "smudge", "process", "textconv", "command", "external", "fsmonitor"];

/// From the most trusted down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Author {
    User,
    /// The project's own `.git/config`, which the sandbox guards.
    Repository,
    /// A command could have written it.
    Anyone,
}

struct Entry {
    name: String,
    value: String,
    author: Author,
}

pub struct Setup<'a> {
    workspace: &'a Workspace,
    repository: Option<Repository>,
    entries: Vec<Entry>,
    /// All that the user's own settings consist of or include, under whatever condition.
    files: Vec<PathBuf>,
    files_read: usize,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl<'a> Setup<'a> {
    pub fn read(workspace: &'a Workspace, folder: &Path) -> Self {
        let repository = Repository::around(folder);
        let mut setup =
            Self { workspace, repository: repository.clone(), entries: Vec::new(), files: Vec::new(), files_read: 0 };
        for file in setup.users_files() {
            setup.add_file(&file, setup.author_of(&file, Author::User), 0);
        }
        if let Some(Repository { git_dir, common_dir, .. }) = repository {
            let is_projects = workspace.repository().is_some_and(|own| own.common_dir == common_dir);
            let author = if is_projects { Author::Repository } else { Author::Anyone };
            setup.add_file(&common_dir.join("config"), author, 0);
            setup.add_file(&git_dir.join("config.worktree"), author, 0);
        }
        for number in 0..variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0) {
            let Some(name) = variable(&format!("GIT_CONFIG_KEY_{number}")) else { break };
            let value = variable(&format!("GIT_CONFIG_VALUE_{number}")).unwrap_or_default();
            setup.entries.push(Entry { name: normal_name(&name), value, author: Author::User });
        }
        setup
    }

    fn users_files(&self) -> Vec<PathBuf> {
        let home = &self.workspace.home;
        let mut files = Vec::new();
        if variable("GIT_CONFIG_NOSYSTEM").is_none() {
            files.push(variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()).into());
        }
        match variable("GIT_CONFIG_GLOBAL") {
            Some(file) => files.push(file.into()),
            None => files.extend([self.users_folder().join("config"), home.join(".gitconfig")]),
        }
        files
    }

    fn users_folder(&self) -> PathBuf {
        variable("XDG_CONFIG_HOME").map_or_else(|| self.workspace.home.join(".config"), PathBuf::from).join("git")
    }

    fn author_of(&self, file: &Path, includer: Author) -> Author {
        if self.is_in_project(file) { Author::Anyone } else { includer }
    }

    fn is_in_project(&self, path: &Path) -> bool {
        self.workspace.contains(path) || path.canonicalize().is_ok_and(|real| self.workspace.contains(&real))
    }

    fn add_file(&mut self, file: &Path, author: Author, depth: usize) {
        self.files_read += 1;
        let is_readable = file.metadata().is_ok_and(|found| found.is_file() && found.len() < MOST_FILE_BYTES);
        if depth > MOST_DEPTH || self.files_read > MOST_FILES || !is_readable {
            return;
        }
        if author < Author::Anyone {
            self.files.push(file.into());
        }
        let text = std::fs::read(file).unwrap_or_default();
        let folder = file.parent().unwrap_or(file);
        for setting in GitConfig::parse(&text).settings() {
            let value = String::from_utf8_lossy(&setting.value).into_owned();
            if !matches!((&*setting.section, &*setting.key), ("include" | "includeif", "path")) {
                self.entries.push(Entry { name: setting.dotted_name(), value, author });
                continue;
            }
            let included = folder.join(self.expanded(&value));
            let condition = setting.subsection.as_deref().map(String::from_utf8_lossy);
            let known = self.entries.len();
            self.add_file(&included, self.author_of(&included, author), depth + 1);
            if condition.is_some_and(|condition| !self.holds(&condition, folder)) {
                self.entries.truncate(known);
            }
        }
    }

    /// The condition of an `includeIf` in a file in `folder`.
    fn holds(&self, condition: &str, folder: &Path) -> bool {
        let (Some(repository), Some((kind, pattern))) = (&self.repository, condition.split_once(':')) else {
            return false;
        };
        let matches = |pattern: &str, text: &Path| {
            let pattern = if pattern.ends_with('/') { format!("{pattern}**") } else { pattern.into() };
            let glob = GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(kind == "gitdir/i").build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(text))
        };
        match kind {
            "gitdir" | "gitdir/i" => {
                let real = |folder: &Path| folder.canonicalize().unwrap_or(folder.into()).display().to_string();
                let pattern = match pattern.split_once('/') {
                    Some(("~", rest)) => format!("{}/{rest}", real(&self.workspace.home)),
                    Some((".", rest)) => format!("{}/{rest}", real(folder)),
                    Some(("", _)) => pattern.into(),
                    _ => format!("**/{pattern}"),
                };
                matches(&pattern, &repository.git_dir)
            }
            "onbranch" => repository.branch().is_some_and(|branch| matches(pattern, branch.as_ref())),
            "hasconfig" => {
                // The repository's own file has not been read yet.
                let text = std::fs::read(repository.common_dir.join("config")).unwrap_or_default();
                let config = GitConfig::parse(&text);
                let mut addresses =
                    config.settings().iter().filter(|each| each.section == "remote" && each.key == "url");
                let Some(pattern) = pattern.strip_prefix("remote.*.url:") else { return false };
                addresses.any(|each| matches(pattern, String::from_utf8_lossy(&each.value).as_ref().as_ref()))
            }
            _ => false,
        }
    }

    pub fn expanded(&self, path: &str) -> PathBuf {
        let in_home = ["~/", "$HOME/"].iter().find_map(|home| path.strip_prefix(home));
        in_home.map_or_else(|| path.into(), |rest| self.workspace.home.join(rest))
    }

    /// Adds a setting that the command makes itself.
    pub fn set(&mut self, name: &str, value: &str) {
        self.entries.push(Entry { name: normal_name(name), value: value.into(), author: Author::Anyone });
    }

    pub fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }

    fn last(&self, names: &[&str]) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| names.contains(&entry.name.as_str()))
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.last(&[name]).map(|entry| entry.value.as_str())
    }

    /// The file outside the project that this setting names, if the user's own settings have the last word on it.
    pub fn users_file(&self, name: &str) -> Option<PathBuf> {
        let entry = self.last(&[name]).filter(|entry| entry.author == Author::User)?;
        Some(self.expanded(&entry.value)).filter(|file| file.is_absolute() && !self.is_in_project(file))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| !matches!(&*value.to_lowercase(), "" | "false" | "no" | "off" | "0"))
    }

    /// The subsection and the value of each `section.SUBSECTION.key`.
    pub fn each(&self, section: &str, key: &str) -> Vec<(&str, &str)> {
        let mut found = Vec::new();
        for entry in &self.entries {
            let inner = entry.name.strip_prefix(section).and_then(|rest| rest.strip_suffix(key));
            let subsection = inner.and_then(|inner| inner.strip_prefix('.')?.strip_suffix('.'));
            found.extend(subsection.map(|subsection| (subsection, entry.value.as_str())));
        }
        found
    }

    /// The program that the last of these settings names, or else `usual`. `None` where a command could have chosen
    /// or written it, so that it must not run outside the sandbox.
    pub fn program(&self, names: &[&str], usual: &str) -> Option<Program> {
        match self.last(names) {
            Some(entry) => self.program_of(entry),
            None => self.users_program(usual),
        }
    }

    /// For one that Belay's own environment names.
    pub fn users_program(&self, command: &str) -> Option<Program> {
        let is_projects = |word: &str| {
            let path = self.expanded(word.rsplit('=').next().unwrap_or(word).trim_matches(['!', '"', '\'', ';']));
            path.starts_with(".") || path.starts_with("..") || (path.is_absolute() && self.is_in_project(&path))
        };
        let first = self.expanded(command.split_whitespace().next()?.trim_matches(['!', '"', '\'']));
        let is_relative = first.is_relative() && first.components().count() > 1;
        let is_unsafe = is_relative || command.split_whitespace().any(is_projects);
        (!is_unsafe).then(|| Program { command: command.into(), is_named_by_repository: false })
    }

    fn program_of(&self, entry: &Entry) -> Option<Program> {
        let program = self.users_program(&entry.value).filter(|_| entry.author < Author::Anyone)?;
        Some(Program { is_named_by_repository: entry.author == Author::Repository, ..program })
    }

    /// The helpers that git may ask about one of these sites. `None` if any of them must not run outside the sandbox.
    pub fn credential_helpers(&self, sites: &[String]) -> Option<Vec<Program>> {
        let mut helpers = Vec::new();
        for entry in &self.entries {
            let Some(scope) = entry.name.strip_prefix("credential.").and_then(|rest| rest.strip_suffix("helper"))
            else {
                continue;
            };
            if entry.value.is_empty() {
                // An empty value resets the list. One for a single site may not be meant for these sites.
                if scope.is_empty() {
                    helpers.clear();
                }
                continue;
            }
            let helper = self.program_of(entry)?;
            let host = scope.rsplit("://").next()?.split(['/', ':']).next()?.trim_matches(['*', '.']);
            if sites.iter().any(|site| site.contains(host)) && !helpers.contains(&helper) {
                helpers.push(helper);
            }
        }
        Some(helpers)
    }

    /// As `name=value`, without any that a command could have written.
    pub fn credential_settings(&self) -> Vec<String> {
        let own = self.entries.iter().filter(|entry| entry.author < Author::Anyone);
        let about_credentials = own.filter(|entry| entry.name.starts_with("credential."));
        about_credentials.map(|entry| format!("{}={}", entry.name, entry.value)).collect()
    }

    /// An address as git uses it, after `insteadOf`.
    pub fn rewritten(&self, address: &str, is_for_push: bool) -> String {
        let by = |key| {
            let fitting = self.each("url", key).into_iter().filter(|(_, start)| address.starts_with(start));
            fitting.max_by_key(|(_, start)| start.len()).map(|(base, start)| [base, &address[start.len()..]].concat())
        };
        by("pushinsteadof").filter(|_| is_for_push).or_else(|| by("insteadof")).unwrap_or(address.into())
    }

    /// The names of the hooks that are in place.
    pub fn hooks(&self) -> Vec<String> {
        let Some(repository) = &self.repository else { return Vec::new() };
        let chosen = self.value("core.hookspath").map(|path| repository.top.join(self.expanded(path)));
        let mut folder = chosen.unwrap_or(repository.common_dir.join("hooks"));
        // Husky keeps a stub for every hook there, and the real ones above.
        if folder.ends_with("_") {
            folder.pop();
        }
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| name.contains('-') && !name.contains('.'));
        names.sort();
        names
    }

    /// What git reads or runs outside the project when it only reads.
    pub fn needed_for_reading(&self) -> Vec<PathBuf> {
        let mut paths = self.files.clone();
        paths.extend(["ignore", "attributes"].map(|name| self.users_folder().join(name)));
        for entry in self.entries.iter().filter(|entry| entry.author < Author::Anyone) {
            if FILES.contains(&entry.name.as_str()) {
                paths.push(self.expanded(&entry.value));
            } else if entry.name.rsplit('.').next().is_some_and(|key| READING_PROGRAMS.contains(&key)) {
                paths.extend(entry.value.split_whitespace().map(|word| self.expanded(word.trim_matches(['"', '\'']))));
            }
        }
        // A link in the project could lead anywhere.
        paths.retain(|path| path.is_absolute() && path.is_file() && !self.workspace.contains(path));
        paths
    }
}
