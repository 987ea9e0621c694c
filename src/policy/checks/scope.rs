//! What a check takes in, and whether that is all that another does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::invocation::{Coverage, Invocation, SKIPPING_TESTS, Setting, is_chore};
use super::project::Project;
use super::runners::{self, Operands};
use crate::policy::words::is_in;

/// Where nothing is known of a program's options, these are still taken to change nothing.
const HARMLESS: &str = "-q -v -vv -x -s -B -j --quiet --verbose --silent --no-color --noEmit --pretty";
/// A variable with one of these words in its name is taken to leave tests out.
const NARROWING_WORDS: &str = "SKIP ONLY FILTER GREP EXCLUDE IGNORE ARGS";
/// So is one with one of these names.
const NARROWING_VARIABLES: &str = "TEST TESTS SPEC";
const SOURCE_ENDINGS: &str = "c cc cpp cxx rs java py js ts tsx";
/// Beyond so many, names are compared whole, which keeps the work linear.
const MOST_PATTERNS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    suite: String,
    folder: PathBuf,
    /// Each stands for all below it. A node id goes on as a path: `tests/a/TestCart/test_total`.
    trees: BTreeSet<PathBuf>,
    /// Go's, each without its subfolders.
    packages: BTreeSet<PathBuf>,
    /// The operands as written, where any part of a path picks a file.
    path_patterns: Vec<String>,
    /// A test runs if any of them picks it.
    names: BTreeSet<String>,
    /// For each way of picking tests, those that are picked.
    selections: BTreeMap<String, BTreeSet<String>>,
    /// Each that a task runner was given, but for chores. `suite` names only one of them.
    tasks: BTreeSet<String>,
    /// Each makes it check less.
    limits: BTreeSet<Setting>,
    /// Each makes it check more.
    extras: BTreeSet<Setting>,
    configuration: BTreeSet<Setting>,
    /// It names the tests of something that is installed, or a script outside the project.
    is_foreign: bool,
    skips_doctests: bool,
    needs_doctests: bool,
    coverage: Coverage,
    needs_coverage: bool,
}

impl Scope {
    /// All of a suite.
    pub fn whole(suite: &str, folder: &Path) -> Self {
        Self { suite: suite.into(), folder: folder.into(), trees: [folder.into()].into(), ..Self::default() }
    }

    /// `variables` are those that the command sets.
    pub fn of(invocation: &Invocation, folder: &Path, variables: &[String], project: &dyn Project) -> Self {
        let mut scope = Self { suite: invocation.suite.clone(), folder: folder.into(), ..Self::default() };
        for option in &invocation.options {
            scope.add_option(option, invocation);
        }
        for operand in &invocation.operands {
            scope.add_operand(operand, invocation, project);
        }
        scope.limits.extend(invocation.forwarded.iter().map(|word| Setting::new(word, "")));
        scope.limits.retain(|limit| !is_in(HARMLESS, &limit.name));
        for variable in variables {
            let settings = if is_narrowing(variable) { &mut scope.limits } else { &mut scope.extras };
            settings.insert(Setting::new(variable, ""));
        }
        scope.tasks = invocation.tasks.iter().filter(|task| !is_chore(task)).take(MOST_PATTERNS).cloned().collect();
        scope.coverage = invocation.coverage;
        scope.is_foreign |= has_only_foreign_sources(invocation, &scope.folder, project);
        if let Some(script) = &invocation.script {
            let path = joined(&scope.folder, script);
            scope.is_foreign = !project.contains(&path);
            scope.configuration.insert(Setting::new("script", &path.to_string_lossy()));
        }
        if scope.trees.is_empty() && scope.packages.is_empty() {
            let all =
                if invocation.runner.operands == Operands::Packages { &mut scope.packages } else { &mut scope.trees };
            all.insert(scope.folder.clone());
        } else if invocation.kind == runners::Kind::Test && scope.holds_every_test(project) {
            scope.trees.insert(scope.folder.clone());
        }
        scope.skips_doctests = invocation.program == "nextest" || invocation.has("--all-targets --tests");
        scope.needs_doctests = invocation.has("--doc");
        scope
    }

