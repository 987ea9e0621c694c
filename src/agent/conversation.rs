//! All that the model is sent: instructions, tools and history. It is kept in the journal, masked, as it grows.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::history::{CallIds, History};
use super::task::Stop;
use super::window::{Size, Window};
use crate::journal::replay::Replay;
use crate::journal::{Compaction, Entry, Journal};
use crate::mcp::Guide;
use crate::policy::Policy;
use crate::protocol::{ContextUse, Message, Notice, Part, Reply, ToolSpec};
use crate::provider::Request;
use crate::redact::Redactor;
use crate::text;
use crate::tools::{Seen, Toolbox};

/// The share of the window at which it is compacted.
const FULL: f64 = 0.8;
/// What a tool's definition costs besides its description and schema, in bytes.
const TOOL_OVERHEAD: usize = 70;

fn size_of_tool(spec: &ToolSpec) -> usize {
    TOOL_OVERHEAD + spec.description.len() + spec.schema.to_string().len()
}

pub struct Conversation {
    journal: Arc<Journal>,
    /// A delegate's or an attempt's is not, because it is never resumed.
    is_kept: bool,
    redactor: Arc<Redactor>,
    instructions: String,
    are_instructions_kept: bool,
    offered: Vec<ToolSpec>,
    offered_bytes: usize,
    /// How many tools the model takes, and how many were left out for that.
    most_tools: usize,
    surplus_tools: usize,
    /// How many of the toolbox's revisions `offered` has taken in.
    tool_revisions: usize,
    /// The servers whose instructions it has, by the prefix of their tools.
    guiding_servers: HashSet<String>,
    history: History,
    window: Window,
    /// Which files the model has read.
    seen: Arc<Seen>,
    /// The folders whose guidance it has, and by their absolute paths the rule files.
    guided: HashSet<PathBuf>,
}

impl Conversation {
    /// Goes on from where the journal ends.
    pub fn new(
        journal: Arc<Journal>,
        redactor: Arc<Redactor>,
        instructions: String,
        window: Window,
        replay: &mut Replay,
    ) -> Self {
        let are_instructions_kept = replay.instructions.as_ref() == Some(&instructions);
        let mut history = History::of(replay);
        if !are_instructions_kept {
            history.prefix_changed();
        }
        let apart = Self::apart(journal, redactor, instructions, window, CallIds::default());
        Self { is_kept: true, are_instructions_kept, history, ..apart }
    }

    /// An empty one, which is not kept in the journal.
    pub fn apart(
        journal: Arc<Journal>,
        redactor: Arc<Redactor>,
        instructions: String,
        window: Window,
        call_ids: CallIds,
    ) -> Self {
        Self {
            journal,
            is_kept: false,
            redactor,
            instructions,
            are_instructions_kept: false,
            offered: Vec::new(),
            offered_bytes: 0,
            most_tools: usize::MAX,
            surplus_tools: 0,
            tool_revisions: 0,
            guiding_servers: HashSet::new(),
            history: History::empty(call_ids),
            window,
            seen: Arc::default(),
            guided: HashSet::new(),
        }
    }

    /// A copy for an attempt, which may have another model and has fewer tools.
    pub fn branch(&self, window: Window) -> Self {
        let mut history = self.history.clone();
        history.prefix_changed();
        let instructions = self.instructions.clone();
        let apart = Self::apart(self.journal.clone(), self.redactor.clone(), instructions, window, CallIds::default());
        Self { history, guiding_servers: self.guiding_servers.clone(), guided: self.guided.clone(), ..apart }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn offered(&self) -> &[ToolSpec] {
        &self.offered
    }

    pub fn seen(&self) -> &Arc<Seen> {
        &self.seen
    }

    pub fn window(&self) -> &Window {
        &self.window
    }

    pub fn window_mut(&mut self) -> &mut Window {
        &mut self.window
    }

    pub fn request(&self) -> Request<'_> {
        Request {
            session: &self.journal.session().id,
            system: &self.instructions,
            tools: &self.offered,
            history: self.history.messages(),
            revision: self.history.revision(),
        }
    }

