//! Printing. A closed pipe is an error to return, not a reason to panic as `println!` does.

use std::io::{self, Write};

use crate::text::visible::visible;

/// Prints a line for the user.
pub fn say(line: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", visible(line.as_ref()))
}

/// Prints a line of JSON for a script.
pub fn emit(object: &serde_json::Value) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{object}")?;
    Ok(())
}

pub fn warn(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", visible(line.as_ref()));
}
