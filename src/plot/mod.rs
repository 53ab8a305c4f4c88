//! Line plots as SVG. One needs no style sheet, so it can stand in a page or be a file of its own.

mod axis;

use std::fmt::Write;

use maud::{Markup, Render, html};

pub use axis::Axis;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
pub const BLUE: &str = "#0072b2";
pub const GREEN: &str = "#009e73";
pub const ORANGE: &str = "#e69f00";
pub const RED: &str = "#d55e00";
pub const INK: &str = "#1b2430";
pub const GREY: &str = "#66707d";
const GRID: &str = "#e6e9ed";

/// In pixels, as are all lengths here.
const FONT_SIZE: f64 = 11.0;
/// A generous width of one character, and the height of a line of text.
const CHARACTER: f64 = 0.58 * FONT_SIZE;
const LINE: f64 = 16.0;
/// The length of a line's sample in the legend.
const SWATCH: f64 = 18.0;

/// How a line is drawn.
#[derive(Clone, Copy)]
pub struct Pen {
    colour: &'static str,
    width: f64,
    dashes: Option<&'static str>,
    dots: bool,
}

impl Pen {
    pub const fn new(colour: &'static str, width: f64) -> Self {
        Self { colour, width, dashes: None, dots: false }
    }

    /// With dashes and gaps of these lengths, such as "4 2".
    pub const fn dashed(self, dashes: &'static str) -> Self {
        Self { dashes: Some(dashes), ..self }
    }

    /// With a dot at each point.
    pub const fn with_dots(self) -> Self {
        Self { dots: true, ..self }
    }

    fn draw(self, path: &str) -> Markup {
        html! { path d=(path) fill="none" stroke=(self.colour) stroke-width=(self.width) stroke-dasharray=[self.dashes] {} }
    }
}

/// Points in order of x, joined by a line. One that is not a number leaves a gap.
pub struct Series {
    pub label: String,
    pub pen: Pen,
    pub points: Vec<(f64, f64)>,
}

/// A line across the whole plot, such as a limit or an event. Outside the range it is left out.
#[derive(Clone)]
pub struct Guide {
    pub at: f64,
    pub label: &'static str,
    pub pen: Pen,
}

/// A plot, to be [`render`](Render::render)ed. What leaves the axes' ranges is cut off.
pub struct Plot {
    /// Says what it shows to those who cannot see it.
    pub title: String,
    pub size: (f64, f64),
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Guides at values of y, and at values of x.
    pub levels: Vec<Guide>,
    pub marks: Vec<Guide>,
    /// Whether the series are named, above the plot.
    pub legend: bool,
}

/// The plot's inner area, whose origin is its top left corner.
#[derive(Clone, Copy)]
struct Area<'a> {
    plot: &'a Plot,
    width: f64,
    height: f64,
}

impl Render for Plot {
    fn render(&self) -> Markup {
        let (width, height) = self.size;
        let y_ticks = self.y.ticks((height - 3.0 * LINE) / 34.0);
        let left = y_ticks.iter().map(|(_, label)| text_width(label) + 8.0).fold(44.0, f64::max).round();
        let (legend, lines) = self.legend(left + 1.05 * text_width(&self.y.label) + LINE);
        let top = LINE * lines + 6.0;
        let area = Area { plot: self, width: width - left - 12.0, height: height - top - 2.0 * LINE };
        html! {
            svg xmlns="http://www.w3.org/2000/svg" role="img" width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } font-family="Helvetica, Arial, sans-serif" font-size=(FONT_SIZE)
                fill=(GREY) stroke-linejoin="round" {
                title { (self.title) }
                rect width=(width) height=(height) fill="#fff" {}
                text x=(left) y=(top - 8.0) fill=(INK) font-weight="600" { (self.y.label) }
                (legend)
                g transform={ "translate(" (left) " " (top) ")" } {
                    (area.grid(&y_ticks))
                    svg width=(area.width) height=(area.height) { (area.contents()) }
                }
            }
        }
    }
}

impl Plot {
    /// The legend, which begins at `left`, and how many lines it takes.
    fn legend(&self, left: f64) -> (Markup, f64) {
        let drawn = |series: &&Series| self.legend && series.points.iter().any(|(_, y)| !y.is_nan());
        let (mut next, mut lines) = (left, 1.0);
        let place = |series: &Series| {
            let width = SWATCH + text_width(&series.label);
            if next + width > self.size.0 && next > left {
                (next, lines) = (left, lines + 1.0);
            }
            let (x, y) = (next.round(), LINE * lines - 2.0);
            next += width + 10.0;
            html! {
                (series.pen.draw(&format!("M{x} {}h{}", y - 4.0, SWATCH - 4.0)))
                text x=(x + SWATCH) y=(y) { (series.label) }
            }
        };
        let entries: Vec<_> = self.series.iter().filter(drawn).map(place).collect();
        (html! { @for entry in entries { (entry) } }, lines)
    }
}

