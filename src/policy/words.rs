//! Questions about a command's words.

/// `list` has its words apart by spaces.
pub fn is_in(list: &str, word: &str) -> bool {
    !word.is_empty() && list.as_bytes().split(u8::is_ascii_whitespace).any(|each| each == word.as_bytes())
}

/// Whether an argument is this long option, or a cluster of short ones that holds one of `letters`.
pub fn has_option(arguments: &[&str], letters: &str, long: &[&str]) -> bool {
    arguments.iter().any(|word| match (word.strip_prefix("--"), word.strip_prefix('-')) {
        // Programs take any unambiguous start of a long option.
        (Some(name), _) => {
            long.iter().any(|each| !name.is_empty() && each.starts_with(name.split('=').next().unwrap_or(name)))
        }
        (None, Some(cluster)) => cluster.contains(|letter| letters.contains(letter)),
        (None, None) => false,
    })
}

pub fn operands<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    arguments.iter().copied().filter(|word| !word.starts_with(['-', '+'])).collect()
}

/// `python3.12` is `python`.
pub fn without_version(program: &str) -> &str {
    program.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

/// Whether the whole of `text` fits a pattern in which `*` stands for any text, and nothing else is special.
pub fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(inner) = text.strip_prefix(start).and_then(|inner| inner.strip_suffix(end)) else { return false };
    middle.split('*').try_fold(inner, |left, piece| Some(left.split_once(piece)?.1)).is_some()
}
