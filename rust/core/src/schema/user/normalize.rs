//! Cuts descriptors down to what the engine reads, in one spelling.
//!
//! Custom options go before they are interpreted, since prost-reflect reads them with no limit on
//! depth.

use prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumOptions, FieldDescriptorProto, FieldOptions,
    FileDescriptorProto, MessageOptions, UninterpretedOption,
};

use crate::schema::camel_case;

const KEPT_OPTIONS: [&str; 5] =
    ["packed", "deprecated", "map_entry", "message_set_wire_format", "allow_alias"];

pub fn file(file: &mut FileDescriptorProto) {
    file.syntax.take_if(|syntax| matches!(&**syntax, "" | "proto2"));
    file.package.take_if(|package| package.is_empty());
    (file.options, file.service, file.weak_dependency) = Default::default();
    file.message_type.iter_mut().for_each(message);
    file.enum_type.iter_mut().for_each(enumeration);
    file.extension.iter_mut().for_each(field);
}

/// Whether a normalize file declares the same types as another file.
pub fn matches(normalize: &FileDescriptorProto, other: &FileDescriptorProto) -> bool {
    let mut other = other.clone();
    file(&mut other);
    (other.dependency, other.public_dependency) = (normalize.dependency.clone(), Vec::new());
    *normalize == other
}

fn message(proto: &mut DescriptorProto) {
    proto.options = proto.options.take().and_then(|options| {
        unless_empty(MessageOptions {
            map_entry: options.map_entry.filter(|is_set| *is_set),
            message_set_wire_format: options.message_set_wire_format.filter(|is_set| *is_set),
            uninterpreted_option: kept(options.uninterpreted_option),
            ..Default::default()
        })
    });
    proto.reserved_range.clear();
    proto.extension_range.iter_mut().for_each(|range| range.options = None);
    proto.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    proto.field.iter_mut().chain(&mut proto.extension).for_each(field);
    proto.nested_type.iter_mut().for_each(message);
    proto.enum_type.iter_mut().for_each(enumeration);
}

fn field(proto: &mut FieldDescriptorProto) {
    proto.options = proto.options.take().and_then(|options| {
        unless_empty(FieldOptions {
            packed: options.packed,
            deprecated: options.deprecated.filter(|is_set| *is_set),
            uninterpreted_option: kept(options.uninterpreted_option),
            ..Default::default()
        })
    });
    let usual_name = camel_case(proto.name());
    proto.json_name.take_if(|name| *name == usual_name);
    proto.proto3_optional.take_if(|is_set| !*is_set);
    proto.set_label(proto.label());
}

fn enumeration(proto: &mut EnumDescriptorProto) {
    proto.options = proto.options.take().and_then(|options| {
        unless_empty(EnumOptions {
            allow_alias: options.allow_alias.filter(|is_set| *is_set),
            uninterpreted_option: kept(options.uninterpreted_option),
            ..Default::default()
        })
    });
    (proto.reserved_range, proto.reserved_name) = Default::default();
    proto.value.iter_mut().for_each(|value| value.options = None);
}

/// The options of a .proto file that the engine reads.
fn kept(mut options: Vec<UninterpretedOption>) -> Vec<UninterpretedOption> {
    options.retain(|option| {
        option.aggregate_value.is_none()
            && matches!(&*option.name, [only] if !only.is_extension && KEPT_OPTIONS.contains(&&*only.name_part))
    });
    options
}

fn unless_empty<T: Default + PartialEq>(options: T) -> Option<T> {
    (options != T::default()).then_some(options)
}
