//! What a task or a script really runs, as far as the project's files say.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::invocation::Invocation;
use super::project::Project;
use super::scope::joined;
use crate::policy::words::is_in;
use crate::shell;

const MOST_VARIABLE_BYTES: usize = 200;
/// Stands for what a variable holds, where that cannot be told.
const UNKNOWN_VALUE: &str = "$unknown";

/// The shell texts behind a task or a script. Each runs in a shell of its own, and its failure is the task's.
#[derive(Default)]
pub struct Recipe {
    pub main: Vec<String>,
    /// A package's `pre` and `post` scripts.
    pub hooks: Vec<String>,
    /// It may run more than these.
    pub has_unknown_part: bool,
}

/// `folder` is where it runs.
pub fn recipe(invocation: &Invocation, folder: &Path, project: &dyn Project) -> Option<Recipe> {
    let read = |name: &str| project.text(&folder.join(name));
    let rules_in = |names: &[&str]| {
        let text = names.iter().find_map(|name| read(name))?.replace("\\\n", " ");
        Makefile::parse(&text).recipe(&invocation.tasks, |name| read(name).is_some())
    };
    match invocation.program.as_str() {
        "npm" if !invocation.has("-w --workspace --filter -F --workspaces -ws -r --recursive") => {
            package_script(invocation, read)
        }
        "make" if !invocation.has("-f --file -o --old-file --assume-old") && invocation.operands.is_empty() => {
            rules_in(&["GNUmakefile", "makefile", "Makefile"])
        }
        "just" if !invocation.has("--no-deps") && invocation.operands.is_empty() => rules_in(&["justfile", "Justfile"]),
        _ => {
            let script = invocation.script.as_ref().filter(|script| script.ends_with(".sh"))?;
            let has_arguments = !invocation.operands.is_empty() || !invocation.options.is_empty();
            let text = project.text(&joined(folder, script)).filter(|_| !has_arguments)?;
            Some(Recipe { main: vec![text.replace("\"$@\"", "").replace("$@", "")], ..Recipe::default() })
        }
    }
}

fn package_script(invocation: &Invocation, read: impl Fn(&str) -> Option<String>) -> Option<Recipe> {
    let package: serde_json::Value = serde_json::from_str(&read("package.json")?).ok()?;
    let task = invocation.tasks.first()?;
    let script = |prefix: &str| package["scripts"][format!("{prefix}{task}")].as_str().map(String::from);
    let Some(mut main) = script("") else {
        return invocation.has("--if-present").then(Recipe::default);
    };
    // npm hands on an operand even without `--`.
    for word in invocation.operands.iter().chain(&invocation.forwarded) {
        main += &format!(" {}", shell::quote(word));
    }
    let mut recipe = Recipe { main: vec![main], ..Recipe::default() };
    let hooks: Vec<_> = ["pre", "post"].into_iter().filter_map(script).collect();
    if hooks.is_empty() || invocation.has("--ignore-scripts") {
        return Some(recipe);
    }
    // Yarn runs none from version 2 on, whose settings are in `.yarnrc.yml`.
    let turns_off = |line: &str| is_in("ignore-scripts=true enable-pre-post-scripts=false", &line.replace(' ', ""));
    if read(".yarnrc.yml").is_some() || read(".npmrc").is_some_and(|text| text.lines().any(turns_off)) {
        recipe.has_unknown_part = true;
    } else {
        recipe.hooks = hooks;
    }
    Some(recipe)
}

/// A justfile reads the same, as far as it matters here.
#[derive(Default)]
struct Makefile<'a> {
    rules: Vec<Rule<'a>>,
    by_target: HashMap<&'a str, Vec<usize>>,
    variables: HashMap<&'a str, String>,
    /// Another file may add to any rule.
    has_includes: bool,
    has_pipefail: bool,
}

#[derive(Default)]
struct Rule<'a> {
    prerequisites: &'a str,
    lines: Vec<&'a str>,
}

