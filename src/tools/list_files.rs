use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::walk::Selection;
use super::{Action, BuiltIn, Context, Plan, Rejection};
use crate::protocol::{Outcome, Risk, Status};
use crate::text;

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
    const WRITES: bool = false;
    const ONLY_READS: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let selection = Selection::new(&mut self.path, self.glob.as_deref(), context)?;
        let start = selection.start.clone();
        let plan = Plan::on(&start, Risk::Read, Action::Read(Box::new(move |cancel| list(&selection, cancel))));
        Ok(Plan { summary: self.glob.clone().unwrap_or(plan.summary), ..plan })
    }
}

fn names(selection: &Selection, cancel: &CancellationToken) -> Vec<PathBuf> {
    let entries = selection.walker().build().flatten().take_while(|_| !cancel.is_cancelled());
    let mut names: Vec<PathBuf> =
        entries.filter_map(|entry| selection.name(&entry).map(Into::into)).take(MOST_WALKED).collect();
    names.sort();
    names
}

/// Every file that the model could list.
pub fn all_files(context: &Context) -> Vec<String> {
    let all = Selection::new(&mut None, None, context).map(|selection| names(&selection, &CancellationToken::new()));
    all.unwrap_or_default().iter().map(|name| name.display().to_string()).collect()
}

fn list(selection: &Selection, cancel: &CancellationToken) -> Outcome {
    if let Some(problem) = selection.problem() {
        return Outcome::noted(Status::Failed, problem);
    }
    let names = names(selection, cancel);

    if names.is_empty() {
        return Outcome::noted(Status::Ok, "No file matches.");
    }
    if names.len() <= MOST_LISTED {
        return Outcome::output(names.iter().map(|name| format!("{}\n", name.display())).collect::<String>());
    }
    // The deepest outline that fits says more about a big tree than its first few hundred names.
    let top = selection.start.components().count();
    let outlines = (1..12).map(|depth| outline(&names, top + depth));
    let fitting =
        outlines.take_while(|lines| lines.len() <= MOST_LISTED).last().unwrap_or_else(|| outline(&names, top + 1));
    let total =
        format!("{}{}", if names.len() == MOST_WALKED { "Over " } else { "" }, text::count(names.len(), "file"));
    Outcome::output(fitting.into_iter().take(MOST_LISTED).collect::<String>())
        .note(format!("{total} match, too many to list. Narrow it with `path` or `glob`."))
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