impl Area<'_> {
    fn x(&self, value: f64) -> f64 {
        pixels(self.plot.x.share(value), self.width)
    }

    fn y(&self, value: f64) -> f64 {
        pixels(1.0 - self.plot.y.share(value), self.height)
    }

    fn grid(&self, y_ticks: &[(f64, String)]) -> Markup {
        let (Self { width, height, plot }, pen) = (*self, Pen::new(GRID, 1.0));
        html! {
            @for (value, label) in y_ticks {
                (pen.draw(&format!("M0 {}h{width}", self.y(*value))))
                text x="-6" y=(self.y(*value)) dy="0.35em" text-anchor="end" { (label) }
            }
            @for (value, label) in plot.x.ticks(width / 80.0) {
                (pen.draw(&format!("M{} 0v{height}", self.x(value))))
                text x=(self.x(value)) y=(height + 14.0) text-anchor="middle" { (label) }
            }
            (Pen::new(GREY, 1.0).draw(&format!("M0 0v{height}h{width}")))
            text x=(width) y=(height + 28.0) text-anchor="end" { (plot.x.label) }
        }
    }

    fn contents(&self) -> Markup {
        let Self { width, height, plot } = *self;
        let mut marks: Vec<_> = plot.marks.iter().map(|mark| (self.x(mark.at), mark)).collect();
        marks.retain(|(x, _)| (0.0..=width).contains(x));
        marks.dedup_by(|a, b| (a.0 - b.0).abs() < 1.0 && a.1.label == b.1.label);
        let levels = plot.levels.iter().map(|level| (self.y(level.at), level));
        let levels: Vec<_> = levels.filter(|(y, _)| (0.0..=height).contains(y)).collect();
        html! {
            @for (x, mark) in &marks {
                (mark.pen.draw(&format!("M{x} 0v{height}")))
                path d={ "M" (x) " 7l-4-7h8z" } fill=(mark.pen.colour) {}
            }
            @for (y, level) in &levels { (level.pen.draw(&format!("M0 {y}h{width}"))) }
            @for series in &plot.series { (self.line(series)) }
            g stroke="#fff" stroke-width="3" paint-order="stroke" font-size="10" {
                @for (y, level) in levels.iter().filter(|(_, level)| !level.label.is_empty()) {
                    text x="4" y=(y) dy="0.35em" fill=(level.pen.colour) { (level.label) }
                }
                @for (x, mark) in marks.iter().filter(|(_, mark)| !mark.label.is_empty()) {
                    @let (dx, anchor) = if x + text_width(mark.label) < width { (5, "start") } else { (-5, "end") };
                    text x=(x) dx=(dx) y=(height - 5.0) text-anchor=(anchor) fill=(mark.pen.colour) { (mark.label) }
                }
            }
        }
    }

    fn line(&self, series: &Series) -> Markup {
        let points: Vec<_> = series.points.iter().map(|&(x, y)| (self.x(x), self.y(y))).collect();
        let (mut path, mut dots) = (String::new(), Vec::new());
        for stretch in points.split(|(x, y)| x.is_nan() || y.is_nan()) {
            for (index, (x, y)) in thinned(stretch).enumerate() {
                _ = write!(path, "{}{x} {y}", if index == 0 { 'M' } else { ' ' });
                dots.extend((series.pen.dots || stretch.len() == 1).then_some((x, y)));
            }
        }
        html! {
            @if !path.is_empty() {
                g data-series=(series.label) fill=(series.pen.colour) {
                    (series.pen.draw(&path))
                    @for (x, y) in dots { circle cx=(x) cy=(y) r="2.2" {} }
                }
            }
        }
    }
}

/// Of the points in each column of pixels only the highest and the lowest, so that no spike is lost.
fn thinned(points: &[(f64, f64)]) -> impl Iterator<Item = (f64, f64)> {
    points.chunk_by(|a, b| a.0.floor() == b.0.floor()).flat_map(|column| {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let [a, b] = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
        [a.min(b), a.max(b).filter(|_| a != b)].into_iter().flatten().map(|index| column[index])
    })
}

/// A share of `length`, to a tenth of a pixel, and never so far outside that a renderer gives up.
fn pixels(share: f64, length: f64) -> f64 {
    (10.0 * share.clamp(-20.0, 20.0) * length).round() / 10.0
}

fn text_width(text: &str) -> f64 {
    CHARACTER * text.chars().count() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_series_is_thinned_and_keeps_its_spike_and_its_gap() {
        let mut points: Vec<_> = (0..100_000).map(|index| (f64::from(index), 0.0)).collect();
        (points[31_415].1, points[70_000].1) = (1.0, f64::NAN);
        let plot = Plot {
            title: "</svg>".into(),
            size: (400.0, 200.0),
            x: Axis::linear("x", [0.0, 1e5]),
            y: Axis::linear("y", [0.0, 1.0]),
            series: vec![Series { label: "a & b".into(), pen: Pen::new(INK, 1.0), points }],
            levels: Vec::new(),
            marks: Vec::new(),
            legend: true,
        };
        let svg = plot.render().into_string();
        let document = roxmltree::Document::parse(&svg).unwrap();
        let line = document.descendants().find(|node| node.attribute("data-series") == Some("a & b"));
        let path = line.unwrap().first_child().unwrap().attribute("d").unwrap();
        assert!(path.len() < 10_000);
        assert_eq!(path.matches('M').count(), 2);
        assert_eq!(path.split(' ').filter(|&number| number == "0").count(), 1);
    }
}
