//! What the restrictions from `.claude` settings match in a command, beyond what Belay's own rules do.

use std::path::PathBuf;

use super::class::Class;
use super::command::Step;
use crate::config::Rule;
use crate::workspace::Workspace;

/// A pattern such as `curl * | sh` is about several parts together.
pub fn is_for_line(rule: &Rule, line: &str) -> bool {
    let spans_parts = |pattern: &&str| rule.tool == Rule::BASH && pattern.contains(['|', ';', '&', '>', '<']);
    rule.pattern.as_deref().filter(spans_parts).is_some_and(|pattern| matches_text(pattern, line))
}

pub fn is_for_step(rule: &Rule, step: &Step, workspace: &Workspace) -> bool {
    let names_any = |inside: &[PathBuf], is_written: bool| {
        let outside = step.outside.iter().filter(|(_, writes)| *writes == is_written).map(|(path, _)| path);
        let names: Vec<_> = inside.iter().chain(outside).collect();
        let pattern = if names.is_empty() { None } else { rule.paths() };
        pattern.is_some_and(|pattern| names.iter().any(|name| workspace.matches(&pattern, name)))
    };
    match (rule.tool.as_str(), step.class) {
        (Rule::BASH, _) => rule.pattern.as_ref().is_some_and(|pattern| matches_text(pattern, &step.source())),
        (Rule::READ, Class::Reads) => names_any(&step.inside, false),
        (Rule::EDIT, Class::Writes | Class::Deletes) => names_any(&step.written, true),
        _ => false,
    }
}

/// A `*` stands for any text, spaces included. With the space before it, one at the end may stand for nothing.
fn matches_text(pattern: &str, text: &str) -> bool {
    let whole = |pattern: &str| {
        let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
        let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
        let inner = text.strip_prefix(start).and_then(|inner| inner.strip_suffix(end));
        inner
            .and_then(|inner| middle.split('*').try_fold(inner, |inner, piece| Some(inner.split_once(piece)?.1)))
            .is_some()
    };
    whole(pattern) || pattern.strip_suffix(" *").is_some_and(whole)
}
