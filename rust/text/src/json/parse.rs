//! Reads ProtoJSON.

use std::borrow::Cow;

use tfproto_core::message::FieldWriter;
use tfproto_core::{Field, Kind, Message, MessageType, Schema, Shape};

use super::lex::{self, Items};
use super::scalars::Token;
use super::{bytes, strings, value};
use crate::cursor::{Cursor, WORD};
use crate::error::Quoted;
use crate::seen::Seen;
use crate::spellings::{Spellings, WellKnown, holds_null};
use crate::{Result, any};

const TYPE_KEY: &str = "@type";

/// Reads UTF-8 `input` as a message of type `ty`. `ignore_unknown` skips the names of fields and of
/// enum values that the schema lacks.
pub fn parse(
    ty: &'static MessageType,
    input: &[u8],
    ignore_unknown: bool,
) -> Result<Message<'static>> {
    let mut parser = Parser {
        cursor: Cursor::new(ty, input)?,
        out: FieldWriter::with_capacity(input.len() / 3),
        schema: ty.schema,
        ignore_unknown,
        keys: Vec::new(),
        decoded: Vec::new(),
    };
    parser.message(ty, 0)?;
    if parser.cursor.skip_blanks().is_some() {
        return parser.cursor.expected(parser.cursor.at, "the end of the input");
    }
    crate::finish(ty, parser.out)
}

