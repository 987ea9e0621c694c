//! The lists of paths from which a confinement is made.

use std::path::{Path, PathBuf};

use super::Grants;
use crate::workspace::Workspace;
use crate::workspace::repository::Repository;

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/proc", "/sys"];
/// What git runs or obeys, in a git folder.
const GIT_CONTROLS: &[&str] = &["hooks", "config", "config.worktree", "commondir"];

pub fn git_controls(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    GIT_CONTROLS.iter().map(move |name| folder.join(name))
}

fn variable_or(name: &str, usual: PathBuf) -> PathBuf {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or(usual)
}

fn program_folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

fn of_repository(repository: Option<&Repository>) -> impl Iterator<Item = PathBuf> {
    repository.into_iter().flat_map(|found| [found.top.clone(), found.git_dir.clone(), found.common_dir.clone()])
}

/// All that a read-only command sees.
pub fn for_reading(workspace: &Workspace, repository: Option<&Repository>, grants: &Grants) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        SYSTEM.iter().map(PathBuf::from).chain(program_folders()).chain(workspace.tops().map(Into::into)).collect();
    paths
        .extend([".gitconfig", ".config/git", ".gitignore_global", ".gitignore"].map(|name| workspace.home.join(name)));
    // Above a subfolder, git needs its own files, but the rest of the work tree is not the project.
    paths.extend(of_repository(repository).skip(1));
    let above =
        workspace.root.ancestors().take_while(|folder| repository.is_some_and(|found| folder.starts_with(&found.top)));
    paths.extend(above.flat_map(|folder| [".git", ".gitignore", ".gitattributes"].map(|name| folder.join(name))));
    paths.extend(grants.read.iter().cloned());
    paths
}

/// What has to stay visible although the private `/tmp` would cover it.
pub fn under_tmp(workspace: &Workspace, repository: Option<&Repository>, grants: &Grants) -> Vec<PathBuf> {
    let installations = program_folders()
        .into_iter()
        .map(|folder| folder.parent().filter(|above| *above != Path::new("/tmp")).unwrap_or(&folder).into());
    let needed = workspace.tops().map(Into::into).chain(of_repository(repository)).chain([workspace.home.clone()]);
    let needed = needed.chain(installations).chain(grants.read.iter().cloned());
    needed
        .filter(|path: &PathBuf| path.starts_with("/tmp") && (path != Path::new("/tmp") || workspace.contains(path)))
        .collect()
}

/// What stays read-only inside the writable folders.
pub fn protected(workspace: &Workspace, repository: Option<&Repository>, may_write_git: bool) -> Vec<PathBuf> {
    let mut paths: Vec<_> = workspace.tops().map(|top| top.join(".belay")).collect();
    paths.extend(workspace.tops().map(|top| top.join(".git")).filter(|marker| !may_write_git || marker.is_file()));
    let git_folders = of_repository(repository).skip(1);
    if may_write_git {
        let modules = repository.and_then(|found| found.common_dir.join("modules").read_dir().ok());
        let folders = git_folders.chain(modules.into_iter().flatten().flatten().map(|entry| entry.path()));
        paths.extend(folders.flat_map(git_controls));
    } else {
        paths.extend(git_folders);
    }
    paths.dedup();
    paths
}

/// The hooks and settings of the repository, whether or not they exist.
pub fn sentinels(root: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        of_repository(Repository::around(root).as_ref()).skip(1).chain([root.join(".git")]).collect();
    folders.dedup();
    let mut paths = Vec::new();
    for folder in folders {
        paths.extend(git_controls(folder.clone()));
        let hooks = folder.join("hooks");
        let entries = hooks.read_dir().into_iter().flatten().flatten().filter(|_| !hooks.is_symlink());
        paths.extend(
            entries.map(|entry| entry.path()).filter(|hook| hook.extension().is_none_or(|ending| ending != "sample")),
        );
    }
    paths
}

/// The private paths, and every path that a deny rule hides right now.
pub fn hidden(workspace: &Workspace) -> Vec<PathBuf> {
    let mut found = workspace.private.clone();
    let mut pending: Vec<_> =
        workspace.hidden.iter().map(|pattern| workspace.root.join(pattern.fixed_part())).collect();
    pending.sort();
    pending.dedup_by(|later, earlier| later.starts_with(earlier));
    while let Some(path) = pending.pop() {
        if workspace.is_hidden(workspace.name(&path)) {
            found.push(path);
        } else if !path.ends_with(".git") && !path.is_symlink() {
            pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    // Most do not exist, and one system call says so.
    found.iter().filter(|path| path.exists()).filter_map(|path| path.canonicalize().ok()).collect()
}

/// Most do not exist, and one system call says so.
fn real(path: PathBuf) -> PathBuf {
    if path.exists() { path.canonicalize().unwrap_or(path) } else { path }
}

fn cache_home(home: &Path) -> PathBuf {
    variable_or("XDG_CACHE_HOME", home.join(".cache"))
}

/// Builds write here. Programs outside the sandbox later run what they find, so the writes stay private.
pub fn build_caches(home: &Path) -> Vec<PathBuf> {
    let others = [".npm", ".m2", ".gradle", "go/pkg", ".nuget", ".ccache"].map(|name| home.join(name));
    let caches = [cache_home(home), variable_or("CARGO_HOME", home.join(".cargo"))].into_iter().chain(others);
    caches.map(real).collect()
}

/// Caches that a variable can move into `/tmp`, for when they cannot be layered.
pub fn movable_caches(home: &Path) -> [(&'static str, PathBuf); 2] {
    [("XDG_CACHE_HOME", cache_home(home)), ("npm_config_cache", home.join(".npm"))]
        .map(|(name, cache)| (name, real(cache)))
}

/// Where installs keep their downloads. No folder of programs or settings is among them.
/// A first install could not make its own, so those of the installed programs are made here.
pub fn package_caches(home: &Path) -> Vec<PathBuf> {
    let (cargo, folders) = (variable_or("CARGO_HOME", home.join(".cargo")), program_folders());
    let mut caches = vec![cache_home(home)];
    let _ = std::fs::create_dir(cache_home(home));
    for (program, cache) in [
        ("cargo", cargo.join("registry")),
        ("cargo", cargo.join("git")),
        ("npm", home.join(".npm")),
        ("pnpm", home.join(".local/share/pnpm/store")),
        ("yarn", home.join(".yarn/berry/cache")),
        ("bun", home.join(".bun/install/cache")),
        ("go", home.join("go/pkg")),
        ("mvn", home.join(".m2/repository")),
        ("gradle", home.join(".gradle/caches")),
        ("gradle", home.join(".gradle/wrapper")),
        ("dotnet", home.join(".nuget/packages")),
    ] {
        if folders.iter().any(|folder| folder.join(program).exists()) {
            let _ = std::fs::create_dir_all(&cache);
        }
        caches.push(cache);
    }
    caches.extend([".package-cache", ".package-cache-mutate", ".global-cache"].map(|name| cargo.join(name)));
    caches
}
