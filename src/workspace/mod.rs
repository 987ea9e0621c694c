//! Which paths an agent may touch, and where they really are.

mod boundary;
mod flags;
#[cfg(test)]
pub mod fuzz;
mod location;
mod reftable;
pub mod repository;
mod withheld;

pub use boundary::{Access, Refusal, Unwritable, Workspace};
pub use flags::{add_dir_flag, folder_to_add};
pub use location::{Location, Mount, TmpFolder};
pub use withheld::{SearchRoot, Withheld};
