//! The tools. A tool only prepares: it says what a call would do, and the pipeline decides the rest.

mod ask_user;
mod command_output;
mod context;
mod declared;
mod delegate;
mod delete_file;
mod edit_file;
pub mod image;
mod list_files;
mod move_file;
mod place;
mod plan;
mod project_files;
mod pytest;
mod read_file;
mod rejection;
mod run_command;
pub mod run_tests;
mod schema;
mod search;
mod seen;
mod skills;
mod test_command;
mod text_file;
mod tool;
mod toolbox;
mod walk;
mod web_fetch;
mod window;
mod write_file;

pub use context::{Audience, Context};
pub use declared::timeout_of;
pub use list_files::all_files;
pub use place::Place;
pub use plan::{Action, Errand, Landing, Pending, Plan, Prepared, Program, Remote, Role, Shell, summary_of};
pub use project_files::ProjectFiles;
pub use rejection::Rejection;
pub use run_command::own_command;
#[cfg(test)]
pub use schema::{compile as compile_schema, validate};
pub use seen::Seen;
pub use skills::LOAD_SKILL;
pub use tool::Tool;
pub use toolbox::Toolbox;
