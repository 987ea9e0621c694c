//! An append-only file of JSON records and content-addressed blobs.
//!
//! A record is one line. A blob is the line `#ID LENGTH`, its bytes and a newline. Keeping both in
//! one file makes a change durable with one sync, and a file cut at any byte still opens.
//!
//! Versions of a large file share space. Such a version is a blob of only its new chunks, and the
//! line `%ID [[START,END],…]`, which lists the parts of this file that make it up.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::SystemTime;

use fastcdc::v2020::FastCDC;
use parking_lot::Mutex;
use rustix::fs::{Timespec, Timestamps, UTIME_NOW};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::change::{Content, ContentId};
use crate::threads;
use crate::view::files::fault;

/// Smaller content is not worth cutting into chunks.
const LEAST_CHUNKED: usize = 32 << 10;
const LEAST_CHUNK_BYTES: usize = 2 << 10;
/// An edit costs about one chunk.
const USUAL_CHUNK_BYTES: usize = 8 << 10;
const MOST_CHUNK_BYTES: usize = 32 << 10;

/// When a record that has been appended is on the disk.
#[derive(Clone, Copy)]
pub enum Syncing {
    /// Before the call returns.
    AtOnce,
    /// Before the next one is appended. A kill loses nothing either way, and a power cut at most that record.
    Behind,
}

pub struct Log {
    file: Arc<File>,
    end: u64,
    blobs: HashMap<ContentId, Range<u64>>,
    /// The content that is made of several parts.
    assembled: HashMap<ContentId, Arc<[Range<u64>]>>,
    /// Of what has been stored since the file was opened.
    chunks: HashMap<ContentId, Range<u64>>,
    sync_behind: Option<JoinHandle<io::Result<()>>>,
    /// Of a new file, the folders that hold its name. That has to be as durable as what is written under it.
    unsynced_folders: Arc<Mutex<Vec<File>>>,
}

/// A path that survives JSON even when it is not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        path.to_str()
            .map_or_else(|| Self::Bytes(path.as_os_str().as_encoded_bytes().into()), |text| Self::Text(text.into()))
    }
}

impl From<StoredPath> for PathBuf {
    fn from(path: StoredPath) -> Self {
        match path {
            StoredPath::Text(text) => text.into(),
            StoredPath::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }
    }
}

impl Log {
    fn new(file: File) -> Self {
        Self {
            file: Arc::new(file),
            end: 0,
            blobs: HashMap::new(),
            assembled: HashMap::new(),
            chunks: HashMap::new(),
            sync_behind: None,
            unsynced_folders: Arc::default(),
        }
    }

