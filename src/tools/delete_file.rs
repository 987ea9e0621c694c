use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::place::Place;
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::walk;
use crate::change::{Change, Node};
use crate::protocol::Risk;
use crate::view::Disposable;
use crate::workspace::Access;

/// Delete a file, link or empty folder.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteFile {
    path: String,
}

impl BuiltIn for DeleteFile {
    const NAME: &str = "delete_file";
    const MAIN_ARGUMENT: Option<&str> = Some("path");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let (context, name) = context.resolve("path", &mut self.path, Access::Unlink)?;
        let context = &context;
        let workspace = context.workspace();
        let reject = |why: String| Rejection::invalid(format!("`path`: {why}"));
        let node =
            context.tree().read(&name).map_err(|error| reject(format!("{} cannot be read: {error}.", self.path)))?;
        if node.is_absent() {
            return Err(reject(walk::missing(&name, context)));
        }
        if workspace.tops().any(|top| workspace.name(top) == name) {
            return Err(reject("it is the project itself.".into()));
        }
        if node.is_folder() && context.tree().entries(&name).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(reject(format!(
                "{} is a folder with files in it. Delete those, or use run_command.",
                self.path
            )));
        }
        let action = Action::edit(vec![Change::new(&name, node, Node::Absent)], format!("Deleted {}.", self.path));
        let is_disposable = match context.place {
            // Deleting asks even in `auto`, and even for a file that the agent created. Only build output is exempt.
            Place::Project => {
                Disposable { creations: None, ..context.view.disposable() }.includes(std::slice::from_ref(&name))
            }
            Place::Tmp(_) => true,
            Place::Installed | Place::Outside => false,
        };
        let risk = if is_disposable { Risk::Write } else { Risk::Consequential };
        Ok(Plan::on(context, &name, risk, action))
    }
}
