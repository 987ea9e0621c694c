//! Files, pages and terminal output, and edits of files and notebooks.

use super::encoding::Document;
use super::replace::replace;
use super::visible::{visible, without_colours};
use super::{html, lines, notebook, terminal};
use crate::fuzz::{Target, texts};

pub const DOCUMENTS: Target = Target {
    seeds: &[
        b"\xff\xfea\0\r\0\n\0=\xd8\0\xde",
        b"le caf\xe9 \xe6\x97\xa5\xe6\x9c\xac\r",
        b"\x1b[31mab\x08c\r\x1b[2K\x1b7d\n\x1b[2A\x1b[3;4H\x1b[2P\x1b[@\x1b8\x1b[2J\x1b]0;a\x07",
        b"<table><tr><td><div a='>'><b>a</b></div></table><br/>",
    ],
    run: |input| {
        if let Some(document) = Document::decode(input) {
            assert_eq!(document.encoding.encode(&document.text).as_deref(), Ok(input));
        }
        assert!(!terminal::render(input).contains(['\x1b', '\r']));

        let [text] = texts(input);
        assert_eq!(lines::split(&text).concat(), text);
        assert!(!visible(&text).contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)));
        assert!(without_colours(&text).len() <= text.len());
        assert!(html::with_bounded_depth(&text).len() <= text.len());
    },
};

/// The file, the old text and the new.
pub const EDITS: Target = Target {
    seeds: &[
        b"fn a() {\n    let s = \"\xc3\xa9\";  \n\n\tif x {\n\t\ty();\n\t}\n}\n\x1e  if x {\n    y();\n  }\x1e  z();\n    w();",
        b"one\r\n  two \xe2\x80\x982\xe2\x80\x99\r\nthree\rfour\x1etwo '2' \nthree\x1etwo '3'\nfive",
        b"a a\r\n\x1ea\x1eb\nc",
    ],
    run: |input| {
        const FIRST: &str = "§ \r\n";
        const LAST: &str = "\n¶\t";
        let [middle, old, new] = texts(input);
        if old.trim().is_empty() || old.contains(['§', '¶']) {
            return;
        }
        let file = [FIRST, &middle, LAST].concat();
        for all in [false, true] {
            let Ok(replaced) = replace(&file, &old, &new, all) else { continue };
            assert!(replaced.text.starts_with('§') && replaced.text.ends_with("¶\t"), "{:?}", replaced.text);
            // A lone CR and an LF that come to stand side by side read as one ending.
            if replaced.exact && !middle.replace("\r\n", "").contains('\r') {
                let [file, old, new] = [&file, &old, &new].map(|text| lines::to_lf(text));
                assert_eq!(lines::to_lf(&replaced.text), file.replace(&old, &new));
            }
        }
    },
};

pub const NOTEBOOKS: Target = Target {
    seeds: &[
        b"{\"cells\":[{\"cell_type\":\"code\",\"source\":[\n \"a = 1\\n\",\n \"b\"\n],\"outputs\":[{\"output_type\":\"stream\",\
          \"text\":[\"1\"]},{\"data\":{\"image/png\":\"A\",\"text/plain\":\"c\"}}]},\
          {\"cell_type\":\"markdown\",\"source\":\"d;base64,AA\"}]}\x1ea = 1\nb\x1ee",
        b"{\"cells\":[{\"cell_type\":\"code\",\"source\":[],\"outputs\":[{\"output_type\":\"error\",\"traceback\":[\"f\"]}]}]}\
          \x1ecode\x1eraw",
    ],
    run: |input| {
        let [file, old, new] = texts(input);
        if notebook::as_cells(&file, &str::to_owned).is_none() || old.is_empty() {
            return;
        }
        for all in [false, true] {
            if let Ok(replaced) = notebook::replace(&file, &old, &new, all) {
                serde_json::from_str::<serde::de::IgnoredAny>(&replaced.text).unwrap();
            }
        }
    },
};
