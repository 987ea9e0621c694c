//! Commands that only ask a program about itself: its version, or which packages it has installed.

use super::words::{has_option, is_in, operands, without_version};
use crate::shell::Simple;

/// Programs, and the arguments with which they print their version. `--version` holds for every program.
const VERSIONS: &[(&str, &str)] = &[
    ("python pip rustc cargo rustup uv poetry ssh tmux psql pg_config perl curl wget deno mysql nginx ruff mypy", "-V"),
    ("node npm pnpm yarn bun deno ruby gem bundle php perl tsc gcc g++ cc clang make lua nginx mvn docker", "-v"),
    ("nvcc pytest rg jq", "-V"),
    ("git gdb ld redis-server redis-cli terraform", "-v"),
    ("java javac kotlin kotlinc scala ffmpeg ffprobe sqlite3 mvn ant ocaml cmake swift", "-version"),
    ("go cargo openssl zig helm terraform hugo gh", "version"),
    ("rustc cargo", "-vV -Vv"),
    ("python", "-VV"),
    ("gcc g++ cc c++ clang clang++", "-dumpversion -dumpfullversion -dumpmachine"),
    ("dotnet", "--list-sdks --list-runtimes"),
    ("lsb_release", "-a -d -r -c -cs -ds -rs"),
    ("ldconfig", "-p"),
    ("pkg-config pkgconf", "--list-all"),
];
/// Programs, and their parts that have a version of their own.
const PARTS: &[(&str, &str)] = &[("cargo", "clippy fmt nextest"), ("docker", "compose buildx")];
/// The modules that answer `python -m NAME --version` and do nothing else. Any other may be the project's own code.
const MODULES: &str = "pytest mypy black ruff flake8 pylint coverage django virtualenv";
/// These write to their own folders, or fetch themselves, before they answer.
const NEVER_ONLY_READ: &str = "gradle sbt bazel bazelisk flutter";
/// Package managers, and their subcommands that list what is there. A colon joins the words of one.
const LISTINGS: &[(&str, &str)] = &[
    ("pip", "list freeze show check config:list"),
    ("uv", "pip:list pip:freeze pip:show pip:check pip:tree tool:list"),
    ("npm pnpm", "ls list ll la why explain root prefix"),
    ("yarn", "list"),
    ("bun", "pm:ls"),
    ("apt", "list show search policy"),
    ("apt-cache", "show search policy depends rdepends madison pkgnames"),
    ("apt-mark", "showmanual showauto showhold"),
    ("dnf yum", "list:installed"),
    ("apk", "info list"),
    ("gem bundle", "list"),
    ("brew flatpak pipx conda mamba micromamba", "list"),
    ("cargo", "--list install:--list"),
    ("conda mamba micromamba", "env:list"),
    ("rustup", "show toolchain:list target:list component:list"),
    ("pyenv rbenv nodenv", "version versions which"),
];
/// These may stand before the subcommand.
const PLAIN_OPTIONS: &str = "-g --global -q -qq --quiet --no-color --no-cache-dir --disable-pip-version-check";
/// With one of these, a listing asks a registry or writes a file.
const REACHES_FURTHER: &[&str] = &["outdated", "uptodate", "remote", "log", "log-file", "option"];

pub fn is_inquiry(simple: &Simple) -> bool {
    let name = simple.base_name();
    let folder = simple.program().strip_suffix(name).unwrap_or_default();
    let is_installed = matches!(folder, "" | "/bin/" | "/usr/bin/" | "/usr/local/bin/");
    if !is_installed || simple.words.iter().any(|word| word.is_dynamic) {
        return false;
    }
    let unnumbered = without_version(name);
    let name = if is_in("python pip", unnumbered) { unnumbered } else { name };
    match (name, &simple.arguments()[..]) {
        ("python", ["-m", "pip", rest @ ..]) => asks_version("pip", rest) || lists("pip", rest),
        ("python", ["-m", module, "--version"]) => is_in(MODULES, module),
        (_, arguments) => asks_version(name, arguments) || lists(name, arguments),
    }
}

fn asks_version(name: &str, arguments: &[&str]) -> bool {
    match arguments {
        ["--version"] | ["--version", "--verbose"] => !is_in(NEVER_ONLY_READ, name),
        [only] => is_listed(VERSIONS, name, only),
        ["version", "--client"] => name == "kubectl",
        ["--modversion", ..] => is_in("pkg-config pkgconf", name),
        [part, "--version"] => is_listed(PARTS, name, part),
        [part, "version"] => name == "docker" && is_listed(PARTS, name, part),
        _ => false,
    }
}

fn is_listed(table: &[(&str, &str)], name: &str, word: &str) -> bool {
    table.iter().any(|(programs, words)| is_in(programs, name) && is_in(words, word))
}

fn lists(name: &str, arguments: &[&str]) -> bool {
    let arguments = &arguments[arguments.iter().take_while(|word| is_in(PLAIN_OPTIONS, word)).count()..];
    let Some(first) = arguments.first() else { return false };
    match name {
        "dpkg" => {
            is_in("-l -L -s -S --list --listfiles --status --search --get-selections --print-architecture", first)
        }
        "dpkg-query" => true,
        "rpm" => first.starts_with("-q") && operands(arguments).len() + 1 == arguments.len(),
        "pacman" => first.starts_with("-Q"),
        _ => {
            let first_two = arguments[..arguments.len().min(2)].join(":");
            let is_listing = is_listed(LISTINGS, name, first) || is_listed(LISTINGS, name, &first_two);
            is_listing && !has_option(arguments, "our", REACHES_FURTHER)
        }
    }
}
