//! Decides which images leave the history: those that a request has no room for, and those that a service refuses.
//! Images are counted from the start of the history.

use std::ops::Range;

use crate::protocol::{HARNESS_MARK, Image, Message};
use crate::provider::{Failure, FailureKind};

/// For one request: the count that Azure takes, and base 64 that leaves room for text in Gemini's 20 MB.
const MOST_IMAGES: usize = 50;
const MOST_BYTES: usize = 15_000_000;

/// The images in a history.
pub struct Census {
    /// In base 64.
    sizes: Vec<usize>,
    /// How many of them a reply has followed, so that a service has taken them.
    accepted: usize,
}

impl Census {
    pub fn of(messages: &[Message]) -> Self {
        let mut census = Self { sizes: Vec::new(), accepted: 0 };
        for message in messages {
            let size = |image: &Image| image.base64.len();
            match message {
                Message::User(turn) => census.sizes.extend(turn.images.iter().map(size)),
                Message::Assistant(_) => census.accepted = census.sizes.len(),
                Message::Results(results) => {
                    census.sizes.extend(results.iter().flat_map(|each| &each.images).map(size))
                }
            }
        }
        census
    }

    pub fn new_ones(&self) -> Range<usize> {
        self.accepted..self.sizes.len()
    }

    /// The oldest, as far as they have to go. Each removal loses the provider's cache, so it frees half the room.
    pub fn surplus(&self) -> Range<usize> {
        let needed = self.first_within(MOST_IMAGES, MOST_BYTES);
        let ample = self.first_within(MOST_IMAGES / 2, MOST_BYTES / 2).min(self.accepted);
        0..if needed == 0 { 0 } else { needed.max(ample) }
    }

    fn first_within(&self, most_images: usize, most_bytes: usize) -> usize {
        let mut bytes = 0;
        let fits = |size: &&usize| {
            bytes += **size;
            bytes <= most_bytes
        };
        self.sizes.len() - self.sizes.iter().rev().take(most_images).take_while(fits).count()
    }

    /// What to send the request without, in turn, until it is taken. Services word a refusal in too many ways
    /// to go by the words, and a trial that fails costs nothing.
    pub fn suspects(&self) -> Vec<Range<usize>> {
        // The old ones come first: where a service takes only a few, the model has to be able to see new ones.
        let mut suspects = vec![0..self.accepted, self.new_ones(), 0..self.sizes.len()];
        suspects.retain(|images| !images.is_empty());
        suspects.dedup();
        suspects
    }
}

/// `has_retried` is whether waiting has had its chance.
pub fn may_be_the_cause(failure: &Failure, has_retried: bool) -> bool {
    match failure.kind {
        // An overflow that names no window may be a limit on the request's bytes.
        FailureKind::Fatal | FailureKind::Overflow { window: None } => true,
        // llama.cpp and Ollama refuse an image with a 500.
        FailureKind::Transient { .. } => has_retried && failure.message.to_lowercase().contains("image"),
        _ => false,
    }
}

/// Leaves a note wherever it takes an image.
pub fn remove(messages: &mut [Message], which: &Range<usize>, why: &str) {
    let mut count = 0;
    let mut take_from = |images: &mut Vec<Image>| {
        let before = images.len();
        images.retain(|_| {
            count += 1;
            !which.contains(&(count - 1))
        });
        let what = match before - images.len() {
            0 => return None,
            1 => "An image was".into(),
            taken => format!("{taken} images were"),
        };
        Some(format!("{what} removed here: {why}."))
    };
    for message in messages {
        match message {
            Message::User(turn) => turn.notes.extend(take_from(&mut turn.images)),
            Message::Assistant(_) => {}
            Message::Results(results) => {
                for result in results {
                    if let Some(note) = take_from(&mut result.images) {
                        result.text += &format!("\n{HARNESS_MARK} {note}");
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::UserTurn;

    fn census(old: usize, new: usize, bytes: usize) -> Census {
        Census { sizes: vec![bytes; old + new], accepted: old }
    }

    #[test]
    fn old_images_make_ample_room_and_new_ones_go_only_if_they_must() {
        assert_eq!(census(49, 1, 10).surplus(), 0..0);
        assert_eq!(census(50, 1, 10).surplus(), 0..26);
        assert_eq!(census(15, 1, 1_000_000).surplus(), 0..9);
        assert_eq!(census(4, 12, 1_000_000).surplus(), 0..4);
        assert_eq!(census(0, 20, 1_000_000).surplus(), 0..5);
    }

    #[test]
    fn no_set_of_suspects_is_tried_twice() {
        assert_eq!(census(2, 1, 10).suspects(), [0..2, 2..3, 0..3]);
        assert_eq!([(2, 0), (0, 2), (0, 0)].map(|(old, new)| census(old, new, 10).suspects().len()), [1, 1, 0]);
    }

    #[test]
    fn a_note_stands_where_images_were() {
        let image = |name: &str| Image { media_type: "image/png".into(), base64: name.into() };
        let turn =
            |names: [&str; 2]| Message::User(UserTurn { images: names.map(image).into(), ..UserTurn::default() });
        let mut messages = [turn(["a", "b"]), turn(["c", "d"])];
        remove(&mut messages, &(1..4), "no room");
        let [Message::User(first), Message::User(second)] = messages else { unreachable!() };
        assert_eq!((first.images, &*first.notes[0]), (vec![image("a")], "An image was removed here: no room."));
        assert_eq!((second.images, &*second.notes[0]), (vec![], "2 images were removed here: no room."));
    }
}
