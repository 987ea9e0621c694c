//! Lets Ctrl and Alt work on keyboards that type another alphabet.
//!
//! Under the kitty protocol, Ctrl-C on a Russian layout comes as Ctrl and a Cyrillic letter. The terminal can name
//! the Latin key too, but crossterm drops that part, so the letter is looked up by its place on the usual layout.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const LATIN: &str = "qwertyuiopasdfghjklzxcvbnm";
/// Each in the order of `LATIN`. A dot is a key that types no letter of its own.
const LAYOUTS: [&str; 10] = [
    // Russian, and where Ukrainian and Belarusian differ.
    "йцукенгшщзфывапролдячсмить",
    "........ў..і..............",
    // Greek
    ".ςερτυθιοπασδφγηξκλζχψωβνμ",
    // Hebrew
    "..קראטוןםפשדגכעיחלךזסבהנמצ",
    // Arabic, and where Persian differs.
    "ضصثقفغعهخحشسيبلاتنمئءؤر.ىة",
    "............ی......ظطز.ذدپ",
    // Korean
    "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ",
    // Thai
    "ๆไำพะัีรนยฟหกดเ้่าสผปแอิืท",
    // Georgian
    "ქწერტყუიოპასდფგჰჯკლზხცვბნმ",
    // Armenian
    "քոեռտըւիօպասդֆգհյկլզղցվբնմ",
];

fn latin_for(letter: char) -> Option<char> {
    let place = LAYOUTS.iter().find_map(|layout| layout.chars().position(|each| each == letter))?;
    LATIN.chars().nth(place)
}

/// Any other key stays as it is.
pub fn in_latin(key: KeyEvent) -> KeyEvent {
    let is_held = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    match key.code {
        KeyCode::Char(letter) if is_held && !letter.is_ascii() => {
            KeyEvent { code: KeyCode::Char(latin_for(letter).unwrap_or(letter)), ..key }
        }
        _ => key,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_has_its_letters_in_their_places() {
        assert_eq!(LAYOUTS.map(|layout| layout.chars().count()), [LATIN.len(); 10]);
        for letter in "сψבؤزㅊแცց".chars() {
            let held = in_latin(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL));
            assert_eq!(held.code, KeyCode::Char('c'), "{letter}");
            assert_eq!(in_latin(KeyCode::Char(letter).into()).code, KeyCode::Char(letter));
        }
    }
}
