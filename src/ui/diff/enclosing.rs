//! Names the function, type or section in which a line stands. It goes by indentation, so it needs no parser.

use std::path::Path;

const MOST_LINES_BACK: usize = 2000;
const DEFINING_WORDS: [&str; 17] = [
    "class",
    "def",
    "defmodule",
    "defp",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "impl",
    "interface",
    "mod",
    "module",
    "namespace",
    "struct",
    "sub",
    "trait",
];
/// Words that open a block with brackets after them, and yet define nothing.
const CONTROL_WORDS: [&str; 18] = [
    "await", "case", "catch", "do", "elif", "else", "for", "foreach", "if", "let", "loop", "match", "return", "switch",
    "try", "when", "while", "with",
];

/// `line` gives any line of the file. `first` is the text of the change, which starts at line `at`.
pub fn name<'a>(path: &Path, at: usize, first: &str, line: impl Fn(usize) -> &'a str) -> Option<&'a str> {
    let mut above = (at.saturating_sub(MOST_LINES_BACK)..at).rev().map(line);
    let found = match path.extension().and_then(|ending| ending.to_str()) {
        Some("md" | "markdown") => above.find(|line| line.starts_with('#')),
        Some("toml" | "ini" | "cfg") => above.find(|line| line.starts_with('[')),
        _ => enclosing_block(indentation(first), above),
    };
    found.map(|line| line.trim().trim_end_matches(['{', ':', '(', ' ']))
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The innermost definition or, failing that, the outermost block.
fn enclosing_block<'a>(mut depth: usize, above: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut outermost = None;
    for line in above {
        if depth == 0 {
            break;
        }
        // A bracket, a comment or a `where` at the margin may stand inside the definition that is sought.
        let text = line.trim();
        let starts_with_word = text.starts_with(|first: char| first.is_alphabetic() || first == '_');
        if indentation(line) >= depth || !starts_with_word || text == "where" {
            continue;
        }
        if is_definition(text) {
            return Some(line);
        }
        depth = indentation(line);
        outermost = Some(line);
    }
    outermost
}

fn is_definition(text: &str) -> bool {
    let head = text.split(['"', '\'', '<', '=']).next().unwrap_or_default();
    let mut words = head.split(|letter: char| !letter.is_alphanumeric() && letter != '_').peekable();
    if words.peek().is_some_and(|first| CONTROL_WORDS.contains(first)) {
        return false;
    }
    // As in C or Java, where no word marks a function.
    let is_signature = text.split_once('(').is_some_and(|(name, _)| !name.contains(['=', '.', '!']))
        && (text.ends_with(')') || text.ends_with('{'))
        && text.contains(')');
    is_signature || words.take(5).any(|word| DEFINING_WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the last line.
    fn named(file: &str, text: &'static str) -> Option<&'static str> {
        let lines: Vec<_> = text.lines().collect();
        let last = lines.len() - 1;
        name(Path::new(file), last, lines[last], |at| lines[at])
    }

    #[test]
    fn the_innermost_definition_is_named() {
        let python = "class A:\n    def a(self):\n        pass\n    def b(self):\n        if f(x):\n            y";
        assert_eq!(named("a.py", python), Some("def b(self)"));
        let rust =
            "impl A {\n    pub fn long(\n        a: u8,\n    ) -> u8\n    where\n        A: B,\n    {\n        a";
        assert_eq!(named("a.rs", rust), Some("pub fn long"));
        let java = "class A {\n  int size(int a) {\n    for (;;) {\n      a++;";
        assert_eq!(named("A.java", java), Some("int size(int a)"));
    }

    #[test]
    fn a_definition_that_has_ended_is_not_named() {
        assert_eq!(named("a.py", "def a():\n    pass\n\nB = 1"), None);
        assert_eq!(named("a.py", "def a():\n    pass\nTABLE = [\n    1,"), Some("TABLE = ["));
    }

    #[test]
    fn documents_and_settings_have_sections() {
        assert_eq!(named("a.md", "# A\n## B\n\ntext"), Some("## B"));
        assert_eq!(named("a.toml", "[a]\nx = 1\n[b]\ny = 2"), Some("[b]"));
    }
}
