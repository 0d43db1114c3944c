//! Reads the text format.

use tfproto_core::message::FieldWriter;
use tfproto_core::{Field, Kind, Message, MessageType, Schema, Shape};

use super::lex::{self, eat, peek};
use crate::cursor::Cursor;
use crate::error::Quoted;
use crate::seen::Seen;
use crate::spellings::{Spellings, WellKnown};
use crate::{Result, any};

#[derive(Clone, Copy, Default)]
pub struct Leniency {
    /// Whether a singular field, or a second member of a oneof, merges by protobuf's rules.
    pub merges: bool,
    /// Whether to skip the fields that the schema lacks.
    pub ignores_unknown: bool,
}

/// Reads UTF-8 `input` as a message of type `ty`.
pub fn parse(ty: &'static MessageType, input: &[u8]) -> Result<Message<'static>> {
    parse_with(ty, input, Leniency::default())
}

pub fn parse_with(
    ty: &'static MessageType,
    input: &[u8],
    leniency: Leniency,
) -> Result<Message<'static>> {
    let (cursor, mut out) = (Cursor::new(ty, input)?, FieldWriter::with_capacity(input.len() / 3));
    out.keeps_blanks = leniency.merges;
    let mut parser = Parser { cursor, out, schema: ty.schema, leniency };
    parser.fields(ty, None, 0)?;
    let message = crate::finish(ty, parser.out)?;
    if !leniency.merges {
        return Ok(message);
    }
    // What was overridden is still in the bytes.
    Ok(Message::parse(ty, message.to_deterministic_bytes()?.into())?)
}

struct Parser<'t> {
    cursor: Cursor<'t>,
    out: FieldWriter,
    schema: &'static Schema,
    leniency: Leniency,
}

impl<'t> Parser<'t> {
    /// Reads a message's fields and then `closer`, which is `None` for the end of the input.
    fn fields(
        &mut self,
        ty: &'static MessageType,
        closer: Option<u8>,
        depth: usize,
    ) -> Result<Seen> {
        let (table, mut seen) = (Spellings::of(ty), Seen::default());
        while self.has_field(closer)? {
            let start = self.cursor.at;
            let bracketed;
            let name = if self.cursor.byte() == Some(b'[') {
                bracketed = lex::bracketed(&mut self.cursor)?;
                &bracketed
            } else {
                self.name(closer)?
            };
            if let Some(field) = table.by_text_name.get(name) {
                self.field(field, &mut seen, start, depth)?;
            } else if table.well_known == Some(WellKnown::Any) && name.starts_with('[') {
                self.any(ty, &name[1..name.len() - 1], &mut seen, start, depth)?;
            } else if self.leniency.ignores_unknown || table.reserved.contains(name) {
                self.skip_field(depth)?;
            } else {
                return self.cursor.no_such_field(start, ty, name);
            }
            self.end_field();
        }
        Ok(seen)
    }

    /// Moves to the next field's name, or past `closer`.
    #[inline(always)]
    fn has_field(&mut self, closer: Option<u8>) -> Result<bool> {
        self.cursor.tick()?;
        if peek(&mut self.cursor) != closer {
            return Ok(true);
        }
        self.cursor.at += usize::from(closer.is_some());
        Ok(false)
    }

    #[inline(always)]
    fn end_field(&mut self) {
        if let Some(b',' | b';') = peek(&mut self.cursor) {
            self.cursor.at += 1;
        }
    }

    #[inline(always)]
    fn field(&mut self, field: &Field, seen: &mut Seen, start: usize, depth: usize) -> Result<()> {
        if !eat(&mut self.cursor, b':') && field.kind.message().is_none() {
            return self
                .cursor
                .expected(self.cursor.at, format_args!("\":\" after {}", field.name));
        }
        if field.is_singular() {
            if !self.leniency.merges {
                seen.refuse_repeat(field, &self.cursor, start)?;
                seen.claim_oneof(field, &self.cursor, start)?;
            }
            if self.value(field, depth)? {
                seen.add(field);
            }
            Ok(())
        } else if eat(&mut self.cursor, b'[') {
            self.list(|parser| parser.value(field, depth).map(drop))
        } else {
            self.value(field, depth).map(drop)
        }
    }

    /// Reads what follows a `[`.
    fn list(&mut self, mut element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if eat(&mut self.cursor, b']') {
            return Ok(());
        }
        loop {
            self.cursor.tick()?;
            element(self)?;
            if eat(&mut self.cursor, b']') {
                return Ok(());
            }
            if !eat(&mut self.cursor, b',') {
                return self.cursor.expected(self.cursor.at, "\",\" or \"]\"");
            }
        }
    }

    /// Reads one value, and says whether that set the field.
    #[inline]
    fn value(&mut self, field: &Field, depth: usize) -> Result<bool> {
        let (first, start) = (peek(&mut self.cursor), self.cursor.at);
        match field.kind {
            Kind::Message(ty) => self.child(field, ty, depth + 1).map(|()| true),
            Kind::String | Kind::Bytes => {
                if !matches!(first, Some(b'"' | b'\'')) {
                    return self.wrong_value(start, "a quoted string", field);
                }
                let bytes = lex::string(&mut self.cursor)?;
                // The input is UTF-8, so only an escape can make a string invalid.
                if let std::borrow::Cow::Owned(unescaped) = &bytes
                    && field.strict_utf8
                    && str::from_utf8(unescaped).is_err()
                {
                    let reason = format_args!("the string for {} is not UTF-8", field.full_name);
                    return self.cursor.fail_at(start, reason);
                }
                Ok(self.out.bytes(field, &bytes))
            }
            _ => self.number(field, start).map(|number| self.out.number(field, number)),
        }
    }

