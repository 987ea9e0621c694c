//! The syntax of allow and deny rules, and of path patterns.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use super::destination::{ConnectPattern, Destination};

const MOST_GLOB_BYTES: usize = 16 << 10;
const MOST_BRACES: usize = 50;

/// `tool` or `tool(pattern)`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rule {
    pub tool: String,
    pub pattern: Option<String>,
}

impl Rule {
    /// Stands where a tool's name does, in a rule for commands' connections.
    pub const CONNECT: &str = "connect";

    /// Restrictions from `.claude` settings keep these three names. Each binds several tools, and commands too.
    pub const READ: &str = "Read";
    pub const EDIT: &str = "Edit";
    pub const BASH: &str = "Bash";

    pub const EDITING_TOOLS: [&str; 4] = ["edit_file", "write_file", "move_file", "delete_file"];

    pub fn to_connect(destination: &Destination) -> Self {
        Self { tool: Self::CONNECT.into(), pattern: Some(destination.to_string()) }
    }

    /// `None` for a rule about anything else.
    pub fn connections(&self) -> Option<ConnectPattern> {
        if self.tool == Self::CONNECT { self.pattern.as_deref()?.parse().ok() } else { None }
    }

    /// A trailing `*` names several tools, such as all of one MCP server's.
    pub fn names(&self, tool: &str) -> bool {
        let is_of_its_kind = match self.tool.as_str() {
            Self::READ => matches!(tool, "read_file" | "list_files" | "search"),
            Self::EDIT => Self::EDITING_TOOLS.contains(&tool),
            Self::BASH => tool == "run_command",
            _ => false,
        };
        is_of_its_kind || self.tool.strip_suffix('*').map_or(self.tool == tool, |start| tool.starts_with(start))
    }

    pub fn paths(&self) -> Option<PathPattern> {
        self.pattern.as_ref()?.parse().ok()
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (tool, pattern) = match text.split_once('(') {
            None => (text, None),
            Some((tool, rest)) => {
                let pattern = rest.strip_suffix(')').ok_or(format!("`{text}` must end with a closing parenthesis"))?;
                (tool.trim_end(), Some(pattern.trim()))
            }
        };
        let name = tool.strip_suffix('*').unwrap_or(tool);
        let is_name = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        if name.is_empty() || !is_name || pattern == Some("") {
            return Err(format!(
                "`{text}` is not a rule: write tool or tool(pattern), such as run_command(make test *)"
            ));
        }
        if tool == "web_fetch" && pattern.is_some_and(|host| host.contains('/') || host.matches(':').count() == 1) {
            return Err(format!("`{text}`: name only the host, with no scheme, port or path"));
        }
        if let Some(destination) = pattern.filter(|_| tool == Self::CONNECT) {
            destination.parse::<ConnectPattern>()?;
        }
        if let Some(glob) = pattern.filter(|_| tool.ends_with("_file")) {
            glob.parse::<PathPattern>()?;
        }
        Ok(Self { tool: tool.into(), pattern: pattern.map(String::from) })
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(out, "{}({pattern})", self.tool),
            None => out.write_str(&self.tool),
        }
    }
}

/// A glob over paths from the project's root. A folder that matches covers what is in it, and a
/// wildcard with no slash, such as `*.pem`, matches at any depth.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathPattern {
    text: String,
    matcher: GlobMatcher,
}

impl PathPattern {
    pub fn matches(&self, path: &Path) -> bool {
        path.ancestors().any(|part| !part.as_os_str().is_empty() && self.matcher.is_match(part))
    }

    pub fn glob(&self) -> &str {
        self.matcher.glob().glob()
    }

    /// The leading folders that hold no wildcard: all matches are at or under them.
    pub fn fixed_part(&self) -> &Path {
        let glob = self.glob();
        match glob.find(['*', '?', '[', '{', '\\']) {
            Some(wild) => Path::new(glob[..wild].rsplit_once('/').map_or("", |(folders, _)| folders)),
            None => Path::new(glob),
        }
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // globset panics on a glob that is too large to compile.
        if text.len() > MOST_GLOB_BYTES || text.matches('{').count() > MOST_BRACES {
            let start = crate::text::clip(text, 40);
            return Err(format!("`{start}` is too long for one glob: divide it into several"));
        }
        let bare = text.trim_start_matches("./");
        let anywhere = !text.contains('/') && text.contains(['*', '?']);
        let glob = match bare.strip_suffix("/**").unwrap_or(bare).trim_end_matches('/') {
            "" | "." | "**" => "**".to_owned(),
            name if anywhere => format!("**/{name}"),
            path => match (path.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => format!("{}/{rest}", globset::escape(&home.to_string_lossy())),
                _ => path.to_owned(),
            },
        };
        let built = GlobBuilder::new(&glob).literal_separator(true).build();
        let glob = built.map_err(|error| format!("`{text}` is not a valid glob: {}", error.kind()))?;
        Ok(Self { text: text.into(), matcher: glob.compile_matcher() })
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl PartialEq for PathPattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_what_they_name_and_no_more() {
        for (pattern, yes, no) in [
            ("src/**", "src/a/b.rs", "srcs/a.rs"),
            ("src", "src/a.rs", "lib/src/a.rs"),
            ("*.pem", "keys/a.pem", "a.pem.txt"),
            ("./*.md", "a.md", "docs/a.md"),
            ("src/*.rs", "src/a.rs", "src/a/b.rs"),
        ] {
            let pattern: PathPattern = pattern.parse().unwrap();
            assert!(pattern.matches(Path::new(yes)) && !pattern.matches(Path::new(no)), "{pattern}");
        }
    }

    #[test]
    fn a_glob_that_is_too_large_is_an_error() {
        let long = |bytes: usize| "?*".repeat(bytes / 2);
        let nested = |depth| "{a,".repeat(depth) + &"}b".repeat(depth);
        assert!(long(MOST_GLOB_BYTES).parse::<PathPattern>().is_ok());
        assert!(nested(MOST_BRACES).parse::<PathPattern>().is_ok());
        assert!(long(400_000).parse::<PathPattern>().is_err());
        assert!(nested(90).parse::<PathPattern>().is_err());
    }

    #[test]
    fn text_after_a_rule_makes_it_no_rule() {
        assert_eq!("a(b (c) *)".parse::<Rule>().unwrap().pattern.unwrap(), "b (c) *");
        for text in ["run_command(make *)lso", "", "a()", "two words", "read_file([)"] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }
}
