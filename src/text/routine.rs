//! Leaves out of a command's output what only shows that it was busy: rows of dots, progress bars, and a line for each
//! file or package.

use std::fmt::Write;

/// To save less is not worth the words that say so.
const LEAST_SAVED_BYTES: usize = 400;
/// Of a stretch of routine lines, the first and the last stay.
const LEAST_STRETCH: usize = 6;
const LONGEST_RUN: usize = 100;
const BAR_PIECES: &str = ".#=->*━─╸╺█▉▊▋▌▍▎▏░▒▓■·";

/// How package managers, installers, archivers and build tools begin the line for one item.
const ITEM_STARTS: &[&str] = &[
    "-- installing:",
    "-- up-to-date:",
    "adding '",
    "adding: ",
    "byte-compiling ",
    "collecting ",
    "compiling ",
    "copying ",
    "create mode ",
    "creating ",
    "creating: ",
    "downloaded ",
    "downloading ",
    "extracting ",
    "extracting: ",
    "fetching ",
    "get:",
    "go: downloading ",
    "inflating: ",
    "installed ",
    "installing ",
    "npm http ",
    "preparing to unpack ",
    "requirement already satisfied",
    "selecting previously unselected ",
    "setting up ",
    "unpacking ",
    "using cached ",
];
const PACKAGE_FOLDERS: &[&str] = &["node_modules/", "site-packages/"];
const TROUBLE: &[&str] =
    &["error", "errors", "warning", "warn", "fail", "failed", "failure", "fatal", "cannot", "denied", "not"];

/// `None` where little would be saved, or more than `most_bytes` would be left.
pub fn condense(output: &str, most_bytes: usize) -> Option<String> {
    let most_bytes = most_bytes.min(output.len().checked_sub(LEAST_SAVED_BYTES)?);
    let mut condensed = String::new();
    let mut lines = output.split_inclusive('\n').peekable();
    while let Some(first) = lines.next() {
        let mut stretch = vec![first];
        let mut last = first;
        let starts_routine = is_routine(first);
        while let Some(next) = lines.next_if(|next| (starts_routine && is_routine(next)) || goes_on(last, next)) {
            stretch.push(next);
            last = next;
        }
        if stretch.len() < LEAST_STRETCH {
            stretch.iter().for_each(|line| push_shortened(&mut condensed, line));
        } else {
            push_shortened(&mut condensed, first);
            let _ = writeln!(condensed, "[… {} more such lines …]", stretch.len() - 2);
            push_shortened(&mut condensed, last);
        }
        if condensed.len() > most_bytes {
            return None;
        }
    }
    Some(condensed)
}

fn push_shortened(out: &mut String, line: &str) {
    let mut rest = line;
    while let Some((at, piece)) = rest.char_indices().find(|(_, letter)| BAR_PIECES.contains(*letter)) {
        let after = rest[at..].trim_start_matches(piece);
        let run = &rest[at..rest.len() - after.len()];
        let count = run.len() / piece.len_utf8();
        out.push_str(&rest[..at]);
        if count > LONGEST_RUN {
            let _ = write!(out, "{piece}{piece}{piece}[{count} in all]");
        } else {
            out.push_str(run);
        }
        rest = after;
    }
    out.push_str(rest);
}

fn is_routine(line: &str) -> bool {
    let line = line.trim();
    (is_dots(line) || is_bar(line) || is_item(line)) && !tells_of_trouble(line)
}

/// A test runner's row in which nothing failed: `....s...`, or `tests/test_a.py .... [ 12%]`.
pub fn is_dots(line: &str) -> bool {
    let is_passes = |word: &str| word.contains('.') && word.chars().all(|mark| ".sSx".contains(mark));
    match line.strip_suffix("%]").and_then(|line| line.rsplit_once('[')) {
        Some((row, _)) => row.split_whitespace().next_back().is_some_and(is_passes),
        None => {
            let mut words = line.split_whitespace();
            let starts_so = words.next().is_some_and(|word| word.len() >= 10 && is_passes(word));
            starts_so && words.all(|word| is_passes(word) || !word.contains(char::is_alphabetic))
        }
    }
}

/// One with an amount, such as `45%` or `3/8`.
fn is_bar(line: &str) -> bool {
    let has_bar = ["━━━", "███", "▓▓▓", "[###", "[===", "|###", " .......... "].iter().any(|bar| line.contains(bar));
    let is_fraction = |three: &[u8]| three[0].is_ascii_digit() && three[1] == b'/' && three[2].is_ascii_digit();
    has_bar && (percentage(line).is_some() || line.as_bytes().windows(3).any(is_fraction))
}

