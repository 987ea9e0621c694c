//! Reads the counts that test runners print. It looks at each line once.

use crate::policy::words::is_in;
use crate::protocol::TestCounts;

/// Longer lines are no summaries.
const MOST_LINE_BYTES: usize = 400;

/// What one run of one runner said of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Whose way of printing it is.
    pub runner: &'static str,
    /// `None` where tests ran and the runner does not say how many, as with `go test`.
    pub counts: Option<TestCounts>,
    /// For one that says so without counts.
    says_failed: bool,
}

impl Summary {
    pub fn has_failures(&self) -> bool {
        self.says_failed || self.counts.is_some_and(|counts| counts.failed > 0)
    }

    pub fn has_run_tests(&self) -> bool {
        self.counts.is_none_or(|counts| counts.passed > 0 || counts.failed > 0)
    }

    /// These print one summary for each package or binary, so the end of a log does not speak for all of it.
    pub fn is_one_of_many(&self) -> bool {
        is_in("cargo go dotnet mvn gradle make", self.runner)
    }
}

pub fn summaries(output: &str) -> Vec<Summary> {
    let mut reader = Reader::default();
    for line in output.lines().filter(|line| line.len() <= MOST_LINE_BYTES) {
        let line = line.trim_end();
        if !line.is_empty() && !reader.continues(line.trim_start()) {
            reader.read_go(line);
            reader.read(line.trim_start());
        }
    }
    // `pytest -qq` prints no summary, only a letter for each test.
    let TestCounts { passed, skipped, .. } = reader.letters;
    if reader.found.is_empty() && passed == 0 && skipped > 0 {
        reader.add("pytest", reader.letters);
    }
    reader.found
}

#[derive(Default)]
struct Reader {
    found: Vec<Summary>,
    /// The last summary may go on in the next line.
    is_open: bool,
    /// Of the Go package whose result is still to come.
    go_tests: TestCounts,
    go_has_no_tests: bool,
    /// Of pytest's lines of progress. Any letter but `s` counts as passed.
    letters: TestCounts,
}

impl Reader {
    fn add(&mut self, runner: &'static str, counts: TestCounts) {
        self.found.push(Summary { runner, counts: Some(counts), says_failed: false });
        self.is_open = true;
    }

    /// Takes a line that belongs to the summary before it.
    fn continues(&mut self, line: &str) -> bool {
        let Some(Summary { runner, counts: Some(counts), .. }) = self.found.last_mut().filter(|_| self.is_open) else {
            return false;
        };
        let more = match *runner {
            "unittest" if line.starts_with("OK") || line.starts_with("FAILED") || line.starts_with("NO TESTS") => {
                let expected = number_after(line, "expected failures=");
                let failed = number_after(line, "(failures=").saturating_add(number_after(line, "errors="));
                *counts = out_of(counts.passed, failed, number_after(line, "skipped=").saturating_add(expected));
                return true;
            }
            "ctest" if line.ends_with("(Skipped)") => {
                counts.passed = counts.passed.saturating_sub(1);
                TestCounts { skipped: 1, ..TestCounts::default() }
            }
            "ctest"
                if line.starts_with("Total Test time")
                    || line.starts_with("The following")
                    || line.ends_with("(Disabled)") =>
            {
                return true;
            }
            // With more than the least verbosity, and on its newer platform, it gives each count a line.
            "dotnet" => match words(line)[..] {
                ["Passed" | "succeeded", number] => out_of(number.parse().unwrap_or(0), 0, 0),
                ["Failed" | "failed" | "error", number] => out_of(0, number.parse().unwrap_or(0), 0),
                ["Skipped" | "skipped", number] => out_of(0, 0, number.parse().unwrap_or(0)),
                ["total", _] | ["Total", "tests", _] => return true,
                _ => return self.close(),
            },
            "mocha" if matches!(words(line)[..], [_, "pending" | "failing"]) => numbers_first(line),
            "node" => match line.trim_start_matches(['#', 'ℹ', ' ']).split_once(' ') {
                Some(("fail" | "cancelled", number)) => {
                    TestCounts { failed: number.trim().parse().unwrap_or(0), ..TestCounts::default() }
                }
                Some(("skipped" | "todo", number)) => {
                    TestCounts { skipped: number.trim().parse().unwrap_or(0), ..TestCounts::default() }
                }
                _ => return self.close(),
            },
            _ => return self.close(),
        };
        *counts = counts.plus(more);
        true
    }

    fn close(&mut self) -> bool {
        self.is_open = false;
        false
    }

