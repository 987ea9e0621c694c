//! The `permissions` of a settings file, as Belay's rules.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::config::source::listed;
use crate::config::{Dirs, PathPattern, Rule, plain_name, server_prefix};
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// `additionalDirectories`
    pub folders: Vec<PathBuf>,
    pub skipped: Vec<Skipped>,
}

/// An entry that has no effect in Belay.
#[derive(Clone, Debug)]
pub struct Skipped {
    entry: String,
    pub why: String,
    /// It was meant to stop something that Belay can do, so the user hears of it at every start.
    pub is_lost_restriction: bool,
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} has no effect: {}", self.entry, self.why)
    }
}

/// What the names in a file's rules refer to.
pub struct Anchors<'a> {
    pub root: &'a Path,
    /// Where `x` and `./x` start.
    pub base: &'a Path,
    /// Where `/x` starts.
    pub source: &'a Path,
    pub dirs: &'a Dirs,
    pub servers: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Grants,
    Restricts,
}

enum Unfit {
    /// It is about something that Belay does not do.
    Moot(&'static str),
    Malformed(String),
}

impl Permissions {
    pub fn read(written: &Value, anchors: &Anchors) -> Self {
        let mut read = Self::default();
        let Some(keys) = written.as_object() else {
            if !written.is_null() {
                read.skip("`permissions`".into(), Unfit::Malformed("it is not an object".into()), Effect::Restricts);
            }
            return read;
        };
        for (key, value) in keys {
            match key.trim().to_ascii_lowercase().as_str() {
                "allow" => {
                    let rules = read.rules(key, value, Effect::Grants, anchors);
                    read.allow.extend(rules);
                }
                "ask" => {
                    let rules = read.rules(key, value, Effect::Restricts, anchors);
                    read.ask.extend(rules);
                }
                "deny" => {
                    let rules = read.rules(key, value, Effect::Restricts, anchors);
                    read.deny.extend(rules);
                }
                "additionaldirectories" => read.add_folders(value, anchors),
                _ => read.skip(format!("`permissions.{key}`"), Unfit::Moot("Belay does not use it"), Effect::Grants),
            }
        }
        read
    }

    fn skip(&mut self, entry: String, unfit: Unfit, effect: Effect) {
        let (why, is_lost_restriction) = match unfit {
            Unfit::Moot(why) => (why.into(), false),
            Unfit::Malformed(why) => (why, effect == Effect::Restricts),
        };
        self.skipped.push(Skipped { entry: text::clip(&entry, 120), why, is_lost_restriction });
    }

    fn rules(&mut self, list: &str, written: &Value, effect: Effect, anchors: &Anchors) -> Vec<Rule> {
        let mut rules = Vec::new();
        for entry in listed(written) {
            let entry_text = entry.as_str().ok_or_else(|| Unfit::Malformed("it is not a string".into()));
            match entry_text.and_then(|entry| translate(entry, effect, anchors)) {
                Ok(translated) => rules.extend(translated.into_iter().flat_map(in_both_spellings)),
                Err(unfit) => self.skip(format!("{list} {entry}"), unfit, effect),
            }
        }
        rules
    }

