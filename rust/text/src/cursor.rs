//! A position in the input, and the errors that point at it.

use std::fmt::Display;

use tfproto_core::interrupt::Ticker;
use tfproto_core::{Field, MAX_DEPTH, MessageType};

use crate::error::Quoted;
use crate::{Error, Result, SyntaxError};

/// A set of bytes, as a table.
pub type ByteSet = [bool; 256];

/// The [`ByteSet`] of the bytes that match a pattern, and not a second one.
macro_rules! byte_set {
    ($pattern:pat $(, but $excluded:pat)?) => {{
        let (mut byte_set, mut byte) = ([false; 256], 0);
        while byte < 256 {
            byte_set[byte] = matches!(byte as u8, $pattern) $(&& !matches!(byte as u8, $excluded))?;
            byte += 1;
        }
        byte_set
    }};
}
pub(crate) use byte_set;

/// The characters of a number or of a bare word.
pub static WORD: ByteSet =
    byte_set!(b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' | b'+' | b'-');

/// How many bytes at the start of `bytes` are in `byte_set`.
#[inline(always)]
pub fn span(bytes: &[u8], byte_set: &ByteSet) -> usize {
    let is_in = |byte: &u8| byte_set[usize::from(*byte)];
    let (blocks, _) = bytes.as_chunks::<4>();
    let whole =
        4 * blocks.iter().take_while(|b| b.iter().fold(true, |all, b| all & is_in(b))).count();
    whole + bytes[whole..].iter().take_while(|byte| is_in(byte)).count()
}

pub struct Cursor<'t> {
    text: &'t str,
    /// Always on a character's boundary.
    pub at: usize,
    root: &'static MessageType,
    ticker: Ticker,
}

impl<'t> Cursor<'t> {
    /// Starts on UTF-8 input, after its byte-order mark.
    pub fn new(root: &'static MessageType, input: &'t [u8]) -> Result<Self> {
        let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
        let start = |text| Self { text, at: 0, root, ticker: Ticker::default() };
        simdutf8::basic::from_utf8(input).map(start).or_else(|_| {
            let valid = input.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            start(valid).fail_at(valid.len(), "the text is not UTF-8")
        })
    }

    #[inline(always)]
    pub fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline(always)]
    pub fn since(&self, start: usize) -> &'t str {
        &self.text[start..self.at]
    }

    #[inline(always)]
    pub fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub fn character(&self) -> Option<char> {
        self.text[self.at..].chars().next()
    }

    /// Takes the bytes that are in `byte_set`, which holds all bytes above ASCII or none.
    #[inline(always)]
    pub fn take(&mut self, byte_set: &ByteSet) -> &'t str {
        let start = self.at;
        self.at += span(self.rest(), byte_set);
        self.since(start)
    }

    /// Skips spaces, tabs and line ends, and gives the byte after them.
    #[inline(always)]
    pub fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            match self.byte() {
                Some(b' ' | b'\t' | b'\r') => self.at += 1,
                Some(b'\n') => {
                    self.at += 1;
                    self.skip_indent();
                }
                other => return other,
            }
        }
    }

    /// Indentation is about half of a printed file, so it is skipped 16 bytes at a time.
    #[inline(always)]
    fn skip_indent(&mut self) {
        if let Some(block) = self.rest().first_chunk() {
            let differences = u128::from_le_bytes(*block) ^ u128::from_le_bytes([b' '; 16]);
            self.at += differences.trailing_zeros() as usize / 8;
        }
    }

    /// Takes from `least` to `most` digits, and gives their value.
    #[inline(always)]
    pub fn digits(&mut self, radix: u32, least: usize, most: usize) -> Option<u32> {
        let mut value = 0;
        for count in 0..most {
            let Some(digit) = self.byte().and_then(|byte| char::from(byte).to_digit(radix)) else {
                return (count >= least).then_some(value);
            };
            (value, self.at) = (value * radix + digit, self.at + 1);
        }
        Some(value)
    }

    /// Counts one token or escape towards the next look for an interrupt.
    #[inline(always)]
    pub fn tick(&mut self) -> Result<()> {
        Ok(self.ticker.tick(16)?)
    }

    #[inline(always)]
    pub fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH { self.fail_at(self.at, tfproto_core::Error::TooDeep) } else { Ok(()) }
    }

    /// An integer as `field` holds it, if it is in range. Its token began at `start`.
    #[inline(always)]
    pub fn in_range(&self, start: usize, field: &Field, value: i128) -> Result<u64> {
        match field.kind.integer_range() {
            Some((least, most)) if (least..=most).contains(&value) => Ok(value as u64),
            _ => self.out_of_range(start, field),
        }
    }

    #[cold]
    pub fn out_of_range<T>(&self, start: usize, field: &Field) -> Result<T> {
        let (token, kind) = (Quoted(self.since(start).trim_matches('"')), field.kind.name());
        self.fail_at(
            start,
            format_args!("{token} is out of range for {} ({kind})", field.full_name),
        )
    }

    #[cold]
    pub fn no_such_field<T>(&self, start: usize, ty: &MessageType, name: &str) -> Result<T> {
        self.fail_at(start, format_args!("{} has no field {}", ty.full_name, Quoted(name)))
    }

    /// Says what should have stood at `start`, and what does.
    #[cold]
    pub fn expected<T>(&self, start: usize, wanted: impl Display) -> Result<T> {
        let rest = &self.text[start..];
        let found = match rest.chars().next() {
            None => "the end of the input".to_owned(),
            Some(quote @ '\u{2018}'..='\u{201f}') => {
                format!("a curly quote ({quote}); use a straight one (\")")
            }
            Some('"') => match rest[1..].split_once('"') {
                Some((string, _)) => format!("the string {}", Quoted(string)),
                None => "a quote".to_owned(),
            },
            Some(first) => {
                Quoted(&rest[..span(rest.as_bytes(), &WORD).max(first.len_utf8())]).to_string()
            }
        };
        self.fail_at(start, format_args!("expected {wanted}, but found {found}"))
    }

    /// Reports a string that began at `start` and has not ended by here.
    #[cold]
    pub fn unclosed<T>(&self, start: usize) -> Result<T> {
        let is_curly = self.since(start).contains(['\u{2019}', '\u{201d}']);
        let hint = if is_curly { "; a curly quote does not close it" } else { "" };
        self.fail_at(start, format_args!("this string is not closed on its line{hint}"))
    }

    #[cold]
    pub fn fail_at<T>(&self, offset: usize, reason: impl Display) -> Result<T> {
        let before = &self.text[..offset];
        let line = 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        let column = 1 + before.chars().rev().take_while(|c| !matches!(c, '\n' | '\r')).count();
        let (reason, type_name) = (reason.to_string(), self.root.full_name);
        Err(Box::new(Error::Syntax(SyntaxError { reason, type_name, line, column })))
    }
}
