//! Convolution and pooling of square images, as gathering pixels for a dense layer. candle's own pooling has a wrong
//! gradient. A tensor has a row of channels for each pixel, image after image.

use armwarden_learning::candle::{Device, Result, Tensor};

/// candle gathers zeros from this place.
const OUTSIDE: u32 = u32::MAX;

/// For each pixel of a result, the pixels that it comes from.
pub struct Gather {
    places: Tensor,
    /// In an image that it is given.
    pixels: usize,
    /// For each pixel of the result.
    taps: usize,
}

impl Gather {
    /// The squares of `kernel` pixels a side, at every `stride`-th pixel of an image with this `side`.
    pub fn patches(side: usize, kernel: usize, stride: usize) -> Result<Self> {
        let margin = (kernel - 1) / 2;
        let inside = |at: usize| at.checked_sub(margin).filter(|&at| at < side);
        let place = |y, x| inside(y).zip(inside(x)).map_or(OUTSIDE, |(y, x)| (y * side + x) as u32);
        let patch =
            |(y, x)| square(kernel).map(move |(down, right)| place(y * stride + down, x * stride + right));
        let places = Tensor::from_iter(square(side.div_ceil(stride)).flat_map(patch), &Device::Cpu)?;
        Ok(Self { places, pixels: side * side, taps: kernel * kernel })
    }

    /// An image with this `side`, from its patches of 2 by 2.
    pub fn mosaic(side: usize) -> Result<Self> {
        let half = side.div_ceil(2);
        let place = |(y, x): (usize, usize)| (4 * (y / 2 * half + x / 2) + y % 2 * 2 + x % 2) as u32;
        Ok(Self {
            places: Tensor::from_iter(square(side).map(place), &Device::Cpu)?,
            pixels: 4 * half * half,
            taps: 1,
        })
    }

    /// A row for each pixel of the result, with the channels of its taps side by side.
    pub fn apply(&self, images: &Tensor) -> Result<Tensor> {
        let channels = images.dim(1)?;
        let gathered = images.reshape(((), self.pixels, channels))?.index_select(&self.places, 1)?;
        gathered.reshape(((), self.taps * channels))
    }

    /// The greatest of the taps, in each channel.
    pub fn pool(&self, images: &Tensor) -> Result<Tensor> {
        let taps = self.apply(images)?.reshape(((), self.taps, images.dim(1)?))?;
        // `max` would give the whole gradient to each of several equal taps.
        taps.gather(&taps.argmax_keepdim(1)?, 1)?.squeeze(1)
    }
}

/// Each row and column of a square, row after row.
pub fn square(side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..side * side).map(move |place| (place / side, place % side))
}

#[cfg(test)]
mod tests {
    use armwarden_learning::values;

    use super::*;

    #[test]
    fn patches_are_padded_with_zeros_and_a_mosaic_undoes_them() -> Result<()> {
        let (image, quarters) =
            (Tensor::arange(1f32, 10.0, &Device::Cpu)?.unsqueeze(1)?, Gather::patches(3, 2, 2)?);
        assert_eq!(
            values(&Gather::patches(3, 3, 1)?.apply(&image)?)?[..9],
            [0., 0., 0., 0., 1., 2., 0., 4., 5.]
        );
        assert_eq!(values(&quarters.pool(&image)?)?, [5., 6., 8., 9.]);
        assert_eq!(
            values(&Gather::mosaic(3)?.apply(&quarters.apply(&image)?.reshape((16, 1))?)?)?,
            values(&image)?
        );
        Ok(())
    }
}
