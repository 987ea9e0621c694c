//! Each reader of outside text, given an input of a usual size and one of ten times that.

use std::fs;
use std::io::Write;
use std::time::Duration;

use crate::support::*;

/// Linear work gives 10 and quadratic work 100.
const MOST_RATIO: f64 = 25.0;
/// A smaller cost is lost in the noise of starting up, and counts as this much.
const LEAST_COST: Duration = Duration::from_millis(15);
/// It ends a run that would go on for minutes.
const WITH_LIMIT: &str = "ulimit -t 20; exec \"$0\" \"$@\"";
const FLAGS: [&str; 8] =
    ["--mode", "auto", "--context-window", "9000000", "--allow", "run_command", "--allow", "run_tests"];

/// Runs Belay on the text. Returns whether it came to the end that shows that the text was read.
type Drive = fn(&World, &str) -> bool;

struct Reader {
    name: &'static str,
    /// In bytes.
    usual: usize,
    drive: Drive,
    shapes: &'static [Shape],
}

/// `opening` over and over, then `middle`, then `closing` as often. A `№` counts up.
struct Shape {
    name: &'static str,
    opening: &'static str,
    middle: &'static str,
    closing: &'static str,
}

const fn repeated(name: &'static str, unit: &'static str) -> Shape {
    nested(name, unit, "", "")
}

const fn nested(name: &'static str, opening: &'static str, middle: &'static str, closing: &'static str) -> Shape {
    Shape { name, opening, middle, closing }
}

impl Shape {
    fn text(&self, bytes: usize) -> String {
        let times = (bytes / (self.opening.len() + self.closing.len())).max(1);
        let start: String = (0..times).map(|number| self.opening.replace('№', &number.to_string())).collect();
        start + self.middle + &self.closing.repeat(times)
    }
}

const TEXT: &[Shape] = &[
    repeated("lines", "let value_№ = compute(\"text\");\n"),
    repeated("equal lines", "}\r\n"),
    repeated("one line", "wörd "),
    repeated("one word", "eyJhIjoi"),
    repeated("escapes", "\x1b[1;3\r\x1b[0m"),
    repeated("talk of keys", "-----BEGIN PRIVATE KEY----- token=№\n"),
];
const LOGS: &[Shape] = &[
    repeated("passes", "test case_№ ... ok\n"),
    repeated("failures", "FAILED case_№ - Error: at a.py:№\n"),
    repeated("one line", "FAIL 1 passed, "),
];
const MARKDOWN: &[Shape] = &[
    repeated("prose", "Some **prose** with `code`.\n\n- item №\n\n"),
    repeated("claims", "All tests pass and I ran `make №`, so "),
    repeated("one list", "- item №\n"),
    repeated("one word", "a"),
    repeated("open marks", "*a [b <c `"),
    repeated("table", "| a | b |\n|---|---|\n"),
    repeated("headings and HTML", "# a\n<p>\n\n[№]: b\n\n"),
    nested("code", "```rust\nlet a = \"№\";\n", "", ""),
    nested("quotes", "> ", "a", ""),
    repeated("calls as text", "{\"name\": <tool_call>"),
];
const COMMANDS: &[Shape] = &[
    nested("words", ": a№ ", "", ""),
    nested("list", ": a && ", ":", ""),
    nested("statements", "a=№; : >/dev/null\n", "", ""),
    nested("one word", ":\"a\"'b'\\\\", "", ""),
    nested("nested", ": \"$(", ":", ")\""),
    nested("wrappers", "env ", "true", ""),
    nested("find", "find . -exec a {} + ", "", ""),
    nested("here-documents", ": <<E\n$a\nE\n", "", ""),
    nested("unclosed", "( [ \"a ", "", ""),
    nested("unclosed here-documents", "a $(cat <<E\n", "", ""),
];
const JSON: &[Shape] = &[
    nested("fields", "\"a№\":1,", "\"z\":1", ""),
    nested("equal fields", "\"path\":\"a\",", "\"z\":1", ""),
    nested("nested", "\"a\":{", "", "}"),
];
const PAGES: &[Shape] = &[
    repeated("paragraphs", "<p>Some <a href=/№>link</a> &amp; text</p>"),
    repeated("rows", "<tr><td>a</td><td>№</td></tr>"),
    repeated("one word", "a"),
    nested("nested", "<div>", "a", "</div>"),
    repeated("tables in tables", "<tr><td>a<table>"),
    repeated("unclosed", "<b><ul><li>a"),
];
const FRONT_MATTER: &[Shape] = &[
    repeated("fields", "field№: a: b\n"),
    repeated("aliases", "a№: &a [*a, *a]\n"),
    nested("nested", "- ", "a\n", ""),
    nested("brackets", "[", "\n", ""),
];
const MENTIONS: &[Shape] = &[
    repeated("names", "@f№ "),
    repeated("quotes", "@\"a 'b "),
    repeated("one name", "@a\\ "),
    repeated("one path", "@./"),
];
const VARIABLES: &[Shape] = &[
    repeated("settings", "NAME_№=value\n"),
    repeated("secrets", "TOKEN_№=x9Kq2mZp7Lw№Rt4\n"),
    repeated("open quotes", "KEY=\"a\n"),
];
const SETTINGS: &[Shape] = &[
    repeated("comments", "# a comment\n"),
    repeated("models", "models.m№.images = true\n"),
    repeated("tools", "[tools.t№]\ndescription = 'a'\ncommand = ['true']\n"),
];
const RULES: &[Shape] = &[repeated("commands", "'run_command(a№ *)',"), repeated("paths", "'read_file(a№/**)',")];
const JOURNAL: &[Shape] = &[repeated(
    "tasks",
    concat!(
        r#"{"task":{"task":1№,"text":"A question."}}"#,
        "\n",
        r#"{"message":{"user":{"notes":[],"text":"A question."}}}"#,
        "\n",
        r#"{"message":{"assistant":{"origin":"","parts":[{"text":"An **answer**."}]}}}"#,
        "\n",
    ),
)];

