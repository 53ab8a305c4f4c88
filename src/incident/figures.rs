//! The report's plots.

use armwarden_config::{Cell, Joint};

use armwarden_dynamics::Joints;

use super::episode::Episode;
use super::moment::{Moment, Signals, UNKNOWN};
use super::overview::{Overview, Slice};
use super::timeline::Kind;
use crate::plot::{Axis, BLUE, GREEN, GREY, Guide, INK, ORANGE, Pen, Plot, RED, Series};

/// Sizes in pixels, for one, two and three plots in a row.
const WIDE: (f64, f64) = (920.0, 190.0);
const HALF: (f64, f64) = (455.0, 215.0);
pub const TALL: (f64, f64) = (455.0, 330.0);
const THIRD: (f64, f64) = (300.0, 135.0);
/// The cycles on each side of the event that a close-up shows.
const CLOSE_UP: usize = 12;
const SPEED_SCALE: &str = "Speed scale, %";
const NEAREST_PERSON: &str = "Nearest person, m";

const COMMANDED: Pen = Pen::new(RED, 1.2);
const SENT: Pen = Pen::new(BLUE, 2.2);
const PREDICTED: Pen = Pen::new(GREEN, 2.6).dashed("2 3");
const MEASURED: Pen = Pen::new(INK, 1.2);
const HARD_LIMIT: Pen = Pen::new("#b3261e", 1.0).dashed("6 3");
const JOB_LIMIT: Pen = Pen::new(GREY, 1.0).dashed("2 3");

fn mark(at: f64, kind: Kind) -> Guide {
    match kind {
        Kind::Shutdown | Kind::Breach | Kind::Contact => {
            Guide { at, label: kind.label(), pen: Pen::new("#7a1fa2", 1.4) }
        }
        _ => Guide { at, label: "", pen: Pen::new(ORANGE, 0.7) },
    }
}

/// Two limits, of which the upper is named.
fn limits(label: &'static str, pen: Pen, lower: f64, upper: f64) -> [Guide; 2] {
    [Guide { at: lower, label: "", pen }, Guide { at: upper, label, pen }]
}

fn values(series: &[Series]) -> impl Iterator<Item = f64> {
    series.iter().flat_map(|series| series.points.iter().map(|point| point.1))
}

/// How near its limits the arm came over the whole run.
pub fn whole_run(overview: &Overview) -> Plot {
    let line = |label: &str, pen, share: fn(&Slice) -> f64| {
        let points = overview.slices.iter().map(|slice| (slice.t, 100.0 * share(slice))).collect();
        Series { label: label.into(), pen, points }
    };
    let series =
        vec![line("speed", Pen::new(BLUE, 1.8), |it| it.speed), line("effort", MEASURED, |it| it.effort)];
    let incidents = overview.slices.iter().filter(|slice| slice.gravest.is_incident());
    let mut marks: Vec<_> = incidents.map(|slice| mark(slice.t, slice.gravest)).collect();
    // More than one name could overlap.
    marks.iter_mut().filter(|mark| !mark.label.is_empty()).skip(1).for_each(|mark| mark.label = "");
    Plot {
        title: "The greatest share of a limit that any joint used, over the whole run".into(),
        size: WIDE,
        x: Axis::linear("time, s", overview.span.into_iter().flat_map(<[f64; 2]>::from)),
        y: Axis::linear(
            "Nearest joint to its limit, %",
            values(&series).map(|it| it.clamp(0.0, 200.0)).chain([0.0, 112.0]),
        ),
        series,
        levels: vec![Guide { at: 100.0, label: "hard limit", pen: HARD_LIMIT }],
        marks,
        legend: true,
    }
}

/// The speed scale and the distance to the nearest person over the whole run, as far as they are known.
pub fn slowing(overview: &Overview) -> impl Iterator<Item = Plot> {
    let plot = |label: &str, top: f64, value: fn(&Slice) -> f64| {
        let points = overview.slices.iter().map(|slice| (slice.t, value(slice))).collect();
        let series = vec![Series { label: label.into(), pen: Pen::new(BLUE, 1.8), points }];
        Plot {
            title: format!("{label}, over the whole run"),
            y: Axis::linear(label, values(&series).chain([0.0, top])).padded(),
            series,
            levels: Vec::new(),
            legend: false,
            ..whole_run(overview)
        }
    };
    let scale = plot(SPEED_SCALE, 100.0, |it| 100.0 * it.speed_scale);
    [scale, plot(NEAREST_PERSON, 1.0, |it| it.person_distance)].into_iter().filter(has_data)
}

