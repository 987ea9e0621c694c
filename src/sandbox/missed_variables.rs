//! Notices that a command wanted a secret variable which Belay kept from it.

use super::blame::Hint;
use crate::text;

/// A line with one of these, and a variable's name, complains about it.
const COMPLAINTS: &[&str] =
    &["not set", "unset", "missing", "required", "undefined", "not defined", "empty", "must be", "error", "not found"];

/// How programs read a variable, in lower case and up to the name's quote.
const LOOKUPS: &[&str] =
    &["environ[", "environ.get(", "getenv(", "process.env.", "env[", "env{", "env.fetch(", "env.get(", "env::var("];
const MOST_LINES: usize = 40;

/// What is known of a command that has ended.
pub struct Usage<'a> {
    pub shell_code: &'a str,
    pub other_code: &'a str,
    pub output: &'a str,
    pub has_failed: bool,
    /// Whether a line of the output only repeats a file.
    pub is_quoted: &'a dyn Fn(&str) -> bool,
}

pub fn hint(withheld: Vec<String>, usage: &Usage) -> Option<Hint> {
    let is_missed = |name: &String| {
        is_expanded(name, usage.shell_code) || is_looked_up(name, usage.other_code) || is_complained_of(name, usage)
    };
    let missed: Vec<_> = withheld.into_iter().filter(is_missed).collect();
    if missed.is_empty() {
        return None;
    }
    let setting = format!("pass_env = {missed:?}");
    let names = text::list_some(missed.iter().map(|name| format!("${name}")), 5);
    Some(Hint {
        stopped: format!("Belay keeps {names} from commands, as a secret"),
        advice: format!("Ask the user to set {setting}"),
        unattended_advice: None,
        remedy: Some(format!("{setting} in the settings")),
    })
}

/// What stands before and after each mention of the whole name.
fn mentions<'a>(name: &'a str, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let around = text.match_indices(name).map(|(at, _)| (&text[..at], &text[at + name.len()..]));
    around.filter(move |(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name))
}

fn is_expanded(name: &str, code: &str) -> bool {
    let is_assigned = mentions(name, code).any(|(before, after)| after.starts_with('=') && !is_searched_for(before));
    let expands = |before: &str| ["$", "${", "printenv "].iter().any(|start| before.ends_with(start));
    !is_assigned && mentions(name, code).any(|(before, _)| expands(before) || is_searched_for(before))
}

/// As in `env | grep NAME`.
fn is_searched_for(before: &str) -> bool {
    let start = before.floor_char_boundary(before.len().saturating_sub(80));
    let command = before[start..].rsplit([';', '&', '\n']).next().unwrap_or_default().trim_start();
    ["env | grep ", "printenv | grep "].iter().any(|search| command.starts_with(search))
}

fn is_looked_up(name: &str, code: &str) -> bool {
    let looks_up = |before: &str| {
        let before = before.trim_end_matches(['\'', '"', '\\']).as_bytes();
        let end = |length: usize| &before[before.len().saturating_sub(length)..];
        LOOKUPS.iter().any(|lookup| end(lookup.len()).eq_ignore_ascii_case(lookup.as_bytes()))
    };
    let assigns = |after: &str| {
        let rest = after.trim_start_matches(['\'', '"', '\\', ']', '}', ' ']);
        rest.starts_with('=') && !rest.starts_with("==")
    };
    let mut lookups = mentions(name, code).filter(|(before, _)| looks_up(before)).peekable();
    lookups.peek().is_some() && lookups.all(|(_, after)| !assigns(after))
}

fn is_complained_of(name: &str, usage: &Usage) -> bool {
    let Usage { output, has_failed, is_quoted, .. } = usage;
    // Pydantic names the field, which is the variable in lower case.
    if output.contains(&format!("\n{}\n  Field required", name.to_lowercase())) {
        return true;
    }
    let complains = |line: &str| COMPLAINTS.iter().any(|words| line.to_lowercase().contains(words));
    let is_telling = |line: &&str| *has_failed || complains(line) || is_looked_up(name, line);
    let lines = || output.lines().filter(|line| mentions(name, line).next().is_some());
    output.contains(name) && lines().filter(is_telling).take(MOST_LINES).any(|line| !is_quoted(line))
}
