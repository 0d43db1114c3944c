//! prost's wire layer, with the limits that upb has and prost lacks.

pub mod varints;

pub use prost::Message as Codec;
pub use prost::bytes::{Buf, BufMut};
use prost::encoding;
pub use prost::encoding::{MAX_TAG as MAX_NUMBER, WireType, key_len};

use crate::MAX_DEPTH;
use crate::error::Fault;

/// Keys and lengths are 32-bit numbers, so they take at most this many bytes.
pub const MAX_VARINT32: usize = 5;

/// One field's value as it stands on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payload<'a> {
    Varint(u64),
    Fixed32(u32),
    Fixed64(u64),
    Delimited(&'a [u8]),
    /// The bytes between the start key and the end key.
    Group(&'a [u8]),
}

#[inline(always)]
pub fn varint(buf: &mut &[u8]) -> Result<u64, Fault> {
    match **buf {
        [byte @ ..0x80, ref rest @ ..] => {
            *buf = rest;
            Ok(byte.into())
        }
        [low, high @ ..0x80, ref rest @ ..] => {
            *buf = rest;
            Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
        }
        _ => {
            // Passing the slice by value lets the caller keep its own in registers.
            let (value, len) = long_varint(buf)?;
            *buf = &buf[len..];
            Ok(value)
        }
    }
}

#[inline(never)]
fn long_varint(bytes: &[u8]) -> Result<(u64, usize), Fault> {
    let mut rest = bytes;
    match encoding::decode_varint(&mut rest) {
        Ok(value) => Ok((value, bytes.len() - rest.len())),
        Err(_) if bytes.len() < 10 => Err(Fault::Truncated),
        Err(_) => Err(Fault::BadVarint),
    }
}

#[inline(always)]
pub fn key(buf: &mut &[u8]) -> Result<(u32, WireType), Fault> {
    let before = *buf;
    match encoding::decode_key(buf) {
        Ok(key) if before.len() - buf.len() <= MAX_VARINT32 => Ok(key),
        Err(_) if long_varint(before) == Err(Fault::Truncated) => Err(Fault::Truncated),
        _ => Err(Fault::BadKey),
    }
}

/// Reads a length, and then that many bytes.
#[inline(always)]
pub fn delimited<'a>(buf: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
    let before = buf.len();
    let len = varint(buf)?;
    if before - buf.len() > MAX_VARINT32 {
        return Err(Fault::BadLength);
    }
    buf.split_off(..usize::try_from(len).unwrap_or(usize::MAX)).ok_or(Fault::Truncated)
}

/// Reads four bytes if that is what `wire` calls for, and else eight.
#[inline(always)]
pub fn fixed(wire: WireType, buf: &mut &[u8]) -> Result<Payload<'static>, Fault> {
    match wire {
        WireType::ThirtyTwoBit => buf.try_get_u32_le().map(Payload::Fixed32),
        _ => buf.try_get_u64_le().map(Payload::Fixed64),
    }
    .or(Err(Fault::Truncated))
}

/// Reads the value that follows a key.
#[inline(always)]
pub fn payload<'a>(number: u32, wire: WireType, buf: &mut &'a [u8]) -> Result<Payload<'a>, Fault> {
    Ok(match wire {
        WireType::LengthDelimited => Payload::Delimited(delimited(buf)?),
        WireType::Varint => Payload::Varint(varint(buf)?),
        WireType::ThirtyTwoBit | WireType::SixtyFourBit => fixed(wire, buf)?,
        WireType::StartGroup => {
            let found = group(number, buf, MAX_DEPTH)?;
            *buf = found.rest;
            Payload::Group(found.body)
        }
        WireType::EndGroup => return Err(Fault::UnmatchedGroup),
    })
}

pub struct Group<'a> {
    pub body: &'a [u8],
    /// What follows the end key.
    pub rest: &'a [u8],
    /// Levels of groups, this one included.
    pub depth: usize,
}

/// Finds the end of the group whose start key came just before `bytes`.
#[cold]
pub fn group(number: u32, bytes: &[u8], max_depth: usize) -> Result<Group<'_>, Fault> {
    let max_inner = max_depth.checked_sub(1).ok_or(Fault::TooDeep)?;
    let (mut rest, mut depth) = (bytes, 1);
    while !rest.is_empty() {
        let body = &bytes[..bytes.len() - rest.len()];
        match key(&mut rest)? {
            (end, WireType::EndGroup) if end == number => return Ok(Group { body, rest, depth }),
            (inner, WireType::StartGroup) => {
                let inner = group(inner, rest, max_inner)?;
                (rest, depth) = (inner.rest, depth.max(inner.depth + 1));
            }
            (inner, wire) => _ = payload(inner, wire, &mut rest)?,
        }
    }
    Err(Fault::UnmatchedGroup)
}

/// The numbers and values of the fields in checked bytes. It ends early on unchecked, bad ones.
#[derive(Clone)]
pub struct WireRecords<'a>(pub &'a [u8]);

