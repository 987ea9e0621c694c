//! What a model or a user writes, and a journal that is read back.

use serde_json::json;

use super::claims::claims;
use super::history::History;
use super::{assertions, mentions, prose};
use crate::change::{Change, Node};
use crate::fuzz::{Target, texts};
use crate::journal::read_lines;
use crate::journal::replay::Replay;
use crate::protocol::{Message, ToolSpec};

pub const WORDS: Target = Target {
    seeds: &[
        b"I didn't touch the docs \xe2\x80\x94 but all 12/12 tests pass, and `cargo clippy` is clean!\n- \xe2\x9c\x85 build",
        b"See @\"a b.txt\", @c\\ d and '/tmp/Shot 1 AM.png' or file:///a%20b.jpg $'\\303\\u00e9.gif'",
        b"<think>a</think>Calling: {\"name\": \"search\", \"arguments\": {\"path\": \"a\"}}",
        b"def test_a():\n    assert f(1,\n      \"a)\") == 2  # b\n\x1e@skip\ndef test_a():\n    expect(a).toBe(1);\n",
    ],
    run: |input| {
        let [text, later] = texts(input);
        claims(&text);
        assert_eq!(claims(&format!("```\n{}\n```", text.replace('`', ""))), []);
        mentions::find(&text);
        let schema = json!({"properties": {"path": {}}});
        let tools = [ToolSpec { name: "search".into(), description: String::new(), schema }];
        prose::holds_a_call(&text, &tools);
        prose::is_only_a_call(&text, &tools);
        for name in ["test_a.py", "a.rs"] {
            assertions::weakened(&[Change::new(name, Node::file(0o644, &*text), Node::file(0o644, &*later))]);
        }
    },
};

pub const JOURNALS: Target = Target {
    seeds: &[
        include_bytes!("../../tests/fixtures/format-1/journal.jsonl"),
        br#"{"task":{"task":1,"text":"a"}}
{"message":{"user":{"text":"a"}}}
{"message":{"assistant":{"origin":"","parts":[{"call":{"id":"a","name":"f","arguments":"{}"}}]}}}
{"message":{"results":[{"id":"a","tool":"f","text":"b","status":"ok"}]}}
{"compacted":{"trim":{"before":3,"most":0}}}
{"compacted":{"remove_images":{"which":{"start":0,"end":1},"why":"c"}}}
{"compacted":{"summary":{"before":1,"turn":{"text":"d"}}}}
{"task":{"task":2,"text":"e"}}
{"rewind":2}
{"note":"f"}
"#,
    ],
    run: |input| {
        let mut entries = Vec::new();
        let _ = read_lines(input, |entry| {
            entries.push(entry);
            true
        });
        // A provider refuses a history in which a call lacks its result, or a result its call.
        let mut open = Vec::new();
        for message in History::of(&mut Replay::of(entries)).messages() {
            let answered: Vec<_> = match message {
                Message::Results(results) => results.iter().map(|result| result.id.clone()).collect(),
                _ => Vec::new(),
            };
            assert_eq!(answered, std::mem::take(&mut open));
            if let Message::Assistant(reply) = message {
                open.extend(reply.calls().map(|call| call.id.clone()));
            }
        }
        assert!(open.is_empty());
    },
};
