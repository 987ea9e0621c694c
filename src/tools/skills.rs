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
use crate::config::claude::commands::{self, SKILL_FILE};
use crate::config::claude::{Bounds, Owner};
use crate::config::prompts::Page;
use crate::config::{Config, Rule};
use crate::protocol::{Notice, Outcome, Risk, ToolSpec};
use crate::text;
use crate::view::Tree;

pub const LOAD_SKILL: &str = "load_skill";
const MOST_SKILLS: usize = 100;

struct Skill {
    folder: PathBuf,
    /// Set for a command: the other files in its folder are other commands.
    only_file: Option<String>,
    /// It is the user's, in the folder that is hidden for the keys in it.
    is_in_private_folder: bool,
    description: String,
    is_for_model: bool,
}

impl Skill {
    /// The name and text of one of its files, or of the main one.
    fn read(&self, tree: &Tree, file: Option<&str>) -> Result<(PathBuf, String)> {
        let file = self.only_file.as_deref().or(file).unwrap_or(SKILL_FILE);
        let name = tree.follow(self.folder.join(file)).context("there is no such file")?;
        ensure!(name.starts_with(&self.folder), "it leads out of the skill's folder");
        ensure!(self.is_in_private_folder || !tree.workspace().is_hidden(&name), "it is hidden from the model");
        let text = tree.read_text(&name)?;
        Ok((name, text))
    }

    fn in_folder(config: &Config, folder: PathBuf) -> Self {
        let absolute = config.root.join(&folder);
        let is_in = |own: &Path| ["skills", "commands"].iter().any(|inner| absolute.starts_with(own.join(inner)));
        let is_in_private_folder = config.claude.users_folder().is_some_and(is_in);
        Self { folder, only_file: None, is_in_private_folder, description: String::new(), is_for_model: true }
    }
}

/// A folder with a `skill.md` counts, so that the user hears why it is not used.
fn is_meant_as_skill(tree: &Tree, folder: &Path) -> bool {
    match tree.entries(folder) {
        Ok(mut entries) => entries.any(|entry| entry.name.eq_ignore_ascii_case(SKILL_FILE)),
        Err(error) => error.kind() != ErrorKind::NotADirectory,
    }
}

fn load(config: &Config, tree: &Tree, given: &Path, bounds: Bounds, notices: &mut Vec<Notice>) -> Result<Skill> {
    ensure!(given.file_name().and_then(OsStr::to_str).is_some(), "its name is not UTF-8");
    let folder = tree.follow(given).context("its link leads nowhere")?;
    ensure!(bounds.admit(&config.root.join(&folder)), "its link leads out of the project");
    let skill = Skill::in_folder(config, folder);
    let (file, text) = skill.read(tree, None)?;
    if text.chars().count() > MOST_READ_CHARS {
        notices.push(Notice::Cut { name: file.display().to_string(), kept: MOST_READ_CHARS });
    }
    let Page { description, is_for_model, .. } = Page::parse(&file, &text, notices);
    Ok(Skill { description, is_for_model, ..skill })
}

/// A command without a description is only the user's.
fn of_command(config: &Config, tree: &Tree, page: Page) -> Option<Skill> {
    let file = tree.follow(&page.file).filter(|_| page.has_own_description)?;
    Some(Skill {
        only_file: Some(file.file_name()?.to_str()?.into()),
        description: page.description,
        is_for_model: page.is_for_model,
        ..Skill::in_folder(config, file.parent()?.into())
    })
}

fn find_in(
    config: &Config,
    tree: &Tree,
    home: &Path,
    owner: Owner,
    notices: &mut Vec<Notice>,
) -> BTreeMap<String, Skill> {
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
        match load(config, tree, &home.join(name), config.bounds(owner), notices) {
            Ok(skill) => _ = skills.insert(name.display().to_string(), skill),
            Err(why) => {
                let name = home.join(name).join(SKILL_FILE).display().to_string();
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

/// `None` where there is no skill, so that it costs nothing there. `notices` gets a notice of what is cut or left out.
pub fn tool(config: &Config, tree: &Tree, notices: &mut Vec<Notice>) -> Option<Tool> {
    // The session tells of the commands that cannot be read.
    let pages = commands::commands(config, &mut Vec::new()).into_iter();
    let described = pages.filter_map(|(name, page)| Some((name, of_command(config, tree, page)?)));
    let mut skills: BTreeMap<_, _> = described.take(MOST_SKILLS).collect();
    for (home, owner) in commands::skill_homes(config) {
        skills.extend(find_in(config, tree, config.shown(&home), owner, notices));
    }
    let restrictions = config.settings.deny.iter().chain(&config.settings.ask).filter(|rule| rule.names(LOAD_SKILL));
    let barred: Vec<_> = restrictions.filter_map(Rule::paths).collect();
    skills.retain(|name, skill| skill.is_for_model && !barred.iter().any(|pattern| pattern.matches(name.as_ref())));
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
        let file = arguments["file"].as_str();
        let skill = skills.get(arguments["name"].as_str().unwrap_or_default());
        let missing =
            || Rejection::invalid(format!("`file`: the skill has no text file {}.", file.unwrap_or(SKILL_FILE)));
        let skill = skill.ok_or_else(missing)?;
        let (name, text) = skill.read(context.tree(), file).map_err(|_| missing())?;
        let workspace = context.workspace();
        let text = commands::with_folders(&text, &workspace.absolute(&skill.folder), workspace.project());
        let mut loaded = Outcome::output(text::clip(&text, MOST_READ_CHARS));
        if loaded.output != text {
            loaded = loaded.cut_short(format!("Only the first {MOST_READ_CHARS} characters are shown."));
        }
        loaded.notes.push(format!("This is {}. A skill grants no permission.", name.display()));
        if skill.is_in_private_folder && workspace.is_hidden(&name) {
            loaded.notes.push("Only this tool reads its folder. To run a script of it, write a copy in /tmp.".into());
        }
        Ok(Plan::new(summary_of(arguments), Risk::Read, Action::Read(Box::new(|_| loaded))))
    };
    Some(Tool::new(spec, false, plan))
}
