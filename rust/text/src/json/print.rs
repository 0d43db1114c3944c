//! Writes ProtoJSON as Python's `json_format.MessageToJson` does, with map keys ascending.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tfproto_core::{Field, Kind, Level, MAX_DEPTH, Message, Schema, Shape, Value};

use super::{strings, value};
use crate::cursor::{Class, class};
use crate::error::{Quoted, refuse_unknown, unprintable};
use crate::output::Output;
use crate::table::{Table, WellKnown, holds_null};
use crate::{Result, any};

#[derive(Clone, Copy)]
pub struct Style {
    /// Spaces for each level, or `None` for one line with no spaces.
    pub indent: Option<u8>,
    /// Whether to fail on an unknown field instead of leaving it out.
    pub refuses_unknown: bool,
}

static PLAIN: Class = class!(b' '..=b'~', but b'"' | b'\\');

pub fn print(message: &Message, style: Style) -> Result<Vec<u8>> {
    if style.refuses_unknown {
        refuse_unknown(message, "JSON")?;
    }
    let (out, schema) = (Output::for_message(message), message.ty().schema);
    let mut printer = Printer { out, schema, style, open: 0, is_first: true };
    printer.message(message, 0)?;
    Ok(printer.out.bytes)
}

/// A member's quoted name and its colon.
pub fn label(name: &str) -> Vec<u8> {
    let mut label = vec![b'"'];
    name.chars().for_each(|character| put_character(character, &mut label));
    label.extend_from_slice(b"\":");
    label
}

