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

/// The `description` field, which is empty where there is none, and the text after the front matter.
pub fn read(text: &str) -> (Result<String, Fault>, &str) {
    let is_rule = |line: &str| line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-');
    let Some((_, rest)) = text.trim_start().split_once('\n').filter(|(first, _)| is_rule(first)) else {
        return (Ok(String::new()), text);
    };
    let lines_before = text[..text.len() - rest.len()].lines().count();
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if (line.starts_with('-') && is_rule(line)) || line.trim_end() == "..." {
            // Text pasted from a web page has no-break spaces, which YAML takes for letters.
            let fields = &rest[..length].replace('\u{a0}', " ");
            let described = description(fields, lines_before)
                .or_else(|fault| description(&with_values_as_text(fields), lines_before).map_err(|_| fault));
            return (described, &rest[length + line.len()..]);
        }
        length += line.len();
    }
    (Err(Fault::Unclosed), rest)
}

/// People write `description: Use when: …` and `argument-hint: [a] [b]`, which YAML forbids. As blocks they are text.
fn with_values_as_text(fields: &str) -> String {
    let mut out = String::new();
    for line in fields.lines() {
        let field = line.split_once(": ").filter(|(name, value)| {
            let is_bare = value.trim_start().starts_with(|first| !"\"'>|".contains(first));
            name.starts_with(char::is_alphabetic) && is_bare
        });
        match field {
            Some((name, value)) => out.extend([name, ": >\n ", value.trim(), "\n"]),
            None => out.extend([line, "\n"]),
        }
    }
    out
}

/// It reads events and builds no tree, so aliases cannot multiply.
fn description(fields: &str, lines_before: usize) -> Result<String, Fault> {
    let located =
        |error: ScanError| Fault::Syntax { line: lines_before + error.marker().line(), why: error.info().into() };
    let events: Vec<_> = Parser::new_from_str(fields).collect::<Result<_, _>>().map_err(located)?;
    let mut anchored = HashMap::new();
    // The names and values of the outermost mapping, in turn. A list or a mapping is `None`.
    let mut outermost: Vec<Option<&str>> = Vec::new();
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
        match depth {
            0 if !matches!(event, Event::MappingStart(..)) => return Err(Fault::NoFields),
            1 => outermost.push(node),
            _ => {}
        }
        if matches!(event, Event::MappingStart(..) | Event::SequenceStart(..)) {
            depth += 1;
        }
    }
    let is_description = |name: &str| name.trim().eq_ignore_ascii_case("description");
    match outermost.as_chunks().0.iter().find(|[name, _]| name.is_some_and(is_description)) {
        None | Some([_, Some("~" | "null")]) => Ok(String::new()),
        Some([_, value]) => value.map(String::from).ok_or(Fault::NotText),
    }
}