    fn read_go(&mut self, line: &str) {
        let fields: Vec<_> = line.split('\t').map(str::trim).collect();
        match fields[..] {
            ["testing: warning: no tests to run"] => self.go_has_no_tests = true,
            [result] if result.starts_with("--- ") && line.starts_with('-') => {
                self.go_tests.passed += u32::from(result.starts_with("--- PASS: "));
                self.go_tests.failed += u32::from(result.starts_with("--- FAIL: "));
                self.go_tests.skipped += u32::from(result.starts_with("--- SKIP: "));
            }
            ["ok" | "FAIL" | "?", _, rest, ..]
                if rest.starts_with(['[', '(']) || rest.starts_with(|letter: char| letter.is_ascii_digit()) =>
            {
                let counts = std::mem::take(&mut self.go_tests);
                let has_none = std::mem::take(&mut self.go_has_no_tests) || line.contains("[no test");
                // Without `-v` it names only the failures.
                let is_counted = has_none || counts.passed > 0 || counts.skipped > 0;
                self.found.push(Summary {
                    runner: "go",
                    counts: is_counted.then_some(counts),
                    says_failed: fields[0] == "FAIL",
                });
            }
            _ => {}
        }
    }

    fn read(&mut self, line: &str) {
        if let Some((letters, _)) = line.split_once(' ').filter(|_| line.ends_with("%]")) {
            let skipped = letters.matches('s').count() as u32;
            self.letters = self.letters.plus(out_of(letters.len() as u32, 0, skipped));
        } else if let Some(task) = line.strip_prefix("> Task :") {
            let (name, state) = task.split_once(' ').unwrap_or((task, ""));
            if name == "test" || name.ends_with(":test") || name.ends_with("Test") {
                let counts = is_in("NO-SOURCE SKIPPED", state).then(TestCounts::default);
                self.found.push(Summary { runner: "gradle", counts, says_failed: state == "FAILED" });
            }
        } else if matches!(line, "Test Run Successful." | "Test Run Failed.") {
            self.add("dotnet", TestCounts::default());
        } else if let Some((runner, counts)) = summary_in(line) {
            // Gradle counts only when a test fails, under the line of its task.
            if runner == "gradle" {
                self.found.pop_if(|last| last.runner == runner && last.counts.is_none());
            }
            self.add(runner, counts);
        } else if let Some(runner) = finds_none(line) {
            self.add(runner, TestCounts::default());
        }
    }
}

fn summary_in(line: &str) -> Option<(&'static str, TestCounts)> {
    let line = ["[INFO] ", "[WARNING] ", "[ERROR] "].iter().find_map(|level| line.strip_prefix(level)).unwrap_or(line);
    let words = words(line);
    let is_number = |word: &str| word.parse::<u32>().is_ok();
    let number = |word: &str| word.parse().unwrap_or(0);
    let sum = |labels: &[&str]| labels.iter().map(|label| number_after(line, label)).fold(0, u32::saturating_add);
    Some(match words[..] {
        ["test", "result", "ok" | "FAILED", ..] => ("cargo", numbers_first(line)),
        ["Summary", ..] if line.contains(" run: ") => ("nextest", numbers_first(line)),
        ["Ran", total, "test" | "tests", "in", ..] if is_number(total) => ("unittest", out_of(number(total), 0, 0)),
        ["Tests", "run", total, "Failures", ..] if !line.contains("Time elapsed") && !line.contains(" in ") => {
            ("mvn", out_of(number(total), sum(&["Failures: ", "Errors: "]), sum(&["Skipped: "])))
        }
        ["Tests", total, "Assertions", ..] => {
            ("phpunit", out_of(number(total), sum(&["Failures: ", "Errors: "]), sum(&["Skipped: ", "Incomplete: "])))
        }
        ["OK", total, "test" | "tests", _, "assertion" | "assertions"] => ("phpunit", out_of(number(total), 0, 0)),
        ["Tests", .., "total"] if line.starts_with("Tests:") => ("jest", numbers_first(line)),
        ["Tests", first, ..] if is_number(first) && line.starts_with("Tests ") && line.ends_with(')') => {
            ("vitest", numbers_first(line))
        }
        [total, "passing", ..] if is_number(total) && line.ends_with(')') => ("mocha", numbers_first(line)),
        [.., "pass", total] if is_number(total) && (line.starts_with("# pass") || line.starts_with("ℹ pass")) => {
            ("node", out_of(number(total), 0, 0))
        }
        [total, "example" | "examples", failures, "failure" | "failures", ..] if is_number(total) => {
            // An error "outside of examples" is a failure, but not one of the total.
            let TestCounts { failed, skipped, .. } = numbers_first(line);
            ("rspec", TestCounts { failed, ..out_of(number(total), number(failures), skipped) })
        }
        [total, "test" | "tests", "completed", _, ..] if is_number(total) => {
            let TestCounts { failed, skipped, .. } = numbers_first(line);
            ("gradle", out_of(number(total), failed, skipped))
        }
        // test-unit says "tests".
        [total, "runs" | "tests", _, "assertions", _, "failures", ..] if is_number(total) => {
            let TestCounts { failed, skipped, .. } = numbers_first(line);
            ("minitest", out_of(number(total), failed, skipped))
        }
        [_, "tests", "passed", .., "out", "of", total] if line.contains('%') => {
            ("ctest", out_of(number(total), sum(&["passed, "]), 0))
        }
        ["Passed" | "Failed" | "Skipped", "Failed", _, "Passed", ..] => {
            ("dotnet", TestCounts { passed: sum(&["Passed:"]), failed: sum(&["Failed:"]), skipped: sum(&["Skipped:"]) })
        }
        ["Test", "run", "summary", "Passed" | "Failed" | "Zero", ..] => ("dotnet", TestCounts::default()),
        ["Test", "summary", "total", total, ..] => {
            ("dotnet", out_of(number(total), sum(&["failed:"]), sum(&["skipped:"])))
        }
        [first, label, ..] if is_number(first) && is_in(PYTEST_LABELS, label) && is_timed(line) => {
            ("pytest", numbers_first(line))
        }
        _ => return None,
    })
}