    pub fn size(&self) -> Size {
        Size {
            bytes: self.instructions.len() + self.offered_bytes + self.history.bytes(),
            revision: self.history.revision(),
        }
    }

    pub fn tokens(&self) -> u64 {
        self.window.tokens(self.size())
    }

    pub fn is_full(&self) -> bool {
        self.tokens() as f64 >= self.window.limit() as f64 * FULL
    }

    pub fn context_use(&self) -> ContextUse {
        let tokens = |bytes| self.window.tokens_in(bytes);
        let sizes = self.history.sizes();
        ContextUse {
            instructions: tokens(self.instructions.len()),
            tool_definitions: tokens(self.offered_bytes),
            messages: tokens(sizes.messages),
            replies: tokens(sizes.replies),
            tool_output: tokens(sizes.results),
            total: self.tokens(),
            compacts_at: (self.window.limit() as f64 * FULL) as u64,
            window: self.window.limit(),
        }
    }

    pub fn write(&self, entry: &Entry) -> Result<(), Stop> {
        if !self.is_kept {
            return Ok(());
        }
        self.journal.append(entry).map_err(|error| Stop::Error(self.journal.explain(&error)))
    }

    /// A resumed session has to send the same ones.
    pub fn keep_instructions(&mut self) -> Result<(), Stop> {
        if !self.are_instructions_kept {
            self.write(&Entry::System(self.instructions.clone()))?;
            self.are_instructions_kept = true;
        }
        Ok(())
    }

    /// The list changes as seldom as it can, because each change loses the provider's cache.
    pub fn offer_new_tools(&mut self, toolbox: &Toolbox, policy: &Policy) {
        let room = self.most_tools.saturating_sub(self.offered.len());
        for mut spec in toolbox.offered(policy, &self.offered).into_iter().take(room) {
            self.redactor.mask_in_place(&mut spec.description);
            self.offered_bytes += size_of_tool(&spec);
            self.offered.push(spec);
        }
    }

    /// Like `offer_new_tools`, for when requests may have been sent with the shorter list.
    pub fn offer_late_tools(&mut self, toolbox: &Toolbox, policy: &Policy) {
        let revised = toolbox.revised_since(self.tool_revisions);
        self.tool_revisions += revised.len();
        // A tool that is gone is not worth the cache by itself: a call to it is refused.
        let is_stale = |name: &str| revised.iter().any(|each| each == name) || !toolbox.has(name);
        let had_stale = !revised.is_empty() && self.withdraw_tools(is_stale);
        let count = self.offered.len();
        self.offer_new_tools(toolbox, policy);
        if had_stale || self.offered.len() > count {
            self.history.prefix_changed();
        }
    }

    /// Returns whether there were any.
    fn withdraw_tools(&mut self, is_stale: impl Fn(&str) -> bool) -> bool {
        let stale = self.offered.extract_if(.., |spec| is_stale(&spec.name));
        let bytes: usize = stale.map(|spec| size_of_tool(&spec)).sum();
        self.offered_bytes -= bytes;
        bytes > 0
    }

    /// A server's instructions join Belay's with its first tool, when the cache is lost anyway, and then stay as they
    /// are. The journal has the instructions without them, because a resumed session asks its servers again.
    pub fn add_server_guide(&mut self, guide: &Guide) {
        let has_tools = || self.offered.iter().any(|spec| spec.name.starts_with(&guide.prefix));
        if !self.guiding_servers.contains(&guide.prefix) && has_tools() {
            self.guiding_servers.insert(guide.prefix.clone());
            self.instructions += &format!("\n\n{}", self.redactor.mask(&guide.text));
            self.history.prefix_changed();
        }
    }

    /// The newest tools go first, so Belay's own stay.
    pub fn limit_tools(&mut self, most: usize) {
        self.most_tools = most;
        if self.offered.len() > most {
            self.offered.truncate(most);
            self.offered_bytes = self.offered.iter().map(size_of_tool).sum();
            self.history.prefix_changed();
        }
    }

