//! What `list_files` and `search` share: the files that the model may see.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

use super::context::{Context, display};
use super::rejection::Rejection;
use crate::text;
use crate::workspace::Access;

pub struct Selection {
    context: Context,
    start: PathBuf,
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

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn start(&self) -> &Path {
        &self.start
    }

    pub fn problem(&self) -> Option<String> {
        (!self.context.workspace().has_entry(&self.start)).then(|| missing(&self.start, &self.context))
    }

    pub fn walker(&self) -> WalkBuilder {
        self.context.tree().walker(&self.start)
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
