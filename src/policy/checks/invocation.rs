//! Reads one command's words: whether it is a check, of which suite, and with which options.

use super::idle;
use super::runners::{self, Kind, Operands, Runner};
use crate::policy::words::{has_option, is_in, without_version};

const TESTERS: &str = "pytest unittest nose2 tox nox jest vitest mocha ava tape rspec phpunit ctest bats prove doctest";
const BUILDERS: &str = "tsc tsgo ninja compileall";
const COMPILERS: &str = "gcc g++ cc c++ clang clang++ javac rustc py_compile";
const LINTERS: &str = "eslint biome flake8 pylint mypy pyright shellcheck golangci-lint rubocop clang-tidy stylelint";
const INTERPRETERS: &str = "sh bash python node ruby perl php tsx";
/// Options with which Maven builds without running the tests.
pub const SKIPPING_TESTS: &str = "-DskipTests -Dmaven.test.skip -Dmaven.test.skip.exec";
/// Options of launchers that take a value.
const LAUNCHER_VALUES: &str = "--with --python -p --package --extra --group --source --rcfile -n --name -W -X";
/// Beside `test` in a task's name, these say which tests. Any other word may name a chore, as in `test-deps`.
const TEST_QUALIFIERS: &str =
    "test tests spec specs run all unit integration e2e ci fast quick slow smoke cov coverage";
const LAUNCHER_FOLDERS: &str = "--directory --cwd";
const MOST_LAUNCHERS: usize = 4;

#[derive(Clone, Debug)]
pub struct Invocation {
    pub kind: Kind,
    /// The same however it was launched: `pytest`, `cargo test`, `npm test`.
    pub suite: String,
    pub program: String,
    pub runner: &'static Runner,
    pub options: Vec<Setting>,
    pub operands: Vec<String>,
    /// For a task runner, the tasks that it was given.
    pub tasks: Vec<String>,
    /// What a package manager hands on to its script.
    pub forwarded: Vec<String>,
    /// The file that an interpreter or the shell runs.
    pub script: Option<String>,
    /// Its name only hints at tests, so it takes more than a status of 0 to believe that any ran.
    pub is_doubtful: bool,
    pub coverage: Coverage,
}

/// Whether it measures coverage, which fails a run that stays below the project's threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    Off,
    #[default]
    AsConfigured,
    On,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    pub name: String,
    /// Empty for a flag.
    pub value: String,
}

/// For a command that is named in prose.
pub fn kind_of_words(words: &[&str]) -> Option<Kind> {
    Invocation::read(words).filter(|found| found.script.is_none() || words.len() > 1).map(|found| found.kind)
}

impl Invocation {
    /// `None` where it checks nothing.
    pub fn read(words: &[&str]) -> Option<Self> {
        let (launcher, own) = split_launchers(words);
        let mut found = Self::unjudged(own).filter(|found| !found.is_idle())?;
        if is_idle_launcher(launcher) {
            return None;
        }
        found.kind = found.classify(own)?;
        found.coverage = coverage_of(words, launcher);
        let moves = launcher.windows(2).filter(|pair| is_in(LAUNCHER_FOLDERS, pair[0]));
        found.options.splice(0..0, moves.map(|pair| Setting::new(Setting::FOLDER, pair[1])));
        Some(found)
    }

    /// Like `unjudged`, for what a launcher starts.
    pub fn launched(words: &[&str]) -> Option<Self> {
        Self::unjudged(split_launchers(words).1)
    }

    pub fn is_idle(&self) -> bool {
        self.options.iter().any(|option| idle::is_option(&self.program, &option.name, &option.value))
            || self.operands.first().is_some_and(|first| idle::is_subcommand(&self.program, first))
            || self.forwarded.iter().any(|word| idle::is_common_option(word))
    }

    /// Whether checking is all that the program is for.
    pub fn is_checker(&self) -> bool {
        [TESTERS, BUILDERS, LINTERS, "ruff"].iter().any(|list| is_in(list, &self.program))
    }

