//! Which paths are ignored, and which folders are build output.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::workspace::Workspace;
use crate::workspace::repository::Repository;

/// Nobody keeps their own work in these, ignored or not.
const CACHES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".gradle",
    ".venv",
    ".nyc_output",
    ".parcel-cache",
    ".dart_tool",
];
/// Package managers install into these what the project's own code loads.
const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages"];
/// These are build output when they are ignored.
const BUILDS: &[&str] = &[
    "target",
    "build",
    "_build",
    "dist",
    "out",
    "obj",
    ".cache",
    "coverage",
    "htmlcov",
    ".next",
    ".nuxt",
    ".turbo",
    ".svelte-kit",
    ".angular",
    ".docusaurus",
    "venv",
];
/// These usually are, but may hold somebody's work.
const OUTPUTS: &[&str] = &["output", "bin", "cache", "tmp", "vendor", "logs"];

const OUTPUT_ENDINGS: &[&str] =
    &["o", "obj", "a", "so", "d", "out", "exe", "pyc", "class", "map", "log", "tsbuildinfo", "coverage", "swp"];

const SOURCE_ENDINGS: &[&str] = &[
    "rs", "py", "js", "jsx", "ts", "tsx", "mjs", "cjs", "go", "java", "kt", "c", "h", "cc", "cpp", "hpp", "cs", "rb",
    "php", "swift", "sh", "ex", "exs", "hs", "scala", "zig", "cxx", "hh", "hxx", "m", "mm", "cu", "f90", "lua", "dart",
    "vue", "svelte",
];

/// Reads each `.gitignore` once, so make a new one when they may have changed.
pub struct Ignores {
    top: PathBuf,
    exclude_file: Option<PathBuf>,
    general: Option<[Gitignore; 2]>,
    by_folder: HashMap<PathBuf, FolderRules>,
    fork: Option<Arc<Workspace>>,
}

struct FolderRules {
    rules: Gitignore,
    /// At the top of a submodule or another repository, those of its exclude file. No rule from above counts there.
    nested_excludes: Option<Gitignore>,
}

fn exclude_file(repository: &Repository) -> PathBuf {
    repository.common_dir.join("info/exclude")
}

