//! Small crates that show what each rule catches, and what it lets pass.

use super::read::{self, Module};
use super::rules::{circles, imports_against_the_rows, scattered_types};

fn crate_of(files: &[(&str, &str)]) -> Vec<Module> {
    let sources = files.iter().map(|&(path, text)| (path.into(), text.into())).collect();
    read::modules(&sources)
}

/// Whether `code` closes a circle when it stands in `a.rs`, which `b/inner.rs` imports.
fn closes_circle(code: &str) -> bool {
    let modules = crate_of(&[
        ("main.rs", "mod a; mod b;"),
        ("a.rs", &format!("pub struct A; {code}")),
        ("b/mod.rs", "pub mod inner; pub use inner::{B, B as Renamed, run}; pub struct Apart;"),
        ("b/inner.rs", "use crate::a::A; pub struct B; pub enum Kind { One } pub fn run() {}"),
    ]);
    !circles(&modules).is_empty()
}

#[test]
fn every_way_to_name_an_item_is_an_import() {
    for code in [
        "use crate::b::inner::B;",
        "use super::b::{inner::{B as Other}};",
        "use crate::b::Renamed;",
        "use crate::b::inner::Kind::*;",
        "use crate::b::*; fn f(_: Vec<B>) {}",
        "use crate::b::{self}; fn f() { b::run() }",
        "use crate::b as other; fn f() { self::other::B::new() }",
        "pub use crate::b::B; fn f(_: B) {}",
        "fn f() { use crate::b::run; }",
        "fn f() { println!(\"{}\", [crate::b::run()]); }",
        "fn f() { m!(0..crate::b::run()); }",
        "#[arg(value_parser = crate::b::run)] struct S;",
        "mod nested { use super::super::b::B; }",
        "#[cfg(not(test))] use crate::b::B;",
        "fn f() { #[cfg(test)] let x = 1; crate::b::run(); }",
    ] {
        assert!(closes_circle(code), "{code}");
    }
}

#[test]
fn reexports_test_code_and_other_items_are_no_import() {
    for code in [
        "use crate::b::Apart;",
        "use crate::b::*; fn f(apart: Apart) { dbg!(apart.run()); }",
        "pub use crate::b::B;",
        "use other::b::B; use regex::{self};",
        "/** `crate::b::B` */ const S: &str = \"crate::b::B\";",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "#[cfg(all(unix, test))] use crate::b::B;",
        "impl A { #[cfg(test)] fn f(_: crate::b::B) {} }",
        "fn f() { #[cfg(test)] crate::b::run(); }",
    ] {
        assert!(!closes_circle(code), "{code}");
    }
}

#[test]
fn every_circle_is_listed_with_its_imports() {
    let modules = crate_of(&[
        ("main.rs", "mod a; mod b; mod c; mod d; use a::A;"),
        ("a.rs", "pub struct A(crate::b::B, crate::d::D);"),
        ("b.rs", "pub struct B(crate::c::C);"),
        ("c.rs", "pub struct C(crate::a::A);"),
        ("d/mod.rs", "#[path = \"linux.rs\"] mod platform; pub struct D(platform::Handle);"),
        ("d/linux.rs", "use super::*; pub struct Handle(D);"),
    ]);
    assert_eq!(
        circles(&modules),
        [
            "a.rs -> b.rs: crate::b::B\nb.rs -> c.rs: crate::c::C\nc.rs -> a.rs: crate::a::A",
            "d/linux.rs -> d/mod.rs: D\nd/mod.rs -> d/linux.rs: platform::Handle",
        ]
    );
}

#[test]
fn a_folder_that_only_passes_items_on_is_no_circle() {
    let modules = crate_of(&[
        ("main.rs", "mod a;"),
        ("a/mod.rs", "mod high; mod low; pub use high::*; pub use low::*;"),
        ("a/high.rs", "use super::*; pub struct High(Low, String);"),
        ("a/low.rs", "pub struct Low;"),
    ]);
    assert_eq!(circles(&modules), [""; 0]);
}

#[test]
fn an_import_from_a_later_row_is_listed_and_so_is_a_front_end_that_reaches_too_far() {
    let modules = crate_of(&[
        ("main.rs", "mod text; mod config; mod provider; mod ui; mod stray;"),
        ("text.rs", "pub use crate::config::Config; pub fn clip() {}"),
        ("config.rs", "use crate::text::clip; pub struct Config;"),
        ("provider.rs", "pub use crate::config::Config;"),
        ("ui.rs", "use crate::{config::Config, provider::Config as Other};"),
        ("stray.rs", ""),
    ]);
    assert_eq!(
        imports_against_the_rows(&modules),
        [
            "stray is in no row",
            "text.rs imports config: crate::config::Config",
            "ui.rs imports provider: crate::provider::Config",
        ]
    );
}

#[test]
fn a_type_in_three_files_is_listed_and_its_namesake_is_not() {
    let modules = crate_of(&[
        ("main.rs", "mod a; mod b; mod c; mod d;"),
        ("a.rs", "pub struct Wide; impl Wide {} pub struct Narrow; impl Narrow {} impl Clone for Narrow {}"),
        ("b.rs", "use crate::a::{Narrow, Wide as Other}; impl Other {} impl Narrow {}"),
        ("c.rs", "impl Clone for &crate::a::Wide {} #[cfg(test)] impl crate::a::Narrow {}"),
        ("d.rs", "struct Narrow; impl Narrow {}"),
    ]);
    assert_eq!(scattered_types(&modules), ["Wide of a.rs has impl blocks in a.rs, b.rs, c.rs"]);
}
