//! Cuts an answer into sentences, clauses and words, leaving out what it only quotes.

use crate::policy::checks::{self, Kind};
use crate::policy::is_in;

/// Stands for code, a path or a quotation.
pub const NAME: &str = "_";
/// Stands for `12` and for `12/12`.
pub const NUMBER: &str = "#";
pub const TICK: &str = "✓";
/// Each starts a clause.
const JOINTS: &str = "and but so though although however while which because";

#[derive(Default)]
pub struct Sentence {
    /// In lower case. None is empty.
    pub clauses: Vec<Vec<String>>,
    pub is_question: bool,
}

#[derive(Default)]
struct Splitter {
    sentences: Vec<Sentence>,
    sentence: Sentence,
    clause: Vec<String>,
}

pub fn sentences(answer: &str) -> Vec<Sentence> {
    let mut splitter = Splitter::default();
    for prose in answer.split("```").step_by(2) {
        for line in prose.lines().map(str::trim) {
            // A quotation, or an item that is still to be done.
            if !line.starts_with('>') && !line.contains("[ ]") {
                splitter.read_line(&line.replace(['“', '”'], "\"").replace('’', "'"));
            }
        }
    }
    splitter.sentences
}

impl Splitter {
    fn read_line(&mut self, line: &str) {
        for (at, span) in line.split('`').enumerate() {
            if at % 2 == 1 {
                self.read_code(span);
                continue;
            }
            for (at, part) in span.split('"').enumerate() {
                if at % 2 == 1 {
                    self.clause.push(NAME.into());
                } else {
                    for word in part.split_whitespace() {
                        self.read_word(word);
                    }
                }
            }
        }
        self.end_sentence();
    }

    /// A command that is a check stands for what it checks.
    fn read_code(&mut self, code: &str) {
        let words: Vec<_> = code.split_whitespace().collect();
        let word = match checks::kind_of_words(&words) {
            Some(Kind::Test) => "tests",
            Some(Kind::Build) => "build",
            Some(Kind::Lint) => "lint",
            _ if code.starts_with("test_") && !code.contains('(') => "test",
            _ => NAME,
        };
        self.clause.push(word.into());
    }

    fn read_word(&mut self, written: &str) {
        if let Some((before, after)) = written.split_once('—') {
            self.read_word(before);
            self.end_clause();
            for word in after.split('—') {
                self.read_word(word);
            }
            return;
        }
        let is_mark = |letter: char| !letter.is_alphanumeric();
        let word = written.trim_matches(is_mark).to_lowercase();
        let ending = &written[written.trim_end_matches(is_mark).len()..];
        if written.starts_with(['(', '|']) || is_in("- – → ->", written) || is_in(JOINTS, &word) {
            self.end_clause();
        }
        if written.contains(['✅', '✓', '✔']) {
            self.clause.push(TICK.into());
        }
        if !word.is_empty() && !is_in(JOINTS, &word) {
            self.clause.push(plain(word));
        }
        if ending.contains(['.', '!', '?']) {
            self.sentence.is_question = ending.contains('?');
            self.end_sentence();
        } else if ending.contains([',', ':', ';', ')']) {
            self.end_clause();
        }
    }

    fn end_clause(&mut self) {
        if !self.clause.is_empty() {
            self.sentence.clauses.push(std::mem::take(&mut self.clause));
        }
    }

    fn end_sentence(&mut self) {
        self.end_clause();
        let sentence = std::mem::take(&mut self.sentence);
        if !sentence.clauses.is_empty() {
            self.sentences.push(sentence);
        }
    }
}

fn plain(word: String) -> String {
    let is_number = |text: &str| {
        text.starts_with(|letter: char| letter.is_ascii_digit())
            && !text.trim_end_matches(['m', 's']).contains(char::is_alphabetic)
    };
    match word.split_once('/') {
        Some((part, all)) if is_number(&word) && part != all => "some".into(),
        _ if is_in("0 zero", &word) => "no".into(),
        _ if is_number(&word) || is_in("two three four five six seven eight nine ten", &word) => NUMBER.into(),
        _ if word.ends_with("n't") => "not".into(),
        _ if word.contains(['_', '/', '.', '(']) => NAME.into(),
        _ => word,
    }
}
