//! Which paths an agent may touch, and where they really are.

mod boundary;
mod location;
mod reftable;
pub mod repository;

pub use boundary::{Access, Refusal, Unwritable, Workspace};
pub use location::{Location, Mount, TmpFolder};