    pub fn create(path: &Path) -> io::Result<Self> {
        fault::point()?;
        // Content may still be read from an older file of this name, so that is not cut short.
        let _ = std::fs::remove_file(path);
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)?;
        let log = Self::new(file);
        *log.unsynced_folders.lock() = path.ancestors().skip(1).take(2).map(File::open).collect::<io::Result<_>>()?;
        Ok(log)
    }

    /// `None` where there is no such file. What a crash cut short is removed if it is opened to write.
    pub fn open<R: DeserializeOwned>(path: &Path, to_write: bool) -> io::Result<Option<(Self, Vec<R>)>> {
        let mut log = match OpenOptions::new().read(true).write(to_write).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => Self::new(opened?),
        };
        let size = log.file.metadata()?.len();
        let mut reader = BufReader::new(log.file.clone());
        let mut records = Vec::new();
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let mut next = log.end + line.len() as u64;
            if let Some((id, length)) = header::<u64>(&line, b'#') {
                if length >= size.saturating_sub(next) {
                    break;
                }
                log.blobs.insert(id, next..next + length);
                reader.seek_relative(length as i64 + 1)?;
                next += length + 1;
            } else if let Some((id, pieces)) = header::<Vec<(u64, u64)>>(&line, b'%') {
                let is_inside = |&(start, end): &(u64, u64)| start <= end && end <= log.end;
                log.assembled.insert(id, pieces.into_iter().filter(is_inside).map(|(start, end)| start..end).collect());
            } else {
                match serde_json::from_slice(&line) {
                    Ok(record) => records.push(record),
                    Err(_) if next == size => break,
                    Err(error) => return Err(io::Error::other(format!("{} is damaged: {error}", path.display()))),
                }
            }
            log.end = next;
            line.clear();
        }
        if to_write && log.end < size {
            log.file.set_len(log.end)?;
        }
        Ok(Some((log, records)))
    }

    pub fn size(&self) -> u64 {
        self.end
    }

    pub fn has(&self, id: ContentId) -> bool {
        self.blobs.contains_key(&id) || self.assembled.contains_key(&id)
    }

    pub fn get(&self, id: ContentId) -> Option<Content> {
        let pieces =
            self.blobs.get(&id).map(|whole| [whole.clone()].into()).or_else(|| self.assembled.get(&id).cloned())?;
        Some(Content::stored(id, self.file.clone(), pieces))
    }

    /// Returns the same content, now read from this file. It fails if the file would grow past `limit`.
    pub fn put(&mut self, content: &Content, limit: u64) -> io::Result<Content> {
        if !self.has(content.id()) && content.size() < LEAST_CHUNKED {
            self.put_whole(&[content], limit)?;
        } else if !self.has(content.id()) {
            self.put_chunked(content, limit)?;
        }
        self.get(content.id()).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// All of them or none, with one write.
    pub fn put_whole(&mut self, contents: &[&Content], limit: u64) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut places = HashMap::new();
        for content in contents {
            if self.has(content.id()) || places.contains_key(&content.id()) {
                continue;
            }
            writeln!(bytes, "#{} {}", content.id(), content.size())?;
            let start = self.end + bytes.len() as u64;
            places.insert(content.id(), start..start + content.size() as u64);
            bytes.extend(content.bytes()?.iter());
            bytes.push(b'\n');
        }
        if !bytes.is_empty() && self.end + bytes.len() as u64 > limit {
            let advice = "this session's change store has reached store_quota_mb; raise that, or start a new session";
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, advice));
        }
        self.write(&bytes)?;
        self.blobs.extend(places);
        Ok(())
    }

    fn put_chunked(&mut self, content: &Content, limit: u64) -> io::Result<()> {
        let bytes = content.bytes()?;
        let cuts = FastCDC::new(&bytes, LEAST_CHUNK_BYTES, USUAL_CHUNK_BYTES, MOST_CHUNK_BYTES)
            .map(|chunk| &bytes[chunk.offset..chunk.offset + chunk.length]);
        let chunks: Vec<_> = cuts.map(|chunk| (ContentId::of(chunk), chunk)).collect();
        let mut fresh = Vec::new();
        let mut places_in_fresh = HashMap::new();
        for (id, chunk) in chunks.iter().filter(|(id, _)| !self.chunks.contains_key(id)) {
            places_in_fresh.entry(*id).or_insert_with(|| {
                fresh.extend_from_slice(chunk);
                (fresh.len() - chunk.len()) as u64..fresh.len() as u64
            });
        }
        let fresh = if fresh.len() == bytes.len() { content.clone() } else { Content::new(fresh) };
        self.put_whole(&[&fresh], limit)?;
        let Some(Range { start, .. }) = self.blobs.get(&fresh.id()).cloned() else { return Ok(()) };
        self.chunks.extend(places_in_fresh.into_iter().map(|(id, place)| (id, start + place.start..start + place.end)));
        if fresh == *content {
            return Ok(());
        }
        let mut pieces: Vec<Range<u64>> = Vec::new();
        for place in chunks.iter().filter_map(|(id, _)| self.chunks.get(id)) {
            match pieces.last_mut() {
                Some(last) if last.end == place.start => last.end = place.end,
                _ => pieces.push(place.clone()),
            }
        }
        let pairs: Vec<_> = pieces.iter().map(|piece| (piece.start, piece.end)).collect();
        self.write(format!("%{} {}\n", content.id(), serde_json::json!(pairs)).as_bytes())?;
        self.assembled.insert(content.id(), pieces.into());
        Ok(())
    }

    pub fn append<R: Serialize>(&mut self, records: impl IntoIterator<Item = R>) -> io::Result<()> {
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, &record)?;
            lines.push(b'\n');
            if lines.len() > 1 << 18 {
                self.write(&std::mem::take(&mut lines))?;
            }
        }
        self.write(&lines)
    }

    /// `extra` adds blobs that would be good to have, within the same sync. If the record cannot be
    /// made durable, it is removed again, so that nobody later takes it for done.
    pub fn append_durably<R: Serialize>(
        &mut self,
        record: R,
        syncing: Syncing,
        extra: impl FnOnce(&mut Self),
    ) -> io::Result<()> {
        self.wait_for_sync()?;
        let start = self.end;
        let known: HashSet<_> = self.assembled.keys().copied().collect();
        let written = self.append([record]).and_then(|()| {
            extra(self);
            match syncing {
                Syncing::AtOnce => self.sync(),
                Syncing::Behind => self.start_sync(),
            }
        });
        if written.is_err() {
            self.end = start;
            let _ = self.file.set_len(start);
            self.blobs.retain(|_, place| place.end <= start);
            self.chunks.retain(|_, place| place.end <= start);
            // Its parts may be older than its own line, which is gone.
            self.assembled.retain(|id, _| known.contains(id));
        }
        written
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        fault::point()?;
        if let Err(error) = self.file.write_all_at(bytes, self.end) {
            let _ = self.file.set_len(self.end);
            return Err(error);
        }
        self.end += bytes.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        fault::point()?;
        make_durable(&self.file, &self.unsynced_folders)
    }

    fn start_sync(&mut self) -> io::Result<()> {
        fault::point()?;
        let file = self.file.clone();
        let folders = self.unsynced_folders.clone();
        self.sync_behind = Some(threads::spawn(move || make_durable(&file, &folders))?);
        Ok(())
    }

    fn wait_for_sync(&mut self) -> io::Result<()> {
        self.sync_behind.take().and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
    }

    /// The time by the file system's own clock, which lags the system's.
    pub fn now(&self) -> io::Result<SystemTime> {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        rustix::fs::futimens(&self.file, &Timestamps { last_access: now, last_modification: now })?;
        self.file.metadata()?.modified()
    }
}

