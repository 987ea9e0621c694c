//! The `@path` imports in guidance.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

const MOST_PATH_BYTES: usize = 1024;
/// What may stand before an import, and after it, without being part of it.
const OPENERS: &str = "([*_\"'“‘（：";
const CLOSERS: &str = ".,;:!?)]*_\"'”’）。、，";

/// For each import, the paths that it may mean, the likeliest first. Only the file system can say which is meant,
/// or whether it is a name such as `@types/node`.
pub fn find(markdown: &str) -> Vec<Vec<String>> {
    if !markdown.contains('@') {
        return Vec::new();
    }
    let mut skipped = code_and_comments(markdown).into_iter().peekable();
    let mut found = Vec::new();
    let mut end_of_last = 0;
    for (at, _) in markdown.match_indices('@') {
        while skipped.next_if(|range| range.end <= at).is_some() {}
        let is_skipped = at < end_of_last || skipped.peek().is_some_and(|range| range.start <= at);
        let is_in_word = markdown[..at].ends_with(|before: char| !before.is_whitespace() && !OPENERS.contains(before));
        if is_skipped || is_in_word {
            continue;
        }
        let rest = &markdown[at + 1..];
        let is_gap = |&(at, letter): &(usize, char)| letter.is_whitespace() && !rest[..at].ends_with('\\');
        let word = &rest[..rest.char_indices().find(is_gap).map_or(rest.len(), |(at, _)| at)];
        end_of_last = at + word.len();
        if (1..=MOST_PATH_BYTES).contains(&word.len()) {
            found.push(readings(&word.replace("\\ ", " ")));
        }
    }
    found
}

fn readings(word: &str) -> Vec<String> {
    let before_mark = word.split(['#', ']', '（', '。', '、', '，']).next().unwrap_or(word);
    let mut readings: Vec<_> = [word, before_mark]
        .into_iter()
        .flat_map(|each| [each, each.trim_end_matches(|last| CLOSERS.contains(last))])
        .filter(|each| !each.is_empty())
        .map(String::from)
        .collect();
    readings.dedup();
    readings
}

/// In order.
fn code_and_comments(markdown: &str) -> Vec<Range<usize>> {
    let is_comment = |range: &Range<usize>| markdown[range.clone()].trim_start().starts_with("<!--");
    let is_skipped = |(event, range): &(Event, Range<usize>)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
        Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => is_comment(range),
        _ => false,
    };
    Parser::new(markdown).into_offset_iter().filter(is_skipped).map(|(_, range)| range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_in_prose_and_not_in_code_comments_or_addresses() {
        let text = "See @a.md, (@b_c.md) and **@d.md#top**.\n- @my\\ file.md\n\n`@no` me@no.example <!-- @no -->\n\n\
                    ```\n@no\n```\n<!--\n@no\n-->\n\n@~/e.md";
        let meant: Vec<_> = find(text).into_iter().filter_map(|mut readings| readings.pop()).collect();
        assert_eq!(meant, ["a.md", "b_c.md", "d.md", "my file.md", "~/e.md"]);
    }
}
