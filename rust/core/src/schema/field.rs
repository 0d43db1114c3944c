//! Fields and extensions.

use prost_reflect::Value as Declared;
use prost_types::FieldDescriptorProto;
use prost_types::field_descriptor_proto::{Label, Type};

use super::{Declaration, Kind, MessageType, is_proto3, qualify};
use crate::wire::WireType;
use crate::{Chunk, Message, Value};

pub struct Field {
    pub number: u32,
    /// The field's place in [`MessageType::fields`].
    pub index: usize,
    /// The type of one value. For a map it is the entry type.
    pub kind: Kind,
    pub shape: Shape,
    /// The wire type of one value that is not packed. `StartGroup` marks a group.
    pub wire: WireType,
    /// The wire type that the field is written with, if a record of it needs no second look. A
    /// group, a closed enum and a member of a MessageSet have none.
    pub usual_wire: Option<WireType>,
    /// Whether "set to the default" differs from "unset".
    pub has_presence: bool,
    /// Whether the values are written as one run.
    pub packed: bool,
    /// Whether a string must be valid UTF-8. In proto2 it need not be.
    pub strict_utf8: bool,
    /// The place in [`MessageType::oneofs`]. The hidden oneof of a proto3 `optional` is left out.
    pub oneof: Option<usize>,
    pub role: Role,
    /// The field as a member of a 64-bit set. All from the 64th on share [`LAST_BIT`].
    pub bit: u64,
    /// The bits of the fields that a value of this one overrides: its own, and its oneof's. A field
    /// that is not singular has none.
    pub rivals: u64,
    pub is_extension: bool,
    pub name: &'static str,
    pub full_name: String,
    pub json_name: String,
    pub owner: &'static MessageType,
    pub proto: &'static FieldDescriptorProto,
    declared_default: Option<Value<'static>>,
}

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Singular,
    Repeated,
    Map { key: &'static Field, value: &'static Field },
}

/// [`Shape`] in one byte, with repeated numbers apart from other lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Singular,
    Numbers,
    List,
    Map,
}

pub const LAST_BIT: u64 = 1 << 63;

impl Field {
    /// Gives `None` if the field's type is missing, which validation rules out.
    pub(super) fn new(
        owner: &'static MessageType,
        Declaration { proto, file, scope }: Declaration,
        index: usize,
        oneof: Option<usize>,
    ) -> Option<Self> {
        let kind = kind_of(owner, proto)?;
        let is_group = proto.r#type() == Type::Group;
        let shape = match (proto.label(), kind) {
            (Label::Repeated, Kind::Message(entry)) if entry.is_map_entry() && !is_group => {
                Shape::Map { key: entry.field(1)?, value: entry.field(2)? }
            }
            (Label::Repeated, _) => Shape::Repeated,
            _ => Shape::Singular,
        };
        let is_extension = proto.extendee.is_some();
        let explicit = proto.oneof_index.is_some() || is_extension || !is_proto3(file);
        let packed = proto.options.as_ref().and_then(|options| options.packed);
        let bit = 1 << index.min(63);
        let mut field = Self {
            number: proto.number() as u32,
            index,
            kind,
            shape,
            wire: if is_group { WireType::StartGroup } else { kind.wire_type() },
            usual_wire: None,
            has_presence: matches!(shape, Shape::Singular)
                && (explicit || kind.message().is_some()),
            packed: matches!(shape, Shape::Repeated)
                && kind.is_number()
                && packed.unwrap_or(is_proto3(file)),
            strict_utf8: kind == Kind::String && is_proto3(file),
            oneof,
            role: match shape {
                Shape::Singular => Role::Singular,
                Shape::Repeated if kind.is_number() => Role::Numbers,
                Shape::Repeated => Role::List,
                Shape::Map { .. } => Role::Map,
            },
            bit,
            rivals: if matches!(shape, Shape::Singular) { bit } else { 0 },
            is_extension,
            name: proto.name(),
            full_name: qualify(scope, proto.name()),
            json_name: json_name(proto),
            owner,
            proto,
            declared_default: None,
        };
        let is_closed = matches!(field.element().kind, Kind::Enum(ty) if ty.closed);
        if !(is_group || is_closed || owner.is_message_set) {
            field.usual_wire =
                Some(if field.packed { WireType::LengthDelimited } else { field.wire });
        }
        field.declared_default = field.read_declared_default();
        Some(field)
    }

