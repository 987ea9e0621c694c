//! Agent Skills. The model gets each one's name and description, and loads the rest when it wants to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::context::Context;
use super::plan::{Action, Plan, summary_of};
use super::rejection::Rejection;
use super::tool::Tool;
use super::window::MOST_READ_CHARS;
use crate::config::prompts::Page;
use crate::protocol::{Outcome, Risk, ToolSpec};
use crate::text;
use crate::view::Tree;

const FOLDER: &str = ".agents/skills";
const MAIN_FILE: &str = "SKILL.md";
const MOST_SKILLS: usize = 100;

struct Skill {
    folder: PathBuf,
    description: String,
}

/// The name and text of a file of a skill, unless it is hidden or a link leads out of the skill's folder.
fn read(tree: &Tree, folder: &Path, file: &str) -> Option<(PathBuf, String)> {
    let name =
        tree.follow(folder.join(file)).filter(|name| name.starts_with(folder) && !tree.workspace().is_hidden(name))?;
    let text = tree.text(&name)?;
    Some((name, text))
}

fn folders_in(tree: &Tree, top: &Path) -> Vec<(String, PathBuf)> {
    let skills = top.join(FOLDER);
    let entries = tree.entries(&skills).into_iter().flatten();
    let named =
        entries.filter_map(|entry| Some((entry.name.to_str()?.to_owned(), tree.follow(skills.join(&entry.name))?)));
    named.take(MOST_SKILLS).collect()
}

fn find(tree: &Tree) -> BTreeMap<String, Skill> {
    let of_user = folders_in(tree, &tree.workspace().home);
    let of_project = folders_in(tree, Path::new("")).into_iter().filter(|(_, folder)| folder.is_relative());
    let mut skills = BTreeMap::new();
    for (name, folder) in of_user.into_iter().chain(of_project) {
        if let Some((_, text)) = read(tree, &folder, MAIN_FILE) {
            skills.insert(name, Skill { folder, description: Page::parse(&text).description });
        }
    }
    skills
}

/// `None` where there is no skill, so that it costs nothing there.
pub fn tool(tree: &Tree) -> Option<Tool> {
    let skills = Some(find(tree)).filter(|skills| !skills.is_empty())?;
    let listed: String = skills.iter().map(|(name, skill)| format!("\n- {name}: {}", skill.description)).collect();
    let properties = json!({
        "name": {"type": "string", "enum": skills.keys().collect::<Vec<_>>()},
        "file": {"type": "string", "description": "Another file of the skill"},
    });
    let spec = ToolSpec {
        name: "load_skill".into(),
        description: format!("Load a skill's instructions when the task fits it.{listed}"),
        schema: json!({"type": "object", "properties": properties, "required": ["name"], "additionalProperties": false}),
    };
    let plan = move |arguments: &Value, context: &Context| {
        let file = arguments["file"].as_str().unwrap_or(MAIN_FILE);
        let skill = skills.get(arguments["name"].as_str().unwrap_or_default());
        let (name, text) = skill
            .and_then(|skill| read(context.tree(), &skill.folder, file))
            .ok_or_else(|| Rejection::invalid(format!("`file`: the skill has no text file {file}.")))?;
        let mut loaded = Outcome::output(text::clip(&text, MOST_READ_CHARS));
        loaded.truncated = loaded.output != text;
        loaded.notes.push(format!("This is {}. A skill grants no permission.", name.display()));
        Ok(Plan::new(summary_of(arguments), Risk::Read, Action::Read(Box::new(|_| loaded))))
    };
    Some(Tool::new(spec, false, plan))
}
