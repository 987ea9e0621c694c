//! Small files that say what is to be done after a crash.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// It is on the disk when this returns, and a crash leaves either all of it or what was there before.
pub fn write_mark(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(folder.join(name))?;
    File::open(folder)?.sync_all()
}