const CELLS: &[Shape] = &[
    repeated("cells", r#"{"cell_type":"code","source":["a = №\n","b"],"outputs":[{"text":["№\n"]}]},"#),
    repeated("equal cells", r#"{"cell_type":"markdown","source":"}"},"#),
];
const SOURCES: &[Shape] = &[
    repeated("lines", "value_№ = compute(\"text\")\n"),
    repeated("one word", "QUJD"),
    repeated("data addresses", "![](data:image/png;base64,QUJD"),
];
const PIXELS: &[Shape] = &[repeated("flat", "a"), repeated("busy", "№ ~")];
const REDRAWING: &[Shape] = &[
    repeated("lines", "step №\r\n"),
    repeated("one line", "wörd "),
    repeated("progress", "\r№ %\x1b[K"),
    repeated("jumps", "a\n\x1b[400A\x1b[900Cb\x1b[400B"),
    repeated("insertions", "ab\x1b[D\x1b[9@\x1b[P"),
    repeated("clearing", "\x1b[2J\x1b[Hrow №\n"),
];

const READERS: &[Reader] = &[
    Reader { name: "stream", usual: 20_000, drive: stream, shapes: &[repeated("small events", "word ")] },
    Reader {
        name: "stream of a call",
        usual: 20_000,
        drive: streamed_call,
        shapes: &[repeated("small events", "word ")],
    },
    Reader { name: "protocols", usual: 20_000, drive: each_protocol, shapes: &[repeated("lines", "a \"line\"\n")] },
    Reader { name: "arguments", usual: 50_000, drive: arguments, shapes: JSON },
    Reader { name: "write", usual: 50_000, drive: written_file, shapes: TEXT },
    Reader { name: "read", usual: 100_000, drive: read_file, shapes: TEXT },
    Reader { name: "edit", usual: 50_000, drive: loose_edit, shapes: TEXT },
    Reader { name: "failed edit", usual: 50_000, drive: failed_edit, shapes: TEXT },
    Reader { name: "notebook", usual: 100_000, drive: notebook, shapes: CELLS },
    Reader { name: "notebook cell", usual: 100_000, drive: notebook_cell, shapes: SOURCES },
    Reader { name: "PNG", usual: 500_000, drive: png_image, shapes: PIXELS },
    Reader { name: "JPEG", usual: 500_000, drive: jpeg_image, shapes: PIXELS },
    Reader { name: "shell", usual: 5_000, drive: shell_line, shapes: COMMANDS },
    Reader { name: "output", usual: 200_000, drive: command_output, shapes: TEXT },
    Reader { name: "terminal", usual: 100_000, drive: terminal_output, shapes: REDRAWING },
    Reader { name: "test log", usual: 100_000, drive: test_log, shapes: LOGS },
    Reader { name: "answer", usual: 10_000, drive: answer, shapes: MARKDOWN },
    Reader { name: "screen", usual: 10_000, drive: answer_on_screen, shapes: MARKDOWN },
    Reader { name: "export", usual: 10_000, drive: export, shapes: MARKDOWN },
    Reader { name: "mentions", usual: 10_000, drive: mentions, shapes: MENTIONS },
    Reader { name: "front matter", usual: 20_000, drive: front_matter, shapes: FRONT_MATTER },
    Reader { name: "AGENTS.md", usual: 20_000, drive: guidance, shapes: TEXT },
    Reader { name: ".env", usual: 5_000, drive: variables, shapes: VARIABLES },
    Reader { name: "settings", usual: 10_000, drive: settings, shapes: SETTINGS },
    Reader { name: "rules", usual: 3_000, drive: rules, shapes: RULES },
    Reader { name: "journal", usual: 200_000, drive: resume, shapes: JOURNAL },
    Reader { name: "page", usual: 50_000, drive: fetched_page, shapes: PAGES },
    Reader { name: "MCP", usual: 100_000, drive: mcp_result, shapes: TEXT },
];

/// Whether the task comes to its answer.
fn completes(world: &World, model: &Model, arguments: &[&str]) -> bool {
    let mut command = world.program("sh");
    command.args(["-c", WITH_LIMIT, BINARY, "run"]).args(arguments).args(model.flags()).args(FLAGS);
    command.output().unwrap().status.success()
}

fn plays(world: &World, script: Vec<Reply>) -> bool {
    completes(world, &Model::playing(script), &["Go on."])
}

/// Whether the result of the last call holds `sign`.
fn tells(world: &World, script: Vec<Reply>, flags: &[&str], sign: &str) -> bool {
    let model = Model::playing(script);
    completes(world, &model, &[&["Go on."], flags].concat())
        && model.told().last().is_some_and(|told| told.contains(sign))
}

fn event(delta: serde_json::Value, finish: Option<&str>) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": delta, "finish_reason": finish}]}))
}

fn stream(world: &World, text: &str) -> bool {
    let events: String = text.split_inclusive(' ').map(|word| event(json!({ "content": word }), None)).collect();
    plays(world, vec![raw(200, events + &event(json!({}), Some("stop")))])
}

fn streamed_call(world: &World, text: &str) -> bool {
    let piece = |call| event(json!({ "tool_calls": [call] }), None);
    let mut events = piece(json!({"index": 0, "id": "a", "function": {"name": "write_file"}}));
    for word in json!({"path": "a", "content": text}).to_string().split_inclusive(' ') {
        events += &piece(json!({"index": 0, "function": {"arguments": word}}));
    }
    tells(world, vec![raw(200, events + &event(json!({}), Some("tool_calls")))], &[], "Created")
}

fn each_protocol(world: &World, text: &str) -> bool {
    PROTOCOLS.iter().all(|protocol| completes(world, &Model::playing([say(text)]).speaking(protocol), &["Go on."]))
}

fn arguments(world: &World, fields: &str) -> bool {
    plays(world, vec![Reply { calls: vec![("read_file".into(), format!("{{{fields}}}"))], ..Reply::default() }])
}

fn written_file(world: &World, text: &str) -> bool {
    tells(world, vec![write("a.txt", text)], &[], "Created")
}

fn read_file(world: &World, text: &str) -> bool {
    world.put("a.txt", format!("first\n{text}"));
    tells(world, vec![read("a.txt")], &[], "first")
}

/// The text to replace is a tenth of the file, and is indented otherwise than there.
fn loose_edit(world: &World, text: &str) -> bool {
    let old = &text[..text.ceil_char_boundary(text.len() / 10)];
    world.put("a.txt", format!("{text}\n{old}\n\tlast\n"));
    plays(world, vec![read("a.txt"), edit("a.txt", &format!("{old}\n    last"), "new")])
        && world.get("a.txt").contains("new")
}

/// All of it matches but its end.
fn failed_edit(world: &World, text: &str) -> bool {
    let old = &text[..text.ceil_char_boundary(text.len() / 10)];
    world.put("a.txt", text);
    tells(world, vec![read("a.txt"), edit("a.txt", &format!("{old}\nabsent"), "new")], &[], "old_text")
}

/// `cells` come before the one that is edited.
fn notebook(world: &World, cells: &str) -> bool {
    let last = json!({"cell_type": "code", "source": ["start()\n", "last()"]});
    world.put("a.ipynb", format!(r#"{{"nbformat":4,"cells":[{cells}{last}]}}"#));
    tells(world, vec![read("a.ipynb"), edit("a.ipynb", "start()\nlast()", "new()")], &[], "Edited")
}

/// The text is one cell's source, and its output too.
fn notebook_cell(world: &World, text: &str) -> bool {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    notebook(world, &format!("{},", json!({"cell_type": "code", "source": lines, "outputs": [{"text": lines}]})))
}

/// So wide that every image has to be scaled.
const IMAGE_WIDTH: u16 = 2400;

/// The bytes as grey pixels in whole rows, and how many rows there are.
fn pixels_of(text: &str) -> (Vec<u8>, u16) {
    let rows = text.len() / usize::from(IMAGE_WIDTH) + 8;
    (text.bytes().cycle().take(rows * usize::from(IMAGE_WIDTH)).collect(), rows as u16)
}

fn shows_image(world: &World, name: &str, bytes: &[u8]) -> bool {
    world.put(name, bytes);
    world.configure("models.scripted.images = true");
    tells(world, vec![read(name)], &[], "scaled to")
}

fn png_image(world: &World, text: &str) -> bool {
    let (pixels, rows) = pixels_of(text);
    let mut bytes = Vec::new();
    let mut writer = png::Encoder::new(&mut bytes, IMAGE_WIDTH.into(), rows.into()).write_header().unwrap();
    writer.write_image_data(&pixels).unwrap();
    writer.finish().unwrap();
    shows_image(world, "a.png", &bytes)
}

fn jpeg_image(world: &World, text: &str) -> bool {
    let (pixels, rows) = pixels_of(text);
    let mut bytes = Vec::new();
    let encoder = jpeg_encoder::Encoder::new(&mut bytes, 90);
    encoder.encode(&pixels, IMAGE_WIDTH, rows, jpeg_encoder::ColorType::Luma).unwrap();
    shows_image(world, "a.jpg", &bytes)
}

/// The line is judged in full, but bash leaves before it has read it.
fn shell_line(world: &World, line: &str) -> bool {
    plays(world, vec![command(&format!("exit\n{line}"))])
}

fn command_output(world: &World, text: &str) -> bool {
    world.put("a.txt", format!("first\n{text}"));
    tells(world, vec![command("cat a.txt")], &[], "first")
}

fn terminal_output(world: &World, text: &str) -> bool {
    world.put("a.txt", text);
    let start = call("run_command", json!({"command": "cat a.txt", "tty": true}));
    let read_all = call("command_output", json!({"id": "call_1", "offset": 1, "wait_s": 60}));
    tells(world, vec![start, read_all], &[], "has ended")
}

fn test_log(world: &World, text: &str) -> bool {
    world.put("a.txt", text);
    world.configure("test_command = 'cat a.txt; false'");
    tells(world, vec![call("run_tests", json!({}))], &[], "status 1")
}

fn answer(world: &World, text: &str) -> bool {
    plays(world, vec![write("a.txt", "a"), say(text)])
}

/// Waits for each sign on the screen and then types its line.
fn on_screen(world: &World, model: &Model, flags: &[&str], steps: &[(&str, &str)]) -> bool {
    let arguments = [&["-c", WITH_LIMIT, BINARY], flags, &model.flags(), &FLAGS].concat();
    let mut screen = world.terminal_of("sh", &arguments, (140, 40));
    for (sign, line) in steps {
        while !screen.text().contains(sign) {
            if screen.child.try_wait().unwrap().is_some() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        screen.say(line);
    }
    screen.exit_code() == 0
}

fn answer_on_screen(world: &World, text: &str) -> bool {
    on_screen(world, &Model::playing([say(text)]), &["Go on."], &[("Used", "/quit")])
}

fn export(world: &World, text: &str) -> bool {
    on_screen(world, &Model::playing([say(text)]), &["Go on."], &[("Used", "/export a.md"), ("Exported", "/quit")])
}

fn mentions(world: &World, text: &str) -> bool {
    world.put("f0", "a");
    completes(world, &Model::playing([]), &[text])
}

fn front_matter(world: &World, fields: &str) -> bool {
    world.put(".agents/skills/a/SKILL.md", format!("---\n{fields}---\nGo."));
    plays(world, Vec::new())
}

fn guidance(world: &World, text: &str) -> bool {
    world.put("AGENTS.md", text);
    plays(world, Vec::new())
}

fn variables(world: &World, text: &str) -> bool {
    world.put(".env", text);
    plays(world, vec![command("cat .env")])
}

fn settings(world: &World, text: &str) -> bool {
    world.configure(text);
    plays(world, Vec::new())
}

fn rules(world: &World, list: &str) -> bool {
    world.configure(format!("deny = [{list}]"));
    tells(world, vec![write("a.txt", "first"), command("cat a.txt")], &[], "first")
}

fn resume(world: &World, entries: &str) -> bool {
    plays(world, Vec::new());
    let sessions = world.home.join(".local/state/belay/projects");
    let mut files = ignore::WalkBuilder::new(sessions).standard_filters(false).build().flatten();
    let journal = files.find(|file| file.file_name() == "journal.jsonl").unwrap();
    fs::File::options().append(true).open(journal.path()).unwrap().write_all(entries.as_bytes()).unwrap();
    let model = Model::playing([]);
    completes(world, &model, &["Go on.", "--continue"]) && model.last().contains("An **answer**.")
}

fn fetched_page(world: &World, html: &str) -> bool {
    let page =
        Reply { headers: "content-type: text/html\r\n".into(), ..raw(200, format!("<p>first</p><table>{html}")) };
    let site = Model::playing([page]);
    let fetch = call("web_fetch", json!({"url": format!("{}/page", site.url)}));
    tells(world, vec![fetch], &["--allow", "web_fetch(127.0.0.1)"], "first")
}

fn mcp_result(world: &World, text: &str) -> bool {
    const SERVER: &str = r#"while read -r line; do
        id=${line#*'"id":'}
        case $line in *'"id":'*) printf '{"jsonrpc":"2.0","id":%s,' "${id%%[,\}]*}" ;; *) continue ;; esac
        case $line in
        *'"initialize"'*) echo '"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}' ;;
        *tools/list*) echo '"result":{"tools":[{"name":"get","inputSchema":{"type":"object"}}]}}' ;;
        *tools/call*) cat ../outside/result ;;
        *) echo '"error":{"code":-32601,"message":"no such method"}}' ;;
        esac
    done"#;
    let result = json!({"content": [{"type": "text", "text": format!("first\n{text}")}]});
    world.put("../outside/result", format!("\"result\":{result}}}\n"));
    world.put("server.sh", SERVER);
    world.configure("mcp.s.command = ['sh', 'server.sh']");
    tells(world, vec![call("s__get", json!({}))], &["--allow", "s__*"], "first")
}

