//! Reads a command line with a real bash grammar, into the simple parts that it is made of.

mod part;
pub mod placeholder;
mod word;
mod wrappers;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use part::MOST_DEPTH;
pub use part::{Part, Simple};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Point, Tree};
pub use word::{Word, quote};
use wrappers::Unwrapped;

/// The grammar can take quadratic time to find its way past errors. A line that has one is opaque in any case.
const PATIENCE_WITH_ERRORS: Duration = Duration::from_millis(500);
/// It also searches the rest of the line for the end of each unclosed here-document, and reports no error meanwhile.
const MOST_CHUNKS_READ: usize = 2000;
const CHUNK_BYTES: usize = 4096;

/// Every part of `line`, however deep it stands.
pub fn parse(line: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    parse_into(line, 0, &mut parts);
    parts
}

fn parse_into(source: &str, depth: usize, parts: &mut Vec<Part>) {
    let mut tree = syntax_tree(source);
    // The grammar knows no here-string after another redirection. A plain one of the same length has the same shape.
    if source.contains("<<<") && tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
        tree = syntax_tree(&source.replace("<<<", "<  "));
    }
    let Some(tree) = tree else { return parts.push(Part::Opaque("it cannot be parsed".into())) };
    if tree.root_node().has_error() {
        parts.push(Part::Opaque("it does not parse as bash".into()));
    }
    // The grammar splits words at these, and bash does not.
    let joins_words = |(at, _): (usize, &str)| {
        !source[..at].ends_with(char::is_whitespace) && source[at + 2..].starts_with(|next: char| !next.is_whitespace())
    };
    if source.match_indices("\\\n").any(joins_words) || source.contains(['\r', '\x0b', '\x0c']) {
        parts.push(Part::Opaque("a word is broken by an unusual line ending".into()));
    }
    Walk { source, is_top: depth == 0, ancestors: Vec::new(), parts }.visit(tree.root_node(), depth);
}

fn syntax_tree(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let chunks_read = Cell::new(0);
    let mut first_error = None;
    let mut give_up = |state: &ParseState| {
        if state.has_error() {
            first_error.get_or_insert_with(Instant::now);
        }
        let is_lost = first_error.is_some_and(|at| at.elapsed() > PATIENCE_WITH_ERRORS);
        if is_lost || chunks_read.get() > MOST_CHUNKS_READ { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |at: usize, _: Point| {
        chunks_read.update(|count| count + 1);
        source.as_bytes().get(at..source.len().min(at + CHUNK_BYTES)).unwrap_or_default()
    };
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut give_up)))
}

struct Walk<'a> {
    source: &'a str,
    is_top: bool,
    /// Of the node that is visited, the outermost first. `Node::parent` would search from the root each time.
    ancestors: Vec<Node<'a>>,
    parts: &'a mut Vec<Part>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn field<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// The grammar gives the words after a redirection to the redirection; in bash they are arguments.
fn stray_arguments(redirect: Node) -> Vec<Node> {
    let nested = field(redirect, "redirect").into_iter().flat_map(stray_arguments);
    field(redirect, "destination").into_iter().skip(1).chain(field(redirect, "argument")).chain(nested).collect()
}

