//! Says what was being tried, because an error number alone explains nothing.

use std::fmt::Display;
use std::io;

pub trait Doing<T> {
    fn doing(self, what: impl Display) -> io::Result<T>;
}

impl<T, E: Display> Doing<T> for Result<T, E> {
    fn doing(self, what: impl Display) -> io::Result<T> {
        self.map_err(|error| io::Error::other(format!("{what}: {error}")))
    }
}
