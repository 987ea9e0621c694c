//! The parts of an image that Belay reads itself. Libraries decode the pixels.

use super::MOST_SIDE;
use super::header::{Format, Orientation, gif_size, webp_size};
use crate::fuzz::Target;

pub const HEADERS: Target = Target {
    seeds: &[
        b"GIF89a\x03\0\x02\0",
        b"RIFF\0\0\0\0WEBPVP8X\0\0\0\0\0\0\0\0\xff\xff\xff\x02\0\0",
        b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0",
    ],
    run: |input| {
        Format::of(input);
        Orientation::of(Some(input));
        for size in [gif_size(input), webp_size(input)].into_iter().flatten() {
            assert!((1..=MOST_SIDE).contains(&size.within(MOST_SIDE).longer_side()));
        }
    },
};
