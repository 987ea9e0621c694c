//! What the programs on `PATH` need in order to start, and to list their packages, when a command may only read.

use std::path::{Path, PathBuf};

const SYSTEM: &[&str] =
    &["/snap", "/home/linuxbrew", "/var/lib/dpkg", "/var/lib/apt", "/var/cache/apt", "/var/lib/rpm", "/var/lib/pacman"];
/// Version managers' installations and choices, under the home folder.
const IN_HOME: &[&str] = &[
    ".rustup",
    ".volta",
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv",
    ".local/share/mise",
    ".local/state/mise",
    ".config/mise",
    ".cache/node/corepack",
    ".asdfrc",
];
/// The sources of downloaded packages, under the home folder.
const PACKAGE_SOURCES: &[&str] = &[".cargo/registry/src", "go/pkg/mod"];
const MOVED_BY: &[&str] = &["RUSTUP_HOME", "VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "JAVA_HOME"];
/// A version manager looks for these in every folder above the project.
const VERSION_FILES: &[&str] =
    &[".tool-versions", ".python-version", ".ruby-version", ".node-version", "rust-toolchain.toml", "rust-toolchain"];

/// The parts of an installation that belong with a folder of programs. Its other parts may be the user's data.
pub fn beside(programs: &Path, home: &Path) -> Vec<PathBuf> {
    let Some(installation) = programs.parent().filter(|above| !home.starts_with(above)) else { return Vec::new() };
    if installation.starts_with("/usr") {
        return Vec::new();
    }
    if programs.ends_with("shims") && !installation.ends_with(".local") {
        return vec![installation.into()];
    }
    let mut parts = Vec::new();
    if programs.ends_with("bin") || programs.ends_with("condabin") {
        parts.extend(["bin", "lib", "libexec", "conda-meta", "pyvenv.cfg"].map(|name| installation.join(name)));
    }
    // A virtual environment runs an interpreter that lies elsewhere.
    if let Ok(interpreter) = programs.join("python3").canonicalize()
        && let Some(base) = interpreter.ancestors().nth(2).filter(|base| !home.starts_with(base))
    {
        parts.extend(["bin", "lib"].map(|name| base.join(name)));
    }
    parts
}

pub fn all(program_folders: &[PathBuf], home: &Path, project: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = SYSTEM.iter().map(PathBuf::from).collect();
    paths.extend(IN_HOME.iter().chain(PACKAGE_SOURCES).map(|name| home.join(name)));
    let moved = MOVED_BY.iter().filter_map(std::env::var_os).map(PathBuf::from);
    paths.extend(moved.filter(|folder| folder.is_absolute() && !home.starts_with(folder)));
    // A command can put links in a folder of the project, and they must not lead a later one to the user's files.
    for folder in program_folders.iter().filter(|folder| !folder.starts_with(project)) {
        paths.extend(beside(folder, home));
    }
    for folder in project.ancestors().skip(1).chain([home]) {
        paths.extend(VERSION_FILES.iter().map(|name| folder.join(name)));
    }
    paths.retain(|path| path.exists());
    paths
}
