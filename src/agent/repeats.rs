//! Notices a loop: the same call with the same result, and nothing new in between.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::protocol::{ToolCall, ToolResult};

const TELL_AT: usize = 3;
const STOP_AT: usize = 5;

#[derive(Default)]
pub struct Repeats {
    /// In how many replies each call and result has come up since something was new.
    counts: HashMap<u64, usize>,
    record_version: usize,
}

#[derive(Debug, PartialEq)]
pub enum Looping {
    No,
    Tell,
    Stop,
}

fn fingerprint(call: &ToolCall, result: &ToolResult) -> u64 {
    let mut arguments = serde_json::from_str(&call.arguments).unwrap_or_else(|_| Value::from(call.arguments.as_str()));
    arguments.sort_all_objects();
    let mut hasher = DefaultHasher::new();
    (&call.name, arguments.to_string(), result.text.replace(&format!("\"{}\"", call.id), "")).hash(&mut hasher);
    result.images.hash(&mut hasher);
    hasher.finish()
}

impl Repeats {
    pub fn observe<'a>(
        &mut self,
        pairs: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
        record_version: usize,
    ) -> Looping {
        if std::mem::replace(&mut self.record_version, record_version) != record_version {
            self.counts.clear();
        }
        let prints: HashSet<_> = pairs.map(|(call, result)| fingerprint(call, result)).collect();
        if prints.iter().any(|print| !self.counts.contains_key(print)) {
            self.counts.values_mut().for_each(|count| *count = 1);
        }
        let counted =
            prints.into_iter().map(|print| *self.counts.entry(print).and_modify(|count| *count += 1).or_insert(1));
        match counted.max().unwrap_or_default() {
            STOP_AT.. => Looping::Stop,
            TELL_AT.. => Looping::Tell,
            _ => Looping::No,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Status;

    fn verdicts(names: &str) -> Vec<Looping> {
        let mut repeats = Repeats::default();
        let result = ToolResult {
            id: String::new(),
            tool: String::new(),
            text: "same".into(),
            status: Status::Ok,
            user_said: None,
            images: Vec::new(),
        };
        let call = |name: char| ToolCall { name: name.into(), ..ToolCall::default() };
        names.chars().map(|name| repeats.observe([(&call(name), &result)].into_iter(), 0)).collect()
    }

    #[test]
    fn the_model_is_told_before_it_is_stopped() {
        use Looping::*;
        assert_eq!(verdicts("aaaaa"), [No, No, Tell, Tell, Stop]);
        assert_eq!(verdicts("ababababa").last(), Some(&Stop));
    }

    #[test]
    fn coming_back_to_a_call_between_new_ones_is_no_loop() {
        assert!(verdicts("abacadaeafa").iter().all(|verdict| *verdict == Looping::No));
    }
}
