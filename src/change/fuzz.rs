//! Three versions of a file: the base and two that were made from it.

use super::merge::{marked, merge, merge_unseen, step_without};
use super::{Change, LineSet, Node, hunks, patch};
use crate::fuzz::{Target, parts};

pub const MERGES: Target = Target {
    seeds: &[
        b"a\nb\nc\nd\ne\n\x1ea\nB\nc\nd\ne\n\x1ea\nb\nc\nd\nE\nf",
        b"a\r\nb\rc\x1ea\r\nx\r\nb\x1ea\r\ny\r\nb\rc\n",
        b"\xff\xfea\0\n\0b\0\n\0\x1e\xff\xfeA\0\n\0b\0\n\0\x1e\xff\xfea\0\n\0b\0\n\0c\0",
        b"\xef\xbb\xbfa\n\x1e\xef\xbb\xbfb\na\n\x1e",
    ],
    run: |input| {
        let versions = parts::<3>(input);
        let [base, one, other] = versions.map(|bytes| Node::file(0o644, bytes));
        let merged = merge(&base, &one, &other);
        assert_eq!(merged, merge(&base, &other, &one));
        let unseen = merge_unseen(&base, &one, &other);
        assert!(unseen.is_none() || unseen == merged);
        marked(Some(&base), &one, &other);
        marked(None, &one, &other);

        let change = Change::new("a", base.clone(), one);
        patch::write(&mut Vec::new(), &change).unwrap();
        let edits = hunks::edits(&hunks::split(versions[0]), &hunks::split(versions[1]));
        assert_eq!(change.without(&[]).unwrap().after, change.after);
        assert_eq!(change.without(&edits).unwrap().after, change.before);
        let first = LineSet::of(&edits[..edits.len().min(1)]).with_partners(&edits).parts(&edits);
        let _ = step_without(&change, &Change::new("a", base, other), &first);
    },
};