    /// Names the tools that the model has no room for, unless they have been named already.
    pub fn surplus_tools_notice(&mut self, toolbox: &Toolbox, policy: &Policy) -> Option<Notice> {
        let surplus = toolbox.offered(policy, &self.offered);
        let told = std::mem::replace(&mut self.surplus_tools, surplus.len());
        (surplus.len() > told).then(|| Notice::LeftOut {
            name: format!(
                "{} ({})",
                text::count(surplus.len(), "tool"),
                text::list_some(surplus.iter().map(|spec| &spec.name), 20)
            ),
            why: format!(
                "the model takes {} at most. To make room, --deny 'SERVER__*' or single tools",
                self.most_tools
            ),
        })
    }

    /// Returns the reply with an id for each call.
    pub fn add_reply(&mut self, mut reply: Reply) -> Result<Reply, Stop> {
        self.history.name_calls(&mut reply);
        self.add(Message::Assistant(reply.clone()))?;
        Ok(reply)
    }

    pub fn add(&mut self, mut message: Message) -> Result<(), Stop> {
        self.mask(&mut message);
        let written = self.write(&Entry::Message(message.clone()));
        // Calls that are not kept will not run, and must not be left without results.
        if written.is_ok() || !matches!(message, Message::Assistant(_)) {
            self.history.push(message);
        }
        written
    }

    fn mask(&self, message: &mut Message) {
        let mask = |text: &mut String| self.redactor.mask_in_place(text);
        match message {
            Message::User(turn) => turn.notes.iter_mut().for_each(mask),
            Message::Assistant(reply) => {
                for part in &mut reply.parts {
                    match part {
                        Part::Text(text) => mask(text),
                        Part::Call(call) => mask(&mut call.arguments),
                        Part::Opaque(opaque) => self.redactor.mask_json(opaque),
                    }
                }
            }
            // The pipeline has masked the results themselves.
            Message::Results(results) => results.iter_mut().flat_map(|result| &mut result.user_said).for_each(mask),
        }
    }

    pub fn compact(&mut self, mut compaction: Compaction) -> Result<(), Stop> {
        if let Compaction::Summary { turn, .. } = &mut compaction {
            for note in &mut turn.notes {
                self.redactor.mask_in_place(note);
            }
            self.guided.clear();
        }
        self.write(&Entry::Compacted(compaction.clone()))?;
        self.history.compact(compaction);
        self.seen.forget();
        Ok(())
    }

    /// The history as it would be after `remove_images`.
    pub fn without_images(&self, which: Range<usize>, why: &str) -> History {
        let mut history = self.history.clone();
        history.compact(Compaction::RemoveImages { which, why: why.into() });
        history
    }

    /// `why` is masked already.
    pub fn remove_images(&mut self, which: Range<usize>, why: &str) -> Result<(), Stop> {
        let removal = Compaction::RemoveImages { which, why: why.into() };
        self.write(&Entry::Compacted(removal.clone()))?;
        self.history.compact(removal);
        Ok(())
    }

    /// `replay` is made anew from the journal, which still has what compaction took out.
    pub fn rewind(&mut self, replay: &mut Replay) {
        self.history = History::of(replay);
        self.guided.clear();
        self.seen.forget();
    }

    /// Returns whether there was any.
    pub fn drop_signed_reasoning(&mut self) -> bool {
        self.history.prefix_changed()
    }

    /// True once for each file, until the history is replaced.
    pub fn is_new_guide(&mut self, file: &Path) -> bool {
        self.guided.insert(file.into())
    }

    /// The folders on the way to these names that work has not reached before, outermost first.
    pub fn reach(&mut self, names: &[PathBuf]) -> Vec<PathBuf> {
        let mut reached = Vec::new();
        for name in names.iter().filter(|name| name.is_relative()) {
            let folders: Vec<_> = name.ancestors().filter(|folder| folder.parent().is_some()).collect();
            let is_new = |folder: &PathBuf| self.guided.insert(folder.clone());
            reached.extend(folders.into_iter().rev().map(PathBuf::from).filter(is_new));
        }
        reached
    }
}
