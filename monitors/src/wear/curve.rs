//! Cuts rows into work cycles, and brings each cycle to the same points in time.

/// In each signal's curve.
pub const POINTS: usize = 64;
/// An interval between rows is a gap if it is so many times the one before.
const GAP: f64 = 1.5;

/// One signal through one cycle: its mean around each point.
pub type Curve = [f32; POINTS];

/// A curve for each signal. That of the first, the cycle's number, is level at the cycle's length in seconds.
pub type Cycle = Vec<Curve>;

/// How rows become curves.
#[derive(Clone, Copy)]
pub struct Grid {
    /// Seconds from one point to the next. The last point takes in all that comes later.
    pub step: f32,
    /// Where rows are missing, the signals are 0, as power is at rest. Otherwise they hold their values.
    pub rests: bool,
}

/// Holds one unfinished cycle, in the same memory however long that lasts.
pub struct Cutter {
    step: f64,
    rests: bool,
    start: f64,
    elapsed: f64,
    /// Seconds between the latest two rows that had no gap between them.
    period: f64,
    /// The latest.
    row: Vec<f32>,
    integrals: Vec<[f64; POINTS]>,
}

impl Cutter {
    pub fn new(Grid { step, rests }: Grid) -> Self {
        let (start, elapsed, period, row, integrals) = Default::default();
        Self { step: step.into(), rests, start, elapsed, period, row, integrals }
    }

    /// The cycle before, if this row begins another.
    pub fn see(&mut self, t: f64, row: &[f32]) -> Option<Cycle> {
        let ended = if self.row.first() == row.first() { None } else { self.finish() };
        if self.row.is_empty() {
            (self.start, self.elapsed, self.period) = (t, 0.0, f64::INFINITY);
            self.integrals = vec![[0.0; POINTS]; row.len()];
        }
        self.advance(t - self.start);
        row.clone_into(&mut self.row);
        ended
    }

    /// The cycle so far, with a gap from its last row to the last point.
    pub fn finish(&mut self) -> Option<Cycle> {
        self.row.first()?;
        let seconds = self.elapsed as f32;
        self.advance(self.step * POINTS as f64);
        self.row.clear();
        let width = |point| self.end_of(point).min(self.elapsed) - self.step * point as f64;
        let means = |integrals: &[f64; POINTS]| std::array::from_fn(|it| (integrals[it] / width(it)) as f32);
        Some([[seconds; POINTS]].into_iter().chain(self.integrals[1..].iter().map(means)).collect())
    }

    fn advance(&mut self, elapsed: f64) {
        let interval = elapsed - self.elapsed;
        if self.rests && interval > GAP * self.period {
            self.hold_until(self.elapsed + self.period);
            self.elapsed = elapsed;
        } else if interval > 0.0 {
            self.hold_until(elapsed);
            self.period = interval;
        }
    }

    fn hold_until(&mut self, elapsed: f64) {
        for point in ((self.elapsed / self.step) as usize).min(POINTS - 1)..POINTS {
            let end = self.end_of(point).min(elapsed);
            for (integrals, &value) in self.integrals.iter_mut().zip(&self.row) {
                integrals[point] += f64::from(value) * (end - self.elapsed);
            }
            self.elapsed = end;
            if end >= elapsed {
                break;
            }
        }
    }

    fn end_of(&self, point: usize) -> f64 {
        if point + 1 < POINTS { self.step * (point + 1) as f64 } else { f64::INFINITY }
    }
}

/// How long it lasted.
pub fn seconds(cycle: &Cycle) -> f32 {
    cycle[0][0]
}

/// Its mean. For power, that is in proportion to the cycle's energy.
pub fn level(curve: &Curve) -> f32 {
    curve.iter().sum::<f32>() / POINTS as f32
}

/// What `combine` makes of two cycles, point by point.
pub fn combined(left: &Cycle, right: &Cycle, combine: impl Fn(f32, f32) -> f32) -> Cycle {
    left.iter()
        .zip(right)
        .map(|(left, right)| std::array::from_fn(|it| combine(left[it], right[it])))
        .collect()
}

/// Gives a cycle that was cut short the rest of `forecast`, and its length.
pub fn complete(cycle: &mut Cycle, forecast: &Cycle, step: f32) {
    let seen = ((seconds(cycle) / step) as usize).min(POINTS - 1);
    cycle.iter_mut().zip(forecast).for_each(|(curve, rest)| curve[seen..].copy_from_slice(&rest[seen..]));
    cycle[0] = forecast[0];
}
