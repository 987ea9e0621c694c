use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::window::Window;
use super::{Action, BuiltIn, Context, Plan, Rejection};
use crate::protocol::{Outcome, Risk};
use crate::text::{self, lines};

const LAST_LINES: usize = 100;

/// Read the output of a background or cut command, or stop it.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandOutput {
    id: String,
    /// First line; default: the end
    offset: Option<usize>,
    stop: Option<bool>,
}

impl BuiltIn for CommandOutput {
    const NAME: &str = "command_output";
    const WRITES: bool = false;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let output = context.outputs.find(&self.id).ok_or_else(|| {
            let known = text::list_some(context.outputs.ids(), 20);
            Rejection::invalid(format!("`id`: no output is kept for `{}`. Kept: [{known}].", text::clip(&self.id, 60)))
        })?;
        let (offset, stops, context) = (self.offset, self.stop == Some(true), context.clone());
        let read = async move {
            if stops {
                output.stop.cancel();
                output.ended.cancelled().await;
            }
            let whole = output.capture.lock().whole(context.redactor());
            let masked = context.redactor().mask(&whole);
            let all = lines::split(&masked);
            let mut window = Window::new(offset.unwrap_or((all.len() + 1).saturating_sub(LAST_LINES)).max(1), 2000);
            let has_more = !all.iter().skip(window.first - 1).all(|line| window.add(line));
            let outcome = if all.is_empty() {
                Outcome::output("")
            } else {
                window.finish(has_more, &text::count(all.len(), "line"))
            };
            outcome.note(
                output
                    .ending
                    .get()
                    .map_or("The command is still running.".into(), |how| format!("The command has ended: {how}")),
            )
        };
        let action =
            Action::Remote { start: Box::new(|_| Box::pin(read)), timeout: Duration::from_secs(30), may_write: false };
        Ok(Plan {
            summary: format!("{}{}", if stops { "stop " } else { "" }, self.id),
            risk: Risk::Read,
            paths: Vec::new(),
            checks: Vec::new(),
            action,
        })
    }
}
