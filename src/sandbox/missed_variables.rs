//! Notices that a command wanted a secret variable which Belay kept from it.

use super::blame::Hint;
use crate::text;

/// A line with one of these, and a variable's name, complains about it.
const COMPLAINTS: &[&str] =
    &["not set", "unset", "missing", "required", "undefined", "not defined", "empty", "must be", "error", "not found"];

/// `line` is the command. `output` is empty for one that only reads, because it may print any name from a file.
pub fn hint(withheld: Vec<String>, line: &str, output: &str, has_failed: bool) -> Option<Hint> {
    let missed: Vec<_> =
        withheld.into_iter().filter(|name| is_used(name, line) || is_complained_of(name, output, has_failed)).collect();
    if missed.is_empty() {
        return None;
    }
    let setting = format!("pass_env = {missed:?}");
    let names = text::list_some(missed.iter().map(|name| format!("${name}")), 5);
    Some(Hint {
        stopped: format!("Belay keeps {names} from commands, as a secret"),
        advice: format!("Ask the user to set {setting}"),
        remedy: Some(format!("{setting} in the settings")),
    })
}

/// What stands before and after each mention of the whole name.
fn mentions<'a>(name: &'a str, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let around = text.match_indices(name).map(|(at, _)| (&text[..at], &text[at + name.len()..]));
    around.filter(move |(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name))
}

fn is_used(name: &str, line: &str) -> bool {
    let is_assigned = mentions(name, line).any(|(_, after)| after.starts_with('='));
    let expands = |before: &str| ["$", "${", "printenv "].iter().any(|start| before.ends_with(start));
    !is_assigned && mentions(name, line).any(|(before, _)| expands(before))
}

fn is_complained_of(name: &str, output: &str, has_failed: bool) -> bool {
    let complains = |line: &str| COMPLAINTS.iter().any(|words| line.to_lowercase().contains(words));
    output.contains(name)
        && output.lines().any(|line| mentions(name, line).next().is_some() && (has_failed || complains(line)))
}
