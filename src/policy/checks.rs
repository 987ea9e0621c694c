//! Recognises the tests, builds and lints in a command, and makes the shell report each one's own status.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::class::Class;
use super::command::{Assessment, Step};
use super::programs;
use super::words::{self, is_in};
use crate::shell::{Part, Simple};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Test,
    Build,
    Lint,
    /// The user's own `--check`, which stands for all three.
    Whole,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub command: String,
    pub kind: Kind,
    /// The program and whatever narrows it. A check covers those that have all its words.
    scope: BTreeSet<String>,
    /// As the line reads, until the shell has said where it really ran.
    pub folder: PathBuf,
    /// Those that it sets, and that may change what it checks.
    variables: BTreeSet<String>,
    /// It takes in more than the folder's own package.
    pub is_wide: bool,
    /// Whether another part of the line may write before it, and after it.
    pub follows_writer: bool,
    pub precedes_writer: bool,
    /// Where a word can be put in front of it.
    offset: Option<usize>,
}

const TESTERS: &str =
    "pytest py.test unittest nose2 tox nox jest vitest mocha ava playwright rspec phpunit ctest bats prove doctest";
const BUILDERS: &str = "tsc tsgo ninja gcc g++ cc c++ clang clang++ javac rustc py_compile compileall";
const LINTERS: &str = "eslint biome flake8 pylint mypy pyright shellcheck golangci-lint rubocop clang-tidy stylelint";
const TASK_RUNNERS: &str = "cargo go npm pnpm yarn bun deno make gmake just task mvn mvnw gradle gradlew dotnet swift mix rake zig bazel meson stack cabal dune sbt flutter dart";
const LAUNCHERS: &str = "npx bunx uv poetry pdm pipenv hatch bundle";
const INTERPRETERS: &str = "sh bash python node ruby perl php tsx";
/// With one of these, nothing is really checked.
const IDLE_OPTIONS: &str = "-h --help --version -V --collect-only --co --list --dry-run --just-print --listTests --fixtures --watch --init -list";
const NOISE: &str =
    "run -- -q -v -vv -x -s -B --quiet --verbose --silent --nocapture --no-fail-fast --locked --offline .";
const WIDENING: &str = "--workspace --all --workspaces ./...";

/// A name with one of these does something other than check, as `clean-test` does.
const CHORES: &str = "clean setup make gen generate create seed install";
const MENDS: &str = "fix fmt format write";

fn pieces(word: &str) -> impl Iterator<Item = &str> {
    word.split([':', '-', '_', '.'])
}

fn kind_of_task(word: &str) -> Option<Kind> {
    // `test_setup.py` is a test all the same.
    let is_chore = |piece| is_in(CHORES, piece) || (is_in("fmt format", piece) && !word.contains("check"));
    if pieces(word).any(is_chore)
        && !word.starts_with("test_")
        && ![".test.", "_test.", ".spec."].iter().any(|mark| word.contains(mark))
    {
        return None;
    }
    pieces(word).find_map(|piece| match piece {
        "test" | "tests" | "nextest" | "spec" | "verify" | "unittest" => Some(Kind::Test),
        "build" | "compile" | "package" | "all" | "assemble" | "typecheck" => Some(Kind::Build),
        "lint" | "clippy" | "vet" | "check" => Some(Kind::Lint),
        _ => None,
    })
}

