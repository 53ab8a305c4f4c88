//! Banks of models: two linear estimates of each sensor, one from all signals and one from no other sensor.

use armwarden_learning::quantile;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::columns::Column;
use crate::Stream;

/// No signal is trusted beyond this share of its full scale, which is a common class of instrument.
const ACCURACY: f64 = 0.005;
/// The weight of a new residual in a sensor's level.
const SMOOTHING: f32 = 0.3;
/// In standard deviations.
const GREATEST_RESIDUAL: f32 = 6.0;
/// The share of healthy rows that are not flagged.
const PASSED: f64 = 0.995;
/// 99 % of a normal distribution is within this many standard deviations.
const NORMAL_99: f32 = 2.576;
/// The weights are fitted to at most this many rows, evenly spread.
const MOST_ROWS: usize = 50_000;

/// The models of all sensors.
#[derive(Serialize, Deserialize)]
pub struct Banks {
    sensors: Vec<Sensor>,
    /// Whether both of a sensor's models must object.
    needs_both: bool,
    /// The score from which a sensor is flagged.
    limit: f32,
}

#[derive(Serialize, Deserialize)]
struct Sensor {
    signal: usize,
    /// The joint one, then the separate one.
    models: [Estimator; 2],
}

/// Gives a sensor's reading less its estimate, in standard deviations.
#[derive(Serialize, Deserialize)]
struct Estimator {
    /// For each signal of this row, and then of the row before.
    weights: Vec<f32>,
    offset: f32,
    /// The level that 99 % of healthy rows stay under.
    usual: f32,
}

/// What the banks remember of a run.
#[derive(Default)]
pub struct Levels {
    before: Vec<f32>,
    levels: Vec<[Level; 2]>,
}

/// The smoothed size of a model's residual.
#[derive(Clone, Copy, Default)]
struct Level {
    /// For flagging, so that one wild row is soon forgotten.
    capped: f32,
    /// For blaming, so that sensors which are all far off can be ranked.
    whole: f32,
}

/// A sensor, and how far it is from its models.
pub struct Suspect {
    pub signal: usize,
    /// From 1 on it is flagged.
    pub score: f32,
    /// How strongly both models point at it.
    pub guilt: f32,
}

impl Banks {
    /// None if the least squares have no solution.
    pub fn fit(runs: &[Stream], columns: &[Column], as_in_paper: bool) -> Option<Self> {
        let (width, spread) = (columns.len(), Spread::of(runs, columns));
        let sensor = |signal: usize| {
            let inputs = |is_joint: bool| {
                let is_input = |&input: &usize| match columns[input % width] {
                    Column::Counter => false,
                    Column::State(_) => true,
                    Column::Sensor(_) if input < width => is_joint && !as_in_paper && input != signal,
                    Column::Sensor(_) => is_joint || input == signal + width,
                };
                Vec::from_iter((0..2 * width).filter(is_input))
            };
            let [joint, separate] = [true, false].map(|is_joint| spread.regress(signal, &inputs(is_joint)));
            Some(Sensor { signal, models: [joint?.calibrated(runs), separate?.calibrated(runs)] })
        };
        let sensors = (0..width).filter(|&it| columns[it].is_sensor()).map(sensor).collect::<Option<_>>()?;
        let mut banks = Self { sensors, needs_both: as_in_paper, limit: 1.0 };
        let mut scores: Vec<_> = runs.iter().flat_map(|run| banks.scores(run)).collect();
        banks.limit = quantile(&mut scores, PASSED)?.max(1.0);
        Some(banks)
    }

    /// The worst sensor's score in each row of `run`.
    pub fn scores(&self, run: &Stream) -> impl Iterator<Item = f32> {
        let mut levels = Levels::default();
        run.rows().map(move |row| worst(&self.see(&mut levels, row)))
    }

    /// Every sensor's standing after `row`; none at the first row of a run.
    pub fn see(&self, Levels { before, levels }: &mut Levels, row: &[f32]) -> Vec<Suspect> {
        let judge = |(sensor, levels): (&Sensor, &mut [Level; 2])| {
            let [joint, separate] = [0, 1].map(|bank| {
                let model = &sensor.models[bank];
                let Level { capped, whole } = levels[bank].follow(model.residual(row, before));
                Suspect {
                    signal: sensor.signal,
                    score: capped / model.usual / self.limit,
                    guilt: whole / model.usual,
                }
            });
            if self.needs_both {
                Suspect {
                    score: joint.score.min(separate.score),
                    guilt: joint.guilt.min(separate.guilt),
                    ..joint
                }
            } else {
                Suspect { guilt: joint.guilt + separate.guilt, ..joint }
            }
        };
        let suspects = self.sensors.iter().zip(levels.iter_mut()).map(judge).collect();
        levels.resize(self.sensors.len(), Default::default());
        row.clone_into(before);
        suspects
    }

