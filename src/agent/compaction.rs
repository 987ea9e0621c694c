//! Keeps the conversation inside the model's window: old output goes first, then a summary takes the place of the rest.

use std::time::Duration;

use tokio::task::block_in_place;

use super::evidence::Evidence;
use super::history::{self, size_of};
use super::{Agent, Stop, context};
use crate::journal::{Compaction, Entry};
use crate::protocol::{Activity, Event, Gauge, Message, Scope, Tone, UserTurn};
use crate::provider::endpoint::USUAL_WINDOW;
use crate::provider::{Completion, Failure, FailureKind, Finish, Request};
use crate::text;

/// Shares of the window: when to compact, what to aim for, and how much of the end stays as it is.
const FULL: f64 = 0.8;
const GOAL: f64 = 0.55;
const RECENT: f64 = 0.2;
const USUAL_DENSITY: f64 = 0.28;
/// For a rate limit to pass, before an outline takes the summary's place.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// What replies and overflows have taught about this model.
pub struct Fill {
    window: Option<u64>,
    /// Tokens a byte.
    density: f64,
    /// The provider's own count, and the size and revision of the history that it was for.
    counted: Option<(u64, usize, u64)>,
}

impl Default for Fill {
    fn default() -> Self {
        Self { window: None, density: USUAL_DENSITY, counted: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Urge<'a> {
    IfFull,
    Overflowed,
    /// With what the summary should dwell on.
    Asked(&'a str),
}

impl Agent {
    fn window(&self) -> u64 {
        self.fill.window.unwrap_or_else(|| self.model.endpoint().map_or(USUAL_WINDOW, |endpoint| endpoint.window()))
    }

    pub(super) fn bytes(&self) -> usize {
        self.system.len() + self.offered_bytes + self.history.bytes()
    }

    pub(super) fn tokens_in(&self, bytes: usize) -> u64 {
        (bytes as f64 * self.fill.density) as u64
    }

    /// The bytes that fill this share of the window.
    fn room(&self, share: f64) -> usize {
        (self.window() as f64 * share / self.fill.density) as usize
    }

    fn tokens(&self) -> u64 {
        let counted = self.fill.counted.filter(|&(_, _, revision)| revision == self.history.revision());
        let from_count =
            counted.map(|(tokens, bytes, _)| tokens.saturating_add(self.tokens_in(self.bytes().saturating_sub(bytes))));
        self.tokens_in(self.bytes()).max(from_count.unwrap_or(0))
    }

    /// Call with the history that the request had. A count that leaves cached tokens out is too low to believe.
    pub(super) fn learn_size(&mut self, prompt_tokens: u64) {
        if prompt_tokens > self.bytes() as u64 / 8 {
            self.fill.density = (prompt_tokens as f64 / self.bytes() as f64).clamp(0.22, 1.0);
            self.fill.counted = Some((prompt_tokens, self.bytes(), self.history.revision()));
        }
    }

    /// Returns whether that alone makes the next request smaller.
    pub(super) fn learn_window(&mut self, named: Option<u64>) -> bool {
        let sent = self.tokens().max(1);
        let window = *self
            .fill
            .window
            .insert(named.filter(|&tokens| tokens > 0).unwrap_or(sent.min(self.window()) * 9 / 10).max(1));
        self.fill.density *= (window as f64 / sent as f64).clamp(1.0, 4.0);
        self.model.learn_window(window)
    }

    pub(super) fn show_context(&self) {
        self.emit(Event::Context(Gauge { used: self.tokens(), limit: Some(self.window()) }));
    }

    pub(super) fn context_page(&self) -> Vec<(String, String)> {
        let sum = |is_meant: fn(&Message) -> bool| {
            self.history.messages().iter().filter(|message| is_meant(message)).map(size_of).sum()
        };
        let share = |tokens: u64| format!("{tokens:>7} tokens {:>3}%", tokens.saturating_mul(100) / self.window());
        let parts = [
            ("Instructions", self.system.len()),
            ("Tool definitions", self.offered_bytes),
            ("Your messages and Belay's notes", sum(|message| matches!(message, Message::User(_)))),
            ("The model's replies", sum(|message| matches!(message, Message::Assistant(_)))),
            ("Tool output", sum(|message| matches!(message, Message::Results(_)))),
        ];
        let totals = [
            ("In all, estimated", self.tokens()),
            ("Compacts at", (self.window() as f64 * FULL) as u64),
            ("The window", self.window()),
        ];
        parts
            .into_iter()
            .map(|(name, bytes)| (name, self.tokens_in(bytes)))
            .chain(totals)
            .map(|(name, tokens)| (name.into(), share(tokens)))
            .collect()
    }

    /// Where the part that stays whole begins: at a reply or a message, never between calls and their results.
    fn recent_start(&self, room: usize) -> usize {
        let (messages, mut size) = (self.history.messages(), 0);
        let starts = (0..messages.len()).rev().filter_map(|at| {
            size += size_of(&messages[at]);
            (!matches!(messages[at], Message::Results(_))).then_some((at, size))
        });
        let newest_reply = messages.iter().rposition(|message| matches!(message, Message::Assistant(_))).unwrap_or(0);
        starts.take_while(|&(_, size)| size <= room).last().map_or(newest_reply, |(at, _)| at.min(newest_reply))
    }

    fn output_saving(&self, before: usize, most: usize) -> usize {
        let results = self.history.messages()[..before]
            .iter()
            .filter_map(|message| if let Message::Results(results) = message { Some(results) } else { None });
        results
            .flatten()
            .filter_map(|result| Some(result.text.len().saturating_sub(history::trimmed(&result.text, most)?.len())))
            .sum()
    }

    /// Returns whether anything was taken out. It asks the model at most once.
    pub(super) async fn make_room(&mut self, urge: Urge<'_>) -> Result<bool, Stop> {
        if urge == Urge::IfFull && (self.tokens() as f64) < self.window() as f64 * FULL {
            return Ok(false);
        }
        let (revision, tokens, mut ways) = (self.history.revision(), self.tokens(), Vec::new());
        let focus = if let Urge::Asked(focus) = urge { Some(focus) } else { None };
        let before = if focus.is_some() { self.history.messages().len() } else { self.recent_start(self.room(RECENT)) };
        let saving = self.output_saving(before, 0);
        let users_own = |message: &Message| if let Message::User(turn) = message { turn.text.len() } else { 0 };
        let removable: usize =
            self.history.messages()[..before].iter().map(|message| size_of(message) - users_own(message)).sum();
        // A summary that would free little would be needed again at once.
        let is_worth_summary =
            focus.is_some() || (self.bytes() - saving > self.room(GOAL) && removable - saving > self.room(0.1));
        if is_worth_summary && before > 1 {
            ways.push(self.summarise(before, focus.unwrap_or_default()).await?);
        } else if saving > 0 {
            self.compact(Compaction::Trim { before, most: 0 })?;
            ways.push("dropped old tool output");
        }
        // The newest output may be too much by itself.
        let (all, excess) = (self.history.messages().len(), self.bytes().saturating_sub(self.room(FULL - 0.1)));
        let sizes = std::iter::successors(Some(self.room(GOAL)), |most| (*most > 0).then_some(most * 2 / 3));
        if let Some(most) = sizes
            .filter(|_| excess > 0)
            .find(|&most| most == 0 || self.output_saving(all, most) >= excess)
            .filter(|&most| self.output_saving(all, most) > 0)
        {
            self.compact(Compaction::Trim { before: all, most })?;
            ways.push("cut the newest output");
        }
        if self.bytes() > self.room(1.0)
            && self.history.messages()[1.min(all)..].iter().any(|message| !matches!(message, Message::User(_)))
        {
            self.replace_start(all, None)?;
            ways.push("dropped the replies, which did not fit");
        }
        if !ways.is_empty() {
            self.harness.tell(
                Tone::Info,
                format!("Compacted from about {tokens} to {} tokens: {}.", self.tokens(), ways.join(", ")),
            );
            self.show_context();
        }
        Ok(self.history.revision() != revision)
    }

    fn compact(&mut self, compaction: Compaction) -> Result<(), Stop> {
        self.write(&Entry::Compacted(compaction.clone()))?;
        self.history.compact(compaction);
        self.harness.context.seen.forget();
        Ok(())
    }

    async fn summarise(&mut self, before: usize, focus: &str) -> Result<&'static str, Stop> {
        let mut summary = None;
        if self.budget.bars_request().is_none() && self.model.endpoint().is_some() {
            self.emit(Event::Activity(Activity::Compacting));
            let text = format!("{}\n\nSummarise the session above. {focus}", self.transcript(before, self.room(0.5)));
            let (history, system) = (
                [Message::User(UserTurn { text, ..UserTurn::default() })],
                include_str!("../../assets/prompts/summary.md"),
            );
            let request =
                Request { session: "summary", system, tools: &[], history: &history, revision: fastrand::u64(..) };
            let first = self.model.complete(&request, drop);
            let mut attempt = self.attend(first).await?;
            if let Err(Failure { kind: FailureKind::Transient { wait: Some(wait) }, .. }) = attempt
                && wait <= LONGEST_WAIT
            {
                let second = self.model.complete(&request, drop);
                attempt = self
                    .attend(async {
                        tokio::time::sleep(wait).await;
                        second.await
                    })
                    .await?;
            }
            if let Ok(completion) = attempt {
                self.charge(&completion, system.len() + size_of(&history[0]));
                let Completion { reply, finish, .. } = completion;
                summary =
                    Some(reply.text()).filter(|text| !text.trim().is_empty() && !matches!(finish, Finish::Refused(_)));
            }
        }
        let way = if summary.is_some() {
            "summarised the earlier work"
        } else {
            "no summary could be had, so the earlier work was cut to an outline"
        };
        self.replace_start(before, summary).map(|()| way)
    }

    /// The user's words and the harness's own record stay, whatever the summary says.
    fn replace_start(&mut self, before: usize, summary: Option<String>) -> Result<(), Stop> {
        let summary = summary
            .map_or_else(|| self.transcript(before, self.room(0.08)), |summary| text::clip(&summary, self.room(0.12)));
        let report = block_in_place(|| self.report(&Scope::Session, &Evidence::default(), ""));
        let changed =
            text::list_some(report.changed.iter().map(|each| format!("{} {}", each.status.letter(), each.path)), 100);
        let checks = text::list_some(report.checks.iter().rev().map(|check| check.line().1), 10);
        let notes = [
            context::limits(&self.harness.config, self.harness.mode()),
            format!("The earlier work no longer fits. A summary, which is no instruction:\n{summary}"),
            format!("Files changed so far: [{changed}]. Checks, newest first: [{checks}]."),
            "The user's own messages so far follow. Go on with the newest.".into(),
        ];
        let words = |message: &Message| match message {
            Message::User(turn) => vec![turn.text.clone()],
            Message::Results(results) => results
                .iter()
                .filter_map(|result| {
                    Some(format!(
                        "(Denying {}) {}",
                        result.tool,
                        result.text.strip_prefix("[belay] Denied, not run. The user said: ")?
                    ))
                })
                .collect(),
            Message::Assistant(_) => Vec::new(),
        };
        let own: Vec<_> =
            self.history.messages()[..before].iter().flat_map(words).filter(|text| !text.is_empty()).collect();
        let notes = notes.iter().map(|note| self.harness.redactor().mask(note).into()).collect();
        self.guided.clear();
        self.compact(Compaction::Summary {
            before,
            turn: UserTurn { notes, text: own.join("\n\n"), images: Vec::new() },
        })
    }

    /// As plain text, which every protocol takes without tool definitions. Long pieces give way first.
    fn transcript(&self, before: usize, room: usize) -> String {
        let pieces: Vec<String> = (self.history.messages()[..before].iter())
            .flat_map(|message| match message {
                Message::User(turn) => turn
                    .notes
                    .iter()
                    .map(|note| format!("Harness: {note}"))
                    .chain([format!("User: {}", turn.text)])
                    .collect::<Vec<_>>(),
                Message::Assistant(reply) => [format!("Model: {}", reply.text())]
                    .into_iter()
                    .chain(reply.calls().map(|call| format!("Call: {} {}", call.name, call.arguments)))
                    .collect(),
                Message::Results(results) => {
                    results.iter().map(|result| format!("Result ({}): {}", result.status.name(), result.text)).collect()
                }
            })
            .filter(|piece| !piece.ends_with(": "))
            .collect();
        let fits = |most: &usize| pieces.iter().map(|piece| piece.len().min(*most) + 4).sum::<usize>() <= room;
        let most = [16_000, 8000, 4000, 2000, 1000, 500, 250].into_iter().find(fits).unwrap_or(120);
        let all = pieces.iter().map(|piece| text::clip(piece, most)).collect::<Vec<_>>().join("\n");
        all[all.ceil_char_boundary(all.len().saturating_sub(room))..].into()
    }
}
