//! Whether a check ran tests, going by what it printed first and by its name last.

use std::collections::{HashMap, HashSet};

use super::counts::{self, Summary};
use super::found::{self, Found, MOST_RECIPES, Reach};
use super::project::Project;
use super::runners::Kind;
use super::scope::Scope;
use super::side::Reported;
use crate::policy::command::Assessment;
use crate::policy::words::is_in;
use crate::protocol::TestCounts;

/// The shell's status for a program that is not there.
const NOT_FOUND: i32 = 127;
/// Those whose summaries are known by sight, and who run no other runner.
const COUNTING: &str = "pytest unittest cargo nextest go jest vitest mocha node rspec phpunit ctest dotnet mvn gradle";
/// What Jest, Vitest, nyc, c8 and pytest-cov print where coverage is too low.
const COVERAGE_COMPLAINTS: &[&str] =
    &["coverage threshold for", "ERROR: Coverage for", "FAIL Required test coverage", "Coverage failure: "];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tested {
    /// It is a build or a lint.
    #[default]
    NotMeantTo,
    /// It says that tests ran, or it is known to run them and says nothing else.
    Yes,
    /// Whatever its status, it says that tests failed.
    WithFailures,
    /// It listed, skipped or found none.
    Nothing,
    /// Its name hints at tests, and nothing shows that any ran.
    Unproven,
    /// Like `Unproven`, where a pipe has left out part of what it printed.
    CutOff,
    /// It is a build or a lint whose recipe checks nothing.
    Idle,
    /// Its recipe succeeds whatever its checks find, and no summary tells.
    StatusHidden,
    /// What it checked is not in the project.
    Elsewhere,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TestRun {
    pub tested: Tested,
    pub counts: Option<TestCounts>,
}

impl Tested {
    /// It ran in the project, and a status of 0 proves nothing.
    pub fn is_inconclusive(self) -> bool {
        self != Self::Elsewhere && self.why_no_evidence().is_some()
    }

    /// Why its status says nothing of the project, in words that follow its command.
    pub fn why_no_evidence(self) -> Option<&'static str> {
        match self {
            Self::Nothing => Some("ran no test"),
            Self::Unproven => Some("showed no sign of running a test"),
            Self::CutOff => Some("printed no test summary, which a pipe may have cut"),
            Self::Idle => Some("checked nothing"),
            Self::StatusHidden => Some("hides the exit status of what it runs"),
            Self::Elsewhere => Some("ran outside the project"),
            Self::NotMeantTo | Self::Yes | Self::WithFailures => None,
        }
    }
}

/// Works out what each check reached and ran. `output` is that of the whole command.
pub fn judge(command: &Assessment, checks: &mut [Reported], output: &str, project: &dyn Project) -> Vec<TestRun> {
    let missing = missing_programs(output);
    let needs_doctests = output.contains("doctest failed, to rerun pass");
    let needs_coverage = COVERAGE_COMPLAINTS.iter().any(|complaint| output.contains(complaint));
    let mut allowance = MOST_RECIPES;
    for each in checks.iter_mut() {
        each.check.resolve(project, &mut allowance);
        each.exit_code = each.exit_code.filter(|&code| code != NOT_FOUND || !missing.contains(each.check.program()));
        each.exit_code = each.exit_code.filter(|&code| code == 0 || !lacks_module(&each.check.command, output));
        if needs_doctests && runner_of(&each.check) == Some("cargo") {
            each.check.reach.scope.require_doctests();
        }
        if needs_coverage {
            each.check.reach.require_coverage();
        }
    }
    let is_all_shown = is_all_shown(command, output);
    let shares = share_out(command, checks, counts::summaries(output));
    let is_cut = !is_all_shown && command.line.replace("||", "").contains('|');
    let judge_one =
        |(each, own): (&mut Reported, Vec<Summary>)| match judge_one(&mut each.check, &own, is_all_shown, project) {
            run if run.tested == Tested::Unproven && is_cut => TestRun { tested: Tested::CutOff, ..run },
            run => run,
        };
    checks.iter_mut().zip(shares).map(judge_one).collect()
}

