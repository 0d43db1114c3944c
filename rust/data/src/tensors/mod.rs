//! The shape and the elements of a `TensorProto`.

mod dtypes;

pub use dtypes::{DTYPES, Dtype, Element};
use tfproto_core::interrupt::Ticker;
use tfproto_core::{Chunk, Field, Kind, Level, Message, Value, wire};

use crate::{Error, Result};

// The numbers of fields of `TensorProto`, `TensorShapeProto` and its `Dim`.
const DTYPE: u32 = 1;
const SHAPE: u32 = 2;
const VERSION: u32 = 3;
const CONTENT: u32 = 4;
const DIM: u32 = 2;
const UNKNOWN_RANK: u32 = 3;
const SIZE: u32 = 1;

/// TensorFlow's own limit.
const MAX_RANK: usize = 254;

/// A valid tensor. Reading one takes memory in proportion to its message, whatever its shape.
pub struct Tensor<'a> {
    pub dtype: &'static Dtype,
    pub shape: Vec<usize>,
    /// How many elements the shape has.
    pub len: usize,
    /// The first elements, and at least one if there are any. The last stands for the rest.
    pub stored: Stored<'a>,
}

pub enum Stored<'a> {
    /// Little-endian, and not always aligned.
    Numbers(Chunk<'a>),
    Strings(Vec<Chunk<'a>>),
}

fn invalid<T>(reason: String) -> Result<T> {
    Err(Error::Value(reason))
}

fn field<'l, 'a>(level: &'l Level<'a>, number: u32) -> Option<&'l Value<'a>> {
    level.fields().iter().find(|(field, _)| field.number == number).map(|(_, value)| value)
}

impl<'a> Tensor<'a> {
    /// Reads the top level of a `TensorProto`. A tensor that is not valid is an [`Error::Value`],
    /// and one of a dtype that has no array form an [`Error::Type`].
    pub fn read(level: &Level<'a>) -> Result<Self> {
        let number = field(level, DTYPE).map_or(0, Value::number) as i32;
        let Some(dtype) = Dtype::of(number) else {
            return Err(Error::Type(format!("dtype {number} has no array form")));
        };
        let shape = shape(level)?;
        let most = isize::MAX as usize / dtype.size;
        let mut sizes = shape.iter().filter(|size| **size > 0);
        let len = sizes.try_fold(1usize, |len, size| len.checked_mul(*size).filter(|n| *n <= most));
        let Some(len) = len.map(|len| if shape.contains(&0) { 0 } else { len }) else {
            return invalid(format!("the shape {shape:?} is too large for an array"));
        };
        let stored = match field(level, CONTENT) {
            Some(Value::Bytes(content)) => from_content(dtype, len, content)?,
            _ => from_typed_field(dtype, len, level)?,
        };
        let mut tensor = Self { dtype, shape, len, stored };
        // TensorFlow writes a constant as the one value that fills it, even if it has no elements.
        if len == 0 && tensor.stored_len() == 1 {
            tensor.stored = match tensor.stored {
                Stored::Numbers(_) => Stored::Numbers(Chunk::EMPTY),
                Stored::Strings(_) => Stored::Strings(Vec::new()),
            };
        }
        let count = tensor.stored_len();
        if count > len {
            let shape = tensor.shape;
            return invalid(format!("there are {count} values, but the shape {shape:?} has {len}"));
        }
        Ok(tensor)
    }

    pub fn stored_len(&self) -> usize {
        match &self.stored {
            Stored::Numbers(bytes) => bytes.len() / self.dtype.size,
            Stored::Strings(strings) => strings.len(),
        }
    }

    /// The value of a tensor that has one real number.
    pub fn scalar(&self) -> Option<f64> {
        match &self.stored {
            Stored::Numbers(bytes) if self.len == 1 => self.dtype.to_f64(bytes),
            _ => None,
        }
    }
}

pub fn holds_strings(tensor: &Message) -> bool {
    let dtype = Dtype::of(number_in(tensor, DTYPE) as i32);
    dtype.is_some_and(|dtype| dtype.element == Element::String)
}

fn number_in(message: &Message, field: u32) -> u64 {
    message.ty().field(field).and_then(|field| message.get(field)).map_or(0, |value| value.number())
}

/// `len` aligned elements: those of `bytes`, and then its last again. It copies only if it must.
pub fn aligned<'a>(dtype: &Dtype, bytes: Chunk<'a>, len: usize) -> Result<Chunk<'a>> {
    let (alignment, total) = (dtype.alignment(), len * dtype.size);
    if bytes.len() == total && bytes.as_ptr().addr().is_multiple_of(alignment) {
        return Ok(bytes);
    }
    let mut buffer = Vec::<u8>::new();
    buffer.try_reserve_exact(total + alignment)?;
    let start = buffer.as_ptr().addr().wrapping_neg() % alignment;
    buffer.resize(start, 0);
    let mut ticker = Ticker::default();
    for piece in bytes.chunks(16 << 20) {
        ticker.tick(piece.len())?;
        buffer.extend_from_slice(piece);
    }
    let last = buffer.len().saturating_sub(dtype.size);
    while buffer.len() < start + total {
        let more = (buffer.len() - last).min(start + total - buffer.len()).min(16 << 20);
        ticker.tick(more)?;
        buffer.extend_from_within(last..last + more);
    }
    let whole = Chunk::shared(std::sync::Arc::new(buffer));
    Ok(whole.slice(&whole[start..]))
}

