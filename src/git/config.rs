//! Reads a repository's `config` as git does, and rewrites it without some of its settings.

use std::collections::BTreeMap;
use std::ops::Range;

pub struct Setting {
    /// In lower case, as is the key.
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    pub key: String,
    pub value: Vec<u8>,
    /// Where the header above it is in the text.
    header: Range<usize>,
    /// From the start of its key to the end of its last line.
    span: Range<usize>,
}

/// The section, the subsection and the key.
pub type Name<'a> = (&'a str, Option<&'a [u8]>, &'a str);

impl Setting {
    pub fn name(&self) -> Name<'_> {
        (&self.section, self.subsection.as_deref(), &self.key)
    }

    /// As `git config --list` prints it.
    pub fn dotted_name(&self) -> String {
        match &self.subsection {
            Some(subsection) => format!("{}.{}.{}", self.section, String::from_utf8_lossy(subsection), self.key),
            None => format!("{}.{}", self.section, self.key),
        }
    }
}

/// A name as someone typed it, in the form of `Setting::dotted_name`. Only a subsection keeps its case.
pub fn normal_name(typed: &str) -> String {
    let (Some(first), Some(last)) = (typed.find('.'), typed.rfind('.')) else { return typed.to_ascii_lowercase() };
    [&typed[..first].to_ascii_lowercase(), &typed[first..last], &typed[last..].to_ascii_lowercase()].concat()
}

pub struct GitConfig<'a> {
    /// Up to the first thing that is not understood.
    text: &'a [u8],
    settings: Vec<Setting>,
    is_whole: bool,
}

impl<'a> GitConfig<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        let mut reader = Reader { text, at: 0, header: None };
        if text.starts_with("\u{feff}".as_bytes()) {
            reader.at = 3;
        }
        let mut settings = Vec::new();
        while reader.at < text.len() {
            let start = reader.at;
            if reader.item(&mut settings).is_none() {
                return Self { text: &text[..start], settings, is_whole: false };
            }
        }
        Self { text, settings, is_whole: true }
    }

    /// Whether all of it was understood.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    /// A name may be set several times.
    pub fn values(&self) -> BTreeMap<Name<'_>, Vec<&[u8]>> {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for setting in &self.settings {
            values.entry(setting.name()).or_default().push(setting.value.as_slice());
        }
        values
    }

    /// Its text, in which the settings that `is_chosen` picks are those of `earlier`. What was not
    /// understood is dropped.
    pub fn with_those_of(&self, earlier: &Self, is_chosen: impl Fn(&Setting) -> bool) -> Vec<u8> {
        let mut text = Vec::new();
        let mut copied = 0;
        for setting in self.settings.iter().filter(|setting| is_chosen(setting)) {
            text.extend(&self.text[copied..setting.span.start]);
            copied = setting.span.end;
            while text.pop_if(|byte| matches!(byte, b' ' | b'\t')).is_some() {}
            if text.last().is_some_and(|last| *last != b'\n') {
                text.push(b'\n');
            }
        }
        text.extend(&self.text[copied..]);
        for setting in earlier.settings.iter().filter(|setting| is_chosen(setting)) {
            // Two line ends, because a backslash at the end of the text would swallow one.
            if !text.ends_with(b"\n") || text.trim_ascii_end().ends_with(b"\\") {
                text.extend(b"\n\n");
            }
            text.extend(&earlier.text[setting.header.clone()]);
            text.extend(b"\n\t");
            text.extend(&earlier.text[setting.span.clone()]);
        }
        text
    }
}

#[derive(Clone)]
struct Header {
    section: String,
    subsection: Option<Vec<u8>>,
    span: Range<usize>,
}

/// Each method gives `None` for what git refuses, or might read in another way.
struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    header: Option<Header>,
}