impl<'a> Iterator for WireRecords<'a> {
    type Item = (u32, Payload<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        const DELIMITED: u8 = WireType::LengthDelimited as u8;
        const VARINT: u8 = WireType::Varint as u8;
        let (number, value) = match *self.0 {
            [key @ 8..0x80, ref rest @ ..] if key & 7 == DELIMITED => {
                self.0 = rest;
                (key >> 3, Payload::Delimited(delimited(&mut self.0).ok()?))
            }
            [key @ 8..0x80, ref rest @ ..] if key & 7 == VARINT => {
                self.0 = rest;
                (key >> 3, Payload::Varint(varint(&mut self.0).ok()?))
            }
            [] => return None,
            _ => {
                let (number, value, rest) = any_record(self.0)?;
                self.0 = rest;
                return Some((number, value));
            }
        };
        Some((number.into(), value))
    }
}

#[inline(never)]
fn any_record(mut bytes: &[u8]) -> Option<(u32, Payload<'_>, &[u8])> {
    let (number, wire) = key(&mut bytes).ok()?;
    Some((number, payload(number, wire, &mut bytes).ok()?, bytes))
}

#[inline]
pub const fn varint_len(value: u64) -> usize {
    encoding::encoded_len_varint(value)
}

/// The size of a length prefix and of the `len` bytes after it.
#[inline]
pub const fn delimited_len(len: usize) -> usize {
    varint_len(len as u64) + len
}

#[inline(always)]
pub fn put_varint(value: u64, out: &mut impl BufMut) {
    if value < 0x80 { out.put_u8(value as u8) } else { encoding::encode_varint(value, out) }
}

#[inline(always)]
pub fn put_key(number: u32, wire: WireType, out: &mut impl BufMut) {
    if number < 16 {
        out.put_u8((number << 3) as u8 | wire as u8);
    } else {
        encoding::encode_key(number, wire, out);
    }
}

impl<'a> Payload<'a> {
    /// The bytes of a delimited value or a group. A number has none.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        if let Self::Delimited(bytes) | Self::Group(bytes) = self { bytes } else { &[] }
    }

    /// The bits of a varint or fixed-width value, or else zero.
    #[inline(always)]
    pub fn raw_number(self) -> u64 {
        match self {
            Self::Varint(raw) | Self::Fixed64(raw) => raw,
            Self::Fixed32(raw) => raw.into(),
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.raw_number() == 0 && self.bytes().is_empty()
    }

    #[inline(always)]
    pub fn wire_type(self) -> WireType {
        match self {
            Self::Varint(_) => WireType::Varint,
            Self::Fixed32(_) => WireType::ThirtyTwoBit,
            Self::Fixed64(_) => WireType::SixtyFourBit,
            Self::Delimited(_) => WireType::LengthDelimited,
            Self::Group(_) => WireType::StartGroup,
        }
    }

    /// The size of what [`Self::put`] writes.
    #[inline(always)]
    pub fn size(self, number: u32) -> usize {
        key_len(number)
            + match self {
                Self::Varint(value) => varint_len(value),
                Self::Fixed32(_) => 4,
                Self::Fixed64(_) => 8,
                Self::Delimited(bytes) => delimited_len(bytes.len()),
                Self::Group(body) => body.len() + key_len(number),
            }
    }

    /// Writes a whole field: the key, then the value.
    #[inline(always)]
    pub fn put(self, number: u32, out: &mut impl BufMut) {
        put_key(number, self.wire_type(), out);
        self.put_value(out);
        if let Self::Group(_) = self {
            put_key(number, WireType::EndGroup, out);
        }
    }

    /// Writes the value with no key, as in a packed run.
    #[inline(always)]
    pub fn put_value(self, out: &mut impl BufMut) {
        match self {
            Self::Varint(value) => put_varint(value, out),
            Self::Fixed32(value) => out.put_u32_le(value),
            Self::Fixed64(value) => out.put_u64_le(value),
            Self::Delimited(bytes) => {
                put_varint(bytes.len() as u64, out);
                out.put_slice(bytes);
            }
            Self::Group(body) => out.put_slice(body),
        }
    }
}

/// The legacy MessageSet layout, in which each extension is a group of its number and its bytes.
pub mod message_set {
    use super::{Payload, WireRecords};

    pub const ITEM: u32 = 1;
    pub const TYPE_ID: u32 = 2;
    pub const MESSAGE: u32 = 3;

    /// The extension's number and bytes. As in upb, the first of each counts.
    pub fn item(body: &[u8]) -> Option<(u32, &[u8])> {
        let (mut number, mut bytes) = (None, None);
        for record in WireRecords(body) {
            match record {
                (TYPE_ID, Payload::Varint(id)) => number = number.or(Some(id as u32)),
                (MESSAGE, Payload::Delimited(found)) => bytes = bytes.or(Some(found)),
                _ => {}
            }
        }
        number.zip(bytes)
    }
}
