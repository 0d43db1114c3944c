//! How each field of a type is spelled, worked out once.

use foldhash::{HashMap, HashSet};
use tfproto_core::{Field, Kind, MessageType};

use crate::json;
use crate::output::Label;

pub struct Spellings {
    pub well_known: Option<WellKnown>,
    /// By [`Field::index`]: the name in text, and what follows it up to the value.
    pub text_labels: Vec<Label>,
    /// By [`Field::index`]: the quoted key and its colon.
    pub json_labels: Vec<Label>,
    /// The same, with the names of the .proto file.
    pub proto_labels: Vec<Label>,
    pub by_text_name: HashMap<String, &'static Field>,
    pub by_json_name: HashMap<String, &'static Field>,
    pub reserved: HashSet<&'static str>,
}

/// The types that have a form of their own in JSON. `Any` has one in text too.
#[derive(Clone, Copy, PartialEq)]
pub enum WellKnown {
    Any,
    Duration,
    FieldMask,
    Timestamp,
    Value,
    /// Written as its only field: a wrapper, `Struct` or `ListValue`.
    Transparent,
}

impl Spellings {
    #[inline]
    pub fn of(ty: &'static MessageType) -> &'static Self {
        ty.attachment(|| Self::new(ty))
    }

    fn new(ty: &'static MessageType) -> Self {
        let mut table = Self {
            well_known: well_known(ty),
            text_labels: Vec::new(),
            json_labels: Vec::new(),
            proto_labels: Vec::new(),
            by_text_name: HashMap::default(),
            by_json_name: HashMap::default(),
            reserved: ty.proto.reserved_name.iter().map(String::as_str).collect(),
        };
        for field in ty.fields() {
            let (name, json_name) = match field.is_extension {
                true => (format!("[{}]", field.full_name), format!("[{}]", field.full_name)),
                false => (field.name.to_owned(), field.json_name.clone()),
            };
            let text_name = legacy_name(field).unwrap_or_else(|| name.clone());
            let opening = if field.kind.message().is_some() { " {\n" } else { ": " };
            table.text_labels.push([&text_name, opening].concat().into_bytes().into());
            table.json_labels.push(json::label(&json_name).into());
            table.proto_labels.push(json::label(&name).into());
            // Where two fields share a spelling, it belongs to the one that is printed that way.
            table.by_text_name.entry(name.clone()).or_insert(field);
            table.by_text_name.insert(text_name, field);
            table.by_json_name.entry(name).or_insert(field);
            table.by_json_name.insert(json_name, field);
        }
        table
    }
}

/// In text, a group and a MessageSet's extension go by the name of their type.
fn legacy_name(field: &Field) -> Option<String> {
    let ty = field.kind.message()?;
    if field.is_extension {
        let is_inside = field.full_name.rsplit_once('.')?.0 == ty.full_name;
        return (field.owner.is_message_set && is_inside).then(|| format!("[{}]", ty.full_name));
    }
    let name = ty.proto.name();
    (field.is_group() && name.to_ascii_lowercase() == field.name).then(|| name.to_owned())
}

/// Google's own files are always shared with the bundled schema. A type in any other schema that
/// has one of these names has other fields, and is an ordinary message.
fn well_known(ty: &MessageType) -> Option<WellKnown> {
    let name =
        ty.full_name.strip_prefix("google.protobuf.").filter(|_| ty.schema.base.is_none())?;
    Some(match name {
        "Any" => WellKnown::Any,
        "Duration" => WellKnown::Duration,
        "FieldMask" => WellKnown::FieldMask,
        "Timestamp" => WellKnown::Timestamp,
        "Value" => WellKnown::Value,
        "Struct" | "ListValue" => WellKnown::Transparent,
        _ if ty.file.name() == "google/protobuf/wrappers.proto" => WellKnown::Transparent,
        _ => return None,
    })
}

/// Whether JSON's `null` is a value of this kind, and not the lack of one.
#[inline]
pub fn holds_null(kind: Kind) -> bool {
    match kind {
        Kind::Enum(ty) => ty.full_name == "google.protobuf.NullValue",
        Kind::Message(ty) => Spellings::of(ty).well_known == Some(WellKnown::Value),
        _ => false,
    }
}
