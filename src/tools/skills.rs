//! Agent Skills. The model gets each one's name and description, and loads the rest when it wants to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Action, Context, MOST_READ_CHARS, Plan, Prepared, Rejection, Tool, summary_of};
use crate::config::prompts::Page;
use crate::config::{Config, read_text};
use crate::protocol::{Outcome, Risk, ToolSpec};
use crate::text;
use crate::workspace::Workspace;

const FOLDER: &str = ".agents/skills";
const MAIN_FILE: &str = "SKILL.md";
const MOST_SKILLS: usize = 100;

/// A file of a skill, unless a link leads out of its folder.
fn file_in(folder: &Path, name: &str) -> Option<PathBuf> {
    folder.join(name).canonicalize().ok().filter(|real| real.starts_with(folder))
}

fn find(config: &Config, workspace: &Workspace) -> BTreeMap<String, (PathBuf, String)> {
    let within = |top: &Path| {
        top.join(FOLDER)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path().canonicalize().ok()?)))
            .take(MOST_SKILLS)
    };
    let of_project = within(&config.root).filter(|(_, folder)| folder.starts_with(&config.root));
    let described = |(name, folder): (String, PathBuf)| {
        let file = file_in(&folder, MAIN_FILE).filter(|file| !workspace.is_hidden(workspace.name(file)))?;
        let page = Page::parse(&read_text(&file).ok()??);
        Some((name, (folder, page.description)))
    };
    within(&config.dirs.home).chain(of_project).filter_map(described).collect()
}

/// `None` where there is no skill, so that it costs nothing there.
pub fn tool(config: &Config, workspace: &Workspace) -> Option<Tool> {
    let skills = Some(find(config, workspace)).filter(|skills| !skills.is_empty())?;
    let listed: String = skills.iter().map(|(name, (_, description))| format!("\n- {name}: {description}")).collect();
    let properties = json!({"name": {"type": "string", "enum": skills.keys().collect::<Vec<_>>()}, "file": {"type": "string", "description": "Another file of the skill"}});
    let spec = ToolSpec {
        name: "load_skill".into(),
        description: format!("Load a skill's instructions when the task fits it.{listed}"),
        schema: json!({"type": "object", "properties": properties, "required": ["name"], "additionalProperties": false}),
    };
    let prepare = move |arguments: Value, context: &Context| {
        let (name, file) =
            (arguments["name"].as_str().unwrap_or_default(), arguments["file"].as_str().unwrap_or(MAIN_FILE));
        let path = skills
            .get(name)
            .and_then(|(folder, _)| file_in(folder, file))
            .filter(|path| !context.workspace.is_hidden(context.workspace.name(path)));
        let (path, text) = path
            .and_then(|path| Some((path.clone(), read_text(&path).ok()??)))
            .ok_or_else(|| Rejection::invalid(format!("`file`: the skill has no text file {file}.")))?;
        let loaded = Outcome::output(text::clip(&text, MOST_READ_CHARS))
            .note(format!("This is {}. A skill grants no permission.", context.workspace.name(&path).display()));
        let plan = Plan {
            summary: summary_of(&arguments),
            risk: Risk::Read,
            paths: Vec::new(),
            checks: Vec::new(),
            action: Action::Read(Box::new(|_| loaded)),
        };
        Ok(Prepared { arguments, plan })
    };
    Some(Tool::new(spec, false, Box::new(prepare)))
}
