//! Which tools, or which kinds of an event, a hook is for.

use std::fmt;
use std::str::FromStr;

use regex::Regex;

#[derive(Clone, Debug, Default)]
pub struct Matcher {
    written: String,
    kind: Kind,
}

#[derive(Clone, Debug, Default)]
enum Kind {
    #[default]
    Everything,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    pub fn matches(&self, name: &str) -> bool {
        match &self.kind {
            Kind::Everything => true,
            Kind::Names(_) => self.lists(name),
            Kind::Pattern(pattern) => pattern.is_match(name),
        }
    }

    /// Whether it gives this whole name. Other agents spell the same tools in lower case.
    pub fn lists(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Names(names) if names.iter().any(|listed| listed.eq_ignore_ascii_case(name)))
    }
}

impl FromStr for Matcher {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let written = written.trim();
        let is_list = written.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-,| ".contains(letter));
        let kind = match written {
            "" | "*" => Kind::Everything,
            _ if is_list => Kind::Names(written.split(['|', ',']).map(|name| name.trim().into()).collect()),
            _ => Kind::Pattern(Regex::new(written).map_err(|error| {
                let words = error.to_string();
                let cause = words.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("the matcher `{written}` cannot be used: {cause}")
            })?),
        };
        Ok(Self { written: written.into(), kind })
    }
}

impl PartialEq for Matcher {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.written.is_empty() { "*" } else { &self.written })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_names_whole_names_and_anything_else_is_an_unanchored_pattern() {
        for (written, yes, no) in [
            ("Edit|Write", "Write", "NotebookEdit"),
            ("Edit, write", "Write", "Edit, Write"),
            ("mcp__a-b", "mcp__a-b", "mcp__a-b__c"),
            ("Edit.*", "NotebookEdit", "Write"),
            ("^mcp__.*__write", "mcp__a__write_file", "Write"),
        ] {
            let matcher: Matcher = written.parse().unwrap();
            assert!(matcher.matches(yes) && !matcher.matches(no), "{written}");
        }
        assert!(["", "*", " "].iter().all(|written| written.parse::<Matcher>().unwrap().matches("Bash")));
        assert!("(?!Read)".parse::<Matcher>().unwrap_err().contains("look-around"));
    }
}
