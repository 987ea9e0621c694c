//! What the restrictions from `.claude` settings match in a command, beyond what Belay's own rules do.

use std::path::PathBuf;

use super::class::Class;
use super::command::Step;
use super::quiet;
use super::words::matches_wildcards;
use crate::config::Rule;
use crate::workspace::Workspace;

/// A pattern such as `curl * | sh` is about several parts together.
pub fn is_for_line(rule: &Rule, line: &str) -> bool {
    let spans_parts = |pattern: &&str| rule.tool == Rule::BASH && pattern.contains(['|', ';', '&', '>', '<']);
    rule.pattern.as_deref().filter(spans_parts).is_some_and(|pattern| matches_text(pattern, line))
}

pub fn is_for_step(rule: &Rule, step: &Step, workspace: &Workspace) -> bool {
    let names_any = |inside: &[PathBuf], is_written: bool| {
        let outside = step.outside.iter().filter(|each| each.is_written == is_written).map(|each| &each.path);
        let names: Vec<_> = inside.iter().chain(outside).collect();
        let pattern = if names.is_empty() { None } else { rule.paths() };
        pattern.is_some_and(|pattern| names.iter().any(|name| workspace.matches(&pattern, name)))
    };
    match (rule.tool.as_str(), step.class) {
        (Rule::BASH, _) => rule.pattern.as_ref().is_some_and(|pattern| {
            let plain = step.simple().and_then(|simple| quiet::without_flags(simple, pattern));
            matches_text(pattern, &step.source()) || plain.is_some_and(|plain| matches_text(pattern, &plain.source))
        }),
        (Rule::READ, Class::Reads) => names_any(&step.inside, false),
        (Rule::EDIT, Class::Writes | Class::Deletes) => names_any(&step.written, true),
        _ => false,
    }
}

/// A `*` stands for any text, spaces included. With the space before it, one at the end may stand for nothing.
fn matches_text(pattern: &str, text: &str) -> bool {
    matches_wildcards(pattern, text) || pattern.strip_suffix(" *").is_some_and(|start| matches_wildcards(start, text))
}
