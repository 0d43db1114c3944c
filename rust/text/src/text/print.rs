//! Writes the text format as Python's `text_format.MessageToString` does.

use tfproto_core::message::flat::{Flat, Item};
use tfproto_core::wire::{self, Payload, WireRecords};
use tfproto_core::{Field, Kind, MAX_DEPTH, Message, MessageType, Schema, Shape};

use crate::cursor::{ByteSet, byte_set};
use crate::error::refuse_unknown;
use crate::output::{Label, Output};
use crate::spellings::{Spellings, WellKnown};
use crate::{Error, Result, any};

/// What to do with fields that the schema lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    /// Print them by number on comment lines, so that the text can be read again.
    Comments,
    /// Print them by number.
    Fields,
    /// Fail. An `Any` that holds some is printed as bytes, which keeps them.
    Refuse,
}

static PLAIN: ByteSet = byte_set!(b' '..=b'~', but b'"' | b'\'' | b'\\');

/// Each byte's spelling in a string, and the length of that.
static ESCAPES: [([u8; 4], u8); 256] = {
    let (mut escapes, mut at) = ([([0; 4], 0); 256], 0);
    while at < 256 {
        let byte = at as u8;
        escapes[at] = match byte {
            b'\t' => (*b"\\t  ", 2),
            b'\n' => (*b"\\n  ", 2),
            b'\r' => (*b"\\r  ", 2),
            b'"' | b'\'' | b'\\' => ([b'\\', byte, 0, 0], 2),
            b' '..=b'~' => ([byte; 4], 1),
            _ => ([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)], 4),
        };
        at += 1;
    }
    escapes
};

pub fn print(message: &Message, unknown: Unknown) -> Result<Vec<u8>> {
    if unknown == Unknown::Refuse {
        refuse_unknown(message, "text")?;
    }
    let mut printer =
        Printer { out: Output::for_message(message), schema: message.ty().schema, unknown };
    printer.fields(message.ty(), &message.contiguous()?, 0)?;
    Ok(printer.out.bytes)
}

struct Printer {
    out: Output,
    schema: &'static Schema,
    unknown: Unknown,
}

impl Printer {
    fn fields(&mut self, ty: &'static MessageType, bytes: &[u8], depth: usize) -> Result<()> {
        let mut spare = Vec::new();
        let (table, mut level) = (Spellings::of(ty), Flat::default());
        level.read(ty, bytes, &mut spare)?;
        if table.well_known != Some(WellKnown::Any) || !self.expand(&level, depth)? {
            for (field, items) in level.fields() {
                let label = &table.text_labels[field.index];
                if let Shape::Map { key, value } = field.shape {
                    self.map([key, value], label, items, depth)?;
                    continue;
                }
                for item in items {
                    item.try_for_each(|item| self.field(field.kind, label, item, depth))?;
                }
            }
        }
        if level.unknown().is_empty() {
            Ok(())
        } else {
            self.unknown(level.unknown(), depth, depth)
        }
    }

    #[inline]
    fn field(&mut self, kind: Kind, label: &Label, item: &Item, depth: usize) -> Result<()> {
        self.start_line("", depth)?;
        self.out.label(label);
        match kind {
            Kind::Message(ty) => return self.body(ty, item.bytes, depth),
            Kind::String | Kind::Bytes => self.string(item.bytes, matches!(kind, Kind::String))?,
            Kind::Float | Kind::Double => self.out.real(kind, item.number, ["nan", "inf", "-inf"]),
            Kind::Enum(ty) => match ty.name_of(item.number as i32) {
                Some(name) => self.out.put(name),
                None => self.out.integer(kind, item.number),
            },
            _ => self.out.integer(kind, item.number),
        }
        self.out.put("\n");
        Ok(())
    }

    #[inline(always)]
    fn start_line(&mut self, text: impl AsRef<[u8]>, depth: usize) -> Result<()> {
        self.out.spaces(2 * depth);
        self.out.put(text);
        self.out.tick()
    }

    /// Writes a child's fields, and the brace that closes it.
    #[inline(always)]
    fn body(&mut self, ty: &'static MessageType, bytes: &[u8], depth: usize) -> Result<()> {
        self.fields(ty, bytes, depth + 1)?;
        self.start_line("}\n", depth)
    }

