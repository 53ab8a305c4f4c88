//! An axis: its range, its scale and its ticks.

/// The share of the data's span that is left free at each end.
const MARGIN: f64 = 0.07;
/// Larger values are taken as this, so that no span overflows.
const LARGEST: f64 = 1e100;

/// One axis of a plot. Its range is never empty.
#[derive(Clone)]
pub struct Axis {
    pub label: String,
    /// Its ends, as powers of ten if it is logarithmic.
    low: f64,
    high: f64,
    logarithmic: bool,
}

impl Axis {
    /// From the least to the greatest of `values` that is finite.
    pub fn linear(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let ends = finite.map(|value| value.clamp(-LARGEST, LARGEST)).map(|value| (value, value));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
        Self { label: label.into(), low, high, logarithmic: false }.at_least(1e-9 + 1e-12 * high.abs())
    }

    /// The whole decades that hold the positive `values`.
    pub fn logarithmic(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let Self { label, low, high, .. } = Self::linear(label, values.into_iter().map(f64::log10));
        Self { label, low: low.floor(), high: high.ceil(), logarithmic: true }
    }

    /// Widened about its middle to this span, so that noise does not look like motion.
    pub fn at_least(self, span: f64) -> Self {
        let lacking = (span - self.span()).max(0.0);
        self.widened(lacking / 2.0)
    }

    /// With a margin at each end.
    pub fn padded(self) -> Self {
        let margin = MARGIN * self.span();
        self.widened(margin)
    }

    /// Stretched to those of `values` that would no more than double it.
    pub fn reaching(mut self, values: impl IntoIterator<Item = f64>) -> Self {
        let near = self.low - self.span()..=self.high + self.span();
        for value in values.into_iter().filter(|value| near.contains(value)) {
            (self.low, self.high) = (self.low.min(value), self.high.max(value));
        }
        self
    }

    fn widened(self, by: f64) -> Self {
        Self { low: self.low - by, high: self.high + by, ..self }
    }

    fn span(&self) -> f64 {
        self.high - self.low
    }

    /// Where `value` lies: 0 at the low end, and 1 at the high end.
    pub(super) fn share(&self, value: f64) -> f64 {
        (if self.logarithmic { value.log10() } else { value } - self.low) / self.span()
    }

    /// Round values with their labels, about `wanted` of them.
    pub(super) fn ticks(&self, wanted: f64) -> Vec<(f64, String)> {
        let rough = self.span() / wanted.max(3.2);
        let decade = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|factor| 1.4 * factor * decade >= rough).unwrap_or(10.0);
        let step = (step * decade).max(if self.logarithmic { 1.0 } else { 0.0 });
        let tick = |index: i64| {
            let at = index as f64 * step;
            let (value, precision) =
                if self.logarithmic { (10f64.powf(at), 10f64.powf(at)) } else { (at, step) };
            let decimals = (-precision.log10() - 1e-9).ceil().max(0.0) as usize;
            let label =
                if value.abs() < 1e11 { format!("{value:.decimals$}") } else { format!("{value:.1e}") };
            (value, label.replace('-', "−"))
        };
        ((self.low / step - 1e-9).ceil() as i64..=(self.high / step + 1e-9).floor() as i64)
            .map(tick)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> Vec<String> {
        axis.ticks(5.0).into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels(&Axis::linear("", [0.31, -0.12])), ["−0.1", "0.0", "0.1", "0.2", "0.3"]);
        let decades = Axis::logarithmic("", [0.0, 0.02, 50.0]);
        assert_eq!(labels(&decades), ["0.01", "0.1", "1", "10", "100"]);
        assert_eq!(decades.share(1.0), 0.5);
    }

    #[test]
    fn any_values_give_a_usable_axis() {
        for values in
            [&[][..], &[0.0], &[f64::NAN, f64::INFINITY], &[1.7e9], &[f64::MIN, f64::MAX], &[-1e300]]
        {
            let axis = Axis::linear("", values.iter().copied()).padded();
            assert!((2..12).contains(&labels(&axis).len()), "{values:?}");
            assert!(axis.share(0.0).is_finite());
        }
    }
}
