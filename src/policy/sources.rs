//! The texts behind a command: the code that it runs, and the files that it shows.
//!
//! They tell an error that happened from one that is only quoted, and a variable that is read from one that is named.

use std::path::Path;
use std::time::SystemTime;

use super::class::Class;
use super::command::{Assessment, Step};
use super::programs;
use super::words::{is_in, operands};
use crate::workspace::Workspace;

const SHELLS: &str = "bash sh dash zsh source .";
const INTERPRETERS: &str = "python pytest node bun deno tsx ruby perl php";
const MOST_BYTES: u64 = 1 << 20;
const MOST_FILES: usize = 8;

pub struct Sources<'a> {
    command: &'a Assessment,
    workspace: &'a Workspace,
    started_at: SystemTime,
    /// The line and the shell scripts that it names, less what the shell takes literally.
    pub shell_code: String,
    /// What it hands to other interpreters, by name or within the line.
    pub other_code: String,
}

impl<'a> Sources<'a> {
    pub fn of(command: &'a Assessment, workspace: &'a Workspace, started_at: SystemTime) -> Self {
        let mut sources =
            Self { command, workspace, started_at, shell_code: expanded(command), other_code: String::new() };
        for step in command.steps.iter().filter(|step| step.class != Class::Reads).take(MOST_FILES) {
            sources.add_code(step);
        }
        sources
    }

    fn add_code(&mut self, step: &Step) {
        let Some(simple) = step.simple() else { return };
        let simple = programs::launched(simple).unwrap_or_else(|| simple.clone());
        let (program, arguments) = programs::effective(&simple);
        let is_interpreter = is_in(INTERPRETERS, program);
        let script = if is_interpreter || is_in(SHELLS, program) {
            operands(&arguments).first().copied()
        } else {
            Some(simple.program()).filter(|program| program.contains('/'))
        };
        match script.and_then(|name| self.read(&step.folder.join(name))) {
            Some(code) if is_in(SHELLS, program) || code.lines().next().is_some_and(starts_a_shell) => {
                self.shell_code += &format!("\n{code}");
                // It may hand code to an interpreter, as in `node -e`.
                self.other_code += &format!("\n{code}");
            }
            Some(code) => self.other_code += &format!("\n{code}"),
            None if is_interpreter => self.other_code += &format!("\n{}", self.command.line),
            None => {}
        }
    }

    /// Whether the code holds this line of output word for word, as it does a message of its own.
    pub fn spell_out(&self, line: &str) -> bool {
        [&self.command.line, &self.shell_code, &self.other_code].iter().any(|code| code.contains(line.trim()))
    }

    /// Whether this line of output comes from a file that was there before, as `cat` or `grep` shows one.
    pub fn show(&self, line: &str) -> bool {
        let reading = || self.command.steps.iter().filter(|step| step.class == Class::Reads);
        let mut named = reading().flat_map(|step| &step.inside).take(MOST_FILES);
        if named.any(|name| self.held_before(name, without_number(line))) {
            return true;
        }
        let Some((name, rest)) = line.split_once(':') else { return false };
        reading().take(MOST_FILES).any(|step| self.held_before(&step.folder.join(name), without_number(rest)))
    }

    fn held_before(&self, name: &Path, line: &str) -> bool {
        let path = self.workspace.path_of(&self.workspace.absolute(name));
        let is_old = path.metadata().and_then(|found| found.modified()).is_ok_and(|at| at < self.started_at);
        is_old && self.read(name).is_some_and(|text| text.lines().any(|each| each.trim() == line.trim()))
    }

    fn read(&self, name: &Path) -> Option<String> {
        let path = self.workspace.follow(&self.workspace.absolute(name), true)?;
        if !self.workspace.contains(&path) || self.workspace.is_hidden(self.workspace.name(&path)) {
            return None;
        }
        let path = self.workspace.path_of(&path);
        path.metadata().ok().filter(|found| found.is_file() && found.len() <= MOST_BYTES)?;
        std::fs::read_to_string(path).ok()
    }
}

fn starts_a_shell(first_line: &str) -> bool {
    first_line.starts_with("#!") && first_line.split(['/', ' ']).any(|word| is_in(SHELLS, word))
}

/// Less the line's number, as `grep -n` puts it in front.
fn without_number(line: &str) -> &str {
    line.split_once(':').filter(|(number, _)| number.parse::<u32>().is_ok()).map_or(line, |(_, rest)| rest)
}

/// The line without its quoted here-documents, and without the words in which a `$` is only a character.
fn expanded(command: &Assessment) -> String {
    let mut code = String::new();
    let mut end_of_document = None;
    for line in command.line.lines() {
        if let Some(end) = end_of_document {
            end_of_document = (line.trim() != end).then_some(end);
            continue;
        }
        let opened = line.split_once("<<").map(|(_, rest)| rest.trim_start_matches(['-', ' ']));
        end_of_document = opened.and_then(|rest| rest.strip_prefix(['\'', '"'])?.split(['\'', '"']).next());
        code += line;
        code.push('\n');
    }
    let words = command.steps.iter().filter_map(Step::simple).flat_map(|simple| &simple.words);
    for word in words.filter(|word| !word.is_dynamic && word.text.contains('$')).take(100) {
        code = code.replacen(&format!("'{}'", word.text), "", 1);
    }
    code.replace("\\$", "")
}
