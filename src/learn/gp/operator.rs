//! The operators, defined once for plain numbers and for tensors.

use std::ops::{Add, Div, Mul, Sub};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// Gives 1 for a zero divisor.
    Divide,
    /// The square root of the absolute value.
    Root,
    Max,
    Min,
    /// `x / (1 + |x|)`, which stays between -1 and 1.
    Squash,
}

/// Only operations that IEEE 754 rounds exactly, so that every device computes the same bits.
pub trait Arithmetic:
    Sized + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Add<f64, Output = Self>
{
    fn copy(&self) -> Self;
    fn magnitude(&self) -> Self;
    fn square_root(self) -> Self;
    /// Both pass over a NaN.
    fn larger(self, other: Self) -> Self;
    fn smaller(self, other: Self) -> Self;
    fn or_one_where_zero(self, test: Self) -> Self;
}

impl Operator {
    pub fn arity(self) -> usize {
        if matches!(self, Self::Root | Self::Squash) { 1 } else { 2 }
    }

    /// A unary operator ignores `b`.
    #[inline(always)]
    pub fn apply<V: Arithmetic>(self, a: V, b: V) -> V {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => (a / b.copy()).or_one_where_zero(b),
            Self::Root => a.magnitude().square_root(),
            Self::Max => a.larger(b),
            Self::Min => a.smaller(b),
            Self::Squash => a.copy() / (a.magnitude() + 1.0),
        }
    }

    /// Each arm is a loop of its own over a constant operator, which the compiler turns into vector code.
    #[inline(always)]
    pub fn apply_to_all(self, a: &[f64], b: &[f64], out: &mut [f64]) {
        macro_rules! loops {
            ($($operator:ident)*) => {
                match self {
                    $(Self::$operator => for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) { *out = Self::$operator.apply(a, b) })*
                }
            };
        }
        loops!(Add Subtract Multiply Divide Root Max Min Squash)
    }
}

impl Arithmetic for f64 {
    fn copy(&self) -> Self {
        *self
    }

    fn magnitude(&self) -> Self {
        self.abs()
    }

    fn square_root(self) -> Self {
        self.sqrt()
    }

    fn larger(self, other: Self) -> Self {
        self.max(other)
    }

    fn smaller(self, other: Self) -> Self {
        self.min(other)
    }

    fn or_one_where_zero(self, test: Self) -> Self {
        if test == 0.0 { 1.0 } else { self }
    }
}
