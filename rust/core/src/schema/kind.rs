//! The types that a field can have, and how each number stands on the wire.

use super::{EnumType, MessageType};
use crate::wire::{Payload, WireType};

/// A field's type.
///
/// Every number is held as 64 bits: a signed integer or enum sign-extended, an unsigned one
/// zero-extended, a bool as 0 or 1, and a float or double as its own bit pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Double,
    Float,
    Int32,
    Int64,
    UInt32,
    UInt64,
    SInt32,
    SInt64,
    Fixed32,
    Fixed64,
    SFixed32,
    SFixed64,
    Bool,
    Enum(&'static EnumType),
    String,
    Bytes,
    /// A message or a group.
    Message(&'static MessageType),
}

impl Kind {
    #[inline]
    pub fn is_number(self) -> bool {
        !matches!(self, Self::String | Self::Bytes | Self::Message(_))
    }

    #[inline]
    pub fn message(self) -> Option<&'static MessageType> {
        if let Self::Message(ty) = self { Some(ty) } else { None }
    }

    /// The least and the greatest value of an integer or enum type.
    #[inline]
    pub fn integer_range(self) -> Option<(i128, i128)> {
        Some(match self {
            Self::Int32 | Self::SInt32 | Self::SFixed32 | Self::Enum(_) => {
                (i32::MIN.into(), i32::MAX.into())
            }
            Self::Int64 | Self::SInt64 | Self::SFixed64 => (i64::MIN.into(), i64::MAX.into()),
            Self::UInt32 | Self::Fixed32 => (0, u32::MAX.into()),
            Self::UInt64 | Self::Fixed64 => (0, u64::MAX.into()),
            _ => return None,
        })
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        self.integer_range().is_some_and(|(least, _)| least < 0)
    }

    /// The type's keyword in a .proto file, or `enum` or `message`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Double => "double",
            Self::Float => "float",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::UInt32 => "uint32",
            Self::UInt64 => "uint64",
            Self::SInt32 => "sint32",
            Self::SInt64 => "sint64",
            Self::Fixed32 => "fixed32",
            Self::Fixed64 => "fixed64",
            Self::SFixed32 => "sfixed32",
            Self::SFixed64 => "sfixed64",
            Self::Bool => "bool",
            Self::Enum(_) => "enum",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Message(_) => "message",
        }
    }

    #[inline]
    pub fn wire_type(self) -> WireType {
        match self {
            Self::Float | Self::Fixed32 | Self::SFixed32 => WireType::ThirtyTwoBit,
            Self::Double | Self::Fixed64 | Self::SFixed64 => WireType::SixtyFourBit,
            Self::String | Self::Bytes | Self::Message(_) => WireType::LengthDelimited,
            _ => WireType::Varint,
        }
    }

    /// The bytes that a number takes in an array.
    #[inline]
    pub fn width(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Double | Self::Int64 | Self::UInt64 | Self::SInt64 => 8,
            Self::Fixed64 | Self::SFixed64 => 8,
            _ => 4,
        }
    }

    /// The number that a varint or fixed-width value stands for.
    #[inline]
    pub fn decode(self, raw: u64) -> u64 {
        let unzigzag = |n: u64| (n >> 1) ^ (n & 1).wrapping_neg();
        match self {
            Self::Int32 | Self::SFixed32 | Self::Enum(_) => raw as i32 as u64,
            Self::UInt32 => (raw as u32).into(),
            Self::SInt32 => unzigzag((raw as u32).into()),
            Self::SInt64 => unzigzag(raw),
            Self::Bool => (raw != 0).into(),
            _ => raw,
        }
    }

    #[inline]
    pub fn encode(self, number: u64) -> Payload<'static> {
        match (self, self.wire_type()) {
            (Self::SInt32 | Self::SInt64, _) => {
                Payload::Varint((number << 1) ^ (number as i64 >> 63) as u64)
            }
            (_, WireType::ThirtyTwoBit) => Payload::Fixed32(number as u32),
            (_, WireType::SixtyFourBit) => Payload::Fixed64(number),
            _ => Payload::Varint(number),
        }
    }
}