fn rules(base: &Path, file: Option<&Path>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(base);
    // A broken line is skipped, as git skips it.
    if let Some(file) = file.filter(|file| file.is_file()) {
        builder.add(file);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl Ignores {
    pub fn new(workspace: &Workspace) -> Self {
        let repository = workspace.repository();
        Self {
            exclude_file: repository.as_ref().map(exclude_file),
            top: repository.map_or_else(|| workspace.project().into(), |repository| repository.top),
            general: None,
            by_folder: HashMap::new(),
            fork: None,
        }
    }

    /// By the `.gitignore` files as they are in a fork.
    pub fn in_fork(workspace: &Arc<Workspace>) -> Self {
        Self { fork: Some(workspace.clone()), ..Self::new(workspace) }
    }

    /// Whether a rule names this very path; its folders are not looked at.
    pub fn ignores(&mut self, absolute: &Path, is_folder: bool) -> bool {
        let is_inside = absolute.starts_with(&self.top);
        let mut is_excluded_nearby = None;
        for folder in absolute.ancestors().skip(1).take_while(|folder| !is_inside || folder.starts_with(&self.top)) {
            let own = self.by_folder.entry(folder.into()).or_insert_with(|| {
                let path = self.fork.as_ref().map_or_else(|| folder.into(), |fork| fork.path_of(folder));
                let is_nested_top = folder != self.top && path.join(".git").exists();
                let nested_excludes = is_nested_top
                    .then(|| rules(folder, Repository::around(folder).as_ref().map(exclude_file).as_deref()));
                FolderRules { rules: rules(folder, Some(&path.join(".gitignore"))), nested_excludes }
            });
            let found = own.rules.matched(absolute, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
            if let Some(excludes) = &own.nested_excludes {
                is_excluded_nearby = Some(excludes.matched(absolute, is_folder).is_ignore());
                break;
            }
        }
        let general = self.general.get_or_insert_with(|| {
            [rules(&self.top, self.exclude_file.as_deref()), GitignoreBuilder::new(&self.top).build_global().0]
        });
        let [excluded, global] = general.each_ref().map(|rules| rules.matched(absolute, is_folder).is_ignore());
        global || is_excluded_nearby.unwrap_or(excluded)
    }
}

pub fn has_cache_name(folder: &Path) -> bool {
    is_named(folder, CACHES)
}

/// Whether a tool makes it anew whenever it is missing.
pub fn is_throwaway(folder: &Path) -> bool {
    has_cache_name(folder) && !has_package_name(folder)
}

pub fn is_cache(folder: &Path) -> bool {
    has_cache_name(folder) || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| folder.join(marker).exists())
}

/// Whether it is what a draft has added to a virtual environment or a Cargo build, without the marker.
pub fn is_rest_of_cache(folder: &Path) -> bool {
    let holds = |parent: &Path, sign| {
        parent.read_dir().into_iter().flatten().flatten().any(|entry| entry.path().join(sign).exists())
    };
    holds(&folder.join("lib"), "site-packages") || holds(folder, ".fingerprint")
}

pub fn has_output_name(folder: &Path) -> bool {
    is_named(folder, OUTPUTS) || has_build_name(folder)
}

pub fn has_build_name(folder: &Path) -> bool {
    is_named(folder, BUILDS)
}

/// By the names alone: whether it is, or lies in, a folder that tools fill.
pub fn is_made_by_tools(name: &Path) -> bool {
    name.ancestors().any(|part| is_named(part, BUILDS) || is_named(part, CACHES))
}

/// Of what is not captured: whether somebody's work may be in it.
pub fn may_be_work(name: &Path) -> bool {
    !name.ends_with(".git") && !is_made_by_tools(name) && !has_output_ending(name)
}

/// Whether it is Python's cache folder, or a compiled module in it.
pub fn is_bytecode(name: &Path) -> bool {
    let is_compiled = name.extension().is_some_and(|ending| ending == "pyc");
    name.parent().filter(|_| is_compiled).unwrap_or(name).ends_with("__pycache__")
}

pub fn has_package_name(folder: &Path) -> bool {
    is_named(folder, PACKAGE_FOLDERS) || is_named(folder, &[".venv", "venv"])
}

pub fn holds_dependencies(folder: &Path) -> bool {
    is_named(folder, PACKAGE_FOLDERS) || folder.join("pyvenv.cfg").exists()
}

/// Whether it is code of an installed package.
pub fn is_dependency_source(file: &Path) -> bool {
    has_source_ending(file) && is_in_packages(file)
}

/// Beside the installed packages, tools keep their caches in hidden folders.
pub fn is_in_packages(path: &Path) -> bool {
    let is_hidden = |part: &Path| part.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    path.ancestors().take_while(|part| !is_hidden(part)).any(|part| is_named(part, PACKAGE_FOLDERS))
}

/// Package managers bring these up to date whenever they run.
pub fn is_lock_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.split(['.', '-']).skip(1).any(|word| matches!(word, "lock" | "lockb" | "lockfile" | "sum"))
}

pub fn has_source_ending(file: &Path) -> bool {
    file.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|each| ending == *each))
}

fn is_named(folder: &Path, names: &[&str]) -> bool {
    folder.file_name().is_some_and(|name| names.iter().any(|each| name == *each))
}

/// Of an ignored file: whether tools make it, so that nobody's work is in it.
pub fn has_output_ending(file: &Path) -> bool {
    OUTPUT_ENDINGS.contains(&ending(file))
}

/// Unlike an extension, it may be all of a hidden file's name.
pub fn ending(file: &Path) -> &str {
    file.file_name().and_then(|name| name.to_str()?.rsplit_once('.')).map_or("", |(_, ending)| ending)
}
