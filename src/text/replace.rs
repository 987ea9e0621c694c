//! Finds the text that an edit names and replaces it, leaving every other byte alone.

mod loose;

use std::ops::Range;

use super::{likeness, lines};

#[derive(Debug, PartialEq)]
pub struct Replaced {
    pub text: String,
    /// The first line of each place, from 1.
    pub lines: Vec<usize>,
    pub exact: bool,
}

#[derive(Debug, PartialEq)]
pub enum Mismatch {
    Ambiguous {
        lines: Vec<usize>,
        exact: bool,
    },
    /// With the numbers of the lines that are most like the text, from 1.
    Missing {
        nearest: Range<usize>,
    },
}

pub fn replace(file: &str, old: &str, new: &str, all: bool) -> Result<Replaced, Mismatch> {
    let [text, old, new] = [file, old, new].map(lines::to_lf);
    let index = LineIndex::new(file, &text);
    let starts: Vec<_> =
        if all { text.match_indices(&old).map(|(at, _)| at).collect() } else { overlapping(&text, &old) };
    // `    x` also matches inside `        x`, but the lines that `new` adds would then be indented too little.
    let is_too_shallow = |&at: &usize| {
        let lead = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..at];
        !lead.is_empty()
            && lead.trim().is_empty()
            && old.starts_with([' ', '\t'])
            && !old.trim_end().contains('\n')
            && new.trim_end().contains('\n')
    };
    let exact = match &starts[..] {
        [] => false,
        [only] => old.trim().is_empty() || !is_too_shallow(only),
        _ => true,
    };
    let places = if exact { starts.iter().map(|&at| at..at + old.len()).collect() } else { loose::find(&text, &old) };
    let numbers: Vec<_> = places.iter().map(|place| index.line_of(place.start) + 1).collect();
    if places.len() > 1 && !(all && exact) {
        return Err(Mismatch::Ambiguous { lines: numbers, exact });
    }
    let missing = || Mismatch::Missing { nearest: nearest(&text, &old) };
    let new = match places.first() {
        None => return Err(missing()),
        Some(_) if exact => new,
        Some(place) => loose::adapt(&text, place.clone(), &old, &new).ok_or_else(missing)?,
    };
    let mut out = String::with_capacity(file.len());
    let mut done = 0;
    for place in places {
        let span = index.in_file(&place);
        out.push_str(&file[done..span.start]);
        out.push_str(&lines::adopt_endings(&file[span.clone()], &new, index.ending_near(place.start)));
        done = span.end;
    }
    out.push_str(&file[done..]);
    Ok(Replaced { text: out, lines: numbers, exact })
}

/// `aa` stands twice in `aaa`, and picking either would be a guess.
fn overlapping(text: &str, wanted: &str) -> Vec<usize> {
    let Some(step) = wanted.chars().next().map(char::len_utf8) else { return Vec::new() };
    let after = |from: usize| text[from..].find(wanted).map(|at| from + at);
    std::iter::successors(after(0), |at| after(at + step)).take(1000).collect()
}

/// Maps offsets in the LF form of a file back to the file.
struct LineIndex<'a> {
    file: &'a str,
    file_lines: Vec<Range<usize>>,
    lf_starts: Vec<usize>,
}

impl<'a> LineIndex<'a> {
    fn new(file: &'a str, lf: &str) -> Self {
        let lf_starts = std::iter::once(0).chain(lf.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { file, file_lines: lines::ranges(file.as_bytes(), None), lf_starts }
    }

    fn line_of(&self, offset: usize) -> usize {
        self.lf_starts.partition_point(|&start| start <= offset) - 1
    }

    fn in_file(&self, place: &Range<usize>) -> Range<usize> {
        let map = |offset: usize| {
            let line = self.line_of(offset);
            self.file_lines.get(line).map_or(self.file.len(), |range| range.start + offset - self.lf_starts[line])
        };
        map(place.start)..map(place.end)
    }

    fn ending_near(&self, offset: usize) -> &'a str {
        let up_to_here = self.file_lines.iter().take(self.line_of(offset) + 1);
        let mut endings = up_to_here.rev().map(|range| lines::part(&self.file[range.clone()]).1);
        endings.find(|ending| !ending.is_empty()).unwrap_or("\n")
    }
}

