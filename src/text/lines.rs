//! Lines, whatever ends them: LF, CRLF or a lone CR.

use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::DiffOp;
use similar::algorithms::{Capture, Compact, Replace, myers};

use super::encoding::ByteOrder;

/// Past this, a diff is still correct but may be longer than it need be.
const DIFF_DEADLINE: Duration = Duration::from_millis(250);

/// The byte range of each line, ending included. `utf16` is `None` for an encoding that extends ASCII.
pub fn ranges(bytes: &[u8], utf16: Option<ByteOrder>) -> Vec<Range<usize>> {
    let width = if utf16.is_some() { 2 } else { 1 };
    let unit = |at: usize| match utf16 {
        None => bytes.get(at).copied(),
        Some(order) => u8::try_from(order.unit(*bytes.get(at..)?.first_chunk()?)).ok(),
    };
    let mut lines = Vec::new();
    let mut start = 0;
    for at in (0..bytes.len()).step_by(width) {
        let byte = unit(at);
        if byte == Some(b'\n') || (byte == Some(b'\r') && unit(at + width) != Some(b'\n')) {
            lines.push(start..at + width);
            start = at + width;
        }
    }
    if start < bytes.len() {
        lines.push(start..bytes.len());
    }
    lines
}

/// Each line with its ending.
pub fn split(text: &str) -> Vec<&str> {
    ranges(text.as_bytes(), None).into_iter().map(|range| &text[range]).collect()
}

/// A line's text and its ending, which is empty on a last line that has none.
pub fn part(line: &str) -> (&str, &str) {
    line.split_at(line.trim_end_matches(['\r', '\n']).len())
}

pub fn to_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub fn compare<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    // `similar::capture_diff` does the same, and has all six algorithms compiled.
    let mut operations = Compact::new(Replace::new(Capture::new()), old, new);
    let deadline = Some(Instant::now() + DIFF_DEADLINE);
    let Ok(()) = myers::diff_deadline(&mut operations, old, 0..old.len(), new, 0..new.len(), deadline);
    operations.into_inner().into_inner().into_ops()
}

/// Gives `new`, which has LF endings, those of `old`: a line that stays keeps its own, and a new
/// one takes that of the line it replaces or follows. `fallback` serves where `old` has none.
pub fn adopt_endings(old: &str, new: &str, fallback: &str) -> String {
    if fallback == "\n" && !old.contains('\r') {
        return new.to_owned();
    }
    let (old_texts, old_endings): (Vec<_>, Vec<_>) = split(old).into_iter().map(part).unzip();
    let (new_texts, new_endings): (Vec<_>, Vec<_>) = split(new).into_iter().map(part).unzip();
    let mut out = String::with_capacity(new.len() + new_texts.len());
    let mut ending = old_endings.first().copied().filter(|first| !first.is_empty()).unwrap_or(fallback);
    for op in compare(&old_texts, &new_texts) {
        let mut replaced = op.old_range();
        for line in op.new_range() {
            ending = replaced.next().map(|at| old_endings[at]).filter(|own| !own.is_empty()).unwrap_or(ending);
            out.push_str(new_texts[line]);
            if !new_endings[line].is_empty() {
                // An empty line ending in LF would fuse with a CR before it into one ending.
                out.push_str(if ending == "\n" && out.ends_with('\r') { "\r" } else { ending });
            }
        }
    }
    out
}

/// The ending of the first line, or LF where there is none.
pub fn first_ending(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|at| &text.as_bytes()[at..]) {
        Some([b'\r', b'\n', ..]) => "\r\n",
        Some([b'\r', ..]) => "\r",
        _ => "\n",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ending_ends_a_line() {
        assert_eq!(split("a\r\nb\rc\n\nd"), ["a\r\n", "b\r", "c\n", "\n", "d"]);
    }

    #[test]
    fn lines_that_stay_keep_their_own_endings() {
        assert_eq!(adopt_endings("a\r\nb\nc\r", "a\nnew\nb\nC\n", "\n"), "a\r\nnew\r\nb\nC\r");
    }
}
