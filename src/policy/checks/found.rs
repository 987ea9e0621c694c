//! Finds the checks in a command line, and works out what each of them reaches.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::invocation::{Invocation, pieces};
use super::project::Project;
use super::recipes::{self, Recipe};
use super::runners::Kind;
use super::scope::{Scope, joined};
use super::statuses::StatusHandling;
use crate::policy::class::Class;
use crate::policy::command::{Assessment, Step};
use crate::policy::programs;
use crate::policy::words::is_in;
use crate::shell::{self, Part, Simple, Word};

/// These show output or set the scene, and are not why a recipe fails.
const BYSTANDERS: &str = "cd echo printf set export tail head cat tee true :";
/// How many recipes are read for one command. It also ends one that calls itself.
pub const MOST_RECIPES: usize = 16;
/// Each is repeated with every later check.
const MOST_EXPORTED: usize = 8;

#[derive(Clone, Debug)]
pub struct Found {
    /// With the variables that are set for it.
    pub command: String,
    pub kind: Kind,
    /// As the line reads, until the shell has said where it really ran.
    pub folder: PathBuf,
    /// Whether another part of the line may write before it, and after it.
    pub follows_writer: bool,
    pub precedes_writer: bool,
    program: String,
    /// Where a word can be put in front of it.
    pub(super) offset: Option<usize>,
    /// `None` for a whole line.
    pub(super) invocation: Option<Invocation>,
    /// Those that it sets, and that may change what it checks.
    variables: Vec<String>,
    pub(super) reach: Reach,
}

/// A check under its own name, and the checks that it runs in turn, as `make test` runs `pytest`.
#[derive(Clone, Debug, Default)]
pub(super) struct Reach {
    pub scope: Scope,
    pub inner: Vec<Reach>,
    /// It does nothing but run those.
    pub is_only_inner: bool,
    /// Its words or its recipe show that it runs tests.
    pub runs_tests: bool,
    /// Its recipe or its script shows that it checks nothing.
    pub is_idle: bool,
    /// Its name says that it is a test, and no build or lint.
    pub is_test: bool,
    /// It succeeds whatever it finds, or the recipe that runs it goes on as if it had.
    pub hides_status: bool,
}

/// What some shell texts of a recipe are made of.
#[derive(Default)]
struct Contents {
    checks: Vec<Reach>,
    /// Such as `pytest --co`. It can still fail.
    has_idle_check: bool,
    has_other_work: bool,
}

impl Reach {
    fn of(
        invocation: &Invocation,
        folder: &Path,
        variables: &[String],
        project: &dyn Project,
        allowance: &mut usize,
    ) -> Self {
        let mut reach = Self {
            scope: Scope::of(invocation, folder, variables, project),
            runs_tests: invocation.kind == Kind::Test && !invocation.is_doubtful,
            is_test: invocation.kind == Kind::Test,
            is_idle: is_old_eslint_without_files(invocation, folder, project),
            ..Self::default()
        };
        let is_task_or_script = !invocation.tasks.is_empty() || invocation.script.is_some();
        if !is_task_or_script || *allowance == 0 {
            return reach;
        }
        *allowance -= 1;
        if let Some(script) = invocation.script.as_ref().filter(|script| script.ends_with(".py")) {
            let source = project.text(&joined(folder, script));
            reach.is_idle = source.as_deref().is_some_and(recipes::only_defines_tests);
            // A script with no tests for a runner to find is a check of its own.
            let has_tests = source.is_some_and(|text| text.contains("def test"));
            if has_tests
                && !reach.is_idle
                && invocation.operands.is_empty()
                && !reach.scope.is_filtered()
                && reach.scope.is_in(project)
            {
                reach.scope = Scope::of_test_file("unittest", folder, script);
            }
        } else if let Some(recipe) = recipes::recipe(invocation, reach.scope.folder(), project) {
            reach.read_recipe(&recipe, invocation, variables, project, allowance);
        }
        reach
    }

