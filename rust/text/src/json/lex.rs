//! The tokens of JSON, as RFC 8259 defines them.

use std::borrow::Cow;

use tfproto_core::MAX_DEPTH;

use crate::Result;
use crate::cursor::{ByteSet, Cursor, WORD, byte_set, span};

static IN_STRING: ByteSet = byte_set!(b' '.., but b'"' | b'\\');
static DIGIT: ByteSet = byte_set!(b'0'..=b'9');

/// A level of messages takes up to two of JSON: an array, and an object in it.
const MAX_SKIPPED_DEPTH: usize = 2 * MAX_DEPTH + 2;

/// Takes `symbol` if it is next.
#[inline(always)]
pub fn eat(cursor: &mut Cursor, symbol: u8) -> bool {
    let is_next = cursor.skip_blanks() == Some(symbol);
    cursor.at += usize::from(is_next);
    is_next
}

/// Takes `null` if it is next.
#[inline(always)]
pub fn eat_null(cursor: &mut Cursor) -> bool {
    let is_next = cursor.skip_blanks() == Some(b'n') && cursor.rest().starts_with(b"null");
    cursor.at += 4 * usize::from(is_next);
    is_next
}

/// Steps through the members of an object or the elements of an array.
pub struct Items {
    closer: u8,
    is_first: bool,
}

impl Items {
    /// Takes the `{` or `[`. `owner` is what the object or array stands for.
    #[inline(always)]
    pub fn open(cursor: &mut Cursor, opener: u8, owner: &str) -> Result<Self> {
        let (closer, wanted) =
            if opener == b'{' { (b'}', "an object") } else { (b']', "an array") };
        if !eat(cursor, opener) {
            return cursor.expected(cursor.at, format_args!("{wanted} for {owner}"));
        }
        Ok(Self { closer, is_first: true })
    }

    /// Moves to the next item, or past the end.
    #[inline(always)]
    pub fn next(&mut self, cursor: &mut Cursor) -> Result<bool> {
        cursor.tick()?;
        if eat(cursor, self.closer) {
            return Ok(false);
        }
        if !std::mem::take(&mut self.is_first) && !eat(cursor, b',') {
            let closer = char::from(self.closer);
            return cursor.expected(cursor.at, format_args!("\",\" or \"{closer}\""));
        }
        cursor.skip_blanks();
        Ok(true)
    }
}

/// A member's name, and the colon after it.
#[inline(always)]
pub fn key<'t>(cursor: &mut Cursor<'t>) -> Result<Cow<'t, str>> {
    if cursor.byte() != Some(b'"') {
        return cursor.expected(cursor.at, "a name in double quotes");
    }
    let key = string(cursor)?;
    if eat(cursor, b':') { Ok(key) } else { cursor.expected(cursor.at, "\":\"") }
}

/// A string, whose quote must be next.
#[inline(always)]
pub fn string<'t>(cursor: &mut Cursor<'t>) -> Result<Cow<'t, str>> {
    let start = cursor.at;
    cursor.at += 1;
    let plain = cursor.take(&IN_STRING);
    if cursor.byte() == Some(b'"') {
        cursor.at += 1;
        return Ok(plain.into());
    }
    unescape(cursor, start, plain.to_owned()).map(Cow::Owned)
}

#[inline(never)]
fn unescape(cursor: &mut Cursor, start: usize, mut out: String) -> Result<String> {
    loop {
        cursor.tick()?;
        let at = cursor.at;
        match cursor.byte() {
            Some(b'"') => {
                cursor.at += 1;
                return Ok(out);
            }
            Some(b'\\') => match escape(cursor) {
                Some(character) => out.push(character),
                None => return cursor.fail_at(at, "an invalid escape, or half a surrogate pair"),
            },
            None | Some(b'\n' | b'\r') => return cursor.unclosed(start),
            Some(_) => return cursor.fail_at(at, "a control character must be escaped"),
        }
        out.push_str(cursor.take(&IN_STRING));
    }
}

