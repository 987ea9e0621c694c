//! The YAML between two `---` lines on top of a Markdown file.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScanError};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("no `---` line closes it")]
    Unclosed,
    #[error("line {line}: {why}")]
    Syntax { line: usize, why: String },
    #[error("it is not made of `name: value` lines")]
    NoFields,
    #[error("its description is not text")]
    NotText,
}

enum Field {
    Text(String),
    List(Vec<String>),
    Other,
}

/// The outermost fields, by their names in lower case.
#[derive(Default)]
pub struct Fields(Vec<(String, Field)>);

impl Fields {
    fn get(&self, name: &str) -> Option<&Field> {
        self.0.iter().find(|(each, _)| each == name).map(|(_, field)| field)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Empty where there is none.
    pub fn description(&self) -> Result<&str, Fault> {
        match self.get("description") {
            None => Ok(""),
            Some(Field::Text(text)) => Ok(text),
            Some(_) => Err(Fault::NotText),
        }
    }

    /// YAML takes a hint such as `[file]` for a list.
    pub fn hint(&self, name: &str) -> String {
        match self.get(name) {
            Some(Field::Text(text)) => text.trim().into(),
            Some(Field::List(items)) => format!("[{}]", items.join(", ")),
            _ => String::new(),
        }
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        let Field::Text(text) = self.get(name)? else { return None };
        match text.split_whitespace().next()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// A list, or a text with commas between its items.
    pub fn list(&self, name: &str) -> Vec<String> {
        match self.get(name) {
            Some(Field::List(items)) => items.clone(),
            Some(Field::Text(text)) => items_in(text.trim()),
            _ => Vec::new(),
        }
    }
}

/// A comma between braces belongs to a glob.
fn items_in(text: &str) -> Vec<String> {
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let mut depth = 0;
    let items = inner.split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && depth == 0
    });
    items.map(|item| item.trim().trim_matches(['"', '\''])).filter(|item| !item.is_empty()).map(String::from).collect()
}

/// The fields, and the text after the front matter.
pub fn read(text: &str) -> (Result<Fields, Fault>, &str) {
    let is_rule = |line: &str| line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-');
    let Some((_, rest)) = text.trim_start().split_once('\n').filter(|(first, _)| is_rule(first)) else {
        return (Ok(Fields::default()), text);
    };
    let lines_before = text[..text.len() - rest.len()].lines().count();
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if (line.starts_with('-') && is_rule(line)) || line.trim_end() == "..." {
            // Text pasted from a web page has no-break spaces, which YAML takes for letters.
            let fields = &rest[..length].replace('\u{a0}', " ");
            let parsed = parse(fields, lines_before)
                .or_else(|fault| parse(&with_values_as_text(fields), lines_before).map_err(|_| fault));
            return (parsed, &rest[length + line.len()..]);
        }
        length += line.len();
    }
    (Err(Fault::Unclosed), rest)
}

/// People write `description: Use when: …`, `argument-hint: [a] [b]` and `- **/*.rs`, which YAML forbids.
/// As blocks or in quotes they are text.
fn with_values_as_text(fields: &str) -> String {
    let mut out = String::new();
    for line in fields.lines() {
        let field = line.split_once(": ").filter(|(name, value)| {
            let is_bare = value.trim_start().starts_with(|first| !"\"'>|".contains(first));
            name.starts_with(char::is_alphabetic) && is_bare
        });
        let glob =
            line.split_once("- ").filter(|(indent, item)| indent.trim().is_empty() && item.starts_with(['*', '{']));
        match (field, glob) {
            (Some((name, value)), _) => out.extend([name, ": >\n ", value.trim(), "\n"]),
            (_, Some((indent, glob))) => out.extend([indent, "- '", &glob.trim().replace('\'', "''"), "'\n"]),
            _ => out.extend([line, "\n"]),
        }
    }
    out
}

/// It reads events and builds no tree, so aliases cannot multiply.
fn parse(fields: &str, lines_before: usize) -> Result<Fields, Fault> {
    let located =
        |error: ScanError| Fault::Syntax { line: lines_before + error.marker().line(), why: error.info().into() };
    let events: Vec<_> = Parser::new_from_str(fields).collect::<Result<_, _>>().map_err(located)?;
    let mut anchored = HashMap::new();
    // The names and values of the outermost mapping, in turn.
    let mut outermost = Vec::new();
    // No more than the text itself holds, however often an alias repeats it.
    let mut room = 2 * fields.len();
    let mut depth = 0;
    for (event, _) in &events {
        let node = match event {
            Event::Scalar(text, _, anchor, _) => {
                anchored.insert(*anchor, &**text);
                Some(&**text)
            }
            Event::Alias(anchor) => anchored.get(anchor).copied(),
            Event::MappingStart(..) | Event::SequenceStart(..) => None,
            Event::MappingEnd | Event::SequenceEnd => {
                depth -= 1;
                continue;
            }
            _ => continue,
        };
        room = room.saturating_sub(node.filter(|_| matches!(event, Event::Alias(_))).map_or(0, str::len));
        let node = node.filter(|_| room > 0 || !matches!(event, Event::Alias(_)));
        match (depth, node, outermost.last_mut()) {
            (0, ..) if !matches!(event, Event::MappingStart(..)) => return Err(Fault::NoFields),
            (1, Some("~" | "null"), _) => outermost.push(Field::Text(String::new())),
            (1, Some(text), _) => outermost.push(Field::Text(text.into())),
            (1, None, _) if matches!(event, Event::SequenceStart(..)) => outermost.push(Field::List(Vec::new())),
            (1, None, _) => outermost.push(Field::Other),
            (2, Some(text), Some(Field::List(items))) => items.push(text.into()),
            _ => {}
        }
        if matches!(event, Event::MappingStart(..) | Event::SequenceStart(..)) {
            depth += 1;
        }
    }
    let mut named = Vec::new();
    let mut in_turn = outermost.into_iter();
    while let (Some(name), Some(value)) = (in_turn.next(), in_turn.next()) {
        if let Field::Text(name) = name {
            named.push((name.trim().to_ascii_lowercase(), value));
        }
    }
    Ok(Fields(named))
}
