//! Commands that run other commands.

use super::part::{MOST_DEPTH, SCRIPT_DEPTH, Simple};
use super::word::Word;

/// A wrapper, its options that take a value, and how many operands stand before the command.
const WRAPPERS: &[(&str, &[&str], usize)] = &[
    ("env", &["-u", "--unset"], 0),
    ("timeout", &["-s", "-k", "--signal", "--kill-after"], 1),
    ("nice", &["-n"], 0),
    ("ionice", &["-c", "-n"], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("time", &["-f"], 0),
    ("command", &[], 0),
    ("builtin", &[], 0),
    ("exec", &["-a"], 0),
    ("coproc", &[], 0),
    ("flock", &["-w", "-E"], 1),
    ("taskset", &[], 1),
    ("busybox", &[], 0),
    ("watch", &["-n"], 0),
    ("xargs", &["-n", "-I", "-P", "-L", "-d", "-s", "-E"], 0),
    ("sudo", &["-u", "-g"], 0),
    ("doas", &["-u"], 0),
];
/// Options that make a wrapper do more than run its command.
const UNCLEAR_OPTIONS: &[(&str, &[&str])] =
    &[("env", &["-S", "--split", "-C", "--chdir"]), ("time", &["-o", "--output"]), ("xargs", &["-a", "--arg-file"])];
const PLAIN_OPTIONS: &[&str] =
    &["--null", "--no-run-if-empty", "--foreground", "--preserve-status", "--verbose", "--version", "--help"];
pub const SHELLS: &[&str] = &["bash", "sh", "dash", "zsh", "ksh"];

/// What a command turns out to run.
pub enum Unwrapped {
    Command(Simple),
    /// The text given to `bash -c`, `eval` or `trap`, which is still to be parsed.
    Script {
        source: String,
        depth: usize,
    },
    /// Something that cannot be understood, and why.
    Opaque(String),
}

fn opaque(why: impl Into<String>) -> Unwrapped {
    Unwrapped::Opaque(why.into())
}

fn joined(words: &[Word]) -> String {
    words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ")
}

/// Adds `simple` to the parts: itself, or what it runs.
pub fn unwrap(simple: Simple, depth: usize, parts: &mut Vec<Unwrapped>) {
    if depth > MOST_DEPTH {
        return parts.push(opaque("it is nested too deeply"));
    }
    let path = simple.program();
    if simple.words.first().is_some_and(|name| name.is_dynamic || (name.is_glob && name.text != "[")) {
        return parts.push(opaque(format!("which program `{path}` is, is known only when it runs")));
    }
    // In any other folder, a program of the same name could do anything.
    let program = path.strip_prefix("/usr/bin/").or(path.strip_prefix("/bin/")).unwrap_or(path).to_owned();
    match program.as_str() {
        "eval" | "trap" => unwrap_script(&program, simple, depth, parts),
        shell if SHELLS.contains(&shell) => unwrap_script(shell, simple, depth, parts),
        "find" => unwrap_find(simple, depth, parts),
        "parallel" => {
            parts.push(opaque("parallel puts its commands together when it runs"));
            parts.push(Unwrapped::Command(simple));
        }
        _ => unwrap_wrapper(&program, simple, depth, parts),
    }
}

/// For a shell, `eval` or `trap`.
fn unwrap_script(program: &str, simple: Simple, depth: usize, parts: &mut Vec<Unwrapped>) {
    let arguments = simple.arguments();
    let mut options = arguments.iter().take_while(|word| word.starts_with(['-', '+']) || **word == "pipefail");
    let script_flag = options.position(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'));
    let has_operand = arguments.iter().any(|word| !word.starts_with('-') || *word == "--version");
    let script = match (program, script_flag) {
        ("eval", _) => &simple.words[1..],
        ("trap", _) => simple.words.get(1..2).filter(|_| arguments.first() != Some(&"-")).unwrap_or_default(),
        (_, Some(at)) => simple.words.get(at + 2..at + 3).unwrap_or_default(),
        _ if has_operand && !arguments.contains(&"-s") => return parts.push(Unwrapped::Command(simple)),
        _ => return parts.push(opaque(format!("{program} runs whatever its input says"))),
    };
    if script.iter().any(|word| word.is_dynamic || word.text.starts_with('-')) {
        parts.push(opaque(format!("what {program} runs is known only when it runs")));
    }
    let source = joined(script);
    if !simple.assignments.is_empty() {
        parts.push(Unwrapped::Command(Simple { words: Vec::new(), ..simple }));
    }
    parts.push(Unwrapped::Script { source, depth: depth + SCRIPT_DEPTH });
}

/// Adds the command of each `-exec`, and then the `find` without them.
fn unwrap_find(mut simple: Simple, depth: usize, parts: &mut Vec<Unwrapped>) {
    let starts_command = |word: &Word| matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir");
    while let Some(start) = simple.words.iter().position(starts_command) {
        let length = simple.words[start..].iter().position(|word| matches!(&*word.text, ";" | "+"));
        let end = length.map_or(simple.words.len(), |length| start + length + 1);
        let found = |word: Word| Word { is_dynamic: word.is_dynamic || word.text.contains("{}"), ..word };
        let mut words: Vec<_> = simple.words.drain(start..end).skip(1).map(found).collect();
        words.truncate(words.len() - usize::from(length.is_some()));
        let source = joined(&words);
        unwrap(Simple { source, outer_words: words.clone(), words, ..Simple::default() }, depth + 1, parts);
    }
    parts.push(Unwrapped::Command(simple));
}

/// The options in one word: `-0n` is `-0` and `-n`.
struct Cluster {
    options: Vec<String>,
    takes_next_word: bool,
}

impl Cluster {
    fn of(word: &str, with_value: &[&str]) -> Self {
        if word.starts_with("--") {
            return Self { options: vec![word.into()], takes_next_word: with_value.contains(&word) };
        }
        let mut options = Vec::new();
        let mut letters = word.chars().skip(1);
        while let Some(letter) = letters.next() {
            let option = format!("-{letter}");
            let has_value = with_value.contains(&option.as_str());
            options.push(option);
            if has_value {
                return Self { options, takes_next_word: letters.next().is_none() };
            }
        }
        Self { options, takes_next_word: false }
    }
}

/// A program that is none of `WRAPPERS` is added as it is.
fn unwrap_wrapper(program: &str, mut simple: Simple, depth: usize, parts: &mut Vec<Unwrapped>) {
    let Some(&(_, with_value, operands)) = WRAPPERS.iter().find(|(name, ..)| *name == program) else {
        return parts.push(Unwrapped::Command(simple));
    };
    let arguments = simple.arguments();
    let mut at = 0;
    while let Some(option) = arguments.get(at).filter(|word| word.starts_with('-')) {
        let Cluster { options, takes_next_word } = Cluster::of(option, with_value);
        let mut unclear = UNCLEAR_OPTIONS.iter().filter(|(name, _)| *name == program).flat_map(|(_, options)| *options);
        if unclear.any(|each| options.iter().any(|option| option.starts_with(each))) {
            parts.push(opaque(format!("{program} {option} changes what runs")));
        }
        // Whether the next word is its value or the program cannot be told.
        let is_long = option.len() > 2 && option.starts_with("--");
        if is_long && !option.contains('=') && !with_value.contains(option) && !PLAIN_OPTIONS.contains(option) {
            parts.push(opaque(format!("the option {option} of {program} is not known")));
        }
        at += if takes_next_word { 2 } else { 1 };
    }
    at += operands;
    if program == "flock" && arguments.get(at).is_some_and(|word| word.starts_with('-')) {
        parts.push(opaque("flock runs a script"));
    }
    let assigned = arguments.iter().skip(at).take_while(|word| word.contains('=')).count();
    if arguments.len() <= at + assigned || (program == "command" && at > 0 && arguments[0] != "-p") {
        return parts.push(Unwrapped::Command(simple));
    }
    if matches!(program, "sudo" | "doas" | "flock") {
        parts.push(Unwrapped::Command(simple.clone()));
    }
    if simple.words[1..=at].iter().any(|word| word.is_dynamic) {
        parts.push(opaque(format!("the options of {program} are known only when it runs")));
    }
    let leading: Vec<_> = simple.words.drain(..1 + at + assigned).collect();
    simple.assignments.extend_from_slice(&leading[1 + at..]);
    if program == "xargs" {
        let markers = xargs_markers(&leading[1..=at]);
        for word in &mut simple.words {
            word.is_dynamic |= markers.iter().any(|marker| word.text.contains(marker));
        }
        simple.words.push(Word::unknown("…"));
    }
    // `time` is a keyword only where it comes first, and `exec` never returns.
    simple.offset = match program {
        "time" if at == 0 && assigned == 0 && simple.source.starts_with("time ") => {
            simple.offset.map(|offset| offset + "time ".len())
        }
        "time" | "exec" | "setsid" | "coproc" => None,
        _ => simple.offset,
    };
    unwrap(simple, depth + 1, parts);
}

/// The texts that xargs may replace with a line of its input: `{}`, and that of `-I %`, `-I%` or `--replace=%`.
fn xargs_markers(options: &[Word]) -> Vec<&str> {
    let mut markers = vec!["{}"];
    let mut words = options.iter().map(|word| word.text.as_str());
    while let Some(word) = words.next() {
        let marker = match word.strip_prefix("--") {
            Some(long) => long.split_once('=').filter(|(name, _)| "replace".starts_with(name)).map(|(_, value)| value),
            None => match word.strip_prefix('-').and_then(|flags| flags.split_once(['I', 'i'])) {
                Some((_, "")) if word.ends_with('I') => words.next(),
                found => found.map(|(_, value)| value),
            },
        };
        markers.extend(marker.filter(|marker| !marker.is_empty()));
    }
    markers
}
