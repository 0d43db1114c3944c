//! The tokens of the text format.

use std::borrow::Cow;

use crate::Result;
use crate::cursor::{ByteSet, Cursor, WORD, byte_set};
use crate::error::Quoted;

pub static NAME: ByteSet = byte_set!(b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_');
pub static URL: ByteSet = byte_set!(b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'$'..=b'&' | b'('..=b'/' | b'!' | b';' | b'=' | b'_' | b'~');
static IN_COMMENT: ByteSet = byte_set!(0.., but b'\n' | b'\r');
static IN_STRING: ByteSet = byte_set!(0.., but b'\n' | b'"' | b'\'' | b'\\');

/// Skips white space and comments, and gives the byte after them.
#[inline(always)]
pub fn peek(cursor: &mut Cursor) -> Option<u8> {
    match cursor.skip_blanks() {
        Some(..b' ' | b'#' | 0x80..) => peek_further(cursor),
        other => other,
    }
}

#[inline(never)]
fn peek_further(cursor: &mut Cursor) -> Option<u8> {
    loop {
        match cursor.character()? {
            '#' => _ = cursor.take(&IN_COMMENT),
            space if space.is_whitespace() => cursor.at += space.len_utf8(),
            _ => return cursor.byte(),
        }
        cursor.skip_blanks();
    }
}

/// Takes `symbol` if it is next.
#[inline(always)]
pub fn eat(cursor: &mut Cursor, symbol: u8) -> bool {
    let is_next = peek(cursor) == Some(symbol);
    cursor.at += usize::from(is_next);
    is_next
}

/// The name of an extension or the URL of a type, with its brackets and without white space.
pub fn bracketed(cursor: &mut Cursor) -> Result<String> {
    let mut name = String::from("[");
    cursor.at += 1;
    while !eat(cursor, b']') {
        cursor.tick()?;
        match cursor.take(&URL) {
            "" => return cursor.expected(cursor.at, "\"]\""),
            part => name.push_str(part),
        }
    }
    Ok(name + "]")
}

/// Whether a minus sign comes first, and the number or word after it.
#[inline(always)]
pub fn signed_word<'t>(cursor: &mut Cursor<'t>) -> (bool, &'t str) {
    let is_negative = eat(cursor, b'-');
    if is_negative {
        peek(cursor);
    }
    (is_negative, cursor.take(&WORD))
}

/// A decimal, octal or hexadecimal integer. One that is too large saturates.
#[inline]
pub fn integer(is_negative: bool, word: &str) -> Option<i128> {
    let magnitude = match (word.as_bytes(), word.parse::<u64>()) {
        ([b'0'] | [b'1'..=b'9', ..], Ok(decimal)) => decimal.into(),
        _ => unusual_integer(&plain_digits(is_negative, word)?)?,
    };
    Some(if is_negative { -magnitude } else { magnitude })
}

#[cold]
fn unusual_integer(word: &str) -> Option<i128> {
    let (radix, digits) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &word[2..]),
        [b'0', _, ..] => (8, &word[1..]),
        _ => (10, word),
    };
    let is_valid = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    is_valid.then(|| i128::from_str_radix(digits, radix).unwrap_or(i128::MAX))
}

/// A decimal number, `inf`, `infinity` or `nan`, in any case and with an optional `f` after it.
#[inline]
pub fn real(is_negative: bool, word: &str) -> Option<f64> {
    if let [b'0', b'0'..=b'9', ..] = word.as_bytes() {
        return None;
    }
    let word = plain_digits(is_negative, word)?;
    let magnitude: f64 =
        word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())?;
    Some(if is_negative { -magnitude } else { magnitude })
}

/// A number without what Google's Python parser also allows: a plus sign, and `_` between digits.
#[inline]
fn plain_digits(is_negative: bool, word: &str) -> Option<Cow<'_, str>> {
    let word = word.strip_prefix('+').filter(|_| !is_negative).unwrap_or(word);
    if word.starts_with(['+', '-']) {
        return None;
    }
    if !word.as_bytes().contains(&b'_') {
        return Some(word.into());
    }
    let is_digit = |c: char| c.is_ascii_hexdigit();
    let is_between =
        |(at, _)| word[..at].ends_with(is_digit) && word[at + 1..].starts_with(is_digit);
    word.match_indices('_').all(is_between).then(|| word.replace('_', "").into())
}

/// One or more quoted strings, joined. A quote must be next.
#[inline]
pub fn string<'t>(cursor: &mut Cursor<'t>) -> Result<Cow<'t, [u8]>> {
    let (start, quote) = (cursor.at, cursor.byte());
    cursor.at += 1;
    let plain = cursor.take(&IN_STRING);
    if cursor.byte() == quote {
        cursor.at += 1;
        if !matches!(peek(cursor), Some(b'"' | b'\'')) {
            return Ok(plain.as_bytes().into());
        }
    }
    cursor.at = start;
    let mut joined = Vec::with_capacity(plain.len() + 64);
    while let Some(quote @ (b'"' | b'\'')) = peek(cursor) {
        unescape(cursor, quote, &mut joined)?;
    }
    Ok(joined.into())
}

fn unescape(cursor: &mut Cursor, quote: u8, out: &mut Vec<u8>) -> Result<()> {
    let start = cursor.at;
    cursor.at += 1;
    loop {
        cursor.tick()?;
        match *cursor.rest() {
            // The form in which tensors are printed.
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                out.push((a & 7) << 6 | (b & 7) << 3 | c & 7);
                cursor.at += 4;
            }
            [b'\\', ..] => escape(cursor, out)?,
            [] | [b'\n', ..] => return cursor.unclosed(start),
            [byte @ (b'"' | b'\''), ..] => {
                cursor.at += 1;
                if byte == quote {
                    return Ok(());
                }
                out.push(byte);
            }
            _ => out.extend_from_slice(cursor.take(&IN_STRING).as_bytes()),
        }
    }
}

fn escape(cursor: &mut Cursor, out: &mut Vec<u8>) -> Result<()> {
    let start = cursor.at;
    cursor.at += 1;
    let letter = cursor.character().unwrap_or_default();
    if !letter.is_digit(8) && cursor.byte().is_some() {
        cursor.at += letter.len_utf8();
    }
    let byte = match letter {
        'a' => Some(7),
        'b' => Some(8),
        't' => Some(9),
        'n' => Some(10),
        'v' => Some(11),
        'f' => Some(12),
        'r' => Some(13),
        '\\' | '\'' | '"' | '?' => Some(letter.into()),
        '0'..='7' => cursor.digits(8, 1, 3),
        'x' | 'X' => cursor.digits(16, 1, 2),
        'u' | 'U' => {
            let count = if letter == 'u' { 4 } else { 8 };
            if let Some(character) = cursor.digits(16, count, count).and_then(char::from_u32) {
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                return Ok(());
            }
            None
        }
        _ => None,
    };
    let Some(byte) = byte.and_then(|byte| u8::try_from(byte).ok()) else {
        let shown = Quoted(cursor.since(start + 1));
        return cursor
            .fail_at(start, format_args!("a backslash before {shown} is no valid escape"));
    };
    out.push(byte);
    Ok(())
}
