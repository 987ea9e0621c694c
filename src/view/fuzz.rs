//! A change store that is read back, and a repository's settings after a command.

use super::Record;
use super::track::git_settings::{Owner, cleaned};
use crate::fuzz::{Target, parts, texts};
use crate::git::Address;
use crate::git::config::GitConfig;
use crate::journal::CHANGES;
use crate::protocol::Scope;

pub const LOGS: Target = Target {
    seeds: &[
        include_bytes!("../../tests/fixtures/format-1/changes.log"),
        br#"{"format":2}
#5626abf0f72e58d7a153368ba57db4c673c0e171 4
one

%f719efd430d52bcfc8566a43b2eb655688d38871 [[57,59],[59,61]]
{"step":{"cause":{"call":{"task":1,"id":"a"}},"changes":[{"path":[255],"before":{"folder":{"mode":493}},"after":{"link":{"target":"f719efd430d52bcfc8566a43b2eb655688d38871"}}}]}}
{"settled":{"untouched":["b"]}}
"#,
    ],
    run: |input| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(CHANGES), input).unwrap();
        let Ok(record) = Record::peek(folder.path()) else { return };
        for change in record.changes(&Scope::Session) {
            change.line_counts();
        }
    },
};

/// Before the command, and after it.
pub const GIT_SETTINGS: Target = Target {
    seeds: &[
        b"[core]\n\tbare\n\thooksPath = a ; b\n[remote \"o\\\"\"]\n\turl = me@[::1]:a\n\
          \x1e\xef\xbb\xbf[core] editor = \"a\\n\" \\\n b\r\n[user]\n\tname = c\n[remote.o]\npushurl=ext::sh",
        b"ssh://me@a.example:22/b\x1e[alias]\n\ta = !b\n[color]\nui\\",
    ],
    run: |input| {
        let [address, _] = texts(input);
        if let Some(Address::Ssh(address)) = Address::parse(&address) {
            assert!(!address.destination.starts_with('-'));
        }
        let [before, now] = parts(input);
        let owner = Owner { is_new: false, allows_work_tree: &|_| false, named: &[] };
        if let Some(kept) = cleaned(before, now, &owner) {
            assert_eq!(cleaned(before, &kept, &owner), None, "{}", kept.escape_ascii());
            assert!(GitConfig::parse(&kept).is_whole() || kept == before);
        }
    },
};
