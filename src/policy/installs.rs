//! Where an install writes when that is not the project, so that its approval or its flags are enough.

use std::path::{Path, PathBuf};

use super::programs;
use super::words::{has_option, is_in, operands};
use crate::shell::{Simple, Word};

/// Where the programs of a line's later commands come from.
pub enum Environment {
    /// Belay's own `PATH` says so.
    Users,
    /// A virtual environment, by its folder.
    Activated(PathBuf),
    Unknown,
}

impl Environment {
    /// `None` if the command leaves it as it is.
    pub fn chosen_by(simple: &Simple, locate: impl Fn(&Word) -> Option<PathBuf>) -> Option<Self> {
        if is_in("source .", simple.program()) {
            let script = simple.words.get(1).and_then(locate).filter(|script| script.ends_with("bin/activate"));
            let folder = script.and_then(|script| script.ancestors().nth(2).map(Path::to_owned));
            return Some(folder.map_or(Self::Unknown, Self::Activated));
        }
        (sets_path(simple) || simple.arguments().first() == Some(&"activate")).then_some(Self::Unknown)
    }
}

fn sets_path(simple: &Simple) -> bool {
    simple.assignments.iter().any(|each| each.text.starts_with("PATH="))
}

/// No folder of the sandbox's can be opened for these, because they need root's powers or the user's processes.
pub fn needs_the_machine(simple: &Simple) -> bool {
    is_in(
        "sudo doas su apt apt-get aptitude dpkg dnf yum rpm apk pacman zypper snap systemctl service mount umount \
         useradd usermod crontab",
        simple.base_name(),
    )
}

/// The files in which its package manager notes what is installed.
pub fn manifests(simple: &Simple) -> &'static str {
    match programs::effective(simple).0 {
        "npm" | "pnpm" | "yarn" | "bun" => {
            "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb"
        }
        "uv" | "poetry" | "pdm" => "pyproject.toml uv.lock poetry.lock pdm.lock",
        "pipenv" => "Pipfile Pipfile.lock",
        "cargo" => "Cargo.toml Cargo.lock",
        "go" => "go.mod go.sum go.work.sum",
        "bundle" => "Gemfile Gemfile.lock",
        "composer" => "composer.json composer.lock",
        _ => "",
    }
}

/// The folder that it installs into or removes from. `folder` is where it runs.
pub fn destination(simple: &Simple, environment: &Environment, folder: &Path, home: &Path) -> Option<PathBuf> {
    let (name, arguments) = programs::effective(simple);
    let changes = operands(&arguments).iter().take(2).any(|word| is_in("install i add uninstall remove rm", word));
    if !changes || sets_path(simple) || has_option(&arguments, "", &["dry-run"]) {
        return None;
    }
    if let Some(named) = named_destination(name, &arguments) {
        let is_known = !simple.words.iter().any(|word| word.is_dynamic);
        let path = named.strip_prefix("~/").map_or_else(|| folder.join(named), |rest| home.join(rest));
        return is_known.then_some(path);
    }
    let installation = || installation_of(simple.program(), folder);
    let chosen = |variable, usual| std::env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
    let is_pip = is_pip(name, &arguments);
    let found = match (name, environment) {
        ("pip", _) if arguments.contains(&"--user") => Some(home.join(".local")),
        (_, Environment::Activated(own)) if is_pip && !simple.program().contains('/') => Some(own.clone()),
        (_, Environment::Unknown) if !simple.program().contains('/') => None,
        ("pip", _) => match installation() {
            Some(system) if is_system(&system) && rustix::process::geteuid().is_root() => Some("/usr/local".into()),
            Some(system) if is_system(&system) => Some(home.join(".local")),
            own => own,
        },
        ("uv", _) if is_pip => std::env::var_os("VIRTUAL_ENV").map(PathBuf::from),
        ("npm", _) if arguments.iter().any(|word| is_in("-g --global", word)) => npm_prefix(home).or_else(installation),
        ("cargo", _) if arguments.iter().any(|word| is_in("install uninstall", word)) => {
            Some(chosen("CARGO_HOME", ".cargo"))
        }
        ("pipx", _) => Some(home.join(".local")),
        ("uv", _) if arguments.first() == Some(&"tool") => Some(home.join(".local")),
        ("go", _) => Some(chosen("GOPATH", "go")),
        _ => None,
    };
    // For one that is not there yet, the grant would be the whole folder above it.
    found.filter(|found| found.is_dir() && !home.starts_with(found))
}

/// Whether it is a `pip` that leaves the place to its environment. It writes nothing there if all is installed.
pub fn keeps_to_environment(simple: &Simple) -> bool {
    let (name, arguments) = programs::effective(simple);
    is_pip(name, &arguments) && !arguments.contains(&"--user") && named_destination(name, &arguments).is_none()
}

fn is_pip(program: &str, arguments: &[&str]) -> bool {
    program == "pip" || (program == "uv" && arguments.first() == Some(&"pip"))
}

/// The value of an option such as `--target`.
fn named_destination<'a>(program: &str, arguments: &[&'a str]) -> Option<&'a str> {
    let options = match program {
        "pip" | "uv" => "-t --target --prefix --root",
        "npm" => "--prefix",
        "cargo" => "--root",
        _ => return None,
    };
    let joined = arguments.iter().filter_map(|word| word.split_once('='));
    let apart = arguments.windows(2).map(|pair| (pair[0], pair[1]));
    joined.chain(apart).find(|(option, _)| is_in(options, option)).map(|(_, value)| value)
}

/// Where the user has moved npm's global packages, as those do who install without root.
fn npm_prefix(home: &Path) -> Option<PathBuf> {
    let in_settings = || {
        let settings = std::fs::read_to_string(home.join(".npmrc")).ok()?;
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(key, _)| key.trim() == "prefix").map(|(_, value)| value.trim().trim_matches('"').to_owned())
    };
    let in_variable = ["npm_config_prefix", "NPM_CONFIG_PREFIX"].iter().find_map(|name| std::env::var(name).ok());
    let prefix = in_variable.or_else(in_settings)?;
    Some(home.join(prefix.trim_start_matches("~/").trim_start_matches("${HOME}/")))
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
