//! What a variable's name says about its value.
//!
//! A name is about its last word: `DB_PASSWORD` is a password, and `TOKEN_ALGORITHM` is an algorithm.

const PASSWORD_WORDS: &[&str] = &["PASS", "PWD", "PW"];
const PASSWORD_ENDINGS: &[&str] = &["SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE"];
const TOKEN_ENDINGS: &[&str] =
    &["TOKEN", "CREDENTIAL", "CREDENTIALS", "APIKEY", "SECRETKEY", "ACCESSKEY", "PRIVATEKEY"];
/// These have everyday meanings too.
const VAGUE_WORDS: &[&str] = &["KEY", "KEYS", "AUTH", "PAT", "DSN", "COOKIE", "SALT", "PRIVATE", "WEBHOOK"];
/// These say which one it is, and not what it is.
const VARIANTS: &[&str] = &["PROD", "PRODUCTION", "LIVE", "STAGING", "DEV", "TEST", "LOCAL", "OLD", "NEW"];

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// `DB_PASSWORD`, `API_KEY`
    Secret,
    /// `SIGNING_KEY`, `SORT_KEY`
    MaybeSecret,
    /// `PASSWORD_EU`, `PASSWORD_HASHER`. People choose passwords, so one can look like a setting.
    MentionsPassword,
    /// `TOKEN_GITHUB`, `TOKEN_ALGORITHM`. Programs make tokens, so one looks random.
    MentionsToken,
    Ordinary,
}

fn is_password_word(word: &str) -> bool {
    PASSWORD_WORDS.contains(&word) || PASSWORD_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

fn is_certain_word(word: &str) -> bool {
    is_password_word(word) || TOKEN_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

fn is_secret_word(word: &str) -> bool {
    is_certain_word(word) || VAGUE_WORDS.contains(&word)
}

/// Whether any word of it speaks of a secret. That is enough to keep a variable from a command.
pub fn is_secret_name(name: &str) -> bool {
    name != "PWD" && name.to_ascii_uppercase().split(['_', '-', '.']).any(is_secret_word)
}

pub fn meaning(name: &str) -> Meaning {
    if name == "PWD" {
        return Meaning::Ordinary;
    }
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name
        .split(['_', '-', '.'])
        .map(|word| word.trim_end_matches(|letter: char| letter.is_ascii_digit()))
        .filter(|word| !word.is_empty() && !VARIANTS.contains(word))
        .collect();
    let Some(&last) = words.last() else { return Meaning::Ordinary };
    let is_certain = words.iter().any(|word| is_certain_word(word));
    let ends_in_two_words = last == "KEY" && is_certain_word(&words.concat());
    if is_certain_word(last) || ends_in_two_words || matches!(last, "AUTHORIZATION" | "ACCOUNTKEY") {
        Meaning::Secret
    } else if is_secret_word(last) {
        if is_certain && last == "KEY" { Meaning::Secret } else { Meaning::MaybeSecret }
    } else if words.iter().any(|word| is_password_word(word)) {
        Meaning::MentionsPassword
    } else if is_certain || (last != "ID" && is_secret_name(&name)) {
        Meaning::MentionsToken
    } else {
        Meaning::Ordinary
    }
}
