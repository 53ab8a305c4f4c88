//! A joint's scale, sign and zero, from the operator's readings of where it is.

use std::f64::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use armwarden_dynamics::JointKind;
use armwarden_supervisor::settings::Joint;

use crate::arm::{Arm, Sample};
use crate::geometry::{free_way, positive_direction};
use crate::{Question, handy_unit};

/// The first move is this many counts, 1.4° on the coarsest drive that a cell may have, and each is this many times the last.
const FIRST_COUNTS: f64 = 4.0;
const GROWTH: f64 = 6.0;
/// In rad and in m: the usual and the worst accuracy of a reading, a move that is well visible, the first measured
/// move, and the longest to either side.
const USUAL_ACCURACY: [f64; 2] = [0.1 / 360.0 * TAU, 0.2e-3];
const WORST_ACCURACY: [f64; 2] = [0.25 / 360.0 * TAU, 1e-3];
const VISIBLE: [f64; 2] = [1.0 / 360.0 * TAU, 4e-3];
const FIRST_WAY: [f64; 2] = [8.0 / 360.0 * TAU, 0.03];
const LONGEST_WAY: [f64; 2] = [1.6, 1.0];
/// The share of its free way that a joint goes, since its scale is still rough.
const FREE_SHARE: f64 = 0.85;

/// A position by the operator, in rad or m, and the drive's counts from its home just then.
#[derive(Clone, Copy, Debug)]
struct Reading {
    q: f64,
    counts: f64,
}

pub struct Scale {
    pub joint: usize,
    kind: JointKind,
    /// How far a reading may be off, in rad or m.
    accuracy: f64,
    readings: Vec<Reading>,
}

/// A straight line through two readings.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub counts_per_unit: f64,
    /// The counts from the home at the joint's zero.
    pub zero: f64,
    /// How far a position that is worked out from the counts may be off, anywhere in the joint's range.
    pub uncertainty: f64,
}

impl Scale {
    /// Asks where joint `j` is, before anything has moved.
    pub fn at_start(arm: &mut Arm, j: usize) -> Result<Self> {
        let kind = arm.cell.joints[j].kind;
        let mut scale = Self { joint: j, kind, accuracy: 0.0, readings: Vec::new() };
        let ((unit, per_si), [usual, worst]) =
            (handy_unit(kind), [USUAL_ACCURACY, WORST_ACCURACY].map(|it| scale.of(it)));
        let (name, direction) =
            (&arm.cell.joints[j].name, positive_direction(&arm.cell, j, &arm.cell.home()));
        arm.site.tell(&format!("\n{name}: in the home pose, positive is {direction}."));
        let words = format!(
            "By how many {unit} may your readings of {name} be off, up to {:.2}? Press Enter for {:.1}.",
            worst * per_si,
            usual * per_si
        );
        let fits = |accuracy: f64| accuracy > 0.0 && accuracy / per_si <= 1.001 * worst;
        scale.accuracy =
            arm.ask_number(Question::Accuracy(kind), &words, fits)?.map_or(usual, |it| it / per_si);
        scale.read(arm)?;
        scale.believe(arm, arm.cell.joints[j].drive.counts_per_unit);
        Ok(scale)
    }

    /// The one of two `values` that is for its kind of joint.
    fn of(&self, values: [f64; 2]) -> f64 {
        values[usize::from(self.kind == JointKind::Prismatic)]
    }

    fn read(&mut self, arm: &mut Arm) -> Result<()> {
        while !self.ask(arm, Question::Position(self.joint), "")? {}
        Ok(())
    }

    /// False if the answer was empty.
    fn ask(&mut self, arm: &mut Arm, question: Question, hint: &str) -> Result<bool> {
        let (Joint { name, hard, .. }, (unit, per_si)) =
            (&arm.cell.joints[self.joint], handy_unit(self.kind));
        let (words, range) =
            (format!("Where is {name} now, in {unit}?{hint}"), hard.range().widened(self.of(FIRST_WAY)));
        let reading =
            arm.ask_number(question, &words, |it| (range.lower..=range.upper).contains(&(it / per_si)))?;
        self.readings.extend(reading.map(|it| Reading { q: it / per_si, counts: arm.offset(self.joint) }));
        Ok(reading.is_some())
    }

    /// Has `arm` take this scale, with the zero that the first reading gives.
    fn believe(&self, arm: &mut Arm, counts_per_unit: f64) {
        let (Reading { q, counts }, drive) = (self.readings[0], &mut arm.cell.joints[self.joint].drive);
        drive.counts_per_unit = counts_per_unit;
        drive.zero_counts = arm.home[self.joint].wrapping_add((counts - q * counts_per_unit) as i64 as i32);
        drive.position_uncertainty = self.accuracy;
    }

