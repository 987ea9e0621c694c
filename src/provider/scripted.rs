//! The demo's model: a script that branches on what really happened to its calls.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{Completion, Delta, Failure, Finish, Request, Usage};
use crate::protocol::{Message, Part, Reply, Status, ToolCall};

pub const LABEL: &str = "scripted demo model";
const WORD_PAUSE: Duration = Duration::from_millis(12);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// What the user asks first.
    pub task: String,
    /// `start` comes first, `lost` follows a result that has no branch, and `again` answers later tasks.
    steps: BTreeMap<String, Step>,
    #[serde(skip)]
    current: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    say: String,
    calls: Vec<(String, Value)>,
    /// The next step, by the status of the first call that did not succeed, or by `ok`.
    on: HashMap<Status, String>,
}

impl Script {
    fn advance(&mut self, history: &[Message]) -> Step {
        let since_reply = history.iter().rev().take_while(|message| !matches!(message, Message::Assistant(_)));
        let results = since_reply
            .filter_map(|message| if let Message::Results(results) = message { Some(results) } else { None })
            .last();
        let next = match (self.current.as_ref().and_then(|name| self.steps.get(name)), results) {
            (None, _) => "start",
            (Some(_), None) => "again",
            (Some(step), Some(results)) => {
                let status = results.iter().map(|result| result.status).find(|&status| status != Status::Ok);
                step.on.get(&status.unwrap_or(Status::Ok)).map_or("lost", String::as_str)
            }
        };
        self.steps.get(self.current.insert(next.into())).cloned().unwrap_or_default()
    }

    pub fn complete<F: FnMut(Delta) + Send>(
        &mut self,
        request: &Request,
        mut on_delta: F,
    ) -> impl Future<Output = Result<Completion, Failure>> + Send + use<F> {
        let Step { say, calls, .. } = self.advance(request.history);
        async move {
            for word in say.split_inclusive(' ') {
                tokio::time::sleep(WORD_PAUSE).await;
                on_delta(Delta::Text(word.into()));
            }
            let call = |(name, arguments): (String, Value)| {
                Part::Call(ToolCall { name, arguments: arguments.to_string(), ..ToolCall::default() })
            };
            let parts = [Part::Text(say)].into_iter().chain(calls.into_iter().map(call)).collect();
            Ok(Completion {
                fills_window: false,
                reply: Reply { origin: LABEL.into(), parts },
                finish: Finish::Complete,
                usage: Usage::default(),
            })
        }
    }
}
