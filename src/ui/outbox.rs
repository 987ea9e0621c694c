//! What leaves the screen's state: commands for the agent, and effects for the terminal.

use std::path::PathBuf;

use tokio::sync::mpsc;

use crate::protocol::Command;

/// What only the loop that owns the terminal can do.
pub enum Effect {
    Quit,
    Mouse(bool),
    /// Escape sequences of Belay's own.
    Send(String),
    /// Gives the terminal to another program for a while.
    Lend(Borrower),
}

pub enum Borrower {
    FileEditor { path: PathBuf, line: usize },
    DraftEditor,
    PlanEditor(String),
    Command { line: String, folder: PathBuf },
    Shell,
}

pub struct Outbox {
    commands: mpsc::UnboundedSender<Command>,
    effects: Vec<Effect>,
}

impl Outbox {
    pub fn new(commands: mpsc::UnboundedSender<Command>) -> Self {
        Self { commands, effects: Vec::new() }
    }

    pub fn send(&self, command: Command) {
        // If the agent has gone, its event channel says so.
        let _ = self.commands.send(command);
    }

    pub fn push_effect(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn pop_effect(&mut self) -> Option<Effect> {
        self.effects.pop()
    }
}
