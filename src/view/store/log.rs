//! An append-only file of JSON records and content-addressed blobs.
//!
//! A record is one line. A blob is the line `#ID LENGTH`, its bytes and a newline. Keeping both in
//! one file makes a change durable with one sync, and a file cut at any byte still opens.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::change::{Content, ContentId};
use crate::view::files::fault;

pub struct Log {
    file: Arc<File>,
    end: u64,
    blobs: HashMap<ContentId, (u64, usize)>,
    quota: u64,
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
    pub fn create(path: &Path, quota: u64) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(true).mode(0o600).open(path)?;
        // The name has to be as durable as what is written under it.
        for folder in path.ancestors().skip(1).take(2) {
            File::open(folder)?.sync_all()?;
        }
        Ok(Self { file: Arc::new(file), end: 0, blobs: HashMap::new(), quota })
    }

    /// `None` where there is no such file. Without a quota it is opened for reading only.
    pub fn open<R: DeserializeOwned>(path: &Path, quota: Option<u64>) -> io::Result<Option<(Self, Vec<R>)>> {
        let file = match OpenOptions::new().read(true).write(quota.is_some()).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => Arc::new(opened?),
        };
        let (size, mut reader) = (file.metadata()?.len(), BufReader::new(file.clone()));
        let mut log = Self { file, end: 0, blobs: HashMap::new(), quota: quota.unwrap_or_default() };
        let (mut records, mut line) = (Vec::new(), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let mut next = log.end + line.len() as u64;
            if let Some((id, length)) = blob_header(&line) {
                if length as u64 >= size.saturating_sub(next) {
                    break;
                }
                log.blobs.insert(id, (next, length));
                reader.seek_relative(length as i64 + 1)?;
                next += length as u64 + 1;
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
        if quota.is_some() && log.end < size {
            log.file.set_len(log.end)?;
        }
        Ok(Some((log, records)))
    }

    pub fn get(&self, id: ContentId) -> Option<Content> {
        self.blobs.get(&id).map(|&(offset, length)| Content::stored(id, self.file.clone(), offset, length))
    }

    /// Returns the same content, now read from this file.
    pub fn put(&mut self, content: &Content) -> io::Result<Content> {
        if let Some(stored) = self.get(content.id()) {
            return Ok(stored);
        }
        if self.end + content.size() as u64 > self.quota {
            let advice = "this session's change store has reached store_quota_mb; raise that, or start a new session";
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, advice));
        }
        let header = format!("#{} {}\n", content.id(), content.size());
        let offset = self.end + header.len() as u64;
        self.write(&[header.as_bytes(), &content.bytes()?, b"\n"].concat())?;
        self.blobs.insert(content.id(), (offset, content.size()));
        Ok(Content::stored(content.id(), self.file.clone(), offset, content.size()))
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

    /// If it cannot be made durable, it is removed again, so that nobody later takes it for done.
    pub fn append_durably<R: Serialize>(&mut self, record: R) -> io::Result<()> {
        let start = self.end;
        let written = self.append([record]).and_then(|()| self.sync());
        if written.is_err() {
            self.end = start;
            let _ = self.file.set_len(start);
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

    fn sync(&self) -> io::Result<()> {
        fault::point()?;
        self.file.sync_data()
    }

    /// The time of the last write by the file system's own clock, which lags the system's.
    pub fn written_at(&self) -> io::Result<SystemTime> {
        self.file.metadata()?.modified()
    }
}

fn blob_header(line: &[u8]) -> Option<(ContentId, usize)> {
    let (id, length) = std::str::from_utf8(line.strip_prefix(b"#")?).ok()?.trim_end().split_once(' ')?;
    Some((id.to_owned().try_into().ok()?, length.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_cut_at_any_byte_opens_and_goes_on() {
        let scratch = tempfile::tempdir().unwrap();
        let (path, content) = (scratch.path().join("log"), Content::new(b"two\n#lines".into()));
        let mut log = Log::create(&path, 1000).unwrap();
        log.append([1]).and_then(|()| log.put(&content)).and_then(|_| log.append([2])).unwrap();
        let whole = std::fs::read(&path).unwrap();
        for cut in 0..=whole.len() {
            std::fs::write(&path, &whole[..cut]).unwrap();
            let (mut log, before) = Log::open::<u8>(&path, Some(1000)).unwrap().unwrap();
            assert_eq!(log.put(&content).unwrap().bytes().unwrap(), content.bytes().unwrap());
            log.append([3]).unwrap();
            assert_eq!(Log::open::<u8>(&path, None).unwrap().unwrap().1, [before, vec![3]].concat());
        }
    }
}