/// The plots of one joint in one incident, whose gravest entry is at time zero.
pub struct Figures<'a> {
    cell: &'a Cell,
    episode: &'a Episode,
    index: usize,
    joint: &'a Joint,
    size: (f64, f64),
}

impl<'a> Figures<'a> {
    /// All that is known of a joint.
    pub fn in_full(cell: &'a Cell, episode: &'a Episode, index: usize) -> Vec<Plot> {
        let it = Self { cell, episode, index, joint: &cell.joints[index], size: HALF };
        let plots =
            [it.position(), it.close_up(), it.speed(), it.effort(), it.following_error(), it.tool_speed()];
        plots.into_iter().filter(has_data).collect()
    }

    /// The least clearance around the arm, if the cell guards its body.
    pub fn clearance(cell: &'a Cell, episode: &'a Episode, index: usize) -> Option<Plot> {
        let it = Self { cell, episode, index, joint: &cell.joints[index], size: TALL };
        let collision = &cell.geometry.as_ref()?.collision;
        let clearance = |pose: Joints, kind: usize| {
            collision.nearest(&pose)[kind]
                .filter(|_| pose.iter().all(|q| q.is_finite()))
                .map_or(UNKNOWN, |clearance| 1e3 * clearance.metres)
        };
        let series = vec![
            it.series("to a zone", MEASURED, |now, _| clearance(now.pose(), 0)),
            it.series("between links", PREDICTED, |now, _| clearance(now.pose(), 1)),
        ];
        let y = Axis::linear("Least clearance, mm", values(&series).chain([0.0]));
        let plot = it.plot(y, series, vec![Guide { at: 0.0, label: "contact", pen: HARD_LIMIT }]);
        Some(Plot { title: "The least clearance of any link".into(), ..plot }).filter(has_data)
    }

    /// The speed scale and the distance to the nearest person, as far as they are known.
    pub fn slowing(cell: &'a Cell, episode: &'a Episode, index: usize) -> Vec<Plot> {
        let it = Self { cell, episode, index, joint: &cell.joints[index], size: HALF };
        let plot = |label: &str, top: f64, value: fn(&Moment) -> f64| {
            let series = vec![it.series(label, SENT, |now, _| value(now))];
            let y = Axis::linear(label, values(&series).chain([0.0, top]));
            Plot { title: label.into(), legend: false, ..it.plot(y, series, Vec::new()) }
        };
        let scale = plot(SPEED_SCALE, 100.0, |now| 100.0 * now.speed_scale);
        [scale, plot(NEAREST_PERSON, 1.0, Moment::person_distance)].into_iter().filter(has_data).collect()
    }

    /// Its position, speed and effort, small and with no legend.
    pub fn in_brief(cell: &'a Cell, episode: &'a Episode, index: usize) -> Vec<Plot> {
        let it = Self { cell, episode, index, joint: &cell.joints[index], size: THIRD };
        let bare = |mut plot: Plot| {
            plot.levels.iter_mut().chain(&mut plot.marks).for_each(|guide| guide.label = "");
            Plot { legend: false, ..plot }
        };
        [it.position(), it.speed(), it.effort()].into_iter().filter(has_data).map(bare).collect()
    }

    fn position(&self) -> Plot {
        let Joint { hard, job, drive, .. } = self.joint;
        let series = vec![
            self.signal("commanded", COMMANDED, |it| it.commanded),
            self.signal("sent", SENT, |it| it.sent),
            self.signal("predicted", PREDICTED, |it| it.predicted),
            self.signal("measured", MEASURED, |it| it.position),
        ];
        // A wild command must not flatten the motion.
        let commands = values(&series[..1]).map(|q| q.clamp(hard.lower, hard.upper));
        let places = self.episode.moments.iter().map(|moment| moment.joints[self.index].place());
        let y = Axis::linear(format!("Position, {}", self.joint.unit()), commands.chain(places));
        let y = y.at_least(drive.following_error).reaching([job.lower, job.upper, hard.lower, hard.upper]);
        let levels = [job.lower, job.upper].map(|at| Guide { at, label: "", pen: JOB_LIMIT });
        let ends = [hard.lower, hard.upper].map(|at| Guide { at, label: "hard limit", pen: HARD_LIMIT });
        self.plot(y, series, [levels, ends].concat())
    }

