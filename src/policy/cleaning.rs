//! Recognises the commands that clean up after a build.

use super::words::is_in;
use crate::shell::{Simple, Word};

/// Tools make whatever has one of these names, wherever it lies.
const ALWAYS_OUTPUT: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache *.pyc *.pyo";

/// The paths that an `rm` removes, or removes from, if all of them are known before it runs.
pub fn removed(simple: &Simple) -> Option<Vec<&Word>> {
    if !is_in("rm rmdir unlink rimraf", simple.base_name()) {
        return None;
    }
    let words = &simple.words[1..];
    let is_unsure = |word: &Word| {
        // `rmdir -p` goes on to the folders above.
        let climbs = word.text.starts_with('-') && word.text.contains('p');
        word.is_dynamic || climbs || (word.is_glob && word.text.contains("..")) || word.text == "--"
    };
    let operands: Vec<_> = words.iter().filter(|word| !word.text.starts_with('-')).collect();
    (!operands.is_empty() && !words.iter().any(is_unsure)).then_some(operands)
}

/// Whether it is a `find` that picks only caches. The name has to be tested before anything is done.
pub fn finds_caches(simple: &Simple) -> bool {
    if simple.base_name() != "find" || simple.words.iter().any(|word| word.is_dynamic) {
        return false;
    }
    let arguments = simple.arguments();
    let start = arguments.iter().position(|word| word.starts_with(['-', '!', '('])).unwrap_or(arguments.len());
    let mut rest = &arguments[start..];
    let mut has_name = false;
    loop {
        rest = match rest {
            [] | ["-delete"] => return has_name,
            ["-name", name, rest @ ..] if is_in(ALWAYS_OUTPUT, name) => {
                has_name = true;
                rest
            }
            ["-type", _, rest @ ..] | ["-prune", rest @ ..] => rest,
            _ => return false,
        };
    }
}

/// Whether `simple` is the `rm {}` with which that `find` ends, and the only thing that it runs.
pub fn removes_found(simple: &Simple, find: &Simple) -> bool {
    let operands: Vec<_> = simple.arguments().into_iter().filter(|word| !word.starts_with('-')).collect();
    let Some((_, action)) = find.source.split_once(" -exec ") else { return false };
    let after = action.strip_prefix(&simple.source).map(str::trim);
    simple.base_name() == "rm" && operands == ["{}"] && matches!(after, Some("+" | "\\;" | "';'"))
}
