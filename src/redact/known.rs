//! Which variables hold secrets, in the environment and in `.env` files, and how widely each is masked.
//!
//! A name can show that a value is secret where it is assigned. Only the value can show that the same
//! text elsewhere is that secret too, and no coincidence.

use std::ops::Range;

use super::keys;
pub use super::names::is_secret_name;
use super::names::{self, Meaning};
use super::values;
pub use super::values::url_password;
use crate::text::lines;

const MOST_KEY_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reach {
    /// It is no secret, but a stored session may hold a mask for it.
    Nowhere,
    /// Only after its own name.
    Assignment,
    Everywhere,
}

/// Wherever `needle` stands, its `secret` part is masked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Known {
    pub(super) name: String,
    pub(super) needle: String,
    pub(super) secret: Range<usize>,
    pub(super) reach: Reach,
}

impl Known {
    /// A value that is certainly secret. One of several lines is masked line by line, with its quotes escaped or not.
    pub fn value(name: &str, value: &str) -> Vec<Self> {
        Self::forms(name, value, Reach::Everywhere)
    }

    pub(super) fn secret_text(&self) -> &str {
        &self.needle[self.secret.clone()]
    }

    fn forms(name: &str, value: &str, reach: Reach) -> Vec<Self> {
        let lines = value.split(['\n', '\r']).map(str::trim);
        let telling = lines.filter(|line| !values::is_weak(line) && !line.starts_with("-----"));
        let forms = telling.flat_map(|line| {
            [
                line.to_owned(),
                line.replace('\\', "\\\\").replace('"', "\\\""),
                line.replace("\\\"", "\"").replace("\\$", "$"),
            ]
        });
        forms.map(|needle| Self { name: name.into(), secret: 0..needle.len(), needle, reach }).collect()
    }
}

fn reach(meaning: Meaning, value: &str) -> Reach {
    if values::is_never_secret(value) {
        return Reach::Nowhere;
    }
    let is_location = values::is_location(value);
    let is_distinctive = match meaning {
        Meaning::Ordinary => values::is_unmistakably_random(value),
        _ if values::is_random(value) => true,
        _ if is_location => false,
        Meaning::Secret => !values::is_weak(value) && !values::is_short_identifier(value),
        Meaning::MaybeSecret => values::is_made_up(value) || value.len() >= 24,
        Meaning::MentionsPassword => values::is_made_up(value),
        Meaning::MentionsToken => false,
    };
    let is_quantity = value.len() < 6 && value.starts_with(|first: char| first.is_ascii_digit());
    match meaning {
        _ if is_distinctive => Reach::Everywhere,
        Meaning::Secret | Meaning::MaybeSecret => Reach::Assignment,
        Meaning::MentionsPassword if !is_location && !is_quantity => Reach::Assignment,
        Meaning::MentionsToken if !is_location && value.len() >= 12 && values::is_made_up(value) => Reach::Assignment,
        _ => Reach::Nowhere,
    }
}

/// The secrets inside an address or a connection string.
fn inner_secrets(value: &str) -> Vec<Range<usize>> {
    let mut places: Vec<_> = url_password(value).or_else(|| password_with_slash(value)).into_iter().collect();
    let separators: &[char] = if value.contains(';') { &[';'] } else { &['?', '&', ' '] };
    let mut start = 0;
    for pair in value.split(separators) {
        if let Some((key, secret)) = pair.split_once('=')
            && pair.len() < value.len()
            && !secret.trim_matches('=').is_empty()
            && names::meaning(key.trim()) == Meaning::Secret
        {
            let at = start + key.len() + 1;
            places.push(at..at + secret.len());
        }
        start += pair.len() + 1;
    }
    places
}

/// Where the value is one whole address, its password may hold a slash.
fn password_with_slash(value: &str) -> Option<Range<usize>> {
    let start = value.find("://")? + 3;
    let (user, password) = value[start..].rsplit_once('@')?.0.split_once(':')?;
    let is_port = password.starts_with(|first: char| first.is_ascii_digit());
    let start = start + user.len() + 1;
    (!is_port).then_some(start..start + password.len())
}