    fn read_recipe(
        &mut self,
        recipe: &Recipe,
        invocation: &Invocation,
        variables: &[String],
        project: &dyn Project,
        allowance: &mut usize,
    ) {
        let main = self.contents_of(&recipe.main, variables, project, allowance);
        let hooks = self.contents_of(&recipe.hooks, variables, project, allowance);
        let is_main_known = !main.has_other_work && !recipe.has_unknown_part;
        // A lint in `pretest` does not make up for a `test` that runs nothing.
        let is_main_decisive = is_main_known && (self.is_test || recipe.hooks.is_empty());
        // A package's script that only prints is a placeholder.
        let shows_idleness = main.has_idle_check || !main.checks.is_empty() || invocation.program == "npm";
        self.is_idle = is_main_decisive && shows_idleness && main.checks.iter().all(|check| check.is_idle);
        self.hides_status =
            is_main_decisive && !main.checks.is_empty() && main.checks.iter().all(|check| check.hides_status);
        let does_more = !is_main_known || main.has_idle_check || hooks.has_other_work || hooks.has_idle_check;
        self.inner = main.checks;
        self.inner.extend(hooks.checks);
        self.runs_tests |= self.inner.iter().any(|inner| inner.runs_tests && !inner.is_idle);
        self.is_only_inner = !does_more && !self.inner.is_empty();
    }

    fn contents_of(
        &self,
        texts: &[String],
        variables: &[String],
        project: &dyn Project,
        allowance: &mut usize,
    ) -> Contents {
        let mut contents = Contents::default();
        for text in texts {
            let statuses = StatusHandling::of(text);
            let mut folder = self.scope.folder().to_owned();
            for part in shell::parse(text) {
                let Part::Command(simple) = part else {
                    contents.has_other_work |= matches!(part, Part::Opaque(_));
                    continue;
                };
                let words = words_of(&simple);
                if let ["cd", target] = words[..] {
                    folder = joined(&folder, target);
                } else if let Some(inner) = Invocation::read(&words) {
                    let variables = [variables, &variables_of(&simple.assignments)].concat();
                    let mut check = Self::of(&inner, &folder, &variables, project, allowance);
                    check.hides_status |= statuses.ignores_failure_of(&simple);
                    contents.checks.push(check);
                } else if is_idle_checker(&words) || (self.is_test && is_idle_runner(&words)) {
                    contents.has_idle_check = true;
                } else if !words.is_empty() && !is_in(BYSTANDERS, simple.program()) && words != ["exit", "0"] {
                    contents.has_other_work = true;
                }
            }
        }
        contents
    }

    fn includes(&self, scope: &Scope) -> bool {
        // Where the status of tests is hidden, their summary still shows a failure.
        let is_heard = |inner: &&Self| !inner.is_idle && (inner.is_test || !inner.hides_status);
        self.scope.covers(scope) || self.inner.iter().filter(is_heard).any(|inner| inner.includes(scope))
    }

    pub fn require_coverage(&mut self) {
        self.scope.require_coverage();
        self.inner.iter_mut().for_each(Self::require_coverage);
    }

    fn covers(&self, other: &Self) -> bool {
        self.includes(&other.scope) || (other.is_only_inner && other.inner.iter().all(|inner| self.covers(inner)))
    }

    pub fn is_filtered(&self) -> bool {
        self.scope.is_filtered() || self.inner.iter().any(Self::is_filtered)
    }
}

impl Found {
    /// A whole line that is known to be a check, whatever it is made of.
    pub fn whole(command: &Assessment, kind: Kind) -> Self {
        Self {
            command: command.line.clone(),
            kind,
            folder: command.folder.clone(),
            follows_writer: false,
            precedes_writer: false,
            program: command.line.split(' ').next().unwrap_or_default().into(),
            offset: None,
            invocation: None,
            variables: Vec::new(),
            reach: Reach { scope: Scope::whole(&command.line, &command.folder), ..Reach::default() },
        }
    }

    /// Call it once the folder is known. `allowance` is how many recipes may still be read.
    pub(super) fn resolve(&mut self, project: &dyn Project, allowance: &mut usize) {
        if let Some(invocation) = &self.invocation {
            self.reach = Reach::of(invocation, &self.folder, &self.variables, project, allowance);
        }
    }

    /// Whether it checks all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.reach.covers(&other.reach)
    }

    pub fn program(&self) -> &str {
        &self.program
    }
}