    /// Sorts the words into options and operands.
    pub fn unjudged(words: &[&str]) -> Option<Self> {
        let (first, arguments) = words.split_first()?;
        let program = program_name(first, arguments);
        let mut found = Self {
            kind: Kind::Whole,
            suite: program.into(),
            program: program.into(),
            runner: runners::named(program),
            options: Vec::new(),
            operands: Vec::new(),
            tasks: Vec::new(),
            forwarded: Vec::new(),
            script: None,
            is_doubtful: false,
            coverage: Coverage::AsConfigured,
        };
        let mut rest = arguments.iter().copied().peekable();
        while let Some(word) = rest.next() {
            let has_script = found.operands.last().is_some_and(|last| !is_in("run run-script", last));
            let is_for_script = word == "--" || (!first.ends_with("/npm") && *first != "npm" && !found.is_own(word));
            // `pnpm test -v` prints pnpm's version, whereas `pnpm run test -v` hands the option on.
            let asks_version = *first == "pnpm" && word == "-v" && found.operands == ["test"];
            if program == "npm" && has_script && is_for_script && !asks_version {
                found.forwarded = [word].into_iter().chain(rest).filter(|word| *word != "--").map(Into::into).collect();
                break;
            }
            if word == "--" || word.starts_with('+') {
                continue;
            }
            if !word.starts_with('-') {
                found.operands.push(word.into());
                continue;
            }
            let short = word.get(..2).filter(|short| word.len() > 2 && program != "go" && found.takes_value(short));
            let option = match (word.split_once('='), short) {
                (Some((name, value)), _) => Setting::new(name, value),
                _ if found.takes_value(word) => {
                    Setting::new(word, rest.next_if(|next| !next.starts_with('-')).unwrap_or_default())
                }
                (None, Some(short)) if !found.is_own(word) && !idle::is_option(program, word, "") => {
                    Setting::new(short, &word[2..])
                }
                _ => Setting::new(word, rest.next_if(|next| next.parse::<f64>().is_ok()).unwrap_or_default()),
            };
            found.options.push(option);
        }
        Some(found)
    }

    fn takes_value(&self, option: &str) -> bool {
        let Runner { valued, by_name, selecting, excluding, configuring, moving, .. } = self.runner;
        [valued, by_name, selecting, excluding, configuring, moving].iter().any(|list| is_in(list, option))
    }

