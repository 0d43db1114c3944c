//! Writes ProtoJSON as Python's `json_format.MessageToJson` does, with map keys ascending.

use tfproto_core::message::flat::{Flat, Item};
use tfproto_core::{Field, Kind, MAX_DEPTH, Message, MessageType, Schema, Shape};

use super::{strings, value};
use crate::cursor::{ByteSet, byte_set};
use crate::error::{Quoted, refuse_unknown, unprintable};
use crate::output::Output;
use crate::spellings::{Spellings, WellKnown, holds_null};
use crate::{Result, any};

#[derive(Clone, Copy)]
pub struct Style {
    /// Spaces for each level, or `None` for one line with no spaces.
    pub indent: Option<u8>,
    /// Whether to fail on an unknown field instead of leaving it out.
    pub refuses_unknown: bool,
    /// Whether keys are the names in the .proto file.
    pub proto_names: bool,
}

static PLAIN: ByteSet = byte_set!(b' '..=b'~', but b'"' | b'\\');

pub fn print(message: &Message, style: Style) -> Result<Vec<u8>> {
    if style.refuses_unknown {
        refuse_unknown(message, "JSON")?;
    }
    let (out, schema) = (Output::for_message(message), message.ty().schema);
    let mut printer = Printer { out, schema, style, open: 0, is_first: true };
    printer.message(message.ty(), &message.contiguous()?, 0)?;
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
    fn message(&mut self, ty: &'static MessageType, bytes: &[u8], depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return unprintable(tfproto_core::Error::TooDeep);
        }
        let mut spare = Vec::new();
        let (table, mut level) = (Spellings::of(ty), Flat::default());
        level.read(ty, bytes, &mut spare)?;
        if let Some(form) = table.well_known {
            return self.well_known(ty, &level, form, depth);
        }
        self.open(b'{');
        self.members(table, &level, depth).map(|()| self.close(b'}'))
    }

    #[inline(always)]
    fn members(&mut self, table: &Spellings, level: &Flat, depth: usize) -> Result<()> {
        for (field, items) in level.fields() {
            self.next_item()?;
            let labels =
                if self.style.proto_names { &table.proto_labels } else { &table.json_labels };
            self.out.label(&labels[field.index]);
            self.after_colon();
            self.field(field, items, depth)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self, field: &'static Field, items: &[Item], depth: usize) -> Result<()> {
        match field.shape {
            Shape::Singular => {
                self.value(field, items.first().unwrap_or(&Item::blank(field)), depth)
            }
            Shape::Repeated => {
                self.open(b'[');
                for item in items {
                    item.try_for_each(|item| {
                        self.next_item()?;
                        self.value(field, item, depth)
                    })?;
                }
                self.close(b']');
                Ok(())
            }
            Shape::Map { key, value } => self.map(key, value, items, depth + 1),
        }
    }

    fn map(&mut self, key: &Field, value: &Field, items: &[Item], depth: usize) -> Result<()> {
        self.open(b'{');
        for [name, element] in items.as_chunks().0 {
            self.next_item()?;
            match key.kind {
                Kind::String => self.string(key, name.bytes)?,
                kind => self.quoted_integer(kind, name.number),
            }
            self.out.put(":");
            self.after_colon();
            self.value(value, element, depth)?;
        }
        self.close(b'}');
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, field: &Field, item: &Item, depth: usize) -> Result<()> {
        match field.kind {
            Kind::Message(ty) => self.message(ty, item.bytes, depth + 1),
            Kind::String => self.string(field, item.bytes),
            Kind::Bytes => self.base64(item.bytes),
            kind => {
                self.number(kind, item.number);
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn number(&mut self, kind: Kind, number: u64) {
        match kind {
            Kind::Float | Kind::Double => {
                self.out.real(kind, number, ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""])
            }
            Kind::Enum(_) if number == 0 && holds_null(kind) => self.out.put("null"),
            Kind::Enum(ty) => match ty.name_of(number as i32) {
                Some(name) => {
                    self.out.put("\"");
                    self.out.put(name);
                    self.out.put("\"");
                }
                None => self.out.integer(kind, number),
            },
            // JavaScript would round these if they were numbers.
            Kind::Int64 | Kind::UInt64 | Kind::SInt64 | Kind::Fixed64 | Kind::SFixed64 => {
                self.quoted_integer(kind, number)
            }
            _ => self.out.integer(kind, number),
        }
    }

    #[inline(never)]
    fn well_known(
        &mut self,
        ty: &'static MessageType,
        level: &Flat,
        form: WellKnown,
        depth: usize,
    ) -> Result<()> {
        let (name, fields) = (ty.full_name, ty.fields());
        match form {
            WellKnown::Any => {
                self.open(b'{');
                self.any(&fields[0], level, depth).map(|()| self.close(b'}'))
            }
            WellKnown::Transparent => self.field(&fields[0], level.get(&fields[0]), depth),
            WellKnown::Value => match level.fields().next() {
                Some((field, [item]))
                    if field.index == value::NUMBER && !f64::from_bits(item.number).is_finite() =>
                {
                    unprintable(format_args!("JSON cannot hold NaN or infinity in a {name}"))
                }
                Some((field, [item])) if field.index != value::NULL => {
                    self.value(field, item, depth)
                }
                _ => self.field(&fields[value::NULL], &[], depth),
            },
            WellKnown::Timestamp | WellKnown::Duration => {
                let part =
                    |at: usize| level.get(&fields[at]).first().map_or(0, |item| item.number as i64);
                let (seconds, nanos) = (part(0), part(1));
                let text = match form {
                    WellKnown::Timestamp => strings::print_timestamp((seconds, nanos)),
                    _ => strings::print_duration((seconds, nanos)),
                };
                match text {
                    Some(text) => self.string(&fields[0], text.as_bytes()),
                    None => {
                        unprintable(format_args!("{seconds} s and {nanos} ns is no valid {name}"))
                    }
                }
            }
            WellKnown::FieldMask => {
                let items = level.get(&fields[0]);
                let paths = items.iter().map(|item| {
                    let path = String::from_utf8_lossy(item.bytes);
                    let refuse =
                        || unprintable(format_args!("JSON cannot hold the path {}", Quoted(&path)));
                    // One empty path would read back as none.
                    let is_lost = path.is_empty() && items.len() == 1;
                    strings::print_path(&path).filter(|_| !is_lost).map_or_else(refuse, Ok)
                });
                self.string(&fields[0], paths.collect::<Result<Vec<_>>>()?.join(",").as_bytes())
            }
        }
    }

    fn any(&mut self, type_url: &Field, any: &Flat, depth: usize) -> Result<()> {
        if any.fields().next().is_none() {
            return Ok(());
        }
        let (url, ty, bytes) = any::unpack(self.schema, any, depth)?;
        if self.style.refuses_unknown
            && let Some(path) = any::first_unknown_field(ty, bytes)?
        {
            return unprintable(format_args!(
                "JSON cannot hold the unknown field {path} in an Any of {}: use text or binary",
                ty.full_name
            ));
        }
        self.member("\"@type\":")?;
        self.string(type_url, url.as_bytes())?;
        let table = Spellings::of(ty);
        if table.well_known.is_some() {
            self.member("\"value\":")?;
            return self.message(ty, bytes, depth + 1);
        }
        let mut spare = Vec::new();
        let mut level = Flat::default();
        level.read(ty, bytes, &mut spare)?;
        self.members(table, &level, depth + 1)
    }

    #[inline(always)]
    fn string(&mut self, field: &Field, bytes: &[u8]) -> Result<()> {
        self.out.put("\"");
        let rest = self.out.put_plain(bytes, &PLAIN);
        if !rest.is_empty() {
            self.escape(field, rest)?;
        }
        self.out.put("\"");
        Ok(())
    }

    #[inline(never)]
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

    #[inline(never)]
    fn base64(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.put("\"");
        // Whole groups of three bytes need no padding, so the blocks join up.
        for block in bytes.chunks(3 << 10) {
            super::bytes::encode(block, &mut self.out.bytes);
            self.out.tick()?;
        }
        self.out.put("\"");
        Ok(())
    }

    #[inline(always)]
    fn quoted_integer(&mut self, kind: Kind, number: u64) {
        self.out.put("\"");
        self.out.integer(kind, number);
        self.out.put("\"");
    }

    #[inline(always)]
    fn open(&mut self, opener: u8) {
        self.out.put([opener]);
        (self.open, self.is_first) = (self.open + 1, true);
    }

    #[inline(always)]
    fn close(&mut self, closer: u8) {
        self.open -= 1;
        if !std::mem::take(&mut self.is_first) {
            self.new_line();
        }
        self.out.put([closer]);
    }

    fn member(&mut self, label: &str) -> Result<()> {
        self.next_item()?;
        self.out.put(label);
        self.after_colon();
        Ok(())
    }

    #[inline(always)]
    fn after_colon(&mut self) {
        if self.style.indent.is_some() {
            self.out.put(" ");
        }
    }

    #[inline(always)]
    fn next_item(&mut self) -> Result<()> {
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
