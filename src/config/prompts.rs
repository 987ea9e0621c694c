//! Markdown files with a few fields on top: the user's own prompts, and skills.

use std::collections::BTreeMap;

use super::{Config, read_text};

pub struct Page {
    /// The `description` field, or else the first line.
    pub description: String,
    pub body: String,
}

impl Page {
    pub fn parse(text: &str) -> Self {
        let (fields, body) = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", text));
        // A value may go on over indented lines.
        let mut lines = fields.lines().skip_while(|line| !line.starts_with("description:"));
        let first =
            lines.next().map(|line| line["description:".len()..].trim().trim_start_matches(['>', '|', '-', '+']));
        let all: Vec<_> = first
            .into_iter()
            .chain(lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])))
            .flat_map(str::split_whitespace)
            .collect();
        let opening = body.trim().lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
        let description =
            if all.is_empty() { opening.into() } else { all.join(" ").trim_matches(['"', '\'']).to_owned() };
        Self { description: crate::text::clip(&description, 1024), body: body.trim().into() }
    }

    /// The message that `/NAME arguments` sends.
    pub fn filled(&self, arguments: &str) -> String {
        if self.body.contains("$ARGUMENTS") {
            self.body.replace("$ARGUMENTS", arguments)
        } else {
            format!("{}\n\n{arguments}", self.body).trim_end().into()
        }
    }
}

/// By name. The user's own win over the project's, whose links may not lead out of it.
pub fn all(config: &Config) -> BTreeMap<String, Page> {
    let files =
        |folder: std::path::PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let of_project = files(config.root.join(".belay/prompts"))
        .filter(|path| path.canonicalize().is_ok_and(|real| real.starts_with(&config.root)));
    let page = |path: std::path::PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".md")?.to_owned();
        Some((name, Page::parse(&read_text(&path).ok()??)))
    };
    of_project.chain(files(config.dirs.config.join("prompts"))).filter_map(page).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_comes_from_the_fields_or_the_first_line() {
        let page = Page::parse("---\nname: a\ndescription: >-\n  Two\n  lines.\nlicense: x\n---\nFix $ARGUMENTS.\n");
        assert_eq!((&*page.description, &*page.filled("it")), ("Two lines.", "Fix it."));
        assert_eq!(Page::parse("# Review\nLook.").description, "Review");
    }
}