    fn add_folders(&mut self, written: &Value, anchors: &Anchors) {
        for entry in listed(written) {
            let path = entry.as_str().map(|path| anchors.base.join(anchors.dirs.expand(path.as_ref())));
            match path.and_then(|path| path.canonicalize().ok()).filter(|path| path.is_dir()) {
                Some(folder) => self.folders.push(folder),
                None => {
                    let unfit = Unfit::Moot("there is no such folder");
                    self.skip(format!("additionalDirectories {entry}"), unfit, Effect::Grants);
                }
            }
        }
    }
}

fn rule(tool: &str, pattern: Option<&str>) -> Rule {
    Rule { tool: tool.into(), pattern: pattern.map(String::from) }
}

/// An accent is one character or two, depending on the system that has written the name.
fn in_both_spellings(written: Rule) -> Vec<Rule> {
    let Some(pattern) = written.pattern.as_ref().filter(|pattern| !pattern.is_ascii()) else { return vec![written] };
    let mut spellings = vec![pattern.clone(), pattern.nfc().collect(), pattern.nfd().collect()];
    spellings.sort();
    spellings.dedup();
    spellings.iter().map(|spelling| rule(&written.tool, Some(spelling))).collect()
}

fn translate(entry: &str, effect: Effect, anchors: &Anchors) -> Result<Vec<Rule>, Unfit> {
    let entry = entry.replace('\u{a0}', " ");
    let (tool, inner) = match entry.trim().split_once('(') {
        None => (entry.trim(), ""),
        Some((tool, rest)) => {
            let unclosed = || Unfit::Malformed("it must end with a closing parenthesis".into());
            (tool.trim_end(), rest.strip_suffix(')').ok_or_else(unclosed)?.trim())
        }
    };
    let inner = inner.replace("\\(", "(").replace("\\)", ")");
    let inner = Some(inner.as_str()).filter(|inner| !matches!(*inner, "" | "*"));
    let path = || inner.map(|written| path_pattern(written, effect, anchors)).transpose();
    if let Some(name) = tool.strip_prefix("mcp__") {
        return server_rules(name, inner, effect, anchors);
    }
    Ok(match (tool.to_ascii_lowercase().as_str(), effect) {
        ("bash", Effect::Grants) => vec![rule("run_command", inner.map(command_pattern).as_deref())],
        ("bash", Effect::Restricts) => vec![rule(Rule::BASH, inner.map(command_pattern).as_deref())],
        ("read" | "grep" | "glob" | "ls", Effect::Grants) => {
            return Err(Unfit::Moot("reads in the project never ask, and only --add-dir opens another folder"));
        }
        ("read", _) if inner.is_some() => vec![rule(Rule::READ, path()?.as_deref())],
        ("read", _) => vec![rule("read_file", None)],
        ("grep", _) => vec![rule("search", path()?.as_deref())],
        ("glob" | "ls", _) => vec![rule("list_files", path()?.as_deref())],
        // Deleting is not editing, so it still asks.
        ("edit", Effect::Grants) => {
            let path = path()?;
            vec![rule("edit_file", path.as_deref()), rule("write_file", path.as_deref())]
        }
        ("edit", Effect::Restricts) => vec![rule(Rule::EDIT, path()?.as_deref())],
        ("write" | "multiedit", Effect::Grants) if inner.is_some() => {
            return Err(Unfit::Moot("Claude Code ignores it too; write Edit(PATH)"));
        }
        ("write", _) => vec![rule("write_file", path()?.as_deref())],
        ("multiedit", _) => vec![rule("edit_file", path()?.as_deref())],
        ("webfetch", _) => vec![fetch_rule(inner)?],
        ("skill", Effect::Grants) => return Err(Unfit::Moot("loading a skill never asks")),
        ("skill", Effect::Restricts) => {
            vec![rule("load_skill", inner.map(|name| name.trim_end_matches(":*").trim_end_matches(" *")))]
        }
        ("agent" | "task", Effect::Grants) => return Err(Unfit::Moot("starting a delegate never asks")),
        ("agent" | "task", Effect::Restricts) => vec![rule("delegate", inner)],
        ("*", Effect::Restricts) => vec![rule("*", None)],
        (name, _) if !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric()) => {
            return Err(Unfit::Moot("Belay has no such tool"));
        }
        _ => return Err(Unfit::Malformed("it is neither Tool nor Tool(pattern)".into())),
    })
}

/// There a `*` at the end takes all the words that follow. Here only a lone one does.
fn command_pattern(written: &str) -> String {
    match written.strip_suffix(":*") {
        Some(start) => format!("{} *", start.trim_end()),
        None if written.ends_with('*') && !written.ends_with(" *") => format!("{written} *"),
        None => written.into(),
    }
}

fn fetch_rule(inner: Option<&str>) -> Result<Rule, Unfit> {
    let Some(inner) = inner else { return Ok(rule("web_fetch", None)) };
    let host = inner.strip_prefix("domain:").ok_or_else(|| Unfit::Malformed("write WebFetch(domain:HOST)".into()))?;
    format!("web_fetch({})", host.trim().trim_end_matches('.').to_ascii_lowercase()).parse().map_err(Unfit::Malformed)
}

/// `name` is `SERVER`, `SERVER__*`, `SERVER__TOOL` or `*`.
fn server_rules(name: &str, inner: Option<&str>, effect: Effect, anchors: &Anchors) -> Result<Vec<Rule>, Unfit> {
    if inner.is_some() {
        return Err(Unfit::Malformed("a rule for an MCP tool takes no pattern".into()));
    }
    let (server, tool) = name.split_once("__").unwrap_or((name, "*"));
    let tool = tool.strip_suffix('*').map_or_else(|| plain_name(tool), |start| plain_name(start) + "*");
    let of = |server: &str| rule(&(server_prefix(server) + &tool), None);
    match server.strip_suffix('*') {
        None => Ok(vec![of(server)]),
        Some(_) if effect == Effect::Grants => Err(Unfit::Moot("an allow rule has to name its server")),
        Some(start) => Ok(anchors.servers.iter().copied().filter(|each| each.starts_with(start)).map(of).collect()),
    }
}

