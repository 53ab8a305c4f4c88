//! The arm from the side and from above: where it is, where it was told to go, and where it would stop.
//! People are shown from above alone, since from the side one who is far away may seem to touch it.

use armwarden_config::ZoneRule;
use armwarden_dynamics::Joints;
use armwarden_supervisor::JointStatus;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::symbols::Marker;
use ratatui::widgets::canvas::{self, Canvas, Context, Painter, Shape};

use super::{CAUTION, COMMANDED, DANGER, FAINT, GOOD, MEASURED, QUIET, hint, panel};
use crate::figure::{Aspect, Extent, Point, Skeleton, actual, people, pose};
use crate::model::Scene;

/// The braille dots in one cell of the terminal. They are about square.
const DOTS: [f64; 2] = [2.0, 4.0];
/// The room around the arm, and the radii of its base and its tool, as shares of its extent.
const MARGIN: f64 = 0.07;
const BASE_RADIUS: f64 = 0.045;
const TOOL_RADIUS: f64 = 0.008;
/// The tool's trail has a dot for one snapshot in this many.
const TRAIL_STEP: u64 = 25;

pub fn draw(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let refused = scene.refused();
    let asked = match (refused, goal(scene)) {
        (Some(_), _) => " × refused ".fg(DANGER),
        (None, Some(_)) => " ◎ goal ".fg(COMMANDED),
        (None, None) => " + commanded ".fg(COMMANDED),
    };
    let legend = Line::from(vec![" ⣿ measured ".fg(MEASURED), " □ stop ".fg(GOOD), asked]);
    let mut frame = panel("Arm").title_bottom(legend.centered());
    if let Some(clearance) = scene.latest.status.nearest(scene.cell) {
        frame = frame.title(hint(&format!(
            "{:.0} mm to {}",
            1e3 * clearance.metres,
            scene.cell.obstacle_name(clearance.obstacle)
        )));
    }
    let inner = frame.inner(area);
    frame.render(area, buffer);
    let inner = match scene.latest.status.describe_tool(scene.cell) {
        Some(tool) => {
            let [pictures, line] = Layout::vertical([Fill(1), Length(1)]).areas(inner);
            Line::from(tool).fg(QUIET).centered().render(line, buffer);
            pictures
        }
        None => inner,
    };

    let is_upright = f64::from(inner.height) * DOTS[1] > f64::from(inner.width) * DOTS[0];
    let direction = if is_upright { Direction::Vertical } else { Direction::Horizontal };
    let [side, above] = Layout::new(direction, [Fill(3), Fill(2)]).spacing(1).areas(inner);
    for (aspect, name, area) in [(Aspect::Side, " side", side), (Aspect::Above, " above", above)] {
        if !area.is_empty() {
            Picture::new(scene, aspect, area).render(refused, area, buffer);
            name.fg(QUIET).render(area, buffer);
        }
    }
    if let Some(row) = above.rows().nth(1).filter(|_| !people(&scene.latest.status).is_empty()) {
        " @ people".fg(CAUTION).render(row, buffer);
    }
}

/// Where the trajectory that plays will take the arm.
fn goal(scene: Scene) -> Option<Joints> {
    scene.latest.status.trajectory.filter(|it| !it.phase.is_over()).map(|it| it.header.goal)
}

struct Picture<'a> {
    scene: Scene<'a>,
    aspect: Aspect,
    standing: Joints,
    people: Vec<[Point; 2]>,
    /// The longer side of the arm's extent, and the distance between dots, in metres.
    size: f64,
    dot: f64,
    bounds: [[f64; 2]; 2],
}

impl<'a> Picture<'a> {
    /// The largest picture, true to scale, that holds every place where the arm has been, and the people.
    fn new(scene: Scene<'a>, aspect: Aspect, area: Rect) -> Self {
        let Extent(low, high) = scene.figure.extent(aspect);
        let size = (high[0] - low[0]).max(high[1] - low[1]).max(0.1);
        let people = if aspect == Aspect::Above { people(&scene.latest.status) } else { Vec::new() };
        let Extent(low, high) = Extent(low, high).around(&people);
        let dots = [f64::from(area.width) * DOTS[0] - 1.0, f64::from(area.height) * DOTS[1] - 1.0];
        let needed = |axis: usize| (high[axis] - low[axis] + 2.0 * MARGIN * size) / dots[axis];
        let dot = needed(0).max(needed(1));
        let bounds =
            [0, 1].map(|axis| [-1.0, 1.0].map(|end| (low[axis] + high[axis] + end * dot * dots[axis]) / 2.0));
        Self { scene, aspect, standing: pose(&scene.latest.status.joints, actual), people, size, dot, bounds }
    }

    fn points(&self, q: &Joints) -> Vec<Point> {
        self.scene.figure.project(self.aspect, &self.standing, &Skeleton::new(self.scene.cell, q))
    }

