//! Turns the bytes of an image into one that the services take, or says why it cannot.
//! Each error completes the sentence "It is not shown: …".

mod bitmap;
#[cfg(test)]
pub mod fuzz;
mod header;
mod scale;

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use parking_lot::Mutex;

use self::bitmap::Bitmap;
pub use self::header::Format;
use self::header::{Orientation, Size};
use crate::protocol::Image;
use crate::text;

const MOST_FILE_BYTES: u64 = 32_000_000;
/// Anthropic's limit once a request holds over 20 images, and the lowest that any service has.
const MOST_SIDE: usize = 2000;
/// Each image goes with every later request too, so a larger one is compressed.
const USUAL_BYTES: usize = 1_000_000;
/// For what cannot be compressed here. In base 64, this is the 5 MB that every provider takes.
const MOST_BYTES: usize = 3_750_000;

/// Why a model that takes no images is shown none.
pub const NOT_TAKEN: &str = "this model is not known to take images";

/// A reply may read eight photographs at once, and each takes hundreds of megabytes to decode.
static DECODING: Mutex<()> = Mutex::new(());

pub struct Fitted {
    pub image: Image,
    /// Such as "a PNG image of 800×600 pixels".
    pub description: String,
}

fn fit(bytes: &[u8]) -> Result<Fitted, String> {
    let format = Format::of(bytes).ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    if bytes.len() as u64 > MOST_FILE_BYTES {
        return Err(format!("it is over {}; scale it down first", text::byte_size(MOST_FILE_BYTES)));
    }
    let _one_at_a_time = DECODING.lock();
    let bitmap = match format {
        Format::Png => Bitmap::of_png(bytes)?,
        Format::Jpeg => Bitmap::of_jpeg(bytes)?,
        Format::Gif => return unscaled(bytes, format, header::gif_size(bytes)),
        Format::WebP => return unscaled(bytes, format, header::webp_size(bytes)),
    };
    let size = bitmap.upright_size();
    let mut description = describe(format, size);
    // Not every service reads the orientation that a camera has noted.
    if size.longer_side() <= MOST_SIDE && bytes.len() <= USUAL_BYTES && bitmap.orientation == Orientation::default() {
        return Ok(Fitted { image: encoded(format, bytes), description });
    }
    let (jpeg, scaled) = compress(&bitmap)?;
    if scaled != size {
        description.push_str(&format!(", scaled to {scaled}"));
    }
    Ok(Fitted { image: encoded(Format::Jpeg, &jpeg), description })
}

/// Reads no more than it takes to see that the file is too large.
pub fn fit_file(file: impl Read) -> Result<Fitted, String> {
    let mut bytes = Vec::new();
    file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    fit(&bytes)
}

/// As MCP carries an image. The type that a server declares is often wrong, so the bytes decide.
pub fn fit_base64(data: &str) -> Result<Fitted, String> {
    let data = data.rsplit_once(";base64,").map_or(data, |(_, data)| data);
    let mut data: String = data.split_ascii_whitespace().collect();
    while !data.len().is_multiple_of(4) {
        data.push('=');
    }
    fit(&BASE64.decode(data).map_err(|_| "it is not valid base 64")?)
}

fn describe(format: Format, size: Size) -> String {
    format!("a {} image of {size} pixels", format.name())
}

fn encoded(format: Format, bytes: &[u8]) -> Image {
    Image { media_type: format!("image/{}", format.name().to_lowercase()), base64: BASE64.encode(bytes).into() }
}

fn unscaled(bytes: &[u8], format: Format, size: Option<Size>) -> Result<Fitted, String> {
    let size = size.ok_or("its header is damaged")?;
    if size.longer_side() > MOST_SIDE || bytes.len() > MOST_BYTES {
        let name = format.name();
        return Err(format!(
            "a {name} image over {MOST_SIDE} pixels a side or 3.75 MB has to be converted to PNG first"
        ));
    }
    Ok(Fitted { image: encoded(format, bytes), description: describe(format, size) })
}

/// Quality gives way once, and after that the size does.
fn compress(bitmap: &Bitmap) -> Result<(Vec<u8>, Size), String> {
    let mut size = bitmap.upright_size().within(MOST_SIDE);
    let mut jpeg = scale::to_jpeg(bitmap, size, 90)?;
    if jpeg.len() > USUAL_BYTES {
        jpeg = scale::to_jpeg(bitmap, size, 75)?;
    }
    while jpeg.len() > USUAL_BYTES {
        size = size.within(size.longer_side() * 2 / 3);
        jpeg = scale::to_jpeg(bitmap, size, 75)?;
    }
    Ok((jpeg, size))
}

#[cfg(test)]
mod tests;
