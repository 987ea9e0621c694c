//! Which variables hold secrets, in the environment and in `.env` files.

use std::ops::Range;

use crate::text::lines;

const SECRET_WORDS: &[&str] =
    &["KEY", "KEYS", "PASS", "PWD", "PW", "AUTH", "PAT", "DSN", "COOKIE", "SALT", "PRIVATE", "WEBHOOK"];
const SECRET_ENDINGS: &[&str] =
    &["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY"];

/// Wherever `needle` stands, its `secret` part is masked.
pub struct Known {
    pub name: String,
    pub needle: String,
    pub secret: Range<usize>,
}

impl Known {
    /// A value of several lines is masked line by line.
    pub fn value(name: &str, value: &str) -> Vec<Self> {
        let lines = value.lines().map(str::trim).filter(|line| !is_weak(line) && !line.starts_with("-----"));
        lines.map(|line| Self { name: name.into(), needle: line.into(), secret: 0..line.len() }).collect()
    }
}

pub fn is_secret_name(name: &str) -> bool {
    let is_secret =
        |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    name != "PWD" && name.to_ascii_uppercase().split(['_', '-', '.']).any(is_secret)
}

/// Too much like an ordinary word, number or placeholder to be masked wherever it stands.
pub fn is_weak(value: &str) -> bool {
    let is_word =
        value.chars().all(|letter| letter.is_ascii_alphabetic()) || value.chars().all(|letter| letter.is_ascii_digit());
    value.len() < 6 || (is_word && value.len() < 12) || value.starts_with(['$', '{', '<', '%', '['])
}

/// The place of the password in `scheme://user:password@host`.
pub fn url_password(text: &str) -> Option<Range<usize>> {
    let start = text.find("://")? + 3;
    let authority = text[start..].split(['/', ' ', '\n', '"', '\'']).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    (!password.is_empty()).then_some(start + user.len() + 1..start + user.len() + 1 + password.len())
}

fn is_path(value: &str) -> bool {
    (value.starts_with('/') && std::path::Path::new(value).exists())
        || value.starts_with("./")
        || value.starts_with("~/")
}

pub fn in_variable(name: &str, value: &str) -> Vec<Known> {
    match url_password(value) {
        Some(place) => Known::value(name, &value[place]),
        None if is_secret_name(name) && !is_path(value) => Known::value(name, value),
        None => Vec::new(),
    }
}

pub fn is_dotenv(file_name: &str) -> bool {
    let is_template = [".example", ".sample", ".template", ".dist"].iter().any(|ending| file_name.ends_with(ending));
    (file_name.starts_with(".env.") || file_name.ends_with(".env") || file_name == ".envrc") && !is_template
}

pub fn in_dotenv(text: &str) -> Vec<Known> {
    let (text, mut known) = (lines::to_lf(text), Vec::new());
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let start = offset;
        offset += line.len();
        let Some((left, right)) = line.split_once('=') else { continue };
        let name = left.rsplit([' ', '\t', '#']).find(|word| !word.is_empty()).unwrap_or_default();
        let at = start + line.len() - right.trim_start_matches([' ', '\t']).len();
        let (at, value) = match text[at..].chars().next() {
            Some(quote @ ('"' | '\'')) => (at + 1, text[at + 1..].split(quote).next().unwrap_or_default()),
            _ => (at, text[at..offset].split(" #").next().unwrap_or_default().trim_end()),
        };
        let has = |class: fn(char) -> bool| value.contains(class);
        let looks_random = value.len() >= 20
            && has(char::is_numeric)
            && has(char::is_alphabetic)
            && !value.contains([' ', '/', '.', '@']);
        let found = if looks_random { Known::value(name, value) } else { in_variable(name, value) };
        // A weak value is still masked where it stands after its own name.
        let weak = url_password(value)
            .or_else(|| is_secret_name(name).then_some(0..value.len()))
            .filter(|place| !place.is_empty());
        if let Some(place) =
            weak.filter(|_| found.is_empty() && !is_path(value) && !matches!(value, "true" | "false" | "0" | "1"))
        {
            let lead = &text[start + left.rfind(name).unwrap_or(0)..at];
            known.push(Known {
                name: name.into(),
                needle: format!("{lead}{value}"),
                secret: lead.len() + place.start..lead.len() + place.end,
            });
        }
        known.extend(found);
    }
    known
}
