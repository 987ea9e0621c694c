//! The shape of the source: imports run one way, and a type lives in one or two files.

mod examples;
mod read;
mod resolve;
mod rules;

use std::path::Path;
use std::sync::LazyLock;

use read::{Module, Sources};

static BELAY: LazyLock<Vec<Module>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Sources::new();
    for entry in ignore::WalkBuilder::new(&folder).standard_filters(false).build() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(path.strip_prefix(&folder).unwrap().into(), std::fs::read_to_string(&path).unwrap());
        }
    }
    read::modules(&sources)
});

#[test]
fn each_row_imports_only_from_its_own_and_those_above() {
    let offenders = rules::imports_against_the_rows(&BELAY);
    assert!(offenders.is_empty(), "\n{}\n", offenders.join("\n"));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = rules::circles(&BELAY);
    assert!(circles.is_empty(), "\n{}\n", circles.join("\n\n"));
}

#[test]
fn no_type_has_impl_blocks_in_more_than_two_files() {
    let offenders = rules::scattered_types(&BELAY);
    assert!(offenders.is_empty(), "\n{}\n", offenders.join("\n"));
}