/// The lines that are most like `old`, with one more on each side. They count from 1.
fn nearest(text: &str, old: &str) -> Range<usize> {
    let [have, wanted] = [text, old].map(|each| each.lines().collect::<Vec<_>>());
    let Some((anchor_at, anchor)) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len()) else {
        return 0..0;
    };
    // Shared trigrams pick a few candidates cheaply; only those get the costly comparison.
    let grams: std::collections::HashSet<_> = anchor.trim().as_bytes().windows(3).collect();
    let shared = |line: &str| line.as_bytes().windows(3).take(400).filter(|gram| grams.contains(gram)).count();
    let mut candidates: Vec<_> = have.iter().enumerate().map(|(at, line)| (shared(line), at)).collect();
    candidates.sort_by_key(|&(score, at)| (std::cmp::Reverse(score), at));
    let fit = |start: usize| -> f64 {
        let pairs = have[start..].iter().zip(&wanted).take(12);
        pairs.map(|(have, wanted)| likeness(have.trim(), wanted.trim())).sum()
    };
    let starts = candidates.iter().take(20).map(|&(_, at)| at.saturating_sub(anchor_at));
    let best = starts.map(|start| (fit(start), start)).rev().max_by(|(left, _), (right, _)| left.total_cmp(right));
    let Some((_, start)) = best else { return 0..0 };
    let first = start.max(1);
    first..(first + wanted.len().min(20) + 2).min(have.len() + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(file: &str, old: &str, new: &str) -> String {
        replace(file, old, new, false).unwrap().text
    }

    #[test]
    fn new_lines_take_the_endings_around_them() {
        assert_eq!(edited("a\r\nb\r\nc", "b", "x\ny"), "a\r\nx\r\ny\r\nc");
        assert_eq!(edited("a\r\nb", "b", "b\nc"), "a\r\nb\r\nc");
        assert_eq!(edited("a\rb\rc\r", "a\nb\n", "a\n"), "a\rc\r");
        assert_eq!(edited("a\r\nb\nc\n", "a\r\nb", "A\r\nb"), "A\r\nb\nc\n");
    }

    #[test]
    fn overlapping_places_are_ambiguous() {
        let found = replace("x\nx\nx\n", "x\nx", "y", false);
        assert_eq!(found, Err(Mismatch::Ambiguous { lines: vec![1, 2], exact: true }));
    }

    #[test]
    fn replace_all_takes_exact_matches_only() {
        assert_eq!(replace("a b a", "a", "c", true).unwrap().text, "c b c");
        let found = replace("\tx()\n\tx()\n", "  x()", "  y()", true);
        assert_eq!(found, Err(Mismatch::Ambiguous { lines: vec![1, 2], exact: false }));
    }

    #[test]
    fn a_loose_match_uses_the_files_indentation() {
        let file = "f() {\n\tif x {\n\t\tgo()\n\t}\n}\n";
        let new = "    if x {\n        if y {\n            go()\n        }\n    }";
        assert_eq!(
            edited(file, "    if x {\n        go()\n    }", new),
            "f() {\n\tif x {\n\t\tif y {\n\t\t\tgo()\n\t\t}\n\t}\n}\n"
        );
        let file = "class A:\n    def f():\n        a()\n";
        let wanted = "class A:\n    def f():\n        b()\n    def g():\n        c()\n";
        assert_eq!(edited(file, "def f():\n    a()\n", "def f():\n    b()\ndef g():\n    c()\n"), wanted);
        assert_eq!(edited(file, "  def f():\n    a()", "  def f():\n    b()\n  def g():\n    c()"), wanted);
        assert_eq!(edited("\tgo()\n", "    go()", "    if x {\n        go()\n    }"), "\tif x {\n\t\tgo()\n\t}\n");
    }

    #[test]
    fn a_loose_match_keeps_quotes_and_trailing_space_that_it_does_not_change() {
        assert_eq!(
            edited("say(“hi”, 1)  \nend\n", "say(\"hi\", 1)\nend", "say(\"hi\", 2)\nend"),
            "say(“hi”, 2)  \nend\n"
        );
        assert_eq!(edited("x = ‘a’ + b\n", "'a' + b", "'a' + c"), "x = ‘a’ + c\n");
    }

    #[test]
    fn new_text_follows_the_quotes_and_depth_of_the_file() {
        assert_eq!(edited("s = \"x\"\n", "s = “x”", "s = “y” + “z”"), "s = \"y\" + \"z\"\n");
        assert_eq!(
            edited("if a:\n        x = 1\n", "    x = 1", "    x = 1\n    y = 2"),
            "if a:\n        x = 1\n        y = 2\n"
        );
    }

    #[test]
    fn a_different_nesting_is_a_miss() {
        let found = replace("if a:\n    b()\nc()\n", "if a:\n    b()\n    c()", "if a:\n    d()", false);
        assert_eq!(found, Err(Mismatch::Missing { nearest: 1..4 }));
    }
}
