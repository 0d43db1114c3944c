//! `repr`: the constructor call, with long values shortened.

use pyo3::prelude::*;
use tfproto_core::{Chunk, Field, Kind, Message, Shape, Value};

use crate::convert::{datum_to_python, scalar_to_python, unknown};
use crate::raw::{Class, Member, PyMessage};
use crate::runtime::errors::OrRaise;
use crate::schema::names::UNKNOWN_FIELDS;

const SHOWN_BYTES: usize = 80;
const SHOWN_ELEMENTS: usize = 8;
/// Once the text is this long, each open message and container ends with an ellipsis.
const SHOWN_TEXT: usize = 1500;

struct Printer<'py> {
    py: Python<'py>,
    out: String,
}

impl Printer<'_> {
    fn message(&mut self, class: &'static Class, message: &Message<'_>) -> PyResult<()> {
        let level = message.level().or_raise()?;
        self.out.extend([class.qualname(), "("]);
        self.separated(level.fields().iter(), usize::MAX, |this, (field, value)| {
            let member = &class.members[field.index];
            let (before, between, after) =
                if field.is_extension { ("**{'", "': ", "}") } else { ("", "=", "") };
            this.out.extend([before, &member.name, between]);
            this.field(member, value)?;
            this.out.push_str(after);
            Ok(())
        })?;
        if !level.unknown().is_empty() {
            let comma = if level.fields().is_empty() { "" } else { ", " };
            let fields = unknown::to_python(self.py, level.unknown())?;
            let text = if level.unknown().len() > SHOWN_BYTES {
                "...".into()
            } else {
                fields.repr()?.to_string()
            };
            self.out.extend([comma, UNKNOWN_FIELDS, "=", &text]);
        }
        self.out.push(')');
        Ok(())
    }

    fn field(&mut self, member: &Member, value: &Value<'_>) -> PyResult<()> {
        match member.field.shape {
            Shape::Singular => return self.element(member, value),
            Shape::Repeated => {
                self.out.push('[');
                let elements = value.elements(member.field.kind);
                self.separated(elements, SHOWN_ELEMENTS, |this, element| {
                    this.element(member, &element)
                })?;
                self.out.push(']');
            }
            Shape::Map { key: key_field, .. } => {
                self.out.push('{');
                self.separated(value.entries().iter(), SHOWN_ELEMENTS, |this, (key, value)| {
                    this.plain(key_field, key)?;
                    this.out.push_str(": ");
                    this.element(member, value)
                })?;
                self.out.push('}');
            }
        }
        Ok(())
    }

    fn element(&mut self, member: &Member, value: &Value<'_>) -> PyResult<()> {
        let field = member.field.element();
        match (value, field.kind) {
            (Value::Message(child), _) => self.message(member.child(self.py, child.ty())?, child),
            (_, Kind::Enum(_)) => self.object(&scalar_to_python(self.py, member, value.datum())?),
            _ => self.plain(field, value),
        }
    }

    fn plain(&mut self, field: &Field, value: &Value<'_>) -> PyResult<()> {
        let bytes = value.bytes();
        if bytes.len() <= SHOWN_BYTES {
            return self.object(&datum_to_python(self.py, field.kind, value.datum())?);
        }
        let is_inside_character =
            |at: &usize| field.kind == Kind::String && bytes[*at] & 0xc0 == 0x80;
        let cut = (0..SHOWN_BYTES).rev().find(|at| !is_inside_character(at)).unwrap_or(0);
        self.plain(field, &Value::Bytes(Chunk::borrowed(&bytes[..cut])))?;
        self.out += &format!("...<{} bytes>", bytes.len());
        Ok(())
    }

    fn object(&mut self, object: &Bound<'_, PyAny>) -> PyResult<()> {
        self.out += object.repr()?.to_str()?;
        Ok(())
    }

    fn separated<T>(
        &mut self,
        mut items: impl Iterator<Item = T>,
        limit: usize,
        mut print: impl FnMut(&mut Self, T) -> PyResult<()>,
    ) -> PyResult<()> {
        let mut shown = 0;
        while let Some(item) = items.next() {
            self.out.push_str(if shown == 0 { "" } else { ", " });
            if shown == limit || self.out.len() > SHOWN_TEXT {
                self.out += &format!("...<{} more>", 1 + items.count());
                break;
            }
            print(self, item)?;
            shown += 1;
        }
        Ok(())
    }
}

#[pymethods]
impl PyMessage {
    pub fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let mut printer = Printer { py, out: String::new() };
        printer.message(self.class(), self.view())?;
        Ok(printer.out)
    }
}
