//! Files that are not read as they are stored: notebooks and PDFs.

use crate::support::*;

#[test]
fn a_notebook_is_read_and_edited_as_cells() {
    let world = World::new();
    let plot = json!({"output_type": "display_data", "data": {"image/png": "QUJD".repeat(5000)}});
    let cell = json!({"cell_type": "code", "outputs": [plot], "source": ["x = \"a\"\n", "draw(x)"]});
    let stored = format!("\u{feff}{:#}\n", json!({"cells": [cell], "nbformat": 4})).replace('\n', "\r\n");
    world.put("study.ipynb", &stored);
    let script = [
        read("study.ipynb"),
        edit("study.ipynb", "x = \"a\"\ndraw(x)", "x = \"b\"\ndraw(x)"),
        edit("study.ipynb", "draw(xs)", "plot(x)"),
    ];
    let (run, told) = world.run(script, &[]);
    assert_eq!(run.statuses(), "ok ok invalid");
    assert_has(&told[0], &["1\t[cell 1: code]\n2\tx = \"a\"\n3\tdraw(x)\n4\t[output, without its image/png]\n"]);
    assert_has(&told[2], &["\n3\tdraw(x)"]);
    assert!(!told.concat().contains("QUJD"));
    assert_eq!(world.get("study.ipynb"), stored.replace("\\\"a\\\"", "\\\"b\\\""));
}

#[test]
fn a_secret_in_a_cell_is_masked_and_outlives_an_edit() {
    let world = World::new();
    let key = format!("ghp_{}", "a1B2c3".repeat(6));
    let stored = json!({"cells": [{"cell_type": "code", "source": [format!("log_in(\"{key}\")\n"), "go()"]}]});
    world.put("a.ipynb", stored.to_string());
    let (run, told) = world.run([read("a.ipynb"), edit("a.ipynb", "\")\ngo()", "\")\nstop()")], &[]);
    assert!(run.statuses() == "ok ok" && !told.concat().contains(&key));
    assert_eq!(world.get("a.ipynb"), stored.to_string().replace("go()", "stop()"));
}

#[test]
fn a_notebook_with_a_merge_conflict_is_plain_text() {
    let world = World::new();
    world.put("a.ipynb", "{\n<<<<<<< ours\n}\n");
    let (run, told) = world.run([read("a.ipynb"), edit("a.ipynb", "<<<<<<< ours\n", "")], &[]);
    assert_eq!((&*run.statuses(), &*told[0]), ("ok ok", "1\t{\n2\t<<<<<<< ours\n3\t}\n"));
}

#[test]
fn a_pdf_names_the_command_that_gives_its_text() {
    let world = World::new();
    world.put("the spec.pdf", "%PDF-1.4\n1 0 obj\n");
    assert_has(&world.run([read("the spec.pdf")], &[]).1[0], &["`pdftotext -layout 'the spec.pdf' -`"]);
}
