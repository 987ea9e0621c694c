use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::Strategy;
use proptest::sample::select;

use super::masks::{OPENER, SHORT_HASH, with_digits};
use super::{Redactor, StandIns, Stream, known};
use crate::text::lines;

const DOTENV: &str = "DB_PASSWORD='open sesame 42'\r\nexport ADMIN_PASS=admin # weak\nPORT=8080\nURL=pg://me:s3cr3t-pw@db\n\
    TOKEN_ALGORITHM=sha256\nA_SECRET=secret:A\nB_SECRET=pw@db-91c4\n";
const KNOWN: [&str; 3] = ["open sesame 42", "s3cr3t-pw", "pw@db-91c4"];
const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";

fn redactor() -> Redactor {
    let redactor = Redactor::default();
    redactor.learn(known::in_dotenv(DOTENV));
    redactor
}

fn github_token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn fence(word: &str) -> String {
    format!("-----{word} PRIVATE KEY-----")
}

fn secrets() -> [String; 5] {
    let key = format!("{}\n{KEY_LINE}\n{KEY_LINE}\nAb3=\n{}", fence("BEGIN"), fence("END"));
    [KNOWN[0].into(), KNOWN[1].into(), github_token(), format!("AKIA{}", "Q7".repeat(8)), key]
}

/// Secrets, parts of them and what they are recognised by, in any order and with nothing between them.
fn jumbles() -> impl Strategy<Value = String> {
    let words =
        ["\n", "\r\n", "\r", " ", "é", "-", ".", ":", "@", "]", "\\n", "x", "://", "me:", "eyJ", "sk-", "sesame"];
    let mut parts: Vec<_> = words.into_iter().chain(KNOWN).map(String::from).collect();
    parts.extend(secrets());
    parts.extend([OPENER, "[secret:X-12ab]", "ADMIN_PASS=admin", KEY_LINE].map(String::from));
    parts.extend([fence("BEGIN"), fence("END")]);
    vec(select(parts), 0..14).prop_map(|parts| parts.concat())
}

fn endings(text: &str) -> Vec<&str> {
    lines::split(text).into_iter().map(|line| lines::part(line).1).collect()
}

fn streamed(text: &str, piece: usize, redactor: &Redactor) -> String {
    let mut stream = Stream::default();
    let mut shown = String::new();
    for chunk in text.as_bytes().chunks(piece) {
        shown.push_str(&stream.feed(Some(std::str::from_utf8(chunk).unwrap()), redactor));
    }
    shown + &stream.feed(None, redactor)
}

#[test]
fn masking_is_idempotent_and_reversible_and_leaves_the_lines_but_no_secret() {
    let redactor = redactor();
    crate::fuzz::check(1500, jumbles(), |text| {
        let masked = redactor.mask(&text);
        assert_eq!(redactor.mask(&masked), masked);
        assert_eq!(redactor.unmask(&masked, &text).as_ref(), Ok(&text));
        assert_eq!(endings(&masked), endings(&text));
        assert!(KNOWN.iter().all(|secret| !masked.contains(secret)), "{masked}");

        let stand_ins = StandIns::new(&redactor, &text, "", "");
        assert_eq!(stand_ins.for_masks(&masked).as_deref(), Ok(stand_ins.text()));
        assert_eq!(stand_ins.restore(stand_ins.text().into()), text);
    });
}

#[test]
fn secrets_are_masked_however_the_text_is_split() {
    let redactor = redactor();
    let text = format!("a {} z", secrets().join(" and "));
    let whole = redactor.mask(&text);
    assert_eq!(whole.matches(OPENER).count(), 7);
    for piece in 1..20 {
        assert_eq!(streamed(&text, piece, &redactor), whole);
    }
}

#[test]
fn a_stream_without_spaces_is_not_cut_inside_a_token() {
    let redactor = redactor();
    let text = format!("{{\"token\":\"{}\",\"rest\":\"{}\"}},", github_token(), "x".repeat(400)).repeat(40);
    for piece in [7, 100, 5000] {
        assert_eq!(streamed(&text, piece, &redactor), redactor.mask(&text));
    }
    assert!(redactor.settled_length(&text) > 0);
}

#[test]
fn a_secret_is_found_across_the_pieces_in_which_a_long_text_is_searched() {
    let redactor = redactor();
    for before in 0..KNOWN[0].len() + 1 {
        let text = " ".repeat((1 << 16) - before) + KNOWN[0];
        assert_eq!(redactor.mask(&text).trim(), redactor.mask(KNOWN[0]));
    }
}

