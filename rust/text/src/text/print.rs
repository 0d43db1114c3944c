//! Writes the text format as Python's `text_format.MessageToString` does.

use tfproto_core::wire::{self, Payload, Records};
use tfproto_core::{Field, Kind, Level, MAX_DEPTH, Message, Schema, Shape, Value};

use crate::cursor::{Class, class};
use crate::error::refuse_unknown;
use crate::output::Output;
use crate::table::{Table, WellKnown};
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

static PLAIN: Class = class!(b' '..=b'~', but b'"' | b'\'' | b'\\');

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
    printer.fields(message, 0)?;
    Ok(printer.out.bytes)
}

struct Printer {
    out: Output,
    schema: &'static Schema,
    unknown: Unknown,
}

impl Printer {
    fn fields(&mut self, message: &Message, depth: usize) -> Result<()> {
        if message.size() == 0 {
            return Ok(());
        }
        let (table, level) = (Table::of(message.ty()), message.level());
        if table.well_known != Some(WellKnown::Any) || !self.expand(&level, depth)? {
            for (field, value) in level.fields() {
                let label = &table.text_labels[field.index];
                match field.shape {
                    Shape::Singular => self.field(field, label, value, depth)?,
                    Shape::Repeated => {
                        for element in value.elements(field.kind) {
                            self.field(field, label, &element, depth)?;
                        }
                    }
                    Shape::Map { key, value: element } => {
                        self.map([key, element], label, value, depth)?
                    }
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
    fn field(&mut self, field: &Field, label: &[u8], value: &Value, depth: usize) -> Result<()> {
        self.start_line(label, depth)?;
        match (value, field.kind) {
            (Value::Message(child), _) => return self.body(child, depth),
            (Value::Bytes(bytes), kind) => self.string(bytes, kind == Kind::String)?,
            (_, Kind::Float | Kind::Double) => {
                self.out.real(field.kind, value.number(), ["nan", "inf", "-inf"])
            }
            (_, Kind::Enum(ty)) => match ty.name_of(value.number() as i32) {
                Some(name) => self.out.put(name),
                None => self.out.integer(field.kind, value.number()),
            },
            _ => self.out.integer(field.kind, value.number()),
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
    #[inline]
    fn body(&mut self, child: &Message, depth: usize) -> Result<()> {
        self.fields(child, depth + 1)?;
        self.start_line("}\n", depth)
    }

    fn map(&mut self, parts: [&Field; 2], label: &[u8], map: &Value, depth: usize) -> Result<()> {
        let Value::Map(map) = map else { return Ok(()) };
        let labels = &Table::of(parts[0].owner).text_labels;
        for (key, value) in map.sorted(parts[0].kind) {
            self.start_line(label, depth)?;
            for (field, part) in [(parts[0], key), (parts[1], value)] {
                // An entry on the last level came without its message, which would not fit.
                let fits = depth + 1 < MAX_DEPTH || part.message().is_none();
                if fits && (field.has_presence || !part.is_blank()) {
                    self.field(field, &labels[field.index], part, depth + 1)?;
                }
            }
            self.start_line("}\n", depth)?;
        }
        Ok(())
    }

    /// Writes the message inside an `Any`, if the text could be read back. Says whether it did.
    fn expand(&mut self, any: &Level, depth: usize) -> Result<bool> {
        let (url, inner) = match any::unpack(self.schema, any, depth) {
            Err(error) if matches!(*error, Error::Unprintable(_)) => return Ok(false),
            unpacked => unpacked?,
        };
        if !super::is_type_url(url)
            || self.unknown == Unknown::Refuse && inner.first_unknown_field()?.is_some()
        {
            return Ok(false);
        }
        self.start_line(format!("[{url}] {{\n"), depth)?;
        self.body(&inner, depth).map(|()| true)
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
        for (number, payload) in Records(encoded) {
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
