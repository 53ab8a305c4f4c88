//! The one product that training and inference stand on.
//!
//! Sums run in a fixed order and nothing is fused, so the result is the same bits at any vector width.

use fearless_simd::{Level, dispatch};

/// Columns that are summed side by side, in registers.
const LANES: usize = 32;

/// Rows that are summed in one go: as many as a byte can number.
const RUN: usize = 256;

/// A matrix laid out to be multiplied from the left: strips of `LANES` columns, padded with zeros.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Matrix {
    rows: usize,
    columns: usize,
    strips: Vec<Lanes>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

impl Matrix {
    /// From `values`, row after row. There is at least one row and one column.
    pub fn new(values: &[f32], columns: usize) -> Self {
        let rows = values.len() / columns;
        let mut strips = vec![Lanes([0.0; LANES]); rows * columns.div_ceil(LANES)];
        for (row, values) in values.chunks_exact(columns).enumerate() {
            for (strip, values) in values.chunks(LANES).enumerate() {
                strips[strip * rows + row].0[..values.len()].copy_from_slice(values);
            }
        }
        Self { rows, columns, strips }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The values, row after row.
    pub fn values(&self) -> Vec<f32> {
        let at = |row: usize, column: usize| self.strips[column / LANES * self.rows + row].0[column % LANES];
        (0..self.rows).flat_map(|row| (0..self.columns).map(move |column| at(row, column))).collect()
    }

    /// Writes `left` times this matrix to `product`. Both are given row after row.
    pub fn multiply(&self, left: &[f32], product: &mut [f32]) {
        dispatch!(Level::new(), _simd => self.multiply_inline(left, product));
    }

    #[inline(always)]
    fn multiply_inline(&self, left: &[f32], product: &mut [f32]) {
        product.fill(0.0);
        let mut places = [0; RUN];
        for (left, product) in left.chunks_exact(self.rows).zip(product.chunks_exact_mut(self.columns)) {
            for (run, factors) in left.chunks(RUN).enumerate() {
                let places = nonzero(factors, &mut places);
                for (strip, product) in product.chunks_mut(LANES).enumerate() {
                    let rows = &self.strips[strip * self.rows + run * RUN..][..factors.len()];
                    let mut sums = [0.0; LANES];
                    for &place in places {
                        let (factor, Lanes(row)) = (factors[usize::from(place)], &rows[usize::from(place)]);
                        sums = std::array::from_fn(|lane| sums[lane] + factor * row[lane]);
                    }
                    product.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
                }
            }
        }
    }
}

/// The places of the factors that are not 0, as most of a one-hot code is. It takes no branch on them.
#[inline(always)]
fn nonzero<'a>(factors: &[f32], places: &'a mut [u8; RUN]) -> &'a [u8] {
    let mut count = 0;
    for (place, factor) in factors.iter().enumerate() {
        places[count % RUN] = place as u8;
        count += usize::from(*factor != 0.0);
    }
    &places[..count]
}