fn shape(tensor: &Level) -> Result<Vec<usize>> {
    let Some(message) = field(tensor, SHAPE).and_then(Value::message).filter(|m| m.size() > 0)
    else {
        return Ok(Vec::new());
    };
    let (level, mut shape) = (message.level()?, Vec::new());
    for dim in field(&level, DIM).into_iter().flat_map(Value::messages) {
        let size = number_in(dim, SIZE) as i64;
        match usize::try_from(size) {
            _ if shape.len() == MAX_RANK => {
                return invalid(format!("the shape has over {MAX_RANK} dimensions"));
            }
            Ok(size) => shape.push(size),
            Err(_) => return invalid(format!("the shape has a dimension of size {size}")),
        }
    }
    if field(&level, UNKNOWN_RANK).is_some() && !shape.is_empty() {
        return invalid("the shape has both an unknown rank and dimensions".into());
    }
    Ok(shape)
}

fn from_content<'a>(dtype: &Dtype, len: usize, content: &Chunk<'a>) -> Result<Stored<'a>> {
    let (found, needed) = (content.len(), len * dtype.size);
    match dtype.element {
        Element::String => strings_in(content, len).map(Stored::Strings),
        _ if found != needed => {
            invalid(format!("tensor_content has {found} bytes, but the shape needs {needed}"))
        }
        Element::Bool if content.iter().fold(0, |all, byte| all | byte) > 1 => {
            invalid("tensor_content has a bool that is neither 0 nor 1".into())
        }
        _ => Ok(Stored::Numbers(content.clone())),
    }
}

/// The content of a string tensor is every length as a varint, and then every string.
fn strings_in<'a>(content: &Chunk<'a>, len: usize) -> Result<Vec<Chunk<'a>>> {
    let misfit = || Error::Value(format!("tensor_content does not hold {len} strings"));
    let (mut lengths, mut rest, mut ticker) = (&**content, &**content, Ticker::default());
    for _ in 0..len {
        ticker.tick(1)?;
        wire::varint(&mut rest).map_err(|_| misfit())?;
    }
    let mut strings = Vec::new();
    strings.try_reserve_exact(len)?;
    for _ in 0..len {
        ticker.tick(16)?;
        let length = wire::varint(&mut lengths).ok().and_then(|n| usize::try_from(n).ok());
        strings.push(content.slice(length.and_then(|n| rest.split_off(..n)).ok_or_else(misfit)?));
    }
    if rest.is_empty() { Ok(strings) } else { Err(misfit()) }
}

fn from_typed_field<'a>(dtype: &Dtype, len: usize, level: &Level<'a>) -> Result<Stored<'a>> {
    let Some((field, value)) = level.fields().iter().find(|(field, _)| field.name == dtype.field)
    else {
        if let Some((other, _)) = level.fields().iter().find(|(field, _)| field.number > VERSION) {
            let (other, own) = (other.name, dtype.field);
            return invalid(format!("the values are in {other}, but this dtype's go in {own}"));
        }
        return Ok(match dtype.element {
            Element::String => Stored::Strings(vec![Chunk::EMPTY; len.min(1)]),
            _ => Stored::Numbers(Chunk::borrowed(&[0; 16][..dtype.size * len.min(1)])),
        });
    };
    let bytes = match (value, field.kind) {
        (Value::List(strings), _) => {
            let chunk = |value: &Value<'a>| match value {
                Value::Bytes(chunk) => chunk.clone(),
                _ => Chunk::EMPTY,
            };
            return Ok(Stored::Strings(strings.iter().map(chunk).collect()));
        }
        (Value::Bytes(bytes), _) => bytes.clone(),
        (Value::Packed(run), Kind::Float | Kind::Double) => run.to_chunk(),
        _ => narrowed(dtype, field, value)?.into(),
    };
    if !bytes.len().is_multiple_of(dtype.size) {
        return invalid(format!("{} has a real part with no imaginary part", dtype.field));
    }
    Ok(Stored::Numbers(bytes))
}

/// The varints of a field, each cut to the dtype's size.
fn narrowed(dtype: &Dtype, field: &Field, value: &Value) -> Result<Vec<u8>> {
    let (range, mut bytes, mut ticker) = (dtype.range(), Vec::new(), Ticker::default());
    let numbers = value.elements(field.kind);
    bytes.try_reserve_exact(numbers.remaining() * dtype.size + 8)?;
    let is_signed = field.kind.is_signed();
    for number in numbers {
        ticker.tick(4)?;
        let number = number.number();
        let exact = if is_signed { i128::from(number as i64) } else { number.into() };
        if !range.contains(&exact) {
            let (field, least, most) = (dtype.field, range.start(), range.end());
            return invalid(format!("{field} has {exact}, which is not from {least} to {most}"));
        }
        // A store of eight bytes is quicker than one whose size is not known in advance.
        bytes.extend_from_slice(&number.to_le_bytes());
        bytes.truncate(bytes.len() - 8 + dtype.size);
    }
    Ok(bytes)
}
