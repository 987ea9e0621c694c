//! A Markdown file with a few fields on top: a prompt, a command or a skill.

use std::path::{Path, PathBuf};

use super::claude::arguments;
use super::front_matter::{self, Fields};
use crate::protocol::Notice;
use crate::text;

const MOST_DESCRIPTION_CHARS: usize = 1024;
const ONLY_FOR_USER: &str = "disable-model-invocation";
/// Elsewhere these change how it runs.
const UNUSED_FIELDS: [&str; 7] = ["allowed-tools", "model", "effort", "context", "agent", "hooks", "paths"];

pub struct Page {
    pub file: PathBuf,
    /// The `description` field, or else the first line.
    pub description: String,
    pub has_own_description: bool,
    /// What to type after its name; often empty.
    pub hint: String,
    pub body: String,
    pub is_for_user: bool,
    pub is_for_model: bool,
    /// Besides `$ARGUMENTS`, as skills and commands have.
    pub has_numbered_arguments: bool,
    pub argument_names: Vec<String>,
    pub unused_fields: Vec<&'static str>,
}

impl Page {
    /// `notices` gets word of what is cut or cannot be understood.
    pub fn parse(file: &Path, text: &str, notices: &mut Vec<Notice>) -> Self {
        let mut complain = |fault: front_matter::Fault| {
            notices.push(Notice::BadFrontMatter { name: file.display().to_string(), why: fault.to_string() });
        };
        let (fields, body) = front_matter::read(text);
        // Where it cannot be read, its author still meant it.
        let may_be_for_model = fields.is_ok() || !text.contains(ONLY_FOR_USER);
        let fields: Fields = fields.map_err(&mut complain).unwrap_or_default();
        let described = fields.description().map_err(&mut complain).unwrap_or_default();
        let mut description = described.split_whitespace().collect::<Vec<_>>().join(" ");
        if description.chars().count() > MOST_DESCRIPTION_CHARS {
            let name = format!("the description in {}", file.display());
            notices.push(Notice::Cut { name, kept: MOST_DESCRIPTION_CHARS });
        }
        let body = body.trim();
        let has_own_description = !description.is_empty();
        if !has_own_description {
            description = body.lines().next().unwrap_or_default().trim_start_matches('#').trim().into();
        }
        Self {
            file: file.into(),
            description: text::clip(&description, MOST_DESCRIPTION_CHARS),
            has_own_description,
            hint: text::clip(&fields.hint("argument-hint"), 80),
            body: body.into(),
            is_for_user: fields.flag("user-invocable") != Some(false),
            is_for_model: may_be_for_model && (!fields.has(ONLY_FOR_USER) || fields.flag(ONLY_FOR_USER) == Some(false)),
            has_numbered_arguments: false,
            argument_names: fields.list("arguments").join(" ").split_whitespace().map(String::from).collect(),
            unused_fields: UNUSED_FIELDS.into_iter().filter(|name| fields.has(name)).collect(),
        }
    }

    /// The message that `/NAME arguments` sends.
    pub fn filled(&self, typed: &str) -> String {
        if self.has_numbered_arguments {
            arguments::fill(&self.body, typed, &self.argument_names)
        } else if self.body.contains("$ARGUMENTS") {
            self.body.replace("$ARGUMENTS", typed)
        } else {
            format!("{}\n\n{typed}", self.body).trim_end().into()
        }
    }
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
