//! Outside text as Markdown that cannot act on the document around it, or on a terminal that prints it.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::text::visible::{mark, visible};

/// Viewers differ: a table, for one, splits what would else be a code span.
const DIALECTS: [Options; 2] = [Options::empty(), Options::ENABLE_TABLES.union(Options::ENABLE_FOOTNOTES)];
/// One repair can uncover the need for another. Text that is still unsound after so many is fenced.
const MOST_ROUNDS: usize = 4;

/// Literal text within a line.
pub fn phrase(text: &str) -> String {
    let mut out = String::new();
    let mut previous = None;
    for letter in text.trim().chars() {
        let is_active = match letter {
            '_' => !previous.is_some_and(char::is_alphanumeric),
            '-' | '+' => previous.is_none(),
            '.' | ')' => out.bytes().all(|byte| byte.is_ascii_digit()),
            _ => "\\`*[]<>&~#$|".contains(letter),
        };
        if is_active {
            out.push('\\');
        }
        match mark(letter) {
            Some(mark) => out.push_str(&mark),
            None => out.push(letter),
        }
        previous = Some(letter);
    }
    out
}

/// A block of literal text. The fence is longer than any run of backticks inside.
pub fn fenced(text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}\n{}\n{fence}\n", with_marks(text))
}

/// Markdown with its headings turned bold, and its HTML, images and definitions turned into text.
pub fn prose(text: &str) -> String {
    repaired(text, |markdown| format!("\n{markdown}\n"))
}

/// The same as a block quote, which shows whose words they are and closes whatever they leave open.
pub fn quotation(text: &str) -> String {
    let quote_line = |line: &str| if line.is_empty() { ">\n".into() } else { format!("> {line}\n") };
    repaired(text, |markdown| format!("\n{}", markdown.lines().map(quote_line).collect::<String>()))
}

fn with_marks(text: &str) -> String {
    visible(&text.trim_end().replace("\r\n", "\n")).into()
}

/// What is returned has been parsed as it will stand, so a repair that goes wrong costs only looks.
fn repaired(text: &str, as_block: impl Fn(&str) -> String) -> String {
    let mut markdown = with_marks(text.trim());
    for _ in 0..MOST_ROUNDS {
        for dialect in DIALECTS {
            markdown = apply(&markdown, repairs(&markdown, dialect));
        }
        let block = as_block(&markdown);
        if DIALECTS.iter().all(|&dialect| repairs(&block, dialect).is_empty() && is_closed(&block, dialect)) {
            return block;
        }
    }
    fenced(text)
}

/// Whether a heading that follows is still a heading.
fn is_closed(block: &str, dialect: Options) -> bool {
    let followed = format!("{block}\n# Next\n");
    matches!(Parser::new_ext(&followed, dialect).last(), Some(Event::End(TagEnd::Heading(_))))
}

struct Repair {
    place: Range<usize>,
    text: &'static str,
}

fn repairs(markdown: &str, dialect: Options) -> Vec<Repair> {
    let escape = |place: &Range<usize>| {
        let start = place.end - markdown[place.clone()].trim_start().len();
        Repair { place: start..start, text: "\\" }
    };
    let events = Parser::new_ext(markdown, dialect).into_offset_iter();
    // A definition is invisible, and holds for the whole document.
    let mut repairs: Vec<_> = events.reference_definitions().iter().map(|(_, link)| escape(&link.span)).collect();
    // Where the inline content since the start of the last heading lies.
    let mut content: Option<Range<usize>> = None;
    for (event, place) in events {
        match event {
            Event::Start(Tag::Heading { .. }) => {
                content = None;
                continue;
            }
            Event::End(TagEnd::Heading(_)) => {
                let end = place.start + markdown[place.clone()].trim_end().len();
                match content.take() {
                    Some(content) => {
                        repairs.push(Repair { place: place.start..content.start, text: "**" });
                        repairs.push(Repair { place: content.end..end.max(content.end), text: "**" });
                    }
                    None => repairs.push(escape(&place)),
                }
            }
            Event::Html(html) if !html.trim_start().starts_with('<') => {}
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::FootnoteDefinition(_)) => {
                repairs.push(escape(&place));
            }
            // An entity such as `&#x202e;`.
            Event::Text(text) if visible(&text) != *text => repairs.push(escape(&place)),
            _ => {}
        }
        content = Some(content.map_or(place.clone(), |content| content.start..content.end.max(place.end)));
    }
    repairs
}

fn apply(markdown: &str, mut repairs: Vec<Repair>) -> String {
    repairs.sort_by_key(|repair| (repair.place.start, repair.text));
    let mut out = String::new();
    let mut done = 0;
    for Repair { place, text } in repairs {
        if place.start >= done {
            out.extend([&markdown[done..place.start], text]);
            done = place.end;
        }
    }
    out + &markdown[done..]
}
