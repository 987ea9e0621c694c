use png::ColorType;

use super::*;

fn png_of(width: u32, height: u32, colour: ColorType, samples: &[u8], exif: Option<Vec<u8>>) -> Vec<u8> {
    let mut info = png::Info::with_size(width, height);
    info.color_type = colour;
    info.exif_metadata = exif.map(Into::into);
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::with_info(&mut bytes, info).unwrap();
    encoder.set_compression(png::Compression::NoCompression);
    encoder.write_header().unwrap().write_image_data(samples).unwrap();
    bytes
}

fn bytes_of(fitted: &Fitted) -> Vec<u8> {
    BASE64.decode(&*fitted.image.base64).unwrap()
}

fn seen(bytes: &[u8]) -> Bitmap {
    Bitmap::of_jpeg(&bytes_of(&fit(bytes).unwrap())).unwrap()
}

fn why_not(bytes: &[u8]) -> String {
    fit(bytes).err().unwrap()
}

#[test]
fn a_small_image_goes_as_it_is() {
    let png = png_of(3, 2, ColorType::Grayscale, &[9; 6], None);
    let fitted = fit(&png).unwrap();
    assert_eq!((&*fitted.image.media_type, &*fitted.description), ("image/png", "a PNG image of 3×2 pixels"));
    assert_eq!(bytes_of(&fitted), png);
    let sloppy = format!("data:image/jpeg;base64,{}\n", fitted.image.base64.trim_end_matches('='));
    assert_eq!(fit_base64(&sloppy).unwrap().image, fitted.image);
}

#[test]
fn scaling_keeps_the_shape_and_averages_what_it_covers() {
    let stripes: Vec<u8> = (0..4000 * 4).map(|at| if at % 2 == 0 { 0 } else { 200 }).collect();
    let png = png_of(4000, 4, ColorType::Grayscale, &stripes, None);
    assert_eq!(fit(&png).unwrap().description, "a PNG image of 4000×4 pixels, scaled to 2000×2");
    assert!(seen(&png).colour(1999, 1).iter().all(|mean| (mean - 100.0).abs() < 3.0));
    let hair = png_of(1, 9001, ColorType::Grayscale, &[0; 9001], None);
    assert_eq!(seen(&hair).size, Size { width: 1, height: 2000 });
}

#[test]
fn what_is_transparent_lies_on_white() {
    let png = png_of(2100, 1, ColorType::Rgba, &[0; 2100 * 4], None);
    assert!(seen(&png).colour(0, 0).iter().all(|&sample| sample > 250.0));
}

#[test]
fn a_heavy_image_is_compressed() {
    let mut noise = vec![0; 600 * 600 * 3];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let fitted = fit(&png_of(600, 600, ColorType::Rgb, &noise, None)).unwrap();
    assert_eq!((&*fitted.image.media_type, &*fitted.description), ("image/jpeg", "a PNG image of 600×600 pixels"));
    assert!(bytes_of(&fitted).len() <= USUAL_BYTES);
}

#[test]
fn a_photograph_is_turned_upright() {
    // Stored 32×16, with its top left corner white. The TIFF standard says where each code puts that corner.
    let samples: Vec<u8> = (0..32 * 16).map(|at| if at % 32 < 8 && at / 32 < 8 { 255 } else { 0 }).collect();
    for (code, x, y) in [(2, 31, 0), (3, 31, 15), (4, 0, 15), (5, 0, 0), (6, 15, 0), (7, 15, 31), (8, 0, 31)] {
        let big = [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", &[code, 0, 0][..]].concat();
        let little = [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[code, 0, 0, 0][..]].concat();
        let mut jpeg = Vec::new();
        let mut encoder = jpeg_encoder::Encoder::new(&mut jpeg, 90);
        encoder.add_exif_metadata(&big).unwrap();
        encoder.encode(&samples, 32, 16, jpeg_encoder::ColorType::Luma).unwrap();
        for stored in [jpeg, png_of(32, 16, ColorType::Grayscale, &samples, Some(little))] {
            let upright = seen(&stored);
            assert_eq!(upright.size.width, if code < 5 { 32 } else { 16 }, "{code}");
            assert!(upright.colour(x, y)[0] > 200.0, "{code}");
        }
    }
}

#[test]
fn a_size_that_would_fill_the_memory_is_refused_before_decoding() {
    let mut bytes = Vec::new();
    let mut writer = png::Encoder::new(&mut bytes, 50_000, 50_000).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, &[0; 16]).unwrap();
    drop(writer);
    assert!(why_not(&bytes).starts_with("50000×50000 pixels are too many"));
}

#[test]
fn gif_and_webp_go_unscaled_or_not_at_all() {
    let webp = |kind: &[u8], header: &[u8]| [b"RIFF\0\0\0\0WEBP", kind, &[0; 4], header].concat();
    for (bytes, name) in [
        (b"GIF89a\x2c\x01\x02\0".to_vec(), "GIF"),
        (webp(b"VP8 ", b"\0\0\0\x9d\x01\x2a\x2c\x01\x02\0"), "WebP"),
        (webp(b"VP8L", b"\x2f\x2b\x41\0\0"), "WebP"),
        (webp(b"VP8X", b"\0\0\0\0\x2b\x01\0\x01\0\0"), "WebP"),
    ] {
        assert_eq!(fit(&bytes).unwrap().description, format!("a {name} image of 300×2 pixels"));
    }
    assert!(why_not(b"GIF89a\0\x10\x02\0").ends_with("converted to PNG first"));
    assert!(why_not(b"RIFF\0\0\0\0WAVEfmt ").starts_with("it is not a PNG"));
}

#[test]
fn a_damaged_image_is_an_error_and_never_a_panic() {
    let png = png_of(9, 9, ColorType::Rgb, &[7; 243], None);
    assert!(why_not(&png[..png.len() / 2]).starts_with("it cannot be decoded"));
    let jpeg = scale::to_jpeg(&Bitmap::of_png(&png).unwrap(), Size { width: 9, height: 9 }, 75).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for whole in [png, jpeg] {
        for _ in 0..300 {
            let mut bytes = whole[..random.usize(whole.len() / 2..=whole.len())].to_vec();
            let at = random.usize(..bytes.len());
            bytes[at] ^= 1 << random.u8(..8);
            if let Ok(fitted) = fit(&bytes) {
                assert!(Format::of(&bytes_of(&fitted)).is_some());
            }
        }
    }
}
