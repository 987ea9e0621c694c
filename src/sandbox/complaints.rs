//! Finds the errors about files in what a command printed, and the path that each one names.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

/// So many are looked into. A recursive command can print thousands.
const MOST: usize = 40;
const MOST_LINES: usize = 400;
/// Some programs name the path first, and the cause a few lines below.
const LINES_BACK: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ReadOnly,
    /// It may have met a mount, such as one that stands on the very file. Only the path can tell.
    Obstructed,
    Denied,
    Missing,
}

const SIGNS: &[(&str, Kind)] = &[
    ("read-only file system", Kind::ReadOnly),
    ("device or resource busy", Kind::Obstructed),
    ("ebusy: resource busy", Kind::Obstructed),
    // Node's recursive `mkdir` gives this, whatever the cause was.
    ("enoent: no such file or directory, mkdir", Kind::Obstructed),
    ("permission denied", Kind::Denied),
    ("operation not permitted", Kind::Denied),
    ("no such file or directory", Kind::Missing),
];

#[derive(Debug, PartialEq)]
pub struct Complaint {
    pub kind: Kind,
    /// As it was printed.
    pub path: Option<String>,
}

/// The first lines of a long output that tell of a refusal, each with those that may hold its path.
pub fn refusals_in(output: &str) -> String {
    static REFUSALS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        let signs = SIGNS.iter().filter(|(_, kind)| *kind != Kind::Missing).map(|(sign, _)| sign);
        AhoCorasick::builder().ascii_case_insensitive(true).build(signs).ok()
    });
    let mut lines = String::new();
    let mut done = 0;
    for found in REFUSALS.iter().flat_map(|refusals| refusals.find_iter(output)).take(MOST) {
        if found.start() < done {
            continue;
        }
        let breaks = output[done..found.start()].rmatch_indices('\n');
        let start = done + breaks.map(|(at, _)| at).nth(LINES_BACK).unwrap_or(0);
        done = output[found.end()..].find('\n').map_or(output.len(), |at| found.end() + at);
        lines.push('\n');
        lines += &output[start..done];
    }
    lines
}

/// `is_quoted` says whether a line only repeats a text, and reports nothing.
pub fn find(output: &str, is_quoted: &dyn Fn(&str) -> bool) -> Vec<Complaint> {
    let lines: Vec<_> = output.lines().collect();
    let mut found = Vec::new();
    let mut looked_up = 0;
    for (number, line) in lines.iter().enumerate() {
        let lower = line.to_ascii_lowercase();
        let Some((at, kind)) = SIGNS.iter().find_map(|(sign, kind)| Some((lower.find(sign)?, *kind))) else { continue };
        let (before, after) = line.split_at(at);
        let mut earlier = lines[number.saturating_sub(LINES_BACK)..number].iter().rev();
        let is_cause_alone = before.trim().is_empty();
        let path = quoted(after)
            .or_else(|| quoted(before))
            .or_else(|| absolute(after))
            .or_else(|| last_word(before))
            .or_else(|| absolute(before.split_once(": ")?.1))
            .or_else(|| earlier.find_map(|line| quoted(line).or_else(|| absolute(line))).filter(|_| is_cause_alone));
        let complaint = Complaint { kind, path: path.map(String::from) };
        let is_telling = kind != Kind::Missing || path.is_some_and(|path| path.starts_with(['/', '~']));
        if !is_telling || found.contains(&complaint) {
            continue;
        }
        if !is_quoted(line) {
            found.push(complaint);
        }
        looked_up += 1;
        if found.len() == MOST || looked_up == MOST_LINES {
            break;
        }
    }
    found
}

/// The last quoted text, which in a copy or a move is the destination. An apostrophe in a word opens none.
fn quoted(text: &str) -> Option<&str> {
    let mut last = None;
    let mut rest = text;
    while let Some(at) = rest.find(['\'', '"', '`', '‘']) {
        let follows_word = rest[..at].ends_with(char::is_alphanumeric);
        let mut inside = rest[at..].chars();
        inside.next();
        rest = inside.as_str();
        if !follows_word && let Some((inner, behind)) = rest.split_once(['\'', '"', '`', '’']) {
            last = Some(inner).filter(|inner| !inner.is_empty()).or(last);
            rest = behind;
        }
    }
    last
}

fn trimmed(word: &str) -> &str {
    word.trim_start_matches('(').trim_end_matches([':', ',', ')', ';'])
}

fn absolute(text: &str) -> Option<&str> {
    text.split_whitespace().map(trimmed).rfind(|word| word.starts_with('/') && word.len() > 1)
}

/// As in `sh: 1: cannot create out/a: ` and Java's `/var/a (`.
fn last_word(before: &str) -> Option<&str> {
    let before = before.trim_end().strip_suffix([':', '('])?;
    let word = before.split_whitespace().next_back()?;
    let stands_alone = before.trim_end().strip_suffix(word).is_some_and(|start| start.ends_with(": "));
    (word.contains(['/', '.']) || stands_alone).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_in_each_languages_words() {
        for (output, path) in [
            ("touch: cannot touch '/a b/c': Read-only file system", Some("/a b/c")),
            ("/bin/sh: 1: cannot create ../a: Read-only file system", Some("../a")),
            ("job.sh: line 1: a: Permission denied", Some("a")),
            ("OSError: [Errno 30] Read-only file system: '/a'", Some("/a")),
            ("Error: EROFS: read-only file system, rename 'b' -> '/a'", Some("/a")),
            ("python3: can't open file '/a': [Errno 13] Permission denied", Some("/a")),
            ("mkdir /a: read-only file system", Some("/a")),
            ("java.io.FileNotFoundException: /a (Read-only file system)", Some("/a")),
            ("Read-only file system @ rb_sysopen - /a (Errno::EROFS)", Some("/a")),
            ("error: failed to create `/a`\n\nCaused by:\n  Read-only file system (os error 30)", Some("/a")),
            ("error: could not lock config file .git/config: Read-only file system", Some(".git/config")),
            ("tar: /a: Cannot open: Read-only file system", Some("/a")),
            ("/bin/tool: cannot save: Read-only file system", None),
            ("Os { code: 30, message: \"Read-only file system\" }", None),
        ] {
            assert_eq!(find(output, &|_| false)[0].path.as_deref(), path, "{output}");
        }
    }
}
