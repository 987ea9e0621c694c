//! Markdown files with a few fields on top: the user's own prompts, and skills.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use super::{Config, front_matter, text_at};
use crate::protocol::Notice;
use crate::text;

const MOST_DESCRIPTION_CHARS: usize = 1024;

pub struct Page {
    /// The `description` field, or else the first line.
    pub description: String,
    pub body: String,
}

impl Page {
    /// `notices` gets word of what is cut or cannot be understood.
    pub fn parse(file: &Path, text: &str, notices: &mut Vec<Notice>) -> Self {
        let (described, body) = front_matter::read(text);
        let described = described.unwrap_or_else(|fault| {
            notices.push(Notice::BadFrontMatter { name: file.display().to_string(), why: fault.to_string() });
            String::new()
        });
        let mut description = described.split_whitespace().collect::<Vec<_>>().join(" ");
        if description.chars().count() > MOST_DESCRIPTION_CHARS {
            let name = format!("the description in {}", file.display());
            notices.push(Notice::Cut { name, kept: MOST_DESCRIPTION_CHARS });
        }
        let body = body.trim();
        if description.is_empty() {
            description = body.lines().next().unwrap_or_default().trim_start_matches('#').trim().into();
        }
        Self { description: text::clip(&description, MOST_DESCRIPTION_CHARS), body: body.into() }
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
/// `notices` gets word of what is cut or left out.
pub fn all(config: &Config, notices: &mut Vec<Notice>) -> BTreeMap<String, Page> {
    let mut pages = in_folder(&config.root.join(".belay/prompts"), &config.root, notices);
    pages.extend(in_folder(&config.dirs.config.join("prompts"), Path::new("/"), notices));
    pages
}

fn in_folder(folder: &Path, within: &Path, notices: &mut Vec<Notice>) -> BTreeMap<String, Page> {
    let left_out = |path: &Path, why: String| Notice::LeftOut { name: path.display().to_string(), why };
    let mut pages = BTreeMap::new();
    let entries = match folder.read_dir() {
        Ok(entries) => entries,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return pages,
        Err(error) => {
            notices.push(left_out(folder, error.to_string()));
            return pages;
        }
    };
    for path in entries.flatten().map(|entry| entry.path()) {
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")) {
            continue;
        }
        if path.canonicalize().is_ok_and(|real| !real.starts_with(within)) {
            notices.push(left_out(&path, "its link leads out of the project".into()));
            continue;
        }
        let name = path.file_stem().unwrap_or_default().display().to_string();
        match text_at(&path) {
            Ok(text) => _ = pages.insert(name, Page::parse(&path, &text, notices)),
            Err(why) => notices.push(left_out(&path, why.to_string())),
        }
    }
    pages
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> (Page, String) {
        let mut notices = Vec::new();
        let page = Page::parse(Path::new("a.md"), text, &mut notices);
        (page, notices.iter().map(Notice::to_string).collect())
    }

    #[test]
    fn front_matter_reads_the_same_however_it_is_written() {
        for top in [
            "---\nname: a\ndescription: >-\n  Use when:\n  it's late\nlicense: x\n---",
            "\n--- \t\nname: a \ndescription: \"Use when: it's late\" \n--- ",
            "---\ndescription: 'Use when: it''s late' # a comment\n...",
            "---\ndescription: Use when: it's late\n---",
            "---\nname:\u{a0}a\ndescription:\u{a0}Use when: it's late\n---",
            "---\nDescription: Use when:\n  it's late\nargument-hint: [a] [b]\n---",
            "---\nmetadata:\n  description: no\ntags: [description, no]\ndescription: |\n  Use when:\n\n  it's late\n---",
            "---\nsummary: &words \"Use when: it's late\"\ndescription: *words\n---",
        ] {
            let (page, said) = parse(&format!("{top}\nFix $ARGUMENTS.\n"));
            assert_eq!(
                (&*page.description, &*page.filled("it"), &*said),
                ("Use when: it's late", "Fix it.", ""),
                "{top}"
            );
        }
    }

    #[test]
    fn without_a_description_the_first_line_serves_and_a_fault_is_named() {
        for (top, fault) in [
            ("", None),
            ("---\n---\n", None),
            ("---\ndescription:\n---\n", None),
            ("---\nname: a\ndescription: \"open\n---\n", Some("line 3")),
            ("---\ndescription:tight\n---\n", Some("`name: value`")),
            ("---\ndescription:\n  - a\n---\n", Some("not text")),
            ("---\n", Some("closes")),
        ] {
            let (page, said) = parse(&format!("{top}# Review\nLook."));
            assert_eq!(page.description, "Review", "{top}");
            assert!(fault.map_or(said.is_empty(), |fault| said.contains(fault)), "{top}: {said}");
        }
    }
}