    fn render(&self, refused: Option<&[JointStatus]>, area: Rect, buffer: &mut Buffer) {
        let joints = &self.scene.latest.status.joints;
        let commanded = |joints| pose(joints, |joint| joint.commanded.unwrap_or(joint.sent));
        let is_commanded = joints.iter().all(|joint| joint.commanded.is_some());
        let asked = match (refused, goal(self.scene)) {
            (Some(refused), _) => Some((commanded(refused), '×', DANGER)),
            (None, Some(goal)) => Some((goal, '◎', COMMANDED)),
            (None, None) => is_commanded.then(|| (commanded(joints), '+', COMMANDED)),
        };
        // Each is a thin line, with a mark for its tool.
        let outlines = asked.into_iter().chain([(pose(joints, |joint| joint.stop), '□', GOOD)]);
        let outlines: Vec<_> = outlines.map(|(q, mark, colour)| (self.points(&q), mark, colour)).collect();
        let paint = |context: &mut Context| {
            self.surroundings(context);
            self.zones(context);
            for (points, _, colour) in &outlines {
                for &[[x1, y1], [x2, y2]] in points.array_windows() {
                    context.draw(&canvas::Line::new(x1, y1, x2, y2, *colour));
                }
            }
            for &[[x1, y1], [x2, y2]] in &self.people {
                context.draw(&canvas::Line::new(x1, y1, x2, y2, CAUTION));
            }
            context.draw(&Limbs { points: &self.points(&self.standing), size: self.size, dot: self.dot });
        };
        let [x, y] = self.bounds;
        Canvas::default().marker(Marker::Braille).x_bounds(x).y_bounds(y).paint(paint).render(area, buffer);
        let tools =
            outlines.iter().filter_map(|(points, mark, colour)| Some((*points.last()?, *mark, *colour)));
        let people = self.people.iter().map(|&[end, _]| (end, '@', CAUTION));
        for (place, mark, colour) in tools.chain(people) {
            buffer[self.cell_of(place, area)].set_char(mark).set_style(Style::new().fg(colour).bold());
        }
    }

    /// Where the picture's plane cuts the edge of each zone: a slow zone's dotted, and any other's solid. One that
    /// does not hold, since it is switched off or only watched, has few dots.
    fn zones(&self, context: &mut Context) {
        let Some(geometry) = &self.scene.cell.geometry else { return };
        let in_space = self.scene.figure.section(
            self.aspect,
            &self.standing,
            &Skeleton::new(self.scene.cell, &self.standing),
        );
        let [[left, right], [bottom, top]] = self.bounds;
        let (switched, on) =
            (self.scene.cell.safeguards.switched_zones(), self.scene.latest.status.safeguards.zones);
        for (number, zone) in geometry.zones.iter().enumerate() {
            let (color, spacing) = match zone.rule {
                _ if switched.without(on).has(number) => (FAINT, 5),
                ZoneRule::Watched => (FAINT, 5),
                ZoneRule::Slow(_) => (CAUTION, 3),
                _ if on.has(number) => (DANGER, 1),
                ZoneRule::KeepOut | ZoneRule::KeepIn => (QUIET, 1),
            };
            let (mut coords, rows) = (Vec::new(), ((top - bottom) / self.dot) as u32);
            for y in (0..=rows).step_by(spacing).map(|row| bottom + f64::from(row) * self.dot) {
                let mut x = left;
                // No edge is nearer than the distance says, so most of each row is skipped.
                while x <= right {
                    let distance = zone.zone.distance(in_space([x, y]).into()).abs();
                    coords.extend((distance <= self.dot / 2.0).then_some((x, y)));
                    x += (distance / self.dot).floor().max(1.0) * self.dot;
                }
            }
            context.draw(&canvas::Points { coords: &coords, color });
        }
    }

    /// The floor, or the tool's trail over it.
    fn surroundings(&self, context: &mut Context) {
        let [[left, right], _] = self.bounds;
        if self.aspect == Aspect::Side {
            return context.draw(&canvas::Line::new(left, 0.0, right, 0.0, FAINT));
        }
        // Dots are chosen by their cycle, so that they stay where they were dropped.
        let mut trail: Vec<_> = self.scene.trace.iter().map(|snapshot| &snapshot.status).collect();
        trail.dedup_by_key(|status| status.counters.cycles / TRAIL_STEP);
        let tool = |joints| self.points(&pose(joints, actual)).pop().map(Into::into);
        let coords: Vec<_> = trail.iter().filter_map(|status| tool(&status.joints)).collect();
        context.draw(&canvas::Points { coords: &coords, color: FAINT });
    }

    /// The cell that holds a point's dot, or the nearest one.
    fn cell_of(&self, [x, y]: Point, area: Rect) -> Position {
        let [[left, _], [_, top]] = self.bounds;
        let cells = |length: f64, axis: usize| ((length / self.dot).round() / DOTS[axis]) as u16;
        Position::new(
            area.x + cells(x - left, 0).min(area.width - 1),
            area.y + cells(top - y, 1).min(area.height - 1),
        )
    }
}

/// The arm's body: solid, and tapering from the base to the tool.
struct Limbs<'a> {
    points: &'a [Point],
    size: f64,
    dot: f64,
}

impl Shape for Limbs<'_> {
    fn draw(&self, painter: &mut Painter) {
        let links = self.points.len() as f64 - 1.0;
        for (link, &[[x1, y1], [x2, y2]]) in self.points.array_windows().enumerate() {
            let steps = ((x2 - x1).hypot(y2 - y1) / self.dot).ceil().clamp(1.0, 1000.0);
            for along in (0..=steps as u32).map(|step| f64::from(step) / steps) {
                let share = BASE_RADIUS + (TOOL_RADIUS - BASE_RADIUS) * (link as f64 + along) / links;
                self.disc(painter, [x1 + (x2 - x1) * along, y1 + (y2 - y1) * along], share * self.size);
            }
        }
    }
}

impl Limbs<'_> {
    fn disc(&self, painter: &mut Painter, [x, y]: Point, radius: f64) {
        let radius = radius / self.dot;
        let reach = || (-radius as i32..=radius as i32).map(f64::from);
        for (dx, dy) in reach().flat_map(|dx| reach().map(move |dy| (dx, dy))) {
            if dx * dx + dy * dy <= radius * radius
                && let Some((column, row)) = painter.get_point(x + dx * self.dot, y + dy * self.dot)
            {
                painter.paint(column, row, MEASURED);
            }
        }
    }
}