    #[inline]
    pub fn is_singular(&self) -> bool {
        matches!(self.shape, Shape::Singular)
    }

    #[inline]
    pub fn is_map(&self) -> bool {
        matches!(self.shape, Shape::Map { .. })
    }

    #[inline]
    pub fn is_group(&self) -> bool {
        self.wire == WireType::StartGroup
    }

    /// Whether a value makes the field set. A blank one does so only if the field has presence.
    #[inline(always)]
    pub fn is_set_by(&self, is_blank: impl FnOnce() -> bool) -> bool {
        self.has_presence || !is_blank()
    }

    pub fn is_required(&self) -> bool {
        self.proto.label() == Label::Required
    }

    pub fn is_deprecated(&self) -> bool {
        self.proto.options.as_ref().is_some_and(|options| options.deprecated())
    }

    /// The field that describes one element: a map's value field, or else this one.
    #[inline]
    pub fn element(&self) -> &Field {
        if let Shape::Map { value, .. } = self.shape { value } else { self }
    }

    /// What one unset value reads as.
    #[inline]
    pub fn default_value(&self) -> Value<'static> {
        match (&self.declared_default, self.kind) {
            (Some(declared), _) => declared.clone(),
            (_, Kind::String | Kind::Bytes) => Value::Bytes(Chunk::EMPTY),
            (_, Kind::Message(ty)) => Value::Message(Message::empty(ty)),
            _ => Value::Number(0),
        }
    }

    fn read_declared_default(&self) -> Option<Value<'static>> {
        if self.proto.default_value.is_none() {
            let Kind::Enum(ty) = self.kind else { return None };
            return Some(Value::Number(ty.values().next()?.number as u64));
        }
        let pool = self.owner.schema.pool()?;
        let declared = if self.is_extension {
            pool.get_extension_by_name(&self.full_name)?.default_value()
        } else {
            pool.get_message_by_name(self.owner.full_name)?.get_field(self.number)?.default_value()
        };
        Some(match declared {
            Declared::Bool(value) => Value::Number(value.into()),
            Declared::I32(value) | Declared::EnumNumber(value) => Value::Number(value as u64),
            Declared::I64(value) => Value::Number(value as u64),
            Declared::U32(value) => Value::Number(value.into()),
            Declared::U64(value) => Value::Number(value),
            Declared::F32(value) => Value::Number(value.to_bits().into()),
            Declared::F64(value) => Value::Number(value.to_bits()),
            Declared::String(value) => Value::Bytes(Chunk::copy(value.as_bytes())),
            Declared::Bytes(value) => Value::Bytes(Chunk::copy(&value)),
            Declared::Message(_) | Declared::List(_) | Declared::Map(_) => return None,
        })
    }
}

fn kind_of(owner: &MessageType, proto: &FieldDescriptorProto) -> Option<Kind> {
    let type_name = proto.type_name().trim_start_matches('.');
    Some(match proto.r#type() {
        Type::Double => Kind::Double,
        Type::Float => Kind::Float,
        Type::Int32 => Kind::Int32,
        Type::Int64 => Kind::Int64,
        Type::Uint32 => Kind::UInt32,
        Type::Uint64 => Kind::UInt64,
        Type::Sint32 => Kind::SInt32,
        Type::Sint64 => Kind::SInt64,
        Type::Fixed32 => Kind::Fixed32,
        Type::Fixed64 => Kind::Fixed64,
        Type::Sfixed32 => Kind::SFixed32,
        Type::Sfixed64 => Kind::SFixed64,
        Type::Bool => Kind::Bool,
        Type::String => Kind::String,
        Type::Bytes => Kind::Bytes,
        Type::Enum => Kind::Enum(owner.schema.enumeration(type_name)?),
        Type::Message | Type::Group => Kind::Message(owner.schema.message(type_name)?),
    })
}

/// protoc's rule for JSON names: drop each underscore, and raise the letter after it.
pub fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut out = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        out.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        out.extend(letters);
    }
    out
}

/// A field's name in JSON, whether or not it declares one.
pub(super) fn json_name(proto: &FieldDescriptorProto) -> String {
    proto.json_name.clone().unwrap_or_else(|| camel_case(proto.name()))
}
