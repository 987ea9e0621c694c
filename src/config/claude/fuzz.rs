//! Guidance, commands and permissions from `.claude`.

use std::path::Path;

use serde_json::json;

use super::permissions::{Anchors, Permissions};
use super::{arguments, imports};
use crate::config::{Dirs, Rule, front_matter};
use crate::fuzz::{Target, texts};

pub const FILES: Target = Target {
    seeds: &[
        b"---\ndescription: Use when: a\narguments: &x [a, b]\npaths:\n  - **/*.{rs,md}\nb: *x\n---\n\
          Fix $ARGUMENTS[0], $1 and \\$a. !`ls` See @docs/a\\ b.md, not `@c`.\x1eone 'two words'",
        b"Bash(npm run test:*)",
        b"Read(~/../.ssh/**)",
        b"Edit(/caf\xc3\xa9/*.rs)",
        b"WebFetch(domain:a.example)",
        b"mcp__a*__b",
    ],
    run: |input| {
        let [text, typed] = texts(input);
        let (fields, body) = front_matter::read(&text);
        assert!(text.ends_with(body));
        let names = fields.map(|fields| fields.list("arguments")).unwrap_or_default();
        arguments::fill(body, &typed, &names);
        imports::find(&text);

        let root = Path::new("/var/project");
        let dirs = Dirs { home: "/home/someone".into(), config: "/nowhere".into(), state: "/nowhere".into() };
        let anchors = Anchors { root, base: root, source: root, dirs: &dirs, servers: vec!["a"] };
        let permissions = Permissions::read(&json!({"allow": text, "deny": text}), &anchors);
        // A restriction whose pattern cannot be read would bind nothing, and say nothing.
        for rule in permissions.deny.iter().filter(|rule| [Rule::READ, Rule::EDIT].contains(&&*rule.tool)) {
            assert!(rule.pattern.is_none() || rule.paths().is_some(), "{rule}");
        }
    },
};
