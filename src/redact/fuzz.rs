//! A `.env` file that teaches its own secrets, and any text around one that is known.

use std::sync::LazyLock;

use super::{Redactor, StandIns, Stream, known};
use crate::fuzz::{Target, cuts, texts};
use crate::text::lines;

const SECRET: &str = "open sesame 42";

static KNOWS_SECRET: LazyLock<Redactor> = LazyLock::new(|| {
    let redactor = Redactor::default();
    redactor.learn(known::in_variable("DB_PASSWORD", SECRET));
    redactor
});

pub const SECRETS: Target = Target {
    seeds: &[
        b"DB_PASSWORD='two words 12'\r\nexport ADMIN_PASS=admin # \xc3\xa9\nURL=pg://me:s3cr3t-pw@db?token=a\n",
        concat!("A_KEY=\"a\\\"b\"\n[secret:X-12ab] ghp_", "a1B2a1B2a1B2a1B2a1B2a1B2a1B2a1B2a1B2 eyJa.b.c").as_bytes(),
        concat!(
            "-----BEGIN PRIVATE",
            " KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\nAb3=\n-----END PRIVATE",
            " KEY-----"
        )
        .as_bytes(),
    ],
    run: |input| {
        let [text] = texts(input);
        check_own_secrets(&text);

        let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
        let text = [before, SECRET, after].concat();
        assert!(!KNOWS_SECRET.mask(&text).contains(SECRET));
        assert!(!streamed(&text).contains(SECRET));
    },
};

fn check_own_secrets(text: &str) {
    let endings = |text: &str| -> String { lines::split(text).into_iter().map(|line| lines::part(line).1).collect() };
    let redactor = Redactor::default();
    redactor.learn(known::in_dotenv(text));
    let masked = redactor.mask(text);
    assert_eq!(redactor.mask(&masked), masked);
    assert_eq!(endings(&masked), endings(text));
    assert!(text.is_char_boundary(redactor.settled_length(text)));
    // It refuses a mask that stands for two things, and never guesses.
    if let Ok(unmasked) = redactor.unmask(&masked, text) {
        assert_eq!(unmasked, text);
    }
    let stand_ins = StandIns::new(&redactor, text, "", "");
    assert_eq!(stand_ins.restore(stand_ins.text().into()), text);
}

fn streamed(text: &str) -> String {
    let mut stream = Stream::default();
    let mut shown = String::new();
    let mut start = 0;
    for end in cuts(text) {
        shown += &stream.feed(Some(&text[start..end]), &KNOWS_SECRET);
        start = end;
    }
    shown + &stream.feed(None, &KNOWS_SECRET)
}
