//! The kinds of delegate in `.claude/agents` and `.belay/agents`. A kind grants nothing, so it needs no trust.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::claude::{Owner, markdown_in};
use super::{Config, Rule, front_matter, plain_name, server_prefix, text_at};
use crate::protocol::Notice;
use crate::text;

const MOST_KINDS: usize = 100;
const MOST_DESCRIPTION_CHARS: usize = 1024;
/// Elsewhere these change how it runs.
const UNUSED_FIELDS: [&str; 7] =
    ["permissionMode", "maxTurns", "skills", "mcpServers", "hooks", "effort", "background"];

#[derive(Debug)]
pub struct Kind {
    pub name: String,
    pub description: String,
    pub instructions: String,
    pub tools: ToolChoice,
    /// `None` for the session's own.
    pub model: Option<WantedModel>,
    pub unused_fields: Vec<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WantedModel {
    /// An id or an alias such as `haiku`. It counts only while the session has one of Anthropic's models.
    Claude(String),
    /// A project's file may not send the code to another provider.
    OfSameProvider(String),
    /// `[PROVIDER/]NAME`.
    Any(String),
}

#[derive(Clone, Debug, Default)]
pub struct ToolChoice {
    /// `None` for all.
    only: Option<Vec<Rule>>,
    except: Vec<Rule>,
}

impl ToolChoice {
    pub fn has(&self, tool: &str) -> bool {
        let is_among = |rules: &[Rule]| rules.iter().any(|rule| rule.names(tool));
        self.only.as_deref().is_none_or(is_among) && !is_among(&self.except)
    }
}

struct Source {
    folder: PathBuf,
    owner: Owner,
    is_claudes: bool,
}

/// By name. Belay's own win over Claude Code's, and a project's over the user's. `notices` gets word of what is left out.
pub fn kinds(config: &Config, notices: &mut Vec<Notice>) -> BTreeMap<String, Kind> {
    let mut kinds = BTreeMap::new();
    for source in sources(config) {
        for path in markdown_in(&source.folder, config.bounds(source.owner), notices) {
            let is_room = |kind: &Kind| kinds.len() < MOST_KINDS || kinds.contains_key(&kind.name);
            let kind = text_at(&path).map_err(|why| why.to_string()).and_then(|text| parse(&path, &text, &source));
            let why = match kind {
                Ok(Some(kind)) if is_room(&kind) => {
                    kinds.insert(kind.name.clone(), kind);
                    continue;
                }
                Ok(Some(_)) => format!("only {MOST_KINDS} kinds of delegate are offered"),
                Ok(None) => continue,
                Err(why) => why,
            };
            notices.push(Notice::LeftOut { name: config.shown(&path).display().to_string(), why });
        }
    }
    kinds
}

/// The weakest first.
fn sources(config: &Config) -> Vec<Source> {
    let claudes = config.claude.folders.iter();
    let mut sources: Vec<_> =
        claudes.map(|each| Source { folder: each.path.join("agents"), owner: each.owner, is_claudes: true }).collect();
    sources.sort_by_key(|source| source.owner == Owner::Project);
    sources.push(Source { folder: config.dirs.config.join("agents"), owner: Owner::User, is_claudes: false });
    sources.push(Source { folder: config.root.join(".belay/agents"), owner: Owner::Project, is_claudes: false });
    sources
}

/// `None` for a page without front matter, such as a README.
fn parse(path: &Path, text: &str, source: &Source) -> Result<Option<Kind>, String> {
    let (fields, body) = front_matter::read(text);
    let unreadable = |fault: front_matter::Fault| format!("its front matter cannot be read: {fault}");
    let fields = fields.map_err(unreadable)?;
    if body.len() == text.len() {
        return Ok(None);
    }
    let description = fields.description().map_err(unreadable)?.split_whitespace().collect::<Vec<_>>().join(" ");
    if description.is_empty() {
        return Err("it has no `description`, by which the model would choose it".into());
    }
    let mut name = fields.hint("name");
    if name.is_empty() {
        name = path.file_stem().unwrap_or_default().display().to_string();
    }
    let rules = |field: &str| fields.list(field).iter().flat_map(|written| tools_named(written)).collect::<Vec<_>>();
    // A bare `tools:` leaves the choice open, and `tools: []` makes it.
    let only = Some(rules("tools")).filter(|rules| !rules.is_empty() || !fields.hint("tools").is_empty());
    let model = Some(fields.hint("model")).filter(|model| !model.is_empty() && !model.eq_ignore_ascii_case("inherit"));
    Ok(Some(Kind {
        name: text::clip(&name, 100),
        description: text::clip(&description, MOST_DESCRIPTION_CHARS),
        instructions: body.trim().into(),
        tools: ToolChoice { only, except: rules("disallowedtools") },
        model: model.map(match (source.is_claudes, source.owner) {
            (true, _) => WantedModel::Claude,
            (false, Owner::Project) => WantedModel::OfSameProvider,
            (false, Owner::User) => WantedModel::Any,
        }),
        unused_fields: UNUSED_FIELDS.into_iter().filter(|name| fields.has(&name.to_ascii_lowercase())).collect(),
    }))
}

/// By Claude Code's names or Belay's own. A pattern after a name is ignored, since the session's rules hold anyway.
fn tools_named(written: &str) -> Vec<Rule> {
    let names = written.split('(').next().unwrap_or_default().split_whitespace();
    names.flat_map(own_names).map(|tool| Rule { tool, pattern: None }).collect()
}

fn own_names(name: &str) -> Vec<String> {
    if let Some(served) = name.strip_prefix("mcp__") {
        let (server, tool) = served.split_once("__").unwrap_or((served, "*"));
        return vec![server_prefix(server) + &if tool == "*" { tool.into() } else { plain_name(tool) }];
    }
    let names: &[&str] = match name.to_ascii_lowercase().as_str() {
        "read" => &["read_file"],
        "grep" => &["search"],
        "glob" | "ls" => &["list_files"],
        "edit" | "multiedit" => &["edit_file"],
        "write" => &["write_file", "move_file", "delete_file"],
        "bash" => &["run_command", "run_tests", "command_output"],
        "webfetch" => &["web_fetch"],
        "skill" => &["load_skill"],
        "askuserquestion" => &["ask_user"],
        _ => &[name],
    };
    names.iter().map(|&name| name.into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(fields: &str) -> Result<Option<Kind>, String> {
        let source = Source { folder: PathBuf::new(), owner: Owner::Project, is_claudes: true };
        parse(Path::new("scout.md"), &format!("---\n{fields}\n---\nLook closely.\n"), &source)
    }

    #[test]
    fn tools_are_chosen_the_same_however_they_are_listed() {
        for tools in [
            "Read, Bash(git diff:*), mcp__notes",
            "[Read, Bash, mcp__notes__*]",
            "\n  - read_file\n  - bash\n  - notes__*",
            "Read Bash mcp__notes",
        ] {
            let kind = parsed(&format!("description: Looks.\ntools: {tools}\ndisallowedTools: run_tests")).unwrap();
            let tools = kind.unwrap().tools;
            let had = ["read_file", "run_command", "notes__add", "run_tests", "edit_file"].map(|tool| tools.has(tool));
            assert_eq!(had, [true, true, true, false, false]);
        }
    }

    #[test]
    fn an_empty_list_gives_no_tool_and_a_bare_field_all() {
        for (tools, has_any) in [("[]", false), ("", true)] {
            let kind = parsed(&format!("description: Looks.\ntools: {tools}")).unwrap().unwrap();
            assert_eq!(kind.tools.has("read_file"), has_any);
        }
    }

    #[test]
    fn only_the_description_is_needed() {
        let kind = parsed("description: Looks.\nmodel: inherit\nmaxTurns: 3").unwrap().unwrap();
        assert_eq!((&*kind.name, &*kind.instructions, kind.model), ("scout", "Look closely.", None));
        assert!(kind.tools.has("edit_file"));
        assert_eq!(kind.unused_fields, ["maxTurns"]);
        assert!(parsed("name: a").unwrap_err().contains("description"));
        assert!(parsed("description: \"open\ntools: Read").unwrap_err().contains("front matter"));
    }
}
