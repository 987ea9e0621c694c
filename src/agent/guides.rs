//! `AGENTS.md`, `CLAUDE.md` and their like. They are words for the model, and grant nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::claude::{self, Owner, RuleFile, imports};
use crate::config::{Config, front_matter, text_at};
use crate::protocol::Notice;
use crate::text;
use crate::view::Tree;
use crate::workspace::Access;

const MOST_CHARS: usize = 32_000;
/// Of all the files that come at one time.
const MOST_CHARS_TOGETHER: usize = 160_000;
const MOST_HOPS: usize = 4;
const CLAUDE_FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];

pub struct Guide {
    pub name: PathBuf,
    /// With a line on top that says whose it is.
    pub text: String,
}

/// Where a file's links and imports may lead. The model may have written a file in the project.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    /// And the Markdown in the rest of the repository.
    Project,
    Repository,
    Anywhere,
}

/// Gathers guidance, each file and each text once.
pub struct Guides<'a> {
    config: &'a Config,
    tree: &'a Tree,
    /// It gets word of what is cut or left out.
    notices: &'a mut Vec<Notice>,
    read: HashSet<PathBuf>,
    texts: HashSet<String>,
    room: usize,
    found: Vec<Guide>,
}

/// The user's, and the project's from the repository's top down: the nearest comes last.
pub fn at_start(config: &Config, tree: &Tree, notices: &mut Vec<Notice>) -> Vec<Guide> {
    let mut guides = Guides::new(config, tree, notices);
    let users = config.dirs.config.join("AGENTS.md");
    if users.symlink_metadata().is_ok() {
        match text_at(&users) {
            Ok(text) => _ = guides.keep(&users, "The user's guidance for all projects", &text),
            Err(why) => guides.leave_out(&users, why.to_string()),
        }
    }
    if let Some(folder) = config.claude.users_folder() {
        guides.add_file(&folder.join("CLAUDE.md"), Owner::User);
    }
    guides.add_general_rules(Owner::User);
    for level in &config.levels {
        guides.add_folder(level);
    }
    guides.add_general_rules(Owner::Project);
    guides.finish()
}

impl<'a> Guides<'a> {
    pub fn new(config: &'a Config, tree: &'a Tree, notices: &'a mut Vec<Notice>) -> Self {
        Self {
            config,
            tree,
            notices,
            read: HashSet::new(),
            texts: HashSet::new(),
            room: MOST_CHARS_TOGETHER,
            found: Vec::new(),
        }
    }

    pub fn finish(self) -> Vec<Guide> {
        self.found
    }

    pub fn add_folder(&mut self, folder: &Path) {
        let folder = self.tree.workspace().absolute(folder);
        // What is in it has come with the folder above.
        if folder.ends_with(claude::FOLDER) && folder != self.config.root {
            return;
        }
        let theirs = if self.config.claude.is_on { &CLAUDE_FILES[..] } else { &[] };
        for name in ["AGENTS.md"].iter().chain(theirs) {
            self.add_file(&folder.join(name), Owner::Project);
        }
    }

    pub fn add_rule(&mut self, rule: &RuleFile) {
        let mut lead = self.lead(&rule.path, rule.owner);
        if !rule.paths.is_empty() {
            lead += &format!(", for {}", text::list_some(&rule.paths, 10));
        }
        self.add(&rule.path, &lead, self.reach_of(&rule.path, rule.owner), 0);
    }

    fn add_general_rules(&mut self, owner: Owner) {
        let config = self.config;
        for rule in config.claude.rules.iter().filter(|rule| rule.owner == owner && rule.paths.is_empty()) {
            self.add_rule(rule);
        }
    }

    fn add_file(&mut self, path: &Path, owner: Owner) {
        if self.tree.workspace().has_entry(path) {
            self.add(path, &self.lead(path, owner), self.reach_of(path, owner), 0);
        }
    }

    fn lead(&self, path: &Path, owner: Owner) -> String {
        let whose = if owner == Owner::User { "user's" } else { "project's" };
        format!("The {whose} guidance in {}", self.config.shown(path).display())
    }

    fn reach_of(&self, path: &Path, owner: Owner) -> Reach {
        let workspace = self.tree.workspace();
        match owner {
            _ if workspace.contains(path) && !workspace.is_private(path) => Reach::Project,
            Owner::Project => Reach::Repository,
            Owner::User => Reach::Anywhere,
        }
    }