fn make_durable(file: &File, folders: &Mutex<Vec<File>>) -> io::Result<()> {
    file.sync_data()?;
    let mut folders = folders.lock();
    folders.iter().try_for_each(File::sync_all)?;
    folders.clear();
    Ok(())
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.wait_for_sync();
    }
}

/// A line such as `#ID 12`.
fn header<T: DeserializeOwned>(line: &[u8], sign: u8) -> Option<(ContentId, T)> {
    let (id, rest) = std::str::from_utf8(line.strip_prefix(&[sign])?).ok()?.split_once(' ')?;
    Some((id.to_owned().try_into().ok()?, serde_json::from_str(rest).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(lines: usize, edited: usize) -> Content {
        let line = |at: usize| format!("{} {}\n", if at == edited { "edited" } else { "line" }, at * 7919);
        Content::new((0..lines).map(line).collect::<String>().into())
    }

    #[test]
    fn a_log_cut_at_any_byte_opens_and_goes_on() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("log");
        let contents = [Content::new(b"two\n#lines".into()), numbered(12_000, 1), numbered(12_000, 2000)];
        let mut log = Log::create(&path).unwrap();
        let mut ends = Vec::new();
        for content in &contents {
            log.append([1]).and_then(|()| log.put(content, u64::MAX)).unwrap();
            ends.push(log.size() as usize);
        }
        let whole = std::fs::read(&path).unwrap();
        assert!(whole.len() < contents[1].size() * 3 / 2, "the two versions do not share");
        let near_an_end = |cut: &usize| ends.iter().any(|end| end.abs_diff(*cut) < 120);
        for cut in (0..=whole.len()).filter(near_an_end).step_by(13) {
            std::fs::write(&path, &whole[..cut]).unwrap();
            let (mut log, before) = Log::open::<u8>(&path, true).unwrap().unwrap();
            for content in &contents {
                assert_eq!(log.put(content, u64::MAX).unwrap().bytes().unwrap(), content.bytes().unwrap());
            }
            log.append([3]).unwrap();
            assert_eq!(Log::open::<u8>(&path, false).unwrap().unwrap().1, [before, vec![3]].concat());
        }
    }
}
