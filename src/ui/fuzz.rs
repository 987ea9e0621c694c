//! A model's answer, drawn as it streams.

use super::markdown::Markdown;
use crate::fuzz::{Target, cuts, texts};

pub const MARKDOWN: Target = Target {
    seeds: &[
        b"Title\n===\n\n**a** `b` __c__ [d](e) \xe6\x97\xa5\xe6\x9c\xac\n\n9. one\n   - [x] deep\n\n> f\n\n<g>\n***",
        b"| a | b |\n|--:|---|\n| 1 | long words here |\n\n```\n\ta\x1b\n```\n    b\n",
    ],
    run: |input| {
        let [text] = texts(input);
        let width = 1 + input.len() % 40;
        let mut whole = Markdown::default();
        whole.update(&text, width);
        for row in &whole.rows {
            assert!(!row.to_string().contains(char::is_control), "{:?}", row.to_string());
        }
        let mut streamed = Markdown::default();
        for end in cuts(&text) {
            streamed.update(&text[..end], width);
        }
        assert_eq!(streamed.rows, whole.rows);
    },
};
