//! Message types.

use crate::Once;
use std::any::Any;

use foldhash::HashSet;
use prost_types::field_descriptor_proto::Label;
use prost_types::{DescriptorProto, FileDescriptorProto};

use super::{Declaration, EnumType, Field, Schema, qualify};
use crate::check::Plan;

/// Fields with smaller numbers are found by indexing, and the rest by searching.
const DENSE_NUMBERS: u32 = 256;

pub struct MessageType {
    pub full_name: &'static str,
    pub schema: &'static Schema,
    pub file: &'static FileDescriptorProto,
    pub proto: &'static DescriptorProto,
    /// Whether extensions are written in the [`crate::wire::message_set`] layout.
    pub is_message_set: bool,
    layout: Once<Layout>,
    pub(crate) plan: Once<Plan>,
    reachable: Once<HashSet<&'static MessageType>>,
    may_lack_required: Once<bool>,
    attachment: Once<Box<dyn Any + Send + Sync>>,
}

pub struct Oneof {
    pub name: &'static str,
    pub fields: Vec<&'static Field>,
}

struct Layout {
    fields: &'static [Field],
    by_number: Vec<Option<&'static Field>>,
    by_key: Vec<Option<&'static Field>>,
    has_unusual_wire: bool,
    oneofs: Vec<Oneof>,
}

impl MessageType {
    pub(super) fn new(
        schema: &'static Schema,
        file: &'static FileDescriptorProto,
        proto: &'static DescriptorProto,
        full_name: &'static str,
    ) -> Self {
        let is_message_set = proto.options.as_ref().is_some_and(|o| o.message_set_wire_format());
        let (layout, plan, reachable, may_lack_required, attachment) = Default::default();
        Self {
            full_name,
            schema,
            file,
            proto,
            is_message_set,
            layout,
            plan,
            reachable,
            may_lack_required,
            attachment,
        }
    }

