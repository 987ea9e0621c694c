use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::plan::{Action, Plan, Remote};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::window::{USUAL_LINES, Window};
use crate::process::Output;
use crate::protocol::{Outcome, Risk};
use crate::text::{self, lines};
use crate::view::{View, blocking};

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
    const MAIN_ARGUMENT: Option<&str> = None;
    const WRITES: bool = false;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let view = context.view.clone();
        let output = view.outputs().find(&self.id).ok_or_else(|| {
            let known = text::list_some(view.outputs().ids(), 20);
            Rejection::invalid(format!("`id`: no output is kept for `{}`. Kept: [{known}].", text::clip(&self.id, 60)))
        })?;
        let offset = self.offset;
        let stops = self.stop == Some(true);
        let read = async move {
            if stops {
                output.stop();
                output.ended().await;
            }
            let ending = output.ending().cloned();
            // A call that is cancelled or runs out of time is dropped, and with it this guard.
            let cancel = CancellationToken::new();
            let _cancel_on_drop = cancel.clone().drop_guard();
            let window = blocking(move || window(&view, &output, offset, &cancel)).await;
            window.unwrap_or_else(Outcome::not_run).note(match ending {
                Some(ending) => format!("The command has ended: {ending}"),
                None => "The command is still running.".into(),
            })
        };
        let remote = Remote { start: Box::new(|| Box::pin(read)), timeout: Duration::from_secs(30), may_write: false };
        let summary = format!("{}{}", if stops { "stop " } else { "" }, self.id);
        Ok(Plan::new(summary, Risk::Read, Action::Remote(remote)))
    }
}

/// It blocks. `None` if it was cancelled.
fn window(view: &View, output: &Output, offset: Option<usize>, cancel: &CancellationToken) -> Option<Outcome> {
    let raw = output.settled(view.redactor());
    // After the output is taken, because the command may have written a secret just before printing it.
    view.catch_up_now();
    let masked = view.redactor().mask_unless(&raw, &|| cancel.is_cancelled())?;
    let all = lines::split(&masked);
    let first = offset.unwrap_or((all.len() + 1).saturating_sub(LAST_LINES));
    let mut outcome = Window::new(first, USUAL_LINES).over(&all);
    outcome.notes.extend(output.notes());
    Some(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;
    use crate::view::testing::Project;

    #[test]
    fn a_cancelled_reading_gives_nothing() {
        let project = Project::new(Settings::default(), "");
        let output = Output::default();
        output.push(b"a line\n");
        let cancel = CancellationToken::new();
        assert!(window(&project.view, &output, None, &cancel).unwrap().output.contains("a line"));
        cancel.cancel();
        assert!(window(&project.view, &output, None, &cancel).is_none());
    }
}
