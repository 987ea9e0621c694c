//! The `--session` flag of the commands that read a past session.

use anyhow::Result;

use super::Misuse;
use crate::config::Config;
use crate::journal::SessionFolder;

#[derive(clap::Args)]
pub struct Which {
    /// The session [default: the newest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

impl Which {
    pub fn find(&self, config: &Config) -> Result<SessionFolder> {
        match SessionFolder::find(&config.project_state(), self.session.as_deref()) {
            Err(error) if self.session.is_some() => Err(Misuse(error).into()),
            found => found,
        }
    }
}
