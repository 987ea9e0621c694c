//! `belay doctor --live`: has the model call a tool and use the result. No tool runs, and no file is sent.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::protocol::{Message, Part, Reply, Status, Tone, ToolCall, ToolResult, ToolSpec, UserTurn};
use crate::provider::{Finish, Model, Request};
use crate::text;

const SYSTEM: &str = "You are a coding agent. This is a test of your tools.";
const TASK: &str = "Call read_file on word.txt, and then answer with only the word that it holds.";
const TIMEOUT: Duration = Duration::from_secs(120);
/// A local server may first have to load the model.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(600);

struct Trial<'a> {
    model: &'a mut Model,
    tools: &'a [ToolSpec],
    history: Vec<Message>,
    tokens: u64,
}

/// `tools` are those that a task offers, because a service may refuse any one of them.
pub async fn check(model: &mut Model, tools: &[ToolSpec]) -> (Tone, String) {
    let task = Message::User(UserTurn { text: TASK.into(), ..UserTurn::default() });
    let mut trial = Trial { model, tools, history: vec![task], tokens: 0 };
    trial.run().await.unwrap_or_else(|error| (Tone::Error, format!("{error:#}")))
}

fn random_word() -> String {
    std::iter::repeat_with(fastrand::lowercase).take(9).collect()
}

fn words_of(reply: &Reply) -> String {
    match reply.text().trim() {
        "" => "nothing".into(),
        words => format!("{:?}", text::clip(words, 200)),
    }
}

impl Trial<'_> {
    async fn run(&mut self) -> Result<(Tone, String)> {
        let started = Instant::now();
        let mut reply = self.ask().await.context("the first request failed")?;
        ensure!(
            reply.calls().next().is_some(),
            "the model answered, but called no tool. It said {}. Use a model and a server that support tools, or set \
             tool_calls = \"structured\".",
            words_of(&reply)
        );
        let word = random_word();
        let mut results = Vec::new();
        for part in &mut reply.parts {
            if let Part::Call(call) = part {
                results.push(self.answer(call, &word)?);
            }
        }
        self.history.extend([Message::Assistant(reply), Message::Results(results)]);
        let last = self.ask().await.context("the model called a tool, but the request with its result failed")?;
        if !last.text().to_lowercase().contains(&word) {
            let words = format!(
                "both requests were accepted, but the model did not repeat the tool's result, \"{word}\". It said {}.",
                words_of(&last)
            );
            return Ok((Tone::Warning, words));
        }
        let tokens = if self.tokens == 0 { "no token counts".into() } else { format!("{} tokens", self.tokens) };
        let time = text::duration(started.elapsed());
        Ok((Tone::Good, format!("the model called a tool and used its result: 2 requests, {tokens}, {time}")))
    }

    fn answer(&self, call: &mut ToolCall, word: &str) -> Result<ToolResult> {
        let name = text::clip(&call.name, 80);
        let is_offered = self.tools.iter().any(|tool| tool.name == call.name);
        ensure!(is_offered, "the model called `{name}`, which is no tool that it was offered.");
        let is_object = serde_json::from_str(&call.arguments).is_ok_and(|arguments: Value| arguments.is_object());
        ensure!(is_object, "the arguments of `{name}` are no JSON object: {}", text::clip(&call.arguments, 200));
        if call.id.trim().is_empty() {
            call.id = random_word();
        }
        Ok(ToolResult {
            id: call.id.clone(),
            tool: call.name.clone(),
            text: word.into(),
            status: Status::Ok,
            user_said: None,
            images: Vec::new(),
        })
    }

    /// It does not try again, so that the first failure shows.
    async fn ask(&mut self) -> Result<Reply> {
        let is_local = self.model.endpoint().is_some_and(|endpoint| endpoint.is_local());
        let limit = if is_local { LOCAL_TIMEOUT } else { TIMEOUT };
        let request =
            Request { session: "doctor", system: SYSTEM, tools: self.tools, history: &self.history, revision: 0 };
        let attempt = tokio::time::timeout(limit, self.model.complete(&request, drop)).await.ok();
        let attempt = attempt.with_context(|| format!("No whole reply came within {} s.", limit.as_secs()))?;
        let completion = attempt.map_err(|failure| anyhow!(failure.message))?;
        self.tokens += completion.usage.input + completion.usage.output;
        match completion.finish {
            Finish::Refused(why) => bail!("The model refused: {why}"),
            Finish::CutOff => bail!("The reply was cut off. Raise the model's max_output or context_window."),
            Finish::Complete | Finish::Paused => Ok(completion.reply),
        }
    }
}
