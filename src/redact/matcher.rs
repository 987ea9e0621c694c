//! Finds the secrets in a text with one automaton, in time that is linear in the text.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, Match};

use super::known::{Known, Reach};
use super::shapes::{self, Reading, SHAPES};
use super::{keys, masks};

/// How much is searched between two looks at whether to stop.
const CHUNK_BYTES: usize = 1 << 16;

pub fn has_secret_shape(text: &str) -> bool {
    static SHAPES_ONLY: LazyLock<Matcher> = LazyLock::new(|| Matcher::new(&[], &BTreeSet::new()));
    !SHAPES_ONLY.find(text).is_empty()
}

pub struct Found<'a> {
    pub place: Range<usize>,
    pub label: &'a str,
    /// It is secret because of where it stands, so it is masked even if a file has the same name.
    pub is_assigned: bool,
}

/// In the order in which they get to name a mask.
enum Pattern {
    Known(Known),
    Shape(usize),
    Address,
    KeyMark,
    FileName,
}

pub struct Matcher {
    automaton: AhoCorasick,
    patterns: Vec<Pattern>,
    /// The needles of several words, sorted.
    phrases: Vec<String>,
    longest_phrase: usize,
}

impl Matcher {
    pub fn new(known: &[Known], file_names: &BTreeSet<String>) -> Self {
        let mut needles = Vec::new();
        let mut patterns = Vec::new();
        let mut add = |needle, pattern| {
            needles.push(needle);
            patterns.push(pattern);
        };
        for secret in known.iter().filter(|secret| secret.reach != Reach::Nowhere) {
            add(secret.needle.as_str(), Pattern::Known(secret.clone()));
        }
        // Backwards, so that `sk-ant-` names a mask before `sk-` does.
        for (index, shape) in SHAPES.iter().enumerate().rev() {
            add(shape.opening, Pattern::Shape(index));
        }
        add("://", Pattern::Address);
        add(keys::MARK, Pattern::KeyMark);
        for name in file_names {
            add(name, Pattern::FileName);
        }
        let is_phrase = |needle: &&str| *needle != keys::MARK && !needle.bytes().all(|byte| byte.is_ascii_graphic());
        let mut phrases: Vec<_> = needles.iter().copied().filter(is_phrase).map(str::to_owned).collect();
        phrases.sort();
        let longest_phrase = phrases.iter().map(String::len).max().unwrap_or(0);
        // A DFA searches a little faster, and takes many times as long to build. The other kind has room for more.
        let build = |kind| AhoCorasick::builder().kind(Some(kind)).prefilter(false).build(&needles);
        let automaton = build(AhoCorasickKind::ContiguousNFA)
            .or_else(|_| build(AhoCorasickKind::NoncontiguousNFA))
            .expect("the needles are far from 2 GB");
        Self { automaton, patterns, phrases, longest_phrase }
    }