    /// Each cycle around the event, in which a lie shows that is too small for the other plots.
    fn close_up(&self) -> Plot {
        let mut series =
            self.signal("one dot a cycle", COMMANDED.with_dots(), |it| 1e3 * (it.commanded - it.sent));
        let event = series.points.partition_point(|(t, _)| *t < 0.0);
        series.points.truncate(event + CLOSE_UP + 1);
        series.points.drain(..event.saturating_sub(CLOSE_UP));
        let (x, series) = (self.time_axis(series.points.iter().map(|point| point.0)), vec![series]);
        let label = format!("Commanded less sent, m{}", self.joint.unit());
        let y = Axis::linear(label, values(&series).chain([0.0])).at_least(0.1);
        Plot { x: x.padded(), ..self.plot(y, series, Vec::new()) }
    }

    fn speed(&self) -> Plot {
        let (hard, job, j) = (self.joint.hard.speed, self.joint.job.speed, self.index);
        let series = vec![
            self.series("commanded", COMMANDED, |now, before| now.rate(before, j, |it| it.commanded)),
            self.series("sent", SENT, |now, before| now.rate(before, j, |it| it.sent)),
            self.series("predicted", PREDICTED, |now, before| now.rate(before, j, |it| it.predicted)),
            self.series("measured", MEASURED, |now, before| match now.joints[j].position.is_nan() {
                true => now.joints[j].speed,
                false => now.speed(before, j),
            }),
        ];
        let y = Axis::linear(
            format!("Speed, {}/s", self.joint.unit()),
            values(&series[3..]).chain([-hard, hard]),
        );
        let job = [
            Guide { at: -job, label: "job limit", pen: JOB_LIMIT },
            Guide { at: job, label: "", pen: JOB_LIMIT },
        ];
        self.plot(y, series, [job, limits("hard limit", HARD_LIMIT, -hard, hard)].concat())
    }

    fn effort(&self) -> Plot {
        let label = format!("Effort, {}", self.joint.effort_unit());
        self.within(label, self.joint.effort, self.signal("measured", MEASURED, |it| it.effort))
    }

    fn following_error(&self) -> Plot {
        let label = format!("Measured less predicted, m{}", self.joint.unit());
        let series = self.signal("measured", MEASURED, |it| 1e3 * (it.position - it.predicted));
        Plot { legend: false, ..self.within(label, 1e3 * self.joint.drive.following_error, series) }
    }

    fn tool_speed(&self) -> Plot {
        let series = vec![self.series("tool", MEASURED, |now, before| now.tool_speed(self.cell, before))];
        let y = Axis::linear("Speed of the tool, m/s", values(&series).chain([0.0, 0.1]));
        Plot { legend: false, ..self.plot(y, series, Vec::new()) }
    }

    /// One series between a limit and its negative.
    fn within(&self, label: String, limit: f64, series: Series) -> Plot {
        let series = vec![series];
        let y = Axis::linear(label, values(&series).chain([-limit, limit]));
        self.plot(y, series, limits("limit", HARD_LIMIT, -limit, limit).into())
    }

    fn signal(&self, label: &str, pen: Pen, value: fn(&Signals) -> f64) -> Series {
        self.series(label, pen, |now, _| value(&now.joints[self.index]))
    }

    /// `value` is given each cycle and the one before it.
    fn series(&self, label: &str, pen: Pen, value: impl Fn(&Moment, &Moment) -> f64) -> Series {
        let Episode { moments, gravest, .. } = self.episode;
        let pairs = moments.iter().zip(moments.first().into_iter().chain(moments));
        Series {
            label: label.into(),
            pen,
            points: pairs.map(|(now, before)| (now.t - gravest.t, value(now, before))).collect(),
        }
    }

    fn time_axis(&self, times: impl Iterator<Item = f64>) -> Axis {
        Axis::linear(format!("s from {:.3} s", self.episode.gravest.t), times)
    }

    fn plot(&self, y: Axis, series: Vec<Series>, levels: Vec<Guide>) -> Plot {
        let Episode { gravest, shutdown, violations, moments, .. } = self.episode;
        let own = violations.iter().filter(|(_, joint)| *joint == Some(self.index));
        let grave = shutdown.iter().filter(|_| gravest.kind != Kind::Shutdown).chain([gravest]);
        let marks = own.map(|&(t, _)| (t, Kind::Violation)).chain(grave.map(|entry| (entry.t, entry.kind)));
        let times = moments.iter().map(|moment| moment.t - gravest.t);
        Plot {
            title: format!("{}: {}", self.joint.name, y.label),
            size: self.size,
            // The event stays in sight where the run ends with it.
            x: self.time_axis(times.chain([0.02])),
            y: y.padded(),
            series,
            levels,
            marks: marks.map(|(t, kind)| mark(t - gravest.t, kind)).collect(),
            legend: true,
        }
    }
}

fn has_data(plot: &Plot) -> bool {
    values(&plot.series).any(f64::is_finite)
}
