//! Diffs, laid out and drawn.

mod drops;
mod file;
mod following;
mod form;
mod loading;
mod moves;
mod page;
mod rows;
mod viewer;

pub use form::Form;
pub use viewer::{Marks, Viewer};
