//! Every safeguard holds for every origin and every way of running.

mod background;
mod facts;
mod file_tools;
mod git_work;
mod previews;
mod table;
mod users_commands;
mod ways;
