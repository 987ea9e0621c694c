//! Pure text logic: encodings, line endings, matching, and text that is safe to draw.

pub mod encoding;
pub mod lines;
pub mod replace;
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

/// The first `most` items, and how many more there are.
pub fn list_some<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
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

/// How alike two strings are, from 0 to 1.
pub fn likeness(left: &str, right: &str) -> f32 {
    let letters = |text: &str| text.chars().take(200).collect::<Vec<_>>();
    let (left, right) = (letters(left), letters(right));
    let ops = similar::capture_diff_slices(similar::Algorithm::Myers, &left, &right);
    similar::diff_ratio(&ops, left.len(), right.len())
}

/// The candidate that `word` is probably a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|each| (likeness(word, each), each));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= 0.6).then_some(best)
}