#[test]
fn masking_stops_when_it_is_cancelled() {
    let looks = Cell::new(0);
    let is_cancelled = || {
        looks.set(looks.get() + 1);
        looks.get() > 2
    };
    assert_eq!(redactor().mask_unless(&"word ".repeat(200_000), &is_cancelled), None);
    assert_eq!(looks.get(), 3);
}

#[test]
fn ordinary_text_is_left_alone() {
    let code = format!("'{}' + privateKeyFromPemString(x) + '{}'", fence("BEGIN"), fence("END"));
    for text in [
        "da39a3ee5e6b4b0d3255bfef95601890afd80709 123e4567-e89b-12d3-a456-426614174000 admin 8080 sha256",
        "task-1234567890abcdefABCDEF12 sk-spinner-double-bounce-outer sk-Fading-Circle-Size2-Large",
        "ASIA_PACIFIC_JAKARTA sk_test_helper_for_refund_flow github_pat_validation_error_message_for_users",
        "http://user:password@host http://localhost:8080?to=me@example.com ADMIN_PASS=administrator",
        &code,
    ] {
        assert_eq!(redactor().mask(text), text);
    }
}

#[test]
fn a_mask_says_what_it_hides() {
    let body = "a1B2".repeat(9);
    for (text, label) in [
        (github_token(), "github-token"),
        (format!("sk-ant-{body}"), "anthropic-key"),
        (format!("eyJ{body}.eyJ{body}.{body}"), "jwt"),
        (format!("https://me:{}@host", github_token()), "github-token"),
        ("https://me:other-pw-77@host".into(), "url-password"),
        ("ADMIN_PASS=admin".into(), "ADMIN_PASS"),
    ] {
        let masked = redactor().mask(&text).into_owned();
        assert!(masked.contains(&format!("{OPENER}{label}-")), "{masked}");
        assert_eq!(masked.matches(OPENER).count(), 1);
    }
}

#[test]
fn a_mask_goes_back_as_its_value_or_not_at_all() {
    let redactor = redactor();
    let original = secrets().join("\n");
    let masked = redactor.mask(&original);
    assert_eq!(redactor.unmask(&masked, &original), Ok(original.clone()));
    assert!(redactor.unmask(&masked, "another file").is_err());
}

#[test]
fn the_masks_of_the_first_release_still_go_back() {
    let token = github_token();
    let original = format!("{token} sha256 ASIA_PACIFIC_JAKARTA {} x://u:other-pw-77@h {}", KNOWN[0], secrets()[4]);
    for (label, value) in [
        ("token", token.as_str()),
        ("token", "ASIA_PACIFIC_JAKARTA"),
        ("token", "other-pw-77"),
        ("TOKEN_ALGORITHM", "sha256"),
        ("DB_PASSWORD", KNOWN[0]),
        ("private-key", KEY_LINE),
    ] {
        let mask = with_digits(label, value, SHORT_HASH);
        assert_eq!(redactor().unmask(&mask, &original).as_deref(), Ok(value));
        assert!(redactor().unmask(&mask, "another file").is_err());
    }
}

#[test]
fn a_mask_that_two_values_share_is_refused_rather_than_guessed() {
    let redactor = Redactor::default();
    let [one, other] = [23, 52].map(|number| format!("ghp_{number:030}"));
    let both = format!("{one} {other}");
    let short = with_digits("token", &one, SHORT_HASH);
    assert_eq!(with_digits("token", &other, SHORT_HASH), short);
    assert_eq!(redactor.unmask(&short, &both), Err(short));
    assert_eq!(redactor.unmask(&redactor.mask(&both), &both), Ok(both.clone()));
}

#[test]
fn a_files_name_is_spared_and_the_assignment_is_not() {
    let redactor = redactor();
    redactor.spare_names("dumps/s3cr3t-pw.sql\nopen sesame 42/a\n");
    for text in ["dumps/s3cr3t-pw.sql", "ls 'open sesame 42'"] {
        assert_eq!(redactor.mask(text), text);
    }
    assert_ne!(redactor.mask("s3cr3t-pw"), "s3cr3t-pw");
    assert!(!redactor.mask(DOTENV).contains("sesame"));
}

#[test]
fn odd_secrets_are_masked() {
    let redactor = Redactor::default();
    redactor.learn(known::in_dotenv(
        "A_PASSWORD='$up3r-S3cret'\nURL=postgres://u:pa/ss-9981@h/d\nB_SECRET=\"ab\\\"cd-7712\"\n//registry/:_authToken=abc-def-123\n",
    ));
    for value in ["$up3r-S3cret", "pa/ss-9981", "ab\"cd-7712", "abc-def-123"] {
        assert!(redactor.mask(value).starts_with(OPENER), "{value}");
    }
}