    #[inline]
    fn number(&mut self, field: &Field, start: usize) -> Result<u64> {
        let (is_negative, word) = lex::signed_word(&mut self.cursor);
        match field.kind {
            Kind::Float | Kind::Double => match lex::real(is_negative, word) {
                Some(value) if field.kind == Kind::Float => Ok((value as f32).to_bits().into()),
                Some(value) => Ok(value.to_bits()),
                None => self.wrong_value(start, "a number", field),
            },
            Kind::Bool => match (is_negative, word) {
                (false, "true" | "True" | "t" | "1") => Ok(1),
                (false, "false" | "False" | "f" | "0") => Ok(0),
                _ => self.wrong_value(start, "true or false", field),
            },
            Kind::Enum(ty) => {
                let named = ty.number_of(word).filter(|_| !is_negative);
                let number = named.or_else(|| lex::integer(is_negative, word)?.try_into().ok());
                match number.filter(|number| ty.admits(*number)) {
                    Some(number) => Ok(number as u64),
                    None => self.wrong_value(start, &format!("a value of {}", ty.full_name), field),
                }
            }
            _ => match lex::integer(is_negative, word) {
                Some(value) => self.cursor.in_range(start, field, value),
                None => self.wrong_value(start, "an integer", field),
            },
        }
    }

    #[cold]
    fn wrong_value<T>(&self, start: usize, wanted: &str, field: &Field) -> Result<T> {
        self.cursor.expected(start, format_args!("{wanted} for {}", field.full_name))
    }

    /// Reads a message in braces or angle brackets, which lies `depth` levels below the root.
    #[inline]
    fn child(&mut self, field: &Field, ty: &'static MessageType, depth: usize) -> Result<()> {
        let closer = self.opener(depth)?;
        let open = self.out.begin(field);
        let seen = self.fields(ty, closer, depth)?;
        // Other libraries always write both parts of a map entry, and TensorFlow relies on it.
        if let Shape::Map { key, value } = field.shape {
            for part in [key, value].into_iter().filter(|part| !seen.has(part)) {
                self.write_default(part, depth);
            }
        }
        self.out.end(field, open);
        Ok(())
    }

    fn write_default(&mut self, field: &Field, depth: usize) {
        if field.kind.is_number() {
            self.out.number(field, field.default_value().number());
        } else if field.kind.message().is_none() || depth < tfproto_core::MAX_DEPTH {
            self.out.bytes(field, &[]);
        }
    }

    /// Takes the symbol that opens a message, and gives the one that will close it.
    #[inline(always)]
    fn opener(&mut self, depth: usize) -> Result<Option<u8>> {
        let closer = match peek(&mut self.cursor) {
            Some(b'{') => b'}',
            Some(b'<') => b'>',
            _ => return self.cursor.expected(self.cursor.at, "\"{\""),
        };
        self.cursor.check_depth(depth)?;
        self.cursor.at += 1;
        Ok(Some(closer))
    }

    /// Reads what follows `[url]` in an `Any`.
    fn any(
        &mut self,
        any: &'static MessageType,
        url: &str,
        seen: &mut Seen,
        start: usize,
        depth: usize,
    ) -> Result<()> {
        if !super::is_type_url(url) {
            return self.cursor.fail_at(start, format_args!("{} is no valid URL", Quoted(url)));
        }
        let ty = any::resolve(self.schema, url).or_else(|why| self.cursor.fail_at(start, why))?;
        for field in any.fields() {
            if !self.leniency.merges {
                seen.refuse_repeat(field, &self.cursor, start)?;
            }
            seen.add(field);
        }
        self.out.bytes(&any.fields()[0], url.as_bytes());
        eat(&mut self.cursor, b':');
        if !self.leniency.merges {
            return self.child(&any.fields()[1], ty, depth + 1);
        }
        // The outer message holds these as bytes, so merging it will not look inside them.
        let mut inner = FieldWriter::with_capacity(0);
        inner.keeps_blanks = true;
        let outer = std::mem::replace(&mut self.out, inner);
        let closer = self.opener(depth + 1)?;
        self.fields(ty, closer, depth + 1)?;
        let inner = crate::finish(ty, std::mem::replace(&mut self.out, outer))?;
        self.out.bytes(&any.fields()[1], &inner.to_deterministic_bytes()?);
        Ok(())
    }

    /// Skips what follows the name of a field that the schema has retired.
    fn skip_field(&mut self, depth: usize) -> Result<()> {
        eat(&mut self.cursor, b':');
        if eat(&mut self.cursor, b'[') {
            return self.list(|parser| parser.skip_value(depth));
        }
        self.skip_value(depth)
    }

    fn skip_value(&mut self, depth: usize) -> Result<()> {
        match peek(&mut self.cursor) {
            Some(b'"' | b'\'') => _ = lex::string(&mut self.cursor)?,
            Some(b'{' | b'<') => {
                let closer = self.opener(depth + 1)?;
                while self.has_field(closer)? {
                    match self.cursor.byte() {
                        Some(b'[') => _ = lex::bracketed(&mut self.cursor)?,
                        _ => _ = self.name(closer)?,
                    }
                    self.skip_field(depth + 1)?;
                    self.end_field();
                }
            }
            _ if lex::signed_word(&mut self.cursor).1.is_empty() => {
                return self.cursor.expected(self.cursor.at, "a value");
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn name(&mut self, closer: Option<u8>) -> Result<&'t str> {
        match (self.cursor.take(&lex::NAME), closer.map(char::from)) {
            ("", None) => self.cursor.expected(self.cursor.at, "a field's name"),
            ("", Some(closer)) => {
                self.cursor.expected(self.cursor.at, format_args!("a field's name or \"{closer}\""))
            }
            (name, _) => Ok(name),
        }
    }
}
