//! How a mask is written and recognised: `[secret:LABEL-HASH]`.

use std::ops::Range;

use crate::change::ContentId;

pub const OPENER: &str = "[secret:";
pub const SHORT_HASH: usize = 4;
const LONG_HASH: usize = 8;
const MOST_LABEL_BYTES: usize = 100;

pub fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// The hash tells values apart, so that an edit that names a mask can be put right. A short value
/// gets a short one, which leaves too many candidates to whoever tries to guess it.
pub fn mask_for(label: &str, value: &str) -> String {
    with_digits(label, value, if value.len() < 16 { SHORT_HASH } else { LONG_HASH })
}

pub fn with_digits(label: &str, value: &str, digits: usize) -> String {
    let letters = label.bytes().filter(|&byte| is_token_byte(byte));
    let label: String = letters.take(MOST_LABEL_BYTES).map(char::from).collect();
    let hash = ContentId::of(value.as_bytes()).to_string();
    format!("{OPENER}{label}-{}]", &hash[..digits])
}

/// Text in the form `[secret:…]`.
pub struct Bracket<'a> {
    pub place: Range<usize>,
    pub inner: &'a str,
}

impl Bracket<'_> {
    pub fn has_hash(&self) -> bool {
        self.inner.rsplit_once('-').is_some_and(|(_, hash)| {
            matches!(hash.len(), SHORT_HASH | LONG_HASH) && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    }
}

fn bracket_at(text: &str, start: usize) -> Option<Bracket<'_>> {
    let rest = text[start..].strip_prefix(OPENER)?;
    let length = rest.bytes().take(MOST_LABEL_BYTES + 1 + LONG_HASH).take_while(|&byte| is_token_byte(byte)).count();
    let place = start..start + OPENER.len() + length + 1;
    rest[length..].starts_with(']').then_some(Bracket { place, inner: &rest[..length] })
}

pub fn brackets(text: &str) -> impl Iterator<Item = Bracket<'_>> {
    // Most text has none, and `contains` finds that out much sooner.
    let searched = if text.contains(OPENER) { text } else { "" };
    searched.match_indices(OPENER).filter_map(|(at, _)| bracket_at(text, at))
}
