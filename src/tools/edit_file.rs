use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::{Context, stray_mask};
use super::place::Place;
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::seen::Knowledge;
use super::text_file::TextFile;
use super::tool::BuiltIn;
use super::walk;
use crate::protocol::{Mark, Risk};
use crate::redact::StandIns;
use crate::text::replace::{Mismatch, Replaced, replace};
use crate::text::{clip, count, lines, list_some, notebook};
use crate::workspace::Access;

const MOST_EDITS: usize = 100;

/// Replace old_text, which must occur exactly once in the file, with new_text.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    path: String,
    /// Copied from the file, without line numbers
    old_text: Option<String>,
    new_text: Option<String>,
    #[serde(default)]
    replace_all: bool,
    /// Or several, made in order: all or none
    edits: Option<Vec<Replacement>>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[schemars(inline)]
struct Replacement {
    old_text: String,
    new_text: String,
    #[schemars(with = "bool")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replace_all: Option<bool>,
}

impl BuiltIn for EditFile {
    const NAME: &str = "edit_file";
    const MAIN_ARGUMENT: Option<&str> = Some("new_text");
    const WRITES: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let replacements = self.replacements()?;
        let (context, name) = context.resolve("path", &mut self.path, Access::Write)?;
        let context = &context;
        let missing =
            || Rejection::invalid(format!("`path`: {} write_file creates a file.", walk::missing(&name, context)));
        let file = TextFile::read(&name, context)?.ok_or_else(missing)?;
        // A miss shows the nearest lines, before the user has been asked.
        let is_unseen = matches!(context.seen.knows(&name, file.content.id()), Knowledge::Unread | Knowledge::Stale);
        if is_unseen && matches!(context.place, Place::Outside) {
            return Err(Rejection::invalid(format!("`path`: {} is outside the project. Read it first.", self.path)));
        }
        let replaced = self.replace_each(&file.document.text, &replacements, context)?;
        let field = if self.edits.is_some() { "edits" } else { "new_text" };
        let change = file.change_to(&name, &replaced.text, field)?;
        if change.is_empty() {
            return Err(Rejection::invalid(format!("`{field}` would leave the file as it is.")));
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
        Ok(Plan::on(context, &name, Risk::Write, Action::edit(vec![change], says)).checked(check))
    }
}

impl EditFile {
    fn replacements(&mut self) -> Result<Vec<Replacement>, Rejection> {
        // Some models fill in every field, and leave empty those that they do not mean.
        self.edits.take_if(|edits| edits.is_empty());
        if self.edits.is_some() {
            self.old_text.take_if(|text| text.is_empty());
            self.new_text.take_if(|text| text.is_empty());
        }
        let problem = match (self.old_text.clone(), self.new_text.clone(), &self.edits) {
            (Some(old_text), Some(new_text), None) => {
                return Ok(vec![Replacement { old_text, new_text, replace_all: None }]);
            }
            (None, None, Some(edits)) if edits.len() <= MOST_EDITS => return Ok(edits.clone()),
            (None, None, Some(_)) => "`edits` has over 100 entries. Make them in several calls.",
            (_, _, Some(_)) => "Give either `edits`, or `old_text` and `new_text`, not both.",
            (Some(_), None, None) => "`new_text` is required with `old_text`.",
            (None, _, None) => "`old_text` and `new_text` are required, unless you give `edits`.",
        };
        Err(Rejection::invalid(problem))
    }

    /// Each works on what those before it have made.
    fn replace_each(&self, text: &str, all: &[Replacement], context: &Context) -> Result<Replaced, Rejection> {
        let mut done = Replaced { text: text.into(), lines: Vec::new(), exact: true };
        for (number, replacement) in (1..).zip(all) {
            let replaced = self.replace_in(&done.text, replacement, context).map_err(|mut rejection| {
                if self.edits.is_some() {
                    let which = format!("No edit was made, because of number {number} of {}: ", all.len());
                    rejection.message.insert_str(0, &which);
                }
                rejection
            })?;
            done.text = replaced.text;
            done.lines.extend(replaced.lines);
            done.exact &= replaced.exact;
        }
        Ok(done)
    }

    fn replace_in(&self, text: &str, replacement: &Replacement, context: &Context) -> Result<Replaced, Rejection> {
        let Replacement { old_text, new_text, replace_all } = replacement;
        let replaces_all = replace_all.unwrap_or(self.replace_all);
        if old_text.is_empty() {
            return Err(Rejection::invalid(
                "`old_text` is empty. To insert, name a line beside the place and repeat it in `new_text`.",
            ));
        }
        let stand_ins = StandIns::new(context.redactor(), text, old_text, new_text);
        let old = stand_ins.for_masks(old_text).map_err(|mask| stray_mask("old_text", &mask))?;
        let new = stand_ins.for_masks(new_text).map_err(|mask| stray_mask("new_text", &mask))?;
        let is_notebook = notebook::is_named(&self.path);
        let replace = if is_notebook { notebook::replace } else { replace };
        let replaced = match replace(stand_ins.text(), &old, &new, replaces_all) {
            Ok(replaced) => Ok(Replaced { text: stand_ins.restore(replaced.text), ..replaced }),
            // The model may know the value, because it wrote it.
            Err(Mismatch::Missing { .. }) if stand_ins.is_spelled_out_in(&old) => {
                replace(text, &stand_ins.restore(old), &stand_ins.restore(new), replaces_all)
            }
            Err(mismatch) => Err(mismatch),
        };
        replaced.map_err(|mismatch| {
            let cells = if is_notebook { context.notebook_cells(text) } else { None };
            let shown = context.redactor().mask(cells.as_deref().unwrap_or(text));
            Rejection::invalid(explain(mismatch, &self.path, &shown))
        })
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
            let lines: String = nearest.map(|number| format!("\n{number}\t{}", line(number))).collect();
            format!("`old_text` is not in {path}. Copy it exactly from the file. The nearest lines are:{lines}")
        }
    }
}
