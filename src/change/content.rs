//! The bytes of a file, named by their hash and read only when they are wanted.

use std::fmt;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use sha1::{Digest, Sha1};

/// Git's name for the same bytes, so that what git already holds is recognised.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct ContentId(pub [u8; 20]);

impl ContentId {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize().into())
    }
}

impl fmt::Display for ContentId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        gix_hash::ObjectId::from(self.0).fmt(out)
    }
}

impl fmt::Debug for ContentId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// It is a hash already, so part of it will do.
impl Hash for ContentId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(&self.0[..8]);
    }
}

impl Serialize for ContentId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(gix_hash::ObjectId::from(self.0).hex_to_buf(&mut gix_hash::Kind::hex_buf()))
    }
}

impl TryFrom<String> for ContentId {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        let id = gix_hash::ObjectId::from_hex(hex.as_bytes()).ok();
        id.and_then(|id| id.as_bytes().try_into().ok()).map(Self).ok_or("not a content id")
    }
}

#[derive(Clone)]
pub struct Content {
    id: ContentId,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Memory(Arc<Vec<u8>>),
    /// In these parts of a file, one after another.
    Stored {
        file: Arc<File>,
        pieces: Arc<[Range<u64>]>,
    },
}

impl Content {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { id: ContentId::of(&bytes), source: Source::Memory(Arc::new(bytes)) }
    }

    pub fn stored(id: ContentId, file: Arc<File>, pieces: Arc<[Range<u64>]>) -> Self {
        Self { id, source: Source::Stored { file, pieces } }
    }

    pub fn id(&self) -> ContentId {
        self.id
    }

    pub fn size(&self) -> usize {
        match &self.source {
            Source::Memory(bytes) => bytes.len(),
            Source::Stored { pieces, .. } => pieces.iter().map(|piece| (piece.end - piece.start) as usize).sum(),
        }
    }

    /// Stored bytes are checked against their name: damage must never be written into a project.
    pub fn bytes(&self) -> io::Result<Arc<Vec<u8>>> {
        match &self.source {
            Source::Memory(bytes) => Ok(bytes.clone()),
            Source::Stored { file, pieces } => {
                let mut bytes = Vec::with_capacity(self.size());
                for piece in pieces.iter() {
                    let start = bytes.len();
                    bytes.resize(start + (piece.end - piece.start) as usize, 0);
                    file.read_exact_at(&mut bytes[start..], piece.start)?;
                }
                if ContentId::of(&bytes) != self.id {
                    return Err(io::Error::other("the stored copy is damaged"));
                }
                Ok(Arc::new(bytes))
            }
        }
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Content {}

impl fmt::Debug for Content {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(out)
    }
}
