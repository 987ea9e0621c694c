//! Puts a file's name into a command line that the user wrote, so that the name is never read as code.
//!
//! A name with special characters travels in a variable, whose value no shell parses. That leaves programs that
//! parse their arguments, so such a name may stand only where a word is plainly a path.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use super::part::{MOST_DEPTH, SCRIPT_DEPTH};
use super::word::{Word, quote};
use super::wrappers::SHELLS;

pub const PLACEHOLDER: &str = "{file}";
/// The variable's name. It also stands in for the placeholder during parsing, as braces mean something to bash.
const VARIABLE: &str = "BELAY_EDITED_FILE";
/// They put their arguments together as a command line.
const EVALUATORS: &[&str] = &["eval", "trap", "source", "ssh", "watch", "parallel", "make"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Hazard {
    #[error("the command does not parse as bash")]
    Unparsed,
    #[error("`{0}` runs text that is put together as it runs")]
    Evaluated(String),
    #[error("{{file}} stands inside other text, which may be a program")]
    InsideText,
}

pub fn fill(command: &str, name: &str) -> Result<String, Hazard> {
    if name.chars().all(is_plain) {
        return Ok(command.replace(PLACEHOLDER, name));
    }
    let script = rewrite(&command.replace(PLACEHOLDER, VARIABLE), 0)?;
    Ok(format!("export {VARIABLE}={}; {script}", quote(name)))
}

/// It means nothing to a shell, inside quotes or out.
fn is_plain(letter: char) -> bool {
    letter.is_alphanumeric() || "_-./".contains(letter)
}

/// Turns each stand-in into a use of the variable.
fn rewrite(source: &str, depth: usize) -> Result<String, Hazard> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).map_err(|_| Hazard::Unparsed)?;
    let tree = parser.parse(source, None).filter(|tree| !tree.root_node().has_error()).ok_or(Hazard::Unparsed)?;
    let mut rewriter = Rewriter { source, replacements: Vec::new() };
    rewriter.visit(tree.root_node(), depth)?;
    let mut script = source.to_owned();
    for Replacement { place, text } in rewriter.replacements.into_iter().rev() {
        script.replace_range(place, &text);
    }
    Ok(script)
}

struct Replacement {
    place: Range<usize>,
    text: String,
}

struct Rewriter<'a> {
    source: &'a str,
    /// In the order of the source.
    replacements: Vec<Replacement>,
}

impl<'a> Rewriter<'a> {
    fn text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    fn visit(&mut self, node: Node, depth: usize) -> Result<(), Hazard> {
        if depth > MOST_DEPTH {
            return Err(Hazard::Unparsed);
        }
        let has_name = self.text(node).contains(VARIABLE);
        let is_word = matches!(node.kind(), "word" | "string" | "raw_string" | "concatenation");
        if has_name && is_word && !self.is_path(node) && !self.is_only_printed(node) {
            return Err(Hazard::InsideText);
        }
        let mut script = None;
        match node.kind() {
            "command" => script = self.script_of(node)?,
            "comment" => {}
            _ if !has_name => {}
            "word" => self.replace(node, "\""),
            "string_content" => self.replace(node, ""),
            "raw_string" => self.replace(node, "'\""),
            "arithmetic_expansion" | "expansion" | "subscript" | "heredoc_body" => return Err(Hazard::InsideText),
            _ if node.named_child_count() == 0 => return Err(Hazard::InsideText),
            _ => {}
        }
        for child in node.named_children(&mut node.walk()) {
            if Some(child) == script {
                let inner = rewrite(&Word::read(child, self.source).text, depth + SCRIPT_DEPTH)?;
                self.replacements.push(Replacement { place: child.byte_range(), text: quote(&inner) });
            } else {
                self.visit(child, depth + 1)?;
            }
        }
        Ok(())
    }

    /// `opening` leads from the quoting around the stand-in into double quotes.
    fn replace(&mut self, node: Node, opening: &str) {
        let closing: String = opening.chars().rev().collect();
        // Behind `sudo` or `env -i` the variable is gone. `:?` makes that a failure, and not an empty name.
        let text = self.text(node).replace(VARIABLE, &format!("{opening}${{{VARIABLE}:?}}{closing}"));
        self.replacements.push(Replacement { place: node.byte_range(), text });
    }

    /// Such as `--file={file}` or `old/{file}.bak`, but not `open('{file}')` or `s/a/{file}/`.
    fn is_path(&self, word: Node) -> bool {
        let literal = self.literal(word);
        let (before, after) = literal.split_once(VARIABLE).unwrap_or((&literal, ""));
        before.chars().all(|letter| is_plain(letter) || "=:,@+~*".contains(letter))
            && after.chars().all(|letter| (is_plain(letter) && letter != '/') || letter == '~')
    }

    /// A word without its quotes and expansions.
    fn literal(&self, node: Node) -> String {
        match node.kind() {
            "string" | "concatenation" => {
                node.named_children(&mut node.walk()).map(|part| self.literal(part)).collect()
            }
            "raw_string" => self.text(node).trim_matches('\'').into(),
            "word" | "number" | "string_content" => self.text(node).into(),
            _ => String::new(),
        }
    }