pub fn words_of(simple: &Simple) -> Vec<&str> {
    simple.words.iter().map(|word| word.text.as_str()).collect()
}

/// As a line that does the same alone. `exported` are the variables that earlier parts have set for it.
fn line_of(simple: &Simple, exported: &[&Word]) -> String {
    let assignment = |word: &Word| match word.text.split_once('=') {
        Some((name, value)) if word.is_dynamic => format!("{name}=\"{value}\""),
        Some((name, value)) if !value.starts_with('~') => format!("{name}={}", shell::quote(value)),
        _ => word.text.clone(),
    };
    let assignments = exported.iter().copied().chain(&simple.assignments).map(assignment);
    assignments.chain(simple.words.iter().map(|word| shell::quote(&word.text))).collect::<Vec<_>>().join(" ")
}

fn variables_of<'a>(assignments: impl IntoIterator<Item = &'a Word>) -> Vec<String> {
    let matters = |text: &String| !programs::is_harmless_variable(text) && !text.contains("PATH=");
    assignments.into_iter().map(|word| word.text.clone()).filter(matters).collect()
}

fn recognise(step: &Step) -> Option<Invocation> {
    let simple = step.simple().filter(|_| matches!(step.class, Class::Runs | Class::Installs))?;
    let mut words = words_of(simple);
    for assignment in &simple.assignments {
        match assignment.text.split_once('=') {
            Some(("MAKEFLAGS", _)) => return None,
            Some(("PYTEST_ADDOPTS" | "GOFLAGS", options)) => words.extend(options.split_whitespace()),
            _ => {}
        }
    }
    Invocation::read(&words)
}

/// Whether the line does nothing that could fail or test, but for its checks.
pub fn is_only_checks(command: &Assessment) -> bool {
    command.steps.iter().all(|step| match &step.part {
        Part::Command(simple) => is_in(BYSTANDERS, simple.program()) || recognise(step).is_some(),
        Part::Redirect { .. } => true,
        Part::Opaque(_) => false,
    })
}

/// Whether it runs a program that is no known check, and so may be a runner that is not known.
pub fn runs_other_program(command: &Assessment) -> bool {
    let is_other = |step: &Step| {
        let program = step.simple().map_or("", Simple::program);
        let runs = step.class == Class::Runs || is_in("npx bunx uvx", program);
        runs && !program.is_empty() && !is_in(BYSTANDERS, program) && recognise(step).is_none()
    };
    command.steps.iter().any(is_other)
}

/// A test runner that is told to list its tests, or the like.
fn is_idle_runner(words: &[&str]) -> bool {
    Invocation::launched(words).is_some_and(|found| !found.runner.by_name.is_empty() && found.is_idle())
}

/// Like `is_idle_runner`, but also a lint or a build, such as `eslint --print-config`.
fn is_idle_checker(words: &[&str]) -> bool {
    Invocation::launched(words).is_some_and(|found| found.is_checker() && found.is_idle())
}

/// Before version 9, ESLint without a path lints nothing and succeeds in silence.
fn is_old_eslint_without_files(invocation: &Invocation, folder: &Path, project: &dyn Project) -> bool {
    let major_version = || {
        let package =
            folder.ancestors().find_map(|above| project.text(&above.join("node_modules/eslint/package.json")))?;
        let package: serde_json::Value = serde_json::from_str(&package).ok()?;
        package["version"].as_str()?.split('.').next()?.parse::<u32>().ok()
    };
    invocation.program == "eslint"
        && invocation.operands.is_empty()
        && !invocation.has("--stdin")
        && major_version().is_some_and(|major| major < 9)
}

/// Whether the line is an idle runner and nothing else.
pub fn only_lists(command: &Assessment) -> bool {
    matches!(&command.steps[..], [step] if step.simple().is_some_and(|simple| is_idle_runner(&words_of(simple))))
}

/// A lint that rewrites what it finds.
fn rewrites(simple: &Simple, kind: Kind) -> bool {
    let arguments = simple.arguments();
    let only_looks = arguments.iter().any(|word| word.contains("check")) && !arguments.contains(&"--fix");
    let mut pieces = arguments.into_iter().flat_map(pieces);
    kind != Kind::Test && !only_looks && pieces.any(|piece| is_in("fix fmt format write", piece))
}