    /// `python test_cart.py` as a part of the suite that would find that file.
    pub fn of_test_file(suite: &str, folder: &Path, script: &str) -> Self {
        Self { trees: [joined(folder, &as_path(script))].into(), ..Self::whole(suite, folder) }
    }

    fn add_option(&mut self, option: &Setting, invocation: &Invocation) {
        let runner = invocation.runner;
        let Setting { name, value } = option;
        if is_in(runner.widening, name) {
            let name = match name.as_str() {
                "--all" | "--workspaces" | "-ws" | "-r" => "--workspace",
                "-F" => "--features",
                name => name,
            };
            self.extras.extend(value.split([',', ' ']).map(|value| Setting::new(name, value)));
        }
        if is_in(runner.moving, name) || name == Setting::FOLDER {
            self.folder = joined(&self.folder, value);
            if value.ends_with(".toml") || value.ends_with(".xml") {
                self.folder.pop();
            }
        } else if is_in(runner.by_name, name) {
            self.names.extend(alternatives(value));
        } else if let Some(way) = way_of_selecting(name, invocation) {
            let picked = if way == "target" { format!("{name} {value}") } else { value.clone() };
            self.selections.entry(way.into()).or_default().insert(picked);
        } else if is_in(runner.configuring, name) {
            // `tsc -p .` is what `tsc` does.
            if is_in("-p --project", name) && is_in(". ./ tsconfig.json ./tsconfig.json", value) {
                return;
            }
            self.configuration.insert(option.clone());
            self.is_foreign |= invocation.program == "make"
                && Path::new(value).is_absolute()
                && !Path::new(value).starts_with(&self.folder);
        } else if is_in(runner.excluding, name)
            || is_in(runner.narrowing, name)
            || runner.operands == Operands::Unknown
            || skips_a_plugin(option)
        {
            self.limits.insert(option.clone());
        }
    }

    fn add_operand(&mut self, operand: &str, invocation: &Invocation, project: &dyn Project) {
        match invocation.runner.operands {
            Operands::Names => self.names.extend(alternatives(operand)),
            Operands::Tasks | Operands::Unknown => {
                self.limits.insert(Setting::new(operand, ""));
            }
            Operands::Packages => self.add_package(operand, project),
            Operands::Modules if !operand.contains('/') && !operand.ends_with(".py") && operand != "." => {
                self.trees.insert(joined(&self.folder, &operand.replace('.', "/")));
            }
            Operands::Paths | Operands::Modules | Operands::PathPatterns => {
                self.trees.insert(joined(&self.folder, &as_path(operand)));
                if invocation.runner.operands == Operands::PathPatterns {
                    self.path_patterns.push(as_path(operand));
                }
                if invocation.has("--pyargs") && self.trees.len() == 1 {
                    let package = operand.split('.').next().unwrap_or(operand);
                    let is_own = |file: &PathBuf| file.iter().any(|part| part == package);
                    self.is_foreign = project.test_files().is_some_and(|files| !files.iter().any(is_own));
                }
            }
        }
    }

    fn add_package(&mut self, operand: &str, project: &dyn Project) {
        let mut path = operand.to_owned();
        if !operand.starts_with(['.', '/']) && !operand.ends_with(".go") && operand != "all" {
            let manifest = project.text(&self.folder.join("go.mod")).unwrap_or_default();
            if let Some(module) = manifest.lines().find_map(|line| line.strip_prefix("module ")) {
                // An import path of another module, as in `go test fmt`, is nowhere in the project.
                path = operand.strip_prefix(module.trim()).map_or(format!("/{operand}"), |rest| format!(".{rest}"));
            }
        }
        match path.strip_suffix("...") {
            Some(tree) => self.trees.insert(joined(&self.folder, tree)),
            None => self.packages.insert(joined(&self.folder, &path)),
        };
    }

