use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, BuiltIn, Context, Plan, Rejection, walk};
use crate::change::{Change, Node};
use crate::checkpoint::with_parents;
use crate::protocol::{Mark, Risk};
use crate::workspace::{Access, disk};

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
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let from = context.resolve("from", &mut self.from, Access::Unlink)?;
        let to = context.resolve("to", &mut self.to, Access::Unlink)?;
        let workspace = &context.workspace;
        if context.absolute(&from).symlink_metadata().is_err() {
            return Err(Rejection::invalid(format!("`from`: {}", walk::missing(&from, context))));
        }
        if context.absolute(&to).symlink_metadata().is_ok() {
            return Err(Rejection::invalid(format!(
                "`to`: {} exists. Give the full new name, or delete that first.",
                self.to
            )));
        }
        if context.absolute(&to).starts_with(context.absolute(&from)) {
            return Err(Rejection::invalid("`to` lies inside `from`."));
        }
        let (mut changes, mut pending, mut bytes) = (Vec::new(), vec![(from.clone(), to.clone())], 0);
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
            let node = disk::read(&context.absolute(&old)).map_err(unreadable)?;
            if node.is_folder() {
                let entries = context.absolute(&old).read_dir().map_err(unreadable)?.flatten();
                pending.extend(entries.map(|entry| (old.join(entry.file_name()), new.join(entry.file_name()))));
            }
            bytes += node.content().map_or(0, |content| content.size());
            changes.extend([Change::new(old, node.clone(), Node::Absent), Change::new(new, Node::Absent, node)]);
            if changes.len() > 2 * MOST_ENTRIES || bytes > MOST_BYTES {
                return Err(Rejection::invalid("`from` holds over 2,000 files or 128 MB. Use run_command with mv."));
            }
        }
        let changes = with_parents(&workspace.root, changes);
        let plan = Plan::on(&from.clone(), Risk::Write, Action::Rename { from: from.clone(), to: to.clone(), changes });
        let plan = Plan { summary: format!("{} → {}", self.from, self.to), paths: vec![from, to], ..plan };
        Ok(plan.checked(Mark::Passed.says("overwrites nothing")))
    }
}