fn escape(cursor: &mut Cursor) -> Option<char> {
    let character = match *cursor.rest().get(1)? {
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        same @ (b'"' | b'\\' | b'/') => same.into(),
        _ => return char::decode_utf16(std::iter::from_fn(|| code_unit(cursor))).next()?.ok(),
    };
    cursor.at += 2;
    Some(character)
}

fn code_unit(cursor: &mut Cursor) -> Option<u16> {
    cursor.rest().strip_prefix(b"\\u")?;
    cursor.at += 2;
    cursor.digits(16, 4, 4).map(|unit| unit as u16)
}

/// A number's parts as written. Only `whole` cannot be empty.
pub struct Number<'t> {
    pub is_negative: bool,
    pub whole: &'t str,
    pub fraction: &'t str,
    /// With its sign.
    pub exponent: &'t str,
}

impl<'t> Number<'t> {
    /// Gives `None` unless all of `text` is one JSON number.
    #[inline]
    pub fn split(text: &'t str) -> Option<Self> {
        let digits = |text: &'t str| {
            Some(text.split_at(span(text.as_bytes(), &DIGIT))).filter(|(run, _)| !run.is_empty())
        };
        let unsigned = text.strip_prefix('-');
        let (whole, rest) = digits(unsigned.unwrap_or(text))?;
        let (fraction, rest) = rest.strip_prefix('.').map_or(Some(("", rest)), digits)?;
        let exponent = if rest.is_empty() { rest } else { rest.strip_prefix(['e', 'E'])? };
        let is_valid = (whole.len() == 1 || !whole.starts_with('0'))
            && (rest.is_empty()
                || digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))?.1.is_empty());
        is_valid.then_some(Self { is_negative: unsigned.is_some(), whole, fraction, exponent })
    }

    /// The exact value, if it is an integer. One that is too large saturates.
    pub fn integer(&self) -> Option<i128> {
        let exponent = match self.exponent.parse::<i32>() {
            Ok(exponent) => exponent,
            Err(_) if self.exponent.is_empty() => 0,
            Err(_) if self.exponent.starts_with('-') => i32::MIN,
            Err(_) => i32::MAX,
        };
        // How many of the digits, with zeros added after them, come before the decimal point.
        let point = usize::try_from(self.whole.len() as i64 + i64::from(exponent)).unwrap_or(0);
        let mut digits = self.whole.bytes().chain(self.fraction.bytes()).map(|digit| digit - b'0');
        let zeros = point.saturating_sub(self.whole.len() + self.fraction.len());
        let append = |value: i128, digit: u8| value.saturating_mul(10).saturating_add(digit.into());
        let magnitude = digits.by_ref().take(point).fold(0, append);
        let magnitude = magnitude.saturating_mul(10i128.saturating_pow(zeros as u32));
        digits.all(|digit| digit == 0).then_some(if self.is_negative {
            -magnitude
        } else {
            magnitude
        })
    }
}

/// Checks one value and moves past it.
pub fn skip_value(cursor: &mut Cursor, depth: usize) -> Result<()> {
    let (first, start) = (cursor.skip_blanks(), cursor.at);
    match first {
        Some(b'"') => _ = string(cursor)?,
        Some(opener @ (b'{' | b'[')) => {
            if depth >= MAX_SKIPPED_DEPTH {
                return cursor.fail_at(start, tfproto_core::Error::TooDeep);
            }
            let mut items = Items::open(cursor, opener, "a value")?;
            while items.next(cursor)? {
                if opener == b'{' {
                    key(cursor)?;
                }
                skip_value(cursor, depth + 1)?;
            }
        }
        _ => {
            let word = cursor.take(&WORD);
            if !matches!(word, "true" | "false" | "null") && Number::split(word).is_none() {
                return cursor.expected(start, "a value");
            }
        }
    }
    Ok(())
}
