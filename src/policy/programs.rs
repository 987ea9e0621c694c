//! What well-known programs do. A wrong answer here costs a prompt or a failed command, and no
//! more: the sandbox is the boundary.

use super::class::Class;
use super::words::{has_option, is_in, operands, without_version};
use super::{git, inquiries};
use crate::shell::Simple;

/// No argument makes these write.
const READERS: &str = "basename cat cd cksum cmp column comm cut df diff dirname du echo egrep expand expr false fgrep fold \
    free grep head hexdump id join jq ls md5sum nl nm nproc objdump od paste popd printenv ps pushd pwd readelf readlink realpath \
    rev seq sha1sum sha256sum sha512sum size sleep stat strings tac tail test tr true type uname uptime wait wc whereis which whoami \
    zcat zgrep [ : exit pgrep lscpu env command set break continue";
const WRITERS: &str = "touch mkdir cp mv ln tee chmod chown chgrp patch install mktemp mkfifo split";
const DELETERS: &str = "rm rmdir unlink shred truncate trash rimraf";
const NETWORK: &str =
    "curl wget ssh scp sftp ftp nc ncat netcat socat telnet ping dig nslookup host gh glab aws gcloud az http https";
const SYSTEM_PACKAGES: &str =
    "apt apt-get aptitude dnf yum apk pacman zypper brew snap conda mamba micromamba pipx uvx bunx rustup cpan cpanm";
const OUTSIDE: &str = "sudo doas su kill pkill killall docker podman kubectl helm terraform systemctl service launchctl crontab \
    mount umount mkfs reboot shutdown useradd usermod passwd iptables open xdg-open";
/// A package manager, and its subcommands that install or publish.
const INSTALLS: &[(&str, &str)] = &[
    (
        "npm pnpm yarn bun",
        "install i in ci clean-install install-test it add update up upgrade uninstall remove rm un link dlx exec create publish unpublish audit",
    ),
    ("pip uv poetry pdm pipenv", "install uninstall download add remove sync lock update publish tool"),
    ("cargo", "install uninstall add update fetch publish yank vendor"),
    ("go", "get install download tidy"),
    ("gem bundle composer dotnet mvn", "install uninstall update add require restore push deploy"),
    ("dpkg rpm", "-i --install -r -P -U -e"),
    ("make", "install uninstall"),
];

/// `python3.12` is `python`, and `python -m pip` is `pip`.
pub fn effective(simple: &Simple) -> (&str, Vec<&str>) {
    let mut name = simple.base_name();
    let mut arguments = simple.arguments();
    if name.starts_with("python") || name.starts_with("pip") {
        name = without_version(name);
    }
    if let Some(module) = arguments
        .first()
        .and_then(|first| first.strip_prefix("-m"))
        .filter(|module| name == "python" && !module.is_empty())
    {
        return (module, arguments.split_off(1));
    }
    let options = arguments.iter().take_while(|word| word.starts_with('-'));
    if let Some(at) =
        options.copied().position(|word| word == "-m").filter(|at| name == "python" && at + 1 < arguments.len())
    {
        name = arguments[at + 1];
        arguments.drain(..at + 2);
    }
    (name, arguments)
}

/// The command that a launcher such as `uv run` starts in the project's own environment.
pub fn launched(simple: &Simple) -> Option<Simple> {
    let mut operands = (1..simple.words.len()).filter(|&at| !simple.words[at].text.starts_with('-'));
    let has_verb = is_in("uv poetry pdm pipenv hatch bundle pnpm yarn conda", simple.base_name());
    let launches = if has_verb {
        is_in("run exec", &simple.words[operands.next()?].text)
    } else {
        is_in("npx bunx", simple.base_name())
    };
    operands.next().filter(|_| launches).map(|at| Simple { words: simple.words[at..].to_vec(), ..simple.clone() })
}

