//! Reads a `hooks` value: for each event, a list of matchers with their commands.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::{DeserializeOwned, DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::hook::{Condition, Hook, HookEvent, HookGrants};
use super::matcher::Matcher;
use crate::config::positive::Positive;
use crate::config::source::listed;
use crate::text;

/// They only change how another program shows a hook.
const DECORATIONS: [&str; 4] = ["statusMessage", "name", "description", "id"];

#[derive(Default)]
pub struct Reading {
    /// All as the user's own.
    pub hooks: Vec<Hook>,
    /// Why a hook for an event that Belay has does not run.
    pub faults: Vec<String>,
    /// Events and fields that Belay does not have.
    pub unused: Vec<String>,
}

/// One hook that cannot be read costs no other.
pub fn read(value: &Value) -> Reading {
    let mut reading = Reading::default();
    match value {
        Value::Null => {}
        Value::Object(events) => events.iter().for_each(|(name, groups)| reading.event(name, groups)),
        _ => reading.faults.push("`hooks` must map each event, such as PreToolUse, to a list".into()),
    }
    reading
}

/// No other program reads Belay's settings, so whatever is not understood there is a mistake.
pub fn in_own_settings<'de, D: Deserializer<'de>>(table: D) -> Result<Vec<Hook>, D::Error> {
    table.deserialize_map(OwnEvents)
}

/// It reads one event at a time, so that an error points at that event's line.
struct OwnEvents;

impl<'de> Visitor<'de> for OwnEvents {
    type Value = Vec<Hook>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list for each event, such as [[hooks.PreToolUse]]")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut events: A) -> Result<Vec<Hook>, A::Error> {
        let mut hooks = Vec::new();
        while let Some(name) = events.next_key()? {
            hooks.extend(events.next_value_seed(OwnEvent(name))?);
        }
        Ok(hooks)
    }
}

struct OwnEvent(String);

impl<'de> DeserializeSeed<'de> for OwnEvent {
    type Value = Vec<Hook>;

    fn deserialize<D: Deserializer<'de>>(self, groups: D) -> Result<Vec<Hook>, D::Error> {
        let mut reading = Reading::default();
        reading.event(&self.0, &Value::deserialize(groups)?);
        match reading.faults.into_iter().chain(reading.unused).next() {
            Some(mistake) => Err(D::Error::custom(format!("{mistake}. `belay help hooks` has the format"))),
            None => Ok(reading.hooks),
        }
    }
}

impl Reading {
    fn event(&mut self, name: &str, groups: &Value) {
        let Some(event) = HookEvent::ALL.into_iter().find(|event| event.name() == name) else {
            match HookEvent::ALL.into_iter().find(|event| is_misspelt(name, event.name())) {
                Some(meant) => self.faults.push(format!("hooks.{name} is no event; did you mean {meant}?")),
                None => self.unused.push(format!("hooks.{name}: Belay has no such event")),
            }
            return;
        };
        for (number, group) in listed(groups).iter().enumerate() {
            let place = format!("hooks.{event}[{number}]");
            if let Err(why) = self.group(event, group, &place) {
                self.faults.push(format!("{place}: {why}"));
            }
        }
    }

    fn group(&mut self, event: HookEvent, group: &Value, place: &str) -> Result<(), String> {
        let mut fields = Fields::of(group)?;
        let matcher: Matcher = fields.take::<String>("matcher")?.unwrap_or_default().parse()?;
        // The short form has the command beside its matcher.
        let Some(handlers) = fields.take::<Value>("hooks")? else { return self.hook(event, &matcher, fields, place) };
        self.note_unused(fields, place);
        for (number, handler) in listed(&handlers).iter().enumerate() {
            let place = format!("{place}.hooks[{number}]");
            if let Err(why) = Fields::of(handler).and_then(|fields| self.hook(event, &matcher, fields, &place)) {
                self.faults.push(format!("{place}: {why}"));
            }
        }
        Ok(())
    }