fn judge_one(check: &mut Found, own: &[Summary], is_all_shown: bool, project: &dyn Project) -> TestRun {
    if !project.contains(&check.folder) || !check.reach.scope.is_in(project) {
        return TestRun { tested: Tested::Elsewhere, counts: None };
    }
    let is_direct = runner_of(check).is_some_and(|runner| !is_in("mvn gradle", runner));
    let is_build_or_lint = matches!(check.kind, Kind::Build | Kind::Lint) && !check.reach.runs_tests;
    let mut run = read(own, is_all_shown, check.reach.is_filtered());
    run.tested = match run.tested {
        // A runner's own status is right. What it prints may be the output of a test.
        Tested::WithFailures if is_direct => Tested::Yes,
        Tested::Yes | Tested::WithFailures => run.tested,
        _ if check.kind == Kind::Whole && run.tested == Tested::Unproven => Tested::Yes,
        _ if is_build_or_lint && check.reach.is_idle => Tested::Idle,
        Tested::Unproven if check.reach.is_idle => Tested::Nothing,
        Tested::Unproven if check.reach.hides_status => Tested::StatusHidden,
        _ if is_build_or_lint => return TestRun::default(),
        Tested::Unproven if check.reach.runs_tests => Tested::Yes,
        other => other,
    };
    // A project's plain `test` task is taken to run all of the suite that it is seen to run.
    let reach = &mut check.reach;
    let has_known_tests = reach.inner.iter().any(|inner| inner.is_test);
    if !is_direct && reach.runs_tests && !has_known_tests && !reach.scope.is_filtered() {
        let is_plain =
            reach.scope.suite().ends_with(" test") || is_in("tox nox test.sh run_tests.sh", reach.scope.suite());
        if let Some(summary) = own.last().filter(|summary| is_plain && summary.has_run_tests()) {
            let suite = match summary.runner {
                runner @ ("cargo" | "go" | "dotnet" | "mvn" | "gradle") => format!("{runner} test"),
                runner => runner.into(),
            };
            reach.inner.push(Reach { scope: Scope::whole(&suite, reach.scope.folder()), ..Reach::default() });
        }
    }
    run
}

/// What the summaries alone say.
fn read(summaries: &[Summary], is_all_shown: bool, is_filtered: bool) -> TestRun {
    let is_partial = !is_all_shown && summaries.iter().any(Summary::is_one_of_many);
    // A script may run what failed once more, and then the last run decides.
    let last_by_runner: HashMap<_, _> = summaries.iter().map(|summary| (summary.runner, summary)).collect();
    let mut deciding = last_by_runner.into_values().chain(summaries.iter().filter(|summary| summary.is_one_of_many()));
    let tested = if deciding.any(Summary::has_failures) {
        Tested::WithFailures
    } else if summaries.iter().any(Summary::has_run_tests) {
        Tested::Yes
    } else if summaries.is_empty() || (is_partial && !is_filtered) {
        // `cargo test | tail -3` shows only the doc-tests, of which there may be none.
        Tested::Unproven
    } else {
        Tested::Nothing
    };
    let total = summaries.iter().try_fold(TestCounts::default(), |total, summary| Some(total.plus(summary.counts?)));
    TestRun { tested, counts: total.filter(|_| !summaries.is_empty() && !is_partial) }
}

/// A line that is one check as a whole: `run_tests`, or the user's `--check`.
pub fn judge_whole(command: &Assessment, kind: Kind, parts: &[(&Found, TestRun)], output: &str) -> (Found, TestRun) {
    let mut whole = Found::whole(command, kind);
    // Whatever it writes before its first known check, as a formatter does, is checked too.
    whole.follows_writer = parts.iter().any(|(part, _)| part.kind != Kind::Whole);
    let is_only_checks = found::is_only_checks(command) && !parts.is_empty();
    whole.reach.inner = parts.iter().map(|(part, _)| part.reach.clone()).collect();
    // After `a && b` has failed in `a`, a pass of `a` says nothing of `b`.
    whole.reach.is_only_inner = is_only_checks && parts.len() >= found::find(command, false).len();
    let has = |tested| parts.iter().any(|(_, run)| run.tested == tested);
    let mut run = read(&counts::summaries(output), is_all_shown(command, output), whole.reach.is_filtered());
    run.tested = match run.tested {
        _ if has(Tested::WithFailures) => Tested::WithFailures,
        _ if is_only_checks && parts.iter().all(|(_, run)| run.tested == Tested::Elsewhere) => Tested::Elsewhere,
        Tested::Yes | Tested::WithFailures => Tested::Yes,
        _ if has(Tested::Yes) && parts.len() > 1 => Tested::Yes,
        _ if is_only_checks && has(Tested::Nothing) => Tested::Nothing,
        _ if is_only_checks && has(Tested::StatusHidden) => Tested::StatusHidden,
        _ if is_only_checks && parts.iter().all(|(_, run)| run.tested == Tested::Idle) => Tested::Idle,
        _ if is_only_checks
            && kind == Kind::Whole
            && parts.iter().all(|(_, run)| matches!(run.tested, Tested::NotMeantTo | Tested::Idle)) =>
        {
            Tested::NotMeantTo
        }
        Tested::Nothing => Tested::Nothing,
        _ if found::only_lists(command) => Tested::Nothing,
        _ => Tested::Yes,
    };
    (whole, run)
}

