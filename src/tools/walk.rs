//! What `list_files` and `search` share: the files that the model may see.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

use super::context::{Context, display};
use super::place::Place;
use super::rejection::Rejection;
use crate::protocol::{Outcome, Status};
use crate::text;
use crate::workspace::Access;

/// The walker does not tell what it skips, so that is found by a second, short look.
const MOST_FOLDERS_EXPLAINED: usize = 40;

pub struct Selection {
    context: Context,
    start: PathBuf,
    glob: Option<GlobMatcher>,
    /// Worked out when the call runs, not while it is planned.
    starts_in_ignored_folder: OnceLock<bool>,
}

impl Selection {
    pub fn new(path: &mut Option<String>, glob: Option<&str>, context: &Context) -> Result<Self, Rejection> {
        let (context, start) = context.resolve("path", path.get_or_insert_default(), Access::Read)?;
        let compile = |glob: &str| {
            let anchored = if glob.contains('/') { glob.trim_start_matches("./").into() } else { format!("**/{glob}") };
            let built = GlobBuilder::new(&anchored).literal_separator(true).build();
            built.map_err(|error| Rejection::invalid(format!("`glob`: {}. Write it like src/**/*.rs.", error.kind())))
        };
        let glob = glob.filter(|glob| !glob.is_empty()).map(compile).transpose()?.map(|glob| glob.compile_matcher());
        Ok(Self { context, start, glob, starts_in_ignored_folder: OnceLock::new() })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn start(&self) -> &Path {
        &self.start
    }

    pub fn problem(&self) -> Option<String> {
        (!self.context.workspace().has_entry(&self.start)).then(|| missing(&self.start, &self.context))
    }

    /// Whoever names an ignored folder means to look into all of it.
    pub fn walker(&self) -> WalkBuilder {
        let mut walker = self.context.tree().walker(&self.start);
        if self.starts_in_ignored_folder() {
            walker.standard_filters(false);
        }
        walker
    }

    fn starts_in_ignored_folder(&self) -> bool {
        *self.starts_in_ignored_folder.get_or_init(|| self.is_start_ignored())
    }

    fn is_start_ignored(&self) -> bool {
        let workspace = self.context.workspace();
        // Rules that lie above the temporary folder or an installation are not about it.
        if matches!(self.context.place, Place::Tmp(_) | Place::Installed) {
            return true;
        }
        let is_below_a_top =
            |name: &&Path| name.parent().is_some_and(|above| workspace.contains(&workspace.absolute(above)));
        let is_ignored = |name: &Path| {
            let siblings = name.parent().map(|folder| self.unignored_in(folder)).unwrap_or_default();
            !siblings.contains(name.file_name().unwrap_or_default())
        };
        let is_folder = self.context.tree().metadata(&self.start).is_ok_and(|found| found.is_dir());
        is_folder && self.start.ancestors().take_while(is_below_a_top).any(is_ignored)
    }

    fn unignored_in(&self, folder: &Path) -> HashSet<OsString> {
        let entries = self.context.tree().walker(folder).max_depth(Some(1)).build().flatten();
        entries.filter(|entry| entry.depth() == 1).map(|entry| entry.file_name().into()).collect()
    }

    /// For a walk that found nothing: `words`, and what it did not look at.
    pub fn found_nothing(&self, words: &str) -> Outcome {
        let outcome = Outcome::noted(Status::Ok, words);
        if self.starts_in_ignored_folder() {
            return outcome;
        }
        let mut folders = VecDeque::from([self.start.clone()]);
        let mut skipped = Vec::new();
        for _ in 0..MOST_FOLDERS_EXPLAINED {
            let Some(folder) = folders.pop_front() else { break };
            let unignored = self.unignored_in(&folder);
            for entry in self.context.tree().entries(&folder).into_iter().flatten() {
                let name = folder.join(&entry.name);
                if unignored.contains(&entry.name) {
                    folders.extend(entry.is_folder.then_some(name));
                } else if entry.name != ".git" && !self.context.workspace().is_hidden(&name) {
                    skipped.push(format!("{}{}", name.display(), if entry.is_folder { "/" } else { "" }));
                }
            }
        }
        // The nearest first, because those are most often the installed packages and the build.
        skipped.sort_by_key(|name| (Path::new(name).components().count(), name.clone()));
        let advice = "To look in one, give it as `path`.";
        match (skipped.is_empty(), folders.is_empty()) {
            (true, true) => outcome,
            (true, false) => outcome.note(format!("Ignored files, if there are any, were skipped. {advice}")),
            (false, _) => outcome.note(format!("Skipped as ignored: {}. {advice}", text::list_some(skipped, 6))),
        }
    }

    /// The name of an entry that is selected. A glob may start at the project or at `path`.
    pub fn name(&self, entry: &ignore::DirEntry) -> Option<PathBuf> {
        let name = self.context.workspace().name_of_found(entry.path());
        let fits = |glob: &GlobMatcher| {
            glob.is_match(&name) || name.strip_prefix(&self.start).is_ok_and(|rest| glob.is_match(rest))
        };
        (!entry.file_type()?.is_dir() && self.glob.as_ref().is_none_or(fits)).then(|| name.into_owned())
    }
}

/// Says that a path does not exist, with the neighbour that may have been meant.
pub fn missing(name: &Path, context: &Context) -> String {
    let folder = name.parent().unwrap_or(name);
    let entries = context.tree().entries(folder).into_iter().flatten().take(2000);
    let visible = entries.filter(|entry| !context.workspace().is_hidden(&folder.join(&entry.name)));
    let neighbours: Vec<_> = visible.filter_map(|entry| entry.name.into_string().ok()).collect();
    let wanted = name.file_name().unwrap_or_default().to_string_lossy();
    match text::closest(&wanted, neighbours.iter().map(String::as_str)) {
        Some(meant) => format!("{} does not exist. Did you mean {}?", display(name), folder.join(meant).display()),
        None => format!("{} does not exist. list_files shows what does.", display(name)),
    }
}
