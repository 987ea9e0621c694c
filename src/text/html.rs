//! Bounds how deeply a page nests. Parsing and layout take time by the square of the depth.

use std::collections::HashMap;

const MOST_OPEN: usize = 1000;
/// They hold no elements, or close by themselves.
const FLAT: &[&str] =
    &["br", "hr", "img", "input", "link", "meta", "script", "style", "p", "li", "tr", "td", "th", "option"];

fn most_open(name: &str) -> usize {
    match name {
        "div" | "span" => 100,
        // Each level lays out all that is inside it again.
        "table" => 4,
        _ => 12,
    }
}

/// Drops the start tags that would nest too deeply. All text stays.
pub fn with_bounded_depth(page: &str) -> String {
    let mut pieces = page.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    let mut open_by_name = HashMap::<String, usize>::new();
    let mut all_open = 0;
    for piece in pieces {
        let tag = piece.strip_prefix('/').unwrap_or(piece);
        let ends_name = |letter: char| letter.is_ascii_whitespace() || "/>".contains(letter);
        let name = tag.split(ends_name).next().unwrap_or_default().to_ascii_lowercase();
        if name.starts_with(|first: char| first.is_ascii_alphabetic())
            && !FLAT.contains(&&*name)
            && let Some((_, text)) = tag.split_once('>')
        {
            let most = most_open(&name);
            let open = open_by_name.entry(name).or_default();
            if piece.starts_with('/') {
                all_open -= usize::from(*open > 0);
                *open = open.saturating_sub(1);
            } else if *open < most && all_open < MOST_OPEN {
                all_open += 1;
                *open += 1;
            } else {
                out.extend([" ", text]);
                continue;
            }
        }
        out.extend(["<", piece]);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deep_page_keeps_its_text_and_a_long_one_everything() {
        let bounded = with_bounded_depth(&"<DIV class=a>x".repeat(5000));
        assert_eq!((bounded.matches("<DIV").count(), bounded.matches('x').count()), (100, 5000));
        let long = "<div><p>a < b<br><a href=c>d</a></div>".repeat(5000);
        assert_eq!(with_bounded_depth(&long), long);
    }
}
