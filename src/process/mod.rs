//! Child processes. Each runs under a warden that contains it, and ends its whole tree when it is over.

mod bookmark;
mod capture;
mod descendants;
pub mod keeper;
mod launch;
mod order;
mod outliving;
mod outputs;
mod program;
mod pty;
mod started;
mod terminal;
#[cfg(test)]
mod tests;
pub mod warden;
mod wardens;
mod witness;

pub use capture::MOST_EXCERPT_BYTES;
pub use launch::{Input, Launch, SIDE_DESCRIPTOR, Side, bash};
pub use order::Ended;
pub use outputs::{Output, Outputs};
pub use started::{Exit, ExitChannel, Finished, Started};
pub use terminal::{QUIET, Terminal};
pub use wardens::{Warden, Wardens};
pub use witness::Written;