/// Of the children that have ended. Unlike the clock, it hardly depends on what else the machine does.
fn processor_time() -> Duration {
    // SAFETY: the structure holds only numbers, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

/// The least of some runs, or `None` if one fails.
fn cost(reader: &Reader, text: &str, runs: usize) -> Option<Duration> {
    let mut least = Duration::MAX;
    for _ in 0..runs {
        let before = processor_time();
        if !(reader.drive)(&World::new(), text) {
            return None;
        }
        least = least.min(processor_time() - before);
    }
    Some(least)
}

struct Growth {
    usual: Duration,
    tenfold: Duration,
}

impl Growth {
    /// Both costs are above that of a run on the smallest input.
    fn measure(reader: &Reader, shape: &Shape, runs: usize) -> Result<Self, &'static str> {
        let least = cost(reader, &shape.text(0), runs).ok_or("failed on the smallest input")?;
        let usual = cost(reader, &shape.text(reader.usual), runs).ok_or("failed at the usual size")?;
        let tenfold = cost(reader, &shape.text(10 * reader.usual), runs).ok_or("failed at ten times the size")?;
        Ok(Self { usual: usual.saturating_sub(least), tenfold: tenfold.saturating_sub(least) })
    }

    fn ratio(&self) -> f64 {
        self.tenfold.div_duration_f64(self.usual.max(LEAST_COST))
    }
}