impl Reader<'_> {
    /// As in git, the end of the text ends a line, and so does CR LF.
    fn next(&mut self) -> u8 {
        let (byte, length) = match self.text[self.at..] {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        self.at += length;
        byte
    }

    fn skip_line(&mut self) {
        while self.next() != b'\n' {}
    }

    fn skip_blanks(&mut self) {
        while matches!(self.text.get(self.at), Some(b' ' | b'\t')) {
            self.at += 1;
        }
    }

    fn word(&mut self, also: &[u8]) -> String {
        let rest = self.text[self.at..].iter();
        let letters = rest.take_while(|byte| byte.is_ascii_alphanumeric() || also.contains(byte));
        let word: String = letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
        self.at += word.len();
        word
    }

    fn item(&mut self, settings: &mut Vec<Setting>) -> Option<()> {
        let start = self.at;
        match self.next() {
            b' ' | b'\t' | b'\n' => {}
            b'#' | b';' => self.skip_line(),
            b'[' => self.header = Some(self.header(start)?),
            letter if letter.is_ascii_alphabetic() => {
                self.at = start;
                settings.push(self.setting()?);
            }
            _ => return None,
        }
        Some(())
    }

    fn header(&mut self, start: usize) -> Option<Header> {
        let name = self.word(b"-.");
        self.skip_blanks();
        let (section, subsection) = match (self.next(), name.split_once('.')) {
            (b']', None) => (name, None),
            // The old form, `[section.subsection]`.
            (b']', Some((section, subsection))) => (section.into(), Some(subsection.into())),
            (b'"', None) => (name, Some(self.subsection()?)),
            _ => return None,
        };
        Some(Header { section, subsection, span: start..self.at })
    }

    fn subsection(&mut self) -> Option<Vec<u8>> {
        let mut name = Vec::new();
        loop {
            let byte = match self.next() {
                b'"' => return (self.next() == b']').then_some(name),
                b'\\' => self.next(),
                byte => byte,
            };
            // A zero would end the whole name for git, and so choose another key.
            if matches!(byte, b'\n' | 0) {
                return None;
            }
            name.push(byte);
        }
    }

    fn setting(&mut self) -> Option<Setting> {
        let Header { section, subsection, span: header } = self.header.clone()?;
        let start = self.at;
        let key = self.word(b"-");
        self.skip_blanks();
        let value = match self.next() {
            b'\n' => b"true".into(),
            b'=' => self.value()?,
            _ => return None,
        };
        Some(Setting { section, subsection, key, value, header, span: start..self.at })
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        let mut blanks = Vec::new();
        let mut is_quoted = false;
        loop {
            let byte = self.next();
            match byte {
                0 => return None,
                b'\n' => return (!is_quoted).then_some(value),
                b'#' | b';' if !is_quoted => {
                    self.skip_line();
                    return Some(value);
                }
                b' ' | b'\t' | b'\r' if !is_quoted => {
                    if !value.is_empty() {
                        blanks.push(byte);
                    }
                    continue;
                }
                _ => value.append(&mut blanks),
            }
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b'n' => value.push(b'\n'),
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    escaped @ (b'\\' | b'"') => value.push(escaped),
                    _ => return None,
                },
                _ => value.push(byte),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_settings_that_git_finds() {
        let text = "\u{feff}# a\n[Core] Pager = x [user] ; b \\\n\tbare\r\n[a.B][c \"D\\\"]\"]e=\" #\"f\\\n[g]  h \n\
            [alias]\n\ti = \"j\\\\\"\n\tk = l\\";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let listed = std::process::Command::new("git").args(["config", "-l", "-f"]).arg(file.path()).output().unwrap();
        let config = GitConfig::parse(text.as_bytes());
        let mut found = String::new();
        for setting in config.settings() {
            found += &format!("{}={}\n", setting.dotted_name(), String::from_utf8_lossy(&setting.value));
        }
        assert!(config.is_whole());
        assert_eq!(found.replace("=true", ""), String::from_utf8(listed.stdout).unwrap());
    }
}
