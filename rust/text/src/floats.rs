//! Finite floats, spelled as Google's Python library spells them.

/// Python's `repr` uses no exponent when that of the first digit is in this range.
const POSITIONAL: std::ops::Range<i32> = -4..16;

/// Writes Python's `repr` of a finite double.
pub fn put_double(value: f64, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    put_like_python(buffer.format_finite(value), out);
}

/// Writes a finite float with the fewest digits, from six, that give it back when they are read
/// as a double and then narrowed.
pub fn put_float(value: f32, out: &mut Vec<u8>) {
    let gives_it_back = |text: &str| text.parse().is_ok_and(|double: f64| double as f32 == value);
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(value);
    // The shortest digits are the rounded ones, except where floats lie sparsely (subnormals) or
    // unevenly (around a power of two). Seven characters hold at most six digits.
    let is_power_of_two = value.to_bits().trailing_zeros() >= f32::MANTISSA_DIGITS - 1;
    if !value.is_subnormal() && (shortest.len() <= 7 || !is_power_of_two && gives_it_back(shortest))
    {
        return put_like_python(shortest, out);
    }
    let rounded = (5..=8).map(|decimals| format!("{value:.decimals$e}"));
    put_like_python(&rounded.into_iter().find(|text| gives_it_back(text)).unwrap_or_default(), out);
}

/// Lays out a decimal number again: `1e-7` as `1e-07`, and `1e15` as `1000000000000000.0`.
fn put_like_python(number: &str, out: &mut Vec<u8>) {
    let unsigned = number.strip_prefix('-').unwrap_or(number);
    if !number.as_bytes().contains(&b'e') && !unsigned.starts_with("0.0000") {
        return out.extend_from_slice(number.as_bytes());
    }
    out.extend_from_slice(&number.as_bytes()[..number.len() - unsigned.len()]);
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let mut exponent: i32 = exponent.parse().unwrap_or_default();
    let start = out.len();
    match mantissa.strip_prefix("0.") {
        Some(fraction) => {
            let digits = fraction.trim_start_matches('0');
            exponent -= (1 + fraction.len() - digits.len()) as i32;
            out.extend_from_slice(digits.as_bytes());
        }
        None => out.extend(mantissa.trim_end_matches('0').bytes().filter(|byte| *byte != b'.')),
    }
    let count = out.len() - start;
    if !POSITIONAL.contains(&exponent) {
        if count > 1 {
            out.insert(start + 1, b'.');
        }
        out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        if exponent.abs() < 10 {
            out.push(b'0');
        }
        out.extend_from_slice(itoa::Buffer::new().format(exponent.abs()).as_bytes());
    } else if let Ok(whole) = usize::try_from(exponent) {
        out.resize(start + count.max(whole + 2), b'0');
        out.insert(start + whole + 1, b'.');
    } else {
        out.splice(start..start, "0.000".bytes().take(1 + exponent.unsigned_abs() as usize));
    }
}
