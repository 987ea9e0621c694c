use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, BuiltIn, Context, Plan, Rejection, walk};
use crate::change::{Change, Node};
use crate::protocol::Risk;
use crate::workspace::{Access, disk};

/// Delete a file, link or empty folder.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteFile {
    path: String,
}

impl BuiltIn for DeleteFile {
    const NAME: &str = "delete_file";
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let name = context.resolve("path", &mut self.path, Access::Unlink)?;
        let absolute = context.absolute(&name);
        let reject = |why: String| Rejection::invalid(format!("`path`: {why}"));
        let node = disk::read(&absolute).map_err(|error| reject(format!("{} cannot be read: {error}.", self.path)))?;
        if node.is_absent() {
            return Err(reject(walk::missing(&name, context)));
        }
        if context.workspace.tops().any(|top| top == absolute) {
            return Err(reject("it is the project itself.".into()));
        }
        if node.is_folder() && absolute.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(reject(format!(
                "{} is a folder with files in it. Delete those, or use run_command.",
                self.path
            )));
        }
        let (changes, says) = (vec![Change::new(&name, node, Node::Absent)], format!("Deleted {}.", self.path));
        Ok(Plan::on(&name, Risk::Consequential, Action::Apply { changes, says, whole: false }))
    }
}
