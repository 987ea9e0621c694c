//! The README's picture. `BELAY_PICTURE=assets/screen.svg cargo test picture` draws it again.

use crate::support::*;

const SIZE: (u16, u16) = (132, 36);
const CELL: (f32, f32) = (8.4, 18.0);
const COLOURS: [&str; 8] = ["#16161a", "#f06a6a", "#74cc74", "#e1c35a", "#6c9cfa", "#cd85d7", "#55c5cf", "#d7d7d7"];

#[derive(PartialEq)]
struct Look {
    fill: String,
    background: Option<String>,
    attributes: &'static str,
}

fn code_of(colour: vt100::Color) -> Option<String> {
    match colour {
        vt100::Color::Default => None,
        vt100::Color::Idx(index @ ..16) => Some(COLOURS[usize::from(index % 8)].into()),
        // On a dark background, the only one beyond the sixteen is a lighter blue.
        vt100::Color::Idx(_) => Some(COLOURS[4].into()),
        vt100::Color::Rgb(red, green, blue) => Some(format!("#{red:02x}{green:02x}{blue:02x}")),
    }
}

fn look(cell: &vt100::Cell) -> Look {
    let colour = code_of(cell.fgcolor()).unwrap_or(COLOURS[7].into());
    let attributes = match (cell.bold(), cell.italic()) {
        (true, _) => " font-weight='bold'",
        (_, true) => " opacity='.55'",
        _ => "",
    };
    if cell.inverse() {
        Look { fill: COLOURS[0].into(), background: Some(colour), attributes }
    } else {
        Look { fill: colour, background: code_of(cell.bgcolor()), attributes }
    }
}

/// The emulator knows no dim text, so italics stand in for it.
fn replayed(bytes: &str) -> vt100::Parser {
    let mut emulator = vt100::Parser::new(SIZE.1, SIZE.0, 0);
    emulator.process(bytes.replace("\x1b[2m", "\x1b[3m").replace("\x1b[22m", "\x1b[22;23m").as_bytes());
    emulator
}

fn as_svg(screen: &vt100::Screen) -> String {
    let (rows, columns) = screen.size();
    let (width, height) = (f32::from(columns) * CELL.0, f32::from(rows) * CELL.1 + 6.0);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width:.0} {height}' font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' font-size='14'>\n<rect width='100%' height='100%' rx='6' fill='{}'/>\n",
        COLOURS[0]
    );
    for row in 0..rows {
        let cells: Vec<_> =
            (0..columns).filter_map(|column| Some((f32::from(column) * CELL.0, screen.cell(row, column)?))).collect();
        for run in cells.chunk_by(|left, right| look(left.1) == look(right.1)) {
            let Look { fill, background, attributes } = look(run[0].1);
            let top = f32::from(row) * CELL.1;
            svg.extend(background.map(|colour| {
                format!(
                    "<rect x='{:.1}' y='{}' width='{:.1}' height='{}' fill='{colour}'/>",
                    run[0].0,
                    top + 2.0,
                    run.len() as f32 * CELL.0,
                    CELL.1
                )
            }));
            // Each word has its own place and length, so that the columns hold in any font.
            for word in run.split(|(_, cell)| cell.contents().trim().is_empty()).filter(|word| !word.is_empty()) {
                let text: String = word.iter().map(|(_, cell)| cell.contents()).collect();
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                let (x, y, length) = (word[0].0, top + 16.0, word.len() as f32 * CELL.0);
                svg += &format!(
                    "<text x='{x:.1}' y='{y}' textLength='{length:.1}' fill='{fill}'{attributes}>{text}</text>\n"
                );
            }
        }
    }
    svg + "</svg>\n"
}

#[test]
fn the_demo_ends_at_the_review_of_its_draft() {
    let mut world = World::new();
    world.env.insert("COLORTERM".into(), "truecolor".into());
    if !has_sandbox("full") {
        return;
    }
    let mut screen = world.terminal(&["demo"], SIZE);
    screen.see(&["test_total"]);
    screen.say("");
    screen.live("y apply");
    screen.see(&["✓ run_tests", "Verified after the last change", "draft: 3 files"]);
    screen.see(&["D BUGS.md ═", "M NEWS.md ═", "M cart.sh ═", "+     with_tax"]);
    if let Some(path) = std::env::var_os("BELAY_PICTURE") {
        std::fs::write(path, as_svg(replayed(&screen.bytes()).screen())).unwrap();
    }
}