    /// In order, and none overlapping another or a mask.
    pub fn find(&self, text: &str) -> Vec<Found<'_>> {
        self.find_unless(text, &|| false).unwrap_or_default()
    }

    /// A mask ends a word, so what lies between masks is searched as a text of its own. What lies between
    /// the secrets found is searched again in that way, which leaves nothing for a second masking to find.
    pub fn find_unless(&self, text: &str, is_cancelled: &dyn Fn() -> bool) -> Option<Vec<Found<'_>>> {
        let masks = masks::brackets(text).filter(|bracket| bracket.has_hash()).map(|bracket| bracket.place);
        let mut unsearched = gaps(0..text.len(), masks);
        let mut all = Vec::new();
        while let Some(part) = unsearched.pop() {
            let mut found = self.search(&text[part.clone()], is_cancelled)?;
            if found.is_empty() {
                continue;
            }
            for secret in &mut found {
                secret.place = part.start + secret.place.start..part.start + secret.place.end;
            }
            unsearched.extend(gaps(part, found.iter().map(|secret| secret.place.clone())));
            all.extend(found);
        }
        all.sort_by_key(|secret| secret.place.start);
        Some(all)
    }

    /// The first place from which the end of `text` could grow into a needle of several words.
    pub fn unfinished_phrase(&self, text: &str) -> Option<usize> {
        (text.len().saturating_sub(self.longest_phrase)..text.len()).find(|&at| {
            let Some(begun) = text.get(at..) else { return false };
            let next = self.phrases.partition_point(|phrase| phrase.as_str() <= begun);
            self.phrases.get(next).is_some_and(|phrase| phrase.starts_with(begun))
        })
    }

    fn search(&self, text: &str, is_cancelled: &dyn Fn() -> bool) -> Option<Vec<Found<'_>>> {
        let mut found = Vec::new();
        let mut key_marks = Vec::new();
        let mut file_name_end = 0;
        let mut file_names = Vec::new();
        // Base 64 is full of openings, and reading on from each of them would take quadratic time.
        let mut read_up_to = [0; SHAPES.len()];
        let chunk = CHUNK_BYTES.max(self.automaton.max_pattern_len());
        for start in (0..text.len()).step_by(chunk) {
            if is_cancelled() {
                return None;
            }
            for hit in self.hits_starting_in(text, start..start + chunk) {
                match &self.patterns[hit.pattern()] {
                    Pattern::Known(known) => found.extend(known_at(text, known, hit.range())),
                    Pattern::Shape(index) if hit.start() < read_up_to[*index] => {}
                    Pattern::Shape(index) => match SHAPES[*index].read(text, hit.start()) {
                        Reading::Token { end } => {
                            read_up_to[*index] = end;
                            found.push(Found {
                                place: hit.start()..end,
                                label: SHAPES[*index].kind,
                                is_assigned: false,
                            });
                        }
                        Reading::NoToken { end } => read_up_to[*index] = end,
                    },
                    Pattern::Address => {
                        if let Some(place) = shapes::url_password_at(text, hit.start()) {
                            found.push(Found { place, label: shapes::URL_PASSWORD, is_assigned: true });
                        }
                    }
                    Pattern::KeyMark => key_marks.push(hit.start()),
                    Pattern::FileName if hit.end() > file_name_end => {
                        file_name_end = hit.end();
                        file_names.push(hit.range());
                    }
                    Pattern::FileName => {}
                }
            }
        }
        for place in keys::bodies(text, key_marks.into_iter(), is_cancelled) {
            found.push(Found { place, label: keys::LABEL, is_assigned: true });
        }
        if is_cancelled() {
            return None;
        }
        found.retain(|secret| {
            // An assigned value is part of a file's name only if the `=` before it is too.
            let start = secret.place.start.checked_sub(usize::from(secret.is_assigned));
            !start.is_some_and(|start| is_within(&(start..secret.place.end), &file_names))
        });
        Some(merged(found))
    }

    /// By their start, and then in the order of the patterns.
    fn hits_starting_in(&self, text: &str, starts: Range<usize>) -> Vec<Match> {
        let end = text.len().min(starts.end + self.automaton.max_pattern_len());
        let hits = self.automaton.find_overlapping_iter(Input::new(text).range(starts.start..end));
        let mut hits: Vec<_> = hits.filter(|hit| hit.start() < starts.end).collect();
        hits.sort_by_key(|hit| (hit.start(), hit.pattern()));
        hits
    }
}

fn known_at<'a>(text: &str, known: &'a Known, needle: Range<usize>) -> Option<Found<'a>> {
    let is_assigned = known.reach == Reach::Assignment;
    // `PASS=admin` says nothing about `PASS=administrator`.
    let is_word_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    if is_assigned && text[needle.end..].starts_with(is_word_letter) {
        return None;
    }
    let place = needle.start + known.secret.start..needle.start + known.secret.end;
    Some(Found { place, label: &known.name, is_assigned })
}

/// Both the starts and the ends of `places` ascend.
fn is_within(place: &Range<usize>, places: &[Range<usize>]) -> bool {
    let earlier = &places[..places.partition_point(|each| each.start <= place.start)];
    earlier.last().is_some_and(|last| place.end <= last.end)
}

/// Secrets that overlap become one. A variable's name says more than a kind of token, so it is preferred.
fn merged(mut found: Vec<Found<'_>>) -> Vec<Found<'_>> {
    found.sort_by_key(|secret| (secret.place.start, Reverse(secret.place.end), secret.label == shapes::URL_PASSWORD));
    let mut merged: Vec<Found> = Vec::new();
    for secret in found {
        match merged.last_mut() {
            Some(last) if secret.place.start < last.place.end => last.place.end = last.place.end.max(secret.place.end),
            _ => merged.push(secret),
        }
    }
    merged
}

/// What is left of `whole` without `places`, which are in order.
fn gaps(whole: Range<usize>, places: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut gaps = Vec::new();
    let mut start = whole.start;
    for place in places {
        gaps.push(start..place.start);
        start = place.end;
    }
    gaps.push(start..whole.end);
    gaps
}
