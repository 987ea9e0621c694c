//! The user's requests to see changes and take them back. The model is told of every revert.

use tokio::task::block_in_place;

use super::history::History;
use super::{Agent, context, evidence, recording};
use crate::change;
use crate::checkpoint::{Record, Reverted};
use crate::journal::Entry;
use crate::protocol::{Event, Extent, Revert, Scope, TaskId, Tone};

impl Agent {
    pub(super) fn show_changes(&self) {
        let changes = change::listed(&self.harness.record.lock().changes(&self.shown_scope));
        self.emit(Event::Changes(self.shown_scope.clone(), changes));
        evidence::show_standing(&self.harness);
    }

    pub(super) fn take_back(&mut self, verb: &str, revert: impl FnOnce(&mut Record) -> Reverted) {
        // During a command, a revert would be recorded as that command's doing.
        let Ok(pen) = self.harness.pen.try_lock() else {
            return self.harness.tell(Tone::Warning, "A command is running. Wait for it, or stop it with Esc.");
        };
        let reverted = block_in_place(|| {
            let _closed = recording::close_window(&self.harness);
            revert(&mut self.harness.record.lock())
        });
        drop(pen);
        reverted.lines(verb).into_iter().for_each(|(tone, line)| self.emit(Event::Note(tone, line)));
        self.notes.extend(reverted.for_model());
        self.show_changes();
    }

    pub(super) fn rewind(&mut self, task: TaskId, files: bool, conversation: bool) {
        let earlier_notes = self.notes.len();
        if files {
            self.take_back("Reverted", |record| {
                record.revert(&Revert { scope: Scope::Since(task), extent: Extent::Everything })
            });
        }
        if conversation {
            // Made anew from the journal, which still has what compaction took out.
            let Some(replay) = self.write(&Entry::Rewind(task)).ok().and_then(|()| self.replay().ok()) else {
                return self
                    .harness
                    .tell(Tone::Error, "The conversation cannot go back: its journal cannot be written or read.");
            };
            self.history = History::of(replay.steps, replay.call_ids);
            self.guided.clear();
            self.show_context();
            self.harness.context.seen.forget();
            self.notes.truncate(earlier_notes);
            self.notes.push(context::limits(&self.harness.config, self.harness.mode()));
            if !self.harness.record.lock().changes(&Scope::Since(task)).is_empty() {
                self.notes
                    .push("The user went back in the conversation. Files may differ from what you last saw.".into());
            }
            self.emit(Event::Rewound(task));
        }
    }
}
