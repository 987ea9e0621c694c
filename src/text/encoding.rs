//! Bytes to text and back, without loss: `encode(decode(bytes))` is always `bytes`.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

const BOM: char = '\u{feff}';
/// Bytes that are not UTF-8 in a file that otherwise is are parked in a private-use plane.
const STRAY_BASE: u32 = 0x10_FF00;
const SAMPLE: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// `text` as UTF-16.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let bytes_of = if self == Self::Big { u16::to_be_bytes } else { u16::to_le_bytes };
        text.encode_utf16().flat_map(bytes_of).collect()
    }

    pub fn unit(self, bytes: [u8; 2]) -> u16 {
        if self == Self::Big { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Charset {
    Utf8,
    Utf8WithStrays,
    Utf16(ByteOrder),
    Legacy(&'static encoding_rs::Encoding),
}

/// How a file was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    charset: Charset,
    bom: bool,
}

pub struct Document {
    pub text: String,
    pub encoding: Encoding,
}

impl Document {
    /// `None` for binary content.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (charset, mut text) = match utf16_order(bytes) {
            Some(order) => (Charset::Utf16(order), decode_utf16(bytes, order)?),
            None if is_binary(bytes) => return None,
            None => match std::str::from_utf8(bytes) {
                Ok(text) => (Charset::Utf8, text.to_owned()),
                Err(_) => decode_irregular(bytes),
            },
        };
        let bom = text.starts_with(BOM);
        if bom {
            text.remove(0);
        }
        Some(Self { text, encoding: Encoding { charset, bom } })
    }
}

impl Encoding {
    /// Fails with the first character that the encoding cannot hold.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let marked = if self.bom { &format!("{BOM}{text}") } else { text };
        match self.charset {
            Charset::Utf8 => Ok(marked.as_bytes().to_vec()),
            Charset::Utf8WithStrays => Ok(encode_strays(marked)),
            Charset::Utf16(order) => Ok(order.encode(marked)),
            Charset::Legacy(legacy) => match legacy.encode(marked) {
                (bytes, _, false) => Ok(bytes.into_owned()),
                _ => {
                    let unfit = |letter: &char| matches!(legacy.encode(letter.encode_utf8(&mut [0; 4])), (_, _, true));
                    Err(marked.chars().find(unfit).unwrap_or(char::REPLACEMENT_CHARACTER))
                }
            },
        }
    }

    pub fn name(self) -> String {
        let charset = match self.charset {
            Charset::Utf8 => "UTF-8",
            Charset::Utf8WithStrays => "UTF-8 with stray bytes",
            Charset::Utf16(ByteOrder::Big) => "UTF-16BE",
            Charset::Utf16(ByteOrder::Little) => "UTF-16LE",
            Charset::Legacy(legacy) => legacy.name(),
        };
        format!("{charset}{}", if self.bom { " with BOM" } else { "" })
    }
}

/// `None` unless it is UTF-16, which is known by its BOM or by a zero in every other byte.
pub fn utf16_order(bytes: &[u8]) -> Option<ByteOrder> {
    match bytes {
        [0xFF, 0xFE, ..] => return Some(ByteOrder::Little),
        [0xFE, 0xFF, ..] => return Some(ByteOrder::Big),
        _ => {}
    }
    let (units, _) = bytes[..bytes.len().min(SAMPLE)].as_chunks::<2>();
    let is_plain =
        |unit: u16| u8::try_from(unit).is_ok_and(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    [ByteOrder::Little, ByteOrder::Big].into_iter().find(|order| {
        let ascii = units.iter().filter(|&&pair| is_plain(order.unit(pair))).count();
        units.len() >= 4 && ascii * 10 >= units.len() * 8 && !units.contains(&[0, 0])
    })
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(SAMPLE)].contains(&0) && utf16_order(bytes).is_none()
}

fn decode_utf16(bytes: &[u8], order: ByteOrder) -> Option<String> {
    let (units, []) = bytes.as_chunks::<2>() else { return None };
    let text: String = char::decode_utf16(units.iter().map(|&pair| order.unit(pair))).collect::<Result<_, _>>().ok()?;
    (!text.contains('\0')).then_some(text)
}

fn decode_irregular(bytes: &[u8]) -> (Charset, String) {
    let mut text = String::with_capacity(bytes.len());
    let mut wide = 0;
    let mut strays = 0;
    for chunk in bytes.utf8_chunks() {
        wide += chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        strays += chunk.invalid().len();
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(STRAY_BASE + u32::from(byte))));
    }
    if (wide >= strays || text.starts_with(BOM)) && encode_strays(&text) == bytes {
        return (Charset::Utf8WithStrays, text);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..bytes.len().min(1 << 20)], true);
    let guess = detector.guess(None, Utf8Detection::Deny);
    // Windows-1252 gives every byte a character of its own, so it is the lossless last resort.
    let (guessed, _) = guess.decode_without_bom_handling(bytes);
    let (encoded_again, ..) = guess.encode(&guessed);
    let lossless = encoded_again == bytes;
    let legacy = if lossless { guess } else { encoding_rs::WINDOWS_1252 };
    (Charset::Legacy(legacy), legacy.decode_without_bom_handling(bytes).0.into_owned())
}

fn encode_strays(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for letter in text.chars() {
        match u32::from(letter).checked_sub(STRAY_BASE) {
            Some(stray @ 0x80..) => bytes.push(stray as u8),
            _ => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::collection::vec;
    use proptest::sample::select;
    use proptest::strategy::Strategy;

    use super::*;
    use crate::fuzz;

    #[test]
    fn whatever_decodes_encodes_to_the_same_bytes() {
        let starts: Vec<&[u8]> = vec![b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", "日本語é".as_bytes()];
        let inputs = (select(starts), vec(1..=u8::MAX, 0..12)).prop_map(|(start, rest)| [start, &rest].concat());
        let decoded = Cell::new(0);
        fuzz::check(2000, inputs, |bytes| {
            if let Some(document) = Document::decode(&bytes) {
                assert_eq!(document.encoding.encode(&document.text).unwrap(), bytes);
                decoded.set(decoded.get() + 1);
            }
        });
        assert!(decoded.get() > fuzz::rounds(2000) / 2);
    }

    #[test]
    fn a_legacy_file_names_the_character_it_cannot_hold() {
        let document = Document::decode(b"le caf\xe9 est tr\xe8s bon\n").unwrap();
        assert_eq!(document.text, "le café est très bon\n");
        assert_eq!(document.encoding.encode("é 日"), Err('日'));
    }

    #[test]
    fn utf16_is_found_without_a_bom_and_binary_is_not_text() {
        let bytes: Vec<u8> = "hello\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert_eq!(Document::decode(&bytes).unwrap().text, "hello\n");
        assert!(Document::decode(b"\x7fELF\0\0\0\x01").is_none());
    }
}