/// For each step, whether it may change what a check sees. Keeping a check's own output does not.
fn writers(steps: &[Step], invocations: &[Option<Invocation>]) -> Vec<bool> {
    let mut follows_check = false;
    let mut writers = Vec::new();
    for (step, invocation) in steps.iter().zip(invocations) {
        writers.push(match (&step.part, invocation) {
            (Part::Command(simple), Some(invocation)) => rewrites(simple, invocation.kind),
            (Part::Redirect { .. }, _) if follows_check => false,
            (Part::Command(simple), _) if follows_check && simple.program() == "tee" => false,
            (Part::Command(simple), _) if simple.words.is_empty() => false,
            _ => step.class != Class::Reads,
        });
        if step.simple().is_some() {
            follows_check = invocation.is_some();
        }
    }
    writers
}

/// `time` is the shell's own word, and has to stay first.
fn offset_of(simple: &Simple, line: &str) -> Option<usize> {
    let wrappers = &simple.outer_words[..simple.outer_words.len().checked_sub(simple.words.len())?];
    let rest = line.get(simple.offset?..)?;
    let after_time = rest.strip_prefix("time ").map_or(rest, |rest| rest.trim_start().trim_start_matches("-p "));
    let is_plain = wrappers.iter().all(|word| !is_in("exec xargs find", &word.text));
    let has_assignment = after_time.split([' ', '\n', ';', '|', '&']).next().is_some_and(|word| word.contains('='));
    (is_plain && !has_assignment).then_some(line.len() - after_time.len())
}

/// The words that follow an `export`. A part does not say whether its assignment is one.
fn exports_in(line: &str) -> HashSet<&str> {
    let statements = line.split([';', '&', '\n']).filter_map(|part| part.trim_start().strip_prefix("export "));
    statements.flat_map(str::split_whitespace).collect()
}

/// `is_whole`: the user has named the line as a check, so a pipe or an `echo` may hide the failure of any program in it.
pub fn find(command: &Assessment, is_whole: bool) -> Vec<Found> {
    let steps = &command.steps;
    let invocations: Vec<_> = steps.iter().map(recognise).collect();
    let writers = writers(steps, &invocations);
    let first_writer = writers.iter().position(|&writes| writes);
    let last_writer = writers.iter().rposition(|&writes| writes);
    let last_actor = steps.iter().rposition(|step| !matches!(step.class, Class::Reads | Class::Writes));
    let has_pipe = command.line.contains('|') && !command.line.contains("||");
    // A function could take a check's name.
    let is_clear = !steps.iter().any(|step| matches!(step.part, Part::Opaque(_)));
    let exports = exports_in(&command.line);
    let mut exported = Vec::new();
    let mut found = Vec::new();
    for (at, (step, invocation)) in steps.iter().zip(invocations).enumerate() {
        let Some(simple) = step.simple() else { continue };
        if simple.words.is_empty() && exported.len() < MOST_EXPORTED && exports.contains(simple.source.as_str()) {
            exported.extend(&simple.assignments);
        }
        let only_reports_follow = at + 1 < steps.len() && last_actor == Some(at);
        let is_watched = is_whole && step.class == Class::Runs && (only_reports_follow || has_pipe);
        let invocation = match invocation {
            None if is_watched => Invocation::unjudged(&words_of(simple)),
            known => known,
        };
        let Some(invocation) = invocation else { continue };
        found.push(Found {
            command: line_of(simple, &exported),
            program: simple.program().into(),
            kind: invocation.kind,
            folder: step.folder.clone(),
            follows_writer: first_writer.is_some_and(|writer| writer < at),
            precedes_writer: last_writer.is_some_and(|writer| writer > at),
            offset: offset_of(simple, &command.line).filter(|_| is_clear),
            reach: Reach { scope: Scope::whole(&simple.source, &step.folder), ..Reach::default() },
            invocation: Some(invocation),
            variables: variables_of(exported.iter().copied().chain(&simple.assignments)),
        });
    }
    found
}