fn kind_of(name: &str, arguments: &[&str]) -> Option<Kind> {
    let (operands, has) = (words::operands(arguments), |list| arguments.iter().any(|word| is_in(list, word)));
    let is_test_script =
        |path: &str| path.rsplit('/').next().and_then(kind_of_task) == Some(Kind::Test) && path != "test";
    match name {
        _ if has(IDLE_OPTIONS)
            || (name == "make"
                && words::has_option(arguments, "nitq", &["ignore-errors", "touch", "question", "recon"])) =>
        {
            None
        }
        "playwright" if !has("test") => None,
        _ if is_in(BUILDERS, name) && operands.is_empty() && !is_in("tsc tsgo ninja compileall", name) => None,
        _ if is_in(TESTERS, name) => Some(Kind::Test),
        _ if is_in(BUILDERS, name) => Some(Kind::Build),
        _ if is_in(LINTERS, name) => Some(Kind::Lint),
        _ if is_in(LAUNCHERS, name) => {
            let at = arguments.iter().position(|word| !word.starts_with('-') && !is_in("run exec", word))?;
            kind_of(arguments[at], &arguments[at + 1..])
        }
        "ruff" | "black" | "prettier" | "rustfmt" | "cargo" if has("--check") || (name == "ruff" && has("check")) => {
            Some(Kind::Lint)
        }
        "cargo" if has("--no-run") || operands.first() == Some(&"check") => Some(Kind::Build),
        "cargo" | "go" => kind_of_task(operands.first()?),
        "cmake" => has("--build").then_some(Kind::Build),
        "make" if has("check") => Some(Kind::Test),
        "make" if operands.iter().all(|word| word.parse::<u32>().is_ok()) => Some(Kind::Build),
        _ if is_in(TASK_RUNNERS, name) => {
            let is_task = |at: &usize| *at == 0 || !is_in("-C -f -w --prefix --filter --workspace", arguments[at - 1]);
            (0..arguments.len())
                .filter(is_task)
                .filter(|&at| !arguments[at].starts_with('-'))
                .take(3)
                .find_map(|at| kind_of_task(arguments[at]))
        }
        "node" if has("--test") => Some(Kind::Test),
        _ if is_in(INTERPRETERS, name) => {
            let is_tested = operands
                .first()
                .is_some_and(|script| is_test_script(script) || (*script == "manage.py" && has("test")));
            (is_tested && !has("-c -e -n")).then_some(Kind::Test)
        }
        _ => is_test_script(name).then_some(Kind::Test),
    }
}

/// `time` is the shell's own word, and has to stay first.
fn offset_of(simple: &Simple, line: &str) -> Option<usize> {
    let wrappers = &simple.outer_words[..simple.outer_words.len().checked_sub(simple.words.len())?];
    let rest = line.get(simple.offset?..)?;
    let after_time = rest.strip_prefix("time ").map_or(rest, |rest| rest.trim_start().trim_start_matches("-p "));
    let is_plain = wrappers.iter().all(|word| !is_in("exec xargs find", &word.text));
    let has_assignment = after_time.split(' ').next().is_some_and(|word| word.contains('='));
    (is_plain && !has_assignment).then_some(line.len() - after_time.len())
}

fn recognise(step: &Step) -> Option<(&Simple, Kind)> {
    let Part::Command(simple) = &step.part else { return None };
    let (name, arguments) = programs::effective(simple);
    let is_real = matches!(step.class, Class::Runs | Class::Installs)
        && !simple.assignments.iter().any(|each| each.text.starts_with("MAKEFLAGS="));
    kind_of(name, &arguments).filter(|_| is_real).map(|kind| (simple, kind))
}

/// A lint that rewrites what it finds.
fn mends((simple, kind): (&Simple, Kind)) -> bool {
    let arguments = simple.arguments();
    let only_looks = arguments.iter().any(|word| word.contains("check")) && !arguments.contains(&"--fix");
    kind != Kind::Test && !only_looks && arguments.into_iter().flat_map(pieces).any(|piece| is_in(MENDS, piece))
}

