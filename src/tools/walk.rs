//! What `list_files` and `search` share: the files that the model may see.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

use super::{Context, Rejection, display};
use crate::text;
use crate::workspace::Access;

pub struct Selection {
    pub context: Context,
    pub start: PathBuf,
    glob: Option<GlobMatcher>,
}

impl Selection {
    pub fn new(path: &mut Option<String>, glob: Option<&str>, context: &Context) -> Result<Self, Rejection> {
        let start = context.resolve("path", path.get_or_insert_default(), Access::Read)?;
        let compile = |glob: &str| {
            let anchored = if glob.contains('/') { glob.trim_start_matches("./").into() } else { format!("**/{glob}") };
            let built = GlobBuilder::new(&anchored).literal_separator(true).build();
            built.map_err(|error| Rejection::invalid(format!("`glob`: {}. Write it like src/**/*.rs.", error.kind())))
        };
        let glob = glob.filter(|glob| !glob.is_empty()).map(compile).transpose()?.map(|glob| glob.compile_matcher());
        Ok(Self { context: context.clone(), start, glob })
    }

    pub fn problem(&self) -> Option<String> {
        (!self.context.absolute(&self.start).exists()).then(|| missing(&self.start, &self.context))
    }

    /// Skips ignored and hidden paths, and follows no link.
    pub fn walker(&self) -> WalkBuilder {
        let workspace = self.context.workspace.clone();
        let mut walker = WalkBuilder::new(self.context.absolute(&self.start));
        // Outside a repository, rules from above the project are somebody else's.
        let in_repository = crate::workspace::repository::Repository::around(&workspace.root).is_some();
        walker.hidden(false).require_git(in_repository).parents(in_repository || self.start != Path::new(""));
        walker.filter_entry(move |entry| {
            entry.file_name() != ".git" && !workspace.is_hidden(workspace.name(entry.path()))
        });
        walker
    }

    /// The name of an entry that is selected. A glob may start at the project or at `path`.
    pub fn name<'a>(&self, entry: &'a ignore::DirEntry) -> Option<&'a Path> {
        let name = self.context.workspace.name(entry.path());
        let fits = |glob: &GlobMatcher| {
            glob.is_match(name) || name.strip_prefix(&self.start).is_ok_and(|rest| glob.is_match(rest))
        };
        (!entry.file_type()?.is_dir() && self.glob.as_ref().is_none_or(fits)).then_some(name)
    }
}

/// Says that a path does not exist, with the neighbour that may have been meant.
pub fn missing(name: &Path, context: &Context) -> String {
    let folder = name.parent().unwrap_or(name);
    let entries = context.absolute(folder).read_dir().into_iter().flatten().flatten().take(2000);
    let visible = entries.filter(|entry| !context.workspace.is_hidden(&folder.join(entry.file_name())));
    let neighbours: Vec<_> = visible.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let wanted = name.file_name().unwrap_or_default().to_string_lossy();
    match text::closest(&wanted, neighbours.iter().map(String::as_str)) {
        Some(meant) => format!("{} does not exist. Did you mean {}?", display(name), folder.join(meant).display()),
        None => format!("{} does not exist. list_files shows what does.", display(name)),
    }
}