fn put_character(character: char, out: &mut Vec<u8>) {
    let letter = match character {
        '"' | '\\' => character as u8,
        ' '..='~' => return out.push(character as u8),
        '\x08' => b'b',
        '\x0c' => b'f',
        '\n' => b'n',
        '\r' => b'r',
        '\t' => b't',
        _ => {
            for unit in character.encode_utf16(&mut [0; 2]) {
                out.extend_from_slice(b"\\u");
                out.extend(
                    [12, 8, 4, 0]
                        .map(|shift| b"0123456789abcdef"[usize::from(*unit >> shift & 15)]),
                );
            }
            return;
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}

struct Printer {
    out: Output,
    schema: &'static Schema,
    style: Style,
    /// How many objects and arrays are open.
    open: usize,
    /// Whether the innermost of them is still empty.
    is_first: bool,
}

impl Printer {
    fn message(&mut self, message: &Message, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return unprintable(tfproto_core::Error::TooDeep);
        }
        let (table, level) = (Table::of(message.ty()), message.level());
        if let Some(form) = table.well_known {
            return self.well_known(&level, form, depth);
        }
        self.enclosed(*b"{}", |printer| printer.members(table, &level, depth))
    }

    #[inline(always)]
    fn members(&mut self, table: &Table, level: &Level, depth: usize) -> Result<()> {
        for (field, value) in level.fields() {
            self.member(&table.json_labels[field.index])?;
            self.field(field, value, depth)?;
        }
        Ok(())
    }

    #[inline]
    fn field(&mut self, field: &Field, value: &Value, depth: usize) -> Result<()> {
        match (field.shape, value) {
            (Shape::Map { key, value: element }, Value::Map(map)) => {
                self.enclosed(*b"{}", |printer| {
                    for (name, value) in map.sorted(key.kind) {
                        printer.item()?;
                        match name {
                            Value::Bytes(text) => printer.string(key, text)?,
                            _ => printer.quoted_integer(key.kind, name.number()),
                        }
                        printer.label(b":");
                        printer.value(element, value, depth + 1)?;
                    }
                    Ok(())
                })
            }
            (Shape::Repeated, _) => self.enclosed(*b"[]", |printer| {
                for element in value.elements(field.kind) {
                    printer.item()?;
                    printer.value(field, &element, depth)?;
                }
                Ok(())
            }),
            _ => self.value(field, value, depth),
        }
    }

    fn value(&mut self, field: &Field, value: &Value, depth: usize) -> Result<()> {
        let number = value.number();
        match (value, field.kind) {
            (Value::Message(child), _) => return self.message(child, depth + 1),
            (_, Kind::String) => return self.string(field, value.bytes()),
            (_, Kind::Bytes) => return self.base64(value.bytes()),
            (_, Kind::Float | Kind::Double) => {
                self.out.real(field.kind, number, ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""])
            }
            (_, Kind::Enum(_)) if number == 0 && holds_null(field.kind) => self.out.put("null"),
            (_, Kind::Enum(ty)) => match ty.name_of(number as i32) {
                Some(name) => self.quoted(|out| out.put(name)),
                None => self.out.integer(field.kind, number),
            },
            // JavaScript would round these if they were numbers.
            (_, Kind::Int64 | Kind::UInt64 | Kind::SInt64 | Kind::Fixed64 | Kind::SFixed64) => {
                self.quoted_integer(field.kind, number)
            }
            _ => self.out.integer(field.kind, number),
        }
        Ok(())
    }

    fn well_known(&mut self, level: &Level, form: WellKnown, depth: usize) -> Result<()> {
        let (ty, fields) = (level.ty(), level.ty().fields());
        let unset = Value::unset(&fields[0]);
        let first = level.get(&fields[0]).unwrap_or(&unset);
        match form {
            WellKnown::Any => self.enclosed(*b"{}", |printer| printer.any(level, depth)),
            WellKnown::Transparent => self.field(&fields[0], first, depth),
            WellKnown::Value => match level.fields().first() {
                Some((field, number))
                    if field.index == value::NUMBER
                        && !f64::from_bits(number.number()).is_finite() =>
                {
                    unprintable(format_args!(
                        "JSON cannot hold NaN or infinity in a {}",
                        ty.full_name
                    ))
                }
                Some((field, member)) if field.index != value::NULL => {
                    self.value(field, member, depth)
                }
                _ => self.value(&fields[value::NULL], &unset, depth),
            },
            WellKnown::Timestamp | WellKnown::Duration => {
                let time =
                    (first.number() as i64, level.get(&fields[1]).map_or(0, Value::number) as i64);
                let is_timestamp = form == WellKnown::Timestamp;
                let print =
                    if is_timestamp { strings::print_timestamp } else { strings::print_duration };
                let Some(text) = print(time) else {
                    let (name, (seconds, nanos)) = (ty.full_name, time);
                    return unprintable(format_args!(
                        "{seconds} s and {nanos} ns is no valid {name}"
                    ));
                };
                self.string(&fields[0], text.as_bytes())
            }
            WellKnown::FieldMask => {
                let paths = first.elements(Kind::String).map(|path| {
                    let path = String::from_utf8_lossy(path.bytes());
                    let refuse =
                        || unprintable(format_args!("JSON cannot hold the path {}", Quoted(&path)));
                    strings::print_path(&path).map_or_else(refuse, Ok)
                });
                self.string(&fields[0], paths.collect::<Result<Vec<_>>>()?.join(",").as_bytes())
            }
        }
    }

    fn any(&mut self, any: &Level, depth: usize) -> Result<()> {
        if any.fields().is_empty() {
            return Ok(());
        }
        let (url, inner) = any::unpack(self.schema, any, depth)?;
        if self.style.refuses_unknown
            && let Some(path) = inner.first_unknown_field()?
        {
            return unprintable(format_args!(
                "JSON cannot hold the unknown field {path} in an Any of {}: use text or binary",
                inner.ty().full_name
            ));
        }
        self.member(b"\"@type\":")?;
        self.string(&any.ty().fields()[0], url.as_bytes())?;
        let table = Table::of(inner.ty());
        if table.well_known.is_none() {
            return self.members(table, &inner.level(), depth + 1);
        }
        self.member(b"\"value\":")?;
        self.message(&inner, depth + 1)
    }

    #[inline]
    fn string(&mut self, field: &Field, bytes: &[u8]) -> Result<()> {
        self.out.put("\"");
        let rest = self.out.put_plain(bytes, &PLAIN);
        if !rest.is_empty() {
            self.escape(field, rest)?;
        }
        self.out.put("\"");
        Ok(())
    }

    fn escape(&mut self, field: &Field, bytes: &[u8]) -> Result<()> {
        let Ok(mut rest) = simdutf8::basic::from_utf8(bytes) else {
            return unprintable(format_args!(
                "JSON cannot hold {}: it is not UTF-8",
                field.full_name
            ));
        };
        while let Some(character) = rest.chars().next() {
            self.out.tick()?;
            put_character(character, &mut self.out.bytes);
            let left = self.out.put_plain(&rest.as_bytes()[character.len_utf8()..], &PLAIN).len();
            rest = &rest[rest.len() - left..];
        }
        Ok(())
    }

    fn base64(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.put("\"");
        // Whole groups of three bytes need no padding, so the blocks join up.
        for block in bytes.chunks(3 * 256) {
            let start = self.out.bytes.len();
            self.out.bytes.resize(start + 4 * block.len().div_ceil(3), 0);
            _ = STANDARD.encode_slice(block, &mut self.out.bytes[start..]);
            self.out.tick()?;
        }
        self.out.put("\"");
        Ok(())
    }

    #[inline]
    fn quoted_integer(&mut self, kind: Kind, number: u64) {
        self.quoted(|out| out.integer(kind, number));
    }

    #[inline(always)]
    fn quoted(&mut self, content: impl FnOnce(&mut Output)) {
        self.out.put("\"");
        content(&mut self.out);
        self.out.put("\"");
    }

    /// Writes an object or an array around its `items`.
    #[inline(always)]
    fn enclosed(
        &mut self,
        [opener, closer]: [u8; 2],
        items: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.out.put([opener]);
        (self.open, self.is_first) = (self.open + 1, true);
        items(self)?;
        self.open -= 1;
        if !std::mem::take(&mut self.is_first) {
            self.new_line();
        }
        self.out.put([closer]);
        Ok(())
    }

    #[inline(always)]
    fn member(&mut self, label: &[u8]) -> Result<()> {
        self.item().map(|()| self.label(label))
    }

    #[inline(always)]
    fn label(&mut self, label: &[u8]) {
        self.out.put(label);
        if self.style.indent.is_some() {
            self.out.put(" ");
        }
    }

    #[inline(always)]
    fn item(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_first) {
            self.out.put(",");
        }
        self.new_line();
        self.out.tick()
    }

    #[inline(always)]
    fn new_line(&mut self) {
        if let Some(indent) = self.style.indent {
            self.out.put("\n");
            self.out.spaces(self.open * usize::from(indent));
        }
    }
}
