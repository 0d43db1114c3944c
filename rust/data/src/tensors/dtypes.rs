//! The dtypes that have an array form.

use std::ops::RangeInclusive;

use Element::{Bool, BrainFloat, Complex, Float, Signed, SmallFloat, String, Unsigned};
use arrow_array::ArrowPrimitiveType;
use arrow_array::types::Float16Type;

pub struct Dtype {
    /// Its value in the enum `DataType`.
    pub number: i32,
    /// Its name in NumPy or ml_dtypes.
    pub array_name: &'static str,
    /// The bytes that an element takes in an array.
    pub size: usize,
    pub element: Element,
    /// The field of `TensorProto` that holds its values, unless `tensor_content` does.
    pub field: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Bool,
    /// An integer of so many bits.
    Signed(u32),
    Unsigned(u32),
    Float,
    BrainFloat,
    /// A float in one byte.
    SmallFloat,
    Complex,
    String,
}

const fn row(
    number: i32,
    array_name: &'static str,
    size: usize,
    element: Element,
    field: &'static str,
) -> Dtype {
    Dtype { number, array_name, size, element, field }
}

/// A quantized type comes after the plain one that has the same array form.
pub static DTYPES: [Dtype; 31] = [
    row(1, "float32", 4, Float, "float_val"),
    row(2, "float64", 8, Float, "double_val"),
    row(3, "int32", 4, Signed(32), "int_val"),
    row(4, "uint8", 1, Unsigned(8), "int_val"),
    row(5, "int16", 2, Signed(16), "int_val"),
    row(6, "int8", 1, Signed(8), "int_val"),
    row(7, "object", size_of::<usize>(), String, "string_val"),
    row(8, "complex64", 8, Complex, "scomplex_val"),
    row(9, "int64", 8, Signed(64), "int64_val"),
    row(10, "bool", 1, Bool, "bool_val"),
    row(14, "bfloat16", 2, BrainFloat, "half_val"),
    row(17, "uint16", 2, Unsigned(16), "int_val"),
    row(18, "complex128", 16, Complex, "dcomplex_val"),
    row(19, "float16", 2, Float, "half_val"),
    row(22, "uint32", 4, Unsigned(32), "uint32_val"),
    row(23, "uint64", 8, Unsigned(64), "uint64_val"),
    row(24, "float8_e5m2", 1, SmallFloat, "float8_val"),
    row(25, "float8_e4m3fn", 1, SmallFloat, "float8_val"),
    row(26, "float8_e4m3fnuz", 1, SmallFloat, "float8_val"),
    row(27, "float8_e4m3b11fnuz", 1, SmallFloat, "float8_val"),
    row(28, "float8_e5m2fnuz", 1, SmallFloat, "float8_val"),
    row(29, "int4", 1, Signed(4), "int_val"),
    row(30, "uint4", 1, Unsigned(4), "int_val"),
    row(31, "int2", 1, Signed(2), "int_val"),
    row(32, "uint2", 1, Unsigned(2), "int_val"),
    row(33, "float4_e2m1fn", 1, SmallFloat, "float8_val"),
    row(11, "int8", 1, Signed(8), "int_val"),
    row(12, "uint8", 1, Unsigned(8), "int_val"),
    row(13, "int32", 4, Signed(32), "int_val"),
    row(15, "int16", 2, Signed(16), "int_val"),
    row(16, "uint16", 2, Unsigned(16), "int_val"),
];

impl Dtype {
    pub fn of(number: i32) -> Option<&'static Self> {
        DTYPES.iter().find(|dtype| dtype.number == number)
    }

    /// Whether NumPy has it without ml_dtypes.
    pub fn is_in_numpy(&self) -> bool {
        !matches!(self.element, BrainFloat | SmallFloat | Signed(..8) | Unsigned(..8))
    }

    pub fn alignment(&self) -> usize {
        if self.element == Complex { self.size / 2 } else { self.size }
    }

    /// What its varints may be. Those of a float are its bits.
    pub(super) fn range(&self) -> RangeInclusive<i128> {
        match self.element {
            Signed(bits) => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
            Unsigned(bits) => 0..=(1 << bits) - 1,
            _ => 0..=(1 << (8 * self.size.min(8))) - 1,
        }
    }

    /// The value of one element, unless it is complex, a string or a float in one byte.
    pub(super) fn to_f64(&self, element: &[u8]) -> Option<f64> {
        let mut word = [0; 8];
        word.get_mut(..element.len())?.copy_from_slice(element);
        let word = u64::from_le_bytes(word);
        Some(match (self.element, self.size) {
            (Float, 2) => {
                <Float16Type as ArrowPrimitiveType>::Native::from_bits(word as u16).into()
            }
            (Float, 4) => f32::from_bits(word as u32).into(),
            (Float, _) => f64::from_bits(word),
            (BrainFloat, _) => f32::from_bits((word as u32) << 16).into(),
            (Bool, _) => word as f64,
            (Signed(bits), _) => ((word << (64 - bits)) as i64 >> (64 - bits)) as f64,
            (Unsigned(bits), _) => (word << (64 - bits) >> (64 - bits)) as f64,
            (SmallFloat | Complex | String, _) => return None,
        })
    }
}
