//! Checks back-propagation against finite differences. Several of candle's gradients are wrong in silence.

use candle_core::{Device, Result, Tensor, Var};

use crate::operations::values;

/// Large enough to rise above the rounding of an `f32` loss.
const NUDGE: f32 = 1.0 / 256.0;

/// How far the gradient of `loss` is from central differences, as a share of their size, for the variable
/// where that is worst. A right gradient gives under 0.02, and a missing one 1.
pub fn gradient_error(variables: &[Var], loss: impl Fn() -> Result<Tensor>) -> Result<f32> {
    let gradients = loss()?.backward()?;
    let mut worst = 0.0;
    for variable in variables {
        let start = values(variable)?;
        let set = |values: &[f32]| variable.set(&Tensor::from_slice(values, variable.shape(), &Device::Cpu)?);
        let loss_at = |index: usize, nudge: f32| {
            let mut nudged = start.clone();
            nudged[index] += nudge;
            set(&nudged)?;
            loss()?.to_scalar::<f32>()
        };
        let claimed = gradients.get(variable).map_or(Ok(vec![0.0; start.len()]), values)?;
        let (mut error, mut size) = (0.0, f32::MIN_POSITIVE);
        for (index, claimed) in claimed.into_iter().enumerate() {
            let measured = (loss_at(index, NUDGE)? - loss_at(index, -NUDGE)?) / (2.0 * NUDGE);
            error += (claimed - measured).powi(2);
            size += measured.powi(2);
        }
        set(&start)?;
        let share = (error / size).sqrt();
        if share > worst || share.is_nan() {
            worst = share;
        }
    }
    Ok(worst)
}
