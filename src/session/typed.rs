//! Keeps what the user has typed, so that the composer can bring it back in a later session.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use crate::config::{Config, Dirs};
use crate::redact::Redactor;

pub fn keep(config: &Config, text: &str, redactor: &Redactor) -> io::Result<()> {
    Dirs::create_private(&config.project_state())?;
    let mut file = File::options().append(true).create(true).mode(0o600).open(config.typed_history())?;
    file.write_all(format!("{}\n", serde_json::json!(redactor.mask(text))).as_bytes())
}
