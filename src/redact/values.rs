//! What a value looks like, whatever its name.

use std::ops::Range;

/// What stands between the words of identifiers, paths, addresses and lists.
const SEPARATORS: [char; 13] = [' ', '-', '_', '.', ':', '/', ',', '@', '=', ';', '|', '?', '&'];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Lower,
    Upper,
    Digit,
    Symbol,
}

/// A run of characters, cut where its class changes: `OAuth2Bearer` has four pieces.
#[derive(Default)]
struct Pieces {
    count: usize,
    longest: usize,
    most_consonants_in_a_row: usize,
}

impl Pieces {
    fn of(run: &str) -> Self {
        let mut pieces = Self::default();
        let mut previous = None;
        let mut length = 0;
        let mut consonants = 0;
        for byte in run.bytes() {
            let class = match byte {
                b'A'..=b'Z' => Class::Upper,
                b'0'..=b'9' => Class::Digit,
                b'a'..=b'z' | 0x80.. => Class::Lower,
                _ => Class::Symbol,
            };
            let follows_a_capital = previous == Some(Class::Upper) && class == Class::Lower && length == 1;
            if previous != Some(class) {
                consonants = 0;
                if !follows_a_capital {
                    pieces.count += 1;
                    length = 0;
                }
            }
            previous = Some(class);
            length += usize::from(byte.is_ascii());
            let is_consonant = byte.is_ascii_alphabetic() && !b"aeiouy".contains(&byte.to_ascii_lowercase());
            consonants = if is_consonant { consonants + 1 } else { 0 };
            pieces.longest = pieces.longest.max(length);
            pieces.most_consonants_in_a_row = pieces.most_consonants_in_a_row.max(consonants);
        }
        pieces
    }
}

/// Words are a few letters long and can be spoken. Random text changes class every second character or so.
fn is_random_run(run: &str) -> bool {
    if run.len() < 10 {
        return false;
    }
    let pieces = Pieces::of(run);
    let has_short_pieces = pieces.count >= 5 && 2 * run.len() < 7 * pieces.count;
    // A long name marks its words with capitals, and has few digits.
    let digits = run.bytes().filter(u8::is_ascii_digit).count();
    let has_both_cases = run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
    let is_long_and_mixed = run.len() >= 20 && digits >= if has_both_cases { 5 } else { 1 };
    has_short_pieces || is_long_and_mixed || pieces.longest >= 20 || pieces.most_consonants_in_a_row >= 7
}

/// Without its separators, it changes class as often as random text does.
pub fn is_choppy(value: &str) -> bool {
    let letters = value.replace(SEPARATORS, "");
    letters.len() < 3 * Pieces::of(&letters).count
}

/// Some part of it was made by a program.
pub fn is_random(value: &str) -> bool {
    let is_hash = value.len() >= 16
        && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        && value.bytes().any(|byte| byte.is_ascii_digit());
    is_hash || value.split(SEPARATORS).any(is_random_run)
}

/// Enough to give a secret away under any name. A hash, a UUID and a model's name are not.
pub fn is_unmistakably_random(value: &str) -> bool {
    let is_telling = |run: &str| {
        run.len() >= 12
            && run.bytes().any(|byte| byte.is_ascii_digit())
            && run.bytes().any(|byte| byte.is_ascii_alphabetic() && !byte.is_ascii_hexdigit())
            && is_random_run(run)
    };
    value.len() >= 20 && !value.contains([' ', '/', '.', '@']) && value.split(['-', '_']).any(is_telling)
}

/// Such as `privateKeyFromPemString`, which also passes for base 64.
pub fn reads_as_words(run: &str) -> bool {
    if run.bytes().any(|byte| byte.is_ascii_digit() || byte == b'+') {
        return false;
    }
    let pieces = Pieces::of(run);
    pieces.longest < 20 && run.len() >= 4 * pieces.count
}

/// Such as `Summer2024` or `open!sesame`: made up by a person, and unlike the name of anything.
pub fn is_made_up(value: &str) -> bool {
    let is_odd = |run: &str| {
        let has_letter = run.bytes().any(|byte| byte.is_ascii_alphabetic());
        let has_digit = run.bytes().any(|byte| byte.is_ascii_digit());
        has_letter && (run.contains(['!', '#', '$', '%', '^', '*']) || (has_digit && run.len() >= 9))
    };
    !is_weak(value) && value.split(SEPARATORS).any(is_odd)
}

/// An ordinary word, a number or a placeholder.
pub fn is_weak(value: &str) -> bool {
    let is_word =
        value.chars().all(|letter| letter.is_ascii_alphabetic()) || value.chars().all(|letter| letter.is_ascii_digit());
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_'));
    let is_enclosed = value.starts_with(['$', '{', '<', '%', '[']) && value.ends_with(['}', ')', '>', '%', ']']);
    value.len() < 6 || (is_word && value.len() < 12) || is_variable || is_enclosed || value.starts_with("%(")
}

/// Such as `access_token`, which code is likely to use for something else.
pub fn is_short_identifier(value: &str) -> bool {
    value.len() < 16
        && value
            .split_once('_')
            .is_some_and(|(first, second)| first.bytes().chain(second.bytes()).all(|byte| byte.is_ascii_lowercase()))
}

/// A switch, the name of another variable, or a file that holds the secret.
pub fn is_never_secret(value: &str) -> bool {
    let is_switch = ["", "true", "false", "0", "1"].iter().any(|switch| value.eq_ignore_ascii_case(switch));
    let reference = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let is_reference =
        reference.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    let is_path = value.starts_with("./")
        || value.starts_with("~/")
        || (value.starts_with('/') && std::path::Path::new(value).exists());
    is_switch || is_reference || is_path
}

/// An address, or the name of a file or folder.
pub fn is_location(value: &str) -> bool {
    let has_extension = value.rsplit_once('.').is_some_and(|(_, extension)| {
        (2..5).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    value.contains("://") || (value.contains('/') && (value.starts_with('/') || has_extension))
}

/// The place of the password in `scheme://user:password@host`.
pub fn url_password(text: &str) -> Option<Range<usize>> {
    let start = text.find("://")? + 3;
    let authority = text[start..].split(['/', ' ', '\n', '\r', '"', '\'']).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = start + user.len() + 1;
    (!password.is_empty()).then_some(start..start + password.len())
}
