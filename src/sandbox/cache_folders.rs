//! Where builds and package managers keep their caches.

use std::path::{Path, PathBuf};

use super::paths::program_folders;
use crate::workspace::Workspace;

fn variable_or(name: &str, usual: PathBuf) -> PathBuf {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or(usual)
}

/// Most caches do not exist. `exists` finds that out in one system call, and `canonicalize` takes one a folder.
fn real(path: PathBuf) -> PathBuf {
    if path.exists() { path.canonicalize().unwrap_or(path) } else { path }
}

fn cache_home(home: &Path) -> PathBuf {
    variable_or("XDG_CACHE_HOME", home.join(".cache"))
}

/// Each with the programs that fill it.
fn own_caches(home: &Path) -> [(&'static str, PathBuf); 10] {
    let data = variable_or("XDG_DATA_HOME", home.join(".local/share"));
    [
        ("cargo", variable_or("CARGO_HOME", home.join(".cargo"))),
        ("mvn mvnw", home.join(".m2")),
        ("gradle gradlew", home.join(".gradle")),
        ("go", home.join("go/pkg")),
        ("dotnet", home.join(".nuget")),
        ("", home.join(".ccache")),
        ("pnpm pnpx", pnpm_store(home)),
        ("yarn", home.join(".yarn/berry")),
        ("bun bunx", home.join(".bun/install/cache")),
        // It takes a lock there even to run a tool once.
        ("uvx", data.join("uv/tools")),
    ]
}

fn pnpm_store(home: &Path) -> PathBuf {
    variable_or("PNPM_HOME", variable_or("XDG_DATA_HOME", home.join(".local/share")).join("pnpm")).join("store")
}

/// Builds write here. Programs outside the sandbox later run what they find, so the writes stay private.
/// One that lies in the project is left out, because it is written like the rest of it.
pub fn build_caches(workspace: &Workspace) -> Vec<PathBuf> {
    let home = &workspace.home;
    let mut caches = vec![cache_home(home), home.join(".npm")];
    caches.extend(own_caches(home).map(|(_, cache)| cache));
    caches.into_iter().map(real).filter(|cache| !workspace.contains(cache)).collect()
}

/// A private copy needs a folder to lie on, and a program's first run in the sandbox could not make that.
pub fn make_cache_for(program: &str, home: &Path) {
    for (programs, cache) in own_caches(home) {
        if programs.split_whitespace().any(|each| each == program) {
            let _ = std::fs::create_dir_all(cache);
        }
    }
}

/// Caches that a variable can move into `/tmp`, for when they cannot be layered.
pub fn movable_caches(home: &Path) -> [(&'static str, PathBuf); 2] {
    [("XDG_CACHE_HOME", cache_home(home)), ("npm_config_cache", home.join(".npm"))]
        .map(|(name, cache)| (name, real(cache)))
}

/// Where installs keep their downloads. No folder of programs or settings is among them.
/// A first install could not make its own, so those of the installed programs are made here.
pub fn package_caches(home: &Path) -> Vec<PathBuf> {
    let cargo = variable_or("CARGO_HOME", home.join(".cargo"));
    let folders = program_folders();
    let mut caches = vec![cache_home(home)];
    let _ = std::fs::create_dir(cache_home(home));
    for (program, cache) in [
        ("cargo", cargo.join("registry")),
        ("cargo", cargo.join("git")),
        ("npm", home.join(".npm")),
        ("pnpm", pnpm_store(home)),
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
