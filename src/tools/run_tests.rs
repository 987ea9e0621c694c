use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::plan::{Plan, Role};
use super::rejection::Rejection;
use super::run_command::plan_command;
use super::tool::BuiltIn;
use crate::policy::Assessment;
use crate::protocol::Mark;
use crate::view::Tree;
use crate::{shell, text};

pub const TIMEOUT: Duration = Duration::from_secs(900);
/// A log up to this size is given whole.
const SHORT_LOG: usize = 3000;
const MOST_DIGEST_BYTES: usize = 12_000;
const FAILURE_SIGNS: &[&str] = &[
    "FAIL",
    "ERROR",
    "Error",
    "error:",
    "error[",
    "panicked at",
    "not ok",
    "Traceback",
    "stdout ----",
    "____ ",
    "●",
    "✕",
    "✗",
];

/// Run the project's tests, and get the failures.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTests {
    /// A test's name or file
    filter: Option<String>,
}

/// A command, and what joins a filter to it if it takes one.
type Runner = (String, Option<&'static str>);

fn detect(tree: &Tree) -> Option<Runner> {
    let has = |name: &str| tree.exists(name);
    let read = |name: &str| tree.text(name).unwrap_or_default();
    let own_or = |script: &str, usual: &str| if has(script) { format!("./{script}") } else { usual.into() };
    let has_script = || {
        serde_json::from_str::<serde_json::Value>(&read("package.json")).is_ok_and(|package| {
            package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"))
        })
    };
    let has_python_tests = || {
        let mut names = [".", "tests", "test"]
            .iter()
            .flat_map(|folder| tree.entries(Path::new(folder)))
            .flatten()
            .map(|entry| entry.name);
        names.any(|name| {
            name.to_str()
                .is_some_and(|name| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py")))
        })
    };
    Some(if has("Cargo.toml") {
        ("cargo test".into(), Some(" "))
    } else if has_script() {
        let locks = [
            ("pnpm-lock.yaml", "pnpm test"),
            ("yarn.lock", "yarn test"),
            ("bun.lock", "bun run test"),
            ("bun.lockb", "bun run test"),
        ];
        locks
            .into_iter()
            .find(|(lock, _)| has(lock))
            .map_or(("npm test".into(), Some(" -- ")), |(_, command)| (command.into(), Some(" ")))
    } else if has("go.mod") {
        ("go test ./...".into(), Some(" -run "))
    } else if has("pom.xml") {
        (own_or("mvnw", "mvn") + " -B test", Some(" -Dtest="))
    } else if has("build.gradle") || has("build.gradle.kts") {
        (own_or("gradlew", "gradle") + " test", Some(" --tests "))
    } else if ["Makefile", "makefile", "GNUmakefile"]
        .into_iter()
        .any(|name| read(name).lines().any(|line| line.starts_with("test:")))
    {
        ("make test".into(), None)
    } else if ["pytest.ini", "conftest.py", "pyproject.toml", "setup.py"].into_iter().any(has) || has_python_tests() {
        let python = [".venv/bin/python", "venv/bin/python"].into_iter().find(|path| has(path)).unwrap_or("python3");
        (format!("{python} -m pytest -q"), Some(" -k "))
    } else {
        return None;
    })
}

impl BuiltIn for RunTests {
    const NAME: &str = "run_tests";
    const MAIN_ARGUMENT: Option<&str> = Some("filter");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let set = context.test_command.as_ref().map(|command| (command.trim().to_owned(), Some(" ")));
        let (mut line, joint) = set.or_else(|| detect(context.tree())).ok_or_else(|| {
            Rejection::invalid(
                "No test command is known for this project. Use run_command; the user can set test_command.",
            )
        })?;
        let mut checks = Vec::new();
        match (self.filter.as_deref().map(str::trim).filter(|filter| !filter.is_empty()), joint) {
            (None, _) => {}
            (Some(filter), _) if filter.starts_with('-') || filter.contains('\0') || filter.len() > 1000 => {
                return Err(Rejection::invalid(
                    "`filter` must be a test's name or file. For options, use run_command.",
                ));
            }
            (Some(_), None) => checks.push(Mark::Caution.says(format!("{line} takes no filter, so all tests run"))),
            (Some(filter), Some(" -k ")) if filter.contains(".py") || filter.contains('/') => {
                line += &format!(" {}", shell::quote(filter))
            }
            (Some(filter), Some(joint)) => line += &format!("{joint}{}", shell::quote(filter)),
        }
        let command = Assessment::of(&line, false, context.workspace());
        Ok(Plan { checks, ..plan_command(command, TIMEOUT, Role::Tests, context) })
    }
}

/// The failures and the summary of a long log.
pub fn digest(log: &str, has_failed: bool) -> Option<String> {
    let lines: Vec<_> = Some(log).filter(|log| log.len() > SHORT_LOG)?.lines().collect();
    let is_pass = |line: &str| {
        line.ends_with("... ok")
            || line.contains("PASS")
            || line.trim_start().starts_with(['✓', '✔'])
            || line.starts_with("ok ")
    };
    let is_failure =
        |at: &usize| has_failed && !is_pass(lines[*at]) && FAILURE_SIGNS.iter().any(|sign| lines[*at].contains(sign));
    let around = |at: usize| (at.saturating_sub(2)..lines.len().min(at + 16)).filter(|&near| !is_pass(lines[near]));
    let (mut kept, mut size) = (BTreeSet::new(), 0);
    for at in (0..lines.len()).filter(is_failure).flat_map(around) {
        if size < MOST_DIGEST_BYTES && kept.insert(at) {
            size += lines[at].len().min(300);
        }
    }
    kept.extend(lines.len().saturating_sub(if has_failed && kept.is_empty() { 60 } else { 12 })..lines.len());
    let follows_gap = |at: usize| at > 0 && !kept.contains(&(at - 1));
    Some(
        kept.iter()
            .map(|&at| format!("{}{}\n", if follows_gap(at) { "…\n" } else { "" }, text::clip(lines[at], 300)))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_projects_files_imply_the_command() {
        for (files, wanted) in [
            (&[("Cargo.toml", "")][..], "cargo test"),
            (&[("package.json", r#"{"scripts": {"test": "jest"}}"#), ("yarn.lock", "")], "yarn test"),
            (&[("package.json", "{}"), ("test_a.py", "")], "python3 -m pytest -q"),
            (&[("go.mod", "")], "go test ./..."),
            (&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B test"),
            (&[("build.gradle.kts", "")], "gradle test"),
            (&[("Makefile", "all:\ntest: all\n")], "make test"),
            (&[("Makefile", "all:\n")], ""),
        ] {
            let root = tempfile::tempdir().unwrap();
            files.iter().for_each(|(name, text)| std::fs::write(root.path().join(name), text).unwrap());
            let tree = Tree::new(crate::workspace::Workspace::at(root.path()).into());
            assert_eq!(detect(&tree).unwrap_or_default().0, wanted);
        }
    }
}
