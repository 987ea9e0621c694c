//! What a task or a script really runs, as far as the project's files say.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::invocation::Invocation;
use super::project::Project;
use super::scope::joined;
use crate::shell;

/// The shell text behind a task or a shell script. `folder` is where it runs.
pub fn recipe(invocation: &Invocation, folder: &Path, project: &dyn Project) -> Option<String> {
    let read = |names: &[&str]| names.iter().find_map(|name| project.text(&folder.join(name)));
    match invocation.program.as_str() {
        "npm" if !invocation.has("-w --workspace --filter -F --workspaces -ws -r --recursive") => {
            let package: serde_json::Value = serde_json::from_str(&read(&["package.json"])?).ok()?;
            let Some(script) = package["scripts"][invocation.tasks.first()?].as_str() else {
                return invocation.has("--if-present").then(String::new);
            };
            let forwarded: String =
                invocation.forwarded.iter().map(|word| format!(" {}", shell::quote(word))).collect();
            Some(format!("{script}{forwarded}"))
        }
        "make" if !invocation.has("-f --file") && invocation.operands.is_empty() => {
            rules_for(&read(&["GNUmakefile", "makefile", "Makefile"])?, &invocation.tasks)
        }
        "just" if invocation.operands.is_empty() => rules_for(&read(&["justfile", "Justfile"])?, &invocation.tasks),
        _ => {
            let script = invocation.script.as_ref().filter(|script| script.ends_with(".sh"))?;
            let has_arguments = !invocation.operands.is_empty() || !invocation.options.is_empty();
            let text = project.text(&joined(folder, script)).filter(|_| !has_arguments)?;
            Some(text.replace("\"$@\"", "").replace("$@", ""))
        }
    }
}

#[derive(Default)]
struct Rule<'a> {
    prerequisites: Vec<&'a str>,
    lines: Vec<&'a str>,
}

/// The lines of these targets and of their prerequisites, each in a shell of its own.
fn rules_for(makefile: &str, targets: &[String]) -> Option<String> {
    let makefile = makefile.replace("\\\n", " ");
    let mut rules: Vec<Rule> = Vec::new();
    let mut by_target: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut variables = HashMap::from([("MAKE", "make")]);
    for line in makefile.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        if line.starts_with(['\t', ' ']) {
            if let Some(rule) = rules.last_mut() {
                rule.lines.push(line.trim_start_matches(['\t', ' ', '@', '-', '+']));
            }
        } else if let Some((name, value)) = line.split_once('=') {
            variables.insert(name.trim_end_matches([' ', ':', '?']), value.trim());
        } else if let Some((names, rest)) = line.split_once(':') {
            for name in names.split_whitespace() {
                by_target.entry(name).or_default().push(rules.len());
            }
            let prerequisites = rest.split('#').next().unwrap_or(rest).split_whitespace().collect();
            rules.push(Rule { prerequisites, lines: Vec::new() });
        }
    }
    let mut pending: Vec<&str> = targets.iter().map(String::as_str).collect();
    let mut seen = HashSet::new();
    let mut text = String::new();
    while let Some(target) = pending.pop() {
        for at in by_target.remove(target).unwrap_or_default() {
            if seen.insert(at) {
                pending.extend(&rules[at].prerequisites);
                text.extend(rules[at].lines.iter().map(|line| format!("{}\ncd {START}\n", expanded(line, &variables))));
            }
        }
    }
    (!text.is_empty()).then_some(text)
}

/// In a recipe, `cd` to this leads back to where the recipe began.
pub const START: &str = "__start";
const MOST_VARIABLE_BYTES: usize = 200;

/// A variable that nothing sets is empty, as `$(ARGS)` mostly is.
fn expanded(line: &str, variables: &HashMap<&str, &str>) -> String {
    let mut parts = line.split("$(");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(')').unwrap_or(("", part));
        let value = variables.get(name).copied().unwrap_or(if name.contains(' ') { "$unknown" } else { "" });
        text += if value.len() > MOST_VARIABLE_BYTES { "$unknown" } else { value };
        text += rest;
    }
    text
}

/// Whether a Python file defines tests and calls none, so that running it as a script runs none.
pub fn only_defines_tests(source: &str) -> bool {
    let mut has_tests = false;
    let mut is_in_definition = false;
    for line in source.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        let code = line.trim_start().trim_start_matches("async ");
        has_tests |= code.starts_with("def test");
        if !line.starts_with([' ', '\t', ')']) {
            is_in_definition = ["def ", "class ", "@", "import ", "from "].iter().any(|start| code.starts_with(start));
        }
        let is_call = |part: &str| {
            let name = part.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or(part);
            ["test", "main", "run", "globals", "_test", "_run", "_main"].iter().any(|start| name.starts_with(start))
        };
        let calls = code.rsplit_once('(').is_some_and(|(start, _)| start.split('(').any(is_call));
        if !is_in_definition && (calls || code.starts_with("assert ") || code.starts_with("for ")) {
            return false;
        }
    }
    has_tests || source.trim().is_empty()
}