    fn map(
        &mut self,
        parts: [&Field; 2],
        label: &Label,
        items: &[Item],
        depth: usize,
    ) -> Result<()> {
        let labels = &Spellings::of(parts[0].owner).text_labels;
        for entry in items.chunks(2) {
            self.start_line("", depth)?;
            self.out.label(label);
            for (field, item) in parts.iter().zip(entry) {
                // An entry on the last level came without its message, which would not fit.
                let fits = depth + 1 < MAX_DEPTH || field.kind.message().is_none();
                if fits && (field.has_presence || !item.is_blank()) {
                    self.field(field.kind, &labels[field.index], item, depth + 1)?;
                }
            }
            self.start_line("}\n", depth)?;
        }
        Ok(())
    }

    /// Writes the message inside an `Any`, if the text could be read back. Says whether it did.
    #[inline(never)]
    fn expand(&mut self, any: &Flat, depth: usize) -> Result<bool> {
        let (url, ty, bytes) = match any::unpack(self.schema, any, depth) {
            Err(error) if matches!(*error, Error::Unprintable(_)) => return Ok(false),
            unpacked => unpacked?,
        };
        if !super::is_type_url(url)
            || self.unknown == Unknown::Refuse && any::first_unknown_field(ty, bytes)?.is_some()
        {
            return Ok(false);
        }
        self.start_line(format!("[{url}] {{\n"), depth)?;
        self.body(ty, bytes, depth).map(|()| true)
    }

    /// Writes a quoted string. With `is_text`, valid UTF-8 above ASCII stands as it is.
    #[inline]
    fn string(&mut self, bytes: &[u8], is_text: bool) -> Result<()> {
        self.out.put("\"");
        let rest = self.out.put_plain(bytes, &PLAIN);
        if !rest.is_empty() && is_text {
            for chunk in rest.utf8_chunks() {
                self.escape::<true>(chunk.valid().as_bytes())?;
                self.escape::<false>(chunk.invalid())?;
            }
        } else if !rest.is_empty() {
            self.escape::<false>(rest)?;
        }
        self.out.put("\"");
        Ok(())
    }

    /// Takes no branch for a byte, since a tensor's bytes are as good as random.
    fn escape<const KEEPS_HIGH: bool>(&mut self, bytes: &[u8]) -> Result<()> {
        for block in bytes.chunks(64) {
            let (mut spelled, mut len) = ([0; 256 + 4], 0);
            for &byte in block {
                let (text, width) = if KEEPS_HIGH && byte >= 0x80 {
                    ([byte; 4], 1)
                } else {
                    ESCAPES[usize::from(byte)]
                };
                spelled[len % 256..][..4].copy_from_slice(&text);
                len += usize::from(width);
            }
            self.out.put(&spelled[..len]);
            self.out.tick()?;
        }
        Ok(())
    }

    /// Writes fields that lie at `depth`, inside the known message at `known_depth`.
    #[cold]
    fn unknown(&mut self, encoded: &[u8], known_depth: usize, depth: usize) -> Result<()> {
        let start_line = |printer: &mut Self, text: &str| {
            let mark = if printer.unknown == Unknown::Fields { "" } else { "# " };
            printer.start_line(mark, known_depth)?;
            printer.start_line(text, depth - known_depth)
        };
        self.out.count_scan(encoded.len());
        for (number, payload) in WireRecords(encoded) {
            start_line(self, itoa::Buffer::new().format(number))?;
            let value = match payload {
                Payload::Delimited(body) | Payload::Group(body)
                    if depth < MAX_DEPTH && is_message(body) =>
                {
                    self.out.put(" {\n");
                    self.unknown(body, known_depth, depth + 1)?;
                    start_line(self, "}\n")?;
                    continue;
                }
                Payload::Delimited(bytes) | Payload::Group(bytes) => Err(bytes),
                Payload::Varint(value) | Payload::Fixed64(value) => Ok(value),
                Payload::Fixed32(value) => Ok(value.into()),
            };
            self.out.put(": ");
            match value {
                Ok(number) => self.out.integer(Kind::UInt64, number),
                Err(bytes) => self.string(bytes, false)?,
            }
            self.out.put("\n");
        }
        Ok(())
    }
}

/// Whether bytes of an unknown type can be read as fields.
fn is_message(mut bytes: &[u8]) -> bool {
    while !bytes.is_empty() {
        let key = wire::key(&mut bytes);
        if key.and_then(|(number, wire)| wire::payload(number, wire, &mut bytes)).is_err() {
            return false;
        }
    }
    true
}
