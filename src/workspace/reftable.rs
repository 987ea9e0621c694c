//! Reads a ref from git's reftable format, in which the file `HEAD` is only a stand-in.

use std::fs::{File, read_to_string};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

#[derive(Debug, PartialEq)]
pub enum Ref {
    Deleted,
    /// In hexadecimal.
    Id(String),
    Names(String),
}

/// `folder` holds the tables.
pub fn find(folder: &Path, name: &str) -> Option<Ref> {
    let tables = read_to_string(folder.join("tables.list")).ok()?;
    // A newer table comes later, and holds only what has changed.
    let mut paths = tables.lines().rev().map(|name| folder.join(name)).filter(|path| path.is_file());
    paths.find_map(|path| find_in(BufReader::new(File::open(path).ok()?), name))
}

/// The blocks of refs come first, and the refs are sorted by name.
pub fn find_in(mut table: impl BufRead, wanted: &str) -> Option<Ref> {
    let mut header = [0; 24];
    table.read_exact(&mut header).ok()?;
    let (mut header_bytes, id_bytes) = match &header[..5] {
        b"REFT\x01" => (24, 20),
        b"REFT\x02" => {
            let mut hash = [0; 4];
            table.read_exact(&mut hash).ok()?;
            (28, if &hash == b"s256" { 32 } else { 20 })
        }
        _ => return None,
    };
    loop {
        // Zeros may fill the block before it to a fixed size.
        let kind = table.by_ref().bytes().map_while(Result::ok).find(|&byte| byte != 0)?;
        let mut length = [0; 4];
        table.read_exact(&mut length[1..]).ok().filter(|()| kind == b'r')?;
        // The first block's length counts from the start of the file.
        let length = u64::from(u32::from_be_bytes(length)).checked_sub(std::mem::take(&mut header_bytes) + 4)?;
        let mut block = Vec::new();
        table.by_ref().take(length).read_to_end(&mut block).ok()?;
        // It ends in an index of three bytes an entry, and their count.
        let (block, count) = block.split_last_chunk()?;
        let mut records = &block[..block.len().checked_sub(3 * usize::from(u16::from_be_bytes(*count)))?];
        let mut name = Vec::new();
        while !records.is_empty() {
            let found = next_ref(&mut records, &mut name, id_bytes)?;
            if name.as_slice() >= wanted.as_bytes() {
                return (name == wanted.as_bytes()).then_some(found);
            }
        }
    }
}

/// `name` is that of the ref before it, and becomes its own.
fn next_ref(records: &mut &[u8], name: &mut Vec<u8>, id_bytes: usize) -> Option<Ref> {
    // A name is stored as how much of the last one it keeps, and the rest.
    name.truncate(number(records)?);
    let length_and_kind = number(records)?;
    name.extend_from_slice(records.split_off(..length_and_kind >> 3)?);
    let _update_index = number(records)?;
    match length_and_kind & 7 {
        0 => Some(Ref::Deleted),
        // A second id is what a tag leads to.
        ids @ (1 | 2) => {
            let id = &records.split_off(..ids * id_bytes)?[..id_bytes];
            let digits = id.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            digits.map(|digit| char::from_digit(digit.into(), 16)).collect::<Option<_>>().map(Ref::Id)
        }
        3 => {
            let length = number(records)?;
            Some(Ref::Names(String::from_utf8_lossy(records.split_off(..length)?).into()))
        }
        _ => None,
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
    use crate::workspace::repository::Repository;

    const ID: &[u8] = &[0xfd; 20];
    const ON_A_BRANCH: &[u8] = b"\x00\x23HEAD\x03\x11refs/heads/feat/x";

    fn table(records: &[&[u8]]) -> Vec<u8> {
        let block = [&records.concat()[..], b"\x00\x00\x1c\x00\x01"].concat();
        let length = (28 + block.len() as u32).to_be_bytes();
        [&b"REFT\x01"[..], &[0; 19], b"r", &length[1..], &block, b"g and the log"].concat()
    }

    /// With git's stand-in for `HEAD`.
    fn repository_with(tables: &[Vec<u8>]) -> (tempfile::TempDir, Repository) {
        let top = tempfile::tempdir().unwrap();
        let git_dir = top.path().join(".git");
        let folder = git_dir.join("reftable");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(git_dir.join("HEAD"), "ref: refs/heads/.invalid\n").unwrap();
        let mut list = String::new();
        for (at, table) in tables.iter().enumerate() {
            std::fs::write(folder.join(format!("{at}.ref")), table).unwrap();
            list.push_str(&format!("{at}.ref\n"));
        }
        std::fs::write(folder.join("tables.list"), list).unwrap();
        let repository = Repository { top: top.path().into(), common_dir: git_dir.clone(), git_dir };
        (top, repository)
    }

    #[test]
    fn the_newest_table_that_has_head_decides() {
        let switched = table(&[b"\x00\x80\x01CHERRY_PICK_HEAD\x00", ID, ON_A_BRANCH]);
        let committed = table(&[b"\x00\x80\x09refs/heads/feat/x\x02", ID]);
        let detached = table(&[b"\x00\x21HEAD\x00", ID]);
        let head_of = |tables: &[Vec<u8>]| {
            let (_top, repository) = repository_with(tables);
            (repository.branch(), repository.head_commit())
        };
        let (branch, commit) = (Some("feat/x".to_owned()), Some("fd".repeat(20)));
        assert_eq!(head_of(&[detached.clone(), switched.clone(), committed]), (branch.clone(), commit.clone()));
        assert_eq!(head_of(&[switched.clone(), detached]), (None, commit));
        assert_eq!(head_of(&[switched]), (branch, None));
    }

    #[test]
    fn a_ref_is_found_in_a_later_block() {
        let first = table(&[ON_A_BRANCH]);
        let records = [b"\x00\x80\x09refs/heads/feat/x\x02", ID, b"\x00\x00\x04\x00\x01"].concat();
        let opening = [b'r', 0, 0, 4 + records.len() as u8];
        for padding in [&[][..], &[0; 90]] {
            let both = [first.strip_suffix(b"g and the log").unwrap(), padding, &opening, &records].concat();
            assert_eq!(find_in(&both[..], "refs/heads/feat/x"), Some(Ref::Id("fd".repeat(20))));
            assert_eq!(find_in(&both[..], "refs/heads/a"), None);
        }
    }

    #[test]
    fn a_damaged_table_is_no_reason_to_panic() {
        let whole = table(&[ON_A_BRANCH]);
        let head_in = |table: &[u8]| find_in(table, "HEAD");
        assert!(head_in(&whole[..]).is_some() && head_in(&whole[..30]).is_none());
        for at in 0..whole.len() {
            head_in(&whole[..at]);
            head_in(&[&whole[..at], &[0xff; 12], &whole[at..]].concat()[..]);
        }
    }
}