    /// `pytest tests` is all of `pytest` where no test is anywhere else.
    fn holds_every_test(&self, project: &dyn Project) -> bool {
        let Some(files) = project.test_files().filter(|_| self.packages.is_empty()) else { return false };
        let is_code = |file: &&PathBuf| {
            let ending = file.extension().unwrap_or_default().to_string_lossy();
            is_in("py js jsx ts tsx mjs cjs rb php cs go", &ending) && !file.ends_with("conftest.py")
        };
        let mut files = files.iter().filter(is_code).filter(|file| file.starts_with(&self.folder)).peekable();
        files.peek().is_some() && files.all(|file| self.has_tree(Path::new(&as_path(&file.to_string_lossy()))))
    }

    fn has_tree(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.trees.contains(above))
    }

    pub fn suite(&self) -> &str {
        &self.suite
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_filtered(&self) -> bool {
        !(self.names.is_empty() && self.selections.is_empty() && self.limits.is_empty())
    }

    pub fn is_in(&self, project: &dyn Project) -> bool {
        !self.is_foreign && self.trees.iter().chain(&self.packages).any(|path| project.contains(path))
    }

    pub fn require_doctests(&mut self) {
        self.needs_doctests = true;
    }

    pub fn require_coverage(&mut self) {
        self.needs_coverage = true;
    }

    pub fn covers(&self, other: &Self) -> bool {
        let picks_as_much = |(way, picked): (&String, &BTreeSet<String>)| {
            other.selections.get(way).is_some_and(|theirs| theirs.is_subset(picked))
        };
        runners::includes(&self.suite, &other.suite)
            && self.configuration == other.configuration
            && self.limits.is_subset(&other.limits)
            && other.extras.iter().all(|extra| self.has_extra(extra))
            && self.selections.iter().all(picks_as_much)
            && !(self.skips_doctests && other.needs_doctests)
            && !(self.coverage < other.coverage && other.needs_coverage)
            && self.covers_tasks(other)
            && self.covers_places(other)
            && self.covers_names(other)
    }

    fn has_extra(&self, extra: &Setting) -> bool {
        let wider = match extra.name.as_str() {
            "--features" => "--all-features",
            "--ignored" => "--include-ignored",
            _ => "",
        };
        self.extras.contains(extra) || self.extras.contains(&Setting::new(wider, ""))
    }

    /// `make lint test` may have failed in either task.
    fn covers_tasks(&self, other: &Self) -> bool {
        let program = self.suite.split(' ').next().unwrap_or_default();
        let runs = |task: &str| {
            let includes = |own| runners::includes(&format!("{program} {own}"), &format!("{program} {task}"));
            self.tasks.iter().any(includes)
        };
        // Gradle's `test` runs `:app:test` too.
        let runs_in_each_module =
            |task: &str| program == "gradle" && task.rsplit_once(':').is_some_and(|(_, name)| runs(name));
        other.tasks.len() < 2 || other.tasks.iter().all(|task| runs(task) || runs_in_each_module(task))
    }

    fn covers_places(&self, other: &Self) -> bool {
        // Most programs take their meaning from the folder: `make test` in a subfolder is another check.
        let goes_by_path = is_in("pytest go", self.suite.split(' ').next().unwrap_or_default())
            || self.extras.contains(&Setting::new("--workspace", ""));
        let is_matched = |tree: &Path| {
            let name = tree.strip_prefix(&self.folder).unwrap_or(tree).to_string_lossy();
            self.path_patterns.iter().take(MOST_PATTERNS).any(|pattern| name.contains(pattern))
        };
        (goes_by_path || self.folder == other.folder)
            && other.trees.iter().all(|tree| self.has_tree(tree) || is_matched(tree))
            && other.packages.iter().all(|package| self.has_tree(package) || self.packages.contains(package))
    }

    fn covers_names(&self, other: &Self) -> bool {
        let is_exact = self.limits.contains(&Setting::new("--exact", ""))
            || self.suite.starts_with("mvn")
            || self.suite.starts_with("gradle");
        let picks = |name: &str| {
            let is_part = |own: &String| match name.strip_prefix(own.as_str()) {
                // A class holds its methods.
                rest if is_exact => rest.is_some_and(|rest| rest.starts_with(['.', '#'])),
                _ => name.contains(own.as_str()) && !is_expression(name),
            };
            self.names.contains(name) || self.names.iter().take(MOST_PATTERNS).any(is_part)
        };
        if self.names.is_empty() {
            true
        } else if other.names.is_empty() {
            // `-k test_total` picks `test_cart.py::test_total`.
            let is_picked = |tree: &PathBuf| tree.file_name().is_some_and(|name| picks(&name.to_string_lossy()));
            self.suite == "pytest" && !other.trees.contains(&other.folder) && other.trees.iter().all(is_picked)
        } else {
            other.names.iter().all(|name| picks(name))
        }
    }
}