    fn is_own(&self, option: &str) -> bool {
        let Runner { narrowing, widening, .. } = self.runner;
        self.takes_value(option) || [narrowing, widening].iter().any(|list| is_in(list, option))
    }

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|option| is_in(names, &option.name) && option.value != "false")
    }

    /// Takes the first operand away if it is one of these.
    fn take_verb(&mut self, verbs: &str) -> Option<String> {
        self.operands.first().filter(|first| is_in(verbs, first))?;
        Some(self.operands.remove(0))
    }

    fn classify(&mut self, words: &[&str]) -> Option<Kind> {
        let program = self.program.clone();
        match program.as_str() {
            "cargo" | "go" | "dotnet" => self.classify_subcommand(),
            "playwright" => self.take_verb("test").map(|_| Kind::Test),
            "biome" => self.operands.first().filter(|verb| is_in("check lint ci format", verb)).map(|_| Kind::Lint),
            "golangci-lint" => self.operands.iter().any(|verb| verb == "run").then_some(Kind::Lint),
            "swift" if self.operands == ["test", "list"] => None,
            "node" if self.has("--test") => Some(Kind::Test),
            "ruff" if self.take_verb("check").is_some() => Some(Kind::Lint),
            "ruff" | "black" | "prettier" | "rustfmt" => {
                self.take_verb("format");
                self.suite += " --check";
                self.has("--check").then_some(Kind::Lint)
            }
            "cmake" => self.has("--build").then_some(Kind::Build),
            "make" if has_option(&words[1..], "", &["ignore-errors", "touch", "question", "recon"]) => None,
            "make" if self.options.iter().any(|option| has_option(&[&option.name], "nitq", &[])) => None,
            name if is_in(TESTERS, name) => {
                self.take_verb("run discover");
                // With no file to run, it succeeds in silence.
                self.is_doubtful = name == "tape";
                self.operands.extend(
                    self.options
                        .iter()
                        .filter(|option| name == "unittest" && option.name == "-s")
                        .map(|option| option.value.clone()),
                );
                Some(Kind::Test)
            }
            name if is_in(BUILDERS, name) => Some(Kind::Build),
            name if is_in(COMPILERS, name) => {
                // The `help` of `rustc -W help` is no file.
                self.operands.iter().any(|operand| operand.contains(['.', '$', '*', '@'])).then_some(Kind::Build)
            }
            name if is_in(LINTERS, name) => Some(Kind::Lint),
            _ if self.runner.operands == Operands::Tasks => self.classify_tasks(),
            name if is_in(INTERPRETERS, name) => {
                let at = 1 + words[1..].iter().position(|word| !word.starts_with('-'))?;
                let only_reads = match name {
                    "sh" | "bash" => "-c -n",
                    "python" => "-c -V -VV",
                    "ruby" => "-c -e -l",
                    _ => "-c -e -l -v -V --check",
                };
                if words[1..at].iter().any(|word| is_in(only_reads, word)) {
                    return None;
                }
                self.classify_script(&words[at..])
            }
            _ => self.classify_script(words),
        }
    }

    fn classify_subcommand(&mut self) -> Option<Kind> {
        let verb = self.take_verb("test t nextest build b check c clippy vet fmt")?;
        if verb == "nextest" {
            self.take_verb("run r")?;
            self.program = verb.clone();
        }
        let only_compiles = self.has("--no-run") || (self.program == "go" && self.has("-c"));
        let (verb, kind) = match verb.as_str() {
            "test" | "t" | "nextest" if !only_compiles => ("test", Kind::Test),
            "check" | "c" => ("check", Kind::Build),
            "fmt" if !self.has("--check") => return None,
            "clippy" | "vet" | "fmt" => (verb.as_str(), Kind::Lint),
            _ => ("build", Kind::Build),
        };
        self.suite = format!("{} {verb}", self.suite);
        Some(kind)
    }

    /// Only a word in a task's place counts: `npm pkg get scripts.test` runs none.
    fn classify_tasks(&mut self) -> Option<Kind> {
        let takes_many = is_in("make mvn gradle rake task sbt", &self.program);
        if takes_many {
            let (variables, tasks) = self.operands.drain(..).partition(|word| word.contains('='));
            self.operands = variables;
            self.tasks = tasks;
        } else {
            if self.program == "npm" && self.operands.len() > 2 && self.take_verb("workspace").is_some() {
                let package = self.operands.remove(0);
                self.options.push(Setting::new("--workspace", &package));
            }
            self.take_verb("run run-script task");
            if self.program == "zig" && self.operands.len() > 1 {
                self.take_verb("build");
            }
            let task = self.operands.drain(..self.operands.len().min(1)).next()?;
            self.tasks = vec![if is_in("t tst", &task) { "test".into() } else { task }];
        }
        if self.program == "make" && self.tasks.is_empty() {
            return Some(Kind::Build);
        }
        let kinds = self.tasks.iter().filter_map(|task| Some((self.kind_of_task(task)?, task)));
        let (mut kind, task) = kinds.max_by_key(|(kind, task)| (*kind == Kind::Test, is_plain_test(task)))?;
        let mut task = task.clone();
        let skips_tests = self.has(SKIPPING_TESTS)
            || self.options.iter().any(|option| {
                is_in("-x --exclude-task", &option.name) && (option.value == task || option.value == "test")
            });
        // Gradle's `build` runs the tests too, and `integrationTest` does not need them.
        if skips_tests && (self.program == "mvn" || is_in("test check build", &task)) {
            kind = Kind::Build;
            task = if self.program == "mvn" { "compile" } else { "assemble" }.into();
        }
        self.is_doubtful = kind == Kind::Test && !is_plain_test(&task);
        if let Some((module, name)) = task.rsplit_once(':').filter(|_| self.program == "gradle") {
            self.options.push(Setting::new(Setting::MODULE, module));
            self.is_doubtful = kind == Kind::Test && !is_plain_test(name);
            task = name.into();
        }
        self.suite = format!("{} {task}", self.program);
        Some(kind)
    }

    fn kind_of_task(&self, task: &str) -> Option<Kind> {
        match (self.program.as_str(), task) {
            ("make" | "gradle", "check") | ("mvn", "verify") => Some(Kind::Test),
            ("mvn", "test-compile" | "install") => Some(Kind::Build),
            _ => kind_of_name(task),
        }
    }

    fn classify_script(&mut self, words: &[&str]) -> Option<Kind> {
        let (path, arguments) = words.split_first()?;
        let name = path.rsplit('/').next()?;
        let is_django = name == "manage.py" && arguments.first() == Some(&"test");
        let is_named_for_code = name.starts_with("test_")
            || [".test.", "_test.", ".spec.", "_spec."].iter().any(|mark| name.contains(mark));
        if *path == "test" || !(is_django || is_named_for_code || kind_of_name(name) == Some(Kind::Test)) {
            return None;
        }
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        self.is_doubtful = !(is_django || is_named_for_code || is_plain_test(stem));
        let runner = if is_django { runners::named("unittest") } else { &runners::UNKNOWN };
        let own_words: Vec<_> = [runner.name].iter().chain(&arguments[usize::from(is_django)..]).copied().collect();
        let own = Self::unjudged(&own_words)?;
        self.runner = runner;
        self.options = own.options;
        self.operands = own.operands;
        self.suite = name.into();
        self.script = Some((*path).into());
        Some(Kind::Test)
    }
}

