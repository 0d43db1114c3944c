//! Between `float` fields and Python's doubles. The processor's conversion would alter a NaN.

const FRACTION_SHIFT: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
const FRACTION: u32 = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;
const SIGN: u32 = 1 << 31;

#[inline]
pub fn widen(bits: u32) -> f64 {
    let value = f32::from_bits(bits);
    if !value.is_nan() {
        return value.into();
    }
    let (sign, fraction) = (u64::from(bits & SIGN), u64::from(bits & FRACTION));
    f64::from_bits(sign << 32 | f64::INFINITY.to_bits() | fraction << FRACTION_SHIFT)
}

#[inline]
pub fn narrow(value: f64) -> u32 {
    let fraction = (value.to_bits() >> FRACTION_SHIFT) as u32 & FRACTION;
    if !value.is_nan() || fraction == 0 {
        return (value as f32).to_bits();
    }
    (value.to_bits() >> 32) as u32 & SIGN | f32::INFINITY.to_bits() | fraction
}
