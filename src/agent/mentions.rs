//! Finds the paths in a message: those after an `@`, and those of images, as a terminal writes a dropped file.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use reqwest::Url;

use crate::text;

/// No file has a longer name, and following one takes time by the square of its length.
const MOST_PATH_BYTES: usize = 4096;
/// How far back from its ending an image's path is looked for.
const MOST_WORDS: usize = 24;
const OPENERS: &str = "\"'`“‘([<@:：=";
const CLOSERS: [char; 7] = [',', '.', ';', ':', '?', '!', ')'];

/// The ways in which one place of the message can be read as a path, the likeliest first.
/// Only the file system can say which is meant.
pub struct Mention {
    at: usize,
    pub readings: Vec<String>,
}

/// In the order of the message.
pub fn find(text: &str) -> Vec<Mention> {
    let mut found = marked(text);
    found.extend(images(text));
    found.sort_by_key(|mention| mention.at);
    found
}

pub fn is_image(name: &str) -> bool {
    image_endings(name).last().is_some_and(|&end| end == name.len())
}

fn image_endings(text: &str) -> Vec<usize> {
    let is_ending =
        |word: &str| ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|each| word.eq_ignore_ascii_case(each));
    let ending_after = |(dot, _): (usize, &str)| {
        let rest = &text[dot + 1..];
        let length = rest.find(|letter: char| !letter.is_ascii_alphanumeric()).unwrap_or(rest.len());
        // `a.png.txt` and `a.png/b` name no image.
        let goes_on = matches!(rest.as_bytes()[length..], [b'/', ..] | [b'.', b'a'..=b'z', ..]);
        (is_ending(&rest[..length]) && !goes_on).then_some(dot + 1 + length)
    };
    text.match_indices('.').filter_map(ending_after).collect()
}

/// The words that start with an `@`. Quotes or backslashes keep spaces in them.
fn marked(text: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    for (at, _) in text.match_indices('@') {
        if text[..at].ends_with(|before: char| !before.is_whitespace()) {
            continue;
        }
        let rest = &text[at + 1..];
        let rest = &rest[..rest.floor_char_boundary(MOST_PATH_BYTES + 2)];
        let quoted = ['"', '\''].into_iter().find_map(|quote| Some(rest.strip_prefix(quote)?.split_once(quote)?.0));
        let word_before = |is_gap: fn(char) -> bool| {
            let gap = rest.char_indices().find(|&(at, letter)| is_gap(letter) && !rest[..at].ends_with('\\'));
            rest[..gap.map_or(rest.len(), |(at, _)| at)].trim_end_matches(CLOSERS)
        };
        // A terminal leaves a space such as U+202F unescaped.
        let words = [word_before(|letter| letter.is_ascii_whitespace()), word_before(char::is_whitespace)];
        let written = quoted.filter(|inner| !inner.contains('\n')).into_iter().chain(words);
        found.push(Mention { at, readings: readings(written) });
    }
    found
}

/// A bare path does not show where it starts, so every word before its ending may be the first.
fn images(text: &str) -> Vec<Mention> {
    let endings = image_endings(text);
    let mut found = Vec::new();
    for (index, &end) in endings.iter().enumerate() {
        // One earlier ending may be part of the name, as in `a.png copy.png`.
        let earliest = index.checked_sub(2).map_or(0, |earlier| endings[earlier]);
        let written = starts(text, earliest..end).into_iter().rev().map(|start| &text[start..end]);
        found.push(Mention { at: end, readings: readings(written) });
    }
    found
}

/// Where a path that ends with `within` may start, the nearest first.
fn starts(text: &str, within: Range<usize>) -> Vec<usize> {
    let mut starts = Vec::new();
    for (at, letter) in text[within.clone()].char_indices().rev() {
        let at = within.start + at;
        let is_escaped = text[..at].ends_with('\\');
        // What follows the colon of `https://` is no path.
        let is_address = text[at..].starts_with("://");
        if (letter.is_whitespace() || OPENERS.contains(letter)) && !is_escaped && !is_address {
            starts.push(at + letter.len_utf8());
        }
        if letter == '\n' || starts.len() == MOST_WORDS {
            return starts;
        }
    }
    starts.extend((within.start == 0).then_some(0));
    starts
}

