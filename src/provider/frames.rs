//! Splits a response body into JSON events: server-sent events, or one object a line.

use serde_json::{Value, json};

use super::Failure;

const MOST_EVENT_BYTES: usize = 16 << 20;
const MOST_STRAY_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Frames {
    /// Bytes, because a read can end inside a character.
    line: Vec<u8>,
    data: String,
    is_error: bool,
    /// Lines that belong to no event, such as an HTML page or a JSON body that is not streamed.
    stray: String,
    events: usize,
    done: bool,
}

impl Frames {
    /// `None` is the end of the body.
    pub fn feed(&mut self, chunk: Option<&[u8]>) -> Result<Vec<Value>, Failure> {
        let mut events = Vec::new();
        for piece in chunk.unwrap_or(b"\n\n").split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if self.line.len() + self.data.len() > MOST_EVENT_BYTES {
                return Err(Failure::fatal("One event of the reply passed 16 MB."));
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                let line = String::from_utf8_lossy(&line);
                events.extend(self.take_line(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))?);
            }
        }
        if chunk.is_none() && self.events == 0 {
            events.extend(serde_json::from_str(&self.stray).ok().filter(Value::is_object));
        }
        self.events += events.len();
        Ok(events)
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    pub fn only_stray_text(&self) -> Option<String> {
        (self.events == 0 && !self.stray.trim().is_empty()).then(|| self.stray.clone())
    }

    fn take_line(&mut self, line: &str) -> Result<Option<Value>, Failure> {
        match line.split_once(':') {
            None if line.is_empty() => return self.dispatch(),
            Some(("data", data)) => self.data.extend([data.strip_prefix(' ').unwrap_or(data), "\n"]),
            Some(("event", name)) => self.is_error = name.trim() == "error",
            Some(("" | "id" | "retry", _)) => {}
            _ => match serde_json::from_str(line) {
                Ok(object @ Value::Object(_)) if self.stray.is_empty() => return Ok(Some(object)),
                _ if self.stray.len() < MOST_STRAY_BYTES => self.stray.extend([line, "\n"]),
                _ => {}
            },
        }
        Ok(None)
    }

    fn dispatch(&mut self) -> Result<Option<Value>, Failure> {
        let data = std::mem::take(&mut self.data);
        let is_error = std::mem::take(&mut self.is_error);
        self.done |= data.trim() == "[DONE]";
        if data.trim().is_empty() || self.done {
            return Ok(None);
        }
        match serde_json::from_str::<Value>(&data) {
            Ok(event) if is_error && event.get("error").is_none() => Ok(Some(json!({"type": "error", "error": event}))),
            Ok(event) => Ok(Some(event)),
            Err(_) if is_error => Ok(Some(json!({"type": "error", "error": data.trim()}))),
            // Skipping it could drop the middle of a call's arguments and leave them valid.
            Err(_) => Err(Failure::transient("The reply held an event that is not JSON.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(body: &[u8], piece: usize) -> Vec<Value> {
        let mut frames = Frames::default();
        body.chunks(piece).map(Some).chain([None]).flat_map(|chunk| frames.feed(chunk).unwrap()).collect()
    }

    #[test]
    fn the_size_of_the_reads_makes_no_difference() {
        let body = ": hello\r\ndata: {\"a\":\r\ndata: \"日本\"}\r\n\r\nevent: error\ndata: gone\n\ndata:{\"b\":1}";
        let wanted = [json!({"a": "日本"}), json!({"type": "error", "error": "gone"}), json!({"b": 1})];
        for piece in 1..body.len() {
            assert_eq!(events(body.as_bytes(), piece), wanted);
        }
    }

    #[test]
    fn bare_json_is_read_by_the_line_or_whole() {
        assert_eq!(events(b"{\"a\":1}\n{\"a\":2}", 3), [json!({"a": 1}), json!({"a": 2})]);
        assert_eq!(events(b"{\n \"error\": \"no\"\n}\n", 3), [json!({"error": "no"})]);
    }

    #[test]
    fn a_broken_event_fails_the_attempt() {
        assert!(Frames::default().feed(Some(b"data: {\"a\n\n")).is_err());
    }
}
