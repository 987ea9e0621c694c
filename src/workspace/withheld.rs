//! What the `Read` rules of `.claude` settings hide.
//!
//! They were written for an agent whose commands still see those files, and many only keep bulk out of its context.
//! So what builds and git need stays visible to commands. The file tools still do not read it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::repository::Repository;
use crate::config::Rule;

/// Nothing in these is hidden: `**/*token*` is not meant for a package called `js-tokens`.
const OF_TOOLS: &[&str] = &[".git", "node_modules", "site-packages", ".venv", "venv", "__pycache__", "target"];
/// A rule for one of these as a whole hides nothing.
const OUTPUT: &[&str] = &[
    "build",
    "dist",
    "out",
    "bin",
    "obj",
    "vendor",
    "coverage",
    "tmp",
    "logs",
    ".cache",
    ".next",
    ".nuxt",
    ".turbo",
    ".gradle",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".output",
    ".terraform",
    ".tox",
    ".dart_tool",
    "_build",
    "deps",
    "Pods",
    "generated",
    "go.sum",
];
const OUTPUT_ENDINGS: &[&str] =
    &[".lock", ".lockb", "-lock.json", "-lock.yaml", ".log", ".map", ".min.js", ".min.css", ".pyc", ".tsbuildinfo"];
const SYSTEM: &[&str] = &["/etc", "/usr", "/lib", "/opt", "/var", "/proc", "/sys", "/dev"];
const TEMPLATES: &[&str] = &[".env.example", ".env.sample", ".env.template", ".env.dist"];

/// A path at or under which a rule can match.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SearchRoot {
    pub folder: PathBuf,
    /// How many levels below it a match can lie.
    pub depth: usize,
}

/// One set, because settings have dozens of such rules and every file of a walk is held against them.
#[derive(Clone, Default)]
pub struct Withheld {
    named: GlobSet,
    /// Less those for output.
    hiding: GlobSet,
    search_roots: Vec<SearchRoot>,
    /// Such as `.env.test`. Tests load them, and git can neither compare nor stage a tree in which one is hidden.
    tracked_env_files: Vec<PathBuf>,
}

impl Withheld {
    pub fn new(root: &Path, deny: &[Rule]) -> Self {
        let mut named = GlobSetBuilder::new();
        let mut hiding = GlobSetBuilder::new();
        let mut search_roots = Vec::new();
        for pattern in deny.iter().filter(|rule| rule.tool == Rule::READ).filter_map(Rule::paths) {
            let glob = pattern.glob();
            let hides = !is_for_output(glob);
            let absolute = if glob.starts_with('/') || glob.starts_with("**") {
                glob.to_owned()
            } else {
                format!("{}/{glob}", globset::escape(&root.to_string_lossy()))
            };
            for each in [format!("{absolute}/**"), absolute] {
                if let Ok(built) = GlobBuilder::new(&each).literal_separator(true).build() {
                    if hides {
                        hiding.add(built.clone());
                    }
                    named.add(built);
                }
            }
            if !hides {
                continue;
            }
            let start = root.join(pattern.fixed_part());
            if !glob.contains("**") {
                let depth = Path::new(glob).iter().count() - pattern.fixed_part().iter().count();
                search_roots.push(SearchRoot { folder: start, depth });
            } else if root.starts_with(&start) {
                // A whole home folder cannot be searched before each command.
                search_roots.push(SearchRoot { folder: start, depth: 1 });
                search_roots.push(SearchRoot { folder: root.into(), depth: usize::MAX });
            } else {
                search_roots.push(SearchRoot { folder: start, depth: usize::MAX });
            }
        }
        // Of those with one folder, the deepest stays.
        search_roots.sort_by(|one, other| other.cmp(one));
        search_roots.dedup_by(|later, earlier| later.folder == earlier.folder);
        let tracked_env_files =
            if search_roots.is_empty() { None } else { tracked_env_files(root) }.unwrap_or_default();
        Self {
            tracked_env_files,
            named: named.build().unwrap_or_default(),
            hiding: hiding.build().unwrap_or_default(),
            search_roots,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.search_roots.is_empty()
    }

    pub fn search_roots(&self) -> &[SearchRoot] {
        &self.search_roots
    }

    /// Whether a rule names it, so that searches and listings pass it over.
    pub fn names(&self, root: &Path, name: &Path) -> bool {
        !self.named.is_empty() && self.named.is_match(root.join(name))
    }

    pub fn hides(&self, name: &Path, absolute: &Path) -> bool {
        !self.is_empty()
            && self.hiding.is_match(absolute)
            && !Self::spares(name)
            && !self.tracked_env_files.iter().any(|each| each == absolute)
    }

    /// Whether no such rule hides this name, or anything under it.
    pub fn spares(name: &Path) -> bool {
        let is_of_tools = name.is_relative() && name.iter().any(|part| OF_TOOLS.iter().any(|each| part == *each));
        is_of_tools || TEMPLATES.iter().any(|each| name.ends_with(each))
    }
}

fn tracked_env_files(root: &Path) -> Option<Vec<PathBuf>> {
    let repository = Repository::around(root).filter(Repository::is_readable)?;
    let path = repository.git_dir.join("index");
    let index = gix_index::File::at(path, gix_hash::Kind::Sha1, true, Default::default()).ok()?;
    let names = index.entries().iter().map(|entry| Path::new(OsStr::from_bytes(entry.path(&index))));
    let is_shared = |name: &&Path| {
        let last = name.file_name().unwrap_or_default().as_bytes();
        last.starts_with(b".env.") && !last.ends_with(b".local")
    };
    Some(names.filter(is_shared).map(|name| repository.top.join(name)).collect())
}

fn is_for_output(glob: &str) -> bool {
    let whole = glob.trim_end_matches("/*").trim_end_matches("/**");
    let last = whole.rsplit('/').next().unwrap_or(whole);
    OUTPUT.contains(&last) || SYSTEM.contains(&whole) || OUTPUT_ENDINGS.iter().any(|ending| last.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_what_builds_need_is_not() {
        let patterns = "./.env* /p/**/*token* ./secrets/** ./dist/** /p/**/*.lock /etc/** ./node_modules/**";
        let rules: Vec<Rule> = patterns.split(' ').map(|each| format!("Read({each})").parse().unwrap()).collect();
        let withheld = Withheld::new("/p".as_ref(), &rules);
        let hides = |name: &str| withheld.hides(name.as_ref(), &Path::new("/p").join(name));
        for name in [".env.local", "a/token.txt", "secrets", "secrets/a/b", "dist/token"] {
            assert!(hides(name), "{name}");
        }
        for name in
            [".env.example", "a/.env", "node_modules/js-tokens/a", "dist/a", "yarn.lock", "/etc/passwd", "/token"]
        {
            assert!(!hides(name), "{name}");
        }
    }
}
