//! The rules that protoc has, the engine relies on, and prost-reflect does not check. With them
//! come the limits that keep validation quick.

use foldhash::{HashMap, HashSet};
use prost_reflect::{DescriptorPool, Kind, Syntax};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
};

use super::refuse;
use crate::Result;
use crate::schema::field::json_name;
use crate::schema::{is_proto3, qualify};

/// The longest name, with its package and parents.
const MAX_NAME: usize = 512;
/// The most fields and extensions of a message, or values of an enum.
const MAX_MEMBERS: usize = 65_535;
/// The most extension ranges of a message.
const MAX_RANGES: usize = 1000;

pub fn refuse_editions<T>(file: &str) -> Result<T> {
    refuse(format!("{file} uses editions, which are not supported: only proto2 and proto3 are"))
}

/// What can be checked before names are resolved.
pub fn check_declarations(file: &FileDescriptorProto) -> Result<()> {
    if file.syntax() == "editions" {
        return refuse_editions(file.name());
    }
    require(file.name().len() <= MAX_NAME, file.name(), "the file's name is too long")?;
    let is_known = file.syntax.is_none() || is_proto3(file);
    require(is_known, file.name(), "its syntax is neither proto2 nor proto3")?;
    if let Some(package) = &file.package {
        package.split('.').try_fold(String::new(), |scope, part| full_name(&scope, part))?;
    }
    check_scope(file, file.package(), &file.message_type, &file.enum_type, &file.extension)
}

fn check_scope(
    file: &FileDescriptorProto,
    scope: &str,
    messages: &[DescriptorProto],
    enums: &[EnumDescriptorProto],
    extensions: &[FieldDescriptorProto],
) -> Result<()> {
    for message in messages {
        let name = full_name(scope, message.name())?;
        require(message.field.len() <= MAX_MEMBERS, &name, "it has too many fields")?;
        require(message.extension_range.len() <= MAX_RANGES, &name, "it has too many ranges")?;
        message.oneof_decl.iter().try_for_each(|oneof| full_name(&name, oneof.name()).map(drop))?;
        message.field.iter().try_for_each(|field| check_field(file, &name, field, false))?;
        check_json_names(&name, &message.field)?;
        check_scope(file, &name, &message.nested_type, &message.enum_type, &message.extension)?;
    }
    for proto in enums {
        let name = full_name(scope, proto.name())?;
        require(proto.value.len() <= MAX_MEMBERS, &name, "it has too many values")?;
        proto.value.iter().try_for_each(|value| full_name(scope, value.name()).map(drop))?;
        let starts_at_zero = proto.value.first().is_none_or(|first| first.number() == 0);
        require(starts_at_zero || !is_proto3(file), &name, "a proto3 enum must start with zero")?;
    }
    extensions.iter().try_for_each(|field| check_field(file, scope, field, true))
}

/// prost-reflect refuses a clash too, but without saying of which names.
fn check_json_names(message: &str, fields: &[FieldDescriptorProto]) -> Result<()> {
    let mut taken = HashMap::default();
    for field in fields {
        let (name, first) = (field.name(), *taken.entry(json_name(field)).or_insert(field.name()));
        if first != name {
            return refuse(format!("{message}: {first} and {name} have the same JSON name"));
        }
    }
    Ok(())
}

fn check_field(
    file: &FileDescriptorProto,
    scope: &str,
    field: &FieldDescriptorProto,
    is_extension: bool,
) -> Result<()> {
    let name = full_name(scope, field.name())?;
    let (label, has_default) = (field.label(), field.default_value.is_some());
    require(field.extendee.is_some() == is_extension, &name, "only extensions name an extendee")?;
    require(
        field.type_name().len().max(field.extendee().len()) <= MAX_NAME + 1,
        &name,
        "its type's name is too long",
    )?;
    require(
        field.oneof_index.is_none() || label == Label::Optional && !is_extension,
        &name,
        "a member of a oneof cannot be repeated, required or an extension",
    )?;
    require(!has_default || label != Label::Repeated, &name, "a repeated field has no default")?;
    require(
        !is_proto3(file)
            || !has_default && label != Label::Required && field.r#type() != Type::Group,
        &name,
        "proto3 has no defaults, required fields or groups",
    )
}

/// What can be checked only once names are resolved.
pub fn check_references(pool: &DescriptorPool) -> Result<()> {
    for message in pool.all_messages() {
        let (name, proto) = (message.full_name(), message.descriptor_proto());
        let is_proto3 = message.parent_file().syntax() == Syntax::Proto3;
        for field in message.fields() {
            check_kind(field.full_name(), field.field_descriptor_proto(), field.kind())?;
            let is_closed = field
                .kind()
                .as_enum()
                .is_some_and(|ty| ty.parent_file().syntax() == Syntax::Proto2);
            require(
                !(is_proto3 && is_closed),
                field.full_name(),
                "proto3 cannot use a proto2 enum",
            )?;
        }
        require(!message.is_map_entry() || is_map_entry(proto), name, "it is no valid map entry")?;

        let is_set =
            proto.options.as_ref().is_some_and(|options| options.message_set_wire_format());
        require(!is_set || proto.field.is_empty(), name, "a MessageSet has only extensions")?;
        let mut numbers = HashSet::default();
        for extension in message.extensions() {
            let (name, proto) = (extension.full_name(), extension.field_descriptor_proto());
            check_kind(name, proto, extension.kind())?;
            require(numbers.insert(extension.number()), name, "another extension has its number")?;
            // Dicts and columns name an extension by its full name, which may have no package.
            let is_distinct = message.get_field_by_name(name).is_none();
            require(is_distinct, name, "it extends a message that has a field of that name")?;
            let is_item = (proto.label(), proto.r#type()) == (Label::Optional, Type::Message);
            require(!is_set || is_item, name, "a MessageSet's extension is an optional message")?;
        }
        require(proto.field.len() + numbers.len() <= MAX_MEMBERS, name, "it has too many fields")?;
    }
    Ok(())
}

fn check_kind(name: &str, field: &FieldDescriptorProto, kind: Kind) -> Result<()> {
    let is_valid = field.r#type() != Type::Group || kind.as_message().is_some();
    require(is_valid, name, "a group's type must be a message")
}

fn is_map_entry(proto: &DescriptorProto) -> bool {
    use Type::{Bytes, Double, Enum, Float, Group, Message};
    let is_plain = |field: &FieldDescriptorProto| {
        field.label() == Label::Optional && field.default_value.is_none() && field.r#type() != Group
    };
    let [key, value] = &*proto.field else { return false };
    (key.number(), value.number()) == (1, 2)
        && proto.field.iter().all(is_plain)
        && !matches!(key.r#type(), Float | Double | Bytes | Enum | Message)
        && proto.oneof_decl.is_empty()
        && proto.extension_range.is_empty()
}

/// Names become Python attributes and stand bare in text, so they must be identifiers.
fn full_name(scope: &str, name: &str) -> Result<String> {
    let full_name = qualify(scope, name);
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    require(is_identifier, &full_name, "the name is no identifier")?;
    require(full_name.len() <= MAX_NAME, &full_name, "the name is too long")?;
    Ok(full_name)
}

fn require(holds: bool, name: &str, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { refuse(format!("{name:.MAX_NAME$}: {otherwise}")) }
}
