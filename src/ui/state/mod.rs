//! The session as its events tell it. Nothing here knows of keys, focus or drawing.

mod calls;
mod excerpt;
mod listings;
pub mod offers;
mod options;
mod session;
mod transcript;

pub use calls::{ASK_USER, Asking, Background, Call, CallLabel, CallLog, Phase};
pub use excerpt::Excerpt;
pub use options::{About, Choice, Chosen, Options};
pub use session::{SessionState, Update};
pub use transcript::{Entry, EntryId, Transcript, Voice};
