//! Makes changes on the disk, so that no failure or crash loses anything.

pub mod recovery;
pub mod revert;
mod staging;
mod swap;
mod transaction;
mod write;

pub use swap::Bulk;
pub use transaction::{ApplyError, apply, merge_folder, rename};