impl Setting {
    /// A launcher's own change of folder.
    pub const FOLDER: &str = "folder";
    /// The `:app` of Gradle's `:app:test`.
    pub const MODULE: &str = "module";

    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

/// One name for a program's versions, wrappers and stand-ins.
fn program_name<'a>(word: &'a str, arguments: &[&str]) -> &'a str {
    match word.rsplit('/').next().unwrap_or(word) {
        "py.test" | "pytest-3" => "pytest",
        "mvnw" => "mvn",
        "gradlew" => "gradle",
        "gmake" => "make",
        "pnpm" | "yarn" => "npm",
        "bun" if arguments.first() == Some(&"run") => "npm",
        name if without_version(name) == "python" => "python",
        name => name,
    }
}

/// The words of any launchers, and those of the command that they start.
fn split_launchers<'a, 'b>(words: &'a [&'b str]) -> (&'a [&'b str], &'a [&'b str]) {
    let mut start = 0;
    for _ in 0..MOST_LAUNCHERS {
        start += launched_at(&words[start..]).unwrap_or(0);
    }
    words.split_at(start)
}

/// Where the command starts that a launcher such as `uv run` or `python -m` runs.
fn launched_at(words: &[&str]) -> Option<usize> {
    let is_value = |at: usize| is_in(LAUNCHER_VALUES, words[at - 1]) || is_in(LAUNCHER_FOLDERS, words[at - 1]);
    let mut operands = (1..words.len()).filter(|&at| !words[at].starts_with('-') && !is_value(at));
    let first = operands.next()?;
    let is_tool = is_in(TESTERS, words[first]) || is_in("tsc eslint playwright", words[first]);
    match program_name(words[0], &[]) {
        "python" => (words[first - 1] == "-m").then_some(first),
        "npx" | "bunx" | "uvx" | "xvfb-run" | "nyc" | "c8" => Some(first),
        "cross-env" => [first].into_iter().chain(operands).find(|&at| !words[at].contains('=')),
        "php" if words[first].ends_with("phpunit") => Some(first),
        "npm" if is_tool => Some(first),
        "npm" if is_in("exec dlx", words[first]) => operands.next(),
        "uv" | "poetry" | "pdm" | "pipenv" | "hatch" | "bundle" | "coverage" | "conda" | "pixi" | "rye" => {
            operands.next().filter(|_| is_in("run exec", words[first]))
        }
        _ => None,
    }
}

/// As in `npx --version jest`, which starts nothing.
fn is_idle_launcher(launcher: &[&str]) -> bool {
    let is_npm = launcher.first().is_some_and(|first| is_in("npx npm", first));
    launcher.iter().any(|word| is_in("-h --help -V --version", word) || (is_npm && *word == "-v"))
}

fn coverage_of(words: &[&str], launcher: &[&str]) -> Coverage {
    let turns_off = |word: &&str| {
        is_in("--no-cov --no-coverage --coverage=false --coverage.enabled=false --cov-fail-under=0", word)
    };
    let turns_on = |word: &&str| word.starts_with("--cov") || is_in("--collectCoverage --collect-coverage", word);
    if words.iter().any(turns_off) {
        Coverage::Off
    } else if words.iter().any(turns_on) || launcher.iter().any(|word| is_in("nyc c8", program_name(word, &[]))) {
        Coverage::On
    } else {
        Coverage::AsConfigured
    }
}

pub fn pieces(word: &str) -> impl Iterator<Item = &str> {
    word.split([':', '-', '_', '.'])
}

fn is_plain_test(name: &str) -> bool {
    is_in("check verify unittest runtests", name) || pieces(name).all(|piece| is_in(TEST_QUALIFIERS, piece))
}

/// A task that prepares or explains.
pub fn is_chore(name: &str) -> bool {
    pieces(name).any(|piece| {
        is_in("clean setup make gen generate create seed install help", piece)
            || (is_in("fmt format", piece) && !name.contains("check"))
    })
}

fn kind_of_name(name: &str) -> Option<Kind> {
    if is_chore(name) {
        return None;
    }
    pieces(name).find_map(|piece| match piece {
        "test" | "tests" | "spec" | "verify" | "unittest" | "runtests" => Some(Kind::Test),
        "build" | "compile" | "package" | "all" | "assemble" | "typecheck" => Some(Kind::Build),
        "lint" | "clippy" | "vet" | "check" => Some(Kind::Lint),
        _ => piece.ends_with("Test").then_some(Kind::Test),
    })
}
