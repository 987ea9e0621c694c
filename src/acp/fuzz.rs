//! What an editor sends.

use std::io::BufReader;
use std::path::Path;

use super::prompt::Message;
use super::wire::{self, Incoming};
use crate::fuzz::{Target, piece_size};

const MOST_LINE_BYTES: u64 = 600;

pub const MESSAGES: Target = Target {
    seeds: &[
        b"\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"result\":{}}\r\n\n{\"jsonrpc\":\"2.0\",\"method\":\"a\"}\n[]",
        br#"{"jsonrpc":"2.0","id":1,"method":"session/prompt","params":{"prompt":[{"type":"text","text":"a"},{"type":"resource_link","name":"b","uri":"file:///var/project/b%20c#L3"},{"type":"resource","resource":{"uri":"file:///d","text":"e"}},{"type":"image","mimeType":"image/png","data":"AA"}]}}"#,
    ],
    run: |input| {
        let whole = messages(input, input.len() + 1);
        assert_eq!(whole, messages(input, piece_size(input)));
        for message in whole {
            if let Incoming::Request { params, .. } = message
                && let Ok(blocks) = serde_json::from_value(params["prompt"].clone())
            {
                let _ = Message::of(blocks, Path::new("/var/project"));
            }
        }
    },
};

fn messages(input: &[u8], piece: usize) -> Vec<Incoming> {
    let mut messages = Vec::new();
    wire::read(BufReader::with_capacity(piece, input), MOST_LINE_BYTES, |message| messages.push(message)).unwrap();
    messages
}
