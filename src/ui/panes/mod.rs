//! The regions of the screen. Each owns its state, takes the actions meant for it, and draws itself.

mod attempts;
mod calls;
mod composer;
mod context;
mod conversation;
mod details;
mod diff;
mod entries;
mod group;
mod history;
mod layout;
mod options;
mod outline;
mod review;
mod status;

pub use composer::Composer;
pub use context::FRAME_WIDTH;
pub use conversation::ConversationPane;
pub use group::{Cover, Panes};
pub use layout::Focus;
