//! Text from a model, a tool or a file must never act on the terminal, or hide from the reader.

use std::borrow::Cow;

/// The mark that stands for a character which controls the terminal, reorders text or is invisible.
pub fn mark(letter: char) -> Option<String> {
    match letter {
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(letter)).map(String::from),
        '\x7f' => Some("␡".into()),
        '\u{80}'..='\u{9f}'
        | '\u{ad}'
        | '\u{61c}'
        | '\u{200b}'
        | '\u{200e}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}'
        | '\u{feff}'
        | '\u{fff9}'..='\u{fffb}'
        | '\u{e0000}'..='\u{e007f}' => Some(format!("‹U+{:04X}›", u32::from(letter))),
        '\u{10ff80}'..='\u{10ffff}' => Some(format!("‹{:02X}›", u32::from(letter) & 0xff)),
        _ => None,
    }
}

/// Marks all but newlines and tabs.
pub fn visible(text: &str) -> Cow<'_, str> {
    let marked = |letter: char| if matches!(letter, '\n' | '\t') { None } else { mark(letter) };
    if text.chars().all(|letter| marked(letter).is_none()) {
        return text.into();
    }
    text.chars().map(|letter| marked(letter).unwrap_or_else(|| letter.into())).collect::<String>().into()
}

/// Drops the colour and cursor sequences that programs print, which are noise to a reader.
pub fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_digit() || ";:?".contains(letter));
        match rest.strip_prefix(|letter: char| letter.is_ascii_alphabetic()) {
            Some(after) => out.push_str(after),
            None => out.extend(["\x1b[", piece]),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_overrides_become_marks() {
        assert_eq!(visible("a\x1b[2J\u{202e}\u{9b}\r\n\tb"), "a␛[2J‹U+202E›‹U+009B›␍\n\tb");
    }

    #[test]
    fn colours_go_and_text_stays() {
        assert_eq!(without_colours("\x1b[1;31mred\x1b[0m \x1b[é"), "red \x1b[é");
    }
}