    /// The fields and the schema's extensions of this type, by ascending number.
    #[inline]
    pub fn fields(&'static self) -> &'static [Field] {
        self.layout().fields
    }

    /// The fields as the .proto file orders them, without extensions.
    pub fn declared_fields(&'static self) -> impl Iterator<Item = &'static Field> {
        self.proto.field.iter().filter_map(|proto| self.field(proto.number() as u32))
    }

    #[inline]
    pub fn field(&'static self, number: u32) -> Option<&'static Field> {
        let Layout { fields, by_number, .. } = self.layout();
        match by_number.get(number as usize) {
            Some(found) => *found,
            None => fields.binary_search_by_key(&number, |f| f.number).ok().map(|at| &fields[at]),
        }
    }

    /// The fields with small numbers, each at the key that it has with its usual wire type. Only keys
    /// of one byte are there.
    #[inline]
    pub(crate) fn fields_by_key(&'static self) -> &'static [Option<&'static Field>] {
        &self.layout().by_key
    }

    /// Whether any field lacks a [`Field::usual_wire`].
    #[inline]
    pub(crate) fn has_unusual_wire(&'static self) -> bool {
        self.layout().has_unusual_wire
    }

    /// Finds a field by its name, or an extension by its full name.
    pub fn field_named(&'static self, name: &str) -> Option<&'static Field> {
        self.fields().iter().find(|f| name == if f.is_extension { &f.full_name } else { f.name })
    }

    pub fn oneofs(&'static self) -> &'static [Oneof] {
        &self.layout().oneofs
    }

    pub fn nested_messages(&'static self) -> impl Iterator<Item = &'static MessageType> {
        let nested = self.proto.nested_type.iter();
        nested.filter_map(|proto| self.schema.message(&qualify(self.full_name, proto.name())))
    }

    pub fn nested_enums(&'static self) -> impl Iterator<Item = &'static EnumType> {
        let nested = self.proto.enum_type.iter();
        nested.filter_map(|proto| self.schema.enumeration(&qualify(self.full_name, proto.name())))
    }

    /// Whether this is the hidden type of a map's entries, with the shape that protoc gives it.
    pub fn is_map_entry(&self) -> bool {
        self.proto.options.as_ref().is_some_and(|options| options.map_entry())
            && self.proto.extension_range.is_empty()
            && self.proto.field.iter().map(|field| field.number()).eq([1, 2])
            && self.proto.field.iter().all(|field| field.label() != Label::Repeated)
    }

    /// Whether a message of type `other` can lie anywhere below one of this type.
    pub fn can_hold(&'static self, other: &'static MessageType) -> bool {
        self.reachable().contains(other)
    }

    /// Whether this type, or any below it, has a required field.
    #[inline]
    pub fn may_lack_required(&'static self) -> bool {
        *self.may_lack_required.get_or_init(|| {
            let has_required = |ty: &MessageType| {
                ty.proto.field.iter().any(|field| field.label() == Label::Required)
            };
            let schemas = std::iter::successors(Some(self.schema), |schema| schema.base);
            // Most schemas have none, and then no table has to be built to find out.
            schemas.flat_map(Schema::messages).any(has_required)
                && (has_required(self) || self.reachable().iter().any(|ty| has_required(ty)))
        })
    }

    fn reachable(&'static self) -> &'static HashSet<&'static MessageType> {
        self.reachable.get_or_init(|| {
            let (mut found, mut pending) = (HashSet::default(), vec![self]);
            while let Some(ty) = pending.pop() {
                let children = ty.fields().iter().filter_map(|field| field.kind.message());
                pending.extend(children.filter(|child| found.insert(*child)));
            }
            found
        })
    }

    /// A table that the crate for text and JSON keeps with the type. Only one type `T` is ever used.
    #[inline]
    pub fn attachment<T: Any + Send + Sync>(&'static self, make: impl FnOnce() -> T) -> &'static T {
        let attachment = self.attachment.get_or_init(|| Box::new(make()));
        attachment.downcast_ref().expect("a message type has one kind of attachment")
    }

    #[inline]
    fn layout(&'static self) -> &'static Layout {
        self.layout.get_or_init(|| self.build_layout())
    }

    fn build_layout(&'static self) -> Layout {
        let (file, scope) = (self.file, self.full_name);
        let mut declared: Vec<_> =
            self.proto.field.iter().map(|proto| Declaration { proto, file, scope }).collect();
        declared.extend(self.schema.names().extensions.get(scope).into_iter().flatten());
        declared.sort_by_key(|declaration| declaration.proto.number());

        // The oneofs that the user wrote, by their index in the descriptor.
        let members = self.proto.field.iter().filter(|field| !field.proto3_optional());
        let mut written: Vec<_> = members.filter_map(|field| field.oneof_index).collect();
        written.sort_unstable();
        written.dedup();

        let mut fields = Vec::with_capacity(declared.len());
        for declaration in declared {
            let oneof =
                declaration.proto.oneof_index.and_then(|at| written.binary_search(&at).ok());
            fields.extend(Field::new(self, declaration, fields.len(), oneof));
        }
        let mut members = vec![0; written.len()];
        fields
            .iter()
            .for_each(|field| field.oneof.into_iter().for_each(|at| members[at] |= field.bit));
        fields.iter_mut().for_each(|field| field.rivals |= field.oneof.map_or(0, |at| members[at]));
        let fields: &'static [Field] = fields.leak();

        let mut by_key = Vec::new();
        for field in fields.iter().filter(|field| field.number < 16) {
            if let Some(wire) = field.usual_wire {
                by_key.resize((field.number << 3 | wire as u32) as usize, None);
                by_key.push(Some(field));
            }
        }

        let mut by_number = Vec::new();
        for field in fields.iter().filter(|field| field.number < DENSE_NUMBERS) {
            by_number.resize(field.number as usize, None);
            by_number.push(Some(field));
        }
        let names = written.iter().map(|at| self.proto.oneof_decl[*at as usize].name());
        let mut oneofs: Vec<_> = names.map(|name| Oneof { name, fields: Vec::new() }).collect();
        for field in fields {
            field.oneof.into_iter().for_each(|at| oneofs[at].fields.push(field));
        }
        let has_unusual_wire = fields.iter().any(|field| field.usual_wire.is_none());
        Layout { fields, by_number, by_key, has_unusual_wire, oneofs }
    }
}
