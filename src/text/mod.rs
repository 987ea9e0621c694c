//! Pure text logic: encodings, line endings, matching, and text that is safe to draw.

pub mod encoding;
#[cfg(test)]
pub mod fuzz;
pub mod html;
pub mod lines;
pub mod notebook;
pub mod replace;
pub mod routine;
pub mod terminal;
pub mod visible;

use std::time::Duration;

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// At most `most` characters, with an ellipsis where some were cut.
pub fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Like `clip`, with a space for each line break and its indentation.
pub fn one_line(text: &str, most: usize) -> String {
    clip(&text.lines().map(str::trim).collect::<Vec<_>>().join(" "), most)
}

/// The first `most` items, and how many more there are.
pub fn list_some<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// macOS names a screenshot with U+202F before its AM or PM, which whoever copies the name by eye writes as a space.
pub fn with_narrow_space(name: &str) -> Option<String> {
    let at = name.rfind(" AM").max(name.rfind(" PM"))?;
    Some(format!("{}\u{202f}{}", &name[..at], &name[at + 1..]))
}

pub fn byte_size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

pub fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount > 0.0 && amount < 0.01 { 4 } else { 2 })
}

pub fn duration(time: Duration) -> String {
    match time.as_millis() {
        ..1_000 => format!("{} ms", time.as_millis()),
        1_000..60_000 => format!("{:.1} s", time.as_secs_f64()),
        _ => clock(time),
    }
}

/// `0:41`, `1:02:03`.
pub fn clock(time: Duration) -> String {
    let seconds = time.as_secs();
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}

/// How alike two strings are, from 0 to 1. Only their first 200 characters count.
pub fn likeness(left: &str, right: &str) -> f64 {
    let left: String = left.chars().take(200).collect();
    let right: String = right.chars().take(200).collect();
    // Counting edits finds `dney` for `deny`; shared letter pairs find `turns` for `max_turns`.
    let by_edits = strsim::normalized_damerau_levenshtein(&left, &right);
    let by_pairs = strsim::sorensen_dice(&left, &right);
    by_edits.max(by_pairs)
}

/// The candidate that `word` is probably a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (likeness(word, candidate), candidate));
    let (score, best) = scored.max_by(|(left, _), (right, _)| left.total_cmp(right))?;
    if score >= 0.6 { Some(best) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_or_a_part_of_a_name_finds_it_and_another_word_finds_nothing() {
        let names = ["deny", "max_turns", "max_tokens", "compact", "cart.py", "write_file", "read_file"];
        for (typed, meant) in [
            ("dney", "deny"),
            ("turns", "max_turns"),
            ("max-turn", "max_turns"),
            ("comp", "compact"),
            ("crat.py", "cart.py"),
            ("file_write", "write_file"),
        ] {
            assert_eq!(closest(typed, names), Some(meant), "{typed}");
        }
        for typed in ["", "colour", "shop.py"] {
            assert_eq!(closest(typed, names), None, "{typed}");
        }
    }
}
