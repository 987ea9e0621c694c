//! Imports run one way: each row of the source imports only from rows above it.

const ROWS: [&str; 9] = [
    "text change shell redact fuzz",
    "protocol signals",
    "config budget",
    "provider workspace sandbox policy journal",
    "process checkpoint",
    "tools",
    "agent",
    "ui headless",
    "cli main build",
];
/// The front ends know the agent only through the protocol.
const FRONT_ENDS: (usize, usize) = (7, 2);

#[test]
fn each_row_imports_only_from_its_own_and_those_above() {
    let row_of = |name: &str| ROWS.iter().position(|row| row.split(' ').any(|each| each == name));
    let (source, import) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/src"), regex::Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap());
    for file in ignore::Walk::new(source).flatten().filter(|entry| entry.path().is_file()) {
        let top = file.path().strip_prefix(source).unwrap().iter().next().unwrap().to_string_lossy().replace(".rs", "");
        let (own, text) = (row_of(&top).unwrap(), std::fs::read_to_string(file.path()).unwrap());
        for found in import.captures_iter(&text) {
            for name in found[1].split(|letter: char| !letter.is_alphanumeric()).filter(|name| *name != top) {
                let most = if own == FRONT_ENDS.0 { FRONT_ENDS.1 } else { own };
                assert!(row_of(name).is_none_or(|row| row <= most), "{} imports {name}", file.path().display());
            }
        }
    }
}
