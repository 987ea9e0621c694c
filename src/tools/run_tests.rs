use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::plan::{Action, Plan, Role};
use super::project_files::ProjectFiles;
use super::pytest;
use super::rejection::Rejection;
use super::run_command::plan_command;
use super::tool::BuiltIn;
use crate::policy::Assessment;
use crate::policy::checks::{self, Filtered};
use crate::protocol::Mark;
use crate::view::Tree;

pub const TIMEOUT: Duration = Duration::from_secs(900);

/// Run the project's tests, and get the failures.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTests {
    /// A test's name or file
    filter: Option<String>,
    /// Ask for the whole network
    network: Option<bool>,
    /// Last resort; the user must approve
    unsandboxed: Option<bool>,
}

fn detect(tree: &Tree) -> Option<String> {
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
        "cargo test".into()
    } else if has_script() {
        let locks = [
            ("pnpm-lock.yaml", "pnpm test"),
            ("yarn.lock", "yarn test"),
            ("bun.lock", "bun run test"),
            ("bun.lockb", "bun run test"),
        ];
        locks.into_iter().find(|(lock, _)| has(lock)).map_or("npm test", |(_, command)| command).into()
    } else if has("go.mod") {
        "go test ./...".into()
    } else if has("pom.xml") {
        own_or("mvnw", "mvn") + " -B test"
    } else if has("build.gradle") || has("build.gradle.kts") {
        own_or("gradlew", "gradle") + " test"
    } else if ["Makefile", "makefile", "GNUmakefile"]
        .into_iter()
        .any(|name| read(name).lines().any(|line| line.starts_with("test:")))
    {
        "make test".into()
    } else if ["pytest.ini", "conftest.py", "pyproject.toml", "setup.py"].into_iter().any(has) || has_python_tests() {
        pytest::line(tree)
    } else {
        return None;
    })
}

impl BuiltIn for RunTests {
    const NAME: &str = "run_tests";
    const MAIN_ARGUMENT: Option<&str> = Some("filter");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let set = context.test_command.as_ref().map(|command| command.trim().to_owned());
        let line = set.or_else(|| detect(context.tree())).ok_or_else(|| {
            Rejection::invalid(
                "No test command is known for this project. Use run_command; the user can set test_command.",
            )
        })?;
        let mut command = Assessment::of(&line, false, context.workspace());
        let mut caution = None;
        if let Some(filter) = self.filter.as_deref().map(str::trim).filter(|filter| !filter.is_empty()) {
            if filter.starts_with('-') || filter.contains('\0') || filter.len() > 1000 {
                return Err(Rejection::invalid(
                    "`filter` must be a test's name or file. For options, use run_command.",
                ));
            }
            match checks::with_filter(&command, filter, &ProjectFiles::new(context.tree())) {
                Filtered::Applied(filtered) => command = Assessment::of(&filtered, false, context.workspace()),
                Filtered::Offered(filtered) => {
                    command = Assessment::of(&filtered, false, context.workspace());
                    caution = Some(format!("`{line}` gets the filter as an argument, and may ignore it"));
                }
                Filtered::NotTaken => {
                    self.filter = None;
                    caution = Some(format!("`{line}` takes no such filter, so all tests run"));
                }
            }
        }
        command.network = self.network == Some(true);
        command.unsandboxed = self.unsandboxed == Some(true) && context.is_sandboxed();
        let mut plan = plan_command(command, TIMEOUT, Role::Tests, context);
        if let (Some(caution), Action::Shell(shell)) = (caution, &mut plan.action) {
            shell.notes.push(format!("{caution}."));
            plan.checks.push(Mark::Caution.says(caution));
        }
        Ok(plan)
    }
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
            assert_eq!(detect(&tree).unwrap_or_default(), wanted);
        }
    }
}