fn is_item(line: &str) -> bool {
    let starts_with = |start: &&str| line.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    let is_one_word = |text: &str| !text.contains([' ', ':']);
    let is_pinned = line.strip_prefix("+ ").is_some_and(|rest| is_one_word(rest) && rest.contains("=="));
    let is_checked_crate = line.starts_with("Checking ") && line.split(' ').nth(2).is_some_and(is_version);
    let is_copy = line.starts_with('\'') && line.ends_with('\'') && line.contains("' -> '");
    let is_installed_file = is_one_word(line) && PACKAGE_FOLDERS.iter().any(|folder| line.contains(folder));
    ITEM_STARTS.iter().any(starts_with) || is_pinned || is_checked_crate || is_copy || is_installed_file
}

fn is_version(word: &str) -> bool {
    word.strip_prefix('v').is_some_and(|number| number.starts_with(|first: char| first.is_ascii_digit()))
}

fn tells_of_trouble(line: &str) -> bool {
    let mut words = line.split_whitespace().map(|word| word.trim_matches(|letter: char| !letter.is_alphabetic()));
    words.any(|word| TROUBLE.iter().any(|sign| word.eq_ignore_ascii_case(sign)))
}

/// Whether `next` is the same line again, or the same with a percentage that has grown.
fn goes_on(line: &str, next: &str) -> bool {
    if line == next {
        return true;
    }
    let (Some(before), Some(after)) = (percentage(line), percentage(next)) else { return false };
    let letters = |line: &str| line.chars().filter(|letter| letter.is_alphabetic()).collect::<String>();
    // The rows of a table, such as one of coverage, begin with names that may differ only in a number.
    let label = |line: &'_ str| {
        line.split_whitespace().next().filter(|word| word.starts_with(char::is_alphabetic)).map(str::to_owned)
    };
    before <= after && letters(line) == letters(next) && label(line) == label(next)
}

fn percentage(line: &str) -> Option<f32> {
    let (before, _) = line.split_once('%')?;
    let start = before.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.').len();
    before[start..].trim_start_matches('.').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(row: impl Fn(usize) -> String) -> String {
        (0..100).map(|number| row(number) + "\n").collect()
    }

    #[test]
    fn a_routine_stretch_leaves_its_two_ends() {
        for output in [
            rows(|n| format!("tests/test_{n}.py ....s.... [{n:3}%]")),
            rows(|n| format!("{} {n} / 100 ({n}%)", ".".repeat(60))),
            rows(|n| format!("[{:<50}] {n}%", "#".repeat(n / 2))),
            rows(|n| format!("Receiving objects: {n}% ({n}/100)")),
            rows(|n| format!("{}K .......... .......... {n}% 1.{n}M 2s", n * 50)),
            rows(|n| format!("   Compiling thiserror{n} v1.0.{n}")),
            rows(|n| format!("{} p{n}", ["Collecting", "  Downloading", "   ━━━━━ 1.2/1.2 MB"][n % 3])),
            rows(|n| format!("node_modules/left-pad/{n}.js")),
            rows(|_| "DeprecationWarning: the same again".into()),
        ] {
            let lines: Vec<_> = output.lines().collect();
            let expected = format!("{}\n[… 98 more such lines …]\n{}\n", lines[0], lines[99]);
            assert_eq!(condense(&output, usize::MAX), Some(expected));
        }
    }

    #[test]
    fn trouble_in_the_middle_stays() {
        for (routine, trouble) in [
            ("a.py ........ [ 50%]", "b.py ...F.... [ 50%]"),
            ("....................", "..........E........."),
            ("Installing a", "Installing b failed"),
            ("Compiling a v1", "warning: unused variable"),
        ] {
            let half = rows(|_| routine.into());
            let condensed = condense(&format!("{half}{trouble}\n{half}"), usize::MAX).unwrap();
            assert_eq!(condensed.lines().nth(3), Some(trouble));
        }
    }

    #[test]
    fn one_long_row_keeps_its_count_and_its_failures() {
        let row = format!("{}F{}\nRan 1501 tests", ".".repeat(1000), ".".repeat(500));
        assert_eq!(condense(&row, usize::MAX).unwrap(), "...[1000 in all]F...[500 in all]\nRan 1501 tests");
    }

    #[test]
    fn data_is_left_alone() {
        for output in [
            rows(|n| n.to_string().repeat(9)),
            rows(|n| format!("src/module{n}.py  20  0  100%")),
            rows(|n| format!("load {}%", n * 37 % 100)),
            rows(|n| format!("src/file{n}.rs")),
            rows(|n| format!("node_modules/a/{n}.js:3:needle")),
        ] {
            assert_eq!(condense(&output, usize::MAX), None, "{output}");
        }
    }
}