impl<'a> Walk<'a> {
    /// The redirections that follow a command, which the grammar may hang on a whole list or pipeline.
    fn trailing_redirects(&self, command: Node) -> Vec<Node<'a>> {
        let mut redirects = Vec::new();
        for &enclosing in self.ancestors.iter().rev() {
            if enclosing.kind() == "redirected_statement" {
                redirects.extend(field(enclosing, "redirect"));
            }
            if enclosing.end_byte() != command.end_byte() {
                break;
            }
        }
        redirects
    }

    fn text(&self, node: Node) -> &str {
        &self.source[node.byte_range()]
    }

    fn opaque(&mut self, why: &str) {
        self.parts.push(Part::Opaque(why.into()));
    }

    fn visit(&mut self, node: Node<'a>, depth: usize) {
        if depth > MOST_DEPTH {
            return self.opaque("it is nested too deeply");
        }
        let word = |node: Node| Word::read(node, self.source);
        let simple = Simple { source: self.text(node).into(), ..Simple::default() };
        match node.kind() {
            "command" => {
                let assignments = children(node).into_iter().filter(|child| child.kind() == "variable_assignment");
                let name = field(node, "name");
                let strays = self.trailing_redirects(node).into_iter().flat_map(stray_arguments);
                let words: Vec<_> =
                    name.iter().copied().chain(field(node, "argument")).chain(strays).map(word).collect();
                let offset = name.first().filter(|_| self.is_top).map(Node::start_byte);
                let simple = Simple {
                    assignments: assignments.map(word).collect(),
                    outer_words: words.clone(),
                    words,
                    offset,
                    ..simple
                };
                self.command(simple, depth);
            }
            "variable_assignment" if self.ancestors.last().is_none_or(|parent| parent.kind() != "command") => {
                self.parts.push(Part::Command(Simple { assignments: vec![word(node)], ..simple }));
            }
            "for_statement" => {
                let assignments = field(node, "variable")
                    .into_iter()
                    .map(|name| Word::unknown(&format!("{}=…", self.text(name))))
                    .collect::<Vec<_>>();
                let source = assignments.iter().map(|each| format!("for {}", each.text)).collect();
                self.parts.push(Part::Command(Simple { assignments, source, ..simple }));
            }
            "declaration_command" | "unset_command"
                if children(node).iter().any(|child| child.kind() != "variable_assignment") =>
            {
                let words: Vec<_> = node.children(&mut node.walk()).map(word).collect();
                self.parts.push(Part::Command(Simple { outer_words: words.clone(), words, ..simple }));
            }
            "function_definition" => self.opaque("it defines a function"),
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" if self.hides_substitution(node) => self.opaque("its here-document may run a command"),
            "word" | "string_content" | "regex" | "extglob_pattern"
                if ["`", "$("].iter().any(|opener| has_unescaped(self.text(node), opener)) =>
            {
                self.opaque("a substitution in it cannot be read");
            }
            // Inside backticks, a backslash hides a further level from the grammar.
            "command_substitution" if self.text(node).starts_with('`') && self.text(node).contains("\\`") => {
                self.opaque("it nests backticks");
            }
            _ => {}
        }
        self.ancestors.push(node);
        children(node).into_iter().for_each(|child| self.visit(child, depth + 1));
        self.ancestors.pop();
    }

    /// Whether a here-document holds a substitution that bash would run and the grammar has not parsed.
    fn hides_substitution(&self, heredoc: Node) -> bool {
        let nodes = children(heredoc);
        let find = |kind: &str| nodes.iter().find(|child| child.kind() == kind).copied();
        let is_quoted = find("heredoc_start").is_some_and(|start| self.text(start).contains(['\'', '"', '\\']));
        let Some(body) = find("heredoc_body").filter(|_| !is_quoted) else { return false };
        let openers = |node: Node| self.text(node).matches("$(").count();
        let parsed: usize =
            children(body).into_iter().filter(|child| child.kind() != "heredoc_content").map(openers).sum();
        has_unescaped(self.text(body), "`") || openers(body) > parsed
    }

    fn command(&mut self, simple: Simple, depth: usize) {
        let mut found = Vec::new();
        wrappers::unwrap(simple, depth, &mut found);
        for each in found {
            match each {
                Unwrapped::Command(simple) => self.parts.push(Part::Command(simple)),
                Unwrapped::Opaque(why) => self.parts.push(Part::Opaque(why)),
                Unwrapped::Script { source, depth } => parse_into(&source, depth, self.parts),
            }
        }
    }

    fn redirect(&mut self, node: Node) {
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named()).map_or("", |child| child.kind());
        let Some(&destination) = field(node, "destination").first() else { return };
        let target = Word::read(destination, self.source);
        let is_descriptor =
            operator.ends_with('&') && target.text.chars().all(|each| each.is_ascii_digit() || each == '-');
        let is_here_string = self.text(node).trim_start_matches(|each: char| each.is_ascii_digit()).starts_with("<<<");
        if !is_descriptor && !is_here_string && destination.kind() != "process_substitution" {
            self.parts.push(Part::Redirect { target, writes: operator.contains('>') });
        }
    }
}

