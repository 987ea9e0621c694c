//! Reads `HEAD` from git's reftable format, in which the file of that name is only a stand-in.

use std::fs::{File, read_to_string};
use std::io::Read;
use std::path::Path;

enum Head {
    /// Detached, or deleted.
    Unnamed,
    Names(String),
}

/// The ref that `HEAD` points to. `folder` holds the tables.
pub fn head_target(folder: &Path) -> Option<String> {
    let tables = read_to_string(folder.join("tables.list")).ok()?;
    // A newer table comes later, and holds only what has changed.
    let mut paths = tables.lines().rev().map(|name| folder.join(name)).filter(|path| path.is_file());
    match paths.find_map(|path| head_in(File::open(path).ok()?))? {
        Head::Names(target) => Some(target),
        Head::Unnamed => None,
    }
}

/// Refs are sorted by name, so `HEAD` is in the first block, before all under `refs/`.
fn head_in(mut table: impl Read) -> Option<Head> {
    let mut header = [0; 24];
    table.read_exact(&mut header).ok()?;
    let (header_bytes, id_bytes) = match &header[..5] {
        b"REFT\x01" => (24, 20),
        b"REFT\x02" => {
            let mut hash = [0; 4];
            table.read_exact(&mut hash).ok()?;
            (28, if &hash == b"s256" { 32 } else { 20 })
        }
        _ => return None,
    };
    let mut opening = [0; 4];
    table.read_exact(&mut opening).ok()?;
    let [b'r', high, middle, low] = opening else { return None };
    // The first block's length counts from the start of the file.
    let length = u64::from(u32::from_be_bytes([0, high, middle, low])).checked_sub(header_bytes + 4)?;
    let mut block = Vec::new();
    table.take(length).read_to_end(&mut block).ok()?;
    // It ends in an index of three bytes an entry, and their count.
    let (block, count) = block.split_last_chunk()?;
    let end = block.len().checked_sub(3 * usize::from(u16::from_be_bytes(*count)))?;
    head_among(&block[..end], id_bytes)
}

fn head_among(mut records: &[u8], id_bytes: usize) -> Option<Head> {
    let mut name = Vec::new();
    loop {
        // A name is stored as how much of the last one it keeps, and the rest.
        name.truncate(number(&mut records)?);
        let length_and_kind = number(&mut records)?;
        name.extend_from_slice(records.split_off(..length_and_kind >> 3)?);
        let _update_index = number(&mut records)?;
        let head = match length_and_kind & 7 {
            ids @ 0..=2 => {
                records.split_off(..ids * id_bytes)?;
                Head::Unnamed
            }
            3 => {
                let length = number(&mut records)?;
                Head::Names(String::from_utf8_lossy(records.split_off(..length)?).into())
            }
            _ => return None,
        };
        if name == b"HEAD" {
            return Some(head);
        }
    }
}

/// git's varint, in which each further byte also adds one.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &[u8] = &[0xfd; 20];
    const ON_A_BRANCH: &[u8] = b"\x00\x23HEAD\x03\x11refs/heads/feat/x";

    fn table(records: &[&[u8]]) -> Vec<u8> {
        let block = [&records.concat()[..], b"\x00\x00\x1c\x00\x01"].concat();
        let length = (28 + block.len() as u32).to_be_bytes();
        [&b"REFT\x01"[..], &[0; 19], b"r", &length[1..], &block, b"g and the log"].concat()
    }

    fn target(tables: &[Vec<u8>]) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let mut list = String::new();
        for (at, table) in tables.iter().enumerate() {
            std::fs::write(folder.path().join(format!("{at}.ref")), table).unwrap();
            list.push_str(&format!("{at}.ref\n"));
        }
        std::fs::write(folder.path().join("tables.list"), list).unwrap();
        head_target(folder.path())
    }

    #[test]
    fn the_newest_table_that_has_head_decides() {
        let switched = table(&[b"\x00\x80\x01CHERRY_PICK_HEAD\x00", ID, ON_A_BRANCH]);
        let committed = table(&[b"\x00\x80\x09refs/heads/feat/x\x02", ID]);
        let detached = table(&[b"\x00\x21HEAD\x00", ID]);
        assert_eq!(target(&[detached.clone(), switched.clone(), committed]).as_deref(), Some("refs/heads/feat/x"));
        assert_eq!(target(&[switched, detached]), None);
    }

    #[test]
    fn a_damaged_table_is_no_reason_to_panic() {
        let whole = table(&[ON_A_BRANCH]);
        assert!(head_in(&whole[..]).is_some() && head_in(&whole[..30]).is_none());
        for at in 0..whole.len() {
            head_in(&whole[..at]);
            head_in(&[&whole[..at], &[0xff; 12], &whole[at..]].concat()[..]);
        }
    }
}
