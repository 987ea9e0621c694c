//! Masks secrets: values that are known to be secret, and text that has the shape of a token or key.

#[cfg(test)]
pub mod fuzz;
#[cfg(test)]
mod judgement_tests;
mod keys;
pub mod known;
mod masks;
mod matcher;
mod names;
mod redactor;
mod restore;
mod settled;
mod shapes;
mod stand_ins;
mod stream;
#[cfg(test)]
mod tests;
mod values;

pub use known::in_key_file;
pub use matcher::has_secret_shape;
pub use redactor::Redactor;
pub use stand_ins::StandIns;
pub use stream::Stream;
