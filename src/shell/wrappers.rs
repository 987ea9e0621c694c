//! Commands that run other commands.

use super::part::{MOST_DEPTH, Simple};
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

/// Adds `simple` to the parts: itself, or what it runs.
pub fn unwrap(mut simple: Simple, depth: usize, parts: &mut Vec<Unwrapped>) {
    let program = simple.program().trim_start_matches("/usr").trim_start_matches("/bin/").to_owned();
    let opaque = |why: &str| Unwrapped::Opaque(why.into());
    if depth > MOST_DEPTH {
        return parts.push(opaque("it is nested too deeply"));
    }
    if simple.words.first().is_some_and(|name| name.is_dynamic || (name.is_glob && name.text != "[")) {
        return parts.push(opaque(&format!("which program `{}` is, is known only when it runs", simple.program())));
    }
    let arguments = simple.arguments();
    if SHELLS.contains(&&*program) || program == "eval" || program == "trap" {
        let is_script_flag = |word: &&str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let script = match arguments
            .iter()
            .take_while(|word| word.starts_with(['-', '+']) || **word == "pipefail")
            .position(is_script_flag)
        {
            _ if program == "eval" => &simple.words[1..],
            _ if program == "trap" => {
                simple.words.get(1..2).filter(|_| arguments.first() != Some(&"-")).unwrap_or_default()
            }
            Some(at) => simple.words.get(at + 2..at + 3).unwrap_or_default(),
            None if arguments.iter().any(|word| !word.starts_with('-') || *word == "--version")
                && !arguments.contains(&"-s") =>
            {
                return parts.push(Unwrapped::Command(simple));
            }
            None => return parts.push(opaque(&format!("{program} runs whatever its input says"))),
        };
        if script.iter().any(|word| word.is_dynamic || word.text.starts_with('-')) {
            parts.push(opaque(&format!("what {program} runs is known only when it runs")));
        }
        let script = script.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ");
        if !simple.assignments.is_empty() {
            parts.push(Unwrapped::Command(Simple { words: Vec::new(), ..simple }));
        }
        return parts.push(Unwrapped::Script { source: script, depth: depth + 10 });
    }
    if program == "parallel" {
        parts.push(opaque("parallel puts its commands together when it runs"));
    }
    if program == "find" {
        while let Some(start) =
            simple.words.iter().position(|word| matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir"))
        {
            let length = simple.words[start..].iter().position(|word| matches!(&*word.text, ";" | "+"));
            let end = length.map_or(simple.words.len(), |length| start + length + 1);
            let found = |word: Word| Word { is_dynamic: word.is_dynamic || word.text.contains("{}"), ..word };
            let mut words: Vec<_> = simple.words.drain(start..end).skip(1).map(found).collect();
            words.truncate(words.len() - usize::from(length.is_some()));
            let source = words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ");
            unwrap(Simple { source, outer_words: words.clone(), words, ..Simple::default() }, depth + 1, parts);
        }
        return parts.push(Unwrapped::Command(simple));
    }
    let Some(&(_, with_value, operands)) = WRAPPERS.iter().find(|(name, ..)| *name == program) else {
        return parts.push(Unwrapped::Command(simple));
    };
    let mut at = 0;
    while let Some(option) = arguments.get(at).filter(|word| word.starts_with('-')) {
        if UNCLEAR_OPTIONS
            .iter()
            .any(|(name, options)| *name == program && options.iter().any(|each| option.starts_with(each)))
        {
            parts.push(opaque(&format!("{program} {option} changes what runs")));
        }
        // Whether the next word is its value or the program cannot be told.
        if option.len() > 2
            && option.starts_with("--")
            && !option.contains('=')
            && !with_value.contains(option)
            && !PLAIN_OPTIONS.contains(option)
        {
            parts.push(opaque(&format!("the option {option} of {program} is not known")));
        }
        at += if with_value.contains(option) { 2 } else { 1 };
    }
    at += operands;
    if program == "flock" && arguments.get(at).is_some_and(|word| word.starts_with('-')) {
        parts.push(opaque("flock runs a script"));
    }
    let assigned = arguments.iter().skip(at).take_while(|word| word.contains('=')).count();
    if arguments.len() <= at + assigned || (program == "command" && at > 0 && arguments[0] != "-p") {
        return parts.push(Unwrapped::Command(simple));
    }
    if matches!(&*program, "sudo" | "doas" | "flock") {
        parts.push(Unwrapped::Command(simple.clone()));
    }
    if simple.words[1..=at].iter().any(|word| word.is_dynamic) {
        parts.push(opaque(&format!("the options of {program} are known only when it runs")));
    }
    let leading: Vec<_> = simple.words.drain(..1 + at + assigned).skip(1 + at).collect();
    simple.assignments.extend(leading);
    if program == "xargs" {
        simple.words.iter_mut().for_each(|word| word.is_dynamic |= word.text.contains("{}"));
        simple.words.push(Word::unknown("…"));
    }
    // `time` is a keyword only where it comes first, and `exec` never returns.
    simple.offset = match &*program {
        "time" if at == 0 && assigned == 0 && simple.source.starts_with("time ") => {
            simple.offset.map(|offset| offset + "time ".len())
        }
        "time" | "exec" | "setsid" | "coproc" => None,
        _ => simple.offset,
    };
    unwrap(simple, depth + 1, parts);
}
