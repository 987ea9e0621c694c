//! What the first bytes of an image say of it.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Png,
    Jpeg,
    Gif,
    WebP,
}

impl Format {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(Self::Gif),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Gif => "GIF",
            Self::WebP => "WebP",
        }
    }
}

/// In pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub fn longer_side(self) -> usize {
        self.width.max(self.height)
    }

    /// The same shape, with no side over `most`.
    pub fn within(self, most: usize) -> Self {
        let longer = self.longer_side().max(most);
        let scaled = |side: usize| ((side * most + longer / 2) / longer).max(1);
        Self { width: scaled(self.width), height: scaled(self.height) }
    }

    pub fn transposed(self) -> Self {
        Self { width: self.height, height: self.width }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}×{}", self.width, self.height)
    }
}

/// The way from a place in the upright image to its place among the stored pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Orientation {
    /// This comes first, so the flips are along the stored axes.
    pub swaps_axes: bool,
    pub flips_x: bool,
    pub flips_y: bool,
}

impl Orientation {
    /// `exif` starts at its TIFF header.
    pub fn of(exif: Option<&[u8]>) -> Self {
        let code = exif.and_then(orientation_code).unwrap_or(1);
        Self {
            swaps_axes: matches!(code, 5..=8),
            flips_x: matches!(code, 2 | 3 | 7 | 8),
            flips_y: matches!(code, 3 | 4 | 6 | 7),
        }
    }
}

fn orientation_code(exif: &[u8]) -> Option<usize> {
    const TAG: usize = 0x0112;
    const ENTRY_BYTES: usize = 12;
    let read = if exif.starts_with(b"II") { little_endian } else { big_endian };
    let directory = exif.get(read(exif, 4, 4)?..)?;
    let mut entries = directory.get(2..)?.chunks(ENTRY_BYTES).take(read(directory, 0, 2)?);
    read(entries.find(|entry| read(entry, 0, 2) == Some(TAG))?, 8, 2)
}

pub fn gif_size(bytes: &[u8]) -> Option<Size> {
    Some(Size { width: little_endian(bytes, 6, 2)?, height: little_endian(bytes, 8, 2)? })
}

/// Each of the three kinds of WebP packs its size in another way.
pub fn webp_size(bytes: &[u8]) -> Option<Size> {
    const FOURTEEN_BITS: usize = 0x3fff;
    let number = |at, length| little_endian(bytes, at, length);
    let (width, height) = match bytes.get(12..16)? {
        b"VP8 " => (number(26, 2)? & FOURTEEN_BITS, number(28, 2)? & FOURTEEN_BITS),
        b"VP8L" => ((number(21, 4)? & FOURTEEN_BITS) + 1, ((number(21, 4)? >> 14) & FOURTEEN_BITS) + 1),
        b"VP8X" => (number(24, 3)? + 1, number(27, 3)? + 1),
        _ => return None,
    };
    Some(Size { width, height })
}

fn little_endian(bytes: &[u8], at: usize, length: usize) -> Option<usize> {
    Some(bytes.get(at..at + length)?.iter().rev().fold(0, |number, &byte| (number << 8) | usize::from(byte)))
}

fn big_endian(bytes: &[u8], at: usize, length: usize) -> Option<usize> {
    Some(bytes.get(at..at + length)?.iter().fold(0, |number, &byte| (number << 8) | usize::from(byte)))
}
