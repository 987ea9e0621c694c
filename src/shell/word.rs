//! One word of a command, with its quotes removed.

use tree_sitter::Node;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// Expansions stay as they were written.
    pub text: String,
    /// Its value is known only when it runs.
    pub is_dynamic: bool,
    /// It holds an unquoted wildcard.
    pub is_glob: bool,
}

/// `text` as one word of a shell command.
pub fn quote(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-./:=@%+,".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', "'\\''"))
    }
}

impl Word {
    pub fn unknown(text: &str) -> Self {
        Self { text: text.into(), is_dynamic: true, is_glob: false }
    }

    pub fn read(node: Node, source: &str) -> Self {
        let mut word = Self::default();
        word.add(node, source, false);
        word
    }

    fn add(&mut self, node: Node, source: &str, is_quoted: bool) {
        let text = &source[node.byte_range()];
        match node.kind() {
            "raw_string" => self.text.push_str(text.get(1..text.len().saturating_sub(1)).unwrap_or_default()),
            "string" | "concatenation" | "command_name" | "variable_assignment" => {
                let is_quoted = node.kind() == "string";
                let mut done = node.start_byte();
                for child in node.children(&mut node.walk()) {
                    // The grammar leaves some blanks and newlines of a string to no node, or to the closing quote.
                    self.add_literal(&source[done..child.start_byte()], true);
                    match child.kind() {
                        "\"" => self.add_literal(source[child.byte_range()].trim_end_matches('"'), true),
                        _ => self.add(child, source, is_quoted),
                    }
                    done = child.end_byte();
                }
                // Braces make several words of one.
                let has_braces =
                    self.text.split_once('{').is_some_and(|(_, rest)| rest.contains([',', '.']) && rest.contains('}'));
                self.is_dynamic |= node.kind() == "concatenation" && has_braces;
            }
            "word" | "number" | "string_content" | "variable_name" if node.named_child_count() == 0 => {
                self.add_literal(text, is_quoted)
            }
            _ if !node.is_named() && node.kind() != "``" => self.add_literal(text, is_quoted),
            _ => {
                self.text.push_str(text);
                self.is_dynamic = true;
            }
        }
    }

    fn add_literal(&mut self, text: &str, is_quoted: bool) {
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            match letters.next_if(|next| letter == '\\' && (!is_quoted || "$`\"\\\n".contains(*next))) {
                Some('\n') => {}
                Some(escaped) => self.text.push(escaped),
                None => {
                    self.is_glob |= !is_quoted && "*?[".contains(letter);
                    self.text.push(letter);
                }
            }
        }
    }
}
