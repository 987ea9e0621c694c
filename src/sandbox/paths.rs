//! The lists of paths from which a spec is made.

use std::path::{Path, PathBuf};

use super::grants::Grants;
use super::toolchains;
use crate::workspace::repository::Repository;
use crate::workspace::{SearchRoot, Withheld, Workspace};

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/proc", "/sys"];
const PROGRAMS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib64"];
/// What git runs or obeys, in a git folder.
const GIT_CONTROLS: &[&str] = &["hooks", "config", "config.worktree", "commondir"];

pub fn git_controls(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    GIT_CONTROLS.iter().map(move |name| folder.join(name))
}

pub fn program_folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

pub fn git_folders(repository: Option<&Repository>) -> Vec<PathBuf> {
    let Some(repository) = repository else { return Vec::new() };
    let mut folders = vec![repository.git_dir.clone(), repository.common_dir.clone()];
    folders.dedup();
    folders
}

/// All that a read-only command sees.
pub fn for_reading(workspace: &Workspace, repository: Option<&Repository>, grants: &Grants) -> Vec<PathBuf> {
    let mut paths: Vec<_> = SYSTEM.iter().map(PathBuf::from).collect();
    paths.extend(program_folders());
    paths.extend(toolchains::all(&program_folders(), &workspace.home, workspace.project()));
    paths.extend(workspace.tops().map(PathBuf::from));
    for name in [".gitconfig", ".config/git", ".gitignore_global", ".gitignore"] {
        paths.push(workspace.home.join(name));
    }
    // Above a subfolder, git needs its own files, but the rest of the work tree is not the project.
    paths.extend(git_folders(repository));
    if let Some(repository) = repository {
        for folder in workspace.project().ancestors().take_while(|folder| folder.starts_with(&repository.top)) {
            paths.extend([".git", ".gitignore", ".gitattributes"].map(|name| folder.join(name)));
        }
    }
    paths.extend(grants.read.iter().cloned());
    paths
}

/// Whether it belongs to an installed program or package, so that reading it is not leaving the project.
pub fn is_installed(workspace: &Workspace, absolute: &Path) -> bool {
    if PROGRAMS.iter().any(|folder| absolute.starts_with(folder)) {
        return true;
    }
    // A version manager's settings can hold the user's secrets.
    let is_setting = absolute.starts_with(workspace.home.join(".config"));
    let installations = || toolchains::all(&program_folders(), &workspace.home, workspace.project());
    !is_setting && installations().iter().any(|folder| absolute.starts_with(folder))
}

/// What has to stay visible although the private `/tmp` would cover it.
pub fn under_tmp(workspace: &Workspace, repository: Option<&Repository>, grants: &Grants) -> Vec<PathBuf> {
    let tmp = Path::new("/tmp");
    let mut paths: Vec<_> = workspace.tops().map(PathBuf::from).collect();
    paths.extend(repository.map(|found| found.top.clone()));
    paths.extend(git_folders(repository));
    paths.push(workspace.home.clone());
    for folder in program_folders() {
        // A program's libraries lie beside its `bin` folder.
        let installation = folder.parent().filter(|above| *above != tmp).unwrap_or(&folder);
        paths.push(installation.into());
    }
    paths.extend(grants.read.iter().chain(&grants.sockets).cloned());
    paths.retain(|path| path.starts_with(tmp) && (path != tmp || workspace.contains(path)));
    paths
}

/// What stays read-only inside the writable folders.
pub fn protected(workspace: &Workspace, repository: Option<&Repository>, may_write_git: bool) -> Vec<PathBuf> {
    let mut paths: Vec<_> = workspace.tops().map(|top| top.join(".belay")).collect();
    paths.extend(workspace.tops().map(|top| top.join(".git")).filter(|marker| !may_write_git || marker.is_file()));
    let is_file = |name: &&PathBuf| workspace.path_of(name).is_file();
    paths.extend(workspace.claude_settings().iter().filter(is_file).map(|name| workspace.absolute(name)));
    let mut folders = git_folders(repository);
    if may_write_git {
        let modules = repository.and_then(|found| found.common_dir.join("modules").read_dir().ok());
        folders.extend(modules.into_iter().flatten().flatten().map(|entry| entry.path()));
        paths.extend(folders.into_iter().flat_map(git_controls));
    } else {
        paths.extend(folders);
    }
    paths
}

/// The private paths, and every path that a deny rule hides right now.
pub fn hidden(workspace: &Workspace) -> Vec<PathBuf> {
    let mut found = workspace.private.clone();
    let mut pending: Vec<_> = workspace.hidden.iter().map(|pattern| workspace.absolute(pattern.fixed_part())).collect();
    pending.retain(|path| workspace.has_entry(path));
    pending.sort();
    pending.dedup_by(|later, earlier| later.starts_with(earlier));
    while let Some(path) = pending.pop() {
        let in_view = workspace.path_of(&path);
        if workspace.is_hidden(workspace.name(&path)) {
            found.push(path);
        } else if !path.ends_with(".git") && !in_view.is_symlink() {
            pending
                .extend(in_view.read_dir().into_iter().flatten().flatten().map(|entry| path.join(entry.file_name())));
        }
    }
    found.extend(withheld(workspace));
    // Most credential stores do not exist, so they are dropped before the costlier following of links.
    let existing = found.iter().filter(|path| workspace.has_entry(path));
    existing.filter_map(|path| workspace.follow(path, true)).filter(|real| workspace.has_entry(real)).collect()
}

fn withheld(workspace: &Workspace) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = workspace.withheld.search_roots().to_vec();
    let is_hidden = |path: &Path| workspace.withheld.hides(workspace.name(path), path);
    while let Some(SearchRoot { folder, depth }) = pending.pop() {
        if is_hidden(&folder) {
            found.push(folder);
        } else if depth > 0 && !Withheld::spares(workspace.name(&folder)) {
            for entry in workspace.path_of(&folder).read_dir().into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push(SearchRoot { folder: path, depth: depth - 1 });
                } else if is_hidden(&path) {
                    found.push(path);
                }
            }
        }
    }
    // One root can lie under another.
    found.sort();
    found.dedup_by(|later, earlier| later.starts_with(earlier));
    found
}

/// Replaces each folder that holds one of `revealed` by its other entries.
pub fn except(mut hidden: Vec<PathBuf>, revealed: &[PathBuf]) -> Vec<PathBuf> {
    for folder in revealed.iter().filter_map(|entry| entry.parent()) {
        let Some(at) = hidden.iter().position(|path| path == folder) else { continue };
        let Ok(entries) = folder.read_dir() else { continue };
        // To cover a link would hide what it leads to, which is not this folder's.
        let others =
            entries.flatten().map(|entry| entry.path()).filter(|path| !revealed.contains(path) && !path.is_symlink());
        hidden.splice(at..=at, others);
    }
    hidden
}
