//! Makes changes on the disk, so that no failure or crash loses anything.

pub mod choose;
mod moves;
pub mod recovery;
pub mod restore;
pub mod revert;
mod reverted;
mod staging;
mod swap;
mod transaction;
mod unlock;
mod write;

pub use reverted::Reverted;
pub use swap::{Bulk, LeftOut};
pub use transaction::{ApplyError, Source, apply, merge_folder, rename};
pub use write::write_all;
