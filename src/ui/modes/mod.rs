//! What lies over the panes for a while, and gets the keys before them.

mod context;
mod finder;
pub mod menus;
mod overlay;
mod pager;
mod prompt;
pub mod question;
mod review;
mod stack;

pub use context::{Context, Reaction};
pub use finder::Finder;
pub use overlay::Overlay;
pub use stack::{Mode, Modes};