    /// A line for each sensor.
    pub fn describe(&self, signals: &[String]) -> impl Iterator<Item = String> {
        self.sensors.iter().map(|Sensor { signal, models }| {
            let [joint, separate] = models.each_ref().map(|model| model.weights[*signal].recip());
            let name = &signals[*signal];
            format!(
                "{name} is estimated to {joint:.1e} with the other sensors, and to {separate:.1e} without"
            )
        })
    }

    /// Whether it can judge rows of this `width`.
    pub fn suits(&self, width: usize) -> bool {
        let is_sound = |model: &Estimator| {
            let is_finite =
                model.weights.iter().chain([&model.offset, &model.usual]).all(|it| it.is_finite());
            is_finite && model.weights.len() == 2 * width && model.usual >= 1.0
        };
        (1.0..f32::INFINITY).contains(&self.limit)
            && self.sensors.len() <= width
            && self.sensors.iter().all(|it| it.signal < width && it.models.iter().all(is_sound))
    }
}

/// The highest score of `suspects`.
pub fn worst(suspects: &[Suspect]) -> f32 {
    suspects.iter().fold(0.0, |worst, it| it.score.max(worst))
}

impl Estimator {
    fn residual(&self, row: &[f32], before: &[f32]) -> f32 {
        let dot =
            |weights: &[f32], values: &[f32]| weights.iter().zip(values).map(|(a, b)| a * b).sum::<f32>();
        let (present, past) = self.weights.split_at(row.len());
        self.offset + dot(present, row) + dot(past, before)
    }

    /// Widened if its residuals have heavy tails, and with its usual level.
    fn calibrated(mut self, runs: &[Stream]) -> Self {
        let mut sizes: Vec<_> = steps(runs).map(|(row, before)| self.residual(row, before).abs()).collect();
        let widening = quantile(&mut sizes.clone(), 0.99).map_or(1.0, |size| (size / NORMAL_99).max(1.0));
        self.weights.iter_mut().chain([&mut self.offset]).for_each(|it| *it /= widening);
        let mut level = Level::default();
        sizes.iter_mut().for_each(|size| *size = level.follow(*size / widening).capped);
        Self { usual: quantile(&mut sizes, 0.99).map_or(1.0, |level| level.max(1.0)), ..self }
    }
}

impl Level {
    fn follow(&mut self, residual: f32) -> Self {
        // `min` also puts a number in the place of an overflow's NaN.
        for (level, cap) in [(&mut self.capped, GREATEST_RESIDUAL), (&mut self.whole, f32::MAX)] {
            *level += SMOOTHING * (residual.abs().min(cap) - *level);
        }
        *self
    }
}

/// Each row with the one before it.
fn steps(runs: &[Stream]) -> impl Iterator<Item = (&[f32], &[f32])> {
    runs.iter().flat_map(|run| run.rows().skip(1).zip(run.rows()))
}

/// Of a row joined to the one before it.
struct Spread {
    mean: DVector<f64>,
    /// With the instruments' own error added.
    covariance: DMatrix<f64>,
}

impl Spread {
    fn of(runs: &[Stream], columns: &[Column]) -> Self {
        let (width, stride) = (2 * columns.len(), steps(runs).count().div_ceil(MOST_ROWS).max(1));
        let joined = steps(runs).step_by(stride).flat_map(|(row, before)| row.iter().chain(before));
        let values: Vec<_> = joined.map(|&value| f64::from(value)).collect();
        let mut steps = DMatrix::from_vec(width, values.len() / width, values);
        let mean = steps.column_mean();
        steps.column_iter_mut().for_each(|mut step| step -= &mean);
        let noise = DVector::from_fn(width, |input, _| {
            let error = ACCURACY * f64::from(columns[input % columns.len()].full_scale());
            (error * error).max(f32::MIN_POSITIVE.into())
        });
        let covariance = &steps * steps.transpose() / steps.ncols() as f64 + DMatrix::from_diagonal(&noise);
        Self { mean, covariance }
    }

    /// The least-squares estimator of `target`. The last row of an inverse Cholesky factor is just that.
    fn regress(&self, target: usize, inputs: &[usize]) -> Option<Estimator> {
        let places = [inputs, &[target]].concat();
        let root = self.covariance.select_rows(&places).select_columns(&places).cholesky()?.unpack();
        let last = DVector::from_fn(places.len(), |place, _| f64::from(place == inputs.len()));
        let solution = root.tr_solve_lower_triangular(&last)?;
        let mut weights = vec![0.0; self.mean.len()];
        places.iter().zip(&solution).for_each(|(&place, &weight)| weights[place] = weight as f32);
        let offset = -solution.dot(&self.mean.select_rows(&places)) as f32;
        Some(Estimator { weights, offset, usual: 1.0 })
    }
}