fn has_unescaped(text: &str, opener: &str) -> bool {
    let backslashes = |at: usize| text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count();
    text.match_indices(opener).any(|(at, _)| backslashes(at) % 2 == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(line: &str) -> String {
        let describe = |part: Part| match part {
            Part::Command(simple) => {
                simple.assignments.iter().chain(&simple.words).map(|word| &*word.text).collect::<Vec<_>>().join(" ")
            }
            Part::Redirect { target, writes } => format!("{}{}", if writes { ">" } else { "<" }, target.text),
            Part::Opaque(_) => "?".into(),
        };
        parse(line).into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn every_part_is_found() {
        for (line, parts) in [
            ("a 'b c' && (d | e\\f) ; \"g\" 2>&1 >>h <i", "a b c, d, ef, g, >h, <i"),
            ("a \"$(b `c`)\" <(d)", "a $(b `c`) <(d), b `c`, c, d"),
            ("A=1 env -i B=2 nice -n 5 timeout -k 1 5s a b", "A=1 B=2 a b"),
            ("bash -lc 'a; eval b c'", "a, b c"),
            ("a && git >/dev/null push", "a, git push, >/dev/null"),
            ("ls | xargs -n 1 -0 rm -f", "ls, rm -f …"),
            ("ls | xargs -0n 1 rm -f", "ls, rm -f …"),
            ("ls | xargs -0n1 rm -f", "ls, rm -f …"),
            ("ls | xargs -I % sh -c 'cat \"$1\"' sh %", "ls, cat $1"),
            ("/usr/bin/env a; /bin/env b; /usrenv c; /usr/usr/bin/env d", "a, b, /usrenv c, /usr/usr/bin/env d"),
            ("find . -exec rm {} + -name x", "rm {}, find . -name x"),
            ("a 2>&1 <<< $(b) | c 'd<<<'", "a, b, c d<<<"),
            ("cat <<EOF | a\n$(b)\nEOF", "cat, a, b"),
            ("cat <<'EOF'\n$(b) `c`\nEOF", "cat"),
        ] {
            assert_eq!(outline(line), parts, "{line}");
        }
    }

    #[test]
    fn a_long_line_is_read_whole_wherever_its_letters_fall() {
        let line = "cat <<E\né → ü\nE\necho 'é→' && rm é;\n".repeat(2500);
        assert_eq!(outline(&line), ["cat, echo é→, rm é"; 2500].join(", "));
    }

    #[test]
    fn what_cannot_be_understood_is_opaque() {
        let nested = format!("{}a{}", "( ".repeat(300), " )".repeat(300));
        let slow_to_parse = "cat <<E; ".repeat(12_000);
        for line in [
            "a 'b",
            "$A b",
            "a | sh",
            "bash -c \"$A\"",
            "r\\\nm x",
            "f() { a; }",
            "cat <<E\n`a`\nE",
            "echo ${A:-`b`}",
            "{a,b}",
            "env -S 'a b'",
            "a | xargs -I{} sh -c 'cat {}'",
            "a | xargs -I % sh -c 'cat %'",
            "a | xargs -0I% sh -c 'cat %'",
            "a | xargs -0I % sh -c 'cat %'",
            "env -iS 'rm a'",
            "a | xargs -i% sh -c 'cat %'",
            "a | xargs --replace=F sh -c 'cat F'",
            &nested,
            &slow_to_parse,
        ] {
            assert!(outline(line).contains('?') || outline(line).ends_with(", b"), "{line}: {}", outline(line));
        }
    }
}
