//! What people have set up for Claude Code, read as it is. Each format has one reader here.

pub mod arguments;
pub mod commands;
mod folder;
#[cfg(test)]
pub mod fuzz;
pub mod hooks;
pub mod imports;
mod permissions;
mod rule_files;
pub mod settings;
mod setup;

pub use folder::{Bounds, FOLDER, Owner, is_markdown, markdown_in};
pub use rule_files::RuleFile;
pub use settings::SettingsFile;
pub use setup::Setup;
