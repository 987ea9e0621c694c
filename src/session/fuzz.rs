//! Outside text in an exported session.

use pulldown_cmark::{Event, Parser, Tag};

use super::inert::{fenced, phrase, prose, quotation};
use crate::fuzz::{Target, texts};

pub const MARKDOWN: Target = Target {
    seeds: &[
        b"# a *b*\nc\n===\n<div>\n![d](e) <f> &#x202e;\n\n[g]: h\n[^i]: j\n",
        b"1. a\n   > ```\n   > b\n\n| `c|<d>` |\n|-|\n<!-- \xc3\xa9\r\n~~~",
    ],
    run: |input| {
        let [text] = texts(input);
        for block in [prose(&text), quotation(&text), fenced(&text), phrase(&text)] {
            let document = format!("{block}\n\n# Next\n");
            let is_active = |event: &Event| {
                matches!(
                    event,
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Heading { .. })
                )
            };
            let active: Vec<_> = Parser::new(&document).filter(is_active).collect();
            assert!(matches!(active[..], [Event::Start(Tag::Heading { .. })]), "{document:?}");
        }
    },
};
