//! What lies over the panes for a while, and gets the keys before them.

mod agent_page;
mod comment;
mod context;
pub mod draft;
mod finder;
pub mod menus;
mod overlay;
mod pager;
mod prompt;
pub mod question;
mod revert_list;
mod review;
mod stack;
mod ticks;

pub use agent_page::AgentPage;
pub use comment::CommentBox;
pub use context::{Context, Reaction};
pub use finder::Finder;
pub use overlay::Overlay;
pub use revert_list::RevertList;
pub use stack::{Mode, Modes};
