//! Reads and writes a journal's lines.

use std::fs::File;
use std::io::{self, BufRead, Write};

use super::entry::{Entry, FORMAT};

/// Gives each entry to `take` for as long as it wants more, and returns the length of the whole lines.
/// A damaged line costs only what it held.
pub fn read(mut reader: impl BufRead, mut take: impl FnMut(Entry) -> bool) -> io::Result<u64> {
    let mut line = Vec::new();
    let mut whole = 0;
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        whole += line.len() as u64;
        let wants_more = match serde_json::from_slice(&line) {
            Ok(Entry::Format(newer)) if newer > FORMAT => {
                let why = format!("it is in format {newer}, from a newer Belay; upgrade Belay to open it");
                return Err(io::Error::other(why));
            }
            Ok(entry) => take(entry),
            Err(_) => true,
        };
        if !wants_more {
            break;
        }
        line.clear();
    }
    Ok(whole)
}

/// A line that a full disk cut short is removed, so that the next one does not run into it.
pub fn write(file: &mut File, entry: &Entry) -> io::Result<()> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    let end = file.metadata()?.len();
    file.write_all(&line).inspect_err(|_| _ = file.set_len(end))
}
