//! Paths to values, shown as `node[3].attr["T"]`.

use std::fmt;

use crate::{Field, Kind, Value};

/// A key from the input is cut to this many bytes when shown.
const KEY_LIMIT: usize = 200;

#[derive(Clone, Default)]
pub struct Path<'a>(pub Vec<Segment<'a>>);

#[derive(Clone)]
pub enum Segment<'a> {
    Field(&'static Field),
    /// A field that the type does not know, by number.
    Unknown(u32),
    /// An element of a repeated field. A negative index counts from the end.
    Index(isize),
    Key(Kind, Value<'a>),
    /// Every element of a repeated field, or every value of a map.
    Each,
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, segment) in self.0.iter().enumerate() {
            let dot = if at == 0 { "" } else { "." };
            match segment {
                Segment::Field(field) if field.is_extension => {
                    write!(f, "{dot}({})", field.full_name)
                }
                Segment::Field(field) => write!(f, "{dot}{}", field.name),
                Segment::Unknown(number) => write!(f, "{dot}#{number}"),
                Segment::Index(index) => write!(f, "[{index}]"),
                Segment::Each => f.write_str(".each()"),
                // `Debug` escapes control characters, so a key cannot act on a terminal.
                Segment::Key(Kind::String, key) => {
                    let (shown, cut) = key.bytes().split_at(key.bytes().len().min(KEY_LIMIT));
                    let more = if cut.is_empty() { "" } else { "..." };
                    write!(f, "[{:?}{more}]", String::from_utf8_lossy(shown))
                }
                Segment::Key(Kind::Bool, key) => write!(f, "[{}]", key.number() != 0),
                Segment::Key(kind, key) if kind.is_signed() => {
                    write!(f, "[{}]", key.number() as i64)
                }
                Segment::Key(_, key) => write!(f, "[{}]", key.number()),
            }?;
        }
        Ok(())
    }
}
