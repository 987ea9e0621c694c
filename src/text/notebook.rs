//! A Jupyter notebook as cells: shown without its JSON and base 64, and edited as it is shown.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::replace::{self, Mismatch, Replaced};
use super::{lines, visible};

/// Of one output: half from its start, and half from its end.
const MOST_OUTPUT_BYTES: usize = 3000;
/// In the text that an edit is matched against, these stand for the lines that are no source.
const HEADING: &str = "\u{1}\n";
const OUTPUT_LINE: &str = "\u{2}\n";

type Mask<'a> = &'a dyn Fn(&str) -> String;

pub fn is_named(name: impl AsRef<Path>) -> bool {
    name.as_ref().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("ipynb"))
}

/// `None` for what is no notebook of format 4, or has no cells.
/// `mask` sees each output before it is cut, because half of a secret would not be recognised.
pub fn as_cells(file: &str, mask: Mask) -> Option<String> {
    let mut text = String::new();
    for (at, cell) in cells(file, mask)?.iter().enumerate() {
        text += &format!("[cell {}: {}]\n{}\n{}", at + 1, cell.kind, without_base64(&cell.source), cell.outputs);
    }
    Some(text)
}

/// Replaces text in the cells' sources, with the line numbers of `as_cells`. Text that is in no source is
/// looked for in the JSON, which is what a search shows.
pub fn replace(file: &str, old: &str, new: &str, all: bool) -> Result<Replaced, Mismatch> {
    let Some(cells) = cells(file, &str::to_owned) else { return replace::replace(file, old, new, all) };
    let sources: String = cells.iter().map(|cell| format!("{HEADING}{}", cell.editable())).collect();
    match replace::replace(&sources, old, new, all) {
        Ok(replaced) => match with_sources(file, &cells, &replaced.text) {
            Some(text) => Ok(Replaced { text, ..replaced }),
            None => Err(Mismatch::Missing { nearest: 0..0 }),
        },
        Err(missing @ Mismatch::Missing { .. }) => {
            let is_json = |replaced: &Replaced| serde_json::from_str::<&RawValue>(&replaced.text).is_ok();
            replace::replace(file, old, new, all).ok().filter(is_json).ok_or(missing)
        }
        Err(ambiguous) => Err(ambiguous),
    }
}

struct Cell {
    kind: String,
    source: String,
    /// Where the file has the source's JSON.
    place: Range<usize>,
    /// As they are shown, in whole lines.
    outputs: String,
}

impl Cell {
    fn editable(&self) -> String {
        format!("{}\n{}", self.source, OUTPUT_LINE.repeat(lines::split(&self.outputs).len()))
    }
}

fn cells(file: &str, mask: Mask) -> Option<Vec<Cell>> {
    #[derive(Deserialize)]
    struct Stored<'a> {
        #[serde(borrow)]
        cells: Vec<BTreeMap<String, &'a RawValue>>,
    }
    let stored: Stored = serde_json::from_str(file).ok()?;
    let mut cells = Vec::new();
    for fields in &stored.cells {
        let field = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let json = fields.get("source")?.get();
        let start = json.as_ptr().addr() - file.as_ptr().addr();
        let outputs = field("outputs").unwrap_or_default();
        cells.push(Cell {
            kind: field("cell_type")?.as_str()?.replace(['\r', '\n'], " "),
            source: joined(&field("source")?),
            place: start..start + json.len(),
            outputs: outputs.as_array().into_iter().flatten().map(|output| shown_output(output, mask)).collect(),
        });
    }
    (!cells.is_empty()).then_some(cells)
}

/// The format lets any text be a string or a list of them.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(pieces) => pieces.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn shown_output(output: &Value, mask: Mask) -> String {
    let data = &output["data"];
    let kinds = data.as_object().into_iter().flat_map(|data| data.keys());
    let unshown: Vec<_> = kinds.map(String::as_str).filter(|&kind| kind != "text/plain").collect();
    let (heading, text) = match output["output_type"].as_str() {
        Some("error") => {
            let frames: Vec<_> = output["traceback"].as_array().into_iter().flatten().map(joined).collect();
            let summary = || format!("{}: {}", joined(&output["ename"]), joined(&output["evalue"]));
            ("error".into(), if frames.is_empty() { summary() } else { frames.join("\n") })
        }
        Some("stream") => ("output".into(), joined(&output["text"])),
        _ if unshown.is_empty() => ("output".into(), joined(&data["text/plain"])),
        _ => (format!("output, without its {}", unshown.join(", ")), joined(&data["text/plain"])),
    };
    let text = shortened(mask(&without_base64(&visible::without_colours(&text))).trim_end());
    if text.is_empty() { format!("[{heading}]\n") } else { format!("[{heading}]\n{text}\n") }
}

fn shortened(text: &str) -> String {
    if text.len() <= MOST_OUTPUT_BYTES {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(MOST_OUTPUT_BYTES / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - MOST_OUTPUT_BYTES / 2)..];
    format!("{head}\n[{} bytes are left out]\n{tail}", text.len() - head.len() - tail.len())
}

