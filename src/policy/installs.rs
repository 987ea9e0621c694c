//! Where an install writes when that is not the project, so that its approval or its flags are enough.

use std::path::{Path, PathBuf};

use super::programs;
use super::words::{has_option, is_in, operands};
use crate::shell::Simple;

/// Whether what follows it in the line may run in another environment.
pub fn activates(simple: &Simple) -> bool {
    let sets_path = simple.assignments.iter().any(|each| each.text.starts_with("PATH="));
    sets_path || is_in("source .", simple.program()) || simple.arguments().first() == Some(&"activate")
}

/// No folder of the sandbox's can be opened for these, because they need root's powers or the user's processes.
pub fn needs_the_machine(simple: &Simple) -> bool {
    is_in(
        "sudo doas su apt apt-get aptitude dpkg dnf yum rpm apk pacman zypper snap systemctl service mount umount \
         useradd usermod crontab",
        simple.base_name(),
    )
}

/// The folders that it installs into or removes from. `folder` is where it runs.
pub fn destinations(simple: &Simple, folder: &Path, home: &Path) -> Vec<PathBuf> {
    let (name, arguments) = programs::effective(simple);
    let changes = operands(&arguments).iter().take(2).any(|word| is_in("install i add uninstall remove rm", word));
    if !changes || activates(simple) || has_option(&arguments, "", &["target", "prefix", "root", "dry-run"]) {
        return Vec::new();
    }
    let installation = || installation_of(simple.program(), folder);
    let chosen = |variable, usual| std::env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
    let found = match name {
        "pip" if arguments.contains(&"-t") => None,
        "pip" if arguments.contains(&"--user") => Some(home.join(".local")),
        "pip" => match installation() {
            Some(system) if is_system(&system) && rustix::process::geteuid().is_root() => Some("/usr/local".into()),
            Some(system) if is_system(&system) => Some(home.join(".local")),
            own => own,
        },
        "npm" if arguments.iter().any(|word| is_in("-g --global", word)) => installation(),
        "cargo" if arguments.iter().any(|word| is_in("install uninstall", word)) => {
            Some(chosen("CARGO_HOME", ".cargo"))
        }
        "pipx" => Some(home.join(".local")),
        "uv" if arguments.first() == Some(&"tool") => Some(home.join(".local")),
        "go" => Some(chosen("GOPATH", "go")),
        _ => None,
    };
    // For one that is not there yet, the grant would be the whole folder above it.
    found.filter(|found| found.is_dir() && !home.starts_with(found)).into_iter().collect()
}

fn is_system(installation: &Path) -> bool {
    installation == Path::new("/") || installation.starts_with("/usr")
}

/// The folder above the program's `bin`. Behind a shim, it is the one that holds all of that manager's versions.
fn installation_of(program: &str, folder: &Path) -> Option<PathBuf> {
    let path = if program.contains('/') {
        folder.join(program)
    } else {
        let folders = std::env::var_os("PATH")?;
        std::env::split_paths(&folders).map(|each| folder.join(each).join(program)).find(|each| each.is_file())?
    };
    let holder = path.parent()?.canonicalize().ok()?;
    (holder.ends_with("bin") || holder.ends_with("shims")).then(|| holder.parent().map(Path::to_owned))?
}
