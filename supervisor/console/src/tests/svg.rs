//! A frame as a picture, in the colours of a dark terminal.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

/// In pixels.
const CELL: [f64; 2] = [9.0, 18.0];
const BORDER: f64 = 14.0;
const BACKGROUND: &str = "#14171c";
/// The column and row of each of a braille pattern's bits.
const BRAILLE: [(u8, u8); 8] = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];

pub fn picture(buffer: &Buffer) -> String {
    let [width, height] = [f64::from(buffer.area.width) * CELL[0], f64::from(buffer.area.height) * CELL[1]];
    let [width, height] = [width + 2.0 * BORDER, height + 2.0 * BORDER];
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-size='15' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' stroke-linecap='round'>\n\
         <rect width='{width}' height='{height}' rx='10' fill='{BACKGROUND}'/>\n"
    );
    for (row, cells) in buffer.content.chunks(buffer.area.width.into()).enumerate() {
        let mut x = BORDER;
        for run in cells.chunk_by(|a, b| a.style() == b.style()) {
            draw_run(&mut svg, run, x, BORDER + row as f64 * CELL[1]).unwrap();
            x += run.len() as f64 * CELL[0];
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

/// Dots and rules are drawn as shapes and each word is put in its place, so that any font will do.
fn draw_run(svg: &mut String, run: &[Cell], left: f64, top: f64) -> std::fmt::Result {
    let (mut ink, modifier) = (colour(run[0].fg), run[0].modifier);
    if modifier.contains(Modifier::REVERSED) {
        let (width, height) = (run.len() as f64 * CELL[0], CELL[1]);
        let size = format!("width='{width}' height='{height}' shape-rendering='crispEdges'");
        write!(svg, "<rect x='{left}' y='{top}' {size} fill='{ink}'/>")?;
        ink = BACKGROUND;
    }
    let weight = if modifier.contains(Modifier::BOLD) { " font-weight='bold'" } else { "" };
    let symbols: Vec<_> = run.iter().map(|cell| cell.symbol().chars().next().unwrap_or(' ')).collect();
    let (mut x, mut dots, mut rules) = (left, String::new(), String::new());
    for word in symbols.chunk_by(|a, b| a.is_ascii_graphic() && b.is_ascii_graphic()) {
        let width = word.len() as f64 * CELL[0];
        if let Some(path) = rule(word[0]) {
            write!(rules, "M{x} {top}{path}")?;
        } else if let pattern @ 0x2800..=0x28FF = u32::from(word[0]) {
            for (_, (column, row)) in BRAILLE.iter().enumerate().filter(|(bit, _)| pattern >> bit & 1 == 1) {
                write!(
                    dots,
                    "M{} {}h0",
                    x + 2.25 + 4.5 * f64::from(*column),
                    top + 2.25 + 4.5 * f64::from(*row)
                )?;
            }
        } else if word != [' '] {
            let text = String::from_iter(word).replace('&', "&amp;").replace('<', "&lt;");
            let place = format!("x='{x}' y='{}' textLength='{width}'", top + 14.0);
            write!(svg, "<text {place} fill='{ink}'{weight}>{text}</text>")?;
        }
        x += width;
    }
    let rule_width = if symbols.iter().any(|symbol| "━╸".contains(*symbol)) { 5.0 } else { 1.2 };
    for (path, width) in [(dots, 3.2), (rules, rule_width)].iter().filter(|(path, _)| !path.is_empty()) {
        write!(svg, "<path d='{path}' stroke='{ink}' stroke-width='{width}' fill='none'/>")?;
    }
    Ok(())
}

/// A box-drawing character as a path from its cell's top left corner.
fn rule(symbol: char) -> Option<&'static str> {
    Some(match symbol {
        '─' | '━' => "m0 9h9",
        '╸' => "m0 9h4.5",
        '┄' => "m1 9h2m3 0h2",
        '│' => "m4.5 0v18",
        '├' => "m4.5 3v12m0-6h4.5",
        '┤' => "m4.5 3v12m0-6h-4.5",
        '╭' => "m9 9q-4.5 0-4.5 9",
        '╮' => "m0 9q4.5 0 4.5 9",
        '╰' => "m9 9q-4.5 0-4.5-9",
        '╯' => "m0 9q4.5 0 4.5-9",
        _ => return None,
    })
}

fn colour(colour: Color) -> &'static str {
    match colour {
        Color::Red => "#f2626b",
        Color::Green => "#7ccf7a",
        Color::Yellow => "#e9c062",
        Color::LightBlue => "#61a0f0",
        Color::Magenta => "#cc8cf0",
        Color::Cyan => "#5ccfe0",
        Color::Indexed(240) => "#585858",
        Color::Indexed(245) => "#8a8a8a",
        _ => "#dde1e6",
    }
}