/// Measures the rows whose names hold one of `filters`, or all. Returns whether each is linear.
pub fn are_linear(filters: &[String]) -> bool {
    println!("{:36}{:>10}{:>12}{:>8}   at most {MOST_RATIO}", "reader", "usual, ms", "tenfold, ms", "ratio");
    let mut are_linear = true;
    for reader in READERS {
        for shape in reader.shapes {
            let name = format!("{}: {}", reader.name, shape.name);
            if !filters.is_empty() && !filters.iter().any(|filter| name.contains(filter)) {
                continue;
            }
            let mut measured = Growth::measure(reader, shape, 1);
            // Noise can double a ratio, but not more.
            if measured.as_ref().is_ok_and(|growth| (MOST_RATIO..2.0 * MOST_RATIO).contains(&growth.ratio())) {
                measured = Growth::measure(reader, shape, 3);
            }
            are_linear &= measured.as_ref().is_ok_and(|growth| growth.ratio() <= MOST_RATIO);
            match measured {
                Ok(growth) => {
                    let ratio = growth.ratio();
                    let verdict = if ratio > MOST_RATIO { "   not linear" } else { "" };
                    println!(
                        "{name:36}{:10}{:12}{ratio:8.1}{verdict}",
                        growth.usual.as_millis(),
                        growth.tenfold.as_millis()
                    );
                }
                Err(why) => println!("{name:36}{why}"),
            }
        }
    }
    are_linear
}
