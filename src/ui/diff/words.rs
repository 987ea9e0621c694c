//! Which words of a changed line differ, and from which line.

use std::cmp::Reverse;
use std::ops::Range;

use similar::DiffTag;

use crate::text::lines;

const LONGEST_COMPARED: usize = 2000;

/// Runs of letters and digits, and every other character by itself, each with its offset.
fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &line[start..];
        let run = rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(rest.len());
        let word = &rest[..run.max(rest.chars().next()?.len_utf8())];
        start += word.len();
        Some((start - word.len(), word))
    })
}

/// The parts of `own` that `other` lacks; none where the two have little in common.
pub fn changed(own: &str, other: &str) -> Vec<Range<usize>> {
    if own.len().max(other.len()) > LONGEST_COMPARED {
        return Vec::new();
    }
    let (starts, own_words): (Vec<_>, Vec<_>) = words(own).unzip();
    let offset = |word: usize| starts.get(word).copied().unwrap_or(own.len());
    let operations = lines::compare(&own_words, &words(other).map(|(_, word)| word).collect::<Vec<_>>());
    let differing = operations.iter().filter(|op| op.tag() != DiffTag::Equal && !op.old_range().is_empty());
    let ranges: Vec<_> = differing.map(|op| offset(op.old_range().start)..offset(op.old_range().end)).collect();
    let inked = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
    let changed: usize = ranges.iter().map(|range| inked(&own[range.clone()])).sum();
    if changed * 10 > inked(own) * 7 { Vec::new() } else { ranges }
}

/// The first of `candidates` that is most like `line`, if one starts and ends with at least half of it.
pub fn most_alike<'a>(line: &str, candidates: impl Iterator<Item = (usize, &'a str)>) -> Option<usize> {
    let likeness = |(at, other)| Some((shared_ends(line.trim(), str::trim(other))?, at));
    candidates.filter_map(likeness).min_by_key(|&(shared, _)| Reverse(shared)).map(|(_, at)| at)
}

/// In bytes. It compares only the two ends, because every frame does this for every line against many.
fn shared_ends(one: &str, other: &str) -> Option<usize> {
    let longer = one.len().max(other.len());
    if longer > LONGEST_COMPARED {
        return None;
    }
    let start = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let end = one.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count();
    let shared = (start + end).min(one.len().min(other.len()));
    (shared > 0 && 2 * shared >= longer).then_some(shared)
}