fn readings<'a>(written: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut readings = Vec::new();
    for written in written.filter(|written| (1..=MOST_PATH_BYTES).contains(&written.len())) {
        let all = [Some(written.to_owned()), unquoted(written), path_of_url(written)];
        for reading in all.into_iter().flatten().filter(|reading| !reading.is_empty()) {
            let respaced = text::with_narrow_space(&reading);
            readings.push(reading);
            readings.extend(respaced);
        }
    }
    readings.dedup();
    readings
}

fn path_of_url(written: &str) -> Option<String> {
    let url = Url::parse(written).ok().filter(|url| url.scheme() == "file")?;
    url.to_file_path().ok()?.into_os_string().into_string().ok()
}

/// As a shell would read it, although its outer quotes may lie outside `written`. `None` if it has no quoting.
fn unquoted(written: &str) -> Option<String> {
    static QUOTING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\(?:([0-3][0-7]{2})|u([0-9a-fA-F]{4})|(.))|'"(')"'|\$?'|""#).unwrap());
    if !written.contains(['\\', '\'', '"']) {
        return None;
    }
    let mut bytes = Vec::new();
    let mut done = 0;
    for found in QUOTING.captures_iter(written) {
        let whole = found.get(0)?;
        bytes.extend(written[done..whole.start()].bytes());
        done = whole.end();
        if let Some(octal) = found.get(1) {
            bytes.push(u8::from_str_radix(octal.as_str(), 8).ok()?);
        } else if let Some(code) = found.get(2) {
            bytes.extend(char::from_u32(u32::from_str_radix(code.as_str(), 16).ok()?)?.to_string().bytes());
        } else if let Some(letter) = found.get(3).or(found.get(4)) {
            bytes.extend(letter.as_str().bytes());
        }
    }
    bytes.extend(written[done..].bytes());
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(text: &str, files: &[&str]) -> Vec<String> {
        let first_file = |mention: Mention| mention.readings.into_iter().find(|each| files.contains(&each.as_str()));
        let mut names: Vec<_> = find(text).into_iter().filter_map(first_file).collect();
        names.dedup();
        names
    }

    #[test]
    fn paths_are_picked_out_of_a_sentence() {
        let text = "See @src/a.rs, @\"b c.md\" and '/x/shot 1.PNG' or my\\ pic.jpg; don't mail me@example.com @";
        let meant = ["src/a.rs", "b c.md", "/x/shot 1.PNG", "my pic.jpg"];
        assert_eq!(named(text, &[&meant[..], &["example.com", "pic.jpg", "1.PNG", ""]].concat()), meant);
        assert!(find(&"@a/".repeat(2000)).iter().all(|mention| mention.readings.is_empty()));
    }

    #[test]
    fn a_screenshot_is_found_however_it_is_written() {
        let file = "/d/Al's shot (2) at 9.41\u{202f}AM.png";
        for written in [
            file,
            "/d/Al's shot (2) at 9.41 AM.png",
            "\"/d/Al's shot (2) at 9.41\u{202f}AM.png\"",
            "`/d/Al's shot (2) at 9.41\u{202f}AM.png`",
            "“/d/Al's shot (2) at 9.41\u{202f}AM.png”",
            "'/d/Al'\\''s shot (2) at 9.41\u{202f}AM.png'",
            "'/d/Al'\"'\"'s shot (2) at 9.41\u{202f}AM.png'",
            "/d/Al\\'s\\ shot\\ \\(2\\)\\ at\\ 9.41\u{202f}AM.png",
            "@/d/Al\\'s\\ shot\\ \\(2\\)\\ at\\ 9.41\\\u{202f}AM.png",
            r"$'/d/Al\'s shot (2) at 9.41\342\200\257AM.png'",
            r"/d/Al\'s\ shot\ \(2\)\ at\ 9.41$'\u202f'AM.png",
            "file:///d/Al's%20shot%20(2)%20at%209.41%E2%80%AFAM.png",
            "<file://localhost/d/Al%27s%20shot%20%282%29%20at%209.41%e2%80%afAM.png>",
        ] {
            for text in [written.to_owned(), format!("Why isn't it red? {written}. Fix it.")] {
                assert_eq!(named(&text, &[file, "AM.png"]), [file], "{text}");
            }
        }
    }

    #[test]
    fn several_images_keep_their_order_and_look_alikes_are_none() {
        let files = ["a.png", "b c.gif", "d.webp", "//host/a.png"];
        assert_eq!(named("d.webp b c.gif\ta.png", &files), ["d.webp", "b c.gif", "a.png"]);
        assert!(named("a.png.txt a.png/x a.pngs data.png https://host/a.png", &files).is_empty());
    }
}