/// `lead` is what stands before the value, such as `NAME="`.
fn in_assignment(name: &str, lead: &str, value: &str, meaning: Meaning) -> Vec<Known> {
    let mut places = inner_secrets(value);
    let is_whole = places.is_empty() || (meaning == Meaning::Secret && !value.contains([';', '/']));
    if is_whole {
        places.clear();
        places.push(0..value.len());
    }
    let mut known = Vec::new();
    for place in places {
        let secret = &value[place.clone()];
        let reach = reach(if is_whole { meaning } else { Meaning::Secret }, secret);
        let is_one_line = !value[..place.end].contains(['\n', '\r']);
        if reach == Reach::Everywhere || (reach == Reach::Assignment && !is_one_line) {
            known.extend(Known::value(name, secret));
        }
        if reach != Reach::Nowhere && is_one_line {
            known.push(Known {
                name: name.into(),
                needle: format!("{lead}{}", &value[..place.end]),
                secret: lead.len() + place.start..lead.len() + place.end,
                reach: Reach::Assignment,
            });
        }
    }
    if is_secret_name(name) || value.len() >= 20 {
        known.push(Known { name: name.into(), needle: value.into(), secret: 0..value.len(), reach: Reach::Nowhere });
    }
    known
}

/// In the environment, much that is random is no secret, so there the name must speak of one.
pub fn in_variable(name: &str, value: &str) -> Vec<Known> {
    let meaning = names::meaning(name);
    if meaning == Meaning::Ordinary && !is_secret_name(name) && inner_secrets(value).is_empty() {
        return Vec::new();
    }
    in_assignment(name, &format!("{name}="), value, meaning)
}

/// Each line of a private key, which a command could print without the lines around it.
pub fn in_key_file(text: &str) -> Vec<Known> {
    let marks = text.match_indices(keys::MARK).map(|(at, _)| at);
    let lines = keys::bodies(text, marks, &|| false).into_iter().take(MOST_KEY_LINES);
    lines.flat_map(|place| Known::value(keys::LABEL, &text[place])).collect()
}

pub fn is_dotenv(file_name: &str) -> bool {
    let is_template = [".example", ".sample", ".template", ".dist"].iter().any(|ending| file_name.ends_with(ending));
    (file_name.starts_with(".env.") || file_name.ends_with(".env") || matches!(file_name, ".envrc" | ".npmrc"))
        && !is_template
}

fn quoted(rest: &str, quote: char) -> &str {
    let is_end = |&(at, _): &(usize, &str)| quote == '\'' || !rest[..at].ends_with('\\');
    &rest[..rest.match_indices(quote).find(is_end).map_or(rest.len(), |(at, _)| at)]
}

fn without_comment(rest: &str) -> &str {
    let end = [" #", "\t#"].iter().filter_map(|opening| rest.find(opening)).min();
    rest[..end.unwrap_or(rest.len())].trim_end()
}

pub fn in_dotenv(text: &str) -> Vec<Known> {
    let text = lines::to_lf(text);
    let mut known = Vec::new();
    let mut line_end = 0;
    for line in text.split_inclusive('\n') {
        let line_start = line_end;
        line_end += line.len();
        let Some((left, right)) = line.split_once('=') else { continue };
        let name = left.rsplit([' ', '\t', '#', ':']).find(|word| !word.is_empty()).unwrap_or_default();
        let mut value_start = line_end - right.trim_start_matches([' ', '\t']).len();
        let value = match text[value_start..line_end].chars().next() {
            Some(quote @ ('"' | '\'')) => {
                value_start += 1;
                quoted(&text[value_start..], quote)
            }
            _ => without_comment(&text[value_start..line_end]),
        };
        let lead = &text[line_start + left.rfind(name).unwrap_or(0)..value_start];
        known.extend(in_assignment(name, lead, value, names::meaning(name)));
    }
    known.extend(in_key_file(&text));
    known
}
