use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::seen::Knowledge;
use super::text_file::TextFile;
use super::tool::BuiltIn;
use crate::change::{Change, Node};
use crate::protocol::{Mark, Risk};
use crate::text::lines;
use crate::view::{Edit, new_file_mode};
use crate::workspace::Access;

/// Create a file, or overwrite one that you have read. Prefer edit_file for changes.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    path: String,
    content: String,
}

impl BuiltIn for WriteFile {
    const NAME: &str = "write_file";
    const MAIN_ARGUMENT: Option<&str> = Some("content");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        if self.path.ends_with('/') {
            return Err(Rejection::invalid("`path` names a folder. Name a file; its folders are made as needed."));
        }
        let (context, name) = context.resolve("path", &mut self.path, Access::Write)?;
        let context = &context;
        let (changes, says, check) = match TextFile::read(&name, context)? {
            Some(file) => {
                let (change, says) = self.overwrite(file, &name, context)?;
                (vec![change], says, "unchanged since the model read it")
            }
            None => {
                let created = Change::new(
                    &name,
                    Node::Absent,
                    Node::file(new_file_mode(), context.unmask("content", &self.content, "")?),
                );
                (context.tree().with_parents(vec![created]), format!("Created {}.", self.path), "a new file")
            }
        };
        let action = Action::Edit { edit: Edit { changes, rename: None }, says, is_whole_file: true };
        Ok(Plan::on(context, &name, Risk::Write, action).checked(Mark::Passed.says(check)))
    }
}

impl WriteFile {
    fn overwrite(&self, file: TextFile, name: &Path, context: &Context) -> Result<(Change, String), Rejection> {
        let old = &file.document.text;
        let problem = match context.seen.knows(name, file.content.id()) {
            _ if old.is_empty() => None,
            Knowledge::Current => None,
            Knowledge::Unread => Some("exists, and you have not read it"),
            Knowledge::Partial => Some("has parts that you have not read"),
            Knowledge::Stale => Some("has changed since you read it"),
        };
        if let Some(problem) = problem {
            return Err(Rejection::invalid(format!(
                "`path`: {} {problem}. Read it first, or use edit_file.",
                self.path
            )));
        }
        let mut says = format!("Overwrote {}.", self.path);
        let content =
            &context.unmask("content", self.content.strip_prefix('\u{feff}').unwrap_or(&self.content), old)?;
        let mut text = if old.contains(['\r', '\n']) {
            lines::adopt_endings(old, &lines::to_lf(content), lines::first_ending(old))
        } else {
            content.to_owned()
        };
        let (_, last_ending) = lines::part(lines::split(&text).last().copied().unwrap_or_default());
        let had_no_final_newline = !old.is_empty() && !old.ends_with(['\r', '\n']);
        if had_no_final_newline && !last_ending.is_empty() {
            text.truncate(text.len() - last_ending.len());
            says.push_str(" As before, it has no final newline; edit_file can add one.");
        }
        Ok((file.change_to(name, &text, "content")?, says))
    }
}