    fn add(&mut self, path: &Path, lead: &str, reach: Reach, hops: usize) {
        if self.read.contains(path) {
            return;
        }
        let Some(real) = self.resolve(path, reach) else {
            let why = match hops {
                0 => "it is hidden from the model, or a link leads out of the project",
                _ => "it is imported, but is hidden from the model or lies outside the project, which --add-dir widens",
            };
            return self.leave_out(path, why.into());
        };
        if !self.read.insert(real.clone()) {
            return;
        }
        let whole = match self.tree.read_text(&real) {
            Ok(whole) => whole,
            Err(why) => return self.leave_out(path, why.to_string()),
        };
        let is_rule = self.config.claude.rules.iter().any(|rule| rule.path == path);
        let text = match front_matter::read(&whole) {
            (Ok(_), body) if is_rule => body,
            _ => &whole,
        };
        if let Some(kept) = self.keep(path, lead, text)
            && self.config.claude.is_on
        {
            let by_place = self.reach_of(&real, Owner::User);
            self.add_imports(&real, &kept, if by_place < reach { by_place } else { reach }, hops + 1);
        }
    }

    fn add_imports(&mut self, importer: &Path, text: &str, reach: Reach, hops: usize) {
        let Self { tree, config, .. } = *self;
        let folder = importer.parent().unwrap_or(importer);
        for readings in imports::find(text) {
            let mut paths = readings.iter().map(|written| folder.join(config.dirs.expand(written.as_ref())));
            let is_file = |path: &PathBuf| {
                tree.follow(path).is_some_and(|name| tree.metadata(&name).is_ok_and(|found| found.is_file()))
            };
            let Some(path) = paths.find(is_file).and_then(|path| tree.workspace().follow(&path, false)) else {
                continue;
            };
            if hops <= MOST_HOPS {
                let lead =
                    format!("{}, which {} imports", config.shown(&path).display(), config.shown(importer).display());
                self.add(&path, &lead, reach, hops);
            } else if !self.read.contains(&path) {
                self.leave_out(&path, format!("imports go only {MOST_HOPS} files deep"));
            }
        }
    }

    /// The absolute path that its links lead to, if the model may be given that.
    fn resolve(&self, path: &Path, reach: Reach) -> Option<PathBuf> {
        let workspace = self.tree.workspace();
        if let Ok(name) = workspace.resolve(&path.to_string_lossy(), Access::Read) {
            return Some(workspace.absolute(name));
        }
        let real = workspace.follow(path, true)?;
        let is_hidden = [path, &real].iter().any(|each| workspace.is_hidden(workspace.name(each)));
        let is_admitted = match reach {
            Reach::Project => !is_hidden && self.config.bounds(Owner::Project).admit(&real),
            Reach::Repository => !is_hidden && real.starts_with(self.config.top()),
            // Their folder is hidden for the keys in it.
            Reach::Anywhere => {
                let is_in_own_folder = self.config.claude.users_folder().is_some_and(|own| real.starts_with(own));
                !workspace.is_hidden(workspace.name(&real)) || (is_in_own_folder && claude::is_markdown(&real))
            }
        };
        is_admitted.then_some(real)
    }

    /// Returns what the model gets of it, if that is anything new.
    fn keep(&mut self, path: &Path, lead: &str, whole: &str) -> Option<String> {
        let name = self.config.shown(path);
        let kept = text::clip(whole.trim(), MOST_CHARS);
        if kept.is_empty() || !self.texts.insert(kept.clone()) {
            return None;
        }
        let Some(room) = self.room.checked_sub(kept.chars().count()) else {
            self.leave_out(path, format!("the guidance would be over {MOST_CHARS_TOGETHER} characters in all"));
            return None;
        };
        self.room = room;
        if kept != whole.trim() {
            self.notices.push(Notice::Cut { name: name.display().to_string(), kept: MOST_CHARS });
        }
        self.found.push(Guide { name: name.into(), text: format!("{lead}:\n{kept}") });
        Some(kept)
    }

    fn leave_out(&mut self, path: &Path, why: String) {
        let notice = Notice::LeftOut { name: self.config.shown(path).display().to_string(), why };
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}
