//! Matches rules against commands word by word, and suggests narrow rules.

use super::class::Class;
use super::command::Step;
use super::words::{is_in, matches_wildcards, without_version};
use super::{git, programs};
use crate::shell::{self, Part, Simple, Word};

const INTERPRETERS: &str =
    "python node deno bun ruby perl php lua bash sh zsh dash Rscript osascript npx uv env xargs awk sed find sudo";

/// A pattern is read as bash too, so that its quotes mean the same.
fn pattern_words(pattern: &str) -> Option<Vec<Word>> {
    match &shell::parse(&format!(": {pattern}"))[..] {
        [Part::Command(simple)] => Some(simple.words[1..].to_vec()),
        _ => None,
    }
}

fn word_matches(pattern: &Word, text: &str) -> bool {
    if pattern.is_glob { matches_wildcards(&pattern.text, text) } else { pattern.text == text }
}

/// A lone `*` stands for any number of words, or none.
fn sequence_matches(pattern: &[Word], words: &[&Word], fits: &impl Fn(&Word, &Word) -> bool) -> bool {
    let mut reachable: Vec<_> = (0..=words.len()).map(|at| at == 0).collect();
    for wanted in pattern {
        let is_any = wanted.is_glob && wanted.text == "*";
        let first = reachable.iter().position(|&each| each).unwrap_or(usize::MAX);
        reachable = (0..=words.len())
            .map(|at| if is_any { at >= first } else { at > 0 && reachable[at - 1] && fits(wanted, words[at - 1]) })
            .collect();
    }
    reachable[words.len()]
}

/// Strict: `./make` is not `make`, and a variable that could change what runs has to be named.
pub fn allows(pattern: &str, simple: &Simple) -> bool {
    let Some(pattern) = pattern_words(pattern) else { return false };
    let fits =
        |wanted: &Word, word: &Word| if word.is_dynamic { wanted == word } else { word_matches(wanted, &word.text) };
    let risky = simple.assignments.iter().filter(|each| !programs::is_harmless_variable(&each.text));
    let direct = simple.assignments.iter().filter(|each| !simple.outer_words.contains(each));
    let forms: [Vec<_>; 3] = [
        risky.chain(&simple.words).collect(),
        simple.assignments.iter().chain(&simple.words).collect(),
        direct.chain(&simple.outer_words).collect(),
    ];
    forms.iter().any(|words| sequence_matches(&pattern, words, &fits))
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Denies {
    No,
    /// It depends on a value that is known only when the command runs.
    Perhaps,
    Yes,
}

/// Generous: any path to the program counts, and options may stand anywhere.
pub fn denies(pattern: &str, simple: &Simple) -> Denies {
    let Some(pattern) = pattern_words(pattern) else { return Denies::No };
    let is_option = |word: &Word| word.text.starts_with('-');
    let (options, plain): (Vec<_>, Vec<_>) = pattern.iter().cloned().partition(is_option);
    let is_open = plain.last().is_some_and(|last| last.text == "*");
    let arguments = simple.arguments();
    let own_options = if simple.base_name() == "git" { arguments.len() - git::subcommand(&arguments).len() } else { 0 };
    let inner = simple.words.iter().take(1).chain(simple.words.iter().skip(1 + own_options));
    let launched = programs::launched(simple);
    let forms: [Vec<_>; 3] = [
        inner.collect(),
        simple.outer_words.iter().collect(),
        launched.iter().flat_map(|inner| &inner.words).collect(),
    ];
    let matches = |unknown_fits: bool| {
        let fits = |wanted: &Word, word: &Word| {
            let base = word.text.rsplit('/').next().filter(|_| word.text == simple.program());
            word_matches(wanted, &word.text)
                || base.is_some_and(|base| word_matches(wanted, base))
                || (unknown_fits && word.is_dynamic)
        };
        let has_option = |wanted: &Word, words: &[&Word]| {
            let in_clusters = |letter| {
                words.iter().any(|word| is_option(word) && !word.text.starts_with("--") && word.text.contains(letter))
            };
            words.iter().any(|word| fits(wanted, word))
                || (!wanted.text.starts_with("--") && wanted.text.chars().all(in_clusters))
        };
        forms.iter().any(|words| {
            let operands: Vec<_> = words.iter().copied().filter(|word| !is_option(word)).collect();
            sequence_matches(&pattern, words, &fits)
                || (is_open
                    && sequence_matches(&plain, &operands, &fits)
                    && options.iter().all(|wanted| has_option(wanted, words)))
        })
    };
    match (matches(false), matches(true)) {
        (true, _) => Denies::Yes,
        (_, true) => Denies::Perhaps,
        _ => Denies::No,
    }
}

/// A pattern that covers this step and its close kin. Never a bare interpreter or the whole of git.
pub fn suggest(step: &Step) -> Option<String> {
    let simple = step.simple()?;
    let texts: Vec<_> = simple.words.iter().map(|word| word.text.as_str()).collect();
    let first_operand = texts.iter().skip(1).position(|word| !word.starts_with('-')).map(|at| at + 1);
    let name = without_version(simple.base_name());
    let runs_further = |at: usize| is_in("run run-script exec x -m pip", texts[at]) || is_in(INTERPRETERS, texts[at]);
    let kept = match first_operand {
        _ if is_in(INTERPRETERS, name) && texts.iter().any(|word| is_in("-c -e -p -E - --eval", word)) => None,
        None if is_in(INTERPRETERS, name) => return None,
        // Only a rule that spells a setting out lets it stay.
        _ if name == "git" && matches!(git::subcommand(&texts[1..]), ["config", ..] | ["remote", "set-url", ..]) => {
            None
        }
        _ if name == "git" => Some(texts.len() - git::subcommand(&texts[1..]).len() + 1),
        _ if step.class >= Class::Deletes || is_in("awk sed find", name) => None,
        Some(mut at) => {
            while at < texts.len() && runs_further(at) {
                at += 1;
            }
            Some(at + 1)
        }
        None => (texts.len() > 1).then_some(texts.len()),
    };
    let kept = kept.filter(|&kept| kept <= texts.len());
    let risky = simple.assignments.iter().filter(|each| !programs::is_harmless_variable(&each.text));
    let words: Vec<_> = risky.chain(&simple.words[..kept.unwrap_or(texts.len())]).collect();
    if words.iter().any(|word| word.is_dynamic || word.text.contains('\n')) {
        return None;
    }
    let pattern = words.iter().map(|word| shell::quote(&word.text)).collect::<Vec<_>>().join(" ");
    Some(if kept.is_some() { pattern + " *" } else { pattern }).filter(|pattern| allows(pattern, simple))
}
