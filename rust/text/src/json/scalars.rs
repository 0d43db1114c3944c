//! What a JSON string or bare word means for a field that holds no message.

use tfproto_core::{Field, Kind};

use super::lex::Number;
use crate::Result;
use crate::cursor::Cursor;
use crate::spellings::holds_null;

/// A string's content or a bare word, which the cursor has just passed.
#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub text: &'s str,
    pub is_quoted: bool,
    pub start: usize,
}

impl Token<'_> {
    /// The value for a field of a number's kind. `None` stands for a name that the enum lacks.
    #[inline]
    pub fn number(self, field: &Field, cursor: &Cursor) -> Result<Option<u64>> {
        match (field.kind, self.text) {
            (Kind::Bool, "true" | "false") if !self.is_quoted => Ok((self.text == "true").into()),
            (Kind::Bool, _) => self.wrong(field, cursor),
            (Kind::Float | Kind::Double, _) => self.real(field, cursor),
            (Kind::Enum(ty), name) => match ty.number_of(name) {
                Some(number) if self.is_quoted => Ok(number as u64),
                _ if self.is_quoted && Number::split(name).is_none() => return Ok(None),
                _ if name == "null" && holds_null(field.kind) => Ok(0),
                _ => match self.integer(field, cursor)? {
                    number if ty.admits(number as i32) => Ok(number),
                    _ => self.wrong(field, cursor),
                },
            },
            _ => self.integer(field, cursor),
        }
        .map(Some)
    }

    #[inline]
    fn integer(self, field: &Field, cursor: &Cursor) -> Result<u64> {
        let value = match (self.text.as_bytes(), self.text.parse::<i64>()) {
            ([b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..], Ok(value)) => Some(value.into()),
            _ => Number::split(self.text).and_then(|number| number.integer()),
        };
        match value {
            Some(value) => cursor.in_range(self.start, field, value),
            None => self.wrong(field, cursor),
        }
    }

    fn real(self, field: &Field, cursor: &Cursor) -> Result<u64> {
        let is_name = self.is_quoted && matches!(self.text, "NaN" | "Infinity" | "-Infinity");
        let value: f64 = match self.text.parse() {
            Ok(value) if is_name || Number::split(self.text).is_some() => value,
            _ => return self.wrong(field, cursor),
        };
        let (bits, is_finite) = match field.kind {
            Kind::Float => ((value as f32).to_bits().into(), (value as f32).is_finite()),
            _ => (value.to_bits(), value.is_finite()),
        };
        if is_finite || is_name { Ok(bits) } else { cursor.out_of_range(self.start, field) }
    }

    #[cold]
    pub fn wrong<T>(self, field: &Field, cursor: &Cursor) -> Result<T> {
        let wanted = match field.kind {
            Kind::Bool => "true or false",
            Kind::Float | Kind::Double => "a number",
            Kind::String => "a string",
            Kind::Bytes => "a base64 string",
            Kind::Enum(ty) => &format!("a value of {}", ty.full_name),
            _ => "an integer",
        };
        cursor.expected(self.start, format_args!("{wanted} for {}", field.full_name))
    }
}
