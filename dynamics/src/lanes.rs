//! The number type of every algorithm: one `f64`, or a vector of them as wide as the CPU allows.
//!
//! Only operations that IEEE 754 rounds exactly are offered, and none is fused. That is what makes
//! a result the same bits at every width and on every processor (a NaN stays a NaN, of any payload).
//!
//! Code that is generic over [`Real`] is `#[inline(always)]`: it gets the wide instructions only by
//! being compiled into the function that `dispatch!` selects.

use std::fmt;
use std::mem::discriminant;
use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::{Level, prelude::*};

/// An instruction set that this CPU runs. The default is the widest.
#[derive(Clone, Copy, Debug)]
pub struct VectorWidth(pub(crate) Level);

impl VectorWidth {
    /// Every instruction set that this CPU runs, narrowest first.
    pub fn available() -> Vec<Self> {
        let widest = Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = [
            widest.as_sse2().map(Level::Sse2),
            widest.as_sse4_2().map(Level::Sse4_2),
            widest.as_avx2().map(Level::Avx2),
            widest.as_avx512().map(Level::Avx512),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [Some(widest)];
        levels.into_iter().flatten().map(Self).collect()
    }
}

impl Default for VectorWidth {
    fn default() -> Self {
        Self(Level::new())
    }
}

impl PartialEq for VectorWidth {
    fn eq(&self, other: &Self) -> bool {
        discriminant(&self.0) == discriminant(&other.0)
    }
}

impl Eq for VectorWidth {}

impl fmt::Display for VectorWidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Sse2(_) => "SSE2",
            #[cfg(target_arch = "x86_64")]
            Level::Sse4_2(_) => "SSE4.2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            _ => "portable",
        })
    }
}

/// The greater of `|a|` and `|b|`, or NaN if either is, where `f64::max` would give the other.
#[inline(always)]
pub(crate) fn greater_magnitude(a: f64, b: f64) -> f64 {
    // Without a sign, floats are in the order of their bits, and NaN comes after infinity.
    f64::from_bits(a.abs().to_bits().max(b.abs().to_bits()))
}

/// The lanes of `count` vectors, one after the other.
#[inline(always)]
pub(crate) fn gathered<T: Real, const P: usize>(vector: impl Fn(usize) -> T, count: usize) -> [f64; P] {
    let mut values = [0.0; P];
    for n in 0..count {
        vector(n).store(&mut values, n * (P / count));
    }
    values
}

/// Addition, subtraction and multiplication by an `Rhs`.
pub(crate) trait Arithmetic<Rhs>:
    Copy + Add<Rhs, Output = Self> + Sub<Rhs, Output = Self> + Mul<Rhs, Output = Self>
{
}

impl<T: Copy + Add<Rhs, Output = T> + Sub<Rhs, Output = T> + Mul<Rhs, Output = T>, Rhs> Arithmetic<Rhs>
    for T
{
}

/// One number, or several that are worked on in step. A plain `f64` operand applies to every lane.
pub(crate) trait Real:
    Arithmetic<Self> + Arithmetic<f64> + Div<Output = Self> + Neg<Output = Self>
{
    /// `value` in every lane. `self` serves only as proof that the CPU has this type's instructions.
    fn constant(self, value: f64) -> Self;

    /// Overwrites as many `values` as it has lanes, from `first` on.
    fn store(self, values: &mut [f64], first: usize);

    fn sqrt(self) -> Self;

    fn abs(self) -> Self;

    /// The lesser in each lane. Here and below, no lane may be NaN, for which processors differ.
    fn min(self, other: Self) -> Self;

    fn max(self, other: Self) -> Self;

    /// The least of its lanes.
    fn least(self) -> f64;

    /// The greatest of its lanes.
    #[inline(always)]
    fn greatest(self) -> f64 {
        -(-self).least()
    }

    /// Whether any lane is less than `limit`.
    fn is_ever_under(self, limit: f64) -> bool;
}

impl Real for f64 {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn store(self, values: &mut [f64], first: usize) {
        values[first] = self;
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        f64::abs(self)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[inline(always)]
    fn least(self) -> f64 {
        self
    }

    #[inline(always)]
    fn is_ever_under(self, limit: f64) -> bool {
        self < limit
    }
}

/// As many numbers as one register of the instruction set `S` holds.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd>(S::f64s);

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::f64s::LEN;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(S::f64s::splat(simd, value))
    }

    /// Reads the values from `first` on.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64], first: usize) -> Self {
        Self(S::f64s::from_slice(simd, &values[first..first + Self::COUNT]))
    }

    /// Adds to the values from `first` on.
    #[inline(always)]
    pub fn add_to(self, values: &mut [f64], first: usize) {
        (Self::load(self.0.token(), values, first) + self).store(values, first);
    }
}

impl<S: Simd> Real for Lanes<S> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.0.token(), value)
    }

    #[inline(always)]
    fn store(self, values: &mut [f64], first: usize) {
        self.0.store_slice(&mut values[first..first + Self::COUNT]);
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline(always)]
    fn least(self) -> f64 {
        self.0.reduce_min()
    }

    #[inline(always)]
    fn is_ever_under(self, limit: f64) -> bool {
        self.0.simd_lt(limit).any_true()
    }
}

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident::$method:ident),*) => {$(
        impl<S: Simd> $operator for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl<S: Simd> $operator<f64> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                Self(self.0.$method(other))
            }
        }
    )*};
}

lane_by_lane!(Add::add, Sub::sub, Mul::mul, Div::div);
