//! One joint over the last seconds. Larger terminals get more plots.

use armwarden_runtime::{Snapshot, Trace};
use armwarden_supervisor::{JointStatus, Mode};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::symbols::Marker;
use ratatui::widgets::{Axis, Block, Chart, Dataset, GraphType};

use super::{COMMANDED, DANGER, FAINT, MEASURED, PREDICTED, QUIET, SENT, hint, panel};
use crate::model::{Scene, is_refusal};

/// The smallest plot that is worth drawing, with its frame.
pub const LEAST_ROWS: u16 = 7;
const LEAST_COLUMNS: u16 = 44;
/// The least height of a plot, in rad or m, so that noise stays flat.
const LEAST_SPAN: f64 = 0.02;
const LEAST_ERROR_SPAN: f64 = 0.002;

type Signal = fn(&JointStatus) -> Option<f64>;
type Points = Vec<(f64, f64)>;

/// In the order in which they are drawn, so where they agree the last one shows.
const POSITIONS: [(&str, Color, Signal); 4] = [
    ("commanded", COMMANDED, |joint| joint.commanded),
    ("sent", SENT, |joint| Some(joint.sent)),
    ("predicted", PREDICTED, |joint| Some(joint.predicted)),
    ("measured", MEASURED, |joint| Some(joint.measured?.position)),
];

pub fn draw(scene: Scene, joint: usize, area: Rect, buffer: &mut Buffer) {
    let Some(about) = scene.cell.joints.get(joint) else { return };
    let plots = Plots { scene, joint };
    let (unit, effort_unit) = (about.unit(), about.effort_unit());
    // Each has a single curve, so that no two need telling apart by their colour.
    let details: [(String, Color, Signal, f64); 4] = [
        (format!("commanded − sent, {unit}"), COMMANDED, |j| Some(j.commanded? - j.sent), LEAST_ERROR_SPAN),
        (
            format!("measured − predicted, {unit}"),
            PREDICTED,
            |j| Some(j.measured?.position - j.predicted),
            LEAST_ERROR_SPAN,
        ),
        (format!("speed, {unit}/s"), MEASURED, |j| Some(j.measured?.speed), about.hard.speed / 5.0),
        (format!("torque, {effort_unit}"), MEASURED, |j| Some(j.measured?.effort), 1.0),
    ];
    let columns = (area.width / LEAST_COLUMNS).clamp(1, 2);
    let rows = (area.height / LEAST_ROWS).saturating_sub(1).min(2);
    let [top, rest] =
        Layout::vertical([Fill(1), Length(rows * (area.height / (rows + 2)).max(LEAST_ROWS - 1))])
            .areas(area);
    plots.positions(&format!("{} position, {unit}", about.name), top, buffer);

    let bands = rest.layout_vec(&Layout::vertical(vec![Fill(1); rows.into()]));
    let places =
        bands.iter().flat_map(|band| band.layout_vec(&Layout::horizontal(vec![Fill(1); columns.into()])));
    for ((title, colour, signal, least_span), place) in details.into_iter().zip(places) {
        let curve = plots.curve(signal, |_| true);
        plot(panel(&title), &[(colour, curve)], &[], least_span, place, buffer);
    }
}

struct Plots<'a> {
    scene: Scene<'a>,
    joint: usize,
}

impl Plots<'_> {
    fn positions(&self, title: &str, area: Rect, buffer: &mut Buffer) {
        let status = &self.scene.latest.status;
        let legend = POSITIONS.map(|(name, colour, signal)| {
            let value = status.joints.get(self.joint).and_then(signal);
            format!(" {name} {} ", value.map_or("-".into(), |value| format!("{value:.3}"))).fg(colour)
        });
        let seconds = Trace::SPAN.as_secs();
        let when = if status.mode == Mode::Latched { "to the stop" } else { "to now" };
        let frame = panel(title)
            .title(hint(&format!("× refused  {seconds} s {when}  ←→ joint")))
            .title_bottom(Line::from_iter(legend).centered());
        let curves = POSITIONS.map(|(_, colour, signal)| (colour, self.curve(signal, |at| !is_refusal(at))));
        let refused = self.curve(|joint| joint.commanded, is_refusal);
        plot(frame, &curves, &refused, LEAST_SPAN, area, buffer);
    }

    /// A signal against the seconds before the end of the trace.
    fn curve(&self, signal: Signal, counts: fn(&Snapshot) -> bool) -> Points {
        let trace = self.scene.trace.iter();
        let end = trace.clone().next_back().map_or(0.0, |last| last.uptime.as_secs_f64());
        let point =
            |at: &Snapshot| Some((at.uptime.as_secs_f64() - end, signal(at.status.joints.get(self.joint)?)?));
        trace.filter(|at| counts(at)).filter_map(point).collect()
    }
}

fn plot(
    frame: Block,
    curves: &[(Color, Points)],
    marks: &[(f64, f64)],
    least_span: f64,
    area: Rect,
    buffer: &mut Buffer,
) {
    let values = curves.iter().flat_map(|(_, points)| points).chain(marks).map(|point| point.1);
    let low = values.clone().reduce(f64::min).unwrap_or(0.0);
    let high = values.reduce(f64::max).unwrap_or(0.0);
    // Round bounds change seldom, so the picture keeps still.
    let span = (high - low).max(least_span);
    let step = 10f64.powf((span / 2.0).log10().floor());
    let bounds = [((low + high - span) / 2.0 / step).floor(), ((low + high + span) / 2.0 / step).ceil()]
        .map(|steps| steps * step + 0.0);
    let decimals = -step.log10().round().min(0.0) as usize;
    let labels = bounds.map(|bound| format!("{bound:6.decimals$}").fg(QUIET));

    let lines = curves.iter().map(|(colour, points)| {
        Dataset::default().marker(Marker::Braille).graph_type(GraphType::Line).fg(*colour).data(points)
    });
    let crosses = Dataset::default().marker(Marker::Custom('×')).fg(DANGER).data(marks);
    Chart::new(lines.chain([crosses]).collect())
        .x_axis(Axis::default().bounds([-Trace::SPAN.as_secs_f64(), 0.0]))
        .y_axis(Axis::default().bounds(bounds).labels(labels).fg(FAINT))
        .block(frame)
        .render(area, buffer);
}