/// From the syntax of `.gitignore`, with its four kinds of start.
fn path_pattern(written: &str, effect: Effect, anchors: &Anchors) -> Result<String, Unfit> {
    if written.starts_with('!') {
        return Err(Unfit::Moot("Belay's rules have no exceptions"));
    }
    let home = &*anchors.dirs.home;
    let starts = [("//", Path::new("/")), ("~/", home), ("/", anchors.source), ("./", anchors.base)];
    let anchored = starts.into_iter().find_map(|(start, folder)| Some((folder, written.strip_prefix(start)?)));
    let (mut folder, mut rest) = anchored.unwrap_or((anchors.base, written));
    while let Some(below) = rest.strip_prefix("../") {
        folder = folder.parent().unwrap_or(folder);
        rest = below;
    }
    // A restriction on `secrets/**` is for every folder of that name, and a grant only for the one at the top.
    let name = if effect == Effect::Restricts { rest.trim_end_matches("/**") } else { rest };
    let is_bare = rest == written && !name.trim_end_matches('/').contains('/') && name != "**";
    let rest = if is_bare { format!("**/{rest}") } else { rest.to_owned() };
    let is_at_any_depth = rest.starts_with("**");
    let pattern = if folder == Path::new("/") && is_at_any_depth {
        rest
    } else if folder == anchors.root && !is_at_any_depth {
        format!("./{rest}")
    } else {
        // With its folder, or `**/tmp` would match outside the project too.
        format!("{}/{rest}", globset::escape(&folder.to_string_lossy()).trim_end_matches('/'))
    };
    pattern.parse::<PathPattern>().map_err(Unfit::Malformed)?;
    Ok(pattern)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(written: &Value) -> Permissions {
        let dirs = Dirs { home: "/h".into(), config: "/h/c".into(), state: "/h/s".into() };
        let root = Path::new("/h/p");
        Permissions::read(written, &Anchors { root, base: root, source: root, dirs: &dirs, servers: vec!["a", "b.c"] })
    }

    fn joined(rules: &[Rule]) -> String {
        rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn each_rule_becomes_what_it_means_as_a_grant_and_as_a_restriction() {
        for (written, granted, restricted) in [
            ("Bash", "run_command", "Bash"),
            ("Bash(*)", "run_command", "Bash"),
            ("Bash(npm test)", "run_command(npm test)", "Bash(npm test)"),
            ("Bash(ls:*)", "run_command(ls *)", "Bash(ls *)"),
            ("Bash(ls*)", "run_command(ls* *)", "Bash(ls* *)"),
            ("Read(./.env)", "", "Read(./.env)"),
            ("Read(.env)", "", "Read(/h/p/**/.env)"),
            ("Read(/docs/*.md)", "", "Read(./docs/*.md)"),
            ("Read(//etc/hosts)", "", "Read(/etc/hosts)"),
            ("Read(//**/.env)", "", "Read(**/.env)"),
            ("Read(~/notes/**)", "", "Read(/h/notes/**)"),
            ("Read(../other/**)", "", "Read(/h/other/**)"),
            ("Edit(src/**)", "edit_file(./src/**), write_file(./src/**)", "Edit(/h/p/**/src/**)"),
            ("Read(./\u{e9})", "", "Read(./e\u{301}), Read(./\u{e9})"),
            ("Write", "write_file", "write_file"),
            ("Write(./a)", "", "write_file(./a)"),
            ("WebFetch(domain:*.Example.com)", "web_fetch(*.example.com)", "web_fetch(*.example.com)"),
            ("mcp__a", "a__*", "a__*"),
            ("mcp__a__get_*", "a__get_*", "a__get_*"),
            ("mcp__*", "", "a__*, b_c__*"),
            ("*", "", "*"),
            ("WebSearch", "", ""),
        ] {
            let read = read(&json!({"allow": [written], "deny": [written]}));
            assert_eq!((&*joined(&read.allow), &*joined(&read.deny)), (granted, restricted), "{written}");
            assert!(read.skipped.iter().all(|skipped| !skipped.is_lost_restriction), "{written}");
        }
    }

    #[test]
    fn a_restriction_that_cannot_be_read_is_marked_and_the_others_stay() {
        let read = read(&json!({"deny": ["Read(./a", 7, "Read([)", "WebFetch(x)", "rm -rf"], "ask": "Bash(rm:*)"}));
        assert_eq!(read.skipped.iter().filter(|skipped| skipped.is_lost_restriction).count(), 5);
        assert_eq!(joined(&read.ask), "Bash(rm *)");
    }
}
