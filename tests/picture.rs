//! The README's picture. `BELAY_PICTURE=assets/screen.svg cargo test picture` draws it again.

use crate::support::*;

const CELL: (f32, f32) = (8.4, 18.0);
const COLOURS: [&str; 8] = ["#16161a", "#f06a6a", "#74cc74", "#e1c35a", "#6c9cfa", "#cd85d7", "#55c5cf", "#d7d7d7"];

/// The fill, the background and the further attributes of a cell.
fn look(cell: &vt100::Cell) -> (&'static str, Option<&'static str>, &'static str) {
    let colour =
        if let vt100::Color::Idx(index) = cell.fgcolor() { COLOURS[usize::from(index % 8)] } else { COLOURS[7] };
    let weight = if cell.bold() { " font-weight='bold'" } else { "" };
    if cell.inverse() { (COLOURS[0], Some(colour), weight) } else { (colour, None, weight) }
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
            let ((fill, background, weight), top) = (look(run[0].1), f32::from(row) * CELL.1);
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
                svg +=
                    &format!("<text x='{x:.1}' y='{y}' textLength='{length:.1}' fill='{fill}'{weight}>{text}</text>\n");
            }
        }
    }
    svg + "</svg>\n"
}

#[test]
fn the_demo_ends_at_the_review_of_its_draft() {
    let world = World::new();
    if !has_sandbox("full") {
        return;
    }
    let mut screen = world.terminal(&["demo"], (132, 36));
    screen.see(&["test_total"]);
    screen.say("");
    screen.live("y apply");
    screen.see(&["✗ run_tests", "✓ run_tests", "Verified after the last change", "draft: 3 files"]);
    screen.see(&["D BUGS.md ═", "M NEWS.md ═", "M cart.sh ═", "+     with_tax"]);
    if let Some(path) = std::env::var_os("BELAY_PICTURE") {
        std::fs::write(path, as_svg(screen.output.lock().unwrap().0.screen())).unwrap();
    }
}
