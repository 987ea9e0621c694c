//! Diffs, laid out and drawn. Start at `viewer`.

mod comments;
mod drops;
mod enclosing;
mod file;
mod files;
mod form;
mod headings;
mod list;
mod loading;
mod moves;
mod notes;
mod page;
mod position;
mod rows;
mod viewer;
mod words;

pub use comments::{Comments, Spot};
pub use drops::Drops;
pub use form::Form;
pub use viewer::{Marks, Viewer};
