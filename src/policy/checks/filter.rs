//! Gives a test's name or file to a test command, in the way that its runner takes one.

use std::path::{Path, PathBuf};

use super::found::words_of;
use super::invocation::Invocation;
use super::project::Project;
use super::recipes::{self, Recipe};
use super::runners::{Kind, Operands};
use super::scope::joined;
use crate::policy::command::Assessment;
use crate::policy::words::is_in;
use crate::shell::{self, Part, Simple};

#[derive(Debug, PartialEq, Eq)]
pub enum Filtered {
    /// The line with the filter.
    Applied(String),
    /// The line with the filter as a last argument, for a program whose ways are not known.
    Offered(String),
    /// The runner would ignore it, or take it for something else.
    NotTaken,
}

pub fn with_filter(command: &Assessment, filter: &str, project: &dyn Project) -> Filtered {
    let line = &command.line;
    let Some(step) = command.steps.last() else { return Filtered::NotTaken };
    let Some(simple) = ending(line, &step.part) else { return Filtered::NotTaken };
    let mut simple = simple.clone();
    let mut joint = " ";
    let script = Invocation::read(&words_of(&simple)).filter(|found| found.program == "npm");
    if let Some(invocation) = script {
        if simple.base_name() == "npm" && !simple.arguments().contains(&"--") {
            joint = " -- ";
        }
        let Some(Recipe { main, .. }) = recipes::recipe(&invocation, &step.folder, project) else {
            return Filtered::Offered(format!("{line}{joint}{}", shell::quote(filter)));
        };
        let recipe = main.concat();
        let parts = shell::parse(&recipe);
        let Some(last) = parts.last().and_then(|part| ending(&recipe, part)) else { return Filtered::NotTaken };
        simple = last.clone();
    }
    let offered = Filtered::Offered(format!("{line}{joint}{}", shell::quote(filter)));
    let words = words_of(&simple);
    let invocation = Invocation::read(&words);
    if let Some(runner) = invocation.as_ref().filter(|found| found.script.is_none()) {
        if runner.kind != Kind::Test || is_in("make just task rake npm", &runner.program) {
            return Filtered::NotTaken;
        }
        if runner.runner.by_name.is_empty() && runner.runner.operands != Operands::Names {
            return offered;
        }
        let arguments = arguments_for(runner, filter, project);
        return arguments
            .map_or(Filtered::NotTaken, |arguments| Filtered::Applied(format!("{line}{joint}{arguments}")));
    }
    let source = words.iter().take(3).find_map(|word| project.text(&joined(&step.folder, word)));
    let is_deaf = match source {
        Some(source) => !reads_arguments(&source),
        None => is_in("make tail head tee cat grep echo true", simple.base_name()),
    };
    if is_deaf { Filtered::NotTaken } else { offered }
}

/// The command, if a word put after the line would be its last argument.
fn ending<'a>(line: &str, part: &'a Part) -> Option<&'a Simple> {
    let Part::Command(simple) = part else { return None };
    (simple.offset.is_some() && line.trim_end().ends_with(&simple.source)).then_some(simple)
}

fn reads_arguments(source: &str) -> bool {
    let signs = "$1 ${1 $@ ${@ $* ${* getopts argv ARGV argparse parseArgs click unittest.main pytest.main";
    signs.split(' ').any(|sign| source.contains(sign))
}

fn arguments_for(invocation: &Invocation, filter: &str, project: &dyn Project) -> Option<String> {
    let quoted = shell::quote(filter);
    let file = filter.split("::").next().unwrap_or(filter);
    let ending = Path::new(file).extension().unwrap_or_default().to_string_lossy();
    let has_ending = is_in("py rs go js jsx ts tsx mjs cjs rb php java kt cs", &ending);
    let is_subtest = invocation.program == "go" && filter.starts_with("Test");
    let is_path = has_ending || (file.contains('/') && !is_subtest && !file.contains(' '));
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let option = invocation.runner.by_name.split(' ').next().unwrap_or_default();
    let names_a_file = || {
        let has_it = |file: &PathBuf| file.file_name().is_some_and(|name| name.to_string_lossy().contains(filter));
        project.test_files().is_some_and(|files| files.iter().any(has_it))
    };
    // A runner adds a further path to those that it has, and so runs no fewer tests.
    let as_operand = invocation.operands.is_empty().then(|| quoted.to_string());
    match (invocation.runner.name, invocation.runner.operands) {
        ("cargo", _) if is_path => {
            let is_test_binary = Path::new(file).parent().is_some_and(|folder| folder.ends_with("tests"));
            is_test_binary.then(|| format!("--test {}", shell::quote(&stem)))
        }
        ("cargo", _) => as_operand,
        ("mvn" | "gradle" | "dotnet", _) => {
            let name = shell::quote(if is_path { &stem } else { filter });
            Some(if invocation.program == "mvn" { format!("{option}={name}") } else { format!("{option} {name}") })
        }
        (_, Operands::PathPatterns) if is_path || names_a_file() => as_operand,
        (_, Operands::Paths) if is_path => as_operand,
        _ if is_path => None,
        // Node hands what follows a file to that file.
        ("node", _) if !invocation.operands.is_empty() => None,
        _ => Some(format!("{option} {quoted}")),
    }
}
