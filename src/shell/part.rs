//! The simple parts that a command line is made of.

use super::word::Word;

/// How deeply parts may nest before the rest counts as opaque.
pub const MOST_DEPTH: usize = 100;
/// A script in quotes counts as this many levels, because each is parsed anew.
pub const SCRIPT_DEPTH: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Command(Simple),
    Redirect {
        target: Word,
        writes: bool,
    },
    /// Something that cannot be understood, and why.
    Opaque(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Simple {
    /// As written, with any wrappers.
    pub source: String,
    /// `NAME=value`, given directly or through `env`.
    pub assignments: Vec<Word>,
    /// Without wrappers such as `timeout 5`. Empty where there are only assignments.
    pub words: Vec<Word>,
    /// With them.
    pub outer_words: Vec<Word>,
    /// Where the first word stands in the line, unless the command is inside a quoted script.
    pub offset: Option<usize>,
}

impl Simple {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    /// The program's name without its folder.
    pub fn base_name(&self) -> &str {
        self.program().rsplit('/').next().unwrap_or_default()
    }

    pub fn arguments(&self) -> Vec<&str> {
        self.words.iter().skip(1).map(|word| word.text.as_str()).collect()
    }
}