/// `has_local_tool` says whether the project has its own copy of a Node tool.
pub fn classify(simple: &Simple, has_local_tool: &dyn Fn(&str) -> bool) -> Class {
    if inquiries::is_inquiry(simple) {
        return Class::Reads;
    }
    let (name, arguments) = effective(simple);
    let operands = operands(&arguments);
    let first = operands.first().copied().unwrap_or_default();
    let installs = |(managers, verbs): &(&str, &str)| {
        // Options with values may stand before the subcommand, but nothing after `run` is one.
        let mut candidates = operands
            .iter()
            .take(3)
            .take_while(|word| !is_in("run run-script test build", word))
            .chain(arguments.first());
        is_in(managers, name) && candidates.any(|word| is_in(verbs, word))
    };
    let class = match name {
        "" => Class::Reads,
        "git" => git::classify(&arguments),
        "find" if arguments.contains(&"-delete") => Class::Deletes,
        "rsync" if operands.iter().any(|word| word.contains(':')) => Class::UsesNetwork,
        "rsync" if arguments.iter().any(|word| word.starts_with("--del") || word.starts_with("--remove")) => {
            Class::Deletes
        }
        "dd" if arguments.iter().any(|word| word.starts_with("of=")) => Class::Deletes,
        "npx" if !has_local_tool(first) && !arguments.contains(&"--no-install") => Class::Installs,
        "yarn" if operands.is_empty() && !has_option(&arguments, "vh", &["version", "help"]) => Class::Installs,
        _ if is_in(DELETERS, name) => Class::Deletes,
        _ if is_in(NETWORK, name) => Class::UsesNetwork,
        _ if is_in(SYSTEM_PACKAGES, name) || INSTALLS.iter().any(installs) => Class::Installs,
        "kill" if !operands.is_empty() && operands.iter().all(|word| names_own_job(word)) => Class::Runs,
        _ if is_in(OUTSIDE, name) => Class::ActsOutside,
        _ if is_in(WRITERS, name) || (name == "sed" && has_option(&arguments, "i", &["in-place"])) => Class::Writes,
        _ if is_in(READERS, name) => Class::Reads,
        _ if only_reads(name, &arguments, operands.len()) => Class::Reads,
        _ => Class::Runs,
    };
    let class = launched(simple).map_or(class, |inner| class.max(classify(&inner, &|_| true)));
    // `./cat` is not `cat`, and an argument that is not known yet could be `-delete`.
    let is_elsewhere = simple.program().contains('/')
        && !["/bin/", "/usr/bin/"].iter().any(|folder| simple.program().strip_prefix(folder) == Some(name));
    let is_unsure = !is_in(READERS, name)
        && simple.words.iter().any(|word| word.is_dynamic && word.text.starts_with(['$', '`', '-', '{', '…']));
    if class == Class::Reads && (is_elsewhere || is_unsure || name != simple.base_name()) { Class::Runs } else { class }
}

/// As `kill` takes them, these can only be processes that the same shell has started.
fn names_own_job(word: &str) -> bool {
    word == "$!" || word.starts_with('%')
}

/// Programs that read, unless an argument says otherwise.
fn only_reads(name: &str, arguments: &[&str], operands: usize) -> bool {
    match name {
        "find" => !arguments.iter().any(|word| word.starts_with("-fprint") || *word == "-fls"),
        "sed" => sed_only_prints(arguments),
        "awk" | "gawk" | "mawk" => {
            let acts = |word: &&str| {
                word.contains("system")
                    || word.replace("||", "").contains('|')
                    || word.split_once("print").is_some_and(|(_, rest)| rest.contains('>'))
            };
            !has_option(arguments, "fiEo", &["file", "include", "exec"]) && !arguments.iter().any(acts)
        }
        "sort" => !has_option(arguments, "o", &["output", "compress-program"]),
        "tree" => !has_option(arguments, "oR", &[]),
        "base64" => !has_option(arguments, "o", &["output"]),
        "uniq" | "xxd" => {
            operands
                <= 1 + arguments
                    .windows(2)
                    .filter(|pair| pair[0].starts_with('-') && pair[1].parse::<u64>().is_ok())
                    .count()
        }
        "rg" => !arguments.iter().any(|word| word.starts_with("--pre") || word.starts_with("--hostname-bin")),
        "fd" => !has_option(arguments, "xX", &["exec", "exec-batch"]),
        "file" => !has_option(arguments, "C", &["compile"]),
        "date" => !has_option(arguments, "s", &["set"]) && operands == 0,
        "printf" => arguments.first().is_none_or(|first| !first.starts_with("-v")),
        "read" => arguments.iter().all(|word| !word.contains(char::is_uppercase)),
        _ => false,
    }
}