    fn hook(&mut self, event: HookEvent, matcher: &Matcher, mut fields: Fields, place: &str) -> Result<(), String> {
        if let Some(kind) = fields.take::<String>("type")?.filter(|kind| kind != "command") {
            return Err(format!("Belay runs only hooks of type `command`, not `{kind}`"));
        }
        let command = fields.take::<String>("command")?.filter(|command| !command.trim().is_empty());
        let timeout = fields.take::<Positive>("timeout")?.map(|seconds| Duration::from_secs_f64(seconds.0));
        let condition = fields.take::<String>("if")?.map(|written| Condition { written, rules: Vec::new() });
        if condition.is_some() && !event.is_about_a_call() {
            return Err(format!("`if` is for tool calls, and {event} has none"));
        }
        let blocks_on_failure = match fields.take::<String>("onFailure")?.as_deref() {
            Some("block") => true,
            None | Some("continue") => false,
            Some(other) => return Err(format!("`onFailure` is \"block\" or \"continue\", not `{other}`")),
        };
        self.hooks.push(Hook {
            event,
            matcher: matcher.clone(),
            condition,
            command: command.ok_or("it needs a `command`")?,
            args: fields.take("args")?,
            timeout: timeout.unwrap_or(event.usual_timeout()),
            is_async: fields.take("async")?.unwrap_or(false) || event == HookEvent::Notification,
            blocks_on_failure,
            is_own: true,
            project: None,
            grants: HookGrants {
                network: fields.take("network")?.unwrap_or(false),
                add_dirs: fields.take::<Vec<PathBuf>>("add_dirs")?.unwrap_or_default(),
                pass_env: fields.take("pass_env")?.unwrap_or_default(),
            },
        });
        self.note_unused(fields, place);
        Ok(())
    }

    fn note_unused(&mut self, Fields(left): Fields, place: &str) {
        for name in left.keys().filter(|name| !DECORATIONS.contains(&name.as_str())) {
            self.unused.push(format!("{place}: Belay has no field `{name}`"));
        }
    }
}

/// Other agents have events with similar names, such as `PostCompact`, so only a name that is one edit away counts.
fn is_misspelt(written: &str, event: &str) -> bool {
    let plain = written.replace(['_', '-', ' '], "").to_lowercase();
    strsim::damerau_levenshtein(&plain, &event.to_lowercase()) <= 1
}

/// The fields that have not been read yet.
struct Fields(Map<String, Value>);

impl Fields {
    fn of(value: &Value) -> Result<Self, String> {
        let shape =
            || format!("expected an object with `hooks` or a `command`, not {}", text::clip(&value.to_string(), 60));
        value.as_object().cloned().map(Self).ok_or_else(shape)
    }

    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, String> {
        serde_json::from_value(self.0.shift_remove(name).unwrap_or_default()).map_err(|why| format!("`{name}`: {why}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::Settings;

    #[test]
    fn the_long_and_the_short_form_are_the_same_hook() {
        let handler = json!({"type": "command", "command": "a", "timeout": 5, "statusMessage": "Checking"});
        let long = read(&json!({"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}));
        let toml = "[[hooks.PreToolUse]]\nmatcher = 'Bash'\ncommand = 'a'\ntimeout = 5";
        assert_eq!(long.hooks, Settings::parse(toml, "config.toml".as_ref()).unwrap().hooks);
        assert_eq!((long.hooks[0].timeout.as_secs(), long.faults.len(), long.unused.len()), (5, 0, 0));
    }

    #[test]
    fn a_hook_that_cannot_be_read_is_named_and_costs_no_other() {
        let reading = read(&json!({
            "Stop": [{"hooks": [{"type": "prompt"}, {"command": "kept", "once": true}, {"command": "b", "timeout": "5"}]}],
            "pre_tool_use": [],
            "PostCompact": [],
        }));
        assert_eq!(reading.hooks.iter().map(Hook::line).collect::<Vec<_>>(), ["kept"]);
        assert_eq!(reading.faults[0], "hooks.Stop[0].hooks[0]: Belay runs only hooks of type `command`, not `prompt`");
        assert!(reading.faults[1].starts_with("hooks.Stop[0].hooks[2]: `timeout`: invalid type"));
        assert_eq!(reading.faults[2], "hooks.pre_tool_use is no event; did you mean PreToolUse?");
        assert_eq!(
            reading.unused,
            ["hooks.Stop[0].hooks[1]: Belay has no field `once`", "hooks.PostCompact: Belay has no such event"]
        );
    }

    #[test]
    fn in_belays_own_settings_an_unknown_field_is_an_error() {
        let toml = "[[hooks.PreToolUse]]\ncommand = 'a'\n[[hooks.Stop]]\ncommand = 'a'\ntimout = 5";
        let error = Settings::parse(toml, "config.toml".as_ref()).unwrap_err();
        assert!(error.to_string().starts_with("config.toml:3: hooks.Stop[0]: Belay has no field `timout`"), "{error}");
    }
}
