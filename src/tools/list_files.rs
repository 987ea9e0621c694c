use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::walk::Selection;
use crate::protocol::{Outcome, Risk, Status};
use crate::text;
use crate::view::Tree;

const MOST_LISTED: usize = 400;
const MOST_WALKED: usize = 200_000;

/// List files, recursively. Ignored files are skipped.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    path: Option<String>,
    /// Such as src/**/*.rs
    glob: Option<String>,
}

impl BuiltIn for ListFiles {
    const NAME: &str = "list_files";
    const MAIN_ARGUMENT: Option<&str> = Some("path");
    const WRITES: bool = false;
    const ONLY_READS: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let selection = Selection::new(&mut self.path, self.glob.as_deref(), context)?;
        let start = selection.start().to_owned();
        let context = selection.context().clone();
        let plan =
            Plan::on(&context, &start, Risk::Read, Action::Read(Box::new(move |cancel| list(&selection, cancel))));
        Ok(Plan { summary: self.glob.clone().unwrap_or(plan.summary), ..plan })
    }
}

fn names(selection: &Selection, cancel: &CancellationToken) -> Vec<PathBuf> {
    let entries = selection.walker().build().flatten().take_while(|_| !cancel.is_cancelled());
    let mut names: Vec<PathBuf> = entries.filter_map(|entry| selection.name(&entry)).take(MOST_WALKED).collect();
    names.sort();
    names
}

/// Every file that the model could list.
pub fn all_files(tree: &Tree) -> Vec<String> {
    let entries = tree.walker(Path::new("")).build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let mut names: Vec<_> =
        files.map(|entry| tree.workspace().name_of_found(entry.path()).into_owned()).take(MOST_WALKED).collect();
    names.sort();
    names.iter().map(|name| name.display().to_string()).collect()
}

fn list(selection: &Selection, cancel: &CancellationToken) -> Outcome {
    if let Some(problem) = selection.problem() {
        return Outcome::noted(Status::Failed, problem);
    }
    let outcome = listing(&names(selection, cancel), selection);
    selection.context().redactor().spare_names(&outcome.output);
    outcome
}

fn listing(names: &[PathBuf], selection: &Selection) -> Outcome {
    if names.is_empty() {
        return selection.found_nothing("No file matches.");
    }
    if names.len() <= MOST_LISTED {
        return Outcome::output(names.iter().map(|name| format!("{}\n", name.display())).collect::<String>());
    }
    // The deepest outline that fits says more about a big tree than its first few hundred names.
    let top = selection.start().components().count();
    let outlines = (1..12).map(|depth| outline(names, top + depth));
    let fitting =
        outlines.take_while(|lines| lines.len() <= MOST_LISTED).last().unwrap_or_else(|| outline(names, top + 1));
    let total =
        format!("{}{}", if names.len() == MOST_WALKED { "Over " } else { "" }, text::count(names.len(), "file"));
    Outcome::output(fitting.into_iter().take(MOST_LISTED).collect::<String>())
        .cut_short(format!("{total} match, too many to list. Narrow it with `path` or `glob`."))
}

fn outline(names: &[PathBuf], depth: usize) -> Vec<String> {
    let mut groups = BTreeMap::<PathBuf, usize>::new();
    for name in names {
        *groups.entry(name.components().take(depth).collect()).or_default() +=
            usize::from(name.components().count() > depth);
    }
    let line = |(name, files): (PathBuf, usize)| match files {
        0 => format!("{}\n", name.display()),
        _ => format!("{}/ ({})\n", name.display(), text::count(files, "file")),
    };
    groups.into_iter().map(line).collect()
}
