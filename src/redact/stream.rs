//! Text that is masked as it arrives, however it is cut.

use super::redactor::Redactor;

/// Up to this much held text is looked at again with each piece.
const LITTLE: usize = 256;

#[derive(Default)]
pub struct Stream {
    held: String,
    /// How much could not be shown at the last look.
    unsettled: usize,
}

impl Stream {
    /// Returns what can be shown now. `None` is the end of the text.
    pub fn feed(&mut self, more: Option<&str>, redactor: &Redactor) -> String {
        self.held.extend(more);
        // Looking through a long key again for each of its letters would take quadratic time.
        let has_hardly_grown = self.unsettled > LITTLE && self.held.len() < self.unsettled + self.unsettled / 4;
        let end = match more {
            None => self.held.len(),
            Some(_) if has_hardly_grown => return String::new(),
            Some(_) => redactor.settled_length(&self.held),
        };
        self.unsettled = self.held.len() - end;
        redactor.mask(self.held.drain(..end).as_str()).into()
    }
}
