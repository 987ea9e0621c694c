//! The tools. A tool only prepares: it says what a call would do, and the pipeline decides the rest.

mod command_output;
mod context;
mod declared;
mod delete_file;
mod edit_file;
mod list_files;
mod move_file;
mod place;
mod plan;
mod project_files;
mod read_file;
mod rejection;
mod run_command;
pub mod run_tests;
mod schema;
mod search;
mod seen;
mod skills;
mod text_file;
mod tool;
mod toolbox;
mod walk;
mod web_fetch;
mod window;
mod write_file;

pub use context::{Audience, Context};
pub use declared::{plain_name, server_prefix, timeout_of};
pub use list_files::all_files;
pub use place::Place;
pub use plan::{Action, Pending, Plan, Prepared, Program, Remote, Role, Shell, summary_of};
pub use project_files::ProjectFiles;
pub use rejection::Rejection;
pub use run_command::own_command;
pub use seen::Seen;
pub use tool::Tool;
pub use toolbox::Toolbox;