/// Accepts only scripts made of addresses, printing and plain substitutions.
fn sed_only_prints(arguments: &[&str]) -> bool {
    static HARMLESS: std::sync::LazyLock<Option<regex::bytes::Regex>> = std::sync::LazyLock::new(|| {
        let delimited = |mark: &str| format!(r"s{mark}(\\.|[^{mark}\\\n])*{mark}(\\.|[^{mark}\\\n])*{mark}[gpiI0-9]*");
        let substitution = ["/", r"\|", "#"].map(delimited).join("|");
        regex::bytes::Regex::new(&format!(r"(?-u)^([0-9,$+~!;{{}}\s=pdqnNl]|/(\\.|[^/\\\n])*/|{substitution})*$")).ok()
    });
    let explicit: Vec<_> = arguments.windows(2).filter(|pair| pair[0] == "-e").map(|pair| pair[1]).collect();
    let scripts = if explicit.is_empty() { operands(arguments).into_iter().take(1).collect() } else { explicit };
    let has_plain_options = arguments
        .iter()
        .filter(|word| word.starts_with('-'))
        .all(|word| *word == "-e" || word[1..].chars().all(|each| "nErsuz".contains(each)));
    has_plain_options
        && scripts.iter().all(|script| HARMLESS.as_ref().is_some_and(|harmless| harmless.is_match(script.as_bytes())))
}

/// A variable that cannot change which code runs.
pub fn is_harmless_variable(assignment: &str) -> bool {
    let name = assignment.split(['=', '+', '[']).next().unwrap_or_default();
    let known = "CI DEBUG VERBOSE LANG TZ TERM COLUMNS NO_COLOR FORCE_COLOR NODE_ENV RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR \
        PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED";
    let is_own = !name.contains(char::is_uppercase) && !name.starts_with("npm_") && !name.ends_with("_proxy");
    is_own || name.starts_with("LC_") || is_in(known, name)
}

/// The arguments that may be paths, each with whether the program writes there.
pub fn path_arguments(simple: &Simple, class: Class) -> Vec<(usize, bool)> {
    let name = simple.base_name();
    let arguments = simple.arguments();
    if is_in("echo printf tr seq sleep expr basename dirname date", name) {
        return Vec::new();
    }
    // The first operand of these is a pattern or a script, such as sed's `/a/,/b/p`.
    let has_script = is_in("grep egrep fgrep zgrep rg sed awk gawk mawk jq", name)
        && !has_option(&arguments, "f", &["file", "files"]);
    let is_value = |at: usize| {
        at > 0
            && is_in("-A -B -C -m -F -v -t -g", arguments[at - 1])
            && (name.ends_with("awk") || !is_in("-F -v", arguments[at - 1]))
    };
    let first_operand =
        (0..arguments.len()).find(|&at| !arguments[at].starts_with('-') && !arguments[at].is_empty() && !is_value(at));
    let is_pattern = |at: usize| match at.checked_sub(1).map(|before| arguments[before]) {
        Some("-e") if has_script => true,
        Some(option) if is_in("-name -iname -path -ipath -regex -d --grep", option) && is_in("find cut git", name) => {
            true
        }
        Some("-m") => name == "git",
        _ => has_script && !arguments.contains(&"-e") && Some(at) == first_operand,
    };
    let only_last_is_written = is_in("cp ln install rsync", name);
    let writes = |at: usize| {
        matches!(class, Class::Writes | Class::Deletes | Class::WritesGit)
            && (!only_last_is_written || at + 1 == arguments.len())
    };
    (0..arguments.len()).filter(|&at| !is_pattern(at)).map(|at| (at + 1, writes(at))).collect()
}
