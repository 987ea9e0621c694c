//! Several agents at once, each on a view of its own, under one budget.

mod attempts;
mod delegates;
mod kills;
mod kinds;
mod landing;
mod screen;
