use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::{Context, stray_mask};
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::text_file::TextFile;
use super::tool::BuiltIn;
use super::walk;
use crate::protocol::{Mark, Risk};
use crate::redact::StandIns;
use crate::text::replace::{Mismatch, Replaced, replace};
use crate::text::{clip, count, lines, list_some};
use crate::workspace::Access;

/// Replace old_text, which must occur exactly once in the file, with new_text.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    path: String,
    /// Copied from the file, without line numbers
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

impl BuiltIn for EditFile {
    const NAME: &str = "edit_file";
    const MAIN_ARGUMENT: Option<&str> = Some("new_text");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let name = context.resolve("path", &mut self.path, Access::Write)?;
        let missing =
            || Rejection::invalid(format!("`path`: {} write_file creates a file.", walk::missing(&name, context)));
        let file = TextFile::read(&name, context)?.ok_or_else(missing)?;
        if self.old_text.is_empty() {
            return Err(Rejection::invalid(
                "`old_text` is empty. To insert, name a line beside the place and repeat it in `new_text`.",
            ));
        }
        let replaced = self.replace_in(&file.document.text, context)?;
        let change = file.change_to(&name, &replaced.text, "new_text")?;
        if change.is_empty() {
            return Err(Rejection::invalid("`new_text` would leave the file as it is."));
        }
        let places =
            format!("line{} {}", if replaced.lines.len() > 1 { "s" } else { "" }, list_some(&replaced.lines, 10));
        let mut says = format!("Edited {} at {places}.", self.path);
        let check = if replaced.exact {
            Mark::Passed.says(format!("exact match at {places}"))
        } else {
            says.push_str(" The match was inexact (indentation, trailing space or quotes); the file's own were kept.");
            Mark::Caution.says(format!("inexact match at {places}"))
        };
        Ok(Plan::on(&name, Risk::Write, Action::edit(vec![change], says)).checked(check))
    }
}

impl EditFile {
    fn replace_in(&self, text: &str, context: &Context) -> Result<Replaced, Rejection> {
        let stand_ins = StandIns::new(context.redactor(), text, &self.old_text, &self.new_text);
        let old = stand_ins.for_masks(&self.old_text).map_err(|mask| stray_mask("old_text", &mask))?;
        let new = stand_ins.for_masks(&self.new_text).map_err(|mask| stray_mask("new_text", &mask))?;
        let replaced = match replace(stand_ins.text(), &old, &new, self.replace_all) {
            Ok(replaced) => Ok(Replaced { text: stand_ins.restore(replaced.text), ..replaced }),
            // The model may know the value, because it wrote it.
            Err(Mismatch::Missing { .. }) if stand_ins.is_spelled_out_in(&old) => {
                replace(text, &stand_ins.restore(old), &stand_ins.restore(new), self.replace_all)
            }
            Err(mismatch) => Err(mismatch),
        };
        replaced.map_err(|mismatch| Rejection::invalid(explain(mismatch, &self.path, &context.redactor().mask(text))))
    }
}

fn explain(mismatch: Mismatch, path: &str, masked: &str) -> String {
    match mismatch {
        Mismatch::Ambiguous { lines, exact } => format!(
            "`old_text` matches {} in {path}{}, at lines {}. Add lines around it to make it unique{}.",
            count(lines.len(), "place"),
            if exact { "" } else { " up to spacing and quotes" },
            list_some(&lines, 20),
            if exact { ", or set `replace_all`" } else { "" },
        ),
        Mismatch::Missing { nearest } => {
            let all = lines::split(masked);
            let line = |number: usize| all.get(number - 1).map_or(String::new(), |line| clip(lines::part(line).0, 300));
            let lines: String = nearest.iter().map(|&(number, _)| format!("\n{number}\t{}", line(number))).collect();
            format!("`old_text` is not in {path}. Copy it exactly from the file. The nearest lines are:{lines}")
        }
    }
}