/// Markdown and HTML hold pasted pictures as `data:` addresses.
fn without_base64(text: &str) -> String {
    const MARK: &str = ";base64,";
    let mut pieces = text.split(MARK);
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || "+/=".contains(letter));
        out.extend(if piece.len() - rest.len() > 200 { [MARK, "…", rest] } else { [MARK, "", piece] });
    }
    out
}

/// The file with the sources that `edited` holds. Every byte outside the changed ones stays.
fn with_sources(file: &str, cells: &[Cell], edited: &str) -> Option<String> {
    let pieces: Vec<_> = edited.strip_prefix(HEADING)?.split(HEADING).collect();
    if pieces.len() != cells.len() {
        return None;
    }
    let mut out = String::with_capacity(file.len());
    let mut done = 0;
    for (cell, piece) in cells.iter().zip(pieces).filter(|(cell, piece)| cell.editable() != *piece) {
        let source = piece.trim_end_matches(OUTPUT_LINE);
        out += &file[done..cell.place.start];
        out += &source_json(source.strip_suffix('\n').unwrap_or(source), file, &cell.place);
        done = cell.place.end;
    }
    Some(out + &file[done..])
}

/// In the layout of what it replaces, so that the diff shows only the lines that changed.
fn source_json(source: &str, file: &str, place: &Range<usize>) -> String {
    let old = &file[place.clone()];
    if old.starts_with('"') {
        return Value::from(source).to_string();
    }
    let items: Vec<_> = source.split_inclusive('\n').map(|line| Value::from(line).to_string()).collect();
    let inside = old.trim_start_matches('[').trim_end_matches(']');
    let opening = &inside[..inside.len() - inside.trim_start().len()];
    let closing = &inside[inside.trim_end().len()..];
    if items.is_empty() { "[]".into() } else { format!("[{opening}{}{closing}]", items.join(&format!(",{opening}"))) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn notebook() -> String {
        let pixels = "QUJD".repeat(100);
        let outputs = json!([
            {"output_type": "stream", "text": ["total = 3\n"]},
            {"output_type": "display_data", "data": {"image/png": pixels, "text/plain": ["<Figure>"]}},
            {"output_type": "error", "ename": "E", "traceback": ["\u{1b}[31min f\u{1b}[0m", "E: no"]},
        ]);
        let cells = json!([
            {"cell_type": "markdown", "source": format!("![a](data:image/png;base64,{pixels})")},
            {"cell_type": "code", "outputs": outputs, "source": ["total = 3\n", "print(\"é\", total)"]},
            {"cell_type": "code", "outputs": [], "source": ["done()"]},
        ]);
        serde_json::to_string_pretty(&json!({"cells": cells, "metadata": {"kernel": "python3"}})).unwrap()
    }

    #[test]
    fn cells_are_shown_with_their_outputs_and_no_base_64() {
        let shown = "[cell 1: markdown]\n![a](data:image/png;base64,…)\n\
            [cell 2: code]\ntotal = 3\nprint(\"é\", total)\n[output]\ntotal = 3\n\
            [output, without its image/png]\n<Figure>\n[error]\nin f\nE: no\n[cell 3: code]\ndone()\n";
        assert_eq!(as_cells(&notebook(), &str::to_owned).unwrap(), shown);
        assert_eq!(as_cells("<<<<<<< HEAD\n{\"cells\": []}", &str::to_owned), None);
    }

    #[test]
    fn a_long_output_is_masked_whole_and_keeps_both_ends() {
        let output = json!({"output_type": "stream", "text": format!("first {} last", "secret".repeat(5000))});
        let shown = shown_output(&output, &|text| text.replace("secret", "***"));
        assert!(shown.starts_with("[output]\nfirst *") && shown.ends_with("* last\n") && !shown.contains("sec"));
        assert!(shown.len() < MOST_OUTPUT_BYTES + 50);
    }

    #[test]
    fn an_edit_of_what_is_shown_changes_only_those_lines_of_the_file() {
        for ending in ["\n", "\r\n"] {
            let file = notebook().replace('\n', ending);
            let edited = replace(&file, "3\nprint(\"é\"", "3\nprint(\"a\\n\"", false).unwrap();
            assert_eq!(edited.text, file.replace(r#"print(\"é\""#, r#"print(\"a\\n\""#));
            let grown = replace(&file, "done()", "one()\ntwo()", false).unwrap();
            assert_eq!(grown.text, file.replace("done()", &format!("one()\\n\",{ending}        \"two()")));
            assert_eq!(grown.lines, [14]);
        }
    }

    #[test]
    fn an_output_is_no_second_match() {
        let edited = replace(&notebook(), "total = 3\n", "", false).unwrap();
        assert!(
            as_cells(&edited.text, &str::to_owned)
                .unwrap()
                .contains("code]\nprint(\"é\", total)\n[output]\ntotal = 3\n")
        );
    }

    #[test]
    fn the_json_can_be_edited_but_not_broken() {
        let file = notebook();
        assert_eq!(replace(&file, "\"python3\"", "\"ir\"", false).unwrap().text, file.replace("python3", "ir"));
        assert!(replace(&file, "\"python3\"", "ir", false).is_err());
        assert!(replace(&file, "done()", HEADING, false).is_err());
    }
}
