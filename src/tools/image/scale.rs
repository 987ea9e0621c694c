//! Writes a bitmap as a smaller, upright JPEG. Each new pixel is the mean of the area that it covers,
//! which keeps thin lines and small letters that sampling would lose.

use jpeg_encoder::{Encoder, ImageBuffer, JpegColorType, rgb_to_ycbcr};

use super::bitmap::Bitmap;
use super::header::Size;

/// A stored column or row, and its share of a new one.
struct Share {
    index: usize,
    weight: f32,
}

/// The encoder asks it for one row at a time, so no second bitmap is made.
struct Scaled<'a> {
    bitmap: &'a Bitmap,
    size: Size,
    /// Both along the stored axes.
    columns: Vec<Vec<Share>>,
    rows: Vec<Vec<Share>>,
}

/// `size` is upright, and no larger than the bitmap.
pub fn to_jpeg(bitmap: &Bitmap, size: Size, quality: u8) -> Result<Vec<u8>, String> {
    let orientation = bitmap.orientation;
    let stored = if orientation.swaps_axes { size.transposed() } else { size };
    let columns = shares(bitmap.size.width, stored.width, orientation.flips_x);
    let rows = shares(bitmap.size.height, stored.height, orientation.flips_y);
    let mut jpeg = Vec::new();
    Encoder::new(&mut jpeg, quality)
        .encode_image(Scaled { bitmap, size, columns, rows })
        .map_err(|error| format!("it cannot be scaled ({error})"))?;
    Ok(jpeg)
}

/// For each of `new` places on an axis, the `old` ones that it covers.
fn shares(old: usize, new: usize, is_flipped: bool) -> Vec<Vec<Share>> {
    // In units of which an old place has `new` and a new place has `old`, every edge is a whole number.
    let covered_by = |place: usize| {
        let start = place * old;
        let end = start + old;
        let share = |index: usize| {
            let overlap = end.min((index + 1) * new) - start.max(index * new);
            Share { index, weight: overlap as f32 / old as f32 }
        };
        (start / new..end.div_ceil(new)).map(share).collect()
    };
    let mut places: Vec<_> = (0..new).map(covered_by).collect();
    if is_flipped {
        places.reverse();
    }
    places
}

impl Scaled<'_> {
    fn colour(&self, x: usize, y: usize) -> [u8; 3] {
        let (x, y) = if self.bitmap.orientation.swaps_axes { (y, x) } else { (x, y) };
        let mut sum = [0.0; 3];
        for row in &self.rows[y] {
            for column in &self.columns[x] {
                let [red, green, blue] = self.bitmap.colour(column.index, row.index);
                let weight = row.weight * column.weight;
                sum = [sum[0] + red * weight, sum[1] + green * weight, sum[2] + blue * weight];
            }
        }
        sum.map(|mean| (mean + 0.5) as u8)
    }
}

impl ImageBuffer for Scaled<'_> {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        JpegColorType::Ycbcr
    }

    fn width(&self) -> u16 {
        self.size.width as u16
    }

    fn height(&self) -> u16 {
        self.size.height as u16
    }

    fn fill_buffers(&self, y: u16, buffers: &mut [Vec<u8>; 4]) {
        for x in 0..self.size.width {
            let [red, green, blue] = self.colour(x, y.into());
            let (luma, blueness, redness) = rgb_to_ycbcr(red, green, blue);
            buffers[0].push(luma);
            buffers[1].push(blueness);
            buffers[2].push(redness);
        }
    }
}