impl<'a> Makefile<'a> {
    fn parse(text: &'a str) -> Self {
        let mut makefile = Self { has_pipefail: text.contains("pipefail"), ..Self::default() };
        makefile.variables.insert("MAKE", "make".into());
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
            if !line.starts_with(['\t', ' ']) {
                makefile.add_statement(line.split('#').next().unwrap_or(line).trim_end());
            } else if let Some(rule) = makefile.rules.last_mut() {
                rule.lines.push(line);
            }
        }
        makefile
    }

    fn add_statement(&mut self, line: &'a str) {
        let head = line.split([';', '$']).next().unwrap_or(line);
        if is_in("include -include sinclude", line.split(' ').next().unwrap_or(line)) {
            self.has_includes |= !line.ends_with(".env");
        } else if let Some((name, value)) = line.split_once('=').filter(|_| head.contains('=')) {
            let variable = self.variables.entry(name.trim_end_matches([' ', ':', '?', '+'])).or_default();
            if name.ends_with('+') {
                variable.push(' ');
            } else {
                variable.clear();
            }
            variable.push_str(value.trim());
            // It ends the rule above. What is indented below it belongs to a rule that is not understood.
            self.rules.push(Rule::default());
        } else if let Some((targets, rest)) = line.split_once(':') {
            for target in targets.split_whitespace() {
                self.by_target.entry(target).or_default().push(self.rules.len());
            }
            let (prerequisites, first_line) = rest.split_once(';').unwrap_or((rest, ""));
            self.rules.push(Rule { prerequisites, lines: vec![first_line] });
        }
    }

    /// The lines of these targets and of their prerequisites.
    fn recipe(&self, targets: &[String], is_file: impl Fn(&str) -> bool) -> Option<Recipe> {
        let mut recipe = Recipe { has_unknown_part: self.has_includes, ..Recipe::default() };
        let mut pending = targets.to_vec();
        let mut seen_targets = HashSet::new();
        let mut seen_rules = HashSet::new();
        let computed_targets: HashSet<_> = self.by_target.keys().map(|target| self.expanded(target)).collect();
        while let Some(target) = pending.pop() {
            if !seen_targets.insert(target.clone()) {
                continue;
            }
            let Some(places) = self.by_target.get(target.as_str()) else {
                // Unless it is a source, a rule makes it that is built in, a pattern or named by a variable.
                recipe.has_unknown_part =
                    recipe.has_unknown_part || computed_targets.contains(&target) || !is_file(&target);
                continue;
            };
            for rule in places.iter().filter(|&&at| seen_rules.insert(at)).map(|&at| &self.rules[at]) {
                let prerequisites = self.expanded(rule.prerequisites);
                pending.extend(prerequisites.split_whitespace().filter(|word| !is_in(": | &&", word)).map(Into::into));
                recipe.main.extend(rule.lines.iter().filter_map(|line| self.shell_text(line)));
            }
        }
        (!recipe.main.is_empty()).then_some(recipe)
    }

    fn shell_text(&self, line: &str) -> Option<String> {
        let command = line.trim_start_matches(['\t', ' ', '@', '-', '+']);
        let ignores_failure = line[..line.len() - command.len()].contains('-');
        let ending = if ignores_failure { " || true" } else { "" };
        let start = if self.has_pipefail { "set -o pipefail; " } else { "" };
        (!command.is_empty()).then(|| format!("{start}{}{ending}", self.expanded(command)))
    }

    /// A variable that nothing sets is empty, as `$(ARGS)` mostly is.
    fn expanded(&self, line: &str) -> String {
        let mut parts = line.split("$(");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_once(')').unwrap_or((part, ""));
            let unset = if name.contains([' ', ':']) { UNKNOWN_VALUE } else { "" };
            let value = self.variables.get(name).map_or(unset, String::as_str);
            text += if value.len() > MOST_VARIABLE_BYTES { UNKNOWN_VALUE } else { value };
            text += rest;
        }
        text
    }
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
