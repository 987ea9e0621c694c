//! Pairs each deleted file with the added one that is the same.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::change::Node;
use crate::protocol::{Blob, Diff};

/// The other end of each move, by either end.
#[derive(Default)]
pub struct Moves(HashMap<PathBuf, PathBuf>);

impl Moves {
    pub fn among(files: &[Diff]) -> Self {
        let identity = |node: Node<Blob>| match node {
            Node::File { mode, content } if content.size > 0 => Some((mode, content.id)),
            _ => None,
        };
        let mut moves = HashMap::new();
        // Of several equal files, those that keep their name belong together.
        for is_by_name in [true, false] {
            let key = |change: &Diff, node| {
                Some((identity(node)?, change.path().file_name().filter(|_| is_by_name).map(ToOwned::to_owned)))
            };
            let unpaired: Vec<_> = files.iter().filter(|change| !moves.contains_key(change.path())).collect();
            let mut deleted: HashMap<_, Vec<&Path>> = HashMap::new();
            for change in unpaired.iter().rev().filter(|change| change.after().is_absent()) {
                if let Some(key) = key(change, change.before()) {
                    deleted.entry(key).or_default().push(change.path());
                }
            }
            for change in unpaired.iter().filter(|change| change.before().is_absent()) {
                if let Some(from) = key(change, change.after()).and_then(|key| deleted.get_mut(&key)?.pop()) {
                    moves.insert(from.to_owned(), change.path().to_owned());
                    moves.insert(change.path().to_owned(), from.to_owned());
                }
            }
        }
        Self(moves)
    }

    pub fn other_end(&self, path: &Path) -> Option<&Path> {
        self.0.get(path).map(PathBuf::as_path)
    }
}