    /// Moves it by ever more counts until the operator sees that, and then far enough to measure.
    pub fn find_roughly(&mut self, arm: &mut Arm) -> Result<()> {
        let (j, mut counts) = (self.joint, FIRST_COUNTS);
        while self.span() < self.of(VISIBLE) {
            ensure!(counts < f64::from(i32::MAX), "it has not moved; is another joint on its node id?");
            arm.travel(j, counts, f64::INFINITY)?;
            let hint = format!(
                " If you saw no motion, keep clear and just press Enter; it then goes {GROWTH} times as far."
            );
            self.ask(arm, Question::PositionIfMoved(j), &hint)?;
            counts *= GROWTH;
        }
        let scale = self.fit(&arm.cell.joints[j])?.counts_per_unit;
        self.believe(arm, scale);

        let (Joint { job, .. }, q) = (&arm.cell.joints[j], self.readings[0].q);
        let room = if job.upper - q >= q - job.lower { job.upper - q } else { job.lower - q };
        let way = self.of(FIRST_WAY).min(0.5 * room.abs()).copysign(room);
        arm.travel(j, way * scale, arm.slow_speed(j))?;
        self.read(arm)?;
        self.believe(arm, self.fit(&arm.cell.joints[j])?.counts_per_unit);
        arm.go_home(j)
    }

    /// Reads it at both ends of its free way. Gives the counts from its home to the further end, and its longest move.
    pub fn refine(&mut self, arm: &mut Arm) -> Result<(f64, Vec<Sample>)> {
        let (j, scale) = (self.joint, arm.cell.joints[self.joint].drive.counts_per_unit);
        let mut ways = [-1.0, 1.0].map(|side| {
            FREE_SHARE * scale * free_way(&arm.cell, j, &arm.pose(), side * self.of(LONGEST_WAY) / FREE_SHARE)
        });
        ways.sort_by(|one, other| one.abs().total_cmp(&other.abs()));
        ensure!(
            (ways[1] / scale).abs() >= self.of(FIRST_WAY),
            "it has too little room either way; begin with the arm further from its limits and zones"
        );
        let mut trace = Vec::new();
        for way in ways {
            trace = arm.travel(j, way, arm.slow_speed(j))?;
            self.read(arm)?;
        }
        self.believe(arm, self.fit(&arm.cell.joints[j])?.counts_per_unit);
        arm.go_home(j).map(|()| (ways[1], trace))
    }

    /// The lowest reading and the highest.
    fn ends(&self) -> [Reading; 2] {
        let ends = |[low, high]: [Reading; 2], &it: &Reading| {
            [if it.q < low.q { it } else { low }, if it.q > high.q { it } else { high }]
        };
        self.readings.iter().fold([self.readings[0]; 2], ends)
    }

    fn span(&self) -> f64 {
        let [low, high] = self.ends();
        high.q - low.q
    }

    /// The line through the lowest reading and the highest. The others must be near it.
    pub fn fit(&self, joint: &Joint) -> Result<Fit> {
        let [low, high] = self.ends();
        let counts_per_unit = (high.counts - low.counts) / self.span();
        let zero = low.counts - low.q * counts_per_unit;
        let per_si = handy_unit(self.kind).1;
        if !self.agrees(counts_per_unit, zero, 2.0 * self.accuracy) {
            let listed: Vec<_> = self
                .readings
                .iter()
                .map(|it| format!("{:.2} at {:.0} counts", it.q * per_si, it.counts))
                .collect();
            bail!(
                "your readings lie on no straight line, within their accuracy: {}; measure it again",
                listed.join(", ")
            );
        }
        // Each of the two readings may be off by the accuracy. A joint without ends is allowed for over a turn each way.
        let error_at = |q: f64| self.accuracy * ((q - low.q).abs() + (q - high.q).abs()) / self.span();
        let ends = [joint.hard.lower, joint.hard.upper]
            .map(|end| if end.is_finite() { end } else { TAU.copysign(end) });
        let uncertainty = ends.into_iter().map(error_at).reduce(f64::max).context("it has no range")?;
        Ok(Fit { counts_per_unit, zero, uncertainty })
    }

    /// The same with a scale that is stated, if every reading bears that out. Only the zero is then in doubt.
    pub fn fit_with(&self, counts_per_unit: f64) -> Option<Fit> {
        let zeros = || self.readings.iter().map(|it| it.counts - it.q * counts_per_unit);
        let zero = zeros().reduce(f64::min)?.midpoint(zeros().reduce(f64::max)?);
        let fit = Fit { counts_per_unit, zero, uncertainty: self.accuracy };
        self.agrees(counts_per_unit, zero, self.accuracy).then_some(fit)
    }

    /// Whether no reading is further than `tolerance` and two counts from a line.
    fn agrees(&self, counts_per_unit: f64, zero: f64, tolerance: f64) -> bool {
        let off = |it: &Reading| (it.counts - zero - it.q * counts_per_unit).abs();
        counts_per_unit != 0.0
            && self.readings.iter().all(|it| off(it) <= tolerance * counts_per_unit.abs() + 2.0)
    }
}