const PYTEST_LABELS: &str = "passed failed skipped deselected xfailed xpassed error errors warning warnings";

/// It ends as pytest's summary does: `in 0.12s`, or `in 61.20s (0:01:01)`.
fn is_timed(line: &str) -> bool {
    let time = line.rsplit_once(" in ").and_then(|(_, rest)| rest.split(' ').next());
    time.is_some_and(|time| time.trim_end_matches('s').parse::<f64>().is_ok())
}

/// The runner whose line says that it ran nothing.
fn finds_none(line: &str) -> Option<&'static str> {
    const STARTS: &[(&str, &str)] = &[
        ("no tests ran in", "pytest"),
        ("no tests collected", "pytest"),
        ("No tests found", "jest"),
        ("No test files found", "vitest"),
        ("No tests were found!!!", "ctest"),
        ("Total Tests: ", "ctest"),
        ("No tests executed!", "phpunit"),
        ("[INFO] No tests to run.", "mvn"),
        ("[INFO] Tests are skipped.", "mvn"),
        ("No test matches the given testcase filter", "dotnet"),
        ("No test is available in", "dotnet"),
    ];
    let bare = line.trim_start_matches(['=', ' ']);
    if line.starts_with("make") {
        let is_idle = line.contains(": Nothing to be done for ") || line.ends_with("' is up to date.");
        // A sub-make says so of the build that the tests need.
        return (is_idle && line.starts_with("make: ") && (line.contains("test") || line.contains("check")))
            .then_some("make");
    }
    if bare.contains(" collected") && bare.starts_with(|letter: char| letter.is_ascii_digit()) && is_timed(line) {
        return Some("pytest");
    }
    STARTS.iter().find(|(start, _)| bare.starts_with(start)).map(|(_, runner)| *runner)
}

fn words(line: &str) -> Vec<&str> {
    line.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Of `3 passed, 1 failed`.
fn numbers_first(line: &str) -> TestCounts {
    let mut counts = TestCounts::default();
    for pair in words(line).windows(2) {
        let Ok(number) = pair[0].parse::<u32>() else { continue };
        let count = match pair[1] {
            "passed" | "passing" | "xpassed" => &mut counts.passed,
            "failed" | "failing" | "failure" | "failures" | "error" | "errors" | "timed" => &mut counts.failed,
            "skipped" | "skips" | "ignored" | "pending" | "pendings" | "omissions" | "todo" | "xfailed" => {
                &mut counts.skipped
            }
            _ => continue,
        };
        *count = count.saturating_add(number);
    }
    counts
}

fn number_after(line: &str, label: &str) -> u32 {
    let rest = line.split_once(label).map_or("", |(_, rest)| rest.trim_start());
    rest.split(|letter: char| !letter.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

fn out_of(total: u32, failed: u32, skipped: u32) -> TestCounts {
    TestCounts { passed: total.saturating_sub(failed).saturating_sub(skipped), failed, skipped }
}
