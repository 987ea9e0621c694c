//! The placeholders in a skill or command.

const ALL: &str = "ARGUMENTS";
/// The model runs them, so that they pass the same gate as its other commands.
const RUN_FIRST: &str = "Where a command in backticks follows a `!` above, its output is meant: run it first.";

/// `names` are those of the `arguments` field. A placeholder for which nothing was typed stays, as `$5` may be a price.
pub fn fill(body: &str, typed: &str, names: &[String]) -> String {
    let words = words(typed);
    let mut filled = String::new();
    let mut has_used_any = false;
    let mut rest = body;
    while let Some((before, after)) = rest.split_once('$') {
        let escaped = before.strip_suffix('\\');
        match (placeholder(after, typed, &words, names), escaped) {
            (Some((value, length)), None) => {
                filled.extend([before, value]);
                has_used_any = true;
                rest = &after[length..];
            }
            (found, _) => {
                filled.extend([escaped.filter(|_| found.is_some()).unwrap_or(before), "$"]);
                rest = after;
            }
        }
    }
    filled += rest;
    if !has_used_any && !typed.is_empty() {
        filled.extend(["\n\nARGUMENTS: ", typed]);
    }
    if body.match_indices("!`").any(|(at, _)| !body[..at].ends_with(|before: char| !before.is_whitespace())) {
        filled.extend(["\n\n", RUN_FIRST]);
    }
    filled
}

/// The value for what follows a `$`, and the length that it replaces.
fn placeholder<'a>(after: &str, typed: &'a str, words: &'a [String], names: &[String]) -> Option<(&'a str, usize)> {
    let length_of = |text: &str| text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    let numbered = |digits: &str| words.get(digits.parse::<usize>().ok()?).map(String::as_str);
    if let Some(rest) = after.strip_prefix(ALL) {
        let Some(inner) = rest.strip_prefix('[') else { return Some((typed, ALL.len())) };
        let digits = &inner[..length_of(inner)];
        let value = inner[digits.len()..].starts_with(']').then(|| numbered(digits).unwrap_or_default())?;
        return Some((value, ALL.len() + digits.len() + 2));
    }
    let name = &after[..length_of(after)];
    let named = names.iter().position(|each| each == name).map(|at| words.get(at).map_or("", String::as_str));
    let is_decimal = matches!(after.as_bytes()[name.len()..], [b'.' | b',', b'0'..=b'9', ..]);
    Some((named.or_else(|| numbered(name).filter(|_| !is_decimal))?, name.len()))
}

/// Quotes at the start of a word keep spaces in it. An apostrophe inside one is only a letter.
fn words(typed: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = typed.trim();
    while !rest.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) = quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word.into());
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_placeholder_takes_its_argument_and_other_dollars_stay() {
        for (body, typed, wanted) in [
            ("Fix $ARGUMENTS.", "a $0", "Fix a $0."),
            ("$1, $0, $ARGUMENTS[1]", "\"a b\" it's", "it's, a b, it's"),
            ("$issue on $branch: $HOME $issues", "7", "7 on : $HOME $issues"),
            ("$0 costs $5, $0.50 or \\$0 \\$x", "tea", "tea costs $5, $0.50 or $0 \\$x"),
            ("Review $1.", "a", "Review $1.\n\nARGUMENTS: a"),
            ("Done!`x`", "", "Done!`x`"),
        ] {
            assert_eq!(fill(body, typed, &["issue".into(), "branch".into()]), wanted);
        }
        assert!(fill("Status: !`git status`", "", &[]).ends_with(RUN_FIRST));
    }
}