/// The runner whose summaries it prints, where it is that runner itself.
fn runner_of(check: &Found) -> Option<&str> {
    let invocation = check.invocation.as_ref().filter(|invocation| invocation.script.is_none())?;
    let may_test = check.kind == Kind::Test || is_in("mvn gradle", &invocation.program);
    Some(invocation.program.as_str()).filter(|program| may_test && is_in(COUNTING, program))
}

/// Gives each summary to the check that printed it, where that can be told.
fn share_out(command: &Assessment, checks: &[Reported], summaries: Vec<Summary>) -> Vec<Vec<Summary>> {
    let mut candidates: HashMap<Option<&str>, Vec<usize>> = HashMap::new();
    let has_test_task = checks.iter().any(|each| each.check.kind == Kind::Test && runner_of(&each.check).is_none());
    let has_other_program = found::runs_other_program(command);
    for (at, Reported { check, .. }) in checks.iter().enumerate() {
        // `make all` and `npm run check` may run tests too.
        let tasks = check.invocation.as_ref().map_or(&[][..], |invocation| &invocation.tasks);
        let is_likeliest = !has_other_program && tasks.iter().any(|task| !task.contains("lint"));
        let may_test = !has_test_task && (check.reach.runs_tests || is_likeliest);
        if runner_of(check).is_some() || matches!(check.kind, Kind::Test | Kind::Whole) || may_test {
            candidates.entry(runner_of(check)).or_default().push(at);
        }
    }
    let mut printed: HashMap<Option<&str>, Vec<Summary>> = HashMap::new();
    for summary in summaries {
        let owner = Some(summary.runner).filter(|runner| candidates.contains_key(&Some(*runner)));
        printed.entry(owner).or_default().push(summary);
    }
    let mut shares = vec![Vec::new(); checks.len()];
    for (runner, owners) in candidates {
        let mut summaries = printed.remove(&runner).unwrap_or_default();
        if let [only] = owners[..] {
            // Any before a runner's last are the output of its tests.
            if runner.is_some() && checks[only].times_run <= 1 && !summaries.iter().any(Summary::is_one_of_many) {
                summaries.drain(..summaries.len().saturating_sub(1));
            }
            shares[only] = summaries;
        } else if owners.len() == summaries.len() && !summaries.iter().any(Summary::is_one_of_many) {
            for (owner, summary) in owners.into_iter().zip(summaries) {
                shares[owner].push(summary);
            }
        } else if runner.is_some() && !summaries.iter().any(Summary::has_run_tests) {
            for owner in owners {
                shares[owner].extend(summaries.last().cloned());
            }
        }
    }
    shares
}

/// Whether no `grep`, and no `head` or `tail` that had to cut, stood between the runner and the output.
fn is_all_shown(command: &Assessment, output: &str) -> bool {
    let lines = output.lines().count();
    command.steps.iter().all(|step| {
        let Some(simple) = step.simple() else { return true };
        if !is_in("head tail", simple.program()) {
            return !is_in("grep egrep rg sed awk", simple.program());
        }
        let most = simple.arguments().iter().find_map(|word| word.trim_start_matches(['-', 'n']).parse().ok());
        lines < most.unwrap_or(10)
    })
}

/// Whether Python says that what follows its `-m` is not installed. It quotes the name of a missing import.
fn lacks_module(command: &str, output: &str) -> bool {
    let Some(module) = command.split(' ').skip_while(|word| *word != "-m").nth(1) else { return false };
    let complaint = format!(": No module named {module}");
    output.lines().any(|line| line.ends_with(&complaint))
}

/// Those of which the shell says that they are not there.
fn missing_programs(output: &str) -> HashSet<&str> {
    let endings = [": command not found", ": No such file or directory"];
    let complaints = output.lines().filter_map(|line| endings.iter().find_map(|ending| line.strip_suffix(ending)));
    complaints.filter_map(|start| start.rsplit(' ').next()).collect()
}
