//! Diffs, laid out and drawn.

mod file;
mod rows;
mod viewer;

pub use viewer::{Form, Viewer};
