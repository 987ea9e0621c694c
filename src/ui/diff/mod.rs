//! Diffs, laid out and drawn.

mod file;
mod loading;
mod rows;
mod viewer;

pub use viewer::{Form, Viewer};