/// `is_whole`: the user has named the line as a check, so a pipe or an `echo` may hide the failure of any program in it.
pub fn find(command: &Assessment, is_whole: bool) -> Vec<Found> {
    let steps = &command.steps;
    let follows_check = |at: usize| {
        steps[..at].iter().rfind(|step| matches!(step.part, Part::Command(_))).and_then(recognise).is_some()
    };
    // Keeping a check's own output is no change to what it checked.
    let writes = |at: usize| match &steps[at].part {
        Part::Redirect { .. } if follows_check(at) => false,
        Part::Command(simple) if simple.program() == "tee" && follows_check(at) => false,
        _ => steps[at].class != Class::Reads && recognise(&steps[at]).is_none_or(mends),
    };
    // A function could take a check's name.
    let is_clear = !steps.iter().any(|step| matches!(step.part, Part::Opaque(_)));
    let found = steps.iter().enumerate().filter_map(|(at, step)| {
        let only_reports_follow = at + 1 < steps.len()
            && steps[at + 1..].iter().all(|later| matches!(later.class, Class::Reads | Class::Writes));
        let may_be_hidden = only_reports_follow || (command.line.contains('|') && !command.line.contains("||"));
        let is_watched = is_whole && step.class == Class::Runs && may_be_hidden;
        let (simple, kind) = recognise(step).or(if let (Part::Command(simple), true) = (&step.part, is_watched) {
            Some((simple, Kind::Whole))
        } else {
            None
        })?;
        let (name, arguments) = programs::effective(simple);
        let is_wide = arguments.iter().any(|word| is_in(WIDENING, word));
        let narrowing = arguments.into_iter().filter(|word| {
            !is_in(NOISE, word) && !is_in(WIDENING, word) && !word.starts_with("--tb") && !word.starts_with("-j")
        });
        Some(Found {
            command: simple.words.iter().map(|word| crate::shell::quote(&word.text)).collect::<Vec<_>>().join(" "),
            kind,
            scope: narrowing.chain([name]).map(String::from).collect(),
            folder: step.folder.clone(),
            variables: simple
                .assignments
                .iter()
                .map(|each| each.text.clone())
                .filter(|each| !programs::is_harmless_variable(each) && !each.contains("PATH="))
                .collect(),
            is_wide,
            follows_writer: (0..at).any(writes),
            precedes_writer: (at + 1..steps.len()).any(writes),
            offset: offset_of(simple, &command.line).filter(|_| is_clear),
        })
    });
    found.collect()
}

impl Found {
    /// A whole line that is known to be a check, whatever it is made of.
    pub fn whole(command: &Assessment, kind: Kind) -> Self {
        let (scope, is_wide, folder) = find(command, false).pop().map_or_else(
            || ([command.line.clone()].into(), false, command.folder.clone()),
            |last| (last.scope, last.is_wide, last.folder),
        );
        Self {
            command: command.line.clone(),
            kind,
            scope,
            folder,
            variables: BTreeSet::new(),
            is_wide,
            follows_writer: false,
            precedes_writer: false,
            offset: None,
        }
    }

    /// Whether it checks all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        // Without `./...`, go takes only the packages that it is given.
        let is_broad = self.is_wide || (!other.is_wide && (!self.scope.contains("go") || self.scope == other.scope));
        (self.kind == other.kind || self.kind == Kind::Whole || other.kind == Kind::Whole)
            && is_broad
            && self.scope.is_subset(&other.scope)
            && self.folder == other.folder
            && self.variables.is_superset(&other.variables)
    }

    /// Whether this line of output is the shell's word that the program is not there.
    pub fn is_not_found_in(&self, said: &str) -> bool {
        let program = self.command.split(' ').next().unwrap_or_default();
        [": command not found", ": No such file or directory"]
            .iter()
            .any(|words| said.ends_with(&format!("{program}{words}")))
    }
}

/// The same line, with each check called through a function that writes `NUMBER - FOLDER` to `descriptor`
/// as it starts and `NUMBER STATUS FOLDER` as it ends. Unlike `pipefail`, this changes no status.
pub fn instrumented(line: &str, checks: &[Found], descriptor: i32) -> String {
    let mut places: Vec<_> =
        checks.iter().enumerate().filter_map(|(number, check)| Some((check.offset?, number))).collect();
    places.sort_unstable();
    let mut line = line.to_owned();
    places.iter().rev().for_each(|(offset, number)| line.insert_str(*offset, &format!("__check {number} ")));
    let fd = descriptor;
    format!(
        "__check() {{ local __n=$1 __s=0; shift; echo \"$__n - $PWD\" >&{fd}; \"$@\" {fd}>&- || __s=$?; echo \"$__n $__s $PWD\" >&{fd}; return $__s; }}; {line}"
    )
}

