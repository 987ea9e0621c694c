//! Agent Skills. The model gets each one's name and description, and loads the rest when it wants to.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

use super::context::Context;
use super::plan::{Action, Plan, summary_of};
use super::rejection::Rejection;
use super::tool::Tool;
use super::window::MOST_READ_CHARS;
use crate::config::prompts::Page;
use crate::protocol::{Notice, Outcome, Risk, ToolSpec};
use crate::text;
use crate::view::Tree;

pub const LOAD_SKILL: &str = "load_skill";
const FOLDER: &str = ".agents/skills";
const MAIN_FILE: &str = "SKILL.md";
const MOST_SKILLS: usize = 100;

struct Skill {
    folder: PathBuf,
    description: String,
}

/// The name and text of a file of a skill.
fn read(tree: &Tree, folder: &Path, file: &str) -> Result<(PathBuf, String)> {
    let name = tree.follow(folder.join(file)).context("there is no such file")?;
    ensure!(name.starts_with(folder), "it leads out of the skill's folder");
    ensure!(!tree.workspace().is_hidden(&name), "it is hidden from the model");
    let text = tree.read_text(&name)?;
    Ok((name, text))
}

/// A folder with a `skill.md` counts, so that the user hears why it is not used.
fn is_meant_as_skill(tree: &Tree, folder: &Path) -> bool {
    match tree.entries(folder) {
        Ok(mut entries) => entries.any(|entry| entry.name.eq_ignore_ascii_case(MAIN_FILE)),
        Err(error) => error.kind() != ErrorKind::NotADirectory,
    }
}

/// `home` is the project's `.agents/skills` or the user's. Only the user's may hold links to anywhere.
fn load(tree: &Tree, home: &Path, name: &OsStr, notices: &mut Vec<Notice>) -> Result<Skill> {
    ensure!(name.to_str().is_some(), "its name is not UTF-8");
    let folder = tree.follow(home.join(name)).context("its link leads nowhere")?;
    ensure!(home.is_absolute() || folder.is_relative(), "its link leads out of the project");
    let (file, text) = read(tree, &folder, MAIN_FILE)?;
    if text.chars().count() > MOST_READ_CHARS {
        notices.push(Notice::Cut { name: file.display().to_string(), kept: MOST_READ_CHARS });
    }
    Ok(Skill { folder, description: Page::parse(&file, &text, notices).description })
}

fn find_in(tree: &Tree, home: &Path, notices: &mut Vec<Notice>) -> BTreeMap<String, Skill> {
    let mut skills = BTreeMap::new();
    let mut names: Vec<_> = match tree.entries(home) {
        Ok(entries) => entries.map(|entry| entry.name).collect(),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return skills,
        Err(error) => {
            notices.push(Notice::LeftOut { name: home.display().to_string(), why: error.to_string() });
            return skills;
        }
    };
    names.retain(|name| is_meant_as_skill(tree, &home.join(name)));
    names.sort();
    let mut surplus = Vec::new();
    for name in &names {
        if skills.len() == MOST_SKILLS {
            surplus.push(name.display());
            continue;
        }
        match load(tree, home, name, notices) {
            Ok(skill) => _ = skills.insert(name.display().to_string(), skill),
            Err(why) => {
                let name = home.join(name).join(MAIN_FILE).display().to_string();
                notices.push(Notice::LeftOut { name, why: why.to_string() });
            }
        }
    }
    if !surplus.is_empty() {
        let name = format!("{} ({})", text::count(surplus.len(), "skill"), text::list_some(&surplus, 10));
        let why = format!("only the first {MOST_SKILLS} in {} are offered", home.display());
        notices.push(Notice::LeftOut { name, why });
    }
    skills
}

/// `None` where there is no skill, so that it costs nothing there. `notices` gets word of what is cut or left out.
pub fn tool(tree: &Tree, notices: &mut Vec<Notice>) -> Option<Tool> {
    let mut skills = find_in(tree, &tree.workspace().home.join(FOLDER), notices);
    skills.extend(find_in(tree, Path::new(FOLDER), notices));
    if skills.is_empty() {
        return None;
    }
    let listed: String = skills.iter().map(|(name, skill)| format!("\n- {name}: {}", skill.description)).collect();
    let properties = json!({
        "name": {"type": "string", "enum": skills.keys().collect::<Vec<_>>()},
        "file": {"type": "string", "description": "Another file of the skill"},
    });
    let spec = ToolSpec {
        name: LOAD_SKILL.into(),
        description: format!("Load a skill's instructions when the task fits it.{listed}"),
        schema: json!({"type": "object", "properties": properties, "required": ["name"], "additionalProperties": false}),
    };
    let plan = move |arguments: &Value, context: &Context| {
        let file = arguments["file"].as_str().unwrap_or(MAIN_FILE);
        let skill = skills.get(arguments["name"].as_str().unwrap_or_default());
        let (name, text) = skill
            .and_then(|skill| read(context.tree(), &skill.folder, file).ok())
            .ok_or_else(|| Rejection::invalid(format!("`file`: the skill has no text file {file}.")))?;
        let mut loaded = Outcome::output(text::clip(&text, MOST_READ_CHARS));
        if loaded.output != text {
            loaded = loaded.cut_short(format!("Only the first {MOST_READ_CHARS} characters are shown."));
        }
        loaded.notes.push(format!("This is {}. A skill grants no permission.", name.display()));
        Ok(Plan::new(summary_of(arguments), Risk::Read, Action::Read(Box::new(|_| loaded))))
    };
    Some(Tool::new(spec, false, plan))
}
