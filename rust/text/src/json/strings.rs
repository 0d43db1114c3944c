//! The well-known types that JSON holds as strings. `None` means invalid or out of range.

use std::ops::RangeInclusive;

use chrono::{DateTime, SecondsFormat};

/// Seconds and nanoseconds.
pub type Time = (i64, i64);

/// From 0001-01-01T00:00:00Z to 9999-12-31T23:59:59Z.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
/// 10,000 years.
const MAX_DURATION: u64 = 315_576_000_000;
const NANOS: std::ops::Range<i64> = 0..1_000_000_000;

pub fn print_timestamp((seconds, nanos): Time) -> Option<String> {
    let is_valid = TIMESTAMP_SECONDS.contains(&seconds) && NANOS.contains(&nanos);
    let time = DateTime::from_timestamp(seconds, nanos as u32).filter(|_| is_valid)?;
    Some(time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

pub fn parse_timestamp(text: &str) -> Option<Time> {
    let time = DateTime::parse_from_rfc3339(text).ok()?;
    let (seconds, nanos) = (time.timestamp(), time.timestamp_subsec_nanos().into());
    // RFC 3339 also allows small letters, a space, a leap second and any number of decimals.
    let decimals = text.bytes().skip("0000-00-00T00:00:00.".len()).take_while(u8::is_ascii_digit);
    let is_strict = text.is_ascii() && !text.contains(['t', 'z', ' ']) && decimals.count() <= 9;
    (is_strict && TIMESTAMP_SECONDS.contains(&seconds) && NANOS.contains(&nanos))
        .then_some((seconds, nanos))
}

pub fn print_duration((seconds, nanos): Time) -> Option<String> {
    let signs_agree = seconds.signum() * nanos.signum() >= 0;
    if seconds.unsigned_abs() > MAX_DURATION || !NANOS.contains(&nanos.abs()) || !signs_agree {
        return None;
    }
    let sign = if seconds < 0 || nanos < 0 { "-" } else { "" };
    let decimals = format!("{:09}", nanos.abs());
    let kept = decimals.trim_end_matches('0').len().next_multiple_of(3);
    let point = if kept == 0 { "" } else { "." };
    Some(format!("{sign}{}{point}{}s", seconds.abs(), &decimals[..kept]))
}

pub fn parse_duration(text: &str) -> Option<Time> {
    let text = text.strip_suffix('s')?;
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |text| (-1, text));
    let (whole, decimals) = text.split_once('.').unwrap_or((text, "0"));
    if !whole.bytes().chain(decimals.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let seconds = whole.parse::<u64>().ok().filter(|seconds| *seconds <= MAX_DURATION)?;
    let scale = 10i64.pow(9usize.checked_sub(decimals.len())? as u32);
    Some((sign * seconds as i64, sign * decimals.parse::<i64>().ok()? * scale))
}

/// A field mask's path in camel case, if that can be turned back.
pub fn print_path(path: &str) -> Option<String> {
    let camel = tfproto_core::schema::camel_case(path);
    (!path.contains(',') && parse_path(&camel)? == path).then_some(camel)
}

pub fn parse_path(camel: &str) -> Option<String> {
    let mut path = String::new();
    for character in camel.chars() {
        match character {
            '_' => return None,
            'A'..='Z' => path.extend(['_', character.to_ascii_lowercase()]),
            _ => path.push(character),
        }
    }
    Some(path)
}
