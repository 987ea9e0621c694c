//! The screen. It knows the agent only through the two channels.
//!
//! `state` is what the events have told, `panes` show it, and `modes` lie over the panes. `app` routes between them,
//! and `actions` carries out what a key or the composer asks for.

mod actions;
mod alphabets;
mod app;
mod approval;
mod attention;
mod background;
mod diff;
mod drafts;
mod editor;
mod farewell;
mod focus;
#[cfg(test)]
pub mod fuzz;
mod highlight;
mod keymap;
mod labels;
mod markdown;
mod modes;
mod outbox;
mod paint;
mod panes;
mod run;
mod slash;
mod state;
mod stray;
mod terminal;
mod theme;
mod typing;
mod welcome;

pub use app::Start;
pub use keymap::Keymap;
pub use run::run;
pub use welcome::offer_demo;
