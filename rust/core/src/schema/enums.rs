//! Enum types.

use crate::Once;

use foldhash::HashMap;
use prost_types::{EnumDescriptorProto, FileDescriptorProto};

use super::{Schema, is_proto3};

pub struct EnumType {
    pub full_name: &'static str,
    pub schema: &'static Schema,
    pub file: &'static FileDescriptorProto,
    pub proto: &'static EnumDescriptorProto,
    /// A closed (proto2) enum holds only the numbers that it names.
    pub closed: bool,
    index: Once<Index>,
}

#[derive(Clone, Copy)]
pub struct EnumValue {
    pub name: &'static str,
    pub number: i32,
}

#[derive(Default)]
struct Index {
    names: HashMap<i32, &'static str>,
    numbers: HashMap<&'static str, i32>,
}

impl EnumType {
    pub(super) fn new(
        schema: &'static Schema,
        file: &'static FileDescriptorProto,
        proto: &'static EnumDescriptorProto,
        full_name: &'static str,
    ) -> Self {
        Self { full_name, schema, file, proto, closed: !is_proto3(file), index: Once::new() }
    }

    /// The values in declaration order, aliases included.
    pub fn values(&self) -> impl Iterator<Item = EnumValue> + use<> {
        self.proto
            .value
            .iter()
            .map(|value| EnumValue { name: value.name(), number: value.number() })
    }

    /// The first name declared for `number`.
    #[inline]
    pub fn name_of(&self, number: i32) -> Option<&'static str> {
        self.index().names.get(&number).copied()
    }

    #[inline]
    pub fn number_of(&self, name: &str) -> Option<i32> {
        self.index().numbers.get(name).copied()
    }

    /// Whether a field of this type can hold `number`.
    #[inline]
    pub fn admits(&self, number: i32) -> bool {
        !self.closed || self.name_of(number).is_some()
    }

    #[inline]
    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for EnumValue { name, number } in self.values() {
                index.names.entry(number).or_insert(name);
                index.numbers.insert(name, number);
            }
            index
        })
    }
}
