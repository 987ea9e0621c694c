//! Decodes PNG and JPEG, in bounded memory.

use std::fmt::Display;
use std::io::Cursor;

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::header::{Orientation, Size};

/// A small file can declare any size. This much takes 256 MB as RGBA.
const MOST_PIXELS: usize = 64_000_000;
const MOST_SIDE: usize = u16::MAX as usize;

pub struct Bitmap {
    /// As stored, which is not always upright.
    pub size: Size,
    pub orientation: Orientation,
    /// Grey or RGB, with or without alpha.
    channels: usize,
    samples: Vec<u8>,
}

fn damaged(error: impl Display) -> String {
    format!("it cannot be decoded ({})", error.to_string().trim())
}

fn bounded(width: usize, height: usize) -> Result<Size, String> {
    let size = Size { width, height };
    if size.longer_side() > MOST_SIDE || width * height > MOST_PIXELS {
        return Err(format!("{size} pixels are too many to decode; crop it or scale it down first"));
    }
    Ok(size)
}

impl Bitmap {
    pub fn of_png(bytes: &[u8]) -> Result<Self, String> {
        let mut decoder = png::Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let mut reader = decoder.read_info().map_err(damaged)?;
        let size = bounded(reader.info().width as usize, reader.info().height as usize)?;
        let orientation = Orientation::of(reader.info().exif_metadata.as_deref());
        let mut samples = vec![0; reader.output_buffer_size().unwrap_or_default()];
        reader.next_frame(&mut samples).map_err(damaged)?;
        Self::new(size, orientation, samples)
    }

    pub fn of_jpeg(bytes: &[u8]) -> Result<Self, String> {
        let options = DecoderOptions::default().set_max_width(MOST_SIDE).set_max_height(MOST_SIDE);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
        decoder.decode_headers().map_err(damaged)?;
        let (width, height) = decoder.dimensions().unwrap_or_default();
        let size = bounded(width, height)?;
        // A height of 0 is one that comes after the pixels, and so is past any bound.
        if height == 0 {
            return Err(damaged("it gives no height"));
        }
        let orientation = Orientation::of(decoder.exif().map(Vec::as_slice));
        Self::new(size, orientation, decoder.decode().map_err(damaged)?)
    }

    fn new(size: Size, orientation: Orientation, samples: Vec<u8>) -> Result<Self, String> {
        match samples.len().checked_div(size.width * size.height) {
            Some(channels @ 1..=4) => Ok(Self { size, orientation, channels, samples }),
            _ => Err(damaged("its colours are of an unknown kind")),
        }
    }

    pub fn upright_size(&self) -> Size {
        if self.orientation.swaps_axes { self.size.transposed() } else { self.size }
    }

    /// Red, green and blue. What is transparent lies on white.
    pub fn colour(&self, x: usize, y: usize) -> [f32; 3] {
        let at = (y * self.size.width + x) * self.channels;
        let (red, green, blue, alpha) = match self.samples[at..at + self.channels] {
            [grey] => (grey, grey, grey, u8::MAX),
            [grey, alpha] => (grey, grey, grey, alpha),
            [red, green, blue] => (red, green, blue, u8::MAX),
            [red, green, blue, alpha] => (red, green, blue, alpha),
            _ => unreachable!("`new` admits one to four channels"),
        };
        let opacity = f32::from(alpha) / 255.0;
        let white = f32::from(u8::MAX - alpha);
        [f32::from(red) * opacity + white, f32::from(green) * opacity + white, f32::from(blue) * opacity + white]
    }
}
