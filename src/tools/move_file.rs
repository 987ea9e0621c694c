use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::place::Place;
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::walk;
use crate::change::{Change, Node};
use crate::policy::Target;
use crate::protocol::{Mark, Risk};
use crate::view::Edit;
use crate::workspace::Access;

const MOST_ENTRIES: usize = 2000;
const MOST_BYTES: usize = 128 << 20;

/// Move or rename a file or folder. Never overwrites.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveFile {
    from: String,
    to: String,
}

impl BuiltIn for MoveFile {
    const NAME: &str = "move_file";
    const MAIN_ARGUMENT: Option<&str> = Some("to");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let from = in_project("from", &mut self.from, context)?;
        let to = in_project("to", &mut self.to, context)?;
        let workspace = context.workspace();
        if !workspace.has_entry(&from) {
            return Err(Rejection::invalid(format!("`from`: {}", walk::missing(&from, context))));
        }
        if workspace.has_entry(&to) {
            return Err(Rejection::invalid(format!(
                "`to`: {} exists. Give the full new name, or delete that first.",
                self.to
            )));
        }
        if workspace.absolute(&to).starts_with(workspace.absolute(&from)) {
            return Err(Rejection::invalid("`to` lies inside `from`."));
        }
        let mut changes = Vec::new();
        let mut pending = vec![(from.clone(), to.clone())];
        let mut bytes = 0;
        while let Some((old, new)) = pending.pop() {
            // Moving a folder must not carry a protected path out from under its rule.
            if let Some(name) = [&old, &new]
                .into_iter()
                .find(|name| workspace.is_hidden(name) || workspace.why_unwritable(name).is_some())
            {
                return Err(Rejection::denied(format!(
                    "`from`: it would move {}, which may not change.",
                    name.display()
                )));
            }
            let unreadable = |error| Rejection::invalid(format!("`from`: {} cannot be read: {error}.", old.display()));
            let node = context.tree().read(&old).map_err(unreadable)?;
            if node.is_folder() {
                let entries = context.tree().entries(&old).map_err(unreadable)?;
                pending.extend(entries.map(|entry| (old.join(&entry.name), new.join(&entry.name))));
            }
            bytes += node.content().map_or(0, |content| content.size());
            changes.extend([Change::new(old, node.clone(), Node::Absent), Change::new(new, Node::Absent, node)]);
            if changes.len() > 2 * MOST_ENTRIES || bytes > MOST_BYTES {
                return Err(Rejection::invalid("`from` holds over 2,000 files or 128 MB. Use run_command with mv."));
            }
        }
        let edit = Edit { changes: context.tree().with_parents(changes), rename: Some((from.clone(), to.clone())) };
        let says = format!("Moved {} to {}.", self.from, self.to);
        let plan = Plan::on(context, &from, Risk::Write, Action::Edit { edit, says, is_whole_file: false });
        let plan =
            Plan { summary: format!("{} → {}", self.from, self.to), target: Target::Paths(vec![from, to]), ..plan };
        Ok(plan.checked(Mark::Passed.says("overwrites nothing")))
    }
}

/// A move is one change in one record, so both of its ends lie in the project.
fn in_project(field: &str, path: &mut String, context: &Context) -> Result<PathBuf, Rejection> {
    let (context, name) = context.resolve(field, path, Access::Unlink)?;
    match context.place {
        Place::Project => Ok(name),
        _ => Err(Rejection::invalid(format!("`{field}`: {path} is not in the project. Use run_command with mv."))),
    }
}
