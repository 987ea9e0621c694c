//! A business rule judges by the whole of its fact, or blocks the call.

use crate::support::*;

/// Settings under which `write_file` may write no name that the fact holds.
fn blocklist(fact: &str) -> String {
    format!("[tools.write_file]\nfacts.names = {fact}\nrules = [{{ require = '!names.contains(args.path)' }}]\n")
}

const FROM_A_FILE: &str = "{ tool = 'read_file', arguments = { path = '\"list\"' } }";
const FROM_A_SEARCH: &str = "{ tool = 'search', arguments = { pattern = '\"^name\"' } }";

/// The statuses of writing the name `blocked`, and then the name `free`.
fn verdicts(world: &World) -> String {
    world.run([write("blocked", ""), write("free", "")], &[]).0.statuses()
}

fn verdicts_with(fact: &str, list: impl AsRef<[u8]>) -> String {
    let world = World::new();
    world.configure(blocklist(fact));
    world.put("list", list);
    verdicts(&world)
}

#[test]
fn a_short_fact_decides() {
    assert_eq!(verdicts_with(FROM_A_FILE, "name blocked\n"), "invalid ok");
    assert_eq!(verdicts_with(FROM_A_SEARCH, "name blocked\n"), "invalid ok");
}

#[test]
fn a_file_with_a_long_line_is_judged_whole() {
    assert_eq!(verdicts_with(FROM_A_FILE, "name ".repeat(5000) + "blocked\n"), "invalid ok");
}

#[test]
fn a_file_of_many_lines_is_judged_whole() {
    assert_eq!(verdicts_with(FROM_A_FILE, "name\n".repeat(50_000) + "blocked\n"), "invalid ok");
}

#[test]
fn a_binary_file_blocks() {
    assert_eq!(verdicts_with(FROM_A_FILE, [&[0; 9000][..], b"blocked\n"].concat()), "invalid invalid");
}

#[test]
fn a_search_with_a_clipped_line_blocks() {
    assert_eq!(verdicts_with(FROM_A_SEARCH, "name ".repeat(5000) + "blocked\n"), "invalid invalid");
}

#[test]
fn a_search_that_is_cut_short_blocks() {
    assert_eq!(verdicts_with(FROM_A_SEARCH, "name\n".repeat(500) + "name blocked\n"), "invalid invalid");
}

#[test]
fn a_listing_that_is_cut_short_blocks() {
    let world = World::new();
    world.configure(blocklist("{ tool = 'list_files' }"));
    world.sh("mkdir names; cd names; touch $(seq 500) blocked");
    assert_eq!(verdicts(&world), "invalid invalid");
}

#[test]
fn a_long_result_of_an_mcp_tool_is_judged_whole() {
    let world = World::new();
    world.put("server.sh", include_str!("../fixtures/mcp-server.sh"));
    // The server greets `$WHO`. A result that is cut loses its middle.
    let names = format!("{0} blocked {0}", "name ".repeat(8000));
    world.configure(format!(
        "mcp.s = {{ command = ['sh', 'server.sh'], env.WHO = '{names}' }}\ntools.s__say_hello.risk = 'read'\n{}",
        blocklist("{ tool = 's__say_hello' }")
    ));
    assert_eq!(verdicts(&world), "invalid ok");
}
