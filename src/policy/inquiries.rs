//! Commands that only ask a program about itself: its version, or which packages it has installed.

use super::words::{has_option, is_in, operands};
use crate::shell::Simple;

/// Programs, and the one argument with which they print their version. `--version` holds for every program.
const VERSIONS: &[(&str, &str)] = &[
    ("python python2 python3 pip pip3 rustc cargo rustup uv poetry ssh tmux psql perl", "-V"),
    ("node npm pnpm yarn bun ruby gem php perl tsc gcc g++ cc clang make lua nginx mvn docker", "-v"),
    ("java javac kotlin scala ffmpeg", "-version"),
    ("go cargo openssl zig", "version"),
];
/// These write to their own folders, or fetch themselves, before they answer.
const NEVER_ONLY_READ: &str = "gradle sbt bazel bazelisk flutter";
/// Package managers, and their subcommands that list what is there.
const LISTINGS: &[(&str, &str)] = &[
    ("pip pip3", "list freeze show check"),
    ("npm pnpm", "ls list why explain root prefix"),
    ("apt", "list show search policy"),
    ("apt-cache", "show search policy depends rdepends madison pkgnames"),
    ("apk", "info list"),
    ("gem", "list"),
    ("brew pipx conda mamba micromamba", "list"),
    ("pyenv rbenv nodenv", "version versions which"),
];
/// With one of these, a listing asks a registry or writes a file.
const REACHES_FURTHER: &[&str] = &["outdated", "uptodate", "remote", "log", "log-file", "option"];

pub fn is_one(simple: &Simple) -> bool {
    if simple.program().contains('/') || simple.words.iter().any(|word| word.is_dynamic) {
        return false;
    }
    let name = simple.program();
    let name = if name.starts_with("python") { "python" } else { name };
    match (name, &simple.arguments()[..]) {
        ("python", ["-m", "pip", rest @ ..]) => asks_version("pip", rest) || lists("pip", rest),
        ("uv", ["pip", rest @ ..]) => lists("pip", rest),
        (_, arguments) => asks_version(name, arguments) || lists(name, arguments),
    }
}

fn asks_version(name: &str, arguments: &[&str]) -> bool {
    let [only] = arguments else { return false };
    let is_its_flag = VERSIONS.iter().any(|(programs, flag)| flag == only && is_in(programs, name));
    (*only == "--version" || is_its_flag) && !is_in(NEVER_ONLY_READ, name)
}

fn lists(name: &str, arguments: &[&str]) -> bool {
    let Some(first) = arguments.first() else { return false };
    match name {
        "dpkg" => {
            is_in("-l -L -s -S --list --listfiles --status --search --get-selections --print-architecture", first)
        }
        "dpkg-query" => true,
        "rpm" => first.starts_with("-q") && operands(arguments).len() + 1 == arguments.len(),
        "pacman" => first.starts_with("-Q"),
        _ => {
            let is_listing = LISTINGS.iter().any(|(managers, verbs)| is_in(managers, name) && is_in(verbs, first));
            is_listing && !has_option(arguments, "our", REACHES_FURTHER)
        }
    }
}
