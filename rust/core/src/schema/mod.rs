//! Message types as tables, built from descriptors.
//!
//! A schema is never freed, so its types are `&'static` and compare by address. A type's table is
//! built on first use, which keeps start-up short.

mod enums;
mod field;
mod kind;
mod message_type;
mod user;

use crate::Once;

pub use enums::{EnumType, EnumValue};
pub use field::{Field, LAST_BIT, Role, Shape, camel_case};
use foldhash::HashMap;
pub use kind::Kind;
pub use message_type::{MessageType, Oneof};
use prost_reflect::DescriptorPool;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    FileDescriptorSet,
};

use crate::wire::Codec;
use crate::{Error, Result};

/// A closed set of message and enum types.
pub struct Schema {
    /// The serialized `FileDescriptorSet` that the schema came from.
    pub descriptor_set: &'static [u8],
    /// Where names that this schema does not define are looked up.
    pub base: Option<&'static Schema>,
    /// The files whose types this schema defines.
    pub files: Vec<FileDescriptorProto>,
    /// The other files of the descriptor set. Their types are the base's.
    pub shared_files: Vec<&'static FileDescriptorProto>,
    names: Once<Names>,
    pool: Once<Option<DescriptorPool>>,
}

#[derive(Default)]
struct Names {
    messages: HashMap<&'static str, &'static MessageType>,
    enums: HashMap<&'static str, &'static EnumType>,
    /// By the full name of the extended message.
    extensions: HashMap<&'static str, Vec<Declaration>>,
}

/// A field's descriptor, with the file and the package or message that declares it.
#[derive(Clone, Copy)]
struct Declaration {
    proto: &'static FieldDescriptorProto,
    file: &'static FileDescriptorProto,
    scope: &'static str,
}

impl Schema {
    /// Reads a descriptor set that is known to be valid and to use full type names.
    pub fn trusted(descriptor_set: &'static [u8]) -> Result<&'static Self> {
        let set = FileDescriptorSet::decode(descriptor_set)
            .map_err(|error| Error::Schema(format!("not a descriptor set: {error}")))?;
        Ok(Self::leak(descriptor_set, set.file, None, Vec::new()))
    }

    fn leak(
        descriptor_set: &'static [u8],
        files: Vec<FileDescriptorProto>,
        base: Option<&'static Schema>,
        shared_files: Vec<&'static FileDescriptorProto>,
    ) -> &'static Self {
        let (names, pool) = Default::default();
        Box::leak(Box::new(Self { descriptor_set, base, files, shared_files, names, pool }))
    }

    pub fn message(&'static self, full_name: &str) -> Option<&'static MessageType> {
        self.names().messages.get(full_name).copied().or_else(|| self.base?.message(full_name))
    }

    pub fn enumeration(&'static self, full_name: &str) -> Option<&'static EnumType> {
        self.names().enums.get(full_name).copied().or_else(|| self.base?.enumeration(full_name))
    }

    /// The message types that this schema itself defines, in no order. Map entries are included.
    pub fn messages(&'static self) -> impl Iterator<Item = &'static MessageType> {
        self.names().messages.values().copied()
    }

    /// The enum types that this schema itself defines, in no order.
    pub fn enums(&'static self) -> impl Iterator<Item = &'static EnumType> {
        self.names().enums.values().copied()
    }

    fn names(&'static self) -> &'static Names {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            for file in &self.files {
                let members = (&*file.message_type, &*file.enum_type, &*file.extension);
                names.add(self, file, file.package(), members);
            }
            names
        })
    }

    /// prost-reflect's view of the schema. It is slow to build, and only declared defaults need it.
    fn pool(&self) -> Option<&DescriptorPool> {
        self.pool.get_or_init(|| DescriptorPool::decode(self.descriptor_set).ok()).as_ref()
    }
}

type Members =
    (&'static [DescriptorProto], &'static [EnumDescriptorProto], &'static [FieldDescriptorProto]);

impl Names {
    fn add(
        &mut self,
        schema: &'static Schema,
        file: &'static FileDescriptorProto,
        scope: &'static str,
        (messages, enums, extensions): Members,
    ) {
        for proto in messages {
            let name: &str = qualify(scope, proto.name()).leak();
            let ty = MessageType::new(schema, file, proto, name);
            self.messages.insert(name, Box::leak(Box::new(ty)));
            self.add(schema, file, name, (&proto.nested_type, &proto.enum_type, &proto.extension));
        }
        for proto in enums {
            let name: &str = qualify(scope, proto.name()).leak();
            self.enums.insert(name, Box::leak(Box::new(EnumType::new(schema, file, proto, name))));
        }
        for proto in extensions {
            let extended = self.extensions.entry(proto.extendee().trim_start_matches('.'));
            extended.or_default().push(Declaration { proto, file, scope });
        }
    }
}

fn qualify(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.to_owned() } else { [scope, name].join(".") }
}

fn is_proto3(file: &FileDescriptorProto) -> bool {
    file.syntax() == "proto3"
}

/// Implements equality and hashing by address, and `Debug` by full name.
macro_rules! identity {
    ($($ty:ty),*) => {$(
        impl PartialEq for $ty {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }
        impl Eq for $ty {}
        impl std::hash::Hash for $ty {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state)
            }
        }
        impl std::fmt::Debug for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.full_name)
            }
        }
    )*};
}
identity!(MessageType, EnumType, Field);