struct Parser<'t> {
    cursor: Cursor<'t>,
    out: FieldWriter,
    schema: &'static Schema,
    ignore_unknown: bool,
    /// The keys of the maps that are open, as a number or a string, and where each stands.
    keys: Vec<((u64, Cow<'t, str>), usize)>,
    /// Room for one bytes value.
    decoded: Vec<u8>,
}

impl<'t> Parser<'t> {
    /// Reads a message that lies `depth` levels below the root.
    #[inline]
    fn message(&mut self, ty: &'static MessageType, depth: usize) -> Result<()> {
        self.cursor.check_depth(depth)?;
        let table = Spellings::of(ty);
        match table.well_known {
            None => self.object(ty, table, None, depth),
            Some(form) => self.well_known(ty, form, depth),
        }
    }

    /// Reads fields. The member that starts at `type_key` belongs to an `Any`, and is skipped.
    fn object(
        &mut self,
        ty: &'static MessageType,
        table: &Spellings,
        type_key: Option<usize>,
        depth: usize,
    ) -> Result<()> {
        let mut members = Items::open(&mut self.cursor, b'{', ty.full_name)?;
        let mut seen = Seen::default();
        while members.next(&mut self.cursor)? {
            let start = self.cursor.at;
            let name = lex::key(&mut self.cursor)?;
            let Some(field) = table.by_json_name.get(&*name) else {
                self.skip_member(ty, &name, start, type_key)?;
                continue;
            };
            seen.refuse_repeat(field, &self.cursor, start)?;
            seen.add(field);
            let is_null = self.cursor.skip_blanks() == Some(b'n')
                && !(field.is_singular() && holds_null(field.kind))
                && lex::eat_null(&mut self.cursor);
            if !is_null {
                seen.claim_oneof(field, &self.cursor, start)?;
                self.field(field, depth)?;
            }
        }
        Ok(())
    }

    fn skip_member(
        &mut self,
        ty: &MessageType,
        name: &str,
        start: usize,
        type_key: Option<usize>,
    ) -> Result<()> {
        if !self.ignore_unknown && type_key != Some(start) {
            return self.cursor.no_such_field(start, ty, name);
        }
        lex::skip_value(&mut self.cursor, 0)
    }

    #[inline]
    fn field(&mut self, field: &Field, depth: usize) -> Result<()> {
        match field.shape {
            Shape::Singular => _ = self.value(field, depth)?,
            Shape::Repeated => {
                let mut elements = Items::open(&mut self.cursor, b'[', &field.full_name)?;
                while elements.next(&mut self.cursor)? {
                    self.value(field, depth)?;
                }
            }
            Shape::Map { key, value } => self.map(field, key, value, depth + 1)?,
        }
        Ok(())
    }

    /// Reads one value. Gives `false` for the name of an enum value that was ignored.
    fn value(&mut self, field: &Field, depth: usize) -> Result<bool> {
        if let Kind::Message(ty) = field.kind {
            let open = self.out.begin(field);
            self.message(ty, depth + 1)?;
            self.out.end(field, open);
            return Ok(true);
        }
        let (is_quoted, start) = (self.cursor.skip_blanks() == Some(b'"'), self.cursor.at);
        let text =
            if is_quoted { lex::string(&mut self.cursor)? } else { self.cursor.take(&WORD).into() };
        let token = Token { text: &text, is_quoted, start };
        match field.kind {
            Kind::String if is_quoted => self.out.bytes(field, text.as_bytes()),
            Kind::Bytes if is_quoted && bytes::decode(&text, &mut self.decoded) => {
                self.out.bytes(field, &self.decoded)
            }
            Kind::String | Kind::Bytes => return token.wrong(field, &self.cursor),
            _ => match token.number(field, &self.cursor)? {
                Some(number) => self.out.number(field, number),
                None if self.ignore_unknown => return Ok(false),
                None => return token.wrong(field, &self.cursor),
            },
        };
        Ok(true)
    }

    /// Reads a map whose entries lie at `depth`.
    fn map(&mut self, field: &Field, key: &Field, value: &Field, depth: usize) -> Result<()> {
        let mut members = Items::open(&mut self.cursor, b'{', &field.full_name)?;
        let first = self.keys.len();
        while members.next(&mut self.cursor)? {
            self.cursor.check_depth(depth)?;
            let (start, open) = (self.cursor.at, self.out.begin(field));
            let text = lex::key(&mut self.cursor)?;
            let identity = if key.kind == Kind::String {
                self.out.bytes(key, text.as_bytes());
                (0, text)
            } else {
                let token = Token { text: &text, is_quoted: false, start };
                let number = token.number(key, &self.cursor)?.unwrap_or_default();
                self.out.number(key, number);
                (number, Cow::default())
            };
            self.keys.push((identity, start));
            if self.value(value, depth)? {
                self.out.end(field, open)
            } else {
                self.out.cancel(open)
            }
        }
        let keys = &mut self.keys[first..];
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let reason = format_args!("this key of {} is given twice", field.full_name);
            return self.cursor.fail_at(pair[1].1, reason);
        }
        self.keys.truncate(first);
        Ok(())
    }

    fn well_known(
        &mut self,
        ty: &'static MessageType,
        form: WellKnown,
        depth: usize,
    ) -> Result<()> {
        let (fields, first) = (ty.fields(), self.cursor.skip_blanks());
        match form {
            WellKnown::Any => self.any(ty, depth),
            WellKnown::Transparent => self.field(&fields[0], depth),
            WellKnown::Value => {
                let member = match first {
                    Some(b'n') => value::NULL,
                    Some(b'"') => value::STRING,
                    Some(b't' | b'f') => value::BOOL,
                    Some(b'{') => value::STRUCT,
                    Some(b'[') => value::LIST,
                    _ => value::NUMBER,
                };
                self.field(&fields[member], depth)
            }
            WellKnown::Timestamp | WellKnown::Duration => {
                let (seconds, nanos) = if form == WellKnown::Timestamp {
                    self.string_as(
                        "a time such as \"2024-01-31T12:00:00Z\"",
                        strings::parse_timestamp,
                    )?
                } else {
                    self.string_as("a duration such as \"1.5s\"", strings::parse_duration)?
                };
                self.out.number(&fields[0], seconds as u64);
                self.out.number(&fields[1], nanos as u64);
                Ok(())
            }
            WellKnown::FieldMask => {
                let paths = self.string_as("paths in camel case", strings::parse_path)?;
                for path in paths.split(',').filter(|_| !paths.is_empty()) {
                    self.out.bytes(&fields[0], path.as_bytes());
                }
                Ok(())
            }
        }
    }

    fn string_as<T>(&mut self, wanted: &str, read: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let (first, start) = (self.cursor.skip_blanks(), self.cursor.at);
        let value = if first == Some(b'"') { read(&lex::string(&mut self.cursor)?) } else { None };
        value.map_or_else(|| self.cursor.expected(start, wanted), Ok)
    }

    fn any(&mut self, any: &'static MessageType, depth: usize) -> Result<()> {
        let start = self.cursor.at;
        let Some((type_key, url)) = self.find_type(any)? else { return Ok(()) };
        let ty =
            any::resolve(self.schema, &url).or_else(|why| self.cursor.fail_at(type_key, why))?;
        self.cursor.at = start;
        self.cursor.check_depth(depth + 1)?;
        self.out.bytes(&any.fields()[0], url.as_bytes());
        let open = self.out.begin(&any.fields()[1]);
        match Spellings::of(ty) {
            table @ Spellings { well_known: None, .. } => {
                self.object(ty, table, Some(type_key), depth + 1)?
            }
            _ => self.wrapped(any, ty, type_key, depth + 1)?,
        }
        self.out.end(&any.fields()[1], open);
        Ok(())
    }

    /// Looks through an `Any` for its URL, which may come last. Gives `None` after an empty one.
    fn find_type(&mut self, any: &MessageType) -> Result<Option<(usize, String)>> {
        let start = self.cursor.at;
        let (mut members, mut is_empty) =
            (Items::open(&mut self.cursor, b'{', any.full_name)?, true);
        while members.next(&mut self.cursor)? {
            let key = self.cursor.at;
            if lex::key(&mut self.cursor)? == TYPE_KEY {
                return self.string_as("a type's URL", |url| Some(Some((key, url.to_owned()))));
            }
            lex::skip_value(&mut self.cursor, 0)?;
            is_empty = false;
        }
        if is_empty {
            return Ok(None);
        }
        self.cursor.fail_at(start, format_args!("an Any has no {}", Quoted(TYPE_KEY)))
    }

    /// Reads an `Any` that holds a well-known type, which stands under the key `value`.
    fn wrapped(
        &mut self,
        any: &'static MessageType,
        ty: &'static MessageType,
        type_key: usize,
        depth: usize,
    ) -> Result<()> {
        let mut members = Items::open(&mut self.cursor, b'{', any.full_name)?;
        let (value, mut seen) = (&any.fields()[1], Seen::default());
        while members.next(&mut self.cursor)? {
            let start = self.cursor.at;
            let name = lex::key(&mut self.cursor)?;
            if name != value.name {
                self.skip_member(any, &name, start, Some(type_key))?;
                continue;
            }
            seen.refuse_repeat(value, &self.cursor, start)?;
            seen.add(value);
            self.message(ty, depth)?;
        }
        if seen.has(value) {
            return Ok(());
        }
        self.cursor.fail_at(type_key, format_args!("an Any of {} has no \"value\"", ty.full_name))
    }
}
