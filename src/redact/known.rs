//! Which variables hold secrets, in the environment and in `.env` files.

use std::ops::Range;

use crate::text::lines;

const SECRET_WORDS: &[&str] =
    &["KEY", "KEYS", "PASS", "PWD", "PW", "AUTH", "PAT", "DSN", "COOKIE", "SALT", "PRIVATE", "WEBHOOK"];
const SECRET_ENDINGS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
    "SECRETKEY",
    "ACCESSKEY",
    "PRIVATEKEY",
];

/// Wherever `needle` stands, its `secret` part is masked.
pub struct Known {
    pub name: String,
    pub needle: String,
    pub secret: Range<usize>,
}

impl Known {
    /// A value of several lines is masked line by line, with its quotes escaped or not.
    pub fn value(name: &str, value: &str) -> Vec<Self> {
        let lines = value.lines().map(str::trim).filter(|line| !is_weak(line) && !line.starts_with("-----"));
        let forms = lines.flat_map(|line| {
            [
                line.to_owned(),
                line.replace('\\', "\\\\").replace('"', "\\\""),
                line.replace("\\\"", "\"").replace("\\$", "$"),
            ]
        });
        forms.map(|needle| Self { name: name.into(), secret: 0..needle.len(), needle }).collect()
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
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_'));
    let is_enclosed = value.starts_with(['$', '{', '<', '%', '[']) && value.ends_with(['}', ')', '>', '%', ']']);
    value.len() < 6 || (is_word && value.len() < 12) || is_variable || is_enclosed || value.starts_with("%(")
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
    // Where the value is one whole address, its password may hold a slash.
    let loose = value
        .split_once("://")
        .and_then(|(_, rest)| rest.rsplit_once('@')?.0.split_once(':'))
        .map(|(_, password)| password)
        .filter(|password| !password.starts_with(|first: char| first.is_ascii_digit()));
    // `SORT_KEY=created_at` names a column.
    let names_a_field = name.ends_with("_KEY")
        && !is_secret_name(&name[..name.len() - 4])
        && !name.contains("API")
        && value.len() < 16
        && value.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
    // So do `AUTH_USER_MODEL` and `API_KEY_HEADER` name something, and `AUTH_URL` is where to ask.
    let is_plain_address =
        value.contains("://") && !value.contains('?') && !name.contains("WEBHOOK") && name.starts_with("AUTH");
    let names_a_thing = ["_MODEL", "_HEADER", "_BACKEND", "_PROVIDER"].iter().any(|ending| name.ends_with(ending))
        && !value.contains(|letter: char| letter.is_ascii_digit());
    let in_connection_string = value
        .split(';')
        .filter_map(|pair| pair.split_once('='))
        .find(|(key, _)| ["password", "pwd", "accountkey"].contains(&key.trim().to_lowercase().as_str()));
    match url_password(value).map(|place| &value[place]).or(loose).or(in_connection_string.map(|(_, secret)| secret)) {
        Some(password) => Known::value(name, password),
        None if names_a_field || names_a_thing || is_plain_address => Vec::new(),
        None if is_secret_name(name) && !is_path(value) => Known::value(name, value),
        None => Vec::new(),
    }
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

/// Under an innocent name too. A hash, a UUID and a model's name do not.
fn looks_random(value: &str) -> bool {
    let is_mixed = |run: &str| {
        run.contains(char::is_numeric)
            && run.contains(|letter: char| letter.is_alphabetic() && !letter.is_ascii_hexdigit())
    };
    value.len() >= 20
        && !value.contains([' ', '/', '.', '@'])
        && value.split(['-', '_']).any(|run| run.len() >= 12 && is_mixed(run))
}

pub fn in_dotenv(text: &str) -> Vec<Known> {
    let (text, mut known) = (lines::to_lf(text), Vec::new());
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let start = offset;
        offset += line.len();
        let Some((left, right)) = line.split_once('=') else { continue };
        let name = left.rsplit([' ', '\t', '#', ':']).find(|word| !word.is_empty()).unwrap_or_default();
        let at = start + line.len() - right.trim_start_matches([' ', '\t']).len();
        let (at, value) = match text[at..].chars().next() {
            Some(quote @ ('"' | '\'')) => (at + 1, quoted(&text[at + 1..], quote)),
            _ => (
                at,
                text[at..offset].split(" #").flat_map(|start| start.split("\t#")).next().unwrap_or_default().trim_end(),
            ),
        };
        let found = if looks_random(value) { Known::value(name, value) } else { in_variable(name, value) };
        // A weak value is still masked where it stands after its own name.
        let weak = url_password(value)
            .or_else(|| is_secret_name(name).then_some(0..value.len()))
            .filter(|place| !place.is_empty() && !value.contains('\n'));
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