    /// Whether it is part of a message that no other command of the line reads.
    fn is_only_printed(&self, word: Node) -> bool {
        let enclosing = || std::iter::successors(word.parent(), Node::parent);
        let command = enclosing().find(|node| node.kind() == "command");
        let program = command.and_then(|command| command.child_by_field_name("name"));
        program.is_some_and(|program| matches!(self.text(program), "echo" | "printf"))
            && !enclosing()
                .any(|node| matches!(node.kind(), "pipeline" | "command_substitution" | "process_substitution"))
    }

    /// The argument that a shell runs, as in `sh -c SCRIPT`, also behind a wrapper such as `timeout`.
    fn script_of<'tree>(&self, command: Node<'tree>) -> Result<Option<Node<'tree>>, Hazard> {
        let mut nodes = Vec::from_iter(command.child_by_field_name("name"));
        nodes.extend(command.children_by_field_name("argument", &mut command.walk()));
        let words: Vec<_> = nodes.iter().map(|&node| Word::read(node, self.source)).collect();
        let programs: Vec<_> = words.iter().map(|word| word.text.rsplit('/').next().unwrap_or_default()).collect();
        if let Some(evaluator) = programs.iter().find(|program| EVALUATORS.contains(program))
            && (matches!(*evaluator, "eval" | "parallel") || self.text(command).contains(VARIABLE))
        {
            return Err(Hazard::Evaluated((*evaluator).into()));
        }
        let Some(shell) = programs.iter().position(|program| SHELLS.contains(program)) else { return Ok(None) };
        let evaluated = || Hazard::Evaluated(programs[shell].into());
        let is_option = |word: &Word| word.text.starts_with(['-', '+']) || word.text == "pipefail";
        // With no operand, it runs its input.
        let operand = (shell + 1..words.len()).find(|&at| !is_option(&words[at])).ok_or_else(evaluated)?;
        let has_flag = |flag: char| {
            words[shell + 1..operand]
                .iter()
                .any(|word| word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains(flag))
        };
        if !has_flag('c') {
            return if has_flag('s') { Err(evaluated()) } else { Ok(None) };
        }
        // `find` and `xargs` paste a name into the script itself.
        let is_pasted_into = words[operand].text.contains("{}")
            || (programs.contains(&"xargs") && words[..shell].iter().any(|word| word.text.starts_with("-I")));
        if words[operand].is_dynamic || is_pasted_into {
            return Err(evaluated());
        }
        Ok(Some(nodes[operand]))
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const NAMES: &[&str] = &[
        "plain.txt",
        "a  b",
        "$(touch ran)",
        "`touch ran`",
        "';touch ran;'",
        "\";touch ran;\"",
        "a\ntouch ran\nb",
        "a[$(touch ran)]",
        "*",
        "a\\",
        "{file} BELAY_EDITED_FILE",
    ];

    #[test]
    fn however_it_is_quoted_the_command_gets_the_name_and_nothing_runs() {
        let folder = tempfile::tempdir().unwrap();
        for (command, printed) in [
            ("printf %s, {file}", "NAME,"),
            ("printf %s, \"{file}\" '{file}'", "NAME,NAME,"),
            ("printf %s, --in={file}.bak 'old/{file}' | cat", "--in=NAME.bak,old/NAME,"),
            ("printf %s, \"it's {file}!\"", "it's NAME!,"),
            ("printf %s, \"$(printf %s {file})\" \"`printf %s '{file}'`\"", "NAME,NAME,"),
            ("sh -c 'printf %s, {file} \"{file}\"'", "NAME,NAME,"),
            ("env bash -ec \"printf %s, {file} '{file}'\"", "NAME,NAME,"),
            ("sh -c \"sh -c 'printf %s, {file}'\"", "NAME,"),
            ("sh -c 'printf %s, \"$1\"' sh {file}", "NAME,"),
            ("f={file}; [ -n {file} ] && printf %s, \"$f\" # {file}", "NAME,"),
            ("p=printf; $p %s, {file}", "NAME,"),
        ] {
            for name in NAMES {
                let line = fill(command, name).unwrap_or_else(|why| panic!("{command}: {why}"));
                let output = Command::new("bash").args(["-c", &line]).current_dir(&folder).output().unwrap();
                assert_eq!(String::from_utf8_lossy(&output.stdout), printed.replace("NAME", name), "{line}");
                assert!(!folder.path().join("ran").exists(), "{line}");
            }
        }
    }

    #[test]
    fn where_it_could_be_code_only_a_plain_name_is_taken() {
        for command in [
            "eval wc {file}",
            "f={file}; eval \"wc $f\"",
            "f={file}; sh -c \"wc $f\"",
            "sh -c \"wc $(basename {file})\"",
            "sh -c 'eval wc \"$1\"' sh {file}",
            "echo wc {file} | sh",
            "echo {file} | xargs -I% sh -c 'wc %'",
            "echo \"open('{file}')\" | python3",
            "python3 -c \"open('{file}')\"",
            "python3 -c \"open('$(basename {file})')\"",
            "python3 <<END\nopen('{file}')\nEND",
            "sed -i s/NAME/{file}/ list",
            "su -c 'wc {file}'",
            "echo $(({file}))",
            "(({file}))",
            "wc '{file}",
        ] {
            assert!(fill(command, "$(touch ran)").is_err(), "{command}");
            assert_eq!(fill(command, "src/é-1.py"), Ok(command.replace(PLACEHOLDER, "src/é-1.py")));
        }
    }
}
