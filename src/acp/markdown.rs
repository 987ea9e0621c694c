//! Editors render text as Markdown. Names and output must stay text there.

use crate::protocol::End;
use crate::text::visible::visible;

/// A code block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", visible(text.trim_end_matches('\n')))
}

/// Belay's own words, set apart from the model's, with each line kept.
pub fn quoted(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| format!("> {}", escaped(&visible(line.trim())))).collect();
    lines.join("  \n")
}

/// A line for each finding, to be quoted.
pub fn report(end: &End) -> String {
    let lines: Vec<_> = end.lines().iter().map(|(tone, line)| format!("{} {line}", tone.symbol())).collect();
    lines.join("\n")
}

/// It escapes little, because some editors show the source. Belay's own `code spans` stay.
fn escaped(line: &str) -> String {
    let has_plain_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let letters: Vec<_> = line.chars().collect();
    let is_word = |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(|letter| letter.is_alphanumeric());
    let mut is_in_span = false;
    let mut out = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let is_markup = match letter {
            '`' if has_plain_spans => {
                is_in_span = !is_in_span;
                false
            }
            _ if is_in_span => false,
            '_' => !(is_word(at.checked_sub(1)) && is_word(Some(at + 1))),
            '#' | '>' | '-' | '+' | '=' | '|' => at == 0,
            '&' => is_word(Some(at + 1)) || letters.get(at + 1) == Some(&'#'),
            _ => "\\`*[<~".contains(letter),
        };
        if is_markup {
            out.push('\\');
        }
        out.push(letter);
    }
    out
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser};

    use super::*;

    /// Panics at any markup but blocks and code spans.
    fn rendered(markdown: &str) -> String {
        let shown = |event| match event {
            Event::Text(text) => text.to_string(),
            Event::Code(code) => format!("`{code}`"),
            Event::HardBreak => "\n".into(),
            Event::Start(pulldown_cmark::Tag::BlockQuote(_) | pulldown_cmark::Tag::Paragraph)
            | Event::Start(pulldown_cmark::Tag::CodeBlock(_))
            | Event::End(_) => String::new(),
            other => panic!("{other:?} in {markdown}"),
        };
        Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH).map(shown).collect()
    }

    #[test]
    fn names_and_output_stay_text() {
        for text in [
            "M __init__.py, a_b.rs, *.c and *.h",
            "![x](http://localhost/a) <img src=a> &amp; ~~a~~",
            "run `belay trust` on a\\*b",
            "``[a](b)`` and ` one",
            "first\n# second\n- third\n```",
        ] {
            assert_eq!(rendered(&quoted(text)), text);
            assert_eq!(rendered(&fenced(text)), format!("{text}\n"));
        }
    }
}
