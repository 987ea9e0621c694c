//! The flags that only make an install quieter or safer, and leave alone what is installed, from where and to where.

use super::programs;
use super::words::{is_in, operands};
use crate::shell::{self, Part, Simple, Word};

const INSTALLING: &str = "install i ci clean-install add sync fetch download";
/// Package managers, and their flags. One that ends in `=` takes a value.
const FLAGS: &[(&str, &str)] = &[
    (
        "npm pnpm yarn bun",
        "--no-audit --no-fund --audit=false --fund=false --silent -s --quiet -q --no-progress --progress=false \
         --no-color --no-update-notifier --non-interactive --ignore-scripts --loglevel=",
    ),
    (
        "pip",
        "-q -qq -qqq --quiet --no-color --no-input --disable-pip-version-check --no-warn-script-location \
         --no-warn-conflicts --no-python-version-warning --progress-bar= --root-user-action=",
    ),
    ("uv cargo", "-q -qq --quiet --no-progress --color="),
    ("poetry composer", "-q --quiet --no-progress --no-ansi --no-interaction"),
    ("pdm pipenv bundle gem", "-q --quiet"),
];
const VALUES: &str = "silent error warn notice http info off on ignore never";
const MOST_WORDS: usize = 200;
/// At the end of a pipe, these only choose what is shown.
const FILTERS: &str = "head tail grep cat";

/// The install without such flags, but for those that `pattern` names. `None` if that changes nothing.
pub fn without_flags(simple: &Simple, pattern: &str) -> Option<Simple> {
    let flags = flags_of(simple).filter(|_| simple.words.len() <= MOST_WORDS)?;
    let mut words: Vec<Word> = Vec::new();
    let mut rest = &simple.words[..];
    while let [word, after @ ..] = rest {
        let texts: Vec<_> = rest.iter().take(2).map(|each| each.text.as_str()).collect();
        let length = flag_length(flags, &texts).filter(|_| !is_in(pattern, &word.text));
        // In `pip install -r -q six` it is the other option's value, and after `--` it is a package's name.
        let follows_option = words.last().is_some_and(|last| last.text.starts_with('-'));
        let may_be_value = follows_option && rest[length.unwrap_or(0)..].iter().any(|next| !next.text.starts_with('-'));
        let is_flag = !may_be_value && words.iter().all(|earlier| earlier.text != "--");
        rest = match length.filter(|_| is_flag) {
            Some(length) => &rest[length..],
            None => {
                words.push(word.clone());
                after
            }
        };
    }
    let source = words.iter().map(|word| shell::quote(&word.text)).collect::<Vec<_>>().join(" ");
    (words.len() < simple.words.len()).then(|| Simple { words, source, ..simple.clone() })
}

fn flags_of(simple: &Simple) -> Option<&'static str> {
    let (program, arguments) = programs::effective(simple);
    let installs = match operands(&arguments)[..] {
        ["pip", verb, ..] | [verb, ..] => is_in(INSTALLING, verb),
        [] => program == "yarn",
    };
    FLAGS.iter().find(|(managers, _)| installs && is_in(managers, program)).map(|(_, flags)| *flags)
}

/// Of the flag with which the words start, its value included.
fn flag_length(flags: &str, words: &[&str]) -> Option<usize> {
    let is_valued = |name: &str, value: &str| is_in(flags, &format!("{name}=")) && is_in(VALUES, value);
    match words {
        [name, value, ..] if is_valued(name, value) => Some(2),
        [flag, ..] if is_in(flags, flag) => Some(1),
        [flag, ..] => flag.split_once('=').filter(|(name, value)| is_valued(name, value)).map(|_| 1),
        [] => None,
    }
}

/// The same for two lines that differ only in how much they print.
pub fn gist(line: &str) -> String {
    let says = |part: Part| match part {
        Part::Command(simple) if is_in(FILTERS, simple.program()) && is_piped_into(&simple, line) => None,
        Part::Command(simple) => {
            let Simple { assignments, words, .. } = without_flags(&simple, "").unwrap_or(simple);
            Some(assignments.iter().chain(&words).map(|word| shell::quote(&word.text)).collect::<Vec<_>>().join(" "))
        }
        Part::Redirect { target, .. } => (target.text != "/dev/null").then_some(target.text),
        Part::Opaque(_) => Some(line.into()),
    };
    // The text of a here-document is in no part.
    if line.contains("<<") {
        return line.into();
    }
    shell::parse(line).into_iter().filter_map(says).collect::<Vec<_>>().join("\n")
}

fn is_piped_into(simple: &Simple, line: &str) -> bool {
    let before = simple.offset.and_then(|offset| line.get(..offset)).unwrap_or_default().trim_end();
    before.ends_with('|') && !before.ends_with("||")
}

#[cfg(test)]
mod tests {
    use super::gist;

    #[test]
    fn only_what_is_printed_is_no_part_of_the_gist() {
        assert_eq!(gist("npm install --no-audit --no-fund 2>&1 | tail -15"), gist("npm install >/dev/null"));
        for other in
            ["npm install a", "cd web && npm install", "npm install -g", "npm install; cat a", "npm install >a"]
        {
            assert_ne!(gist(other), gist("npm install"), "{other}");
        }
    }
}
