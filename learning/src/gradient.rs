//! Checks back-propagation against finite differences. Several of candle's gradients are wrong in silence.

use candle_core::{Device, Result, Tensor, Var};

use crate::operations::values;

/// Large enough to rise above the rounding of an `f32` loss.
const NUDGE: f32 = 1.0 / 256.0;

/// How far the gradient of `loss` is outside its forward and backward differences, as a share of their size,
/// for the variable where that is worst. A right gradient gives under 0.02, and a missing one about 1.
///
/// Their mean would not do, since it is off wherever a nudge crosses the kink of a rectified unit.
pub fn gradient_error(variables: &[Var], loss: impl Fn() -> Result<Tensor>) -> Result<f32> {
    let (gradients, level) = (loss()?.backward()?, loss()?.to_scalar::<f32>()?);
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
            let slope = |nudge: f32| Ok::<_, candle_core::Error>((loss_at(index, nudge)? - level) / nudge);
            let (forward, backward) = (slope(NUDGE)?, slope(-NUDGE)?);
            error += (claimed - claimed.max(forward.min(backward)).min(forward.max(backward))).powi(2);
            size += forward.midpoint(backward).powi(2);
        }
        set(&start)?;
        let share = (error / size).sqrt();
        if share > worst || share.is_nan() {
            worst = share;
        }
    }
    Ok(worst)
}
