//! Where a text that is still arriving can be cut without cutting a secret.

use super::keys;
use super::matcher::Matcher;

/// A longer word is shown before it ends.
const MOST_WORD_BYTES: usize = 4096;

/// It looks only at the end of the text.
pub fn length(text: &str, matcher: &Matcher) -> usize {
    let mut end = word_start(text).unwrap_or_else(|| cut_in_long_word(text, matcher));
    if let Some(begin) = open_key(text, end) {
        end = word_start(&text[..begin]).unwrap_or(begin);
    }
    while let Some(phrase) = matcher.unfinished_phrase(&text[..end]) {
        end = word_start(&text[..phrase]).unwrap_or(phrase);
    }
    end
}

/// Of the last word, unless that is very long.
fn word_start(text: &str) -> Option<usize> {
    let length = text.bytes().rev().take(MOST_WORD_BYTES + 1).take_while(u8::is_ascii_graphic).count();
    (length <= MOST_WORD_BYTES).then_some(text.len() - length)
}

/// Compact JSON is one long word, and may hold tokens. Enough of it is kept to recognise one that has only begun.
fn cut_in_long_word(text: &str, matcher: &Matcher) -> usize {
    let cut = text.len() - MOST_WORD_BYTES / 2;
    let from = text.floor_char_boundary(cut.saturating_sub(keys::MOST_BYTES));
    // With a margin, because a password is known by the name or address before it.
    let margin = 256;
    let mut end = cut - from;
    for secret in matcher.find(&text[from..]).iter().rev() {
        if secret.place.start.saturating_sub(margin) < end && end < secret.place.end {
            end = secret.place.start.saturating_sub(margin);
        }
    }
    // Where secrets follow each other without end, holding them all back would show nothing.
    if end == 0 && from > 0 { text.len() } else { text.floor_char_boundary(from + end) }
}

/// The start of a key whose last line is not complete at `end`.
fn open_key(text: &str, end: usize) -> Option<usize> {
    let from = text.ceil_char_boundary(text.len().saturating_sub(keys::MOST_BYTES));
    let recent = text.get(from..end).filter(|recent| recent.contains("-----BEGIN"))?;
    let begin = recent.rfind("-----BEGIN")?;
    (recent[begin..].matches("-----").count() < 4).then_some(from + begin)
}
