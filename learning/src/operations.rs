//! Differentiable operations for small networks, on `f32`.
//!
//! Unless `RAYON_NUM_THREADS` is set, candle's own `matmul` reads `/proc/cpuinfo` on every call to count the
//! cores, which costs far more than a small product. These stay on the calling thread, and give the bits that
//! an exported [`Layer`] gives.

use candle_core::{CpuStorage, CustomOp1, CustomOp3, Device, Layout, Result, Shape, Tensor, bail};

use crate::matrix::Matrix;
use crate::network::{Activation, Layer, softmax};

/// `activation(inputs * weights + bias)`, with a row of `inputs` for each sample.
pub fn dense(inputs: &Tensor, weights: &Tensor, bias: &Tensor, activation: Activation) -> Result<Tensor> {
    if inner_columns(inputs, weights)? != bias.dims1()? {
        bail!("a bias of {:?} does not fit weights of {:?}", bias.shape(), weights.shape());
    }
    inputs.contiguous()?.apply_op3(&weights.contiguous()?, &bias.contiguous()?, DenseOp(activation))
}

/// The product of two matrices. It passes no gradient.
pub fn product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let shape = (left.dim(0)?, inner_columns(left, right)?);
    let mut result = vec![0.0; shape.0 * shape.1];
    Matrix::new(&values(right)?, shape.1).multiply(&values(left)?, &mut result);
    Tensor::from_vec(result, shape, &Device::Cpu)
}

/// The mean cross-entropy of rows of `logits`, given each row's class as a `u32`.
pub fn cross_entropy(logits: &Tensor, classes: &Tensor) -> Result<Tensor> {
    let ((rows, columns), classes) = (logits.dims2()?, classes.to_vec1::<u32>()?);
    if rows == 0 || classes.len() != rows || classes.iter().any(|&class| class as usize >= columns) {
        bail!("the classes do not fit logits of {:?}", logits.shape());
    }
    let mut gradient = values(logits)?;
    let mut loss = 0.0;
    for (row, class) in gradient.chunks_exact_mut(columns).zip(classes) {
        let right = row[class as usize];
        loss += softmax(row) - right;
        row[class as usize] -= 1.0;
    }
    let gradient = Tensor::from_vec(gradient, logits.shape(), &Device::Cpu)?;
    logits.apply_op1(Mean { sum: loss, gradient, count: rows })
}

/// A tensor's numbers, row after row.
pub fn values(tensor: &Tensor) -> Result<Vec<f32>> {
    tensor.flatten_all()?.to_vec1()
}

/// The numbers of a contiguous tensor, in place.
pub(crate) fn slice<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("the tensor is not contiguous") };
    Ok(&storage.as_slice()?[start..end])
}

/// The columns of `right`, if `left` can be multiplied by it.
fn inner_columns(left: &Tensor, right: &Tensor) -> Result<usize> {
    match (left.dims2()?, right.dims2()?) {
        ((_, inner), (rows @ 1.., columns @ 1..)) if inner == rows => Ok(columns),
        (left, right) => bail!("cannot multiply {left:?} by {right:?}"),
    }
}

struct DenseOp(Activation);

impl CustomOp3 for DenseOp {
    fn name(&self) -> &'static str {
        "dense"
    }

    fn cpu_fwd(
        &self,
        inputs: &CpuStorage,
        inputs_layout: &Layout,
        weights: &CpuStorage,
        weights_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let layer = Layer::new(slice(weights, weights_layout)?, slice(bias, bias_layout)?, self.0);
        let rows = inputs_layout.dim(0)?;
        let mut outputs = vec![0.0; rows * layer.outputs()];
        layer.apply(slice(inputs, inputs_layout)?, &mut outputs);
        Ok((CpuStorage::F32(outputs), (rows, layer.outputs()).into()))
    }

    fn bwd(
        &self,
        inputs: &Tensor,
        weights: &Tensor,
        _bias: &Tensor,
        outputs: &Tensor,
        by_outputs: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let mut by_sums = values(by_outputs)?;
        by_sums.iter_mut().zip(values(outputs)?).for_each(|(by, output)| *by *= self.0.slope(output));
        let by_sums = Tensor::from_vec(by_sums, outputs.shape(), &Device::Cpu)?;
        let by_inputs = inputs.track_op().then(|| product(&by_sums, &weights.t()?)).transpose()?;
        Ok((by_inputs, Some(product(&inputs.t()?, &by_sums)?), Some(column_sums(&by_sums)?)))
    }
}

/// The sum of each column, far faster than by `sum(0)`. It passes no gradient.
pub fn column_sums(matrix: &Tensor) -> Result<Tensor> {
    product(&Tensor::ones((1, matrix.dim(0)?), matrix.dtype(), &Device::Cpu)?, matrix)?.flatten_all()
}

/// The mean of `count` losses, whose sum and its gradient were found together.
struct Mean {
    sum: f32,
    gradient: Tensor,
    count: usize,
}

impl CustomOp1 for Mean {
    fn name(&self) -> &'static str {
        "mean-loss"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(vec![self.sum / self.count as f32]), ().into()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, by_mean: &Tensor) -> Result<Option<Tensor>> {
        self.gradient.affine(f64::from(by_mean.to_scalar::<f32>()?) / self.count as f64, 0.0).map(Some)
    }
}
