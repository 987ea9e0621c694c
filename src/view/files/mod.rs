//! Confined access to a view's files.

pub mod disk;
pub mod fault;
pub mod ignored;
mod tree;
pub mod upper;

pub use disk::new_file_mode;
pub use tree::Tree;