/// Each check that may have run, with its exit status where that is known. Of several runs in one folder, the worst counts.
pub fn results(checks: Vec<Found>, reported: &str) -> Vec<(Found, Option<i32>)> {
    let mut results = Vec::new();
    for (number, check) in checks.into_iter().enumerate() {
        let lines: Vec<_> =
            reported.lines().filter_map(|line| line.strip_prefix(&format!("{number} "))?.split_once(' ')).collect();
        for folder in lines.iter().map(|(_, folder)| *folder).collect::<BTreeSet<_>>() {
            let said: Vec<_> =
                lines.iter().filter(|line| line.1 == folder).map(|line| line.0.parse::<i32>().ok()).collect();
            let have_all_ended = said.iter().flatten().count() * 2 >= said.len();
            let code = said.iter().flatten().copied().max().filter(|&worst| worst != 0 || have_all_ended);
            let folder = Path::new(folder).canonicalize().unwrap_or(folder.into());
            results.push((Found { folder, ..check.clone() }, code));
        }
        results.extend(check.offset.is_none().then_some((check, None)));
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::Workspace;

    fn found(line: &str) -> Vec<Found> {
        find(&Assessment::of(line, false, &Workspace::at("/var/project".as_ref())), false)
    }

    #[test]
    fn checks_are_told_from_their_look_alikes() {
        for (kind, lines) in [
            (
                Some(Kind::Test),
                &[
                    "cargo test -p a",
                    "python3 -m pytest -q",
                    "uv run pytest",
                    "npm run test:unit",
                    "sh test.sh",
                    "./gradlew clean test",
                    "make -C a check",
                ][..],
            ),
            (Some(Kind::Build), &["make -j 4", "cargo test --no-run", "npx tsc --noEmit", "npm run build"]),
            (Some(Kind::Lint), &["cargo fmt --check", "ruff check .", "go vet ./..."]),
            (
                None,
                &[
                    "echo pytest",
                    "test -f a",
                    "pytest --version",
                    "make -n test",
                    "make -ik test",
                    "MAKEFLAGS=n make test",
                    "cat test.sh",
                    "cargo run test",
                    "make -C tests clean",
                    "python3 -c 'import test'",
                    "python3 make_test_data.py",
                    "make clean-test",
                    "make fmt-all",
                    "playwright install",
                    "gcc -v",
                ],
            ),
        ] {
            lines.iter().for_each(|line| assert_eq!(found(line).first().map(|check| check.kind), kind, "{line}"));
        }
    }

    #[test]
    fn only_a_check_as_broad_covers_another() {
        let covers = |pass, failure| found(pass)[0].covers(&found(failure)[0]);
        assert!(covers("python3 -m pytest -q", "pytest tests/a.py") && covers("go test ./...", "go test ./a"));
        for (pass, failure) in [
            ("make", "make test"),
            ("go test .", "go test ./..."),
            ("go test", "go test ./a"),
            ("cargo test", "cargo test --workspace"),
            ("cd a; make test", "make test"),
            ("pytest", "SLOW=1 pytest"),
        ] {
            assert!(!covers(pass, failure), "{pass}");
        }
    }

    #[test]
    fn a_check_that_never_started_or_never_ended_has_not_passed() {
        let codes = |reported| {
            results(found("make lint && make test"), reported).iter().map(|(_, code)| *code).collect::<Vec<_>>()
        };
        assert_eq!(codes("0 - /a b\n0 2 /a b\n"), [Some(2)]);
        assert_eq!(codes("0 - /a\n0 0 /a\n1 - /a\n1 0 /a\n1 - /a\n"), [Some(0), None]);
    }
}
