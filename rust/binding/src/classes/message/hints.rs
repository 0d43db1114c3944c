//! What to call in place of the methods of Google's classes.

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::raw::PyMessage;

fn advice(name: &str) -> Option<&'static str> {
    Some(match name {
        "SerializeToString" => "use to_bytes()",
        "SerializePartialToString" => "use to_bytes(partial=True)",
        "ParseFromString" | "FromString" => "the class's parse_from(data) gives a new message",
        "MergeFromString" => "merge(other) gives a new message, and parse_from(data) reads one",
        "MergeFrom" => "merge(other) gives a new message",
        "CopyFrom" => {
            "messages are frozen, so share the other one, or put it in its parent with with_field(name, other)"
        }
        "Clear" => "messages are frozen; use the class's default_instance()",
        "ClearField" | "ClearExtension" => "clear_field(field) gives a new message",
        "HasField" | "HasExtension" => "use has_field(field)",
        "Extensions" => "use get_field(extension) and with_field(extension, value)",
        "WhichOneof" => "use which_oneof(name)",
        "ListFields" => "use list_fields()",
        "ByteSize" => "use serialized_size",
        "IsInitialized" => "use is_initialized()",
        "FindInitializationErrors" => "use find_initialization_errors()",
        "UnknownFields" => "use unknown_fields",
        "DiscardUnknownFields" => "discard_unknown_fields() gives a new message",
        "Pack" => "Any.pack(message) gives a new Any",
        "Unpack" => "an Any's unpack(type) gives its message",
        _ => return None,
    })
}

impl PyMessage {
    /// A better error than Python's own for an attribute that a message lacks, if there is one.
    #[cold]
    pub fn no_such_attribute(&self, name: &Bound<'_, PyAny>) -> Option<PyErr> {
        let name = name.cast::<PyString>().ok()?.to_str().ok()?;
        let (advice, class) = (advice(name)?, self.class().qualname());
        Some(PyAttributeError::new_err(format!("a tfproto {class} has no {name}: {advice}")))
    }
}