fn is_narrowing(variable: &str) -> bool {
    let (name, value) = variable.split_once('=').unwrap_or((variable, ""));
    let name = name.to_uppercase();
    let is_set = !value.is_empty() && !is_in("0 false", value);
    is_set && (is_in(NARROWING_VARIABLES, &name) || name.split('_').any(|word| is_in(NARROWING_WORDS, word)))
}

/// As Maven's `-Dcheckstyle.skip` does. Skipping the tests makes it another suite instead.
fn skips_a_plugin(Setting { name, value }: &Setting) -> bool {
    name.starts_with("-D") && name.contains("skip") && value != "false" && !is_in(SKIPPING_TESTS, name)
}

/// As in `gcc /tmp/try.c -o try`.
fn has_only_foreign_sources(invocation: &Invocation, folder: &Path, project: &dyn Project) -> bool {
    let is_source = |operand: &&String| operand.rsplit_once('.').is_some_and(|(_, end)| is_in(SOURCE_ENDINGS, end));
    let mut sources = invocation.operands.iter().filter(is_source).peekable();
    invocation.kind == runners::Kind::Build
        && sources.peek().is_some()
        && sources.all(|source| !project.contains(&joined(folder, source)))
}

/// Options that share a way add up, as `--lib --test api` do. Different ways each narrow the rest.
fn way_of_selecting<'a>(option: &'a str, invocation: &Invocation) -> Option<&'a str> {
    let is_cargo = invocation.runner.name == "cargo";
    match option {
        "--lib" | "--bins" | "--doc" | "--examples" | "--benches" | "--test" | "--bin" | "--example" | "--bench"
            if is_cargo =>
        {
            Some("target")
        }
        "--package" if is_cargo => Some("-p"),
        _ => (is_in(invocation.runner.selecting, option) || option == Setting::MODULE).then_some(option),
    }
}

fn is_expression(filter: &str) -> bool {
    filter.contains(['(', '|', '!']) || filter.split(' ').any(|word| is_in("not or", word))
}

fn alternatives(filter: &str) -> Vec<String> {
    if filter.contains('(') {
        return vec![filter.into()];
    }
    let parts = filter.split(" or ").flat_map(|part| part.split(['|', ',']));
    parts.map(|part| if is_in(". .* *", part) { String::new() } else { part.trim().into() }).collect()
}

/// A node id as a path: `tests/a.py::test_x[1]` is `tests/a/test_x/1]`, and `a_spec.rb:7` is `a_spec.rb/7`.
fn as_path(operand: &str) -> String {
    let file_end = operand.find(':').unwrap_or(operand.len());
    let (file, node) = operand.split_at(file_end);
    format!("{}{}", file.strip_suffix(".py").unwrap_or(file), node.replace([':', '['], "/"))
}

/// Without `.` and `..`. It does not look at the disk.
pub fn joined(folder: &Path, path: &str) -> PathBuf {
    let mut whole = PathBuf::new();
    let path = path.strip_prefix("$PWD/").unwrap_or(path);
    let start = if path.starts_with(['~']) || path.starts_with("$HOME") || path.starts_with("$TMPDIR") {
        Path::new("/")
    } else {
        folder
    };
    for component in start.join(path).components() {
        if component == Component::ParentDir {
            whole.pop();
        } else {
            whole.push(component);
        }
    }
    whole
}
