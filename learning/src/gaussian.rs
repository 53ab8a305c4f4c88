//! The Mahalanobis distance from healthy rows.

use nalgebra::{DMatrix, DVector};

use crate::file::{FileError, ModelFile};
use crate::network::{Activation, Layer, MAX_WIDTH};

/// The count, mean and scatter of rows of one length.
#[derive(Clone, Debug)]
pub struct Moments {
    count: f64,
    mean: DVector<f64>,
    /// The sum of the outer products of the rows' deviations from the mean.
    scatter: DMatrix<f64>,
}

impl Moments {
    /// Of no rows yet, each of which will have `width` numbers.
    pub fn new(width: usize) -> Self {
        Self { count: 0.0, mean: DVector::zeros(width), scatter: DMatrix::zeros(width, width) }
    }

    /// Takes in one row, by Welford's method.
    pub fn add(&mut self, row: &[f32]) {
        let deviation =
            DVector::from_fn(self.mean.len(), |index, _| f64::from(row[index]) - self.mean[index]);
        self.count += 1.0;
        self.mean.axpy(1.0 / self.count, &deviation, 1.0);
        self.scatter.ger(1.0 - 1.0 / self.count, &deviation, &deviation, 1.0);
    }

    /// The Gaussian of these rows, with `ridge` added to each variance. `None` if that is singular, if there
    /// are no rows, or if they are wider than [`MAX_WIDTH`].
    pub fn gaussian(&self, ridge: f64) -> Option<Gaussian> {
        let width = self.mean.len();
        if self.count == 0.0 || !(1..=MAX_WIDTH).contains(&width) {
            return None;
        }
        let identity = DMatrix::identity(width, width);
        let root = (&self.scatter / self.count + &identity * ridge).cholesky()?.unpack();
        let whitening = root.solve_lower_triangular(&identity)?;
        let bias = -(&whitening * &self.mean);
        // nalgebra keeps columns together, and a column of the whitening is one input's row of weights.
        let (weights, bias) = (whitening.cast::<f32>(), bias.cast::<f32>());
        Some(Gaussian { whitening: Layer::new(weights.as_slice(), bias.as_slice(), Activation::Linear) })
    }
}

/// A normal distribution of several numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Gaussian {
    /// Maps the distribution to the standard one.
    whitening: Layer,
}

impl Gaussian {
    /// The square of the Mahalanobis distance of `row` from the mean. It does not allocate.
    pub fn squared_distance(&self, row: &[f32]) -> f32 {
        let deviations = &mut [0.0; MAX_WIDTH][..self.whitening.outputs()];
        self.whitening.apply(row, deviations);
        deviations.iter().map(|deviation| deviation * deviation).sum()
    }

    /// Puts it in `file`, under `name`.
    pub fn store(&self, name: &str, file: &mut ModelFile) {
        self.whitening.store(name, file);
    }

    /// The Gaussian `name`, which must be of `width` numbers.
    pub fn load(name: &str, width: usize, file: &ModelFile) -> Result<Self, FileError> {
        Ok(Self { whitening: Layer::load(name, [width; 2], Activation::Linear, file)? })
    }
}
