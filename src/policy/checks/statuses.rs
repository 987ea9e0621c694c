//! Whether a recipe goes on as if a check had passed.

use crate::policy::words::is_in;
use crate::shell::Simple;

/// How far to look for what becomes of a command's status. It keeps the work linear.
const MOST_FOLLOWING_CHARS: usize = 400;

/// What a shell text does with the exit status of its commands.
pub struct StatusHandling<'a> {
    text: &'a str,
    stops_at_failure: bool,
    has_pipefail: bool,
}

impl<'a> StatusHandling<'a> {
    pub fn of(text: &'a str) -> Self {
        let sets_errexit = |line: &str| {
            let is_errexit = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('e');
            (line.contains("set -") || line.starts_with("#!")) && line.split(' ').any(is_errexit)
        };
        // A text that looks at a status, or traps errors, is taken to do the right thing with it.
        let looks_itself = ["$?", "PIPESTATUS", " ERR"].iter().any(|sign| text.contains(sign));
        Self {
            text,
            stops_at_failure: looks_itself || text.contains("errexit") || text.lines().any(sets_errexit),
            has_pipefail: looks_itself || text.contains("pipefail"),
        }
    }

    /// Whether the text is seen to go on as if this command had passed, as after `|| true`.
    pub fn ignores_failure_of(&self, simple: &Simple) -> bool {
        let Some(rest) = simple.offset.and_then(|offset| self.text.get(offset..)) else { return false };
        // The source begins with its variables, and the offset after them.
        let mut endings = simple.source.char_indices().take(MOST_FOLLOWING_CHARS).map(|(at, _)| &simple.source[at..]);
        let Some(rest) = endings.find_map(|own| rest.strip_prefix(own)) else { return false };
        let following: String = rest.chars().take(MOST_FOLLOWING_CHARS).collect();
        let following = following.replace("\\\n", " ").replace("&&\n", "&& ");
        let (statement, later) = following.split_once([';', '\n']).unwrap_or((&following, ""));
        // In `tsc && (cp a b || true)`, what follows belongs to another command.
        if statement.split("||").next().is_some_and(|start| start.contains(['(', '{', '"', '\''])) {
            return false;
        }
        if let Some((_, fallback)) = statement.split_once("||") {
            let mut words = fallback.split([' ', ')']).filter(|word| !word.is_empty());
            return match words.next() {
                Some("exit") => words.next() == Some("0"),
                Some("true" | ":" | "echo") => !fallback.contains("exit") && !fallback.contains("false"),
                _ => false,
            };
        }
        let own_part = statement.split("&&").next().unwrap_or(statement);
        if own_part.contains('|') && !self.has_pipefail {
            return true;
        }
        // After `then`, `fi` and the like, what becomes of the status cannot be told.
        let next = later.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        let first_word = next.and_then(|line| line.split([' ', ';']).next());
        !self.stops_at_failure && first_word.is_some_and(|word| !is_in("then else elif fi do done esac } ) exit", word))
    }
}
