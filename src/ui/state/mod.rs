//! The session as its events tell it. Nothing here knows of keys, focus or drawing.

mod branches;
mod calls;
mod excerpt;
mod listings;
pub mod offers;
mod options;
mod session;
mod transcript;

pub use branches::{Branch, Node};
pub use calls::{ASK_USER, Asking, Background, Call, CallLabel, CallLog, Phase};
pub use excerpt::Excerpt;
pub use options::{About, Choice, Chosen, Options};
pub use session::{Attempts, SessionState, Update};
pub use transcript::{Entry, EntryId, Transcript, Voice};
